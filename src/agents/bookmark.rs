//! Where the reading of a transcript ended, so that a later one need read only what was added.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Session;

/// How much of each end of the text shows that it is still the same.
const SAMPLE_BYTES: u64 = 4096;

/// Its strings are not redacted.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    pub(crate) bytes: u64,
    pub(super) lines: u64,
    pub(super) seal: u64,
    /// How many files of a fork's ancestors came before.
    pub(super) ancestors: usize,
    pub(super) session: Session,
    pub(super) adapter: serde_json::Value,
}

/// A digest of the start and the end of the file's first `bytes`. `None` unless they are plain
/// UTF-8 and end with a whole line.
pub(super) fn prefix_hash(path: &Path, bytes: u64) -> Option<u64> {
    let (mut file, size) = (File::open(path).ok()?, bytes.min(SAMPLE_BYTES));
    let mut sample = vec![0; 2 * size as usize];
    let (start, end) = sample.split_at_mut(size as usize);
    file.read_exact(start).ok()?;
    file.seek(SeekFrom::Start(bytes - size)).and_then(|_| file.read_exact(end)).ok()?;
    (sample.starts_with(b"{") && sample.ends_with(b"\n")).then(|| xxh3_64(&sample))
}
