//! `sync`, with `status`, `log`, `conflicts` and `resolve`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use hotmem::Control;
use hotmem::sharing::{self, Author, Conflict, LogEntry, LogOptions, ResolveOptions, Status, SyncOptions, SyncReport};

use super::output::{Escaped, Failure, Output, Summary};
use super::project::{current_project, or_ask_for_db, store};
use super::sealing::TeamFlags;

commands! { Sync }

/// Share a store with other people or machines: send its changes, and take theirs
#[derive(Args)]
#[command(after_help = "Example: hotmem sync --db brain.db --repo team-memory")]
pub(super) struct Sync {
    #[command(subcommand)]
    command: Option<About>,
    /// The store [default: the project's]
    #[arg(long, value_name = "PATH", global = true)]
    db: Option<PathBuf>,
    /// The repository: a folder, or s3://, gs:// or az:// and a bucket with a path [default: the store's last]
    #[arg(long, value_name = "REPO")]
    repo: Option<OsString>,
    /// In a project, share its tasks, briefs and history too, from now on
    #[arg(long, conflicts_with = "db")]
    tasks: bool,
    /// Stop sharing them
    #[arg(long, conflicts_with_all = ["db", "tasks"])]
    no_tasks: bool,
    #[command(flatten)]
    options: SyncOptions,
    #[command(flatten)]
    keys: TeamFlags,
}

#[derive(Subcommand)]
enum About {
    /// Show the repository, its members, and what the next sync would send and read
    #[command(after_help = "Example: hotmem sync status --db brain.db")]
    Status,
    /// List who changed what, newest first
    #[command(after_help = "Example: hotmem sync log --db brain.db --limit 10")]
    Log(LogOptions),
    /// List the fields that two stores have changed at once, with each value
    #[command(after_help = "Example: hotmem sync conflicts --db brain.db")]
    Conflicts,
    /// Settle a conflict for everyone
    #[command(after_help = "Example: hotmem sync resolve 3f9c --keep 2 --db brain.db")]
    Resolve {
        /// The memory's id, or the start of it
        id: String,
        #[command(flatten)]
        options: ResolveOptions,
    },
}

impl Sync {
    fn run(mut self, control: &Control, output: &Output) -> Result<(), Failure> {
        match self.command.take() {
            None => self.sync(control, output),
            Some(About::Status) => {
                let status = sharing::status(store(self.db)?, control)?;
                output.warn(&status.warnings);
                output.report(&status, status_lines(&status))
            }
            Some(About::Log(options)) => {
                let entries = sharing::log(store(self.db)?, &options, control)?;
                output.list(&entries, entries.iter().map(log_line), "No changes.")
            }
            Some(About::Conflicts) => {
                let conflicts = sharing::conflicts(store(self.db)?, control)?;
                output.list(&conflicts, conflicts.iter().flat_map(conflict_lines), "No conflicts.")?;
                let advice = "Every store shows value 1. Settle each with: hotmem sync resolve ID --keep N";
                output.note(&Vec::from_iter(conflicts.first().map(|_| advice.to_owned())));
                Ok(())
            }
            Some(About::Resolve { id, options }) => {
                let resolved = sharing::resolve(store(self.db)?, &id, &options, control)?;
                let summary =
                    Summary::new("sync-resolve").with("memory_id", &resolved.memory_id).with("field", resolved.field);
                output.report(&resolved, [summary])?;
                output.note(&["The next hotmem sync tells the others.".to_owned()]);
                Ok(())
            }
        }
    }

