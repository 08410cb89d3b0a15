//! `handoff hydrate`: a handoff's memories and brief into a store, once.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::ledger::Ledger;
use super::package::verify::Handoff;
use crate::format::{Container, Discard, Origin, PAYLOAD, Sink, Verified};
use crate::redact::redact;
use crate::sealing::{Signature, Trust};
use crate::store::{Feed, LoadOptions, LoadPolicy, OnConflict, Store, load_into};
use crate::{Control, Findings, Reason, Result};

/// What [`hydrate_handoff`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct HandoffHydrateReport {
    /// The id of the preparation.
    pub handoff_id: String,
    /// The id of the content.
    pub package_id: String,
    /// New rows, the brief's included.
    pub loaded: u64,
    /// Records that the store already held.
    pub skipped: u64,
    /// Records that were left out, because the store has forgotten them.
    pub forgotten: u64,
    /// Always 0: an invalid record fails the run.
    pub invalid: u64,
    /// Whether the store had taken this package in before, so that nothing changed.
    pub already_applied: bool,
    /// The identifier of the brief's row.
    pub brief: Option<String>,
    /// New rows that kept their vector.
    pub embedding_reused: u64,
    /// New rows that got a new vector.
    pub embedding_rebuilt: u64,
    /// New rows with no text to make one from.
    pub embedding_missing: u64,
    /// Always 0: the hash embedding cannot fail.
    pub embedding_failed: u64,
    /// Who signed it.
    #[serde(flatten)]
    pub signature: Signature,
    /// What a user should know of.
    pub warnings: Findings,
}

/// Stores a handoff's memories and its brief, and archives the earlier briefs of its label.
/// It happens once and in one transaction. A new store is for its owner alone.
pub fn hydrate_handoff(
    package: impl AsRef<Path>,
    db: impl AsRef<Path>,
    rebuild_foreign_embeddings: bool,
    trust: &Trust,
    control: &Control,
) -> Result<HandoffHydrateReport> {
    let (package, ledger, mut already_applied) = (package.as_ref(), Arc::<Ledger>::default(), false);
    let options = LoadOptions {
        rebuild_foreign: rebuild_foreign_embeddings,
        ..LoadOptions::private(package.join(PAYLOAD), OnConflict::Stop)
    };
    let container = Container::open(package, trust, control)?;
    let signature = container.signature().clone();
    let handoff = Handoff::open(container, control)?;
    let feed = FromHandoff { handoff, ledger: &ledger, already_applied: &mut already_applied, control };
    let (mut log, outcome) = load_into(db.as_ref(), feed, options, control)?;
    // A memory that an earlier handoff brought differs in its id and provenance, which is no news.
    log.warnings.extend(outcome.notes.named().iter().filter(|note| note.reason != Reason::Differs).cloned());
    let receipt = ledger.0.get().cloned().unwrap_or_default();
    Ok(HandoffHydrateReport {
        handoff_id: redact(&receipt.handoff_id).into_owned(),
        package_id: receipt.package_id,
        loaded: outcome.loaded,
        skipped: outcome.duplicates,
        forgotten: outcome.forgotten,
        invalid: 0,
        already_applied,
        brief: receipt.brief.map(|(identifier, _)| {
            let (label, name) = identifier.rsplit_once('/').unwrap_or_default();
            format!("{}/{name}", redact(label))
        }),
        embedding_reused: outcome.vectors(Origin::Reused),
        embedding_rebuilt: outcome.vectors(Origin::Rebuilt),
        embedding_missing: outcome.vectors(Origin::Missing),
        embedding_failed: 0,
        signature,
        warnings: log.warnings,
    })
}

struct FromHandoff<'a> {
    handoff: Handoff,
    ledger: &'a Arc<Ledger>,
    already_applied: &'a mut bool,
    control: &'a Control,
}

impl Feed for FromHandoff<'_> {
    fn policy(&mut self, db: &Path) -> Result<Option<Arc<dyn LoadPolicy>>> {
        // An empty database is no store yet, and has no ledger.
        *self.already_applied = match Store::open(db, self.control) {
            Err(error) if matches!(error.reason(), Reason::NotFound | Reason::NotAStore) => false,
            store => store?.has_handoff(&self.handoff.receipt().package_id)?,
        };
        Ok(if *self.already_applied { None } else { Some(self.ledger.clone()) })
    }

    fn feed(self, sink: &impl Sink) -> Result<Verified> {
        let (verified, contents) = if *self.already_applied {
            self.handoff.read(&Discard, self.control)?
        } else {
            self.handoff.read(sink, self.control)?
        };
        self.ledger.0.get_or_init(|| contents.receipt);
        Ok(verified)
    }
}
