//! Fetches the files that a store has not read, and merges them.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use super::field;
use super::file::Received;
use super::journal::{Action, KnownFile};
use super::line::Line;
use super::replica::{Replica, Shared};
use super::settings::Channel;
use super::state::{State, Written};
use crate::backup::repository::ChangeFile;
use crate::format::{Record, ShortHash};
use crate::io::{Staging, Storage, files};
use crate::{At, Control, Result};

/// Copies a file, so that nothing waits for the network under the write lock. `None` if it has not arrived whole.
pub(super) fn fetch(
    storage: &Storage,
    file: &ChangeFile,
    staging: &Staging,
    control: &Control,
) -> Result<Option<PathBuf>> {
    let Some(source) = storage.open(&file.name, control)? else { return Ok(None) };
    let path = staging.scratch(&file.name.replace('/', "-"));
    let mut copy = File::create(&path).at(&path)?;
    let digest =
        files::copy_hashing(source, &storage.path(&file.name), |bytes| copy.write_all(bytes).at(&path), control)?;
    Ok(file.has_digest(digest).then_some(path))
}

impl Replica {
    /// Returns whether it had a new tombstone. `known` is the file's number if it is read again.
    pub(super) fn merge(&mut self, file: &ChangeFile, known: Option<i64>, received: Received) -> Result<bool> {
        let Received { contents, states, signer } = received;
        let add = || self.sql(|connection| KnownFile::add(connection, &file.name, file.size, states.len(), false));
        let number = known.map_or_else(add, Ok)?;
        for change in &contents.changes {
            self.sql(|connection| change.write(connection, signer.as_deref().filter(|_| change.store == file.store)))?;
        }
        let mut has_new_tombstone = false;
        for tombstone in &contents.tombstones {
            if self.scope.covers_namespace(tombstone.namespace) {
                has_new_tombstone |= self.add_tombstone(tombstone, None)?;
            }
        }
        let mut memories = Vec::from_iter(contents.memories.into_iter().zip(states));
        // Removals go first, or a memory that has taken the place of a removed one would be merged with it.
        memories.sort_by_key(|((_, record), _)| record.is_some());
        for ((line, record), state) in memories {
            self.merge_line(&line, state, record, number)?;
        }
        Ok(has_new_tombstone)
    }

    fn merge_line(&mut self, line: &Line, mut state: State, record: Option<Record<'static>>, file: i64) -> Result<()> {
        let Some(id) = line.ids.first() else { return Ok(()) };
        if record.as_ref().is_some_and(|record| !self.scope.covers(record)) {
            return Ok(());
        }
        for entry in line.entries() {
            self.sql(|connection| entry.write(connection, id, record.is_some().then_some(file)))?;
        }
        let hashes = line.ids.iter().filter(|_| self.has_tombstones).map(|id| ShortHash::of_id(id));
        if let Some((tombstone, is_unsent)) = self.first_tombstone(hashes)? {
            if record.is_some() {
                self.execute("UPDATE shared_files SET is_stale = true WHERE number = ?", [file])?;
                self.counts.unseen_deletes += u64::from(is_unsent && self.was_never_here(id)?);
            }
            return self.forget(&line.ids, &tombstone);
        } else if record.is_none() && state.replaced.is_empty() {
            return Ok(());
        }

        let mut shared = Shared { offered: record, ..Shared::default() };
        for id in &line.ids {
            if !shared.ids.contains(id) {
                let Some(part) = self.open(id)? else { return Ok(()) };
                self.absorb(&mut shared, part);
            }
        }
        let change = self.change.id;
        let is_new_here = |value: &Written| value.change == change;
        let is_edit = |value: &Written| !value.is_first && !field::is_bookkeeping(value.field);
        if shared.state.values.iter().any(|value| is_new_here(value) && is_edit(value)) {
            // So that a caller who has read either side cannot edit the merge unawares.
            let is_news = |theirs: &Written| {
                is_edit(theirs)
                    && !shared.state.replaced.contains(&theirs.id())
                    && !shared.state.values.contains(theirs)
            };
            if self.settings.channel == Channel::Memories && state.values.iter().any(is_news) {
                state.version = state.version.max(shared.state.version) + 1;
            }
        }
        // A store that joins with the memories of the others has no need to send them.
        let was_added_now = shared.state.values.iter().any(|value| is_new_here(value) && value.is_first);
        let (version, has_replaced) = (shared.state.version, !shared.state.replaced.is_empty());
        let is_theirs_too = |ours: &Written| state.values.iter().any(|theirs| theirs.hash == ours.hash);
        shared
            .state
            .values
            .retain(|ours| !(is_new_here(ours) && is_theirs_too(ours) && (ours.is_first || was_added_now)));
        let knows_all = version <= state.version
            && shared.state.repeats.is_subset(&state.repeats)
            && (!has_replaced || shared.state.replaced.is_subset(&state.replaced));
        self.join(&mut shared, state);
        if was_added_now && knows_all && shared.ids == line.ids && !shared.state.values.iter().any(is_new_here) {
            let sql = "DELETE FROM shared_log WHERE memory_id = ? AND change = ? AND action = ?";
            self.execute(sql, (id, change, Action::Added.name()))?;
        }
        self.save(shared)
    }

    /// Whether this store has only now heard of a memory.
    fn was_never_here(&self, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM shared_log WHERE memory_id = ? AND change = ?";
        Ok(self.column::<i64>(sql, (id, self.change.id))?.is_empty())
    }
}
