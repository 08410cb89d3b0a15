//! `save` and `done`: a session, or the user's word, becomes the next revision of a thread.

use std::path::PathBuf;

use serde::Serialize;

use super::capture::history::{Additions, TURN};
use super::capture::{CaptureWriter, Revision, Thread, Tracked, choose, reredact, revision, tracked};
use crate::handoffs::{Contract, Dated, Draft, Evidence, Statement, TaskStatus};
use crate::redact::redact;
use crate::workspace::Project;
use crate::{Control, Error, Findings, Reason, Result, redact};

/// Options of [`Project::save`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct SaveOptions {
    /// The thread of work. The default is the one that the session was saved to, else `main`.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub name: Option<String>,
    /// The session's id, or its start.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub session: Option<String>,
    /// A transcript, or a folder of them, instead of the agents' own folders.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH"))]
    pub source: Option<PathBuf>,
    /// The ids of sessions that the caller is known to run in.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub current: Vec<String>,
}

/// A thread's revision after a save.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SaveReport {
    /// False if there was nothing new, and so nothing was written.
    pub saved: bool,
    /// The thread.
    pub thread: String,
    /// The number of the revision that holds the session.
    pub revision: u64,
    /// The agent whose session it is.
    pub agent: String,
    /// That session.
    pub session_id: String,
    /// Its latest objective.
    pub goal: String,
    /// Its status.
    pub status: TaskStatus,
    /// The revision, which is a handoff package.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// Damaged revisions that were met, and lines of the transcript that could not be read.
    pub warnings: Findings,
}

impl SaveReport {
    pub(super) fn new(saved: bool, thread: &Thread, revision: Revision, warnings: Findings) -> Self {
        let (agent, session_id) = (revision.agent().to_owned(), revision.session_id().to_owned());
        let Revision { number, path, contract: Contract { goal, status, .. }, .. } = revision;
        Self { saved, thread: thread.to_string(), revision: number, agent, session_id, goal, status, path, warnings }
    }
}

pub(super) fn save(project: &Project, options: &SaveOptions, control: &Control) -> Result<SaveReport> {
    let thread = Thread::named(options.name.as_deref())?;
    reredact::try_run(project, control);
    let writer = CaptureWriter::open(project, control)?;
    let nothing = |message| Error::refuse(Reason::NothingSaved, &project.root, message);
    let transcript = choose::session(&writer, options, thread.as_ref())?
        .ok_or_else(|| nothing("no agent has a session in this project"))?;
    writer.capture(&transcript, thread)?.ok_or_else(|| nothing("nothing has been said in the session"))
}

pub(super) fn done(project: &Project, name: Option<&str>, note: Option<&str>, control: &Control) -> Result<SaveReport> {
    let (thread, mut warnings) = (Thread::named(name)?.unwrap_or_default(), Findings::default());
    let writer = CaptureWriter::open(project, control)?;
    writer.catch_up(&thread)?;
    // Without hooks the work that the user means has not been saved yet.
    match choose::session(&writer, &SaveOptions::default(), Some(&thread)) {
        Ok(Some(transcript)) => drop(writer.capture(&transcript, None)?),
        Err(error) if error.reason() != Reason::AmbiguousSession => return Err(error),
        _ => {}
    }
    let head = revision::require_head(project, &thread, &mut warnings, control)?;
    if head.contract.is_confirmed() {
        return Ok(SaveReport::new(false, &thread, head, warnings));
    }
    let note = note.map(str::trim).filter(|note| !note.is_empty()).map(|note| format!(" {}", redact(note)));
    let text = format!("The user confirmed that the task is done.{}", note.unwrap_or_default());
    let confirmation = Statement {
        text: redact::cut(&text, 600).into(),
        evidence: Evidence::UserConfirmation,
        source: "hotmem/done".into(),
    };
    let mut contract = head.contract.clone();
    contract.confirm(&confirmation);

    let mut additions =
        Additions { thread: &thread, agent: head.agent(), session_id: head.session_id(), entries: Vec::new() };
    additions.add(TURN, &Dated { statement: confirmation.clone(), time: String::new() }, None);
    writer.remember(additions, &contract, "", false)?;
    let draft = Draft::without_entries(&writer.draft()?, head.agent(), head.session_id(), contract)?;
    let revision = writer.commit(draft, &thread)?;
    // Otherwise the session's next save would open the task again.
    if let Some(session) = Tracked::read(project, head.session_id())?.filter(|session| session.thread == thread) {
        let session = Tracked { confirmation: Some(confirmation), revision: Some(revision.number), ..session };
        tracked::write(&writer, &session, None)?;
    }
    Ok(SaveReport::new(true, &thread, revision, warnings))
}
