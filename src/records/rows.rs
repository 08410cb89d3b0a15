//! The rows of typed records, and the ledger of the files that a project's rows come from.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{OptionalExtension, params};

use crate::format::Field;
use crate::format::typed::row::PREFIX;
use crate::format::typed::{Act, RecordStatus};
use crate::store::sql::collect;
use crate::store::statuses::is_typed;
use crate::store::{Gone, Store, Transaction, fulltext, lock, open_writer, statuses};
use crate::{At, Control, Result};

const LEDGER: &str = "
    CREATE TABLE IF NOT EXISTS record_files (
        name TEXT PRIMARY KEY, stamp INTEGER NOT NULL, id TEXT, line INTEGER NOT NULL, problem TEXT
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS idx_record_files_id ON record_files(id);
    CREATE TABLE IF NOT EXISTS record_index (files INTEGER NOT NULL, revision INTEGER NOT NULL, problems TEXT NOT NULL)";

/// Holds all that every command reads of typed rows, apart from their texts and vectors.
const INDEX: &str = "idx_memories_typed";

/// What is known of one file.
#[derive(Clone, Debug, Default)]
pub(super) struct FileState {
    /// Of the file as it was read. 0 if it has to be read again.
    pub(super) stamp: i64,
    /// The id that it claims.
    pub(super) id: Option<String>,
    /// The line of that id, or of the problem.
    pub(super) line: i64,
    pub(super) problem: Option<String>,
}

/// The state in which files and rows last agreed.
pub(super) struct Indexed {
    pub(super) files: i64,
    pub(super) revision: i64,
    pub(super) problems: Vec<BrokenFile>,
}

/// A file that gave no row.
#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct BrokenFile {
    pub(super) name: String,
    pub(super) line: u64,
    pub(super) why: String,
    /// The records that it clearly supersedes, broken as it is.
    #[serde(default)]
    pub(super) supersedes: Vec<String>,
    /// The retirements that it was clearly meant to be.
    pub(super) retirements: Vec<Act>,
}

impl Store {
    pub(super) fn has_typed_index(&self) -> bool {
        self.shape.object(INDEX).is_some()
    }

    pub(super) fn has_typed_rows(&self) -> Result<bool> {
        let sql = format!("SELECT EXISTS (SELECT 1 FROM memories WHERE {})", is_typed());
        self.connection.query_one(&sql, [], |row| row.get(0)).at(&self.path)
    }

    pub(super) fn has_id_with_prefix(&self, prefix: &str) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM memories WHERE id >= ?1 AND id < ?1 || char(0x10FFFF))";
        self.connection.query_one(sql, [prefix], |row| row.get(0)).at(&self.path)
    }

    /// Visits the rowid, identifier, id and metadata of every typed row.
    pub(super) fn each_typed(&self, mut visit: impl FnMut(i64, &str, &str, &str)) -> Result<()> {
        let (metadata, is_typed) = (self.shape.sql(Field::Metadata), is_typed());
        let mut read = || {
            // Each page is read once, and fresh memory for it costs more than the reading.
            self.connection.execute_batch("PRAGMA cache_size = 64")?;
            // Without their own index, rows are read in the order in which they lie.
            let in_order = format!("rowid IN (SELECT rowid FROM memories WHERE {is_typed})");
            let condition = if self.has_typed_index() { &is_typed } else { &in_order };
            let sql = format!("SELECT rowid, identifier, id, {metadata} FROM memories WHERE {condition}");
            let mut query = self.connection.prepare(&sql)?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                let text = |index, default| row.get_ref(index).map(|cell| cell.as_str().unwrap_or(default));
                visit(row.get(0)?, text(1, "")?, text(2, "")?, text(3, "{}")?);
            }
            Ok::<_, rusqlite::Error>(())
        };
        read().at(&self.path)
    }

    /// The metadata and text of a typed row.
    pub(super) fn typed_row(&self, rowid: i64) -> Result<(String, String)> {
        let sql = "SELECT metadata_json, coalesce(fact_text, '') FROM memories WHERE rowid = ?1";
        let query = self.connection.prepare_cached(sql);
        query.and_then(|mut query| query.query_one([rowid], |row| Ok((row.get(0)?, row.get(1)?)))).at(&self.path)
    }

    /// For each lowercase word, the rows that have it, in order. Some may not be typed.
    pub(super) fn rows_with(&self, words: &[String]) -> Result<Vec<Vec<i64>>> {
        let is_indexed = self.has_complete_fulltext()?;
        let indexed =
            format!("SELECT rowid FROM {0} WHERE {0} MATCH '\"' || ?1 || '\"' ORDER BY rowid", fulltext::TABLE);
        let read =
            format!("SELECT rowid FROM memories WHERE {} AND instr(lower(fact_text), ?1) ORDER BY rowid", is_typed());
        let find = |sql: &str, word: &str| -> rusqlite::Result<Vec<i64>> {
            self.connection.prepare_cached(sql)?.query_map([word], |row| row.get(0))?.collect()
        };
        let rows = |word: &String| {
            let mut rows = if is_indexed { find(&indexed, word)? } else { Vec::new() };
            // The index has no words for scripts that are written without spaces.
            if !is_indexed || !word.is_ascii() {
                rows.extend(find(&read, word)?);
                rows.sort_unstable();
                rows.dedup();
            }
            Ok(rows)
        };
        words.iter().map(rows).collect::<rusqlite::Result<_>>().at(&self.path)
    }

    fn has_ledger(&self) -> bool {
        self.shape.object("record_index").is_some()
    }

    pub(super) fn indexed(&self) -> Result<Option<Indexed>> {
        if !self.has_ledger() {
            return Ok(None);
        }
        let read = |row: &rusqlite::Row<'_>| {
            // If the stored problems cannot be parsed, the files are read again.
            let Ok(problems) = serde_json::from_str(&row.get::<_, String>(2)?) else { return Ok(None) };
            Ok(Some(Indexed { files: row.get(0)?, revision: row.get(1)?, problems }))
        };
        let indexed = self.connection.query_row("SELECT files, revision, problems FROM record_index", [], read);
        Ok(indexed.optional().at(&self.path)?.flatten())
    }

    pub(super) fn file_states(&self) -> Result<HashMap<String, FileState>> {
        if !self.has_ledger() {
            return Ok(HashMap::new());
        }
        let read = |row: &rusqlite::Row<'_>| {
            Ok((
                row.get(0)?,
                FileState { stamp: row.get(1)?, id: row.get(2)?, line: row.get(3)?, problem: row.get(4)? },
            ))
        };
        collect(&self.connection, "SELECT name, stamp, id, line, problem FROM record_files", read).at(&self.path)
    }

    /// The file that a row comes from.
    pub(super) fn file_of(&self, id: &str) -> Result<Option<String>> {
        if !self.has_ledger() {
            return Ok(None);
        }
        let query = self.connection.prepare_cached("SELECT name FROM record_files WHERE id = ?1 AND problem IS NULL");
        query.and_then(|mut query| query.query_row([id], |row| row.get(0)).optional()).at(&self.path)
    }
}

