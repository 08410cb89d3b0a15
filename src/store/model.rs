//! The model that a store knows, and which rows have its vectors.
//!
//! The rows are the only place for vectors, so no program that writes them can leave an index behind.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, Result};

use super::shape::Shape;
use crate::format::{Cell, embedding};
use crate::models::{Model, catalog};

const TABLE: &str = "store_model";

/// The models that a store is searched with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StoreModel {
    pub(crate) name: String,
    /// `None` leaves it to the model, and the empty name is no reranker.
    pub(crate) reranker: Option<String>,
}

impl StoreModel {
    pub(crate) fn read(connection: &Connection, shape: &Shape) -> Result<Option<Self>> {
        if shape.object(TABLE).is_none() {
            return Ok(None);
        }
        let read = |row: &rusqlite::Row<'_>| Ok(Self { name: row.get(0)?, reranker: row.get(1)? });
        connection.prepare_cached("SELECT name, reranker FROM store_model")?.query_row([], read).optional()
    }

    /// The name of the cross-encoder. The default one knows only English.
    pub(crate) fn reranker_for(&self, model: &Model) -> Option<String> {
        let default = || model.is_english().then(|| catalog::RERANKER.name());
        self.reranker.clone().or_else(default).filter(|name| !name.is_empty())
    }

    pub(super) fn write(&self, connection: &Connection) -> Result<()> {
        connection.execute_batch(
            "CREATE TABLE IF NOT EXISTS store_model (name TEXT NOT NULL, reranker TEXT); DELETE FROM store_model",
        )?;
        connection.execute("INSERT INTO store_model VALUES (?1, ?2)", (&self.name, &self.reranker)).map(drop)
    }
}

/// The vectors that a transaction has written.
#[derive(Default)]
pub(super) struct Written {
    /// The store's, if it has one.
    pub(super) model: Option<StoreModel>,
    /// In a store with a model, the rows that did not come with its vectors.
    pub(super) unembedded: Vec<i64>,
    /// In one without, how many rows came with the vectors of each model that hotmem can run.
    counts: BTreeMap<String, u64>,
}

impl Written {
    pub(super) fn begin(connection: &Connection, shape: &Shape) -> Result<Self> {
        Ok(Self { model: StoreModel::read(connection, shape)?, ..Self::default() })
    }

    /// `label` is the row's `embedding_model`.
    pub(super) fn note(&mut self, rowid: i64, label: Cell<'_>) {
        let label = match label {
            Cell::Text(label) if label != embedding::HASH_MODEL.as_bytes() => str::from_utf8(label).unwrap_or_default(),
            _ => "",
        };
        let (name, _) = embedding::model_and_passages(label);
        match &self.model {
            Some(model) if model.name != name => self.unembedded.push(rowid),
            None if embedding::is_sentence_model(name) => *self.counts.entry(name.to_owned()).or_default() += 1,
            _ => {}
        }
    }

    /// The model that a store without one takes from its new rows, as a restored store must: that of half its rows,
    /// or the commonest in a new store.
    pub(super) fn adopted(&mut self, connection: &Connection, is_new_store: bool) -> Result<Option<StoreModel>> {
        let Some((name, count)) = std::mem::take(&mut self.counts).into_iter().max_by_key(|&(_, count)| count) else {
            return Ok(None);
        };
        let rows: i64 = connection.query_one("SELECT count(*) FROM memories", [], |row| row.get(0))?;
        Ok((is_new_store || 2 * count >= rows.unsigned_abs()).then_some(StoreModel { name, reranker: None }))
    }
}
