//! Syncs and renames.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

const ERROR_SHARING_VIOLATION: i32 = 32;
const ERROR_DELETE_PENDING: i32 = 303;

/// The file must be open for writing.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

pub(crate) fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data()
}

/// NTFS journals its folders, and Windows documents no sync for one.
pub(crate) fn sync_dir(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Virus scanners and indexers open every new file for a moment, so a refusal is retried for two seconds.
pub(crate) fn retry_if_busy<T>(mut step: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let may_pass = |error: &io::Error| {
        error.kind() == ErrorKind::PermissionDenied
            || matches!(error.raw_os_error(), Some(ERROR_SHARING_VIOLATION | ERROR_DELETE_PENDING))
    };
    for doublings in 0..11 {
        match step() {
            Err(error) if may_pass(&error) => std::thread::sleep(Duration::from_millis(1 << doublings)),
            result => return result,
        }
    }
    step()
}

pub(crate) fn exchange(_: &Path, _: &Path) -> io::Result<bool> {
    Ok(false)
}

pub(in crate::platform) fn rename_new_at_once(_: &Path, _: &Path) -> io::Result<bool> {
    Ok(false)
}

pub(crate) fn start_writeback(_: &File, _: u64, _: u64) {}
