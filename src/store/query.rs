//! Listing and searching.

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::Value as Sql;
use rusqlite::{Row, params_from_iter};
use serde::Serialize;
use serde_json::value::RawValue;

use super::{Store, fulltext};
use crate::error::At;
use crate::record::json::{self, Style};
use crate::record::{Field, Record, Value};
use crate::{Result, clock};

/// A SQL function from a time to seconds since 1970. SQLite's own reads fewer spellings.
const SECONDS: &str = "hotmem_seconds";

/// Which memories a query looks at.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Only these namespaces, or all if there is none.
    pub namespaces: Vec<String>,
    /// Only this identifier.
    pub identifier: Option<String>,
    /// At most this many, or all.
    pub limit: Option<u64>,
}

/// A stored memory, without its vector.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of the record format")]
pub struct Memory {
    pub id: String,
    pub identifier: String,
    pub namespace: String,
    pub memory_type: String,
    pub fact_text: String,
    pub fact_summary: String,
    pub source: String,
    pub source_uri: String,
    pub importance: f64,
    pub tags: Box<RawValue>,
    pub metadata: Box<RawValue>,
    pub promotion_state: String,
    pub ttl_seconds: Option<i64>,
    pub created_at: String,
}

/// A search result, in the shape of a chat message.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Hit {
    /// Always `system`.
    pub role: &'static str,
    /// The memory's text.
    pub content: String,
    /// The memory's id.
    pub memory_id: String,
    /// The memory's identifier.
    pub identifier: String,
    /// BM25 relevance, scaled so that the best hit has 1.
    pub score: f64,
    /// When the memory was made.
    pub created_at: String,
}

impl Memory {
    fn of(record: &Record<'_>) -> Self {
        let text = |field| record.text(field).to_owned();
        let raw = |field| RawValue::from_string(json::spell(record.text(field), Style::CANONICAL)).unwrap_or_default();
        Self {
            id: text(Field::Id),
            identifier: text(Field::Identifier),
            namespace: text(Field::Namespace),
            memory_type: text(Field::MemoryType),
            fact_text: text(Field::FactText),
            fact_summary: text(Field::FactSummary),
            source: text(Field::Source),
            source_uri: text(Field::SourceUri),
            importance: if let Value::Real(importance) = record.get(Field::Importance) { *importance } else { 0.5 },
            tags: raw(Field::Tags),
            metadata: raw(Field::Metadata),
            promotion_state: text(Field::PromotionState),
            ttl_seconds: record.integer(Field::TtlSeconds),
            created_at: text(Field::CreatedAt),
        }
    }
}

impl Store {
    /// The selected memories, newest first. Expired and archived ones are included.
    pub(crate) fn list(&self, selection: &Selection) -> Result<Vec<Memory>> {
        let (filter, params) = self.filter(selection);
        let order = format!("ORDER BY {SECONDS}({}) DESC, rowid DESC", self.shape.sql(Field::CreatedAt));
        let sql = self
            .shape
            .select(&format!("WHERE rowid IN (SELECT rowid FROM memories WHERE {filter} {order} LIMIT ?) {order}"));
        self.records(&sql, params, |record, _| Ok(Memory::of(record)))
    }

    /// The selected memories whose text is one of `texts`.
    pub(crate) fn with_texts(&self, texts: &[&str], selection: &Selection) -> Result<Vec<Memory>> {
        let (filter, mut params) = self.filter(selection);
        params.insert(0, serde_json::json!(texts).to_string().into());
        let rest = format!("WHERE fact_text IN (SELECT value FROM json_each(?)) AND {filter} LIMIT ?");
        self.records(&self.shape.select(&rest), params, |record, _| Ok(Memory::of(record)))
    }

    /// The live memories that have any word of `query`, best first.
    pub(crate) fn search(&self, query: &str, selection: &Selection) -> Result<Vec<Hit>> {
        let hit = |(memory, score): (Memory, f64)| Hit {
            role: "system",
            content: if memory.fact_text.is_empty() { memory.fact_summary } else { memory.fact_text },
            memory_id: memory.id,
            identifier: memory.identifier,
            score,
            created_at: memory.created_at,
        };
        Ok(self.best_matches(query, selection)?.into_iter().map(hit).collect())
    }

