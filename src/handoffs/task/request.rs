//! The prompts that make up one request: the first, and those that go on from it.

use serde::{Deserialize, Serialize};

use super::conversation::MESSAGE_BYTES;
use super::wording;
use crate::handoffs::contract::Statement;
use crate::handoffs::terms;
use crate::io::Digest;
use crate::redact;
use crate::redact::pattern::head;

/// What comes before each follow-up in a goal.
pub(super) const THEN: &str = "\n\nThen: ";
/// What comes between a stated goal and the user's own words.
const ASKED: &str = "\n\nAsked as: ";
pub(super) const MOST_PROMPTS: usize = 8;
const GOAL_CHARS: usize = 2000;

/// Its texts are redacted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Request {
    /// The id of the task that it began.
    pub(crate) task: String,
    pub(crate) prompts: Vec<Statement>,
    /// When it was made. Empty if unknown.
    pub(crate) time: String,
    /// Whether it only stands in until a real one comes: "continue", or a summary.
    pub(crate) is_provisional: bool,
    /// Whether the user has said yes to something that the agent offered.
    pub(super) has_go_ahead: bool,
}

/// A fork repeats a prompt with its time, and so has the same task. The start of the prompt is enough to
/// tell two apart, and cannot confirm a guess at the rest.
pub(crate) fn task_id(prompt: &str, occasion: &str) -> String {
    Digest::of_joined(&[head(prompt, 32), &prompt.len().to_string(), occasion]).short(8)
}

impl Request {
    /// `session` tells the task from others where the transcript has no times.
    pub(super) fn new(prompt: Statement, time: &str, session: &str, is_provisional: bool) -> Self {
        let occasion = if time.is_empty() { format!("{session}/{}", prompt.source) } else { time.to_owned() };
        let task = task_id(&prompt.text, &occasion);
        let mut request = Self { task, time: time.to_owned(), is_provisional, ..Self::default() };
        request.add(prompt);
        request
    }

    pub(crate) fn first(&self) -> Option<&Statement> {
        self.prompts.first()
    }

    /// When there are too many, the first and the last two stay, and the slightest of the others goes.
    pub(super) fn add(&mut self, prompt: Statement) {
        if self.prompts.last().is_none_or(|last| last.text != prompt.text) {
            self.prompts.push(prompt.with_text(redact::cut(prompt.text.trim(), MESSAGE_BYTES)));
        }
        if self.prompts.len() > MOST_PROMPTS {
            let substance = |at: &usize| {
                let text = head(&self.prompts[*at].text, 400);
                terms::of(text).len().min(12) / if wording::seeks_answer(text) { 3 } else { 1 }
            };
            self.prompts.remove((1..MOST_PROMPTS - 1).min_by_key(substance).unwrap_or(1));
        }
    }

    /// Newer output outdates what was pasted before. The conversation still has that.
    pub(super) fn drop_pasted_output(&mut self) {
        let mut is_first = true;
        let is_output = |prompt: &Statement| wording::intent(&prompt.text, false) == wording::Intent::Output;
        self.prompts.retain(|prompt| std::mem::take(&mut is_first) || !is_output(prompt));
    }

    /// Whether the user last asked for an answer more than a change.
    pub(super) fn seeks_answer(&self) -> bool {
        let asks = |prompt: &Statement| wording::seeks_answer(&prompt.text);
        !self.has_go_ahead && self.prompts.last().is_some_and(asks)
    }

    /// Whether the user has asked for no change at all, or has ruled one out.
    pub(super) fn wants_no_change(&self) -> bool {
        let only_asks = self.prompts.iter().all(|prompt| wording::seeks_answer(&prompt.text));
        let forbids = self.prompts.last().is_some_and(|prompt| wording::forbids_change(&prompt.text));
        !self.prompts.is_empty() && !self.has_go_ahead && (only_asks || forbids)
    }
}

/// The prompts as one text, after any goal that was stated. Each has an equal share of the room.
pub(crate) fn goal(stated: Option<&str>, prompts: &[Statement]) -> String {
    let texts = Vec::from_iter(stated.into_iter().chain(prompts.iter().map(|prompt| &*prompt.text)));
    let mut lengths = Vec::from_iter(texts.iter().map(|text| text.chars().count()));
    lengths.sort_unstable();
    let (mut room, mut share) = (GOAL_CHARS.saturating_sub(texts.len() * ASKED.len()), 0);
    for (index, length) in lengths.iter().enumerate() {
        share = room / (lengths.len() - index);
        room -= share.min(*length);
    }
    let mut goal = String::new();
    for (index, text) in texts.iter().enumerate() {
        let joint = if index == 1 && stated.is_some() { ASKED } else { THEN };
        goal.extend([if index == 0 { "" } else { joint }, &within_chars(text, share)]);
    }
    goal
}

fn within_chars(text: &str, most: usize) -> String {
    let mut bytes = text.char_indices().nth(most).map_or(text.len(), |(at, _)| at);
    // The end of a text can have more characters to the byte than its start.
    while bytes >= 20 && redact::cut(text, bytes).chars().count() > most {
        bytes -= bytes / 20;
    }
    redact::cut(text, bytes).into_owned()
}
