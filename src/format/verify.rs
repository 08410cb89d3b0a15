//! The verifier: checks a package against its manifest while its records stream to a sink.
//!
//! The payload is read once, so a sink gets the very bytes that were hashed.

use std::path::PathBuf;

use super::examine::Depth;
use super::files::reference::Attachment;
use super::jsonl::blocks::Blocks;
use super::jsonl::lines::LineStats;
use super::jsonl::payload;
use super::manifest::{MANIFEST, Manifest};
use super::pipeline::{Intake, Sink, Verified};
use super::snapshot_v2::Matched;
use super::tally::Tally;
use super::{Container, Format, ListedFiles, PAYLOAD, PAYLOAD_GZ, Tombstone, delta, tombstones};
use crate::error::unless_refused;
use crate::io::{Digest, Span};
use crate::{Control, Finding, Findings, Reason, Result};

/// A snapshot or delta whose manifest is valid, and whose files are all there at the right size.
pub(crate) struct Package {
    files: ListedFiles,
    payload_name: &'static str,
    /// Kept open, so that it stays the manifest's payload if the package is replaced meanwhile.
    payload: Span,
}

/// What reading every file showed, apart from what the intake logged.
pub(super) struct Scan {
    pub(super) damage: Findings,
    pub(super) mismatches: Findings,
    pub(super) attachments: Vec<Attachment>,
    pub(super) logical_id: Digest,
    /// The digest of the payload's text.
    pub(super) text: Option<Digest>,
    pub(super) depth: Depth,
}

impl Package {
    pub(crate) fn open(container: Container) -> Result<Self> {
        let manifest = Manifest::read(&container)?;
        Self::with_manifest(container, manifest)
    }

    pub(super) fn with_manifest(container: Container, manifest: Manifest) -> Result<Self> {
        let missing = missing_payload(&container);
        let (package, faults) = Self::open_despite_faults(container, manifest)?;
        faults.refuse_any()?;
        package.ok_or_else(|| missing.into())
    }

    /// What is wrong with the listed files, and the package if its payload can be read anyway.
    pub(super) fn open_despite_faults(container: Container, manifest: Manifest) -> Result<(Option<Self>, Findings)> {
        let candidates: &[_] = match manifest.format {
            Format::Package => &[PAYLOAD, PAYLOAD_GZ],
            Format::Delta => &delta::PAYLOADS,
            _ => &[PAYLOAD],
        };
        let payload_name = candidates.iter().copied().find(|&name| manifest.files.contains_key(name));
        let (files, mut faults) = ListedFiles::open(container, manifest)?;
        let mut package = None;
        if let Some(payload_name) = payload_name {
            if is_gzip(payload_name) && files.manifest.files[payload_name].decompressed_sha256.is_none() {
                let message = "the gzip payload has no decompressed_sha256";
                faults.push(Finding::new(Reason::MissingDecompressedDigest, message).in_file(files.path(MANIFEST)));
            }
            let payload = unless_refused(files.container.file(payload_name))?;
            package = payload.map(|payload| Self { files, payload_name, payload });
        } else {
            faults.push(missing_payload(&files.container));
        }
        faults.sort_by_key(|fault| fault.reason);
        Ok((package, Findings::from_iter(faults)))
    }

    pub(crate) fn container(&self) -> &Container {
        &self.files.container
    }

    pub(crate) fn format(&self) -> Format {
        self.files.manifest.format
    }

    pub(crate) fn record_count(&self) -> u64 {
        self.files.manifest.record_count
    }

    pub(crate) fn is_redacted(&self) -> bool {
        self.files.manifest.is_redacted
    }

    pub(crate) fn created_at(&self) -> Option<&str> {
        self.files.manifest.created_at.as_deref()
    }

    pub(crate) fn payload_path(&self) -> PathBuf {
        self.files.path(self.payload_name)
    }

    /// Checks everything. Also returns the `logical_id` of the records.
    pub(crate) fn read<S: Sink>(self, intake: Intake<'_, S>) -> Result<(Verified, Digest)> {
        let intake = intake.with_manifest();
        let Scan { damage, mismatches, attachments, logical_id, .. } = self.scan(&intake)?;
        Ok((intake.finish(damage, mismatches, attachments)?, logical_id))
    }

    /// The SHA-256 that is listed for the payload.
    pub(super) fn payload_digest(&self) -> &str {
        &self.files.manifest.files[self.payload_name].sha256
    }

