//! Reads whole rows: one by its id, or those with given values in their columns.

use std::ops::ControlFlow;

use rusqlite::params_from_iter;
use rusqlite::types::Value as Sql;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Store;
use super::sql::all_of;
use crate::format::{Cell, Field, Record};
use crate::{At, Result};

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

/// Which rows to read, in the order of their creation.
#[derive(Default)]
pub(crate) struct Lookup<'a> {
    /// The text that a column must hold, if any.
    pub(crate) equal: &'a [(Field, Option<&'a str>)],
    pub(crate) only_candidates: bool,
    pub(crate) newest_first: bool,
}

impl Store {
    pub(crate) fn memory(&self, id: &str) -> Result<Option<MemoryRow>> {
        let mut found = None;
        self.each(&Lookup { equal: &[(Field::Id, Some(id))], ..Lookup::default() }, |record| {
            found = Some(MemoryRow(record.into_owned()));
            ControlFlow::Break(())
        })?;
        Ok(found)
    }

    pub(crate) fn each(&self, lookup: &Lookup<'_>, mut visit: impl FnMut(Record<'_>) -> ControlFlow<()>) -> Result<()> {
        let equal = lookup.equal.iter().map(|&(field, text)| {
            let column = match field {
                Field::Id | Field::Identifier => self.shape.sql(field),
                _ => format!("coalesce({}, {})", self.shape.sql(field), super::schema::default_sql(field)),
            };
            (format!("{column} = ?"), text.map(|text| Sql::from(text.to_owned())))
        });
        let flag = format!("{} != ?", self.shape.sql(Field::PromotionCandidate));
        let (condition, params) = all_of(equal.chain([(flag, lookup.only_candidates.then_some(Sql::Integer(0)))]));
        let (time, order) = (self.shape.sql(Field::CreatedAt), if lookup.newest_first { "DESC" } else { "ASC" });
        let sql = self.shape.select(&format!("WHERE {condition} ORDER BY {time} {order}, memories.rowid {order}"));
        let mut query = self.connection.prepare_cached(&sql).at(&self.path)?;
        let mut rows = query.query(params_from_iter(params)).at(&self.path)?;
        while let Some(row) = rows.next().at(&self.path)?
            && visit(self.shape.lossy_record(row)).is_continue()
        {}
        Ok(())
    }

    #[cfg(feature = "server")]
    pub(crate) fn memory_count(&self) -> Result<i64> {
        self.connection.query_one("SELECT count(*) FROM memories", [], |row| row.get(0)).at(&self.path)
    }
}
