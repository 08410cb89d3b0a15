//! Writes reports to stdout and diagnostics to stderr, as text or JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write as _};
use std::io::{self, IsTerminal, Write as _};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hotmem::{Finding, Findings, Reason};
use serde::Serialize;
use serde_json::json;

use super::progress::Progress;

/// How many findings of one reason the text shows. `--json` has the rest.
const SHOWN: usize = 20;

/// Why a command failed.
pub(super) struct Failure {
    findings: Findings,
    /// The label of a command whose summary says `valid`.
    verdict_of: Option<&'static str>,
    /// In place of the usual one.
    remedy: Option<&'static str>,
}

impl Failure {
    pub(super) fn invalid(command: &'static str) -> impl Fn(hotmem::Error) -> Self {
        move |error| Self { findings: error.findings(), verdict_of: Some(command), remedy: None }
    }

    /// For a command that cannot go on without a record.
    pub(super) fn unskippable(remedy: &'static str) -> impl Fn(hotmem::Error) -> Self {
        move |error| Self {
            remedy: error.reason().remedy().contains("--skip-invalid").then_some(remedy),
            ..error.into()
        }
    }

    /// The command's own report has said what failed.
    pub(super) fn reported() -> Self {
        Self { findings: Findings::default(), verdict_of: None, remedy: None }
    }

    pub(super) fn new(reason: Reason, message: impl Into<String>) -> Self {
        hotmem::Error::from(Finding::new(reason, message)).into()
    }
}

impl From<hotmem::Error> for Failure {
    fn from(error: hotmem::Error) -> Self {
        Self { findings: error.findings(), verdict_of: None, remedy: None }
    }
}

/// Untrusted text on one line, with nothing that a terminal would obey.
pub(super) struct Inert<T>(pub(super) T);

impl<T: Display> Display for Inert<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reorders_text = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        self.0.to_string().chars().try_for_each(|character| match character.is_control() || reorders_text(character) {
            true => write!(f, "{}", character.escape_default()),
            false => f.write_char(character),
        })
    }
}

/// The line `label: key=value, key=value`.
pub(super) struct Summary(String);

impl Summary {
    pub(super) fn new(label: &str) -> Self {
        Self(format!("{label}:"))
    }

    pub(super) fn with(self, key: &str, value: impl Display) -> Self {
        let comma = if self.0.contains('=') { "," } else { "" };
        Self(format!("{}{comma} {key}={}", self.0, Inert(value)))
    }

    pub(super) fn with_flag(self, key: &str, value: bool) -> Self {
        self.with(key, if value { "True" } else { "False" })
    }

    pub(super) fn with_counts(self, counts: &[(&str, u64)]) -> Self {
        counts.iter().fold(self, |line, (key, count)| line.with(key, count))
    }

    /// Adds the counts that are not 0.
    pub(super) fn with_any(self, counts: &[(&str, u64)]) -> Self {
        counts.iter().filter(|(_, count)| *count > 0).fold(self, |line, (key, count)| line.with(key, count))
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) struct Output {
    json: bool,
    progress: Arc<Progress>,
    is_stdout_taken: AtomicBool,
}

impl Output {
    pub(super) fn new(json: bool, progress: Arc<Progress>) -> Self {
        Self { json, progress, is_stdout_taken: AtomicBool::new(false) }
    }

    /// Sends reports to stderr, because stdout carries a package.
    pub(super) fn leave_stdout(&self) {
        self.is_stdout_taken.store(true, Ordering::Relaxed);
    }

