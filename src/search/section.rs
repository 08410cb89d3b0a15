//! The sections of a long text, by its Markdown headings, and the one that has most of a question.

use std::ops::Range;

use super::passage::{TermMatcher, share, terms_in};
use crate::models::passages::{self, PASSAGE_BYTES};

/// A longer text is found by its best section, and comes with that as its passage.
pub(super) const LONG_TEXT_BYTES: usize = 2 * PASSAGE_BYTES;

/// A section, or a passage of a long one.
#[derive(Default)]
pub(super) struct Section {
    pub(super) range: Range<usize>,
    /// A bit for each term of the question that it or a heading above it has.
    pub(super) terms: u64,
}

/// A line that is all bold is a heading of the lowest level, as models write them.
fn level(line: &str) -> Option<usize> {
    let marks = line.len() - line.trim_start_matches('#').len();
    let bold = line.trim_end().strip_prefix("**").and_then(|rest| rest.strip_suffix("**"));
    let is_heading = (1..=6).contains(&marks) && line[marks..].starts_with(' ');
    is_heading.then_some(marks).or(bold.filter(|inner| !inner.contains("**")).map(|_| 7))
}

/// Where each heading starts, its level and its line. A comment in a block of code is none.
fn headings(text: &str) -> Vec<(usize, usize, &str)> {
    let (mut found, mut start, mut is_in_code) = (Vec::new(), 0, false);
    for line in text.split_inclusive('\n') {
        is_in_code ^= line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
        found.extend(level(line).filter(|_| !is_in_code).map(|level| (start, level, line)));
        start += line.len();
    }
    found
}

/// The first section with most of the question. Of equals, it is one with more than a heading, and the words in itself.
pub(super) fn best(text: &str, matchers: &[TermMatcher]) -> Section {
    let starts = [(0, 0, "")].into_iter().chain(if text.len() > PASSAGE_BYTES { headings(text) } else { Vec::new() });
    let (starts, mut above, mut best) = (Vec::from_iter(starts), Vec::<(usize, u64)>::new(), None);
    for (index, &(start, level, heading)) in starts.iter().enumerate() {
        above.retain(|&(higher, _)| higher < level);
        above.push((level, terms_in(heading, matchers)));
        let inherited = above.iter().fold(0, |all, (_, terms)| all | terms);
        let section = text[start..starts.get(index + 1).map_or(text.len(), |next| next.0)].trim_end();
        let is_whole = !heading.is_empty() && section.len() <= LONG_TEXT_BYTES;
        let pieces = if is_whole { vec![Range { start: 0, end: section.len() }] } else { passages::split(section) };
        for piece in pieces.into_iter().filter(|piece| !piece.is_empty()) {
            let own = terms_in(&section[piece.clone()], matchers);
            let rank = (share(own | inherited, matchers), piece.end > heading.len(), share(own, matchers));
            if best.as_ref().is_none_or(|(highest, _)| rank > *highest) {
                best = Some((rank, Section { range: start + piece.start..start + piece.end, terms: own | inherited }));
            }
        }
    }
    best.map(|(_, section)| section).unwrap_or_default()
}
