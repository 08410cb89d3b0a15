//! What a new prompt does to the objective: it goes on with it, or begins the next.
//!
//! The state of the work counts for more than the wording. In doubt the prompt is added, so that both are shown.

use std::collections::VecDeque;

use super::closing::{self, Closing};
use super::conversation::Kind;
use super::request::Request;
use super::wording::{self, Intent};
use super::{Suspended, Task, Turn, push_bounded};
use crate::agents::{Note, Place};
use crate::handoffs::contract::{Evidence, Statement};
use crate::handoffs::terms;
use crate::redact::pattern::head;

const MOST_RULES: usize = 12;
/// A longer prompt brings its own context.
const SELF_CONTAINED_BYTES: usize = 1200;

impl Task {
    pub(super) fn prompt(&mut self, text: &str, mid_turn: bool, place: &Place) {
        let prompt = Statement::new(text, Evidence::UserConfirmation, place);
        let question = match &self.turn {
            Turn::Closed(reply) => closing::question(&reply.text).map(str::to_owned),
            Turn::Asking(question) => Some(question.text.clone()),
            _ => None,
        };
        let intent = wording::intent(text, question.is_some());
        self.is_parting = intent == Intent::Farewell && self.request.first().is_some();
        if self.is_parting {
            return;
        }
        if intent == Intent::Resumption && !self.beginning.is_over {
            self.beginning.resumption.get_or_insert_with(|| head(text, 240).to_owned());
        }
        for rule in wording::standing_rules(text) {
            self.rules.retain(|known| known.text != rule);
            push_bounded(&mut self.rules, prompt.with_text(rule), MOST_RULES);
        }
        let stands_alone = !matches!(intent, Intent::Farewell | Intent::Assent | Intent::Steer);
        if self.request.first().is_none() || self.request.is_provisional && stands_alone {
            self.start_objective(prompt, place, !stands_alone || intent == Intent::Resumption);
        } else if mid_turn || self.goes_on(text, intent) {
            self.follow_up(prompt, intent, question);
        } else {
            self.start_objective(prompt, place, false);
        }
        if intent != Intent::Assent || self.conversation.last_reply().is_some_and(|last| last.kind == Kind::Proposal) {
            self.conversation.add(Kind::Prompt, text, place);
        }
        self.has_new_request = intent == Intent::Objective || intent == Intent::Steer && wording::asks_to_deliver(text);
        self.has_cut_work_short = matches!(self.turn, Turn::Interrupted(_));
        (self.turn, self.awaited, self.is_taken_up) = (Turn::Open, None, true);
        self.steps.clear();
        self.runs.start_turn(self.has_new_request);
    }

    fn goes_on(&self, prompt: &str, intent: Intent) -> bool {
        match intent {
            Intent::Farewell | Intent::Assent | Intent::Steer => true,
            Intent::Resumption => {
                let subject = wording::resumed_subject(&head(prompt, 240).to_lowercase()).unwrap_or_default();
                self.is_taken_up || self.is_about(&subject, usize::MAX)
            }
            // A new session has not heard the talk before it, so its first words cannot lean on that.
            _ if !self.is_taken_up => false,
            Intent::Output => true,
            Intent::Retraction => self.request.prompts.len() > 1,
            Intent::Objective if prompt.len() > SELF_CONTAINED_BYTES || prompt.starts_with('/') => false,
            Intent::Objective if self.has_edits() && !self.is_unfinished() => {
                wording::refers_back(prompt) && terms::of(prompt).len() <= 3
            }
            Intent::Objective if self.has_edits() && wording::seeks_answer(prompt) => true,
            Intent::Objective => wording::refers_back(prompt) || self.is_about(prompt, 1),
        }
    }

    /// Whether a third of a text's terms are those of the request, its files or the last few messages.
    fn is_about(&self, text: &str, messages: usize) -> bool {
        let said = self.conversation.messages.iter().rev().take(messages).map(|message| &*message.text);
        let asked = self.request.prompts.iter().map(|prompt| &*prompt.text);
        let names = self.files.keys().filter_map(|path| path.rsplit(['/', '\\']).next());
        let (known, own) = (terms::set(said.chain(asked).chain(names)), terms::set([text]));
        let shared = own.intersection(&known).count();
        shared > 0 && 3 * shared >= own.len()
    }

