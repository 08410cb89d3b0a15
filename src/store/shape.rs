//! Which columns and indexes a store really has, and how to read its rows as records.
//!
//! The version number does not say: columns were appended by name, in any order.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::schema::{self, IDENTITY_COLUMNS, IDENTITY_INDEX};
use super::sql::collect;
use super::{not_a_store, rows};
use crate::format::record::Fault;
use crate::format::{Cell, Field, Record, json};
use crate::{At, Result};

/// The columns that every version has, and that another program's table is unlikely to.
const REQUIRED_COLUMNS: [Field; 4] = [Field::Id, Field::Identifier, Field::FactText, Field::ContentHash];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IdentityIndex {
    Missing,
    /// On fewer columns, so it also forbids rows that are distinct memories.
    Narrower,
    Ours,
}

#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub(crate) missing: Vec<Field>,
    /// Columns that a user or a newer version added.
    pub(super) extra: Vec<String>,
    pub(super) identity_index: IdentityIndex,
    /// The first version did not allow a NULL `fact_text`.
    pub(super) text_is_required: bool,
    /// The SQL of each table, index and trigger, by name.
    objects: BTreeMap<String, String>,
    /// `SELECT` of every field, the extra columns and the rowid.
    select: String,
}

/// A row of the store.
pub(crate) struct StoredRow {
    pub(crate) rowid: i64,
    pub(crate) record: Record<'static>,
    /// The bytes that the full-text index was given.
    pub(crate) text: Vec<u8>,
}