    /// The same as whole memories, each with its score.
    pub(crate) fn best_matches(&self, query: &str, selection: &Selection) -> Result<Vec<(Memory, f64)>> {
        const MOST_WORDS: usize = 64;
        // In quotes a word is text, whatever FTS5 would make of it otherwise.
        let words = query.split(|c: char| c.is_whitespace() || c.is_control() || c.is_ascii_punctuation());
        let words: Vec<_> =
            words.filter(|word| !word.is_empty()).take(MOST_WORDS).map(|word| format!("\"{word}\"")).collect();
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let index = self.usable_index()?;
        let (filter, mut params) = self.filter(selection);
        params.insert(0, words.join(" OR ").into());
        let (live, importance) = (self.live(), self.shape.sql(Field::Importance));
        let best = format!(
            "SELECT memories.rowid AS found, -bm25({index}) AS relevance FROM {index} CROSS JOIN memories ON memories.rowid = {index}.rowid
             WHERE {index} MATCH ? AND {live} AND {filter} ORDER BY relevance DESC, {importance} DESC, id LIMIT ?"
        );
        let rest = format!("JOIN ({best}) ON memories.rowid = found ORDER BY relevance DESC, {importance} DESC, id");
        let mut top = None;
        self.records(&self.shape.select_with("relevance", &rest), params, |record, row| {
            let relevance: f64 = row.get("relevance")?;
            Ok((Memory::of(record), (relevance / *top.get_or_insert(relevance) * 1e4).round() / 1e4))
        })
    }

    /// The live memories whose text `rate` gives more than 0, best first. Every text is read.
    pub(crate) fn best_rated(
        &self,
        rate: impl Fn(&str) -> f64 + Send + 'static,
        selection: &Selection,
    ) -> Result<Vec<(Memory, f64)>> {
        let rating = move |call: &mut Context<'_>| Ok(call.get_raw(0).as_str().map_or(0.0, &rate));
        self.connection.create_scalar_function("rating", 1, FunctionFlags::SQLITE_UTF8, rating).at(&self.path)?;
        let ((filter, params), live) = (self.filter(selection), self.live());
        let best = format!(
            "SELECT rowid AS found, rating(fact_text) AS relevance FROM memories
             WHERE relevance > 0 AND {live} AND {filter} ORDER BY relevance DESC, found DESC LIMIT ?"
        );
        let sql = self.shape.select_with("relevance", &format!("JOIN ({best}) ON memories.rowid = found"));
        self.records(&format!("{sql} ORDER BY relevance DESC"), params, |record, row| {
            Ok((Memory::of(record), row.get("relevance")?))
        })
    }

    /// The condition that a memory is neither archived nor expired.
    fn live(&self) -> String {
        let [state, ttl, created] =
            [Field::PromotionState, Field::TtlSeconds, Field::CreatedAt].map(|field| self.shape.sql(field));
        format!(
            "{state} IS NOT 'ARCHIVED' AND ({ttl} IS NULL OR (unixepoch() - {SECONDS}({created}) >= {ttl}) IS NOT 1)"
        )
    }

    /// The store's full-text index, or a temporary one if that is incomplete.
    fn usable_index(&self) -> Result<&'static str> {
        if self.has_complete_fulltext()? {
            return Ok(fulltext::TABLE);
        }
        let create =
            format!("CREATE VIRTUAL TABLE temp.stand_in USING fts5(fact_text, content='', {})", fulltext::TOKENIZER);
        let fill = "INSERT INTO stand_in(rowid, fact_text) SELECT rowid, fact_text FROM memories";
        self.connection.execute_batch(&format!("{create}; {fill}")).at(&self.path).map(|()| "stand_in")
    }

    /// A condition, and the parameters for it and for a `LIMIT ?` after it.
    fn filter(&self, selection: &Selection) -> (String, Vec<Sql>) {
        let mut conditions = vec!["1".to_owned()];
        if !selection.namespaces.is_empty() {
            let marks = vec!["?"; selection.namespaces.len()].join(", ");
            conditions.push(format!("coalesce({}, '') IN ({marks})", self.shape.sql(Field::Namespace)));
        }
        conditions.extend(selection.identifier.as_ref().map(|_| "identifier = ?".to_owned()));
        let texts = selection.namespaces.iter().chain(&selection.identifier).map(|text| Sql::from(text.clone()));
        let limit = selection.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1);
        (conditions.join(" AND "), texts.chain([limit.into()]).collect())
    }

    fn records<T>(
        &self,
        sql: &str,
        params: Vec<Sql>,
        mut read: impl FnMut(&Record<'_>, &Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
        let seconds = |call: &mut Context<'_>| {
            Ok(call.get_raw(0).as_str().ok().and_then(clock::parse).map(|time| time.as_second()))
        };
        self.connection.create_scalar_function(SECONDS, 1, flags, seconds).at(&self.path)?;
        let mut query = self.connection.prepare(sql).at(&self.path)?;
        let mut rows = query.query(params_from_iter(params)).at(&self.path)?;
        let mut found = Vec::new();
        while let Some(row) = rows.next().at(&self.path)? {
            found.push(read(&self.shape.legible_record(row), row).at(&self.path)?);
        }
        Ok(found)
    }
}
