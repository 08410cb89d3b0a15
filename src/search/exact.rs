//! The rare tokens of a question: codes and names. A model takes `INV-0457` for `INV-0475`, so the words decide.

use std::sync::Arc;

use rusqlite::Result;

use super::index::quoted;
use super::lookup::Lookup;
use super::period::Period;
use super::postings::Postings;
use super::question::{Role, Term};
use super::{lexicon, period, words};
use crate::models::Model;

/// A code in more rows than this, and than one row in `CODE_ONE_IN`, is an ordinary word.
const MOST_CODE_ROWS: u64 = 5;
const CODE_ONE_IN: u64 = 100;
const MOST_NAME_ROWS: usize = 3;

/// A token, and the few rows that have just that.
pub(super) struct RareToken {
    pub(super) folded: String,
    pub(super) rows: Postings,
    pub(super) is_code: bool,
}

impl RareToken {
    /// Whether a folded text has it only inside longer tokens, as `ERR_RESET_PEER` has `ERR_RESET`.
    pub(super) fn is_only_part_in(&self, text: &str) -> bool {
        fn goes_on(mut beyond: impl Iterator<Item = char>) -> bool {
            beyond.next().is_some_and(|next| {
                next.is_alphanumeric() || "-_./:@".contains(next) && beyond.next().is_some_and(char::is_alphanumeric)
            })
        }
        let is_part =
            |(at, token): (usize, &str)| goes_on(text[..at].chars().rev()) || goes_on(text[at + token.len()..].chars());
        text.contains(&self.folded) && text.match_indices(&self.folded).all(is_part)
    }
}

/// A code of a series, such as `SUP-31555`, whose number no row has.
pub(super) struct UnknownCode {
    pub(super) text: String,
    /// Folded, such as `sup-`.
    series: String,
}

impl UnknownCode {
    /// Whether a folded text has another code of the series. A model would take that for the answer.
    pub(super) fn has_sibling_in(&self, text: &str) -> bool {
        text.match_indices(&self.series).any(|(at, series)| {
            !text[..at].ends_with(char::is_alphanumeric) && text[at + series.len()..].starts_with(char::is_numeric)
        })
    }
}

/// What a question names exactly.
#[derive(Default)]
pub(super) struct Tokens {
    pub(super) rare: Vec<RareToken>,
    pub(super) unknown: Vec<UnknownCode>,
}

/// Whether a token is made for machines: `K2`, `7340`, `14.3`, `parse_config`, `getUser`, `billing/refunds`.
fn is_code(token: &str) -> bool {
    let is_date_or_count = |word: &str| {
        let is_count = word.len() < 3 && word.bytes().all(|byte| byte.is_ascii_digit());
        is_count || period::year(word).is_some() || period::day(word).is_some()
    };
    let numbers =
        Vec::from_iter(words::runs(token).map(|(_, word, _)| word).filter(|word| word.contains(char::is_numeric)));
    let has_number = numbers.len() > 1 || numbers.iter().any(|word| !is_date_or_count(word));
    // `ADR-11` and `v1.2` are codes, and `3-day` is not.
    let ends_in_number = token.starts_with(char::is_alphabetic) && token.ends_with(char::is_numeric);
    let is_camel_case = token.starts_with(char::is_lowercase) && words::camel_case_parts(token).len() > 1;
    has_number || ends_in_number || is_camel_case || (token.len() > 4 && token.contains(['_', '/', '.', '@', ':']))
}

impl Lookup<'_> {
    /// `postings` are those of the terms of `query`.
    pub(super) fn tokens(&self, query: &str, postings: &[Arc<Postings>], model: &Model) -> Result<Tokens> {
        let most_code_rows = MOST_CODE_ROWS.max(self.scope.row_count / CODE_ONE_IN) as usize;
        let is_rare = |rows: &Postings, is_code| {
            (1..=if is_code { most_code_rows } else { MOST_NAME_ROWS }).contains(&rows.rows().len())
        };
        let (mut tokens, mut codes, terms) = (Tokens::default(), Vec::new(), self.question.terms.iter().zip(postings));
        let compounds = self.question.phrases.iter().map(|phrase| &phrase.text);
        for text in compounds.filter(|text| !text.contains(' ') && words::runs(text).count() > 1) {
            let (mut rows, folded) = (self.index.matching(&quoted(text))?, words::fold(text));
            rows.include(&self.in_identifiers_and_labels(&folded)?);
            let is_code = is_code(text) || query.contains(&format!("--{text}"));
            codes.extend(is_code.then_some(text));
            let is_new_number = |(term, rows): (&Term, &Arc<Postings>)| {
                rows.is_empty() && term.text.len() > 2 && term.text.parse::<u64>().is_ok() && text.contains(&term.text)
            };
            if is_rare(&rows, is_code) {
                tokens.rare.push(RareToken { folded, rows, is_code });
            } else if let Some(digit @ 2..) = folded.find(char::is_numeric)
                && terms.clone().any(is_new_number)
            {
                tokens.unknown.push(UnknownCode { text: text.clone(), series: folded[..digit].to_owned() });
            }
        }
        let is_part_of_code =
            |term: &Term| codes.iter().any(|code| words::runs(code).any(|(_, word, _)| word == term.text));
        let has_date = Period::named_in(query).is_some();
        for (term, postings) in terms.filter(|(term, _)| term.role == Role::Subject && !is_part_of_code(term)) {
            let exact = postings.rows().iter().filter(|&&(_, count)| count >= 1.0).copied();
            let rows = Postings::tally(exact.take(most_code_rows + 1).collect());
            let is_code = is_code(&term.text) || words::has_sign(&term.text);
            if is_rare(&rows, is_code) && (is_code || is_name(term, has_date, model)) {
                tokens.rare.push(RareToken { folded: term.folded.clone(), rows, is_code });
            }
        }
        Ok(tokens)
    }
}

/// A short number may name something too, as in "ticket 88", unless it is part of a date.
fn is_name(term: &Term, has_date: bool, model: &Model) -> bool {
    if term.text.starts_with(char::is_numeric) {
        return !has_date && term.text.len() > 1;
    }
    let is_time = period::is_month(&term.text) || lexicon::is_weekday(&term.folded);
    !is_time && !term.is_beyond_index && (term.is_capitalised || model.is_unfamiliar(&term.text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_told_from_words_dates_and_counts() {
        let codes = "K2 7340 INV-2026-0457 ADR-11 parse_config getUser billing/refunds v1.2 14.3 2025-05-03";
        for code in codes.split(' ') {
            assert!(is_code(code), "{code}");
        }
        for word in ["sign-off", "2025", "21st", "12", "3-day", "e.g", "Monday"] {
            assert!(!is_code(word), "{word}");
        }
    }

    #[test]
    fn a_token_is_told_from_a_longer_one() {
        let token = RareToken { folded: "2.10".into(), rows: Postings::default(), is_code: true };
        for (text, is_part) in
            [("2.10.1", true), ("in 12.10", true), ("is 2.10.", false), ("2.10.1, (2.10)", false), ("", false)]
        {
            assert_eq!(token.is_only_part_in(text), is_part, "{text}");
        }
    }
}
