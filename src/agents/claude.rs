//! Claude Code: its profile, and the reader of its session files.

use std::collections::VecDeque;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::injected::{self, element};
use super::node::{Keep, Node};
use super::profile::{
    COMMON_EVENTS, Dialect, FileAccess, Home, HookFormat, Hooks, Injected, Launcher, Layout, Mcp, McpFormat, Profile,
    SessionId,
};
use super::project_folder::{self, dashed};
use super::tools::{Action, Call, Calls, number_after};
use super::tree::Tree;
use super::{Adapter, Agent, Ending, Event, Omission, Out, Place, Session, Tool, Transcript, discovery};
use crate::Finding;
use crate::io::{files, folder_of};

pub(super) const PROFILE: Profile = Profile {
    agent: Agent::ClaudeCode,
    title: "Claude Code",
    home: Home { variable: "CLAUDE_CONFIG_DIR", below: None, folder: ".claude" },
    own_folders: &["/.claude/plans/", "/.claude/projects/", "/.claude/todos/"],
    session_variable: Some("CLAUDE_CODE_SESSION_ID"),
    other_variables: &["CLAUDECODE"],
    find,
    find_subagents: |file| discovery::walk(&file.with_extension("").join("subagents"), 2),
    session_files: &[],
    other_files: &[],
    storage: None,
    layouts: &[Layout { recognises, read_header, read_path, reader: |pass, out| pass.run_with::<Claude>(out) }],
    tools: &[
        (Tool::Shell, "Bash PowerShell"),
        (Tool::Editor, "Edit Write MultiEdit NotebookEdit"),
        (Tool::Plan, "TodoWrite"),
        (Tool::PlanStep, "TaskCreate TaskUpdate"),
        (Tool::Ask, "AskUserQuestion"),
        (Tool::Propose, "ExitPlanMode"),
        (Tool::Poll, "TaskOutput BashOutput"),
        (Tool::Subagent, "Agent Task"),
    ],
    injected: Injected {
        tags: "system-reminder ide_opened_file ide_selection ide_diagnostics system_instruction system-instruction \
            task-notification local-command-caveat local-command-stdout local-command-stderr bash-input bash-stdout \
            bash-stderr teammate-message agent-message user-prompt-submit-hook",
        openings: &[
            "Caveat: The messages below were generated",
            "Base directory for this skill:",
            "Operation stopped by hook",
            "Stop hook feedback:",
            "Another Claude session sent a message",
            "Unknown slash command:",
            "Unknown skill:",
            "<task-notification>",
            "<teammate-message",
            "<agent-message",
            "<cross-session-message",
        ],
        summary_opening: Some("This session is being continued from a previous"),
        request_headings: &[],
    },
    hooks: Some(Hooks {
        file: |homes| Some(homes.claude.as_ref()?.join("settings.json")),
        format: HookFormat::Commands { dialect: Dialect::Json, events: &COMMON_EVENTS },
        protocol: None,
        keeps_context: true,
        after_install: Some("Claude Code runs hooks once you have trusted the project's folder."),
        after_removal: None,
        check: super::claude_hooks::check,
    }),
    mcp: Some(Mcp {
        file: |homes| homes.claude_config.clone(),
        format: McpFormat::Json {
            dialect: Dialect::Json,
            key: "mcpServers",
            entry: r#"{"type": "stdio", "command": PROGRAM, "args": ["mcp"]}"#,
        },
    }),
    launcher: Some(Launcher {
        program: "claude",
        session_id: SessionId::Flag("--session-id"),
        prompt_flag: "--",
        file_access: FileAccess::Mention,
    }),
};

/// By default it lies beside the agent's folder, not in it.
pub(super) fn config_file() -> Option<PathBuf> {
    Some(Home { folder: "", ..PROFILE.home }.locate()?.join(".claude.json"))
}

fn find(home: &Path, checkouts: Option<&[PathBuf]>) -> Vec<PathBuf> {
    let folders = project_folder::matching(&home.join("projects"), checkouts, dashed);
    folders.iter().flat_map(|folder| discovery::walk(folder, 0)).collect()
}