impl Shape {
    /// `None` for a database with nothing in it.
    pub(crate) fn read(connection: &Connection, path: &Path) -> Result<Option<Self>> {
        let objects: BTreeMap<String, String> =
            collect(connection, "SELECT name, coalesce(sql, '') FROM sqlite_schema", |row| {
                Ok((row.get(0)?, row.get(1)?))
            })
            .at(path)?;
        if objects.is_empty() {
            return Ok(None);
        }
        let columns = "SELECT name, \"notnull\", pk FROM pragma_table_info('memories')";
        let columns: Vec<(String, bool, bool)> =
            collect(connection, columns, |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?))).at(path)?;
        let column = |field: Field| columns.iter().find(|(name, ..)| name == field.column());
        if columns.is_empty() {
            return Err(not_a_store(path, "it is a SQLite database without a memories table"));
        }
        if let Some(field) = REQUIRED_COLUMNS.into_iter().find(|&field| column(field).is_none()) {
            return Err(not_a_store(path, &format!("its memories table has no {} column", field.column())));
        }
        if !column(Field::Id).is_some_and(|&(.., is_key)| is_key)
            || connection.prepare("SELECT rowid FROM memories").is_err()
        {
            return Err(not_a_store(path, "its memories table is not a rowid table keyed by id"));
        }
        let indexed = format!("SELECT name FROM pragma_index_info('{IDENTITY_INDEX}') ORDER BY seqno");
        let identity_index =
            match collect::<String, Vec<_>>(connection, &indexed, |row| row.get(0)).at(path)?.join(",").as_str() {
                IDENTITY_COLUMNS => IdentityIndex::Ours,
                "" => IdentityIndex::Missing,
                _ => IdentityIndex::Narrower,
            };
        let mut shape = Self {
            missing: Field::ALL.into_iter().filter(|&field| column(field).is_none()).collect(),
            extra: columns
                .iter()
                .map(|(name, ..)| name.clone())
                .filter(|name| Field::with_column(name).is_none())
                .collect(),
            identity_index,
            text_is_required: column(Field::FactText).is_some_and(|&(_, required, _)| required),
            objects,
            select: String::new(),
        };
        let extra = shape.extra.iter().map(|name| format!("memories.\"{}\"", name.replace('"', "\"\"")));
        let list: Vec<_> = Field::ALL.into_iter().map(|field| shape.sql(field)).chain(extra).collect();
        shape.select = format!("SELECT {}, memories.rowid", list.join(", "));
        Ok(Some(shape))
    }

    /// The shape of a database that is known to be a store.
    pub(crate) fn reread(connection: &Connection, path: &Path) -> Result<Self> {
        Self::read(connection, path)?.ok_or_else(|| not_a_store(path, "it has no tables"))
    }

    /// The SQL that created a table, index or trigger.
    pub(crate) fn object(&self, name: &str) -> Option<&str> {
        self.objects.get(name).map(String::as_str)
    }

    /// The shape as if a table were not there.
    pub(crate) fn without(mut self, name: &str) -> Self {
        self.objects.remove(name);
        self
    }

    /// A field in a query: its column, or its default where the store has no such column.
    pub(crate) fn sql(&self, field: Field) -> String {
        if self.missing.contains(&field) { schema::default_sql(field) } else { format!("memories.{}", field.column()) }
    }

    /// Where a field's cell goes in a statement that writes it.
    pub(super) fn parameter(&self, field: Field) -> &'static str {
        if field == Field::FactText && self.text_is_required { "coalesce(?, '')" } else { "?" }
    }

    /// A query whose rows [`Shape::record`] reads.
    pub(crate) fn select(&self, rest: &str) -> String {
        format!("{} FROM memories {rest}", self.select)
    }

    /// The same with one more result column.
    pub(super) fn select_with(&self, column: &str, rest: &str) -> String {
        format!("{}, {column} FROM memories {rest}", self.select)
    }

    /// The query for the row with an identity: namespace, content hash and identifier.
    pub(crate) fn select_by_identity(&self) -> String {
        let namespace = self.sql(Field::Namespace);
        // Without our index, the planner must not prefer the identifier, which many rows share.
        let hint = if self.identity_index == IdentityIndex::Ours { "" } else { "+" };
        self.select(&format!(
            "WHERE {namespace} = ?1 AND content_hash = ?2 AND {hint}identifier = ?3 AND content_hash != ''"
        ))
    }

    /// The first row of a query from [`Shape::select`].
    pub(crate) fn find(
        &self,
        connection: &Connection,
        sql: &str,
        params: impl Params,
    ) -> rusqlite::Result<Option<StoredRow>> {
        let read = |row: &Row<'_>| {
            let text = row.get_ref(Field::FactText as usize)?.as_bytes().unwrap_or_default().to_vec();
            Ok(StoredRow { rowid: self.rowid(row)?, record: self.lossy_record(row).into_owned(), text })
        };
        connection.prepare_cached(sql)?.query_row(params, read).optional()
    }

    pub(crate) fn rowid(&self, row: &Row<'_>) -> rusqlite::Result<i64> {
        row.get(Field::COUNT + self.extra.len())
    }

    /// [`Shape::record`] for a row that has to be shown or replaced even if it is damaged.
    pub(crate) fn lossy_record<'r>(&self, row: &'r Row<'_>) -> Record<'r> {
        let lossy = |field: Field| match rows::cell(row.get_ref(field as usize).unwrap_or(ValueRef::Null)) {
            Cell::Text(bytes) | Cell::Blob(bytes) if field != Field::Embedding && str::from_utf8(bytes).is_err() => {
                Cell::Text(b"(not UTF-8)")
            }
            cell => cell,
        };
        self.record(row).or_else(|_| Record::from_cells(lossy)).unwrap_or_default()
    }

    /// Values in extra columns become unknown keys, so that no export loses them.
    pub(crate) fn record<'r>(&self, row: &'r Row<'_>) -> Result<Record<'r>, Fault> {
        let cell = |index: usize| rows::cell(row.get_ref(index).unwrap_or(ValueRef::Null));
        let mut record = Record::from_cells(|field| cell(field as usize))?;
        let extra =
            (Field::COUNT..).zip(&self.extra).filter_map(|(index, name)| Some((name, extra_json(cell(index))?)));
        let extra: Vec<_> = extra.collect();
        if !extra.is_empty() {
            record.keep_unknown(&Vec::from_iter(extra.iter().map(|(name, json)| (Cow::from(*name), json.as_str()))))?;
        }
        Ok(record)
    }
}

fn extra_json(cell: Cell<'_>) -> Option<String> {
    Some(match cell {
        Cell::Null => return None,
        Cell::Integer(number) => number.to_string(),
        Cell::Real(number) if number.is_finite() => format!("{number:?}"),
        Cell::Real(number) => json::quote(&number.to_string()),
        Cell::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => json::quote(text),
        Cell::Text(bytes) | Cell::Blob(bytes) => json::quote(&base64_simd::STANDARD.encode_to_string(bytes)),
    })
}
