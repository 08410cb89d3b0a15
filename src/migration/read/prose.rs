//! Front matter is mostly typed by people and models, who quote nothing. This quotes the values that
//! YAML would cut at a ` #`, or could not read.

use super::time;
use crate::format::json;

/// Keys whose value is a sentence, whatever it looks like.
const PROSE: [&str; 4] = ["description", "summary", "title", "name"];
/// Keys whose value is a fixed word, so that anything after a `#` is a comment.
const FIXED: [&str; 2] = ["type", "status"];

/// An unquoted value with its key. An item of a list has the key of that list.
pub(super) struct Value<'a> {
    key: &'a str,
    /// As it was written, with its further lines.
    pub(super) written: String,
}

impl Value<'_> {
    pub(super) fn is_prose(&self) -> bool {
        self.has_key(&PROSE)
    }

    fn has_key(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| key.eq_ignore_ascii_case(self.key))
    }

    /// On one line, without the lines that are only a comment.
    fn text(&self) -> String {
        let mut lines = self.written.lines().map(str::trim).filter(|line| !line.is_empty());
        Vec::from_iter(lines.next().into_iter().chain(lines.filter(|line| !is_comment(line)))).join(" ")
    }

    /// Whether YAML would drop words of it in silence, as a comment or as a tag.
    pub(super) fn would_be_cut(&self) -> bool {
        let text = self.text();
        if self.is_prose() && text.starts_with('!') && !text.starts_with("!!") {
            return true;
        }
        let starts_word = |at: &usize| *at == 0 || text[..*at].ends_with([' ', '\t']);
        let Some(at) = text.match_indices('#').map(|(at, _)| at).find(starts_word) else { return false };
        let before = text[..at].trim_end();
        let is_one_thing = !before.contains(' ') || self.has_key(&["tags"]);
        let has_comment =
            self.has_key(&FIXED) || time::parse(before).is_some() || is_one_thing && is_comment(&text[at..]);
        !text.starts_with(['"', '\'', '[', '{', '|', '>', '&', '*', '!']) && (self.is_prose() || !has_comment)
    }
}

/// A `#` with a space after it, unlike that of `#412` or `#ops`.
fn is_comment(text: &str) -> bool {
    text.starts_with('#') && !text.trim_start_matches('#').starts_with(|next: char| !next.is_whitespace())
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// The key of `key: value`, and what follows it.
fn split_key(text: &str) -> Option<(&str, &str)> {
    let is_end = |at: &usize| !text[at + 1..].starts_with(|next: char| !next.is_whitespace());
    let at = text.match_indices(':').map(|(at, _)| at).find(is_end)?;
    let key = &text[..at];
    let is_quoted = |quote| key.len() > 1 && key.starts_with(quote) && key.ends_with(quote);
    let is_plain = !key.starts_with(['"', '\'', '[', '{', '#', '?']) && !key.contains(" #");
    (is_plain || is_quoted('"') || is_quoted('\'')).then(|| (key, text[at + 1..].trim_start()))
}

/// `yaml` with quotes around each value that `is_text` picks.
pub(super) fn quoted(yaml: &str, is_text: impl Fn(&Value<'_>) -> bool) -> String {
    let (mut lines, mut result, mut key) = (yaml.split_inclusive('\n').peekable(), String::new(), "");
    while let Some(line) = lines.next() {
        let (mut rest, mut least_indent) = (line.trim_start(), indent(line));
        while let Some(item) = rest.strip_prefix('-').filter(|item| item.starts_with(char::is_whitespace)) {
            (rest, least_indent) = (item.trim_start(), line.len() - rest.len() + 1);
        }
        if let Some((own, value)) = split_key(rest) {
            (key, rest, least_indent) = (own, value, line.len() - rest.len() + 1);
        }
        let start = &line[..line.len() - rest.len()];
        // After an anchor or a tag alone, the value is on the next lines.
        let is_marker = rest.starts_with(['&', '!']) && !rest.trim_end().contains(' ');
        let has_more = lines.peek().is_some_and(|next| {
            indent(next) >= least_indent || next.trim_start().starts_with("- ") && !start.contains("- ")
        });
        let is_only_comment = rest.starts_with('#') && (start.trim().is_empty() || has_more);
        if rest.is_empty() || is_marker || is_only_comment || least_indent == 0 {
            result.push_str(line);
            continue;
        }
        let mut value = Value { key, written: rest.to_owned() };
        while let Some(more) = lines.next_if(|line| line.trim().is_empty() || indent(line) >= least_indent) {
            value.written.push_str(more);
        }
        let written = if is_text(&value) { format!("{}\n", json::quote(&value.text())) } else { value.written };
        result.extend([start, &written]);
    }
    result
}
