//! `backup create`, `list`, `restore`, `check` and `prune`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use hotmem::Control;
use hotmem::projects::User;
use hotmem::repository::{
    self, BackupEntry, CheckOptions, CreateOptions, ListOptions, PruneOptions, RestoreOptions, StoreEntry,
};
use indicatif::DecimalBytes;

use super::output::{Escaped, Failure, Output, Summary};
use super::project::store;
use super::sealing::{IdentityFlags, KeyFlags, TrustFlags};

commands! { #[command(subcommand)] Backup }

/// Keep backups with a history, on a disk or in a bucket
#[derive(Subcommand)]
pub(super) enum Backup {
    Create(Create),
    List(List),
    Restore(Restore),
    Check(Check),
    Prune(Prune),
}

impl Backup {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        match self {
            Backup::Create(command) => command.run(control, output),
            Backup::List(command) => command.run(control, output),
            Backup::Restore(command) => command.run(control, output),
            Backup::Check(command) => command.run(control, output),
            Backup::Prune(command) => command.run(control, output),
        }
    }
}

#[derive(Args)]
struct Repo {
    /// The repository: a folder, or s3://, gs:// or az:// and a bucket with a path
    #[arg(long, value_name = "REPO", env = "HOTMEM_REPO", hide_env_values = true)]
    repo: OsString,
}

/// Back a store up: what has changed since its last backup
#[derive(Args)]
#[command(after_help = "Example: hotmem backup create --db brain.db --repo backups")]
pub(super) struct Create {
    /// The store [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    #[command(flatten)]
    repo: Repo,
    #[command(flatten)]
    options: CreateOptions,
    #[command(flatten)]
    keys: KeyFlags,
}

impl Create {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = CreateOptions { seal: self.keys.options(), state: User::from_env().state, ..self.options };
        let report = repository::create(store(self.db)?, self.repo.repo, &options, control)?;
        output.skipped(&report.skipped);
        output.warn(&report.warnings);
        output.note(&Vec::from_iter(
            report.why_base.map(|why| format!("This backup holds every record, because {why}.")),
        ));
        let summary = Summary::new("backup-create")
            .with("id", &report.backup.id)
            .with("time", &report.backup.time)
            .with("kind", kind(&report.backup))
            .with_counts(&[
                ("record_count", report.record_count),
                ("added", report.added),
                ("changed", report.changed),
                ("deleted", report.deleted),
            ])
            .with_any(&[("attachments", report.attachments), ("files_left_behind", report.files_left_behind)])
            .with("bytes", report.backup.bytes)
            .with_flag("encrypted", report.backup.encrypted)
            .with_flag("signed", report.signed);
        output.report(&report, [summary])
    }
}

fn kind(backup: &BackupEntry) -> &'static str {
    if backup.parent.is_some() { "delta" } else { "base" }
}

fn heading(entry: &StoreEntry) -> String {
    let name = entry.name.as_ref().map(|name| format!(" ({})", Escaped(name))).unwrap_or_default();
    format!("Store {}{name}", entry.store)
}

fn row(backup: &BackupEntry) -> String {
    let size = DecimalBytes(backup.bytes).to_string();
    let replaced = if backup.replaced { "  what a restore replaced" } else { "" };
    format!("{}  {}  {:<5} {size:>10}{replaced}", backup.id, backup.time, kind(backup))
}

/// List the backups of a repository
#[derive(Args)]
#[command(after_help = "Example: hotmem backup list --repo backups")]
pub(super) struct List {
    #[command(flatten)]
    repo: Repo,
    #[command(flatten)]
    options: ListOptions,
    #[command(flatten)]
    identity: IdentityFlags,
}

impl List {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = ListOptions { trust: self.identity.options(), state: User::from_env().state, ..self.options };
        let report = repository::list(self.repo.repo, &options, control)?;
        let line = |backup: &BackupEntry| {
            format!("  {}{}", row(backup), if backup.restorable { "" } else { "  needs a missing file" })
        };
        output.report(
            &report,
            report.stores.iter().flat_map(|entry| [heading(entry)].into_iter().chain(entry.backups.iter().map(line))),
        )
    }
}

