//! A query, as the terms and phrases to look for.

use unicode_normalization::UnicodeNormalization;

use super::lexicon;
use super::words::{self, Script};

const MOST_TERMS: usize = 64;
const MOST_BYTES: usize = 16 << 10;
/// The most words of a phrase.
const PHRASE_WORDS: usize = 12;

/// How much a term says of the question's subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Grammar,
    /// It helps to rank memories, and finds none by itself.
    Minor,
    /// It ranks as a subject does, and finds memories by itself only if it is much of the question.
    Commonplace,
    Subject,
}

/// A word, or one or two characters of an unspaced script.
#[derive(Clone, Debug)]
pub(crate) struct Term {
    /// As it was typed.
    pub(crate) text: String,
    pub(crate) folded: String,
    pub(crate) is_unspaced: bool,
    pub(crate) role: Role,
}

/// Words that belong together, such as `billing/refunds` or `ERR-4021`.
#[derive(Clone, Debug)]
pub(crate) struct Phrase {
    pub(crate) text: String,
    /// Whether it is all of the question.
    pub(crate) is_whole: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Question {
    /// In the order of the question, each once.
    pub(crate) terms: Vec<Term>,
    pub(crate) phrases: Vec<Phrase>,
    /// Neighbouring words as the one that code would make of them, with the terms that it stands for.
    pub(crate) joined: Vec<(String, Vec<usize>)>,
    /// Whether it has characters that the full-text index cannot find.
    pub(crate) is_beyond_index: bool,
    /// A question of nothing but grammar is looked for as it stands.
    pub(crate) is_quotation: bool,
}

impl Term {
    fn new(text: &str, script: Script, role: Role) -> Self {
        Self { text: text.to_owned(), folded: words::fold(text), is_unspaced: script.is_unspaced(), role }
    }
}

impl Question {
    /// The folded words in `fillers` count as grammar.
    pub(crate) fn new(query: &str, fillers: &[String]) -> Self {
        let query = &query[..query.floor_char_boundary(MOST_BYTES)];
        let text: String = query.replace('\0', " ").nfc().map(words::narrow).collect();
        let mut all = terms_of(&text);
        all.iter_mut().filter(|term| fillers.contains(&term.folded)).for_each(|term| term.role = Role::Grammar);
        let leading = all.iter().map(|term| term.role).max().unwrap_or(Role::Subject);

        let mut question = Self { is_quotation: leading == Role::Grammar, ..Self::default() };
        let numbers = Vec::from_iter(all.iter().map(|term| question.admit(term, leading)));
        question.is_beyond_index = question.terms.iter().any(|term| term.is_unspaced) || {
            query.chars().any(|character| character.is_alphanumeric() && words::narrow(character) != character)
        };
        question.phrases = phrases_of(&text);

        let lengths = [2].into_iter().chain((3..=5).filter(|&length| length == all.len()));
        for (terms, numbers) in lengths.flat_map(|length| all.windows(length).zip(numbers.windows(length))) {
            let is_whole = terms.len() == all.len();
            if terms.iter().all(|term| !term.is_unspaced && (is_whole || term.role != Role::Grammar)) {
                let word = terms.iter().map(|term| term.text.as_str()).collect();
                question.joined.push((word, numbers.iter().flatten().copied().collect()));
            }
        }
        question.joined.truncate(MOST_TERMS);
        question
    }

    /// The term's number, if it is worth looking for. Those of the `leading` role become the subject.
    fn admit(&mut self, term: &Term, leading: Role) -> Option<usize> {
        let role = if term.role == leading { Role::Subject } else { term.role };
        if let Some(known) = self.terms.iter().position(|known| known.folded == term.folded) {
            self.terms[known].role = self.terms[known].role.max(role);
            return Some(known);
        }
        (role != Role::Grammar && self.terms.len() < MOST_TERMS).then(|| {
            self.terms.push(Term { role, ..term.clone() });
            self.terms.len() - 1
        })
    }
}

fn terms_of(text: &str) -> Vec<Term> {
    let is_shouted = !text.chars().any(char::is_lowercase);
    let mut terms = Vec::new();
    for (at, run, script) in words::runs(text) {
        match script {
            Script::Spaced => {
                let word = run.to_lowercase();
                // "US" and "IT" are no pronouns, and the "won" of "won't" is no verb.
                let is_acronym = run.len() > 1 && !is_shouted && run.chars().all(char::is_uppercase);
                let is_negated = ["'t", "’t"].iter().any(|ending| text[at + run.len()..].starts_with(ending));
                let role = match lexicon::is_grammar(&word) {
                    true if is_acronym && !["AND", "OR", "NOT"].contains(&run) => Role::Subject,
                    true => Role::Grammar,
                    false if is_negated => Role::Grammar,
                    false if lexicon::is_framing(&word) => Role::Minor,
                    false if lexicon::is_commonplace(&word) => Role::Commonplace,
                    false => Role::Subject,
                };
                terms.push(Term::new(run, script, role));
            }
            Script::Han => terms.extend(han_terms(run)),
            // Mostly particles and endings.
            Script::Hiragana => terms.extend(pairs(run).map(|pair| Term::new(pair, script, Role::Minor))),
            Script::Emoji => terms.extend(singles(run).map(|emoji| Term::new(emoji, script, Role::Grammar))),
            _ => terms.extend(pairs(run).map(|pair| Term::new(pair, script, Role::Subject))),
        }
    }
    terms
}

/// Most words have two characters. One of a single character counts most where it stands alone.
fn han_terms(run: &str) -> Vec<Term> {
    let term = |text, role| Term::new(text, Script::Han, role);
    let mut terms = Vec::from_iter(pairs(run).map(|pair| match pair.matches(lexicon::is_chinese_grammar).count() {
        0 => term(pair, Role::Subject),
        1 if pair.chars().count() > 1 => term(pair, Role::Minor),
        _ => term(pair, Role::Grammar),
    }));
    for stretch in run.split(lexicon::is_chinese_grammar) {
        let role = if stretch.chars().count() == 1 { Role::Subject } else { Role::Minor };
        terms.extend(singles(stretch).map(|single| term(single, role)));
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
