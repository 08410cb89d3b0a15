//! `doctor`: what keeps a project's memory from following the work, and how to mend it.

use std::path::Path;

use serde::Serialize;

use super::hook::LAST_FAILURE;
use super::hooks::{self, Installed, Settings};
use super::shell;
use crate::agents::profile::{Hooks, Profile};
use crate::io::files;
use crate::workspace::record_files::RECORDS;
use crate::workspace::{LOCAL, Project, STORE, User, git};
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
    /// How to mend it.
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
    fn add(&mut self, check: &str, health: Health, message: impl ToString, fix: &str) {
        self.problems += usize::from(health == Health::Problem);
        let fix = (health != Health::Ok).then(|| fix.to_owned());
        self.checks.push(Diagnosis { check: check.to_owned(), health, message: message.to_string(), fix });
    }

    /// Returns whether the check passed.
    fn judge(&mut self, check: &str, outcome: Result<String>) -> Result<bool> {
        match &outcome {
            Ok(message) => self.add(check, Health::Ok, message, ""),
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => self.add(check, Health::Problem, error, error.reason().remedy()),
        }
        Ok(outcome.is_ok())
    }
}

/// Checks the project around `folder`, and the user's hooks. Nothing is changed, but for what [`Project::find`] does.
pub fn doctor(folder: impl AsRef<Path>, user: User, control: &Control) -> Result<DoctorReport> {
    let (mut report, settings) = (DoctorReport::default(), hooks::settings_files(&user.homes));
    match Project::find(folder, user) {
        Ok(project) => project.examine(&mut report, control)?,
        Err(error) => drop(report.judge("project", Err(error))?),
    }
    if settings.is_empty() {
        report.add(
            "agents",
            Health::Note,
            format!("no folder of {} exists", crate::agents::titles("or")),
            "Start an agent once, then run hotmem setup.",
        );
    }
    for (profile, hooks, path) in settings {
        examine_hooks(profile, hooks, &path, &mut report)?;
        let name = profile.launch.program;
        if shell::find_program(name).is_none() {
            report.add(
                profile.agent.name(),
                Health::Note,
                format!("{name} is not on the PATH"),
                "Install it to use hotmem switch.",
            );
        }
    }
    Ok(report)
}

impl Project {
    fn examine(&self, report: &mut DoctorReport, control: &Control) -> Result<()> {
        let folders = ["threads", "sessions", "bookmarks", "launches", crate::workspace::HISTORY];
        let is_plain = folders
            .iter()
            .try_for_each(|name| self.captured(name).map(drop))
            .and_then(|()| self.refuse_tracked_files());
        if !report.judge("project", is_plain.map(|()| self.root.display().to_string()))? {
            return Ok(());
        }
        report.judge("consent", self.require_consent().map(|consent| format!("given {}", consent.at)))?;
        self.examine_git(report)?;
        self.examine_secrets(report, control)?;
        self.examine_stores(report, control)?;
        self.examine_threads(report, control)?;
        for launch in self.launches()?.iter().filter(|launch| !self.is_running(launch)) {
            let is_unsaved = |id: &str| self.tracked(id).map(|known| known.is_none_or(|known| known.has_grown()));
            if self.session_of(launch)?.map(|found| is_unsaved(&found.session.id)).transpose()? == Some(true) {
                let message = format!("the {} session that switch started has unsaved work", launch.agent.name());
                report.add("launch", Health::Problem, message, "Run hotmem save.");
            }
        }
        if let Ok(failure) = files::read_text(&self.captured(LAST_FAILURE)?, 1 << 20, Reason::Io) {
            report.add(
                "hook",
                Health::Problem,
                failure.trim(),
                "Run hotmem save to see the cause. The next hook that works clears this.",
            );
        }
        Ok(())
    }

    fn examine_git(&self, report: &mut DoctorReport) -> Result<()> {
        if self.local("")?.exists() && !self.ignores_itself() {
            report.add(
                "git",
                Health::Problem,
                format!("{LOCAL} does not ignore itself"),
                "Any hotmem save or hotmem init mends its .gitignore.",
            );
        }
        if !self.root.ancestors().any(|folder| folder.join(".git").exists()) || shell::find_program("git").is_none() {
            report.add(
                "git",
                Health::Note,
                "without git and a repository, drift cannot be seen",
                "Install git, and run git init.",
            );
        }
        if self.record_path("").is_ok_and(|folder| folder.exists()) && git::ignores_records(&self.root) {
            report.add("git", Health::Problem, "git ignores the project's records", Reason::RecordsIgnored.remedy());
        }
        Ok(())
    }

