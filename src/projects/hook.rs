//! `hook`: what an agent runs at the start of a session, at the end of a turn, and before a compaction.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::capture::{CaptureWriter, LAST_FAILURE, Launch, Revision, Tracked, choose, reredact, revision, tracked};
use super::{consent, log};
use crate::agents::profile::HookRole;
use crate::agents::{PROFILES, Transcript, discovery};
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
        let mut events = PROFILES.iter().flat_map(|profile| &profile.hooks).flat_map(|hooks| hooks.events);
        events.find(|event| event.name.eq_ignore_ascii_case(name)).map(|event| event.role)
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
            source: text(&["source"]).unwrap_or_default(),
        })
    }
}

/// Handles one call of an agent, whose stdin was `input`, and returns what to print for it.
///
/// It never fails. Outside a project, or without consent, it does nothing; any other failure is
/// kept for [`doctor`](super::doctor).
pub fn hook(input: &[u8], user: User, control: &Control) -> Option<Value> {
    let call = HookCall::read(input)?;
    let project = &Project::locate(call.folder.as_deref().unwrap_or(Path::new(".")), user).ok()?;
    consent::require(project).ok()?;
    let report = |error: &Error| note_failure(project, &call.event, error, control);
    match call.role()? {
        HookRole::Start => {
            reredact::try_run(project, &control.within(START_TIMEOUT));
            let _ = begin_session(project, &call, &control.within(START_TIMEOUT)).inspect_err(report);
            let brief = brief_for(project, &call, control).inspect_err(report).ok()??;
            Some(json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": brief}}))
        }
        role @ (HookRole::Save | HookRole::End) => {
            let control = &control.within(if role == HookRole::End { END_TIMEOUT } else { SAVE_TIMEOUT });
            reredact::try_run(project, &control.half());
            let _ = checkpoint(project, &call, control).inspect_err(report);
            None
        }
    }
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

fn checkpoint(project: &Project, call: &HookCall, control: &Control) -> Result<()> {
    let Some(transcript) = transcript_of(project, call)?.filter(|found| !choose::is_foreign(project, found)) else {
        return Ok(());
    };
    let writer = CaptureWriter::open(project, control)?;
    writer.capture(&transcript, None)?;
    let failure = project.captured(LAST_FAILURE)?;
    if failure.exists() { writer.discard(&failure) } else { Ok(()) }
}

/// Saves what the brief must know, and notes which objective a new session inherits.
fn begin_session(project: &Project, call: &HookCall, control: &Control) -> Result<()> {
    // Before a compaction an agent may not have written the last tool result.
    if call.source == "compact" {
        return checkpoint(project, call, control);
    }
    let (writer, known) = (CaptureWriter::open(project, control)?, Tracked::read(project, &call.session_id)?);
    let thread = known.as_ref().map(|known| known.thread.clone()).unwrap_or_default();
    writer.catch_up(&thread)?;
    if known.is_some() || call.session_id.is_empty() || Tracked::read(project, &call.session_id)?.is_some() {
        return Ok(());
    }
    let head = revision::head(project, &thread, &mut Findings::default(), control)?;
    let joining = Tracked::joining(&call.session_id, thread, head.as_ref());
    tracked::write(&writer, &Tracked { transcript: call.transcript.clone(), ..joining }, None)
}

/// The brief that a starting session lacks.
fn brief_for(project: &Project, call: &HookCall, control: &Control) -> Result<Option<String>> {
    if call.source == "startup"
        && let Some(launch) = launch_of(project, call)?
    {
        return (!launch.attaches_brief()).then(|| launch.brief(project)).transpose();
    }
    let revision = revision_for(project, call, control)?;
    Ok(revision.map(|revision| log::current(project, revision, &control.within(START_TIMEOUT)).brief))
}

fn revision_for(project: &Project, call: &HookCall, control: &Control) -> Result<Option<Revision>> {
    let session = Tracked::read(project, &call.session_id)?.unwrap_or_default();
    // Another project's session would take this one's task for its own.
    if call.source != "startup"
        && transcript_of(project, call)?.is_some_and(|found| choose::is_foreign(project, &found))
    {
        return Ok(None);
    }
    if let Some(own) = session.revision.filter(|_| call.source == "compact")
        && let Ok(revision) = revision::read(project, &session.thread, own, control)?
    {
        return Ok(Some(revision));
    }
    let head = revision::head(project, &session.thread, &mut Findings::default(), control)?;
    let is_known = |head: &Revision| {
        call.source == "resume" && head.session_id() == call.session_id && !head.contract.is_confirmed()
    };
    Ok(head.filter(|head| !is_known(head) && head.contract.goal_source.is_some()))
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
