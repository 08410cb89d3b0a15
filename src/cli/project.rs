//! `init`, `withdraw`, `save`, `done`, `log` and `ask`, and the project's store as the default `--db`.

use std::path::PathBuf;

use clap::Args;
use hotmem::handoffs::Contract;
use hotmem::projects::{LogReport, Passage, Project, SaveOptions, SaveReport, User};
use hotmem::records::{RecordStatus, Records};
use hotmem::{Control, Finding, Reason};

use super::output::{Escaped, Failure, Output, Summary};
use crate::platform;

commands! { Init, Save, Ask, Log, Done, Withdraw }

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
    /// Your statement that this project's agent sessions may be captured
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    consent: String,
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

impl Init {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let report = match self.scope.map_or_else(|| choose_scope(output), |scope| Ok(Some(scope)))? {
            Some(scope) => Project::init_scope(scope, &self.consent, User::from_env(), control)?,
            None => Project::init(".", &self.consent, User::from_env(), control)?,
        };
        let summary = Summary::new("init").with("project", report.project.display()).with("db", report.db.display());
        output.report(&report, [summary.to_string(), "Next: hotmem setup installs the agents' hooks.".into()])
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

/// Save an agent's session as the next revision of the project's memory
#[derive(Args)]
#[command(after_help = "Example: hotmem save --name billing")]
pub(super) struct Save {
    #[command(flatten)]
    options: SaveOptions,
}

impl Save {
    /// Calls `attempt`, and once more with the user's choice if the session is ambiguous.
    pub(super) fn choosing<T>(
        self,
        output: &Output,
        attempt: impl Fn(SaveOptions) -> hotmem::Result<T>,
    ) -> Result<T, Failure> {
        let options = SaveOptions { current: hotmem::handoffs::current_sessions(), ..self.options };
        let error = match attempt(options.clone()) {
            Err(error) if error.reason() == Reason::AmbiguousSession => error,
            outcome => return Ok(outcome?),
        };
        let findings = error.findings();
        let sessions = Vec::from_iter(findings.named().iter().filter(|finding| finding.id.is_some()));
        let list: String =
            (1..).zip(&sessions).map(|(number, found)| format!("{number}. {}\n", Escaped(&found.message))).collect();
        let answer = if list.is_empty() { None } else { output.ask(&format!("{list}Which session? ")) };
        match answer.and_then(|answer| sessions.get(answer.parse::<usize>().ok()?.checked_sub(1)?)) {
            Some(chosen) => Ok(attempt(SaveOptions { session: chosen.id.clone(), ..options })?),
            None => Err(error.into()),
        }
    }

    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let project = current_project()?;
        report_save("save", &self.choosing(output, |options| project.save(&options, control))?, output)
    }
}

pub(super) fn save_lines(label: &str, report: &SaveReport) -> [String; 2] {
    let summary = Summary::new(label)
        .with_flag("saved", report.saved)
        .with("thread", &report.thread)
        .with("revision", report.revision);
    let summary =
        summary.with("agent", &report.agent).with("session_id", &report.session_id).with("status", report.status);
    [summary.to_string(), format!("Goal: {}", one_line(&report.goal, 200))]
}

fn report_save(label: &str, report: &SaveReport, output: &Output) -> Result<(), Failure> {
    output.warn(&report.warnings);
    output.report(report, save_lines(label, report))
}

/// Close the task on your word, so that no agent takes it up again
#[derive(Args)]
#[command(after_help = "Example: hotmem done \"Merged and deployed\"")]
pub(super) struct Done {
    /// A few words for the record
    note: Option<String>,
    /// The thread of work [default: main]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

impl Done {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        report_save("done", &current_project()?.done(self.name.as_deref(), self.note.as_deref(), control)?, output)
    }
}

/// Show where the work stands, and its revisions
#[derive(Args)]
#[command(after_help = "Example: hotmem log --brief")]
pub(super) struct Log {
    /// The thread of work [default: main]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Print the brief alone, as the next agent gets it
    #[arg(long)]
    brief: bool,
}

impl Log {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let report = current_project()?.log(self.name.as_deref(), control)?;
        output.warn(&report.warnings);
        let mut lines = match &report.current {
            Some(current) if self.brief => return output.report(&report, current.brief.lines().map(Escaped)),
            Some(current) => {
                [state_lines(&current.contract), decision_lines(&report), revision_lines(&report)].concat()
            }
            None => vec![format!(
                "Nothing is saved in the thread {}. Work with an agent, then run hotmem save.",
                report.thread
            )],
        };
        let others = Vec::from_iter(report.threads.iter().filter(|name| **name != report.thread).map(String::as_str));
        if !others.is_empty() {
            lines.push(format!("Other threads (--name): {}", others.join(", ")));
        }
        output.report(&report, lines)
    }
}

