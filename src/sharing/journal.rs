//! The tables of who changed what, and of the files that carry it.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Result, params};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::line::hex;
use super::state::{ChangeId, encode_ids};
use crate::format::Field;
use crate::store::sql::collect;

/// The file of a row that is yet to be sent.
pub(super) const UNSENT: i64 = 0;

/// What a change did to a memory. If it did several things, the last in this order names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// Sent it again as it was.
    Resent,
    /// Passed on a change that it does not call its own.
    Relayed,
    /// Made it one with a memory that says the same.
    Merged,
    /// Kept it, because one store had edited it while another removed it.
    Kept,
    /// Changed some fields.
    Edited,
    /// Settled a conflict.
    Resolved,
    /// Shared it for the first time, or again after it was removed.
    Added,
    /// Deleted its row.
    Removed,
    /// Erased it for good.
    Forgotten,
}

impl Action {
    /// As in JSON.
    pub fn name(self) -> &'static str {
        ["resent", "relayed", "merged", "kept", "edited", "resolved", "added", "removed", "forgotten"][self as usize]
    }
}

impl FromSql for Action {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::deserialize(value.as_str()?.into_deserializer())
            .map_err(|_: serde::de::value::Error| FromSqlError::InvalidType)
    }
}

/// Who made a change, by their own word.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Change {
    #[serde(with = "hex")]
    pub(super) id: ChangeId,
    pub(super) store: String,
    pub(super) author: String,
    /// In milliseconds since 1970.
    pub(super) time: i64,
}

pub(super) fn random_change_id() -> ChangeId {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    (high ^ low).cast_signed()
}

impl Change {
    /// With its signer.
    pub(super) fn read(connection: &Connection, id: ChangeId) -> Result<Option<(Self, Option<String>)>> {
        let mut query =
            connection.prepare_cached("SELECT store, author, time, signer FROM shared_changes WHERE id = ?")?;
        let read = |row: &rusqlite::Row<'_>| {
            Ok((Self { id, store: row.get(0)?, author: row.get(1)?, time: row.get(2)? }, row.get(3)?))
        };
        query.query_row([id], read).optional()
    }

    /// What its signer says takes the place of what others have passed on.
    pub(super) fn write(&self, connection: &Connection, signer: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO shared_changes VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
                   SET (store, author, time, signer) = (?2, ?3, ?4, ?5) WHERE signer IS NULL AND ?5 IS NOT NULL";
        connection.prepare_cached(sql)?.execute(params![self.id, self.store, self.author, self.time, signer]).map(drop)
    }
}

/// What one change did to one memory.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub(super) change: ChangeId,
    pub(super) action: Action,
    /// A bit for each field that it wrote.
    pub(super) fields: u32,
    /// The ids of the values that it replaced. `None` stands for all that were ever replaced.
    pub(super) replaced: Option<Vec<u64>>,
}

impl Entry {
    pub(super) fn new(change: ChangeId, action: Action) -> Self {
        Self { change, action, fields: 0, replaced: None }
    }

    pub(super) fn field_keys(&self) -> impl Iterator<Item = &'static str> {
        Field::ALL.into_iter().filter(|&field| self.fields & 1 << field as u32 != 0).map(Field::key)
    }

    pub(super) fn add(&mut self, more: Self) {
        self.action = self.action.max(more.action);
        self.fields |= more.fields;
        self.replaced = self.replaced.take().zip(more.replaced).map(|(some, others)| [some, others].concat());
    }

    /// Adds what this store has just done to what its change has done before.
    pub(super) fn write_own(mut self, connection: &Connection, id: &str) -> Result<()> {
        let sql =
            "DELETE FROM shared_log WHERE memory_id = ? AND change = ? RETURNING change, action, fields, replaced";
        if let Some(earlier) = connection.prepare_cached(sql)?.query_row((id, self.change), Self::read).optional()? {
            self.add(earlier);
        }
        self.write(connection, id, Some(UNSENT), false)
    }

    /// An entry that this store sends stays with its own file.
    pub(super) fn write(&self, connection: &Connection, id: &str, file: Option<i64>, is_hearsay: bool) -> Result<()> {
        let sql = "INSERT INTO shared_log VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE
                   SET is_hearsay = is_hearsay AND ?7, file = iif(
                       file IS 0 OR EXISTS (SELECT 1 FROM shared_files WHERE number = file AND is_own), file, ?6)";
        let replaced = self.replaced.as_ref().map(encode_ids);
        connection
            .prepare_cached(sql)?
            .execute(params![id, self.change, self.action.name(), self.fields, replaced, file, is_hearsay])
            .map(drop)
    }

    /// From a row that starts with the columns of its fields.
    pub(super) fn read(row: &rusqlite::Row<'_>) -> Result<Self> {
        let replaced = row.get_ref(3)?.as_blob_or_null()?.map(|bytes| super::state::decode_ids(bytes).collect());
        Ok(Self { change: row.get(0)?, action: row.get(1)?, fields: row.get(2)?, replaced })
    }
}

/// A file of the repository that the store has read or written.
pub(super) struct KnownFile {
    pub(super) number: i64,
    pub(super) name: String,
    pub(super) size: u64,
    pub(super) is_own: bool,
    pub(super) is_stale: bool,
}

impl KnownFile {
    pub(super) fn all(connection: &Connection) -> Result<Vec<Self>> {
        collect(connection, "SELECT number, name, size, is_own, is_stale FROM shared_files", |row| {
            let size = row.get::<_, i64>(2)?.unsigned_abs();
            Ok(Self { number: row.get(0)?, name: row.get(1)?, size, is_own: row.get(3)?, is_stale: row.get(4)? })
        })
    }

    /// Returns its number.
    pub(super) fn add(connection: &Connection, name: &str, size: u64, entries: usize, is_own: bool) -> Result<i64> {
        let sql = "INSERT INTO shared_files (name, size, entries, is_own) VALUES (?, ?, ?, ?)";
        connection.prepare_cached(sql)?.insert(params![name, size.cast_signed(), entries as i64, is_own])
    }
}
