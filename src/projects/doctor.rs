//! `doctor`: what keeps a project's memory from following the work, and how to fix it.

use std::path::Path;

use serde::Serialize;

use super::capture::{LAST_FAILURE, Launch, Tracked, reredact, revision};
use super::doctor_hooks::examine_hooks;
use super::home;
use super::setup::hooks;
use super::{consent, shell};
use crate::agents::titles;
use crate::io::files;
use crate::workspace::record_files::RECORDS;
use crate::workspace::repository::Worktree;
use crate::workspace::{HISTORY, LOCAL, Project, STORE, User, git, record_files};
use crate::{Control, Error, Reason, Result, limits, redact};

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// All is well.
    Ok,
    /// Something is missing that a user may not want.
    Note,
    /// Something does not work.
    Problem,
}

/// One check.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// What was checked.
    pub check: String,
    /// How it came out.
    pub health: Health,
    /// What was found.
    pub message: String,
    /// How to fix it.
    pub fix: Option<String>,
}

/// Every check.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct DoctorReport {
    /// How many found a problem.
    pub problems: usize,
    /// The checks.
    pub checks: Vec<Diagnosis>,
}

impl DoctorReport {
    fn add(&mut self, check: &str, health: Health, message: impl ToString, fix: Option<&str>) {
        let (check, message, fix) = (check.to_owned(), message.to_string(), fix.map(str::to_owned));
        self.checks.push(Diagnosis { check, health, message, fix });
    }

    pub(super) fn ok(&mut self, check: &str, message: impl ToString) {
        self.add(check, Health::Ok, message, None);
    }

    pub(super) fn note(&mut self, check: &str, message: impl ToString, fix: &str) {
        self.add(check, Health::Note, message, Some(fix));
    }

    pub(super) fn problem(&mut self, check: &str, message: impl ToString, fix: &str) {
        self.problems += 1;
        self.add(check, Health::Problem, message, Some(fix));
    }

    /// Returns whether the check passed.
    pub(super) fn add_outcome(&mut self, check: &str, outcome: Result<String>) -> Result<bool> {
        match &outcome {
            Ok(message) => self.ok(check, message),
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => self.problem(check, error, error.reason().remedy()),
        }
        Ok(outcome.is_ok())
    }
}

/// Checks the project around `folder`, and the user's hooks. Nothing is changed, but for what [`Project::find`] does.
pub fn doctor(folder: impl AsRef<Path>, user: User, control: &Control) -> Result<DoctorReport> {
    let (mut report, settings) = (DoctorReport::default(), hooks::settings_files(&user.homes));
    match Project::find(&folder, user) {
        Ok(project) => examine(&project, &mut report, control)?,
        Err(error) => drop(report.add_outcome("project", Err(error))?),
    }
    if settings.is_empty() {
        let message = format!("no folder of {} exists", titles(|profile| profile.hooks.is_some(), "or"));
        report.note("agents", message, "Start an agent once, then run hotmem setup.");
    }
    for (profile, hooks, path) in settings {
        examine_hooks(profile, hooks, &path, folder.as_ref(), &mut report)?;
        if let Some(name) = profile.agent.program().filter(|name| shell::find_program(name).is_none()) {
            report.note(profile.agent.name(), format!("{name} is not on the PATH"), "Install it to use hotmem switch.");
        }
    }
    Ok(report)
}

fn examine(project: &Project, report: &mut DoctorReport, control: &Control) -> Result<()> {
    let folders = ["threads", "sessions", "bookmarks", "launches", HISTORY];
    let has_no_links = folders.iter().try_for_each(|name| project.captured(name).map(drop));
    let is_plain = has_no_links.and_then(|()| consent::refuse_tracked_files(project));
    if !report.add_outcome("project", is_plain.map(|()| project.root.display().to_string()))? {
        return Ok(());
    }
    report.add_outcome("consent", consent::require(project).map(|consent| format!("given {}", consent.at)))?;
    if let Err(error) = home::gather(project, false, control) {
        let message = format!("its captures could not be moved into the repository's own folder: {error}");
        report.problem("project", message, "Fix that cause. Until then worktrees do not share them.");
    }
    examine_git(project, report, control)?;
    examine_secrets(project, report, control)?;
    examine_stores(project, report, control)?;
    examine_threads(project, report, control)?;
    for launch in Launch::all(project)?.iter().filter(|launch| !launch.is_running(project)) {
        let is_unsaved = |id: &str| Tracked::read(project, id).map(|known| known.is_none_or(|known| known.has_grown()));
        if launch.session(project)?.map(|found| is_unsaved(&found.session.id)).transpose()? == Some(true) {
            let message = format!("the {} session that switch started has unsaved work", launch.agent.name());
            report.problem("launch", message, "Run hotmem save.");
        }
    }
    if let Ok(failure) = files::read_text(&project.captured(LAST_FAILURE)?, 1 << 20, Reason::Io) {
        let fix = "Run hotmem save to see the cause. The next hook that works clears this.";
        report.problem("hook", failure.trim(), fix);
    }
    Ok(())
}

