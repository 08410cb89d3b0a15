//! Requests that only bear on speed and capacity. Windows is asked none of them.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

pub(crate) fn start_writeback(_: &File, _: u64, _: u64) {}

#[cfg(feature = "server")]
pub(crate) fn lower_thread_priority() {}

#[cfg(feature = "server")]
pub(crate) fn allow_open_files(wanted: u64) -> u64 {
    wanted
}

pub(crate) fn lasting_handle(_: &Path) -> Option<Arc<File>> {
    None
}
