//! Pi: its profile, and the reader of its session files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::discovery::walk;
use super::node::{Keep, Node};
use super::profile::{
    Dialect, FileAccess, Home, HookFormat, Hooks, Injected, Launcher, Layout, Mcp, McpFormat, Profile, SessionId,
};
use super::project_folder::{self, loosely_dashed};
use super::tools::{Calls, number_after};
use super::tree::{ROOT, Tree};
use super::{Adapter, Agent, Ending, Event, Omission, Out, Tool, Transcript, injected};
use crate::Finding;

pub(super) const PROFILE: Profile = Profile {
    agent: Agent::Pi,
    title: "Pi",
    home: Home { variable: "PI_CODING_AGENT_DIR", below: None, folder: ".pi/agent" },
    own_folders: &["/.pi/agent/sessions/"],
    session_variable: Some("PI_SESSION_ID"),
    other_variables: &["PI_CODING_AGENT"],
    find,
    find_subagents: |_| Vec::new(),
    session_files: &[],
    other_files: &[],
    storage: None,
    layouts: &[Layout { recognises, read_header, read_path: |_, _| {}, reader: |pass, out| pass.run_with::<Pi>(out) }],
    tools: &[(Tool::Shell, "bash powershell"), (Tool::Editor, "edit write")],
    injected: Injected::NONE,
    hooks: Some(Hooks {
        file: |homes| Some(homes.pi.as_ref()?.join("extensions/hotmem.js")),
        format: HookFormat::Plugin(include_str!("extension.js")),
        protocol: None,
        keeps_context: true,
        after_install: None,
        after_removal: None,
        check: |_, _, _| Ok(()),
    }),
    mcp: Some(Mcp {
        file: |homes| Some(homes.pi.as_ref()?.join("mcp.json")),
        // Without the last key, the model is not told of the tools.
        format: McpFormat::Json {
            dialect: Dialect::Json,
            key: "mcpServers",
            entry: r#"{"command": PROGRAM, "args": ["mcp"], "exposure": "direct"}"#,
        },
    }),
    launcher: Some(Launcher {
        program: "pi",
        session_id: SessionId::Flag("--session-id"),
        prompt_flag: "--",
        file_access: FileAccess::ReadTool,
    }),
};

fn find(home: &Path, checkouts: Option<&[PathBuf]>) -> Vec<PathBuf> {
    let folders = project_folder::matching(&home.join("sessions"), checkouts, loosely_dashed);
    folders.iter().flat_map(|folder| walk(folder, 0)).collect()
}

/// Only the header counts, since other agents' messages look like Pi's and differ inside.
fn recognises(record: &Node<'_>) -> bool {
    record["type"].text() == "session" && ["id", "timestamp", "cwd"].iter().all(|key| record[key].exists())
}

fn read_header(Transcript { session, .. }: &mut Transcript, header: &Node<'_>) -> bool {
    session.id = header["id"].text().to_owned();
    (session.project, session.started_at) = (header["cwd"].owned(), header["timestamp"].owned());
    true
}

#[derive(Default, Serialize, Deserialize)]
struct Pi {
    calls: Calls,
    tree: Tree,
    /// Whether the agent's last message asked for tools.
    is_in_turn: bool,
}

impl Adapter for Pi {
    fn keep(key: &str) -> Keep {
        match key {
            "arguments" => Keep::Everything,
            "type" | "id" | "parentId" | "timestamp" | "message" | "role" | "content" | "text" | "name"
            | "stopReason" | "toolCallId" | "isError" | "summary" => Keep::Chosen,
            _ => Keep::Nothing,
        }
    }

    fn record(&mut self, record: &Node<'_>, out: &mut Out<'_>) -> Result<(), Box<Finding>> {
        let (kind, message) = (record["type"].text(), &record["message"]);
        // The entries of version 1 have no ids, and follow each other.
        if kind != "session" && record["id"].exists() {
            let parent = if record["parentId"].exists() { record["parentId"].text() } else { ROOT };
            self.tree.add_below_root(record["id"].text(), parent, out.place.line);
            // The client too resumes from the last entry, whatever it is.
            self.tree.mark_message();
        }
        if kind == "message" {
            out.set_time(record["timestamp"].text());
        }
        match (kind, message["role"].text()) {
            ("message", "user") => {
                let text = injected::text_of(&message["content"], out);
                if injected::user_message(&text, self.is_in_turn, out) {
                    self.tree.mark_prompt();
                }
            }
            ("message", "assistant") => self.assistant(message, out),
            ("message", "toolResult") => self.result(message, out),
            ("message" | "custom_message", _) => {
                injected::hook_context(record["content"].text(), out);
                out.omit(Omission::Instructions);
            }
            ("compaction", _) => out.emit(Event::Summary(record["summary"].text())),
            _ => out.omit(Omission::Bookkeeping),
        }
        Ok(())
    }

    fn finish(self, out: &mut Out<'_>) -> Vec<Range<u64>> {
        self.tree.abandoned(&out.place)
    }
}

impl Pi {
    fn assistant(&mut self, message: &Node<'_>, out: &mut Out<'_>) {
        let (reason, blocks) = (message["stopReason"].text(), message["content"].items());
        self.is_in_turn = reason == "toolUse";
        let text = injected::text_of(&message["content"], out);
        out.reply(&text, reason == "stop");
        for block in blocks {
            match block["type"].text() {
                "toolCall" => self.calls.call(block["id"].text(), block["name"].text(), &block["arguments"], out),
                "thinking" => out.omit(Omission::Reasoning),
                _ => {}
            }
        }
        if matches!(reason, "aborted" | "error") {
            out.emit(Event::Interrupted);
        }
    }

    fn result(&mut self, message: &Node<'_>, out: &mut Out<'_>) {
        let (id, text) = (message["toolCallId"].text(), injected::text_of(&message["content"], out));
        let (before, last_line) = text.trim_end().rsplit_once('\n').unwrap_or(("", &text));
        let code = number_after(last_line, "Command exited with code");
        let (text, ending) = match (self.calls.is_command(id), message["isError"].is_true(), code) {
            (true, true, Some(code)) => (before.trim_end(), Ending::Exit(code)),
            (_, true, _) => (&*text, self.calls.failure(id)),
            (true, false, _) => (&*text, Ending::Exit(0)),
            (false, false, _) => (&*text, Ending::Returned),
        };
        self.calls.result(id, text, ending, "", out);
    }
}
