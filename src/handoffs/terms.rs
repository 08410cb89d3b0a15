//! The words that tell what a text is about, by which two texts are compared.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

use crate::search::lexicon;
use crate::search::words::{self, Script};

/// Words are compared by their first letters, which stands in for stemming in any language.
const STEM_CHARS: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub(crate) key: u64,
    /// Whether it is a number, or part of a path or an identifier.
    pub(crate) is_name: bool,
}

pub(crate) fn of(text: &str) -> Vec<Term> {
    let mut terms = Vec::new();
    for (at, run, script) in words::runs(text) {
        match script {
            Script::Spaced => terms.extend(word(run, &text[..at], &text[at + run.len()..])),
            Script::Hiragana | Script::Emoji => {}
            _ => {
                let ends = run.char_indices().map(|(at, _)| at).skip(2).chain([run.len()]);
                let pairs = run.char_indices().zip(ends).map(|((start, _), end)| &run[start..end]);
                terms.extend(pairs.map(|pair| Term { key: xxh3_64(pair.as_bytes()), is_name: false }));
            }
        }
    }
    terms
}

fn word(word: &str, before: &str, after: &str) -> Option<Term> {
    let is_joined = |next: &[u8]| matches!(next, [b'`', ..] | [b'_' | b'/' | b'.' | b'-', b'0'..=b'z', ..]);
    let before = Vec::from_iter(before.bytes().rev().take(2));
    let has_digit = word.bytes().any(|byte| byte.is_ascii_digit());
    let is_compound = word.chars().skip(1).any(char::is_uppercase);
    let folded = words::fold(word);
    if lexicon::is_stop_word(&folded) || folded.len() < 2 && !has_digit {
        return None;
    }
    let stem = match folded.char_indices().nth(STEM_CHARS) {
        _ if has_digit || is_compound => &folded,
        Some((end, _)) => &folded[..end],
        None => &folded,
    };
    let is_name = has_digit || is_compound || is_joined(&before) || is_joined(after.as_bytes());
    Some(Term { key: xxh3_64(stem.strip_suffix('s').unwrap_or(stem).as_bytes()), is_name })
}

/// The distinct terms of some texts.
pub(crate) fn set<'t>(texts: impl IntoIterator<Item = &'t str>) -> HashSet<u64> {
    texts.into_iter().flat_map(of).map(|term| term.key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_meet_and_function_words_do_not_count() {
        let shared = |a, b| set([a]).intersection(&set([b])).count();
        assert_eq!(shared("Add rate limiting to the login", "the limiter for logins"), 2);
        assert_eq!(shared("what is it for", "it is for them"), 0);
        assert_eq!(shared("修复登录页面", "登录失败"), 1);
    }
}
