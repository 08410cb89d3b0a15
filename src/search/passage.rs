//! The snippet of a long text that answers a question.

use super::words::{self, Script};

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
        let folded = words::fold(run);
        let starts = folded.char_indices().take(if script == Script::Spaced { 1 } else { usize::MAX });
        for (offset, _) in starts {
            let fitting = (0..).zip(matchers).filter(|(_, matcher)| matcher.fits(&folded[offset..]));
            matches.extend(fitting.map(|(number, _)| (text.floor_char_boundary(at + offset), number)));
        }
    }
    matches
}

/// The snippet of a one-line text that covers most of the question, and the share that it covers.
pub(crate) fn best_snippet(text: &str, matchers: &[TermMatcher]) -> (String, f64) {
    let matches = matches(text, matchers);
    let weigh = |start: usize| {
        let inside = matches[matches.partition_point(|(at, _)| *at < start)..].iter();
        let inside = inside.take_while(|(at, _)| *at < start + SNIPPET_BYTES - 20 || text.len() <= SNIPPET_BYTES);
        let terms = inside.fold(0_u64, |terms, (_, term)| terms | 1 << term);
        (0..).zip(matchers).filter(|(term, _)| terms >> term & 1 == 1).map(|(_, matcher)| matcher.share).sum::<f64>()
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
