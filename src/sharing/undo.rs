//! Holds back a mass delete, and takes it back on request.

use std::collections::HashSet;

use super::replica::Replica;
use super::settings::Channel;
use super::state::Written;
use crate::format::ShortHash;
use crate::{Finding, Reason, Result};

/// So many deletes are held whatever the store's size, and so few never are.
const MANY_DELETES: u64 = 1000;
const FEW_DELETES: u64 = 2;

fn is_mass(deletes: u64, of: u64) -> bool {
    deletes > MANY_DELETES || deletes > FEW_DELETES.max(of / 2)
}

/// Each memory that is to come back, with the ids of the values that it had.
pub(super) type Undone = Vec<(String, Vec<u64>)>;

impl Replica {
    /// A refusal if this store has deleted too many of the memories that it shares, of which it had `count`.
    pub(super) fn held_deletes(&self, count: u64) -> Option<Finding> {
        let unseen = self.counts.unseen_deletes;
        let deletes = self.counts.own_deletes + unseen;
        let of = if unseen > 0 { count.max(self.settings.count) + unseen } else { count };
        let message = format!("this store has deleted {deletes} of the {of} shared memories, so nothing was synced");
        (is_mass(deletes, of) && self.settings.channel == Channel::Memories)
            .then(|| Finding::new(Reason::DeletesHeld, message))
    }

    /// Takes back the deletes that have not been sent. A few forgets among them were meant, and stay.
    pub(super) fn undo_deletes(&mut self) -> Result<Undone> {
        let mut forgotten = HashSet::<ShortHash>::from_iter(self.own_tombstones()?.iter().map(|it| it.id));
        if is_mass(forgotten.len() as u64, self.settings.count) {
            for id in forgotten.drain() {
                self.execute("DELETE FROM tombstones WHERE id_hash = ?", [id.0])?;
            }
        }
        let sql = "SELECT id FROM shared_memories
                   WHERE identity_hash IS NOT NULL AND id NOT IN (SELECT id FROM memories WHERE id IS NOT NULL)";
        let mut undone = Undone::new();
        for id in self.column::<String>(sql, [])? {
            let shared = self.read(&id)?;
            if shared.rows.is_empty() && !forgotten.contains(&ShortHash::of_id(&id)) {
                self.drop_state(&shared)?;
                undone.push((id, shared.state.values.iter().map(Written::id).collect()));
            }
        }
        Ok(undone)
    }

    /// A finding if the merge has not brought all of them back, as they were or newer.
    pub(super) fn not_undone(&self, undone: &Undone) -> Result<Option<Finding>> {
        let mut missing = 0;
        for (id, values) in undone {
            let state = self.read(id)?.state;
            let is_known = |id: &u64| state.replaced.contains(id) || state.values.iter().any(|it| it.id() == *id);
            missing += u64::from(!values.iter().all(is_known) && self.tombstone_of(ShortHash::of_id(id))?.is_none());
        }
        let message = format!("the repository lacks {missing} of the {} deleted memories as they were", undone.len());
        Ok((missing > 0).then(|| Finding::new(Reason::UndoIncomplete, message)))
    }
}
