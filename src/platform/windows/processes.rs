//! A child and all that it starts, as a tree. What outlives the child is out of reach.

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
