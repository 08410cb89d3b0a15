//! `log`: the open tasks, what waits for a person, and one task's state and revisions.

use std::path::PathBuf;

use serde::Serialize;

use super::briefing::{self, Current};
use super::capture::history::{self, DECISION, HistoryEntry, OBJECTIVE};
use super::capture::pick::{Here, Pick};
use super::capture::tasks::{TaskSummary, Tasks};
use super::capture::{Revision, Thread, reredact, revision};
use crate::handoffs::{TaskStatus, Verification, current_sessions};
use crate::records::RecordSummary;
use crate::workspace::Project;
use crate::{Control, Findings, Result};

/// How many of a thread's revisions are listed.
const MOST_REVISIONS: usize = 50;

/// Where a project's work stands.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LogReport {
    /// The open tasks, those of this branch first.
    pub tasks: Vec<OpenTask>,
    /// The id of the task that was named, or that a session would be given here. `None` if none stands out.
    pub task: Option<String>,
    /// What a session would be given: that task's brief, or else the list of open tasks.
    pub brief: Option<String>,
    /// The recorded decisions that wait for a person to confirm them.
    pub proposals: Vec<RecordSummary>,
    /// What `record check` finds.
    pub stale_records: Findings,
    /// The thread of that task, else `main`.
    pub thread: String,
    /// The names of all the project's threads.
    pub threads: Vec<String>,
    /// The state of that task, else of the one that was last saved in the thread, compared with the repository.
    pub current: Option<Current>,
    /// The thread's whole revisions, newest first.
    pub revisions: Vec<RevisionSummary>,
    /// All its decisions, oldest first.
    pub decisions: Vec<HistoryEntry>,
    /// All its objectives, in the order in which they were last worked on.
    pub objectives: Vec<HistoryEntry>,
    /// The damaged revisions.
    pub warnings: Findings,
}

/// A task that someone is to go on with.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpenTask {
    /// The task.
    #[serde(flatten)]
    pub task: TaskSummary,
    /// Whether a session may still be working on it.
    pub active: bool,
}

/// One revision.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RevisionSummary {
    /// Its number.
    pub revision: u64,
    /// The id of its task.
    pub task: Option<String>,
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
            task: revision.task_id(),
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
    let (tasks, here, own) = (Tasks::read(project, control)?, Here::of(project, control), current_sessions());
    let main = Thread::default();
    let within = name.filter(|name| name.trim().eq_ignore_ascii_case(main.as_str())).map(|_| &main);
    let (task, undecided) = match tasks.pick(&here, within) {
        _ if name.is_some() && within.is_none() => (Some(tasks.named(project, name, control)?), Vec::new()),
        Pick::One(task) => (Some(task), Vec::new()),
        Pick::Undecided(open) => (None, open),
        Pick::Nothing => (within.map_or(tasks.all().next(), |main| tasks.latest_in(main)), Vec::new()),
    };
    let thread = task.map(TaskSummary::thread).transpose()?.unwrap_or_default();
    let (mut revisions, mut warnings) = (Vec::new(), Findings::default());
    for number in revision::numbers(project, &thread)?.into_iter().take(MOST_REVISIONS) {
        match revision::read(project, &thread, number, control)? {
            Ok(revision) => revisions.push(RevisionSummary::of(&revision)),
            Err(damage) => warnings.push(*damage),
        }
    }
    let head = task.or(tasks.latest_in(&thread)).map(|task| task.head(project, &mut Findings::default(), control));
    let current = head.transpose()?.flatten().map(|head| briefing::current(project, head, &tasks, &own, control));
    let brief = match current.as_ref().filter(|_| task.is_some()) {
        Some(current) => Some(current.brief.clone()),
        None => briefing::overview(project, &undecided, control),
    };
    let mut open = Vec::from_iter(tasks.open());
    open.sort_by_key(|task| !here.has(task));
    let listed =
        |task: &TaskSummary| OpenTask { task: task.clone(), active: briefing::activity(project, task, &own).is_some() };
    let (history, (proposals, stale_records)) = (history::open(project, control)?, waiting_records(project, control));
    Ok(LogReport {
        tasks: open.into_iter().map(listed).collect(),
        task: task.map(|task| task.id.clone()),
        brief,
        proposals,
        stale_records,
        threads: revision::threads(project)?.iter().map(Thread::to_string).collect(),
        current,
        revisions,
        decisions: history::entries(history.as_ref(), &thread, DECISION, None)?,
        objectives: history::entries(history.as_ref(), &thread, OBJECTIVE, None)?,
        thread: thread.to_string(),
        warnings,
    })
}

/// The proposals, and what is stale. Records that cannot be read do not hide the tasks.
fn waiting_records(project: &Project, control: &Control) -> (Vec<RecordSummary>, Findings) {
    let read = || {
        let records = project.records()?;
        let (report, view) = (records.check(None, control)?, records.view(control)?);
        Ok((report.proposed.iter().filter_map(|id| view.summary_of(id)).collect(), report.findings))
    };
    read().unwrap_or_else(|error: crate::Error| (Vec::new(), error.findings()))
}

pub(super) fn brief(project: &Project, name: Option<&str>, control: &Control) -> Result<Current> {
    reredact::try_run(project, control);
    let tasks = Tasks::read(project, control)?;
    let head = tasks.named(project, name, control)?.require_head(project, &mut Findings::default(), control)?;
    Ok(briefing::current(project, head, &tasks, &current_sessions(), control))
}
