//! `delta apply`: a delta into the store that holds its base, all or nothing.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::receiver::{self, Settle};
use crate::format::delta::Delta;
use crate::format::{Container, Intake, Origin, Rules};
use crate::sealing::{Signature, Trust};
use crate::store::rows::RowBuilder;
use crate::store::{Spool, with_repair_from};
use crate::{Control, Findings, Result};

/// Options of [`apply_delta`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct ApplyOptions {
    /// Report what would happen, and change nothing.
    #[cfg_attr(feature = "cli", arg(long))]
    pub dry_run: bool,
    /// What to do with rows that the store has changed itself. Without it they stop the run.
    #[cfg_attr(feature = "cli", arg(long, value_name = "CHOICE"))]
    pub on_conflict: Option<Settle>,
    /// Take a delta that deletes more than half of its base, though its producer did not allow that.
    #[cfg_attr(feature = "cli", arg(long))]
    pub allow_mass_delete: bool,
    /// Also write the memories that the store has forgotten.
    #[cfg_attr(feature = "cli", arg(long))]
    pub revive: bool,
    /// Take a delta that is older than the last one.
    #[cfg_attr(feature = "cli", arg(long))]
    pub allow_older: bool,
    /// Go on without finding all of the base in the store.
    #[cfg_attr(feature = "cli", arg(long))]
    pub assume_base: bool,
    /// Compare every row with the source also in a large store.
    #[cfg_attr(feature = "cli", arg(long))]
    pub full_check: bool,
    /// Recompute wrong content hashes, instead of failing.
    #[cfg_attr(feature = "cli", arg(long))]
    pub rehash: bool,
    /// Replace the vectors of other models with `hotmem-hash-v1`.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub rebuild_foreign_embeddings: bool,
    /// Whose signature is needed, and how the delta is opened.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub trust: Trust,
}

/// What a delta did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ApplyReport {
    /// Rows that were added, changed or deleted.
    pub applied: u64,
    /// Operations whose row stayed as it was.
    pub skipped: u64,
    /// Operations that were left out, because the store has forgotten their memories.
    pub forgotten: u64,
    /// Conflicts that [`Settle`] settled.
    pub conflicts: u64,
    /// Written rows that kept their vector.
    pub embedding_reused: u64,
    /// Written rows that got a new vector.
    pub embedding_rebuilt: u64,
    /// Written rows with no vector and no text to make one from.
    pub embedding_missing: u64,
    /// Always 0: the hash embedding cannot fail.
    pub embedding_failed: u64,
    /// The applied rows that were deleted.
    pub deleted: u64,
    /// The applied rows that went back to the base, because the source has undone an earlier change.
    pub undone: u64,
    /// False if the store is known to differ from the source. `warnings` then says why.
    pub in_step: bool,
    /// Whether every row was compared for that. Otherwise only their number and content hashes were.
    pub fully_checked: bool,
    /// Whether nothing was changed because only a trial was asked for.
    pub dry_run: bool,
    /// Who signed the delta.
    #[serde(flatten)]
    pub signature: Signature,
    /// The store.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// Each settled conflict, and all else that a user should know of.
    pub warnings: Findings,
}

/// Makes the store at `db` the delta's base plus the delta, and leaves the store's own rows alone.
/// On any error the store is as it was, and the findings name every conflict.
pub fn apply_delta(
    delta: impl AsRef<Path>,
    db: impl AsRef<Path>,
    options: &ApplyOptions,
    control: &Control,
) -> Result<ApplyReport> {
    let (delta, db) = (delta.as_ref(), db.as_ref());
    with_repair_from(delta, db, options.dry_run, control, || apply_once(delta, db, options, control))
}

fn apply_once(delta: &Path, db: &Path, options: &ApplyOptions, control: &Control) -> Result<ApplyReport> {
    let container = Container::open(delta, &options.trust, control)?;
    let (signature, delta) = (container.signature().clone(), Delta::open(container)?);
    receiver::check_exists(db)?;
    let (payload, rules) = (delta.package.payload_path(), Rules { rehash: options.rehash, ..Rules::default() });
    let spool =
        Spool::new(db, RowBuilder { rebuild_foreign: options.rebuild_foreign_embeddings, ..RowBuilder::default() });
    let (verified, summary, operations) = delta.read(Intake::new(&payload, &spool, &rules, control))?;
    if let Some(refusal) = summary.claims.mass_delete().filter(|_| !options.allow_mass_delete) {
        return Err(refusal.in_file(payload).into());
    }

    let &ApplyOptions { dry_run, on_conflict: settle, allow_older, assume_base, full_check, revive, .. } = options;
    let options = receiver::Options { settle, dry_run, allow_older, assume_base, full_check, revive };
    let mut outcome = receiver::apply(db, (&summary, operations), (&spool, &verified), &options, control)?;
    let (mut warnings, conflicts) = (verified.into_log().warnings, outcome.conflicts.total());
    warnings.append(&mut outcome.conflicts);
    warnings.extend(outcome.not_embedded.take());
    warnings.extend(outcome.difference(&summary).map(|warning| warning.in_file(db)));
    Ok(ApplyReport {
        applied: outcome.applied,
        skipped: outcome.skipped,
        forgotten: outcome.forgotten,
        conflicts,
        embedding_reused: outcome.vectors[Origin::Reused as usize],
        embedding_rebuilt: outcome.vectors[Origin::Rebuilt as usize],
        embedding_missing: outcome.vectors[Origin::Missing as usize],
        embedding_failed: 0,
        deleted: outcome.deleted,
        undone: outcome.undone,
        in_step: outcome.in_step,
        fully_checked: outcome.fully_checked,
        dry_run,
        signature,
        path: db.to_owned(),
        warnings,
    })
}
