//! The manifest of `hotmem-snapshot-v2`, which also lists file references and attachments.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::json;
use sha2::{Digest as _, Sha256};

use super::files::reference::{Attachment, FileReference};
use super::manifest::keys::{Key, Keys};
use super::manifest::{self, Files, Manifest};
use super::tally::Tally;
use super::{Container, Format};
use crate::finding::excerpt;
use crate::io::Digest;
use crate::{Finding, Reason};

pub(super) const FORMAT: &str = "hotmem-snapshot-v2";
/// The folder of attachments.
pub(crate) const ATTACHMENTS: &str = "attachments";
/// An unlisted side file that nothing reads.
pub(super) const METADATA: &str = "metadata.json";

struct Reference {
    memory_id: String,
    source_uri: String,
    byte_offset: Option<i64>,
    byte_length: Option<i64>,
    attachment: Option<String>,
}

/// The keys of the manifest that only this format has.
pub(super) struct V2Keys {
    inline_count: Option<u64>,
    file_backed_count: Option<u64>,
    overall_sha256: Option<String>,
    references: Vec<Reference>,
}

/// The manifest, and the faults in its keys. A faulty key is read as absent.
pub(super) fn read(text: &str) -> (Manifest, Keys) {
    let mut keys = Keys::new(Reason::Malformed);
    let names = [
        "schema_version",
        "memory_count",
        "inline_count",
        "file_backed_count",
        "snapshot_id",
        "snapshot_id_version",
        "files",
        "overall_sha256",
        "created_at",
        "file_backed_references",
        "file_references",
    ];
    let [version, count, inline, file_backed, id, id_version, files, overall, created_at, listed, listed_old] =
        keys.of_manifest(text, names);
    keys.count(version);
    let count = keys.required(count);
    let (id, id_version) = (keys.string(id), keys.count(id_version));
    let logical_id = id.filter(|_| id_version.is_none_or(|version| version == 1));
    let unchecked = || manifest::incomplete("snapshot_id is missing, or of a version that cannot be recomputed");
    let manifest = Manifest {
        is_redacted: false,
        format: Format::SnapshotV2,
        record_count: keys.count(count).unwrap_or_default(),
        files: keys.files(files),
        warnings: Vec::from_iter(logical_id.is_none().then(unchecked)),
        logical_id,
        created_at: keys.string(created_at),
        v2: Some(V2Keys {
            inline_count: keys.count(inline),
            file_backed_count: keys.count(file_backed),
            overall_sha256: keys.string(overall).filter(|digest| !digest.is_empty()),
            references: references(&mut keys, listed).or(references(&mut keys, listed_old)).unwrap_or_default(),
        }),
    };
    (manifest, keys)
}

fn references(keys: &mut Keys, key: Key<'_>) -> Option<Vec<Reference>> {
    let names = ["memory_id", "source_uri", "byte_offset", "byte_length", "attachment"];
    keys.objects(key, names, |keys, [id, uri, offset, length, attachment]| {
        let [id, uri] = [id, uri].map(|key| keys.required(key));
        let [id, uri, attachment] = [id, uri, attachment].map(|key| keys.string(key));
        let [byte_offset, byte_length] = [offset, length].map(|key| keys.integer(key));
        Some(Reference { memory_id: id?, source_uri: uri?, byte_offset, byte_length, attachment })
    })
}

/// The hash of the listed digests, joined in the order of their names.
fn overall_digest(files: &Files) -> Digest {
    files.values().fold(Sha256::new(), |hasher, entry| hasher.chain_update(&entry.sha256)).into()
}

impl V2Keys {
    pub(super) fn check_files(&self, files: &Files) -> Option<Finding> {
        let (declared, actual) = (self.overall_sha256.as_ref()?, overall_digest(files));
        (!actual.is(declared))
            .then(|| Finding::new(Reason::Mismatch, "overall_sha256 is wrong").values(declared, actual))
    }

    pub(super) fn check_counts(&self, tally: &Tally) -> impl Iterator<Item = Finding> {
        let counts = [
            ("inline_count", self.inline_count, tally.count - tally.file_backed),
            ("file_backed_count", self.file_backed_count, tally.file_backed),
        ];
        counts.into_iter().filter_map(|(key, declared, actual)| {
            let declared = declared.filter(|&declared| declared != actual)?;
            Some(Finding::new(Reason::RecordCountMismatch, format!("{key} is wrong")).values(declared, actual))
        })
    }

