//! The four shapes that `hotmem-handoff-v1` forbids. They are part of the format, and never change.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

use super::Secret;
use super::pattern::{compile, pattern};

/// Letters that other implementations fold onto ASCII ones are included.
const NAME_CHARACTER: &str = r"(?:[\w.-]|ı|İ|ſ|(?u:\x{212a}))";
const SPACE: &str = r"(?u:[\s\x1c-\x1f])";
const NAME_CONTEXT: usize = 64;

/// Groups: the word, the rest of its name, the value. Then the value after `bearer`.
static ASSIGNMENTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let word = r"(?iu:ap[iıİ][_-]?key|secret|token|passw(?:or)?d|pwd)";
    let value = r#"(?u:[^\s\x1c-\x1f"'\[\]]){4,}"#;
    [
        format!(r#"({word})({NAME_CHARACTER}*)["']?{SPACE}*[=:]{SPACE}*["']?({value})"#),
        format!(r"\b(?i:bearer){SPACE}+((?:{NAME_CHARACTER}|[~+/=]){{8,}})"),
    ]
    .map(|shape| compile(&[shape]))
});

/// The prefixed credentials, which no string of a package may hold.
pub(super) fn credentials(text: &str) -> Vec<Secret> {
    let prefixed = pattern!(
        r"\b(?:ghp_[[:alnum:]]{20,}|github_pat_\w{20,}|sk-[[:alnum:]]{16,}|hotmem_sk_[[:alnum:]]{8,}|xox[baprs]-[[:alnum:]-]{10,}|AKIA[A-Z0-9]{16})\b"
    );
    prefixed.find_iter(text).map(|found| Secret { range: found.range(), kind: "prefixed_credential" }).collect()
}

/// Every value that any reading of the first two shapes would match.
pub(super) fn lookalikes(text: &str) -> Vec<Secret> {
    let values = ASSIGNMENTS.iter().flat_map(|shape| shape.captures_iter(text));
    let ranges = values.filter_map(|groups| groups.iter().last().flatten());
    ranges.map(|value| Secret { range: value.range(), kind: "lookalike" }).collect()
}

/// The first of the shapes that no string may hold.
pub(crate) fn in_any_string(text: &str) -> Option<&'static str> {
    let is_whole_word = |secret: &Secret| {
        let (before, after) = (&text[..secret.range.start], &text[secret.range.end..]);
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    };
    let has_key =
        || pattern!(r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.)*?-----END [A-Z ]*PRIVATE KEY-----").is_match(text);
    let prefixed = credentials(text).iter().any(is_whole_word).then_some("prefixed_credential");
    prefixed.or_else(|| has_key().then_some("private_key"))
}

/// The first of the further shapes that an entry's `text` and `summary` and the brief's `text` may not hold.
pub(crate) fn in_scanned_field(text: &str) -> Option<&'static str> {
    let [assignment, bearer] = &*ASSIGNMENTS;
    let is_near = |groups: regex_automata::util::captures::Captures| {
        let (Some(word), Some(rest)) = (groups.get_group(1), groups.get_group(2)) else { return false };
        let before = text[..word.start].bytes().rev().take(NAME_CONTEXT + 1);
        let length = before.take_while(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(byte)).count();
        length.max(rest.len()) <= NAME_CONTEXT
    };
    let starts_word = |found: regex_automata::Match| !text[..found.start()].ends_with(char::is_alphanumeric);
    let named = assignment.captures_iter(text).any(is_near).then_some("api_key");
    named.or_else(|| bearer.find_iter(text).any(starts_word).then_some("bearer_token"))
}