    /// Whether the last turn ended with work left, or with a question that holds it back.
    fn has_left_work(&self) -> bool {
        matches!(&self.turn, Turn::Closed(reply) if closing::read(&reply.text, true, false) != Closing::Finished)
    }

    fn has_open_plan(&self) -> bool {
        self.plan.iter().any(|step| step.is_current && step.is_open())
    }

    fn is_unfinished(&self) -> bool {
        !matches!(self.turn, Turn::Closed(_))
            || self.held_turn.is_some()
            || self.has_open_plan()
            || !self.runs.failures().is_empty()
            || self.has_left_work()
    }

    fn follow_up(&mut self, prompt: Statement, intent: Intent, question: Option<String>) {
        let is_resuming = wording::asks_to_resume(&prompt.text);
        // "Continue" after an answered question means the work before it.
        if is_resuming && question.is_none() && !self.has_edits() && self.request.wants_no_change() {
            let is_answered = matches!(self.turn, Turn::Closed(_));
            if let Some(suspended) = self.suspended.take_if(|_| is_answered) {
                self.request.prompts.clear();
                self.resume(suspended);
            }
        }
        if !is_resuming || question.is_some() {
            self.conversation.take_up_last_reply();
        }
        if intent == Intent::Assent || !wording::seeks_answer(&prompt.text) {
            self.held_turn = None;
        } else if self.held_turn.is_none() && self.has_edits() && self.has_left_work() {
            self.held_turn = Some(std::mem::take(&mut self.turn));
        }
        if let Some(question) = question.as_ref().filter(|question| wording::decides(question, &prompt.text, intent)) {
            self.decide(prompt.with_text(format!("{question} — {}", prompt.text)));
        }
        // What failed while a question was looked into is a finding, and no fault of the work that is now asked for.
        let is_answered = matches!(self.turn, Turn::Closed(_)) && !self.has_edits() && self.request.seeks_answer();
        if intent == Intent::Objective && is_answered {
            self.runs.start_objective();
        }
        if intent == Intent::Retraction && self.request.prompts.len() > 1 {
            self.request.prompts.pop();
        }
        if intent == Intent::Output {
            self.request.drop_pasted_output();
        }
        if intent == Intent::Assent {
            self.request.has_go_ahead |= question.is_some() || !is_resuming && self.is_taken_up;
        } else {
            self.request.has_go_ahead = false;
            self.request.add(prompt);
        }
    }

    fn start_objective(&mut self, prompt: Statement, place: &Place, is_provisional: bool) {
        if self.has_objective() && self.has_edits() && self.is_unfinished() {
            self.abandoned = self.request.first().cloned();
        }
        let may_return = self.has_open_plan() || self.has_objective() && !self.is_taken_up;
        let request =
            std::mem::replace(&mut self.request, Request::new(prompt, &place.time, &self.session, is_provisional));
        let files = std::mem::take(&mut self.files);
        files.keys().for_each(|path| self.changed_otherwise(path.clone()));
        let handed = if self.is_taken_up { VecDeque::new() } else { self.conversation.take_handed() };
        self.suspended = may_return.then_some(Suspended { request, files, handed });
        (self.setback, self.held_turn) = (None, None);
        self.deliveries.clear();
        self.notes.retain(|(note, _)| *note != Note::NextAction);
        self.runs.start_objective();
        self.plan.iter_mut().for_each(|step| step.is_current = false);
    }

    /// The work has gone back to an earlier objective, so what was asked in between was an aside.
    pub(super) fn resume(&mut self, Suspended { request, mut files, handed }: Suspended) {
        handed.into_iter().rev().for_each(|message| self.conversation.messages.push_front(message));
        for aside in std::mem::replace(&mut self.request, request).prompts {
            self.request.add(aside);
        }
        files.append(&mut self.files);
        (self.files, self.has_cut_work_short, self.abandoned) = (files, false, None);
        self.runs.resume_objective();
        self.plan.iter_mut().for_each(|step| step.is_current = true);
    }
}
