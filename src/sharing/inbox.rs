//! Fetches the files that a store has not read, and merges them.

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use super::field;
use super::file::Received;
use super::journal::{Action, Change, Entry, KnownFile, random_change_id};
use super::line::Line;
use super::replica::{Replica, Shared};
use super::settings::Channel;
use super::state::{ChangeId, State, Written};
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

/// Whose word a file is.
struct Sender {
    number: i64,
    /// Those of the store that wrote it, by the key that has signed it.
    own_changes: HashSet<ChangeId>,
    /// With a signature, the change under which the log has whatever else it brings.
    relay: Option<Change>,
}

impl Sender {
    /// Whether its own entries own up to all that joining `theirs` does to `ours`.
    fn accounts_for(&self, theirs: &State, entries: &[Entry], ours: &State) -> bool {
        let is_own = |entry: &&Entry| entry.action != Action::Resent && self.own_changes.contains(&entry.change);
        let is_known = |value: &Written| {
            ours.replaced.contains(&value.id()) || ours.values.iter().any(|known| known.hash == value.hash)
        };
        let is_logged = |value: &Written| entries.iter().filter(is_own).any(|entry| entry.change == value.change);
        let replaces = ours.values.iter().any(|value| theirs.replaced.contains(&value.id()));
        theirs.values.iter().all(|value| is_known(value) || is_logged(value))
            && (!replaces || entries.iter().any(|entry| is_own(&entry)))
    }
}

impl Replica {
    /// Returns whether it had a new tombstone. `known` is the file's number if it is read again.
    pub(super) fn merge(&mut self, file: &ChangeFile, known: Option<i64>, received: Received) -> Result<bool> {
        let Received { contents, states, signer } = received;
        let add = || self.sql(|connection| KnownFile::add(connection, &file.name, file.size, states.len(), false));
        let number = known.map_or_else(add, Ok)?;
        let mut sender = Sender { number, own_changes: HashSet::new(), relay: None };
        for change in &contents.changes {
            self.sql(|connection| change.write(connection, signer.as_deref().filter(|_| change.store == file.store)))?;
            let known = self.sql(|connection| Change::read(connection, change.id))?;
            let is_own = known.is_some_and(|(known, its_signer)| known.store == file.store && its_signer == signer);
            sender.own_changes.extend(is_own.then_some(change.id));
        }
        let (id, store, time) = (random_change_id(), file.store.clone(), self.change.time);
        sender.relay = signer.map(|author| Change { id, store, author, time });
        let mut has_new_tombstone = false;
        for tombstone in &contents.tombstones {
            if self.scope.covers_namespace(tombstone.namespace) {
                has_new_tombstone |= self.add_tombstone(tombstone, None)?;
            }
        }
        for ((line, record), state) in contents.memories.into_iter().zip(states) {
            self.merge_line(&line, state, record, &sender)?;
        }
        Ok(has_new_tombstone)
    }

    fn merge_line(
        &mut self,
        line: &Line,
        mut state: State,
        record: Option<Record<'static>>,
        sender: &Sender,
    ) -> Result<()> {
        let file = sender.number;
        let Some(id) = line.ids.first() else { return Ok(()) };
        if record.as_ref().is_some_and(|record| !self.scope.covers(record)) {
            return Ok(());
        }
        let entries = line.entries();
        for entry in &entries {
            let is_hearsay = !sender.own_changes.contains(&entry.change);
            self.sql(|connection| entry.write(connection, id, record.is_some().then_some(file), is_hearsay))?;
        }
        let hashes = line.ids.iter().filter(|_| self.has_tombstones).map(|id| ShortHash::of_id(id));
        if let Some((tombstone, is_unsent)) = self.first_tombstone(hashes)? {
            if record.is_some() {
                self.execute("UPDATE shared_files SET is_stale = true WHERE number = ?", [file])?;
                self.counts.unseen_deletes += u64::from(is_unsent && self.was_never_here(id)?);
            }
            let postponed = line.ids.iter().filter_map(|id| self.postponed.take(id));
            let more = Vec::from_iter(postponed.flat_map(|shared| shared.ids));
            return self.forget(line.ids.iter().chain(&more), &tombstone);
        } else if record.is_none() && state.replaced.is_empty() {
            return Ok(());
        }

        let mut shared = Shared { offered: record, ..Shared::default() };
        for id in &line.ids {
            if !shared.ids.contains(id) {
                let part = self.postponed.take(id).map_or_else(|| self.open(id), |part| Ok(Some(part)))?;
                let Some(part) = part else {
                    self.postponed.put(shared);
                    return self.note_withdrawn(id);
                };
                shared.absorb(part);
            }
        }
        if let Some(relay) = sender.relay.as_ref().filter(|_| !sender.accounts_for(&state, &entries, &shared.state)) {
            self.sql(|connection| relay.write(connection, Some(&relay.author)))?;
            self.sql(|connection| Entry::new(relay.id, Action::Relayed).write(connection, id, None, false))?;
        }
        let change = self.change.id;
        let is_new_here = |value: &Written| value.change == change;
        let was_added_now = shared.state.values.iter().any(|value| is_new_here(value) && value.is_first);
        let is_edit = |value: &Written| !value.is_first && !field::is_bookkeeping(value.field);
        let is_theirs_too = |ours: &Written| state.values.iter().any(|theirs| theirs.hash == ours.hash);
        let is_kept = |ours: &Written| !(is_new_here(ours) && is_theirs_too(ours) && (ours.is_first || was_added_now));
        if shared.state.values.iter().any(|value| is_new_here(value) && is_edit(value) && is_kept(value)) {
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
        let (version, has_replaced) = (shared.state.version, !shared.state.replaced.is_empty());
        shared.state.values.retain(is_kept);
        let knows_all = version <= state.version
            && shared.state.repeats.is_subset(&state.repeats)
            && (!has_replaced || shared.state.replaced.is_subset(&state.replaced));
        shared.join(state);
        if was_added_now && knows_all && shared.ids == line.ids && !shared.state.values.iter().any(is_new_here) {
            let sql = "DELETE FROM shared_log WHERE memory_id = ? AND change = ? AND action = ?";
            self.execute(sql, (id, change, Action::Added.name()))?;
        }
        self.save_or_postpone(shared)
    }

    /// Whether this store has only now heard of a memory.
    fn was_never_here(&self, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM shared_log WHERE memory_id = ? AND change = ?";
        Ok(self.column::<i64>(sql, (id, self.change.id))?.is_empty())
    }
}
