//! The corpora that a searcher keeps: that of the whole store, and those of the namespaces that were searched last.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::corpus::Corpus;
use crate::store::Touched;

/// How many rows all parts may have together, and how many a part counts for at least.
const MOST_ROWS: usize = 2_000_000;
const LEAST_ROWS: usize = 500;
/// A corpus that has not been searched during so many writes is dropped.
const MOST_TOUCHED: usize = 100_000;

/// What is known for some namespaces, or with none for the whole store.
#[derive(Default)]
pub(super) enum Known {
    #[default]
    Nothing,
    Corpus(Arc<Corpus>),
    /// They are searched in the corpus of the whole store until this time, when that may have outgrown them.
    NoPart(Instant),
}

/// Whoever brings a corpus up to date holds its lock, so that only the searches of that corpus wait.
pub(super) type Slot = Arc<Mutex<Known>>;

#[derive(Default)]
struct Entry {
    slot: Slot,
    /// What was written since its corpus was last brought up to date.
    touched: Vec<Touched>,
    rows: usize,
    last_use: u64,
}

#[derive(Default)]
pub(super) struct Kept {
    entries: HashMap<Vec<String>, Entry>,
    uses: u64,
}

impl Kept {
    pub(super) fn slot(&mut self, namespaces: &[String]) -> Slot {
        self.entries.entry(namespaces.to_vec()).or_default().slot.clone()
    }

    /// What was written since `slot` was last used. `None` if it was dropped meanwhile, so that it has to be read anew.
    /// It is then taken back, unless there is another.
    pub(super) fn take_touched(&mut self, namespaces: &[String], slot: &Slot) -> Option<Vec<Touched>> {
        self.uses += 1;
        let Some(entry) = self.entries.get_mut(namespaces) else {
            self.entries
                .insert(namespaces.to_vec(), Entry { slot: slot.clone(), last_use: self.uses, ..Entry::default() });
            return None;
        };
        entry.last_use = self.uses;
        Arc::ptr_eq(&entry.slot, slot).then(|| std::mem::take(&mut entry.touched))
    }

    pub(super) fn note(&mut self, touched: &[Touched]) {
        if touched.is_empty() {
            return;
        }
        self.entries.retain(|namespaces, entry| {
            let is_own = |row: &&Touched| namespaces.is_empty() || namespaces.contains(&row.namespace);
            entry.touched.extend(touched.iter().filter(is_own).cloned());
            entry.touched.len() <= if namespaces.is_empty() { MOST_TOUCHED } else { entry.rows.max(LEAST_ROWS) }
        });
    }

    /// Notes the size of a part that was read, and drops those that were used longest ago to make room for it.
    pub(super) fn make_room(&mut self, namespaces: &[String], rows: usize) {
        self.entries.get_mut(namespaces).into_iter().for_each(|entry| entry.rows = rows);
        let weight = |entry: &Entry| entry.rows.max(LEAST_ROWS);
        while self.entries.values().map(weight).sum::<usize>() > MOST_ROWS {
            let parts = self.entries.iter().filter(|(namespaces, _)| !namespaces.is_empty());
            let Some((oldest, _)) = parts.min_by_key(|(_, entry)| entry.last_use) else { return };
            self.entries.remove(&oldest.clone());
        }
    }
}
