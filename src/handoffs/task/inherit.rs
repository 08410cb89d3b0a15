//! An objective that passes from one session to the next.
//!
//! A session that begins with "continue" has no objective of its own. It starts with that of a
//! task's latest revision, until the user asks for something else.

use serde::{Deserialize, Serialize};

use super::conclude::{PROVISIONAL, fix_action};
use super::conversation::{Kind, Message};
use super::request::{self, MOST_PROMPTS, Request, THEN};
use super::{MOST_STATEMENTS, Task, wording};
use crate::handoffs::checks::rerun;
use crate::handoffs::contract::{
    Check, CheckOutcome, Claims, Contract, Evidence, Readiness, ReadinessLevel, Statement, TaskStatus, Verification,
};
use crate::redact;

const MOST_NOTES: usize = 12;
const CLAIM_BYTES: usize = 1000;

/// The end of a session's id, which is enough to cite it by. Some agents' ids start with the time.
pub(crate) fn short_session(id: &str) -> String {
    let start = id.char_indices().rev().nth(7).map_or(0, |(at, _)| at);
    // A leading dash would read as an option.
    id[start..].replace('/', "-").trim_start_matches('-').to_owned()
}

/// An earlier revision's contract, whose sources name their session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Inheritance(Contract);

impl Inheritance {
    /// `None` if the revision has no objective to pass on.
    pub(crate) fn of(session_id: &str, contract: &Contract) -> Option<Self> {
        let mut contract = Contract {
            task: Some(contract.task_id()?),
            requests: contract.prompts(),
            decisions: Vec::new(),
            earlier_objectives: Vec::new(),
            git: Default::default(),
            ..contract.clone()
        };
        let session = short_session(session_id);
        let cite = |source: &mut String| {
            if !source.contains('/') {
                *source = format!("{session}/{source}");
            }
        };
        contract.statements_mut().for_each(|statement| cite(&mut statement.source));
        contract.checks.iter_mut().for_each(|check| cite(&mut check.source));
        contract.goal_source.iter_mut().for_each(cite);
        Some(Self(contract))
    }

    /// A task that starts with this objective. With `is_taken_up`, the session has asked for it.
    pub(crate) fn task(&self, is_taken_up: bool) -> Task {
        let (task, prompts) = (self.0.task_id().unwrap_or_default(), self.0.prompts());
        let request = Request { task, prompts, is_provisional: self.0.is_provisional(), ..Request::default() };
        let mut task = Task { request, is_taken_up, ..Task::default() };
        task.conversation.messages.extend(self.0.conversation.iter().map(Message::of));
        task
    }

    pub(crate) fn contract(&self) -> &Contract {
        &self.0
    }

    /// Adds what earlier sessions did, if `contract` is still about this objective.
    pub(crate) fn complete(&self, contract: &mut Contract) {
        let earlier = &self.0;
        if contract.task != earlier.task_id() {
            return;
        }
        let has_edits = !contract.files_edited.is_empty() || !contract.other_files.is_empty();
        let has_checks = !contract.checks.is_empty();
        if !has_checks {
            contract.checks.clone_from(&earlier.checks);
            contract.checks.iter_mut().for_each(|check| check.stale |= has_edits);
            contract.verification = match earlier.verification {
                Verification::Passed if has_edits => Verification::Stale,
                verification => verification,
            };
            contract.risks.splice(..0, earlier.risks.iter().filter(|risk| risk.evidence == Evidence::Command).cloned());
            if !has_edits {
                earlier.readiness.reasons.iter().for_each(|reason| contract.readiness.downgrade(reason));
            }
        }
        if has_checks && !earlier.is_confirmed() {
            self.keep_failures(contract);
        }
        // A reply alone completes only a question. Edits do not complete a task whose last check failed.
        let has_acted = contract.done.iter().any(|done| done.evidence != Evidence::AgentClaim);
        let lacks_progress = !has_checks && (!has_acted || earlier.has_failure());
        let is_answered = contract.status == TaskStatus::Completed
            && earlier.prompts().last().is_some_and(|prompt| wording::seeks_answer(&prompt.text))
            && earlier.files_edited.is_empty();
        // An idle agent's questions do not reopen a completed task. A follow-up from the user does.
        let is_untouched = contract.requests == earlier.prompts() && !has_edits;
        if earlier.status == TaskStatus::Completed {
            if is_untouched && (!has_checks && contract.remaining.is_empty() || earlier.is_confirmed()) {
                (contract.status, contract.next_action) = (TaskStatus::Completed, None);
                contract.readiness = earlier.readiness.clone();
                contract.remaining.clear();
                contract.done.retain(|done| done.evidence != Evidence::AgentClaim);
                contract.done.splice(..0, earlier.done.first().cloned());
            }
        } else if lacks_progress
            && !is_answered
            && contract.status != TaskStatus::Blocked
            && contract.remaining.is_empty()
        {
            (contract.status, contract.next_action) = (earlier.status, earlier.next_action.clone());
            contract.done.retain(|done| done.evidence != Evidence::AgentClaim);
        }
        if contract.status != TaskStatus::Completed && contract.remaining.is_empty() {
            contract.remaining.clone_from(&earlier.remaining);
        }
        let leading = contract.done.first().cloned();
        contract.done.extend(earlier.done.iter().filter(|done| Some(*done) != leading.as_ref()).cloned());
        contract.done.truncate(MOST_STATEMENTS);
        contract.risks.truncate(MOST_STATEMENTS);
        contract.add_files_of(earlier);
    }

