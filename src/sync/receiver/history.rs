//! The bases that a store follows, and the last delta that it took from each.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde_json::json;

use super::{Applied, images};
use crate::format::Claims;
use crate::format::delta::Summary;
use crate::io::Digest;
use crate::store::events;
use crate::store::sql::collect;
use crate::{Finding, Reason, clock};

const TABLE: &str = "sync_bases";
const CREATE: &str = "CREATE TABLE IF NOT EXISTS sync_bases (
    id INTEGER PRIMARY KEY,
    logical_id TEXT NOT NULL,
    base_id TEXT,
    namespace_filter TEXT NOT NULL,
    delta_created_at TEXT NOT NULL,
    delta_digest TEXT NOT NULL,
    source_count INTEGER NOT NULL,
    source_fingerprint TEXT
);
CREATE TABLE IF NOT EXISTS sync_sources (base INTEGER PRIMARY KEY, store_id TEXT NOT NULL)";

struct KnownBase {
    row: i64,
    logical_id: Option<Digest>,
    base_id: Option<Digest>,
    namespace_filter: String,
    created_at: Timestamp,
    delta_digest: String,
    /// The id of the store that the deltas come from, if they name it.
    store_id: Option<String>,
    source_fingerprint: Option<Digest>,
}

/// The earlier deltas that bear on a new one.
#[derive(Default)]
pub(super) struct History {
    /// Its own base, if the store follows that already.
    own: Option<KnownBase>,
    /// Earlier bases of the same source, which its base replaces.
    superseded: Vec<KnownBase>,
}

/// What earlier deltas say about a base.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BaseStatus {
    Unknown,
    /// They were from it, or brought the store to it.
    Held,
    /// They left the store in another state of the same source.
    Missed,
}

fn filter_json(claims: &Claims) -> String {
    json!(claims.namespaces()).to_string()
}

impl History {
    pub(super) fn read(connection: &Connection, claims: &Claims) -> rusqlite::Result<Self> {
        if !connection.table_exists(None, TABLE)? {
            return Ok(Self::default());
        }
        let mut sources = HashMap::<i64, String>::new();
        if connection.table_exists(None, "sync_sources")? {
            sources =
                collect(connection, "SELECT base, store_id FROM sync_sources", |row| Ok((row.get(0)?, row.get(1)?)))?;
        }
        let mut all: Vec<_> = collect(connection, "SELECT * FROM sync_bases ORDER BY id DESC", |row| {
            let digest = |name| row.get::<_, Option<String>>(name).map(|hex| Digest::from_hex(&hex?));
            Ok(KnownBase {
                row: row.get("id")?,
                logical_id: digest("logical_id")?,
                base_id: digest("base_id")?,
                namespace_filter: row.get("namespace_filter")?,
                created_at: clock::parse(&row.get::<_, String>("delta_created_at")?).unwrap_or_default(),
                delta_digest: row.get("delta_digest")?,
                store_id: sources.remove(&row.get("id")?),
                source_fingerprint: digest("source_fingerprint")?,
            })
        })?;
        // `None` if either does not name its source.
        let is_same_source = |other: &KnownBase| Some(other.store_id.as_ref()? == claims.store_id.as_ref()?);
        all.retain(|other| is_same_source(other) != Some(false));
        let has_same_texts = |other: &KnownBase| other.logical_id == Some(claims.base.logical_id);
        let is_own = |other: &KnownBase| {
            has_same_texts(other) && other.base_id.zip(claims.base.id).is_none_or(|(known, given)| known == given)
        };
        if let Some(index) = all.iter().position(is_own) {
            return Ok(Self { own: Some(all.swap_remove(index)), superseded: Vec::new() });
        }
        all.retain(|other| {
            let is_related = is_same_source(other).is_some() || has_same_texts(other) || other.led_to(claims);
            is_related && other.namespace_filter == filter_json(claims)
        });
        Ok(Self { own: None, superseded: all })
    }

    /// The row of the delta's base, if the store follows it.
    pub(super) fn base(&self) -> Option<i64> {
        self.own.as_ref().map(|own| own.row)
    }

