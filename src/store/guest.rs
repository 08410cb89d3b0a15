//! Reads a store without creating files beside it.
//!
//! SQLite's readers share their locks through the `-shm` file, and create it and the `-wal` if need be. Some users
//! cannot, and files that belong to another user would lock the store's owner out. While there is no log, such a
//! reader uses the store's file alone, without locks, and checks afterwards that nobody wrote to it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::connection::{BUSY_TIMEOUT, configure, connect};
use super::{Store, schema};
use crate::io::{Stamp, with_suffix};
use crate::{At, Control, Error, Reason, Result, platform};

/// The state of a store that is read without locks.
#[derive(Clone)]
pub(crate) struct Unlocked {
    db: PathBuf,
    stamp: Stamp,
    _shared_lock: Option<Arc<Mutex<Connection>>>,
}

impl Unlocked {
    /// Whether all that was read so far is one state. Later commits may wait in a log.
    fn is_intact(&self) -> bool {
        Stamp::of(&self.db).is_ok_and(|stamp| stamp == self.stamp)
    }

    fn confirm(&self) -> Result<()> {
        if self.is_intact() { Ok(()) } else { Err(kept_changing(&self.db)) }
    }

    /// Whether the state is intact and also the newest.
    pub(crate) fn is_newest(&self) -> bool {
        // In this order, because a checkpoint changes the store before it empties the log.
        !has_log(&self.db) && self.is_intact()
    }
}

fn has_log(db: &Path) -> bool {
    fs::metadata(with_suffix(db, "-wal")).is_ok_and(|log| log.len() > 0)
}

pub(crate) fn kept_changing(db: &Path) -> Error {
    Error::refuse(Reason::StoreBusy, db, "the store changed while it was read by a user who cannot lock it")
}

/// Opens the store at the real path `db`.
pub(crate) fn open(db: &Path, control: &Control) -> Result<(Connection, Option<Unlocked>)> {
    let locking = || connect(db, OpenFlags::SQLITE_OPEN_READ_ONLY, control);
    if !is_in_wal_mode(db, control)? {
        let connection = locking()?;
        return schema::version(&connection).at(db).map(|_| (connection, None));
    }
    let (started, mut failure) = (Instant::now(), kept_changing(db));
    // Only a lock is worth a long wait. Other failures pass within moments, or never.
    while started.elapsed() < if failure.reason() == Reason::StoreBusy { BUSY_TIMEOUT } else { Duration::from_secs(1) }
    {
        control.check()?;
        let (shared_lock, connection) = (hold_shared_lock(db, control)?, locking()?);
        if ["-wal", "-shm"].iter().all(|suffix| with_suffix(db, suffix).exists()) {
            // After a wait, the writer that was closing would have taken the two files with it.
            connection.busy_timeout(Duration::ZERO).at(db)?;
            match schema::version(&connection).at(db) {
                Ok(_) => return Ok((configure(Ok(connection), control).at(db)?, None)),
                Err(error) => failure = error,
            }
        } else if has_log(db) {
            let message = "its log has no -shm file; any command that the store's owner runs on it makes one";
            failure = Error::refuse(Reason::Io, db, message);
        }
        let unlocked = Unlocked { db: db.to_owned(), stamp: Stamp::of(db).at(db)?, _shared_lock: shared_lock };
        std::thread::sleep(unlocked.stamp.unsettled_for());
        let connection = open_with(db, "immutable=1", control)?;
        if unlocked.is_newest() {
            return Ok((connection, Some(unlocked)));
        }
        // The lock would keep a log that this user cannot read from ever being removed.
        drop(unlocked);
        std::thread::sleep(Duration::from_millis(20));
    }
    Err(failure)
}

fn open_with(db: &Path, parameter: &str, control: &Control) -> Result<Connection> {
    let escaped: String = db.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    configure(Connection::open_with_flags(format!("file:{escaped}?{parameter}"), flags), control).at(db)
}

/// SQLite refuses to open a log without locks, and so says that there is one to open.
fn is_in_wal_mode(db: &Path, control: &Control) -> Result<bool> {
    let read = schema::version(&open_with(db, "nolock=1", control)?);
    Ok(read.is_err_and(|error| error.sqlite_error_code() == Some(ErrorCode::CannotOpen)))
}

/// A connection whose shared lock keeps a closing writer from moving its log into the store, and from removing it.
/// So an ordinary commit does not spoil a read. No result depends on the lock being granted.
fn hold_shared_lock(db: &Path, control: &Control) -> Result<Option<Arc<Mutex<Connection>>>> {
    if !platform::is_guest(db) {
        return Ok(None);
    }
    let connection = connect(db, OpenFlags::SQLITE_OPEN_READ_ONLY, control)?;
    connection.busy_timeout(Duration::ZERO).at(db)?;
    // This mode never gives a lock back. The read takes the shared lock, and then fails before it opens the log,
    // because a file that is open for reading cannot be locked for writing.
    let _ = connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA user_version");
    Ok(Some(Arc::new(Mutex::new(connection))))
}

impl Store {
    /// Fails if what was read so far may be parts of two states.
    pub(crate) fn confirm(&self) -> Result<()> {
        self.unlocked.as_ref().map_or(Ok(()), Unlocked::confirm)
    }

    /// What `read` makes of one state of the store at `path`.
    pub(crate) fn reading<T>(path: &Path, control: &Control, mut read: impl FnMut(Self) -> Result<T>) -> Result<T> {
        let store = Self::open(path, control)?;
        let unlocked = store.unlocked.clone();
        let outcome = read(store);
        match unlocked {
            // The writer's log is still there, so this time there are locks.
            Some(unlocked) if !unlocked.is_intact() => Self::open(path, control)?.confirmed(read),
            _ => outcome,
        }
    }

    /// Runs `read`, and fails if that may have seen parts of two states. Those can also look like damage.
    pub(crate) fn confirmed<T>(self, read: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        let unlocked = self.unlocked.clone();
        let outcome = read(self);
        unlocked.as_ref().map_or(Ok(()), Unlocked::confirm).and(outcome)
    }
}
