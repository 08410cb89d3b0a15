//! `hook`: what an agent runs at the start of a session, at the end of a turn, and before a compaction.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::capture::pick::{Here, Pick};
use super::capture::tasks::Tasks;
use super::capture::{CaptureWriter, LAST_FAILURE, Launch, Moment, Tracked, choose, reredact, revision, tracked};
use super::{briefing, consent, home};
use crate::agents::profile::HookRole;
use crate::agents::{Agent, PROFILES, Transcript, discovery};
use crate::format::json;
use crate::redact::redact;
use crate::workspace::{Project, User};
use crate::{Control, Error, Findings, Result, clock};

/// How long a session's start may wait for a save. It then gets the brief that there is.
const START_TIMEOUT: Duration = Duration::from_secs(2);
const SAVE_TIMEOUT: Duration = Duration::from_secs(25);
/// Agents end a hook sooner when they are about to exit.
const END_TIMEOUT: Duration = Duration::from_millis(2700);

/// An agent's call. Keys and events come in camel case or in snake case.
struct HookCall {
    event: String,
    session_id: String,
    transcript: Option<PathBuf>,
    folder: Option<PathBuf>,
    /// Why a session starts: `startup`, `resume`, `fork`, `clear` or `compact`.
    source: String,
}

impl HookCall {
    fn role(&self) -> Option<HookRole> {
        // `setup` does not install this event, but a user may.
        let name = if self.event == "stopfailure" { "stop" } else { &self.event };
        let mut events = PROFILES.iter().flat_map(|profile| &profile.hooks).flat_map(|hooks| hooks.events());
        events.find(|event| event.name.eq_ignore_ascii_case(name)).map(|event| event.role)
    }

    /// Whether the session that starts has its earlier turns before it.
    fn continues(&self) -> bool {
        matches!(&*self.source, "resume" | "fork")
    }

    fn read(input: &[u8]) -> Option<Self> {
        // An agent's last message can hold half a surrogate pair, so only the wanted values are decoded.
        let input = encoding_rs::UTF_8.decode(input).0;
        serde_json::from_str::<serde::de::IgnoredAny>(&input).ok()?;
        let text = |keys: &[&str]| {
            let value = |key: &&str| json::string(json::member(&input, key)?);
            keys.iter().filter_map(value).find(|text| !text.is_empty()).map(String::from)
        };
        Some(Self {
            event: text(&["hook_event_name", "hookEventName"])?.replace('_', "").to_lowercase(),
            session_id: text(&["session_id", "sessionId"]).unwrap_or_default(),
            transcript: text(&["transcript_path", "transcriptPath"]).map(PathBuf::from),
            folder: text(&["cwd", "workspaceRoot"]).map(PathBuf::from),
            source: match text(&["source"]).unwrap_or_default() {
                source if source == "new" => "startup".to_owned(),
                source => source,
            },
        })
    }
}

/// Handles one call of an agent, whose stdin was `input`, and returns what to print for it.
///
/// It never fails. Without consent it reads no session and writes nothing. Any other failure is
/// kept for [`doctor`](super::doctor).
pub fn hook(input: &[u8], user: User, control: &Control) -> Option<Value> {
    answer(HookCall::read(input)?, user, control).map(nested_reply)
}

/// The same for a call of this agent. Those of Copilot CLI and OpenCode cannot be told from others by their input.
pub fn hook_of(agent: Agent, input: &[u8], user: User, control: &Control) -> Option<Value> {
    let mut call = HookCall::read(input)?;
    if call.transcript.is_none() && !call.session_id.is_empty() {
        call.transcript = user.homes.transcript_of(agent, &call.session_id);
    }
    let brief = answer(call, user, control)?;
    let is_flat = agent.hook_protocol().is_some_and(|protocol| protocol.has_flat_reply);
    Some(if is_flat { json!({"additionalContext": brief}) } else { nested_reply(brief) })
}

fn nested_reply(brief: String) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": brief}})
}

