//! What each agent's rules for running a hook start from, and what they find.

use std::path::{Path, PathBuf};

use crate::io::files;
use crate::{Reason, limits, platform};

/// The position of one of our hooks in an agent's settings, and its command.
pub(crate) struct InstalledHook {
    pub(crate) event: &'static str,
    pub(crate) group: usize,
    pub(crate) handler: usize,
    pub(crate) command: String,
}

/// Why an agent skips hooks that are installed, and how to change that.
pub(crate) struct Obstacle {
    pub(crate) why: String,
    pub(crate) fix: String,
}

impl Obstacle {
    pub(super) fn new(why: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { why: why.into(), fix: fix.into() }
    }
}

/// The folders in which an agent looks for a project's settings.
pub(super) struct Checkout<'a> {
    /// The top of the worktree, or the folder itself outside a repository.
    pub(super) root: &'a Path,
    /// The top of the repository's main worktree.
    pub(super) main: PathBuf,
}

impl<'a> Checkout<'a> {
    pub(super) fn around(folder: &'a Path) -> Self {
        let root = folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(folder);
        let main = || {
            let pointer = read(&root.join(".git"))?;
            let own = platform::real_path(root.join(pointer.strip_prefix("gitdir:")?.trim())).ok()?;
            let worktrees = own.parent().filter(|parent| parent.ends_with(".git/worktrees"))?;
            Some(worktrees.parent()?.parent()?.to_owned())
        };
        Self { root, main: main().unwrap_or_else(|| root.to_owned()) }
    }
}

/// The text of a settings file, which may be a link.
pub(super) fn read(path: &Path) -> Option<String> {
    files::read_named_text(path, limits::MANIFEST_BYTES, Reason::InvalidSettings).ok()
}
