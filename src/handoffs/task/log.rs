//! Every turn, decision and objective of a session, of which a contract keeps only the last.

use std::collections::VecDeque;

use super::conclude::STATEMENT_BYTES;
use super::{Task, push_bounded, wording};
use crate::agents::{Event, Place};
use crate::handoffs::contract::{Evidence, Statement};
use crate::redact;

/// How many turns a project's history keeps.
pub(crate) const MOST_TURNS: usize = 10_000;
const TURN_BYTES: usize = 4000;

/// A redacted statement, and when it was made.
#[derive(Clone, Debug)]
pub(crate) struct Dated {
    pub(crate) statement: Statement,
    /// Empty if unknown.
    pub(crate) time: String,
}

impl Dated {
    fn new(statement: &Statement, time: &str, bytes: usize) -> Self {
        let text = redact::within(statement.text.trim(), bytes);
        Self { statement: Statement::new(text, statement.evidence, &statement.source), time: time.to_owned() }
    }

    pub(crate) fn objective(goal: &Statement, time: &str) -> Self {
        Self::new(goal, time, STATEMENT_BYTES)
    }
}

#[derive(Debug, Default)]
pub(crate) struct SessionLog {
    pub(crate) turns: VecDeque<Dated>,
    pub(crate) decisions: Vec<Dated>,
    pub(crate) objectives: Vec<Dated>,
}

impl SessionLog {
    /// Call it after `task` has received the event. `decided` is how many decisions it had met before.
    pub(crate) fn add(&mut self, place: &Place, event: Event<'_>, task: &Task, decided: usize) {
        let fresh = task.decisions.iter().skip(task.decisions.len().saturating_sub(task.decided - decided));
        self.decisions.extend(fresh.map(|decision| Dated::new(decision, &place.time, STATEMENT_BYTES)));
        if let Event::Planned(_) = event {
            // The agent has gone back to its plan, so what was asked in between was an aside.
            let is_current =
                |dated: &Dated| task.goal.as_ref().is_some_and(|goal| goal.source == dated.statement.source);
            self.objectives.truncate(self.objectives.iter().rposition(is_current).map_or(0, |at| at + 1));
        }
        let turn = match event {
            Event::Prompt { text, .. } => Statement::new(text, Evidence::UserConfirmation, place),
            Event::Reply { text, .. } => Statement::new(text, Evidence::AgentClaim, place),
            _ => return,
        };
        if turn.evidence == Evidence::UserConfirmation {
            let choices = wording::choices(&turn.text).filter(|choice| !choice.ends_with('?'));
            let choices = choices.map(|choice| Statement::new(choice, turn.evidence, place));
            self.decisions.extend(choices.map(|choice| Dated::new(&choice, &place.time, STATEMENT_BYTES)));
        }
        if task.has_objective() && task.goal.as_ref().is_some_and(|goal| goal.source == turn.source) {
            self.objectives.push(Dated::objective(&turn, &place.time));
        }
        push_bounded(&mut self.turns, Dated::new(&turn, &place.time, TURN_BYTES), MOST_TURNS);
    }
}
