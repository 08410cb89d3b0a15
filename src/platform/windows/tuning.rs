//! Requests that only bear on speed and capacity. Windows is asked none of them.

use std::fs::File;

pub(crate) fn start_writeback(_: &File, _: u64, _: u64) {}

#[cfg(feature = "server")]
pub(crate) fn lower_thread_priority() {}

#[cfg(feature = "server")]
pub(crate) fn allow_open_files(wanted: u64) -> u64 {
    wanted
}
