//! A user's own folders, outside any project.

use std::path::PathBuf;

use crate::agents::AgentHomes;

/// In the state folder: a file for each project whose records the user has used.
pub(crate) const PROJECTS: &str = "projects";
/// In the state folder: the summaries of those projects' decisions.
pub(crate) const DECISION_INDEX: &str = "decisions.sqlite";

/// Where a user's own files lie, outside any project.
#[derive(Clone, Debug, Default)]
pub struct User {
    /// The agents' folders.
    pub homes: AgentHomes,
    /// The folder for records of consent, usually `~/.local/state/hotmem`.
    pub state: Option<PathBuf>,
}

impl User {
    /// Reads the environment. `XDG_STATE_HOME` moves the state folder.
    pub fn from_env() -> Self {
        let given = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = given.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        Self { homes: AgentHomes::from_env(), state: state.map(|folder| folder.join("hotmem")) }
    }
}
