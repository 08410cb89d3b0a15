//! What hotmem knows of a coding agent.

use std::path::{Path, PathBuf};

use super::hook_settings::{InstalledHook, Obstacle};
use super::node::Node;
use super::reader::Reader;
use super::{Agent, AgentHomes, Session, Stamp, Tool, Transcript};
use crate::Result;

pub(crate) struct Profile {
    pub(crate) agent: Agent,
    /// Its name in a sentence.
    pub(crate) title: &'static str,
    pub(super) home: Home,
    /// Parts of the paths at which it keeps plans and memories. Editing those is no work on a project.
    pub(crate) own_folders: &'static [&'static str],
    /// The variable in which it tells a command the id of its session, and others that it sets.
    pub(crate) session_variable: Option<&'static str>,
    pub(super) other_variables: &'static [&'static str],
    /// The files in its home that may be transcripts of a project's checkouts, or of any.
    pub(super) find: fn(home: &Path, checkouts: Option<&[PathBuf]>) -> Vec<PathBuf>,
    /// The files that may be transcripts of a session's subagents.
    pub(super) find_subagents: fn(transcript: &Path) -> Vec<PathBuf>,
    /// The files by which a folder is one session, best first.
    pub(super) session_files: &'static [&'static str],
    /// Patterns for the names of its transcripts that do not end in `.jsonl`.
    pub(super) other_files: &'static [&'static str],
    pub(super) storage: Option<Storage>,
    pub(super) layouts: &'static [Layout],
    /// The names of its tools, separated by spaces.
    pub(super) tools: &'static [(Tool, &'static str)],
    pub(super) injected: Injected,
    pub(crate) hooks: Option<Hooks>,
    pub(crate) mcp: Option<Mcp>,
    pub(crate) launcher: Option<Launcher>,
}

/// Sessions that are not one file each. One in a database has the path `DATABASE/ID`.
pub(super) struct Storage {
    /// The paths of the sessions in a database. It has none if it is another program's.
    pub(super) list: fn(database: &Path) -> Result<Vec<PathBuf>>,
    pub(super) open: fn(session_in_database: &Path) -> Result<Option<Transcript>>,
    /// `None` if the path is no such session.
    pub(super) stamp: fn(&Path) -> Option<Stamp>,
}

/// How `switch` starts an agent.
pub(crate) struct Launcher {
    pub(crate) program: &'static str,
    pub(crate) session_id: SessionId,
    /// The argument before the first prompt of a session that stays open.
    pub(crate) prompt_flag: &'static str,
    pub(crate) file_access: FileAccess,
}

/// How an agent gets a file in `.git` that its prompt names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileAccess {
    /// The client attaches a file that is mentioned as `@path`.
    Mention,
    ReadTool,
    /// Its tool for reading refuses that folder.
    Shell,
}

