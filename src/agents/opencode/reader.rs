//! Reads OpenCode's messages. Version 1 gives each a `role` and its parts, and version 2 a `type` and its content.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::Finding;
use crate::agents::node::{Keep, Node};
use crate::agents::tools::Calls;
use crate::agents::{Adapter, Ending, Event, Omission, Out, document, injected};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct OpenCode {
    calls: Calls,
    /// The first message that the user has undone. It is deleted with the next prompt, as are all after it.
    first_undone: Option<String>,
    is_undone: bool,
    /// Whether the agent's last message asked for tools.
    is_in_turn: bool,
}

impl Adapter for OpenCode {
    fn keep(key: &str) -> Keep {
        match key {
            "input" => Keep::Everything,
            "info" | "messages" | "revert" | "messageID" | "id" | "role" | "type" | "time" | "created"
            | "completed" | "summary" | "finish" | "error" | "message" | "parts" | "content" | "text" | "synthetic"
            | "ignored" | "tool" | "name" | "callID" | "state" | "status" | "output" | "metadata" | "exit"
            | "outcome" => Keep::Chosen,
            _ => Keep::Nothing,
        }
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        let info = if record["info"].exists() { &record["info"] } else { record };
        if record[document::MESSAGES].exists() {
            self.first_undone = info["revert"]["messageID"].owned();
            out.omit(Omission::Bookkeeping);
            return Ok(());
        }
        self.is_undone |=
            self.first_undone.as_deref().is_some_and(|id| id == record["id"].text() || id == info["id"].text());
        if self.is_undone {
            out.omit(Omission::Rewound);
            return Ok(());
        }
        out.set_time(&super::time(&info["time"]["created"]).unwrap_or_default());
        let parts = if record["parts"].items().is_empty() { &info["content"] } else { &record["parts"] }.items();
        let kind = if info["role"].exists() { &info["role"] } else { &record["type"] };
        match kind.text() {
            "user" => self.user(info, parts, out),
            "assistant" if info["summary"].is_true() => summary(&joined_text(parts), out),
            "assistant" => self.assistant(info, parts, out),
            "compaction" => summary(info["summary"].text(), out),
            "idle" => {
                self.is_in_turn = false;
                if matches!(info["outcome"].text(), "failed" | "interrupted") {
                    out.emit(Event::Interrupted);
                }
                out.omit(Omission::Bookkeeping);
            }
            "synthetic" | "system" | "skill" | "shell" => out.omit(Omission::Instructions),
            _ => out.omit(Omission::Bookkeeping),
        }
        Ok(())
    }
}

fn is_said(part: &Node<'_>) -> bool {
    part["type"].text() == "text" && !part["synthetic"].is_true() && !part["ignored"].is_true()
}

fn joined_text(parts: &[Node<'_>]) -> String {
    Vec::from_iter(parts.iter().filter(|part| is_said(part)).map(|part| part["text"].text())).join("\n")
}

fn summary(text: &str, out: &mut Out<'_>) {
    if text.trim().is_empty() { out.omit(Omission::Bookkeeping) } else { out.emit(Event::Summary(text)) }
}

/// `opencode run` puts an argument with a space in quotes, and a backslash before each quote inside it.
fn unquoted(prompt: &str) -> Cow<'_, str> {
    let inside = prompt.trim_end().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match inside.filter(|inside| inside.contains(' ') && !inside.replace("\\\"", "").contains('"')) {
        Some(inside) => inside.replace("\\\"", "\"").into(),
        None => prompt.into(),
    }
}

impl OpenCode {
    fn user(&mut self, info: &Node<'_>, parts: &[Node<'_>], out: &mut Out<'_>) {
        for part in parts.iter().filter(|part| !is_said(part)) {
            out.omit(if part["type"].text() == "file" { Omission::Image } else { Omission::Instructions });
        }
        let text = info["text"].owned().unwrap_or_else(|| joined_text(parts));
        if !text.is_empty() {
            injected::user_message(&unquoted(&text), self.is_in_turn, out);
        }
    }

    fn assistant(&mut self, info: &Node<'_>, parts: &[Node<'_>], out: &mut Out<'_>) {
        // Early versions keep a whole turn in one message.
        let last = parts.iter().rposition(|part| is_said(part) || part["type"].text() == "tool");
        let has_ended = info["time"]["completed"].exists() && !info["error"].exists();
        let is_finished = has_ended && !matches!(info["finish"].text(), "tool-calls" | "length" | "error");
        self.is_in_turn = has_ended && info["finish"].text() == "tool-calls";
        for (index, part) in parts.iter().enumerate() {
            match part["type"].text() {
                "text" if is_said(part) => out.reply(part["text"].text(), is_finished && last == Some(index)),
                "tool" => self.call(part, out),
                "reasoning" => out.omit(Omission::Reasoning),
                _ => out.omit(Omission::Bookkeeping),
            }
        }
        if info["error"].exists() {
            out.emit(Event::Interrupted);
        }
    }

    /// A command is `completed` even if it has failed.
    fn call(&mut self, part: &Node<'_>, out: &mut Out<'_>) {
        let (id, state) = (part.any(&["callID", "id"]).text(), &part["state"]);
        self.calls.call(id, part.any(&["tool", "name"]).text(), &state["input"], out);
        let (metadata, error) = (&state["metadata"], &state["error"]);
        let has_exit_key = metadata.members().iter().any(|(key, _)| key == "exit");
        let ending = match (state["status"].text(), metadata["exit"].integer()) {
            ("completed" | "error", Some(code)) => Ending::Exit(code),
            ("completed", None) if metadata["status"].text() == "running" => Ending::Running,
            // A command that was killed has `null` there.
            ("completed", None) if has_exit_key => Ending::Cancelled,
            ("completed", None) => Ending::Returned,
            ("error", None) => {
                // A refusal ends the turn.
                self.is_in_turn &= !error.text().contains("rejected");
                self.calls.failure(id)
            }
            _ => return,
        };
        let said =
            if error["message"].exists() { &error["message"] } else { state.any(&["output", "content", "error"]) };
        let text = injected::text_of(said, out);
        self.calls.result(id, &text, ending, "", out);
    }
}
