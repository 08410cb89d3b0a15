//! Sets a store's indexes aside for a load that is about as large as the store.
//!
//! Row by row, each index costs a read and a write of a random page once it outgrows the cache.
//! Sorting every row again is quicker.

use std::collections::HashMap;

use rusqlite::{Connection, Row};

use super::fulltext;
use super::schema::{IDENTITY_COLUMNS, IDENTITY_INDEX};
use super::shape::{IdentityIndex, Shape};
use crate::record::{Record, identity};

/// Ours and those of HotMem 0.2.6. Any that the store's owner added stay in place.
const INDEXES: [&str; 4] =
    [IDENTITY_INDEX, "idx_memories_identifier_created", "idx_memories_identifier", "idx_memories_content_hash"];

/// Drops the indexes if that pays for `incoming` rows, and returns the rowid of each identity in their place.
pub(super) fn begin(
    connection: &Connection,
    shape: &Shape,
    incoming: u64,
) -> rusqlite::Result<Option<HashMap<u64, i64>>> {
    let stored: i64 = connection.query_one("SELECT coalesce(max(rowid), 0) FROM memories", [], |row| row.get(0))?;
    // The owner's triggers may need the indexes, or write rows that the loader does not see.
    if incoming < stored.unsigned_abs().div_ceil(2)
        || shape.identity_index != IdentityIndex::Ours
        || fulltext::has_other_triggers(connection)?
    {
        return Ok(None);
    }
    let rowids = identities(connection, stored.unsigned_abs() + incoming)?;
    INDEXES.iter().try_for_each(|name| connection.execute_batch(&format!("DROP INDEX IF EXISTS {name}")))?;
    Ok(Some(rowids))
}

/// Builds the indexes again, as `shape` had them.
pub(super) fn end(connection: &Connection, shape: &Shape) -> rusqlite::Result<()> {
    connection.execute_batch(SORTING)?;
    for (name, sql) in INDEXES.iter().filter_map(|name| Some((name, shape.object(name)?))) {
        connection.execute_batch(sql)?;
        // Dropping an index also dropped what the owner's ANALYZE had found.
        if shape.object("sqlite_stat1").is_some() {
            connection.execute_batch(&format!("ANALYZE {name}"))?;
        }
    }
    Ok(())
}

/// Each of the sorter's threads takes as much memory as the cache.
pub(super) const SORTING: &str = "PRAGMA cache_size = -16384; PRAGMA threads = 2";

fn identities(connection: &Connection, room: u64) -> rusqlite::Result<HashMap<u64, i64>> {
    let mut query =
        connection.prepare(&format!("SELECT {IDENTITY_COLUMNS}, rowid FROM memories WHERE content_hash != ''"))?;
    let (mut rows, mut rowids) = (query.query([])?, HashMap::with_capacity(room as usize));
    while let Some(row) = rows.next()? {
        if let Some(key) = key(row) {
            super::load::remember(&mut rowids, key as u64, row.get(identity::FIELDS.len())?);
        }
    }
    Ok(rowids)
}

/// `None` if a cell is not text, which no record's would equal.
fn key(row: &Row<'_>) -> Option<u128> {
    let mut record = Record::default();
    for (index, field) in identity::FIELDS.into_iter().enumerate() {
        record.set(field, row.get_ref(index).ok()?.as_str().ok()?);
    }
    identity::key(&record)
}