/// Does what a call asks for, and returns any brief.
fn answer(call: HookCall, user: User, control: &Control) -> Option<String> {
    let control = &control.without_models();
    let (role, folder) = (call.role()?, call.folder.as_deref().unwrap_or(Path::new(".")));
    let Some(project) = &consenting_project(&call, folder, &user, &control.within(START_TIMEOUT)) else {
        // Records need no consent, so a fresh clone's decisions are given too.
        let project = Project { is_read_only: true, ..Project::locate(folder, user).ok()? };
        let is_new = role == HookRole::Start && !call.continues();
        return is_new.then(|| briefing::overview(&project, &[], &control.within(START_TIMEOUT)))?;
    };
    let report = |error: &Error| note_failure(project, &call.event, error, control);
    if role == HookRole::Start {
        reredact::try_run(project, &control.within(START_TIMEOUT));
        let _ = catch_up(project, &call, &control.within(START_TIMEOUT)).inspect_err(report);
        return brief_for(project, &call, control).inspect_err(report).ok()?;
    }
    let control = &control.within(if role == HookRole::End { END_TIMEOUT } else { SAVE_TIMEOUT });
    reredact::try_run(project, &control.half());
    let _ = checkpoint(project, &call, role, control).inspect_err(report);
    None
}

/// The project that the agent works in. If it has gone into another repository inside its own, that is still its own.
fn consenting_project(call: &HookCall, folder: &Path, user: &User, control: &Control) -> Option<Project> {
    let consenting = |folder: &Path| {
        let project = home::settled(Project::locate(folder, user.clone()).ok()?, control);
        consent::require(&project).ok().map(|_| project)
    };
    let around = || consenting(Project::around(folder, user.clone()).ok()?.superproject_folder()?);
    let begun_in = || {
        let project = consenting(Path::new(&discovery::person_session(call.transcript.as_ref()?)?.session.project?))?;
        crate::platform::real_path(folder).ok()?.starts_with(&project.root).then_some(project)
    };
    consenting(folder).or_else(around).or_else(begun_in)
}

fn note_failure(project: &Project, event: &str, error: &Error, control: &Control) {
    let text = format!("{} {event}: {}\n", clock::record_time(), redact(&error.to_string()));
    // Without the lock there is no folder to write in, and the failure will be met again.
    let control = control.within(Duration::from_millis(200));
    let _ =
        CaptureWriter::open(project, &control).and_then(|writer| writer.write(LAST_FAILURE, text.as_bytes(), false));
}

/// The transcript of a call, if it is a person's session.
fn transcript_of(project: &Project, call: &HookCall) -> Result<Option<Transcript>> {
    match &call.transcript {
        Some(path) => Ok(discovery::person_session(path)),
        None if call.session_id.is_empty() => Ok(None),
        None => choose::session_with_id(project, &call.session_id),
    }
}

fn checkpoint(project: &Project, call: &HookCall, role: HookRole, control: &Control) -> Result<()> {
    let Some(transcript) = transcript_of(project, call)?.filter(|found| !choose::is_foreign(project, found)) else {
        return Ok(());
    };
    let writer = CaptureWriter::open(project, control)?;
    // A session may be resumed on another branch than the one that it worked on.
    let moment = if role == HookRole::Start && call.continues() { Moment::Later } else { Moment::Live };
    writer.capture(&transcript, None, moment)?;
    let is_running = role != HookRole::End;
    if let Some(session) =
        Tracked::read(project, &redact(&transcript.session.id))?.filter(|it| it.is_running != is_running)
    {
        tracked::write(&writer, &Tracked { is_running, ..session }, None)?;
    }
    let failure = project.captured(LAST_FAILURE)?;
    if failure.exists() { writer.discard(&failure) } else { Ok(()) }
}

/// Saves what the brief must know.
fn catch_up(project: &Project, call: &HookCall, control: &Control) -> Result<()> {
    // Before a compaction an agent may not have written the last tool result.
    if call.source != "compact" {
        let writer = CaptureWriter::open(project, control)?;
        writer.catch_up()?;
        if !project.captured(super::capture::tasks::INDEX)?.exists() {
            Tasks::read(project, control)?.write(project, &writer.staging)?;
        }
    }
    if call.source == "compact" || call.continues() {
        checkpoint(project, call, HookRole::Start, control)
    } else {
        Ok(())
    }
}

