//! Which session `save`, `done` and `switch` mean.

use super::captured::Vault;
use super::revision::Thread;
use super::save::SaveOptions;
use super::session_state;
use crate::agents::Transcript;
use crate::handoffs::opening::Opening;
use crate::redact::redact;
use crate::{Error, Finding, Findings, Reason, Result};

impl Vault<'_> {
    pub(super) fn choose(&self, options: &SaveOptions, thread: Option<&Thread>) -> Result<Option<Transcript>> {
        let project = self.project;
        if let Some(source) = &options.source {
            return crate::handoffs::prepare::choose_transcript(source, options.session.as_deref()).map(Some);
        }
        if let Some(id) = options.session.as_deref().map(str::trim) {
            let unknown =
                || Error::refuse(Reason::SessionNotFound, &project.root, "no session of this project has that id");
            return only_one(project.sessions_named(id)?)?.ok_or_else(unknown).map(Some);
        }
        for id in options.current.iter().filter(|id| !id.is_empty()) {
            if let Some(found) = project.sessions_named(id)?.into_iter().find(|found| found.session.id == *id) {
                return Ok(Some(found));
            }
        }
        for launch in project.launches()?.iter().filter(|launch| thread.is_none_or(|thread| launch.thread == *thread)) {
            let Some(found) = project.session_of(launch)? else { continue };
            let is_saved = project
                .tracked(&found.session.id)?
                .is_some_and(|known| known.stamp == session_state::stamp(&found.path));
            match project.is_running(launch) {
                false if is_saved => self.end_launch(launch)?,
                _ => return Ok(Some(found)),
            }
        }
        only_one(project.plausible_sessions(thread, self.control)?)
    }
}

/// Fails with the list of sessions if there are several.
fn only_one(mut found: Vec<Transcript>) -> Result<Option<Transcript>> {
    if found.len() > 1 {
        let message = format!("{} sessions may be the one to save", found.len());
        let describe = |found: &Transcript| {
            let (id, title) = (redact(&found.session.id), Opening::of(found).title.unwrap_or_default());
            let written = session_state::stamp(&found.path)
                .and_then(|(_, time)| jiff::Timestamp::try_from(time).ok())
                .unwrap_or_default();
            Finding::new(
                Reason::AmbiguousSession,
                format!("{} session, written {written:.0}: {title}", found.agent.name()),
            )
            .about(&id)
        };
        let first = Finding::new(Reason::AmbiguousSession, message);
        Findings::from_iter([first].into_iter().chain(found.iter().take(20).map(describe))).refuse_any()?;
    }
    Ok(found.pop())
}
