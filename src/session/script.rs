//! Reads the tool calls in the JavaScript of Codex's `exec` tool, without running it.

use serde::{Deserialize, Serialize};

use super::tools::{PATCH, patched_files};
use super::{PlanChange, Step, StepState};

/// What the literals of a script show. What it computes stays unknown.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Script {
    pub(super) commands: Vec<String>,
    /// The handles of the processes that it waits for.
    pub(super) polls: Vec<String>,
    pub(super) patched: Vec<String>,
    pub(super) plan: Option<PlanChange>,
}

impl Script {
    pub(super) fn read(source: &str) -> Self {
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
        let mut after = rest[at + 1..].chars();
        if !rest[at..].starts_with('\\') {
            return (text, after.as_str());
        }
        match after.next() {
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some('r') => text.push('\r'),
            Some('u') => {
                let code = after.as_str().get(..4).and_then(|hex| u32::from_str_radix(hex, 16).ok());
                text.push(code.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER));
                after = after.as_str()[if code.is_some() { 4 } else { 0 }..].chars();
            }
            other => text.extend(other),
        }
        rest = after.as_str();
    }
    (text + rest, "")
}
