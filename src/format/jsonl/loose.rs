//! One JSONL file without a manifest, plain or gzip.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::blocks::Blocks;
use super::{gzip, payload};
use crate::format::container::archive;
use crate::format::pipeline::{Intake, Sink, Verified};
use crate::format::record::Layout;
use crate::io::files::has_extension;
use crate::io::{CancellableFile, pipe};
use crate::{Control, Finding, Findings, Phase, Reason, Result};

/// An open file, which may be a pipe.
pub(crate) struct LooseFile {
    /// The first bytes, which were read to tell the format.
    pub(crate) head: Vec<u8>,
    pub(crate) rest: CancellableFile,
}

impl LooseFile {
    pub(crate) fn open(path: &Path, control: &Control) -> io::Result<Self> {
        Self::of(File::open(path)?, control)
    }

    pub(crate) fn of(file: File, control: &Control) -> io::Result<Self> {
        let (mut head, mut rest) = (Vec::new(), CancellableFile::new(file, control)?);
        rest.by_ref().take(archive::BLOCK).read_to_end(&mut head)?;
        Ok(Self { head, rest })
    }

    pub(crate) fn read<S: Sink>(self, path: &Path, intake: Intake<'_, S>) -> Result<Verified> {
        intake.control.begin(Phase::Reading, self.rest.file.metadata().map_or(0, |metadata| metadata.len()));
        let is_named_gzip = has_extension(path, &["gz"]);
        let is_gzip = self.head.starts_with(&gzip::MAGIC) || self.head.is_empty() && is_named_gzip;
        // Windows tools save UTF-16 with a byte order mark. Anything else passes through.
        let bytes = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(Cursor::new(self.head).chain(self.rest));
        let mut blocks = Blocks::new(path, Box::new(bytes), is_gzip, false);
        let (stats, _) = payload::read(&mut blocks, Layout::Loose, &intake).map_err(pipe::explain(intake.control))?;
        if stats.count == 0 {
            intake.note([Finding::new(Reason::EmptyFile, "the file holds no records")]);
        }
        intake.finish(Findings::default(), Findings::default(), Vec::new())
    }
}
