//! Child processes, each in a group with all that it starts, and the resources of this process.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

pub(crate) fn spawn_group(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).spawn()
}

/// Leaves the child unreaped, so that its pid cannot be reused before [`kill_group`].
pub(crate) fn has_ended(child: &mut Child) -> io::Result<bool> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Ok(waitid(WaitId::Pid(Pid::from_child(child)), options)?.is_some())
}

pub(crate) fn kill_group(child: &mut Child) {
    // This fails only if nothing is left that we may kill.
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
}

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
