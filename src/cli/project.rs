//! `init`, `withdraw`, `save` and `done`, and the project's store as the default `--db`.

use std::path::PathBuf;

use clap::Args;
use hotmem::projects::{Project, SaveOptions, SaveReport, User};
use hotmem::records::Records;
use hotmem::{Control, Finding, Reason};

use super::embed::EMBED_HINT;
use super::output::{Escaped, Failure, Output, Summary};
use crate::platform;

commands! { Init, Save, Done, Withdraw }

pub(super) fn current_project() -> hotmem::Result<Project> {
    Project::find(".", User::from_env())
}

/// The store that `--db` names, else the project's.
pub(super) fn store(db: Option<PathBuf>) -> Result<PathBuf, Failure> {
    // The project's store is up to date with its records also when it is named.
    if let Some(records) =
        db.as_ref().filter(|db| db.exists()).and_then(|db| Records::at(db, ".", User::from_env()).ok())
    {
        records.refresh(&Control::default())?;
    }
    or_ask_for_db(db.map_or_else(|| current_project()?.store(), Ok))
}

pub(super) fn or_ask_for_db<T>(found: hotmem::Result<T>) -> Result<T, Failure> {
    match found {
        Err(error) if error.reason() == Reason::NoProject => {
            Err(Failure::new(Reason::Usage, "--db is needed outside a project; hotmem init makes one"))
        }
        found => Ok(found?),
    }
}

/// The start of a text, on one line.
pub(super) fn one_line(text: &str, characters: usize) -> String {
    let line = Vec::from_iter(text.split_whitespace()).join(" ");
    Escaped(line.char_indices().nth(characters).map_or(line.clone(), |(end, _)| format!("{}…", &line[..end])))
        .to_string()
}

/// Make this repository a hotmem project, and record your consent to capture its sessions
#[derive(Args)]
#[command(after_help = "Example: hotmem init --consent \"I agree to local capture\"")]
pub(super) struct Init {
    /// Your statement that this project's agent sessions may be captured [default: ask, in a terminal]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    consent: Option<String>,
    /// The project's folder, where a repository holds several [default: the repository]
    #[arg(long, value_name = "DIR")]
    scope: Option<PathBuf>,
}

/// Asks which folder the project covers, if the repository holds several. Without a terminal it is the whole
/// repository, unless the command runs inside one of its projects: that would widen the user's consent.
fn choose_scope(output: &Output) -> Result<Option<PathBuf>, Failure> {
    let scopes = Project::scopes(".")?;
    let Some((repository, projects)) = scopes.split_first() else { return Ok(None) };
    let names = Vec::from_iter(
        projects.iter().map(|scope| scope.strip_prefix(repository).unwrap_or(scope).display().to_string()),
    );
    let ambiguity = format!("{} holds several projects: {}", repository.display(), names.join(", "));
    let list: String =
        (1..).zip(&scopes).map(|(number, scope)| format!("{number}. {}\n", Escaped(scope.display()))).collect();
    let is_inside = |here: PathBuf| projects.iter().any(|project| here.starts_with(project));
    let question = format!("This repository holds several projects.\n{list}Which folder is this one? [1] ");
    let chosen = match output.ask(&question).as_deref() {
        Some("") => Some(repository),
        Some(answer) => answer.parse::<usize>().ok().and_then(|number| scopes.get(number.checked_sub(1)?)),
        None if output.can_ask() || platform::real_path(".").is_ok_and(is_inside) => None,
        None => {
            let warning = Finding::new(Reason::AmbiguousScope, format!("{ambiguity}. This one covers them all"));
            output.warn_always(&[warning].into_iter().collect());
            Some(repository)
        }
    };
    chosen.cloned().map(Some).ok_or_else(|| Failure::new(Reason::AmbiguousScope, ambiguity))
}

const CONSENT: &str = "hotmem may read this project's agent sessions, and keep them, redacted, on this machine";

impl Init {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        if self.consent.is_none() && !output.can_ask() {
            return Err(Failure::new(Reason::Usage, "--consent TEXT is needed without a terminal to ask in"));
        }
        let scope = self.scope.map_or_else(|| choose_scope(output), |scope| Ok(Some(scope)))?;
        let agreed = || {
            let answer = output.ask(&format!("Do you agree that {CONSENT}? [y/N] "))?;
            matches!(answer.to_lowercase().as_str(), "y" | "yes").then(|| format!("I agree that {CONSENT}"))
        };
        let refusal = || Failure::new(Reason::ConsentRequired, "you did not agree, so nothing was changed");
        let consent = self.consent.or_else(agreed).ok_or_else(refusal)?;
        let report = match scope {
            Some(scope) => Project::init_scope(scope, &consent, User::from_env(), control)?,
            None => Project::init(".", &consent, User::from_env(), control)?,
        };
        let summary = Summary::new("init").with("project", report.project.display()).with("db", report.db.display());
        let mut lines = vec![summary.with("past_sessions", report.past_sessions).to_string()];
        if report.past_sessions > 0 {
            lines.push(format!(
                "This project has {} past session(s). hotmem save --all makes them searchable.",
                report.past_sessions
            ));
        }
        lines.push("Next: hotmem setup installs the agents' hooks.".into());
        lines.push(EMBED_HINT.into());
        output.report(&report, lines)
    }
}

