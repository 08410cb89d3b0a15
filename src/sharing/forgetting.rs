//! Tombstones between stores. A forgotten id is gone for good, and so is a memory with its text that was added unawares.

use rusqlite::params;

use super::journal::{Action, Entry, UNSENT};
use super::replica::Replica;
use crate::format::{Cell, Field, ShortHash, Tombstone, identity};
use crate::memories::forget::delete;
use crate::store::sql::collect;
use crate::{Finding, Reason, Result};

/// The condition that a row of `tombstones` is of a forgotten memory, and has been neither sent nor received.
const IS_NEW: &str =
    "forgotten AND NOT EXISTS (SELECT 1 FROM shared_tombstones AS known WHERE known.id_hash = tombstones.id_hash)";

impl Replica {
    /// Those that this store has made since the last sync, in the shared namespaces.
    pub(super) fn own_tombstones(&self) -> Result<Vec<Tombstone>> {
        let sql = format!("SELECT id_hash, identity_hash, namespace_hash FROM tombstones WHERE {IS_NEW}");
        let mut new: Vec<_> = self.sql(|connection| collect(connection, &sql, read_tombstone))?;
        new.retain(|tombstone| self.scope.covers_namespace(tombstone.namespace));
        Ok(new)
    }

    pub(super) fn take_own_tombstones(&mut self) -> Result<()> {
        let new = self.own_tombstones()?;
        if !new.is_empty() {
            new.iter().try_for_each(|tombstone| self.add_tombstone(tombstone, Some(UNSENT)).map(drop))?;
            for id in self.covered()? {
                self.execute("INSERT OR IGNORE INTO shared_changed VALUES (?)", [id])?;
            }
        }
        Ok(())
    }

    /// False if it was known. `file` carries it.
    pub(super) fn add_tombstone(&mut self, tombstone: &Tombstone, file: Option<i64>) -> Result<bool> {
        let Tombstone { id, identity, namespace, .. } = tombstone;
        let sql = "INSERT OR IGNORE INTO shared_tombstones VALUES (?, ?, ?, ?)";
        let is_new = self.execute(sql, params![id.0, identity.0, namespace.0, file])? > 0;
        if is_new {
            self.has_tombstones = true;
            self.loader.transaction.add_tombstone(tombstone)?;
        }
        Ok(is_new)
    }

    /// The hashes of the ids of the forgotten memories that had this identity.
    pub(super) fn forgotten_with(&self, identity: ShortHash) -> Result<Vec<ShortHash>> {
        let ids = self.column("SELECT id_hash FROM shared_tombstones WHERE identity_hash = ?", [identity.0])?;
        Ok(ids.into_iter().map(ShortHash).collect())
    }

    /// A tombstone with this id, and whether it is yet to be sent.
    pub(super) fn tombstone_of(&self, id: ShortHash) -> Result<Option<(Tombstone, bool)>> {
        let sql = "SELECT id_hash, identity_hash, namespace_hash, file IS 0 FROM shared_tombstones WHERE id_hash = ?";
        let read = |row: &rusqlite::Row<'_>| Ok((read_tombstone(row)?, row.get(3)?));
        self.sql(|connection| connection.prepare_cached(sql)?.query_map([id.0], read)?.next().transpose())
    }

    /// The shared memories that a tombstone has the id or the identity of.
    pub(super) fn covered(&self) -> Result<Vec<String>> {
        let sql = "SELECT id FROM shared_memories WHERE id_hash IN (SELECT id_hash FROM shared_tombstones)
                   OR identity_hash IN (SELECT identity_hash FROM shared_tombstones)";
        self.column(sql, [])
    }

