//! What a reader must remember of a source that may be larger than memory.

use std::cell::Cell;

use rusqlite::{Connection, Params, params};

use crate::{At, Result};

/// Texts by key, several to a key, in a temporary database without a name. SQLite writes it only once it
/// outgrows a small cache.
#[derive(Default)]
pub(crate) struct DiskMap {
    /// `None` until something is added.
    connection: Option<Connection>,
    len: i64,
    /// Sorting once, at the first look-up, is quicker than keeping an index.
    is_indexed: Cell<bool>,
}

fn explain<T>(result: rusqlite::Result<T>) -> Result<T> {
    result.or_else(|error| Err(error).at(&std::env::temp_dir()))
}

impl DiskMap {
    pub(crate) fn add(&mut self, key: &str, value: &str) -> Result<()> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            none => {
                let connection = explain(Connection::open(""))?;
                let create = "PRAGMA journal_mode = OFF; BEGIN; CREATE TABLE map (key TEXT, value TEXT)";
                explain(connection.execute_batch(create))?;
                none.insert(connection)
            }
        };
        let mut insert = explain(connection.prepare_cached("INSERT INTO map VALUES (?1, ?2)"))?;
        explain(insert.execute([key, value]))?;
        self.len += 1;
        Ok(())
    }

    /// How many values were added.
    pub(crate) fn len(&self) -> i64 {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Takes back all but the first `len` values.
    pub(crate) fn truncate(&mut self, len: i64) -> Result<()> {
        self.len = len;
        self.select("DELETE FROM map WHERE rowid > ?1", [len]).map(drop)
    }

    /// The value that was added after `index` others.
    pub(crate) fn nth(&self, index: u32) -> Result<Option<String>> {
        Ok(self.select("SELECT value FROM map WHERE rowid = ?1 + 1", [index])?.pop())
    }

    /// The values of a key, in the order in which they were added.
    pub(crate) fn all(&self, key: &str) -> Result<Vec<String>> {
        self.index()?;
        self.select("SELECT value FROM map WHERE key = ?1 ORDER BY rowid", [key])
    }

    pub(crate) fn last(&self, key: &str) -> Result<Option<String>> {
        self.index()?;
        Ok(self.select("SELECT value FROM map WHERE key = ?1 ORDER BY rowid DESC LIMIT 1", [key])?.pop())
    }

    /// Each key once, in order.
    pub(crate) fn keys(&self) -> impl Iterator<Item = Result<String>> {
        const PAGE: &str = "SELECT DISTINCT key FROM map WHERE key >= ?1 ORDER BY key LIMIT 256 OFFSET ?2";
        let (mut page, mut last) = (Vec::new().into_iter(), None::<String>);
        std::iter::from_fn(move || {
            if page.len() == 0 {
                let from = params![last.as_deref().unwrap_or_default(), last.is_some()];
                match self.index().and_then(|()| self.select(PAGE, from)) {
                    Ok(keys) => (last, page) = (keys.last().cloned().or(last.take()), keys.into_iter()),
                    Err(error) => return Some(Err(error)),
                }
            }
            page.next().map(Ok)
        })
    }

    fn index(&self) -> Result<()> {
        match &self.connection {
            Some(connection) if !self.is_indexed.replace(true) => {
                explain(connection.execute_batch("CREATE INDEX by_key ON map (key)"))
            }
            _ => Ok(()),
        }
    }

    fn select(&self, sql: &str, params: impl Params) -> Result<Vec<String>> {
        let Some(connection) = &self.connection else { return Ok(Vec::new()) };
        let mut query = explain(connection.prepare_cached(sql))?;
        explain(query.query_map(params, |row| row.get(0)).and_then(Iterator::collect))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_come_once_and_in_order_across_pages() {
        let (mut map, mut keys) = (DiskMap::default(), Vec::from_iter((0..600).map(|key| key.to_string())));
        assert_eq!(map.keys().count(), 0);
        keys.push(String::new());
        for value in ["first", "second", "taken back"] {
            keys.iter().for_each(|key| map.add(key, value).unwrap());
        }
        map.truncate(2 * 601).unwrap();
        keys.sort();
        assert_eq!(map.keys().collect::<Result<Vec<_>>>().unwrap(), keys);
        assert_eq!(map.all("7").unwrap(), ["first", "second"]);
        assert_eq!([map.last("7").unwrap().unwrap(), map.nth(600).unwrap().unwrap()], ["second", "first"]);
    }
}
