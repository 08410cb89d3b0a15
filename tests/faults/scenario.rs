//! The commands under test, and how to tell what they left.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, facts, shim};

#[derive(Clone, Copy, Debug)]
pub struct Job {
    pub command: &'static str,
    /// The one thing in `out/` that the command changes.
    pub target: &'static str,
    /// The commands that put an older target there, and make the command's input.
    pub before: &'static [&'static str],
}

impl Job {
    /// Such a job goes on after its commit, to scrub the store's files.
    pub fn erases(&self) -> bool {
        self.command.starts_with("forget")
    }
}

const fn job(command: &'static str, target: &'static str, before: &'static [&'static str]) -> Job {
    Job { command, target, before }
}

const OLD_STORE: &str = "hydrate --file old.db --db out/store.db";
pub const NEW_STORE: Job = job("hydrate --file v2 --db out/store.db", "store.db", &[]);
pub const EXISTING_STORE: Job = job("hydrate --file v2 --db out/store.db", "store.db", &[OLD_STORE]);
pub const NEW_PACKAGE: Job = job("snapshot --db brain.db --file out/backup --gz", "backup", &[]);
pub const REPLACED_FOLDER: Job =
    job("snapshot --db brain.db --file out/backup --attach", "backup", &["snapshot --db old.db --file out/backup"]);
pub const REPLACED_FILE: Job =
    job("snapshot --db brain.db --file out/b.jsonl", "b.jsonl", &["snapshot --db old.db --file out/b.jsonl"]);
const DELTA: Job = job(
    "delta apply --delta delta --db out/store.db",
    "store.db",
    &[
        "snapshot --db old.db --file base --package",
        "hydrate --file base --db out/store.db",
        "delta produce --base base --db changed.db --out delta",
    ],
);
const IMPORT: &str = "import --from mem0 --db mem0.json --source-id app --target out/store.db --prune";
const FIRST_IMPORT: Job = job(IMPORT, "store.db", &[]);
const SECOND_IMPORT: Job =
    job(IMPORT, "store.db", &["import --from mem0 --db mem0-old.json --source-id app --target out/store.db"]);
const FORGET: Job =
    job("forget --db out/store.db file id-000003", "store.db", &["hydrate --file v2 --db out/store.db"]);
pub const JOBS: [Job; 9] = [
    NEW_STORE,
    EXISTING_STORE,
    NEW_PACKAGE,
    REPLACED_FOLDER,
    REPLACED_FILE,
    DELTA,
    FIRST_IMPORT,
    SECOND_IMPORT,
    FORGET,
];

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
        // Against the old store and the old list, one record is gone, one is edited and the rest are new.
        let mut changed = facts(count).split_off(1);
        changed[0]["fact_text"] = json!("an edited fact");
        if job.command.starts_with("delta") {
            sandbox.store("changed.db", &changed);
        }
        sandbox.write("mem0-old.json", mem0_list(&facts(count / 4)));
        sandbox.write("mem0.json", mem0_list(&changed));
        sandbox.ok("snapshot --db brain.db --file v2 --attach");
        fs::create_dir(sandbox.path("out")).unwrap();
        job.before.iter().for_each(|command| drop(sandbox.ok(command)));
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
            let has_attachments = || self.job.erases() || self.state() == State::New;
            matches!(suffix, Some("" | "-wal" | "-shm")) || suffix == Some(".attachments") && has_attachments()
        };
        names.filter(|name| !belongs(name)).collect()
    }

    #[track_caller]
    pub fn assert_next_run_recovers(&self) {
        let run = self.sandbox.run(&format!("--json {}", self.job.command));
        self.assert_finished(&run);
        assert_eq!((self.state(), self.leftovers()), (State::New, Vec::new()));
        if self.job.erases() {
            for file in walkdir::WalkDir::new(self.sandbox.path("out")).into_iter().map(Result::unwrap) {
                let bytes = fs::read(file.path()).unwrap_or_default();
                let holds = |text: &str| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
                assert!(!holds("fact number 3 of") && !holds("attached bytes"), "{file:?}");
            }
        }
    }

    /// A repeated `forget` may say that there is nothing left to forget.
    #[track_caller]
    pub fn assert_finished(&self, run: &Run) {
        assert!(
            run.code == Some(0) || self.job.erases() && run.json()["error"]["reason"] == "unknown_memory",
            "{run:?}"
        );
    }
}

/// What Mem0's `get_all` would return for these facts.
fn mem0_list(facts: &[Value]) -> String {
    let memory = |fact: &Value| json!({"id": fact["id"], "memory": fact["fact_text"], "user_id": "ann", "created_at": fact["created_at"]});
    json!({"results": Vec::from_iter(facts.iter().map(memory))}).to_string()
}

pub fn copy_folder(from: &Path, to: &Path) {
    if to.exists() {
        fs::remove_dir_all(to).unwrap();
    }
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()))
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}
