//! `handoff hydrate`: a handoff's memories and brief into a store, once.

use std::path::Path;

use serde::Serialize;

use crate::handoff::redact::redact;
use crate::handoff::verify::Handoff;
use crate::ops::load::{Feed, load_into};
use crate::package::{Container, PAYLOAD};
use crate::record::embedding::Origin;
use crate::sealing::{Signature, Trust};
use crate::store::LoadOptions;
use crate::stream::{Receipt, Sink, Verified};
use crate::{Control, Findings, OnConflict, Reason, Result};

/// What [`hydrate_handoff`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HandoffHydrateReport {
    /// The id of the preparation.
    pub handoff_id: String,
    /// The id of the content.
    pub package_id: String,
    /// New rows, the brief's included.
    pub loaded: u64,
    /// Records that the store already held.
    pub skipped: u64,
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
    let (package, mut receipt) = (package.as_ref(), None);
    let options = LoadOptions {
        rebuild_foreign: rebuild_foreign_embeddings,
        ..LoadOptions::private(package.join(PAYLOAD), OnConflict::Stop)
    };
    let container = Container::open(package, trust, control)?;
    let signature = container.signature().clone();
    let feed = FromHandoff { handoff: Handoff::open(container, control)?, receipt: &mut receipt, control };
    let (mut log, outcome) = load_into(db.as_ref(), feed, options, control)?;
    // A memory that an earlier handoff brought differs in its id and provenance, which is no news.
    log.warnings.extend(outcome.notes.named().iter().filter(|note| note.reason != Reason::Differs).cloned());
    let receipt = receipt.unwrap_or_default();
    Ok(HandoffHydrateReport {
        handoff_id: redact(&receipt.handoff_id).into_owned(),
        package_id: receipt.package_id,
        loaded: outcome.loaded,
        skipped: outcome.duplicates,
        invalid: 0,
        already_applied: outcome.already_applied,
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
    /// Gets a copy for the report, since the load uses up its own.
    receipt: &'a mut Option<Receipt>,
    control: &'a Control,
}

impl Feed for FromHandoff<'_> {
    fn feed(self, sink: &impl Sink) -> Result<Verified> {
        let (verified, _) = self.handoff.read(sink, self.control)?;
        self.receipt.clone_from(&verified.receipt);
        Ok(verified)
    }
}
