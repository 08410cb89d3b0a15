//! `save` and `done`: a session, or the user's word, becomes the next revision of a thread.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use crate::handoff::chronicle::Heard;
use crate::handoff::inherit::Inheritance;
use crate::handoff::opening::Opening;
use crate::handoff::redact::{self, redact};
use crate::handoff::write::{Draft, Request, Start};
use crate::ops::hydrate::load_records;
use crate::project::Project;
use crate::project::capture::{self, Tracked};
use crate::project::history::{self, Additions, DECISION, OBJECTIVE, TURN};
use crate::project::revision::{Revision, Thread};
use crate::project::vault::Vault;
use crate::record::identity::Digest;
use crate::session::Transcript;
use crate::{
    Contract, Control, Error, Evidence, Finding, Findings, HandoffMode, Objective, OnConflict, Reason, Result,
    Statement, TaskStatus,
};

/// How many of a thread's decisions and earlier objectives a revision repeats.
const CARRIED_DECISIONS: u64 = 30;
const CARRIED_OBJECTIVES: u64 = 10;

/// Options of [`Project::save`].
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    /// The thread of work. The default is the one that the session was saved to, else `main`.
    pub name: Option<String>,
    /// The session's id, or its start.
    pub session: Option<String>,
    /// A transcript, or a folder of them, instead of the agents' own folders.
    pub source: Option<PathBuf>,
    /// The ids of sessions that the caller is known to run in.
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
    /// Where that stands.
    pub status: TaskStatus,
    /// The revision, which is a handoff package.
    #[serde(serialize_with = "crate::ops::lossy")]
    pub path: PathBuf,
    /// Damaged revisions that were met, and lines of the transcript that could not be read.
    pub warnings: Findings,
}

impl SaveReport {
    fn new(saved: bool, thread: &Thread, revision: Revision, warnings: Findings) -> Self {
        let (agent, session_id) = (revision.agent().to_owned(), revision.session_id().to_owned());
        let Revision { number, path, contract: Contract { goal, status, .. }, .. } = revision;
        Self { saved, thread: thread.to_string(), revision: number, agent, session_id, goal, status, path, warnings }
    }
}

impl Project {
    /// Saves a session as the next revision of its thread.
    ///
    /// The session is the one that the options name, else the one that the caller runs in, else the
    /// one that `switch` started, else the project's latest. If two may be meant, the error is
    /// [`Reason::AmbiguousSession`], with a further finding for each whose `id` is the session's.
    pub fn save(&self, options: &SaveOptions, control: &Control) -> Result<SaveReport> {
        let thread = Thread::named(options.name.as_deref())?;
        let vault = self.vault(control)?;
        let nothing = |message| Error::refuse(Reason::NothingSaved, &self.root, message);
        let transcript =
            vault.choose(options, thread.as_ref())?.ok_or_else(|| nothing("no agent has a session in this project"))?;
        vault.capture(&transcript, thread)?.ok_or_else(|| nothing("nothing has been said in the session"))
    }

    /// Closes the thread's task on the user's word, whatever the agent's session shows.
    pub fn done(&self, name: Option<&str>, note: Option<&str>, control: &Control) -> Result<SaveReport> {
        let (thread, mut warnings) = (Thread::named(name)?.unwrap_or_default(), Findings::default());
        let vault = self.vault(control)?;
        vault.catch_up(&thread)?;
        // Without hooks the work that the user means has not been saved yet.
        match vault.choose(&SaveOptions::default(), Some(&thread)) {
            Ok(Some(transcript)) => drop(vault.capture(&transcript, None)?),
            Err(error) if error.reason() != Reason::AmbiguousSession => return Err(error),
            _ => {}
        }
        let head = self.require_head(&thread, &mut warnings, control)?;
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
        additions.add(TURN, &Heard { statement: confirmation.clone(), time: String::new() }, None);
        vault.remember(additions, &contract, "", false)?;
        let draft = Draft::without_entries(&vault.draft()?, head.agent(), head.session_id(), contract)?;
        let revision = vault.commit(draft, &thread)?;
        // Otherwise the session's next save would open the task again.
        if let Some(session) = self.tracked(head.session_id())?.filter(|session| session.thread == thread) {
            vault.track(
                &Tracked { confirmation: Some(confirmation), revision: Some(revision.number), ..session },
                None,
            )?;
        }
        Ok(SaveReport::new(true, &thread, revision, warnings))
    }
}