fn recognises(record: &Node<'_>) -> bool {
    matches!(record["type"].text(), "user" | "assistant" | "system" | "attachment")
        && record.any(&["uuid", "sessionId"]).exists()
        && !super::qwen::has_own_keys(record)
}

fn read_header(Transcript { session, .. }: &mut Transcript, record: &Node<'_>) -> bool {
    if session.id.is_empty() {
        session.id = record["sessionId"].text().to_owned();
    }
    session.is_subagent |= record["isSidechain"].is_true() && record["agentId"].exists();
    session.project = record["cwd"].owned();
    session.project.is_some()
}

/// A file can begin with lines of the session that it was forked from, so its name outranks them.
fn read_path(session: &mut Session, path: &Path) {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    if uuid::Uuid::try_parse(&name).is_ok() {
        session.id = name.into_owned();
    }
    // A session that moves has its file moved too, so only then need the whole of it be searched.
    let filed_under = folder_of(path).file_name().unwrap_or_default().to_string_lossy();
    let is_in_a_home = folder_of(folder_of(path)).ends_with("projects");
    let has_moved = is_in_a_home && session.project.as_ref().is_some_and(|start| dashed(start) != filed_under);
    if let Some(folder) = last_relocation(path, if has_moved { SEARCHED_BYTES } else { TAIL_BYTES }) {
        session.former_project = session.project.replace(folder);
    }
}

const TAIL_BYTES: u64 = 32 << 10;
const SEARCHED_BYTES: u64 = 64 << 20;

/// Where the last `relocated` record in the end of a file says that the session now works.
fn last_relocation(path: &Path, bytes: u64) -> Option<String> {
    let (mut file, mut end) = (files::open_regular(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(bytes))).ok()?;
    file.take(bytes).read_to_end(&mut end).ok()?;
    memchr::memmem::rfind_iter(&end, br#""relocatedCwd""#).find_map(|at| {
        let start = memchr::memrchr(b'\n', &end[..at]).map_or(0, |before| before + 1);
        let record = Node::parse(str::from_utf8(end[start..].split(|&byte| byte == b'\n').next()?).ok()?);
        record["relocatedCwd"].owned().filter(|_| record["type"].text() == "relocated")
    })
}

#[derive(Default, Serialize, Deserialize)]
struct Claude {
    calls: Calls,
    tree: Tree,
    /// What was typed while the agent was busy, and has not reached it.
    queue: VecDeque<(Place, String)>,
    /// Queued prompts that were emitted. Some versions record each in two ways.
    delivered: Vec<String>,
}

impl Adapter for Claude {
    fn keep(key: &str) -> Keep {
        match key {
            "input" => Keep::Everything,
            "type"
            | "uuid"
            | "parentUuid"
            | "logicalParentUuid"
            | "timestamp"
            | "gitBranch"
            | "version"
            | "isSidechain"
            | "isMeta"
            | "isCompactSummary"
            | "isApiErrorMessage"
            | "origin"
            | "kind"
            | "promptSource"
            | "message"
            | "content"
            | "text"
            | "id"
            | "name"
            | "model"
            | "stop_reason"
            | "tool_use_id"
            | "is_error"
            | "toolUseResult"
            | "interrupted"
            | "backgroundTaskId"
            | "isAsync"
            | "task"
            | "exitCode"
            | "returnCodeInterpretation"
            | "status"
            | "attachment"
            | "prompt"
            | "commandMode"
            | "operation" => Keep::Chosen,
            _ => Keep::Nothing,
        }
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        if record["isSidechain"].is_true() && !out.session.is_subagent {
            for block in record["message"]["content"].items().iter().filter(|block| block["name"].exists()) {
                if let Action::Edit(paths) = Action::of(Tool::named(block["name"].text()), &block["input"]) {
                    paths.iter().for_each(|path| out.emit(Event::SubagentEdited(path)));
                }
            }
            out.omit(Omission::Subagent);
            return Ok(());
        }
        let kind = record["type"].text();
        if matches!(kind, "user" | "assistant" | "system" | "attachment" | "progress") && record["uuid"].exists() {
            // A progress line may have any parent, and must not be taken for the newest branch.
            let parent = if kind == "progress" { "" } else { record.any(&["parentUuid", "logicalParentUuid"]).text() };
            self.tree.add(record["uuid"].text(), parent, out.place.line);
        }
        if matches!(kind, "user" | "assistant") {
            self.tree.mark_message();
            out.set_time(record["timestamp"].text());
            let session = &mut out.session;
            for (known, key) in [(&mut session.branch, "gitBranch"), (&mut session.client_version, "version")] {
                if !record[key].text().is_empty() {
                    record[key].text().clone_into(known.get_or_insert_default());
                }
            }
        }
        match kind {
            "user" => self.user(record, out),
            "assistant" => self.assistant(record, out),
            "attachment" => self.attachment(&record["attachment"], out),
            "queue-operation" => self.queue_operation(record, out),
            _ => out.omit(Omission::Bookkeeping),
        }
        Ok(())
    }

