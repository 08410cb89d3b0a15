//! Writes reports to stdout and diagnostics to stderr, as text or JSON.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write as _};
use std::io::{self, IsTerminal, Write as _};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hotmem::{Finding, Findings, Interface, Reason};
use serde::Serialize;

use super::progress::Progress;

/// How many findings of one reason the text shows. `--json` has the rest.
const SHOWN: u64 = 20;

/// Why a command failed.
pub(super) struct Failure {
    findings: Findings,
    /// The label of a command whose summary says `valid`.
    verdict_of: Option<&'static str>,
}

impl Failure {
    pub(super) fn invalid(command: &'static str) -> impl Fn(hotmem::Error) -> Self {
        move |error| Self { findings: error.findings(), verdict_of: Some(command) }
    }

    /// The command's own report has said what failed.
    pub(super) fn reported() -> Self {
        Self { findings: Findings::default(), verdict_of: None }
    }

    pub(super) fn new(reason: Reason, message: impl Into<String>) -> Self {
        hotmem::Error::from(Finding::new(reason, message)).into()
    }
}

impl From<hotmem::Error> for Failure {
    fn from(error: hotmem::Error) -> Self {
        Self { findings: error.findings(), verdict_of: None }
    }
}

/// What a failure prints under `--json`.
#[derive(Serialize)]
struct FailureReport<'a> {
    error: ErrorReport<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    valid: Option<bool>,
}

#[derive(Serialize)]
struct ErrorReport<'a> {
    #[serde(flatten)]
    first: Finding,
    remedy: &'a str,
    findings: &'a Findings,
}

/// Untrusted text on one line, with nothing that a terminal would obey.
pub(super) struct Escaped<T>(pub(super) T);

