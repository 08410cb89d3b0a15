//! Tags as people write them.

use super::object;
use crate::format::json;

/// A JSON list, or a JSON string for [`split`].
pub(crate) fn of_json(value: &str) -> Vec<String> {
    match object::text(value) {
        Some(text) => split(&text, &[',']),
        None => json::items(value).filter_map(object::text).collect(),
    }
}

/// A text such as `a, b`, `["a", "b"]` or `#a #b`.
pub(crate) fn split(text: &str, separators: &[char]) -> Vec<String> {
    let text = text.trim();
    if text.starts_with('[') && json::check_text(text).is_ok() {
        return of_json(text);
    }
    let (is_list, has_hashes) = (text.starts_with('['), text.trim_start_matches('[').starts_with('#'));
    let is_mark = |character: char| is_list && "[]'\"".contains(character) || has_hashes && character == '#';
    let parts =
        text.split(|character: char| separators.contains(&character) || has_hashes && character.is_whitespace());
    parts.map(|tag| tag.trim().trim_matches(is_mark).to_owned()).filter(|tag| !tag.is_empty()).collect()
}
