//! Opens SQLite connections that wait for other writers, and stop when the run is cancelled.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use super::guest::{self, Unlocked};
use super::shape::Shape;
use super::{not_a_store, schema, served};
use crate::io::{publish, with_suffix};
use crate::{At, Control, Error, Reason, Result, platform};

/// How long to wait for another writer.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(2);

/// The real path of a store, beside which SQLite keeps its log.
fn locate(path: &Path, may_be_missing: bool) -> Result<PathBuf> {
    let real = publish::resolve(path)?;
    match fs::metadata(&real) {
        Ok(metadata) if !metadata.is_file() => Err(not_a_store(path, "it is not a file")),
        Err(error) if error.kind() == ErrorKind::NotFound && !may_be_missing => {
            Err(Error::refuse(Reason::NotFound, path, "there is no store at this path"))
        }
        _ => Ok(real),
    }
}

/// Opens `path`, which must exist unless `flags` create it.
pub(crate) fn connect(path: &Path, flags: OpenFlags, control: &Control) -> Result<Connection> {
    // An absolute path cannot be mistaken for a URI or for ":memory:".
    let real = locate(path, flags.contains(OpenFlags::SQLITE_OPEN_CREATE))?;
    let connection = Connection::open_with_flags(&real, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX).at(path)?;
    // SQLite now has the store open, and opens its log at the first read.
    served::remove_orphaned_log(&real, control)?;
    configure(Ok(connection), control).at(path)
}

pub(crate) fn configure(connection: rusqlite::Result<Connection>, control: &Control) -> rusqlite::Result<Connection> {
    let (mut connection, cancelled) = (connection?, control.cancel_flag());
    let waiting = control.clone();
    connection.busy_handler(Some(move |tries: i32| {
        std::thread::sleep(PAUSE);
        waiting.check().is_ok() && PAUSE * tries.unsigned_abs() < BUSY_TIMEOUT
    }))?;
    connection.progress_handler(100_000, Some(move || cancelled.load(Ordering::Relaxed)))?;
    super::query::define_functions(&connection)?;
    Ok(connection)
}

/// Opens a database read-only. It may have no locks, so use a [`Store`](super::Store) unless one is open beside it.
pub(crate) fn open_reader(path: &Path, control: &Control) -> Result<Connection> {
    Ok(open_watched(path, control)?.0)
}

/// The same, with what must be checked after reading if the connection has no locks.
pub(crate) fn open_watched(path: &Path, control: &Control) -> Result<(Connection, Option<Unlocked>)> {
    let real = locate(path, false)?;
    if platform::is_guest(&real) {
        return guest::open(&real, control);
    }
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY, control)?;
    let Err(error) = schema::version(&connection) else {
        share_log(&real);
        return Ok((connection, None));
    };
    if error.sqlite_error().is_some_and(|error| error.extended_code.get() == ffi::SQLITE_READONLY_ROLLBACK) {
        // A killed writer left its journal, which SQLite rolls back at the first read of a connection that may write.
        schema::version(&connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE, control)?).at(path)?;
        return Ok((connection, None));
    }
    match error.sqlite_error_code() {
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => guest::open(&real, control),
        _ => Err(error).at(path),
    }
}

pub(crate) fn open_writer(path: &Path, control: &Control) -> Result<Connection> {
    // Even closing a read-write connection can change a file, so a foreign or newer one never gets one.
    // A guest cannot read a store that has a journal to roll back, but may be able to write it.
    let real = locate(path, false)?;
    if !with_suffix(&real, "-journal").exists() {
        let reader = open_reader(path, control)?;
        Shape::read(&reader, path)?;
        check_version(&reader, path)?;
    }
    let writer = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE, control)?;
    // SQLite falls back to reading, and would then leave its files behind as a reader does.
    if writer.is_readonly("main").at(path)? {
        return Err(Error::refuse(Reason::Io, path, "the store is read-only for this user"));
    }
    writer.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -65536").at(path)?;
    // A page that is freed keeps no copy of a text that may be deleted later.
    writer.execute_batch("PRAGMA secure_delete = ON").at(path)?;
    check_version(&writer, path)?;
    share_log(&real);
    Ok(writer)
}

/// Gives the log that a first read has made the store's group, as SQLite does only for root.
/// With its maker's group, it would lock out the others who share the store.
fn share_log(real: &Path) {
    platform::copy_group(real, &["-wal", "-shm"].map(|suffix| with_suffix(real, suffix)));
}

/// A newer version may have rules for its rows that this one would break.
pub(super) fn check_version(connection: &Connection, path: &Path) -> Result<()> {
    match schema::version(connection).at(path)? {
        ..=schema::VERSION => Ok(()),
        version => {
            let message =
                format!("the store has version {version}, and this hotmem writes none after {}", schema::VERSION);
            Err(Error::refuse(Reason::UnsupportedSchema, path, message))
        }
    }
}

pub(crate) fn lock(writer: &Connection, path: &Path, control: &Control) -> Result<()> {
    let locked = writer.execute_batch("BEGIN IMMEDIATE").at(path);
    control.check().and(locked)?;
    // Another program may have upgraded the store since it was opened.
    check_version(writer, path).inspect_err(|_| _ = writer.execute_batch("ROLLBACK"))
}

/// Whether a write would have to wait for another program. Not if there is no store.
pub(crate) fn is_locked(path: &Path, control: &Control) -> Result<bool> {
    if !path.exists() {
        return Ok(false);
    }
    let writer = open_writer(path, control)?;
    // Long enough for another hotmem's add.
    writer.busy_timeout(Duration::from_millis(50)).at(path)?;
    // Without a log, a writer also waits for readers.
    match writer.execute_batch("BEGIN EXCLUSIVE; ROLLBACK").at(path) {
        Err(error) if error.reason() == Reason::StoreBusy => Ok(true),
        free => free.map(|()| false),
    }
}

/// Writes one state of a store to a new file.
pub(crate) fn copy(path: &Path, to: &Path, control: &Control) -> Result<()> {
    open_reader(path, control)?.execute("VACUUM INTO ?1", [to.to_string_lossy()]).at(path)?;
    connect(to, OpenFlags::SQLITE_OPEN_READ_WRITE, control)?.execute_batch("PRAGMA journal_mode = WAL").at(to)
}

/// Brings the schema up to date, and returns the shape that it then has.
pub(crate) fn prepare(writer: &Connection, path: &Path) -> Result<Shape> {
    check_version(writer, path)?;
    let shape = match Shape::read(writer, path)? {
        Some(shape) => shape,
        None => schema::create_memories(writer).at(path).and_then(|()| Shape::reread(writer, path))?,
    };
    schema::upgrade(writer, &shape).at(path)?;
    Shape::reread(writer, path)
}