/// How `switch` knows the session that it has started.
#[derive(Clone, Copy)]
pub(crate) enum SessionId {
    /// This flag gives the new session its id.
    Flag(&'static str),
    /// The agent chooses the id, so its first hook call is known by the name of the transcript.
    Own { file_prefix: &'static str },
}

/// The folder `below` the one that `variable` names, else `folder` in the user's home.
pub(super) struct Home {
    pub(super) variable: &'static str,
    pub(super) below: Option<&'static str>,
    pub(super) folder: &'static str,
}

impl Home {
    pub(super) fn locate(&self) -> Option<PathBuf> {
        match std::env::var_os(self.variable).filter(|path| !path.is_empty()) {
            Some(given) => Some(PathBuf::from_iter([Path::new(&given)].into_iter().chain(self.below.map(Path::new)))),
            None => Some(std::env::home_dir()?.join(self.folder)),
        }
    }
}

/// One of an agent's file formats.
pub(super) struct Layout {
    pub(super) recognises: fn(record: &Node<'_>) -> bool,
    /// Notes what one of the first records tells of the session. True if no more are needed.
    pub(super) read_header: fn(&mut Transcript, record: &Node<'_>) -> bool,
    /// Adds what the file's absolute path and its neighbours tell.
    pub(super) read_path: fn(&mut Session, &Path),
    pub(super) reader: Reader,
}

/// Text that the client puts in the user's role. It is looked for in every agent's transcripts.
pub(super) struct Injected {
    /// Elements before, after or inside a prompt, separated by spaces.
    pub(super) tags: &'static str,
    /// The first words of messages that are wholly the client's.
    pub(super) openings: &'static [&'static str],
    /// The first words of a compaction summary.
    pub(super) summary_opening: Option<&'static str>,
    /// What separates an editor's context from the request after it.
    pub(super) request_headings: &'static [&'static str],
}

impl Injected {
    pub(super) const NONE: Self = Self { tags: "", openings: &[], summary_opening: None, request_headings: &[] };
}

/// Whether an agent's settings may hold comments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Json,
    Jsonc,
}

/// Where an agent keeps its MCP servers.
pub(crate) struct Mcp {
    pub(crate) file: fn(&AgentHomes) -> Option<PathBuf>,
    pub(crate) format: McpFormat,
}

#[derive(Clone, Copy)]
pub(crate) enum McpFormat {
    /// `[mcp_servers.NAME]`.
    Toml,
    /// `KEY.NAME`, whose `entry` has `PROGRAM` in the place of the program.
    Json { dialect: Dialect, key: &'static str, entry: &'static str },
}

/// How an agent is made to run `hotmem hook`.
#[derive(Clone, Copy)]
pub(crate) enum HookFormat {
    /// Commands in its settings, in the shape `hooks.EVENT[].hooks[].command`.
    Commands { dialect: Dialect, events: &'static [HookEvent] },
    /// A JavaScript file of ours, which ends with this code.
    Plugin(&'static str),
}

pub(crate) struct Hooks {
    pub(crate) file: fn(&AgentHomes) -> Option<PathBuf>,
    pub(crate) format: HookFormat,
    /// For an agent whose calls differ from Claude Code's. Its hooks then pass `--agent`.
    pub(crate) protocol: Option<HookProtocol>,
    /// Whether a resumed session still has the text that a hook gave it before.
    pub(crate) keeps_context: bool,
    /// What the user has to know after the hooks are installed, and after they are removed.
    pub(crate) after_install: Option<&'static str>,
    pub(crate) after_removal: Option<&'static str>,
    /// Whether the agent runs these hooks of the file when it starts in `folder`, which is a real path.
    pub(crate) check: fn(file: &Path, &[InstalledHook], folder: &Path) -> Result<(), Obstacle>,
}

pub(crate) struct HookProtocol {
    /// The transcript of a session, which a call does not name. It need not exist yet.
    pub(super) transcript: fn(home: &Path, session_id: &str) -> Option<PathBuf>,
    /// Whether it takes `additionalContext` only at the top of a reply.
    pub(crate) has_flat_reply: bool,
}

impl Hooks {
    /// Those that a plugin reports are the common ones.
    pub(crate) fn events(&self) -> &'static [HookEvent] {
        if let HookFormat::Commands { events, .. } = self.format { events } else { &COMMON_EVENTS }
    }
}

pub(crate) struct HookEvent {
    pub(crate) name: &'static str,
    pub(crate) role: HookRole,
    /// In the agent's own unit.
    pub(crate) timeout: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HookRole {
    Start,
    Save,
    End,
}

/// The events that most agents have. Some allow the end of a session no more than 3 seconds.
pub(crate) const COMMON_EVENTS: [HookEvent; 4] = [
    HookEvent { name: "SessionStart", role: HookRole::Start, timeout: 10 },
    HookEvent { name: "Stop", role: HookRole::Save, timeout: 30 },
    HookEvent { name: "PreCompact", role: HookRole::Save, timeout: 30 },
    HookEvent { name: "SessionEnd", role: HookRole::End, timeout: 3 },
];