    /// Hands the payload to `read`, and adds what is wrong with any file to what that returns.
    pub(super) fn read_payload<S: Sink, T>(
        &self,
        intake: &Intake<'_, S>,
        read: impl FnOnce(&mut Blocks<'_>) -> Result<(LineStats, T)>,
    ) -> Result<(LineStats, T, Findings)> {
        let (files, manifest, name) = (&self.files, &self.files.manifest, self.payload_name);
        intake.note(manifest.warnings.iter().cloned());
        files.begin_reading(intake.control);
        let path = self.payload_path();
        let mut blocks = Blocks::new(&path, Box::new(self.payload.clone()), is_gzip(name), true);
        let (stats, content) = read(&mut blocks)?;

        let (mut damage, packed) = (Findings::default(), blocks.packed_digest());
        if packed.is_some() {
            damage.extend(stats.digest.and_then(|text| files.check_unpacked_digest(name, text)));
        }
        damage.extend(packed.or(stats.digest).and_then(|actual| files.check_digest(name, actual)));
        damage.append(&mut files.check_others(&[name], intake.control)?);
        let overall = manifest.v2.as_ref().and_then(|claims| claims.check_files(&manifest.files));
        damage.extend(overall.map(|finding| self.in_manifest(finding)));
        if stats.count != manifest.record_count {
            let fault = Finding::new(Reason::RecordCountMismatch, "the number of records does not match the manifest");
            damage.push(fault.in_file(&path).values(manifest.record_count, stats.count));
        }
        Ok((stats, content, damage))
    }

    pub(super) fn scan<S: Sink>(&self, intake: &Intake<'_, S>) -> Result<Scan> {
        let path = self.payload_path();
        let (stats, mut tally, mut damage) =
            self.read_payload(intake, |blocks| payload::read(blocks, self.format().layout(), intake))?;
        if damage.is_empty() {
            damage.extend(self.read_tombstones(intake)?);
        }
        let mut mismatches: Findings = tally.repeated_ids().map(|finding| finding.in_file(&path)).collect();
        let logical_id = tally.logical_id();
        intake.note(tally.repeated_identities().map(|finding| finding.in_file(&path)));
        if intake.rules.strict {
            intake.note(order_warnings(&stats, &tally).map(|finding| finding.in_file(&path)));
        }
        // A record that cannot be read has no hash to count. It fails the run or is skipped by name.
        let is_whole = tally.count == stats.count;
        // The manifest may be from before a hash went stale, or from after.
        let fits_rehashed = intake.rules.rehash && self.check_logical_id(tally.rehashed_logical_id()).is_none();
        let Matched { attachments, faults: wrong_references, warnings } =
            self.files.manifest.attachments(&self.files.container, &tally.files);
        intake.note(warnings);
        let mut depth = Depth::Lines;
        if is_whole {
            depth = Depth::Records;
            let wrong_id = self.check_logical_id(logical_id).filter(|_| !fits_rehashed);
            let wrong_counts = self.files.manifest.v2.iter().flat_map(|claims| claims.check_counts(&tally));
            let wrong = wrong_counts.chain(wrong_id).chain(wrong_references);
            mismatches.extend(wrong.map(|finding| self.in_manifest(finding)));
        } else if tally.count + tally.invalid_with_hash == stats.count {
            depth = Depth::Hashes;
            mismatches.extend(self.check_logical_id(logical_id).map(|finding| self.in_manifest(finding)));
        } else if intake.rules.skip_invalid {
            let message = "the manifest's id of the records cannot be checked without the invalid ones";
            intake.note([self.in_manifest(Finding::new(Reason::UncheckedLogicalId, message))]);
        }
        Ok(Scan { damage, mismatches, attachments, logical_id, text: stats.digest, depth })
    }

    /// Hands the tombstones to `intake`, or returns what is wrong with their file.
    pub(super) fn read_tombstones<S: Sink>(&self, intake: &Intake<'_, S>) -> Result<Option<Finding>> {
        Ok(self.tombstones(intake.control)?.map(|found| intake.offer_tombstones(found)).err())
    }

    /// The tombstones, or what is wrong with their file.
    pub(crate) fn tombstones(&self, control: &Control) -> Result<Result<Vec<Tombstone>, Finding>> {
        if !self.files.contains(tombstones::FILE) {
            return Ok(Ok(Vec::new()));
        }
        let (file, path) = (self.container().file(tombstones::FILE)?, self.files.path(tombstones::FILE));
        Ok(match tombstones::read(file, &path, control)? {
            // The file may have changed since its digest was checked.
            Ok((found, digest)) => self.files.check_digest(tombstones::FILE, digest).map_or(Ok(found), Err),
            Err(fault) => Err(fault),
        })
    }

    fn in_manifest(&self, finding: Finding) -> Finding {
        finding.in_file(self.files.path(MANIFEST))
    }

    fn check_logical_id(&self, actual: Digest) -> Option<Finding> {
        let declared = self.files.manifest.logical_id.as_ref().filter(|declared| !actual.is(declared))?;
        let (reason, key) = match self.format() {
            Format::SnapshotV2 => (Reason::SnapshotIdMismatch, "snapshot_id"),
            _ => (Reason::LogicalIdMismatch, "logical_id"),
        };
        Some(Finding::new(reason, format!("{key} is not that of the records")).values(declared, actual))
    }
}

fn is_gzip(payload_name: &str) -> bool {
    payload_name.ends_with(".gz")
}

fn missing_payload(container: &Container) -> Finding {
    Finding::new(Reason::MissingPayload, "no payload is listed under files").in_file(container.path().join(MANIFEST))
}

fn order_warnings(stats: &LineStats, tally: &Tally) -> impl Iterator<Item = Finding> {
    let irregular = (Reason::NotCanonical, "the line is blank, padded, or not ended by one LF", stats.first_irregular);
    let unsorted = (Reason::NotSorted, "the id does not come after the one before it", tally.first_unsorted);
    [irregular, unsorted]
        .into_iter()
        .filter_map(|(reason, message, line)| Some(Finding::new(reason, message).at_line(line?)))
}
