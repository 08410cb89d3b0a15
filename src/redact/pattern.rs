//! Regular expressions that are compiled on first use.

use std::borrow::Cow;

use regex_automata::MatchKind;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

/// Classes and word boundaries are ASCII, which keeps every search on the fast engine.
pub(crate) fn compile(patterns: &[impl AsRef<str>]) -> Regex {
    build(patterns, MatchKind::LeftmostFirst)
}

/// For asking which of the patterns match. The usual kind of search stops at the first that does.
pub(super) fn compile_set(patterns: &[impl AsRef<str>]) -> Regex {
    build(patterns, MatchKind::All)
}

fn build(patterns: &[impl AsRef<str>], kind: MatchKind) -> Regex {
    Regex::builder()
        .syntax(syntax::Config::new().unicode(false).utf8(false).multi_line(true).crlf(true))
        .configure(Regex::config().match_kind(kind).utf8_empty(false).hybrid_cache_capacity(8 << 20))
        .build_many(patterns)
        .expect("the patterns are constants")
}

/// A `&'static Regex` that matches any of the patterns.
macro_rules! pattern {
    ($($pattern:expr),+ $(,)?) => {{
        static REGEX: std::sync::LazyLock<regex_automata::meta::Regex> =
            std::sync::LazyLock::new(|| $crate::redact::pattern::compile(&[$($pattern),+]));
        &*REGEX
    }};
}
pub(crate) use pattern;

/// The first group of the first match.
pub(crate) fn group<'t>(regex: &Regex, text: &'t str) -> Option<&'t str> {
    text.get(regex.captures_iter(text).next()?.get_group(1)?.range())
}

/// Whether `word` is one of the words of `list`, which are separated by single spaces.
pub(crate) fn among(word: &str, list: &str) -> bool {
    // The first test is vectorised, and nearly always the only one.
    !word.is_empty()
        && list.contains(word)
        && list.as_bytes().split(|&byte| byte == b' ').any(|known| known == word.as_bytes())
}

/// The text without a terminal's colour and cursor codes.
pub(crate) fn without_colour(text: &str) -> Cow<'_, str> {
    if !text.contains('\x1b') {
        return text.into();
    }
    let (mut plain, mut from) = (String::new(), 0);
    for code in pattern!(r"\x1b\[[\d;?]*[A-Za-z]").find_iter(text) {
        plain.push_str(&text[std::mem::replace(&mut from, code.end())..code.start()]);
    }
    (plain + &text[from..]).into()
}

/// At most the last `bytes` of a text.
pub(crate) fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// At most the first `bytes` of a text.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
