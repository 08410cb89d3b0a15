//! A strict verification that goes on or_record every fault that it can, to list them all.

use std::collections::BTreeSet;
use std::path::Path;

use super::delta::Delta;
use super::manifest::{MANIFEST, Manifest};
use super::pipeline::{Intake, Rules, Sink};
use super::record::json;
use super::{Container, Format, Package, interchange, snapshot_v2};
use crate::io::Digest;
use crate::sealing::Trust;
use crate::{Control, Error, Findings, Reason, Result};

/// How far an examination got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// The manifest was refused.
    #[default]
    Folder,
    /// The payload could not be read to its end.
    Manifest,
    /// Some line could not be read as a record.
    Lines,
    /// Some line is no valid record, but each has a content hash.
    Hashes,
    /// Every check ran.
    Records,
}

#[derive(Debug, Default)]
pub(crate) struct Examination {
    pub(crate) format: Option<Format>,
    pub(crate) depth: Depth,
    /// Whether the archive, the encryption or the signature kept the manifest from being read.
    pub(crate) is_container_refused: bool,
    /// Faults and warnings alike.
    pub(crate) findings: Findings,
    /// What cannot be judged, because a key of the manifest that it needs is faulty.
    pub(crate) unchecked: BTreeSet<Reason>,
    /// The digest of the payload's text.
    pub(crate) text: Option<Digest>,
}

impl Examination {
    /// Keeps the findings of a refusal. Any other error says nothing about the package.
    fn or_record<T>(&mut self, step: Result<T>) -> Result<Option<T>> {
        match step {
            Err(Error::Refused { mut all, .. }) => self.findings.append(&mut all),
            step => return step.map(Some),
        }
        Ok(None)
    }

    /// The manifest, or as much of it as is valid.
    fn manifest(&mut self, container: &Container) -> Result<Option<Manifest>> {
        use Reason::{Malformed, MalformedManifest, UnsupportedSchema};
        let read = Manifest::read(container);
        let Some(reason @ (Malformed | MalformedManifest | UnsupportedSchema)) = read.as_ref().err().map(Error::reason)
        else {
            return self.or_record(read);
        };
        let path = container.path().join(MANIFEST);
        let text = container.manifest_text().unwrap_or_default();
        let format = json::member(&text, "format").filter(|_| json::check_text(&text) != Err(json::Flaw::Syntax));
        let (manifest, keys) = match format.and_then(json::string).as_deref() {
            Some(interchange::FORMAT) => interchange::read(&text),
            Some(snapshot_v2::FORMAT) => snapshot_v2::read(&text),
            _ => return self.or_record(read),
        };
        self.format = Some(manifest.format);
        // The keys of another version may mean something else.
        if reason == UnsupportedSchema || keys.faults.is_empty() {
            return self.or_record(read);
        }
        self.findings.append(&mut keys.faults.in_file(&path));
        self.unchecked.extend(keys.faulty.iter().flat_map(|key| checks_needing(key)));
        // A missing version is only reported for a manifest without faults.
        self.unchecked.insert(Reason::IncompleteManifest);
        Ok(Some(manifest))
    }

    fn read(&mut self, path: &Path, trust: &Trust, sink: &impl Sink, control: &Control) -> Result<()> {
        let opened = Container::open(path, trust, control);
        self.is_container_refused = opened.as_ref().is_err_and(|error| match error.reason() {
            Reason::MissingManifest | Reason::LimitExceeded => false,
            Reason::PathEscape => !path.is_dir(),
            _ => true,
        });
        let Some(container) = self.or_record(opened)? else { return Ok(()) };
        if Delta::is_in(&container) {
            return self.read_delta(container, sink, control);
        }
        let Some(mut manifest) = self.manifest(&container)? else { return Ok(()) };
        (self.format, self.depth) = (Some(manifest.format), Depth::Manifest);
        self.findings.extend(manifest.warnings.drain(..));
        let (package, mut faults) = Package::open_despite_faults(container, manifest)?;
        self.findings.append(&mut faults);
        let Some(package) = package else { return Ok(()) };

        let (payload, rules) = (package.payload_path(), Rules { strict: true, ..Rules::default() });
        let intake = Intake::new(&payload, sink, &rules, control).with_manifest();
        // Which records were read before a payload broke off depends on timing, so they are left out.
        let Some(scan) = self.or_record(package.scan(&intake))? else { return Ok(()) };
        (self.text, self.depth) = (scan.text, scan.depth);
        self.or_record(intake.finish(scan.damage, scan.mismatches, scan.attachments)).map(drop)
    }

    /// A delta is examined up to the first stage that has faults.
    fn read_delta(&mut self, container: Container, sink: &impl Sink, control: &Control) -> Result<()> {
        use Reason::*;
        self.format = Some(Format::Delta);
        let delta = self.or_record(Delta::open(container))?;
        let found = |examination: &Self, reasons: &[Reason]| {
            reasons.iter().any(|&reason| examination.findings.count(reason) > 0)
        };
        if !found(self, &[MalformedManifest, UnsupportedSchema, UnsupportedFingerprint, LimitExceeded]) {
            self.depth = Depth::Manifest;
        }
        let Some(delta) = delta else { return Ok(()) };
        let (payload, rules) = (delta.package.payload_path(), Rules { strict: true, ..Rules::default() });
        self.or_record(delta.read(Intake::new(&payload, sink, &rules, control)))?;
        if !found(self, &[CorruptCompression, LimitExceeded]) {
            let has_unread = found(self, &[MalformedOperation, UnsupportedOperation, InvalidRecord, OperationMismatch]);
            self.depth = if has_unread { Depth::Lines } else { Depth::Records };
        }
        Ok(())
    }
}

/// The checks that need a key of the manifest.
fn checks_needing(key: &str) -> &'static [Reason] {
    use Reason::*;
    match key {
        "record_count" | "memory_count" | "inline_count" | "file_backed_count" => &[RecordCountMismatch],
        "logical_id" | "snapshot_id" | "snapshot_id_version" => &[LogicalIdMismatch, SnapshotIdMismatch],
        "overall_sha256" => &[Mismatch],
        "file_backed_references" | "file_references" => &[ReferenceMismatch, UnusedAttachment, FileChanged],
        "files" => &[
            PathEscape,
            MissingFile,
            MissingPayload,
            SizeMismatch,
            DigestMismatch,
            Mismatch,
            MissingDecompressedDigest,
            DecompressedDigestMismatch,
            ReferenceMismatch,
            UnusedAttachment,
            FileChanged,
        ],
        _ => &[],
    }
}

/// `sink` gets each valid record, also of a package that is not. Nothing here is `Verified`.
pub(crate) fn examine(path: &Path, trust: &Trust, sink: &impl Sink, control: &Control) -> Result<Examination> {
    let mut examination = Examination::default();
    examination.read(path, trust, sink, control)?;
    examination.findings.retain(|reason| !examination.unchecked.contains(&reason));
    Ok(examination)
}
