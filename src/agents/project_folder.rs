//! Agents file a project's sessions in a folder whose name is made from the project's path.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::discovery::children;
use crate::io::files;
use crate::redact::pattern::pattern;

/// How much of a transcript is searched for the paths that it names.
const SEARCHED_BYTES: u64 = 256 << 10;

/// A path with dashes for all but letters and digits. Long names are cut, and names can collide.
pub(super) fn dashed(path: &str) -> String {
    let kept = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    path.encode_utf16().take(200).map(kept).collect()
}

/// The folders in `parent` that may be those of the `checkouts` or of folders inside them, or all.
pub(super) fn matching(parent: &Path, checkouts: Option<&[PathBuf]>, name_of: fn(&str) -> String) -> Vec<PathBuf> {
    let starts = checkouts.map(|all| Vec::from_iter(all.iter().map(|root| name_of(&root.to_string_lossy()))));
    let fits = |folder: &PathBuf| {
        let name = name_of(&folder.file_name().unwrap_or_default().to_string_lossy());
        starts.as_ref().is_none_or(|starts| starts.iter().any(|start| name.starts_with(start)))
    };
    children(parent).into_iter().map(|(folder, _)| folder).filter(fits).collect()
}

/// The same without dashes at its ends, and in lower case. Agents differ in those, and in what they replace.
pub(super) fn loosely_dashed(path: &str) -> String {
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("-").to_lowercase()
}

/// The project of a transcript that has only a name for it, which cannot be turned back into a path.
/// It is the first folder that `has_name`, around a path that the transcript mentions or around the current folder.
pub(super) fn recover(transcript: &Path, has_name: impl Fn(&str) -> bool) -> Option<String> {
    let opening = files::read_start(transcript, SEARCHED_BYTES).unwrap_or_default();
    let opening = String::from_utf8_lossy(&opening);
    let current = std::env::current_dir().unwrap_or_default();
    let paths =
        pattern!(r#"[" ]/[^"\\]+"#).find_iter(&*opening).filter_map(|path| opening.get(path.start() + 1..path.end()));
    let mut tried = HashSet::new();
    let folders = paths.map(Path::new).chain([&*current]).flat_map(Path::ancestors);
    folders.filter_map(Path::to_str).find(|folder| tried.insert(*folder) && has_name(folder)).map(str::to_owned)
}
