//! Bytes on disk, and which of them no checksum covers.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::io::{Span, files};
use crate::{At, Control, Result};

pub(super) struct Bytes {
    span: Span,
    /// What to call them in a message.
    pub(super) path: PathBuf,
    /// The ranges that no checksum covers, in order.
    pub(super) unverified: Vec<Range<u64>>,
}

impl Bytes {
    pub(super) fn unchecked(span: Span, path: &Path) -> Self {
        Self { unverified: Vec::from_iter(Some(0..span.len())), span, path: path.to_owned() }
    }

    pub(super) fn len(&self) -> u64 {
        self.span.len()
    }

    pub(super) fn span(&self) -> Span {
        self.span.clone()
    }

    /// As much of `range` as there is.
    pub(super) fn slice(&self, range: Range<u64>) -> Span {
        self.span.part(range.start, range.end.min(self.len()).saturating_sub(range.start))
    }

    pub(super) fn part(&self, range: Range<u64>) -> Self {
        let shift = |at: u64| at.saturating_sub(range.start);
        let unverified =
            self.unverified.iter().map(|unverified| shift(unverified.start)..shift(unverified.end)).collect();
        Self { span: self.slice(range), path: self.path.clone(), unverified }
    }

    pub(super) fn read(&self, start: u64, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count);
        self.slice(start..start + count as u64).read_to_end(&mut bytes).at(&self.path)?;
        Ok(bytes)
    }

    pub(super) fn is_unverified(&self, range: Range<u64>) -> bool {
        let next = self.unverified.partition_point(|unverified| unverified.end <= range.start);
        self.unverified.get(next).is_some_and(|unverified| unverified.start < range.end)
    }

    /// Every place where `wanted` starts.
    pub(super) fn find_all(&self, wanted: &[u8], control: &Control) -> Result<Vec<u64>> {
        const STEP: usize = 1 << 20;
        let mut places = Vec::new();
        for start in (0..self.len()).step_by(STEP) {
            let block = self.read(start, STEP + wanted.len() - 1)?;
            places.extend(memchr::memmem::find_iter(&block, wanted).map(|at| start + at as u64));
            control.check()?;
        }
        Ok(places)
    }
}

/// Builds [`Bytes`] in a temporary file.
pub(super) struct BytesWriter {
    file: BufWriter<File>,
    folder: PathBuf,
    pub(super) length: u64,
    pub(super) unverified: Vec<Range<u64>>,
}

impl BytesWriter {
    pub(super) fn new() -> Result<Self> {
        let (file, folder) = files::nameless()?;
        Ok(Self { file: BufWriter::new(file), folder, length: 0, unverified: Vec::new() })
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += bytes.len() as u64;
        self.file.write_all(bytes).at(&self.folder)
    }

    /// Marks the place of bytes that are lost with a line that is no record.
    pub(super) fn write_gap(&mut self) -> Result<()> {
        self.write(b"\n?\n")
    }

    pub(super) fn finish(self, path: &Path) -> Result<Bytes> {
        let span = self.file.into_inner().map_err(Into::into).and_then(Span::of).at(&self.folder)?;
        Ok(Bytes { span, path: path.to_owned(), unverified: self.unverified })
    }
}
