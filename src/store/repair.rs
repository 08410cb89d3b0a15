//! Builds every index of a store again from its rows.
//!
//! `REINDEX` and `DROP INDEX` walk the old pages, and so fail on a damaged one. Here the schema is
//! pointed at new pages, and `VACUUM` then drops the old ones.

use std::path::Path;

use rusqlite::Connection;

use super::connection::{lock, open_writer};
use super::fulltext;
use super::shape::Shape;
use super::sql::collect;
use crate::{At, Control, Error, Reason, Result};

/// The store is as it was if a row of an indexed table cannot be read.
pub(crate) fn rebuild_indexes(path: &Path, control: &Control) -> Result<()> {
    let writer = open_writer(path, control)?;
    lock(&writer, path, control)?;
    let shape = Shape::reread(&writer, path)?;
    match rebuild(&writer, &shape).at(path) {
        // Two rows that a unique index keeps apart are alike.
        Err(Error::Store { reason: Reason::InvalidRecord, message, .. }) => {
            Err(Error::refuse(Reason::CorruptStore, path, format!("rows are damaged: {message}")))
        }
        rebuilt => rebuilt.and_then(|()| writer.execute_batch("COMMIT; VACUUM").at(path)),
    }
}

/// Runs a write to the store at `path`. If it meets damage there, rebuilds the indexes and runs it again.
pub(crate) fn with_repair<T>(path: &Path, control: &Control, mut write: impl FnMut() -> Result<T>) -> Result<T> {
    let outcome = write();
    let is_damaged = matches!(&outcome,
        Err(Error::Store { reason: Reason::CorruptStore, path: store, .. }) if crate::io::files::are_same(store, path));
    if is_damaged && rebuild_indexes(path, control).is_ok() { write() } else { outcome }
}

/// [`with_repair`] for a load of `source`. A pipe cannot be read a second time, and a dry run writes nothing.
pub(crate) fn with_repair_from<T>(
    source: &Path,
    path: &Path,
    dry_run: bool,
    control: &Control,
    mut load: impl FnMut() -> Result<T>,
) -> Result<T> {
    let can_repeat = !dry_run && (source.is_file() || source.is_dir()) && source != Path::new("-");
    if can_repeat { with_repair(path, control, load) } else { load() }
}

fn rebuild(writer: &Connection, shape: &Shape) -> rusqlite::Result<()> {
    fulltext::drop_triggers(writer)?;
    let indexes: Vec<String> =
        collect(writer, "SELECT name FROM sqlite_schema WHERE type = 'index' AND rootpage > 0", |row| row.get(0))?;
    for name in indexes {
        // A table without rowids is laid out as an index, so its empty page can be one's.
        writer
            .execute_batch("CREATE TABLE hotmem_spare (key PRIMARY KEY) WITHOUT ROWID; PRAGMA writable_schema = ON")?;
        let spare = "SELECT rootpage FROM sqlite_schema WHERE name = 'hotmem_spare'";
        writer.execute(&format!("UPDATE sqlite_schema SET rootpage = ({spare}) WHERE name = ?1"), [name])?;
        writer
            .execute_batch("DELETE FROM sqlite_schema WHERE name = 'hotmem_spare'; PRAGMA writable_schema = RESET")?;
    }
    let parts = ["", "_data", "_idx", "_docsize", "_config"].map(|part| format!("'{}{part}'", fulltext::TABLE));
    writer.execute_batch(&format!(
        "PRAGMA writable_schema = ON; DELETE FROM sqlite_schema WHERE name IN ({});
         PRAGMA writable_schema = RESET; REINDEX",
        parts.join(", ")
    ))?;
    fulltext::rebuild(writer)?;
    fulltext::create_triggers(writer, shape)
}
