//! Reads a part of an open file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use crate::platform;

/// A range of an open file, with a read position of its own.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    file: Arc<File>,
    start: u64,
    end: u64,
    /// Counted from the start of the file.
    position: u64,
}

impl Span {
    /// All that the file holds now.
    pub(crate) fn of(file: File) -> io::Result<Self> {
        Ok(Self { end: file.metadata()?.len(), file: Arc::new(file), start: 0, position: 0 })
    }

    pub(crate) fn part(&self, offset: u64, length: u64) -> Self {
        let start = self.position + offset;
        Self { file: self.file.clone(), start, end: start + length, position: start }
    }

    /// As much of such a part as is there, for numbers that cannot be trusted.
    pub(crate) fn within(&self, offset: u64, length: u64) -> Self {
        let offset = offset.min(self.len());
        self.part(offset, length.min(self.len() - offset))
    }

    /// How many bytes have yet to be read.
    pub(crate) fn len(&self) -> u64 {
        self.end.saturating_sub(self.position)
    }
}

impl Read for Span {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.len().min(buffer.len() as u64) as usize {
            0 => 0,
            most => platform::read_at(&self.file, &mut buffer[..most], self.position)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Span {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => self.start.checked_add(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.end.checked_add_signed(offset),
        };
        self.position = position.filter(|&position| position >= self.start).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position - self.start)
    }
}
