//! `handoff prepare`, `verify`, `inspect`, `adopt` and `hydrate`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use hotmem::Control;
use hotmem::handoffs::{HandoffInspectReport, HandoffSummary, PrepareOptions};
use indicatif::HumanBytes;

use super::embed::EmbedderFlags;
use super::output::{Escaped, Failure, Output, Summary};
use super::project::{Picked, choosing, current_project, report_save, store};
use super::sealing::{SealFlags, TrustFlags};

commands! { #[command(subcommand)] Handoff }

/// Hand an agent's session to the next agent, with evidence and without secrets
#[derive(Subcommand)]
pub(super) enum Handoff {
    Prepare(Prepare),
    Verify(Verify),
    Inspect(Inspect),
    Export(Export),
    Adopt(Adopt),
    Hydrate(Hydrate),
}

/// Write a handoff from a coding agent's session, or from a codex-export-v1
#[derive(Args)]
#[command(after_help = "Example: hotmem handoff prepare --source SESSION.jsonl --out handoff --consent \"I agree\"")]
pub(super) struct Prepare {
    /// A session's file, or a folder that holds sessions (see hotmem sessions)
    #[arg(long, value_name = "PATH")]
    source: PathBuf,
    /// Where to write: a folder, a .tar, .tar.gz or .tar.age file, or - for a .tar on stdout
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    #[command(flatten)]
    options: PrepareOptions,
    #[command(flatten)]
    seal: SealFlags,
}

#[derive(Args)]
struct Package {
    /// The handoff: a folder, a .tar, .tar.gz or .tar.age file, or - for stdin
    #[arg(value_name = "PACKAGE")]
    path: PathBuf,
    #[command(flatten)]
    trust: TrustFlags,
}

/// Check a handoff's files, entries, memories and ids, and scan it for secrets
#[derive(Args)]
#[command(after_help = "Example: hotmem handoff verify handoff")]
pub(super) struct Verify {
    #[command(flatten)]
    package: Package,
}

/// Verify a handoff, and show its brief with any drift of the repository
#[derive(Args)]
#[command(after_help = "Example: hotmem handoff inspect handoff --brief")]
pub(super) struct Inspect {
    #[command(flatten)]
    package: Package,
    /// Print the brief alone, to give to an agent
    #[arg(long)]
    brief: bool,
    /// A folder of the repository to compare with
    #[arg(long, value_name = "DIR", default_value = ".")]
    project: PathBuf,
}

/// Write one of this project's tasks as a handoff, with what all its sessions have done
#[derive(Args)]
#[command(after_help = "Example: hotmem handoff export --out task.tar.gz")]
pub(super) struct Export {
    /// The task, by its id, its name or words of its goal [default: the task of this branch]
    #[arg(long, value_name = "TASK")]
    task: Option<String>,
    /// Where to write: a folder, a .tar, .tar.gz or .tar.age file, or - for a .tar on stdout
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    #[command(flatten)]
    seal: SealFlags,
}

impl Export {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (project, seal) = (current_project()?, self.seal.options(&self.out, output));
        let export =
            |picked: Picked| project.export(picked.task.or(self.task.clone()).as_deref(), &self.out, &seal, control);
        report_save("handoff export", &choosing(output, export)?, output)
    }
}

/// Verify a handoff, and make it this project's task on this branch
#[derive(Args)]
#[command(after_help = "Example: hotmem handoff adopt handoff.tar.gz")]
pub(super) struct Adopt {
    #[command(flatten)]
    package: Package,
    /// A name for the task
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
}

/// Store a handoff's brief and memories, once and all or nothing
#[derive(Args)]
#[command(after_help = "Example: hotmem handoff hydrate handoff --db brain.db")]
pub(super) struct Hydrate {
    #[command(flatten)]
    package: Package,
    /// The store, which is created if need be [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    #[command(flatten)]
    embedder: EmbedderFlags,
}

fn short(id: &str) -> &str {
    id.get(..12).unwrap_or(id)
}

fn described(label: &str, handoff: &HandoffSummary) -> Summary {
    Summary::new(label)
        .with("handoff_id", &handoff.handoff_id)
        .with("package_id", short(&handoff.package_id))
        .with("mode", handoff.mode)
        .with_counts(&[("entries", handoff.entries), ("memories", handoff.memories)])
        .with_counts(&[("omissions", handoff.omissions), ("redactions", handoff.redactions)])
}