    /// Gives a session what other sessions have added to its task while it was not listening: prompts, talk and files.
    pub(crate) fn lend(&self, session_id: &str, contract: &mut Contract, messages: &mut Vec<Message>) {
        let own = format!("{}/", short_session(session_id));
        let is_others = |said: &&Statement| !said.source.starts_with(&own);
        let unheard = self.0.conversation.iter().filter(is_others);
        let unheard = unheard.filter(|said| messages.iter().all(|known| !known.is_source_of(said)));
        let unheard = Vec::from_iter(unheard.map(Message::of));
        if unheard.is_empty() {
            return;
        }
        let last_prompt = messages.iter().rposition(|message| message.kind == Kind::Prompt).filter(|&at| at > 0);
        let at = last_prompt.unwrap_or(messages.len());
        messages.splice(at..at, unheard);

        let has = |prompts: &[Statement], prompt: &Statement| prompts.iter().any(|known| known.text == prompt.text);
        for (at, prompt) in self.0.requests.iter().enumerate().filter(|(_, prompt)| is_others(prompt)) {
            if !has(&contract.requests, prompt) && contract.requests.len() < MOST_PROMPTS {
                contract.requests.insert(at.min(contract.requests.len()), prompt.clone());
            }
        }
        contract.goal = request::goal(None, &contract.requests);
        contract.add_files_of(&self.0);
    }

    /// A failure of an earlier session counts until this one reruns at least the same checks.
    fn keep_failures(&self, contract: &mut Contract) {
        let passed =
            Vec::from_iter(contract.checks.iter().filter(|check| check.outcome == CheckOutcome::Passed).cloned());
        for (risk, failed) in self.0.failures() {
            let has_failed_again = |check: &Check| check.command == failed.command && check.outcome == failed.outcome;
            if contract.checks.iter().any(has_failed_again)
                || rerun::commands_make_up_for(passed.iter().map(|check| &*check.command), &failed.command)
            {
                continue;
            }
            contract.checks.insert(0, failed.clone());
            contract.risks.insert(0, risk.clone());
            if contract.verification != Verification::Failed {
                contract.verification = Verification::Failed;
                contract.readiness.downgrade("a check failed");
            }
            if contract.status == TaskStatus::Completed && self.0.status != TaskStatus::Completed {
                contract.status = TaskStatus::InProgress;
                contract.next_action = Some(fix_action(&failed.command));
            }
        }
    }
}

impl Contract {
    fn add_files_of(&mut self, other: &Contract) {
        self.files_edited.extend(other.files_edited.iter().cloned());
        self.files_edited.sort();
        self.files_edited.dedup();
        self.other_files.extend(other.other_files.iter().cloned());
        self.other_files.retain(|file| !self.files_edited.contains(file));
        self.other_files.sort();
        self.other_files.dedup();
    }

    /// The id of its task, also where it was written before contracts named one.
    pub(crate) fn task_id(&self) -> Option<String> {
        self.task.clone().or_else(|| self.id_by_text())
    }

    pub(crate) fn id_by_text(&self) -> Option<String> {
        Some(request::task_id(&self.objective()?.text, ""))
    }

    /// The prompts of its goal, also where it was written before contracts listed them.
    pub(crate) fn prompts(&self) -> Vec<Statement> {
        let Some(source) = self.goal_source.as_ref().filter(|_| self.task.is_none()) else {
            return self.requests.clone();
        };
        // The user's own text may contain the separator, so only the last few parts are follow-ups.
        let parts = Vec::from_iter(self.goal.rsplitn(MOST_PROMPTS / 2, THEN));
        parts.into_iter().rev().map(|text| Statement::new(text, Evidence::UserConfirmation, source)).collect()
    }

