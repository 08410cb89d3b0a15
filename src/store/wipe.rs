//! Leaves no byte of a removed row in a store's pages, its full-text index or its log.

use std::path::Path;

use rusqlite::Connection;

use super::connection::open_writer;
use super::fulltext;
use crate::{At, Control, Error, Reason, Result};

/// For rows that an ordinary delete has removed.
pub(crate) fn wipe_removed(path: &Path, control: &Control) -> Result<()> {
    let connection = open_writer(path, control)?;
    fulltext::rebuild(&connection).at(path)?;
    rewrite(&connection, path)
}

/// Writes every page anew, and empties the log.
pub(crate) fn rewrite(connection: &Connection, path: &Path) -> Result<()> {
    connection.execute_batch("VACUUM").at(path)?;
    if connection.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)).at(path)? {
        return Err(Error::refuse(Reason::StoreBusy, path, "another program is still reading the old state"));
    }
    Ok(())
}
