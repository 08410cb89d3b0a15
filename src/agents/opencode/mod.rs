//! OpenCode: its profile, and its sessions in a database, a tree of files or an export.
//!
//! Each store gives the records of an export: a header with the session's `info`, then one for each message.

mod database;
mod reader;
mod tree;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use self::reader::OpenCode;
use super::discovery::children;
use super::node::Node;
use super::profile::{
    Dialect, FileAccess, Home, HookFormat, HookProtocol, Hooks, Injected, Launcher, Layout, Mcp, McpFormat, Profile,
    SessionId, Storage,
};
use super::{Agent, AgentHomes, Tool, Transcript, document};

pub(super) const PROFILE: Profile = Profile {
    agent: Agent::OpenCode,
    title: "OpenCode",
    home: Home { variable: "XDG_DATA_HOME", below: Some("opencode"), folder: ".local/share/opencode" },
    own_folders: &["/.opencode/plans/", "/share/opencode/plans/"],
    session_variable: Some("OPENCODE_SESSION_ID"),
    other_variables: &["OPENCODE"],
    find,
    find_subagents: |session| database::children(session).unwrap_or_else(|| tree::siblings(session)),
    session_files: &[],
    other_files: &["opencode*.db", "ses_*.json"],
    storage: Some(Storage {
        list: |path| Ok(database::sessions(path)?.into_iter().map(|listed| listed.path).collect()),
        open: database::open,
        stamp: |session| database::stamp(session).or_else(|| tree::stamp(session)),
    }),
    layouts: &[Layout {
        recognises: |record| is_export(record) || is_in_tree(record),
        read_header,
        read_path: |_, _| {},
        reader: |pass, out| pass.run_with::<OpenCode>(out),
    }],
    tools: &[
        (Tool::Shell, "bash shell"),
        (Tool::Editor, "edit write multiedit"),
        (Tool::Patch, "apply_patch patch"),
        (Tool::Plan, "todowrite"),
        (Tool::Ask, "question"),
        (Tool::Subagent, "task subagent"),
    ],
    injected: Injected::NONE,
    hooks: Some(Hooks {
        file: |homes| Some(homes.opencode_config.as_ref()?.join("plugins/hotmem.js")),
        format: HookFormat::Plugin(include_str!("plugin.js")),
        protocol: Some(HookProtocol { transcript, has_flat_reply: false }),
        keeps_context: false,
        after_install: None,
        after_removal: None,
        check: |_, _, _| Ok(()),
    }),
    mcp: Some(Mcp {
        file: settings,
        // Version 2 reads this form too. Early versions do not start if the entry has a key that they do not know.
        format: McpFormat::Json {
            dialect: Dialect::Jsonc,
            key: "mcp",
            entry: r#"{"type": "local", "command": [PROGRAM, "mcp"]}"#,
        },
    }),
    launcher: Some(Launcher {
        program: "opencode",
        session_id: SessionId::Own { file_prefix: ID_PREFIX },
        prompt_flag: "--prompt",
        file_access: FileAccess::ReadTool,
    }),
};

pub(super) const CONFIG: Home =
    Home { variable: "XDG_CONFIG_HOME", below: Some("opencode"), folder: ".config/opencode" };

const ID_PREFIX: &str = "ses_";

fn settings(homes: &AgentHomes) -> Option<PathBuf> {
    let [plain, commented] =
        ["opencode.json", "opencode.jsonc"].map(|name| Some(homes.opencode_config.as_ref()?.join(name)));
    commented.filter(|file| file.exists() && !plain.as_ref().is_some_and(|plain| plain.exists())).or(plain)
}

/// A session, and the folder that it works in.
struct Listed {
    path: PathBuf,
    directory: String,
}

/// Each release channel has its own.
fn databases(home: &Path) -> impl Iterator<Item = PathBuf> {
    let is_database = |name: &str| name.starts_with("opencode") && name.ends_with(".db");
    let files = children(home).into_iter().map(|(path, _)| path);
    files.filter(move |path| path.file_name().is_some_and(|name| is_database(&name.to_string_lossy())))
}

/// An upgrade copies sessions into the database and leaves the tree, so the database comes first.
fn find(home: &Path, checkouts: Option<&[PathBuf]>) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(databases(home).flat_map(|path| database::sessions(&path)).flatten());
    let known =
        HashSet::<_>::from_iter(found.iter().filter_map(|listed| listed.path.file_name().map(ToOwned::to_owned)));
    let unknown = tree::files(home).filter(|file| file.file_stem().is_some_and(|id| !known.contains(id)));
    found.extend(unknown.filter_map(tree::listed));
    let fits = |listed: &Listed| {
        checkouts.is_none_or(|all| all.iter().any(|root| Path::new(&listed.directory).starts_with(root)))
    };
    found.into_iter().filter(fits).map(|listed| listed.path).collect()
}

fn transcript(home: &Path, id: &str) -> Option<PathBuf> {
    let in_database = databases(home).map(|path| path.join(id)).find(|session| database::exists(session));
    in_database.or_else(|| tree::files(home).find(|file| file.file_stem().is_some_and(|name| name == id)))
}

fn is_export(record: &Node<'_>) -> bool {
    record["info"]["id"].text().starts_with(ID_PREFIX) && record[document::MESSAGES].exists()
}

fn is_in_tree(record: &Node<'_>) -> bool {
    record["id"].text().starts_with(ID_PREFIX) && record["projectID"].exists() && record["time"].exists()
}

fn read_header(transcript: &mut Transcript, header: &Node<'_>) -> bool {
    let info = if is_in_tree(header) {
        transcript.records = Some(tree::records);
        header
    } else {
        &header["info"]
    };
    let session = &mut transcript.session;
    session.id = info["id"].text().to_owned();
    session.project = info["directory"].owned().or_else(|| info["location"]["directory"].owned());
    (session.client_version, session.started_at) = (info["version"].owned(), time(&info["time"]["created"]));
    session.started_by = info["parentID"].owned();
    session.is_subagent = session.started_by.is_some();
    true
}

fn time(milliseconds: &Node<'_>) -> Option<String> {
    Some(jiff::Timestamp::from_millisecond(milliseconds.integer()?).ok()?.to_string())
}

/// A message as an export has it. `members` are more keys as JSON, each with its comma.
fn message_record(members: &str, info: &[u8], parts: &[Vec<u8>]) -> Vec<u8> {
    [b"{", members.as_bytes(), br#""info":"#, info, br#","parts":["#, &parts.join(&b','), b"]}"].concat()
}
