//! The statistics and caches that all searches of one state of a store share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLockReadGuard};
use rusqlite::{Connection, Result};

use super::directory::{Directory, SharedDirectory, text};
use super::index::Index;
use super::lookup::TermRows;
use super::postings::Postings;
use super::scope::Scope;
use super::texts::FoldedTexts;
use super::{labels, words};
use crate::format::Field;
use crate::models::Model;
use crate::store::fulltext;
use crate::store::model::StoreModel;
use crate::store::shape::Shape;

/// How many texts the average length is taken from.
const SAMPLE: usize = 128;
/// How many bytes a cache may hold.
const CACHE_BYTES: usize = 64 << 20;

pub(crate) struct Corpus {
    pub(super) is_index_complete: bool,
    pub(super) row_count: u64,
    pub(super) last_row: i64,
    /// In bytes.
    pub(super) average_length: f32,
    pub(super) identifiers: FoldedTexts,
    /// Summaries, tags, titles and aliases, and the words of texts that the index misreads.
    pub(super) labels: FoldedTexts,
    pub(super) model: Option<StoreModel>,
    directory: Arc<SharedDirectory>,
    pub(super) scopes: Cache<Scope>,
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
        let sizes = Index::new(connection, is_index_complete).sizes();
        let count = format!("SELECT count(*) FROM {}", if is_index_complete { &sizes } else { "memories" });
        let (last_row, average_length) = measure(connection, shape)?;
        let identifiers = "SELECT rowid AS row, identifier FROM memories".into();
        Ok(Self {
            is_index_complete,
            row_count: connection.query_one(&count, [], |row| row.get::<_, i64>(0))?.unsigned_abs(),
            last_row,
            average_length,
            identifiers: FoldedTexts::new(identifiers, |folded, row| words::fold_into(folded, text(row, 1))),
            labels: FoldedTexts::new(labels::sql(shape), labels::fold),
            model: StoreModel::read(connection, shape)?,
            directory: Arc::default(),
            scopes: Cache::new(),
            entries: Cache::new(),
            common: Cache::new().into(),
        })
    }

    /// The same after rows were added. Only the new rows are read.
    pub(super) fn extended(&self, connection: &Connection, shape: &Shape) -> Result<Self> {
        let new = "SELECT count(*) FROM memories WHERE rowid > ?";
        let added: i64 = connection.prepare_cached(new)?.query_one([self.last_row], |row| row.get(0))?;
        let (last_row, average_length) = measure(connection, shape)?;
        Ok(Self {
            is_index_complete: self.is_index_complete,
            row_count: self.row_count + added.unsigned_abs(),
            last_row,
            average_length,
            identifiers: self.identifiers.extended(connection, self.last_row)?,
            labels: self.labels.extended(connection, self.last_row)?,
            model: self.model.clone(),
            directory: self.directory.clone(),
            scopes: Cache::new(),
            entries: Cache::new(),
            common: self.common.clone(),
        })
    }

    /// With the vectors of `model`, if one is given.
    pub(super) fn directory(
        &self,
        connection: &Connection,
        shape: &Shape,
        model: Option<&Model>,
    ) -> Result<RwLockReadGuard<'_, Directory>> {
        self.directory.get(connection, shape, self.last_row, model)
    }

    /// Reads what a search needs last and takes longest to read, through another connection to the same state.
    pub(super) fn read_ahead(&self, connection: &Connection, shape: &Shape, model: Option<&Model>) -> Result<()> {
        match model {
            Some(_) => self.directory(connection, shape, model).map(drop),
            None => self.labels.visit(connection, |_| ()),
        }
    }
}