    pub(crate) fn is_provisional(&self) -> bool {
        self.readiness.reasons.iter().any(|reason| reason == PROVISIONAL)
    }

    /// Whether it is work that someone is to go on with. A question or a greeting that changed nothing is none.
    pub(crate) fn is_open(&self) -> bool {
        let has_worked = !(self.files_edited.is_empty() && self.other_files.is_empty() && self.checks.is_empty());
        let is_question = || self.prompts().iter().all(|prompt| wording::seeks_answer(&prompt.text));
        let is_talk = self.is_provisional() || self.status == TaskStatus::Blocked && is_question();
        self.status != TaskStatus::Completed && (has_worked || !is_talk || !self.claims.is_empty())
    }

    /// Adds what was stated. A next step holds the task open, and what the checks showed stays as it is.
    pub(crate) fn state(&mut self, stated: &Claims) {
        if stated.is_empty() {
            return;
        }
        let clean = |text: &String| Some(redact::within(text.trim(), CLAIM_BYTES)).filter(|text| !text.is_empty());
        (self.requests, self.task) = (self.prompts(), self.task_id());
        let claims = &mut self.claims;
        claims.goal = stated.goal.as_ref().and_then(clean).or(claims.goal.take());
        claims.next = stated.next.as_ref().and_then(clean).or(claims.next.take());
        for note in stated.notes.iter().filter_map(clean) {
            claims.notes.retain(|known| *known != note);
            claims.notes.push(note);
        }
        claims.notes.drain(..claims.notes.len().saturating_sub(MOST_NOTES));
        self.goal = request::goal(claims.goal.as_deref(), &self.requests);
        if let Some(next) = &claims.next {
            self.next_action = Some(next.clone());
            if self.status == TaskStatus::Completed {
                self.status = TaskStatus::InProgress;
            }
        }
    }

    /// Leaves out the prompts that are now only `mask`.
    pub(crate) fn erase_request(&mut self, mask: &str) {
        let mut is_first = true;
        self.requests.retain(|prompt| std::mem::take(&mut is_first) || prompt.text != mask);
        self.goal = request::goal(self.claims.goal.as_deref(), &self.requests);
        if self.status != TaskStatus::Completed && self.claims.next.is_none() {
            self.next_action = Some("Ask the user what to do: the request was erased.".into());
        }
    }

    /// The contract of a task that no session has worked on.
    pub(crate) fn unstarted(goal: Statement, occasion: &str) -> Self {
        Self {
            goal: request::goal(None, std::slice::from_ref(&goal)),
            goal_source: Some(goal.source.clone()),
            task: Some(request::task_id(&goal.text, occasion)),
            requests: vec![goal],
            status: TaskStatus::InProgress,
            next_action: Some("Look at the working tree and go on with the goal.".into()),
            ..Self::blank()
        }
    }

    /// The failed checks that nothing has made up for, each with its risk.
    fn failures(&self) -> impl Iterator<Item = (&Statement, &Check)> {
        self.risks.iter().filter(|risk| risk.evidence == Evidence::Command).filter_map(|risk| {
            let is_meant = |check: &&Check| check.source == risk.source && check.outcome == CheckOutcome::Failed;
            Some((risk, self.checks.iter().find(is_meant)?))
        })
    }

    /// A failure that has gone stale still has to be made up for.
    fn has_failure(&self) -> bool {
        self.verification == Verification::Failed
            || self.verification == Verification::Stale && self.failures().next().is_some()
    }

    /// The user's word closes the task. What the checks showed stays on record.
    pub(crate) fn confirm(&mut self, confirmation: &Statement) {
        (self.status, self.next_action) = (TaskStatus::Completed, None);
        self.remaining.clear();
        self.claims.next = None;
        self.done.insert(0, confirmation.clone());
        self.readiness = Readiness { level: ReadinessLevel::Ready, reasons: Vec::new() };
        if self.has_failure() {
            self.readiness.downgrade("a check failed");
        }
    }

    pub(crate) fn is_confirmed(&self) -> bool {
        self.status == TaskStatus::Completed
            && self.done.first().is_some_and(|done| done.evidence == Evidence::UserConfirmation)
    }

    /// The goal without the follow-ups that steered it.
    pub(crate) fn objective(&self) -> Option<Statement> {
        self.prompts().into_iter().next()
    }
}