    fn finish(self, out: &mut Out<'_>) -> Vec<Range<u64>> {
        let abandoned = self.tree.abandoned(&out.place);
        for (place, text) in self.queue {
            out.place = place;
            injected::user_message(&text, true, out);
        }
        abandoned
    }
}

impl Claude {
    fn user(&mut self, record: &Node<'_>, out: &mut Out<'_>) {
        let content = &record["message"]["content"];
        let mut has_results = false;
        for block in content.items().iter().filter(|block| block["type"].text() == "tool_result") {
            self.tool_result(block, &record["toolUseResult"], out);
            has_results = true;
        }
        let text = injected::text_of(content, out);
        let is_from_client = record["isMeta"].is_true()
            || record["promptSource"].text() == "system"
            || !matches!(record["origin"]["kind"].text(), "" | "human");
        if record["isCompactSummary"].is_true() {
            return out.emit(Event::Summary(&text));
        }
        // The client adds a word of its own to the tools that a search has found.
        let mut results = content.items().iter().flat_map(|block| block["content"].items());
        if has_results && text.is_empty() || results.any(|part| part["type"].text() == "tool_reference") {
            return;
        }
        if self.notification(&text, out) || is_from_client {
            out.omit(Omission::Instructions);
        } else if injected::user_message(&text, has_results, out) {
            self.tree.mark_prompt();
            self.queue.clear();
            self.delivered.clear();
        }
    }

    /// Reads the end of a background command, if the text reports one.
    fn notification(&mut self, text: &str, out: &mut Out<'_>) -> bool {
        let is_notification = text.trim_start().starts_with("<task-notification>");
        if is_notification && let Some(run) = element(text, "task-id").and_then(|task| self.calls.running.get(task)) {
            let code = element(text, "summary").and_then(|summary| number_after(summary, "exit code"));
            out.emit(Event::Ran { run, output: "", ending: code.map_or(Ending::Cancelled, Ending::Exit) });
        }
        is_notification
    }

    fn tool_result(&mut self, block: &Node<'_>, details: &Node<'_>, out: &mut Out<'_>) {
        let (id, text) = (block["tool_use_id"].text(), injected::text_of(&block["content"], out));
        let call = self.calls.open.get(id);
        let task = if details["task"].exists() { &details["task"] } else { details };
        let ending = match call.as_ref().map(|call| &call.action) {
            _ if block["is_error"].is_true() => {
                let code = text.trim_start_matches("Error: ").strip_prefix("Exit code");
                code.and_then(|rest| number_after(rest, "")).map_or(Ending::Cancelled, Ending::Exit)
            }
            _ if details["interrupted"].is_true() => Ending::Cancelled,
            _ if details["backgroundTaskId"].exists() || details["isAsync"].is_true() => Ending::Running,
            Some(Action::Poll(_)) => task["exitCode"].integer().map_or(Ending::Running, Ending::Exit),
            Some(Action::Command(_)) if !details["returnCodeInterpretation"].exists() => Ending::Exit(0),
            _ => Ending::Returned,
        };
        if let Some(Call { action: Action::Plan(change), .. }) = call
            && !change.replaces
        {
            let named = number_after(&text, "#").map_or_else(|| task["id"].id(), |number| number.to_string());
            change.steps.iter_mut().filter(|step| step.id.is_empty()).for_each(|step| step.id.clone_from(&named));
        }
        self.calls.result(id, &text, ending, details["backgroundTaskId"].text(), out);
        if ending == Ending::Cancelled && text.starts_with("The user doesn't want") {
            match text.split_once("the user said:") {
                Some((_, reason)) => {
                    injected::user_message(reason.split("\n\nNote: ").next().unwrap_or(reason), true, out);
                }
                None => out.emit(Event::Interrupted),
            }
        }
    }

