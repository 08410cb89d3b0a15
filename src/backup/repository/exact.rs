//! The load of a restore, which makes rows what they were and merges nothing.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rusqlite::OptionalExtension;
use xxhash_rust::xxh3::xxh3_128;

use super::name::is_store_name;
use crate::format::{Field, Record, Rules, Sink};
use crate::store::sql::collect;
use crate::store::{Gone, LoadPolicy, Loader, Row, Store, statuses};
use crate::{At, Findings, Reason, Result};

/// Has the family of the backup that a store was restored from, so that its own backups go on with that history.
const ORIGIN: &str = "store_origin";

pub(super) fn origin(store: &Store) -> Result<Option<String>> {
    if store.shape.object(ORIGIN).is_none() {
        return Ok(None);
    }
    let origin =
        store.connection.query_row("SELECT id FROM store_origin", [], |row| row.get::<_, String>(0)).optional();
    Ok(origin.at(&store.path)?.filter(|origin| is_store_name(origin)))
}

#[derive(Default)]
pub(super) struct Exact {
    pub(super) is_new_store: bool,
    pub(super) overwrite: bool,
    /// Its namespaces are all that may change.
    pub(super) scope: Rules,
    /// Whether the rows in that scope that the backup lacks are deleted.
    pub(super) deletes: bool,
    pub(super) origin: Option<String>,
    /// A hash of each id that the backup has.
    pub(super) ids: Mutex<Vec<u128>>,
    pub(super) deleted: AtomicU64,
    pub(super) conflicts: Mutex<Findings>,
}

impl LoadPolicy for Exact {
    fn load(&self, loader: &mut Loader, row: &Row<'_>) -> Result<()> {
        if self.is_new_store {
            return loader.load(row);
        }
        let (record, holder) = (loader.record(row)?, loader.transaction.find_by_id(row.id())?);
        let twin = loader.transaction.find_by_identity(row)?.filter(|twin| twin.record.id() != row.id());
        let is_same = |stored: &Record<'_>| record.changed_fields(stored).iter().all(|field| field.describes_vector());
        match (&holder, &twin) {
            (Some(holder), _) if !self.scope.covers(&holder.record) => return loader.load(row),
            (Some(holder), _) if !self.overwrite && is_same(&holder.record) => loader.outcome.duplicates += 1,
            (Some(_), _) if !self.overwrite => {
                self.conflicts
                    .lock()
                    .push(record.finding(Reason::WouldOverwrite, "the store has another version of it"));
            }
            (None, Some(_)) if !self.deletes => loader.outcome.duplicates += 1,
            _ if loader.keeps_out(&record)? => {}
            _ => {
                if let Some(twin) = &twin {
                    // If the backup has it, it comes back as it was then.
                    loader.transaction.delete(twin, Some(Gone::Removed))?;
                    self.deleted.fetch_add(u64::from(!self.has(twin.record.id())), Ordering::Relaxed);
                }
                return match &holder {
                    Some(holder) => loader.overwrite(row, holder),
                    None => loader.load_new(row),
                };
            }
        }
        Ok(())
    }

    fn has_work(&self) -> bool {
        self.deletes
    }

    fn finish(&self, loader: &mut Loader) -> Result<()> {
        std::mem::take(&mut *self.conflicts.lock()).in_file(loader.transaction.path()).refuse_any()?;
        if self.deletes && !self.is_new_store {
            self.delete_the_rest(loader)?;
        }
        let transaction = &mut loader.transaction;
        if !self.is_new_store {
            statuses::renew(transaction)?;
        }
        let Some(origin) = &self.origin else { return Ok(()) };
        let connection = transaction.connection();
        let create = "CREATE TABLE IF NOT EXISTS store_origin (id TEXT NOT NULL); DELETE FROM store_origin";
        let noted = connection
            .execute_batch(create)
            .and_then(|()| connection.execute("INSERT INTO store_origin VALUES (?)", [origin]));
        noted.map(drop).at(transaction.path())
    }
}

impl Exact {
    /// `ids` is sorted by now.
    fn has(&self, id: &str) -> bool {
        self.ids.lock().binary_search(&xxh3_128(id.as_bytes())).is_ok()
    }

    fn delete_the_rest(&self, loader: &mut Loader) -> Result<()> {
        let transaction = &mut loader.transaction;
        let namespaces = HashSet::<&str>::from_iter(self.scope.namespaces.iter().map(String::as_str));
        let namespace = if namespaces.is_empty() { "''".into() } else { transaction.shape().sql(Field::Namespace) };
        let others: Vec<Option<i64>> =
            collect(transaction.connection(), &format!("SELECT rowid, id, {namespace} FROM memories"), |row| {
                let text = |index| row.get_ref(index).map(|value| value.as_str().unwrap_or_default());
                let is_in_scope = namespaces.is_empty() || namespaces.contains(text(2)?);
                (is_in_scope && !self.has(text(1)?)).then(|| row.get(0)).transpose()
            })
            .at(transaction.path())?;
        for rowid in others.into_iter().flatten() {
            if let Some(stored) = transaction.find_by_rowid(rowid)? {
                transaction.delete(&stored, Some(Gone::Removed))?;
                self.deleted.fetch_add(1, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}

/// Passes records on, and notes their ids.
pub(super) struct Noting<'a, S>(pub(super) &'a S, pub(super) &'a Exact);

impl<S: Sink> Sink for Noting<'_, S> {
    type Batch = (S::Batch, Vec<u128>);

    fn stage(&self, (batch, ids): &mut Self::Batch, line: u64, record: &mut Record<'_>) -> Result<()> {
        if !self.1.is_new_store {
            ids.push(xxh3_128(record.id().as_bytes()));
        }
        self.0.stage(batch, line, record)
    }

    fn finish_batch(&self, (batch, _): &mut Self::Batch) -> Result<()> {
        self.0.finish_batch(batch)
    }

    fn commit(&self, (batch, ids): &mut Self::Batch) -> Result<()> {
        self.1.ids.lock().append(ids);
        self.0.commit(batch)
    }
}
