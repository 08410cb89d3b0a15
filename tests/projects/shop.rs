//! A project in the sandbox's working folder, with agents' sessions in its scratch HOME.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::handoffs::transcripts::{Claude, codex};
use crate::support::{Run, Sandbox, with};

pub const GOAL: &str = "Add a discount code field to the checkout form";
pub const THREAD: &str = ".hotmem/local/captured/threads/main";

pub struct Shop(Sandbox);

impl std::ops::Deref for Shop {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Shop {
    pub fn without_consent() -> Self {
        Self(Sandbox::new())
    }

    pub fn new() -> Self {
        let shop = Self::without_consent();
        shop.ok("init --consent yes");
        shop
    }

    /// A command that finds git, and the stand-in agents in `../bin`.
    pub fn with_path(&self, mut command: Command) -> Command {
        let git = Run::of(Command::new("sh").args(["-c", "dirname \"$(command -v git)\""])).stdout;
        // Only git's folder and the system's are added, and each stand-in hides any real agent there.
        ["claude", "codex", "grok", "gemini", "qwen", "opencode", "copilot", "pi"]
            .iter()
            .filter(|name| !self.path(&format!("../bin/{name}")).exists())
            .for_each(|name| self.agent(name, "exit 97"));
        command.env("PATH", format!("{}:{}:/usr/bin:/bin", self.path("../bin").display(), git.trim()));
        command
    }

    /// Installs a shell script as an agent. It also keeps its arguments in `../bin/arguments`.
    pub fn agent(&self, name: &str, script: &str) {
        let path = format!("../bin/{name}");
        self.write(&path, format!("#!/bin/sh\nprintf '%s\\0' \"$@\" > \"$HOME/../bin/arguments\"\n{script}\n"));
        std::fs::set_permissions(self.path(&path), std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        let mut git = self.with_path(self.program("git"));
        let run =
            Run::of(git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments.split(' ')));
        assert_eq!(run.code, Some(0), "{run:?}");
        run.stdout
    }

    /// Runs a command with a `PATH`, in a folder.
    pub fn run_in(&self, folder: &str, arguments: &str) -> Run {
        Run::of(self.with_path(self.command(arguments)).current_dir(self.path(folder)))
    }

    pub fn asked(&self, prompt: &str) -> Claude {
        Claude::at(&self.root()).user(prompt)
    }

    /// A session that has edited a file and left a check failing.
    pub fn half_done(&self) -> Claude {
        self.asked(GOAL).edits("form.py").runs("pytest", 1, "1 failed").says("I added the field.")
    }

    /// Writes a session, and saves it as the end of a turn does.
    pub fn stops(&self, id: &str, session: &Claude) {
        self.claude(id, session);
        self.hook("Stop", id);
    }

    /// Checks a branch out, in a repository that only has a `HEAD`.
    pub fn on_branch(&self, name: &str) {
        self.write(".git/HEAD", format!("ref: refs/heads/{name}\n"));
    }

    /// The goals of the open tasks.
    pub fn open_tasks(&self) -> Vec<String> {
        super::each(&self.ok("log")["tasks"], "goal").into_iter().map(String::from).collect()
    }

    pub fn claude_file(&self, id: &str) -> String {
        let key: String = self.root().chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        format!("../home/.claude/projects/{key}/{id}.jsonl")
    }

    /// Writes a Claude Code session under this id, and returns its file.
    pub fn claude(&self, id: &str, session: &Claude) -> PathBuf {
        let lines = session.lines.iter().map(|line| with(line.clone(), json!({"sessionId": id})));
        self.write_lines(&self.claude_file(id), &Vec::from_iter(lines));
        self.path(&self.claude_file(id))
    }

    pub fn codex(&self, id: &str, turns: &[(&str, &str)]) -> PathBuf {
        let name = format!("../home/.codex/sessions/2026/01/02/rollout-2026-01-02T10-00-00-{id}.jsonl");
        let turns = turns.iter().flat_map(|(prompt, answer)| codex::turn(prompt, answer));
        self.write_lines(
            &name,
            &Vec::from_iter([codex::header(id, json!({"cwd": self.root()}))].into_iter().chain(turns)),
        );
        self.path(&name)
    }

    /// Makes a session look as if it was last written that long ago.
    pub fn age(&self, file: &PathBuf, minutes: u64) {
        let file = std::fs::File::options().write(true).open(file).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60 * minutes)).unwrap();
    }

    /// Runs the hook, which must always exit 0.
    #[track_caller]
    pub fn hook_with(&self, arguments: &str, input: &[u8]) -> String {
        let mut child = self
            .command(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
        String::from_utf8(output.stdout).unwrap()
    }

    /// An event of a Claude Code session. `SessionStart:resume` also gives a source. Returns any brief.
    #[track_caller]
    pub fn hook(&self, event: &str, id: &str) -> Option<String> {
        let (event, source) = event.split_once(':').unwrap_or((event, "startup"));
        let path = self.path(&self.claude_file(id));
        let input = json!({"hook_event_name": event, "session_id": id, "transcript_path": path, "cwd": self.root(), "source": source});
        let printed =
            Some(self.hook_with("hook", input.to_string().as_bytes())).filter(|printed| !printed.is_empty())?;
        let reply: Value = serde_json::from_str(&printed).unwrap();
        let brief = reply["hookSpecificOutput"]["additionalContext"].as_str().unwrap().to_owned();
        // Codex drops output with any other key.
        assert_eq!(reply, json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": brief}}));
        Some(brief)
    }

    pub fn contract(&self) -> Value {
        self.ok("log")["current"]["contract"].take()
    }

    pub fn revisions(&self) -> usize {
        self.ok("log")["revisions"].as_array().unwrap().len()
    }

    /// Whether any file of the project holds this text.
    pub fn holds(&self, text: &str) -> bool {
        let files = self.files().into_keys().filter(|path| path.starts_with("work"));
        files
            .filter_map(|path| std::fs::read(self.path("..").join(path)).ok())
            .any(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    }
}
