//! Memories with one identity. They are merged only once all that is known of each has been joined, since one of them
//! may have been edited since.

use std::collections::HashMap;

use super::journal::{Action, Entry};
use super::replica::{Replica, Shared};
use crate::format::{Cell, Field, Record, ShortHash, identity};
use crate::store::StoredRow;
use crate::{Reason, Result};

/// The memories that wait for the end of a merge, because a later file may save this store from deciding on them.
#[derive(Default)]
pub(super) struct Postponed {
    memories: Vec<Option<Shared>>,
    places: HashMap<String, usize>,
}

impl Postponed {
    pub(super) fn take(&mut self, id: &str) -> Option<Shared> {
        self.memories[*self.places.get(id)?].take()
    }

    pub(super) fn put(&mut self, shared: Shared) {
        if shared.ids.is_empty() {
            return;
        }
        self.places.extend(shared.ids.iter().map(|id| (id.clone(), self.memories.len())));
        self.memories.push(Some(shared));
    }
}

impl Replica {
    pub(super) fn save_or_postpone(&mut self, mut shared: Shared) -> Result<()> {
        if shared.lost.is_empty() {
            let mut record = self.winners(&mut shared);
            if record.as_mut().map(|record| self.twin_of(record, &shared)).transpose()?.flatten().is_none() {
                return self.write(shared, record);
            }
        }
        self.postponed.put(shared);
        Ok(())
    }

    pub(super) fn save_postponed(&mut self) -> Result<()> {
        let mut all = Vec::from_iter(std::mem::take(&mut self.postponed).memories.into_iter().flatten());
        // Their rows give up their old identities first, so two memories can swap their texts.
        for row in all.iter_mut().flat_map(|shared| &mut shared.rows) {
            let unused = identity::random_id();
            self.loader.transaction.update(row, &[(Field::ContentHash, Cell::from(unused.as_str()))])?;
            row.record.set(Field::ContentHash, unused);
        }
        all.into_iter().try_for_each(|shared| self.save(shared))
    }

    /// Writes a memory's state and its row, and merges it with any other that now says the same.
    pub(super) fn save(&mut self, mut shared: Shared) -> Result<()> {
        loop {
            let Some(mut record) = self.winners(&mut shared) else { return self.write(shared, None) };
            let Some(twin) = self.twin_of(&mut record, &shared)? else { return self.write(shared, Some(record)) };
            let Some(twin) = self.open(&twin)? else {
                let message = "a row that cannot be shared has its text";
                self.warnings.push(record.finding(Reason::DuplicateMemory, message));
                return Ok(());
            };
            shared.absorb(twin);
            shared.note(Entry::new(self.change.id, Action::Merged));
        }
    }

    /// The id of another row with the record's identity.
    fn twin_of(&self, record: &mut Record<'_>, shared: &Shared) -> Result<Option<String>> {
        let has_it = |row: &StoredRow| identity::FIELDS.iter().all(|&field| row.record.get(field) == record.get(field));
        if shared.rows.iter().any(has_it) {
            return Ok(None);
        }
        let twin = self.transaction().find_with_identity(identity::FIELDS.map(|field| record.cell(field)))?;
        Ok(twin.map(|twin| twin.record.id().to_owned()).filter(|id| !shared.ids.contains(id)))
    }

    /// The memories that once had an identity. Whoever missed that they lost it would take them for twins.
    pub(super) fn former_holders(&self, identity: ShortHash) -> Result<Vec<String>> {
        let sql = "SELECT coalesce(merged_into, id) FROM shared_former JOIN shared_memories USING (id)
                   WHERE shared_former.identity_hash = ?";
        self.column(sql, [identity.0])
    }
}
