//! A child and all that it starts, as one group.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

pub(crate) fn spawn_group(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).spawn()
}

/// Leaves the child unreaped, so that its number cannot pass to a stranger before [`kill_group`].
pub(crate) fn has_ended(child: &mut Child) -> io::Result<bool> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Ok(waitid(WaitId::Pid(Pid::from_child(child)), options)?.is_some())
}

pub(crate) fn kill_group(child: &mut Child) {
    // This fails only if nothing is left that we may kill.
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
}
