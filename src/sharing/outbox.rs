//! Keeps a store's own files in order. Together they carry each memory that it has changed, and no forgotten one.
//!
//! A file is never changed. Its entries go into new files, with the state that their memories have now, and then it is deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::file::{Contents, size_of_record};
use super::forgetting::read_tombstone;
use super::journal::{Action, Change, Entry, KnownFile, random_change_id};
use super::line::Line;
use super::replica::{Replica, Shared, with_vector};
use super::settings::Keys;
use crate::Result;
use crate::backup::repository::ChangeFile;
use crate::format::{Record, ShortHash, Tombstone};
use crate::io::Staging;
use crate::store::sql::collect;

/// A file ends at about so many entries or bytes, which bounds what a forget has to rewrite.
const MOST_ENTRIES: usize = 2000;
const MOST_BYTES: usize = 8 << 20;
/// Once a store has so many small files it joins them, so that a listing stays short.
const MOST_SMALL_FILES: usize = 32;

/// A memory on its way into a file.
struct Outgoing {
    shared: Shared,
    record: Option<Record<'static>>,
    entries: Vec<Entry>,
}

impl Outgoing {
    fn bytes(&self) -> usize {
        let values = self.shared.state.values.iter().map(|value| value.content.len());
        self.record.iter().map(size_of_record).chain(values).sum()
    }

    fn identity(&self) -> Option<ShortHash> {
        self.record.as_ref().map(ShortHash::of_record)
    }
}

impl Replica {
    /// Has this store's files carry every memory and tombstone that it knows, also those of others.
    pub(super) fn resend(&self) -> Result<()> {
        let own = "SELECT number FROM shared_files WHERE is_own UNION SELECT 0";
        let sql = format!(
            "INSERT OR IGNORE INTO shared_log SELECT id, ?, ?, 0, NULL, 0, false FROM shared_memories
             WHERE state IS NOT NULL AND id NOT IN (SELECT memory_id FROM shared_log WHERE file IN ({own}))"
        );
        self.execute(&sql, (self.change.id, Action::Resent.name()))?;
        self.execute(&format!("UPDATE shared_log SET replaced = NULL WHERE file IN ({own})"), [])?;
        self.execute("UPDATE shared_tombstones SET file = 0", [])?;
        self.execute("UPDATE shared_files SET is_stale = true WHERE is_own", []).map(drop)
    }

    /// Takes what stale files carry out of them.
    pub(super) fn unfile_stale(&self) -> Result<()> {
        let small = format!("is_own AND NOT is_stale AND entries < {}", MOST_ENTRIES / 4);
        let sql = format!(
            "UPDATE shared_files SET is_stale = true
             WHERE {small} AND size < {} AND (SELECT count(*) FROM shared_files WHERE {small} AND size < {0}) >= {MOST_SMALL_FILES}",
            MOST_BYTES / 32
        );
        self.execute(&sql, [])?;
        for table in ["shared_log", "shared_tombstones"] {
            let stale = "SELECT number FROM shared_files WHERE is_own AND is_stale";
            self.execute(&format!("UPDATE {table} SET file = 0 WHERE file IN ({stale})"), [])?;
        }
        Ok(())
    }

    /// How many memories have changes of this store's that are in no file.
    pub(super) fn count_unsent(&self) -> Result<u64> {
        let sql = "SELECT count(DISTINCT memory_id) FROM shared_log WHERE file = 0 AND action != ?";
        Ok(self.column::<i64>(sql, [Action::Resent.name()])?.iter().sum::<i64>().unsigned_abs())
    }

    pub(super) fn has_unsent(&self) -> Result<bool> {
        let sql =
            "SELECT 1 FROM shared_log WHERE file = 0 UNION ALL SELECT 1 FROM shared_tombstones WHERE file = 0 LIMIT 1";
        Ok(!self.column::<i64>(sql, [])?.is_empty())
    }

