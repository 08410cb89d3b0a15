//! Selecting and listing memories.

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::Value as Sql;
use rusqlite::{Connection, params_from_iter};
use serde::Serialize;
use serde_json::value::RawValue;

use super::Store;
use super::shape::Shape;
use crate::finding::excerpt;
use crate::format::typed::{RecordKind, Standing};
use crate::format::{Field, Record, Style, Value, json};
use crate::{At, Error, Result, clock};

/// A SQL function from a time to seconds since 1970. SQLite's own reads fewer formats.
const SECONDS: &str = "hotmem_seconds";
/// A SQL function from a creation time and a TTL to whether the memory has expired.
const EXPIRED: &str = "hotmem_expired";
/// A SQL function from an id and its metadata to the kind of a typed record, or NULL.
const KIND: &str = "hotmem_kind";

/// Which memories a query looks at.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Selection {
    /// Only these namespaces, or all if there is none.
    #[cfg_attr(feature = "cli", arg(long = "namespace", value_name = "NAME"))]
    pub namespaces: Vec<String>,
    /// Only this identifier.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub identifier: Option<String>,
    /// Only memories with all of these tags.
    #[cfg_attr(feature = "cli", arg(long = "tag", value_name = "NAME"))]
    pub tags: Vec<String>,
    /// Only these kinds, or all if there is none: `fact`, `file`, or the kind of a typed record.
    #[cfg_attr(feature = "cli", arg(long = "kind", value_name = "KIND"))]
    pub kinds: Vec<String>,
    /// Only memories that were created at this time or later, in seconds since 1970.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub since: Option<i64>,
    /// Only those that were created before this time.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub before: Option<i64>,
    /// Only memories whose metadata has, under each of these keys, one of the texts or a list with one.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub metadata: Vec<(String, Vec<String>)>,
    /// At most this many, or all.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub limit: Option<u64>,
    /// For a search, at most this many characters of text in all hits together.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub max_chars: Option<u64>,
    /// For a search, how the best hits are put in order.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub reranker: Reranker,
}

/// The second stage of a search.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Reranker {
    /// The store's cross-encoder, if it has one on this machine.
    #[default]
    Auto,
    /// None, which is quicker.
    None,
    /// [`Reranker::Auto`], and then maximal marginal relevance. Make it with [`Reranker::mmr`].
    #[non_exhaustive]
    Mmr {
        /// The weight of relevance against variety.
        lambda: f32,
        /// Among how many hits it chooses.
        pool: usize,
    },
}

impl Reranker {
    /// Prefers hits that differ from those before them. `lambda` lies between 0 and 1, and `pool` between 10 and 200.
    pub fn mmr(lambda: f32, pool: usize) -> Result<Self> {
        if !(0.0..=1.0).contains(&lambda) || !(10..=200).contains(&pool) {
            return Err(Error::usage(
                "the reranker's lambda must lie between 0 and 1, and its pool between 10 and 200",
            ));
        }
        Ok(Self::Mmr { lambda, pool })
    }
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

impl Memory {
    /// What a search shows of it: its text, or the summary of a file.
    pub(crate) fn text(&self) -> &str {
        if self.fact_text.is_empty() { &self.fact_summary } else { &self.fact_text }
    }

    fn of(record: &Record<'_>) -> Self {
        let text = |field| record.text(field).to_owned();
        let raw =
            |field| RawValue::from_string(json::reformat(record.text(field), Style::CANONICAL)).unwrap_or_default();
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

/// How an imported OKF page has ceased to be current. As in HotMem 0.2.6, only its metadata says so.
pub(crate) fn okf_lapse(metadata: &str) -> Option<&'static str> {
    let okf = json::member(metadata, "okf")?;
    let text = |key| json::string(json::member(okf, key)?);
    if text("status").is_some_and(|status| status.eq_ignore_ascii_case("deprecated")) {
        return Some("deprecated");
    }
    (clock::parse(&text("stale_after")?)? <= jiff::Timestamp::now()).then_some("stale")
}

impl Store {
    /// The selected memories, newest first. Expired and archived ones are included.
    pub(crate) fn list(&self, selection: &Selection) -> Result<Vec<Memory>> {
        selection.check()?;
        let (filter, params) = self.filter(selection);
        let order = format!("ORDER BY {SECONDS}({}) DESC, rowid DESC", self.shape.sql(Field::CreatedAt));
        let newest = format!("SELECT rowid FROM memories WHERE {filter} {order} LIMIT {}", selection.limit_sql());
        self.memories(&self.shape.select(&format!("WHERE rowid IN ({newest}) {order}")), params)
    }

    /// The selected memories whose text is one of `texts`.
    pub(crate) fn with_texts(&self, texts: &[&str], selection: &Selection) -> Result<Vec<Memory>> {
        let (filter, mut params) = self.filter(selection);
        params.insert(0, serde_json::json!(texts).to_string().into());
        let rest = format!("WHERE fact_text IN (SELECT value FROM json_each(?)) AND {filter}");
        self.memories(&self.shape.select(&format!("{rest} LIMIT {}", selection.limit_sql())), params)
    }