/// What a starting session lacks. It also notes which task the session is given.
fn brief_for(project: &Project, call: &HookCall, control: &Control) -> Result<Option<String>> {
    let timed = || control.within(START_TIMEOUT);
    let known = Tracked::read(project, &call.session_id)?;
    let note_start = |inherited, was_given_list| {
        if known.is_none() && !call.session_id.is_empty() {
            let (id, transcript) = (call.session_id.clone(), call.transcript.clone());
            let session = Tracked { id, transcript, inherited, was_given_list, is_running: true, ..Tracked::default() };
            let control = timed();
            let noted = CaptureWriter::open(project, &control).and_then(|writer| {
                if writer.forgotten.has_session(&session.id) { Ok(()) } else { tracked::write(&writer, &session, None) }
            });
            let _ = noted.inspect_err(|error| note_failure(project, &call.event, error, &control));
        }
    };
    if call.source == "startup"
        && let Some(launch) = launch_of(project, call)?
    {
        note_start(launch.inherited.clone(), false);
        return (!launch.attaches_brief()).then(|| launch.brief(project)).transpose();
    }
    let (tasks, own) = (Tasks::read(project, control)?, [call.session_id.clone()]);
    if call.continues() || call.source == "compact" {
        return own_brief(project, call, known.as_ref(), &tasks, control);
    }
    let (head, open) = match tasks.pick(&Here::of(project, &timed()), None) {
        Pick::One(task) => (task.head(project, &mut Findings::default(), control)?, Vec::new()),
        Pick::Undecided(open) => (None, open),
        Pick::Nothing => (None, Vec::new()),
    };
    let given = head.as_ref().filter(|head| head.session_id() != call.session_id);
    note_start(given.and_then(|head| head.inheritance()), !open.is_empty());
    Ok(match head {
        Some(head) => Some(briefing::current(project, head, &tasks, &own, &timed()).brief),
        None => briefing::overview(project, &open, &timed()),
    })
}

/// The brief of the task that a session already has. One that has none that is known is given no other.
fn own_brief(
    project: &Project,
    call: &HookCall,
    session: Option<&Tracked>,
    tasks: &Tasks,
    control: &Control,
) -> Result<Option<String>> {
    let Some(session) = session else { return Ok(None) };
    let own = session.revision.map(|own| revision::read(project, &session.thread, own, control)).transpose()?;
    let Some(own) = own.and_then(Result::ok) else { return Ok(None) };
    // The request of a task that was handed to the session is only in its brief.
    let hooks = Agent::named(own.agent()).and_then(|agent| agent.profile()?.hooks.as_ref());
    let has_lost_brief = hooks.is_some_and(|hooks| !hooks.keeps_context)
        && session.inherited.as_ref().is_some_and(|given| given.contract().task_id() == own.task_id());
    let latest =
        own.task_id().and_then(|id| tasks.get(&id)).filter(|task| call.continues() && task.revision != own.number);
    let head =
        latest.map(|task| task.head(project, &mut Findings::default(), control)).transpose()?.flatten().unwrap_or(own);
    let is_news = call.source != "resume" || head.session_id() != session.id || head.contract.is_confirmed();
    let current =
        briefing::current(project, head, tasks, std::slice::from_ref(&session.id), &control.within(START_TIMEOUT));
    // A resumed session knows its own work, and needs to hear only what has happened without it.
    let has_drifted = current.contract.git.drift.as_ref().is_some_and(|drift| drift.detected);
    Ok((current.contract.goal_source.is_some() && (is_news || has_drifted || has_lost_brief)).then_some(current.brief))
}

/// The launch by `switch` that started the session.
fn launch_of(project: &Project, call: &HookCall) -> Result<Option<Launch>> {
    for launch in Launch::all(project)? {
        // The call can come before the prompt is on disk, so the first session after the launch is taken for it.
        let is_awaited = call.transcript.as_ref().is_some_and(|path| launch.awaits(path));
        if launch.id == call.session_id
            || is_awaited
                && launch.is_running(project)
                && launch.session(project)?.is_none_or(|found| found.session.id == call.session_id)
        {
            return Ok(Some(launch));
        }
    }
    Ok(None)
}
