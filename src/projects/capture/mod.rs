//! Turns a session into the next revision of its task, and adds to the history.

pub(super) mod choose;
mod commit;
pub(super) mod folder;
pub(super) mod forgotten;
pub(super) mod history;
mod join;
mod launch;
pub(super) mod pick;
pub(super) mod rename;
pub(crate) mod reredact;
pub(super) mod revision;
pub(super) mod tasks;
pub(super) mod tracked;

use std::path::Path;

use serde_json::json;

pub(super) use self::folder::{CaptureWriter, LAST_FAILURE};
use self::history::Additions;
pub(super) use self::join::Assignment;
pub(super) use self::launch::Launch;
use self::pick::Here;
pub(super) use self::revision::{Revision, Thread};
use self::tasks::{Placement, Tasks};
pub(super) use self::tracked::Tracked;
use crate::agents::{Transcript, discovery, stamp};
use crate::handoffs::{Draft, HandoffMode, Start, Task, seeks_answer};
use crate::io::Digest;
use crate::projects::save::SaveReport;
use crate::workspace::{HISTORY, Project, git};
use crate::{Findings, Result};

/// How many of the sessions that were last saved are looked at for unsaved work.
const CAUGHT_UP: usize = 8;
/// How many of its own tasks a session remembers.
const MOST_BEGUN: usize = 50;

const FORMER_NEXT: &str = "Before later work, the next step was: ";

/// When a session is saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    /// Its own hook calls, so the repository is as the session has it.
    Live,
    Later,
}

