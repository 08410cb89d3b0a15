//! Syncs and renames.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| fall_back_to_fsync(file, error))
}

pub(crate) fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| fall_back_to_fsync(file, error))
}

/// On macOS a sync also asks the drive to empty its cache, which network volumes refuse.
fn fall_back_to_fsync(file: &File, error: io::Error) -> io::Result<()> {
    use rustix::io::Errno;

    match Errno::from_io_error(&error) {
        Some(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) if cfg!(target_vendor = "apple") => {
            Ok(rustix::fs::fsync(file)?)
        }
        _ => Err(error),
    }
}

pub(crate) fn sync_dir(path: &Path) -> io::Result<()> {
    match sync(&File::open(path)?) {
        // Some network file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}

/// Retries a step that another program's open handle makes fail, which happens only on Windows.
pub(crate) fn retry_if_busy<T>(mut step: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    step()
}

/// Renames with flags. `Ok(false)` means that this file system does not know them.
#[cfg(any(target_os = "linux", target_vendor = "apple"))]
fn rename_with(from: &Path, to: &Path, exchange: bool) -> io::Result<bool> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::io::Errno;

    let flags = if exchange { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
    match renameat_with(CWD, from, CWD, to, flags) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        Err(errno) => Err(errno.into()),
    }
}

#[cfg(not(any(target_os = "linux", target_vendor = "apple")))]
fn rename_with(_: &Path, _: &Path, _: bool) -> io::Result<bool> {
    Ok(false)
}

/// Swaps two paths in one step. `Ok(false)` means that this file system cannot.
pub(crate) fn exchange(a: &Path, b: &Path) -> io::Result<bool> {
    rename_with(a, b, true)
}

/// Renames without replacing, in one step. `Ok(false)` means that this file system cannot.
pub(in crate::platform) fn rename_new_at_once(from: &Path, to: &Path) -> io::Result<bool> {
    rename_with(from, to, false)
}

/// Asks the system to start writing a range out, so that the final sync has little left to do.
#[cfg(target_os = "linux")]
pub(crate) fn start_writeback(file: &File, offset: u64, length: u64) {
    // Only a hint: the sync that follows reports any failure.
    let _ = rustix::fs::fadvise(file, offset, std::num::NonZeroU64::new(length), rustix::fs::Advice::DontNeed);
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn start_writeback(_: &File, _: u64, _: u64) {}
