//! Records a repository's state, and compares it with the repository later.
//!
//! Git is run so that it starts no program that the repository configures and takes no lock.
//! Its arguments are all constants.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::repository::{self, Worktree};
use crate::agents::Session;
use crate::format::container::names;
use crate::io::Digest;
use crate::redact::{private, redact};
use crate::{Control, Result, platform, redact};

const MOST_FILES: usize = 200;
const MOST_SUBMODULES: usize = 20;
const FINGERPRINTED_BYTES: u64 = 1 << 20;

/// A filter of our own, whose presence shows that git takes settings from the environment.
const PROBE: &str = "filter.hotmem-probe.required";

/// The repository as it was recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GitState {
    /// Whether the repository itself was looked at. Otherwise `head` is the commit at the session's start.
    pub observed: bool,
    /// The commit.
    pub head: Option<String>,
    /// The branch.
    pub branch: Option<String>,
    /// The project's folder on the machine that ran the session.
    pub project: Option<String>,
    /// The project's folder within the repository, with a final slash unless it is empty.
    pub prefix: String,
    /// The paths that differed from `head`, relative to the repository.
    pub changed_files: Vec<String>,
    /// The files that matter, relative to the repository, each with a digest of its redacted text.
    /// It is null for a file that is absent. A submodule's name ends in a slash.
    pub fingerprints: BTreeMap<String, Option<String>>,
    /// How the repository differs now. Null in a package, and when it is read outside the repository.
    pub drift: Option<Drift>,
}

/// How a repository differs from its recorded state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drift {
    /// Whether anything differs.
    pub detected: bool,
    /// The commit now, if it is another.
    pub head: Option<String>,
    /// The branch now, if it is another.
    pub branch: Option<String>,
    /// The files that matter and have changed.
    pub files: Vec<String>,
}

struct Repository {
    root: PathBuf,
    /// The path from the root to the folder that was opened.
    prefix: String,
    settings: Vec<(String, &'static str)>,
    /// When it interrupts, git is ended and gives no answer.
    control: Control,
}

impl Repository {
    fn open(folder: &Path, control: &Control) -> Option<Self> {
        let fixed = [
            ("core.fsmonitor", ""),
            ("core.hooksPath", "/dev/null"),
            ("core.untrackedCache", "false"),
            (PROBE, "false"),
        ];
        let settings = fixed.map(|(key, value)| (key.to_owned(), value)).to_vec();
        let mut repository =
            Self { root: folder.to_owned(), prefix: String::new(), settings, control: control.clone() };
        let places = repository.run(&["rev-parse", "--show-toplevel", "--show-prefix"], "")?;
        let (root, prefix) = places.strip_suffix('\n')?.split_once('\n')?;
        (repository.root, repository.prefix) = (root.into(), prefix.to_owned());
        Some(repository)
    }

    fn run(&self, arguments: &[&'static str], input: &str) -> Option<String> {
        self.control.check().ok()?;
        let mut git = Command::new("git");
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_")) {
            git.env_remove(name);
        }
        // A relative entry would find a `git` inside the repository.
        if let Some(path) = std::env::var_os("PATH") {
            let absolute = std::env::split_paths(&path).filter(|entry| entry.is_absolute());
            git.env("PATH", std::env::join_paths(absolute).ok()?);
        }
        for (index, (key, value)) in self.settings.iter().enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        git.envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none")]);
        git.args(["--no-pager", "--no-optional-locks"]).args(arguments).current_dir(&self.root);
        let mut child =
            platform::spawn_group(git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null())).ok()?;
        let written = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        let output = self.await_output(&mut child);
        if output.is_none() {
            platform::kill_group(&mut child);
        }
        child.wait().ok().filter(|status| status.success())?;
        written?.ok().and(output).map(|output| String::from_utf8_lossy(&output).into_owned())
    }

    /// All that git prints, once it has ended. A thread reads, since a pipe cannot be read with a time limit.
    fn await_output(&self, child: &mut Child) -> Option<Vec<u8>> {
        let (mut stdout, (sender, receiver)) = (child.stdout.take()?, mpsc::channel());
        let read = move || {
            let mut output = Vec::new();
            let _ = stdout.read_to_end(&mut output).map(|_| sender.send(output));
        };
        std::thread::Builder::new().spawn(read).ok()?;
        let output = loop {
            match receiver.recv_timeout(Duration::from_millis(10)) {
                Err(RecvTimeoutError::Timeout) => self.control.check().ok()?,
                received => break received.ok()?,
            }
        };
        while !platform::has_ended(child).ok()? {
            self.control.check().ok()?;
            std::thread::sleep(Duration::from_micros(100));
        }
        Some(output)
    }

