//! What ranking needs of every row, in memory: its namespace, length and age, its vectors, and its place in a conversation.
//!
//! It is read only by a search that needs it: one by meaning, one within namespaces, or one with many ties.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use rusqlite::{Connection, Params, Result, Row};

use super::corpus::{Corpus, length_sql};
use super::postings::Postings;
use super::turns::Turns;
use super::vectors::Vectors;
use crate::clock;
use crate::format::{Field, embedding};
use crate::models::Space;
use crate::store::shape::Shape;

pub(super) struct Entry {
    /// In bytes.
    pub(super) length: f32,
    pub(super) importance: f32,
    pub(super) age: Age,
    /// The numbers of its passages' vectors.
    pub(super) vectors: Range<u32>,
}

/// Settles ties: the greater is the newer, or else has the lower id. A restore changes rowids, but not this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Age {
    /// In microseconds.
    pub(super) time: i64,
    id_start: Reverse<[u8; 20]>,
    pub(super) id_hash: u32,
}

impl Age {
    pub(super) fn new(time: i64, id: &[u8]) -> Self {
        let mut id_start = [0; 20];
        id_start.iter_mut().zip(id).for_each(|(kept, byte)| *kept = *byte);
        Self { time, id_start: Reverse(id_start), id_hash: xxhash_rust::xxh3::xxh3_64(id) as u32 }
    }
}

/// A `created_at` for [`Age`]. One that is no time is the oldest.
pub(super) fn time_of(created_at: &str) -> i64 {
    clock::parse(created_at).map_or(i64::MIN, |time| time.as_microsecond())
}

/// A column as text. Anything else is empty.
pub(super) fn text<'r>(row: &'r Row<'_>, column: usize) -> &'r str {
    simdutf8::basic::from_utf8(bytes(row, column)).unwrap_or_default()
}

pub(super) fn bytes<'r>(row: &'r Row<'_>, column: usize) -> &'r [u8] {
    row.get_ref(column).ok().and_then(|cell| cell.as_bytes().ok()).unwrap_or_default()
}

/// The rows in the order of their rowids. A row's *position* is its index in each list.
#[derive(Default)]
pub(super) struct Directory {
    pub(super) rows: Vec<i64>,
    pub(super) entries: Vec<Entry>,
    namespaces: Vec<u32>,
    namespace_numbers: HashMap<String, u32, foldhash::fast::RandomState>,
    /// Of one model, and only once a search has asked for them.
    pub(super) vectors: Option<Vectors>,
    pub(super) turns: Turns,
    read_to: Option<i64>,
    /// How much of its corpus's list of changed rows it has taken in.
    renewed_to: usize,
}

/// The namespace of a row that was deleted. It keeps its position.
const GONE: u32 = u32::MAX;

/// A directory that searches share. It grows with the store, and is never copied.
#[derive(Default)]
pub(super) struct SharedDirectory(RwLock<Directory>);

impl SharedDirectory {
    /// With every row of `corpus`, and perhaps as a later state has them. A thread must hold only one at a time.
    pub(super) fn get(
        &self,
        connection: &Connection,
        shape: &Shape,
        corpus: &Corpus,
        space: Option<&Space>,
    ) -> Result<RwLockReadGuard<'_, Directory>> {
        let has_vectors =
            |known: &Directory| space.is_none_or(|space| known.vectors.as_ref().is_some_and(|own| own.are_of(space)));
        let known = self.0.read();
        if has_vectors(&known) && known.read_to >= Some(corpus.last_row) && known.renewed_to >= corpus.changed.len() {
            return Ok(known);
        }
        drop(known);
        let mut known = self.0.write();
        let catch_up = |known: &mut Directory| {
            if !has_vectors(known) || !known.renew(connection, shape, corpus)? {
                *known = Directory {
                    vectors: space.map(Vectors::new),
                    renewed_to: corpus.changed.len(),
                    ..Directory::default()
                };
            }
            known.extend(connection, shape, corpus)
        };
        catch_up(&mut known).inspect_err(|_| *known = Directory::default())?;
        Ok(RwLockWriteGuard::downgrade(known))
    }
}

impl Directory {
    /// Reads the rows that were added.
    fn extend(&mut self, connection: &Connection, shape: &Shape, corpus: &Corpus) -> Result<()> {
        if self.read_to >= Some(corpus.last_row) {
            return Ok(());
        }
        let first = self.read_to.map_or(i64::MIN, |row| row + 1);
        match &corpus.part {
            Some(part) => {
                self.read_listed(connection, shape, &part.rows[part.rows.partition_point(|&row| row < first)..])
            }
            None => self.read(connection, shape, "BETWEEN ? AND ?", [first, corpus.last_row]),
        }?;
        // A search of an earlier state may get here last.
        (self.read_to, self.renewed_to) = (Some(corpus.last_row), self.renewed_to.min(corpus.changed.len()));
        Ok(())
    }

