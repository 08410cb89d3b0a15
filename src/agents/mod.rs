//! Coding agents: a [`Profile`] of each, and their transcripts read as one stream of [`Event`]s.
//!
//! A new agent is a module with its `PROFILE` and [`Adapter`], and an entry in the list below.

mod claude;
mod claude_hooks;
mod codex;
mod copilot;
mod cursor;
mod database;
pub(crate) mod discovery;
mod document;
mod event;
mod export;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod gemini;
mod genai;
mod grok;
pub(crate) mod hook_settings;
mod injected;
mod node;
mod opencode;
mod pi;
pub(crate) mod profile;
mod project_folder;
mod qwen;
mod reader;
pub(crate) mod subagents;
mod tools;
mod transcript;
mod tree;

use std::path::{Path, PathBuf};

pub(crate) use self::event::{
    Ending, Event, Listener, Memory, Note, Omission, Place, PlanChange, Session, Step, StepState,
};
pub(crate) use self::injected::{BRIEF_END, BRIEF_START, TASK_MARK};
pub(crate) use self::profile::Hooks;
use self::profile::{HookProtocol, Launcher, Profile};
use self::reader::{Adapter, Out};
pub(crate) use self::reader::{Bookmark, read, read_from, read_start};
pub(crate) use self::tools::Tool;
pub(crate) use self::transcript::{Stamp, Transcript, file_of, stamp};
use crate::named::named;

/// Declares [`Agent`], [`PROFILES`] and [`AgentHomes`] from each agent's variant, name and module.
macro_rules! agents {
    ($($(#[$about:meta])* $variant:ident $name:literal in $module:ident,)*) => {
        named! {
            /// The program that wrote a transcript. Its name is that of its adapter in a package.
            #[non_exhaustive]
            Agent {
                $($(#[$about])* $variant $name,)*
                /// Any program that writes `codex-export-v1`.
                CodexExport "codex-export",
            }
        }

        /// A transcript belongs to the first agent that recognises it.
        pub(crate) const PROFILES: &[&Profile] = &[$(&$module::PROFILE),*];

        /// The folders in which the agents keep their sessions.
        #[derive(Clone, Debug, Default)]
        pub struct AgentHomes {
            $($(#[$about])* pub $module: Option<PathBuf>,)*
            /// The file with Claude Code's MCP servers, usually `~/.claude.json`.
            pub claude_config: Option<PathBuf>,
            /// The folder with OpenCode's settings, usually `~/.config/opencode`.
            pub opencode_config: Option<PathBuf>,
        }

        impl AgentHomes {
            /// Reads each agent's variable, such as `CODEX_HOME`, and falls back on the user's home.
            pub fn from_env() -> Self {
                Self {
                    $($module: $module::PROFILE.home.locate(),)*
                    claude_config: claude::config_file(),
                    opencode_config: opencode::CONFIG.locate(),
                }
            }

            fn of(&self, agent: Agent) -> Option<&Path> {
                match agent {
                    $(Agent::$variant => self.$module.as_deref(),)*
                    Agent::CodexExport => None,
                }
            }
        }
    };
}

agents! {
    /// Claude Code.
    ClaudeCode "claude-code" in claude,
    /// Codex.
    Codex "codex" in codex,
    /// xAI's Grok CLI.
    Grok "grok" in grok,
    /// Gemini CLI.
    Gemini "gemini" in gemini,
    /// Qwen Code.
    Qwen "qwen" in qwen,
    /// OpenCode.
    OpenCode "opencode" in opencode,
    /// GitHub Copilot CLI.
    Copilot "copilot" in copilot,
    /// Pi.
    Pi "pi" in pi,
    /// Cursor.
    Cursor "cursor" in cursor,
}

impl Agent {
    /// The command that starts it. An export has none, and hotmem does not start Cursor.
    pub fn program(self) -> Option<&'static str> {
        Some(self.launcher()?.program)
    }

    pub(crate) fn hook_protocol(self) -> Option<&'static HookProtocol> {
        self.profile()?.hooks.as_ref()?.protocol.as_ref()
    }

    pub(crate) fn launcher(self) -> Option<&'static Launcher> {
        self.profile()?.launcher.as_ref()
    }

    pub(crate) fn profile(self) -> Option<&'static Profile> {
        PROFILES.iter().copied().find(|profile| profile.agent == self)
    }
}

/// The ids of the sessions that this process runs in, from its environment.
pub fn current_sessions() -> Vec<String> {
    session_variables().flat_map(std::env::var).collect()
}

pub(crate) fn session_variables() -> impl Iterator<Item = &'static str> {
    PROFILES.iter().filter_map(|profile| profile.session_variable)
}

/// Whether an agent has marked this process's environment.
pub(crate) fn is_inside_agent() -> bool {
    let others = PROFILES.iter().flat_map(|profile| profile.other_variables).copied();
    let marks = session_variables().chain(others).chain(["AI_AGENT"]);
    marks.filter_map(std::env::var_os).any(|mark| !mark.is_empty())
}

/// The titles of some agents for a message, as in "A, B or C".
pub(crate) fn titles(is_wanted: fn(&Profile) -> bool, conjunction: &str) -> String {
    let mut titles = Vec::from_iter(PROFILES.iter().filter(|profile| is_wanted(profile)).map(|profile| profile.title));
    let last = titles.pop().unwrap_or_default();
    format!("{} {conjunction} {last}", titles.join(", "))
}
