//! Codex: its profile, and the reader of its rollout files, which are flat, in envelopes, or paginated.

mod calls;
mod hooks;
pub(super) mod script;

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::calls::RolloutCalls;
use super::discovery::{DEEPEST, walk};
use super::injected::{self, element};
use super::node::{Keep, Node};
use super::profile::{
    COMMON_EVENTS, Dialect, FileAccess, Home, HookFormat, Hooks, Injected, Launcher, Layout, Mcp, McpFormat, Profile,
    SessionId,
};
use super::transcript::Parent;
use super::{Adapter, Agent, Event, Omission, Out, Place, Tool, Transcript};
use crate::Finding;
use crate::io::folder_of;
use crate::redact::pattern::head;

const SESSION_FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];
const CONFIG: &str = "config.toml";

pub(super) const PROFILE: Profile = Profile {
    agent: Agent::Codex,
    title: "Codex",
    home: Home { variable: "CODEX_HOME", below: None, folder: ".codex" },
    own_folders: &["/.codex/memories/"],
    session_variable: Some("CODEX_THREAD_ID"),
    other_variables: &["CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"],
    find: |home, _| rollouts(home, DEEPEST),
    find_subagents: rollouts_beside,
    session_files: &[],
    other_files: &[],
    storage: None,
    layouts: &[Layout {
        recognises,
        read_header,
        read_path: |_, _| {},
        reader: |pass, out| pass.run_with::<Codex>(out),
    }],
    tools: &[
        (Tool::Shell, "shell shell_command exec_command local_shell container.exec"),
        (Tool::Patch, "apply_patch"),
        (Tool::Plan, "update_plan"),
        (Tool::Ask, "request_user_input"),
        (Tool::Poll, "write_stdin wait"),
        (Tool::Subagent, "spawn_agent"),
    ],
    injected: Injected {
        tags: "environment_context user_instructions INSTRUCTIONS skill turn_aborted user_shell_command hook_prompt \
            subagent_notification user_action recommended_plugins goal_context codex_internal_context image",
        openings: &["# AGENTS.md instructions", "<permissions instructions>"],
        summary_opening: Some("Another language model started to solve this problem"),
        request_headings: &["## My request for Codex:", "## My request:"],
    },
    hooks: Some(Hooks {
        file: |homes| Some(homes.codex.as_ref()?.join("hooks.json")),
        format: HookFormat::Commands { dialect: Dialect::Json, events: &COMMON_EVENTS },
        protocol: None,
        keeps_context: true,
        after_install: Some(
            "Start codex, and trust the hooks when it says that they need review. Until then it skips them, and codex exec does not say so.",
        ),
        after_removal: Some("Codex may ask you to review your other hooks again, because their places have changed."),
        check: hooks::check,
    }),
    mcp: Some(Mcp { file: |homes| Some(homes.codex.as_ref()?.join(CONFIG)), format: McpFormat::Toml }),
    launcher: Some(Launcher {
        program: "codex",
        session_id: SessionId::Own { file_prefix: "rollout-" },
        prompt_flag: "--",
        file_access: FileAccess::ReadTool,
    }),
};

fn rollouts(home: &Path, depth: usize) -> Vec<PathBuf> {
    SESSION_FOLDERS.iter().flat_map(|name| walk(&home.join(name), depth)).collect()
}

/// The other rollouts in the same tree.
fn rollouts_beside(rollout: &Path) -> Vec<PathBuf> {
    let own = std::path::absolute(rollout).unwrap_or_else(|_| rollout.to_owned());
    let tree = own.ancestors().take(5).find(|folder| SESSION_FOLDERS.iter().any(|name| folder.ends_with(name)));
    let mut files = tree.map_or_else(|| walk(folder_of(&own), 0), |tree| rollouts(folder_of(tree), 3));
    files.retain(|file| *file != own);
    files
}

/// The files that may hold a thread, in the same tree as its fork.
fn find_thread(id: &str, fork: &Path) -> Vec<PathBuf> {
    let (mut files, endings) = (rollouts_beside(fork), [format!("{id}.jsonl"), format!("{id}.jsonl.zst")]);
    files.retain(|file| endings.iter().any(|ending| file.to_string_lossy().ends_with(ending)));
    files
}

fn recognises(record: &Node<'_>) -> bool {
    let has = |key: &str| record[key].exists();
    match record["type"].text() {
        "session_meta" | "response_item" | "event_msg" | "turn_context" => has("payload"),
        // Other agents keep the same messages, and name their session in each.
        "message" => has("role") && has("content") && !has("sessionId"),
        "" => has("record_type") || has("id") && has("timestamp") && record.members().len() <= 3,
        _ => false,
    }
}

fn read_header(Transcript { session, parent, .. }: &mut Transcript, record: &Node<'_>) -> bool {
    let header = if record["payload"].exists() { &record["payload"] } else { record };
    if matches!(record["type"].text(), "session_meta" | "") && session.id.is_empty() {
        session.id = header["id"].text().to_owned();
        session.started_at = header["timestamp"].owned();
        session.client_version = header["cli_version"].owned();
        (session.head, session.branch) = (header["git"]["commit_hash"].owned(), header["git"]["branch"].owned());
        session.is_subagent = header["thread_source"].text() == "subagent" || header["source"]["subagent"].exists();
        session.started_by = header["source"]["subagent"]["thread_spawn"]["parent_thread_id"].owned();
        let base = &header["history_base"];
        let bytes = base["end_byte_offset"].integer().and_then(|bytes| bytes.try_into().ok());
        *parent = base["thread_id"].owned().zip(bytes).map(|(id, bytes)| Parent { id, bytes, find: find_thread });
    }
    let parts = header["content"].items().iter().map(|part| part["text"].text());
    let mut contexts = parts.filter(|text| text.starts_with("<environment_context>"));
    session.project = header["cwd"].owned().or_else(|| element(contexts.next()?, "cwd").map(str::to_owned));
    session.project.is_some()
}

/// A message is recorded as the model saw it and, in most layouts, as the person saw it.
/// The second is cleaner, so the first is held back until it is clear that it has no duplicate.
#[derive(Default, Serialize, Deserialize)]
struct Codex {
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
                    if !self.has_prompt_events && !injected::typed(text).trim().is_empty() {
                        typed.push(text);
                    }
                    if text.starts_with("<turn_aborted>") {
                        self.release(out);
                        out.emit(Event::Interrupted);
                    }
                }
                // This counts the images as left out.
                injected::text_of(&item["content"], out);
                if typed.is_empty() {
                    out.omit(Omission::Instructions)
                } else {
                    self.held_prompts.push((out.reserve(), typed.join("\n")))
                }
                if self.held_prompts.len() > 16 {
                    self.release(out);
                }
            }
            ("message", "assistant") => {
                self.release(out);
                let text = injected::text_of(&item["content"], out);
                if std::mem::take(&mut self.shown_reply) == opening(&text) {
                    out.omit(Omission::Bookkeeping)
                } else {
                    self.held_reply = Some((out.reserve(), text.trim().to_owned(), self.closes(item)))
                }
            }
            ("message" | "additional_tools", _) => {
                item["content"].items().iter().for_each(|part| injected::hook_context(part["text"].text(), out));
                out.omit(Omission::Instructions)
            }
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
                let duplicate = self.held_reply.take_if(|(_, held, _)| opening(held) == opening(&text));
                self.release(out);
                self.shown_reply = if duplicate.is_some() { String::new() } else { opening(&text).to_owned() };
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

/// Enough of a reply to recognise its duplicate. The two can end differently.
fn opening(text: &str) -> &str {
    head(text.trim(), 80)
}
