//! `hotmem-delta-v1`: the changes of a store since a snapshot of it, the base.

mod claims;
pub(crate) mod differ;
pub(crate) mod facts;
pub(crate) mod index;
mod operation;
mod write;

use parking_lot::Mutex;

pub(crate) use self::claims::{Base, Checksum, Claims, Counts};
pub(crate) use self::operation::{Operation, Verb};
pub(crate) use self::write::Writer;
use super::jsonl::blocks::Blocks;
use super::jsonl::{lines, payload};
use super::manifest::keys::Keys;
use super::manifest::{MANIFEST, Manifest};
use super::pipeline::{Batch, Intake, Sink, Verified};
use super::record::json::{self, Style};
use super::record::{Fault, Field, Record, fault};
use super::{Container, Format, Package};
use crate::{Error, Finding, Findings, Reason, Result};

pub(super) const FORMAT: &str = "hotmem-delta-v1";
/// The names of the payload, plain and compressed.
pub(super) const PAYLOADS: [&str; 2] = ["operations.jsonl", "operations.jsonl.gz"];

/// The part of the manifest that every format has.
pub(super) fn read(text: &str) -> Result<Manifest, Box<Finding>> {
    let record_count = Claims::read(text)?.counts.total_ops;
    let mut keys = Keys::new(Reason::MalformedManifest);
    let [version, fingerprint_version, files, created_at] =
        keys.of_manifest(text, ["schema_version", "fingerprint_version", "files", "created_at"]);
    keys.count(version);
    keys.count(fingerprint_version);
    let manifest = Manifest::new(Format::Delta, keys.files(files), record_count);
    Keys::accept((Manifest { created_at: keys.string(created_at), ..manifest }, keys))
}

/// A delta whose manifest is valid, and whose files are all there at the right size.
pub(crate) struct Delta {
    pub(crate) package: Package,
    pub(crate) claims: Claims,
}

/// A delta that has passed its checks, without its operations.
pub(crate) struct Summary {
    pub(crate) claims: Claims,
    /// The SHA-256 of the payload as it is listed, and of its text.
    pub(crate) file_digest: String,
    pub(crate) text_digest: String,
}

impl Delta {
    /// Whether the manifest says that this is a delta.
    pub(crate) fn is_in(container: &Container) -> bool {
        container
            .manifest_text()
            .is_ok_and(|text| json::member(&text, "format").and_then(json::string) == Some(FORMAT.into()))
    }

    pub(crate) fn open(container: Container) -> Result<Self> {
        let (manifest, text) = Manifest::read_any(&container)?;
        if manifest.format != Format::Delta {
            let command = if manifest.format == Format::Handoff { "handoff hydrate" } else { "hydrate" };
            let message = format!("this is not a delta: use hotmem {command}");
            return Err(Error::refuse(Reason::UnsupportedFormat, container.path(), message));
        }
        let claims = Claims::read(&text).map_err(|finding| finding.in_file(container.path().join(MANIFEST)))?;
        Ok(Self { package: Package::with_manifest(container, manifest)?, claims })
    }

    /// Checks everything. The records go to `intake`, in the order of the operations that carry them.
    pub(crate) fn read<S: Sink>(self, intake: Intake<'_, S>) -> Result<(Verified, Summary, Vec<Operation>)> {
        let (intake, path) = (intake.with_manifest(), self.package.payload_path());
        let (stats, operations, mut damage) =
            self.package.read_payload(&intake, |blocks| self.read_lines(blocks, &intake))?;
        if damage.is_empty() {
            damage.extend(self.package.read_tombstones(&intake)?);
        }
        let is_sorted = operations.is_sorted_by(|a, b| a.record_id < b.record_id);
        if intake.rules.strict {
            let irregular = Finding::new(Reason::NotCanonical, "the line is not ended by one LF, or is padded");
            intake.note(stats.first_irregular.map(|line| irregular.at_line(line).in_file(&path)));
            if !is_sorted {
                let unsorted = Finding::new(Reason::NotSorted, "the operations are not in the order of record_id");
                intake.note([unsorted.in_file(&path)]);
            }
        }
        let mut mismatches = if is_sorted { Findings::default() } else { repeated_ids(&operations) };
        if operations.len() as u64 == stats.count {
            mismatches.extend(self.wrong_counts(&operations));
        }
        let verified = intake.finish(damage, mismatches.in_file(&path), Vec::new())?;
        let text_digest = stats.digest.map(|digest| digest.to_string()).unwrap_or_default();
        let summary =
            Summary { file_digest: self.package.payload_digest().to_owned(), text_digest, claims: self.claims };
        Ok((verified, summary, operations))
    }

