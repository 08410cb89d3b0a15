//! Bounds what a parser reads, where it would keep all of a header in memory.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Fails once its limit is used up.
pub(crate) struct LimitedReader<R> {
    inner: R,
    left: Arc<AtomicU64>,
}

impl<R> LimitedReader<R> {
    /// Also returns a function that sets a new limit while a parser holds the reader.
    pub(crate) fn new(inner: R, bytes: u64) -> (Self, impl Fn(u64)) {
        let left = Arc::new(AtomicU64::new(bytes));
        (Self { inner, left: left.clone() }, move |bytes| left.store(bytes, Ordering::Relaxed))
    }
}

impl<R: Read> Read for LimitedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.left.load(Ordering::Relaxed);
        if left == 0 {
            return Err(io::Error::other("a header is too large"));
        }
        let count = self.inner.by_ref().take(left).read(buffer)?;
        self.left.store(left - count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

impl<R: Seek> Seek for LimitedReader<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.inner.seek(to)
    }
}
