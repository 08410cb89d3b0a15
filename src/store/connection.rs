//! Opens SQLite connections that wait for other writers, and stop when the run is cancelled.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::shape::Shape;
use super::{not_a_store, schema};
use crate::error::At;
use crate::files::with_suffix;
use crate::{Control, Error, Reason, Result};

/// How long to wait for another writer.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(2);

/// Opens `path`, which must exist unless `flags` create it.
pub(super) fn connect(path: &Path, flags: OpenFlags, control: &Control) -> Result<Connection> {
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_file() => return Err(not_a_store(path, "it is not a file")),
        Err(error) if error.kind() == ErrorKind::NotFound && !flags.contains(OpenFlags::SQLITE_OPEN_CREATE) => {
            return Err(Error::refuse(Reason::NotFound, path, "there is no store at this path"));
        }
        _ => {}
    }
    // An absolute path cannot be mistaken for a URI or for ":memory:".
    let connection =
        Connection::open_with_flags(std::path::absolute(path).at(path)?, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX);
    configure(connection, control).at(path)
}

pub(crate) fn configure(connection: rusqlite::Result<Connection>, control: &Control) -> rusqlite::Result<Connection> {
    let (mut connection, cancelled) = (connection?, control.cancel_flag());
    let waiting = control.clone();
    connection.busy_handler(Some(move |tries: i32| {
        std::thread::sleep(PAUSE);
        waiting.check().is_ok() && PAUSE * tries.unsigned_abs() < PATIENCE
    }))?;
    connection.progress_handler(100_000, Some(move || cancelled.load(Ordering::Relaxed)))?;
    Ok(connection)
}

/// Opens a database read-only, also in a folder where SQLite cannot create its sidecar files.
pub(crate) fn open_reader(path: &Path, control: &Control) -> Result<Connection> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY, control)?;
    let Err(error) = schema::version(&connection) else { return Ok(connection) };
    let has_log =
        ["-wal", "-journal"].iter().any(|log| fs::metadata(with_suffix(path, log)).is_ok_and(|file| file.len() > 0));
    if has_log || !matches!(error.sqlite_error_code(), Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly)) {
        return Err(error).at(path);
    }
    // Without a log there is no writer, and the file alone is the whole state.
    let absolute = std::path::absolute(path).at(path)?;
    let escaped: String = absolute.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    configure(Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags), control).at(path)
}

pub(super) fn open_writer(path: &Path, control: &Control) -> Result<Connection> {
    // Even closing a read-write connection can change a file, so a foreign one never gets one.
    if !with_suffix(path, "-journal").exists() {
        Shape::read(&open_reader(path, control)?, path)?;
    }
    let writer = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE, control)?;
    writer.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -65536").at(path)?;
    Ok(writer)
}

pub(super) fn lock(writer: &Connection, path: &Path, control: &Control) -> Result<()> {
    let locked = writer.execute_batch("BEGIN IMMEDIATE").at(path);
    control.check().and(locked)
}

/// Brings the schema up to date, and returns the shape that it then has.
pub(super) fn prepare(writer: &Connection, path: &Path) -> Result<Shape> {
    let shape = match Shape::read(writer, path)? {
        Some(shape) => shape,
        None => schema::create_memories(writer).at(path).and_then(|()| Shape::reread(writer, path))?,
    };
    schema::upgrade(writer, &shape).at(path)?;
    Shape::reread(writer, path)
}
