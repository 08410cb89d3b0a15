//! Turns a session into the next revision of its thread, and adds to the history.

pub(super) mod choose;
pub(super) mod folder;
pub(super) mod history;
mod launch;
pub(crate) mod reredact;
pub(super) mod revision;
pub(super) mod tracked;

use serde_json::json;

pub(super) use self::folder::{CaptureWriter, LAST_FAILURE};
use self::history::{Additions, DECISION, OBJECTIVE, TURN};
pub(super) use self::launch::Launch;
pub(super) use self::revision::{Revision, Thread};
pub(super) use self::tracked::Tracked;
use crate::agents::{Transcript, discovery};
use crate::handoffs::{Contract, Dated, Draft, HandoffMode, Inheritance, Objective, Request, Start};
use crate::io::Digest;
use crate::projects::save::SaveReport;
use crate::redact::redact;
use crate::store::{OnConflict, load_records};
use crate::workspace::HISTORY;
use crate::{Findings, Result};

/// How many of a thread's decisions and earlier objectives a revision repeats.
const CARRIED_DECISIONS: u64 = 30;
const CARRIED_OBJECTIVES: u64 = 10;

impl CaptureWriter<'_> {
    /// Saves the thread's latest session if it has gone on since, as when an agent was cut off.
    pub(super) fn catch_up(&self, thread: &Thread) -> Result<()> {
        let known = tracked::most_recent(self.project)?.filter(|session| session.thread == *thread);
        let written = |session: &Tracked| Some(tracked::stamp(session.transcript.as_ref()?)?.1);
        let latest = known.max_by_key(written).filter(Tracked::has_grown);
        // One that has only been seen to start may be another project's, resumed here.
        let open = |session: Tracked| {
            let found = discovery::person_session(&session.transcript?)?;
            (session.revision.is_some() || !choose::is_foreign(self.project, &found)).then_some(found)
        };
        match latest.and_then(open) {
            Some(transcript) => self.capture(&transcript, None).map(drop),
            None => Ok(()),
        }
    }

    /// The session's stored state, or a new one if it joins a thread now.
    fn assign_thread(
        &self,
        transcript: &Transcript,
        thread: Option<Thread>,
        warnings: &mut Findings,
    ) -> Result<Tracked> {
        let (project, id) = (self.project, redact(&transcript.session.id));
        let known = Tracked::read(project, &id)?;
        if known.as_ref().is_none_or(|known| known.revision.is_none())
            && let Some(launch) = Launch::all(project)?.into_iter().find(|launch| launch.started(transcript))
        {
            let thread = thread.unwrap_or(launch.thread);
            return Ok(Tracked { id: id.into_owned(), thread, inherited: launch.inherited, ..Tracked::default() });
        }
        match (known, thread) {
            (Some(known), thread) if thread.as_ref().is_none_or(|thread| *thread == known.thread) => Ok(known),
            (known, thread) => {
                let thread = thread.unwrap_or_default();
                let head = revision::head(project, &thread, warnings, self.control)?;
                let joining = Tracked::joining(&id, thread, head.as_ref());
                // A session that changes threads keeps the objective that it was given.
                Ok(Tracked { inherited: known.map_or(joining.inherited, |known| known.inherited), ..joining })
            }
        }
    }

    /// `None` if nothing has been said in the session.
    pub(super) fn capture(&self, transcript: &Transcript, thread: Option<Thread>) -> Result<Option<SaveReport>> {
        let (project, mut warnings) = (self.project, Findings::default());
        let mut session = self.assign_thread(transcript, thread, &mut warnings)?;
        // This refuses a link in place of the thread's folder, before anything is written.
        revision::numbers(project, &session.thread)?;
        let stamp = tracked::stamp(&transcript.path);
        if stamp.is_some()
            && stamp == session.stamp
            && let Some(report) = self.unchanged(&session, &mut warnings)?
        {
            return Ok(Some(report));
        }
        // The objective may have moved on between the session's start and its first words.
        if let Some(inherited) = session.inherited.as_ref().filter(|_| session.revision.is_none())
            && let Some(later) = self.later_state(&session, inherited.contract())?
        {
            session.inherited = Some(later);
        }
        let is_remembered = session.revision.is_some() && project.captured(HISTORY)?.exists();
        let progress = if is_remembered { tracked::progress(project, &session.id)? } else { None };
        let start = Start { inherited: session.inherited.as_ref(), progress };
        let mut draft = Draft::record(transcript, &self.draft()?, HandoffMode::Resume, Some(start), self.control)?;
        let progress = draft.recording.progress.take();
        (session.transcript, session.stamp) = (std::path::absolute(&transcript.path).ok(), stamp);
        if draft.recording.last_seq == 0 {
            return tracked::write(self, &session, None).map(|()| None);
        }

        let has_worked = std::mem::replace(&mut session.work, draft.work_digest()) != session.work;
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
        let said = [draft.recording.last_work.to_string(), json!(draft.contract).to_string()];
        let digest = Digest::of_joined(&[&said[0], &said[1]]).to_string();
        if digest == session.digest
            && let Some(report) = self.unchanged(&session, &mut warnings)?
        {
            return tracked::write(self, &session, progress.as_ref()).map(|()| Some(report));
        }
        // Talk in a session that is resumed must not undo what was done elsewhere meanwhile.
        if !has_worked && let Some(later) = self.later_state(&session, &draft.contract)? {
            (session.overtaken, session.confirmation) = (Some(later), None);
        }
        if let Some(later) = &session.overtaken {
            draft.contract.clone_from(later.contract());
        }
        if let Some(confirmation) = &session.confirmation {
            draft.contract.confirm(confirmation);
        }

        warnings.append(&mut draft.warnings(transcript));
        // Each step can be repeated, so a kill between them is repaired by the next save.
        self.remember_session(&draft, &session, transcript.agent.name())?;
        let revision = self.commit(draft, &session.thread)?;
        (session.digest, session.revision) = (digest, Some(revision.number));
        tracked::write(self, &session, progress.as_ref())?;
        Ok(Some(SaveReport::new(true, &session.thread, revision, warnings)))
    }

    /// The state of the objective of `contract` in the newest revision that came after the session's own.
    fn later_state(&self, session: &Tracked, contract: &Contract) -> Result<Option<Inheritance>> {
        let numbers = revision::numbers(self.project, &session.thread)?;
        for number in numbers.into_iter().take_while(|number| Some(*number) > session.revision) {
            if let Ok(later) = revision::read(self.project, &session.thread, number, self.control)?
                && later.session_id() != session.id
                && later.contract.shares_objective(contract)
            {
                return Ok(Inheritance::of(number, &later.contract));
            }
        }
        Ok(None)
    }

    /// The revision that holds a session, or the thread's newest if that one has been pruned.
    /// `None` if the session has to be saved again.
    fn unchanged(&self, session: &Tracked, warnings: &mut Findings) -> Result<Option<SaveReport>> {
        let (project, thread) = (self.project, &session.thread);
        let kept = revision::numbers(project, thread)?;
        let Some(own) =
            session.revision.filter(|own| warnings.is_empty() && kept.first().is_some_and(|newest| newest >= own))
        else {
            return Ok(None);
        };
        match revision::read(project, thread, if kept.contains(&own) { own } else { kept[0] }, self.control)? {
            Ok(revision) => return Ok(Some(SaveReport::new(false, thread, revision, Findings::default()))),
            Err(damage) => warnings.push(*damage),
        }
        Ok(None)
    }

    fn remember_session(&self, draft: &Draft, session: &Tracked, agent: &str) -> Result<()> {
        let mut additions = Additions { thread: &session.thread, agent, session_id: &session.id, entries: Vec::new() };
        if let Some(log) = &draft.recording.log {
            log.turns.iter().for_each(|turn| additions.add(TURN, turn, None));
            log.decisions.iter().for_each(|decision| additions.add(DECISION, decision, None));
            log.objectives.iter().for_each(|objective| additions.add(OBJECTIVE, objective, None));
        }
        let time = draft.session.ended_at.as_deref().unwrap_or_default();
        self.remember(additions, &draft.contract, time, draft.met_rewind)
    }

    /// Adds to the history, with the status of the contract's objective at `time`. With `replace`, the
    /// additions replace what their session added before.
    pub(super) fn remember(
        &self,
        mut additions: Additions<'_>,
        contract: &Contract,
        time: &str,
        replace: bool,
    ) -> Result<()> {
        if let Some(objective) = contract.objective() {
            additions.add(OBJECTIVE, &Dated::objective(&objective, time), Some(contract.status));
        }
        let records = additions.records(history::open(self.project, self.control)?.as_ref())?;
        if replace {
            history::forget_session(self.project, additions.thread, additions.session_id, self.control)?;
        }
        load_records(&self.create_parent(HISTORY)?, records, OnConflict::Replace, self.control)?;
        history::trim(self.project, self.control)
    }

    /// Adds the thread's decisions and earlier objectives to a draft, and makes it the next revision.
    pub(super) fn commit(&self, mut draft: Draft, thread: &Thread) -> Result<Revision> {
        let (project, history) = (self.project, history::open(self.project, self.control)?);
        let own = draft.session_id().to_owned();
        let decisions = history::entries(history.as_ref(), thread, DECISION, Some(CARRIED_DECISIONS))?;
        draft.contract.decisions = decisions.into_iter().map(|decision| decision.cited_in(&own)).collect();
        let current = draft.contract.objective().map(|objective| Dated::objective(&objective, "").statement.text);
        let objectives = history::entries(history.as_ref(), thread, OBJECTIVE, Some(CARRIED_OBJECTIVES + 1))?;
        let earlier = objectives.into_iter().filter(|objective| Some(&objective.text) != current.as_ref());
        draft.contract.earlier_objectives = Vec::from_iter(earlier.map(|objective| {
            let status = objective.origin.status;
            Objective { statement: objective.cited_in(&own), status }
        }));
        drop(history);

        let folder = project.root.file_name().unwrap_or_default().to_string_lossy();
        let label = if *thread == Thread::default() { folder.into_owned() } else { format!("{folder}/{thread}") };
        let request = Request {
            consent: &self.consent.statement,
            label: Some(&label),
            requested_session: None,
            project: Some(&project.root),
            target: &project.local("")?,
        };
        draft.finish(&request, self.control)?;
        let number = revision::add(self, thread)?;
        Ok(revision::read(project, thread, number, self.control)?.map_err(|damage| *damage)?)
    }
}
