//! `sync log`: who changed what.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::journal::{Action, Change, Entry};
use super::settings::Settings;
use crate::store::Store;
use crate::{At, Control, Result};

/// Options of [`log`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct LogOptions {
    /// Only the memories whose id starts so.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub id: Option<String>,
    /// Only the changes of this signer or name, or of the store whose id starts so.
    #[cfg_attr(feature = "cli", arg(long, value_name = "WHO"))]
    pub by: Option<String>,
    /// At most so many entries.
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value = "50"))]
    pub limit: Option<u32>,
}

/// Who made a change. All is empty for an edit of this store that no sync has seen yet.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Author {
    /// The name that the signers' file has for the key, if the signature was checked.
    pub signer: Option<String>,
    /// The name that the store gives itself.
    pub name: String,
    /// That store's id.
    pub store: String,
    /// When, by that store's clock.
    pub time: String,
}

impl Author {
    pub(super) fn of(change: Change, signer: Option<String>) -> Self {
        let time = Timestamp::from_second(change.time / 1000).unwrap_or_default().to_string();
        Self { signer, name: change.author, store: change.store, time }
    }
}

/// What one sync of one store did to one memory.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// Who, and when it was synced.
    #[serde(flatten)]
    pub by: Author,
    /// What.
    pub action: Action,
    /// The keys of the fields that it wrote.
    pub fields: Vec<&'static str>,
    /// The memory's id.
    pub memory_id: String,
    /// Its identifier, if the store has it.
    pub identifier: Option<String>,
}

/// The changes that the store at `db` has sent and taken, newest first.
pub fn log(db: impl AsRef<Path>, options: &LogOptions, control: &Control) -> Result<Vec<LogEntry>> {
    let db = db.as_ref();
    let sql = "SELECT change, action, fields, NULL, store, author, time, iif(is_hearsay, NULL, signer), memory,
                   (SELECT identifier FROM memories WHERE id = memory)
               FROM (SELECT *, coalesce((SELECT merged_into FROM shared_memories WHERE id = memory_id), memory_id) AS memory
                   FROM shared_log JOIN shared_changes ON id = change
                   WHERE action != 'resent' AND (?2 IS NULL OR ?2 = coalesce(signer, author) OR instr(store, ?2) = 1)
                       AND (?1 IS NULL OR instr(memory_id, ?1) = 1 OR instr(memory, ?1) = 1)
                   ORDER BY time DESC, memory_id LIMIT ?3)
               ORDER BY time DESC, memory_id";
    let read = |row: &rusqlite::Row<'_>| {
        let entry = Entry::read(row)?;
        let change = Change { id: entry.change, store: row.get(4)?, author: row.get(5)?, time: row.get(6)? };
        let (by, fields) = (Author::of(change, row.get(7)?), entry.field_keys().collect());
        Ok(LogEntry { by, action: entry.action, fields, memory_id: row.get(8)?, identifier: row.get(9)? })
    };
    Store::reading(db, control, |store| {
        Settings::require(&store.connection, db)?;
        let values = (&options.id, &options.by, options.limit.map_or(-1, i64::from));
        store.connection.prepare(sql).and_then(|mut query| query.query_map(values, read)?.collect()).at(db)
    })
}
