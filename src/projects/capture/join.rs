//! Which task a session goes on with: the one that it was given, or the one that it asks for.

use super::pick::{Here, Pick, described};
use super::tasks::{TaskSummary, Tasks};
use super::{CaptureWriter, Launch, Thread, Tracked};
use crate::agents::Transcript;
use crate::handoffs::{Beginning, Draft, Inheritance, resumed_subject, terms};
use crate::redact::redact;
use crate::workspace::Project;
use crate::{Findings, Result};

/// Where the user has said that a session belongs.
#[derive(Clone, Debug)]
pub(crate) enum Assignment {
    Thread(Thread),
    Task(String),
}

impl Assignment {
    /// A name that is no task's id is a thread's, which is made if need be.
    pub(crate) fn named(name: Option<&str>, tasks: &Tasks) -> Result<Option<Self>> {
        match name.and_then(|name| tasks.with_id(name)) {
            Some(task) => Ok(Some(Self::Task(task.id.clone()))),
            None => Ok(Thread::named(name)?.map(Self::Thread)),
        }
    }

    pub(crate) fn thread(&self) -> Option<&Thread> {
        if let Self::Thread(thread) = self { Some(thread) } else { None }
    }
}

impl CaptureWriter<'_> {
    pub(crate) fn inheritance_of(&self, task: &TaskSummary) -> Result<Option<Inheritance>> {
        Ok(task.head(self.project, &mut Findings::default(), self.control)?.and_then(|head| head.inheritance()))
    }

    /// The session's stored state, or a new one with the task of its checkout.
    pub(super) fn state_of(
        &self,
        transcript: &Transcript,
        checkout: &Project,
        assignment: Option<&Assignment>,
        tasks: &Tasks,
    ) -> Result<Tracked> {
        let id = redact(&transcript.session.id).into_owned();
        let thread = assignment.and_then(Assignment::thread);
        let mut known = Tracked::read(self.project, &id)?;
        if known.as_ref().is_none_or(|known| known.revision.is_none())
            && let Some(launch) = Launch::all(self.project)?.into_iter().find(|launch| launch.started(transcript))
        {
            let is_running = known.is_some_and(|known| known.is_running);
            known = Some(Tracked {
                id: id.clone(),
                thread: launch.thread,
                inherited: launch.inherited,
                is_running,
                ..Tracked::default()
            });
        }
        let mut session = match known {
            Some(known) => known,
            None => {
                let given = match tasks.pick(&Here::of(checkout, self.control), thread) {
                    Pick::One(task) => Some(task),
                    _ => {
                        thread.filter(|thread| **thread != Thread::default()).and_then(|thread| tasks.latest_in(thread))
                    }
                };
                let given = given.filter(|task| task.session_id != id).map(|task| self.inheritance_of(task));
                Tracked { id, inherited: given.transpose()?.flatten(), ..Tracked::default() }
            }
        };
        match assignment {
            // A session that changes threads keeps the objective that it was given.
            Some(Assignment::Thread(thread)) if *thread != session.thread => {
                session.thread = thread.clone();
                session.start_afresh();
            }
            Some(Assignment::Task(id)) if session.task.as_ref() != Some(id) => {
                session.inherited = tasks.get(id).map(|task| self.inheritance_of(task)).transpose()?.flatten();
                session.has_taken_up = true;
                session.start_afresh();
            }
            _ => {}
        }
        Ok(session)
    }
}

impl Tracked {
    /// The next save reads the whole transcript again.
    pub(super) fn start_afresh(&mut self) {
        (self.stamp, self.revision, self.overtaken) = (None, None, None);
        self.digest.clear();
    }

    /// The task that the session's beginning asks for, if it has not got that one, and whether it asked itself.
    pub(super) fn wanted<'t>(&self, draft: &Draft, tasks: &'t Tasks) -> Option<(&'t TaskSummary, bool)> {
        let Beginning { resumption, offered, fetched, .. } = &draft.recording.task.beginning;
        let is_own =
            |id: &String| self.begun.contains(id) || draft.recording.log.iter().any(|log| log.tasks.contains(id));
        let by_id = |id: &Option<String>| tasks.get(id.as_ref().filter(|id| !is_own(id))?);
        let by_words = || {
            let subject = resumed_subject(&resumption.as_ref()?.to_lowercase())?;
            match described(tasks.open().filter(|task| !is_own(&task.id)), &subject) {
                (found, true) if found.len() == 1 => Some(found[0]),
                _ => None,
            }
        };
        // The answer to a list of tasks may be no more than "the cart one", or "2" and then its files.
        let from_list = || {
            let answer =
                draft.contract.objective().filter(|first| self.was_given_list && terms::of(&first.text).len() <= 2)?;
            let (others, files) = (tasks.open().filter(|task| !is_own(&task.id)), draft.contract.changed_files());
            let touched = others.clone().filter(|task| task.files.iter().any(|file| files.contains(file)));
            match (&described(others, &answer.text).0[..], &Vec::from_iter(touched)[..]) {
                (&[only], _) | (_, &[only]) if self.inherited.is_none() => Some(only),
                _ => None,
            }
        };
        // A fork repeats the brief that its parent was given.
        let replayed = || by_id(offered).filter(|_| !self.has_taken_up).map(|task| (task, false));
        let (task, has_asked) =
            by_id(fetched).or_else(by_words).or_else(from_list).map(|task| (task, true)).or_else(replayed)?;
        let given = self.inherited.as_ref().and_then(|inherited| inherited.contract().task_id());
        (given.as_ref() != Some(&task.id)).then_some((task, has_asked))
    }
}
