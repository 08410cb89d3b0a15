//! Checks every page and index of a store, and writes nothing to it.

use rusqlite::{Connection, ErrorCode};

use super::Store;
use super::fulltext::{TABLE, TOKENIZER};
use super::sql::collect;
use crate::{At, Error, Finding, Findings, Reason, Result};

/// `None` if SQLite met damage.
pub(super) fn unless_damaged<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.reason() == Reason::CorruptStore => Ok(None),
        result => result.map(Some),
    }
}

/// The messages of one of SQLite's checks, and the error that ended it early.
pub(super) fn check_messages(connection: &Connection, pragma: &str) -> (Vec<String>, rusqlite::Result<()>) {
    let mut messages = Vec::new();
    let ended = collect(connection, &format!("PRAGMA main.{pragma}"), |row| {
        let text = String::from_utf8_lossy(row.get_ref(0)?.as_bytes()?);
        messages.extend(text.lines().filter(|line| *line != "ok" && !line.starts_with("***")).map(String::from));
        Ok(())
    });
    (messages, ended)
}

impl Store {
    /// Fails with all the damage that it finds. Returns a warning if a part could not be checked.
    pub(crate) fn check(&self) -> Result<Findings> {
        let (connection, path) = (&self.connection, self.path.as_path());
        let finding = |reason, message: &str| Finding::new(reason, message).in_file(path);
        let mut warnings = Findings::default();
        let (messages, checked) = check_messages(connection, "integrity_check");
        match checked {
            // The store's owner may have added an index that needs a function or collation of theirs.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::Unknown) && messages.is_empty() => {
                warnings.push(finding(Reason::UncheckedStore, &format!("its indexes cannot be checked: {error}")));
            }
            Err(error) if messages.is_empty() => return Err(error).at(path),
            _ => {}
        }
        Findings::from_iter(messages.iter().map(|fault| finding(Reason::CorruptStore, &self.with_name(fault))))
            .refuse_any()?;

        // An incomplete index is no damage: search detects it and does not use it.
        if self.has_complete_fulltext()? && !fulltext_fits(connection).at(path)? {
            return Err(Error::refuse(Reason::CorruptStore, path, "the full-text index is not that of the rows' text"));
        }
        Ok(warnings)
    }

    /// For a reader that has met damage: a temporary copy of the rows hides the table and its indexes.
    pub(crate) fn without_indexes(self) -> Result<Self> {
        let copy = "CREATE TEMP TABLE memories AS SELECT * FROM main.memories NOT INDEXED";
        self.connection.execute_batch(copy).at(&self.path)?;
        Ok(Self { shape: self.shape.without(TABLE), ..self })
    }

    /// SQLite calls a table or index by the number of its first page.
    fn with_name(&self, fault: &str) -> String {
        let named = || {
            let (root, rest) = fault.strip_prefix("Tree ")?.split_once(' ')?;
            let sql =
                format!("SELECT type || ' ' || name FROM sqlite_schema WHERE rootpage = {}", root.parse::<u32>().ok()?);
            let names: Vec<String> = collect(&self.connection, &sql, |row| row.get(0)).ok()?;
            Some(format!("the {} is damaged at {rest}", names.first()?))
        };
        named().unwrap_or_else(|| fault.to_owned())
    }
}

/// FTS5's own comparison with the rows needs the write lock. So this builds a second index, and compares the two.
fn fulltext_fits(connection: &Connection) -> rusqlite::Result<bool> {
    connection.execute_batch(&format!(
        "CREATE VIRTUAL TABLE temp.fresh USING fts5(fact_text, content='', {TOKENIZER});
         INSERT INTO fresh(fresh, rank) VALUES ('hashsize', 33554432);
         INSERT INTO fresh(rowid, fact_text) SELECT rowid, fact_text FROM memories NOT INDEXED;
         CREATE VIRTUAL TABLE temp.fresh_words USING fts5vocab(temp, fresh, instance);
         CREATE VIRTUAL TABLE temp.stored_words USING fts5vocab(main, {TABLE}, instance);"
    ))?;
    Ok(have_same_rows(connection, "term, doc, offset", ["fresh_words", "stored_words"])?
        && have_same_rows(connection, "id, sz", ["fresh_docsize", &format!("{TABLE}_docsize")])?)
}

fn have_same_rows(connection: &Connection, columns: &str, tables: [&str; 2]) -> rusqlite::Result<bool> {
    let [left, right] = tables.map(|table| connection.prepare(&format!("SELECT {columns} FROM {table}")));
    let (mut left, mut right) = (left?, right?);
    let width = left.column_count();
    let (mut left, mut right) = (left.query([])?, right.query([])?);
    loop {
        match (left.next()?, right.next()?) {
            (Some(a), Some(b)) if (0..width).all(|column| a.get_ref(column) == b.get_ref(column)) => {}
            (None, None) => return Ok(true),
            _ => return Ok(false),
        }
    }
}
