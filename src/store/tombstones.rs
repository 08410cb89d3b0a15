//! The table of tombstones. A *forgotten* memory is kept out of every load, and a *removed* one, which a
//! delta or a prune deleted, only out of a swap file's.

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::Store;
use super::shape::Shape;
use super::sql::collect;
use crate::At;
use crate::format::{Field, Record, ShortHash, Tombstone, Tombstones};

pub(crate) const TABLE: &str = "tombstones";

/// The last three columns let `forget` select a memory that was deleted here, and are NULL once it is erased.
const CREATE: &str = "CREATE TABLE tombstones (
    id_hash BLOB NOT NULL,
    identity_hash BLOB NOT NULL,
    namespace_hash BLOB NOT NULL,
    forgotten INTEGER NOT NULL,
    memory_id TEXT,
    identifier TEXT,
    namespace TEXT,
    PRIMARY KEY (id_hash, identity_hash)
) WITHOUT ROWID;
CREATE INDEX idx_tombstones_identity ON tombstones(identity_hash)";

/// While this table is there, the bytes of deleted rows may be in the file, and the next `forget` erases them.
pub(crate) const PENDING: &str = "forget_pending";
pub(crate) const CREATE_PENDING: &str = "CREATE TABLE IF NOT EXISTS forget_pending (attachment TEXT)";

/// The payload of an event about a forgotten memory.
pub(crate) const ERASED_PAYLOAD: &str = r#"{"forgotten": true}"#;

/// Why a memory is gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gone {
    Removed,
    Forgotten,
}

/// Creates the table. A store of hotmem 0.3.0 has the ids of what is gone in its log and its undo images.
pub(crate) fn create(connection: &Connection, shape: &Shape) -> Result<()> {
    connection.execute_batch(CREATE)?;
    for tombstone in forgotten_before_the_table(connection, shape)? {
        add(connection, &tombstone)?;
    }
    // Its prunes and deltas left no record by which `forget` could select what they deleted.
    if ["import_ledger", "sync_bases"].iter().any(|table| shape.object(table).is_some()) {
        connection.execute_batch(CREATE_PENDING)?;
    }
    if shape.object("sync_base_images").is_some() {
        let sql = "SELECT memory_id, identifier, namespace FROM sync_base_images WHERE written IS NULL AND image != ''";
        let deleted: Vec<[String; 3]> = collect(connection, sql, |row| Ok([row.get(0)?, row.get(1)?, row.get(2)?]))?;
        for [id, identifier, namespace] in &deleted {
            insert_removed(connection, &Tombstone::of_id(id, namespace), [id, identifier, namespace])?;
        }
    }
    Ok(())
}

fn forgotten_before_the_table(connection: &Connection, shape: &Shape) -> Result<Vec<Tombstone>> {
    // The index only spares most stores the scan. If it is damaged, the log still tells.
    let any = "SELECT 1 FROM events WHERE event_type = 'memory.forgotten'";
    let may_have_any = connection.prepare(any).and_then(|mut any| any.exists([])).unwrap_or(true);
    let logged = format!(
        "SELECT DISTINCT memory_id, coalesce(namespace, '') FROM events NOT INDEXED
         WHERE {may_have_any} AND payload_json = '{ERASED_PAYLOAD}' AND memory_id != ''"
    );
    let blanked = "SELECT memory_id, '' FROM sync_base_images WHERE written = ''";
    let mut tombstones = Vec::new();
    for (table, sql) in [("events", logged.as_str()), ("sync_base_images", blanked)] {
        if shape.object(table).is_some() {
            let ids: Vec<(String, String)> = collect(connection, sql, |row| Ok((row.get(0)?, row.get(1)?)))?;
            tombstones.extend(ids.iter().map(|(id, namespace)| Tombstone::of_id(id, namespace)));
        }
    }
    Ok(tombstones)
}

/// Every tombstone, in a store of any age.
pub(crate) fn all(connection: &Connection, shape: &Shape) -> Result<Vec<Tombstone>> {
    select(connection, shape, "true")
}

/// The tombstones of forgotten memories whose text this store no longer holds.
pub(crate) fn erased(connection: &Connection, shape: &Shape) -> Result<Vec<Tombstone>> {
    select(connection, shape, "forgotten AND memory_id IS NULL")
}

fn select(connection: &Connection, shape: &Shape, condition: &str) -> Result<Vec<Tombstone>> {
    if shape.object(TABLE).is_none() {
        return forgotten_before_the_table(connection, shape);
    }
    let sql = format!(
        "SELECT id_hash, identity_hash, namespace_hash, NOT forgotten FROM tombstones WHERE {condition} ORDER BY 1, 2"
    );
    collect(connection, &sql, |row| {
        let hash = |index| row.get(index).map(ShortHash);
        Ok(Tombstone { id: hash(0)?, identity: hash(1)?, namespace: hash(2)?, removed: row.get(3)? })
    })
}

