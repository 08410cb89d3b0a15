//! The exporter suite: an exporter makes a package of each case's input, twice.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use parking_lot::Mutex;

use super::check::{examine_within, rule_of, timed_out};
use super::compare::{Line, compare};
use super::process::Template;
use super::suite;
use super::{Case, Problem, Report, SuiteOptions, exporter_cases};
use crate::format::examine::Depth;
use crate::format::{Format, Record, Sink};
use crate::io::Digest;
use crate::sealing::Trust;
use crate::{At, Control, Finding, Reason, Result};

/// Runs `command` on each case. It is to read the JSONL file `{input}`, and make a package at
/// `{output}` that is valid, canonical and repeatable, and holds the input's values.
pub fn test_exporter(command: &[OsString], options: &SuiteOptions, control: &Control) -> Result<Report> {
    let exporter = Exporter { template: Template::new(command, &["{input}", "{output}"])?, options, control };
    suite::run("exporter", exporter_cases(), options, control, |case, folder| {
        let mut last = exporter.export(case, &folder.join("first"))?;
        if last.problems.is_empty() {
            let first = std::mem::replace(&mut last, exporter.export(case, &folder.join("second"))?);
            if last.text.is_some() && last.text != first.text {
                last.problems.push(Problem::new("EXP-5", not_repeatable(&first.lines, &last.lines)));
            }
        }
        Ok(case.verdict(last.problems, &last.output))
    })
}

struct Exporter<'a> {
    template: Template,
    options: &'a SuiteOptions,
    control: &'a Control,
}

/// One run of the exporter.
#[derive(Default)]
struct Export {
    problems: Vec<Problem>,
    output: String,
    lines: Vec<Line>,
    /// The digest of the payload's text.
    text: Option<Digest>,
}

impl Exporter<'_> {
    fn export(&self, case: &Case, folder: &Path) -> Result<Export> {
        let (input, package) = (folder.join("input.jsonl"), folder.join("package"));
        fs::create_dir(folder).and_then(|()| fs::write(&input, case.file("input.jsonl"))).at(folder)?;
        let before = suite::contents(&input);
        let run = self.template.run(&[&input, &package], self.options.timeout, self.control)?;
        let mut export = Export { output: run.output, ..Export::default() };
        let failure = match run.code {
            Ok(0) if package.is_dir() => self.read(case, &package, &mut export)?,
            Ok(0) => Some(Finding::new(Reason::CommandFailed, "it exited with 0, but made no folder at {output}")),
            Ok(code) => Some(Finding::new(Reason::CommandFailed, format!("it exited with {code}"))),
            Err(why) => Some(*why),
        };
        export.problems.extend(failure.map(|finding| Problem::new("EXP-1", finding)));
        if suite::contents(&input) != before {
            export.problems.push(Problem::new("EXP-6", Finding::new(Reason::InputChanged, "it changed its input")));
        }
        Ok(export)
    }

    /// Checks the package and its values. Returns why it could not, if so.
    fn read(&self, case: &Case, package: &Path, export: &mut Export) -> Result<Option<Finding>> {
        let (lines, timeout) = (Collect::default(), self.options.timeout);
        let seen = match examine_within(package, &Trust::default(), &lines, timeout, &self.control.unobserved()) {
            Ok(Some(seen)) => seen,
            Ok(None) => return Ok(Some(timed_out(timeout))),
            Err(error) => return self.control.check().map(|()| Some(Finding::new(error.reason(), error.to_string()))),
        };
        if seen.format == Some(Format::Delta) {
            return Ok(Some(Finding::new(Reason::UnsupportedFormat, "it wrote a delta, and not a snapshot")));
        }
        (export.lines, export.text) = (lines.0.into_inner(), seen.text);
        for finding in seen.findings.named() {
            let mut finding = finding.clone();
            let inside =
                finding.file.take().and_then(|file| Some(Path::new(&file).strip_prefix(package).ok()?.to_owned()));
            finding.file = inside.map(|file| file.display().to_string()).filter(|file| !file.is_empty());
            export.problems.push(Problem::new(rule_of(&finding, &seen).map_or("EXP-1", |rule| &rule.id), finding));
        }
        // A record that was refused has its own finding, and would only be called missing here.
        let has_all = seen.depth == Depth::Records && seen.findings.count(Reason::ContentHashMismatch) == 0;
        export.problems.extend(compare(case.file("expected.jsonl"), &export.lines, has_all));
        Ok(None)
    }
}

fn not_repeatable(first: &[Line], second: &[Line]) -> Finding {
    let finding = Finding::new(Reason::NotRepeatable, "a second run on the same input wrote another payload");
    match first.iter().zip(second).find(|(a, b)| a.record != b.record) {
        Some((_, line)) => finding.at_line(line.number).about(line.record.id()),
        None => finding,
    }
}

/// Keeps every record.
#[derive(Default)]
struct Collect(Mutex<Vec<Line>>);

impl Sink for Collect {
    type Batch = Vec<Line>;

    fn stage(&self, batch: &mut Vec<Line>, number: u64, record: &mut Record<'_>) -> Result<()> {
        batch.push(Line { number, record: record.clone().into_owned() });
        Ok(())
    }

    fn commit(&self, batch: &mut Vec<Line>) -> Result<()> {
        self.0.lock().append(batch);
        Ok(())
    }
}
