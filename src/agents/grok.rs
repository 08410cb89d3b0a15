//! Grok's two files: the log of updates, and the chat as the model now sees it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::node::{Keep, Node};
use super::tools::{Action, Call, Calls, number_after};
use super::{Adapter, Ending, Event, Omission, Out, Place, injected};
use crate::{Finding, limits};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Updates {
    calls: Calls,
    message: Option<Message>,
    /// The number and position of each prompt that still counts.
    prompts: Vec<(i64, u64)>,
    rewound: Vec<Range<u64>>,
}

/// Neighbouring chunks, joined.
#[derive(Serialize, Deserialize)]
struct Message {
    place: Place,
    /// The prompt's number, or `None` for a reply.
    prompt: Option<i64>,
    text: String,
}

impl Adapter for Updates {
    fn keep(key: &str) -> Keep {
        match key {
            "rawInput" => Keep::Everything,
            "timestamp"
            | "params"
            | "update"
            | "sessionUpdate"
            | "content"
            | "type"
            | "text"
            | "_meta"
            | "x.ai/tool"
            | "name"
            | "title"
            | "promptIndex"
            | "hideFromScrollback"
            | "toolCallId"
            | "status"
            | "rawOutput"
            | "exit_code"
            | "signal"
            | "timed_out"
            | "task_id"
            | "stop_reason"
            | "target_prompt_index" => Keep::Chosen,
            _ => Keep::Nothing,
        }
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        let update = &record["params"]["update"];
        if let Some(time) = record["timestamp"].integer().and_then(|seconds| jiff::Timestamp::from_second(seconds).ok())
        {
            out.set_time(&time.to_string());
        }
        let id = update["toolCallId"].text();
        match update["sessionUpdate"].text() {
            "user_message_chunk" if update["_meta"]["hideFromScrollback"].is_true() => out.omit(Omission::Instructions),
            "user_message_chunk" => {
                let open = self.message.as_ref().and_then(|message| message.prompt);
                let next = self.prompts.last().map_or(0, |(number, _)| number.saturating_add(1));
                self.chunk(update["_meta"]["promptIndex"].integer().or(open).or(Some(next)), &update["content"], out);
            }
            "agent_message_chunk" => self.chunk(None, &update["content"], out),
            "agent_thought_chunk" => out.omit(Omission::Reasoning),
            "tool_call" => {
                self.flush(out);
                let name = &update["_meta"]["x.ai/tool"]["name"];
                let tool = if name.exists() { name } else { &update["title"] };
                self.calls.call(id, tool.text(), &update["rawInput"], out);
                self.end_call(id, update, out);
            }
            "tool_call_update" => {
                if !self.end_call(id, update, out) {
                    out.omit(Omission::Bookkeeping);
                }
            }
            kind => {
                if matches!(kind, "turn_completed" | "rewind_marker") {
                    self.flush(out);
                }
                if kind == "turn_completed" && !matches!(update["stop_reason"].text(), "" | "end_turn" | "EndTurn") {
                    out.emit(Event::Interrupted);
                }
                if let Some(target) = update["target_prompt_index"].integer().filter(|_| kind == "rewind_marker") {
                    let first = self.prompts.iter().position(|(number, _)| *number >= target);
                    let start = first.and_then(|first| self.prompts.drain(first..).next());
                    self.rewound.extend(start.map(|(_, start)| start..out.place.position() + 1));
                }
                out.omit(Omission::Bookkeeping);
            }
        }
        Ok(())
    }

    fn finish(mut self, out: &mut Out<'_>) -> Vec<Range<u64>> {
        // The end of a turn would have brought this reply out, so the agent is still writing.
        if let Some(Message { place, text, .. }) =
            self.message.take_if(|open| open.prompt.is_none() && !open.text.trim().is_empty())
        {
            out.emit_at(&place, Event::Reply { text: text.trim(), closes: false });
        }
        self.flush(out);
        self.rewound
    }
}