pub(crate) fn exist(connection: &Connection) -> Result<bool> {
    connection.prepare_cached("SELECT 1 FROM tombstones")?.exists([])
}

/// False if it says nothing new.
pub(super) fn add(connection: &Connection, tombstone: &Tombstone) -> Result<bool> {
    let sql = "INSERT INTO tombstones (id_hash, identity_hash, namespace_hash, forgotten) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT DO UPDATE SET forgotten = true WHERE forgotten < ?4";
    let Tombstone { id, identity, namespace, removed } = tombstone;
    Ok(connection.prepare_cached(sql)?.execute(params![id.0, identity.0, namespace.0, !removed])? > 0)
}

/// Makes every tombstone with this id that of an erased memory, and leaves one if neither a tombstone nor a row has it.
pub(super) fn forget_id(connection: &Connection, id: &str, namespace: &str) -> Result<()> {
    let sql = "UPDATE tombstones SET (forgotten, memory_id, identifier, namespace) = (true, NULL, NULL, NULL)
               WHERE id_hash = ?1";
    if connection.prepare_cached(sql)?.execute([ShortHash::of_id(id).0])? == 0
        && !connection.prepare_cached("SELECT 1 FROM memories WHERE id = ?")?.exists([id])?
    {
        add(connection, &Tombstone::of_id(id, namespace))?;
    }
    Ok(())
}

/// For a memory that a delta has deleted, because its source forgot it.
pub(super) fn mark_forgotten(connection: &Connection, tombstone: &Tombstone) -> Result<()> {
    let sql = "UPDATE tombstones SET forgotten = true WHERE id_hash = ?1 AND memory_id IS NOT NULL AND NOT forgotten";
    connection.prepare_cached(sql)?.execute([tombstone.id.0]).map(drop)
}

pub(super) fn add_removed(connection: &Connection, record: &Record<'_>) -> Result<()> {
    let names = [Field::Id, Field::Identifier, Field::Namespace].map(|field| record.text(field));
    insert_removed(connection, &Tombstone::of(record), names)
}

fn insert_removed(connection: &Connection, tombstone: &Tombstone, names: [&str; 3]) -> Result<()> {
    let sql = "INSERT INTO tombstones VALUES (?1, ?2, ?3, false, ?4, ?5, ?6)
               ON CONFLICT DO UPDATE SET (memory_id, identifier, namespace) = (?4, ?5, ?6)";
    let Tombstone { id, identity, namespace, .. } = tombstone;
    connection
        .prepare_cached(sql)?
        .execute(params![id.0, identity.0, namespace.0, names[0], names[1], names[2]])
        .map(drop)
}

/// The tombstone of a record that the store lacks. An id that another program has used again is ignored.
pub(crate) fn find(connection: &Connection, record: &Record<'_>) -> Result<Option<Gone>> {
    let sql = "SELECT forgotten FROM tombstones
               WHERE identity_hash = ?2 OR id_hash = ?1 AND NOT EXISTS (SELECT 1 FROM memories WHERE id = ?3)
               ORDER BY 1 DESC";
    let values = params![ShortHash::of_id(record.id()).0, ShortHash::of_record(record).0, record.id()];
    let is_forgotten = connection.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?;
    Ok(is_forgotten.map(|is_forgotten| if is_forgotten { Gone::Forgotten } else { Gone::Removed }))
}

pub(crate) fn remove(connection: &Connection, record: &Record<'_>) -> Result<()> {
    let Tombstone { id, identity, namespace, .. } = Tombstone::of(record);
    let unknown = Tombstone::of_id(record.id(), "").identity;
    let sql = "DELETE FROM tombstones
               WHERE identity_hash = ?2 OR id_hash = ?1 AND (namespace_hash = ?3 OR identity_hash = ?4 OR NOT forgotten)";
    connection.prepare_cached(sql)?.execute([id.0, identity.0, namespace.0, unknown.0])?;
    // What another namespace forgot under this id gives up the id, and is still known by its text.
    let sql = "UPDATE OR REPLACE tombstones SET id_hash = identity_hash WHERE id_hash = ?";
    connection.prepare_cached(sql)?.execute([id.0]).map(drop)
}

impl Store {
    /// The tombstones of forgotten memories.
    pub(crate) fn tombstones(&self) -> crate::Result<Tombstones> {
        self.all_tombstones().map(Tombstones::from_iter)
    }

    /// Also those of removed ones.
    pub(crate) fn all_tombstones(&self) -> crate::Result<Vec<Tombstone>> {
        all(&self.connection, &self.shape).at(&self.path)
    }
}
