//! Which task is meant: by a name, by a few words, or by the branch and worktree. Nothing is guessed.

use std::path::Path;

use super::tasks::{TaskSummary, Tasks};
use super::{Thread, revision};
use crate::handoffs::terms;
use crate::redact::redact;
use crate::workspace::{Project, git};
use crate::{Control, Error, Finding, Findings, Reason, Result};

const SHORTEST_ID: usize = 4;
const MOST_LISTED: usize = 20;
/// Words that are said of any task that is closed or taken up.
const GENERAL: &str = "done finished completed merged shipped deployed released landed closed fixed fix resolved works \
    working good add added task work one pr main master src";

/// The worktree that a command runs in.
pub(crate) struct Here {
    pub(crate) branch: Option<String>,
    /// What that branch was called before it was renamed.
    former_names: Vec<String>,
    pub(crate) checkout: String,
    has_worktrees: bool,
}

impl Here {
    pub(crate) fn of(project: &Project, control: &Control) -> Self {
        let branch = project.worktree.as_ref().and_then(|worktree| git::branch(worktree, control));
        let former_names =
            project.worktree.as_ref().zip(branch.as_ref()).map(|(worktree, name)| worktree.former_names(name));
        Self {
            former_names: former_names.unwrap_or_default(),
            branch: branch.map(|name| redact(&name).into_owned()),
            checkout: project.root.display().to_string(),
            has_worktrees: project.worktree.is_some(),
        }
    }

    /// A folder that is gone may be this one before a move.
    fn is_checkout_of(&self, task: &TaskSummary) -> bool {
        task.checkout
            .as_ref()
            .is_none_or(|folder| *folder == self.checkout || !Path::new(folder).exists() && task.branch.is_none())
    }

    pub(crate) fn has(&self, task: &TaskSummary) -> bool {
        match (&self.branch, &task.branch) {
            _ if !self.has_worktrees => true,
            (Some(own), Some(its)) => own == its || self.former_names.contains(its),
            // It was worked on with a detached HEAD.
            (Some(_), None) if task.checkout.is_some() => false,
            _ => self.is_checkout_of(task),
        }
    }
}

pub(crate) enum Pick<'t> {
    /// The one open task here, or the last one here if none is open anywhere.
    One(&'t TaskSummary),
    /// The open tasks, those of this branch first. None stands out.
    Undecided(Vec<&'t TaskSummary>),
    Nothing,
}

impl Tasks {
    /// The task of a session that starts here. With a `thread`, only its tasks count.
    pub(crate) fn pick(&self, here: &Here, thread: Option<&Thread>) -> Pick<'_> {
        let all = self.all().filter(|task| thread.is_none_or(|thread| task.thread == thread.as_str()));
        let (near, far): (Vec<_>, Vec<_>) = all.clone().filter(|task| task.open).partition(|task| here.has(task));
        let last_here = all.clone().find(|task| here.has(task));
        match (&near[..], &far[..], last_here) {
            (&[only], ..) | ([], [], Some(only)) => Pick::One(only),
            ([], [], None) => Pick::Nothing,
            // The work was begun here, and has been given a branch since.
            ([], &[only], None) if here.is_checkout_of(only) => Pick::One(only),
            _ => Pick::Undecided([near, far].concat()),
        }
    }

    /// The task that a command is for. It may be the only open one, wherever that was worked on.
    pub(crate) fn require(
        &self,
        project: &Project,
        thread: Option<&Thread>,
        control: &Control,
    ) -> Result<&TaskSummary> {
        match self.pick(&Here::of(project, control), thread) {
            Pick::One(task) => Ok(task),
            Pick::Undecided(open) if open.len() == 1 => Ok(open[0]),
            Pick::Undecided(open) => Err(ambiguous(&open)),
            Pick::Nothing => {
                let latest = thread.map_or(self.all().next(), |thread| self.latest_in(thread));
                latest.ok_or_else(|| revision::nothing_saved(project, &thread.cloned().unwrap_or_default()))
            }
        }
    }

    /// The task whose id is `name` or starts with it, unless a thread has that name.
    pub(crate) fn with_id(&self, name: &str) -> Option<&TaskSummary> {
        let name = name.trim().to_lowercase();
        let mut found = self.all().filter(|task| name.len() >= SHORTEST_ID && task.id.starts_with(&name));
        found.next().filter(|_| found.next().is_none() && self.all().all(|task| task.thread != name))
    }

    /// The task that `name` names: by its own name, its id, its branch or words of its goal. Else as [`Tasks::require`].
    pub(crate) fn named(&self, project: &Project, name: Option<&str>, control: &Control) -> Result<&TaskSummary> {
        let Some(name) = name else { return self.require(project, None, control) };
        let thread = Thread::try_from(name.to_owned());
        if let Ok(thread) = thread.as_ref()
            && (self.latest_in(thread).is_some() || *thread == Thread::default())
        {
            return self.require(project, Some(thread), control);
        }
        if let Some(task) = self.with_id(name) {
            return Ok(task);
        }
        let on_branch = Vec::from_iter(self.open().filter(|task| task.branch.as_deref() == Some(name.trim())));
        let found = if on_branch.is_empty() { described(self.all(), name).0 } else { on_branch };
        match found[..] {
            [only] => Ok(only),
            [] if self.open().next().is_some() => {
                let message = format!("no task has the name, the id or the words {:?}", crate::finding::excerpt(name));
                Err(Error::refuse_with_hint(
                    Reason::NothingSaved,
                    &project.root,
                    message,
                    "hotmem log lists the open tasks",
                ))
            }
            [] => Err(revision::nothing_saved(project, &thread?)),
            _ => Err(ambiguous(&found)),
        }
    }
}

