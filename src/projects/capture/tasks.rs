//! A project's tasks, each with its latest revision.
//!
//! The revisions are the truth. `tasks.json` only saves reading them all: whatever it has not seen is added when it is read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::folder::{self, read_json};
use super::{Revision, Thread, revision};
use crate::handoffs::TaskStatus;
use crate::io::Staging;
use crate::workspace::Project;
use crate::{Control, Error, Findings, Reason, Result, redact};

pub(crate) const INDEX: &str = "tasks.json";
const TEXT_BYTES: usize = 300;
const MOST_FILES: usize = 10;

/// What a revision's manifest notes under `project`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Placement {
    /// Where its task is worked on.
    pub(crate) branch: Option<String>,
    pub(crate) checkout: Option<String>,
    /// The tasks that its session had begun, and that have turned out to be none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) withdraws: Vec<String>,
}

/// A task as its latest revision has it. Its texts are redacted, and untrusted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskSummary {
    /// Its id.
    pub id: String,
    /// The thread that holds its revisions. Any other than `main` is the task's name.
    pub thread: String,
    /// The number of the latest.
    pub revision: u64,
    /// The start of its goal.
    pub goal: String,
    /// Its status.
    pub status: TaskStatus,
    /// Whether someone is to go on with it.
    pub open: bool,
    /// Whether the user has closed it.
    pub confirmed: bool,
    /// The start of its next step.
    pub next_action: Option<String>,
    /// The first of the files that were edited for it.
    pub files: Vec<String>,
    /// The branch that it was last worked on.
    pub branch: Option<String>,
    /// The project's folder in that worktree.
    pub checkout: Option<String>,
    /// The agent of its last session.
    pub agent: String,
    /// That session.
    pub session_id: String,
    /// When it was saved.
    pub updated_at: String,
}

impl TaskSummary {
    pub(crate) fn is_named(&self) -> bool {
        self.thread != Thread::default().as_str()
    }

    pub(crate) fn thread(&self) -> Result<Thread> {
        Thread::try_from(self.thread.clone())
    }

