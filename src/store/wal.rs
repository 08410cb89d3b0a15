//! Upkeep of the write-ahead log, for a writer that leaves it to another thread.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use rusqlite::{OpenFlags, Row};

use super::connect;
use crate::error::At;
use crate::files::with_suffix;
use crate::{Control, Result, platform};

/// How long a checkpoint waits for readers. No writer can work meanwhile.
const PATIENCE: Duration = Duration::from_millis(250);

/// Puts every commit on the disk, and returns how many pages the log has that the store lacks. `db` is a real path.
pub(crate) fn sync(db: &Path) -> Result<i64> {
    // SQLite holds no lock on this file, so closing it drops none.
    let path = with_suffix(db, "-wal");
    File::options().write(true).open(&path).and_then(|log| platform::sync_data(&log)).at(&path)?;
    checkpoint(db, "NOOP")
}

/// Moves the log into the store, and returns how many pages its readers keep there. It waits for them, since searches
/// that overlap would keep a log growing for ever. A file that is kept is quicker to write than one that has to grow.
pub(crate) fn empty(db: &Path, keeps_file: bool) -> Result<i64> {
    checkpoint(db, if keeps_file { "RESTART" } else { "TRUNCATE" })
}

fn checkpoint(db: &Path, mode: &str) -> Result<i64> {
    let connection = connect(db, OpenFlags::SQLITE_OPEN_READ_WRITE, &Control::default())?;
    connection.busy_timeout(PATIENCE).at(db)?;
    let left = |row: &Row<'_>| Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?);
    connection.query_one(&format!("PRAGMA wal_checkpoint({mode})"), [], left).at(db)
}
