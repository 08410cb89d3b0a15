//! The table of what memories said before each edit. It stays in its store, as the event log does.

use rusqlite::{Connection, Result, params};

use super::Memory;
use crate::clock;
use crate::format::{Field, Record, ShortHash};

pub(crate) const TABLE: &str = "memory_versions";

/// The fields that a version has.
const FIELDS: [Field; 6] =
    [Field::FactText, Field::FactSummary, Field::Tags, Field::Metadata, Field::Importance, Field::TtlSeconds];

/// `identity` is that of the version's tombstone. Its namespace keeps it from whoever uses the id next.
const CREATE: &str = "CREATE TABLE IF NOT EXISTS memory_versions (
    memory_id TEXT NOT NULL,
    version INTEGER NOT NULL,
    namespace TEXT NOT NULL,
    identifier TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    identity BLOB NOT NULL,
    fact_text TEXT NOT NULL,
    fact_summary TEXT NOT NULL,
    tags TEXT NOT NULL,
    metadata_json TEXT NOT NULL,
    importance REAL NOT NULL,
    expires_at TEXT,
    written_at TEXT NOT NULL,
    replaced_at TEXT NOT NULL,
    UNIQUE (memory_id, version)
)";

/// When a record was last written, and when it expires.
pub(crate) fn times(record: &Record<'_>) -> (String, Option<String>) {
    let [created_at, updated_at] = [Field::CreatedAt, Field::UpdatedAt].map(|field| record.text(field));
    let expires_at = clock::expiry(created_at, record.integer(Field::TtlSeconds)).map(|end| end.to_string());
    (if updated_at.is_empty() { created_at } else { updated_at }.to_owned(), expires_at)
}

/// Whether `new` is another version than `old`.
pub(crate) fn differ(old: &Record<'_>, new: &Record<'_>) -> bool {
    new.changed_fields(old).iter().any(|field| FIELDS.contains(field))
}

/// The earlier texts of a memory.
pub(crate) fn texts(connection: &Connection, id: &str) -> Result<Vec<String>> {
    connection.prepare_cached(CREATE)?.execute([])?;
    let mut query = connection.prepare_cached("SELECT fact_text FROM memory_versions WHERE memory_id = ?")?;
    query.query_map([id], |row| row.get(0))?.collect()
}

/// Keeps a row that is about to be changed, and returns the number of the next version.
/// A restore can set a row back, and even then no number is given twice.
pub(crate) fn keep(connection: &Connection, record: &Record<'_>, now: &str) -> Result<u64> {
    connection.prepare_cached(CREATE)?.execute([])?;
    let Memory { id, version, namespace, identifier, fact_text, fact_summary, tags, metadata, importance, .. } =
        Memory::of(record);
    let (hash, (written_at, expires_at)) = (record.text(Field::ContentHash), times(record));
    let sql = "INSERT INTO memory_versions
               SELECT ?1, max(?2, coalesce(max(version), 0) + 1), ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14
               FROM memory_versions WHERE memory_id = ?1 RETURNING version";
    #[rustfmt::skip]
    let values = params![
        id, version.cast_signed(), namespace, identifier, hash, ShortHash::of_record(record).0,
        fact_text, fact_summary, tags.get(), metadata.get(), importance, expires_at, written_at, now,
    ];
    connection.prepare_cached(sql)?.query_one(values, |row| row.get(0)).map(|kept: i64| kept.unsigned_abs() + 1)
}
