//! The store's append-only log of events.

use jiff::Timestamp;
use rusqlite::types::Value as Sql;
use rusqlite::{Connection, Row, params, params_from_iter};
use serde::Serialize;
use serde_json::value::RawValue;

use super::Store;
use super::sql::all_of;
use crate::format::{Field, Style, identity, json};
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
    format!("{:012x}{}", Timestamp::now().as_millisecond(), &identity::random_id()[12..])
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
        let text = |value: &Option<String>| value.clone().map(Sql::from);
        let time = |value: &Option<String>| value.as_deref().map(logged_time).transpose();
        let conditions = [
            ("memory_id = ?", text(&filter.memory_id)),
            ("namespace = ?", text(&filter.namespace)),
            ("event_type = ?", text(&filter.event_type)),
            ("occurred_at >= ?", time(&filter.since)?),
            ("occurred_at <= ?", time(&filter.until)?),
            ("seq > ?", filter.after_seq.map(Sql::from)),
            ("seq < ?", filter.before_seq.map(Sql::from)),
        ];
        if self.shape.object("events").is_none() {
            return Ok(Vec::new());
        }
        let (condition, params) = all_of(conditions);
        let sql = format!(
            "SELECT seq, event_id, memory_id, namespace, event_type, occurred_at, payload_json FROM events
             WHERE {condition} ORDER BY seq {} LIMIT {}",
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
        let logged = event.payload.get();
        let is_bare = event.event_type == CREATED && json::member(logged, Field::FactText.column()).is_none();
        let Some(id) = event.memory_id.as_deref().filter(|_| is_bare) else { return Ok(event) };
        let hash = json::member(logged, Field::ContentHash.column()).and_then(json::string);
        if let Some(mut row) = self.memory(id)?.filter(|row| hash.as_deref() == Some(row.0.text(Field::ContentHash))) {
            LIFECYCLE.into_iter().for_each(|field| row.0.set(field, field.default()));
            event.payload = serde_json::value::to_raw_value(&row).unwrap_or(event.payload);
        }
        Ok(event)
    }
}

/// A time in the format of the log, in which text order is time order.
fn logged_time(text: &str) -> Result<Sql> {
    // In a URL, a plus sign that was not escaped arrives as a space.
    let with_plus = || clock::parse(&text.rsplit_once(' ').map(|(time, zone)| format!("{time}+{zone}"))?);
    let time = clock::parse(text).or_else(with_plus);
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
