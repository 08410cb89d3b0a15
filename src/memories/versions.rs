//! What a memory said before each edit. The table stays in its store, as the event log does.

use std::path::Path;

use rusqlite::{Connection, Row, params};
use serde::Serialize;
use serde_json::value::RawValue;

use super::cursor;
use super::list::Paging;
use super::promotion::unknown_memory;
use crate::format::{Field, Record, ShortHash};
use crate::store::{Memory, Store};
use crate::{At, Control, Result, clock};

pub(super) const TABLE: &str = "memory_versions";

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

/// What an edit can change in a memory, as it was at some time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Version {
    /// Its number. The first is 1.
    pub version: u64,
    /// The text.
    pub fact_text: String,
    /// The summary.
    pub fact_summary: String,
    /// A JSON list.
    #[cfg_attr(feature = "server", schemars(with = "serde_json::Value"))]
    pub tags: Box<RawValue>,
    /// A JSON object.
    #[cfg_attr(feature = "server", schemars(with = "serde_json::Value"))]
    pub metadata: Box<RawValue>,
    /// From 0 to 1.
    pub importance: f64,
    /// When search stops finding it.
    pub expires_at: Option<String>,
    /// When it was added, or last changed.
    pub written_at: String,
    /// When an edit replaced it. The current version has no such time.
    pub replaced_at: Option<String>,
}

/// The versions of a memory.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Versions {
    /// The memory's id.
    pub memory_id: String,
    /// The current one, and then the earlier ones, newest first.
    pub versions: Vec<Version>,
    /// The cursor of the next page, if there is one.
    pub next_cursor: Option<String>,
}

impl Version {
    fn of(record: &Record<'_>) -> Self {
        let Memory { version, fact_text, fact_summary, tags, metadata, importance, .. } = Memory::of(record);
        let [created_at, updated_at] = [Field::CreatedAt, Field::UpdatedAt].map(|field| record.text(field));
        let expires_at = clock::expiry(created_at, record.integer(Field::TtlSeconds)).map(|end| end.to_string());
        let written_at = if updated_at.is_empty() { created_at } else { updated_at }.to_owned();
        Self { version, fact_text, fact_summary, tags, metadata, importance, expires_at, written_at, replaced_at: None }
    }

    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let raw = |name: &str| row.get(name).map(|text| RawValue::from_string(text).unwrap_or_default());
        Ok(Self {
            version: row.get::<_, i64>("version")?.unsigned_abs(),
            fact_text: row.get("fact_text")?,
            fact_summary: row.get("fact_summary")?,
            tags: raw("tags")?,
            metadata: raw("metadata_json")?,
            importance: row.get("importance")?,
            expires_at: row.get("expires_at")?,
            written_at: row.get("written_at")?,
            replaced_at: row.get("replaced_at")?,
        })
    }

    fn size(&self) -> usize {
        self.fact_text.len() + self.fact_summary.len() + self.tags.get().len() + self.metadata.get().len()
    }
}

/// Keeps a row that is about to be edited, and returns the number of the next version.
/// A restore can set a row back, and even then no number is given twice.
pub(super) fn keep(connection: &Connection, record: &Record<'_>, now: &str) -> rusqlite::Result<u64> {
    connection.execute_batch(CREATE)?;
    let Version { version, fact_text, fact_summary, tags, metadata, importance, expires_at, written_at, .. } =
        Version::of(record);
    let [namespace, identifier, hash] =
        [Field::Namespace, Field::Identifier, Field::ContentHash].map(|field| record.text(field));
    let sql = "INSERT INTO memory_versions
               SELECT ?1, max(?2, coalesce(max(version), 0) + 1), ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14
               FROM memory_versions WHERE memory_id = ?1 RETURNING version";
    #[rustfmt::skip]
    let values = params![
        record.id(), version.cast_signed(), namespace, identifier, hash, ShortHash::of_record(record).0,
        fact_text, fact_summary, tags.get(), metadata.get(), importance, expires_at, written_at, now,
    ];
    connection.prepare_cached(sql)?.query_one(values, |row| row.get(0)).map(|kept: i64| kept.unsigned_abs() + 1)
}

/// The versions of the memory `id` in the store at `db`.
pub fn versions(db: impl AsRef<Path>, id: &str, paging: &Paging, control: &Control) -> Result<Versions> {
    Store::reading(db.as_ref(), control, |store| read(&store, id, &[], paging, usize::MAX))
}

/// The same within `namespaces`, if there are any. The page ends once it has `most_bytes`.
pub(crate) fn read(
    store: &Store,
    id: &str,
    namespaces: &[String],
    paging: &Paging,
    most_bytes: usize,
) -> Result<Versions> {
    let row = store.memory_within(id, namespaces)?.ok_or_else(|| unknown_memory(id))?;
    let below = cursor::number(paging.cursor.as_deref())?;
    let versions = Vec::from_iter(below.is_none().then(|| Version::of(&row.0)));
    let mut page = Versions { memory_id: id.to_owned(), versions, next_cursor: None };
    if store.shape.object(TABLE).is_none() {
        return Ok(page);
    }
    let sql =
        "SELECT * FROM memory_versions WHERE memory_id = ? AND namespace = ? AND version < ? ORDER BY version DESC";
    let values = params![id, row.0.text(Field::Namespace), below.unwrap_or(i64::MAX)];
    let mut query = store.connection.prepare(sql).at(&store.path)?;
    let mut bytes: usize = page.versions.iter().map(Version::size).sum();
    for earlier in query.query_map(values, Version::read).at(&store.path)? {
        let earlier = earlier.at(&store.path)?;
        bytes += earlier.size();
        let is_full = bytes > most_bytes || paging.limit.is_some_and(|limit| page.versions.len() as u64 >= limit);
        if is_full && !page.versions.is_empty() {
            page.next_cursor = Some((earlier.version + 1).to_string());
            break;
        }
        page.versions.push(earlier);
    }
    Ok(page)
}
