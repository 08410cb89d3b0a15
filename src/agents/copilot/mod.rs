//! GitHub Copilot CLI: its profile, and where its sessions are.

mod reader;
mod todos;

use std::path::{Path, PathBuf};

use self::reader::Copilot;
use super::discovery::children;
use super::hook_settings::{Checkout, InstalledHook, Obstacle, check_disable_all, read, read_jsonc};
use super::node::Node;
use super::profile::{
    COMMON_EVENTS, Dialect, FileAccess, Home, HookFormat, HookProtocol, Hooks, Injected, Launcher, Layout, Mcp,
    McpFormat, Profile, SessionId,
};
use super::{Agent, Session, Tool, Transcript};
use crate::format::{Schema, yaml};
use crate::io::{files, folder_of};

pub(super) const PROFILE: Profile = Profile {
    agent: Agent::Copilot,
    title: "Copilot CLI",
    home: Home { variable: "COPILOT_HOME", below: None, folder: ".copilot" },
    own_folders: &["/.copilot/session-state/"],
    session_variable: Some("COPILOT_AGENT_SESSION_ID"),
    other_variables: &["COPILOT_CLI"],
    find,
    find_subagents: |_| Vec::new(),
    session_files: &[],
    other_files: &[],
    storage: None,
    layouts: &[Layout { recognises, read_header, read_path, reader: |pass, out| pass.run_with::<Copilot>(out) }],
    tools: &[
        (Tool::Shell, "bash powershell"),
        (Tool::Editor, "edit create str_replace insert"),
        (Tool::Patch, "apply_patch"),
        (Tool::Plan, "update_todo"),
        (Tool::Ask, "ask_user"),
        (Tool::Poll, "read_bash write_bash read_powershell write_powershell"),
        (Tool::Subagent, "task"),
    ],
    injected: Injected { tags: "current_datetime system_notification", ..Injected::NONE },
    hooks: Some(Hooks {
        file: |homes| Some(homes.copilot.as_ref()?.join("hooks/hotmem.json")),
        // Under its own names for the events, a call does not say which one it is.
        format: HookFormat::Commands { dialect: Dialect::Json, events: &COMMON_EVENTS },
        // It also runs a project's Claude Code hooks. Their reply is not flat, so the brief never comes twice.
        protocol: Some(HookProtocol {
            transcript: |home, id| Some(home.join(SESSIONS).join(id).join(EVENTS)),
            has_flat_reply: true,
        }),
        keeps_context: false,
        after_install: None,
        after_removal: None,
        check: check_hooks,
    }),
    mcp: Some(Mcp {
        file: |homes| Some(homes.copilot.as_ref()?.join("mcp-config.json")),
        format: McpFormat::Json {
            dialect: Dialect::Jsonc,
            key: "mcpServers",
            entry: r#"{"type": "local", "command": PROGRAM, "args": ["mcp"], "tools": ["*"]}"#,
        },
    }),
    launcher: Some(Launcher {
        program: "copilot",
        session_id: SessionId::Flag("--session-id"),
        prompt_flag: "--interactive",
        file_access: FileAccess::ReadTool,
    }),
};

const SESSIONS: &str = "session-state";
const EVENTS: &str = "events.jsonl";

/// The switch counts in our own file and in a trusted project's settings, but not in the user's.
fn check_hooks(file: &Path, _: &[InstalledHook], folder: &Path) -> Result<(), Obstacle> {
    check_disable_all(&[file.to_owned()])?;
    let config = read_jsonc(&folder_of(file).with_file_name("config.json"));
    let mut trusted = config["trustedFolders"].as_array().into_iter().flatten().filter_map(|path| path.as_str());
    if !trusted.any(|path| folder.starts_with(path)) {
        return Ok(());
    }
    let root = Checkout::around(folder).root;
    [".github/copilot", ".claude"].into_iter().try_for_each(|name| {
        check_disable_all(&["settings.local.json", "settings.json"].map(|file| root.join(name).join(file)))
    })
}

/// A session is a folder, or in older versions a file.
fn find(home: &Path, _: Option<&[PathBuf]>) -> Vec<PathBuf> {
    let entries = children(&home.join(SESSIONS)).into_iter();
    let files = entries.map(|(path, kind)| if kind.is_dir() { path.join(EVENTS) } else { path });
    files.filter(|file| files::has_extension(file, &["jsonl"])).collect()
}

fn recognises(record: &Node<'_>) -> bool {
    matches!(record["type"].text(), "session.start" | "session.resume" | "user.message") && record["data"].exists()
}

fn read_header(Transcript { session, .. }: &mut Transcript, record: &Node<'_>) -> bool {
    let (data, context) = (&record["data"], &record["data"]["context"]);
    session.id = data["sessionId"].text().to_owned();
    (session.started_at, session.client_version) = (data["startTime"].owned(), data["copilotVersion"].owned());
    session.project = context["cwd"].owned();
    (session.head, session.branch) = (context["headCommit"].owned(), context["branch"].owned());
    true
}

fn read_path(session: &mut Session, path: &Path) {
    if !path.ends_with(EVENTS) {
        return;
    }
    // A fork begins with the lines of its parent, so the folder's name outranks them.
    let folder = folder_of(path).file_name().unwrap_or_default().to_string_lossy();
    if session.id.is_empty() || uuid::Uuid::try_parse(&folder).is_ok() {
        session.id = folder.into_owned();
    }
    session.project = session.project.take().or_else(|| {
        let workspace = read(&path.with_file_name("workspace.yaml"))?;
        Node::parse(&yaml::to_json(&workspace, Schema::Text, yaml::RepeatedKey::LastWins).ok()?)["cwd"].owned()
    });
}