fn examine_git(project: &Project, report: &mut DoctorReport, control: &Control) -> Result<()> {
    if project.local("")?.exists() && !project.ignores_itself() {
        let message = format!("{LOCAL} does not ignore itself");
        report.problem("git", message, "hotmem init repairs its .gitignore.");
    }
    if !project.root.ancestors().any(|folder| folder.join(".git").exists()) || shell::find_program("git").is_none() {
        report.note("git", "without git and a repository, drift cannot be seen", "Install git, and run git init.");
    } else if let Some(top) = Worktree::top_above(&project.root).filter(|_| git::refuses(&project.root, control)) {
        let fix = format!(
            "Run git status to see why. If another user owns it and you trust them: git config --global --add safe.directory {}",
            shell::quote(&top.to_string_lossy())
        );
        report.problem("git", "git refuses to work in this repository, so drift cannot be seen", &fix);
    }
    if project.record_path("").is_ok_and(|folder| folder.exists()) && git::ignores_records(&project.root) {
        report.problem("git", "git ignores the project's records", Reason::RecordsIgnored.remedy());
    }
    Ok(())
}

/// Record files are the user's, and may be in git already, so they are named and not changed.
fn examine_secrets(project: &Project, report: &mut DoctorReport, control: &Control) -> Result<()> {
    if let Err(error) = reredact::run(project, control) {
        let message = format!("what an earlier release captured could not be redacted again: {error}");
        report.problem("secrets", message, "Fix that cause, or run hotmem withdraw --delete.");
    }
    let mut names = Vec::from_iter(record_files::list(project).into_iter().flatten().map(|file| file.name));
    names.sort();
    for name in names {
        control.check()?;
        let read = |path: std::path::PathBuf| files::read_text(&path, limits::TYPED_RECORD_BYTES, Reason::Io);
        let Ok(text) = project.record_path(&name).and_then(read) else { continue };
        if let Some(secret) = redact::find(&text).first() {
            let line = 1 + text.bytes().take(secret.range.start).filter(|&byte| byte == b'\n').count();
            let message = format!("{RECORDS}/{name}, line {line}, holds a secret ({})", secret.kind);
            let fix = "Take it out of the file. If the file was ever committed, change the secret too.";
            report.problem("secrets", message, fix);
        }
    }
    Ok(())
}

fn examine_stores(project: &Project, report: &mut DoctorReport, control: &Control) -> Result<()> {
    for (check, path) in [("store", project.local(STORE)), ("history", project.captured(HISTORY))] {
        let count = |path| {
            crate::backup::inspect::inspect(path, &Default::default(), &control.unobserved())
                .map(|found| format!("{} records", found.record_count))
        };
        match path.and_then(|path| path.exists().then(|| count(path)).transpose()).transpose() {
            Some(Err(error)) if check == "history" && error.reason() != Reason::Interrupted => {
                report.problem(check, error, "Move that file aside. Each session's next save adds its history again.");
            }
            Some(outcome) => drop(report.add_outcome(check, outcome)?),
            None => {}
        }
    }
    Ok(())
}

fn examine_threads(project: &Project, report: &mut DoctorReport, control: &Control) -> Result<()> {
    for thread in revision::threads(project)? {
        let (check, mut undamaged) = (format!("thread {thread}"), 0);
        let numbers = match revision::numbers(project, &thread) {
            Ok(numbers) => numbers,
            Err(error) => {
                report.add_outcome(&check, Err(error))?;
                continue;
            }
        };
        for number in numbers {
            match revision::read(project, &thread, number, control)? {
                Ok(_) => undamaged += 1,
                // One that an undamaged revision has followed is never read.
                Err(damage) if undamaged > 0 => report.note(&check, damage, "Delete its folder."),
                Err(damage) => report.problem(&check, &damage, damage.reason.remedy()),
            }
        }
        report.ok(&check, format!("{undamaged} whole revision(s)"));
    }
    Ok(())
}