/// Withdraw your consent to capture this project's sessions
#[derive(Args)]
#[command(after_help = "Example: hotmem withdraw --delete")]
pub(super) struct Withdraw {
    /// Also delete everything that was captured
    #[arg(long)]
    delete: bool,
}

impl Withdraw {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let report = current_project()?.withdraw(self.delete, control)?;
        let summary =
            Summary::new("withdraw").with_flag("withdrawn", report.withdrawn).with_flag("deleted", report.deleted);
        let mut lines = vec![summary.to_string()];
        if report.kept {
            lines.push("What was captured is still here. hotmem withdraw --delete removes it.".to_owned());
        }
        output.report(&report, lines)
    }
}

/// What the user has picked from a list of sessions or tasks.
#[derive(Clone, Default)]
pub(super) struct Picked {
    pub(super) session: Option<String>,
    pub(super) task: Option<String>,
}

/// Calls `attempt`, and again with the user's choice each time that a session or a task is ambiguous.
pub(super) fn choosing<T>(output: &Output, attempt: impl Fn(Picked) -> hotmem::Result<T>) -> Result<T, Failure> {
    let mut picked = Picked::default();
    loop {
        let error = match attempt(picked.clone()) {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        let (choice, what) = match error.reason() {
            Reason::AmbiguousSession if picked.session.is_none() => (&mut picked.session, "session"),
            Reason::AmbiguousTask if picked.task.is_none() => (&mut picked.task, "task"),
            _ => return Err(error.into()),
        };
        let findings = error.findings();
        let options = Vec::from_iter(findings.named().iter().filter(|finding| finding.id.is_some()));
        let list: String =
            (1..).zip(&options).map(|(number, found)| format!("{number}. {}\n", Escaped(&found.message))).collect();
        let answer = if list.is_empty() { None } else { output.ask(&format!("{list}Which {what}? ")) };
        match answer.and_then(|answer| options.get(answer.parse::<usize>().ok()?.checked_sub(1)?)) {
            Some(chosen) => choice.clone_from(&chosen.id),
            None => return Err(error.into()),
        }
    }
}

impl Picked {
    pub(super) fn added_to(self, options: &SaveOptions) -> SaveOptions {
        let current = self.session.into_iter().chain(hotmem::handoffs::current_sessions()).collect();
        SaveOptions { task: self.task.or(options.task.clone()), current, ..options.clone() }
    }
}

/// Save an agent's session, and say what the next one should know
#[derive(Args)]
#[command(after_help = "Example: hotmem save --next \"Wire the limiter into the login route\"")]
pub(super) struct Save {
    #[command(flatten)]
    options: SaveOptions,
    /// Add all of the project's past sessions to its history, and open no task
    #[arg(long, conflicts_with_all = ["task", "name", "session", "source", "goal", "next", "notes"])]
    all: bool,
}

impl Save {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let project = current_project()?;
        if !self.all {
            let report = choosing(output, |picked| project.save(&picked.added_to(&self.options), control))?;
            return report_save("save", &report, output);
        }
        let report = project.save_all(control)?;
        output.warn(&report.warnings);
        let counts = [
            ("sessions", report.sessions),
            ("skipped", report.skipped),
            ("turns", report.turns),
            ("decisions", report.decisions),
        ];
        output.report(&report, [Summary::new("save").with_counts(&counts)])
    }
}

pub(super) fn save_lines(label: &str, report: &SaveReport) -> [String; 2] {
    let summary = Summary::new(label)
        .with_flag("saved", report.saved)
        .with("thread", &report.thread)
        .with("revision", report.revision);
    let summary =
        summary.with("agent", &report.agent).with("session_id", &report.session_id).with("status", report.status);
    [summary.with_some("task", report.task.as_ref()).to_string(), format!("Goal: {}", one_line(&report.goal, 200))]
}

pub(super) fn report_save(label: &str, report: &SaveReport, output: &Output) -> Result<(), Failure> {
    output.warn(&report.warnings);
    output.report(report, save_lines(label, report))
}

/// Close a task on your word, so that no agent takes it up again
#[derive(Args)]
#[command(after_help = "Example: hotmem done \"Merged and deployed\"")]
pub(super) struct Done {
    /// A few words for the record, which may also say which task it is
    note: Option<String>,
    /// The task, by its id, its name or words of its goal [default: the task of this branch]
    #[arg(long = "task", visible_alias = "name", value_name = "TASK")]
    name: Option<String>,
}

impl Done {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let project = current_project()?;
        let done =
            |picked: Picked| project.done(picked.task.or(self.name.clone()).as_deref(), self.note.as_deref(), control);
        report_save("done", &choosing(output, done)?, output)
    }
}
