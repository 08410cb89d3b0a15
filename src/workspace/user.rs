//! A user's own folders, outside any project.

use std::fs;
use std::path::PathBuf;

use crate::agents::discovery::AgentHomes;
use crate::error::At;
use crate::io::files;
use crate::io::publish::Staging;
use crate::{Control, Result, store};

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

/// Deletes the index, which the next question builds anew.
pub(crate) fn discard_decision_index(user: &User, control: &Control) -> Result<()> {
    let Some(state) = user.state.as_ref().filter(|state| state.join(DECISION_INDEX).exists()) else { return Ok(()) };
    let _lock = Staging::acquire(&state.join(PROJECTS), control)?;
    let parts = store::own_files(&state.join(DECISION_INDEX));
    parts.iter().try_for_each(|part| files::if_present(fs::remove_file(part)).at(part).map(drop))
}
