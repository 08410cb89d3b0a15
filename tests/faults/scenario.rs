//! The commands under test, and how to tell what they left.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::{Run, Sandbox, facts, shim};

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub command: &'static str,
    /// The one thing in `out/` that the command changes.
    pub target: &'static str,
    /// What puts an older target there.
    pub before: Option<&'static str>,
}

const fn job(command: &'static str, target: &'static str, before: Option<&'static str>) -> Job {
    Job { command, target, before }
}

const OLD_STORE: Option<&str> = Some("hydrate --file old.db --db out/store.db");
pub const NEW_STORE: Job = job("hydrate --file v2 --db out/store.db", "store.db", None);
pub const EXISTING_STORE: Job = job("hydrate --file v2 --db out/store.db", "store.db", OLD_STORE);
pub const NEW_PACKAGE: Job = job("snapshot --db brain.db --file out/backup --gz", "backup", None);
pub const REPLACED_FOLDER: Job =
    job("snapshot --db brain.db --file out/backup --attach", "backup", Some("snapshot --db old.db --file out/backup"));
pub const REPLACED_FILE: Job =
    job("snapshot --db brain.db --file out/b.jsonl", "b.jsonl", Some("snapshot --db old.db --file out/b.jsonl"));
pub const JOBS: [Job; 5] = [NEW_STORE, EXISTING_STORE, NEW_PACKAGE, REPLACED_FOLDER, REPLACED_FILE];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Old,
    New,
}

pub struct Scenario {
    pub sandbox: Sandbox,
    pub job: Job,
    old: Option<String>,
    new: Option<String>,
}

impl Scenario {
    /// `brain.db` holds `count` facts and a file reference, `v2` its snapshot, and `old.db` a part.
    pub fn new(job: Job, count: usize) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("notes.txt", "attached bytes");
        let file = json!({"id": "file", "identifier": "notes", "memory_type": "file", "source_uri": "notes.txt", "byte_length": 14});
        sandbox.store("brain.db", &[facts(count), vec![file]].concat());
        sandbox.store("old.db", &facts(count / 4));
        sandbox.ok("snapshot --db brain.db --file v2 --attach");
        fs::create_dir(sandbox.path("out")).unwrap();
        job.before.map(|command| sandbox.ok(command));
        copy_folder(&sandbox.path("out"), &sandbox.path("pristine"));

        let mut scenario = Self { sandbox, job, old: None, new: None };
        scenario.old = scenario.content();
        scenario.sandbox.ok(job.command);
        scenario.new = scenario.content();
        assert_ne!(scenario.old, scenario.new);
        scenario.reset();
        scenario
    }

    pub fn reset(&self) {
        copy_folder(&self.sandbox.path("pristine"), &self.sandbox.path("out"));
    }

    pub fn faulty(&self, kind: &str, step: usize) -> Command {
        shim::faulty(self.sandbox.command(self.job.command), kind, step)
    }

    /// Moves a fault forward, a step at a time, until the command ends before it.
    pub fn at_every_step(&self, command: impl Fn(usize) -> Command, mut check: impl FnMut(&Run)) {
        for step in 0.. {
            self.reset();
            let run = Run::of(&mut command(step));
            if !run.stderr.contains("fault reached") {
                assert!(step > 5 && run.code == Some(0), "the shim saw only {step} steps: {run:?}");
                return;
            }
            eprintln!("step {step} of {}: {run:?}", self.job.command);
            check(&run);
        }
    }

    /// What a reader finds at the target. It must be sound.
    fn content(&self) -> Option<String> {
        let target = format!("out/{}", self.job.target);
        if !self.sandbox.path(&target).exists() {
            return None;
        }
        let report = self.sandbox.ok(&format!("inspect {target}"));
        let is_store = report["format"] == "store";
        if is_store {
            self.sandbox.assert_sound(&target);
        }
        let rows = if is_store { self.sandbox.rows(&target) } else { Vec::new() };
        Some(format!("{} {} {} {rows:?}", report["record_count"], report["logical_id"], report["file_references"]))
    }

    #[track_caller]
    pub fn state(&self) -> State {
        match self.content() {
            content if content == self.old => State::Old,
            content if content == self.new => State::New,
            content => panic!("the target of {:?} is torn: {content:?}", self.job),
        }
    }

    /// What is in `out/` besides the target and the files that belong to it.
    pub fn leftovers(&self) -> Vec<String> {
        let names = fs::read_dir(self.sandbox.path("out"))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let belongs = |name: &str| {
            let suffix = name.strip_prefix(self.job.target);
            matches!(suffix, Some("" | "-wal" | "-shm")) || suffix == Some(".attachments") && self.state() == State::New
        };
        names.filter(|name| !belongs(name)).collect()
    }

    #[track_caller]
    pub fn assert_next_run_recovers(&self) {
        self.sandbox.ok(self.job.command);
        assert_eq!((self.state(), self.leftovers()), (State::New, Vec::new()));
    }
}

pub fn copy_folder(from: &Path, to: &Path) {
    if to.exists() {
        fs::remove_dir_all(to).unwrap();
    }
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy_folder(&entry.path(), &to.join(entry.file_name())),
            false => drop(fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
        }
    }
}
