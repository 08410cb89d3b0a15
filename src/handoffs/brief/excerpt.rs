//! Chooses what a brief quotes of a conversation.
//!
//! The request and the latest replies come first, whole. The room that is left goes to the sentences that
//! add the most for their size: each term has a worth, which falls every time that it is quoted. That is
//! the greedy method for budgeted maximum coverage, and it depends on no language.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;

use foldhash::fast::FixedState;

use crate::handoffs::task::conversation::{Kind, Message};
use crate::handoffs::terms::{self, Term};
use crate::redact::pattern::pattern;

type Map<K, V> = std::collections::HashMap<K, V, FixedState>;

/// What a message costs besides its text and its source: the speaker and the quotation marks.
const LINE_BYTES: usize = 18;
const GAP: &str = " … ";
const SENTENCE_BYTES: usize = 320;
/// The shares of the room that the request and the latest replies may take before anything is weighed.
const REQUEST_SHARE: f64 = 0.4;
const LATEST_SHARE: f64 = 0.25;
/// After so many bytes of later talk, a reply counts for half as much as the last.
const HALF_LIFE_BYTES: f64 = 12_000.0;
/// What is left of a term's worth once it has been quoted.
const REPEAT: f64 = 0.3;

struct Sentence {
    message: usize,
    range: Range<usize>,
    terms: Vec<Term>,
    weight: f64,
    is_chosen: bool,
}

struct Choice<'a> {
    messages: &'a [Message],
    sentences: Vec<Sentence>,
    /// The sentences of each message.
    spans: Vec<Range<usize>>,
    is_begun: Vec<bool>,
    worth: Map<u64, f64>,
    room: usize,
}

/// An excerpt of each message, empty where nothing is quoted. Together they take at most `room` bytes as lines.
/// `requests` are the indexes of the request's prompts, and `said` is what the brief says besides.
pub(super) fn choose(messages: &[Message], requests: &[usize], said: &str, room: usize) -> Vec<String> {
    let mut choice = Choice::new(messages, requests, room);
    choice.count_as_quoted(&terms::of(said));
    let share = |share: f64| (room as f64 * share) as usize;

    // Short prompts leave their share to the long ones.
    let mut by_length = requests.to_vec();
    by_length.sort_by_key(|&at| messages[at].text.len());
    let mut left = share(REQUEST_SHARE);
    for (index, &at) in by_length.iter().enumerate() {
        left = left.saturating_sub(choice.take_start(at, left / (requests.len() - index)));
    }
    let mut left = share(LATEST_SHARE);
    let mut has_reply = false;
    for (at, message) in messages.iter().enumerate().rev() {
        // The last reply may take more, so that it need not be cut.
        let most = if has_reply { left } else { left + share(LATEST_SHARE) };
        if message.kind != Kind::Report {
            if message.text.len() > most {
                break;
            }
            left = left.saturating_sub(choice.take_start(at, usize::MAX));
            has_reply |= message.kind != Kind::Step;
        }
    }
    choice.take_best();
    choice.excerpts()
}

/// The sentences and lines of a text that say something.
fn split(text: &str) -> Vec<Range<usize>> {
    let (mut ranges, mut start) = (Vec::new(), 0);
    for (at, character) in text.char_indices() {
        let (end, so_far) = (at + character.len_utf8(), &text[start..at]);
        let is_stop = matches!(character, '.' | '?' | '!') && text[end..].starts_with(' ') && so_far.len() > 24;
        let is_too_long = so_far.len() >= SENTENCE_BYTES && (character == ' ' || so_far.len() >= 2 * SENTENCE_BYTES);
        if is_stop || is_too_long || matches!(character, '\n' | '。' | '？' | '！') || end == text.len() {
            ranges.push(std::mem::replace(&mut start, end)..end);
        }
    }
    let is_fence = |sentence: &str| sentence.trim_start().starts_with("```");
    ranges.retain(|range| text[range.clone()].chars().any(char::is_alphanumeric) && !is_fence(&text[range.clone()]));
    ranges
}

