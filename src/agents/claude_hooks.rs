//! Whether Claude Code runs the hooks in a user's settings.

use std::path::Path;

use serde_json::Value;

use super::hook_settings::{Checkout, InstalledHook, Obstacle, read};

const SHARED: &str = ".claude/settings.json";
const LOCAL: &str = ".claude/settings.local.json";

/// A local file decides either way, the repository's before the folder's. A project's shared file
/// can turn hooks off, but not on again.
pub(super) fn check(user_settings: &Path, _: &[InstalledHook], folder: &Path) -> Result<(), Obstacle> {
    let local = [Checkout::around(folder).main.join(LOCAL), folder.join(LOCAL)];
    let others = [folder.join(SHARED), user_settings.to_owned()];
    let culprit = match local.iter().find_map(|file| Some((file, disables_hooks(file)?))) {
        Some((file, is_disabled)) => is_disabled.then_some(file),
        None => others.iter().find(|file| disables_hooks(file) == Some(true)),
    };
    culprit.map_or(Ok(()), |file| Err(Obstacle::all_turned_off(file, "disableAllHooks")))
}

/// `None` if the file does not say. Claude Code passes over one that does not parse.
fn disables_hooks(file: &Path) -> Option<bool> {
    serde_json::from_str::<Value>(&read(file)?).ok()?.get("disableAllHooks")?.as_bool()
}
