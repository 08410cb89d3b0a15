//! `snapshot`, `verify` and `hydrate`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hotmem::{Control, HydrateOptions, OnConflict, Reason, Salvage, SnapshotOptions, VerifyOptions};

use super::output::{Failure, Output, Summary};
use super::project::store;
use super::sealing::{SealFlags, TrustFlags};

/// Export a store as a package, a Snapshot v2 folder or a JSONL file
#[derive(Args)]
#[command(after_help = "Example: hotmem snapshot --db brain.db --file backup --package --gz")]
pub(super) struct Snapshot {
    /// The store to export [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Where to write: a folder, a .tar, .tar.gz, .tar.age, .jsonl or .jsonl.gz file, or - for a .tar on stdout
    #[arg(long, value_name = "PATH", default_value = "swap.jsonl")]
    file: PathBuf,
    /// Write a hotmem-interchange-v1 package, and not a Snapshot v2
    #[arg(long)]
    package: bool,
    /// Compress the payload (implies --package, except for a JSONL file)
    #[arg(long)]
    gz: bool,
    /// Copy the bytes of file-backed memories into a Snapshot v2
    #[arg(long)]
    attach: bool,
    /// Also follow file references into this folder (repeatable)
    #[arg(long, value_name = "DIR")]
    allow_path: Vec<PathBuf>,
    /// Export only this namespace (repeatable)
    #[arg(long, value_name = "NAME")]
    namespace: Vec<String>,
    /// Leave out rows that are no valid record, and list them
    #[arg(long)]
    skip_invalid: bool,
    /// Rescue the intact rows of a damaged store, and list the others
    #[arg(long)]
    salvage: bool,
    /// Replace the snapshot at --file even if the new one is worse
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    seal: SealFlags,
}

impl Snapshot {
    pub(super) fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let Self { db, file, package, gz, attach, allow_path, namespace, skip_invalid, salvage, overwrite, seal } =
            self;
        let seal = seal.options(&file, output);
        let options = SnapshotOptions {
            package,
            gzip: gz,
            attach,
            allow_paths: allow_path,
            skip_invalid,
            salvage,
            overwrite,
            namespaces: namespace,
            seal,
        };
        let report = hotmem::snapshot(store(db)?, file, &options, control)?;
        output.skipped(&report.skipped);
        output.warn(&report.warnings);
        let summary =
            Summary::new("snapshot").with("exported", report.exported).with("path", report.path.display()).with_any(&[
                ("invalid", report.invalid),
                ("rehashed", report.rehashed),
                ("filtered", report.filtered),
                ("attachments", report.attachments),
                ("attachments_skipped", report.attachments_skipped),
                ("files_left_behind", report.files_left_behind),
            ]);
        output.report(&report, [summary.with_salvage(report.salvage.as_ref())])
    }
}

impl Summary {
    fn with_salvage(self, salvage: Option<&Salvage>) -> Self {
        let Some(salvage) = salvage else { return self };
        let missing = salvage.missing.map_or("unknown".to_owned(), |count| count.to_string());
        self.with("missing", missing).with_flag("verified", salvage.verified)
    }
}

/// Check a package: its manifest, its files and every record
#[derive(Args)]
#[command(after_help = "Example: hotmem verify backup")]
pub(super) struct Verify {
    /// A package (a folder, a .tar, .tar.gz or .tar.age file, or - for stdin) or a JSONL file
    path: PathBuf,
    /// Also demand canonical bytes and order, and fail on warnings
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Verify {
    pub(super) fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let report =
            hotmem::verify(self.path, &VerifyOptions { strict: self.strict, trust: self.trust.options() }, control)
                .map_err(Failure::invalid("verify"))?;
        output.warn(&report.warnings);
        let mut summary = Summary::new("verify")
            .with("format", report.format)
            .with_flag("valid", true)
            .with("record_count", report.record_count);
        summary = report.delta.iter().fold(summary, |summary, delta| summary.with_counts(&super::delta::counts(delta)));
        for (key, id) in [("logical_id", &report.logical_id), ("snapshot_id", &report.snapshot_id)] {
            summary = id.iter().fold(summary, |summary, id| summary.with(key, id));
        }
        output.report(&report, [summary.with("payload", &report.payload).with_signature(&report.signature)])
    }
}

