//! Writes a revision, with what the project's history adds to it.

use serde_json::{Value, json};

use super::history::{self, Additions, DECISION, OBJECTIVE};
use super::tasks::{Placement, Tasks};
use super::{CaptureWriter, Revision, Thread, Tracked, revision, tracked};
use crate::Result;
use crate::handoffs::{Cleaner, Contract, Dated, Draft, Objective, Request};

/// How many decisions, rules and earlier objectives a revision repeats.
const CARRIED_DECISIONS: u64 = 30;
const CARRIED_RULES: u64 = 12;
const CARRIED_OBJECTIVES: u64 = 10;

impl CaptureWriter<'_> {
    /// Adds to the history. With `replace`, the additions replace what their session added before.
    pub(crate) fn remember(&self, mut additions: Additions<'_>, replace: bool) -> Result<()> {
        let records = additions.records(history::open(self.project, self.control)?.as_ref())?;
        if replace {
            history::forget_session(self.project, additions.thread, additions.session_id, self.control)?;
        }
        history::load(self, records)
    }

    /// Adds the rules, decisions and earlier objectives to a draft, and makes it the next revision.
    pub(crate) fn commit(
        &self,
        mut draft: Draft,
        thread: &Thread,
        mut placement: Placement,
        tasks: &mut Tasks,
    ) -> Result<Revision> {
        let (project, history) = (self.project, history::open(self.project, self.control)?);
        let (own, contract) = (draft.session_id().to_owned(), &mut draft.contract);
        let cited =
            |entries: Vec<history::HistoryEntry>| entries.into_iter().map(|entry| entry.cited_in(&own)).collect();
        contract.decisions = cited(history::entries(history.as_ref(), thread, DECISION, Some(CARRIED_DECISIONS))?);
        contract.rules = cited(history::rules(history.as_ref(), CARRIED_RULES)?);
        let current = contract.objective().map(|objective| Dated::short(&objective, "").statement.text);
        let objectives = history::entries(history.as_ref(), thread, OBJECTIVE, Some(CARRIED_OBJECTIVES + 1))?;
        let earlier = objectives.into_iter().filter(|objective| Some(&objective.text) != current.as_ref());
        contract.earlier_objectives = Vec::from_iter(earlier.map(|objective| {
            let status = objective.origin.status;
            Objective { statement: objective.cited_in(&own), status }
        }));
        drop(history);
        // The names of branches and files come from the repository, and not from the masked transcript.
        if !self.forgotten.texts.is_empty() {
            *contract = Cleaner::forgetting(&self.forgotten.texts).contract(contract);
            placement.branch = placement.branch.map(|name| self.forgotten.texts.mask(&name).into_owned());
        }

        let main = project.checkouts().into_iter().next().unwrap_or_default();
        let folder = main.file_name().unwrap_or_default().to_string_lossy();
        let label = if *thread == Thread::default() { folder.into_owned() } else { format!("{folder}/{thread}") };
        let (consent, project) = (&self.consent.statement, Some(json!(placement)));
        draft.finish(&Request { consent, label: Some(&label), requested_session: None, project }, self.control)?;
        revision::add(self, thread, tasks)
    }

    /// Writes a contract that no new reading of a session gave. `manifest` names the session that it is from.
    pub(crate) fn commit_contract(
        &self,
        contract: Contract,
        manifest: &Value,
        thread: &Thread,
        placement: Placement,
        tasks: &mut Tasks,
    ) -> Result<Revision> {
        let draft = Draft::without_entries(&self.draft()?, manifest, contract)?;
        let revision = self.commit(draft, thread, Placement { withdraws: Vec::new(), ..placement }, tasks)?;
        let is_its = |session: &Tracked| {
            session.thread == *thread && session.task.as_ref().is_none_or(|id| Some(id) == revision.task_id().as_ref())
        };
        if let Some(session) = Tracked::read(self.project, revision.session_id())?.filter(is_its) {
            // Otherwise the session's next save would open the task again.
            let confirmation = revision.contract.done.first().filter(|_| revision.contract.is_confirmed()).cloned();
            tracked::write(self, &Tracked { confirmation, revision: Some(revision.number), ..session }, None)?;
        }
        Ok(revision)
    }
}