    /// Reads the rows again that were changed. False if one needs a position between two others.
    fn renew(&mut self, connection: &Connection, shape: &Shape, corpus: &Corpus) -> Result<bool> {
        let Some(changed) = corpus.changed.get(self.renewed_to..).filter(|rows| !rows.is_empty()) else {
            return Ok(true);
        };
        let mut rows = Vec::from_iter(changed.iter().copied().filter(|&row| Some(row) <= self.read_to));
        rows.sort_unstable();
        let positions = Vec::from_iter(rows.iter().filter_map(|row| self.rows.binary_search(row).ok()));
        if rows.iter().any(|row| Some(row) < self.rows.last() && self.rows.binary_search(row).is_err()) {
            return Ok(false);
        }
        positions.iter().for_each(|&at| self.namespaces[at] = GONE);
        self.turns.remove(&positions);
        rows.retain(|row| corpus.part.as_ref().is_none_or(|part| part.rows.binary_search(row).is_ok()));
        self.renewed_to = corpus.changed.len();
        self.read_listed(connection, shape, &rows).map(|()| true)
    }

    fn read_listed(&mut self, connection: &Connection, shape: &Shape, rows: &[i64]) -> Result<()> {
        self.read(connection, shape, "IN (SELECT value FROM json_each(?))", [serde_json::json!(rows).to_string()])
    }

    /// `rowids` is a condition. Each row that meets it has a position already, or comes after the last.
    fn read(&mut self, connection: &Connection, shape: &Shape, rowids: &str, params: impl Params) -> Result<()> {
        let [namespace, importance, created_at, label, vectors] =
            [Field::Namespace, Field::Importance, Field::CreatedAt, Field::EmbeddingModel, Field::Embedding]
                .map(|field| shape.sql(field));
        let for_meaning =
            if self.vectors.is_some() { format!(", {label}, {vectors}, fact_text, identifier") } else { String::new() };
        let mut query = connection.prepare_cached(&format!(
            "SELECT rowid, id, {namespace}, {created_at}, {}, cast(coalesce({importance}, 0.5) AS REAL){for_meaning}
             FROM memories WHERE rowid {rowids} ORDER BY rowid",
            length_sql(shape)
        ))?;
        let mut rows = query.query(params)?;
        // Rows that were loaded together often have the same time.
        let (mut last_created_at, mut time) = (String::new(), i64::MIN);
        while let Some(row) = rows.next()? {
            let (id, namespace, created_at) = (bytes(row, 1), self.namespace_number(text(row, 2)), text(row, 3));
            if created_at != last_created_at {
                created_at.clone_into(&mut last_created_at);
                time = time_of(created_at);
            }
            let rowid: i64 = row.get(0)?;
            let is_new = self.rows.last() < Some(&rowid);
            let position = if is_new { self.rows.len() } else { self.rows.partition_point(|&known| known < rowid) };
            let mut numbers = 0..0;
            if let Some(vectors) = &mut self.vectors {
                numbers = vectors.add(embedding::model_and_passages(text(row, 6)), bytes(row, 7));
                self.turns.add(position, (namespace, time), [id, bytes(row, 9)], text(row, 8));
            }
            let entry =
                Entry { length: row.get(4)?, importance: row.get(5)?, age: Age::new(time, id), vectors: numbers };
            if is_new {
                self.entries.push(entry);
                self.rows.push(rowid);
                self.namespaces.push(namespace);
            } else {
                (self.entries[position], self.namespaces[position]) = (entry, namespace);
            }
        }
        self.turns.put_in_order();
        Ok(())
    }

    fn namespace_number(&mut self, name: &str) -> u32 {
        if let Some(&known) = self.namespace_numbers.get(name) {
            return known;
        }
        let number = self.namespace_numbers.len() as u32;
        self.namespace_numbers.insert(name.to_owned(), number);
        number
    }

    /// The positions of the rows up to `last_row` that are in these namespaces, or in any if there is none.
    pub(super) fn select(&self, namespaces: &[String], last_row: i64) -> Vec<u32> {
        let visible = 0..self.rows.partition_point(|&row| row <= last_row) as u32;
        if namespaces.is_empty() {
            return visible.filter(|&at| self.namespaces[at as usize] != GONE).collect();
        }
        let wanted = Vec::from_iter(namespaces.iter().filter_map(|name| self.namespace_numbers.get(name)));
        visible.zip(&self.namespaces).filter(|(_, number)| wanted.contains(number)).map(|(at, _)| at).collect()
    }

    /// The position of each row of `postings`, with its count.
    pub(super) fn positions<'a>(&'a self, postings: &'a Postings) -> impl Iterator<Item = (usize, f32)> + 'a {
        let mut from = 0;
        postings.rows().iter().filter_map(move |&(row, count)| {
            // Rowids rise by at least one, so the row is no further on than this. Without gaps it is just there.
            let ahead = usize::try_from(row.saturating_sub(*self.rows.get(from)?)).ok()?;
            let furthest = from.saturating_add(ahead).min(self.rows.len() - 1);
            let is_there = self.rows[furthest] == row;
            from = if is_there { furthest } else { from + self.rows[from..furthest].binary_search(&row).ok()? };
            Some((from, count))
        })
    }
}
