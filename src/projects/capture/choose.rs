//! Which session `save`, `done` and `switch` mean.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{CaptureWriter, Launch, Thread, Tracked};
use crate::agents::{Transcript, discovery, stamp};
use crate::handoffs::{Opening, choose_transcript};
use crate::projects::save::SaveOptions;
use crate::redact::redact;
use crate::workspace::Project;
use crate::{Error, Finding, Findings, Reason, Result};

pub(crate) fn session(
    writer: &CaptureWriter<'_>,
    options: &SaveOptions,
    thread: Option<&Thread>,
) -> Result<Option<Transcript>> {
    let project = writer.project;
    if let Some(source) = &options.source {
        return choose_transcript(source, options.session.as_deref()).map(Some);
    }
    if let Some(id) = options.session.as_deref().map(str::trim) {
        let unknown =
            || Error::refuse(Reason::SessionNotFound, &project.root, "no session of this project has that id");
        return only_one(sessions_named(project, id)?)?.ok_or_else(unknown).map(Some);
    }
    for id in options.current.iter().filter(|id| !id.is_empty()) {
        if let Some(found) = session_with_id(project, id)? {
            return Ok(Some(found));
        }
    }
    for launch in Launch::all(project)?.iter().filter(|launch| thread.is_none_or(|thread| launch.thread == *thread)) {
        let Some(found) = launch.session(project)? else { continue };
        let known = Tracked::read(project, &found.session.id)?;
        let is_saved = known.is_some_and(|known| known.stamp == stamp(&found.path));
        if !is_saved || launch.is_running(project) {
            return Ok(Some(found));
        }
        launch.end(writer)?;
    }
    only_one(plausible_sessions(project, thread, writer)?)
}

/// Fails with the list of sessions if there are several.
fn only_one(mut found: Vec<Transcript>) -> Result<Option<Transcript>> {
    if found.len() > 1 {
        let message = format!("{} sessions may be the one to save", found.len());
        let describe = |found: &Transcript| {
            let (id, title) = (redact(&found.session.id), Opening::of(found).title.unwrap_or_default());
            let written = stamp(&found.path).and_then(|(_, time)| jiff::Timestamp::try_from(time).ok());
            let message = format!("{} session, written {:.0}: {title}", found.agent, written.unwrap_or_default());
            Finding::new(Reason::AmbiguousSession, message).about(&id)
        };
        let first = Finding::new(Reason::AmbiguousSession, message);
        Findings::from_iter([first].into_iter().chain(found.iter().take(20).map(describe))).refuse_any()?;
    }
    Ok(found.pop())
}

/// Sessions that were written this close to the newest may be the one that the user has in mind.
const CLOSE: Duration = Duration::from_secs(15 * 60);

/// This project's sessions, last written first. Each is opened only when it is reached.
pub(crate) fn sessions_since(project: &Project, since: SystemTime) -> impl Iterator<Item = Transcript> {
    let recent =
        project.user.homes.newest_first(&project.checkouts()).into_iter().take_while(move |(time, _)| *time >= since);
    recent.filter_map(|(_, path)| own_session(project, &path))
}

fn own_session(project: &Project, path: &Path) -> Option<Transcript> {
    let found = discovery::person_session(path)?;
    project.holds(Path::new(found.session.project.as_ref()?)).then_some(found)
}

/// Whether the session started in another project. A folder that is gone counts as this project before a move.
pub(crate) fn is_foreign(project: &Project, transcript: &Transcript) -> bool {
    let folder = transcript.session.project.as_ref().map(Path::new);
    folder.is_some_and(|folder| folder.exists() && !project.holds(folder))
}

pub(crate) fn session_with_id(project: &Project, id: &str) -> Result<Option<Transcript>> {
    Ok(sessions_named(project, id)?.into_iter().find(|found| found.session.id == id))
}

/// The sessions whose id is `id`, or else starts with it.
pub(crate) fn sessions_named(project: &Project, id: &str) -> Result<Vec<Transcript>> {
    let known = Tracked::read(project, id)?.and_then(|tracked| discovery::person_session(&tracked.transcript?));
    // Agents put the id into the path. Reverting a session can start a newer file under the same id.
    let named = project.user.homes.named(&project.checkouts(), id).into_iter();
    let mut found = Vec::from_iter(named.filter_map(|(_, path)| own_session(project, &path)).chain(known));
    discovery::retain_named(&mut found, id);
    let mut seen = HashSet::new();
    found.retain(|found| seen.insert(found.session.id.clone()));
    Ok(found)
}

/// The newest session in which something was asked, and any other that has unsaved work too.
/// Given a thread, sessions that were saved to another count only if there is no other.
fn plausible_sessions(
    project: &Project,
    thread: Option<&Thread>,
    writer: &CaptureWriter<'_>,
) -> Result<Vec<Transcript>> {
    let (mut found, mut elsewhere, mut until) = (Vec::new(), None, SystemTime::UNIX_EPOCH);
    for (time, path) in project.user.homes.newest_first(&project.checkouts()) {
        writer.control.check()?;
        if time < until {
            break;
        }
        let own = own_session(project, &path).filter(|found| !writer.forgotten.has_session(&found.session.id));
        let Some(session) = own else { continue };
        // Work in another worktree is not what a command in this one means.
        let folder = session.session.project.as_deref().map(Path::new);
        if folder.and_then(|folder| project.checkout_of(folder)).is_some_and(|checkout| checkout.root != project.root) {
            continue;
        }
        let tracked = Tracked::read(project, &session.session.id)?.filter(|tracked| tracked.revision.is_some());
        if tracked.is_none() && Opening::of(&session).is_empty {
            continue;
        }
        if thread.zip(tracked.as_ref()).is_some_and(|(thread, tracked)| tracked.thread != *thread) {
            elsewhere = elsewhere.or(Some(session));
            continue;
        }
        // Whatever is older than a saved session was passed over when that was saved.
        let is_saved = tracked.as_ref().is_some_and(|tracked| tracked.stamp == stamp(&path));
        let last_save = tracked.and_then(|tracked| tracked.stamp).map(|(_, time)| time);
        until = until.max(last_save.unwrap_or(until));
        if found.is_empty() {
            until = until.max(time.checked_sub(CLOSE).unwrap_or(time));
        }
        let is_new_id = found.iter().all(|other: &Transcript| other.session.id != session.session.id);
        if found.is_empty() || is_new_id && !is_saved {
            found.push(session);
        }
        if is_saved {
            break;
        }
    }
    Ok(if found.is_empty() { Vec::from_iter(elsewhere) } else { found })
}