    /// For a delta that turns out to be from a new base with the texts of the old.
    pub(super) fn leave_base(&mut self) {
        self.superseded.extend(self.own.take());
    }

    pub(super) fn base_status(&self, claims: &Claims) -> BaseStatus {
        match self.own.is_some() || self.superseded.iter().any(|old| old.led_to(claims)) {
            true => BaseStatus::Held,
            false if self.superseded.is_empty() => BaseStatus::Unknown,
            false => BaseStatus::Missed,
        }
    }

    /// A refusal unless the delta is later than the last one, or is that one again.
    pub(super) fn check_order(&self, delta: &Summary) -> Option<Finding> {
        let last = self.own.iter().chain(&self.superseded).max_by_key(|known| known.created_at)?;
        let (ours, theirs) = (delta.claims.created_at, last.created_at);
        let message = match ours.cmp(&theirs) {
            std::cmp::Ordering::Less => format!("the delta is from {ours}, older than the last one applied ({theirs})"),
            std::cmp::Ordering::Equal if last.delta_digest != delta.text_digest => {
                format!("the delta and the last one applied are both from {ours}, so it may be the older")
            }
            _ => return None,
        };
        Some(Finding::new(Reason::StaleDelta, message))
    }

    /// Makes the delta the last of its base, and returns the base's row.
    pub(super) fn advance(&self, connection: &Connection, delta: &Summary) -> rusqlite::Result<i64> {
        connection.execute_batch(&[CREATE, images::CREATE].join(";"))?;
        for old in &self.superseded {
            connection.execute("DELETE FROM sync_base_images WHERE base = ?1", [old.row])?;
            connection.execute("DELETE FROM sync_sources WHERE base = ?1", [old.row])?;
            connection.execute("DELETE FROM sync_bases WHERE id = ?1", [old.row])?;
        }
        let (claims, hex) = (&delta.claims, |digest: Option<Digest>| digest.map(|digest| digest.to_string()));
        connection.execute(
            "INSERT OR REPLACE INTO sync_bases VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            params![
                self.base(),
                claims.base.logical_id.to_string(),
                hex(claims.base.id.or(self.own.as_ref().and_then(|own| own.base_id))),
                filter_json(claims),
                claims.created_at.to_string(),
                delta.text_digest,
                i64::try_from(claims.source_count()).unwrap_or(i64::MAX),
                hex(claims.resulting_state_fingerprint),
            ],
        )?;
        let base = connection.last_insert_rowid();
        if let Some(store_id) = &claims.store_id {
            connection.execute("INSERT OR REPLACE INTO sync_sources VALUES (?1, ?2)", params![base, store_id])?;
        }
        Ok(base)
    }
}

impl KnownBase {
    /// Whether the delta's base is the state in which the last delta from this base found the source.
    fn led_to(&self, claims: &Claims) -> bool {
        self.source_fingerprint.is_some() && self.source_fingerprint == claims.base.state_fingerprint
    }
}

/// The checkpoint and the event that HotMem 0.2.6 writes, but with no state that was not reached.
pub(super) fn log(connection: &Connection, delta: &Summary, outcome: &Applied) -> rusqlite::Result<()> {
    let base = delta.claims.base.logical_id.to_string();
    let reached = delta.claims.resulting_state_fingerprint.filter(|_| outcome.in_step).map(|state| state.to_string());
    connection.execute(
        "INSERT INTO sync_checkpoints (base_logical_id, delta_digest, applied_ops, resulting_state_fingerprint, applied_at)
         VALUES (?1, ?2, ?3, ?4, ?5)",
        params![base, delta.file_digest, outcome.applied as i64, reached, clock::record_time()],
    )?;
    let facts = json!({
        "applied": outcome.applied,
        "skipped": outcome.skipped,
        "base_logical_id": base,
        "delta_digest": delta.file_digest,
        "resulting_state_fingerprint": reached,
    });
    events::append(connection, "sync", "sync.applied", None, &facts)
}
