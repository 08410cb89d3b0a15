//! The verifier: checks a package against its manifest while its records stream to a sink.
//!
//! The payload is read once, so a sink gets the very bytes that were hashed.

use std::path::{Path, PathBuf};

use super::examine::Depth;
use super::files::reference::Attachment;
use super::jsonl::blocks::Blocks;
use super::jsonl::lines::Summary;
use super::jsonl::payload;
use super::manifest::{FileEntry, MANIFEST, Manifest};
use super::pipeline::{Intake, Sink, Verified};
use super::record::Layout;
use super::snapshot_v2::Matched;
use super::tally::Tally;
use super::{Container, Format, PAYLOAD, PAYLOAD_GZ, delta, tombstones};
use crate::io::digest::Digest;
use crate::io::files::{self, Span, checkout};
use crate::{Control, Error, Finding, Findings, Phase, Reason, Result};

/// A package whose manifest is sound, and whose files are all there at the right size.
pub(crate) struct Package {
    container: Container,
    manifest: Manifest,
    payload_name: &'static str,
    payload: Span,
    /// The other listed files.
    side_files: Vec<String>,
}

/// What reading every file showed, apart from what the intake logged.
pub(super) struct Scan {
    pub(super) damage: Findings,
    pub(super) mismatches: Findings,
    pub(crate) attachments: Vec<Attachment>,
    pub(super) logical_id: Digest,
    /// The digest of the payload's text.
    pub(crate) text: Option<Digest>,
    pub(super) depth: Depth,
}

impl Package {
    pub(crate) fn open(container: Container) -> Result<Self> {
        Self::with_manifest(&container, Manifest::read(&container)?)
    }

    pub(super) fn with_manifest(container: &Container, manifest: Manifest) -> Result<Self> {
        let (package, faults) = Self::open_despite_faults(container, manifest)?;
        faults.refuse_any()?;
        package.ok_or_else(|| missing_payload(container.path()).into())
    }

    /// What is wrong with the listed files, and the package if its payload can be read anyway.
    pub(super) fn open_despite_faults(container: &Container, manifest: Manifest) -> Result<(Option<Self>, Findings)> {
        let folder = container.path();
        let candidates: &[_] = match manifest.format {
            Format::Package => &[PAYLOAD, PAYLOAD_GZ],
            Format::Delta => &delta::PAYLOADS,
            _ => &[PAYLOAD],
        };
        let payload_name = candidates.iter().copied().find(|&name| manifest.files.contains_key(name));

        let (mut faults, mut side_files) = (Vec::new(), Vec::new());
        let mut payload = None;
        for (name, entry) in &manifest.files {
            match container.file(name) {
                Ok(file) => {
                    faults.extend(check_size(&file, &folder.join(name), entry, manifest.format));
                    if Some(name.as_str()) == payload_name {
                        payload = Some(file)
                    } else {
                        side_files.push(name.clone())
                    }
                }
                Err(Error::Refused { first, .. }) => faults.push(*first),
                Err(error) => return Err(error),
            }
        }
        if payload_name.is_some_and(|name| is_gzip(name) && manifest.files[name].decompressed_sha256.is_none()) {
            let fault = Finding::new(Reason::MissingDecompressedDigest, "the gzip payload has no decompressed_sha256");
            faults.push(fault.in_file(folder.join(MANIFEST)));
        }
        faults.extend(payload_name.is_none().then(|| missing_payload(folder)));
        faults.sort_by_key(|fault| fault.reason);
        let package = |(payload_name, payload)| Self {
            container: container.clone(),
            manifest,
            payload_name,
            payload,
            side_files,
        };
        Ok((payload_name.zip(payload).map(package), Findings::from_iter(faults)))
    }

    pub(crate) fn container(&self) -> &Container {
        &self.container
    }

    pub(crate) fn format(&self) -> Format {
        self.manifest.format
    }

    pub(crate) fn created_at(&self) -> Option<&str> {
        self.manifest.created_at.as_deref()
    }

