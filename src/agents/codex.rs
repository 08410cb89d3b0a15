//! Codex's rollout files: flat, in envelopes, or paginated.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::injected::{self, element};
use super::node::{Keep, Node};
use super::rollout_calls::RolloutCalls;
use super::{Adapter, Event, Omission, Out, Place};
use crate::Finding;
use crate::redact::pattern::head;

/// A message is recorded as the model saw it and, in most layouts, as the person saw it.
/// The second is cleaner, so the first is held back until it is clear that it has no twin.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Codex {
    calls: RolloutCalls,
    held_prompts: Vec<(Place, String)>,
    held_reply: Option<(Place, String, bool)>,
    has_prompt_events: bool,
    /// The start of the last reply that the person saw.
    shown_reply: String,
    /// Whether the agent is at work on a prompt, in a layout that marks turns.
    is_in_turn: bool,
    is_answering: bool,
    /// Whether only the end of the turn can show that its last reply was the closing one.
    awaits_turn_end: bool,
    /// Where each turn that still counts began.
    turns: Vec<u64>,
    rolled_back: Vec<Range<u64>>,
}

impl Adapter for Codex {
    fn keep(key: &str) -> Keep {
        match key {
            "aggregated_output" => Keep::Source,
            "changes" | "action" | "arguments" => Keep::Everything,
            "type" | "timestamp" | "payload" | "item" | "id" | "call_id" | "name" | "role" | "content" | "text"
            | "message" | "phase" | "input" | "output" | "command" | "exit_code" | "status" | "success" | "cwd"
            | "num_turns" | "error" => Keep::Chosen,
            _ => Keep::Nothing,
        }
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        let payload = &record["payload"];
        match record["type"].text() {
            "response_item" => {
                out.set_time(record["timestamp"].text());
                self.item(payload, out);
            }
            "event_msg" => {
                record["timestamp"].text().clone_into(&mut out.place.time);
                self.event(if payload["type"].text() == "item_completed" { &payload["item"] } else { payload }, out);
            }
            "compacted" => {
                // The reply before a compaction is its summary.
                self.held_reply.take_if(|(_, text, _)| payload["message"].text().contains(text.as_str()));
                self.release(out);
                match payload["message"].text() {
                    "" => out.omit(Omission::Bookkeeping),
                    summary => out.emit(Event::Summary(summary)),
                }
            }
            "session_meta" | "turn_context" | "world_state" => {
                out.session.project = payload["cwd"].owned().or(out.session.project.take());
                out.omit(Omission::Instructions);
            }
            "" if record["id"].exists() => out.omit(Omission::Instructions),
            _ => self.item(record, out),
        }
        Ok(())
    }

    fn finish(mut self, out: &mut Out<'_>) -> Vec<Range<u64>> {
        self.release(out);
        if self.is_in_turn && self.awaits_turn_end {
            out.emit(Event::Interrupted);
        }
        self.rolled_back
    }
}

impl Codex {
    fn item(&mut self, item: &Node<'_>, out: &mut Out<'_>) {
        match (item["type"].text(), item["role"].text()) {
            ("message", "user") => {
                self.release_reply(out);
                let parts = item["content"].items().iter().map(|part| part["text"].text());
                let mut typed = Vec::new();
                for text in parts.chain([item["content"].text()]).filter(|text| !text.is_empty()) {
                    if out.session.project.is_none() && text.starts_with("<environment_context>") {
                        out.session.project = element(text, "cwd").map(str::to_owned);
                    }
                    typed.extend(
                        Some(text).filter(|text| !self.has_prompt_events && !injected::typed(text).trim().is_empty()),
                    );
                    if text.starts_with("<turn_aborted>") {
                        self.release(out);
                        out.emit(Event::Interrupted);
                    }
                }
                injected::text_of(&item["content"], out);
                match typed.is_empty() {
                    true => out.omit(Omission::Instructions),
                    false => self.held_prompts.push((out.reserve(), typed.join("\n"))),
                }
                if self.held_prompts.len() > 16 {
                    self.release(out);
                }
            }
            ("message", "assistant") => {
                self.release(out);
                let text = injected::text_of(&item["content"], out);
                match std::mem::take(&mut self.shown_reply) == opening(&text) {
                    true => out.omit(Omission::Bookkeeping),
                    false => self.held_reply = Some((out.reserve(), text.trim().to_owned(), self.closes(item))),
                }
            }
            ("message" | "additional_tools", _) => out.omit(Omission::Instructions),
            ("reasoning", _) => out.omit(Omission::Reasoning),
            ("function_call" | "custom_tool_call" | "local_shell_call", _) => {
                self.release(out);
                self.calls.call(item, out);
            }
            ("function_call_output" | "custom_tool_call_output" | "local_shell_call_output", _) => {
                self.release(out);
                self.calls.output(item, out);
            }
            _ => out.omit(Omission::Bookkeeping),
        }
    }

