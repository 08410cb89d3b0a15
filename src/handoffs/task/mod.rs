//! Follows a session's events, and keeps the state of its latest objective in bounded memory.

pub(super) mod closing;
pub(super) mod conclude;
pub(super) mod conversation;
pub(super) mod inherit;
pub(super) mod log;
mod prompt;
pub(super) mod request;
mod steps;
pub(super) mod wording;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use self::conversation::{Conversation, Kind, Message};
use self::request::Request;
use self::steps::Steps;
use super::checks::Runs;
use super::contract::{Evidence, Statement};
use crate::agents::{
    BRIEF_START, Ending, Event, Listener, Note, PROFILES, Place, PlanChange, Step, StepState, Tool, subagents,
};
use crate::redact::pattern::head;

const MOST_FILES: usize = 2000;
const MOST_STEPS: usize = 200;
const MOST_STATEMENTS: usize = 30;

/// The state of the last turn.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) enum Turn {
    /// The agent has not sent its closing reply.
    #[default]
    Open,
    Closed(Statement),
    Asking(Statement),
    Interrupted(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PlanStep {
    pub(super) step: Step,
    pub(super) source: String,
    /// Whether the current objective has touched it.
    pub(super) is_current: bool,
}

/// An objective that was still open when a new prompt came.
#[derive(Debug, Serialize, Deserialize)]
struct Suspended {
    request: Request,
    files: BTreeMap<String, String>,
    /// What other sessions said of it, which is no part of the next objective.
    handed: VecDeque<Message>,
}

/// How a session began, which tells the task that it means to go on with.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Beginning {
    /// The start of the first prompt that says to go on with something.
    pub(crate) resumption: Option<String>,
    /// The task whose brief a hook gave it, and the last one that it fetched before it edited anything.
    pub(crate) offered: Option<String>,
    pub(crate) fetched: Option<String>,
    /// Whether it has edited something, so that its task is settled.
    is_over: bool,
}

/// Prose is redacted. Commands, paths and output are not yet.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Task {
    /// The id of the session that is being read.
    session: String,
    pub(crate) request: Request,
    pub(crate) beginning: Beginning,
    /// Whether the request was made or taken up in this session, and not just handed to it.
    is_taken_up: bool,
    turn: Turn,
    /// How the last turn of work ended, if it left something and the user has only asked questions since.
    held_turn: Option<Turn>,
    conversation: Conversation,
    steps: Steps,
    rules: VecDeque<Statement>,

    /// Each edited path, with the place of its last edit.
    pub(super) files: BTreeMap<String, String>,
    /// What the shell or a subagent changed, and what was edited for earlier objectives.
    other_files: BTreeSet<String>,
    pub(super) runs: Runs,
    pub(super) plan: Vec<PlanStep>,
    pub(super) decisions: VecDeque<Statement>,
    /// How many decisions there have been.
    pub(super) decided: usize,
    pub(super) notes: VecDeque<(Note, Statement)>,
    /// Commits, pushes and the like that succeeded.
    pub(super) deliveries: VecDeque<Statement>,
    /// The branch that a command last switched to.
    pub(super) branch: Option<String>,
    pub(super) has_subagents: bool,
    /// The last call, if it only started something in the background that will end.
    awaited: Option<(String, Statement)>,
    /// The last call, if it was an edit or a push that failed.
    setback: Option<Statement>,
    /// Whether the user interrupted the agent to say the last prompt, and nothing has been edited since.
    has_cut_work_short: bool,
    /// Whether the last prompt asked for something, and did not only say to go on.
    has_new_request: bool,
    suspended: Option<Suspended>,
    /// The last earlier request of the session that was left unfinished.
    abandoned: Option<Statement>,
    last_command: (String, String),
    /// The files that the last command wrote.
    #[serde(skip)]
    just_written: Vec<String>,
    /// After "thanks" or "exit", what is said changes nothing.
    pub(super) is_parting: bool,
}

pub(super) fn push_bounded<T>(items: &mut VecDeque<T>, item: T, most: usize) {
    items.push_back(item);
    if items.len() > most {
        items.pop_front();
    }
}

