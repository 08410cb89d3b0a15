//! What a handoff adds to the transaction that loads its records.

use rusqlite::{Connection, params};
use serde_json::json;

use super::events;
use super::load::Outcome;
use crate::clock;
use crate::record::json::{self, Style};
use crate::stream::{Receipt, Verified};

/// Whether the source is a handoff that the ledger already has. An old store has no ledger.
pub(super) fn is_applied(connection: &Connection, verified: &Verified) -> rusqlite::Result<bool> {
    let Some(receipt) = &verified.receipt else { return Ok(false) };
    Ok(connection.table_exists(None, "handoff_ledger")?
        && connection.prepare("SELECT 1 FROM handoff_ledger WHERE package_id = ?1")?.exists([&receipt.package_id])?)
}

/// Leaves this brief as the only live one of its label, and writes the ledger row and the event.
pub(super) fn record(connection: &Connection, verified: &Verified, outcome: &Outcome) -> rusqlite::Result<()> {
    let Some(Receipt { package_id, handoff_id, mode, brief }) = &verified.receipt else { return Ok(()) };
    if let Some((identifier, hash)) = brief {
        // The brief may repeat one that was archived, which then comes back.
        connection.execute(
            "UPDATE memories SET promotion_state = iif(content_hash = ?2, 'HOT', 'ARCHIVED'), updated_at = ?3
             WHERE identifier = ?1 AND coalesce(namespace, '') = '' AND source = 'handoff'
               AND (content_hash IS ?2) = (promotion_state IS 'ARCHIVED')",
            params![identifier, hash, clock::record_time()],
        )?;
    }
    let mut facts = json!({"invalid": 0, "loaded": outcome.loaded, "skipped": outcome.duplicates});
    connection.execute(
        "INSERT INTO handoff_ledger (package_id, handoff_id, mode, applied_at, counts_json) VALUES (?1, ?2, ?3, ?4, ?5)",
        params![package_id, handoff_id, mode, clock::manifest_time(), json::spell(&facts.to_string(), Style::SPACED_SORTED)],
    )?;
    for (key, value) in [("package_id", package_id), ("handoff_id", handoff_id), ("mode", mode)] {
        facts[key] = json!(value);
    }
    facts["brief_identifier"] = json!(brief.as_ref().map(|(identifier, _)| identifier));
    events::append(connection, "handoff", "handoff.applied", None, &facts)
}