/// How much more or less than its neighbours a sentence is likely to matter.
fn emphasis(sentence: &str, kind: Kind) -> f64 {
    let restricts =
        pattern!(r"(?i)\b(?:not?|don|never|always|only|must|should|instead|without|keep|avoid|make sure)\b");
    let announces = pattern!(r"(?i)\A\W*(?:now |next,? |first,? )?(?:let me|let's|I(?:'|’)(?:ll|m)|I will|I am)\b");
    let concludes = pattern!(
        r"(?i)\b(?:because|caused?|root|found|confirm\w*|turns out|problem|issue|bug|fail\w*|instead|decid\w*|recommend\w*|remain\w*|still|follow-up)\b"
    );
    match kind {
        Kind::Prompt if restricts.is_match(sentence) => 1.5,
        Kind::Prompt => 1.0,
        _ if announces.is_match(sentence) => 0.6,
        _ if concludes.is_match(sentence) => 1.3,
        _ => 1.0,
    }
}

/// A sentence with its gain when that was last worked out. The gain can only have fallen since.
struct Offer(f64, usize);

impl Ord for Offer {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.total_cmp(&other.0).then(self.1.cmp(&other.1))
    }
}

impl PartialOrd for Offer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Offer {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Offer {}

impl<'a> Choice<'a> {
    fn new(messages: &'a [Message], requests: &[usize], room: usize) -> Self {
        let (mut sentences, mut spans) = (Vec::new(), Vec::new());
        // For each term: in how many messages it is, the last of them, and whether it is ever a name.
        let mut uses = Map::<u64, (u32, usize, bool)>::default();
        let mut later_bytes: usize = messages.iter().map(|message| message.text.len()).sum();
        let first_request = requests.iter().copied().min().unwrap_or(0);
        for (at, Message { kind, text, .. }) in messages.iter().enumerate() {
            later_bytes -= text.len();
            let recency = 1.0 / (1.0 + later_bytes as f64 / HALF_LIFE_BYTES);
            let weight = match kind {
                // A long prompt is mostly something pasted.
                Kind::Prompt => (1.0 + recency) * if text.len() > 1500 { 0.7 } else { 2.0 },
                Kind::Proposal => 0.2 + recency,
                Kind::Closing | Kind::Progress | Kind::Step => recency,
                Kind::Report => 0.6 * recency,
            } * if at < first_request { 0.7 } else { 1.0 };
            let first = sentences.len();
            for (index, range) in split(text).into_iter().enumerate() {
                let mut terms = terms::of(&text[range.clone()]);
                for term in &terms {
                    let (count, last, is_name) = uses.entry(term.key).or_insert((0, usize::MAX, false));
                    *count += u32::from(std::mem::replace(last, at) != at);
                    *is_name |= term.is_name;
                }
                terms.sort_by_key(|term| term.key);
                terms.dedup_by_key(|term| term.key);
                // A message tends to open with its point.
                let weight = weight * emphasis(&text[range.clone()], *kind) * (1.0 + 0.4 / (1 + index) as f64);
                sentences.push(Sentence { message: at, range, terms, weight, is_chosen: false });
            }
            spans.push(first..sentences.len());
        }
        let worth_of =
            |(count, _, is_name): (u32, usize, bool)| (1.0 + f64::from(count).ln()) * if is_name { 1.5 } else { 1.0 };
        let worth = uses.into_iter().map(|(key, uses)| (key, worth_of(uses))).collect();
        Self { messages, sentences, spans, is_begun: vec![false; messages.len()], worth, room }
    }

    fn count_as_quoted(&mut self, terms: &[Term]) {
        for term in terms {
            self.worth.entry(term.key).and_modify(|worth| *worth *= REPEAT);
        }
    }

