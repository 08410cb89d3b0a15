//! Whether Gemini CLI runs the hooks in a user's settings.

use std::path::Path;

use crate::agents::hook_settings::{InstalledHook, Obstacle, first_switch, read_jsonc};
use crate::platform;

pub(super) fn check(user_settings: &Path, installed: &[InstalledHook], folder: &Path) -> Result<(), Obstacle> {
    let files = [folder.join(".gemini/settings.json"), user_settings.to_owned()];
    let asks_for_trust = first_switch(&files[1..], "/security/folderTrust/enabled").is_none_or(|(_, is_on)| is_on);
    let rules = user_settings.with_file_name("trustedFolders.json");
    if asks_for_trust && is_distrusted(&rules, folder) {
        let why = format!("{} says not to trust this folder, so no hook runs in it", rules.display());
        return Err(Obstacle::new(why, "Start gemini here, and trust the folder with /permissions."));
    }
    if let Some((file, false)) = first_switch(&files, "/hooksConfig/enabled") {
        return Err(Obstacle::all_turned_off(file, "hooksConfig.enabled"));
    }
    for file in &files {
        let settings = read_jsonc(file);
        let disabled = settings["hooksConfig"]["disabled"].as_array().map_or(&[][..], Vec::as_slice);
        if let Some(hook) = installed.iter().find(|hook| disabled.iter().any(|name| *name == *hook.command)) {
            return Err(Obstacle::one_turned_off(file, hook, "it from hooksConfig.disabled"));
        }
    }
    Ok(())
}

/// The longest rule that covers the folder decides. Without one, the client asks at its start.
fn is_distrusted(rules: &Path, folder: &Path) -> bool {
    let rules = read_jsonc(rules);
    let covering = rules.as_object().into_iter().flatten().filter(|(path, level)| {
        let path = Path::new(path);
        let covered = if *level == "TRUST_PARENT" { path.parent().unwrap_or(path) } else { path };
        platform::real_path(covered).is_ok_and(|covered| folder.starts_with(covered))
    });
    covering.max_by_key(|(path, _)| path.len()).is_some_and(|(_, level)| level == "DO_NOT_TRUST")
}
