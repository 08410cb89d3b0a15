//! Reads Copilot's events. A rewind cuts the file, so every line counts.

use serde::{Deserialize, Serialize};

use super::todos;
use crate::Finding;
use crate::agents::node::{Keep, Node};
use crate::agents::tools::{Action, Calls, Recent, number_after};
use crate::agents::{Adapter, Agent, Ending, Event, Omission, Out, Tool, injected};
use crate::redact::pattern::{group, pattern};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Copilot {
    calls: Calls,
    /// The files that each open call of a subagent edits.
    subagent_edits: Recent<Vec<String>>,
    /// The open calls that may change the plan.
    planning: Recent<()>,
}

impl Adapter for Copilot {
    fn keep(key: &str) -> Keep {
        match key {
            "arguments" => Keep::Everything,
            "reasoningText" | "reasoningOpaque" | "attachments" | "toolRequests" => Keep::Source,
            "type"
            | "timestamp"
            | "agentId"
            | "data"
            | "content"
            | "source"
            | "delivery"
            | "phase"
            | "isAutopilotContinuation"
            | "toolCallId"
            | "parentToolCallId"
            | "toolName"
            | "success"
            | "result"
            | "error"
            | "message"
            | "shellExecution"
            | "exitCode"
            | "shellId"
            | "kind"
            | "summary"
            | "summaryContent"
            | "output"
            | "additionalContext"
            | "context"
            | "branch" => Keep::Chosen,
            _ => Keep::Nothing,
        }
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        let (kind, data) = (record["type"].text(), &record["data"]);
        if record["agentId"].exists() || data["parentToolCallId"].exists() {
            self.subagent_event(kind, data, out);
            return Ok(());
        }
        if matches!(kind, "user.message" | "assistant.message" | "tool.execution_start" | "tool.execution_complete") {
            out.set_time(record["timestamp"].text());
        }
        match kind {
            "user.message" => prompt(data, out),
            "assistant.message" => reply(data, out),
            "tool.execution_start" => self.call(data, out),
            "tool.execution_complete" => self.result(data, out),
            "session.task_complete" => out.reply(data["summary"].text(), !matches!(data["success"], Node::Bool(false))),
            "session.compaction_complete" if data["summaryContent"].exists() => {
                out.emit(Event::Summary(data["summaryContent"].text()));
            }
            "assistant.reasoning" => out.omit(Omission::Reasoning),
            "system.message" => out.omit(Omission::Instructions),
            _ => self.bookkeeping(kind, data, out),
        }
        Ok(())
    }
}

fn has_items(list: &Node<'_>) -> bool {
    !list.text().trim_matches(|c: char| c == '[' || c == ']' || c.is_whitespace()).is_empty() && list.text() != "null"
}

fn prompt(data: &Node<'_>, out: &mut Out<'_>) {
    if !matches!(data["source"].text(), "" | "user") || data["isAutopilotContinuation"].is_true() {
        return out.omit(Omission::Instructions);
    }
    if has_items(&data["attachments"]) {
        out.omit(Omission::Image);
    }
    injected::user_message(data["content"].text(), data["delivery"].text() == "steering", out);
}

fn reply(data: &Node<'_>, out: &mut Out<'_>) {
    if data.any(&["reasoningText", "reasoningOpaque"]).exists() {
        out.omit(Omission::Reasoning);
    }
    match data["phase"].text() {
        "thinking" => out.omit(Omission::Reasoning),
        phase => out.reply(data["content"].text(), phase != "commentary" && !has_items(&data["toolRequests"])),
    }
}

/// One tool of older versions both shows and edits files.
fn tool_name<'n>(call: &'n Node<'_>) -> &'n str {
    match call["toolName"].text() {
        "str_replace_editor" => call["arguments"]["command"].text(),
        name => name,
    }
}

