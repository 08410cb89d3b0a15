//! Where each source lay when it was last imported. This belongs to one store, and does not travel.

use rusqlite::{Connection, Result, params};

pub(super) const TABLE: &str = "import_ledger";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    /// The source's path, from the store's folder.
    pub(super) place: String,
    /// A hash of its absolute path.
    pub(super) anchor: String,
    /// A hash of all its records.
    pub(super) fingerprint: u64,
}

pub(super) fn read(connection: &Connection, system: &str) -> Result<Vec<(String, Entry)>> {
    let mut query =
        connection.prepare(&format!("SELECT source, place, anchor, fingerprint FROM {TABLE} WHERE system = ?1"))?;
    let read = |row: &rusqlite::Row<'_>| {
        let fingerprint = row.get::<_, i64>(3)?.cast_unsigned();
        Ok((row.get(0)?, Entry { place: row.get(1)?, anchor: row.get(2)?, fingerprint }))
    };
    query.query_map([system], read)?.collect()
}

pub(super) fn write(connection: &Connection, system: &str, source: &str, entry: &Entry) -> Result<()> {
    connection.execute_batch(&format!(
        "CREATE TABLE IF NOT EXISTS {TABLE} (
    system TEXT NOT NULL,
    source TEXT NOT NULL,
    place TEXT NOT NULL,
    anchor TEXT NOT NULL,
    fingerprint INTEGER NOT NULL,
    PRIMARY KEY (system, source)
)"
    ))?;
    let values = params![system, source, entry.place, entry.anchor, entry.fingerprint.cast_signed()];
    connection.execute(&format!("INSERT OR REPLACE INTO {TABLE} VALUES (?1, ?2, ?3, ?4, ?5)"), values).map(drop)
}
