//! The statistics and caches that all searches of one state of a store share.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rusqlite::{Connection, Result};

use super::index::Index;
use super::lookup::TermRows;
use super::postings::Postings;
use super::texts::{CACHE_BYTES, FoldedTexts};
use super::words;
use crate::format::Field;
use crate::store::fulltext;
use crate::store::shape::Shape;

/// How many texts the average length is taken from.
const SAMPLE: usize = 128;

pub(super) struct Corpus {
    pub(super) is_index_complete: bool,
    pub(super) row_count: u64,
    pub(super) last_row: i64,
    /// In bytes.
    pub(super) average_length: f32,
    pub(super) identifiers: FoldedTexts,
    /// The summaries of rows without text.
    pub(super) summaries: FoldedTexts,
    /// The parts of texts that the index cannot split into words.
    pub(super) unspaced: FoldedTexts,
    may_hide_words: OnceLock<bool>,
    /// The terms looked up so far.
    pub(super) entries: Cache<TermRows>,
    /// The postings of common words, each up to some rowid. They stay valid when rows are added.
    pub(super) common: Arc<Cache<(Arc<Postings>, i64)>>,
}

/// A cache that is emptied when it is full.
pub(super) struct Cache<T>(Mutex<Contents<T>>);

struct Contents<T> {
    /// Each with its size.
    values: HashMap<String, (T, usize)>,
    bytes: usize,
}

impl<T: Clone> Cache<T> {
    fn new() -> Self {
        Self(Mutex::new(Contents { values: HashMap::new(), bytes: 0 }))
    }

    pub(super) fn get(&self, key: &str) -> Option<T> {
        self.0.lock().values.get(key).map(|(value, _)| value.clone())
    }

    /// The size of `value` is taken to be that of its `rows`.
    pub(super) fn put(&self, key: &str, value: &T, rows: &Postings) {
        let (size, Contents { values, bytes }) = (size_of_val(rows.rows()) + key.len() + 256, &mut *self.0.lock());
        if *bytes + size > CACHE_BYTES {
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

impl Corpus {
    pub(super) fn read(connection: &Connection, shape: &Shape) -> Result<Self> {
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
            identifiers: FoldedTexts::new("SELECT rowid AS row, identifier FROM memories".into(), words::fold_into),
            summaries: FoldedTexts::new(summaries, words::fold_into),
            unspaced: FoldedTexts::new("SELECT rowid AS row, fact_text FROM memories".into(), words::fold_beyond_index),
            may_hide_words: OnceLock::new(),
            entries: Cache::new(),
            common: Cache::new().into(),
        })
    }

    /// The same after rows were added. Only the new rows are read.
    pub(super) fn extended(&self, connection: &Connection, shape: &Shape) -> Result<Self> {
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
            identifiers: self.identifiers.extended(connection, self.last_row)?,
            summaries: self.summaries.extended(connection, self.last_row)?,
            unspaced: self.unspaced.extended(connection, self.last_row)?,
            may_hide_words: still_known.map_or_else(OnceLock::new, |&hides| hides.into()),
            entries: Cache::new(),
            common: self.common.clone(),
        })
    }

    /// Reads the texts that every search needs, through another connection to the same state.
    pub(super) fn read_ahead(&self, connection: &Connection) -> Result<()> {
        [&self.identifiers, &self.summaries].iter().try_for_each(|texts| texts.visit(connection, |_| ()))
    }

    pub(super) fn may_hide_words(&self, index: Index<'_>) -> Result<bool> {
        match self.may_hide_words.get() {
            Some(known) => Ok(*known),
            None => index.may_hide_words().map(|found| *self.may_hide_words.get_or_init(|| found)),
        }
    }
}
