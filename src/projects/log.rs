//! `log`: a thread's revisions, and where it stands now.

use std::path::PathBuf;

use serde::Serialize;

use super::HistoryEntry;
use super::history::{self, DECISION, OBJECTIVE};
use super::revision::{Revision, Thread};
use crate::handoffs::package::reredact::Cleaner;
use crate::handoffs::{Contract, TaskStatus, Verification, brief};
use crate::workspace::{Project, git};
use crate::{Control, Findings, Result, redact};

/// A thread of work.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LogReport {
    /// Its name.
    pub thread: String,
    /// The names of all the project's threads.
    pub threads: Vec<String>,
    /// Its newest whole revision, compared with the repository.
    pub current: Option<Current>,
    /// Its whole revisions, newest first.
    pub revisions: Vec<RevisionSummary>,
    /// All its decisions, oldest first.
    pub decisions: Vec<HistoryEntry>,
    /// All its objectives, in the order in which they were last worked on.
    pub objectives: Vec<HistoryEntry>,
    /// The damaged revisions.
    pub warnings: Findings,
}

/// Where a thread stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Current {
    /// The revision's number.
    pub revision: u64,
    /// Its contract, with the repository's drift and the readiness that follows.
    pub contract: Contract,
    /// What the next agent is given.
    pub brief: String,
}

/// One revision.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RevisionSummary {
    /// Its number.
    pub revision: u64,
    /// When it was saved.
    pub created_at: String,
    /// The agent whose session it holds.
    pub agent: String,
    /// That session.
    pub session_id: String,
    /// Its objective.
    pub goal: String,
    /// Where that stood.
    pub status: TaskStatus,
    /// What its checks came to.
    pub verification: Verification,
    /// The handoff package.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
}

impl RevisionSummary {
    fn of(revision: &Revision) -> Self {
        Self {
            revision: revision.number,
            created_at: revision.text("/created_at").to_owned(),
            agent: revision.agent().to_owned(),
            session_id: revision.session_id().to_owned(),
            goal: revision.contract.goal.clone(),
            status: revision.contract.status,
            verification: revision.contract.verification,
            path: revision.path.clone(),
        }
    }
}

impl Project {
    /// Reads a thread, `main` by default. Nothing is captured.
    pub fn log(&self, name: Option<&str>, control: &Control) -> Result<LogReport> {
        let (thread, mut warnings) = (Thread::named(name)?.unwrap_or_default(), Findings::default());
        let (mut current, mut revisions) = (None, Vec::new());
        for number in self.revisions(&thread)? {
            match self.revision(&thread, number, control)? {
                Ok(revision) => {
                    revisions.push(RevisionSummary::of(&revision));
                    current = current.or_else(|| Some(self.current(revision, control)));
                }
                Err(damage) => warnings.push(*damage),
            }
        }
        if name.is_some() && current.is_none() && warnings.is_empty() {
            self.require_head(&thread, &mut warnings, control)?;
        }
        let history = self.history(control)?;
        Ok(LogReport {
            threads: self.threads()?.iter().map(Thread::to_string).collect(),
            current,
            revisions,
            decisions: history::recall(history.as_ref(), &thread, DECISION, None)?,
            objectives: history::recall(history.as_ref(), &thread, OBJECTIVE, None)?,
            thread: thread.to_string(),
            warnings,
        })
    }

    /// Where a thread stands, `main` by default. Nothing is captured.
    pub fn brief(&self, name: Option<&str>, control: &Control) -> Result<Current> {
        self.try_redacting_again(control);
        let head = self.require_head(&Thread::named(name)?.unwrap_or_default(), &mut Findings::default(), control)?;
        Ok(self.current(head, control))
    }

    pub(super) fn current(&self, revision: Revision, control: &Control) -> Current {
        let Revision { number, mut contract, mut brief, .. } = revision;
        if !self.is_redacted().unwrap_or(false) {
            let mut stored = serde_json::json!(contract);
            redact::strings(&mut stored, usize::MAX);
            (contract, brief) = (serde_json::from_value(stored).unwrap_or(contract), Cleaner::default().lines(&brief));
        }
        // The project may have moved, and is still the repository that was recorded.
        contract.git.project = Some(self.root.display().to_string());
        let brief = match git::drift(&contract.git, &self.root, control) {
            Ok(drift) => brief::note_drift(&mut contract, drift, brief),
            Err(_) => brief::note_unknown_drift(&mut contract, &brief),
        };
        Current { revision: number, brief: self.with_decisions(&contract, brief, control), contract }
    }
}