impl Vault<'_> {
    pub(super) fn choose(&self, options: &SaveOptions, thread: Option<&Thread>) -> Result<Option<Transcript>> {
        let project = self.project;
        if let Some(source) = &options.source {
            return crate::ops::handoff::choose(source, options.session.as_deref()).map(Some);
        }
        if let Some(id) = options.session.as_deref().map(str::trim) {
            let unknown =
                || Error::refuse(Reason::SessionNotFound, &project.root, "no session of this project has that id");
            return only_one(project.sessions_named(id)?)?.ok_or_else(unknown).map(Some);
        }
        for id in options.current.iter().filter(|id| !id.is_empty()) {
            if let Some(found) = project.sessions_named(id)?.into_iter().find(|found| found.session.id == *id) {
                return Ok(Some(found));
            }
        }
        for launch in project.launches()?.iter().filter(|launch| thread.is_none_or(|thread| launch.thread == *thread)) {
            let Some(found) = project.session_of(launch)? else { continue };
            let is_saved =
                project.tracked(&found.session.id)?.is_some_and(|known| known.stamp == capture::stamp(&found.path));
            match project.is_running(launch) {
                false if is_saved => self.end_launch(launch)?,
                _ => return Ok(Some(found)),
            }
        }
        only_one(project.plausible_sessions(thread, self.control)?)
    }

    /// Saves the thread's latest session if it has gone on since, as when an agent was cut off.
    pub(super) fn catch_up(&self, thread: &Thread) -> Result<()> {
        let known = self.project.recently_tracked()?.filter(|session| session.thread == *thread);
        let written = |session: &Tracked| Some(capture::stamp(session.transcript.as_ref()?)?.1);
        let latest = known.max_by_key(written).filter(Tracked::has_grown);
        // One that has only been seen to start may be another project's, resumed here.
        let open = |session: Tracked| {
            let found = crate::session::discovery::person_session(&session.transcript?)?;
            (session.revision.is_some() || !self.project.is_foreign(&found)).then_some(found)
        };
        match latest.and_then(open) {
            Some(transcript) => self.capture(&transcript, None).map(drop),
            None => Ok(()),
        }
    }

    /// What is known of a session, or how it joins a thread now.
    fn enrol(&self, transcript: &Transcript, thread: Option<Thread>, warnings: &mut Findings) -> Result<Tracked> {
        let (project, id) = (self.project, redact(&transcript.session.id));
        let known = project.tracked(&id)?;
        if known.as_ref().is_none_or(|known| known.revision.is_none())
            && let Some(launch) = project.launches()?.into_iter().find(|launch| launch.started(transcript))
        {
            let thread = thread.unwrap_or(launch.thread);
            return Ok(Tracked { id: id.into_owned(), thread, inherited: launch.inherited, ..Tracked::default() });
        }
        match (known, thread) {
            (Some(known), thread) if thread.as_ref().is_none_or(|thread| *thread == known.thread) => Ok(known),
            (known, thread) => {
                let thread = thread.unwrap_or_default();
                let joining =
                    Tracked::joining(&id, thread.clone(), project.head(&thread, warnings, self.control)?.as_ref());
                // A session that changes threads keeps the objective that it was given.
                Ok(Tracked { inherited: known.map_or(joining.inherited, |known| known.inherited), ..joining })
            }
        }
    }

    /// `None` if nothing has been said in the session.
    pub(super) fn capture(&self, transcript: &Transcript, thread: Option<Thread>) -> Result<Option<SaveReport>> {
        let (project, mut warnings) = (self.project, Findings::default());
        let mut session = self.enrol(transcript, thread, &mut warnings)?;
        // A link in the thread's place is met here, before anything is written.
        project.revisions(&session.thread)?;
        let stamp = capture::stamp(&transcript.path);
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
        let is_remembered = session.revision.is_some() && project.captured(history::FILE)?.exists();
        let progress = if is_remembered { project.progress(&session.id)? } else { None };
        let start = Start { inherited: session.inherited.as_ref(), progress };
        let mut draft = Draft::record(transcript, &self.draft()?, HandoffMode::Resume, Some(start), self.control)?;
        let progress = draft.recording.progress.take();
        (session.transcript, session.stamp) = (std::path::absolute(&transcript.path).ok(), stamp);
        if draft.recording.last_seq == 0 {
            return self.track(&session, None).map(|()| None);
        }

        let has_worked = std::mem::replace(&mut session.work, draft.work()) != session.work;
        session.inherited.iter().for_each(|inherited| inherited.complete(&mut draft.contract));
        session.overtaken.take_if(|_| has_worked);
        session.confirmation.take_if(|_| has_worked && session.last_prompt != draft.recording.last_prompt);
        if session.confirmation.is_none() {
            session.last_prompt.clone_from(&draft.recording.last_prompt);
        }
        // Bookkeeping and farewells must not make an old session the newest.
        let said = [draft.recording.last_work.to_string(), json!(draft.contract).to_string()];
        let digest = Digest::of_joined(&[&said[0], &said[1]]).to_string();
        if digest == session.digest
            && let Some(report) = self.unchanged(&session, &mut warnings)?
        {
            return self.track(&session, progress.as_ref()).map(|()| Some(report));
        }
        // Talk in a session that is resumed must not undo what was done elsewhere meanwhile.
        if !has_worked && let Some(later) = self.later_state(&session, &draft.contract)? {
            (session.overtaken, session.confirmation) = (Some(later), None);
        }
        session.overtaken.iter().for_each(|later| draft.contract.clone_from(later.contract()));
        session.confirmation.iter().for_each(|confirmation| draft.contract.confirm(confirmation));

        warnings.append(&mut draft.warnings(transcript));
        // Each step can be repeated, so a kill between them is mended by the next save.
        self.remember_session(&draft, &session, transcript.agent().name())?;
        let revision = self.commit(draft, &session.thread)?;
        (session.digest, session.revision) = (digest, Some(revision.number));
        self.track(&session, progress.as_ref())?;
        Ok(Some(SaveReport::new(true, &session.thread, revision, warnings)))
    }

    /// Where the objective of `contract` stands in the newest revision that came after the session's own.
    fn later_state(&self, session: &Tracked, contract: &Contract) -> Result<Option<Inheritance>> {
        let numbers = self.project.revisions(&session.thread)?;
        for number in numbers.into_iter().take_while(|number| Some(*number) > session.revision) {
            if let Ok(later) = self.project.revision(&session.thread, number, self.control)?
                && later.session_id() != session.id
                && later.contract.shares_objective(contract)
            {
                return Ok(Inheritance::of(number, &later.contract));
            }
        }
        Ok(None)
    }

    /// The revision that holds a session, or the thread's newest if that one has been let go.
    /// `None` if the session has to be saved again.
    fn unchanged(&self, session: &Tracked, warnings: &mut Findings) -> Result<Option<SaveReport>> {
        let (project, thread) = (self.project, &session.thread);
        let kept = project.revisions(thread)?;
        let Some(own) =
            session.revision.filter(|own| warnings.is_empty() && kept.first().is_some_and(|newest| newest >= own))
        else {
            return Ok(None);
        };
        match project.revision(thread, if kept.contains(&own) { own } else { kept[0] }, self.control)? {
            Ok(revision) => return Ok(Some(SaveReport::new(false, thread, revision, Findings::default()))),
            Err(damage) => warnings.push(*damage),
        }
        Ok(None)
    }

    fn remember_session(&self, draft: &Draft, session: &Tracked, agent: &str) -> Result<()> {
        let mut additions = Additions { thread: &session.thread, agent, session_id: &session.id, entries: Vec::new() };
        if let Some(chronicle) = &draft.recording.chronicle {
            chronicle.turns.iter().for_each(|turn| additions.add(TURN, turn, None));
            chronicle.decisions.iter().for_each(|decision| additions.add(DECISION, decision, None));
            chronicle.objectives.iter().for_each(|objective| additions.add(OBJECTIVE, objective, None));
        }
        let time = draft.session.ended_at.as_deref().unwrap_or_default();
        self.remember(additions, &draft.contract, time, draft.met_rewind)
    }

    /// Adds to the history, with how the contract's objective stands at `time`. With `anew`, the
    /// additions are all that is left of their session.
    fn remember(&self, mut additions: Additions<'_>, contract: &Contract, time: &str, anew: bool) -> Result<()> {
        if let Some(objective) = contract.objective() {
            additions.add(OBJECTIVE, &Heard::objective(&objective, time), Some(contract.status));
        }
        let records = additions.records(self.project.history(self.control)?.as_ref())?;
        if anew {
            self.forget_session(additions.thread, additions.session_id)?;
        }
        load_records(&self.make_room(history::FILE)?, records, OnConflict::Replace, self.control)?;
        self.trim_history()
    }

    /// Gives a draft what its thread has settled and worked on, and makes it the next revision.
    fn commit(&self, mut draft: Draft, thread: &Thread) -> Result<Revision> {
        let (project, history) = (self.project, self.project.history(self.control)?);
        let own = draft.session_id().to_owned();
        let decisions = history::recall(history.as_ref(), thread, DECISION, Some(CARRIED_DECISIONS))?;
        draft.contract.decisions = decisions.into_iter().map(|decision| decision.cited_in(&own)).collect();
        let current = draft.contract.objective().map(|objective| Heard::objective(&objective, "").statement.text);
        let objectives = history::recall(history.as_ref(), thread, OBJECTIVE, Some(CARRIED_OBJECTIVES + 1))?;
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
        let number = self.add_revision(thread)?;
        Ok(project.revision(thread, number, self.control)?.map_err(|damage| *damage)?)
    }
}

/// Fails with the list of sessions if there are several.
fn only_one(mut found: Vec<Transcript>) -> Result<Option<Transcript>> {
    if found.len() > 1 {
        let message = format!("{} sessions may be the one to save", found.len());
        let describe = |found: &Transcript| {
            let (id, title) = (redact(&found.session.id), Opening::of(found).title.unwrap_or_default());
            let written = capture::stamp(&found.path)
                .and_then(|(_, time)| jiff::Timestamp::try_from(time).ok())
                .unwrap_or_default();
            Finding::new(
                Reason::AmbiguousSession,
                format!("{} session, written {written:.0}: {title}", found.agent().name()),
            )
            .about(&id)
        };
        let first = Finding::new(Reason::AmbiguousSession, message);
        Findings::from_iter([first].into_iter().chain(found.iter().take(20).map(describe))).refuse_any()?;
    }
    Ok(found.pop())
}