/// One transaction on what is derived from records.
pub(super) struct IndexUpdate(Transaction);

impl IndexUpdate {
    pub(super) fn begin(path: &Path, control: &Control) -> Result<Self> {
        let connection = open_writer(path, control)?;
        // All of it can be derived again, so the commit need not wait for the disk.
        connection.execute_batch("PRAGMA synchronous = NORMAL").at(path)?;
        lock(&connection, path, control)?;
        Transaction::on_locked(connection, path, control).map(Self)
    }

    fn execute(&self, sql: &str, params: impl rusqlite::Params) -> Result<()> {
        let statement = self.0.connection().prepare_cached(sql);
        statement.and_then(|mut statement| statement.execute(params)).at(self.0.path()).map(drop)
    }

    /// Marks the rows as behind the files, until [`IndexUpdate::mark_current`].
    pub(super) fn mark_stale(&self) -> Result<()> {
        self.0.connection().execute_batch(&format!("{LEDGER}; DELETE FROM record_index")).at(self.0.path())
    }

    pub(super) fn mark_current(&self, Indexed { files, revision, problems }: &Indexed) -> Result<()> {
        self.mark_stale()?;
        let problems = serde_json::json!(problems).to_string();
        self.execute("INSERT INTO record_index VALUES (?1, ?2, ?3)", params![files, revision, problems])
    }

    pub(super) fn set_file(&self, name: &str, state: Option<&FileState>) -> Result<()> {
        match state {
            Some(FileState { stamp, id, line, problem }) => self.execute(
                "INSERT OR REPLACE INTO record_files VALUES (?1, ?2, ?3, ?4, ?5)",
                params![name, stamp, id, line, problem],
            ),
            None => self.execute("DELETE FROM record_files WHERE name = ?1", [name]),
        }
    }

    pub(super) fn remove_row(&mut self, id: &str) -> Result<()> {
        match self.0.find_by_id(id)? {
            Some(row) if row.record.text(Field::Identifier).starts_with(PREFIX) => {
                self.0.delete(&row, Some(Gone::Removed))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn create_typed_index(&self) -> Result<()> {
        let create = format!("CREATE INDEX IF NOT EXISTS {INDEX} ON memories(identifier, id, metadata_json)");
        self.0.connection().execute_batch(&format!("{create} WHERE {}", is_typed())).at(self.0.path())
    }

    /// Writes a record's status into its row, for those who read no other rows.
    pub(super) fn set_status(&mut self, id: &str, status: RecordStatus) -> Result<()> {
        statuses::set(&mut self.0, id, status)
    }

    pub(super) fn commit(self) -> Result<()> {
        self.0.commit().map(drop)
    }
}
