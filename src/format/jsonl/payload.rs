//! Reads the lines of a JSONL file as records.

use parking_lot::Mutex;

use super::blocks::Blocks;
use super::lines::{self, LineStats, Producer};
use super::mistakes;
use crate::finding::excerpt;
use crate::format::pipeline::{Batch, Intake, Sink};
use crate::format::record::{Fault, Field, Kind, Layout, Record, fault, json};
use crate::format::tally::Tally;
use crate::{Finding, Reason, Result};

const KEY_ORDER: &str = "keys are out of canonical order, or repeated";

/// Streams a file into `intake`. A package's layout also gets its text hashed and its records tallied.
pub(crate) fn read<S: Sink>(
    blocks: &mut Blocks<'_>,
    layout: Layout,
    intake: &Intake<'_, S>,
) -> Result<(LineStats, Tally)> {
    let (source, in_package) = (layout.default_source(), layout != Layout::Loose);
    let producer = if in_package { Producer::Package } else { Producer::Person };
    let is_strict = in_package && intake.rules.strict;
    let total = Mutex::new(Tally::default());
    let stats =
        lines::read(blocks, producer, intake.control, |(batch, tally): &mut (Batch<_>, Tally), lines, ticket| {
            if intake.has_seen_enough() {
                return Ok(());
            }
            for (number, bytes) in lines {
                let parsed = text(bytes).and_then(|line| Ok((line, Record::parse(line, layout, source)?)));
                let (line, mut record) = match parsed {
                    Ok(parsed) => parsed,
                    Err(fault) => {
                        if is_strict && fault.reason != Reason::MalformedRecord {
                            tally.add_invalid(text(bytes).unwrap_or_default());
                        }
                        intake.reject(batch, number, *fault);
                        continue;
                    }
                };
                if in_package {
                    tally.add(number, &record);
                } else if let Some(warning) = mistakes::of(line, &record) {
                    intake.warn(batch, number, warning);
                }
                if in_package && intake.rules.rehash {
                    tally.add_rehashed(&record);
                }
                if layout == Layout::SnapshotV2 {
                    tally.add_file(&record);
                }
                if is_strict && let Some(finding) = non_canonical(line, layout) {
                    intake.warn(batch, number, finding.about(record.id()));
                }
                intake.offer(batch, number, &mut record)?;
            }
            intake.commit_in_turn(batch, ticket)?;
            total.lock().absorb(tally);
            Ok(())
        })?;
    Ok((stats, total.into_inner()))
}

pub(crate) fn text(bytes: &[u8]) -> Result<&str, Fault> {
    simdutf8::basic::from_utf8(bytes).map_err(|_| fault(Reason::MalformedRecord, "the line is not UTF-8"))
}

/// How a valid line departs from the canonical form of its value.
fn non_canonical(line: &str, layout: Layout) -> Option<Finding> {
    // This comes first because the earlier value of a repeated key was never checked for depth.
    let (mut last, mut in_field) = (None, None);
    for (key, value) in json::members(line) {
        if let Some(before) = last.as_deref().filter(|&before| before >= &*key) {
            let message = format!("{KEY_ORDER}: {:?} comes after {:?}", excerpt(&key), excerpt(before));
            return Some(Finding::new(Reason::NotCanonical, message));
        }
        in_field = in_field.or_else(|| non_canonical_field(&key, value, layout));
        last = Some(key);
    }
    let canonical = json::reformat(line, layout.style());
    if canonical == line { in_field } else { Some(describe_difference(line, &canonical, layout)) }
}

fn non_canonical_field(key: &str, value: &str, layout: Layout) -> Option<Finding> {
    let is_integer = value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    let problem = match Field::with_key(key)?.kind() {
        _ if value == "null" => (layout == Layout::Interchange).then_some("is null, and must be left out")?,
        Kind::Real if is_integer => "must be spelled as a float, such as 1.0",
        Kind::Integer if !is_integer => "must be spelled as an integer",
        _ => return None,
    };
    Some(Finding::new(Reason::NotCanonical, format!("{key} {problem}")))
}

fn describe_difference(line: &str, canonical: &str, layout: Layout) -> Finding {
    let reformatted = json::tokens(line)
        .filter(|token| !matches!(*token, "{" | "}" | "[" | "]"))
        .map(|token| (json::reformat(token, layout.style()), token))
        .find(|(right, written)| right != written);
    let (problem, right, written) = match &reformatted {
        Some((right, written)) if right.starts_with('"') => {
            ("a string's escapes are not canonical", &**right, *written)
        }
        Some((right, "-0")) => ("an integer's spelling is not canonical", &**right, "-0"),
        Some((right, written)) => ("a float's spelling is not canonical", &**right, *written),
        None if json::tokens(line).eq(json::tokens(canonical)) => ("the spacing is not canonical", canonical, line),
        None => (KEY_ORDER, canonical, line),
    };
    let same = written.chars().zip(right.chars()).take_while(|(a, b)| a == b).count();
    let near = |text: &str| text.chars().skip(same.saturating_sub(24)).take(50).collect::<String>();
    Finding::new(Reason::NotCanonical, problem).instead_of(near(right), near(written))
}
