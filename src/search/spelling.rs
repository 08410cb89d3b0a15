//! Which words of the index a typed word may stand for, and how strongly.

use super::{lexicon, words};

/// Another form of the same word, or the same words joined or split.
pub(super) const FORM: f32 = 0.8;
/// A longer word that begins with the typed one, or one with another ending.
const RELATED: f32 = 0.4;
/// A swapped, dropped or doubled letter. These seldom make a real word, which a wrong letter often does.
const TYPO: f32 = 0.6;
const WRONG_LETTER: f32 = 0.4;
const TWO_TYPOS: f32 = 0.3;

/// The part of a stem that every word with that stem begins with. The stemmer may rewrite its last letter.
pub(super) fn root(stem: &str) -> &str {
    stem.strip_suffix(['e', 'i', 'l']).filter(|root| root.len() > 1).unwrap_or(stem)
}

/// The lowercase ASCII words one typo away from `word`, and its long beginnings, each group with its strength.
pub(super) fn near_words(word: &str) -> [(Vec<String>, f32); 2] {
    let (mut typos, mut wrong) = (Vec::new(), Vec::new());
    // A number that is slightly off is another number.
    let length = if word.bytes().all(|byte| byte.is_ascii_lowercase()) { word.len() } else { 0 };
    let length = if (4..=24).contains(&length) { length } else { 0 };
    for (before, after) in (0..length).map(|at| word.split_at(at)) {
        let (letter, rest) = after.split_at(1);
        if let Some((next, rest)) = rest.split_at_checked(1) {
            typos.push(format!("{before}{next}{letter}{rest}"));
        }
        // A short word is one edit away from too many others, above all in its first letter.
        if length >= if before.is_empty() { 7 } else { 5 } {
            typos.push(format!("{before}{rest}"));
            typos.extend(('a'..='z').map(|missing| format!("{before}{missing}{after}")));
            wrong.extend(('a'..='z').map(|right| format!("{before}{right}{rest}")));
        } else if !rest.is_empty() {
            typos.push(format!("{before}{letter}{after}"));
        }
    }
    if length >= 8 {
        wrong.extend((6..length).rev().take(4).map(|end| word[..end].to_owned()));
    }
    [(typos, TYPO), (wrong, WRONG_LETTER)].map(|(mut words, strength)| {
        words.retain(|near| near.len() > 7 || !lexicon::is_stop_word(near));
        (words, strength)
    })
}

/// The prefix of the index's terms that may be related to `stem`. `is_known` if the index has the word itself.
pub(super) fn related_prefix(stem: &str, is_known: bool) -> Option<&str> {
    let length = stem.chars().count();
    let first = |count| &stem[..stem.char_indices().nth(count).map_or(stem.len(), |(at, _)| at)];
    match (stem.is_ascii(), is_known) {
        _ if stem.contains(|character: char| !character.is_alphabetic()) => None,
        (true, false) if length >= 8 => Some(first(2)),
        (true, true) => (length >= 5).then_some(stem),
        (true, false) => (length >= 4).then_some(stem),
        (false, true) => (length >= 4).then(|| first(shared_by_forms(length))),
        (false, false) => (length >= 4).then(|| first(2)),
    }
}

/// How many letters the forms of a word share. The stemmer knows only English, so this serves other languages.
fn shared_by_forms(length: usize) -> usize {
    (length - length / 4).max(3)
}

/// How strongly `term`, which starts with the [`related_prefix`] of `stem`, stands for it.
pub(super) fn similarity(stem: &str, term: &str, is_known: bool) -> Option<f32> {
    let [length, other] = [stem, term].map(|word| word.chars().count());
    let shared = stem.chars().zip(term.chars()).take_while(|(a, b)| a == b).count();
    let is_within = |typos| !is_known && length.abs_diff(other) <= typos && strsim::osa_distance(stem, term) <= typos;
    if !stem.is_ascii() && shared >= shared_by_forms(length) && other <= shared + 3 {
        Some(TYPO)
    } else if shared == length {
        Some(RELATED)
    } else if !stem.is_ascii() && length >= 5 && is_within(1) {
        Some(WRONG_LETTER)
    } else {
        (length >= 8 && is_within(2)).then_some(TWO_TYPOS)
    }
}

/// How strongly a word of a text that the index does not hold stands for a typed one. Each comes with its stem.
pub(super) fn form((typed, stem): (&str, &str), (word, its_stem): (&str, &str)) -> Option<f32> {
    let length = stem.chars().count();
    if word == typed {
        Some(1.0)
    } else if words::is_indic(typed) && words::without_last_vowels(word) == stem {
        Some(FORM)
    } else if words::is_indic(typed) {
        // These languages join endings to their words.
        (length >= 3 && word.starts_with(stem)).then_some(RELATED)
    } else if its_stem == stem && !words::has_sign(word) {
        Some(1.0)
    } else {
        (length >= 5 && stem.chars().all(char::is_alphabetic) && word.starts_with(stem)).then_some(RELATED)
    }
}
