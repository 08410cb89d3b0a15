//! What each agent's rules for running a hook start from, and what they find.

use std::path::{Path, PathBuf};

use serde_json::Value;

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
    pub(crate) fn new(why: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { why: why.into(), fix: fix.into() }
    }

    pub(super) fn all_turned_off(file: &Path, setting: &str) -> Self {
        Self::new(format!("{} turns all hooks off", file.display()), format!("Remove {setting} from that file."))
    }

    pub(super) fn one_turned_off(file: &Path, hook: &InstalledHook, setting: &str) -> Self {
        let why = format!("its {} hook is turned off in {}", hook.event, file.display());
        Self::new(why, format!("Remove {setting} in that file."))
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

/// A file of JSON with comments. One that is missing or does not parse is null.
pub(super) fn read_jsonc(path: &Path) -> Value {
    let mut text = read(path).unwrap_or_default();
    json_strip_comments::strip(&mut text).ok().and_then(|()| serde_json::from_str(&text).ok()).unwrap_or_default()
}

/// The first of the `files` that has the switch at a JSON pointer, and its value there.
pub(super) fn first_switch<'f>(files: &'f [PathBuf], pointer: &str) -> Option<(&'f Path, bool)> {
    files.iter().find_map(|file| Some((&**file, read_jsonc(file).pointer(pointer)?.as_bool()?)))
}

/// Fails if the first of the `files` that has `disableAllHooks` sets it.
pub(super) fn check_disable_all(files: &[PathBuf]) -> Result<(), Obstacle> {
    match first_switch(files, "/disableAllHooks") {
        Some((file, true)) => Err(Obstacle::all_turned_off(file, "disableAllHooks")),
        _ => Ok(()),
    }
}