impl Handoff {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        match self {
            Handoff::Export(command) => command.run(control, output),
            Handoff::Prepare(command) => command.run(control, output),
            Handoff::Inspect(command) => command.run(control, output),
            Handoff::Hydrate(command) => command.run(control, output),
            Handoff::Adopt(Adopt { package, name }) => {
                let report =
                    current_project()?.adopt(package.path, name.as_deref(), &package.trust.options(), control)?;
                report_save("handoff-adopt", &report, output)
            }
            Handoff::Verify(Verify { package }) => {
                let report = hotmem::handoffs::verify_handoff(package.path, &package.trust.options(), control)
                    .map_err(Failure::invalid("handoff-verify"))?;
                output.warn(&report.warnings);
                let summary = Summary::new("handoff-verify")
                    .with("package_id", short(&report.summary.package_id))
                    .with("mode", report.summary.mode)
                    .with_counts(&[("entries", report.summary.entries), ("memories", report.summary.memories)]);
                output.report(&report, [summary.with_flag("valid", true).with_signature(&report.signature)])
            }
        }
    }
}

impl Prepare {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let mut options = self.options;
        options.seal = self.seal.options(&self.out, output);
        let report = hotmem::handoffs::prepare_handoff(self.source, self.out, &options, control)?;
        output.warn(&report.warnings);
        let summary = described("handoff-prepare", &report.summary).with("path", report.summary.path.display());
        output.report(&report, [summary.with("total_ms", report.total_ms)])
    }
}

impl Inspect {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let Package { path, trust } = self.package;
        let report = hotmem::handoffs::inspect_handoff(path, Some(&self.project), &trust.options(), control)
            .map_err(Failure::invalid("handoff-inspect"))?;
        output.warn(&report.verified.warnings);
        let brief = report.brief.as_deref().unwrap_or("This handoff has no brief.");
        let lines = brief.lines().map(|line| Escaped(line).to_string());
        if self.brief {
            return output.report(&report, lines);
        }
        let summary = described("handoff-inspect", &report.verified.summary)
            .with("recoverable", report.manifest["coverage"]["recoverable_count"].as_u64().unwrap_or(0))
            .with("source_adapter", report.manifest["source"]["adapter"].as_str().unwrap_or_default())
            .with_flag("valid", true)
            .with_signature(&report.verified.signature);
        output.report(&report, [summary.to_string(), sizes(&report), String::new()].into_iter().chain(lines))
    }
}

fn sizes(report: &HandoffInspectReport) -> String {
    let brief = report.brief.as_ref().map_or(0, String::len) as u64;
    match report.manifest["source"]["transcript_bytes"].as_u64() {
        Some(transcript) => {
            format!("The brief is {}, and the transcript was {}.", HumanBytes(brief), HumanBytes(transcript))
        }
        None => format!("The brief is {}.", HumanBytes(brief)),
    }
}

impl Hydrate {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (Package { path, trust }, db) = (self.package, store(self.db)?);
        let embedder = self.embedder.prepare(control)?;
        let report =
            hotmem::handoffs::hydrate_handoff(path, &db, embedder.rebuilds_foreign, &trust.options(), control)?;
        embedder.give_to(&db, control)?;
        output.warn(&report.warnings);
        let summary = Summary::new("handoff-hydrate")
            .with("handoff_id", &report.handoff_id)
            .with("package_id", short(&report.package_id))
            .with_counts(&[("loaded", report.loaded), ("skipped", report.skipped), ("invalid", report.invalid)])
            .with_any(&[("forgotten", report.forgotten)])
            .with_flag("already_applied", report.already_applied)
            .with("brief", report.brief.as_deref().unwrap_or("None"))
            .with_counts(&[
                ("embedding_reused", report.embedding_reused),
                ("embedding_rebuilt", report.embedding_rebuilt),
                ("embedding_missing", report.embedding_missing),
                ("embedding_failed", report.embedding_failed),
            ]);
        output.report(&report, [summary.with_signature(&report.signature)])
    }
}