    fn cost(&self, at: usize) -> usize {
        let Sentence { message, range, .. } = &self.sentences[at];
        let Message { text, source, .. } = &self.messages[*message];
        let follows = at > self.spans[*message].start && self.sentences[at - 1].is_chosen;
        let line = if self.is_begun[*message] { 0 } else { LINE_BYTES + source.len() };
        let words: usize = text[range.clone()].split_whitespace().map(|word| word.len() + 1).sum();
        line + words + if follows { 0 } else { GAP.len() }
    }

    fn gain(&self, at: usize) -> f64 {
        let Sentence { terms, weight, range, message, .. } = &self.sentences[at];
        // Without a short answer, the question before it would seem to be open.
        let least = if self.messages[*message].kind == Kind::Prompt { 3.0 } else { 0.05 };
        let worth = terms.iter().map(|term| self.worth[&term.key]).sum::<f64>() + least;
        weight * worth / (range.len() + 60) as f64
    }

    /// Returns what it cost, or `None` if there is no room for it.
    fn take(&mut self, at: usize) -> Option<usize> {
        if self.sentences[at].is_chosen {
            return Some(0);
        }
        let cost = self.cost(at);
        self.room = self.room.checked_sub(cost)?;
        let sentence = &mut self.sentences[at];
        (sentence.is_chosen, self.is_begun[sentence.message]) = (true, true);
        let terms = std::mem::take(&mut sentence.terms);
        self.count_as_quoted(&terms);
        Some(cost)
    }

    /// Takes the first sentence of a message, and the next ones as far as `bytes` allow. Returns what they cost.
    fn take_start(&mut self, message: usize, bytes: usize) -> usize {
        let mut spent = 0;
        for at in self.spans[message].clone() {
            let fits = spent == 0 || spent + self.cost(at) <= bytes;
            let Some(cost) = fits.then(|| self.take(at)).flatten() else { break };
            spent += cost;
        }
        spent
    }

    fn take_best(&mut self) {
        let open = (0..self.sentences.len()).filter(|&at| !self.sentences[at].is_chosen);
        let mut offers = BinaryHeap::from_iter(open.map(|at| Offer(self.gain(at), at)));
        while let Some(Offer(_, at)) = offers.pop().filter(|_| self.room > LINE_BYTES) {
            let offer = Offer(self.gain(at), at);
            if offers.peek().is_some_and(|next| *next > offer) {
                offers.push(offer);
            } else {
                self.take(at);
            }
        }
    }

    fn excerpts(&self) -> Vec<String> {
        let excerpt = |(message, span): (&Message, &Range<usize>)| {
            let sentences = &self.sentences[span.clone()];
            let mut text = String::new();
            for run in sentences.chunk_by(|a, b| a.is_chosen == b.is_chosen) {
                match (run[0].is_chosen, run.len() < sentences.len()) {
                    (true, _) => text.extend(run.iter().map(|sentence| &message.text[sentence.range.clone()])),
                    (false, true) => text.push_str(GAP),
                    (false, false) => {}
                }
            }
            text.trim().to_owned()
        };
        self.messages.iter().zip(&self.spans).map(excerpt).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(kind: Kind, text: impl Into<String>) -> Message {
        Message { kind, text: text.into(), source: "L1".into() }
    }

    #[test]
    fn a_finding_outlasts_the_talk_after_it_and_the_last_reply_stays_whole() {
        let finding = "The totals drift because `round_half` in money.py rounds each line.";
        let last = "I changed the first caller. The second is in the invoice printer, and it needs a new argument.";
        let mut messages = vec![message(Kind::Prompt, "Fix the totals"), message(Kind::Progress, finding)];
        messages.extend((0..200).map(|_| message(Kind::Progress, "Let me look at the next file and run the tests.")));
        messages.push(message(Kind::Progress, last));
        let excerpts = choose(&messages, &[0], "", 800);
        assert_eq!([&excerpts[0], &excerpts[1], &excerpts[202]], ["Fix the totals", finding, last]);
        let lines = excerpts.iter().filter(|text| !text.is_empty());
        assert!(lines.map(|text| text.len() + LINE_BYTES).sum::<usize>() <= 800);
    }
}