impl<T: Display> Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reorders_text = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        for character in self.0.to_string().chars() {
            if character.is_control() || reorders_text(character) {
                write!(f, "{}", character.escape_default())?;
            } else {
                f.write_char(character)?;
            }
        }
        Ok(())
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
        Self(format!("{}{comma} {key}={}", self.0, Escaped(value)))
    }

    pub(super) fn with_some(self, key: &str, value: Option<impl Display>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    pub(super) fn with_dry_run(self, dry_run: bool) -> Self {
        if dry_run { self.with_flag("dry_run", true) } else { self }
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
    /// The long flags of the command, which are all that a remedy may name.
    flags: Vec<String>,
}

impl Interface for Output {
    fn option(&self, name: &str) -> Option<String> {
        (name == "help" || self.flags.iter().any(|flag| flag == name)).then(|| format!("--{name}"))
    }

    fn command(&self, words: &str) -> Option<String> {
        Some(format!("hotmem {words}"))
    }
}

impl Output {
    pub(super) fn new(json: bool, progress: Arc<Progress>, flags: Vec<String>) -> Self {
        Self { json, progress, flags, is_stdout_taken: AtomicBool::new(false) }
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
        let is_taken = self.is_stdout_taken.load(Ordering::Relaxed);
        let stream: Box<dyn io::Write> =
            if is_taken { Box::new(io::stderr().lock()) } else { Box::new(io::stdout().lock()) };
        let mut stdout = io::BufWriter::new(stream);
        let written = if self.json {
            serde_json::to_writer_pretty(&mut stdout, value).map_err(io::Error::from).and_then(|()| writeln!(stdout))
        } else {
            text.into_iter().try_for_each(|line| writeln!(stdout, "{line}"))
        };
        match written.and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Failure::new(Reason::Io, format!("cannot write to stdout: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Prints a list. Its text is `lines`, or `if_empty`.
    pub(super) fn list(
        &self,
        items: &[impl Serialize],
        lines: impl Iterator<Item = String>,
        if_empty: &str,
    ) -> Result<(), Failure> {
        if items.is_empty() { self.report(&items, [if_empty]) } else { self.report(&items, lines) }
    }

    pub(super) fn is_json(&self) -> bool {
        self.json
    }

    /// Lines for a person that are not the result.
    pub(super) fn note(&self, lines: &[String]) {
        if !self.json {
            self.to_stderr(lines);
        }
    }

    fn to_stderr(&self, lines: &[String]) {
        self.progress.clear();
        let text = String::from_iter(lines.iter().flat_map(|line| [line, "\n"]));
        // There is nowhere left to report that stderr is closed.
        let _ = io::stderr().write_all(text.as_bytes());
    }

    /// Puts a question to the user. `None` if nobody is there to answer.
    pub(super) fn ask(&self, question: &str) -> Option<String> {
        if !self.can_ask() {
            return None;
        }
        self.progress.clear();
        io::stderr().write_all(question.as_bytes()).ok()?;
        Some(io::stdin().lines().next()?.ok()?.trim().to_owned())
    }

    pub(super) fn can_ask(&self) -> bool {
        !self.json && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    pub(super) fn warn(&self, warnings: &Findings) {
        if !self.json {
            self.warn_always(warnings);
        }
    }

    /// Warns also beside JSON, for a report that has no place for warnings.
    pub(super) fn warn_always(&self, warnings: &Findings) {
        // A conflict that is only a warning has been resolved as the user asked.
        let remedy = |reason: Reason| (reason != Reason::IdConflict).then(|| reason.remedy_for(self));
        self.to_stderr(&describe("Warning", warnings, SHOWN, remedy));
    }

    /// The JSON of a search is a bare list, so its warnings go beside it. That a store could have a model is only for people.
    pub(super) fn warn_of_search(&self, warnings: &Findings) {
        let shown = warnings.named().iter().filter(|warning| !self.is_json() || warning.reason != Reason::NoModel);
        self.warn_always(&shown.cloned().collect());
    }

    /// Lists what makes a command fail that has a report all the same.
    pub(super) fn problems(&self, problems: &Findings) {
        self.note(&describe("Error", problems, SHOWN, |reason| Some(reason.remedy_for(self))));
    }

    /// Lists every record that was left out.
    pub(super) fn skipped(&self, skipped: &Findings) {
        self.note(&describe("Skipped", skipped, u64::MAX, |_| None));
    }

    pub(super) fn finish(&self, outcome: Result<(), Failure>) -> ExitCode {
        self.progress.clear();
        let Err(Failure { findings, verdict_of }) = outcome else { return ExitCode::SUCCESS };
        let Some(first) = findings.named().first() else { return ExitCode::FAILURE };
        let remedy = first.reason.remedy_for(self);
        let mut error = ErrorReport { first: first.clone(), remedy: &remedy, findings: &findings };
        error.first.message = first.to_string();
        let verdict =
            verdict_of.map(|label| Summary::new(label).with_flag("valid", false).with("reason", first.reason));
        // With stdout gone, stderr and the exit status still tell.
        let _ = self.report(&FailureReport { error, valid: verdict_of.map(|_| false) }, verdict);
        let mut lines = vec![format!("Error: {}", Escaped(first))];
        lines.extend(describe(" also", &findings, SHOWN, |_| None).into_iter().skip(1));
        lines.push(remedy);
        self.to_stderr(&lines);
        ExitCode::from(if first.reason == Reason::Usage { 2 } else { 1 })
    }
}

/// A line for each finding, up to `most` of each reason. Then for each reason a count of the others, and its remedy.
fn describe(label: &str, findings: &Findings, most: u64, remedy: impl Fn(Reason) -> Option<String>) -> Vec<String> {
    let (mut lines, mut shown) = (Vec::new(), BTreeMap::<Reason, u64>::new());
    for finding in findings.named() {
        let count = shown.entry(finding.reason).or_default();
        if *count < most {
            *count += 1;
            lines.push(format!("{label}: {}", Escaped(finding)));
        }
    }
    for (reason, shown) in shown {
        let more = findings.count(reason) - shown;
        if more > 0 {
            lines.push(format!("{label}: {more} more with the reason {reason} (see --json)"));
        }
        if let Some(remedy) = remedy(reason) {
            lines.push(format!("  {remedy}"));
        }
    }
    lines
}

/// Prints help, the version or a usage error.
pub(super) fn usage_error(error: &clap::Error, json: bool) -> ExitCode {
    if json && error.use_stderr() {
        let message = error.to_string();
        let message = message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        return Output::new(json, Arc::default(), Vec::new()).finish(Err(Failure::new(Reason::Usage, message)));
    }
    let _ = error.print();
    ExitCode::from(if error.use_stderr() { 2 } else { 0 })
}