impl Updates {
    fn chunk(&mut self, prompt: Option<i64>, content: &Node<'_>, out: &mut Out<'_>) {
        if self.message.as_ref().is_some_and(|open| open.prompt != prompt || open.text.len() > limits::LINE_BYTES) {
            self.flush(out);
        }
        if !content["text"].exists() {
            out.omit(Omission::Image);
        }
        let message = self.message.get_or_insert_with(|| Message { place: out.reserve(), prompt, text: String::new() });
        message.text.push_str(content["text"].text());
    }

    fn flush(&mut self, out: &mut Out<'_>) {
        let Some(Message { place, prompt, text }) = self.message.take() else { return };
        let here = std::mem::replace(&mut out.place, place);
        match prompt {
            Some(number) => {
                self.prompts.push((number, out.place.position()));
                injected::user_message(&text, false, out);
            }
            None if text.trim().is_empty() => {}
            None => out.emit(Event::Reply { text: text.trim(), closes: true }),
        }
        out.place = here;
    }

    /// False unless the update is the call's last.
    fn end_call(&mut self, id: &str, update: &Node<'_>, out: &mut Out<'_>) -> bool {
        let (status, raw) = (update["status"].text(), &update["rawOutput"]);
        if !matches!(status, "completed" | "failed") {
            return false;
        }
        self.flush(out);
        let ending = match raw["exit_code"].integer() {
            _ if raw["timed_out"].is_true() || raw["signal"].exists() => Ending::Cancelled,
            Some(code) => Ending::Exit(code),
            None if status == "failed" => Ending::Failed,
            None if raw["task_id"].exists() => Ending::Running,
            None => Ending::Returned,
        };
        let texts = update["content"].items().iter().map(|part| part["content"]["text"].text());
        let text = Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n");
        self.calls.result(id, &text, ending, raw["task_id"].text(), out);
        true
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chat {
    calls: Calls,
}

impl Adapter for Chat {
    fn keep(key: &str) -> Keep {
        match key {
            "type" | "content" | "text" | "synthetic_reason" | "tool_calls" | "id" | "name" | "arguments"
            | "tool_call_id" => Keep::Chosen,
            _ => Keep::Nothing,
        }
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        let text = injected::text_of(&record["content"], out);
        match (record["type"].text(), record["synthetic_reason"].text()) {
            ("user", reason @ ("" | "interjection")) => _ = injected::user_message(&text, !reason.is_empty(), out),
            ("user", "compaction_meta") if !injected::typed(&text).trim().is_empty() => {
                out.emit(Event::Summary(&injected::typed(&text)));
            }
            ("user" | "system", _) => out.omit(Omission::Instructions),
            ("assistant", _) => {
                let calls = record["tool_calls"].items();
                if !text.trim().is_empty() {
                    out.emit(Event::Reply { text: text.trim(), closes: calls.is_empty() });
                }
                for call in calls {
                    self.calls.call(
                        call["id"].text(),
                        call["name"].text(),
                        &Node::parse(call["arguments"].text()),
                        out,
                    );
                }
            }
            ("tool_result", _) => {
                let id = record["tool_call_id"].text();
                let ending = match self.calls.open.get(id) {
                    _ if text.starts_with("exit:") => {
                        let first_line = text.lines().next().unwrap_or_default();
                        number_after(first_line, "exit:").map_or(Ending::Cancelled, Ending::Exit)
                    }
                    // This file has no status, so an edit counts only if its result says that it worked.
                    Some(Call { action: Action::Edit(_), .. }) if !reports_success(&text) => Ending::Failed,
                    _ => Ending::Returned,
                };
                self.calls.result(id, &text, ending, "", out);
            }
            ("reasoning", _) => out.omit(Omission::Reasoning),
            _ => out.omit(Omission::Bookkeeping),
        }
        Ok(())
    }

    fn finish(self, _: &mut Out<'_>) -> Vec<Range<u64>> {
        Vec::new()
    }
}

fn reports_success(result: &str) -> bool {
    let first_line = result.lines().next().unwrap_or_default().to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| first_line.contains(word));
    has(&["success", "updated", "created", "wrote", "written", "applied", "edited"]) && !has(&[" not ", "failed to"])
}