/// Restore a store as it was at some time, or one namespace or memory of it
#[derive(Args)]
#[command(after_help = "Example: hotmem backup restore --repo backups --db restored.db --at 2027-01-05")]
pub(super) struct Restore {
    #[command(flatten)]
    repo: Repo,
    /// The store to restore into [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    #[command(flatten)]
    options: RestoreOptions,
    #[command(flatten)]
    keys: KeyFlags,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Restore {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (seal, trust, state) = (self.keys.options(), self.trust.options(), User::from_env().state);
        let options = RestoreOptions { seal, trust, state, ..self.options };
        let report = repository::restore(self.repo.repo, store(self.db)?, &options, control)?;
        output.warn(&report.warnings);
        let summary = Summary::new("backup-restore")
            .with("id", &report.backup.id)
            .with("time", &report.backup.time)
            .with("restored", report.restored)
            .with_any(&[
                ("unchanged", report.unchanged),
                ("deleted", report.deleted),
                ("forgotten", report.forgotten),
                ("attachments", report.attachments),
            ])
            .with_some("replaced_is_in", report.replaced.as_ref().map(|backup| &backup.id));
        output.report(&report, [summary.with_signature(&report.signature).with_dry_run(report.dry_run)])
    }
}

/// Verify every backup, and say which can be restored. Exits with 1 if one is damaged, missing, foreign or stale
#[derive(Args)]
#[command(after_help = "Example: hotmem backup check --repo backups --max-age 26h")]
pub(super) struct Check {
    #[command(flatten)]
    repo: Repo,
    #[command(flatten)]
    options: CheckOptions,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Check {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = CheckOptions { trust: self.trust.options(), state: User::from_env().state, ..self.options };
        let report = repository::check(self.repo.repo, &options, control).map_err(Failure::invalid("backup-check"))?;
        output.problems(&report.problems);
        let all = || report.stores.iter().flat_map(|entry| &entry.backups);
        let summary = Summary::new("backup-check")
            .with_flag("valid", report.valid)
            .with("backups", all().count())
            .with("restorable", all().filter(|backup| backup.restorable).count())
            .with_any(&[("only_checksummed", report.unopened)])
            .with_some("reason", report.problems.named().first().map(|problem| problem.reason));
        let span = |run: &[BackupEntry]| {
            let (first, last) = (&run[0], &run[run.len() - 1]);
            let verdict = if first.restorable { "can be restored" } else { "CANNOT be restored" };
            match run.len() {
                1 => format!("  {}: {verdict}", first.time),
                count => format!("  {} to {}: {count} backups {verdict}", first.time, last.time),
            }
        };
        let spans = |entry| {
            [heading(entry)].into_iter().chain(entry.backups.chunk_by(|a, b| a.restorable == b.restorable).map(span))
        };
        output.report(&report, [summary.to_string()].into_iter().chain(report.stores.iter().flat_map(spans)))?;
        if report.valid { Ok(()) } else { Err(Failure::reported()) }
    }
}

/// Delete the backups that are no longer wanted, or erase forgotten memories from all
#[derive(Args)]
#[command(after_help = "Example: hotmem backup prune --repo backups --keep-daily 7 --keep-weekly 4")]
pub(super) struct Prune {
    #[command(flatten)]
    repo: Repo,
    #[command(flatten)]
    options: PruneOptions,
    #[command(flatten)]
    keys: KeyFlags,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Prune {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (seal, trust, state) = (self.keys.options(), self.trust.options(), User::from_env().state);
        let options = PruneOptions { seal, trust, state, ..self.options };
        let report = repository::prune(self.repo.repo, &options, control)?;
        output.warn(&report.warnings);
        let counts = [
            ("kept", report.kept.len() as u64),
            ("needed_by_kept", report.needed),
            ("removed", report.removed.len() as u64),
        ];
        let mut summary = Summary::new("backup-prune").with_counts(&counts).with("bytes_freed", report.bytes_freed);
        if options.forgotten {
            summary = summary.with_counts(&[("rewritten", report.rewritten), ("erased", report.erased)]);
            if report.erased == 0 {
                output
                    .note(&["Nothing to erase. A repository learns what was forgotten from the store's next backup."
                        .to_owned()]);
            }
        }
        let rows = [("keep", &report.kept), ("remove", &report.removed)].into_iter().filter(|_| report.dry_run);
        let rows =
            rows.flat_map(|(verb, backups)| backups.iter().map(move |backup| format!("  {verb:<6} {}", row(backup))));
        output.report(&report, [summary.with_dry_run(report.dry_run).to_string()].into_iter().chain(rows))
    }
}
