//! Every turn, decision, rule and objective of a session, of which a contract keeps only the last.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::conclude::{STATEMENT_BYTES, project_files};
use super::{Task, push_bounded, wording};
use crate::agents::{Event, Listener, Place, Session};
use crate::handoffs::contract::{Evidence, Statement};
use crate::redact;

/// How many turns a project's history keeps.
pub(crate) const MOST_TURNS: usize = 100_000;
const TURN_BYTES: usize = 4000;
const ANSWER_BYTES: usize = 700;
const MOST_FILES: usize = 50;

/// A redacted statement, and when it was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Dated {
    pub(crate) statement: Statement,
    /// Empty if unknown.
    pub(crate) time: String,
    /// The files that were edited between the prompt that it belongs to and the next, as the transcript names them.
    pub(crate) files: Vec<String>,
    /// For a prompt, the reply that ended its turn.
    pub(crate) answer: Option<Statement>,
}

impl Dated {
    /// The statement is redacted already.
    pub(crate) fn new(statement: &Statement, time: &str, bytes: usize) -> Self {
        let statement = statement.with_text(redact::cut(statement.text.trim(), bytes));
        Self { statement, time: time.to_owned(), files: Vec::new(), answer: None }
    }

    pub(crate) fn short(statement: &Statement, time: &str) -> Self {
        Self::new(statement, time, STATEMENT_BYTES)
    }
}

/// A prompt, and what has come of it so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Exchange {
    prompt: Option<Dated>,
    files: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub(crate) struct SessionLog {
    pub(crate) turns: VecDeque<Dated>,
    pub(crate) decisions: Vec<Dated>,
    pub(crate) rules: Vec<Dated>,
    pub(crate) objectives: Vec<Dated>,
    /// The ids of the tasks that were begun in what has been read.
    pub(crate) tasks: BTreeSet<String>,
    pub(crate) exchange: Exchange,
    /// How many decisions and objectives came before the exchange.
    earlier: (usize, usize),
}

impl SessionLog {
    /// A log that goes on in the middle of an exchange.
    pub(crate) fn after(exchange: Exchange) -> Self {
        Self { exchange, ..Self::default() }
    }

    /// Passes an event to a task, and then to its log if it has one.
    pub(crate) fn follow(log: Option<&mut Self>, task: &mut Task, place: &Place, event: Event<'_>) {
        use Event::{Answered, Prompt, Proposed, Reply, Summary};
        // Both pick out single sentences, which would lose the context that marks a secret. So redact first.
        let clean;
        let mut event = event;
        if let Prompt { text, .. } | Reply { text, .. } | Summary(text) | Proposed(text) | Answered(text) = &mut event {
            clean = redact::redact(text);
            *text = &clean;
        }
        let decided = task.decided;
        task.on_event(place, event);
        if let Some(log) = log {
            log.add(place, event, task, decided);
        }
    }

    /// `decided` is how many decisions the task had met before this event.
    fn add(&mut self, place: &Place, event: Event<'_>, task: &Task, decided: usize) {
        if let Event::Prompt { .. } = event {
            self.end_exchange();
        }
        let fresh = task.decisions.iter().skip(task.decisions.len().saturating_sub(task.decided - decided));
        let clean = |said: &Statement| Dated::short(&said.with_text(redact::redact(&said.text)), &place.time);
        self.decisions.extend(fresh.map(clean));
        match event {
            Event::Planned(_) => {
                // The agent has gone back to its plan, so what was asked in between was an aside.
                let is_current =
                    |dated: &Dated| task.request.first().is_some_and(|first| first.source == dated.statement.source);
                self.objectives.truncate(self.objectives.iter().rposition(is_current).map_or(0, |at| at + 1));
            }
            Event::Edited(path) | Event::SubagentEdited(path) if self.exchange.files.len() < MOST_FILES => {
                self.exchange.files.insert(path.to_owned());
            }
            Event::Ran { .. } if self.exchange.files.len() < MOST_FILES => {
                self.exchange.files.extend(task.just_written.iter().filter(|path| !path.is_empty()).cloned());
            }
            Event::Prompt { text, .. } => {
                self.prompt(Statement::new(text, Evidence::UserConfirmation, place), place, task)
            }
            Event::Reply { text, closes } => {
                let reply = Statement::new(text, Evidence::AgentClaim, place);
                let mut turn = Dated::new(&reply, &place.time, TURN_BYTES);
                if closes {
                    turn.files.extend(self.exchange.files.iter().cloned());
                    if let Some(prompt) = &mut self.exchange.prompt {
                        prompt.answer = Some(Dated::new(&reply, "", ANSWER_BYTES).statement);
                    }
                }
                push_bounded(&mut self.turns, turn, MOST_TURNS);
            }
            _ => {}
        }
    }

    fn prompt(&mut self, prompt: Statement, place: &Place, task: &Task) {
        let part = |text| Dated::short(&prompt.with_text(text), &place.time);
        self.decisions.extend(wording::user_choices(&prompt.text).map(part));
        self.rules.extend(wording::standing_rules(&prompt.text).map(part));
        if task.request.first().is_some_and(|first| first.source == prompt.source) {
            self.tasks.insert(task.request.task.clone());
            self.objectives.extend(task.has_objective().then(|| Dated::short(&prompt, &place.time)));
        }
        self.exchange = Exchange { prompt: Some(Dated::new(&prompt, &place.time, TURN_BYTES)), files: BTreeSet::new() };
    }

    /// Makes the paths relative to the session's project, and redacts them.
    pub(crate) fn resolve_paths(&mut self, session: &Session) {
        let all = self.turns.iter_mut().chain(&mut self.decisions).chain(&mut self.objectives);
        for dated in all.filter(|dated| !dated.files.is_empty()) {
            dated.files = project_files(&dated.files, session).iter().map(|file| redact::within(file, 300)).collect();
        }
    }

    /// Adds the prompt with what has come of it. If the exchange goes on later, its row is replaced.
    pub(crate) fn end_exchange(&mut self) {
        let files = Vec::from_iter(self.exchange.files.iter().cloned());
        let own = self.decisions.iter_mut().skip(self.earlier.0).chain(self.objectives.iter_mut().skip(self.earlier.1));
        own.for_each(|dated| dated.files.clone_from(&files));
        if let Some(prompt) = &self.exchange.prompt {
            push_bounded(&mut self.turns, Dated { files, ..prompt.clone() }, MOST_TURNS);
        }
        self.earlier = (self.decisions.len(), self.objectives.len());
    }
}
