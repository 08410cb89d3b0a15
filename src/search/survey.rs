//! What every search of one state of a store needs to know, read once.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rusqlite::{Connection, Result};

use super::index::Index;
use super::lookup::Entry;
use super::postings::Postings;
use super::shelf::{ROOM, Shelf};
use super::words;
use crate::format::record::Field;
use crate::store::fulltext;
use crate::store::shape::Shape;

/// How many texts the average length is taken from.
const SAMPLE: usize = 128;

pub(super) struct Survey {
    pub(super) is_index_complete: bool,
    pub(super) row_count: u64,
    pub(super) last_row: i64,
    /// In bytes.
    pub(super) average_length: f32,
    pub(super) identifiers: Shelf,
    /// The summaries of rows without text.
    pub(super) summaries: Shelf,
    /// The stretches of text whose words the index cannot tell apart.
    pub(super) unspaced: Shelf,
    may_hide_words: OnceLock<bool>,
    /// The terms looked up so far.
    pub(super) entries: Cache<Entry>,
    /// The index's rows for common words, each up to some rowid. They outlast the addition of rows.
    pub(super) common: Arc<Cache<(Arc<Postings>, i64)>>,
}

/// Values by a text. When it is full, it starts again.
pub(super) struct Cache<T>(Mutex<Held<T>>);

struct Held<T> {
    /// Each with its size.
    values: HashMap<String, (T, usize)>,
    bytes: usize,
}

impl<T: Clone> Cache<T> {
    fn new() -> Self {
        Self(Mutex::new(Held { values: HashMap::new(), bytes: 0 }))
    }

    pub(super) fn get(&self, key: &str) -> Option<T> {
        self.0.lock().values.get(key).map(|(value, _)| value.clone())
    }

    /// `rows` are what makes the value large.
    pub(super) fn put(&self, key: &str, value: &T, rows: &Postings) {
        let (size, Held { values, bytes }) = (size_of_val(rows.rows()) + key.len() + 256, &mut *self.0.lock());
        if *bytes + size > ROOM {
            (*values, *bytes) = Default::default();
        }
        *bytes += size;
        *bytes -= values.insert(key.to_owned(), (value.clone(), size)).map_or(0, |(_, replaced)| replaced);
    }
}

/// The length in bytes of the text that a search shows for a row.
pub(super) fn length_sql(shape: &Shape) -> String {
    format!("coalesce(nullif(octet_length(fact_text), 0), octet_length({}), 0)", shape.sql(Field::FactSummary))
}

/// The last rowid, and the average length. The sample is by id, so that a restored store has the same one.
fn measure(connection: &Connection, shape: &Shape) -> Result<(i64, f32)> {
    let sample = format!("SELECT {} AS length FROM memories ORDER BY id LIMIT {SAMPLE}", length_sql(shape));
    let sql = format!(
        "SELECT (SELECT coalesce(max(rowid), 0) FROM memories), max(coalesce(avg(length), 0), 1.0) FROM ({sample})"
    );
    connection.prepare_cached(&sql)?.query_one([], |row| Ok((row.get(0)?, row.get(1)?)))
}

impl Survey {
    pub(super) fn take(connection: &Connection, shape: &Shape) -> Result<Self> {
        let is_index_complete = fulltext::is_complete(connection, shape)?;
        let (sizes, summary) = (Index::new(connection, is_index_complete).sizes(), shape.sql(Field::FactSummary));
        let count = format!("SELECT count(*) FROM {}", if is_index_complete { &sizes } else { "memories" });
        let (last_row, average_length) = measure(connection, shape)?;
        // The sizes are a small table, and so the quick way to the rows without words.
        let summaries = format!(
            "SELECT sizes.id AS row, {summary} FROM {sizes} AS sizes CROSS JOIN memories ON memories.rowid = sizes.id
             WHERE sz = x'00'"
        );
        Ok(Self {
            is_index_complete,
            row_count: connection.query_one(&count, [], |row| row.get::<_, i64>(0))?.unsigned_abs(),
            last_row,
            average_length,
            identifiers: Shelf::new("SELECT rowid AS row, identifier FROM memories".into(), words::fold_into),
            summaries: Shelf::new(summaries, words::fold_into),
            unspaced: Shelf::new("SELECT rowid AS row, fact_text FROM memories".into(), words::fold_beyond_index),
            may_hide_words: OnceLock::new(),
            entries: Cache::new(),
            common: Cache::new().into(),
        })
    }

    /// The survey of the same store with more rows, for the cost of reading those.
    pub(super) fn grown(&self, connection: &Connection, shape: &Shape) -> Result<Self> {
        let new = "SELECT count(*), coalesce(max(length(fact_text) != octet_length(fact_text)), 0) FROM memories WHERE rowid > ?";
        let (added, has_non_ascii): (i64, bool) =
            connection.prepare_cached(new)?.query_one([self.last_row], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let (last_row, average_length) = measure(connection, shape)?;
        let still_known = self.may_hide_words.get().filter(|&&hides| hides || !has_non_ascii);
        Ok(Self {
            is_index_complete: self.is_index_complete,
            row_count: self.row_count + added.unsigned_abs(),
            last_row,
            average_length,
            identifiers: self.identifiers.grown(connection, self.last_row)?,
            summaries: self.summaries.grown(connection, self.last_row)?,
            unspaced: self.unspaced.grown(connection, self.last_row)?,
            may_hide_words: still_known.map_or_else(OnceLock::new, |&hides| hides.into()),
            entries: Cache::new(),
            common: self.common.clone(),
        })
    }

    /// Fills the shelves that every search needs, through another connection to the same state.
    pub(super) fn read_ahead(&self, connection: &Connection) -> Result<()> {
        [&self.identifiers, &self.summaries].iter().try_for_each(|shelf| shelf.visit(connection, |_| ()))
    }

    pub(super) fn may_hide_words(&self, index: Index<'_>) -> Result<bool> {
        match self.may_hide_words.get() {
            Some(known) => Ok(*known),
            None => index.may_hide_words().map(|found| *self.may_hide_words.get_or_init(|| found)),
        }
    }
}
