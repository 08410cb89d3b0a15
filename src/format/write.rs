//! Writes a stream of records into a staged package or JSONL file.

use std::collections::btree_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use sha2::{Digest as _, Sha256};

use super::container::replace::Backup;
use super::files::reference::{FileReference, Problem, Range};
use super::guard::{RecordKeys, Replacement};
use super::jsonl::gzip::Packer;
use super::manifest::{self, Files};
use super::pipeline::{Sink, Verified};
use super::record::{Layout, Record};
use super::snapshot_v2::{self, ATTACHMENTS};
use super::summary::SnapshotSummary;
use super::tally::Tally;
use super::{ContainerWriter, Destination, Format, PAYLOAD, PAYLOAD_GZ, Part, interchange, tombstones};
use crate::io::Digest;
use crate::platform::Access;
use crate::{Control, Finding, Findings, Reason, Result, clock, limits};

/// The sink of a snapshot.
pub(crate) struct Writer {
    container: ContainerWriter,
    layout: Layout,
    gzip: bool,
    /// Whether there is an old snapshot to compare the records with.
    needs_keys: bool,
    output: Mutex<Output>,
}

struct Output {
    payload: Part,
    /// Hashes the text of a gzip payload.
    text_hasher: Sha256,
    tally: Tally,
    keys: RecordKeys,
}

#[derive(Default)]
pub(crate) struct EncodedBatch {
    text: Vec<u8>,
    packed: Vec<u8>,
    packer: Option<Packer>,
    tally: Tally,
    keys: RecordKeys,
}

impl Writer {
    pub(crate) fn create(container: ContainerWriter, format: Format, gzip: bool) -> Result<Self> {
        let (text_hasher, tally, keys) = Default::default();
        let output = Mutex::new(Output { payload: container.create()?, text_hasher, tally, keys });
        Ok(Self { container, layout: format.layout(), gzip, needs_keys: false, output })
    }

    /// A writer whose output [`Written::publish`] can compare with the snapshot that it replaces.
    pub(crate) fn to(destination: &Destination, gzip: bool) -> Result<Self> {
        let old = destination.existing().and_then(|old| old.backup.as_ref());
        let needs_keys = matches!(old, Some(Backup::Readable { .. }));
        Ok(Self { needs_keys, ..Self::create(destination.container(), destination.format, gzip)? })
    }

    /// Ends the payload. That is all of a JSONL file.
    pub(crate) fn finish(self, verified: &Verified) -> Result<Written> {
        if self.gzip {
            // Without a manifest, only this empty last member shows that the file was not cut.
            let mut empty = EncodedBatch::default();
            Packer::default().pack_member(b"", &mut empty.packed);
            self.commit(&mut empty)?;
        }
        let Output { payload, text_hasher, mut tally, keys } = self.output.into_inner();
        Findings::from_iter(tally.repeated_ids()).refuse_any()?;
        let name = if self.gzip { PAYLOAD_GZ } else { PAYLOAD };
        let mut entry = payload.finish(name)?;
        entry.decompressed_sha256 = self.gzip.then(|| Digest::from(text_hasher).to_string());
        let mut files = Files::from([(name.to_owned(), entry)]);
        if self.layout != Layout::Loose && !verified.tombstones().is_empty() {
            files.insert(tombstones::FILE.to_owned(), tombstones::write(&self.container, verified.tombstones())?);
        }
        let Self { container, layout, .. } = self;
        Ok(Written {
            container,
            layout,
            tally,
            keys,
            files,
            attached: HashMap::new(),
            attaches: false,
            is_redacted: false,
            store_id: None,
            more: Map::new(),
        })
    }
}

/// A snapshot that has its records, and still needs its attachments and its manifest.
pub(crate) struct Written {
    container: ContainerWriter,
    layout: Layout,
    tally: Tally,
    keys: RecordKeys,
    pub(crate) files: Files,
    /// Keys for the manifest that are not the format's own.
    pub(crate) more: Map<String, Value>,
    /// The digest of each attached record's bytes, by its id.
    attached: HashMap<String, Digest>,
    /// Whether it was asked to copy the bytes of every file.
    pub(crate) attaches: bool,
    /// Whether its secrets are masked, so that it is no backup.
    pub(crate) is_redacted: bool,
    /// The id of the store that it is of.
    pub(crate) store_id: Option<String>,
}

impl Written {
    /// The file references among the records of a Snapshot v2.
    pub(crate) fn file_references(&self) -> Vec<FileReference> {
        self.tally.files.clone()
    }

    pub(crate) fn attachments(&self) -> u64 {
        self.attached.len() as u64
    }

    pub(super) fn repeated_identities(&mut self) -> impl Iterator<Item = Finding> {
        self.tally.repeated_identities()
    }

    /// How many file-backed records have no attachment.
    pub(crate) fn files_left_behind(&self) -> u64 {
        self.tally.file_backed - self.attachments()
    }

    /// Copies the bytes of a reference into the snapshot. The outer error is a failure to write.
    pub(crate) fn attach(
        &mut self,
        reference: &FileReference,
        range: Range,
        control: &Control,
    ) -> Result<Result<(), Problem>> {
        let attached = attach(&self.container, &mut self.files, reference, range, control)?;
        Ok(attached.map(|digest| _ = self.attached.insert(reference.id.clone(), digest)))
    }