impl CaptureWriter<'_> {
    /// Saves the latest sessions that have gone on since, as when an agent was cut off.
    pub(super) fn catch_up(&self) -> Result<()> {
        let mut grown = Vec::from_iter(tracked::all(self.project)?.take(CAUGHT_UP).filter(Tracked::has_grown));
        grown.sort_by_key(|session| Some(stamp(session.transcript.as_ref()?)?.1));
        for session in grown {
            let found = session.transcript.as_deref().and_then(discovery::person_session);
            // One that has only been seen to start may be another project's, resumed here.
            if let Some(found) =
                found.filter(|found| session.revision.is_some() || !choose::is_foreign(self.project, found))
            {
                self.capture(&found, None, Moment::Later)?;
            }
        }
        Ok(())
    }

    /// `None` if nothing has been said in the session, or if the user has had it erased.
    pub(super) fn capture(
        &self,
        transcript: &Transcript,
        assignment: Option<&Assignment>,
        moment: Moment,
    ) -> Result<Option<SaveReport>> {
        if self.forgotten.has_session(&transcript.session.id) {
            return Ok(None);
        }
        let (project, mut warnings) = (self.project, Findings::default());
        let mut tasks = Tasks::read(project, self.control)?;
        let folder = transcript.session.project.as_deref().map(Path::new).filter(|folder| folder.exists());
        let checkout = folder.and_then(|folder| project.checkout_of(folder)).unwrap_or_else(|| project.clone());
        let mut session = self.state_of(transcript, &checkout, assignment, &tasks)?;
        // This refuses a link in place of the thread's folder, before anything is written.
        revision::numbers(project, &session.thread)?;
        let stamp = stamp(&transcript.path);
        if stamp.is_some()
            && stamp == session.stamp
            && let Some(report) = self.unchanged(&session, &tasks, &mut warnings)?
        {
            return Ok(Some(report));
        }
        let (mut draft, withdraws) = self.read(transcript, &mut session, &tasks)?;
        let progress = draft.recording.progress.take();
        (session.transcript, session.stamp) = (std::path::absolute(&transcript.path).ok(), stamp);
        if draft.recording.last_seq == 0 {
            return tracked::write(self, &session, None).map(|()| None);
        }

        let actions = draft.action_digest();
        let demands = Vec::from_iter(draft.contract.requests.iter().filter(|prompt| !seeks_answer(&prompt.text)));
        let work = Digest::of(json!((demands, &actions)).to_string()).to_string();
        let has_worked = std::mem::replace(&mut session.work, work) != session.work;
        let has_acted =
            std::mem::replace(&mut session.actions, actions) != session.actions && !session.actions.is_empty();
        if let Some(inherited) = &session.inherited {
            inherited.complete(&mut draft.contract);
        }
        if has_worked {
            session.overtaken = None;
            session.confirmation.take_if(|_| session.last_prompt != draft.recording.last_prompt);
        }
        if session.confirmation.is_none() {
            session.last_prompt.clone_from(&draft.recording.last_prompt);
        }
        // Bookkeeping and farewells must not make an old session the newest.
        let digest = Digest::of(json!((draft.recording.last_work, &draft.contract)).to_string()).to_string();
        if digest == session.digest
            && let Some(report) = self.unchanged(&session, &tasks, &mut warnings)?
        {
            return tracked::write(self, &session, progress.as_ref()).map(|()| Some(report));
        }

        session.task = draft.contract.task_id();
        let task = session.task.as_ref().and_then(|id| tasks.get(id));
        if let Some(named) = task.filter(|task| task.is_named() && assignment.and_then(Assignment::thread).is_none()) {
            session.thread = named.thread()?;
        }
        let head = task.map(|task| task.head(project, &mut warnings, self.control)).transpose()?.flatten();
        reconcile(&mut draft, &mut session, head.as_ref(), has_worked, has_acted);
        // A session may have stated something before its transcript showed which task it goes on with.
        for task in withdraws.iter().filter_map(|id| tasks.get(id)) {
            let stand_in = task.head(project, &mut warnings, self.control)?.filter(|it| it.contract.is_provisional());
            stand_in.inspect(|stand_in| draft.contract.state(&stand_in.contract.claims));
        }
        // Talk changes nothing in the repository, so it must not make what has changed since look recorded.
        let placement = match head.filter(|head| !has_acted && head.contract.git.observed) {
            Some(head) => {
                draft.contract.git = head.contract.git.clone();
                head.placement()
            }
            None => self.observe(&mut draft, &checkout, &session, moment),
        };

        warnings.append(&mut draft.warnings(transcript));
        // Each step can be repeated, so a kill between them is repaired by the next save.
        let mut additions = Additions::new(&session.thread, transcript.agent.name(), &session.id);
        draft.recording.log.iter().for_each(|log| additions.add_log(log));
        additions.add_status(&draft.contract, draft.session.ended_at.as_deref().unwrap_or_default());
        self.remember(additions, draft.met_rewind || !withdraws.is_empty())?;
        let revision = self.commit(draft, &session.thread, Placement { withdraws, ..placement }, &mut tasks)?;
        (session.digest, session.revision) = (digest, Some(revision.number));
        tracked::write(self, &session, progress.as_ref())?;
        Ok(Some(SaveReport::new(true, revision, warnings)))
    }

    /// Reads what is new in a session, and all of it again if it turns out to go on with another task.
    /// Also returns the tasks that it no longer has.
    fn read(&self, transcript: &Transcript, session: &mut Tracked, tasks: &Tasks) -> Result<(Draft, Vec<String>)> {
        let record = |session: &Tracked, progress| {
            let task =
                || session.inherited.as_ref().map_or_else(Task::default, |given| given.task(session.has_taken_up));
            let start = Start { task: &task, forgotten: &self.forgotten.texts, progress };
            Draft::record(transcript, &self.draft()?, HandoffMode::Resume, Some(start), self.control)
        };
        // The task may have moved on between the session's start and its first words.
        let given = session.inherited.as_ref().and_then(|given| tasks.get(&given.contract().task_id()?));
        if let Some(task) = given.filter(|task| session.work.is_empty() && task.session_id != session.id) {
            session.inherited = self.inheritance_of(task)?.or(session.inherited.take());
        }
        let is_remembered = session.revision.is_some() && self.project.captured(HISTORY)?.exists();
        let progress = if is_remembered { tracked::progress(self.project, &session.id)? } else { None };
        let mut draft = record(session, progress)?;
        if let Some((task, has_asked)) = session.wanted(&draft, tasks) {
            (session.inherited, session.has_taken_up) = (self.inheritance_of(task)?, has_asked);
            drop(draft);
            draft = record(session, None)?;
        }
        let begun = draft.recording.log.as_ref().map(|log| log.tasks.clone()).unwrap_or_default();
        let is_gone = |id: &mut String| draft.is_whole && !begun.contains(id);
        let mut withdraws = Vec::from_iter(session.begun.extract_if(.., is_gone));
        withdraws.retain(|id| tasks.get(id).is_some_and(|task| task.session_id == session.id));
        if let Some(id) = draft.contract.task.as_ref().filter(|id| begun.contains(*id) && !session.begun.contains(id)) {
            session.begun.push(id.clone());
        }
        session.begun.drain(..session.begun.len().saturating_sub(MOST_BEGUN));
        Ok((draft, withdraws))
    }

    /// Puts the repository's state into a draft, and returns where its task is worked on.
    fn observe(&self, draft: &mut Draft, checkout: &Project, session: &Tracked, moment: Moment) -> Placement {
        let Here { mut branch, checkout: folder, .. } = Here::of(checkout, self.control);
        let told = git::as_told(&draft.session, Some(&checkout.root));
        let switched = checkout.worktree.as_ref().and_then(|worktree| worktree.switched_at());
        let has_left = moment == Moment::Later && switched > session.stamp.map(|(_, written)| written);
        let is_gone = draft
            .session
            .project
            .as_ref()
            .is_some_and(|folder| !Path::new(folder).exists() && checkout.holds(Path::new(folder)));
        if (has_left || is_gone) && told.branch.is_some() && told.branch != branch {
            branch.clone_from(&told.branch);
            draft.contract.git = told;
        } else {
            let (files, own) = (draft.contract.changed_files(), checkout.root.join(crate::workspace::LOCAL));
            draft.contract.git = git::record(&draft.session, Some(&checkout.root), &files, &own, self.control);
        }
        Placement { branch, checkout: Some(folder), withdraws: Vec::new() }
    }

    /// The revision that holds a session, or the latest of its task if that one has been pruned.
    /// `None` if the session has to be saved again.
    fn unchanged(&self, session: &Tracked, tasks: &Tasks, warnings: &mut Findings) -> Result<Option<SaveReport>> {
        let kept = revision::numbers(self.project, &session.thread)?;
        let Some(own) = session.revision.filter(|own| warnings.is_empty() && kept.first() >= Some(own)) else {
            return Ok(None);
        };
        let of_task =
            session.task.as_ref().and_then(|id| tasks.get(id)).filter(|task| task.thread == session.thread.as_str());
        let number = if kept.contains(&own) { own } else { of_task.map_or(kept[0], |task| task.revision) };
        match revision::read(self.project, &session.thread, number, self.control)? {
            Ok(revision) => return Ok(Some(SaveReport::new(false, revision, Findings::default()))),
            Err(damage) => warnings.push(*damage),
        }
        Ok(None)
    }
}

