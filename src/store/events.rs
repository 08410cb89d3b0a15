//! The store's append-only log of events.

use jiff::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::types::Value as Sql;
use rusqlite::{Connection, Row, params, params_from_iter};
use serde::Serialize;
use serde_json::value::RawValue;

use super::sql::all_of;
use super::{MemoryRow, Store, Transaction, tombstones};
use crate::format::{Field, ShortHash, Style, identity, json};
use crate::{At, Result, clock};

pub(crate) const CREATED: &str = "memory.created";

/// What promotion changes in a row. Of a row's other columns, its event can tell later.
const LIFECYCLE: [Field; 3] = [Field::PromotionState, Field::PromotionCandidate, Field::UpdatedAt];

/// One entry of a store's log.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Event {
    /// Its place in the log. It only ever rises.
    pub seq: i64,
    /// Its id.
    pub event_id: String,
    /// The memory that it is about.
    pub memory_id: Option<String>,
    /// That memory's namespace.
    pub namespace: Option<String>,
    /// Such as `memory.created`.
    pub event_type: String,
    /// When it happened.
    pub occurred_at: String,
    /// A JSON object whose keys depend on the type.
    #[cfg_attr(feature = "server", schemars(with = "serde_json::Value"))]
    pub payload: Box<RawValue>,
}

/// Which events to read. The default is all, oldest first.
#[derive(Clone, Debug, Default)]
pub struct EventFilter {
    /// Only those about this memory.
    pub memory_id: Option<String>,
    /// Only those in this namespace.
    pub namespace: Option<String>,
    /// Only this type.
    pub event_type: Option<String>,
    /// None before this ISO 8601 time.
    pub since: Option<String>,
    /// None after this time.
    pub until: Option<String>,
    /// Only those with a higher `seq`.
    pub after_seq: Option<i64>,
    /// Only those with a lower `seq`.
    pub before_seq: Option<i64>,
    /// At most this many.
    pub limit: Option<u32>,
    /// Start from the end of the log.
    pub newest_first: bool,
}

/// 32 hex digits that start with the time. Such ids all go to the last page of an index, where
/// random ones would each make a commit write another.
pub(crate) fn rising_id() -> String {
    // With the microseconds, a restore in the order of id also keeps the order of quick adds.
    let now = Timestamp::now().as_microsecond();
    format!("{:012x}{:03x}{}", now / 1000, now % 1000, &identity::random_id()[15..])
}

pub(crate) fn append(
    connection: &Connection,
    namespace: &str,
    event_type: &str,
    memory_id: Option<&str>,
    payload: &serde_json::Value,
) -> rusqlite::Result<()> {
    let payload = json::reformat(&payload.to_string(), Style::SPACED_SORTED);
    let mut insert = connection.prepare_cached(
        "INSERT INTO events (event_id, memory_id, namespace, event_type, occurred_at, payload_json)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
    )?;
    insert.execute(params![rising_id(), memory_id, namespace, event_type, clock::record_time(), payload]).map(drop)
}

impl Store {
    pub(crate) fn events(&self, filter: &EventFilter) -> Result<Vec<Event>> {
        self.events_within(filter, &[])
    }

