//! A server's upkeep of the write-ahead log.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, Row};

use super::connection::open_writer;
use super::schema;
use super::served::{self, Files};
use crate::io::{Stamp, with_suffix};
use crate::platform::FileId;
use crate::{At, Control, Error, Reason, Result};

/// How long a checkpoint waits for readers. No writer can work meanwhile.
const BUSY_TIMEOUT: Duration = Duration::from_millis(250);
/// The same for the last checkpoint of a store that has lost its name, after which its log is gone.
const LAST_TIMEOUT: Duration = Duration::from_secs(30);

/// The log of one file that is or was the store. It is reached through one connection, and never by its name.
pub(crate) struct Log {
    db: PathBuf,
    connection: Connection,
    files: Files,
    note: Option<File>,
    /// The store as it was when the log was emptied, until the next write.
    at_rest: Option<Stamp>,
}

pub(crate) fn replaced(db: &Path) -> Error {
    Error::refuse(Reason::StoreBusy, db, "the store was replaced or removed during the call")
}

impl Log {
    /// `db` is a real path. No lock is waited for.
    pub(crate) fn open(db: &Path) -> Result<Self> {
        let (control, file) = (Control::default(), FileId::at(db).at(db)?);
        let connection = open_writer(db, &control)?;
        // The first read opens the log.
        schema::version(&connection).and_then(|_| connection.busy_timeout(BUSY_TIMEOUT)).at(db)?;
        let (turn, files) = (served::lock(db, &control)?, Files::at(db));
        if FileId::at(db).at(db)? != file {
            return Err(replaced(db));
        }
        let note = Some(files.note(db, &turn)?);
        Ok(Self { db: db.to_owned(), connection, files, note, at_rest: None })
    }

    /// Whether the store's name has stopped leading to this log's store.
    pub(crate) fn is_detached(&self) -> bool {
        !self.db.exists() || self.files.is_replaced(&self.db)
    }

    /// Whether other files have taken the place of these. A store at rest may also have been copied over.
    pub(crate) fn is_outdated(&self) -> bool {
        Stamp::of(&self.db)
            .is_ok_and(|stamp| Files::at(&self.db) != self.files || self.at_rest.is_some_and(|known| known != stamp))
    }

    /// Called after a commit. Returns how many pages the log has that the store lacks.
    pub(crate) fn after_commit(&mut self) -> Result<i64> {
        self.at_rest = None;
        self.checkpoint("NOOP")
    }

    /// Moves the log into the store, and returns how many pages its readers keep there. It waits for them, since
    /// searches that overlap would keep a log growing for ever. The file stays, which is quicker to write than a new one.
    pub(crate) fn restart(&self) -> Result<i64> {
        self.checkpoint("RESTART")
    }

    /// The same, and leaves an empty file.
    pub(crate) fn empty(&self) -> Result<i64> {
        self.checkpoint("TRUNCATE")
    }

    /// Called after [`Log::empty`]. Returns whether that has left no byte in the log.
    pub(crate) fn note_rest(&mut self) -> bool {
        self.at_rest = Stamp::of(&self.db).ok();
        fs::metadata(with_suffix(&self.db, "-wal")).ok().is_none_or(|file| file.len() == 0)
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    fn checkpoint(&self, mode: &str) -> Result<i64> {
        let left = |row: &Row<'_>| Ok(row.get::<_, i64>(1)? - row.get::<_, i64>(2)?);
        self.connection.query_one(&format!("PRAGMA wal_checkpoint({mode})"), [], left).at(&self.db)
    }

    fn release_files(&mut self) -> Result<()> {
        let (db, turn) = (&self.db, served::lock(&self.db, &Control::default())?);
        if self.files.is_replaced(db) {
            self.files.remove_log(db, &turn)?;
        }
        self.note = None;
        if served::has_live_note(db) { Ok(()) } else { fs::remove_file(with_suffix(db, served::NOTE)).at(db) }
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        // A note that stays is ignored, and so is an empty log.
        let _ = self.release_files();
        // SQLite does not checkpoint a store that was moved, although it may only have been moved aside.
        if self.is_detached() {
            let _ = self.connection.busy_timeout(LAST_TIMEOUT);
            let _ = self.empty();
        }
    }
}
