//! Writes a package from a program's own records.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::jsonl::mistakes;
use super::pipeline::{Batch, Intake, Rules};
use super::record::tombstone::ShortHash;
use super::record::{Field, Layout, Record};
use super::{Destination, Format, MemoryRecord, Writer};
use crate::io::{Span, files};
use crate::platform::Access;
use crate::sealing::Seal;
use crate::{At, Control, Findings, Reason, Result};

/// How much text is staged before it is written.
const BATCH_BYTES: usize = 1 << 20;

/// Options of a [`RecordWriter`].
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// Compress the payload.
    pub gzip: bool,
    /// Replace a package at the output even if the new one is worse, as [`snapshot`](crate::snapshot) judges it.
    pub overwrite: bool,
    /// How to sign and encrypt it.
    pub seal: Seal,
}

/// Writes a `hotmem-interchange-v1` package, for its owner alone to read. Dropping it publishes nothing.
pub struct RecordWriter {
    destination: Destination,
    options: WriteOptions,
    control: Control,
    /// The lines in the order in which they came, and where the line of each id is.
    spool: File,
    temp_folder: PathBuf,
    lines: BTreeMap<String, Range<u64>>,
    warnings: Findings,
}

impl RecordWriter {
    /// Locks `path`: a folder, or one archive if it ends in `.tar`, `.tar.gz` or `.tar.age`.
    pub fn create(path: impl AsRef<Path>, options: &WriteOptions, control: &Control) -> Result<Self> {
        let destination = Destination::open(path.as_ref(), Format::Package, &options.seal, &[], control)?;
        let ((spool, temp_folder), (lines, warnings)) = (files::nameless()?, Default::default());
        Ok(Self {
            destination,
            options: options.clone(),
            control: control.clone(),
            spool,
            temp_folder,
            lines,
            warnings,
        })
    }

    /// Adds a record, in any order. A record that is invalid or repeats an id is refused, and the others stay.
    ///
    /// A missing `content_hash` is computed. A missing `id` is derived from the namespace, the identifier and
    /// the text, so the same records give the same payload each time.
    pub fn add(&mut self, record: &MemoryRecord) -> Result<()> {
        self.control.check()?;
        let json = record.to_json();
        let is_complete = record.text("id").is_some() && record.text("content_hash").is_some();
        let layout = if is_complete { Layout::Interchange } else { Layout::Loose };
        let mut record = Record::parse(&json, layout, "").map_err(|fault| *fault)?;
        if record.id().is_empty() {
            record.set(Field::Id, String::from(ShortHash::of_record(&record)));
        }
        if self.lines.contains_key(record.id()) {
            return Err(record.finding(Reason::DuplicateId, "a record with this id was already added").into());
        }
        let mut line = Vec::new();
        record.write_line(&mut line, Layout::Interchange);
        let start = self.spool.stream_position().at(&self.temp_folder)?;
        self.spool.write_all(&line).at(&self.temp_folder)?;
        self.lines.insert(record.id().to_owned(), start..start + line.len() as u64);
        self.warnings.extend(mistakes::of(&json, &record));
        Ok(())
    }

    /// Sorts the records, checks them, and publishes the package by one rename. Returns the warnings.
    pub fn finish(mut self) -> Result<Findings> {
        let (spool, rules) = (Span::of(self.spool).at(&self.temp_folder)?, Rules::default());
        let (writer, container) = (Writer::to(&self.destination, self.options.gzip)?, self.destination.container());
        let intake = Intake::new(container.shown(), &writer, &rules, &self.control);
        let (mut batch, mut staged) = (Batch::default(), 0);
        for (number, range) in (1..).zip(self.lines.values()) {
            let line = io::read_to_string(spool.part(range.start, range.end - range.start)).at(&self.temp_folder)?;
            let mut record = Record::parse(&line, Layout::Interchange, "").map_err(|fault| *fault)?;
            intake.offer(&mut batch, number, &mut record)?;
            staged += line.len();
            if staged >= BATCH_BYTES {
                intake.commit(&mut batch)?;
                staged = 0;
            }
        }
        intake.commit(&mut batch)?;
        let verified = intake.finish(Findings::default(), Findings::default(), Vec::new())?;
        let mut written = writer.finish(&verified)?;
        self.warnings.extend(written.repeated_identities());
        written.write_manifest(&[], false)?;
        written.publish(self.destination, &verified, self.options.overwrite, Access::OWNER_ONLY, &self.control)?;
        self.warnings.append(&mut verified.into_log().warnings);
        Ok(self.warnings)
    }
}
