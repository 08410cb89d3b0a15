//! `snapshot`, `verify` and `hydrate`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use hotmem::migration::point_to_importer;
use hotmem::{Control, HydrateOptions, Salvage, SnapshotOptions, VerifyOptions};

use super::embed::EmbedderFlags;
use super::output::{Failure, Output, Summary};
use super::project::store;
use super::sealing::{SealFlags, TrustFlags};

commands! { Snapshot, Verify, Hydrate }

/// Export a store as a package, a Snapshot v2 folder or a JSONL file
#[derive(Args)]
#[command(after_help = "Example: hotmem snapshot --db brain.db --file backup --package --gz")]
pub(super) struct Snapshot {
    /// The store to export [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Where to write: a folder, a .tar, .tar.gz, .tar.age, .jsonl or .jsonl.gz file, such a file's s3:// URL, or - for a .tar on stdout
    #[arg(long, value_name = "PATH", default_value = "swap.jsonl")]
    file: OsString,
    #[command(flatten)]
    options: SnapshotOptions,
    #[command(flatten)]
    seal: SealFlags,
}

impl Snapshot {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = SnapshotOptions { seal: self.seal.options(self.file.as_ref(), output), ..self.options };
        let report = hotmem::snapshot(store(self.db)?, self.file, &options, control)?;
        output.skipped(&report.skipped);
        output.warn(&report.warnings);
        let summary = Summary::new("snapshot")
            .with("exported", report.exported)
            .with("path", report.path.display())
            .with_some("redacted", report.redacted)
            .with_any(&[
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
    /// A package (a folder, a .tar, .tar.gz or .tar.age file, an s3:// URL, or - for stdin), a JSONL file or REPO@TIME
    path: OsString,
    #[command(flatten)]
    options: VerifyOptions,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Verify {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = VerifyOptions { trust: self.trust.options(), ..self.options };
        let report =
            hotmem::verify(&self.path, &options, control).map_err(|error| point_to_importer(error, &self.path));
        let report = report.map_err(Failure::invalid("verify"))?;
        output.warn(&report.warnings);
        let summary = Summary::new("verify")
            .with("format", report.format)
            .with_flag("valid", true)
            .with("record_count", report.record_count)
            .with_delta(report.delta.as_ref())
            .with_some("logical_id", report.logical_id.as_ref())
            .with_some("snapshot_id", report.snapshot_id.as_ref());
        output.report(&report, [summary.with("payload", &report.payload).with_signature(&report.signature)])
    }
}

/// Restore a package, JSONL file, Markdown bundle or store into a store, all or nothing
#[derive(Args)]
#[command(after_help = "Example: hotmem hydrate --file backup --db restored.db")]
pub(super) struct Hydrate {
    /// What to restore, also as a .tar, .tar.gz or .tar.age file, an s3:// URL, REPO@TIME, or - for stdin
    #[arg(long, value_name = "PATH", default_value = "swap.jsonl")]
    file: OsString,
    /// The store to restore into, which is created if need be [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    #[command(flatten)]
    options: HydrateOptions,
    #[command(flatten)]
    embedder: EmbedderFlags,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Hydrate {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (embedder, trust, db) = (self.embedder.prepare(control)?, self.trust.options(), store(self.db)?);
        let options = HydrateOptions { rebuild_foreign_embeddings: embedder.rebuilds_foreign, trust, ..self.options };
        let report = hotmem::hydrate(&self.file, &db, &options, control)
            .map_err(|error| point_to_importer(error, &self.file))?;
        if !report.dry_run {
            embedder.give_to(&db, control)?;
        }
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
        output.report(&report, [summary.with_dry_run(report.dry_run)])
    }
}
