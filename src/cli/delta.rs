//! `delta produce` and `delta apply`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use hotmem::sync::{ApplyOptions, DeltaFacts, ProduceOptions, Settle};
use hotmem::{Control, Finding, Findings, Reason};

use super::backup::Embedder;
use super::output::{Failure, Inert, Output, Summary};
use super::project::store;
use super::sealing::{SealFlags, TrustFlags};

/// Keep a second store in step: send it what has changed since a snapshot
#[derive(Subcommand)]
pub(super) enum Delta {
    Produce(Produce),
    Apply(Apply),
}

impl Delta {
    pub(super) fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        match self {
            Delta::Produce(command) => command.run(control, output),
            Delta::Apply(command) => command.run(control, output),
        }
    }
}

/// Write all that a store has added, changed and deleted since a snapshot of it
#[derive(Args)]
#[command(after_help = "Example: hotmem delta produce --base base --db brain.db --out changes")]
pub(super) struct Produce {
    /// The snapshot that the receiver was restored from: a folder, an archive or -
    #[arg(long, value_name = "PATH")]
    base: PathBuf,
    /// The source store [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Where to write: a folder, a .tar or .tar.age file, or - for stdout
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Compress the payload
    #[arg(long)]
    gz: bool,
    /// Go on even if more than half of the base is to be deleted
    #[arg(long)]
    allow_mass_delete: bool,
    /// Leave deletes out, as HotMem 0.2.6 does
    #[arg(long, conflicts_with = "allow_mass_delete")]
    no_deletes: bool,
    #[command(flatten)]
    seal: SealFlags,
    #[command(flatten)]
    trust: TrustFlags,
}

/// The counts of a delta, under the keys of HotMem 0.2.6.
pub(super) fn counts(facts: &DeltaFacts) -> [(&'static str, u64); 4] {
    [
        ("added", facts.added),
        ("changed", facts.changed),
        ("removed_since_base", facts.removed_since_base),
        ("total_ops", facts.total_ops),
    ]
}

impl Produce {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = ProduceOptions {
            seal: self.seal.options(&self.out, output),
            trust: self.trust.options(),
            gzip: self.gz,
            no_deletes: self.no_deletes,
            allow_mass_delete: self.allow_mass_delete,
        };
        let report = hotmem::sync::produce_delta(self.base, store(self.db)?, self.out, &options, control)
            .map_err(Failure::unskippable("Mend or delete the record."))?;
        output.warn(&report.warnings);
        let summary = Summary::new("delta-produce").with_counts(&counts(&report.facts));
        output.report(&report, [summary.with("path", report.path.display())])
    }
}

/// Apply a delta to the store that holds its base, all or nothing
#[derive(Args)]
#[command(after_help = "Example: hotmem delta apply --delta changes --db replica.db")]
pub(super) struct Apply {
    /// The delta: a folder, an archive or -
    #[arg(long, value_name = "PATH")]
    delta: PathBuf,
    /// The receiving store [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// Report what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// What to do with a row that this store has changed too [default: stop]
    #[arg(long, value_name = "CHOICE")]
    on_conflict: Option<Choice>,
    /// Delete more than half of the base, also if the delta was produced without this flag
    #[arg(long)]
    allow_mass_delete: bool,
    /// Also write the memories that the store has forgotten
    #[arg(long)]
    revive: bool,
    /// Take a delta that is older than the last one applied
    #[arg(long)]
    allow_older: bool,
    /// Go on without finding all of the base in the store
    #[arg(long)]
    assume_base: bool,
    /// Compare every row with the source, also in a large store
    #[arg(long)]
    full_check: bool,
    /// Recompute the delta's wrong content hashes from the text
    #[arg(long)]
    rehash: bool,
    #[command(flatten)]
    embedder: Embedder,
    #[command(flatten)]
    trust: TrustFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// Keep this store's row
    Keep,
    /// Take the source's row
    Replace,
}

fn is_conflict(reason: Reason) -> bool {
    matches!(reason, Reason::StateDivergence | Reason::IdReuse | Reason::IdentityConflict | Reason::MissingBaseImage)
}

/// The line that HotMem 0.2.6 prints for a conflict.
fn conflict_line(finding: &Finding) -> String {
    let [id, op, expected, actual] =
        [&finding.id, &finding.op, &finding.expected, &finding.actual].map(|value| value.as_deref().unwrap_or("None"));
    let (reason, remedy) = (finding.reason, finding.reason.remedy());
    Inert(format!("conflict {reason}: record={id} op={op} expected={expected} actual={actual} recovery={remedy}"))
        .to_string()
}

/// Says how each conflict was settled, where a plain warning would ask the user to settle it.
fn warn(warnings: &Findings, choice: Option<Choice>, output: &Output) {
    let (settled, others): (Vec<_>, Vec<_>) = warnings.named().iter().partition(|warning| is_conflict(warning.reason));
    if settled.is_empty() {
        return output.warn(warnings);
    }
    let label = |conflict: &Finding| match choice {
        Some(Choice::Replace) if conflict.reason != Reason::MissingBaseImage => "Replaced",
        _ => "Kept",
    };
    output.note(&Vec::from_iter(settled.iter().map(|conflict| format!("{}: {}", label(conflict), Inert(conflict)))));
    output.warn(&others.into_iter().cloned().collect());
}

impl Apply {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let options = ApplyOptions {
            dry_run: self.dry_run,
            on_conflict: self.on_conflict.map(|choice| match choice {
                Choice::Keep => Settle::Keep,
                Choice::Replace => Settle::Replace,
            }),
            allow_mass_delete: self.allow_mass_delete,
            revive: self.revive,
            allow_older: self.allow_older,
            assume_base: self.assume_base,
            full_check: self.full_check,
            rehash: self.rehash,
            rebuild_foreign_embeddings: self.embedder.is_given()?,
            trust: self.trust.options(),
        };
        let report = hotmem::sync::apply_delta(self.delta, store(self.db)?, &options, control)
            .inspect_err(|error| {
                if is_conflict(error.reason()) || error.reason() == Reason::BaseMissing {
                    output.note(&Vec::from_iter(error.findings().named().iter().map(conflict_line)));
                }
            })
            .map_err(Failure::unskippable("Mend the record at the source, and produce the delta again."))?;
        warn(&report.warnings, self.on_conflict, output);
        let always = [
            ("applied", report.applied),
            ("skipped", report.skipped),
            ("conflicts", report.conflicts),
            ("embedding_reused", report.embedding_reused),
            ("embedding_rebuilt", report.embedding_rebuilt),
            ("embedding_missing", report.embedding_missing),
            ("embedding_failed", report.embedding_failed),
        ];
        let summary = Summary::new("delta-apply").with_counts(&always);
        let summary = summary.with_any(&[
            ("deleted", report.deleted),
            ("undone", report.undone),
            ("forgotten", report.forgotten),
        ]);
        let summary = if report.in_step { summary } else { summary.with_flag("in_step", false) };
        let summary = if report.dry_run { summary.with_flag("dry_run", true) } else { summary };
        output.report(&report, [summary.with_signature(&report.signature)])
    }
}
