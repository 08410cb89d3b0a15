//! Takes work on the write-ahead log off the thread that writes the rows.
//!
//! A delta changes a few pages for each row, and each goes to the disk twice: into the log, and from
//! there into the store. Another core can make room for them and wait for the disk. Every sync that
//! makes the commit durable is still SQLite's own, and only finds less left to do.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::Receiver;
use super::plan::Plan;
use crate::files::with_suffix;
use crate::platform;
use crate::stream::parallel;

/// About what a row takes in its table, and in an index of content hashes.
const ROW_BYTES: u64 = 1000;
const ENTRY_BYTES: u64 = 70;
/// For a shorter log, a thread costs more than it saves.
const LEAST_BYTES: u64 = 1 << 20;
const MOST_BYTES: u64 = 48 << 20;

/// The log of a store whose write lock is held.
pub(super) struct Log {
    store: PathBuf,
    /// Opened to append, so that nothing of SQLite's can be overwritten. SQLite holds no lock on it.
    file: File,
    expected_bytes: u64,
}

impl Receiver<'_> {
    /// `None` if the store keeps no log, or the plan is small. `rows` is the size of the store.
    pub(super) fn log(&self, plan: &Plan, rows: u64) -> Option<Log> {
        let query = "SELECT page_size FROM pragma_page_size, pragma_journal_mode WHERE journal_mode = 'wal'";
        let page = u64::from(self.connection.query_one(query, [], |row| row.get::<_, u32>(0)).ok()?);
        // Too little is better than too much, which would have to be synced as well.
        let place = |rowid: i64| rowid.unsigned_abs().saturating_mul(ROW_BYTES) / page;
        let table_pages = HashSet::<_>::from_iter(plan.writes().filter_map(|step| step.rowid).map(place)).len() as u64;
        let index_pages = 2 * plan.writes().filter(|step| step.changes_identity).count() as u64;
        let indexes = 1 + u64::from(self.shape.object("idx_memories_content_hash").is_some());
        let expected_bytes = table_pages * page + indexes * (index_pages * page).min(rows * ENTRY_BYTES);
        let store = Path::new(self.connection.path().filter(|_| expected_bytes >= LEAST_BYTES)?);
        let file = File::options().append(true).open(with_suffix(store, "-wal")).ok()?;
        Some(Log { store: store.to_owned(), file, expected_bytes: expected_bytes.min(MOST_BYTES) })
    }
}

impl Log {
    /// Pads the log with zeros, which are no frames. Growing a file page by page takes three times as long.
    pub(super) fn reserve(&self) {
        let zeros = vec![0; LEAST_BYTES as usize];
        let has_room = || self.file.metadata().map_or(true, |file| file.len() >= self.expected_bytes);
        // If the disk is too full for the log itself, SQLite will say so.
        while !has_room() && (&self.file).write_all(&zeros).is_ok() {}
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        platform::sync_data(&self.file)
    }

    /// Runs `commit`, which goes on to copy a long log into the store, and sends those pages to the disk as they come.
    pub(super) fn drain_during<T>(&self, commit: impl FnOnce() -> T) -> io::Result<T> {
        let Some(store) = platform::lasting_handle(&self.store) else { return Ok(commit()) };
        let (running, ended) = mpsc::channel::<()>();
        let drain = move || {
            while ended.recv_timeout(Duration::from_millis(2)) == Err(RecvTimeoutError::Timeout)
                && platform::sync_data(&store).is_ok()
            {}
        };
        let commit = move || {
            let _ends_with_this_call = running;
            commit()
        };
        parallel::beside(drain, commit).map(|((), outcome)| outcome)
    }
}
