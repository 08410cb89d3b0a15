//! What the names of files say, and how they compare.

use std::path::{Path, PathBuf};

use crate::platform::FileId;

/// Whether both paths lead to one file or folder.
pub(crate) fn are_same(a: &Path, b: &Path) -> bool {
    FileId::at(a).is_ok_and(|a| FileId::at(b).is_ok_and(|b| a == b))
}

/// Whether the name ends in a dot and one of `extensions`, in any case.
pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// Whether this is a file that macOS or Windows creates in any folder that it shows.
pub(crate) fn is_desktop_metadata(name: &str) -> bool {
    [".DS_Store", "Thumbs.db", "desktop.ini"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// `path` with `suffix` added to its last part.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// For denying a name that does not exist yet: macOS and Windows would take it in any case.
pub(crate) fn in_lower_case(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// A relative path with `/` between its parts.
pub(crate) fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// The folder that holds `path`.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Serialises a path that need not be Unicode.
pub(crate) fn serialize_path<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
