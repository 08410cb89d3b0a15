//! A fault at each change to the file system leaves no plaintext under a name, and no torn output.

use std::fs;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::{PREPARE, SECRET, holds, office};
use crate::support::{Run, Sandbox, facts, shim};

/// The files that hold plaintext, in the working, home and temporary folders.
fn plaintext(sandbox: &Sandbox) -> Vec<PathBuf> {
    let is_plain = |name: &PathBuf| fs::read(sandbox.path("..").join(name)).is_ok_and(|bytes| holds(&bytes, SECRET));
    sandbox.files().into_keys().filter(is_plain).collect()
}

/// Calls `check` after a fault at each step of the command, and returns how many there were.
fn at_every_step(sandbox: &Sandbox, command: &str, kind: &str, check: impl Fn(&Run)) -> usize {
    let is_faulted = |step: &usize| {
        let run = Run::of(&mut shim::faulty(sandbox.command(command), kind, *step));
        let is_faulted = run.stderr.contains("fault reached");
        assert!(is_faulted || run.code == Some(0), "{command}: {run:?}");
        check(&run);
        is_faulted
    };
    (0..).take_while(is_faulted).count()
}

#[test]
fn a_kill_while_encrypting_leaves_no_plaintext_and_a_whole_file() {
    for (command, verify) in [("snapshot --db brain.db --attach --file", "verify"), (PREPARE, "handoff verify")] {
        let (sandbox, command) = (office(), format!("{command} b.tar.age --encrypt-to bob.pub --sign-key alice"));
        let before = plaintext(&sandbox);
        sandbox.ok(&command);
        let steps = at_every_step(&sandbox, &command, "kill", |_| {
            assert_eq!(plaintext(&sandbox), before);
            sandbox.ok(&format!("{verify} b.tar.age --identity bob --signers signers"));
        });
        assert!(steps > 10, "{steps}");
    }
}

#[test]
fn a_kill_while_decrypting_leaves_no_package() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --attach --file b.tar.age --encrypt-to bob.pub");
    sandbox.store("other.db", &[crate::support::fact("a", "b", "c")]);
    let before = plaintext(&sandbox);
    for command in ["verify", "inspect", "hydrate --dry-run --db other.db --file"] {
        let command = format!("{command} b.tar.age --identity bob");
        assert!(at_every_step(&sandbox, &command, "kill", |_| assert_eq!(plaintext(&sandbox), before)) > 0);
    }
    // A restore's only plaintext is the store that it builds.
    at_every_step(&sandbox, "hydrate --file b.tar.age --identity bob --db new.db", "kill", |_| {
        let mut others = plaintext(&sandbox);
        others.retain(|name| !name.to_string_lossy().contains("new.db"));
        assert_eq!(others, before);
        let is_package = |name: &PathBuf| holds(&fs::read(sandbox.path("..").join(name)).unwrap(), "\"fact_text\":");
        assert_eq!(plaintext(&sandbox).into_iter().filter(is_package).count(), 0);
        for suffix in ["", "-wal", "-shm"] {
            let _ = fs::remove_file(sandbox.path(&format!("new.db{suffix}")));
        }
    });
}

#[test]
fn a_kill_an_error_or_a_full_disk_never_tears_an_archive() {
    let sandbox = office();
    for file in ["b.tar", "b.tar.gz"] {
        let command = format!("snapshot --db brain.db --attach --file {file}");
        sandbox.ok(&command);
        for kind in ["kill", "error", "full"] {
            let steps = at_every_step(&sandbox, &command, kind, |run| {
                assert!(kind == "kill" || matches!(run.code, Some(0 | 1)), "{run:?}");
                assert_eq!(sandbox.ok(&format!("inspect {file}"))["file_references"]["matching"], 1);
            });
            assert!(steps > 10, "{steps}");
        }
    }
}

#[test]
fn a_signal_ends_a_command_whose_pipe_has_stalled() {
    let sandbox = office();
    sandbox.store("large.db", &facts(2000));
    sandbox.ok("snapshot --db large.db --file b.tar");
    sandbox.ok("snapshot --db large.db --file b.jsonl");
    let restore = "hydrate --file - --db new.db";
    for (command, input) in
        [(restore, Some("b.tar")), (restore, Some("b.jsonl")), ("snapshot --db large.db --file -", None)]
    {
        let mut command = sandbox.command(command);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        // Either is more than a pipe holds, so the command is under way. Both ends stay open.
        match input {
            Some(file) => stdin.write_all(&super::bytes(&sandbox, file)[..200_000]).unwrap(),
            None => stdout.read_exact(&mut [0; 512]).unwrap(),
        }
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        let ended = child.wait_with_output().unwrap();
        assert!(ended.status.code() == Some(1) && holds(&ended.stderr, "Error: interrupted"), "{ended:?}");
        assert!(!sandbox.path("new.db").exists());
    }
}
