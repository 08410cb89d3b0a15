//! What a name or a path means to the system.

use std::path::Path;

/// Whether the system takes one part of a path literally, and not as a device or a stream.
pub(crate) fn is_plain_name(_: &str) -> bool {
    true
}

/// The network share or device that a path's prefix names, if any.
pub(crate) fn share_of(_: &Path) -> Option<String> {
    None
}

/// The path that follows `file://`.
pub(crate) fn path_in_uri(rest: &str) -> &str {
    rest
}
