//! Qwen Code: its profile, and the reader of its session files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::discovery::walk;
use super::hook_settings::{InstalledHook, Obstacle, check_disable_all, read_jsonc};
use super::node::{Keep, Node};
use super::profile::{
    COMMON_EVENTS, Dialect, FileAccess, Home, HookFormat, Hooks, Injected, Launcher, Layout, Mcp, McpFormat, Profile,
    SessionId,
};
use super::project_folder::{self, loosely_dashed};
use super::tools::Calls;
use super::tree::{ROOT, Tree};
use super::{Adapter, Agent, AgentHomes, Ending, Event, Omission, Out, Tool, Transcript, genai, injected};
use crate::Finding;
use crate::io::folder_of;

pub(super) const PROFILE: Profile = Profile {
    agent: Agent::Qwen,
    title: "Qwen Code",
    home: Home { variable: "QWEN_HOME", below: None, folder: ".qwen" },
    own_folders: &["/.qwen/projects/", "/.qwen/plans/", "/.qwen/tmp/"],
    session_variable: Some("QWEN_CODE_SESSION_ID"),
    other_variables: &["QWEN_CODE"],
    find,
    find_subagents: |file| {
        walk(&folder_of(file).with_file_name("subagents").join(file.file_stem().unwrap_or_default()), 0)
    },
    session_files: &[],
    other_files: &[],
    storage: None,
    layouts: &[Layout {
        recognises,
        read_header,
        read_path: |_, _| {},
        reader: |pass, out| pass.run_with::<Qwen>(out),
    }],
    tools: &[
        (Tool::Shell, "run_shell_command"),
        (Tool::Editor, "edit replace write_file notebook_edit"),
        (Tool::Plan, "todo_write"),
        (Tool::Ask, "ask_user_question"),
        (Tool::Propose, "exit_plan_mode"),
        (Tool::Subagent, "agent task"),
    ],
    injected: Injected { openings: &["This is the Qwen Code. We are setting up the context"], ..Injected::NONE },
    hooks: Some(Hooks {
        file: settings,
        format: HookFormat::Commands { dialect: Dialect::Jsonc, events: &COMMON_EVENTS },
        protocol: None,
        keeps_context: false,
        after_install: None,
        after_removal: None,
        check: check_hooks,
    }),
    mcp: Some(Mcp {
        file: settings,
        // Without the last key, the model has to search for a tool before it can call it.
        format: McpFormat::Json {
            dialect: Dialect::Jsonc,
            key: "mcpServers",
            entry: r#"{"command": PROGRAM, "args": ["mcp"], "alwaysLoadTools": true}"#,
        },
    }),
    launcher: Some(Launcher {
        program: "qwen",
        session_id: SessionId::Flag("--session-id"),
        prompt_flag: "--prompt-interactive",
        file_access: FileAccess::ReadTool,
    }),
};

fn settings(homes: &AgentHomes) -> Option<PathBuf> {
    Some(homes.qwen.as_ref()?.join("settings.json"))
}