/// Brings a session's own view of its task into line with the task's latest revision.
fn reconcile(draft: &mut Draft, session: &mut Tracked, head: Option<&Revision>, has_worked: bool, has_acted: bool) {
    // Talk in a session that is resumed must not undo what was done elsewhere meanwhile.
    if let Some(later) = head.filter(|head| !has_worked && head.session_id() != session.id) {
        (session.overtaken, session.confirmation) = (later.inheritance(), None);
    }
    if let Some(later) = &session.overtaken {
        draft.contract.clone_from(later.contract());
        draft.messages = later.task(false).messages();
    } else if let Some(latest) = head.and_then(Revision::inheritance) {
        latest.lend(&session.id, &mut draft.contract, &mut draft.messages);
    }
    if let Some(head) = head {
        let mut claims = head.contract.claims.clone();
        // A next step was stated for the work as it was then, and may have been taken since.
        let is_outdated = has_acted || draft.contract.requests.len() != head.contract.prompts().len();
        if let Some(next) = claims.next.take_if(|_| is_outdated) {
            claims.notes.retain(|note| !note.starts_with(FORMER_NEXT));
            claims.notes.push(format!("{FORMER_NEXT}{next}"));
        }
        draft.contract.state(&claims);
    }
    if let Some(confirmation) = &session.confirmation {
        draft.contract.confirm(confirmation);
    }
}