impl Listener for Task {
    fn on_event(&mut self, place: &Place, event: Event<'_>) {
        let said = |text: &str, evidence| Statement::new(text, evidence, place);
        match event {
            Event::Prompt { text, mid_turn } => self.prompt(text, mid_turn, place),
            Event::Summary(text) => {
                // A session that has its task also has what a brief would say of it.
                if !(self.has_objective() && text.starts_with(BRIEF_START)) {
                    self.conversation.add(Kind::Report, text, place);
                }
                if !self.has_objective() {
                    let task = said(wording::task_in_summary(text), Evidence::AgentClaim);
                    self.request = Request::new(task, &place.time, &self.session, true);
                }
            }
            Event::Briefed { task, is_fetched: false } => _ = self.beginning.offered.get_or_insert(task.to_owned()),
            Event::Briefed { task, .. } if !self.beginning.is_over => self.beginning.fetched = Some(task.to_owned()),
            Event::Reply { .. } | Event::Interrupted if self.is_parting => {}
            Event::Reply { text, closes } => {
                self.turn = if closes { Turn::Closed(said(text, Evidence::AgentClaim)) } else { Turn::Open };
                self.conversation.add(if closes { Kind::Closing } else { Kind::Progress }, text, place);
                wording::choices(text).for_each(|choice| self.decide(said(choice, Evidence::AgentClaim)));
            }
            Event::Proposed(plan) => self.conversation.add(Kind::Proposal, plan, place),
            Event::File { path, note } => {
                let text = if note.is_empty() { path.to_owned() } else { format!("{path} — {note}") };
                self.conversation.add(Kind::Closing, &crate::redact::redact(&text), place);
            }
            Event::Call { tool, text } => {
                (self.turn, self.is_parting, self.awaited, self.setback) = (Turn::Open, false, None, None);
                self.has_subagents |= Tool::named(tool) == Some(Tool::Subagent);
                self.steps.call(tool, text, place);
            }
            Event::Result { tool, text, ending } => {
                self.steps.result(tool, text, ending);
                match ending {
                    _ if !self.has_subagents || Tool::named(tool) != Some(Tool::Subagent) => {}
                    Ending::Running => self.awaited = Some((String::new(), said("a subagent", Evidence::Tool))),
                    _ => self.conversation.add(Kind::Report, &crate::redact::redact(text), place),
                }
            }
            Event::EditFailed(path) if !is_agents_own(path) => {
                self.setback = Some(said(&format!("an edit of {path}"), Evidence::Tool));
            }
            Event::Interrupted => self.turn = Turn::Interrupted(place.to_string()),
            Event::Asked(question) => self.turn = Turn::Asking(said(question, Evidence::Tool)),
            Event::Answered(answer) => {
                self.turn = Turn::Open;
                self.conversation.add(Kind::Prompt, answer, place);
                self.decide(said(answer, Evidence::UserConfirmation));
            }
            Event::Started { run, command } => {
                self.runs.started(run, command, place);
                run.clone_into(&mut self.last_command.0);
                command.clone_into(&mut self.last_command.1);
            }
            Event::Ran { run, output, ending } => self.ran(run, output, ending, place),
            Event::Edited(path) | Event::SubagentEdited(path) if is_agents_own(path) => {}
            Event::SubagentEdited(path) => {
                self.runs.edited_indirectly(path);
                self.changed_otherwise(path.to_owned());
            }
            Event::Edited(path) => {
                self.runs.edited(path);
                self.note_work();
                if self.files.len() < MOST_FILES || self.files.contains_key(path) {
                    self.files.insert(path.to_owned(), place.to_string());
                }
            }
            Event::Planned(change) => self.change_plan(change, place),
            Event::Note(Note::Decision, text) => self.decide(said(text, Evidence::AgentClaim)),
            Event::Note(note, text) => {
                push_bounded(&mut self.notes, (note, said(text, Evidence::AgentClaim)), MOST_STATEMENTS)
            }
            _ => {}
        }
    }
}

/// Plans and memories that an agent keeps for itself.
fn is_agents_own(path: &str) -> bool {
    let path = path.replace('\\', "/");
    PROFILES.iter().flat_map(|profile| profile.own_folders).any(|folder| path.contains(folder))
}

impl Task {
    pub(super) fn in_session(self, id: &str) -> Self {
        Self { session: id.to_owned(), ..self }
    }

    pub(super) fn has_objective(&self) -> bool {
        self.request.first().is_some() && !self.request.is_provisional
    }

    fn has_edits(&self) -> bool {
        !self.files.is_empty() || self.runs.has_edited
    }

