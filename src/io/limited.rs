//! Bounds what a parser reads, where it would keep all of a header in memory.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// How many more bytes may be read. Its owner can change that while a parser holds the reader.
#[derive(Clone)]
pub(crate) struct ReadLimit(Arc<AtomicU64>);

impl ReadLimit {
    pub(crate) fn set(&self, bytes: u64) {
        self.0.store(bytes, Ordering::Relaxed);
    }
}

/// Fails once its read_limit is used up.
pub(crate) struct LimitedReader<R> {
    inner: R,
    left: ReadLimit,
}

impl<R> LimitedReader<R> {
    pub(crate) fn new(inner: R, bytes: u64) -> (Self, ReadLimit) {
        let left = ReadLimit(Arc::new(bytes.into()));
        (Self { inner, left: left.clone() }, left)
    }
}

impl<R: Read> Read for LimitedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.left.0.load(Ordering::Relaxed);
        if left == 0 {
            return Err(io::Error::other("a header is too large"));
        }
        let count = self.inner.by_ref().take(left).read(buffer)?;
        self.left.set(left - count as u64);
        Ok(count)
    }
}

impl<R: Seek> Seek for LimitedReader<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}
