//! The SQLite store: opening, reading and loading.

pub(crate) mod attachments;
pub(crate) mod bounds;
mod bulk;
mod check;
pub(crate) mod connection;
pub(crate) mod embed;
pub(crate) mod events;
pub(crate) mod fulltext;
pub(crate) mod guest;
pub(crate) mod load;
pub(crate) mod lookup;
pub(crate) mod model;
pub(crate) mod promotion;
pub(crate) mod query;
mod repair;
pub(crate) mod rows;
mod salvage;
mod scan;
mod schema;
mod served;
pub(crate) mod shape;
pub(crate) mod sql;
pub(crate) mod statuses;
pub(crate) mod tombstones;
pub(crate) mod tracking;
pub(crate) mod transaction;
pub(crate) mod versions;
#[cfg(feature = "server")]
pub(crate) mod wal;
pub(crate) mod wipe;

use std::path::{Path, PathBuf};

use rusqlite::Connection;

pub(crate) use self::bounds::{check_not_store_file, confinement};
pub(crate) use self::connection::{configure, copy, is_locked, open_reader};
pub(crate) use self::connection::{lock, open_writer};
pub use self::events::{Event, EventFilter};
pub(crate) use self::load::existing::ExistingLoad;
pub(crate) use self::load::fresh::FreshLoad;
pub(crate) use self::load::loader::Loader;
pub use self::load::loader::OnConflict;
pub(crate) use self::load::loader::{Load, LoadOptions, LoadPolicy, Outcome, Revive};
pub(crate) use self::load::spool::Spool;
pub(crate) use self::load::{Feed, load_into, load_records};
pub use self::lookup::MemoryRow;
pub use self::promotion::PromotionState;
pub(crate) use self::query::okf_lapse;
pub use self::query::{Memory, Reranker, Selection};
pub(crate) use self::repair::{rebuild_indexes, with_repair, with_repair_from};
pub(crate) use self::rows::Row;
pub(crate) use self::served::NOTE as SERVED_NOTE;
use self::shape::Shape;
pub(crate) use self::shape::StoredRow;
pub(crate) use self::tombstones::Gone;
pub(crate) use self::transaction::{Touched, Transaction, remove};
pub(crate) use self::wipe::wipe_removed;
use crate::io::with_suffix;
use crate::{At, Control, Error, Reason, Result};

/// The first bytes of every SQLite database.
pub(crate) const MAGIC: &[u8] = b"SQLite format 3\0";

/// What SQLite adds to a store's name for the files that it keeps beside it.
pub(crate) const SIDECARS: [&str; 3] = ["-wal", "-shm", "-journal"];

/// A store opened read-only. It sees one state, whatever other programs write meanwhile.
/// For a user who cannot lock it, that holds inside [`Store::reading`] and [`Store::confirmed`].
pub(crate) struct Store {
    pub(crate) connection: Connection,
    pub(crate) path: PathBuf,
    pub(crate) shape: Shape,
    /// Whether a search may run the store's model.
    pub(crate) allows_models: bool,
    unlocked: Option<guest::Unlocked>,
}

impl Store {
    pub(crate) fn open(path: &Path, control: &Control) -> Result<Self> {
        let (connection, unlocked) = connection::open_watched(path, control)?;
        connection.execute_batch("BEGIN").at(path)?;
        let shape = Shape::reread(&connection, path)?;
        Ok(Self { connection, path: path.to_owned(), shape, allows_models: control.allows_models(), unlocked })
    }

    /// `None` if there is nothing at `path`.
    pub(crate) fn open_if_present(path: &Path, control: &Control) -> Result<Option<Self>> {
        path.exists().then(|| Self::open(path, control)).transpose()
    }

    pub(crate) fn schema_version(&self) -> Result<i64> {
        schema::version(&self.connection).at(&self.path)
    }

    pub(crate) fn id(&self) -> Result<Option<String>> {
        schema::store_id(&self.connection, &self.shape).at(&self.path)
    }

    pub(crate) fn has_namespace_index(&self) -> bool {
        self.shape.object(schema::NAMESPACE_INDEX).is_some()
    }

    pub(crate) fn has_complete_fulltext(&self) -> Result<bool> {
        fulltext::is_complete(&self.connection, &self.shape).at(&self.path)
    }
}

/// The paths of a store's sidecars, and last its own.
pub(crate) fn own_files(db: &Path) -> Vec<PathBuf> {
    SIDECARS.iter().chain([&served::NOTE]).map(|suffix| with_suffix(db, suffix)).chain([db.to_owned()]).collect()
}

fn not_a_store(path: &Path, why: &str) -> Error {
    Error::refuse(Reason::NotAStore, path, format!("not a HotMem store: {why}"))
}