    /// Writes the manifest, and returns the `logical_id`.
    pub(crate) fn write_manifest(&mut self, namespaces: &[String], is_salvaged: bool) -> Result<Digest> {
        let Self { container, layout, tally, files, attached, is_redacted, store_id, more, .. } = self;
        let (logical_id, created_at) = (tally.logical_id(), clock::manifest_time());
        let encode = |mut content: Value| {
            content["created_at"] = json!(created_at);
            content["hotmem_version"] = json!(crate::VERSION);
            manifest::encode(&content, container.shown())
        };
        let mut content = match layout {
            Layout::Loose => return Ok(logical_id),
            Layout::Interchange => interchange::describe(tally, logical_id),
            Layout::SnapshotV2 => {
                container.put(snapshot_v2::METADATA, &encode(snapshot_v2::metadata(tally))?)?;
                snapshot_v2::describe(tally, logical_id, files, attached)
            }
        };
        content["schema_version"] = json!(layout.schema_version());
        content["files"] = json!(files);
        if let Some(store_id) = store_id {
            content["store_id"] = json!(store_id);
        }
        if is_salvaged {
            content[manifest::SALVAGED] = json!(true);
        }
        if *is_redacted {
            content[manifest::REDACTED] = json!(true);
        }
        if !namespaces.is_empty() {
            content["namespace_filter"] = json!(BTreeSet::from_iter(namespaces));
        }
        std::mem::take(more).into_iter().for_each(|(key, value)| content[key] = value);
        container.put_manifest(&encode(content)?).map(|()| logical_id)
    }

    /// Puts the snapshot in place, and returns its path. Only with `overwrite` may it replace a better one.
    pub(crate) fn publish(
        self,
        mut destination: Destination,
        verified: &Verified,
        overwrite: bool,
        access: Access,
        control: &Control,
    ) -> Result<PathBuf> {
        let summary = SnapshotSummary::new(verified, self.container.is_signed(), self.is_redacted);
        destination.summary_mark = Some(summary.mark());
        let size = self.container.archive_size();
        if let Some(old) = destination.existing().filter(|old| old.backup.is_some()) {
            if self.is_redacted && !old.is_redacted {
                return Err(old.refuse("it is a backup, and the new snapshot is redacted"));
            } else if old.is_redacted && !self.is_redacted {
                return Err(old.refuse("it is redacted for others to read, and the new snapshot is not"));
            }
        }
        if !overwrite && let Some(old) = destination.existing() {
            let Self { keys, attaches, store_id, .. } = self;
            let forgotten = verified.tombstones().iter().copied().collect();
            Replacement { keys, summary, log: verified.log(), size, attaches, forgotten, store_id }
                .check(old, control)?;
        }
        destination.publish(access, control)
    }
}

/// Copies the bytes of a reference into a package, and lists them under their digest.
pub(crate) fn attach(
    container: &ContainerWriter,
    files: &mut Files,
    reference: &FileReference,
    range: Range,
    control: &Control,
) -> Result<Result<Digest, Problem>> {
    let mut copy = container.create()?;
    let copied = range.copy_to(reference, |bytes| copy.write(bytes), control)?;
    if let Ok(digest) = copied
        && let Entry::Vacant(slot) = files.entry(format!("{ATTACHMENTS}/{digest}"))
    {
        let entry = copy.finish(slot.key())?;
        slot.insert(entry);
    }
    Ok(copied)
}

impl Sink for Writer {
    type Batch = EncodedBatch;

    fn stage(&self, batch: &mut EncodedBatch, line: u64, record: &mut Record<'_>) -> Result<()> {
        let start = batch.text.len();
        record.write_line(&mut batch.text, self.layout);
        if batch.text.len() - start > limits::LINE_BYTES {
            batch.text.truncate(start);
            let message =
                format!("its line would be longer than {} bytes, which no reader accepts", limits::LINE_BYTES);
            return Err(record.finding(Reason::LimitExceeded, message).into());
        }
        batch.tally.add(line, record);
        match self.layout {
            Layout::Interchange => batch.tally.add_space(record),
            Layout::SnapshotV2 => batch.tally.add_file(record),
            Layout::Loose => {}
        }
        if self.needs_keys {
            batch.keys.add(record, &batch.text[start..]);
        }
        Ok(())
    }

    fn finish_batch(&self, batch: &mut EncodedBatch) -> Result<()> {
        if self.gzip {
            batch.packer.get_or_insert_default().pack(&batch.text, &mut batch.packed);
        }
        Ok(())
    }

    fn commit(&self, batch: &mut EncodedBatch) -> Result<()> {
        let output = &mut *self.output.lock();
        if self.gzip && self.layout != Layout::Loose {
            output.text_hasher.update(&batch.text);
        }
        output.payload.write(if self.gzip { &batch.packed } else { &batch.text })?;
        output.tally.absorb(&mut batch.tally);
        output.keys.absorb(&mut batch.keys);
        batch.text.clear();
        batch.packed.clear();
        Ok(())
    }
}
