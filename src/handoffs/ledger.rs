//! What a handoff adds to the transaction that loads its records.

use std::sync::OnceLock;

use rusqlite::params;
use serde_json::json;

use crate::format::{Cell, Field, Style, json};
use crate::store::{LoadPolicy, Loader, Store, Transaction};
use crate::{At, Result, clock};

/// What a store notes of a handoff.
#[derive(Clone, Debug, Default)]
pub(crate) struct Receipt {
    pub(crate) package_id: String,
    pub(crate) handoff_id: String,
    pub(crate) mode: String,
    /// The identifier and content hash of the brief's record.
    pub(crate) brief: Option<(String, String)>,
}

impl Store {
    /// Whether the ledger has this handoff. An old store has no ledger.
    pub(super) fn has_handoff(&self, package_id: &str) -> Result<bool> {
        if self.shape.object("handoff_ledger").is_none() {
            return Ok(false);
        }
        let query = self.connection.prepare("SELECT 1 FROM handoff_ledger WHERE package_id = ?1");
        query.and_then(|mut query| query.exists([package_id])).at(&self.path)
    }
}

/// It gets its receipt once the handoff is verified.
#[derive(Default)]
pub(crate) struct Ledger(pub(crate) OnceLock<Receipt>);

impl LoadPolicy for Ledger {
    fn has_work(&self) -> bool {
        true
    }

    /// Leaves this brief as the only live one of its label, and writes the ledger row and the event.
    fn finish(&self, Loader { transaction, outcome, .. }: &mut Loader) -> Result<()> {
        let Some(Receipt { package_id, handoff_id, mode, brief }) = self.0.get() else { return Ok(()) };
        if let Some((identifier, hash)) = brief {
            archive_other_briefs(transaction, identifier, hash)?;
        }
        let mut facts = json!({"invalid": 0, "loaded": outcome.loaded, "skipped": outcome.duplicates});
        let counts = json::reformat(&facts.to_string(), Style::SPACED_SORTED);
        let insert = "INSERT INTO handoff_ledger (package_id, handoff_id, mode, applied_at, counts_json)
                      VALUES (?1, ?2, ?3, ?4, ?5)";
        let values = params![package_id, handoff_id, mode, clock::manifest_time(), counts];
        transaction.connection().execute(insert, values).at(transaction.path())?;
        for (key, value) in [("package_id", package_id), ("handoff_id", handoff_id), ("mode", mode)] {
            facts[key] = json!(value);
        }
        facts["brief_identifier"] = json!(brief.as_ref().map(|(identifier, _)| identifier));
        transaction.log("handoff", "handoff.applied", None, &facts)
    }
}

/// The brief may repeat one that was archived, which then comes back.
fn archive_other_briefs(transaction: &mut Transaction, identifier: &str, hash: &str) -> Result<()> {
    let has_wrong_state = "identifier = ?1 AND coalesce(namespace, '') = '' AND source = 'handoff'
                           AND (content_hash IS ?2) = (promotion_state IS 'ARCHIVED')";
    let now = clock::record_time();
    transaction.for_each(has_wrong_state, [identifier, hash], |transaction, brief| {
        let state = if brief.record.text(Field::ContentHash) == hash { "HOT" } else { "ARCHIVED" };
        transaction.update(brief, &[(Field::PromotionState, Cell::from(state)), (Field::UpdatedAt, Cell::from(&*now))])
    })
}
