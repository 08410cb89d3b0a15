//! Values in a table or a CSV file, in a column whose header names a secret.

use super::named::{Name, ORDINARY, classify};
use super::pattern::{among, pattern, tail};
use super::value::{Likeness, likeness};
use super::{Secret, is_placeholder, is_random};

/// How much of a header is searched for each row that does not fit it. This keeps the scan linear.
const MOST_COLUMNS: usize = 200;

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let keyword = pattern!(r"(?i)pass|pw|secret|token|key|cred");
    if !keyword.is_match(text) {
        return;
    }
    for delimiter in ['|', ',', ';', '\t'] {
        let (mut header, mut lists_users) = (Vec::new(), false);
        for line in text.lines().filter(|line| !pattern!(r"\A[ |:+]*-[-|:+ ]*\z").is_match(line)) {
            if !line.contains(delimiter) || header.is_empty() && !keyword.is_match(line) {
                header.clear();
                continue;
            }
            let row = cells(line, delimiter);
            let secrets = secrets_in(&row, &header, lists_users && (delimiter == '|' || !line.contains(' ')));
            found.extend(secrets.into_iter().map(|(cell, name)| {
                let start = cell.as_ptr().addr() - text.as_ptr().addr();
                Secret { range: start..start + cell.len(), kind: name.kind() }
            }));
            let names = Vec::from_iter(row.iter().map(|cell| column_name(cell)));
            if row.len() == header.len() {
                header.iter_mut().zip(names).for_each(|(known, name)| *known = known.or(name));
            } else if names.iter().any(Option::is_some) {
                header = names;
                lists_users = row.iter().any(|cell| among(&cell.to_lowercase(), "user username login email account"));
            } else if row.len() > header.len() {
                header.clear();
            }
        }
    }
}

fn cells(line: &str, delimiter: char) -> Vec<&str> {
    // A quote without its partner opens nothing.
    let (has_pairs, mut is_quoted) = (line.matches('"').count().is_multiple_of(2), false);
    let cells = line.split(|letter| {
        is_quoted ^= has_pairs && letter == '"';
        letter == delimiter && !is_quoted
    });
    cells.map(|cell| cell.trim().trim_matches(['"', '\'', '`', '*'])).collect()
}

fn column_name(cell: &str) -> Option<Name> {
    let name = if cell.eq_ignore_ascii_case("pass") { "password" } else { tail(cell, 40) };
    classify(name).filter(|name| *name != Name::Suggestive)
}

/// `takes_words` is for a list of accounts, where a plain word is a password too.
fn secrets_in<'t>(row: &[&'t str], header: &[Option<Name>], takes_words: bool) -> Vec<(&'t str, Name)> {
    let first_word = |cell: &'t str| cell.split_whitespace().next().unwrap_or(cell).trim_end_matches(['.', ',', ';']);
    let is_secret = |&(cell, name): &(&'t str, Name)| {
        let word = first_word(cell);
        let is_word = takes_words && word == cell && word.len() >= 4 && !among(&word.to_lowercase(), ORDINARY);
        let is_weak = name == Name::Password && (is_word || likeness(word) == Likeness::Possible);
        !is_placeholder(word) && (is_weak || likeness(word) >= Likeness::Likely || is_random(word))
    };
    let named = row.iter().zip(header).filter_map(|(cell, name)| Some((*cell, (*name)?)));
    let mut secrets = Vec::from_iter(named.filter(|_| row.len() == header.len()).filter(is_secret));
    // Other text on the first or last line shifts the columns, so only a value's form can tell.
    if let Some(name) = header.iter().take(MOST_COLUMNS).find_map(|name| *name).filter(|_| secrets.is_empty()) {
        let words = row.iter().map(|cell| first_word(cell));
        secrets.extend(words.filter(|word| likeness(word) == Likeness::Strong).map(|word| (word, name)));
    }
    secrets
}
