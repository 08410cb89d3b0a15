//! Upkeep of the write-ahead log, for a writer that leaves it to another thread.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use rusqlite::OpenFlags;

use super::connect;
use crate::error::At;
use crate::files::with_suffix;
use crate::{Control, Result};

/// A log up to this size is reused in place.
const SMALL: u64 = 4 << 20;
/// How long a checkpoint waits for readers. No writer can work meanwhile.
const PATIENCE: Duration = Duration::from_millis(250);

/// Puts every commit on the disk, and returns the size of the log. `db` is a real path.
pub(crate) fn sync(db: &Path) -> Result<u64> {
    // SQLite holds no lock on this file, so closing it drops none.
    let path = with_suffix(db, "-wal");
    let log = File::options().write(true).open(&path).at(&path)?;
    log.sync_data().and_then(|()| log.metadata()).map(|log| log.len()).at(&path)
}

/// Moves a log of `size` bytes into the store, as far as its readers allow.
pub(crate) fn checkpoint(db: &Path, size: u64) -> Result<()> {
    let connection = connect(db, OpenFlags::SQLITE_OPEN_READ_WRITE, &Control::default())?;
    // Searches that overlap would keep a log growing for ever, unless the checkpoint waits for them.
    let mode = if size > SMALL { "TRUNCATE" } else { "PASSIVE" };
    connection.busy_timeout(PATIENCE).at(db)?;
    connection.query_one(&format!("PRAGMA wal_checkpoint({mode})"), [], |_| Ok(())).at(db)
}
