//! An objective that passes from one session to the next.
//!
//! A session that begins with "continue" has no objective of its own. It starts with that of the
//! revision before it, until the user asks for something else.

use serde::{Deserialize, Serialize};

use super::conclude::{STEER, fix_action};
use super::{MOST_STATEMENTS, MOST_STEERS, Task, wording};
use crate::handoffs::checks::rerun;
use crate::handoffs::contract::{
    Check, CheckOutcome, Contract, Evidence, Readiness, ReadinessLevel, Statement, TaskStatus, Verification,
};

/// An earlier revision's contract, whose sources name that revision.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Inheritance(Contract);

impl Inheritance {
    /// `None` if the revision has no objective to pass on.
    pub(crate) fn of(revision: u64, contract: &Contract) -> Option<Self> {
        let mut contract = Contract {
            decisions: Vec::new(),
            earlier_objectives: Vec::new(),
            git: Default::default(),
            ..contract.clone()
        };
        let Contract { goal_source, done, remaining, risks, checks, .. } = &mut contract;
        let statements = [done, remaining, risks].into_iter().flatten().map(|statement| &mut statement.source);
        let sources = statements.chain(checks.iter_mut().map(|check| &mut check.source)).chain([goal_source.as_mut()?]);
        for source in sources.filter(|source| !source.contains('/')) {
            *source = format!("r{revision}/{source}");
        }
        Some(Self(contract))
    }

    /// A task that starts with this objective.
    pub(crate) fn task(&self) -> Task {
        // The user's own text may contain the separator, so only the last few parts are follow-ups.
        let mut parts = Vec::from_iter(self.0.goal.rsplitn(MOST_STEERS + 1, STEER));
        let (text, source) = (parts.pop().unwrap_or_default(), self.0.goal_source.as_deref().unwrap_or_default());
        let goal = Statement::new(text, Evidence::UserConfirmation, &source);
        Task { goal: Some(goal), steers: parts.into_iter().rev().map(str::to_owned).collect(), ..Task::default() }
    }

    pub(crate) fn contract(&self) -> &Contract {
        &self.0
    }

    /// Adds what earlier sessions did, if `contract` is still about this objective.
    pub(crate) fn complete(&self, contract: &mut Contract) {
        let earlier = &self.0;
        if contract.goal_source != earlier.goal_source {
            return;
        }
        let (has_edits, has_checks) = (!contract.files_edited.is_empty(), !contract.checks.is_empty());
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
        let lacks_progress = !has_checks && (!has_acted || earlier.verification == Verification::Failed);
        let is_answered = contract.status == TaskStatus::Completed
            && wording::seeks_answer(&earlier.goal)
            && earlier.files_edited.is_empty();
        // An idle agent's questions do not reopen a completed task. A follow-up from the user does.
        let is_untouched = contract.goal == earlier.goal && !has_edits;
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
        contract.files_edited.extend(earlier.files_edited.iter().cloned());
        contract.files_edited.sort();
        contract.files_edited.dedup();
    }

    /// A failure of an earlier session counts until this one reruns at least the same checks.
    fn keep_failures(&self, contract: &mut Contract) {
        let passed =
            Vec::from_iter(contract.checks.iter().filter(|check| check.outcome == CheckOutcome::Passed).cloned());
        for risk in self.0.risks.iter().filter(|risk| risk.evidence == Evidence::Command) {
            let is_meant = |check: &&Check| check.source == risk.source && check.outcome == CheckOutcome::Failed;
            let Some(failed) = self.0.checks.iter().find(is_meant) else { continue };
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
    pub(crate) fn shares_objective(&self, other: &Self) -> bool {
        self.objective().zip(other.objective()).is_some_and(|(own, other)| own.text == other.text)
    }

    /// The user's word closes the task. What the checks showed stays on record.
    pub(crate) fn confirm(&mut self, confirmation: &Statement) {
        (self.status, self.next_action) = (TaskStatus::Completed, None);
        self.remaining.clear();
        self.done.insert(0, confirmation.clone());
        self.readiness = Readiness { level: ReadinessLevel::Ready, reasons: Vec::new() };
        if self.verification == Verification::Failed {
            self.readiness.downgrade("a check failed");
        }
    }

    pub(crate) fn is_confirmed(&self) -> bool {
        self.status == TaskStatus::Completed
            && self.done.first().is_some_and(|done| done.evidence == Evidence::UserConfirmation)
    }

    /// The goal without the follow-ups that steered it.
    pub(crate) fn objective(&self) -> Option<Statement> {
        let text = self.goal.split(STEER).next().unwrap_or_default();
        Some(Statement::new(text, Evidence::UserConfirmation, self.goal_source.as_ref()?))
    }
}