    fn sync(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (seal, trust) = self.keys.options();
        let options = SyncOptions { repo: self.repo.map(PathBuf::from), seal, trust, ..self.options };
        let is_whole = if self.db.is_some() {
            let report = sharing::sync(store(self.db)?, &options, control)?;
            output.report(&report, [summary("sync", &report, output)])?;
            report.refused.is_empty()
        } else {
            let tasks = (self.tasks || self.no_tasks).then_some(self.tasks);
            let project = if tasks.is_some() { current_project()? } else { or_ask_for_db(current_project())? };
            let report = project.sync(&options, tasks, control)?;
            let memories = report.memories.iter().map(|it| summary("sync", it, output));
            let history =
                report.history.iter().map(|it| summary("sync-tasks", it, output).with("tasks", report.tasks.len()));
            output.report(&report, Vec::from_iter(memories.chain(history)))?;
            report.memories.iter().chain(&report.history).all(|it| it.refused.is_empty())
        };
        if is_whole { Ok(()) } else { Err(Failure::reported()) }
    }
}

/// Also prints what went wrong.
fn summary(label: &str, report: &SyncReport, output: &Output) -> Summary {
    output.warn(&report.warnings);
    output.problems(&report.refused);
    if report.conflicts > 0 {
        output.note(&["Some edits conflict, and none is lost. See them with: hotmem sync conflicts".to_owned()]);
    }
    let counts =
        [("sent", report.sent), ("added", report.added), ("changed", report.changed), ("deleted", report.deleted)];
    Summary::new(label)
        .with_counts(&counts)
        .with("conflicts", report.conflicts)
        .with_any(&[("waiting", report.waiting), ("refused", report.refused.total())])
        .with_flag("encrypted", report.encrypted)
        .with_flag("signed", report.signed)
}

/// A name that no signature backs is marked.
fn who(by: &Author) -> String {
    let store = Escaped(String::from_iter(by.store.chars().take(8)));
    match &by.signer {
        _ if by.store.is_empty() => "this store, not yet synced".to_owned(),
        Some(signer) => format!("{} (store {store})", Escaped(signer)),
        None => format!("{} (store {store}, unverified)", Escaped(&by.name)),
    }
}

fn status_lines(status: &Status) -> Vec<String> {
    let namespaces = (!status.namespaces.is_empty()).then(|| status.namespaces.join(" "));
    let summary = Summary::new("sync-status")
        .with("repo", status.repo.display())
        .with("store", &status.store)
        .with_some("namespaces", namespaces)
        .with_counts(&[("memories", status.memories), ("unsent", status.unsent), ("conflicts", status.conflicts)])
        .with_some("unread_files", status.unread_files)
        .with_flag("encrypted", status.encrypted)
        .with_flag("signed", status.signed)
        .with_flag("checks_signers", status.checks_signers);
    let members = status.members.iter().map(|member| {
        let erasure = if member.files_to_erase > 0 { ", and has forgotten text to erase from its files" } else { "" };
        format!("  {} last sent at {}{erasure}", who(&member.last), member.last.time)
    });
    let advice = status.members.iter().any(|member| member.files_to_erase > 0).then(|| {
        "Each store erases at its next sync. For one that is gone or was restored: hotmem sync --retire STORE"
            .to_owned()
    });
    [summary.to_string()].into_iter().chain(members).chain(advice).collect()
}

fn log_line(entry: &LogEntry) -> String {
    let identifier = entry.identifier.as_ref().map(|name| format!(" {}", Escaped(name))).unwrap_or_default();
    let fields = Vec::from_iter(entry.fields.iter().copied().filter(|&key| key != "updated_at")).join(", ");
    let fields = if fields.is_empty() { fields } else { format!(": {fields}") };
    format!(
        "{}  {}  {} {}{identifier}{fields}",
        entry.by.time,
        who(&entry.by),
        entry.action.name(),
        Escaped(&entry.memory_id)
    )
}

fn conflict_lines(conflict: &Conflict) -> Vec<String> {
    let heading = format!("{} {}: {}", Escaped(&conflict.memory_id), Escaped(&conflict.identifier), conflict.field);
    let values = (1..).zip(&conflict.values).flat_map(|(number, side)| {
        [format!("  {number}. {}", Escaped(side.value.get())), format!("     {} {}", who(&side.by), side.by.time)]
    });
    [heading].into_iter().chain(values).collect()
}