    fn closes(&mut self, message: &Node<'_>) -> bool {
        self.awaits_turn_end = !message["phase"].exists();
        message["phase"].text() != "commentary"
    }

    fn event(&mut self, event: &Node<'_>, out: &mut Out<'_>) {
        match event["type"].text() {
            "user_message" | "UserMessage" => {
                self.has_prompt_events = true;
                self.held_prompts.drain(..).for_each(|_| out.omit(Omission::Bookkeeping));
                self.release(out);
                let text = injected::text_of(event.any(&["message", "content"]), out);
                return self.prompt(&text, out);
            }
            "agent_message" | "AgentMessage" => {
                let text = injected::text_of(event.any(&["message", "content"]), out);
                let twin = self.held_reply.take_if(|(_, held, _)| opening(held) == opening(&text));
                self.release(out);
                self.shown_reply = if twin.is_some() { String::new() } else { opening(&text).to_owned() };
                if !text.trim().is_empty() {
                    return out.emit(Event::Reply { text: text.trim(), closes: self.closes(event) });
                }
            }
            "exec_command_end" | "CommandExecution" => self.calls.command_ended(event, out),
            "patch_apply_end" | "FileChange" => self.calls.patch_ended(event, out),
            "task_started" | "turn_started" => {
                (self.is_in_turn, self.is_answering, self.awaits_turn_end) = (true, false, false)
            }
            "task_complete" | "turn_complete" => {
                self.release(out);
                self.is_in_turn = false;
                if event["error"].exists() {
                    out.emit(Event::Interrupted);
                }
            }
            "turn_aborted" | "error" => {
                self.release(out);
                self.is_in_turn = false;
                out.emit(Event::Interrupted);
            }
            "thread_rolled_back" => {
                self.release(out);
                let count = usize::try_from(event["num_turns"].integer().unwrap_or(1)).unwrap_or(0);
                let start = self.turns.drain(self.turns.len().saturating_sub(count)..).next();
                self.rolled_back.extend(start.map(|start| start..out.place.position() + 1));
            }
            "agent_reasoning" | "agent_reasoning_raw_content" | "Reasoning" => return out.omit(Omission::Reasoning),
            _ => {}
        }
        out.omit(Omission::Bookkeeping);
    }

    fn prompt(&mut self, text: &str, out: &mut Out<'_>) {
        if injected::user_message(text, self.is_in_turn && self.is_answering, out) {
            self.turns.push(out.place.position());
            self.is_answering = true;
        }
    }

    fn release_reply(&mut self, out: &mut Out<'_>) {
        if let Some((place, text, closes)) = self.held_reply.take() {
            out.emit_at(&place, Event::Reply { text: &text, closes });
        }
    }

    /// Emits what was held back.
    fn release(&mut self, out: &mut Out<'_>) {
        self.release_reply(out);
        for (place, text) in std::mem::take(&mut self.held_prompts) {
            let here = std::mem::replace(&mut out.place, place);
            self.prompt(&text, out);
            out.place = here;
        }
    }
}

/// Enough of a reply to know its twin by. The two can end differently.
fn opening(text: &str) -> &str {
    head(text.trim(), 80)
}
