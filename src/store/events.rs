//! The store's append-only log of events.

use rusqlite::{Connection, params};

use crate::clock;
use crate::record::identity;
use crate::record::json::{self, Style};

pub(super) fn append(
    connection: &Connection,
    namespace: &str,
    event_type: &str,
    memory_id: Option<&str>,
    payload: &serde_json::Value,
) -> rusqlite::Result<()> {
    let payload = json::spell(&payload.to_string(), Style::SPACED_SORTED);
    connection.execute(
        "INSERT INTO events (event_id, memory_id, namespace, event_type, occurred_at, payload_json)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
        params![identity::random_id(), memory_id, namespace, event_type, clock::record_time(), payload],
    )?;
    Ok(())
}
