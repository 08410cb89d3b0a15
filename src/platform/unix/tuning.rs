//! Requests that only bear on speed and capacity.

use std::fs::File;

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
