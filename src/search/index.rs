//! Reads the full-text index: its stems, its terms and their rows.

use rusqlite::{Connection, Params, Result, params};

use super::postings::Postings;
use super::scope::Scope;
use crate::store::fulltext;
use crate::store::fulltext::TOKENIZER;

const FALLBACK: &str = "fallback";

#[derive(Clone, Copy)]
pub(super) struct Index<'a> {
    connection: &'a Connection,
    /// The one with the tables of [`Index::prepare`].
    stemmer: &'a Connection,
    table: &'static str,
    scope: Option<&'a Scope>,
}

/// `text` as a phrase of a `MATCH` expression, so that FTS5 takes nothing in it for syntax.
pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('"', " "))
}

impl<'a> Index<'a> {
    pub(super) fn new(connection: &'a Connection, is_complete: bool) -> Self {
        Self {
            connection,
            stemmer: connection,
            table: if is_complete { fulltext::TABLE } else { FALLBACK },
            scope: None,
        }
    }

    /// Reads the index of a [`Part`](super::part::Part) instead, if there is one.
    pub(super) fn or_own(self, own: Option<&'a Connection>) -> Self {
        Self { connection: own.unwrap_or(self.connection), ..self }
    }

    /// The index as if it had only the rows of `scope`.
    pub(super) fn within(self, scope: &'a Scope) -> Self {
        Self { scope: Some(scope).filter(|scope| !scope.is_whole()), ..self }
    }

    /// Creates the temporary tables, and a temporary index if that of the store is incomplete.
    pub(super) fn prepare(&self) -> Result<()> {
        let (table, schema) = (self.table, if self.table == FALLBACK { "temp" } else { "main" });
        self.connection.execute_batch(&format!(
            "CREATE VIRTUAL TABLE IF NOT EXISTS temp.stemmer USING fts5(word, content='', columnsize=0, {TOKENIZER});
             CREATE VIRTUAL TABLE IF NOT EXISTS temp.stems USING fts5vocab(temp, stemmer, instance);
             CREATE VIRTUAL TABLE IF NOT EXISTS temp.{table}_terms USING fts5vocab({schema}, {table}, row);
             CREATE VIRTUAL TABLE IF NOT EXISTS temp.{table}_instances USING fts5vocab({schema}, {table}, instance);"
        ))?;
        if table == FALLBACK {
            self.connection.execute_batch(&format!(
                "DROP TABLE IF EXISTS temp.{table};
                 CREATE VIRTUAL TABLE temp.{table} USING fts5(fact_text, content='', {TOKENIZER});
                 INSERT INTO {table}(rowid, fact_text) SELECT rowid, fact_text FROM memories"
            ))?;
        }
        Ok(())
    }

    /// The table with a row for each memory: its rowid as `id`, and its number of words as `sz`.
    pub(super) fn sizes(&self) -> String {
        format!("{}_docsize", self.table)
    }

    /// The stem that the index's tokenizer gives each word. Several stems of one word are joined by spaces.
    pub(super) fn stems(&self, words: &[&str]) -> Result<Vec<String>> {
        let mut stems = vec![String::new(); words.len()];
        if words.is_empty() {
            return Ok(stems);
        }
        self.stemmer.prepare_cached("INSERT INTO stemmer(stemmer) VALUES ('delete-all')")?.execute([])?;
        self.stemmer
            .prepare_cached("INSERT INTO stemmer(rowid, word) SELECT key, value FROM json_each(?)")?
            .execute([serde_json::json!(words).to_string()])?;
        let mut query = self.stemmer.prepare_cached("SELECT doc, term FROM stems ORDER BY doc, offset")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let Some(stem) = stems.get_mut(row.get::<_, u32>(0)? as usize) else { continue };
            if !stem.is_empty() {
                stem.push(' ');
            }
            stem.push_str(&String::from_utf8_lossy(row.get_ref(1)?.as_bytes().unwrap_or_default()));
        }
        Ok(stems)
    }

    fn postings(&self, sql: &str, params: impl Params) -> Result<Postings> {
        let rows = self
            .connection
            .prepare_cached(sql)?
            .query_map(params, |row| Ok((row.get(0)?, 1.0)))?
            .collect::<Result<_>>()?;
        Ok(if let Some(scope) = self.scope { scope.tally(rows) } else { Postings::tally(rows) })
    }

    /// The rows that meet a `MATCH` expression, each with the count 1.
    pub(super) fn matching(&self, expression: &str) -> Result<Postings> {
        self.matching_from(expression, i64::MIN)
    }

    pub(super) fn matching_from(&self, expression: &str, first_row: i64) -> Result<Postings> {
        let sql = format!("SELECT rowid FROM {0} WHERE {0} MATCH ? AND rowid >= ?", self.table);
        self.postings(&sql, params![expression, first_row])
    }

    /// Whether more than `count` rows have the word. It is several times quicker than reading them.
    pub(super) fn has_more_than(&self, word: &str, count: u64) -> Result<bool> {
        if self.scope.is_some() {
            return Ok(self.matching(&quoted(word))?.rows().len() as u64 > count);
        }
        let sql = format!("SELECT 1 FROM {0} WHERE {0} MATCH ? LIMIT 1 OFFSET ?", self.table);
        self.connection.prepare_cached(&sql)?.exists(params![quoted(word), count as i64])
    }

    /// The rows with any of the words.
    pub(super) fn with_any(&self, words: &[impl AsRef<str>]) -> Result<Postings> {
        // FTS5 walks every branch of an OR for each row that one of them has.
        words.chunks(32).try_fold(Postings::default(), |so_far, words| {
            let phrases = Vec::from_iter(words.iter().map(|word| quoted(word.as_ref())));
            let mut postings = self.matching(&phrases.join(" OR "))?;
            postings.include(&so_far);
            Ok(postings)
        })
    }

    /// The rows with a term of the index, and its counts there.
    pub(super) fn occurrences(&self, term: &str) -> Result<Postings> {
        self.postings(&format!("SELECT doc FROM {}_instances WHERE term = ?", self.table), [term])
    }

    /// The first terms of the index from `low` on that begin with `prefix`.
    pub(super) fn terms(&self, prefix: &str, low: &str, most: usize) -> Result<Vec<String>> {
        let sql = format!("SELECT term FROM {}_terms WHERE term >= ? AND term <= ? LIMIT ?", self.table);
        let text = |row: &rusqlite::Row<'_>| {
            Ok(String::from_utf8_lossy(row.get_ref(0)?.as_bytes().unwrap_or_default()).into_owned())
        };
        let range = params![low, format!("{prefix}{}", char::MAX), most as i64];
        self.connection.prepare_cached(&sql)?.query_map(range, text)?.collect()
    }
}
