//! Runs the binary as a user whom file modes bind, also when the tests run as root.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::{BINARY, Sandbox};

const NOBODY: u32 = 65534;

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

impl Sandbox {
    pub fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    /// Gives all that is in the sandbox to the user of [`Sandbox::unprivileged`], with the binary as `../hotmem`.
    pub fn hand_over(&self) {
        let run = |command: &mut Command| assert!(command.status().unwrap().success());
        if is_root() {
            // That user may not be able to reach the build folder.
            run(Command::new("cp").arg(BINARY).arg(self.path("../hotmem")));
            run(Command::new("chown").args(["-R", &format!("{NOBODY}:{NOBODY}")]).arg(&self.root));
        } else {
            std::os::unix::fs::symlink(BINARY, self.path("../hotmem")).unwrap();
        }
    }

    /// Like [`Sandbox::command`], after [`Sandbox::hand_over`].
    pub fn unprivileged(&self, arguments: &str) -> Command {
        let mut command = self.program(self.path("../hotmem"));
        command.args(arguments.split_whitespace());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}
