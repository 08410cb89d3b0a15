//! What is remembered of each session between saves.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::folder::{self, read_json};
use super::{CaptureWriter, Thread};
use crate::Result;
use crate::agents::{Stamp, stamp};
use crate::handoffs::{Inheritance, Progress, Statement};
use crate::io::Digest;
use crate::workspace::Project;

/// How many sessions are remembered, and how many keep a bookmark.
const KEPT: [(&str, usize); 2] = [("sessions", 200), ("bookmarks", 10)];

/// An agent can be killed without a word, so a session that is silent for longer counts as ended.
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tracked {
    pub(crate) id: String,
    pub(crate) thread: Thread,
    pub(crate) transcript: Option<PathBuf>,
    /// The task that it belongs to now.
    pub(crate) task: Option<String>,
    /// The last tasks that it began itself.
    pub(crate) begun: Vec<String>,
    /// The task that it was given when it began, which is what "continue" refers to.
    pub(crate) inherited: Option<Inheritance>,
    /// Whether it asked for that task.
    pub(crate) has_taken_up: bool,
    /// Whether it was given the list of open tasks instead.
    pub(crate) was_given_list: bool,
    /// Whether hooks have reported it, and not yet its end.
    pub(crate) is_running: bool,
    /// Its objective as another session has left it since. That holds until this one edits or checks again.
    pub(crate) overtaken: Option<Inheritance>,
    /// A digest of its requests, edits and checks, and one without the requests.
    pub(crate) work: String,
    pub(crate) actions: String,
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

    /// How long ago it last wrote, if it may still be at work.
    pub(crate) fn idle_time(&self) -> Option<Duration> {
        let (_, written) = stamp(self.transcript.as_ref().filter(|_| self.is_running)?)?;
        Some(written.elapsed().unwrap_or_default()).filter(|idle| *idle < LONGEST_PAUSE)
    }

    pub(crate) fn has_grown(&self) -> bool {
        self.transcript.as_deref().and_then(stamp).is_some_and(|now| Some(now) != self.stamp)
    }
}

/// An id comes from an agent's file, so it is hashed before it names a file.
pub(crate) fn name(folder: &str, id: &str) -> String {
    format!("{folder}/{}.json", Digest::of(id).short(32))
}

/// The sessions that are remembered, last saved first.
pub(crate) fn all(project: &Project) -> Result<impl Iterator<Item = Tracked>> {
    Ok(folder::newest_in(project, "sessions")?.into_iter().filter_map(|path| read_json(&path)))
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
