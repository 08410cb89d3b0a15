//! Everything that differs between operating systems.
//!
//! `unix/` and `windows/` have the same files and functions, and each is documented on the Unix side.
//! `command.rs` belongs to the binary.

mod access;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::path::Path;
use std::{fmt, fs, io};

pub(crate) use access::Access;
/// The absolute path after every link. On Windows it starts with `\\?\` only if it has to.
pub(crate) use dunce::canonicalize as real_path;
pub(crate) use system::*;

/// Tells a file or folder from all others that exist at the same time, under whatever name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileId {
    device: u64,
    number: u64,
}

/// Tells a file from its copies, and stays the same when it is renamed or its disk is mounted again.
pub(crate) fn lasting_id(path: &Path) -> io::Result<String> {
    let born = std::fs::metadata(path)?.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    Ok(format!("{}:{}", FileId::at(path)?.number, born.unwrap_or_default().as_nanos()))
}

impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.device, self.number)
    }
}

/// Renames, and replaces a file that has the new name.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    retry_if_busy(|| fs::rename(from, to))
}

/// Renames, and fails if the new name is taken.
pub(crate) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    if rename_new_at_once(from, to)? {
        return Ok(());
    }
    match fs::hard_link(from, to) {
        Ok(()) => {
            // Callers rename out of a staging folder, which is cleared anyway.
            let _ = fs::remove_file(from);
            Ok(())
        }
        Err(_) if to.try_exists()? => Err(io::ErrorKind::AlreadyExists.into()),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(error),
        // A folder has no hard links, and neither has FAT.
        Err(_) => rename(from, to),
    }
}