/// The tasks that share the most words with a text, open ones before others, and whether those are most of its words.
pub(crate) fn described<'t>(tasks: impl Iterator<Item = &'t TaskSummary>, text: &str) -> (Vec<&'t TaskSummary>, bool) {
    let wanted = &terms::set([text]) - &terms::set([GENERAL]);
    let fit = |task: &TaskSummary| {
        let names = [&task.goal, &task.thread].into_iter().chain(&task.branch).chain(&task.files);
        (terms::set(names.map(String::as_str)).intersection(&wanted).count(), task.open)
    };
    let fits = Vec::from_iter(tasks.map(|task| (fit(task), task)));
    let best = fits.iter().map(|(fit, _)| *fit).max().filter(|(shared, _)| *shared > 0);
    let found = fits.into_iter().filter(|(fit, _)| Some(*fit) == best).map(|(_, task)| task);
    (found.collect(), best.is_some_and(|(shared, _)| 2 * shared >= wanted.len()))
}

/// The refusal to choose, with a further finding for each task whose `id` is the task's.
pub(crate) fn ambiguous(tasks: &[&TaskSummary]) -> Error {
    let describe = |task: &&TaskSummary| Finding::new(Reason::AmbiguousTask, task.describe()).about(&task.id);
    let first = Finding::new(Reason::AmbiguousTask, format!("{} tasks may be the one that is meant", tasks.len()));
    let findings = Findings::from_iter([first.clone()].into_iter().chain(tasks.iter().take(MOST_LISTED).map(describe)));
    findings.refuse_any().err().unwrap_or_else(|| first.into())
}

impl TaskSummary {
    /// On one line, with its untrusted texts in quotes.
    pub(crate) fn describe(&self) -> String {
        use crate::handoffs::brief::quote::{one_line, quoted};
        let name = self.is_named().then(|| format!("named {}", quoted(&self.thread, 100)));
        let branch = self.branch.as_ref().map(|branch| format!("on branch {}", quoted(branch, 80)));
        let saved = format!(
            "{} in {}, {}",
            self.status,
            one_line(&self.agent, 20),
            one_line(self.updated_at.get(..16).unwrap_or_default(), 16)
        );
        let facts = Vec::from_iter(name.into_iter().chain(branch).chain([saved])).join(", ");
        let next = self.next_action.as_ref().map(|next| format!(" Next: {}", quoted(next, 220))).unwrap_or_default();
        format!("{} ({facts}).{next}", quoted(&self.goal, 220))
    }
}
