//! `versions`: what a memory said before each edit.

use std::path::Path;

use rusqlite::{Row, params};
use serde::Serialize;
use serde_json::value::RawValue;

use super::cursor;
use super::list::Paging;
use super::promotion::unknown_memory;
use crate::format::{Field, Record};
use crate::store::versions::{self, TABLE};
use crate::store::{Memory, Store};
use crate::{At, Control, Result};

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
        let (written_at, expires_at) = versions::times(record);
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
