//! `hook`: what an agent runs at the start of a session, at the end of a turn, and before it forgets.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::launch::Launch;
use super::revision::Revision;
use super::session_state::Tracked;
use crate::agents::profile::HookRole;
use crate::agents::{PROFILES, Transcript, discovery};
use crate::redact::redact;
use crate::workspace::{Project, User};
use crate::{Control, Error, Findings, Result, clock};

/// Where the last failure is kept for `doctor`.
pub(super) const LAST_FAILURE: &str = "hook-failure.txt";
/// How long a session's start may wait for a save. It then gets the brief that there is.
const START_PATIENCE: Duration = Duration::from_secs(2);
const SAVE_PATIENCE: Duration = Duration::from_secs(25);
/// Agents end a hook sooner when they are about to exit.
const END_PATIENCE: Duration = Duration::from_millis(2700);

/// An agent's call. Keys and events come in camel case or in snake case.
struct Call {
    event: String,
    session_id: String,
    transcript: Option<PathBuf>,
    folder: Option<PathBuf>,
    /// Why a session starts: `startup`, `resume`, `fork`, `clear` or `compact`.
    source: String,
}

impl Call {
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
            let value =
                |key: &&str| crate::format::record::json::string(crate::format::record::json::member(&input, key)?);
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
    let call = Call::read(input)?;
    let project = Project::locate(call.folder.as_deref().unwrap_or(Path::new(".")), user).ok()?;
    project.require_consent().ok()?;
    let report = |error: &Error| project.note_failure(&call.event, error, control);
    match call.role()? {
        HookRole::Start => {
            project.try_redacting_again(&control.within(START_PATIENCE));
            let _ = project.begin_session(&call, &control.within(START_PATIENCE)).inspect_err(report);
            let brief = project.brief_for(&call, control).inspect_err(report).ok()??;
            Some(json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": brief}}))
        }
        role @ (HookRole::Save | HookRole::End) => {
            let control = &control.within(if role == HookRole::End { END_PATIENCE } else { SAVE_PATIENCE });
            project.try_redacting_again(&control.half());
            let _ = project.checkpoint(&call, control).inspect_err(report);
            None
        }
    }
}

impl Project {
    fn note_failure(&self, event: &str, error: &Error, control: &Control) {
        let text = format!("{} {event}: {}\n", clock::record_time(), redact(&error.to_string()));
        // Without the lock there is no folder to write in, and the failure will be met again.
        let _ = self
            .vault(&control.within(Duration::from_millis(200)))
            .and_then(|vault| vault.write(LAST_FAILURE, text.as_bytes(), false));
    }

    /// The transcript of a call, if it is a person's session.
    fn transcript_of(&self, call: &Call) -> Result<Option<Transcript>> {
        Ok(match &call.transcript {
            Some(path) => discovery::person_session(path),
            None if call.session_id.is_empty() => None,
            None => {
                self.sessions_named(&call.session_id)?.into_iter().find(|found| found.session.id == call.session_id)
            }
        })
    }

    fn checkpoint(&self, call: &Call, control: &Control) -> Result<()> {
        let Some(transcript) = self.transcript_of(call)?.filter(|found| !self.is_foreign(found)) else { return Ok(()) };
        let vault = self.vault(control)?;
        vault.capture(&transcript, None)?;
        let failure = self.captured(LAST_FAILURE)?;
        if failure.exists() { vault.discard(&failure) } else { Ok(()) }
    }

    /// Saves what the brief must know, and notes where a new session comes in.
    fn begin_session(&self, call: &Call, control: &Control) -> Result<()> {
        // Before a compaction an agent may not have written the last tool result.
        if call.source == "compact" {
            return self.checkpoint(call, control);
        }
        let (vault, known) = (self.vault(control)?, self.tracked(&call.session_id)?);
        let thread = known.as_ref().map(|known| known.thread.clone()).unwrap_or_default();
        vault.catch_up(&thread)?;
        if known.is_some() || call.session_id.is_empty() || self.tracked(&call.session_id)?.is_some() {
            return Ok(());
        }
        let head = self.head(&thread, &mut Findings::default(), control)?;
        let joining = Tracked::joining(&call.session_id, thread, head.as_ref());
        vault.track(&Tracked { transcript: call.transcript.clone(), ..joining }, None)
    }

    /// The brief that a starting session lacks.
    fn brief_for(&self, call: &Call, control: &Control) -> Result<Option<String>> {
        if call.source == "startup"
            && let Some(launch) = self.launch_of(call)?
        {
            return (!launch.attaches_brief()).then(|| self.brief_of(&launch)).transpose();
        }
        let revision = self.revision_for(call, control)?;
        Ok(revision.map(|revision| self.current(revision, &control.within(START_PATIENCE)).brief))
    }

    fn revision_for(&self, call: &Call, control: &Control) -> Result<Option<Revision>> {
        let session = self.tracked(&call.session_id)?.unwrap_or_default();
        // Another project's session would take this one's task for its own.
        if call.source != "startup" && self.transcript_of(call)?.is_some_and(|found| self.is_foreign(&found)) {
            return Ok(None);
        }
        if let Some(own) = session.revision.filter(|_| call.source == "compact")
            && let Ok(revision) = self.revision(&session.thread, own, control)?
        {
            return Ok(Some(revision));
        }
        let head = self.head(&session.thread, &mut Findings::default(), control)?;
        let is_known = |head: &Revision| {
            call.source == "resume" && head.session_id() == call.session_id && !head.contract.is_confirmed()
        };
        Ok(head.filter(|head| !is_known(head) && head.contract.goal_source.is_some()))
    }

    /// The launch by `switch` that started the session.
    fn launch_of(&self, call: &Call) -> Result<Option<Launch>> {
        for launch in self.launches()? {
            // The call can come before the prompt is on disk, so the first session after the launch is taken for it.
            let is_awaited = call.transcript.as_ref().is_some_and(|path| launch.awaits(path));
            if launch.id == call.session_id
                || is_awaited
                    && self.is_running(&launch)
                    && self.session_of(&launch)?.is_none_or(|found| found.session.id == call.session_id)
            {
                return Ok(Some(launch));
            }
        }
        Ok(None)
    }
}