    fn read_lines<S: Sink>(
        &self,
        blocks: &mut Blocks<'_>,
        intake: &Intake<'_, S>,
    ) -> Result<(lines::LineStats, Vec<Operation>)> {
        let all = Mutex::new(Vec::new());
        let stats = lines::read(
            blocks,
            lines::Producer::Package,
            intake.control,
            |(batch, operations): &mut (Batch<_>, Vec<_>), lines, ticket| {
                if intake.has_seen_enough() {
                    return Ok(());
                }
                for (number, bytes) in lines {
                    match self.parse(bytes) {
                        Ok((line, operation, record)) => {
                            if intake.rules.strict && !is_canonical(line) {
                                let warning = Finding::new(Reason::NotCanonical, "the line is not spelled canonically");
                                intake.warn(batch, number, warning.about(&operation.record_id));
                            }
                            if let Some(mut record) = record {
                                intake.offer(batch, number, &mut record)?;
                            }
                            operations.push(operation);
                        }
                        Err(fault) => intake.reject(batch, number, *fault),
                    }
                }
                intake.commit_in_turn(batch, ticket)?;
                all.lock().append(operations);
                Ok(())
            },
        )?;
        Ok((stats, all.into_inner()))
    }

    fn parse<'l>(&self, bytes: &'l [u8]) -> Result<(&'l str, Operation, Option<Record<'l>>), Fault> {
        let line = payload::text(bytes).map_err(|unreadable| fault(Reason::MalformedOperation, unreadable.message))?;
        match Operation::parse(line)? {
            (_, Some(record)) if !self.claims.covers(record.text(Field::Namespace)) => {
                Err(record.finding(Reason::OperationMismatch, "its namespace is outside namespace_filter").into())
            }
            (operation, record) => Ok((line, operation, record)),
        }
    }

    fn wrong_counts(&self, operations: &[Operation]) -> impl Iterator<Item = Finding> {
        let count = |wanted: fn(&Operation) -> bool| operations.iter().filter(|&op| wanted(op)).count() as u64;
        let (added, deleted) = (count(|op| op.expected.is_none()), count(|op| op.verb == Verb::Delete));
        let (changed, declared) = (operations.len() as u64 - added - deleted, self.claims.counts);
        let (removed, in_base) = (declared.removed_since_base, self.claims.base.record_count);
        [
            ("counts.added", declared.added, added),
            ("counts.changed", declared.changed, changed),
            ("counts.removed_since_base", removed, deleted.max(removed)),
            ("base.record_count", in_base, changed.saturating_add(removed).max(in_base)),
        ]
        .into_iter()
        .filter(|(_, declared, actual)| declared != actual)
        .map(|(key, declared, actual)| {
            Finding::new(Reason::RecordCountMismatch, format!("{key} does not fit the operations"))
                .values(declared, actual)
        })
    }
}

fn is_canonical(line: &str) -> bool {
    json::check(line).is_ok() && json::reformat(line, Style::CANONICAL) == line
}

fn repeated_ids(operations: &[Operation]) -> Findings {
    let mut ids = Vec::from_iter(operations.iter().map(|operation| operation.record_id.as_str()));
    ids.sort_unstable();
    let repeats = ids.array_windows().filter(|[a, b]| a == b);
    repeats.map(|[id, _]| Finding::new(Reason::DuplicateId, "two operations are about this record").about(id)).collect()
}