    /// Puts all that is unsent into new files, and returns where they wait.
    pub(super) fn write_files(&mut self, keys: &Keys, staging: &Staging) -> Result<Vec<(ChangeFile, PathBuf)>> {
        let sql = "SELECT change, action, fields, replaced, memory_id, coalesce(merged_into, memory_id)
                   FROM shared_log LEFT JOIN shared_memories ON id = memory_id WHERE file = 0 ORDER BY 6";
        let read = |row: &rusqlite::Row<'_>| Ok((row.get(5)?, row.get(4)?, Entry::read(row)?));
        let unsent: Vec<(String, String, Entry)> = self.sql(|connection| collect(connection, sql, read))?;
        let sql = "SELECT id_hash, identity_hash, namespace_hash FROM shared_tombstones WHERE file = 0 ORDER BY 1, 2";
        let tombstones: Vec<_> = self.sql(|connection| collect(connection, sql, read_tombstone))?;
        let (mut memories, mut tombstones) = (unsent.chunk_by(|a, b| a.0 == b.0).peekable(), tombstones.into_iter());
        let mut files = Vec::new();
        while memories.peek().is_some() || tombstones.len() > 0 {
            let number = self.sql(|connection| KnownFile::add(connection, "", 0, 0, true))?;
            let mut contents =
                Contents { tombstones: tombstones.by_ref().take(10 * MOST_ENTRIES).collect(), ..Contents::default() };
            for tombstone in &contents.tombstones {
                let sql = "UPDATE shared_tombstones SET file = ? WHERE id_hash = ? AND identity_hash = ?";
                self.execute(sql, (number, tombstone.id.0, tombstone.identity.0))?;
            }
            let (mut count, mut bytes, mut carried) = (0, 0, BTreeMap::new());
            while let Some(rows) = memories.next_if(|_| count < MOST_ENTRIES && bytes < MOST_BYTES) {
                for (_, id, entry) in rows {
                    let sql = "UPDATE shared_log SET file = ? WHERE memory_id = ? AND change = ?";
                    self.execute(sql, (number, id, entry.change))?;
                }
                let memory = self.outgoing(&rows[0].0, rows.iter().map(|row| row.2.clone()).collect())?;
                (count, bytes) = (count + rows.len(), bytes + memory.bytes());
                carried.insert(rows[0].0.clone(), memory);
            }
            self.add_former_holders(&mut carried, &contents.tombstones, number)?;
            let mut changes = BTreeSet::from([self.change.id]);
            for Outgoing { shared, record, entries } in carried.into_values() {
                changes
                    .extend(entries.iter().map(|it| it.change).chain(shared.state.values.iter().map(|it| it.change)));
                contents.memories.push((Line::new(shared.ids, &shared.state, &entries), record));
            }
            contents.changes = self.changes(changes)?;
            let (path, entries) = (staging.scratch(&format!("new-{number}")), count + contents.tombstones.len() / 10);
            let file = contents.write(&path, &self.settings.store, self.settings.channel, keys, &self.control)?;
            let sql = "UPDATE shared_files SET (name, size, entries) = (?, ?, ?) WHERE number = ?";
            self.execute(sql, (&file.name, file.size.cast_signed(), entries as i64, number))?;
            files.push((file, path));
        }
        Ok(files)
    }

    fn outgoing(&self, id: &str, entries: Vec<Entry>) -> Result<Outgoing> {
        let mut shared = self.read(id)?;
        // Its row has become one that cannot be sent, and was warned of.
        if shared.state.values.iter().any(|value| value.content.is_empty()) {
            shared.state = Default::default();
        }
        let record = shared.state.record(shared.id()).zip(std::mem::take(&mut shared.rows).into_iter().next());
        Ok(Outgoing { record: record.map(|(record, row)| with_vector(record, &row.record)), shared, entries })
    }

    /// Has a file carry the whole state of each memory that once had an identity which the file names.
    fn add_former_holders(
        &self,
        carried: &mut BTreeMap<String, Outgoing>,
        tombstones: &[Tombstone],
        file: i64,
    ) -> Result<()> {
        let identities = carried.iter().filter_map(|(id, it)| Some((it.identity()?, id.clone())));
        let mut waiting = Vec::from_iter(identities.chain(tombstones.iter().map(|it| (it.identity, String::new()))));
        let entry = Entry::new(random_change_id(), Action::Resent);
        while let Some((identity, holder)) = waiting.pop() {
            for id in self.former_holders(identity)?.into_iter().filter(|id| *id != holder) {
                if let Some(memory) = carried.get_mut(&id) {
                    memory.entries.iter_mut().for_each(|entry| entry.replaced = None);
                    continue;
                }
                let memory = self.outgoing(&id, vec![entry.clone()])?;
                self.sql(|connection| entry.write(connection, &id, Some(file), false))?;
                waiting.extend(memory.identity().map(|identity| (identity, id.clone())));
                carried.insert(id, memory);
            }
        }
        Ok(())
    }

    fn changes(&self, ids: BTreeSet<i64>) -> Result<Vec<Change>> {
        let mut changes = BTreeMap::new();
        for id in ids {
            changes.extend(self.sql(|connection| Change::read(connection, id))?.map(|(change, _)| (id, change)));
        }
        Ok(changes.into_values().collect())
    }
}
