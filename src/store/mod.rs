//! The SQLite store: opening, reading and loading.

mod attachments;
mod bulk;
pub(crate) mod events;
mod existing;
mod forget;
mod fresh;
mod fulltext;
mod handoff;
pub(crate) mod imported;
mod load;
pub(crate) mod lookup;
pub(crate) mod promotion;
mod query;
mod remove;
mod rows;
mod scan;
mod schema;
mod search;
mod shape;
pub(crate) mod sync;
pub(crate) mod typed;
#[cfg(feature = "server")]
pub(crate) mod wal;
pub(crate) mod writer;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

pub(crate) use self::attachments::folder as attachments_folder;
pub use self::events::{Event, EventFilter};
pub(crate) use self::existing::ExistingLoad;
pub use self::forget::ForgetSelection;
pub(crate) use self::forget::forget;
pub(crate) use self::fresh::FreshLoad;
pub use self::load::OnConflict;
pub(crate) use self::load::{Load, LoadOptions, Outcome};
pub use self::lookup::MemoryRow;
pub use self::promotion::PromotionState;
pub use self::query::{Memory, Selection};
pub(crate) use self::remove::remove;
pub use self::search::{Hit, Searcher};
use self::shape::Shape;
use crate::error::At;
use crate::files::with_suffix;
use crate::{Control, Error, Reason, Result};

/// The first bytes of every SQLite database.
pub(crate) const MAGIC: &[u8] = b"SQLite format 3\0";

/// What SQLite adds to a store's name for the files that it keeps beside it.
pub(crate) const SIDECARS: [&str; 3] = ["-wal", "-shm", "-journal"];

/// How long to wait for another writer.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(2);

/// A store opened read-only. It sees one state, whatever other programs write meanwhile.
pub(crate) struct Store {
    connection: Connection,
    path: PathBuf,
    shape: Shape,
}

impl Store {
    pub(crate) fn open(path: &Path, control: &Control) -> Result<Self> {
        let connection = open_reader(path, control)?;
        query::define_functions(&connection).and_then(|()| connection.execute_batch("BEGIN")).at(path)?;
        let shape = Shape::read(&connection, path)?.ok_or_else(|| not_a_store(path, "it has no tables"))?;
        Ok(Self { connection, path: path.to_owned(), shape })
    }

    /// `None` if there is nothing at `path`.
    pub(crate) fn open_if_present(path: &Path, control: &Control) -> Result<Option<Self>> {
        path.exists().then(|| Self::open(path, control)).transpose()
    }

    pub(crate) fn schema_version(&self) -> Result<i64> {
        schema::version(&self.connection).at(&self.path)
    }

    pub(crate) fn has_complete_fulltext(&self) -> Result<bool> {
        fulltext::is_complete(&self.connection, &self.shape).at(&self.path)
    }
}

/// The paths of a store's sidecars, and last its own.
pub(crate) fn own_files(db: &Path) -> Vec<PathBuf> {
    SIDECARS.iter().map(|suffix| with_suffix(db, suffix)).chain([db.to_owned()]).collect()
}

fn not_a_store(path: &Path, why: &str) -> Error {
    Error::refuse(Reason::NotAStore, path, format!("not a HotMem store: {why}"))
}

/// Opens `path`, which must exist unless `flags` create it.
fn connect(path: &Path, flags: OpenFlags, control: &Control) -> Result<Connection> {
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
