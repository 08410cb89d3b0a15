//! The statistics and caches that all searches of one state of a store share, or of a part of it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLockReadGuard};
use rusqlite::{Connection, Result};

use super::directory::{Directory, SharedDirectory, text};
use super::index::Index;
use super::lookup::TermRows;
use super::part::Part;
use super::postings::Postings;
use super::scope::Scope;
use super::texts::FoldedTexts;
use super::{labels, words};
use crate::format::Field;
use crate::models::Space;
use crate::store::model::StoreModel;
use crate::store::shape::Shape;
use crate::store::{Store, Touched, fulltext};

/// How many texts the average length is taken from.
const SAMPLE: usize = 128;
/// How many bytes a cache may hold.
const CACHE_BYTES: usize = 64 << 20;
/// The same for each row of a part, of which there may be thousands.
const PART_CACHE_BYTES_PER_ROW: usize = 24;
/// Each change leaves a little behind. So a corpus is read anew after this many, and one more for each so many rows.
const LEAST_CHANGES: usize = 1000;
const ROWS_PER_CHANGE: usize = 16;

pub(crate) struct Corpus {
    pub(super) is_index_complete: bool,
    pub(super) row_count: u64,
    /// The highest rowid that it has ever had.
    pub(super) last_row: i64,
    /// The rows that were edited or deleted since it was first read, in the order of that.
    pub(super) changed: Vec<i64>,
    /// The only rows that it has, unless it is of the whole store.
    pub(super) part: Option<Part>,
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
    most_bytes: usize,
}

impl<T: Clone> Cache<T> {
    fn new(part: Option<&Part>) -> Self {
        let most_bytes = part.map_or(CACHE_BYTES, |part| part.rows.len() * PART_CACHE_BYTES_PER_ROW);
        Self(Mutex::new(Contents { values: HashMap::new(), bytes: 0, most_bytes }))
    }

    pub(super) fn get(&self, key: &str) -> Option<T> {
        self.0.lock().values.get(key).map(|(value, _)| value.clone())
    }

    /// The size of `value` is taken to be that of its `rows`.
    pub(super) fn put(&self, key: &str, value: &T, rows: &Postings) {
        let (size, Contents { values, bytes, most_bytes }) =
            (size_of_val(rows.rows()) + key.len() + 256, &mut *self.0.lock());
        if *bytes + size > *most_bytes {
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
        let row_count = connection.query_one(&count, [], |row| row.get::<_, i64>(0))?.unsigned_abs();
        Ok(Self { is_index_complete, row_count, last_row, average_length, ..Self::unread(connection, shape, None)? })
    }

    /// That of these namespaces alone, if they are a small part of the store.
    pub(super) fn read_part(store: &Store, namespaces: &[String]) -> Result<Option<Self>> {
        let (connection, Some(part)) = (&store.connection, Part::read(store, namespaces)?) else { return Ok(None) };
        let unread = Self::unread(connection, &store.shape, Some(&part))?;
        Ok(Some(Self {
            row_count: part.rows.len() as u64,
            last_row: part.rows.last().copied().unwrap_or(i64::MIN),
            identifiers: unread.identifiers.emptied().renewed(connection, &[], &part.rows)?,
            labels: unread.labels.emptied().renewed(connection, &[], &part.rows)?,
            part: Some(part),
            ..unread
        }))
    }

    fn unread(connection: &Connection, shape: &Shape, part: Option<&Part>) -> Result<Self> {
        let identifiers = "SELECT rowid AS row, identifier FROM memories".into();
        Ok(Self {
            is_index_complete: true,
            row_count: 0,
            last_row: 0,
            changed: Vec::new(),
            part: None,
            average_length: 1.0,
            identifiers: FoldedTexts::new(identifiers, |folded, row| words::fold_into(folded, text(row, 1))),
            labels: FoldedTexts::new(labels::sql(shape), labels::fold),
            model: StoreModel::read(connection, shape)?,
            directory: Arc::default(),
            scopes: Cache::new(part),
            entries: Cache::new(part),
            common: Cache::new(part).into(),
        })
    }

    /// Whether it is better read anew than renewed.
    pub(super) fn is_worn(&self) -> bool {
        self.changed.len() > LEAST_CHANGES + self.row_count as usize / ROWS_PER_CHANGE
    }

    /// The same after some rows were written. Only those are read.
    pub(super) fn renewed(&self, store: &Store, touched: &[Touched]) -> Result<Self> {
        let (connection, mut part) = (&store.connection, self.part.clone());
        let mut rows = Vec::from_iter(touched.iter().map(|row| row.rowid));
        rows.sort_unstable();
        rows.dedup();
        let stale = &rows[..rows.partition_point(|&row| row <= self.last_row)];
        let (fresh, average_length) = match &mut part {
            Some(part) => (&part.renew(store, &rows)?, self.average_length),
            None => (&rows, measure(connection, &store.shape)?.1),
        };
        Ok(Self {
            is_index_complete: self.is_index_complete,
            row_count: self.row_count.saturating_add_signed(touched.iter().map(|row| i64::from(row.growth)).sum()),
            last_row: rows.last().map_or(self.last_row, |&last| last.max(self.last_row)),
            changed: [&self.changed, stale].concat(),
            average_length,
            identifiers: self.identifiers.renewed(connection, stale, fresh)?,
            labels: self.labels.renewed(connection, stale, fresh)?,
            model: self.model.clone(),
            directory: self.directory.clone(),
            scopes: Cache::new(part.as_ref()),
            entries: Cache::new(part.as_ref()),
            common: if stale.is_empty() { self.common.clone() } else { Cache::new(part.as_ref()).into() },
            part,
        })
    }

    /// With the vectors of `space`, if one is given.
    pub(super) fn directory(
        &self,
        connection: &Connection,
        shape: &Shape,
        space: Option<&Space>,
    ) -> Result<RwLockReadGuard<'_, Directory>> {
        self.directory.get(connection, shape, self, space)
    }

    /// Reads what a search needs last and takes longest to read, through another connection to the same state.
    pub(super) fn read_ahead(&self, connection: &Connection, shape: &Shape, space: Option<&Space>) -> Result<()> {
        match space {
            Some(_) => self.directory(connection, shape, space).map(drop),
            None => self.labels.visit(connection, |_| ()),
        }
    }
}
