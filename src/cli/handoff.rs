//! `handoff prepare`, `verify`, `inspect` and `hydrate`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use hotmem::Control;
use hotmem::handoffs::{HandoffInspectReport, HandoffMode, HandoffSummary, PrepareOptions};
use indicatif::HumanBytes;

use super::backup::Embedder;
use super::output::{Failure, Inert, Output, Summary};
use super::project::store;
use super::sealing::{SealFlags, TrustFlags};

/// Hand an agent's session to the next agent, with evidence and without secrets
#[derive(Subcommand)]
pub(super) enum Handoff {
    Prepare(Prepare),
    /// Check a handoff's files, entries, memories and ids, and scan it for secrets
    #[command(after_help = "Example: hotmem handoff verify handoff")]
    Verify {
        /// The handoff: a folder, a .tar, .tar.gz or .tar.age file, or - for stdin
        package: PathBuf,
        #[command(flatten)]
        trust: TrustFlags,
    },
    Inspect(Inspect),
    Hydrate(Hydrate),
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// The goal and the end of the session
    Resume,
    /// Every entry
    Archive,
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
    /// Your statement that this session may be captured
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    consent: String,
    /// How much of the session to carry
    #[arg(long, default_value = "resume", ignore_case = true)]
    mode: Mode,
    /// The session's id, or its start, where the source holds several
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The name of this thread of work [default: the project's folder name]
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
    /// Where the project is, if not where the transcript says
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    #[command(flatten)]
    seal: SealFlags,
}

/// Verify a handoff, and show its brief with any drift of the repository
#[derive(Args)]
#[command(after_help = "Example: hotmem handoff inspect handoff --brief")]
pub(super) struct Inspect {
    /// The handoff: a folder, a .tar, .tar.gz or .tar.age file, or - for stdin
    package: PathBuf,
    /// Print the brief alone, to give to an agent
    #[arg(long)]
    brief: bool,
    /// A folder of the repository to compare with
    #[arg(long, value_name = "DIR", default_value = ".")]
    project: PathBuf,
    #[command(flatten)]
    trust: TrustFlags,
}

/// Store a handoff's brief and memories, once and all or nothing
#[derive(Args)]
#[command(after_help = "Example: hotmem handoff hydrate handoff --db brain.db")]
pub(super) struct Hydrate {
    /// The handoff: a folder, a .tar, .tar.gz or .tar.age file, or - for stdin
    package: PathBuf,
    /// The store, which is created if need be [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    #[command(flatten)]
    embedder: Embedder,
    #[command(flatten)]
    trust: TrustFlags,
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
    pub(super) fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        match self {
            Handoff::Prepare(command) => command.run(control, output),
            Handoff::Inspect(command) => command.run(control, output),
            Handoff::Hydrate(command) => command.run(control, output),
            Handoff::Verify { package, trust } => {
                let report = hotmem::handoffs::verify_handoff(package, &trust.options(), control)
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
        let mut options = PrepareOptions::new(self.consent);
        options.seal = self.seal.options(&self.out, output);
        (options.session, options.label, options.project) = (self.session, self.label, self.project);
        if let Mode::Archive = self.mode {
            options.mode = HandoffMode::Archive;
        }
        let report = hotmem::handoffs::prepare_handoff(self.source, self.out, &options, control)?;
        output.warn(&report.warnings);
        let summary = described("handoff-prepare", &report.summary).with("path", report.summary.path.display());
        output.report(&report, [summary.with("total_ms", report.total_ms)])
    }
}

impl Inspect {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let report =
            hotmem::handoffs::inspect_handoff(self.package, Some(&self.project), &self.trust.options(), control)
                .map_err(Failure::invalid("handoff-inspect"))?;
        output.warn(&report.verified.warnings);
        let brief = report.brief.as_deref().unwrap_or("This handoff has no brief.");
        let lines = brief.lines().map(|line| Inert(line).to_string());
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
        let report = hotmem::handoffs::hydrate_handoff(
            self.package,
            store(self.db)?,
            self.embedder.is_given()?,
            &self.trust.options(),
            control,
        )?;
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
