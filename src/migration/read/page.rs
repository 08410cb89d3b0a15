//! A Markdown file with YAML front matter.

use std::path::Path;

use super::prose::{self, Value};
use crate::format::yaml::{Problem, RepeatedKey};
use crate::format::{Schema, json, yaml};
use crate::{Error, Reason, Result, limits};

/// The key in front matter under which an export keeps what its format has no place for.
pub(crate) const OUR_KEY: &str = "hotmem";

/// The front matter and the body of a text whose lines end in LF.
pub(crate) fn split(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let mut lines = text.split_inclusive('\n');
    let start = lines.next().filter(|line| line.trim() == "---")?.len();
    let mut end = start;
    for line in lines {
        if line.trim() == "---" && !(line.starts_with([' ', '\t']) && has_plain_fence(&text[end..])) {
            return Some((&text[start..end], &text[end + line.len()..]));
        }
        end += line.len();
    }
    None
}

/// An indented fence is part of a block of text, if a plain one follows the indented lines.
fn has_plain_fence(text: &str) -> bool {
    let may_be_yaml = |line: &&str| line.is_empty() || line.starts_with([' ', '\t', '-']) || line.contains(':');
    text.lines().take(1000).take_while(may_be_yaml).any(|line| line.trim_end() == "---")
}

/// Front matter as a JSON object, or why it is none. Fails if it is past a limit.
pub(crate) fn front_matter(yaml: &str, schema: Schema, path: &Path) -> Result<Result<String, String>> {
    let too_large = |what: String| Err(Error::refuse(Reason::LimitExceeded, path, format!("the front matter {what}")));
    if yaml.len() > limits::FRONT_MATTER_BYTES {
        return too_large(format!("is larger than {} bytes", limits::FRONT_MATTER_BYTES));
    }
    match read_leniently(yaml, schema) {
        Ok(json) if json == "null" => Ok(Ok("{}".into())),
        Ok(json) if json.starts_with('{') => Ok(Ok(json)),
        Ok(_) => Ok(Err("the front matter is not a mapping".into())),
        Err(problem @ Problem::Syntax(_)) => Ok(Err(format!("the front matter {problem}"))),
        Err(problem) => too_large(problem.to_string()),
    }
}

/// Reads YAML in which prose needs no quotes.
fn read_leniently(text: &str, schema: Schema) -> Result<String, Problem> {
    let read = |text: &str| yaml::to_json(text, schema, RepeatedKey::LastWins);
    let is_invalid = |result: &Result<String, Problem>| matches!(result, Err(Problem::Syntax(_)));
    let uncut = read(&prose::quoted(text, |value| value.would_be_cut()));
    if !is_invalid(&uncut) {
        return uncut;
    }
    // OKF gives its other keys a meaning, which a guess could change.
    let is_broken = |value: &Value<'_>| {
        (schema == Schema::Json || value.is_prose()) && is_invalid(&read(&format!("k: {}", value.written)))
    };
    let repaired = read(&prose::quoted(text, |value| value.would_be_cut() || is_broken(value)));
    if is_invalid(&repaired) { read(text) } else { repaired }
}

/// The exact text that an export noted because the body cannot hold it, unless the body was
/// edited since. `as_body` is what reading makes of a text.
pub(crate) fn exact_text(front: &str, body: String, as_body: fn(&str) -> String) -> String {
    let noted = json::member(front, OUR_KEY).and_then(|ours| json::string(json::member(ours, "text")?));
    noted.filter(|noted| as_body(noted) == body).map_or(body, Into::into)
}
