//! One JSONL file without a manifest, plain or gzip.

use std::io::{Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::blocks::Blocks;
use super::{archive, gzip, payload};
use crate::record::Layout;
use crate::stream::{Intake, Sink, Verified};
use crate::{Finding, Findings, Phase, Reason, Result};

/// An open file, which may be a pipe.
pub(crate) struct LooseFile {
    /// The first bytes, which were read to tell the format.
    pub(crate) head: Vec<u8>,
    pub(crate) rest: std::fs::File,
}

impl LooseFile {
    pub(crate) fn open(path: &Path) -> std::io::Result<Self> {
        Self::of(std::fs::File::open(path)?)
    }

    pub(super) fn of(mut rest: std::fs::File) -> std::io::Result<Self> {
        let mut head = Vec::new();
        rest.by_ref().take(archive::BLOCK).read_to_end(&mut head)?;
        Ok(Self { head, rest })
    }

    pub(crate) fn read<S: Sink>(self, path: &Path, intake: Intake<'_, S>) -> Result<Verified> {
        intake.control.begin(Phase::Reading, self.rest.metadata().map_or(0, |metadata| metadata.len()));
        let is_named_gzip = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
        let is_gzip = self.head.starts_with(&gzip::MAGIC) || self.head.is_empty() && is_named_gzip;
        // Windows tools save UTF-16 with a byte order mark. Anything else passes through.
        let bytes = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(Cursor::new(self.head).chain(self.rest));
        let mut blocks = Blocks::new(path, Box::new(bytes), is_gzip, false);
        let (summary, _) = payload::read(&mut blocks, Layout::Loose, "swap", &intake)?;
        intake.note((summary.count == 0).then(|| Finding::new(Reason::EmptyFile, "the file holds no records")));
        intake.finish(Findings::default(), Findings::default(), Vec::new())
    }
}
