//! The last tool calls of a turn, and what the session's commands delivered.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::conversation::{Kind, Message};
use super::push_bounded;
use crate::agents::{Ending, Place, Tool};
use crate::handoffs::checks::{failure_lines, reports_failure};
use crate::handoffs::contract::{Evidence, Statement};
use crate::redact;
use crate::redact::pattern::{group, head, pattern};

const MOST_STEPS: usize = 3;

/// A call and its result, not yet redacted.
#[derive(Debug, Serialize, Deserialize)]
struct Step {
    tool: String,
    call: String,
    source: String,
    result: Option<(Ending, String)>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Steps(VecDeque<Step>);

impl Steps {
    pub(super) fn call(&mut self, tool: &str, text: &str, place: &Place) {
        let step = Step { tool: tool.to_owned(), call: text.to_owned(), source: place.to_string(), result: None };
        push_bounded(&mut self.0, step, MOST_STEPS);
    }

    pub(super) fn result(&mut self, tool: &str, text: &str, ending: Ending) {
        if let Some(step) = self.0.iter_mut().find(|step| step.tool == tool && step.result.is_none()) {
            step.result = Some((ending, text.to_owned()));
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// Where the agent was cut off: its last call, and the last that failed.
    pub(super) fn messages(&self) -> Vec<Message> {
        let has_failed = |step: &Step| match &step.result {
            Some((Ending::Exit(1..) | Ending::Failed, _)) => true,
            Some((_, output)) => {
                matches!(Tool::named(&step.tool), Some(Tool::Shell | Tool::Poll)) && reports_failure(output)
            }
            None => false,
        };
        let failed = self.0.iter().rposition(has_failed);
        let shown = self.0.iter().enumerate().filter(|(at, _)| Some(*at) == failed || at + 1 == self.0.len());
        let message = |(_, step): (usize, &Step)| {
            let result = match &step.result {
                None => "no result yet".to_owned(),
                Some((Ending::Running, _)) => "still running".to_owned(),
                Some((_, output)) if has_failed(step) => failure_lines(output),
                Some(_) if matches!(Tool::named(&step.tool), Some(Tool::Editor | Tool::Patch)) => "done".to_owned(),
                Some((_, output)) => redact::within(output.trim(), 160),
            };
            let text = format!("{} {} → {result}", redact::within(&step.tool, 60), redact::within(&step.call, 200));
            Message { kind: Kind::Step, text, source: step.source.clone() }
        };
        shown.map(message).collect()
    }
}

/// The commits, pushes and pull requests of a command that has ended.
pub(super) fn deliveries(command: &str, output: &str, ending: Ending, place: &Place) -> Vec<Statement> {
    if !command.contains("git ") && !command.contains("gh pr ") {
        return Vec::new();
    }
    let (output, mut found) = (redact::redact(head(output, 20_000)), Vec::new());
    if command.contains("commit") {
        let commits = pattern!(r"^\[[^\]\n]+ [0-9a-f]{7,}\] .*").find_iter(&*output);
        found.extend(commits.filter_map(|commit| Some(format!("Committed {}", output.get(commit.range())?))));
    }
    if command.contains("gh pr create") && ending.is_success() {
        found.extend(group(pattern!(r"^(https://\S+/pull/\d+)"), &output).map(|address| format!("Opened {address}")));
    }
    let first_line = command.lines().next().unwrap_or_default();
    let has = |parts: &[&str]| parts.iter().any(|part| head(first_line, 400).contains(part));
    let is_untold = has(&["git push", "gh pr merge"]) || found.is_empty() && has(&["git commit", "gh pr create"]);
    if ending == Ending::Exit(0) && is_untold && !has(&["|", ";", "--dry-run"]) {
        found.push(format!("Ran {first_line}"));
    }
    found.into_iter().map(|text| Statement::new(text, Evidence::Command, place)).collect()
}

/// The branch that git says it has switched to.
pub(super) fn new_branch<'o>(command: &str, output: &'o str) -> Option<&'o str> {
    let switches = command.contains("git ") && (command.contains(" checkout ") || command.contains(" switch "));
    switches.then(|| group(pattern!(r"^Switched to (?:a new )?branch '([^'\n]+)'"), head(output, 20_000)))?
}
