//! The rare tokens of a question: codes and names. A model takes `INV-0457` for `INV-0475`, so the words decide.

use std::sync::Arc;

use rusqlite::Result;

use super::index::quoted;
use super::lookup::Lookup;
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

/// Whether a token is made for machines: `K2`, `7340`, `parse_config`, `getUser`, `billing/refunds`.
fn is_code(token: &str) -> bool {
    let is_date_or_count = |word: &str| {
        let is_count = word.len() < 3 && word.bytes().all(|byte| byte.is_ascii_digit());
        is_count || period::year(word).is_some() || period::day(word).is_some()
    };
    let has_number = words::runs(token).any(|(_, word, _)| word.contains(char::is_numeric) && !is_date_or_count(word));
    // `ADR-11` and `v1.2` are codes, and `3-day` is not.
    let ends_in_number = token.starts_with(char::is_alphabetic) && token.ends_with(char::is_numeric);
    let is_camel_case = token.starts_with(char::is_lowercase) && words::camel_case_parts(token).len() > 1;
    has_number || ends_in_number || is_camel_case || (token.len() > 4 && token.contains(['_', '/', '.', '@', ':']))
}

impl Lookup<'_> {
    /// `postings` are those of the question's terms.
    pub(super) fn rare_tokens(&self, postings: &[Arc<Postings>], model: &Model) -> Result<Vec<RareToken>> {
        let most_code_rows = MOST_CODE_ROWS.max(self.scope.row_count / CODE_ONE_IN) as usize;
        let (mut tokens, mut codes) = (Vec::new(), Vec::new());
        let compounds = self.question.phrases.iter().map(|phrase| &phrase.text);
        for text in compounds.filter(|text| !text.contains(' ') && words::runs(text).count() > 1 && is_code(text)) {
            let (mut rows, folded) = (self.index.matching(&quoted(text))?, words::fold(text));
            rows.include(&self.in_identifiers_and_labels(&folded)?);
            codes.push(text);
            if (1..=most_code_rows).contains(&rows.rows().len()) {
                tokens.push(RareToken { folded, rows, is_code: true });
            }
        }
        let is_part_of_code =
            |term: &Term| codes.iter().any(|code| words::runs(code).any(|(_, word, _)| word == term.text));
        let terms = self.question.terms.iter().zip(postings);
        for (term, postings) in terms.filter(|(term, _)| term.role == Role::Subject && !is_part_of_code(term)) {
            let exact = postings.rows().iter().filter(|&&(_, count)| count >= 1.0).copied();
            let rows = Postings::tally(exact.take(most_code_rows + 1).collect());
            let is_code = is_code(&term.text) || words::has_sign(&term.text);
            let is_rare = (1..=if is_code { most_code_rows } else { MOST_NAME_ROWS }).contains(&rows.rows().len());
            if is_rare && (is_code || is_name(term, model)) {
                tokens.push(RareToken { folded: term.folded.clone(), rows, is_code });
            }
        }
        Ok(tokens)
    }
}

fn is_name(term: &Term, model: &Model) -> bool {
    let is_time =
        period::is_month(&term.text) || lexicon::is_weekday(&term.folded) || term.text.starts_with(char::is_numeric);
    !is_time && !term.is_beyond_index && (term.is_capitalised || model.is_unfamiliar(&term.text))
}

#[cfg(test)]
mod tests {
    #[test]
    fn codes_are_told_from_words_dates_and_counts() {
        for code in ["K2", "7340", "INV-2026-0457", "ADR-11", "parse_config", "getUser", "billing/refunds", "v1.2"] {
            assert!(super::is_code(code), "{code}");
        }
        for word in ["sign-off", "2025", "21st", "12", "3-day", "e.g", "Monday", "2025-05-03"] {
            assert!(!super::is_code(word), "{word}");
        }
    }
}
