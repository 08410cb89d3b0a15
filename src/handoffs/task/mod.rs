//! Follows a session's events, and keeps the state of its latest objective in bounded memory.

pub(super) mod closing;
pub(super) mod conclude;
pub(super) mod inherit;
pub(super) mod log;
pub(super) mod wording;

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use self::wording::Intent;
use super::checks::Runs;
use super::contract::{Evidence, Statement};
use crate::agents::{Ending, Event, Listener, Note, PROFILES, Place, PlanChange, Step, StepState, Tool};
use crate::redact::pattern::head;

const MOST_FILES: usize = 2000;
const MOST_STEPS: usize = 200;
const MOST_STATEMENTS: usize = 30;
const MOST_STEERS: usize = 3;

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

/// An objective whose plan was still open when a new prompt came.
#[derive(Debug, Serialize, Deserialize)]
struct Suspended {
    goal: Option<Statement>,
    steers: VecDeque<String>,
    files: BTreeMap<String, String>,
}

/// Texts are whole and not yet redacted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(super) goal: Option<Statement>,
    /// Whether the goal is a placeholder until a real objective comes.
    is_goal_provisional: bool,
    steers: VecDeque<String>,
    pub(super) turn: Turn,

    /// Each edited path, with the place of its last edit.
    pub(super) files: BTreeMap<String, String>,
    pub(super) runs: Runs,
    pub(super) plan: Vec<PlanStep>,
    pub(super) decisions: VecDeque<Statement>,
    /// How many decisions there have been.
    pub(super) decided: usize,
    pub(super) notes: VecDeque<(Note, Statement)>,
    /// Commits, pushes and the like that succeeded.
    deliveries: VecDeque<Statement>,
    /// The last call, if it only started something in the background that will end.
    awaited: Option<(String, Statement)>,
    /// The last call, if it was an edit or a push that failed.
    setback: Option<Statement>,
    /// Whether this objective came right after the user had interrupted another.
    has_cut_work_short: bool,
    suspended: Option<Suspended>,
    last_command: (String, String),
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
            Event::Prompt { text, mid_turn } => self.prompt(said(text, Evidence::UserConfirmation), mid_turn),
            Event::Summary(text) if self.goal.is_none() || self.is_goal_provisional => {
                self.goal = Some(said(wording::task_in_summary(text), Evidence::AgentClaim));
                self.is_goal_provisional = true;
            }
            Event::Reply { .. } | Event::Interrupted if self.is_parting => {}
            Event::Reply { text, closes } => {
                self.turn = if closes { Turn::Closed(said(text, Evidence::AgentClaim)) } else { Turn::Open };
                wording::choices(text).for_each(|choice| self.decide(said(choice, Evidence::AgentClaim)));
            }
            Event::Call { .. } => {
                (self.turn, self.is_parting, self.awaited, self.setback) = (Turn::Open, false, None, None);
            }
            Event::Result { tool, ending: Ending::Running, .. } if Tool::named(tool) == Some(Tool::Subagent) => {
                self.awaited = Some((String::new(), said("a subagent", Evidence::Tool)));
            }
            Event::EditFailed(path) if !is_agents_own(path) => {
                self.setback = Some(said(&format!("an edit of {path}"), Evidence::Tool));
            }
            Event::Interrupted => self.turn = Turn::Interrupted(place.to_string()),
            Event::Asked(question) => self.turn = Turn::Asking(said(question, Evidence::Tool)),
            Event::Answered(answer) => {
                self.turn = Turn::Open;
                self.decide(said(answer, Evidence::UserConfirmation));
            }
            Event::Started { run, command } => {
                self.runs.started(run, command, place);
                run.clone_into(&mut self.last_command.0);
                command.clone_into(&mut self.last_command.1);
            }
            Event::Ran { run, output, ending } => self.ran(run, output, ending, place),
            Event::Edited(path) if is_agents_own(path) => {}
            Event::Edited(path) => {
                self.runs.edited(path);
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
    pub(super) fn has_objective(&self) -> bool {
        self.goal.is_some() && !self.is_goal_provisional
    }

    fn decide(&mut self, decision: Statement) {
        self.decided += 1;
        self.decisions.retain(|known| known.text != decision.text);
        push_bounded(&mut self.decisions, decision, MOST_STATEMENTS);
    }

    fn prompt(&mut self, prompt: Statement, mid_turn: bool) {
        let question = match &self.turn {
            Turn::Closed(reply) => closing::question(&reply.text).map(str::to_owned),
            Turn::Asking(question) => Some(question.text.clone()),
            _ => None,
        };
        let intent = wording::intent(&prompt.text, question.is_some());
        self.is_parting = intent == Intent::Farewell && self.goal.is_some();
        if self.is_parting {
            return;
        }
        match intent {
            Intent::Objective if !(mid_turn && self.has_objective()) => self.start_objective(prompt),
            _ if self.goal.is_none() => (self.goal, self.is_goal_provisional) = (Some(prompt), true),
            _ => {
                if let Some(question) = question {
                    self.decide(prompt.with_text(format!("{question} — {}", prompt.text)));
                }
                if intent != Intent::Assent {
                    push_bounded(&mut self.steers, prompt.text, MOST_STEERS);
                }
            }
        }
        (self.turn, self.awaited) = (Turn::Open, None);
        self.runs.start_turn();
    }

    fn start_objective(&mut self, goal: Statement) {
        self.has_cut_work_short = matches!(self.turn, Turn::Interrupted(_));
        self.suspended = self.plan.iter().any(|step| step.is_current && step.is_open()).then(|| Suspended {
            goal: self.goal.take(),
            steers: std::mem::take(&mut self.steers),
            files: std::mem::take(&mut self.files),
        });
        (self.goal, self.is_goal_provisional, self.setback) = (Some(goal), false, None);
        self.steers.clear();
        self.files.clear();
        self.deliveries.clear();
        self.notes.retain(|(note, _)| *note != Note::NextAction);
        self.runs.start_objective();
        self.plan.iter_mut().for_each(|step| step.is_current = false);
    }

    fn ran(&mut self, run: &str, output: &str, ending: Ending, place: &Place) {
        self.runs.ran(run, output, ending);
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
        } else if ending == Ending::Exit(0)
            && has(&["git commit", "git push", "gh pr create", "gh pr merge"])
            && !has(&["|", ";", "--dry-run"])
        {
            self.deliveries.retain(|known| known.text != first_line);
            push_bounded(&mut self.deliveries, Statement::new(first_line, Evidence::Command, place), 5);
        } else if matches!(ending, Ending::Exit(1..)) && has(&["git push", "gh pr create"]) {
            self.setback = Some(Statement::new(command, Evidence::Command, place));
        }
    }

    /// The agent has gone on with the earlier plan, so the prompt in between was an aside.
    fn resume(&mut self, Suspended { goal, steers, mut files }: Suspended) {
        let asides = std::mem::replace(&mut self.goal, goal).map(|aside| aside.text).into_iter();
        for aside in asides.chain(std::mem::replace(&mut self.steers, steers)) {
            push_bounded(&mut self.steers, aside, MOST_STEERS);
        }
        files.append(&mut self.files);
        (self.files, self.has_cut_work_short) = (files, false);
        self.runs.resume_objective();
        self.plan.iter_mut().for_each(|step| step.is_current = true);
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
