//! Writes a stream of records into a staged package or JSONL file.

use std::collections::btree_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest as _, Sha256};

use super::gzip::Packer;
use super::manifest::{self, FileEntry, Files, MANIFEST};
use super::snapshot_v2::{self, ATTACHMENTS};
use super::tally::Tally;
use super::{Format, PAYLOAD, PAYLOAD_GZ, interchange};
use crate::error::At;
use crate::files::{FileReference, Problem, Range};
use crate::publish::Staging;
use crate::record::identity::Digest;
use crate::record::{Layout, Record};
use crate::stream::{Sink, Verified};
use crate::{Control, Findings, Reason, Result, clock, limits, platform};

/// The sink of a snapshot.
pub(crate) struct Writer<'a> {
    staging: &'a Staging,
    layout: Layout,
    gzip: bool,
    output: Mutex<Output>,
}

struct Output {
    file: File,
    size: u64,
    /// How much of the file the system has been asked to write out.
    flushed: u64,
    text_hasher: Sha256,
    packed_hasher: Sha256,
    tally: Tally,
}

#[derive(Default)]
pub(crate) struct Lines {
    text: Vec<u8>,
    packed: Vec<u8>,
    packer: Option<Packer>,
    tally: Tally,
}

/// The attachments that were copied into a snapshot.
#[derive(Default)]
pub(crate) struct Attached {
    by_record: HashMap<String, Digest>,
    files: Files,
}

impl Attached {
    pub(crate) fn count(&self) -> u64 {
        self.by_record.len() as u64
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn create(staging: &'a Staging, format: Format, gzip: bool) -> Result<Self> {
        let layout = match format {
            Format::Package => Layout::Interchange,
            Format::SnapshotV2 => Layout::SnapshotV2,
            _ => Layout::Loose,
        };
        let mut path = staging.output();
        if layout != Layout::Loose {
            fs::create_dir(&path).at(staging.target())?;
            path.push(payload_name(gzip));
        }
        let file = File::create(path).at(staging.target())?;
        let (text_hasher, packed_hasher) = Default::default();
        let output = Output { file, size: 0, flushed: 0, text_hasher, packed_hasher, tally: Tally::default() };
        Ok(Self { staging, layout, gzip, output: Mutex::new(output) })
    }

    /// The file references among the records of a Snapshot v2.
    pub(crate) fn file_references(&self) -> Vec<FileReference> {
        self.output.lock().tally.files.clone()
    }

    /// Copies the bytes of a reference into the snapshot. The outer error is a failure to write.
    pub(crate) fn attach(
        &self,
        attached: &mut Attached,
        reference: &FileReference,
        range: Range,
        control: &Control,
    ) -> Result<Result<(), Problem>> {
        let (target, copy) = (self.staging.target(), self.staging.scratch("attachment"));
        let mut file = File::create(&copy).at(target)?;
        let digest = match range.copy_to(reference, |bytes| file.write_all(bytes).at(target), control)? {
            Ok(digest) => digest,
            Err(problem) => return Ok(Err(problem)),
        };
        let name = format!("{ATTACHMENTS}/{digest}");
        if let Entry::Vacant(entry) = attached.files.entry(name) {
            file.sync_all().at(target)?;
            fs::create_dir_all(self.inside(ATTACHMENTS)).at(target)?;
            fs::rename(copy, self.inside(entry.key())).at(target)?;
            let size = reference.length.unsigned_abs();
            entry.insert(FileEntry { size, sha256: digest.to_string(), decompressed_sha256: None });
        }
        attached.by_record.insert(reference.id.clone(), digest);
        Ok(Ok(()))
    }

    fn inside(&self, name: &str) -> PathBuf {
        self.staging.output().join(name)
    }

    /// Syncs the payload, writes the manifest, and returns the `logical_id`.
    pub(crate) fn finish(self, _: &Verified, attached: Attached, namespaces: &[String]) -> Result<Digest> {
        let target = self.staging.target();
        if self.gzip {
            // Without a manifest, only this empty last member shows that the file was not cut.
            let mut empty = Lines::default();
            Packer::default().pack_member(b"", &mut empty.packed);
            self.commit(&mut empty)?;
        }
        let Output { file, size, text_hasher, packed_hasher, mut tally, .. } = self.output.into_inner();
        Findings::from_iter(tally.repeated_ids()).refuse_any()?;
        let logical_id = tally.logical_id();
        file.sync_all().at(target)?;

        let [text, packed] = [text_hasher, packed_hasher].map(|hasher| Digest::from(hasher).to_string());
        let (sha256, decompressed_sha256) = if self.gzip { (packed, Some(text)) } else { (text, None) };
        let mut files = attached.files;
        files.insert(payload_name(self.gzip).to_owned(), FileEntry { size, sha256, decompressed_sha256 });
        let created_at = clock::manifest_time();
        let write = |name: &str, mut content: serde_json::Value| {
            content["created_at"] = json!(created_at);
            content["hotmem_version"] = json!(crate::VERSION);
            manifest::write(&self.staging.output().join(name), target, &content)
        };
        let mut content = match self.layout {
            Layout::Loose => return Ok(logical_id),
            Layout::Interchange => interchange::describe(&tally, logical_id),
            Layout::SnapshotV2 => {
                write(snapshot_v2::METADATA, snapshot_v2::metadata(&tally))?;
                snapshot_v2::describe(&tally, logical_id, &files, &attached.by_record)
            }
        };
        content["schema_version"] = json!(self.layout.schema_version());
        content["files"] = json!(files);
        if !namespaces.is_empty() {
            content["namespace_filter"] = json!(BTreeSet::from_iter(namespaces));
        }
        write(MANIFEST, content).map(|()| logical_id)
    }
}

fn payload_name(gzip: bool) -> &'static str {
    if gzip { PAYLOAD_GZ } else { PAYLOAD }
}

impl Sink for Writer<'_> {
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

    fn seal(&self, lines: &mut Lines) -> Result<()> {
        if self.gzip {
            lines.packer.get_or_insert_default().pack(&lines.text, &mut lines.packed);
        }
        Ok(())
    }

    fn commit(&self, lines: &mut Lines) -> Result<()> {
        const WRITEBACK_STEP: u64 = 4 << 20;
        let output = &mut *self.output.lock();
        if self.layout != Layout::Loose {
            output.text_hasher.update(&lines.text);
            output.packed_hasher.update(&lines.packed);
        }
        let bytes = if self.gzip { &lines.packed } else { &lines.text };
        output.file.write_all(bytes).at(self.staging.target())?;
        output.size += bytes.len() as u64;
        if output.size - output.flushed >= WRITEBACK_STEP {
            platform::start_writeback(&output.file, output.flushed, output.size - output.flushed);
            output.flushed = output.size;
        }
        output.tally.absorb(&mut lines.tally);
        lines.text.clear();
        lines.packed.clear();
        Ok(())
    }
}
