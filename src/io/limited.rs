//! Bounds what a parser reads, where it would keep all of a header in memory.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// How many more bytes may be read. Its owner can change that while a parser holds the reader.
#[derive(Clone)]
pub(crate) struct Ration(Arc<AtomicU64>);

impl Ration {
    pub(crate) fn set(&self, bytes: u64) {
        self.0.store(bytes, Ordering::Relaxed);
    }
}

/// Fails once its ration is used up.
pub(crate) struct Rationed<R> {
    inner: R,
    left: Ration,
}

impl<R> Rationed<R> {
    pub(crate) fn new(inner: R, bytes: u64) -> (Self, Ration) {
        let left = Ration(Arc::new(bytes.into()));
        (Self { inner, left: left.clone() }, left)
    }
}

impl<R: Read> Read for Rationed<R> {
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

impl<R: Seek> Seek for Rationed<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}
