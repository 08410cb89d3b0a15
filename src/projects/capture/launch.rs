//! The record of an agent that `switch` started, which outlives a crash of either.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::folder::{self, read_json};
use super::{CaptureWriter, Thread, choose};
use crate::agents::profile::{FileAccess, SessionId};
use crate::agents::{Agent, BRIEF_END, BRIEF_START, Transcript};
use crate::handoffs::Inheritance;
use crate::io::files;
use crate::workspace::Project;
use crate::{At, Reason, Result, clock};

const FOLDER: &str = "launches";
const KEPT: usize = 20;
/// How far into a transcript its first prompt may lie.
const OPENING_BYTES: u64 = 1 << 20;
/// How long an agent may take to begin its session.
const STARTING: Duration = Duration::from_secs(120);
/// Recorded times can be coarser than the clock.
const SLACK: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Launch {
    /// The session's id where the agent lets us choose it. Otherwise the session is
    /// known by this id in its first prompt.
    pub(crate) id: String,
    pub(crate) agent: Agent,
    pub(crate) thread: Thread,
    pub(crate) at: SystemTime,
    pub(crate) inherited: Option<Inheritance>,
}

impl Launch {
    /// The flag that gives the session our id, if the agent has one.
    pub(crate) fn session_id_flag(&self) -> Option<&'static str> {
        if let SessionId::Flag(flag) = self.agent.launcher()?.session_id { Some(flag) } else { None }
    }

    /// Whether the agent reads the brief by itself, because the prompt mentions its file.
    pub(crate) fn attaches_brief(&self) -> bool {
        self.file_access() == Some(FileAccess::Mention)
    }

    fn file_access(&self) -> Option<FileAccess> {
        Some(self.agent.launcher()?.file_access)
    }

    /// Whether a new transcript may be this launch's, of an agent that chooses its own ids.
    pub(crate) fn awaits(&self, transcript: &Path) -> bool {
        let session_id = self.agent.launcher().map(|launcher| launcher.session_id);
        let Some(SessionId::Own { file_prefix }) = session_id else { return false };
        transcript.file_name().is_some_and(|name| name.to_string_lossy().starts_with(file_prefix))
            && self.at.elapsed().is_ok_and(|age| age < STARTING)
    }

    /// Every user of the machine can see a program's arguments, so the prompt only says where the brief is.
    /// It is framed as a brief, so that it is not taken for a request.
    pub(crate) fn prompt(&self, brief: &Path, folder: &Path) -> String {
        let near = brief.strip_prefix(folder).unwrap_or(brief).display().to_string();
        let place = match near.contains(' ') {
            _ if !self.attaches_brief() => brief.display().to_string(),
            true => format!("@\"{near}\""),
            false => format!("@{near}"),
        };
        let how = if self.file_access() == Some(FileAccess::Shell) { " with a shell command" } else { "" };
        format!(
            "{BRIEF_START}in {place} (read that file{how} first, unless you were given its text). {} {BRIEF_END} Continue.",
            self.mark()
        )
    }

    /// The words of the prompt that mark the session.
    fn mark(&self) -> String {
        format!("Started by hotmem as {}.", self.id)
    }

    pub(crate) fn started(&self, transcript: &Transcript) -> bool {
        if self.session_id_flag().is_some() || transcript.agent != self.agent {
            return transcript.session.id == self.id;
        }
        // The session that ran `switch` can hold the mark too, in that command's output.
        let began = transcript.session.started_at.as_deref().and_then(clock::parse);
        if began.zip(jiff::Timestamp::try_from(self.at - SLACK).ok()).is_some_and(|(began, launched)| began < launched)
        {
            return false;
        }
        transcript.opens_with(&self.mark(), OPENING_BYTES)
    }

    /// The launches that have not been seen to end, newest first.
    pub(crate) fn all(project: &Project) -> Result<Vec<Self>> {
        let mut paths = folder::newest_in(project, FOLDER)?;
        paths.retain(|path| path.extension().is_some_and(|end| end == "json"));
        let launches = paths.iter().filter_map(|path| read_json::<Self>(path));
        Ok(launches.filter(|launch| uuid::Uuid::try_parse(&launch.id).is_ok()).collect())
    }

    pub(crate) fn session(&self, project: &Project) -> Result<Option<Transcript>> {
        if self.session_id_flag().is_some() {
            return Ok(choose::sessions_named(project, &self.id)?.pop());
        }
        // A fork repeats the prompt, so the first to start wins.
        let recent = choose::sessions_since(project, self.at - SLACK);
        Ok(recent.filter(|found| self.started(found)).min_by_key(|found| found.session.started_at.clone()))
    }

    pub(crate) fn brief(&self, project: &Project) -> Result<String> {
        files::read_text(&project.captured(&self.file("md"))?, 1 << 20, Reason::Io)
    }

    /// Whether the `switch` that made the launch is still waiting for its agent.
    pub(crate) fn is_running(&self, project: &Project) -> bool {
        let file = project.captured(&self.file("md")).ok().and_then(|path| File::open(path).ok());
        file.is_some_and(|file| matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
    }

    /// Returns the file that holds the brief. Whoever waits for the agent keeps it locked.
    pub(crate) fn record(&self, writer: &CaptureWriter<'_>, brief: &str) -> Result<PathBuf> {
        let path = writer.write(&self.file("md"), brief.as_bytes(), false)?;
        writer.write_json(&self.file("json"), self, true)?;
        writer.keep_newest(FOLDER, 2 * KEPT).map(|()| path)
    }

    pub(crate) fn end(&self, writer: &CaptureWriter<'_>) -> Result<()> {
        for extension in ["json", "md"] {
            let path = writer.project.captured(&self.file(extension))?;
            if path.try_exists().at(&path)? {
                writer.discard(&path)?;
            }
        }
        Ok(())
    }

    fn file(&self, extension: &str) -> String {
        format!("{FOLDER}/{}.{extension}", self.id)
    }
}
