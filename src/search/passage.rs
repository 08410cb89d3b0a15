//! The part of a long text that answers a question.

use std::ops::Range;
use std::sync::Arc;

use super::words::{self, Script};
use super::{fusion, rank};
use crate::models::simd::dot;
use crate::models::{Model, passages};

const SNIPPET_BYTES: usize = 380;
/// How far before its first match a snippet may begin.
const LEAD_BYTES: usize = 110;

/// How to spot one term of a question in a text that search has found.
#[derive(Clone, Debug)]
pub(crate) struct TermMatcher {
    /// What its words begin with, folded.
    pub(super) roots: Vec<String>,
    /// The word itself, if the store has only others like it.
    pub(super) typo: Option<String>,
    /// Its share of the question's weight.
    pub(super) share: f64,
}

impl TermMatcher {
    fn fits(&self, word: &str) -> bool {
        let is_near = |typed: &String| word.len().abs_diff(typed.len()) < 5 && strsim::osa_distance(typed, word) <= 2;
        self.roots.iter().any(|root| word.starts_with(root)) || self.typo.as_ref().is_some_and(is_near)
    }
}

/// Where the terms occur in a text: the offset, and the index of the matcher.
fn matches(text: &str, matchers: &[TermMatcher]) -> Vec<(usize, usize)> {
    let mut matches = Vec::new();
    for (at, run, script) in words::runs(text) {
        let folded = words::fold(run) + words::sign_after(run, &text[at + run.len()..]);
        let starts = folded.char_indices().take(if script == Script::Spaced { 1 } else { usize::MAX });
        for (offset, _) in starts {
            let fitting = (0..).zip(matchers).filter(|(_, matcher)| matcher.fits(&folded[offset..]));
            matches.extend(fitting.map(|(number, _)| (text.floor_char_boundary(at + offset), number)));
        }
    }
    matches
}

/// A question's vector, and the model that made it.
pub(crate) struct Sense {
    pub(super) model: Arc<Model>,
    pub(super) question: Vec<f32>,
}

/// From 0 to 1, by how much of the question the text has.
pub(super) fn word_score(text: &str, matchers: &[TermMatcher]) -> f32 {
    rank::word_score(share(terms_in(text, matchers), matchers) as f32)
}

/// A bit for each term of the question that the text has.
pub(super) fn terms_in(text: &str, matchers: &[TermMatcher]) -> u64 {
    matches(text, matchers).into_iter().fold(0, |terms, (_, term)| terms | 1 << term)
}

/// The share of the question that a set of its terms has.
pub(super) fn share(terms: u64, matchers: &[TermMatcher]) -> f64 {
    (0..).zip(matchers).filter(|(term, _)| terms >> term & 1 == 1).map(|(_, matcher)| matcher.share).sum()
}

/// The first of the ranges with the highest score. `score` also gets each one's number.
pub(super) fn best_of(ranges: Vec<Range<usize>>, score: impl Fn(usize, &Range<usize>) -> f32) -> Range<usize> {
    let scored = ranges.into_iter().enumerate().map(|(number, range)| (score(number, &range), range));
    scored.rev().max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, range)| range).unwrap_or_default()
}

/// The sentence of a passage that answers best.
fn best_sentence(passage: &str, matchers: &[TermMatcher], sense: Option<&Sense>) -> Range<usize> {
    let sentences = passages::sentences(passage);
    let closeness = |Sense { model, question }: &Sense| {
        let vectors = model.embed_passages(&Vec::from_iter(sentences.iter().map(|range| &passage[range.clone()])));
        Some(Vec::from_iter(vectors.ok()?.iter().map(|vector| model.background().closeness(dot(vector, question)))))
    };
    let closeness = sense.filter(|_| sentences.len() > 1).and_then(closeness).unwrap_or_default();
    best_of(sentences, |number, range| {
        closeness.get(number).unwrap_or(&0.0) + fusion::words_part(word_score(&passage[range.clone()], matchers))
    })
}

/// At most `room` characters of a text, from the sentence of `passage` that answers. A gap at the start is marked.
pub(crate) fn excerpt(
    text: &str,
    passage: Range<usize>,
    room: usize,
    matchers: &[TermMatcher],
    sense: Option<&Sense>,
) -> String {
    let sentence = best_sentence(&text[passage.clone()], matchers, sense);
    let (mut start, mut end) = (passage.start + sentence.start, passage.start + sentence.end);
    let fits = |start: usize, end: usize| {
        text[start..end].chars().nth(room.saturating_sub(1 + usize::from(start > 0))).is_none()
    };
    if !fits(start, end)
        && let Some(&(at, _)) = matches(&text[start..end], matchers).first()
    {
        let word_end = text[start + at..end].find(' ').map_or(end, |length| start + at + length);
        (start, end) = (if fits(start, word_end) { start } else { start + at }, word_end);
    }
    if fits(0, end) {
        start = 0;
    }
    // Room that the end of the text leaves goes to the sentences before.
    let earlier = passages::sentences(&text[..start]).into_iter().rev().map(|sentence| sentence.start);
    start = earlier.take_while(|&start| fits(start, text.len())).last().unwrap_or(start);
    (start > 0).then_some('…').into_iter().chain(text[start..].chars()).take(room).collect()
}

/// The snippet of a one-line text that covers most of the question, and the share that it covers.
pub(crate) fn best_snippet(text: &str, matchers: &[TermMatcher]) -> (String, f64) {
    let matches = matches(text, matchers);
    let weigh = |start: usize| {
        let inside = matches[matches.partition_point(|(at, _)| *at < start)..].iter();
        let inside = inside.take_while(|(at, _)| *at < start + SNIPPET_BYTES - 20 || text.len() <= SNIPPET_BYTES);
        share(inside.fold(0_u64, |terms, (_, term)| terms | 1 << term), matchers)
    };
    // Where the match's sentence begins, else a word some way before it.
    let opening = |&(at, _): &(usize, usize)| {
        let from = text.ceil_char_boundary(at.saturating_sub(LEAD_BYTES));
        let lead = &text[from..at];
        let sentence = [". ", "? ", "! ", "。"].iter().filter_map(|end| Some(lead.rfind(end)? + end.len())).max();
        from + sentence.or_else(|| lead.find(' ').filter(|_| from > 0).map(|space| space + 1)).unwrap_or(0)
    };
    let starts = matches.iter().rev().map(opening).map(|start| (start, weigh(start)));
    let best = if text.len() > SNIPPET_BYTES { starts.max_by(|a, b| a.1.total_cmp(&b.1)) } else { None };
    let (start, weight) = best.unwrap_or_else(|| (0, weigh(0)));

    let rest = &text[start..];
    let mut shown = &rest[..rest.floor_char_boundary(SNIPPET_BYTES)];
    if let Some(space) = shown.rfind(' ').filter(|space| shown.len() < rest.len() && space + 20 > shown.len()) {
        shown = &shown[..space];
    }
    let [before, after] = [start > 0, shown.len() < rest.len()].map(|is_cut| if is_cut { "…" } else { "" });
    (format!("{before}{shown}{after}"), weight)
}