/// A command's output, its end and the handle of its shell. The client calls a command that has failed a success.
fn command_result(text: &str, code: Option<i64>) -> (&str, Ending, &str) {
    let (before, last_line) = text.trim_end().rsplit_once('\n').unwrap_or(("", text.trim_end()));
    if !(last_line.starts_with('<') && last_line.ends_with('>')) {
        return (text, code.map_or(Ending::Returned, Ending::Exit), "");
    }
    let handle = group(pattern!(r"(?:shellId|sessionId|with id): ([\w.-]*\w)"), last_line);
    match (code.or_else(|| number_after(last_line, "exit code")), handle) {
        (Some(code), _) => (before, Ending::Exit(code), ""),
        (None, Some(handle)) => (text, Ending::Running, handle),
        (None, None) => (text, Ending::Returned, ""),
    }
}

impl Copilot {
    fn call(&mut self, data: &Node<'_>, out: &mut Out<'_>) {
        let (id, tool) = (data["toolCallId"].text(), tool_name(data));
        if tool == "sql" && todos::may_change(data["arguments"]["query"].text()) {
            self.planning.put(id, ());
        }
        self.calls.call(id, tool, &data["arguments"], out);
    }

    fn result(&mut self, data: &Node<'_>, out: &mut Out<'_>) {
        let id = data["toolCallId"].text();
        let (text, code) = (data["result"]["content"].text(), data["shellExecution"]["exitCode"].integer());
        if !data["success"].is_true() && code.is_none() {
            let (error, ending) = (&data["error"], self.calls.failure(id));
            let message = if error["message"].exists() { &error["message"] } else { error };
            return self.calls.result(id, message.text(), ending, "", out);
        }
        let (text, ending, handle) = match self.calls.action(id) {
            Some(Action::Command(_) | Action::Poll(_)) => command_result(text, code),
            Some(Action::Ask) => {
                let answer = ["User selected:", "User responded:"].iter().find_map(|start| text.strip_prefix(start));
                answer.inspect(|answer| out.emit(Event::Answered(answer.trim())));
                (text, Ending::Returned, "")
            }
            _ => (text, code.map_or(Ending::Returned, Ending::Exit), ""),
        };
        self.calls.result(id, text, ending, handle, out);
        // Only the plan as it is now can be had, which is right for the last change.
        if let Some(plan) = self.planning.take(id).and_then(|()| todos::read(&out.transcript.path)) {
            out.emit(Event::Planned(&plan));
        }
    }

    fn bookkeeping(&mut self, kind: &str, data: &Node<'_>, out: &mut Out<'_>) {
        match kind {
            "abort" | "session.error" => out.emit(Event::Interrupted),
            "hook.end" => injected::hook_context(data["output"]["additionalContext"].text(), out),
            "session.resume" | "session.context_changed" => {
                let branch = data["context"]["branch"].owned().or_else(|| data["branch"].owned());
                out.session.branch = branch.or(out.session.branch.take());
            }
            "system.notification" => {
                let (shell, code) = (data["kind"]["shellId"].text(), data["kind"]["exitCode"].integer());
                if let Some((run, code)) = self.calls.running.get(shell).zip(code) {
                    out.emit(Event::Ran { run, output: "", ending: Ending::Exit(code) });
                }
            }
            _ => {}
        }
        out.omit(Omission::Bookkeeping);
    }

    /// Subagents write into the same file. Only their edits count.
    fn subagent_event(&mut self, kind: &str, data: &Node<'_>, out: &mut Out<'_>) {
        let id = data["toolCallId"].text();
        if kind == "tool.execution_start"
            && let Action::Edit(paths) = Action::of(Tool::of(Agent::Copilot, tool_name(data)), &data["arguments"])
        {
            self.subagent_edits.put(id, paths);
        } else if kind == "tool.execution_complete" {
            let paths = self.subagent_edits.take(id).filter(|_| data["success"].is_true());
            paths.iter().flatten().for_each(|path| out.emit(Event::SubagentEdited(path)));
        }
        out.omit(Omission::Subagent);
    }
}
