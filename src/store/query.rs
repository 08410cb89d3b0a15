//! Selecting and listing memories.

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::Value as Sql;
use rusqlite::{Connection, params_from_iter};
use serde::Serialize;
use serde_json::value::RawValue;

use super::Store;
use super::lookup::Lookup;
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
/// A SQL function from a JSON object, a key and a JSON list of texts to whether [`has`] holds.
const HAS: &str = "hotmem_has";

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
    #[cfg_attr(feature = "cli", arg(long, value_name = "TIME", value_parser = Selection::start_of))]
    #[cfg_attr(
        feature = "cli",
        arg(help = "Only those created from this date or time on, or in the last days, as in 7d")
    )]
    pub since: Option<i64>,
    /// Only those that were created before this time.
    #[cfg_attr(feature = "cli", arg(long = "until", value_name = "TIME", value_parser = Selection::end_of))]
    #[cfg_attr(feature = "cli", arg(help = "Only those created up to this time, or the end of this date"))]
    pub before: Option<i64>,
    /// Only memories from this source.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub source: Option<String>,
    /// Only memories whose metadata has, under each of these keys, one of the texts or a list with one.
    /// A number or a flag is matched by its JSON text. Without texts, any value will do.
    #[cfg_attr(feature = "cli", arg(long, value_name = "KEY[=VALUE]", value_parser = key_and_value))]
    #[cfg_attr(feature = "cli", arg(help = "Only those whose metadata has this key, with this value if one is given"))]
    pub metadata: Vec<(String, Vec<String>)>,
    /// Only memories that were imported with this `agent_id`, or have it in their metadata.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub agent_id: Option<String>,
    /// The same for `run_id`.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub run_id: Option<String>,
    /// At most this many, or all.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub limit: Option<u64>,
    /// For a search, whether each hit is to have its memory's tags and metadata.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub with_details: bool,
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
    pub updated_at: Option<String>,
    /// 1, and one more after each edit.
    pub version: u64,
}

impl Memory {
    /// What a search shows of it: its text, or the summary of a file.
    pub(crate) fn text(&self) -> &str {
        if self.fact_text.is_empty() { &self.fact_summary } else { &self.fact_text }
    }

    pub(crate) fn of(record: &Record<'_>) -> Self {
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
            updated_at: Some(text(Field::UpdatedAt)).filter(|time| !time.is_empty()),
            version: record.version(),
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
        let (lookup, mut memories) = (&Lookup { selection: selection.clone(), ..Lookup::default() }, Vec::new());
        self.read_on(&mut self.queue(lookup)?, lookup, |record, _| {
            let has_room = selection.limit.is_none_or(|limit| (memories.len() as u64) < limit);
            memories.extend(has_room.then(|| Memory::of(record)));
            has_room
        })?;
        Ok(memories)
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
        // Only the bare column can use an index, and a NULL is the empty namespace.
        let has_empty = selection.namespaces.iter().any(String::is_empty);
        any_of(if has_empty { format!("coalesce({namespace}, '')") } else { namespace }, &selection.namespaces);
        any_of(format!("coalesce({}, '')", self.shape.sql(Field::Source)), selection.source.as_slice());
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
        let [metadata, provenance] = [Field::Metadata, Field::Provenance].map(|field| self.shape.sql(field));
        let pair = |key: &str, texts: &[String]| [key.to_owned(), serde_json::json!(texts).to_string()].map(Sql::from);
        for (key, wanted) in &selection.metadata {
            conditions.push(format!("{HAS}({metadata}, ?, ?)"));
            params.extend(pair(key, wanted));
        }
        for (key, wanted) in [("agent_id", &selection.agent_id), ("run_id", &selection.run_id)] {
            if wanted.is_some() {
                let origin = format!("iif(json_valid({provenance}), {provenance} -> '$.origin', NULL)");
                conditions.push(format!("({HAS}({origin}, ?, ?) OR {HAS}({metadata}, ?, ?))"));
                params.extend([pair(key, wanted.as_slice()), pair(key, wanted.as_slice())].concat());
            }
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
    /// Reads a date, an ISO 8601 time or days before now, such as `7d`, for [`Selection::since`]. The default zone is UTC.
    pub fn start_of(time: &str) -> Result<i64> {
        clock::bound(time, false)
    }

    /// The same for [`Selection::before`]. The given day or second is included.
    pub fn end_of(time: &str) -> Result<i64> {
        clock::bound(time, true)
    }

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

#[cfg(feature = "cli")]
fn key_and_value(text: &str) -> Result<(String, Vec<String>)> {
    if text.is_empty() || text.starts_with(['=', '{']) {
        return Err(Error::usage("write KEY=VALUE or KEY, with one --metadata for each key"));
    }
    Ok(text.split_once('=').map_or((text.into(), Vec::new()), |(key, value)| (key.into(), vec![value.into()])))
}

/// Whether a JSON object has one of the `wanted` texts under `key`, or a list with one. Texts are compared, so no number
/// is rounded.
fn has(object: &str, key: &str, wanted: &str) -> bool {
    let Some(value) = json::check_text(object).ok().and_then(|()| json::member(object, key)) else { return false };
    let is_wanted = |value: &str| {
        let text = json::string(value).unwrap_or(value.into());
        json::items(wanted).filter_map(json::string).any(|wanted| wanted == text)
    };
    wanted == "[]" || is_wanted(value) || json::items(value).any(is_wanted)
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
    let has = |call: &mut Context<'_>| {
        let [object, key, wanted] = [0, 1, 2].map(|index| call.get_raw(index).as_str().unwrap_or_default());
        Ok(has(object, key, wanted))
    };
    connection.create_scalar_function(HAS, 3, flags, has)?;
    connection.create_scalar_function(EXPIRED, 2, FunctionFlags::SQLITE_UTF8, expired)?;
    connection.create_scalar_function(SECONDS, 1, flags, seconds)?;
    connection.create_scalar_function(KIND, 2, flags, kind)
}

/// The condition that a memory has expired.
pub(crate) fn is_expired(shape: &Shape) -> String {
    let [ttl, created] = [Field::TtlSeconds, Field::CreatedAt].map(|field| shape.sql(field));
    format!("({ttl} IS NOT NULL AND {EXPIRED}({created}, {ttl}))")
}
