//! The key and digest of each memory that a reader has sent.

use hashbrown::HashTable;

use super::reimport::Key;

/// A map would take twice the memory, and half as much again while it grows.
#[derive(Default)]
pub(super) struct Sent {
    entries: Vec<(Key, u64)>,
    /// Positions in `entries`.
    table: HashTable<u32>,
}

impl Sent {
    /// How many were sent before it.
    pub(super) fn position(&self, key: Key) -> Option<usize> {
        self.table.find(key.short(), |&position| self.entries[position as usize].0 == key).map(|&found| found as usize)
    }

    pub(super) fn digest(&self, key: Key) -> Option<u64> {
        self.position(key).map(|position| self.entries[position].1)
    }

    /// For a key that is not there yet.
    pub(super) fn add(&mut self, key: Key, digest: u64) {
        let hash = |&position: &u32| self.entries[position as usize].0.short();
        self.table.insert_unique(key.short(), self.entries.len() as u32, hash);
        self.entries.push((key, digest));
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }
}
