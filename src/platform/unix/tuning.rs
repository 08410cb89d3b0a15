//! Requests that only bear on speed and capacity.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

/// Asks the system to start writing a range out, so that the final sync has little left to do.
#[cfg(target_os = "linux")]
pub(crate) fn start_writeback(file: &File, offset: u64, length: u64) {
    // Only a hint: the sync that follows reports any failure.
    let _ = rustix::fs::fadvise(file, offset, std::num::NonZeroU64::new(length), rustix::fs::Advice::DontNeed);
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn start_writeback(_: &File, _: u64, _: u64) {}

/// Lets other threads go before this one and those that it starts. It cannot be undone.
#[cfg(feature = "server")]
pub(crate) fn lower_thread_priority() {
    // Only on Linux does a thread have a priority of its own. Failing costs nothing but latency.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(5);
}

/// Asks for room for `wanted` open files, and returns how many there is room for.
#[cfg(feature = "server")]
pub(crate) fn allow_open_files(wanted: u64) -> u64 {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if let Some(current) = current.filter(|&current| current < wanted) {
        let raised = wanted.min(maximum.unwrap_or(wanted));
        return setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum }).map_or(current, |()| raised);
    }
    wanted
}

/// A handle for syncing a database that SQLite has open. Closing any handle of a file drops all of the
/// process's locks on it, so there is one for each file, which stays open until the file is deleted.
///
/// Only on Linux, where a failed write is reported to every handle, and so also to SQLite's.
#[cfg(target_os = "linux")]
pub(crate) fn lasting_handle(path: &Path) -> Option<Arc<File>> {
    use std::os::unix::fs::MetadataExt;

    use crate::platform::FileId;

    const MOST: usize = 16;
    static OPEN: parking_lot::Mutex<Vec<Arc<File>>> = parking_lot::Mutex::new(Vec::new());
    let (mut open, wanted) = (OPEN.lock(), FileId::at(path).ok()?);
    open.retain(|file| !file.metadata().is_ok_and(|file| file.nlink() == 0));
    let is_it = |file: &&Arc<File>| FileId::of(file).is_ok_and(|file| file == wanted);
    if !open.iter().any(|file| is_it(&file)) && open.len() < MOST {
        open.push(Arc::new(File::open(path).ok()?));
    }
    open.iter().find(is_it).cloned()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn lasting_handle(_: &Path) -> Option<Arc<File>> {
    None
}
