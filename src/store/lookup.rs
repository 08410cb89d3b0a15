//! Reads whole rows: one by its id, or a selection in the order of creation, from any place on.

use std::collections::BinaryHeap;

use rusqlite::params_from_iter;
use rusqlite::types::Value as Sql;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::query::is_expired;
use super::sql::all_of;
use super::{Selection, Store};
use crate::format::{Cell, Field, Record};
use crate::{At, Result, clock};

/// A row of a store. It serialises as its columns, without the vector.
#[derive(Clone, Debug)]
pub struct MemoryRow(pub(crate) Record<'static>);

impl MemoryRow {
    /// The memory's id.
    pub fn id(&self) -> &str {
        self.0.id()
    }

    /// What the memory is about.
    pub fn identifier(&self) -> &str {
        self.0.text(Field::Identifier)
    }

    /// Its promotion state, such as `HOT`.
    pub fn promotion_state(&self) -> &str {
        self.0.text(Field::PromotionState)
    }
}

impl Serialize for MemoryRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = Field::ALL.into_iter().filter(|&field| field != Field::Embedding);
        serializer.collect_map(fields.map(|field| (field.column(), column(&self.0, field))))
    }
}

/// A column as JSON. One that holds JSON stays a string.
pub(crate) fn column(record: &Record<'_>, field: Field) -> serde_json::Value {
    match record.cell(field) {
        Cell::Null => serde_json::Value::Null,
        Cell::Integer(number) => json!(number),
        Cell::Real(number) => json!(number),
        Cell::Text(bytes) | Cell::Blob(bytes) => json!(String::from_utf8_lossy(bytes)),
    }
}

/// A row's place in every list. No write moves it, so a list that goes on from there has each row once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    /// Of its creation, in microseconds.
    pub(crate) time: i64,
    pub(crate) row: i64,
}

impl Place {
    /// Turns the order round.
    fn mirrored_if(self, is_mirrored: bool) -> Self {
        if is_mirrored { Self { time: !self.time, row: !self.row } } else { self }
    }
}

/// Which rows to read, and in which order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lookup {
    pub(crate) selection: Selection,
    /// The text that a column must hold, if any.
    pub(crate) equal: Vec<(Field, Option<String>)>,
    pub(crate) only_candidates: bool,
    pub(crate) only_unexpired: bool,
    pub(crate) oldest_first: bool,
    /// The last row of the page before.
    pub(crate) after: Option<Place>,
}

/// The places of the rows that a list has yet to read.
pub(crate) struct Queue(BinaryHeap<Place>);

impl Store {
    pub(crate) fn memory(&self, id: &str) -> Result<Option<MemoryRow>> {
        let found = self.shape.find(&self.connection, &self.shape.select("WHERE id = ?"), [id]).at(&self.path)?;
        Ok(found.map(|stored| MemoryRow(stored.record)))
    }

    /// The same if the memory is in one of `namespaces`, or if there is none.
    pub(crate) fn memory_within(&self, id: &str, namespaces: &[String]) -> Result<Option<MemoryRow>> {
        Ok(self.memory(id)?.filter(|row| is_within(&row.0, namespaces)))
    }

    fn condition(&self, lookup: &Lookup) -> (String, Vec<Sql>) {
        let equal = lookup.equal.iter().map(|(field, text)| {
            let column = format!("coalesce({}, {})", self.shape.sql(*field), super::schema::default_sql(*field));
            (format!("{column} = ?"), text.clone().map(Sql::from))
        });
        let flag = format!("{} != ?", self.shape.sql(Field::PromotionCandidate));
        let (own, params) = all_of(equal.chain([(flag, lookup.only_candidates.then_some(Sql::Integer(0)))]));
        let (selected, more) = self.filter(&lookup.selection);
        (format!("{own} AND {selected}"), [params, more].concat())
    }

    /// Times come in many formats, so no index has them in order. An index still spares this the rows themselves.
    pub(crate) fn queue(&self, lookup: &Lookup) -> Result<Queue> {
        self.queue_from("memories", lookup)
    }

    /// The same for a store whose indexes are damaged.
    pub(crate) fn queue_without_indexes(&self, lookup: &Lookup) -> Result<Queue> {
        self.queue_from("memories NOT INDEXED", lookup)
    }

    fn queue_from(&self, table: &str, lookup: &Lookup) -> Result<Queue> {
        lookup.selection.check()?;
        let (condition, params) = self.condition(lookup);
        let sql = format!("SELECT rowid, {} FROM {table} WHERE {condition}", self.shape.sql(Field::CreatedAt));
        let place = |row: &rusqlite::Row<'_>| {
            let time = row.get_ref(1)?.as_str().ok().and_then(clock::parse);
            let place = Place { time: time.map_or(i64::MIN, |time| time.as_microsecond()), row: row.get(0)? };
            Ok(place.mirrored_if(lookup.oldest_first))
        };
        let mut query = self.connection.prepare_cached(&sql).at(&self.path)?;
        let mut places: Vec<Place> =
            query.query_map(params_from_iter(params), place).and_then(Iterator::collect).at(&self.path)?;
        places.retain(|place| lookup.after.is_none_or(|last| *place < last.mirrored_if(lookup.oldest_first)));
        Ok(Queue(places.into()))
    }

    /// Passes the next rows of `queue` to `take`, until it declines one. Returns whether it did; that row stays queued.
    pub(crate) fn read_on(
        &self,
        Queue(queue): &mut Queue,
        lookup: &Lookup,
        mut take: impl FnMut(&Record<'_>, Place) -> bool,
    ) -> Result<bool> {
        // The queue may be from an earlier state of the store, so each row is checked again.
        let (condition, params) = self.condition(lookup);
        let unexpired = if lookup.only_unexpired { format!("AND NOT {}", is_expired(&self.shape)) } else { "".into() };
        let sql = self.shape.select(&format!("WHERE rowid = ? AND {condition} {unexpired}"));
        let mut query = self.connection.prepare_cached(&sql).at(&self.path)?;
        while let Some(place) = queue.peek().map(|place| place.mirrored_if(lookup.oldest_first)) {
            let rowid = Sql::Integer(place.row);
            let mut rows = query.query(params_from_iter([&rowid].into_iter().chain(&params))).at(&self.path)?;
            if rows.next().at(&self.path)?.is_some_and(|row| !take(&self.shape.lossy_record(row), place)) {
                return Ok(true);
            }
            queue.pop();
        }
        Ok(false)
    }

    /// How many memories these namespaces have, or all if there is none.
    #[cfg(feature = "server")]
    pub(crate) fn memory_count(&self, namespaces: &[String]) -> Result<u64> {
        let (selected, params) = self.filter(&Selection { namespaces: namespaces.to_vec(), ..Selection::default() });
        // SQLite counts a whole table by its pages, but only without a condition.
        let condition = if namespaces.is_empty() { String::new() } else { format!("WHERE {selected}") };
        let sql = format!("SELECT count(*) FROM memories {condition}");
        self.connection
            .query_one(&sql, params_from_iter(params), |row| row.get(0))
            .map(i64::unsigned_abs)
            .at(&self.path)
    }
}

/// Whether a memory is in one of `namespaces`, or there is none.
pub(crate) fn is_within(record: &Record<'_>, namespaces: &[String]) -> bool {
    namespaces.is_empty() || namespaces.iter().any(|name| name == record.text(Field::Namespace))
}