/// Restore a package, JSONL file, Markdown bundle or store into a store, all or nothing
#[derive(Args)]
#[command(after_help = "Example: hotmem hydrate --file backup --db restored.db")]
pub(super) struct Hydrate {
    /// What to restore, also as a .tar, .tar.gz or .tar.age file, or - for stdin
    #[arg(long, value_name = "PATH", default_value = "swap.jsonl")]
    file: PathBuf,
    /// The store to restore into, which is created if need be [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Report what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// What to do when an id is in use for other content [default: stop]
    #[arg(long, value_name = "CHOICE")]
    on_conflict: Option<Choice>,
    /// Also load the memories that the store has forgotten
    #[arg(long)]
    revive: bool,
    /// Leave out invalid records, and list them
    #[arg(long)]
    skip_invalid: bool,
    /// Rescue the intact records of a damaged source, unverified, and list what is missing
    #[arg(long)]
    salvage: bool,
    /// Recompute a package's wrong content hashes from the text
    #[arg(long)]
    rehash: bool,
    #[command(flatten)]
    embedder: Embedder,
    /// Restore only this namespace (repeatable)
    #[arg(long, value_name = "NAME")]
    namespace: Vec<String>,
    #[command(flatten)]
    trust: TrustFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// Keep the stored row
    Keep,
    /// Overwrite the stored row, also for a duplicate that differs
    Replace,
    /// Store the record under a new id
    Both,
}

#[derive(Args)]
pub(super) struct Embedder {
    /// With "hash", also rebuild the vectors of other models
    #[arg(long, value_name = "NAME", env = "HOTMEM_EMBEDDER")]
    embedder: Option<String>,
    #[arg(long, value_name = "PATH", hide = true)]
    embedder_model_path: Option<PathBuf>,
}

impl Embedder {
    /// Fails for any embedder but the built-in one.
    pub(super) fn is_given(&self) -> Result<bool, Failure> {
        let embedder = self.embedder.as_deref().filter(|name| !name.is_empty());
        if embedder.is_some_and(|name| name != "hash") || self.embedder_model_path.is_some() {
            return Err(Failure::new(Reason::UnsupportedEmbedder, "hash is the only embedder, and it needs no model"));
        }
        Ok(embedder.is_some())
    }
}

impl Hydrate {
    pub(super) fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = HydrateOptions {
            dry_run: self.dry_run,
            on_conflict: match self.on_conflict {
                None => OnConflict::Stop,
                Some(Choice::Keep) => OnConflict::Keep,
                Some(Choice::Replace) => OnConflict::Replace,
                Some(Choice::Both) => OnConflict::Both,
            },
            revive: self.revive,
            skip_invalid: self.skip_invalid,
            salvage: self.salvage,
            rehash: self.rehash,
            rebuild_foreign_embeddings: self.embedder.is_given()?,
            namespaces: self.namespace,
            trust: self.trust.options(),
        };
        let report = hotmem::hydrate(self.file, store(self.db)?, &options, control)?;
        output.skipped(&report.skipped);
        output.warn(&report.warnings);
        let always = [
            ("loaded", report.loaded),
            ("skipped_dupes", report.skipped_dupes),
            ("invalid", report.invalid),
            ("embedding_reused", report.embedding_reused),
            ("embedding_rebuilt", report.embedding_rebuilt),
            ("embedding_missing", report.embedding_missing),
            ("embedding_failed", report.embedding_failed),
            ("annotations_merged", report.annotations_merged),
            ("annotation_conflicts", report.annotation_conflicts),
        ];
        let summary = Summary::new("hydrate").with_counts(&always).with_any(&[
            ("forgotten", report.forgotten),
            ("differs", report.differs),
            ("conflicts", report.conflicts),
            ("replaced", report.replaced),
            ("rehashed", report.rehashed),
            ("filtered", report.filtered),
            ("attachments", report.attachments),
        ]);
        let summary = summary.with_salvage(report.salvage.as_ref()).with_signature(&report.signature);
        output.report(&report, [if report.dry_run { summary.with_flag("dry_run", true) } else { summary }])
    }
}
