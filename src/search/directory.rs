//! What ranking needs of every row, in memory: its namespace, length and age, its vectors, and its place in a conversation.
//!
//! It is read only by a search that needs it: one by meaning, one within namespaces, or one with many ties.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use rusqlite::{Connection, Result, Row};

use super::corpus::length_sql;
use super::postings::Postings;
use super::turns::Turns;
use super::vectors::Vectors;
use crate::clock;
use crate::format::{Field, embedding};
use crate::models::Model;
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
}

/// A directory that searches share. It grows with the store, and is never copied.
#[derive(Default)]
pub(super) struct SharedDirectory(RwLock<Directory>);

impl SharedDirectory {
    /// With every row up to `last_row`, and perhaps later ones. A thread must hold only one at a time.
    pub(super) fn get(
        &self,
        connection: &Connection,
        shape: &Shape,
        last_row: i64,
        model: Option<&Model>,
    ) -> Result<RwLockReadGuard<'_, Directory>> {
        let has_vectors =
            |known: &Directory| model.is_none_or(|model| known.vectors.as_ref().is_some_and(|own| own.are_of(model)));
        let known = self.0.read();
        if has_vectors(&known) && known.read_to >= Some(last_row) {
            return Ok(known);
        }
        drop(known);
        let mut known = self.0.write();
        if !has_vectors(&known) {
            *known = Directory { vectors: model.map(Vectors::new), ..Directory::default() };
        }
        if known.read_to < Some(last_row) {
            known.read(connection, shape, last_row).inspect_err(|_| *known = Directory::default())?;
        }
        Ok(RwLockWriteGuard::downgrade(known))
    }
}

impl Directory {
    fn read(&mut self, connection: &Connection, shape: &Shape, last_row: i64) -> Result<()> {
        let [namespace, importance, created_at, label, vectors] =
            [Field::Namespace, Field::Importance, Field::CreatedAt, Field::EmbeddingModel, Field::Embedding]
                .map(|field| shape.sql(field));
        let for_meaning =
            if self.vectors.is_some() { format!(", {label}, {vectors}, fact_text, identifier") } else { String::new() };
        let mut query = connection.prepare_cached(&format!(
            "SELECT rowid, id, {namespace}, {created_at}, {}, cast(coalesce({importance}, 0.5) AS REAL){for_meaning}
             FROM memories WHERE rowid BETWEEN ? AND ? ORDER BY rowid",
            length_sql(shape)
        ))?;
        let mut rows = query.query([self.read_to.map_or(i64::MIN, |row| row + 1), last_row])?;
        // Rows that were loaded together often have the same time.
        let (mut last_created_at, mut time) = (String::new(), i64::MIN);
        while let Some(row) = rows.next()? {
            let (id, namespace, created_at) = (bytes(row, 1), self.namespace_number(text(row, 2)), text(row, 3));
            if created_at != last_created_at {
                created_at.clone_into(&mut last_created_at);
                time = time_of(created_at);
            }
            let mut numbers = 0..0;
            if let Some(vectors) = &mut self.vectors {
                numbers = vectors.add(embedding::model_and_passages(text(row, 6)), bytes(row, 7));
                self.turns.add(self.rows.len(), (namespace, time), [id, bytes(row, 9)], text(row, 8));
            }
            self.entries.push(Entry {
                length: row.get(4)?,
                importance: row.get(5)?,
                age: Age::new(time, id),
                vectors: numbers,
            });
            self.rows.push(row.get(0)?);
            self.namespaces.push(namespace);
        }
        self.turns.put_in_order();
        self.read_to = Some(last_row);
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
            return visible.collect();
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
