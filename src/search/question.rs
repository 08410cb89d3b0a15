//! A query, as the terms and phrases to look for.

use unicode_normalization::UnicodeNormalization;

use super::lexicon;
use super::words::{self, Script};

const MOST_TERMS: usize = 64;
const MOST_BYTES: usize = 16 << 10;
/// The most words of a phrase.
const PHRASE_WORDS: usize = 12;

/// How much a term says about the subject of the question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    StopWord,
    /// It helps to rank memories, and finds none by itself.
    Minor,
    /// It ranks like a subject, but finds a memory by itself only if it is a large part of the question.
    Commonplace,
    Subject,
}

/// A word, or one or two characters of an unspaced script.
#[derive(Clone, Debug)]
pub(super) struct Term {
    /// As it was typed.
    pub(super) text: String,
    pub(super) folded: String,
    /// Whether the full-text index cannot find it, or takes it for another word.
    pub(super) is_beyond_index: bool,
    /// Whether it starts with a capital where a sentence does not.
    pub(super) is_capitalised: bool,
    pub(super) role: Role,
}

/// Words that belong together, such as `billing/refunds` or `ERR-4021`.
#[derive(Clone, Debug)]
pub(super) struct Phrase {
    pub(super) text: String,
    /// Whether it is all of the question.
    pub(super) is_whole: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Question {
    /// In the order of the question, each once.
    pub(super) terms: Vec<Term>,
    pub(super) phrases: Vec<Phrase>,
    /// Adjacent words run together, as in `getuser`, each with the indexes of its terms.
    pub(super) joined: Vec<(String, Vec<usize>)>,
    /// Whether it has characters that the full-text index cannot find.
    pub(super) is_beyond_index: bool,
    /// A question of only stop words is searched as a phrase.
    pub(super) is_quotation: bool,
}

impl Term {
    fn new(text: &str, script: Script, role: Role) -> Self {
        let is_beyond_index = script.is_unspaced() || words::is_indic(text) || words::has_sign(text);
        Self { text: text.to_owned(), folded: words::fold(text), is_beyond_index, is_capitalised: false, role }
    }
}

impl Question {
    /// The folded words in `frequent` count as stop words.
    pub(super) fn new(query: &str, frequent: &[String]) -> Self {
        let query = &query[..query.floor_char_boundary(MOST_BYTES)];
        let text: String = query.replace('\0', " ").nfc().map(words::narrow).collect();
        let mut all = terms_of(&text);
        for term in all.iter_mut().filter(|term| frequent.contains(&term.folded)) {
            term.role = Role::StopWord;
        }
        let leading = all.iter().map(|term| term.role).max().unwrap_or(Role::Subject);

        let mut question = Self { is_quotation: leading == Role::StopWord, ..Self::default() };
        let numbers = Vec::from_iter(all.iter().map(|term| question.add_term(term, leading)));
        question.is_beyond_index = question.terms.iter().any(|term| term.is_beyond_index) || {
            query.chars().any(|character| character.is_alphanumeric() && words::narrow(character) != character)
        };
        question.phrases = phrases_of(&text);

        let lengths = [2].into_iter().chain((3..=5).filter(|&length| length == all.len()));
        for (terms, numbers) in lengths.flat_map(|length| all.windows(length).zip(numbers.windows(length))) {
            let is_whole = terms.len() == all.len();
            if terms.iter().all(|term| !term.is_beyond_index && (is_whole || term.role != Role::StopWord)) {
                let word = terms.iter().map(|term| term.text.as_str()).collect();
                question.joined.push((word, numbers.iter().flatten().copied().collect()));
            }
        }
        question.joined.truncate(MOST_TERMS);
        question
    }