    /// The id under which to share a changed row, if any. A memory that has been revived gets a new one.
    pub(super) fn unless_forgotten(&mut self, id: String) -> Result<Option<String>> {
        let Some((tombstone, _)) = self.tombstone_of(ShortHash::of_id(&id))? else { return Ok(Some(id)) };
        let mut new_id = None;
        if let Some(row) = self.transaction().find_by_id(&id)? {
            let sql = "SELECT 1 FROM tombstones WHERE id_hash = ? AND identity_hash = ? AND forgotten";
            let has_crept_back =
                !self.column::<i64>(sql, [tombstone.id.0, ShortHash::of_record(&row.record).0])?.is_empty();
            if !self.scope.covers(&row.record) {
                return Ok(Some(id));
            } else if !has_crept_back {
                let new = new_id.insert(identity::random_id());
                self.loader.transaction.update(&row, &[(Field::Id, Cell::from(new.as_str()))])?;
                self.move_notes(&id, new)?;
                let message = format!("its id is that of a forgotten memory, so it is shared as {new}");
                self.skip(Finding::new(Reason::NewId, message).about(&id));
            }
        }
        self.forget([&id], &tombstone).map(|()| new_id)
    }

    /// Erases each of these memories that a tombstone covers.
    pub(super) fn forget_covered(&mut self, ids: impl IntoIterator<Item = String>) -> Result<()> {
        for id in ids {
            let shared = self.read(&id)?;
            let mut hashes = Vec::from_iter(shared.ids.iter().map(|id| ShortHash::of_id(id)));
            if let Some(row) = shared.rows.first() {
                let twins = self.forgotten_with(ShortHash::of_record(&row.record))?;
                hashes.extend(twins.into_iter().filter(|twin| !shared.state.repeats.contains(twin)));
            }
            if let Some((tombstone, _)) = self.first_tombstone(hashes)? {
                self.forget([&id], &tombstone)?;
            }
        }
        Ok(())
    }

    pub(super) fn first_tombstone(
        &self,
        ids: impl IntoIterator<Item = ShortHash>,
    ) -> Result<Option<(Tombstone, bool)>> {
        ids.into_iter().find_map(|id| self.tombstone_of(id).transpose()).transpose()
    }

    /// Erases a memory under all of its ids. Those that `cause` does not name get tombstones, so that every store does the same.
    pub(super) fn forget<'a>(&mut self, ids: impl IntoIterator<Item = &'a String>, cause: &Tombstone) -> Result<()> {
        for id in ids {
            let shared = self.read(id)?;
            if shared.rows.iter().any(|row| !self.scope.covers(&row.record)) {
                continue;
            }
            self.drop_state(&shared)?;
            self.counts.deleted += shared.rows.len() as u64;
            if shared.rows.is_empty() {
                self.counts.own_deletes += shared.counted;
            }
            for id in &shared.ids {
                let hash = ShortHash::of_id(id);
                if self.tombstone_of(hash)?.is_none() {
                    self.add_tombstone(&Tombstone { id: hash, identity: hash, ..*cause }, Some(UNSENT))?;
                }
                if shared.stored.is_empty() && shared.rows.is_empty() {
                    continue;
                }
                let sql = "UPDATE shared_files SET is_stale = true WHERE number IN (SELECT file FROM shared_log WHERE memory_id = ?)";
                self.execute(sql, [id])?;
                if self.tombstone_of(hash)?.is_some_and(|(_, is_unsent)| is_unsent) {
                    self.sql(|connection| Entry::new(self.change.id, Action::Forgotten).write_own(connection, id))?;
                } else {
                    // The others need not hear what this run has done to it.
                    self.execute("DELETE FROM shared_log WHERE memory_id = ? AND change = ?", (id, self.change.id))?;
                }
                delete::erase_all_of(&mut self.loader.transaction, id)?;
            }
        }
        Ok(())
    }
}

pub(super) fn read_tombstone(row: &rusqlite::Row<'_>) -> rusqlite::Result<Tombstone> {
    let hash = |index| row.get(index).map(ShortHash);
    Ok(Tombstone { id: hash(0)?, identity: hash(1)?, namespace: hash(2)?, removed: false })
}
