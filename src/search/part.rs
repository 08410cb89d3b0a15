//! The rows of a few namespaces, with a full-text index of their own in memory.
//!
//! In the store's index a common word has the rows of every tenant. With its own, a tenant's search costs what it would if
//! the tenant were alone.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, Result, params_from_iter};
use serde_json::json;

use super::directory::bytes;
use crate::format::Cell;
use crate::store::fulltext::{TABLE, TOKENIZER};
use crate::store::{Selection, Store};

/// More rows would take too long to index for one search.
const MOST_ROWS: usize = 50_000;

#[derive(Clone)]
pub(super) struct Part {
    namespaces: Selection,
    /// In rising order.
    pub(super) rows: Vec<i64>,
    /// It is changed in place, so only one state of a part is searched at a time.
    index: Arc<Mutex<Connection>>,
}

impl Part {
    /// `None` if the namespaces are too much of the store, or cannot be found without reading all of it.
    pub(super) fn read(store: &Store, namespaces: &[String]) -> Result<Option<Self>> {
        if namespaces.is_empty() || namespaces.iter().any(String::is_empty) || !store.has_namespace_index() {
            return Ok(None);
        }
        let namespaces = Selection { namespaces: namespaces.to_vec(), ..Selection::default() };
        let (filter, params) = store.filter(&namespaces);
        let mut query =
            store.connection.prepare_cached(&format!("SELECT rowid FROM memories WHERE {filter} LIMIT {MOST_ROWS}"))?;
        let mut rows: Vec<i64> = query.query_map(params_from_iter(params), |row| row.get(0))?.collect::<Result<_>>()?;
        let last_row: i64 =
            store.connection.query_one("SELECT coalesce(max(rowid), 0) FROM memories", [], |row| row.get(0))?;
        if rows.len() == MOST_ROWS || rows.len() as i64 > last_row / 2 {
            return Ok(None);
        }
        rows.sort_unstable();
        let index = Connection::open_in_memory()?;
        index.execute_batch(&format!(
            "CREATE VIRTUAL TABLE {TABLE} USING fts5(fact_text, content='', contentless_delete=1, {TOKENIZER});
             CREATE VIRTUAL TABLE {TABLE}_terms USING fts5vocab({TABLE}, row);
             CREATE VIRTUAL TABLE {TABLE}_instances USING fts5vocab({TABLE}, instance)"
        ))?;
        let mut part = Self { namespaces, rows: Vec::new(), index: Arc::new(index.into()) };
        part.renew(store, &rows).map(|_| Some(part))
    }

    /// Reads these rows again, which are in rising order. Returns those of them that are the part's now.
    pub(super) fn renew(&mut self, store: &Store, touched: &[i64]) -> Result<Vec<i64>> {
        let (index, mut present) = (self.index.lock(), Vec::new());
        let transaction = index.unchecked_transaction()?;
        for row in touched.iter().filter(|row| self.rows.binary_search(row).is_ok()) {
            index.execute(&format!("DELETE FROM {TABLE} WHERE rowid = ?"), [row])?;
        }
        // Another namespace may have been given the rowid of a deleted row.
        let (filter, mut params) = store.filter(&self.namespaces);
        params.insert(0, json!(touched).to_string().into());
        let sql = format!(
            "SELECT rowid, fact_text FROM memories NOT INDEXED
             WHERE rowid IN (SELECT value FROM json_each(?)) AND {filter} ORDER BY rowid"
        );
        let mut query = store.connection.prepare_cached(&sql)?;
        let mut rows = query.query(params_from_iter(params))?;
        let mut insert = index.prepare(&format!("INSERT INTO {TABLE}(rowid, fact_text) VALUES (?, ?)"))?;
        while let Some(row) = rows.next()? {
            let rowid: i64 = row.get(0)?;
            insert.execute((rowid, Cell::Text(bytes(row, 1))))?;
            present.push(rowid);
        }
        transaction.commit()?;
        self.rows.retain(|row| touched.binary_search(row).is_err());
        self.rows.extend(&present);
        self.rows.sort();
        Ok(present)
    }

    pub(super) fn index(&self) -> MutexGuard<'_, Connection> {
        self.index.lock()
    }
}
