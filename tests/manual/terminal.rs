//! A shell into which the manual's commands are typed one by one.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use super::page::Step;
use super::stand_ins;
use crate::support::Sandbox;

/// The port in the manual, which another program may have.
const PORT: &str = "8711";

const CHANGES: [(&str, &str); 5] = [
    // A tiny model stands in for the one on the hub.
    ("hotmem embed", "hotmem embed --model ../model"),
    // Nobody is there to answer.
    ("hotmem setup", "hotmem setup --yes"),
    ("--port 8711 &", "--port 0 >../served &"),
    // `tests/conformance` runs all the cases.
    ("conformance exporter", "conformance exporter --only floats"),
    ("conformance reader", "conformance reader --only valid"),
];

pub struct Terminal<'a> {
    sandbox: &'a Sandbox,
    shell: Child,
    statuses: BufReader<ChildStdout>,
    /// That of the server which the manual started. Nothing listens on 0.
    port: String,
}

impl<'a> Terminal<'a> {
    pub fn open(sandbox: &'a Sandbox) -> Self {
        let path = format!("{}:/usr/bin:/bin", stand_ins::install(sandbox).display());
        let mut command = sandbox.program("/bin/sh");
        let mut shell = command.env("PATH", path).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { sandbox, statuses: BufReader::new(shell.stdout.take().unwrap()), shell, port: "0".into() }
    }

    pub fn follow(&mut self, step: &Step) {
        let typed = CHANGES.iter().fold(step.text.clone(), |text, (from, to)| text.replace(from, to));
        let typed = typed.replace(PORT, &self.port).replace(" /tmp/", " $TMPDIR/");
        if stand_ins::run(&shlex::split(&typed).unwrap(), self.sandbox) {
            return;
        }
        let (status, errors) = self.enter(&typed);
        // `tests/migration` reads other systems' files. Here such a command only has to get as far as looking for one.
        if typed.starts_with("hotmem import") && status == 1 && errors.contains("there is no such file or folder") {
            return;
        }
        // The status of a pipeline is only that of its last command, so stderr is checked too.
        let has_error = errors.to_lowercase().contains("error:");
        let stderr_is_as_promised = status != 0 || !has_error && errors.contains("Warning:") == step.warns();
        assert!(status == step.status() && stderr_is_as_promised, "{}: {typed}\nexit {status}\n{errors}", step.place);
        if typed.contains("../served") {
            self.await_server();
        }
    }

    /// The exit status and stderr.
    fn enter(&mut self, command: &str) -> (i32, String) {
        writeln!(self.shell.stdin.as_ref().unwrap(), "{{ {command}\n}} </dev/null >/dev/null 2>../errors; echo $?")
            .unwrap();
        let mut status = String::new();
        self.statuses.read_line(&mut status).unwrap();
        let status = status.trim().parse().unwrap_or_else(|_| panic!("the shell cannot read {command}"));
        (status, self.sandbox.read("../errors"))
    }

    fn await_server(&mut self) {
        let (served, deadline) = (self.sandbox.path("../served"), Instant::now() + Duration::from_secs(60));
        let address = loop {
            match std::fs::read_to_string(&served) {
                Ok(text) if text.ends_with('\n') => break text,
                _ => assert!(Instant::now() < deadline, "the server did not start: {}", self.sandbox.read("../errors")),
            }
            std::thread::sleep(Duration::from_millis(20));
        };
        self.port = address.split_once("127.0.0.1:").unwrap().1.chars().take_while(char::is_ascii_digit).collect();
        std::fs::remove_file(served).unwrap();
    }
}

impl Drop for Terminal<'_> {
    /// A failure can leave the server running.
    fn drop(&mut self) {
        let stop = "jobs >/dev/null; jobs -p >../jobs; kill $(cat ../jobs) 2>/dev/null; wait";
        let _ = self.shell.stdin.take().map(|mut stdin| writeln!(stdin, "{stop}"));
        let _ = self.shell.wait();
    }
}
