//! Untrusted text as part of a line of a brief.

use crate::agents::BRIEF_END;
use crate::handoffs::contract::{Evidence, Statement};
use crate::redact;

/// On one line, so that it can pose as no heading, and without control characters.
pub(crate) fn one_line(text: &str, bytes: usize) -> String {
    let is_gap =
        |c: char| c.is_whitespace() || c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let line = Vec::from_iter(text.split(is_gap).filter(|word| !word.is_empty())).join(" ");
    redact::cut(&line.replace(BRIEF_END, "…").replace("</", "<\\/"), bytes).into_owned()
}

pub(crate) fn quoted(text: &str, bytes: usize) -> String {
    format!("“{}”", one_line(text, bytes).replace(['“', '”'], "\""))
}

pub(super) fn source(source: &str) -> String {
    one_line(source, 40)
}

pub(super) fn cited(statement: &Statement, bytes: usize) -> String {
    let backing = match statement.evidence {
        Evidence::AgentClaim => "claim",
        Evidence::Command => "command",
        Evidence::Repository => "repository",
        Evidence::Tool => "tool",
        Evidence::UserConfirmation => "user",
    };
    format!("{} [{backing}, source: {}]", quoted(&statement.text, bytes), source(&statement.source))
}