    /// Matches each listed reference with one of `records`, and with its attachment if it has one.
    pub(super) fn attachments(&self, container: &Container, files: &Files, records: &[FileReference]) -> Matched {
        let by_id: HashMap<_, _> = records.iter().map(|file| (file.id.as_str(), file)).collect();
        let mut matched = Matched::default();
        for listed in &self.references {
            match listed.attachment(by_id.get(listed.memory_id.as_str()).copied(), container, files) {
                Ok(None) => {}
                Ok(Some((attachment, size))) => match changed_attachment(&attachment, size) {
                    Some(warning) => matched.warnings.push(warning),
                    None => matched.attachments.push(attachment),
                },
                Err(message) => {
                    matched.faults.push(Finding::new(Reason::ReferenceMismatch, message).about(&listed.memory_id))
                }
            }
        }

        // HotMem 0.2.6 lists the attachments of an earlier snapshot too, but never omits a reference.
        let used: HashSet<_> = self.references.iter().filter_map(|listed| listed.attachment.as_deref()).collect();
        let referred: HashSet<_> = self.references.iter().map(|listed| listed.memory_id.as_str()).collect();
        let is_unused =
            |name: &&String| name.split_once('/').is_some_and(|(top, rest)| top == ATTACHMENTS && !used.contains(rest));
        let unreferred = records.iter().find(|record| !referred.contains(record.id.as_str()));
        for name in files.keys().filter(is_unused) {
            match unreferred {
                Some(record) => {
                    let message = format!("it has no reference, and {} belongs to none", excerpt(name));
                    matched.faults.push(Finding::new(Reason::ReferenceMismatch, message).about(&record.id));
                }
                None => {
                    let warning = Finding::new(Reason::UnusedAttachment, "no reference names this attachment");
                    matched.warnings.push(warning.in_file(container.path().join(name)));
                }
            }
        }
        matched
    }
}

/// The outcome of matching references with records.
#[derive(Default)]
pub(super) struct Matched {
    /// Those that hold the very range that their record names.
    pub(super) attachments: Vec<Attachment>,
    pub(super) faults: Vec<Finding>,
    pub(super) warnings: Vec<Finding>,
}

impl Reference {
    /// The attachment and its size, or how this reference disagrees with its record.
    fn attachment(
        &self,
        record: Option<&FileReference>,
        container: &Container,
        files: &Files,
    ) -> Result<Option<(Attachment, u64)>, &'static str> {
        let record = record.ok_or("the manifest lists a file reference, but no file record has that id")?;
        let agrees = |declared: Option<i64>, actual| declared.is_none_or(|declared| declared == actual);
        if self.source_uri != record.uri
            || !agrees(self.byte_offset, record.offset)
            || !agrees(self.byte_length, record.length)
        {
            return Err("the manifest and the record name different files or ranges");
        }
        let Some(name) = &self.attachment else { return Ok(None) };
        let name = format!("{ATTACHMENTS}/{name}");
        let entry = files.get(&name).and_then(|entry| Some((Digest::from_hex(&entry.sha256)?, entry.size)));
        let (digest, size) = entry.ok_or("its attachment is not listed under files")?;
        let member = container.members().and_then(|_| container.file(&name).ok());
        Ok(Some((Attachment { reference: record.clone(), path: container.path().join(name), digest, member }, size)))
    }
}

/// HotMem 0.2.6 attaches what it finds, even after the file was cut or changed.
fn changed_attachment(attachment: &Attachment, size: u64) -> Option<Finding> {
    let Attachment { reference, digest, path, .. } = attachment;
    let (what, declared, actual) = match i64::try_from(size) {
        Ok(size) if size == reference.length && reference.accepts(*digest) => return None,
        Ok(size) if size == reference.length => ("source_checksum", reference.checksum.clone(), digest.to_string()),
        _ => ("byte_length", reference.length.to_string(), size.to_string()),
    };
    let message = format!("the attachment does not have the record's {what}, and is not restored");
    Some(Finding::new(Reason::FileChanged, message).in_file(path).about(&reference.id).values(declared, actual))
}

/// The keys that are particular to this format. `attached` maps record ids to digests.
pub(super) fn describe(
    tally: &Tally,
    snapshot_id: Digest,
    files: &Files,
    attached: &HashMap<String, Digest>,
) -> serde_json::Value {
    let mut attachments = BTreeMap::new();
    let mut reference = |file: &FileReference| {
        let name = attached.get(&file.id).map(Digest::to_string);
        if let Some(name) = &name {
            let listing = || json!({"name": name, "sha256": name, "size": file.length, "source_uri": file.uri});
            attachments.entry(name.clone()).or_insert_with(listing);
        }
        json!({
            "memory_id": file.id,
            "source_uri": file.uri,
            "byte_offset": file.offset,
            "byte_length": file.length,
            "source_format": file.format,
            "source_checksum": file.checksum,
            "attachment": name,
        })
    };
    let references: Vec<_> = tally.files.iter().map(&mut reference).collect();
    json!({
        "format": FORMAT,
        "snapshot_id": snapshot_id.to_string(),
        "memory_count": tally.count,
        "inline_count": tally.count - references.len() as u64,
        "file_backed_count": references.len(),
        "overall_sha256": overall_digest(files).to_string(),
        "file_backed_references": references,
        "attachments": attachments.into_values().collect::<Vec<_>>(),
    })
}

/// The content of `metadata.json`. It leaves out the host and the store's path, which are
/// nothing that the receiver of a snapshot should learn.
pub(super) fn metadata(tally: &Tally) -> serde_json::Value {
    json!({"counts": {"inline": tally.count - tally.file_backed, "file": tally.file_backed, "total": tally.count}})
}
