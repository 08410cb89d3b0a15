//! What a runner found.

use std::fmt;

use serde::Serialize;

use super::spec;
use crate::Finding;

/// How a case or a rule came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Nothing was found.
    Passed,
    /// The package breaks a SHOULD.
    Warned,
    /// The package breaks a MUST, or the command got the case wrong.
    Failed,
    /// It could not be tested.
    Skipped,
}

/// A finding, with the rule that it breaks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The rule's number.
    pub rule: String,
    /// What is wrong, and where.
    #[serde(flatten)]
    pub finding: Finding,
    /// How to fix it.
    pub fix: String,
}

impl Problem {
    pub(super) fn new(rule: &str, finding: Finding) -> Self {
        let own_fix =
            spec::rule(rule).filter(|rule| rule.reason == Some(finding.reason)).and_then(|r| r.fix.as_deref());
        Self { rule: rule.to_owned(), fix: own_fix.unwrap_or(finding.reason.remedy()).to_owned(), finding }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.rule, self.finding.reason, self.finding)
    }
}

/// The outcome of one case, or of one rule for a package.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// The case's name, or the rule's number.
    pub name: String,
    /// The rule that was tested.
    pub rule: String,
    /// What the case is about, or what the rule says.
    pub description: String,
    /// How it came out.
    pub status: Status,
    /// What was found.
    pub findings: Vec<Problem>,
    /// Why it was skipped, how many findings are not listed, or where its files were kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The end of what a failing command printed. It is untrusted.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// How long a case took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl Verdict {
    /// Passed or failed, by its findings.
    pub(super) fn new(name: &str, rule: &str, description: &str, findings: Vec<Problem>) -> Self {
        let status = if findings.is_empty() { Status::Passed } else { Status::Failed };
        let [name, rule, description] = [name, rule, description].map(str::to_owned);
        Self { name, rule, description, status, findings, note: None, output: String::new(), seconds: None }
    }

    pub(super) fn skipped(self, why: &str) -> Self {
        Self { status: Status::Skipped, note: Some(why.to_owned()), ..self }
    }

    /// A line for each of the first `most` findings, with each fix after the last that it applies to.
    pub fn details(&self, most: usize) -> Vec<String> {
        let (shown, others) = self.findings.split_at(most.min(self.findings.len()));
        let mut lines = Vec::new();
        for alike in shown.chunk_by(|a, b| a.fix == b.fix) {
            lines.extend(alike.iter().map(Problem::to_string));
            lines.push(format!("Fix: {}", alike[0].fix));
        }
        if !others.is_empty() {
            lines.push(format!("{} more findings (see --json)", others.len()));
        }
        lines.extend(self.note.clone());
        lines
    }
}

/// The outcome of a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// `check`, `reader` or `exporter`.
    pub suite: &'static str,
    /// How many results passed.
    pub passed: usize,
    /// How many failed.
    pub failed: usize,
    /// How many have only warnings.
    pub warned: usize,
    /// How many could not be tested.
    pub skipped: usize,
    /// Each case or rule that the filter took.
    pub results: Vec<Verdict>,
}

impl Report {
    /// The report of a run that did not get to its end, with one failure that says why.
    pub fn unfinished(suite: &'static str, why: &crate::Error) -> Self {
        let problems = why.findings().named().iter().map(|finding| Problem::new("run", finding.clone())).collect();
        Self::new(suite, vec![Verdict::new("run", "run", "The test runs to its end.", problems)])
    }

    pub(super) fn new(suite: &'static str, results: Vec<Verdict>) -> Self {
        let [passed, failed, warned, skipped] = [Status::Passed, Status::Failed, Status::Warned, Status::Skipped]
            .map(|status| results.iter().filter(|verdict| verdict.status == status).count());
        Self { suite, passed, failed, warned, skipped, results }
    }
}