    /// Record files are the user's, and may be in git already, so they are named and not changed.
    fn examine_secrets(&self, report: &mut DoctorReport, control: &Control) -> Result<()> {
        if let Err(error) = self.redact_again(control) {
            let message = format!("what an earlier release captured could not be redacted again: {error}");
            report.add("secrets", Health::Problem, message, "Mend that cause, or run hotmem withdraw --delete.");
        }
        let mut names = Vec::from_iter(self.list_records().into_iter().flatten().map(|file| file.name));
        names.sort();
        for name in names {
            control.check()?;
            let read = |path: std::path::PathBuf| files::read_text(&path, limits::TYPED_RECORD_BYTES, Reason::Io);
            let Ok(text) = self.record_path(&name).and_then(read) else { continue };
            if let Some(secret) = redact::find(&text).first() {
                let line = 1 + text.bytes().take(secret.range.start).filter(|&byte| byte == b'\n').count();
                report.add(
                    "secrets",
                    Health::Problem,
                    format!("{RECORDS}/{name}, line {line}, holds a secret ({})", secret.kind),
                    "Take it out of the file. If the file was ever committed, change the secret too.",
                );
            }
        }
        Ok(())
    }

    fn examine_stores(&self, report: &mut DoctorReport, control: &Control) -> Result<()> {
        for (check, path) in [("store", self.local(STORE)), ("history", self.captured(crate::workspace::HISTORY))] {
            let count = |path| {
                crate::backup::inspect::inspect(path, &Default::default(), &control.unobserved())
                    .map(|found| format!("{} records", found.record_count))
            };
            match path.and_then(|path| path.exists().then(|| count(path)).transpose()).transpose() {
                Some(Err(error)) if check == "history" && error.reason() != Reason::Interrupted => {
                    report.add(
                        check,
                        Health::Problem,
                        error,
                        "Move that file aside. Each session's next save adds its history again.",
                    );
                }
                Some(outcome) => drop(report.judge(check, outcome)?),
                None => {}
            }
        }
        Ok(())
    }

    fn examine_threads(&self, report: &mut DoctorReport, control: &Control) -> Result<()> {
        for thread in self.threads()? {
            let (check, mut whole) = (format!("thread {thread}"), 0);
            let numbers = match self.revisions(&thread) {
                Ok(numbers) => numbers,
                Err(error) => {
                    report.judge(&check, Err(error))?;
                    continue;
                }
            };
            for number in numbers {
                match self.revision(&thread, number, control)? {
                    Ok(_) => whole += 1,
                    // One that a whole revision has followed is never read.
                    Err(damage) if whole > 0 => report.add(&check, Health::Note, damage, "Delete its folder."),
                    Err(damage) => report.add(&check, Health::Problem, &damage, damage.reason.remedy()),
                }
            }
            report.add(&check, Health::Ok, format!("{whole} whole revision(s)"), "");
        }
        Ok(())
    }
}

fn examine_hooks(profile: &Profile, hooks: &Hooks, path: &Path, report: &mut DoctorReport) -> Result<()> {
    const SETUP: &str = "Run hotmem setup.";
    let settings = match Settings::read(path, hooks.events) {
        Ok(settings) => settings,
        Err(error) => return report.judge(profile.agent.name(), Err(error)).map(drop),
    };
    let installed =
        Vec::from_iter(hooks.events.iter().filter_map(|event| Some((event.name, settings.installed(event.name)?))));
    let exists = |program: &Path| {
        if program.is_absolute() {
            program.is_file()
        } else {
            shell::find_program(&program.to_string_lossy()).is_some()
        }
    };
    let gone =
        installed.iter().filter_map(|(_, hook)| hooks::program_of(&hook.command)).find(|program| !exists(program));
    let is_trusted = |(event, hook): &(&str, Installed)| (hooks.is_trusted)(path, event, hook.group, hook.handler);
    let trust = format!("Start {}, and trust the hooks when it asks.", profile.launch.program);
    let (health, message, fix) = match (installed.len(), gone) {
        (0, _) => (Health::Note, "its hooks are not installed, so only hotmem save and switch capture".into(), SETUP),
        (_, Some(program)) => (Health::Problem, format!("its hooks run {}, which is gone", program.display()), SETUP),
        (count, _) if count < hooks.events.len() => (Health::Problem, "some of its hooks are missing".into(), SETUP),
        _ if settings.disables_hooks() => (
            Health::Problem,
            format!("{} turns all hooks off", path.display()),
            "Remove disableAllHooks from that file.",
        ),
        _ if !installed.iter().all(is_trusted) => {
            (Health::Problem, "it skips its hooks until they are trusted".into(), &*trust)
        }
        _ => (Health::Ok, format!("hooks in {}", path.display()), ""),
    };
    report.add(profile.agent.name(), health, message, fix);
    Ok(())
}