    /// The turn that tells how the work stands. The answer to a side question does not.
    fn last_turn(&self) -> &Turn {
        self.held_turn.as_ref().filter(|_| matches!(self.turn, Turn::Closed(_))).unwrap_or(&self.turn)
    }

    /// What the brief can quote from, oldest first.
    pub(crate) fn messages(&self) -> Vec<Message> {
        let steps = if matches!(self.turn, Turn::Closed(_)) { Vec::new() } else { self.steps.messages() };
        self.conversation.messages.iter().cloned().chain(steps).collect()
    }

    fn note_work(&mut self) {
        (self.held_turn, self.has_cut_work_short, self.beginning.is_over) = (None, false, true);
    }

    fn changed_otherwise(&mut self, path: String) {
        if !path.is_empty() && self.other_files.len() < MOST_FILES {
            self.other_files.insert(path);
        }
    }

    /// Adds what subagents did in transcripts of their own.
    pub(super) fn add_subagent_edits(&mut self, edits: Vec<subagents::Edit>) {
        for subagents::Edit { path, time } in edits.into_iter().filter(|edit| !is_agents_own(&edit.path)) {
            self.runs.has_edited = true;
            if time > self.runs.last_time() {
                self.runs.edited(&path);
            }
            self.changed_otherwise(path);
        }
    }

    fn decide(&mut self, decision: Statement) {
        self.decided += 1;
        self.decisions.retain(|known| known.text != decision.text);
        push_bounded(&mut self.decisions, decision, MOST_STATEMENTS);
    }

    fn ran(&mut self, run: &str, output: &str, ending: Ending, place: &Place) {
        self.just_written = self.runs.ran(run, output, ending);
        for path in self.just_written.clone() {
            self.note_work();
            self.changed_otherwise(path);
        }
        self.awaited.take_if(|(awaited, _)| awaited == run);
        let (last_run, command) = &self.last_command;
        if last_run != run {
            return;
        }
        let first_line = command.lines().next().unwrap_or_default();
        let has = |parts: &[&str]| parts.iter().any(|part| head(first_line, 400).contains(part));
        if ending == Ending::Running
            && (has(&["gh run watch", "gh pr checks", "sleep "])
                || self.runs.iter().any(|check| check.command == *command))
        {
            self.awaited = Some((run.to_owned(), Statement::new(command, Evidence::Command, place)));
        } else if matches!(ending, Ending::Exit(1..)) && has(&["git push", "gh pr create"]) {
            self.setback = Some(Statement::new(command, Evidence::Command, place));
        }
        for delivery in steps::deliveries(command, output, ending, place) {
            self.deliveries.retain(|known| known.text != delivery.text);
            push_bounded(&mut self.deliveries, delivery, 8);
        }
        self.branch = steps::new_branch(command, output).map(str::to_owned).or(self.branch.take());
    }

    fn change_plan(&mut self, change: &PlanChange, place: &Place) {
        let takes_up = |step: &Step| {
            let is_same = |known: &Step| if change.replaces { known.text == step.text } else { known.id == step.id };
            step.state == Some(StepState::Active)
                && self.plan.iter().any(|known| !known.is_current && known.is_open() && is_same(&known.step))
        };
        let goes_on = change.steps.iter().any(takes_up);
        if let Some(suspended) = self.suspended.take_if(|_| goes_on) {
            self.resume(suspended);
        }
        if change.replaces {
            self.plan.clear();
        }
        for step in &change.steps {
            match self.plan.iter_mut().find(|known| !step.id.is_empty() && known.step.id == step.id) {
                Some(known) => {
                    if !step.text.is_empty() {
                        known.step.text.clone_from(&step.text);
                    }
                    known.step.state = step.state.or(known.step.state);
                    (known.source, known.is_current) = (place.to_string(), true);
                }
                None if step.text.is_empty() => {}
                None => self.plan.push(PlanStep { step: step.clone(), source: place.to_string(), is_current: true }),
            }
            if self.plan.len() > MOST_STEPS {
                self.plan.remove(self.plan.iter().position(|known| !known.is_open()).unwrap_or(0));
            }
        }
    }
}

impl PlanStep {
    pub(super) fn is_open(&self) -> bool {
        !matches!(self.step.state, Some(StepState::Done | StepState::Dropped))
    }
}