    /// The condition that a memory is neither archived nor expired.
    pub(crate) fn live(&self) -> String {
        format!("{} IS NOT 'ARCHIVED' AND NOT {}", self.shape.sql(Field::PromotionState), is_expired(&self.shape))
    }

    /// The metadata of a row that may be a typed record, else NULL.
    pub(crate) fn typed_metadata(&self) -> String {
        format!(
            "iif(identifier GLOB '{}*', {}, NULL)",
            crate::format::typed::row::PREFIX,
            self.shape.sql(Field::Metadata)
        )
    }

    /// The condition that a memory is selected, and its parameters.
    pub(crate) fn filter(&self, selection: &Selection) -> (String, Vec<Sql>) {
        let (mut conditions, mut params) = (vec!["1".to_owned()], Vec::new());
        let mut any_of = |value: String, wanted: &[String]| {
            if !wanted.is_empty() {
                conditions.push(format!("{value} IN ({})", vec!["?"; wanted.len()].join(", ")));
                params.extend(wanted.iter().cloned().map(Sql::from));
            }
        };
        let [namespace, memory_type, tags] =
            [Field::Namespace, Field::MemoryType, Field::Tags].map(|field| self.shape.sql(field));
        any_of(format!("coalesce({namespace}, '')"), &selection.namespaces);
        any_of("identifier".into(), selection.identifier.as_slice());
        any_of(format!("coalesce({KIND}(id, {}), {memory_type}, 'fact')", self.typed_metadata()), &selection.kinds);
        for tag in &selection.tags {
            conditions.push(format!("? IN (SELECT value FROM json_each(iif(json_valid({tags}), {tags}, '[]')))"));
            params.push(tag.clone().into());
        }
        for (comparison, time) in [(">=", selection.since), ("<", selection.before)] {
            conditions.extend(time.map(|_| format!("{SECONDS}({}) {comparison} ?", self.shape.sql(Field::CreatedAt))));
            params.extend(time.map(Sql::from));
        }
        let metadata = self.shape.sql(Field::Metadata);
        for (key, wanted) in &selection.metadata {
            let values = format!("json_each(iif(json_valid({metadata}), {metadata}, '{{}}'), '$.' || json_quote(?))");
            conditions.push(format!("EXISTS (SELECT 1 FROM {values} WHERE value IN (SELECT value FROM json_each(?)))"));
            params.extend([key.clone().into(), serde_json::json!(wanted).to_string().into()]);
        }
        (conditions.join(" AND "), params)
    }

    pub(crate) fn memories(&self, sql: &str, params: Vec<Sql>) -> Result<Vec<Memory>> {
        let mut query = self.connection.prepare_cached(sql).at(&self.path)?;
        let found = query.query_map(params_from_iter(params), |row| Ok(Memory::of(&self.shape.lossy_record(row))));
        found.and_then(Iterator::collect).at(&self.path)
    }
}

impl Selection {
    pub(crate) fn check(&self) -> Result<()> {
        let kinds = Vec::from_iter(["fact", "file"].into_iter().chain(RecordKind::ALL.iter().map(|kind| kind.name())));
        match self.kinds.iter().find(|kind| !kinds.contains(&kind.as_str())) {
            Some(kind) => Err(Error::usage(format!("{:?} is no kind; there are {}", excerpt(kind), kinds.join(", ")))),
            None => Ok(()),
        }
    }

    fn limit_sql(&self) -> i64 {
        self.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1)
    }
}

/// Adds the SQL functions that queries use.
pub(super) fn define_functions(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    let seconds =
        |call: &mut Context<'_>| Ok(call.get_raw(0).as_str().ok().and_then(clock::parse).map(|time| time.as_second()));
    let kind = |call: &mut Context<'_>| {
        let [id, metadata] = [0, 1].map(|index| call.get_raw(index).as_str().ok());
        Ok(id.zip(metadata).and_then(|(id, metadata)| Standing::of(id, metadata)).map(|standing| standing.kind.name()))
    };
    let expired = |call: &mut Context<'_>| {
        Ok(clock::has_expired(call.get_raw(0).as_str().unwrap_or_default(), call.get_raw(1).as_i64().ok()))
    };
    connection.create_scalar_function(EXPIRED, 2, FunctionFlags::SQLITE_UTF8, expired)?;
    connection.create_scalar_function(SECONDS, 1, flags, seconds)?;
    connection.create_scalar_function(KIND, 2, flags, kind)
}

/// The condition that a memory has expired.
pub(crate) fn is_expired(shape: &Shape) -> String {
    let [ttl, created] = [Field::TtlSeconds, Field::CreatedAt].map(|field| shape.sql(field));
    format!("({ttl} IS NOT NULL AND {EXPIRED}({created}, {ttl}))")
}
