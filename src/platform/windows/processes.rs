//! Child processes, each killed as a tree. What outlives the child is out of reach.

use std::io;
use std::process::{Child, Command};

pub(crate) fn spawn_group(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

pub(crate) fn has_ended(child: &mut Child) -> io::Result<bool> {
    Ok(child.try_wait()?.is_some())
}

pub(crate) fn kill_group(child: &mut Child) {
    if matches!(has_ended(child), Ok(false)) {
        let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &child.id().to_string()]).output();
    }
}

#[cfg(feature = "server")]
pub(crate) fn lower_thread_priority() {}

#[cfg(feature = "server")]
pub(crate) fn allow_open_files(wanted: u64) -> u64 {
    wanted
}
