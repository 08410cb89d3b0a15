//! What a name or a path means to the system.

use std::path::Path;

/// Whether one part of a path names a folder's entry of just that name.
pub(crate) fn is_plain_name(_: &str) -> bool {
    true
}

/// The network share or device that the spelling of a path asks for, if it can ask for any.
pub(crate) fn share_of(_: &Path) -> Option<String> {
    None
}

/// The path that follows `file://`.
pub(crate) fn path_in_uri(rest: &str) -> &str {
    rest
}