    fn line(&self, arguments: &[&'static str]) -> Option<String> {
        self.run(arguments, "").map(|line| clean(line.trim()))
    }

    fn head(&self) -> Option<String> {
        self.line(&["rev-parse", "--quiet", "--verify", "HEAD"])
    }

    fn branch(&self) -> Option<String> {
        match Worktree::at(&self.root).and_then(|worktree| worktree.branch()) {
            Some(branch) => branch.as_deref().map(clean),
            None => self.line(&["symbolic-ref", "--quiet", "--short", "HEAD"]),
        }
    }

    fn has_commit(&self, commit: &str) -> bool {
        is_commit(commit)
            && self.run(&["cat-file", "--batch-check"], commit).is_some_and(|found| found.contains(" commit "))
    }

    /// `git status` passes files through their filters, so each one is switched off first.
    fn changed_files(&mut self) -> Option<Vec<String>> {
        let keys = self.run(&["config", "-z", "--name-only", "--get-regexp", r"^filter\."], "")?;
        if !keys.contains(PROBE) || keys.contains(char::REPLACEMENT_CHARACTER) {
            return None;
        }
        for (filter, _) in keys.split('\0').filter_map(|key| key.rsplit_once('.')) {
            let off = [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")];
            self.settings.extend(off.map(|(key, value)| (format!("{filter}.{key}"), value)));
        }
        let status =
            ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--untracked-files=normal"];
        let entries = self.run(&status, "")?;
        Some(entries.split('\0').filter_map(|entry| entry.get(3..)).take(MOST_FILES).map(clean).collect())
    }

    /// Taken after redaction, so that it cannot be used to test guesses at a secret.
    fn fingerprint(&self, name: &str) -> Option<String> {
        self.control.check().ok()?;
        if let Some(submodule) = name.strip_suffix('/') {
            return self.submodule_fingerprint(submodule);
        }
        let (file, mut bytes) = (names::open_listed(&self.root, name).ok()?, Vec::new());
        let beyond = file.metadata().ok()?.len().saturating_sub(FINGERPRINTED_BYTES);
        file.take(FINGERPRINTED_BYTES).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        // A private passage may be most of a file, so its length counts.
        let hidden = private::passages(&text).iter().map(|passage| passage.len() as u64).sum::<u64>();
        Some(Digest::of_joined(&[&redact(&text), &(beyond + hidden).to_string()]).short(16))
    }

    /// Its commit and its changed files. It is opened as a repository of its own, so that its filters are off too.
    fn submodule_fingerprint(&self, path: &str) -> Option<String> {
        let folder = self.root.join(path);
        let is_checked_out =
            names::is_confined(path) && platform::real_path(&folder).ok()? == folder && folder.join(".git").exists();
        let mut inner = is_checked_out.then(|| Self::open(&folder, &self.control))??;
        let changed = inner.changed_files().unwrap_or_default();
        let files = changed.iter().map(|file| (file, (!file.ends_with('/')).then(|| inner.fingerprint(file))));
        Some(Digest::of(serde_json::json!((inner.head(), Vec::from_iter(files))).to_string()).short(16))
    }
}

fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn clean(text: &str) -> String {
    redact::within(text, 600)
}

/// What the transcript says of the session's repository. `project` stands in for the folder that it names.
pub(crate) fn as_told(session: &Session, project: Option<&Path>) -> GitState {
    let named = session.project.as_deref().map(Path::new).filter(|folder| folder.is_absolute());
    GitState {
        head: session.head.clone().filter(|head| is_commit(head)),
        branch: session.branch.as_deref().filter(|branch| *branch != "HEAD").map(clean),
        project: project.or(named).map(|folder| clean(&folder.to_string_lossy())),
        ..GitState::default()
    }
}

/// The state of the session's repository if it is on this machine and answers in time, else what the transcript says.
pub(crate) fn record(
    session: &Session,
    project: Option<&Path>,
    files_edited: &[String],
    output: &Path,
    control: &Control,
) -> GitState {
    let named = session.project.as_deref().map(Path::new).filter(|folder| folder.is_absolute());
    let mut state = as_told(session, project);
    let (control, unobserved) = (&control.half(), state.clone());
    let Some(mut repository) = project.or(named).and_then(|folder| Repository::open(folder, control)) else {
        return state;
    };
    (state.observed, state.head, state.branch) = (true, repository.head(), repository.branch());
    state.changed_files = repository.changed_files().unwrap_or_default();
    let is_our_output = |file: &str| file.contains(".hotmem-tmp/") || repository.root.join(file).starts_with(output);
    state.changed_files.retain(|file| !is_our_output(file));
    state.prefix = clean(&repository.prefix);
    let inside = files_edited.iter().filter(|file| Path::new(file).is_relative() && !file.starts_with("../"));
    let edited = inside.map(|file| format!("{}{file}", state.prefix));
    let changed = state.changed_files.iter().filter(|file| !file.ends_with('/')).cloned();
    let submodules =
        repository::submodules(&repository.root).into_iter().take(MOST_SUBMODULES).map(|path| clean(&path) + "/");
    let watched = submodules.chain(edited).chain(changed).take(MOST_FILES);
    state.fingerprints = watched.map(|file| (file.clone(), repository.fingerprint(&file))).collect();
    if control.check().is_ok() { state } else { unobserved }
}

/// The branch that a checkout has. Git is only run if its files do not tell.
pub(crate) fn branch(worktree: &Worktree, control: &Control) -> Option<String> {
    worktree.branch().unwrap_or_else(|| Repository::open(&worktree.top, &control.half())?.branch())
}

/// Whether git will not work in a folder that lies in a repository, as when another user owns it.
pub(crate) fn refuses(folder: &Path, control: &Control) -> bool {
    Repository::open(folder, control).is_none()
}

/// Whether git tracks anything in a project's private folder.
pub(crate) fn tracks_local(project: &Path) -> bool {
    run_in(project, &["ls-files", "--", ":(icase).hotmem/local"]).is_some_and(|files| !files.is_empty())
}

/// Whether git would pass over a new file among a project's records.
pub(crate) fn ignores_records(project: &Path) -> bool {
    run_in(project, &["check-ignore", ".hotmem/records/new.md"]).is_some()
}

/// Runs git so that paths start from a project's folder, and not from the root of its repository.
fn run_in(project: &Path, arguments: &[&'static str]) -> Option<String> {
    Repository { root: project.to_owned(), ..Repository::open(project, &Control::default())? }.run(arguments, "")
}

/// The paths in a project that are not as they were committed. A new folder ends in a slash.
pub(crate) fn uncommitted(project: &Path, control: &Control) -> Vec<String> {
    let Some(mut repository) = Repository::open(project, &control.half()) else { return Vec::new() };
    let changed = repository.changed_files().unwrap_or_default();
    changed.iter().filter_map(|file| file.strip_prefix(&repository.prefix)).map(str::to_owned).collect()
}

/// `None` unless `folder` lies in the recorded repository or in a clone of it. It fails if git does not answer in time.
pub(crate) fn drift(recorded: &GitState, folder: &Path, control: &Control) -> Result<Option<Drift>> {
    let control = control.half();
    let drift = compare(recorded, folder, &control);
    control.check().map(|()| drift)
}

fn compare(recorded: &GitState, folder: &Path, control: &Control) -> Option<Drift> {
    let repository = Repository::open(folder, control)?;
    let project = recorded.project.as_ref().and_then(|project| platform::real_path(project).ok());
    let is_same_place = project.is_some_and(|project| project == repository.root.join(&recorded.prefix));
    if !is_same_place && !recorded.head.as_ref().is_some_and(|head| repository.has_commit(head)) {
        return None;
    }
    let differing = |then: &Option<String>, now: Option<String>, none: &str| {
        ((recorded.observed || then.is_some()) && *then != now).then(|| now.unwrap_or(none.to_owned()))
    };
    let head = differing(&recorded.head, repository.head(), "(no commit)");
    let branch = differing(&recorded.branch, repository.branch(), "(detached)");
    let changed =
        recorded.fingerprints.iter().take(MOST_FILES).filter(|(file, then)| repository.fingerprint(file) != **then);
    let files = Vec::from_iter(changed.map(|(file, _)| file.clone()));
    Some(Drift { detected: head.is_some() || branch.is_some() || !files.is_empty(), head, branch, files })
}

/// The `user.name` that git gives in `folder`. The environment stays, since it may say where the user's settings lie.
pub(crate) fn user_name(folder: &Path) -> Option<String> {
    let mut git = Command::new("git");
    if let Some(path) = std::env::var_os("PATH") {
        git.env("PATH", std::env::join_paths(std::env::split_paths(&path).filter(|entry| entry.is_absolute())).ok()?);
    }
    let output = git.args(["config", "--get", "user.name"]).current_dir(folder).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
