//! Writes a stream of records into a staged package or JSONL file.

use std::collections::btree_map::Entry;
use std::collections::{BTreeSet, HashMap};

use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest as _, Sha256};

use super::files::reference::{FileReference, Problem, Range};
use super::jsonl::gzip::Packer;
use super::manifest::{self, Files};
use super::pipeline::{Sink, Verified};
use super::record::{Layout, Record};
use super::snapshot_v2::{self, ATTACHMENTS};
use super::tally::Tally;
use super::{ContainerWriter, Format, PAYLOAD, PAYLOAD_GZ, Part, interchange, tombstones};
use crate::io::digest::Digest;
use crate::{Control, Findings, Reason, Result, clock, limits};

/// The sink of a snapshot.
pub(crate) struct Writer {
    container: ContainerWriter,
    layout: Layout,
    gzip: bool,
    output: Mutex<Output>,
}

struct Output {
    payload: Part,
    /// Hashes the text of a gzip payload.
    text_hasher: Sha256,
    tally: Tally,
}

#[derive(Default)]
pub(crate) struct Lines {
    pub(crate) text: Vec<u8>,
    packed: Vec<u8>,
    packer: Option<Packer>,
    tally: Tally,
}

impl Writer {
    pub(crate) fn create(container: ContainerWriter, format: Format, gzip: bool) -> Result<Self> {
        let layout = match format {
            Format::Package => Layout::Interchange,
            Format::SnapshotV2 => Layout::SnapshotV2,
            _ => Layout::Loose,
        };
        let output = Output { payload: container.create()?, text_hasher: Sha256::new(), tally: Tally::default() };
        Ok(Self { container, layout, gzip, output: Mutex::new(output) })
    }

    /// Ends the payload. That is all of a JSONL file.
    pub(crate) fn finish(self, verified: &Verified) -> Result<Written> {
        if self.gzip {
            // Without a manifest, only this empty last member shows that the file was not cut.
            let mut empty = Lines::default();
            Packer::default().pack_member(b"", &mut empty.packed);
            self.commit(&mut empty)?;
        }
        let Output { payload, text_hasher, mut tally } = self.output.into_inner();
        Findings::from_iter(tally.repeated_ids()).refuse_any()?;
        let name = if self.gzip { PAYLOAD_GZ } else { PAYLOAD };
        let mut entry = payload.finish(name)?;
        entry.decompressed_sha256 = self.gzip.then(|| Digest::from(text_hasher).to_string());
        let mut files = Files::from([(name.to_owned(), entry)]);
        if self.layout != Layout::Loose && !verified.tombstones().is_empty() {
            files.insert(tombstones::FILE.to_owned(), tombstones::write(&self.container, verified.tombstones())?);
        }
        Ok(Written { container: self.container, layout: self.layout, tally, files, attached: HashMap::new() })
    }
}

/// A snapshot that has its records, and still needs its attachments and its manifest.
pub(crate) struct Written {
    container: ContainerWriter,
    layout: Layout,
    tally: Tally,
    files: Files,
    /// The digest of each attached record's bytes, by its id.
    attached: HashMap<String, Digest>,
}

impl Written {
    /// The file references among the records of a Snapshot v2.
    pub(crate) fn file_references(&self) -> Vec<FileReference> {
        self.tally.files.clone()
    }

    pub(crate) fn attachments(&self) -> u64 {
        self.attached.len() as u64
    }

    /// Copies the bytes of a reference into the snapshot. The outer error is a failure to write.
    pub(crate) fn attach(
        &mut self,
        reference: &FileReference,
        range: Range,
        control: &Control,
    ) -> Result<Result<(), Problem>> {
        let mut copy = self.container.create()?;
        let digest = match range.copy_to(reference, |bytes| copy.write(bytes), control)? {
            Ok(digest) => digest,
            Err(problem) => return Ok(Err(problem)),
        };
        if let Entry::Vacant(slot) = self.files.entry(format!("{ATTACHMENTS}/{digest}")) {
            let entry = copy.finish(slot.key())?;
            slot.insert(entry);
        }
        self.attached.insert(reference.id.clone(), digest);
        Ok(Ok(()))
    }

    /// Writes the manifest, and returns the `logical_id`.
    pub(crate) fn describe(self, store_id: Option<&str>, namespaces: &[String], is_salvaged: bool) -> Result<Digest> {
        let Self { container, layout, mut tally, files, attached } = self;
        let (logical_id, created_at) = (tally.logical_id(), clock::manifest_time());
        let spell = |mut content: serde_json::Value| {
            content["created_at"] = json!(created_at);
            content["hotmem_version"] = json!(crate::VERSION);
            manifest::encode(&content, container.shown())
        };
        let mut content = match layout {
            Layout::Loose => return Ok(logical_id),
            Layout::Interchange => interchange::describe(&tally, logical_id),
            Layout::SnapshotV2 => {
                container.put(snapshot_v2::METADATA, &spell(snapshot_v2::metadata(&tally))?)?;
                snapshot_v2::describe(&tally, logical_id, &files, &attached)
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
        if !namespaces.is_empty() {
            content["namespace_filter"] = json!(BTreeSet::from_iter(namespaces));
        }
        container.put_manifest(&spell(content)?).map(|()| logical_id)
    }
}

impl Sink for Writer {
    type Batch = Lines;

    fn stage(&self, lines: &mut Lines, line: u64, record: &mut Record<'_>) -> Result<()> {
        let start = lines.text.len();
        record.write_line(&mut lines.text, self.layout);
        if lines.text.len() - start > limits::LINE_BYTES {
            lines.text.truncate(start);
            let message =
                format!("its line would be longer than {} bytes, which no reader accepts", limits::LINE_BYTES);
            return Err(record.finding(Reason::LimitExceeded, message).into());
        }
        lines.tally.add(line, record);
        match self.layout {
            Layout::Interchange => lines.tally.add_space(record),
            Layout::SnapshotV2 => lines.tally.add_file(record),
            Layout::Loose => {}
        }
        Ok(())
    }

    fn finish_batch(&self, lines: &mut Lines) -> Result<()> {
        if self.gzip {
            lines.packer.get_or_insert_default().pack(&lines.text, &mut lines.packed);
        }
        Ok(())
    }

    fn commit(&self, lines: &mut Lines) -> Result<()> {
        let output = &mut *self.output.lock();
        if self.gzip && self.layout != Layout::Loose {
            output.text_hasher.update(&lines.text);
        }
        output.payload.write(if self.gzip { &lines.packed } else { &lines.text })?;
        output.tally.absorb(&mut lines.tally);
        lines.text.clear();
        lines.packed.clear();
        Ok(())
    }
}