    pub(crate) fn payload_name(&self) -> &'static str {
        self.payload_name
    }

    pub(crate) fn payload_path(&self) -> PathBuf {
        self.container.path().join(self.payload_name)
    }

    /// Checks everything. Also returns the `logical_id` of the records.
    pub(crate) fn read<S: Sink>(self, intake: Intake<'_, S>) -> Result<(Verified, Digest)> {
        let intake = intake.with_manifest();
        let Scan { damage, mismatches, attachments, logical_id, .. } = self.scan(&intake)?;
        Ok((intake.finish(damage, mismatches, attachments)?, logical_id))
    }

    /// The SHA-256 that is listed for the payload.
    pub(super) fn payload_digest(&self) -> &str {
        &self.manifest.files[self.payload_name].sha256
    }

    /// Hands the payload to `read`, and adds what is wrong with any file to what that returns.
    pub(super) fn read_payload<S: Sink, T>(
        &self,
        intake: &Intake<'_, S>,
        read: impl FnOnce(&mut Blocks<'_>) -> Result<(Summary, T)>,
    ) -> Result<(Summary, T, Findings)> {
        intake.note(self.manifest.warnings.iter().cloned());
        let declared_sizes = self.manifest.files.values().map(|entry| entry.size);
        intake.control.begin(Phase::Reading, declared_sizes.fold(0, u64::saturating_add));
        let path = self.payload_path();
        let mut blocks = Blocks::new(&path, Box::new(self.payload.clone()), is_gzip(self.payload_name), true);
        let (summary, content) = read(&mut blocks)?;
        let damage = self.check_files(&summary, blocks.packed_digest(), intake.control)?;
        Ok((summary, content, damage))
    }

    pub(super) fn scan<S: Sink>(&self, intake: &Intake<'_, S>) -> Result<Scan> {
        let (layout, source) = match self.format() {
            Format::SnapshotV2 => (Layout::SnapshotV2, "snapshot"),
            _ => (Layout::Interchange, "interchange"),
        };
        let path = self.payload_path();
        let (summary, mut tally, mut damage) =
            self.read_payload(intake, |blocks| payload::read(blocks, layout, source, intake))?;
        if damage.is_empty() {
            damage.extend(self.read_tombstones(intake)?);
        }
        let mut mismatches: Findings = tally.repeated_ids().map(|finding| finding.in_file(&path)).collect();
        let logical_id = tally.logical_id();
        intake.note(tally.repeated_identities().map(|finding| finding.in_file(&path)));
        if intake.rules.strict {
            intake.note(disorder(&summary, &tally).map(|finding| finding.in_file(&path)));
        }
        // A record that cannot be read has no hash to count. It fails the run or is skipped by name.
        let is_whole = tally.count == summary.count;
        // The manifest may be from before a hash was spoilt, or from after.
        let fits_mended = intake.rules.rehash && self.check_logical_id(tally.mended_logical_id()).is_none();
        let Matched { attachments, faults: wrong_references, warnings } =
            self.manifest.attachments(&self.container, &tally.files);
        intake.note(warnings);
        let mut depth = Depth::Lines;
        if is_whole {
            depth = Depth::Records;
            let wrong_id = self.check_logical_id(logical_id).filter(|_| !fits_mended);
            let wrong_counts = self.manifest.v2.iter().flat_map(|claims| claims.check_counts(&tally));
            let wrong = wrong_counts.chain(wrong_id).chain(wrong_references);
            mismatches.extend(wrong.map(|finding| self.in_manifest(finding)));
        } else if tally.count + tally.invalid_with_hash == summary.count {
            depth = Depth::Hashes;
            mismatches.extend(self.check_logical_id(logical_id).map(|finding| self.in_manifest(finding)));
        } else if intake.rules.skip_invalid {
            let message = "the manifest's id of the records cannot be checked without the invalid ones";
            intake.note([self.in_manifest(Finding::new(Reason::UncheckedLogicalId, message))]);
        }
        Ok(Scan { damage, mismatches, attachments, logical_id, text: summary.digest, depth })
    }

    /// Hands the tombstones to `intake`, or returns what is wrong with their file.
    pub(super) fn read_tombstones<S: Sink>(&self, intake: &Intake<'_, S>) -> Result<Option<Finding>> {
        if !self.side_files.iter().any(|name| name == tombstones::FILE) {
            return Ok(None);
        }
        let path = self.container.path().join(tombstones::FILE);
        let (found, digest) = match tombstones::read(self.container.file(tombstones::FILE)?, &path, intake.control)? {
            Ok(read) => read,
            Err(fault) => return Ok(Some(fault)),
        };
        intake.offer_tombstones(found);
        // The file may have changed since its digest was checked.
        let (reason, declared) =
            (in_words_of(self.format(), Reason::DigestMismatch), &self.manifest.files[tombstones::FILE].sha256);
        Ok(wrong_digest(&path, reason, "SHA-256", declared, digest))
    }

    fn in_manifest(&self, finding: Finding) -> Finding {
        finding.in_file(self.container.path().join(MANIFEST))
    }

    fn check_files(&self, payload: &Summary, packed: Option<Digest>, control: &Control) -> Result<Findings> {
        let mut damage = Findings::default();
        let mut compare = |name: &str, reason, what: &str, declared: &str, actual: Option<Digest>| {
            let (path, reason) = (self.container.path().join(name), in_words_of(self.format(), reason));
            damage.extend(actual.and_then(|actual| wrong_digest(&path, reason, what, declared, actual)));
        };
        let (name, entry) = (self.payload_name, &self.manifest.files[self.payload_name]);
        if let (Some(declared), Some(_)) = (&entry.decompressed_sha256, packed) {
            compare(name, Reason::DecompressedDigestMismatch, "SHA-256 of the unpacked text", declared, payload.digest);
        }
        compare(name, Reason::DigestMismatch, "SHA-256", &entry.sha256, packed.or(payload.digest));
        for name in &self.side_files {
            let file = self.container.file(name)?;
            let count = |bytes: &[u8]| control.advance(bytes.len() as u64);
            let actual = files::copy_hashing(file, &self.container.path().join(name), count, control)?;
            compare(name, Reason::DigestMismatch, "SHA-256", &self.manifest.files[name].sha256, Some(actual));
        }
        let overall = self.manifest.v2.as_ref().and_then(|claims| claims.check_files(&self.manifest.files));
        damage.extend(overall.map(|finding| self.in_manifest(finding)));
        if payload.count != self.manifest.record_count {
            let finding =
                Finding::new(Reason::RecordCountMismatch, "the number of records does not match the manifest");
            damage.push(finding.in_file(self.payload_path()).values(self.manifest.record_count, payload.count));
        }
        Ok(damage)
    }

    fn check_logical_id(&self, actual: Digest) -> Option<Finding> {
        let declared = self.manifest.logical_id.as_ref().filter(|declared| !actual.is(declared))?;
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

/// Snapshot v2 has one code for every file that does not match.
fn in_words_of(format: Format, reason: Reason) -> Reason {
    if format == Format::SnapshotV2 { Reason::Mismatch } else { reason }
}

fn missing_payload(folder: &Path) -> Finding {
    Finding::new(Reason::MissingPayload, "no payload is listed under files").in_file(folder.join(MANIFEST))
}

pub(super) fn wrong_digest(path: &Path, reason: Reason, what: &str, declared: &str, actual: Digest) -> Option<Finding> {
    let finding = || Finding::new(reason, format!("the {what} does not match the manifest"));
    (!actual.is(declared)).then(|| finding().in_file(path).values(declared, actual))
}

pub(super) fn check_size(file: &Span, path: &Path, entry: &FileEntry, format: Format) -> Option<Finding> {
    let size = file.len();
    (size != entry.size).then(|| {
        let message = checkout::explained("the size does not match the manifest", file.clone());
        Finding::new(in_words_of(format, Reason::SizeMismatch), message).in_file(path).values(entry.size, size)
    })
}

fn disorder(summary: &Summary, tally: &Tally) -> impl Iterator<Item = Finding> {
    let untidy = (Reason::NotCanonical, "the line is blank, padded, or not ended by one LF", summary.first_untidy);
    let unsorted = (Reason::NotSorted, "the id does not come after the one before it", tally.first_unsorted);
    [untidy, unsorted]
        .into_iter()
        .filter_map(|(reason, message, line)| Some(Finding::new(reason, message).at_line(line?)))
}
