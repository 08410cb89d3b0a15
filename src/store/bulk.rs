//! Sets a store's indexes aside for a load that is about as large as the store.
//!
//! Row by row, each index costs a read and a write of a random page once it outgrows the cache.
//! Sorting every row again is quicker.

use std::collections::HashMap;

use rusqlite::Connection;

use super::schema::{self, IDENTITY_COLUMNS, IDENTITY_INDEX};
use super::shape::{IdentityIndex, Shape};
use super::{fulltext, rows};
use crate::format::{Cell, Record, identity};

/// Ours and those of HotMem 0.2.6. Any that the store's owner added stay in place.
const INDEXES: [&str; 5] = [
    IDENTITY_INDEX,
    schema::NAMESPACE_INDEX,
    "idx_memories_identifier_created",
    "idx_memories_identifier",
    "idx_memories_content_hash",
];

/// From the short key of an identity to rowids. It only grows, so each row that it names has to be checked.
pub(super) struct IdentityMap(HashMap<u64, i64>);

impl IdentityMap {
    /// Where two keys collide, the later one counts up to the next that is free.
    pub(crate) fn insert(&mut self, mut key: u64, rowid: i64) {
        while *self.0.entry(key).or_insert(rowid) != rowid {
            key = key.wrapping_add(1);
        }
    }

    /// Leaves out an identity with a cell that is not text, which no record's would equal.
    pub(super) fn insert_identity(&mut self, cells: [Cell<'_>; 3], rowid: i64) {
        let mut record = Record::default();
        for (field, cell) in identity::FIELDS.into_iter().zip(cells) {
            let Cell::Text(bytes) = cell else { return };
            let Ok(text) = str::from_utf8(bytes) else { return };
            record.set(field, text);
        }
        if let Some(key) = identity::key(&record) {
            self.insert(key as u64, rowid);
        }
    }

    pub(crate) fn candidates(&self, key: u64) -> impl Iterator<Item = i64> {
        (0..).map_while(move |step| self.0.get(&key.wrapping_add(step)).copied())
    }
}

/// Drops the indexes if that pays for `incoming` rows, and returns the map that takes their place.
pub(crate) fn begin(connection: &Connection, shape: &Shape, incoming: u64) -> rusqlite::Result<Option<IdentityMap>> {
    let stored: i64 = connection.query_one("SELECT coalesce(max(rowid), 0) FROM memories", [], |row| row.get(0))?;
    // The owner's triggers may need the indexes, or write rows that the loader does not see.
    if incoming < stored.unsigned_abs().div_ceil(2)
        || shape.identity_index == IdentityIndex::Missing
        || fulltext::has_other_triggers(connection)?
    {
        return Ok(None);
    }
    let mut identities = IdentityMap(HashMap::with_capacity((stored.unsigned_abs() + incoming) as usize));
    let sql = format!("SELECT {IDENTITY_COLUMNS}, rowid FROM memories WHERE content_hash != ''");
    let mut query = connection.prepare(&sql)?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let cells = [row.get_ref(0)?, row.get_ref(1)?, row.get_ref(2)?].map(rows::cell);
        identities.insert_identity(cells, row.get(3)?);
    }
    drop(rows);
    INDEXES.iter().try_for_each(|name| connection.execute_batch(&format!("DROP INDEX IF EXISTS {name}")))?;
    Ok(Some(identities))
}

/// Builds the indexes that `shape` had.
pub(crate) fn end(connection: &Connection, shape: &Shape) -> rusqlite::Result<()> {
    // Each of the sorter's threads takes as much memory as the cache.
    connection.execute_batch("PRAGMA cache_size = -16384; PRAGMA threads = 2")?;
    for name in INDEXES {
        let Some(sql) = shape.object(name) else { continue };
        if name == IDENTITY_INDEX && shape.identity_index == IdentityIndex::Narrower {
            schema::create_identity_index(connection)?;
        } else {
            connection.execute_batch(sql)?;
        }
        // Dropping an index also dropped what the owner's ANALYZE had found.
        if shape.object("sqlite_stat1").is_some() {
            connection.execute_batch(&format!("ANALYZE {name}"))?;
        }
    }
    Ok(())
}
