//! Gemini CLI: its profile, and where its sessions and their projects are.

mod hooks;
mod reader;

use std::path::{Path, PathBuf};

use self::reader::Gemini;
use super::discovery::{children, walk};
use super::hook_settings::{read, read_jsonc};
use super::node::Node;
use super::profile::{
    Dialect, FileAccess, Home, HookEvent, HookFormat, HookRole, Hooks, Injected, Launcher, Layout, Mcp, McpFormat,
    Profile, SessionId,
};
use super::{Agent, AgentHomes, Session, Tool, Transcript, project_folder};
use crate::io::{Digest, folder_of};

pub(super) const PROFILE: Profile = Profile {
    agent: Agent::Gemini,
    title: "Gemini CLI",
    home: Home { variable: "GEMINI_CLI_HOME", below: Some(".gemini"), folder: ".gemini" },
    own_folders: &["/.gemini/tmp/"],
    session_variable: None,
    other_variables: &["GEMINI_CLI"],
    find,
    find_subagents,
    session_files: &[],
    other_files: &["session-*.json"],
    storage: None,
    layouts: &[Layout { recognises, read_header, read_path, reader: |pass, out| pass.run_with::<Gemini>(out) }],
    tools: &[
        (Tool::Shell, "run_shell_command"),
        (Tool::Editor, "replace write_file"),
        (Tool::Plan, "write_todos"),
        (Tool::Ask, "ask_user"),
        (Tool::Subagent, "invoke_agent delegate_to_agent codebase_investigator generalist"),
    ],
    injected: Injected {
        tags: "session_context hook_context",
        openings: &[
            "I ran the following shell command:\n```sh",
            "This is the Gemini CLI. We are setting up the context",
            "Here is the user's editor context as a JSON object",
            "Here is a summary of changes in the user's editor context",
            "System: Please continue.",
            "System: Potential loop detected.",
            "[System: You ",
        ],
        ..Injected::NONE
    },
    hooks: Some(Hooks {
        file: settings,
        // `PreCompress` comes before every request to the model, and a compaction takes no line from the file.
        format: HookFormat::Commands {
            dialect: Dialect::Jsonc,
            events: &[
                HookEvent { name: "SessionStart", role: HookRole::Start, timeout: 10_000 },
                HookEvent { name: "AfterAgent", role: HookRole::Save, timeout: 30_000 },
                HookEvent { name: "SessionEnd", role: HookRole::End, timeout: 3_000 },
            ],
        },
        protocol: None,
        keeps_context: false,
        after_install: Some("Gemini CLI runs hooks once you have trusted the project's folder."),
        after_removal: None,
        check: hooks::check,
    }),
    mcp: Some(Mcp {
        file: settings,
        format: McpFormat::Json {
            dialect: Dialect::Jsonc,
            key: "mcpServers",
            entry: r#"{"command": PROGRAM, "args": ["mcp"]}"#,
        },
    }),
    launcher: Some(Launcher {
        program: "gemini",
        session_id: SessionId::Flag("--session-id"),
        prompt_flag: "--prompt-interactive",
        file_access: FileAccess::Shell,
    }),
};

const CHATS: &str = "chats";

fn settings(homes: &AgentHomes) -> Option<PathBuf> {
    Some(homes.gemini.as_ref()?.join("settings.json"))
}

/// Older versions name a project's folder by the hash of its path.
fn is_hash_of(hash: &str, project: &str) -> bool {
    Digest::of(project).to_string() == hash
}

/// The project of a folder in `tmp/`, where the client has noted it.
fn noted_project(folder: &Path) -> Option<String> {
    read(&folder.join(".project_root")).map(|root| root.trim().to_owned()).or_else(|| {
        let (name, registry) =
            (folder.file_name()?.to_str()?, read_jsonc(&folder.parent()?.with_file_name("projects.json")));
        let mut projects = registry["projects"].as_object()?.iter();
        projects.find(|(root, short)| *short == name || is_hash_of(name, root)).map(|(root, _)| root.clone())
    })
}

fn find(home: &Path, checkouts: Option<&[PathBuf]>) -> Vec<PathBuf> {
    let fits = |folder: &PathBuf| {
        let Some(checkouts) = checkouts else { return true };
        let (project, name) = (noted_project(folder), folder.file_name().unwrap_or_default().to_string_lossy());
        checkouts.iter().any(|root| match &project {
            Some(project) => Path::new(project).starts_with(root),
            None => is_hash_of(&name, &root.to_string_lossy()),
        })
    };
    let folders = children(&home.join("tmp")).into_iter().map(|(folder, _)| folder).filter(fits);
    folders.flat_map(|folder| walk(&folder.join(CHATS), 0)).collect()
}

/// They lie in a folder that has the session's id for its name. The session's file has only the start of that.
fn find_subagents(transcript: &Path) -> Vec<PathBuf> {
    let name = transcript.file_stem().unwrap_or_default().to_string_lossy();
    let start = name.rsplit('-').next().unwrap_or_default();
    let folders = children(folder_of(transcript)).into_iter().map(|(folder, _)| folder);
    let own = folders.filter(|folder| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start)));
    own.flat_map(|folder| walk(&folder, 0)).collect()
}

fn recognises(record: &Node<'_>) -> bool {
    let has = |key: &str| record[key].exists();
    let is_header = has("sessionId") && has("projectHash");
    is_header || record["type"].text() == "gemini" && has("id") && has("content")
}

fn read_header(Transcript { session, path, .. }: &mut Transcript, header: &Node<'_>) -> bool {
    session.id = header["sessionId"].text().to_owned();
    session.started_at = header["startTime"].owned();
    session.is_subagent = header["kind"].text() == "subagent";
    let (own, hash) = (std::path::absolute(&path).unwrap_or_else(|_| path.clone()), header["projectHash"].text());
    let chats = own.ancestors().take(3).find(|folder| folder.ends_with(CHATS));
    session.project = chats
        .and_then(|chats| noted_project(folder_of(chats)))
        .or_else(|| project_folder::recover(path, |folder| is_hash_of(hash, folder)));
    true
}

fn read_path(session: &mut Session, path: &Path) {
    if session.is_subagent {
        session.started_by = folder_of(path).file_name().map(|name| name.to_string_lossy().into_owned());
    }
}