    /// Its newest revision that is undamaged. `warnings` gets each newer one.
    pub(crate) fn head(
        &self,
        project: &Project,
        warnings: &mut Findings,
        control: &Control,
    ) -> Result<Option<Revision>> {
        let thread = self.thread()?;
        let earlier =
            || Ok::<_, Error>(revision::numbers(project, &thread)?.into_iter().filter(|&n| n < self.revision));
        match revision::read(project, &thread, self.revision, control)? {
            Ok(revision) => return Ok(Some(revision)),
            Err(damage) => warnings.push(*damage),
        }
        for number in earlier()? {
            match revision::read(project, &thread, number, control)? {
                Ok(revision) if self.is_named() || revision.task_id().as_ref() == Some(&self.id) => {
                    return Ok(Some(revision));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    pub(crate) fn require_head(
        &self,
        project: &Project,
        warnings: &mut Findings,
        control: &Control,
    ) -> Result<Revision> {
        let message = format!("no undamaged revision is left of the task {}", self.id);
        self.head(project, warnings, control)?
            .ok_or_else(|| Error::refuse(Reason::NothingSaved, &project.root, message))
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tasks {
    /// The newest revision of each thread that has been added.
    seen: BTreeMap<Thread, u64>,
    /// In the order in which they were last saved.
    tasks: Vec<TaskSummary>,
    #[serde(skip)]
    has_changed: bool,
}

impl Tasks {
    pub(crate) fn read(project: &Project, control: &Control) -> Result<Self> {
        let mut kept = BTreeMap::new();
        for thread in revision::threads(project)? {
            kept.insert(thread.clone(), revision::numbers(project, &thread)?);
        }
        let is_sound = |index: &Self| {
            index.seen.iter().all(|(thread, seen)| kept.get(thread).is_some_and(|all| all.contains(seen)))
        };
        let mut index = read_json(&project.captured(INDEX)?).filter(is_sound).unwrap_or_default();
        let mut unseen = Vec::new();
        for (thread, numbers) in kept {
            let seen = index.seen.get(&thread).copied();
            // A clock may have been set back, so each thread keeps its own order.
            let mut time = String::new();
            for number in numbers.into_iter().rev().filter(|&number| Some(number) > seen) {
                (index.has_changed, _) = (true, index.seen.insert(thread.clone(), number));
                if let Ok(revision) = revision::read(project, &thread, number, control)? {
                    time = time.max(revision.text("/created_at").to_owned());
                    unseen.push((time.clone(), revision));
                }
            }
        }
        unseen.sort_by(|(a, _), (b, _)| a.cmp(b));
        unseen.iter().for_each(|(_, revision)| index.add(revision));
        Ok(index)
    }

    /// Makes a revision the latest of its task.
    pub(crate) fn add(&mut self, revision: &Revision) {
        let (contract, placement) = (&revision.contract, revision.placement());
        self.has_changed = true;
        self.seen
            .entry(revision.thread.clone())
            .and_modify(|seen| *seen = revision.number.max(*seen))
            .or_insert(revision.number);
        let Some(id) = revision.task_id() else { return };
        let short = |text: &str| redact::cut(text, TEXT_BYTES).into_owned();
        let task = TaskSummary {
            id,
            thread: revision.thread.to_string(),
            revision: revision.number,
            goal: short(
                &contract.claims.goal.clone().or(contract.objective().map(|first| first.text)).unwrap_or_default(),
            ),
            status: contract.status,
            open: contract.is_open(),
            confirmed: contract.is_confirmed(),
            next_action: contract.next_action.as_deref().map(short),
            files: contract.changed_files().into_iter().take(MOST_FILES).collect(),
            branch: placement.branch,
            checkout: placement.checkout,
            agent: revision.agent().to_owned(),
            session_id: revision.session_id().to_owned(),
            updated_at: revision.text("/created_at").to_owned(),
        };
        // A revision that names no task has one by its text alone, which gives way to the session's own.
        let by_text = contract.id_by_text();
        let is_replaced = |old: &TaskSummary| {
            old.id == task.id
                || task.is_named() && old.thread == task.thread
                || old.session_id == task.session_id && Some(&old.id) == by_text.as_ref()
                || placement.withdraws.contains(&old.id)
        };
        self.tasks.retain(|old| !is_replaced(old));
        self.tasks.push(task);
    }

    /// Last saved first.
    pub(crate) fn all(&self) -> impl Iterator<Item = &TaskSummary> + Clone {
        self.tasks.iter().rev()
    }

    pub(crate) fn open(&self) -> impl Iterator<Item = &TaskSummary> + Clone {
        self.all().filter(|task| task.open)
    }

    pub(crate) fn get(&self, id: &str) -> Option<&TaskSummary> {
        self.all().find(|task| task.id == id)
    }

    pub(crate) fn latest_in(&self, thread: &Thread) -> Option<&TaskSummary> {
        self.all().find(|task| task.thread == thread.as_str())
    }

    /// Says that these revisions of a thread are to go, and returns those that may: an open task keeps its latest.
    pub(super) fn release(&mut self, thread: &Thread, numbers: &[u64]) -> Vec<u64> {
        let is_among = |task: &TaskSummary| task.thread == thread.as_str() && numbers.contains(&task.revision);
        self.tasks.retain(|task| task.open || !is_among(task));
        let needed = self.tasks.iter().filter(|task| task.thread == thread.as_str()).map(|task| task.revision);
        let needed = std::collections::BTreeSet::from_iter(needed);
        numbers.iter().copied().filter(|number| !needed.contains(number)).collect()
    }

    pub(crate) fn write(&mut self, project: &Project, lock: &Staging) -> Result<()> {
        if std::mem::take(&mut self.has_changed) {
            folder::write(project, lock, INDEX, serde_json::json!(self).to_string().as_bytes(), false)?;
        }
        Ok(())
    }
}