    /// Prints a report: as JSON, or as the lines of `text`.
    pub(super) fn report<L: Display>(
        &self,
        value: &impl Serialize,
        text: impl IntoIterator<Item = L>,
    ) -> Result<(), Failure> {
        self.progress.clear();
        let mut stdout: io::BufWriter<Box<dyn io::Write>> =
            io::BufWriter::new(match self.is_stdout_taken.load(Ordering::Relaxed) {
                true => Box::new(io::stderr().lock()),
                false => Box::new(io::stdout().lock()),
            });
        let written = match self.json {
            true => serde_json::to_writer_pretty(&mut stdout, value)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(stdout)),
            false => text.into_iter().try_for_each(|line| writeln!(stdout, "{line}")),
        };
        match written.and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::new(Reason::Io, format!("cannot write to stdout: {error}")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn is_json(&self) -> bool {
        self.json
    }

    /// Lines for a person that are not the result.
    pub(super) fn note(&self, lines: &[String]) {
        if !self.json {
            self.progress.clear();
            to_stderr(&(lines.join("\n") + "\n"));
        }
    }

    /// Puts a question to the user. `None` if nobody is there to answer.
    pub(super) fn ask(&self, question: &str) -> Option<String> {
        if !self.can_ask() {
            return None;
        }
        self.progress.clear();
        to_stderr(question);
        Some(io::stdin().lines().next()?.ok()?.trim().to_owned())
    }

    pub(super) fn can_ask(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    pub(super) fn warn(&self, warnings: &Findings) {
        self.diagnose("Warning", warnings, SHOWN);
    }

    /// Warns also beside JSON, for a report that has no place for warnings.
    pub(super) fn warn_aside(&self, warnings: &Findings) {
        self.progress.clear();
        to_stderr(&describe("Warning", warnings, SHOWN));
    }

    /// Lists every record that was left out.
    pub(super) fn skipped(&self, skipped: &Findings) {
        self.diagnose("Skipped", skipped, usize::MAX);
    }

    fn diagnose(&self, label: &str, findings: &Findings, most: usize) {
        if !self.json {
            self.progress.clear();
            to_stderr(&describe(label, findings, most));
        }
    }

    pub(super) fn finish(&self, outcome: Result<(), Failure>) -> ExitCode {
        self.progress.clear();
        let Err(Failure { findings, verdict_of, remedy }) = outcome else { return ExitCode::SUCCESS };
        let Some(first) = findings.named().first() else { return ExitCode::FAILURE };
        let remedy = remedy.unwrap_or(first.reason.remedy());
        let mut value = json!({"error": first});
        value["error"]["message"] = json!(first.to_string());
        value["error"]["remedy"] = json!(remedy);
        value["error"]["findings"] = json!(findings);
        if verdict_of.is_some() {
            value["valid"] = json!(false);
        }
        let verdict =
            verdict_of.map(|label| Summary::new(label).with_flag("valid", false).with("reason", first.reason));
        // With stdout gone, stderr and the exit status still tell.
        let _ = self.report(&value, verdict);
        let mut text = format!("Error: {}\n", Inert(first));
        text +=
            &describe(" also", &findings, SHOWN).split_once('\n').map_or(String::new(), |(_, rest)| rest.to_owned());
        to_stderr(&format!("{text}{remedy}\n"));
        ExitCode::from(if first.reason == Reason::Usage { 2 } else { 1 })
    }
}

/// A line for each finding, up to `most` of each reason, and a count of the others.
fn describe(label: &str, findings: &Findings, most: usize) -> String {
    let (mut text, mut shown) = (String::new(), BTreeMap::<Reason, u64>::new());
    for finding in findings.named() {
        let count = shown.entry(finding.reason).or_default();
        if *count < most as u64 {
            *count += 1;
            text += &format!("{label}: {}\n", Inert(finding));
        }
    }
    for (reason, shown) in shown {
        match findings.count(reason) - shown {
            0 => {}
            more => text += &format!("{label}: {more} more with the reason {reason} (see --json)\n"),
        }
        // A conflict that is only a warning has been settled as the user asked.
        if label == "Warning" && reason != Reason::IdConflict {
            text += &format!("  {}\n", reason.remedy());
        }
    }
    text
}

fn to_stderr(text: &str) {
    // There is nowhere left to report that stderr is closed.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Prints help, the version or a usage error.
pub(super) fn usage_error(error: &clap::Error, json: bool) -> ExitCode {
    if json && error.use_stderr() {
        let message = error.to_string();
        let message = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        return Output::new(json, Arc::default()).finish(Err(Failure::new(Reason::Usage, message)));
    }
    let _ = error.print();
    ExitCode::from(if error.use_stderr() { 2 } else { 0 })
}
