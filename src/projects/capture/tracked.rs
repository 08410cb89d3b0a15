//! What is remembered of each session between saves.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::folder::{self, read_json};
use super::{CaptureWriter, Revision, Thread};
use crate::Result;
use crate::handoffs::{Inheritance, Progress, Statement};
use crate::io::Digest;
use crate::workspace::Project;

/// How many sessions are remembered, and how many keep a bookmark.
const KEPT: [(&str, usize); 2] = [("sessions", 200), ("bookmarks", 10)];

/// The size and time of a transcript.
type Stamp = (u64, SystemTime);

pub(crate) fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok()?;
    Some((file.len(), file.modified().ok()?))
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tracked {
    pub(crate) id: String,
    pub(crate) thread: Thread,
    pub(crate) transcript: Option<PathBuf>,
    /// Its thread's objective when the session began, which is what "continue" refers to.
    pub(crate) inherited: Option<Inheritance>,
    /// Its objective as another session has left it since. That holds until this one edits or checks again.
    pub(crate) overtaken: Option<Inheritance>,
    /// A digest of its requests, edits and checks.
    pub(crate) work: String,
    /// The transcript as it was last read, and a digest of what that gave.
    pub(crate) stamp: Option<Stamp>,
    pub(crate) digest: String,
    pub(crate) revision: Option<u64>,
    /// Where the user last spoke in it.
    pub(crate) last_prompt: String,
    /// The user has closed the task. That holds until a prompt in the session leads to more work.
    pub(crate) confirmation: Option<Statement>,
}

impl Tracked {
    pub(crate) fn read(project: &Project, id: &str) -> Result<Option<Self>> {
        Ok(read_json(&project.captured(&name("sessions", id))?))
    }

    /// A session that joins `thread`, whose newest revision is `head`.
    pub(crate) fn joining(id: &str, thread: Thread, head: Option<&Revision>) -> Self {
        let earlier = head.filter(|head| head.session_id() != id);
        let inherited = earlier.and_then(|head| Inheritance::of(head.number, &head.contract));
        Self { id: id.to_owned(), thread, inherited, ..Self::default() }
    }

    pub(crate) fn has_grown(&self) -> bool {
        self.transcript.as_deref().and_then(stamp).is_some_and(|now| Some(now) != self.stamp)
    }
}

/// An id comes from an agent's file, so it is hashed before it names a file.
fn name(folder: &str, id: &str) -> String {
    format!("{folder}/{}.json", Digest::of(id).short(32))
}

/// The sessions whose state was last written.
pub(super) fn most_recent(project: &Project) -> Result<impl Iterator<Item = Tracked>> {
    Ok(folder::newest_in(project, "sessions")?.into_iter().take(8).filter_map(|path| read_json(&path)))
}

pub(crate) fn progress(project: &Project, id: &str) -> Result<Option<Progress>> {
    Ok(read_json(&project.captured(&name("bookmarks", id))?))
}

pub(crate) fn write(writer: &CaptureWriter<'_>, session: &Tracked, progress: Option<&Progress>) -> Result<()> {
    // Either can be worked out again, so neither is worth a sync.
    if let Some(progress) = progress {
        writer.write_json(&name("bookmarks", &session.id), progress, false)?;
    }
    // JSON cannot hold a path that is not UTF-8.
    if session.transcript.as_ref().is_none_or(|path| path.to_str().is_some()) {
        writer.write_json(&name("sessions", &session.id), session, false)?;
    }
    KEPT.iter().try_for_each(|&(folder, count)| writer.keep_newest(folder, count))
}
