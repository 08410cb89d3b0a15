//! Reads the tool calls in the JavaScript of Codex's `exec` tool, without running it.

use serde::{Deserialize, Serialize};

use crate::agents::tools::{PATCH, patched_files};
use crate::agents::{PlanChange, Step, StepState};

/// What the literals of a script show. What it computes stays unknown.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Script {
    pub(crate) commands: Vec<String>,
    /// The handles of the processes that it waits for.
    pub(super) polls: Vec<String>,
    pub(super) patched: Vec<String>,
    pub(super) plan: Option<PlanChange>,
}

impl Script {
    pub(crate) fn read(source: &str) -> Self {
        let (mut script, mut rest) = (Self::default(), source);
        let (mut previous, mut key) = (String::new(), String::new());
        let (mut texts, mut states) = (Vec::new(), Vec::new());
        while let Some(first) = rest.chars().next() {
            let word = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
            let (token, is_text);
            (token, is_text, rest) = match first {
                '"' | '\'' | '`' => {
                    let (text, rest) = literal(&rest[1..], first);
                    (text, true, rest)
                }
                _ if word > 0 => (rest[..word].to_owned(), false, &rest[word..]),
                _ if rest.starts_with("//") => {
                    rest = rest.split_once('\n').map_or("", |(_, rest)| rest);
                    continue;
                }
                _ => {
                    if !first.is_whitespace() {
                        key = if matches!(first, ':' | '=') { std::mem::take(&mut previous) } else { String::new() };
                    }
                    rest = &rest[first.len_utf8()..];
                    continue;
                }
            };
            match std::mem::take(&mut key).as_str() {
                _ if token.contains(PATCH) => script.patched.extend(patched_files(&token)),
                "cmd" | "command" if is_text => script.commands.push(token),
                "session_id" => script.polls.push(token),
                "step" if is_text => texts.push(token),
                "status" if is_text => states.push(StepState::named(&token)),
                _ => previous = token,
            }
        }
        if source.contains("update_plan") && !texts.is_empty() && texts.len() == states.len() {
            let steps = texts.into_iter().zip(states).map(|(text, state)| Step { id: String::new(), text, state });
            script.plan = Some(PlanChange { replaces: true, steps: steps.collect() });
        }
        script
    }
}

/// The text of a string whose opening quote has been read, and what follows it.
fn literal(source: &str, quote: char) -> (String, &str) {
    let (mut text, mut rest) = (String::new(), source);
    while let Some(at) = memchr::memchr2(quote as u8, b'\\', rest.as_bytes()) {
        text.push_str(&rest[..at]);
        let after = &rest[at + 1..];
        if !rest[at..].starts_with('\\') {
            return (text, after);
        }
        let (character, after) = unescape(after);
        text.extend(character);
        rest = after;
    }
    (text + rest, "")
}

/// The character that a backslash before `source` stands for, and what follows it.
fn unescape(source: &str) -> (Option<char>, &str) {
    let mut characters = source.chars();
    let (letter, rest) = (characters.next(), characters.as_str());
    let coded = match letter {
        Some('x') => hex(rest, 2),
        Some('u') => code_point(rest),
        Some('\n') => return (None, rest),
        _ => {
            let control = "0bfnrtv".chars().zip("\0\x08\x0c\n\r\t\x0b".chars()).find(|&(name, _)| Some(name) == letter);
            return (control.map_or(letter, |(_, control)| Some(control)), rest);
        }
    };
    let (code, rest) = coded.unwrap_or((u32::MAX, rest));
    (Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)), rest)
}

fn hex(text: &str, digits: usize) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at_checked(digits)?;
    Some((u32::from_str_radix(digits, 16).ok()?, rest))
}

/// What follows `\u`: digits in braces, four digits, or the two halves of a surrogate pair.
fn code_point(text: &str) -> Option<(u32, &str)> {
    if let Some(inside) = text.strip_prefix('{') {
        let (code, rest) = hex(inside, inside.bytes().take_while(u8::is_ascii_hexdigit).count())?;
        return Some((code, rest.strip_prefix('}')?));
    }
    let (high, rest) = hex(text, 4)?;
    match (high, rest.strip_prefix("\\u").and_then(|low| hex(low, 4))) {
        (0xD800..0xDC00, Some((low @ 0xDC00..0xE000, rest))) => {
            Some((0x10000 + ((high - 0xD800) << 10) + low - 0xDC00, rest))
        }
        _ => Some((high, rest)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_escape_of_javascript_is_read() {
        let script = Script::read("run({cmd: 'a\\b\\f\\v\\0\\x41\\u{1F600}\\ud83d\\ude00\\u00e9\\'\\\n\\ud83dz'})");
        assert_eq!(script.commands, ["a\x08\x0c\x0b\0A😀😀é'\u{fffd}z"]);
    }
}
