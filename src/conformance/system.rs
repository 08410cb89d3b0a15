//! Process groups, symbolic links and named pipes, which differ between operating systems.

pub(super) use this::*;

#[cfg(unix)]
mod this {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::path::Path;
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

    /// False if this system makes none. rustix lacks the call on macOS, and the command is everywhere.
    pub(crate) fn pipe(path: &Path) -> bool {
        Command::new("mkfifo").arg("--").arg(path).output().is_ok_and(|done| done.status.success())
    }

    /// False if this file system has no links.
    pub(crate) fn link(target: &Path, path: &Path) -> io::Result<bool> {
        match std::os::unix::fs::symlink(target, path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported) => {
                Ok(false)
            }
            made => made.map(|()| true),
        }
    }
}

#[cfg(windows)]
mod this {
    use std::io;
    use std::os::windows::fs::{symlink_dir, symlink_file};
    use std::path::{Path, PathBuf};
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

    pub(crate) fn pipe(_: &Path) -> bool {
        false
    }

    /// False without the privilege to make links, which most accounts lack.
    pub(crate) fn link(target: &Path, path: &Path) -> io::Result<bool> {
        let target = PathBuf::from_iter(target.components());
        let is_folder = crate::files::folder_of(path).join(&target).is_dir();
        Ok(if is_folder { symlink_dir(target, path) } else { symlink_file(target, path) }.is_ok())
    }
}