    /// The log as if it had only these namespaces, or all if there is none. Its numbers then have no gaps, which would
    /// tell how busy the others are.
    pub(crate) fn events_within(&self, filter: &EventFilter, namespaces: &[String]) -> Result<Vec<Event>> {
        let text = |value: &Option<String>| value.clone().map(Sql::from);
        let time = |value: &Option<String>| value.as_deref().map(logged_time).transpose();
        let conditions = [
            ("memory_id = ?", text(&filter.memory_id)),
            ("namespace = ?", text(&filter.namespace)),
            ("event_type = ?", text(&filter.event_type)),
            ("occurred_at >= ?", time(&filter.since)?),
            ("occurred_at <= ?", time(&filter.until)?),
            ("number > ?", filter.after_seq.map(Sql::from)),
            ("number < ?", filter.before_seq.map(Sql::from)),
        ];
        if self.shape.object("events").is_none() {
            return Ok(Vec::new());
        }
        let (condition, mut params) = all_of(conditions);
        let numbered = if namespaces.is_empty() {
            "(SELECT seq AS number, * FROM events)"
        } else {
            params.insert(0, serde_json::json!(namespaces).to_string().into());
            "(SELECT row_number() OVER (ORDER BY seq) AS number, seq FROM events
              WHERE namespace IN (SELECT value FROM json_each(?))) CROSS JOIN events USING (seq)"
        };
        let sql = format!(
            "SELECT number, event_id, memory_id, namespace, event_type, occurred_at, payload_json FROM {numbered}
             WHERE {condition} ORDER BY number {} LIMIT {}",
            if filter.newest_first { "DESC" } else { "ASC" },
            filter.limit.map_or(-1, i64::from),
        );
        let mut query = self.connection.prepare(&sql).at(&self.path)?;
        let events = query.query_map(params_from_iter(params), read).at(&self.path)?;
        events.map(|event| self.with_row(event.at(&self.path)?)).collect()
    }

    /// HotMem 0.2.6 copies the whole new row into its event. We keep text out of the log, so that
    /// a memory can be erased, and show the row's columns for as long as it is there.
    fn with_row(&self, mut event: Event) -> Result<Event> {
        let (logged, namespace) = (event.payload.get(), event.namespace.as_deref().unwrap_or_default());
        let is_bare = json::member(logged, Field::FactText.column()).is_none();
        if !is_bare
            && self.shape.object(tombstones::TABLE).is_some()
            && is_of_forgotten(&self.connection, namespace, logged).at(&self.path)?
        {
            event.payload = RawValue::from_string(tombstones::ERASED_PAYLOAD.into()).unwrap_or_default();
            return Ok(event);
        }
        let Some(id) = event.memory_id.as_deref().filter(|_| is_bare && event.event_type == CREATED) else {
            return Ok(event);
        };
        let hash = json::member(logged, Field::ContentHash.column()).and_then(json::string);
        let is_same = |row: &MemoryRow| {
            hash.as_deref() == Some(row.0.text(Field::ContentHash)) && row.0.text(Field::Namespace) == namespace
        };
        if let Some(mut row) = self.memory(id)?.filter(is_same) {
            LIFECYCLE.into_iter().for_each(|field| row.0.set(field, field.default()));
            event.payload = serde_json::value::to_raw_value(&row).unwrap_or(event.payload);
        }
        Ok(event)
    }
}

/// Whether a payload is a whole row of a forgotten memory. HotMem 0.2.6 gives a fact a new id when it is added again,
/// so the log can have it under ids that are no row's.
pub(crate) fn is_of_forgotten(connection: &Connection, namespace: &str, payload: &str) -> rusqlite::Result<bool> {
    let text = |field: Field| json::member(payload, field.column()).and_then(json::string);
    let Some((hash, identifier)) = text(Field::ContentHash).zip(text(Field::Identifier)) else { return Ok(false) };
    let sql = "SELECT 1 FROM tombstones WHERE identity_hash = ? AND forgotten AND memory_id IS NULL";
    connection.prepare_cached(sql)?.exists([ShortHash::of_identity(namespace, &hash, &identifier, "").0])
}

/// Empties the payloads of the events that meet a condition, and sets their namespace to an SQL expression.
pub(crate) fn erase(transaction: &Transaction, condition: &str, namespace: &str) -> rusqlite::Result<()> {
    let (connection, payload) = (transaction.connection(), tombstones::ERASED_PAYLOAD);
    let update = format!("UPDATE events SET payload_json = '{payload}', namespace = {namespace} WHERE {condition}");
    // Where triggers are off the schema stays as it is, and no reader has to parse it again.
    match transaction.shape().object("events_no_update") {
        Some(guard) if connection.db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER)? => {
            connection.execute_batch(&format!("DROP TRIGGER IF EXISTS events_no_update; {update}; {guard}"))
        }
        _ => connection.execute_batch(&update),
    }
}

/// A time in the format of the log, in which text order is time order.
fn logged_time(text: &str) -> Result<Sql> {
    let time = clock::parse_typed(text);
    let time = time.ok_or_else(|| crate::Error::usage(format!("{text:?} is no ISO 8601 date or time")))?;
    Ok(format!("{time:.0}").into())
}

fn read(row: &Row<'_>) -> rusqlite::Result<Event> {
    let payload = row.get_ref(6)?.as_str().ok().filter(|text| json::check_text(text).is_ok()).unwrap_or("{}");
    Ok(Event {
        seq: row.get(0)?,
        event_id: row.get(1)?,
        memory_id: row.get(2)?,
        namespace: row.get(3)?,
        event_type: row.get(4)?,
        occurred_at: row.get(5)?,
        payload: RawValue::from_string(payload.to_owned()).unwrap_or_default(),
    })
}