pub(super) fn state_lines(contract: &Contract) -> Vec<String> {
    let drift = contract.git.drift.as_ref().map_or("unknown: there is no repository".to_owned(), |drift| {
        let moved = [("commit", &drift.head), ("branch", &drift.branch)];
        let moved =
            moved.iter().filter_map(|(what, now)| Some(format!("the {what} is now {}", one_line(now.as_ref()?, 40))));
        let files = (!drift.files.is_empty()).then(|| format!("changed: {}", drift.files.join(", ")));
        if drift.detected { Vec::from_iter(moved.chain(files)).join("; ") } else { "none".to_owned() }
    });
    let readiness =
        [contract.readiness.level.to_string()].into_iter().chain(contract.readiness.reasons.iter().cloned());
    let rows = [
        ("Goal", contract.goal.clone()),
        ("Status", format!("{} (verification: {})", contract.status, contract.verification)),
        ("Next", contract.next_action.clone().unwrap_or("nothing to do".into())),
        ("Drift", drift),
        ("Readiness", Vec::from_iter(readiness).join("; ")),
    ];
    rows.iter().map(|(name, text)| format!("{name:<11}{}", one_line(text, 300))).collect()
}

fn decision_lines(report: &LogReport) -> Vec<String> {
    let latest = &report.decisions[report.decisions.len().saturating_sub(5)..];
    if latest.is_empty() {
        return Vec::new();
    }
    let heading = [String::new(), format!("Latest decisions, of {}:", report.decisions.len())];
    let rows = latest.iter().map(|decision| format!("  - {}", one_line(&decision.text, 110)));
    heading.into_iter().chain(rows).collect()
}

fn revision_lines(report: &LogReport) -> Vec<String> {
    let rows = report.revisions.iter().map(|revision| {
        let (time, status) = (revision.created_at.chars().take(16).collect::<String>(), revision.status.to_string());
        format!(
            "{:>5}  {}Z  {:<11}  {status:<11}  {}",
            revision.revision,
            Escaped(time),
            one_line(&revision.agent, 20),
            one_line(&revision.goal, 60)
        )
    });
    [String::new(), format!("Revisions of {}:", report.thread)].into_iter().chain(rows).collect()
}

/// Search the project's decisions, memories and history
#[derive(Args)]
#[command(after_help = "Example: hotmem ask \"why did we choose SQLite?\"")]
pub(super) struct Ask {
    /// Words or a question
    #[arg(required = true)]
    question: Vec<String>,
    /// Only this thread of work [default: all]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// At most this many passages
    #[arg(long, value_name = "COUNT", default_value_t = 5)]
    top_k: usize,
    /// Search instead the recorded decisions of all your projects
    #[arg(long, conflicts_with = "name")]
    all_projects: bool,
}

/// Whether a passage holds, where that is known.
fn validity(passage: &Passage) -> Option<String> {
    if passage.status.is_none() && passage.current == Some(false) {
        return Some("not current".into());
    }
    Some(match (passage.current?, passage.status?) {
        (true, _) => "current".to_owned(),
        (_, RecordStatus::Active | RecordStatus::RefreshDue) => "not current: expired".to_owned(),
        (_, status) if passage.superseded_by.is_empty() => format!("not current: {status}"),
        _ => format!("not current: superseded by {}", passage.superseded_by.join(" and ")),
    })
}

impl Ask {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let question = self.question.join(" ");
        // A fresh clone is not yet known to the index of all projects.
        if let Ok(project) = current_project() {
            output.warn_always(&project.records()?.refresh(control)?);
        }
        let passages = if self.all_projects {
            hotmem::projects::ask_all_projects(&question, &User::from_env(), self.top_k, control)?
        } else {
            current_project()?.ask(&question, self.name.as_deref(), self.top_k, control)?
        };
        let lines = (1..).zip(&passages).map(|(rank, passage)| {
            let day: String = passage.date.chars().take(10).collect();
            let mut parts = vec![passage.kind.to_owned(), passage.agent.clone(), day, passage.source.clone()];
            parts.extend(passage.namespace.iter().filter(|name| !name.is_empty()).map(|name| format!("in {name}")));
            parts.extend(passage.project.clone().into_iter().chain(validity(passage)));
            if !passage.governs.is_empty() {
                parts.push(format!("governs {}", one_line(&passage.governs.join(", "), 120)));
            }
            let origin = Escaped(parts.join(", "));
            format!("{rank}. {}\n   ({origin})", Escaped(&passage.text))
        });
        output.list(&passages, lines, "Nothing found.")
    }
}