    fn assistant(&mut self, record: &Node<'_>, out: &mut Out<'_>) {
        let message = &record["message"];
        if record["isApiErrorMessage"].is_true() {
            out.emit(Event::Interrupted);
            return out.omit(Omission::Bookkeeping);
        }
        let reply = |text: &str, out: &mut Out<'_>| match text.trim() {
            "" | "No response requested." | "(no content)" => out.omit(Omission::Bookkeeping),
            // The client speaks in the agent's role when a limit is reached or a request fails.
            text if message["model"].text() == "<synthetic>" || text.starts_with("API Error") => {
                out.emit(Event::Interrupted);
                out.omit(Omission::Bookkeeping);
            }
            text => {
                let closes = match message["stop_reason"].text() {
                    // Older versions write a line before they know why the reply stopped.
                    "" => !text.ends_with([':', '：']),
                    reason => matches!(reason, "end_turn" | "stop_sequence"),
                };
                out.emit(Event::Reply { text, closes });
            }
        };
        if let Node::Text(text) = &message["content"] {
            reply(text, out);
        }
        for block in message["content"].items() {
            match block["type"].text() {
                "text" => reply(block["text"].text(), out),
                "tool_use" => self.calls.call(block["id"].text(), block["name"].text(), &block["input"], out),
                "thinking" | "redacted_thinking" => out.omit(Omission::Reasoning),
                _ => out.omit(Omission::Bookkeeping),
            }
        }
    }

    fn attachment(&mut self, attachment: &Node<'_>, out: &mut Out<'_>) {
        attachment["content"].items().iter().for_each(|context| injected::hook_context(context.text(), out));
        let text = injected::text_of(&attachment["prompt"], out);
        let is_typed = attachment["type"].text() == "queued_command"
            && matches!(attachment["commandMode"].text(), "prompt" | "")
            && matches!(attachment["origin"]["kind"].text(), "" | "human")
            && !attachment["isMeta"].is_true();
        if !self.notification(&text, out) && is_typed {
            self.deliver(&text, out)
        } else {
            out.omit(Omission::Instructions)
        }
    }

    fn queue_operation(&mut self, record: &Node<'_>, out: &mut Out<'_>) {
        let text = injected::text_of(&record["content"], out);
        match record["operation"].text() {
            "enqueue" if self.queue.len() < 64 => self.queue.push_back((out.reserve(), text.into_owned())),
            // The running turn took the text in.
            "remove" => {
                let oldest = self.queue.front().filter(|_| text.is_empty()).map(|(_, text)| text.clone());
                return self.deliver(oldest.as_deref().unwrap_or(&text), out);
            }
            "dequeue" => _ = self.queue.pop_front(),
            _ => self.queue.clear(),
        }
        out.omit(Omission::Bookkeeping);
    }

    fn deliver(&mut self, text: &str, out: &mut Out<'_>) {
        self.queue.retain(|(_, queued)| queued != text);
        if self.notification(text, out) || self.delivered.iter().any(|known| known == text) {
            out.omit(Omission::Bookkeeping);
        } else if injected::user_message(text, true, out) {
            self.delivered.insert(0, text.to_owned());
            self.delivered.truncate(16);
        }
    }
}
