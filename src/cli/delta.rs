//! `delta produce` and `delta apply`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use hotmem::sync::{ApplyOptions, DeltaFacts, ProduceOptions, Settle};
use hotmem::{Control, Finding, Findings, Reason};

use super::embed::EmbedderFlags;
use super::output::{Escaped, Failure, Output, Summary};
use super::project::store;
use super::sealing::{SealFlags, TrustFlags};

commands! { #[command(subcommand)] Delta }

/// Keep a second store in step: send it what has changed since a snapshot
#[derive(Subcommand)]
pub(super) enum Delta {
    Produce(Produce),
    Apply(Apply),
}

impl Delta {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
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
    #[command(flatten)]
    options: ProduceOptions,
    #[command(flatten)]
    seal: SealFlags,
    #[command(flatten)]
    trust: TrustFlags,
}

impl Summary {
    /// The counts of a delta, under the keys of HotMem 0.2.6.
    pub(super) fn with_delta(self, facts: Option<&DeltaFacts>) -> Self {
        let Some(facts) = facts else { return self };
        self.with_counts(&[
            ("added", facts.added),
            ("changed", facts.changed),
            ("removed_since_base", facts.removed_since_base),
            ("total_ops", facts.total_ops),
        ])
    }
}

impl Produce {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (seal, trust) = (self.seal.options(&self.out, output), self.trust.options());
        let options = ProduceOptions { seal, trust, ..self.options };
        let report = hotmem::sync::produce_delta(self.base, store(self.db)?, self.out, &options, control)?;
        output.warn(&report.warnings);
        let summary = Summary::new("delta-produce").with_delta(Some(&report.facts));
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
    #[command(flatten)]
    options: ApplyOptions,
    #[command(flatten)]
    embedder: EmbedderFlags,
    #[command(flatten)]
    trust: TrustFlags,
}

fn is_conflict(reason: Reason) -> bool {
    matches!(reason, Reason::StateDivergence | Reason::IdReuse | Reason::IdentityConflict | Reason::MissingBaseImage)
}

/// The line that HotMem 0.2.6 prints for a conflict.
fn conflict_line(finding: &Finding) -> String {
    let [id, op, expected, actual] =
        [&finding.id, &finding.op, &finding.expected, &finding.actual].map(|value| value.as_deref().unwrap_or("None"));
    let (reason, remedy) = (finding.reason, finding.reason.remedy());
    Escaped(format!("conflict {reason}: record={id} op={op} expected={expected} actual={actual} recovery={remedy}"))
        .to_string()
}

/// Says how each conflict was resolved, where a plain warning would ask the user to resolve it.
fn warn(warnings: &Findings, choice: Option<Settle>, output: &Output) {
    let (resolved, others): (Vec<_>, Vec<_>) = warnings.named().iter().partition(|warning| is_conflict(warning.reason));
    if resolved.is_empty() {
        return output.warn(warnings);
    }
    let label = |conflict: &Finding| match choice {
        Some(Settle::Replace) if conflict.reason != Reason::MissingBaseImage => "Replaced",
        _ => "Kept",
    };
    output.note(&Vec::from_iter(resolved.iter().map(|conflict| format!("{}: {}", label(conflict), Escaped(conflict)))));
    output.warn(&others.into_iter().cloned().collect());
}

impl Apply {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (embedder, trust, db) = (self.embedder.prepare(control)?, self.trust.options(), store(self.db)?);
        let options = ApplyOptions { rebuild_foreign_embeddings: embedder.rebuilds_foreign, trust, ..self.options };
        let report = hotmem::sync::apply_delta(self.delta, &db, &options, control).inspect_err(|error| {
            if is_conflict(error.reason()) || error.reason() == Reason::BaseMissing {
                output.note(&Vec::from_iter(error.findings().named().iter().map(conflict_line)));
            }
        })?;
        if !report.dry_run {
            embedder.give_to(&db, control)?;
        }
        warn(&report.warnings, options.on_conflict, output);
        let always = [
            ("applied", report.applied),
            ("skipped", report.skipped),
            ("conflicts", report.conflicts),
            ("embedding_reused", report.embedding_reused),
            ("embedding_rebuilt", report.embedding_rebuilt),
            ("embedding_missing", report.embedding_missing),
            ("embedding_failed", report.embedding_failed),
        ];
        let summary = Summary::new("delta-apply").with_counts(&always).with_any(&[
            ("deleted", report.deleted),
            ("undone", report.undone),
            ("forgotten", report.forgotten),
        ]);
        let summary = if report.in_step { summary } else { summary.with_flag("in_step", false) };
        output.report(&report, [summary.with_dry_run(report.dry_run).with_signature(&report.signature)])
    }
}
