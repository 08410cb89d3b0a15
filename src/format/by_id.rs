//! A little of each record of one source, so that those of another can be compared with them.

use std::ops::Range;

use super::{Record, embedding};
use crate::io::Digest;

/// What tells a record from any other with its id.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct State {
    pub(crate) fingerprint: Digest,
    pub(crate) remainder: u64,
}

impl State {
    /// Gives the record the vector that a restore would, so that a missing one is no difference.
    pub(crate) fn of(record: &mut Record<'_>) -> Self {
        embedding::fill_in(record, false);
        Self { fingerprint: record.fingerprint(), remainder: record.remainder() }
    }
}

struct Entry<T> {
    /// Where its id starts. Its note follows that.
    start: usize,
    id_length: u32,
    note_length: u32,
    value: T,
}

impl<T> Entry<T> {
    fn id(&self) -> Range<usize> {
        self.start..self.start + self.id_length as usize
    }
}

/// For each id a value and a note. All text is in one buffer.
pub(crate) struct ById<T> {
    text: String,
    entries: Vec<Entry<T>>,
}

impl<T> Default for ById<T> {
    fn default() -> Self {
        Self { text: String::new(), entries: Vec::new() }
    }
}

impl<T> ById<T> {
    /// Both texts come from one line or row, which is far below 4 GB.
    pub(crate) fn push(&mut self, id: &str, note: &str, value: T) {
        self.entries.push(Entry {
            start: self.text.len(),
            id_length: id.len() as u32,
            note_length: note.len() as u32,
            value,
        });
        self.text.extend([id, note]);
    }

    /// Moves everything out of `next`, through `adjust`.
    pub(crate) fn absorb(&mut self, next: &mut Self, adjust: impl Fn(T) -> T) {
        let moved =
            |entry: Entry<T>| Entry { start: entry.start + self.text.len(), value: adjust(entry.value), ..entry };
        self.entries.extend(next.entries.drain(..).map(moved));
        self.text.push_str(&next.text);
        next.text.clear();
    }

    /// Orders the entries by id, as [`ById::position`] needs them.
    pub(crate) fn sort(&mut self) {
        self.entries.sort_unstable_by(|a, b| self.text[a.id()].cmp(&self.text[b.id()]));
    }

    /// [`ById::sort`], and of the entries with one id only the last stays.
    pub(crate) fn sort_keeping_last(&mut self) {
        self.entries.sort_unstable_by(|a, b| self.text[a.id()].cmp(&self.text[b.id()]).then(b.start.cmp(&a.start)));
        self.entries.dedup_by(|a, b| self.text[a.id()] == self.text[b.id()]);
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Where the id is, or else where it would be. `guess` is tried first.
    pub(crate) fn position(&self, id: &str, guess: usize) -> Result<usize, usize> {
        if guess < self.len() && self.id(guess) == id {
            return Ok(guess);
        }
        self.entries.binary_search_by(|entry| self.text[entry.id()].cmp(id))
    }

    pub(crate) fn id(&self, position: usize) -> &str {
        &self.text[self.entries[position].id()]
    }

    pub(crate) fn note(&self, position: usize) -> &str {
        let entry = &self.entries[position];
        &self.text[entry.id().end..][..entry.note_length as usize]
    }

    pub(crate) fn value(&self, position: usize) -> &T {
        &self.entries[position].value
    }
}