fn check_hooks(user_settings: &Path, installed: &[InstalledHook], folder: &Path) -> Result<(), Obstacle> {
    check_disable_all(&[folder.join(".qwen/settings.json"), user_settings.to_owned()])?;
    let settings = read_jsonc(user_settings);
    let is_off =
        |hook: &&InstalledHook| settings["hooks"][hook.event][hook.group]["hooks"][hook.handler]["enabled"] == false;
    let off = installed.iter().find(is_off);
    off.map_or(Ok(()), |hook| Err(Obstacle::one_turned_off(user_settings, hook, r#""enabled": false from it"#)))
}

fn find(home: &Path, checkouts: Option<&[PathBuf]>) -> Vec<PathBuf> {
    let folders = project_folder::matching(&home.join("projects"), checkouts, loosely_dashed);
    folders.iter().flat_map(|folder| walk(&folder.join("chats"), 0)).collect()
}

/// Its other keys are those of Claude Code.
pub(super) fn has_own_keys(record: &Node<'_>) -> bool {
    record["message"]["parts"].exists()
        || record.any(&["systemPayload", "toolCallResult"]).exists()
        || record["type"].text() == "system" && record["provenance"].text() == "system"
}

fn recognises(record: &Node<'_>) -> bool {
    record["uuid"].exists() && record["sessionId"].exists() && has_own_keys(record)
}

fn read_header(Transcript { session, .. }: &mut Transcript, record: &Node<'_>) -> bool {
    session.id = record["sessionId"].text().to_owned();
    session.is_subagent = record["isSidechain"].is_true();
    session.client_version = record["version"].owned();
    session.project = record["cwd"].owned();
    session.project.is_some()
}

#[derive(Default, Serialize, Deserialize)]
struct Qwen {
    calls: Calls,
    tree: Tree,
}

impl Adapter for Qwen {
    fn keep(key: &str) -> Keep {
        match key {
            "args" => Keep::Everything,
            "inlineData" | "fileData" => Keep::Source,
            "uuid" | "parentUuid" | "timestamp" | "type" | "subtype" | "provenance" | "gitBranch" | "message"
            | "parts" | "text" | "thought" | "functionCall" | "functionResponse" | "id" | "name" | "response"
            | "output" | "error" | "content" | "toolCallResult" | "callId" | "status" | "resultDisplay"
            | "exitCode" | "systemPayload" | "displayText" | "compressedHistory" => Keep::Chosen,
            _ => Keep::Nothing,
        }
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        let (kind, subtype) = (record["type"].text(), record["subtype"].text());
        let parent = match record["parentUuid"].text() {
            "" if subtype == "rewind" => ROOT,
            parent => parent,
        };
        self.tree.add_below_root(record["uuid"].text(), parent, out.place.line);
        if kind != "system" || subtype == "rewind" {
            self.tree.mark_message();
            out.set_time(record["timestamp"].text());
            out.session.branch = record["gitBranch"].owned().or(out.session.branch.take());
        }
        match (kind, subtype) {
            ("user", "" | "mid_turn_user_message") if matches!(record["provenance"].text(), "" | "real_user") => {
                self.prompt(record, !subtype.is_empty(), out);
            }
            ("user", _) => out.omit(Omission::Instructions),
            ("assistant", _) => self.assistant(&record["message"]["parts"], out),
            ("tool_result", _) => self.results(record, out),
            (_, "chat_compression") => summary(&record["systemPayload"]["compressedHistory"], out),
            _ => out.omit(Omission::Bookkeeping),
        }
        Ok(())
    }

    fn finish(self, out: &mut Out<'_>) -> Vec<Range<u64>> {
        self.tree.abandoned(&out.place)
    }
}

fn summary(history: &Node<'_>, out: &mut Out<'_>) {
    let Some(first) = history.items().first() else { return out.omit(Omission::Bookkeeping) };
    let text = genai::text_of(&first["parts"], out);
    out.emit(Event::Summary(genai::snapshot(&text).unwrap_or(&text)));
}

impl Qwen {
    fn prompt(&mut self, record: &Node<'_>, mid_turn: bool, out: &mut Out<'_>) {
        let sent = genai::text_of(&record["message"]["parts"], out);
        let text = match record["systemPayload"]["displayText"].text() {
            "" => genai::without_mentioned_files(&sent),
            shown => shown,
        };
        if injected::user_message(text, mid_turn, out) {
            self.tree.mark_prompt();
        }
    }

    fn assistant(&mut self, parts: &Node<'_>, out: &mut Out<'_>) {
        let calls = Vec::from_iter(parts.items().iter().map(|part| &part["functionCall"]).filter(|call| call.exists()));
        let text = genai::text_of(parts, out);
        out.reply(&text, calls.is_empty());
        for call in calls {
            self.calls.call(call["id"].text(), call["name"].text(), &call["args"], out);
        }
    }

    fn results(&mut self, record: &Node<'_>, out: &mut Out<'_>) {
        let details = &record["toolCallResult"];
        let responses = record["message"]["parts"].items().iter().map(|part| &part["functionResponse"]);
        for response in responses.filter(|response| response.exists()) {
            let id = response["id"].text();
            // One record can hold several results, and has the details of one.
            let details = if [id, ""].contains(&details["callId"].text()) { details } else { &Node::Null };
            let (status, shown) = (details["status"].text(), &details["resultDisplay"]);
            match shown["exitCode"].integer().filter(|_| status != "cancelled") {
                Some(code) => self.calls.result(id, shown["output"].text(), Ending::Exit(code), "", out),
                None => genai::result(&mut self.calls, id, status, response, out),
            }
        }
    }
}