    /// Adds a term unless it is a stop word, and returns its index. Terms of the `leading` role become subjects.
    fn add_term(&mut self, term: &Term, leading: Role) -> Option<usize> {
        let role = if term.role == leading { Role::Subject } else { term.role };
        if let Some(known) = self.terms.iter().position(|known| known.folded == term.folded) {
            self.terms[known].role = self.terms[known].role.max(role);
            return Some(known);
        }
        if role == Role::StopWord || self.terms.len() == MOST_TERMS {
            return None;
        }
        self.terms.push(Term { role, ..term.clone() });
        Some(self.terms.len() - 1)
    }
}

fn terms_of(text: &str) -> Vec<Term> {
    let is_all_caps = !text.chars().any(char::is_lowercase);
    let mut terms = Vec::new();
    for (at, run, script) in words::runs(text) {
        match script {
            Script::Spaced if let sign @ ("++" | "#") = words::sign_after(run, &text[at + run.len()..]) => {
                terms.push(Term::new(&[run, sign].concat(), script, Role::Subject));
            }
            Script::Spaced => {
                let word = run.to_lowercase();
                // "US" and "IT" are no pronouns, and the "won" of "won't" is no verb.
                let is_acronym = run.len() > 1
                    && !is_all_caps
                    && run.chars().all(char::is_uppercase)
                    && !["AND", "OR", "NOT"].contains(&run);
                let is_negated = ["'t", "’t"].iter().any(|ending| text[at + run.len()..].starts_with(ending));
                let role = match word.as_str() {
                    word if lexicon::is_stop_word(word) && is_acronym => Role::Subject,
                    word if lexicon::is_stop_word(word) || is_negated => Role::StopWord,
                    word if lexicon::is_framing(word) => Role::Minor,
                    word if lexicon::is_commonplace(word) => Role::Commonplace,
                    _ => Role::Subject,
                };
                let starts_sentence =
                    text[..at].trim_end().chars().next_back().is_none_or(|last| ".!?:".contains(last));
                let is_capitalised = run.starts_with(char::is_uppercase) && !starts_sentence && !is_all_caps;
                terms.push(Term { is_capitalised, ..Term::new(run, script, role) });
            }
            Script::Han => terms.extend(han_terms(run)),
            // Mostly particles and endings.
            Script::Hiragana => terms.extend(pairs(run).map(|pair| Term::new(pair, script, Role::Minor))),
            Script::Emoji => terms.extend(singles(run).map(|emoji| Term::new(emoji, script, Role::StopWord))),
            _ => terms.extend(pairs(run).map(|pair| Term::new(pair, script, Role::Subject))),
        }
    }
    terms
}

/// Most words have two characters. One of a single character counts most where it stands alone.
fn han_terms(run: &str) -> Vec<Term> {
    let term = |text, role| Term::new(text, Script::Han, role);
    let mut terms = Vec::from_iter(pairs(run).map(|pair| match pair.matches(lexicon::is_chinese_stop_word).count() {
        0 => term(pair, Role::Subject),
        1 if pair.chars().count() > 1 => term(pair, Role::Minor),
        _ => term(pair, Role::StopWord),
    }));
    for part in run.split(lexicon::is_chinese_stop_word) {
        let role = if part.chars().count() == 1 { Role::Subject } else { Role::Minor };
        terms.extend(singles(part).map(|single| term(single, role)));
    }
    terms
}

fn singles(run: &str) -> impl Iterator<Item = &str> {
    run.split_inclusive(|_| true)
}

/// Each two neighbouring characters, or the only one.
fn pairs(run: &str) -> impl Iterator<Item = &str> {
    let starts = run.char_indices().map(|(at, _)| at);
    let ends = starts.clone().skip(2).chain([run.len()]);
    starts.zip(ends).map(|(start, end)| &run[start..end])
}

fn phrases_of(text: &str) -> Vec<Phrase> {
    let trim = |text: &str| text.trim_matches(|character| Script::of(character) == Script::Gap).to_owned();
    let whole = trim(text);
    let is_compound = |chunk: &String| {
        let is_contraction = chunk.contains(['\'', '’']);
        *chunk != whole
            && !is_contraction
            && !words::is_beyond_index(chunk)
            && (2..=PHRASE_WORDS).contains(&words::runs(chunk).count())
    };
    let compounds = text.split_whitespace().map(trim).filter(is_compound).take(PHRASE_WORDS);
    let mut phrases = Vec::from_iter(compounds.map(|text| Phrase { text, is_whole: false }));
    if (1..=PHRASE_WORDS).contains(&words::runs(&whole).count()) {
        phrases.push(Phrase { text: whole, is_whole: true });
    }
    phrases
}
