//! What every search of one state of a store needs to know, read once.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rusqlite::{Connection, Result};

use super::index::Index;
use super::lookup::Entry;
use super::shelf::{ROOM, Shelf};
use crate::record::Field;
use crate::search::words;
use crate::store::fulltext;
use crate::store::shape::Shape;

/// How many texts the average length is taken from.
const SAMPLE: usize = 128;

pub(super) struct Survey {
    pub(super) is_index_complete: bool,
    pub(super) row_count: u64,
    /// In bytes.
    pub(super) average_length: f32,
    pub(super) identifiers: Shelf,
    /// The summaries of rows without text.
    pub(super) summaries: Shelf,
    /// The stretches of text whose words the index cannot tell apart.
    pub(super) unspaced: Shelf,
    may_hide_words: OnceLock<bool>,
    terms: Mutex<Terms>,
}

/// The terms looked up so far.
#[derive(Default)]
struct Terms {
    /// By their text, and by whether the unspaced texts were read for them.
    entries: HashMap<(String, bool), Entry>,
    bytes: usize,
}

/// The length in bytes of the text that a search shows for a row.
pub(super) fn length_sql(shape: &Shape) -> String {
    format!("coalesce(nullif(octet_length(fact_text), 0), octet_length({}), 0)", shape.sql(Field::FactSummary))
}

impl Survey {
    pub(super) fn take(connection: &Connection, shape: &Shape) -> Result<Self> {
        let is_index_complete = fulltext::is_complete(connection, shape)?;
        let (sizes, summary) = (Index::new(connection, is_index_complete).sizes(), shape.sql(Field::FactSummary));
        // By id, so that a restored store has the same sample.
        let sample = format!("SELECT {} AS length FROM memories ORDER BY id LIMIT {SAMPLE}", length_sql(shape));
        let counted = if is_index_complete { &sizes } else { "memories" };
        let figures =
            format!("SELECT (SELECT count(*) FROM {counted}), (SELECT coalesce(avg(length), 0) FROM ({sample}))");
        let (row_count, average_length): (i64, f64) =
            connection.query_one(&figures, [], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let shelf = |sql: &str, fold| Shelf::new(sql.to_owned(), fold);
        // The sizes are a small table, and so the quick way to the rows without words.
        let summaries =
            format!("SELECT rowid, {summary} FROM memories WHERE rowid IN (SELECT id FROM {sizes} WHERE sz = x'00')");
        Ok(Self {
            is_index_complete,
            row_count: row_count.unsigned_abs(),
            average_length: average_length.max(1.0) as f32,
            identifiers: shelf("SELECT rowid, identifier FROM memories", words::fold_into),
            summaries: shelf(&summaries, words::fold_into),
            unspaced: shelf("SELECT rowid, fact_text FROM memories", words::fold_beyond_index),
            may_hide_words: OnceLock::new(),
            terms: Mutex::default(),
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

    pub(super) fn recall(&self, text: &str, scans: bool) -> Option<Entry> {
        self.terms.lock().entries.get(&(text.to_owned(), scans)).cloned()
    }

    pub(super) fn remember(&self, text: &str, scans: bool, entry: &Entry) {
        let size = size_of_val(Arc::as_ref(&entry.postings).rows()) + text.len() + 256;
        let Terms { entries, bytes } = &mut *self.terms.lock();
        if *bytes + size > ROOM {
            (*entries, *bytes) = Default::default();
        }
        *bytes += size;
        entries.insert((text.to_owned(), scans), entry.clone());
    }
}
