//! `log`: a thread's revisions, and its current state.

use std::path::PathBuf;

use serde::Serialize;

use super::ask;
use super::capture::history::{self, DECISION, HistoryEntry, OBJECTIVE};
use super::capture::{Revision, Thread, reredact, revision};
use crate::handoffs::{Contract, TaskStatus, Verification, brief};
use crate::workspace::{Project, git};
use crate::{Control, Findings, Result};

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

/// A thread's state.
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
    /// Its status then.
    pub status: TaskStatus,
    /// The overall result of its checks.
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

pub(super) fn log(project: &Project, name: Option<&str>, control: &Control) -> Result<LogReport> {
    let (thread, mut warnings) = (Thread::named(name)?.unwrap_or_default(), Findings::default());
    let (mut newest, mut revisions) = (None, Vec::new());
    for number in revision::numbers(project, &thread)? {
        match revision::read(project, &thread, number, control)? {
            Ok(revision) => {
                revisions.push(RevisionSummary::of(&revision));
                newest = newest.or_else(|| Some(current(project, revision, control)));
            }
            Err(damage) => warnings.push(*damage),
        }
    }
    if name.is_some() && newest.is_none() && warnings.is_empty() {
        revision::require_head(project, &thread, &mut warnings, control)?;
    }
    let history = history::open(project, control)?;
    Ok(LogReport {
        threads: revision::threads(project)?.iter().map(Thread::to_string).collect(),
        current: newest,
        revisions,
        decisions: history::entries(history.as_ref(), &thread, DECISION, None)?,
        objectives: history::entries(history.as_ref(), &thread, OBJECTIVE, None)?,
        thread: thread.to_string(),
        warnings,
    })
}

pub(super) fn brief(project: &Project, name: Option<&str>, control: &Control) -> Result<Current> {
    reredact::try_run(project, control);
    let head =
        revision::require_head(project, &Thread::named(name)?.unwrap_or_default(), &mut Findings::default(), control)?;
    Ok(current(project, head, control))
}

pub(super) fn current(project: &Project, revision: Revision, control: &Control) -> Current {
    let Revision { number, mut contract, mut brief, .. } = revision;
    if let Some(cleaner) = reredact::cleaner_for_reading(project, control) {
        let mut stored = serde_json::json!({"contract": contract});
        cleaner.members(&mut stored, &["contract"]);
        contract = serde_json::from_value(stored["contract"].take()).unwrap_or(contract);
        brief = cleaner.lines(&brief);
    }
    // The project may have moved, and is still the repository that was recorded.
    contract.git.project = Some(project.root.display().to_string());
    let brief = match git::drift(&contract.git, &project.root, control) {
        Ok(drift) => brief::note_drift(&mut contract, drift, brief),
        Err(_) => brief::note_unknown_drift(&mut contract, &brief),
    };
    Current { revision: number, brief: ask::with_decisions(project, &contract, brief, control), contract }
}
