//! Runs record commands in a project, or on a bare store.

use std::process::Command;

use serde_json::Value;

use crate::support::{Run, Sandbox};

pub struct Desk {
    sandbox: Sandbox,
    db: Option<&'static str>,
}

impl std::ops::Deref for Desk {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// Splits at spaces, except between single quotes.
fn split(line: &str) -> Vec<&str> {
    let part = |(index, part)| if index % 2 == 1 { vec![part] } else { str::split_whitespace(part).collect() };
    line.split('\'').enumerate().flat_map(part).collect()
}

pub fn each(list: &Value, key: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap_or_default().to_owned()).collect()
}

impl Desk {
    pub fn project() -> Self {
        let sandbox = Sandbox::new();
        sandbox.ok("init --consent yes");
        Self { sandbox, db: None }
    }

    pub fn bare() -> Self {
        Self { sandbox: Sandbox::new(), db: Some("brain.db") }
    }

    pub fn both() -> [Self; 2] {
        [Self::project(), Self::bare()]
    }

    /// The file that is named after a record, even if it is broken.
    #[track_caller]
    pub fn file(&self, id: &str) -> String {
        let names = std::fs::read_dir(self.path(".hotmem/records")).unwrap().map(|entry| entry.unwrap().file_name());
        let own = names.map(|name| name.into_string().unwrap()).find(|name| name.starts_with(id));
        format!(".hotmem/records/{}", own.unwrap())
    }

    pub fn prepare(&self, line: &str) -> Command {
        let mut command = self.command("--json");
        command
            .args(split(line))
            .args(self.db.iter().flat_map(|db| ["--db", db]))
            .env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
    }

    pub fn attempt(&self, line: &str) -> Run {
        Run::of(&mut self.prepare(line))
    }

    #[track_caller]
    pub fn does(&self, line: &str) -> Value {
        let run = self.attempt(line);
        assert_eq!(run.code, Some(0), "{line}: {run:?}");
        run.json()
    }

    /// The message of a refusal, after which the records are as they were.
    #[track_caller]
    pub fn denies(&self, line: &str, reason: &str) -> String {
        let before = self.attempt("record list --all").stdout;
        let run = self.attempt(line);
        assert_eq!(run.json()["error"]["reason"], reason, "{line}: {run:?}");
        assert_ne!(run.code, Some(0));
        assert_eq!(self.attempt("record list --all").stdout, before, "{line}");
        run.json()["error"]["message"].as_str().unwrap().to_owned()
    }

    /// The id of the record that `record VERB` makes.
    #[track_caller]
    pub fn makes(&self, line: &str) -> String {
        self.does(&format!("record {line}"))["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn add(&self, line: &str) -> String {
        self.makes(&format!("add {line}"))
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.does(&format!("record show {id}"))
    }

    #[track_caller]
    pub fn status(&self, id: &str) -> Value {
        self.show(id)["status"].take()
    }

    #[track_caller]
    pub fn titles(&self) -> Vec<String> {
        each(&self.does("record list"), "title")
    }

    /// The findings of a check, whose exit status must agree with them.
    #[track_caller]
    pub fn check(&self, flags: &str) -> Value {
        let run = self.attempt(&format!("record check {flags}"));
        let findings = run.json()["findings"].take();
        assert_eq!(run.code, Some(i32::from(!findings.as_array().unwrap().is_empty())), "{run:?}");
        findings
    }

    #[track_caller]
    pub fn faults(&self) -> Vec<String> {
        each(&self.check(""), "reason")
    }

    #[track_caller]
    pub fn asks(&self, action: &str, request: Value) -> Value {
        self.write("../request.json", request.to_string());
        self.does(&format!("memory {action} --input-file ../request.json"))
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        let mut git = self.program("git");
        git.env("PATH", std::env::var_os("PATH").unwrap_or_default()).args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
        ]);
        let run = Run::of(git.args(split(line)));
        assert_eq!(run.code, Some(0), "{line}: {run:?}");
        run.stdout
    }

    pub fn commit(&self) {
        self.git("add -A");
        self.git("commit -qm change");
    }
}
