//! What a session's subagents changed, where they have transcripts of their own.

use std::path::Path;

use jiff::Timestamp;

use super::{Event, Listener, Place, Transcript, read_start, stamp};
use crate::clock;

/// A file that a subagent edited, and when.
pub(crate) struct Edit {
    pub(crate) path: String,
    pub(crate) time: Option<Timestamp>,
}

impl Listener for Vec<Edit> {
    fn on_event(&mut self, place: &Place, event: Event<'_>) {
        if let Event::Edited(path) = event {
            self.push(Edit { path: path.to_owned(), time: clock::parse(&place.time) });
        }
    }
}

/// The edits since a time. A transcript that cannot be read adds none.
pub(crate) fn edits(parent: &Transcript, since: Option<Timestamp>) -> Vec<Edit> {
    let written = |file: &Path| Timestamp::try_from(stamp(file)?.1).ok();
    let files = parent.agent.profile().map(|profile| (profile.find_subagents)(&parent.path)).unwrap_or_default();
    let mut edits = Vec::<Edit>::new();
    for file in files.iter().filter(|file| written(file) >= since) {
        let Ok(Some(found)) = Transcript::open(file) else { continue };
        let started_by = found.session.started_by.as_ref().unwrap_or(&found.session.id);
        if found.session.is_subagent && *started_by == parent.session.id {
            let _ = read_start(&found, u64::MAX, &mut edits);
        }
    }
    edits.retain(|edit| edit.time.is_none() || edit.time >= since);
    edits
}
