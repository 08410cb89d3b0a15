//! Grades one package, rule by rule.

use std::fs;
use std::path::Path;
use std::time::Duration;

use super::{Filter, Level, Problem, Report, Rule, Status, Verdict, rules};
use crate::format::examine::{Depth, Examination, examine};
use crate::format::{Discard, Format, Sink};
use crate::sealing::Trust;
use crate::{At, Control, Error, Finding, Reason, Result};

/// The formats of the pages on how a package travels.
const CONTAINERS: [&str; 3] = ["archive-v1", "signed-v1", "encrypted-v1"];

/// Options of [`check`].
#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    /// Count a broken SHOULD as a failure.
    pub strict: bool,
    /// Which rules to report.
    pub filter: Filter,
    /// How long the check may take.
    pub timeout: Option<Duration>,
    /// Whose signature to demand, and what to decrypt with.
    pub trust: Trust,
}

/// Checks a package against every rule for its format, and lists all that it finds.
pub fn check(package: impl AsRef<Path>, options: &CheckOptions, control: &Control) -> Result<Report> {
    let path = package.as_ref();
    if !(options.trust.stdin && path == Path::new("-")) {
        fs::metadata(path).at(path)?;
    }
    if path.extension().is_some_and(|extension| extension == "jsonl") {
        let message = "this is a JSONL file, and a package is a folder or an archive";
        return Err(Error::refuse(Reason::MissingManifest, path, message));
    }
    let about_packages = rules().iter().filter(|rule| rule.reason.is_some()).collect();
    let mut wanted = options.filter.select(about_packages, |rule: &&Rule| (&rule.id, &rule.id, rule.addition))?;
    let timeout = options.timeout.unwrap_or(Duration::MAX);
    let Some(seen) = examine_within(path, &options.trust, &Discard, timeout, control)? else {
        return Ok(Report::new("check", vec![failure(timed_out(timeout))]));
    };
    wanted.retain(|rule| applies(rule, &seen));
    if wanted.is_empty() && seen.format.is_some() {
        return Err(Error::usage("the filters leave no rule for this package's format"));
    }
    // A fault that kept a wanted rule from being checked is reported despite the filter, or the package would pass.
    if wanted.is_empty() || wanted.iter().any(|rule| !is_tested(rule, &seen)) {
        wanted.extend(
            rules().iter().filter(|rule| rule.level == Level::Must && applies(rule, &seen) && is_broken(rule, &seen)),
        );
    }
    wanted.sort_by_key(|rule| (needs(rule), rule.reason));
    wanted.dedup_by_key(|rule| &rule.id);
    let graded = wanted.into_iter().map(|rule| grade(rule, &seen, options.strict));
    let without_rule = seen.findings.named().iter().filter(|finding| rule_of(finding, &seen).is_none());
    Ok(Report::new("check", graded.chain(without_rule.cloned().map(failure)).collect()))
}

/// A failure that no one rule is about.
fn failure(finding: Finding) -> Verdict {
    Verdict::new(finding.reason.code(), "VER-1", "The package can be verified.", vec![Problem::new("VER-1", finding)])
}

/// `None` if the time ran out.
pub(super) fn examine_within(
    package: &Path,
    trust: &Trust,
    sink: &impl Sink,
    timeout: Duration,
    control: &Control,
) -> Result<Option<Examination>> {
    match examine(package, trust, sink, &control.within(timeout)) {
        Err(Error::Interrupted) if control.check().is_ok() => Ok(None),
        seen => seen.map(Some),
    }
}

pub(super) fn timed_out(timeout: Duration) -> Finding {
    Finding::new(Reason::TimedOut, format!("the package was not read within {timeout:?}"))
}

/// Only the rules that the formats share apply to a package whose format is not known.
fn applies(rule: &Rule, seen: &Examination) -> bool {
    match seen.format {
        _ if seen.is_container_refused => {
            rule.formats.iter().any(|format| CONTAINERS.contains(format)) && is_broken(rule, seen)
        }
        Some(Format::Package) => rule.formats.contains(&"interchange-v1"),
        Some(Format::SnapshotV2) => rule.formats.contains(&"snapshot-v2"),
        Some(Format::Delta) => rule.formats.contains(&"delta-v1"),
        _ => super::reader::DEFAULT_FORMATS.iter().all(|format| rule.formats.contains(format)),
    }
}

/// The rule that a finding breaks.
pub(super) fn rule_of(finding: &Finding, seen: &Examination) -> Option<&'static Rule> {
    rules().iter().find(|rule| rule.reason == Some(finding.reason) && applies(rule, seen))
}

fn is_broken(rule: &Rule, seen: &Examination) -> bool {
    rule.reason.is_some_and(|reason| seen.findings.count(reason) > 0)
}

fn is_tested(rule: &Rule, seen: &Examination) -> bool {
    is_broken(rule, seen) || seen.depth >= needs(rule) && !lacks_key(rule, seen)
}

fn lacks_key(rule: &Rule, seen: &Examination) -> bool {
    rule.reason.is_some_and(|reason| seen.unchecked.contains(&reason))
}

/// How far an examination must get to show that a rule holds.
fn needs(rule: &Rule) -> Depth {
    use Reason::*;
    match rule.reason {
        Some(MissingManifest) => Depth::Folder,
        Some(
            MalformedManifest
            | Malformed
            | UnsupportedFormat
            | UnsupportedFingerprint
            | IncompleteManifest
            | PathEscape
            | MissingPayload
            | MissingFile
            | SizeMismatch
            | MissingDecompressedDigest,
        ) => Depth::Manifest,
        Some(DigestMismatch | Mismatch | CorruptCompression | DecompressedDigestMismatch) => Depth::Lines,
        Some(LogicalIdMismatch | SnapshotIdMismatch) => Depth::Hashes,
        _ => Depth::Records,
    }
}

fn grade(rule: &Rule, seen: &Examination, strict: bool) -> Verdict {
    let named = seen.findings.named().iter().filter(|finding| Some(finding.reason) == rule.reason);
    let problems = named.map(|finding| Problem::new(&rule.id, finding.clone())).collect();
    let mut verdict = Verdict::new(&rule.id, &rule.id, &rule.summary, problems);
    if !is_tested(rule, seen) {
        return verdict.skipped(match seen.depth {
            Depth::Folder => "Not checked: the manifest cannot be used.",
            _ if lacks_key(rule, seen) => "Not checked: a key of the manifest is faulty.",
            Depth::Manifest => "Not checked: the payload cannot be read.",
            _ => "Not fully checked: not every line could be read as a record.",
        });
    }
    let unlisted = rule.reason.map_or(0, |reason| seen.findings.count(reason)) - verdict.findings.len() as u64;
    verdict.note = (unlisted > 0).then(|| format!("{unlisted} more findings are not listed."));
    if verdict.status == Status::Failed && rule.level == Level::Should && !strict {
        verdict.status = Status::Warned;
    }
    verdict
}
