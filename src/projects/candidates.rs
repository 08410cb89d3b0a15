//! Works out which of a project's sessions the user means.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::revision::Thread;
use super::session_state::stamp;
use crate::agents::{Transcript, discovery};
use crate::handoffs::opening::Opening;
use crate::workspace::Project;
use crate::{Control, Result};

/// Sessions that were written this close to the newest may be the one that the user has in mind.
const CLOSE: Duration = Duration::from_secs(15 * 60);

impl Project {
    /// This project's sessions, last written first. Each is opened only when it is reached.
    pub(crate) fn sessions(&self, since: SystemTime) -> impl Iterator<Item = (SystemTime, Transcript)> {
        let recent = self.user.homes.newest_first(&self.root).into_iter().take_while(move |(time, _)| *time >= since);
        recent.filter_map(|(time, path)| Some((time, self.own_session(&path)?)))
    }

    fn own_session(&self, path: &Path) -> Option<Transcript> {
        let found = discovery::person_session(path)?;
        self.holds(Path::new(found.session.project.as_ref()?)).then_some(found)
    }

    /// An agent can walk into a project from another. A folder that is gone is this one before it moved.
    pub(crate) fn is_foreign(&self, transcript: &Transcript) -> bool {
        let folder = transcript.session.project.as_ref().map(Path::new);
        folder.is_some_and(|folder| folder.exists() && !self.holds(folder))
    }

    /// The sessions whose id is `id`, or else starts with it.
    pub(crate) fn sessions_named(&self, id: &str) -> Result<Vec<Transcript>> {
        let known = self.tracked(id)?.and_then(|tracked| discovery::person_session(&tracked.transcript?));
        // Every agent puts the id into the path. Reverting a Codex thread starts a newer file under the same id.
        let named = self
            .user
            .homes
            .newest_first(&self.root)
            .into_iter()
            .filter(|(_, path)| path.to_string_lossy().contains(id));
        let mut found = Vec::from_iter(named.filter_map(|(_, path)| self.own_session(&path)).chain(known));
        discovery::retain_named(&mut found, id);
        let mut seen = HashSet::new();
        found.retain(|found| seen.insert(found.session.id.clone()));
        Ok(found)
    }

    /// The newest session in which something was asked, and any rival that has unsaved work too.
    /// Given a thread, sessions that were saved to another count only if there is no other.
    pub(crate) fn plausible_sessions(&self, thread: Option<&Thread>, control: &Control) -> Result<Vec<Transcript>> {
        let (mut found, mut elsewhere, mut until) = (Vec::new(), None, SystemTime::UNIX_EPOCH);
        for (time, path) in self.user.homes.newest_first(&self.root) {
            control.check()?;
            if time < until {
                break;
            }
            let Some(session) = self.own_session(&path) else { continue };
            let tracked = self.tracked(&session.session.id)?.filter(|tracked| tracked.revision.is_some());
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
}
