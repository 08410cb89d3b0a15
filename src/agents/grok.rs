//! Grok: its profile, and the readers of its two files, the log of updates and the chat as the model now sees it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::node::{Keep, Node};
use super::profile::{
    COMMON_EVENTS, Dialect, FileAccess, Home, HookFormat, Hooks, Injected, Launcher, Layout, Profile, SessionId,
};
use super::tools::{Action, Call, Calls, number_after};
use super::{Adapter, Agent, Ending, Event, Omission, Out, Place, Session, Tool, Transcript, discovery, injected};
use crate::io::{files, folder_of};
use crate::{Finding, Reason, limits};

pub(super) const PROFILE: Profile = Profile {
    agent: Agent::Grok,
    title: "Grok",
    home: Home { variable: "GROK_HOME", below: None, folder: ".grok" },
    own_folders: &["/.grok/sessions/"],
    session_variable: Some("GROK_SESSION_ID"),
    other_variables: &[],
    find: |home, _| discovery::walk(&home.join("sessions"), discovery::DEEPEST),
    find_subagents: |_| Vec::new(),
    session_files: &["updates.jsonl", "chat_history.jsonl"],
    other_files: &[],
    storage: None,
    layouts: &[
        Layout { recognises: is_update, read_header, read_path, reader: |pass, out| pass.run_with::<Updates>(out) },
        Layout { recognises: is_chat, read_header, read_path, reader: |pass, out| pass.run_with::<Chat>(out) },
    ],
    tools: &[
        (Tool::Shell, "bash run_terminal_command run_terminal_cmd"),
        (Tool::Editor, "search_replace write hashline_edit edit_file write_file edit"),
        (Tool::PlanMerge, "todo_write"),
        (Tool::Ask, "ask_user_question"),
        (Tool::Propose, "exit_plan_mode"),
        (Tool::Poll, "get_task_output"),
    ],
    injected: Injected {
        tags: "system_reminder user_info git_status project_layout",
        openings: &[],
        summary_opening: None,
        request_headings: &[],
    },
    hooks: Some(Hooks {
        file: |homes| Some(homes.grok.as_ref()?.join("hooks/hotmem.json")),
        format: HookFormat::Commands { dialect: Dialect::Json, events: &COMMON_EVENTS },
        protocol: None,
        keeps_context: true,
        after_install: Some("Grok's hooks save, but cannot give it the brief: start it with hotmem switch grok."),
        after_removal: None,
        check: |_, _, _| Ok(()),
    }),
    mcp: None,
    launcher: Some(Launcher {
        program: "grok",
        session_id: SessionId::Flag("--session-id"),
        prompt_flag: "--",
        file_access: FileAccess::ReadTool,
    }),
};

fn is_update(record: &Node<'_>) -> bool {
    record["method"].text().ends_with("session/update")
}

/// Other agents' messages have the same two keys, but also an id.
fn is_chat(record: &Node<'_>) -> bool {
    matches!(record["type"].text(), "system" | "user")
        && record["content"].exists()
        && !record.any(&["id", "uuid"]).exists()
}

fn read_header(transcript: &mut Transcript, record: &Node<'_>) -> bool {
    transcript.session.id = record["params"]["sessionId"].text().to_owned();
    true
}

/// A session is a folder with a summary, inside a folder that is named after the project.
fn read_path(session: &mut Session, path: &Path) {
    let (folder, project) = (folder_of(path), folder_of(folder_of(path)));
    let read = |path: PathBuf| files::read_text(&path, limits::MANIFEST_BYTES, Reason::InvalidSource).ok();
    let text = read(folder.join("summary.json")).unwrap_or_default();
    let summary = Node::parse(&text);
    let key = project.file_name().unwrap_or_default().to_string_lossy();
    let decoded = percent_encoding::percent_decode_str(&key).decode_utf8_lossy();
    session.project = (summary["info"]["cwd"].owned())
        .or_else(|| read(project.join(".cwd")).map(|path| path.trim().to_owned()))
        .or_else(|| (decoded != key).then(|| decoded.into_owned()));
    if let Some(id) = summary["info"]["id"].owned() {
        session.id = id;
    } else if session.id.is_empty() {
        session.id = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    }
    (session.head, session.branch) = (summary["head_commit"].owned(), summary["head_branch"].owned());
    (session.started_at, session.ended_at) = (summary["created_at"].owned(), summary["updated_at"].owned());
    session.is_subagent = summary["session_kind"].text().starts_with("subagent");
}

#[derive(Default, Serialize, Deserialize)]
struct Updates {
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
        // The end of the turn would have flushed this reply, so the agent is still writing.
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
struct Chat {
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
                    let arguments = Node::parse(call["arguments"].text());
                    self.calls.call(call["id"].text(), call["name"].text(), &arguments, out);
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
}

fn reports_success(result: &str) -> bool {
    let first_line = result.lines().next().unwrap_or_default().to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| first_line.contains(word));
    has(&["success", "updated", "created", "wrote", "written", "applied", "edited"]) && !has(&[" not ", "failed to"])
}
