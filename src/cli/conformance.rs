//! `conformance`: grades a package, an exporter or a verifier against the specification.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use hotmem::conformance::{self, CheckOptions, Filter, ReaderOptions, Report, Status, SuiteOptions, Verdict};
use hotmem::{Control, Reason};
use serde_json::json;
use serde_json::value::RawValue;

use super::output::{Escaped, Failure, Output, Summary};
use super::sealing::TrustFlags;

commands! { #[command(subcommand)] Conformance }

/// How many findings of a case, and how many lines of its command's output, the text shows.
const SHOWN: usize = 8;

/// Test a package, an exporter or a verifier against the specification
#[derive(Subcommand)]
pub(super) enum Conformance {
    /// Grade one package rule by rule, and list every finding with its fix
    #[command(after_help = "Example: hotmem conformance check backup")]
    Check {
        /// The package: a folder, a .tar, .tar.gz or .tar.age file, or - for stdin
        package: PathBuf,
        /// Fail on warnings too
        #[arg(long)]
        strict: bool,
        /// Fail if the check takes longer
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        timeout: Option<Duration>,
        #[command(flatten)]
        reporting: Reporting,
        #[command(flatten)]
        trust: TrustFlags,
    },
    /// Test an exporter: it reads the JSONL file {input}, and makes a package at {output}
    #[command(after_help = "Example: hotmem conformance exporter -- python3 export.py {input} {output}")]
    Exporter(Suite),
    /// Test a verifier: it exits with 0 to accept {package}, and with 1 to refuse it
    #[command(after_help = "Example: hotmem conformance reader -- hotmem verify {package}")]
    Reader {
        #[command(flatten)]
        reader: ReaderOptions,
        #[command(flatten)]
        suite: Suite,
    },
    /// List the cases of both suites
    #[command(after_help = "Example: hotmem conformance cases")]
    Cases(Filter),
    /// Print a JSON Schema, or the names of all
    #[command(after_help = "Example: hotmem conformance schema interchange-v1-manifest")]
    Schema {
        /// Which schema
        name: Option<String>,
    },
}

#[derive(Args)]
pub(super) struct Reporting {
    #[command(flatten)]
    filter: Filter,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Suite {
    #[command(flatten)]
    reporting: Reporting,
    /// Stop the command, and fail the case, after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "30")]
    timeout: Duration,
    /// Run this many cases at once
    #[arg(long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Keep the files of failing cases in this folder
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// The command and its arguments. Without placeholders, the paths are added at the end
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("give a number of seconds above 0")
}

impl Conformance {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        match self {
            Self::Check { package, strict, timeout, reporting, trust } => reporting.run("check", output, |filter| {
                conformance::check(package, &CheckOptions { strict, filter, timeout, trust: trust.options() }, control)
            }),
            Self::Exporter(suite) => {
                suite.run("exporter", output, |command, options| conformance::test_exporter(command, options, control))
            }
            Self::Reader { reader, suite } => suite
                .run("reader", output, |command, options| conformance::test_reader(command, &reader, options, control)),
            Self::Cases(filter) => {
                let cases = filter.cases([conformance::reader_cases(), conformance::exporter_cases()].concat())?;
                output.report(
                    &cases,
                    cases.iter().map(|case| format!("{}\t{}\t{}", case.name, case.rule, case.description)),
                )
            }
            Self::Schema { name } => print_schema(name.as_deref(), output),
        }
    }
}

fn print_schema(name: Option<&str>, output: &Output) -> Result<(), Failure> {
    let names = Vec::from_iter(conformance::schema_names());
    let Some(name) = name else { return output.report(&json!({"schemas": names}), &names) };
    match conformance::schema(name).and_then(|text| serde_json::from_str::<&RawValue>(text).ok()) {
        Some(schema) => output.report(&schema, [schema]),
        None => Err(Failure::new(Reason::Usage, format!("there is no schema {name:?}, only {}", names.join(", ")))),
    }
}

impl Suite {
    fn run(
        self,
        suite: &'static str,
        output: &Output,
        test: impl FnOnce(&[OsString], &SuiteOptions) -> hotmem::Result<Report>,
    ) -> Result<(), Failure> {
        let Self { reporting, timeout, jobs, keep, command } = self;
        reporting.run(suite, output, |filter| test(&command, &SuiteOptions { filter, timeout, jobs: jobs.get(), keep }))
    }
}

impl Reporting {
    fn run(
        self,
        suite: &'static str,
        output: &Output,
        test: impl FnOnce(Filter) -> hotmem::Result<Report>,
    ) -> Result<(), Failure> {
        let write_junit = |report: &Report| self.junit.as_deref().map_or(Ok(()), |path| report.write_junit(path));
        // This shows that the path can be written, and leaves no earlier result there if we are killed.
        write_junit(&Report::unfinished(suite, &hotmem::Error::Interrupted))?;
        let report = match test(self.filter) {
            Ok(report) => write_junit(&report).map(|()| report),
            Err(error) => write_junit(&Report::unfinished(suite, &error)).and(Err(error)),
        }?;

        // A check shows every rule, and a suite only the cases that did not pass.
        let is_check = report.suite == "check";
        let shown = report.results.iter().filter(|verdict| is_check || verdict.status != Status::Passed);
        let lines = shown.flat_map(|verdict| describe(verdict, is_check));
        let summary = Summary::new(&format!("conformance-{}", report.suite))
            .with("passed", report.passed)
            .with("failed", report.failed)
            .with_any(&[("warned", report.warned as u64), ("skipped", report.skipped as u64)]);
        output.report(&report, lines.chain([summary.to_string()]).map(Escaped))?;
        if report.failed == 0 { Ok(()) } else { Err(Failure::reported()) }
    }
}

fn describe(verdict: &Verdict, is_check: bool) -> Vec<String> {
    let Verdict { name, description, status, note, output, .. } = verdict;
    let label = match status {
        Status::Passed => "pass",
        Status::Warned => "WARN",
        Status::Failed => "FAIL",
        Status::Skipped => return vec![format!("skip  {name:7} {}", note.as_deref().unwrap_or_default())],
    };
    let printed = Vec::from_iter(output.lines());
    let printed = printed[printed.len().saturating_sub(SHOWN)..].iter().map(|line| format!("| {line}"));
    let details = verdict.details(if is_check { usize::MAX } else { SHOWN }).into_iter().chain(printed);
    [format!("{label}  {name:7} {description}")]
        .into_iter()
        .chain(details.map(|line| format!("      {line}")))
        .collect()
}
