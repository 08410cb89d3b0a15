//! The words of a question, and the stretch of a text that has most of them.

use crate::session::pattern::among;

const MOST_TERMS: usize = 64;
const STRETCH_BYTES: usize = 380;
/// How far before its first match a stretch may begin.
const LEAD_BYTES: usize = 110;
/// Words that make a sentence a question, and say nothing of its subject.
const ASKING: &str = "a about again all an and any are as at be been but by can could d did do does far for from had has \
    have how i if in instead is it its ll m me my of on or our over please remind s should so t tell than that the \
    their there these they this to us ve was we were what when where which who whom whose why will with would you your";
/// Words that every decision has, whatever it is about.
const DECIDING: &str = "agree agreed choice choices choose chose chosen decide decided decision decisions go made make \
    opt opted pick picked settle settled use used using went";

/// Where a term of the question stands in a text: the offset, and the term's number.
pub(crate) type Match = (usize, usize);

#[derive(Clone)]
pub(crate) struct Question {
    pub(crate) terms: Vec<String>,
    /// Whether it asks what was decided, and names no subject.
    pub(crate) wants_decisions: bool,
}

/// Thai, Lao, Chinese and Japanese have no spaces, and Korean joins particles to its words.
fn is_unspaced(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{d7af}' | '\u{f900}'..='\u{faff}')
}

/// The words of a text with their offsets. In an unspaced script, each pair of characters is one.
fn words(text: &str) -> Vec<(usize, &str)> {
    let script = |character: char| character.is_alphanumeric().then(|| is_unspaced(character));
    let (characters, mut words) = (Vec::from_iter(text.char_indices()), Vec::new());
    for run in characters.chunk_by(|a, b| script(a.1) == script(b.1)) {
        let Some(is_unspaced) = script(run[0].1) else { continue };
        for word in run.windows(if is_unspaced { run.len().min(2) } else { run.len() }) {
            let ((start, _), (last, character)) = (word[0], word[word.len() - 1]);
            words.push((start, &text[start..last + character.len_utf8()]));
        }
    }
    words
}

/// Whether two lowercase words differ at most in their endings.
fn are_kin(word: &str, term: &str) -> bool {
    let shared = word.chars().zip(term.chars()).take_while(|(a, b)| a == b).count();
    let lengths = || [word.chars().count(), term.chars().count()];
    word == term
        || term.starts_with(is_unspaced) && word.contains(term)
        || shared >= 3 && matches!(lengths(), [a, b] if shared + 1 >= a.min(b) && shared + 4 >= a.max(b))
}

impl Question {
    pub(crate) fn new(question: &str) -> Self {
        let question = question.to_lowercase();
        let mut seen = std::collections::HashSet::new();
        let all = Vec::from_iter(words(&question).into_iter().map(|(_, word)| word).filter(|word| seen.insert(*word)));
        let without = |lists: &[&str]| {
            let kept = all.iter().filter(|word| !lists.iter().any(|list| among(word, list)));
            Some(Vec::from_iter(kept.take(MOST_TERMS).map(|word| word.to_string()))).filter(|kept| !kept.is_empty())
        };
        let (subject, telling) = (without(&[ASKING, DECIDING]), without(&[ASKING]));
        let wants_decisions = subject.is_none() && telling.is_some();
        Self { terms: subject.or(telling).or_else(|| without(&[])).unwrap_or_default(), wants_decisions }
    }

    /// The share of the terms that a text may have, if it is in a script that the full-text index
    /// cannot split or stem.
    pub(crate) fn share_beyond_index(&self, text: &str) -> f64 {
        if text.is_ascii() || !text.chars().any(|character| character >= '\u{370}' && character.is_alphabetic()) {
            return 0.0;
        }
        let text = text.to_lowercase();
        let has_stem = |term: &&String| {
            let length = term.chars().count();
            let end = term.char_indices().nth((length - length / 3).max(3)).filter(|_| !term.is_ascii());
            text.contains(&term[..end.map_or(term.len(), |(end, _)| end)])
        };
        self.terms.iter().filter(has_stem).count() as f64 / self.terms.len().max(1) as f64
    }

    pub(crate) fn matches(&self, text: &str) -> Vec<Match> {
        let mut matches = Vec::new();
        for (at, word) in words(text) {
            let word = word.to_lowercase();
            matches.extend((0..).zip(&self.terms).filter(|(_, term)| are_kin(&word, term)).map(|(term, _)| (at, term)));
        }
        matches
    }

    /// Each term's weight, given the matches in every text. Rare terms weigh most, and all add up to 1.
    pub(crate) fn weights(&self, texts: &[Vec<Match>]) -> Vec<f64> {
        let rarity = |term| {
            let having = texts.iter().filter(|matches| matches.iter().any(|found| found.1 == term)).count();
            if having == 0 { 1.0 } else { (2.0 + texts.len() as f64 / having as f64).ln() }
        };
        let sum: f64 = (0..self.terms.len()).map(rarity).sum();
        (0..self.terms.len()).map(|term| rarity(term) / sum).collect()
    }
}

/// The stretch of a one-line text whose matches weigh most, and that weight.
pub(crate) fn best_stretch(text: &str, matches: &[Match], weights: &[f64]) -> (String, f64) {
    let weigh = |start: usize| {
        let inside = matches[matches.partition_point(|(at, _)| *at < start)..].iter();
        let inside = inside.take_while(|(at, _)| *at < start + STRETCH_BYTES - 20 || text.len() <= STRETCH_BYTES);
        let terms = inside.fold(0_u64, |terms, (_, term)| terms | 1 << term);
        (0..).zip(weights).filter(|(term, _)| terms >> term & 1 == 1).map(|(_, weight)| weight).sum::<f64>()
    };
    // Where the match's sentence begins, else a word some way before it.
    let opening = |&(at, _): &Match| {
        let from = text.ceil_char_boundary(at.saturating_sub(LEAD_BYTES));
        let lead = &text[from..at];
        let sentence = [". ", "? ", "! ", "。"].iter().filter_map(|end| Some(lead.rfind(end)? + end.len())).max();
        from + sentence.or_else(|| lead.find(' ').filter(|_| from > 0).map(|space| space + 1)).unwrap_or(0)
    };
    let starts = matches.iter().rev().filter(|_| text.len() > STRETCH_BYTES).map(opening);
    let (start, weight) =
        starts.map(|start| (start, weigh(start))).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, weigh(0)));

    let rest = &text[start..];
    let mut shown = &rest[..rest.floor_char_boundary(STRETCH_BYTES)];
    if let Some(space) = shown.rfind(' ').filter(|space| shown.len() < rest.len() && space + 20 > shown.len()) {
        shown = &shown[..space];
    }
    let [before, after] = [start > 0, shown.len() < rest.len()].map(|is_cut| if is_cut { "…" } else { "" });
    (format!("{before}{shown}{after}"), weight)
}
