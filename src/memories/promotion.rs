//! `promote` and `candidates`. A store keeps the state; deciding when to move it is the caller's job.

use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::list::{Listing, Paging};
use super::writer::{Change, change_once};
use crate::finding::excerpt;
use crate::format::{Cell, Field};
use crate::store::lookup::Lookup;
use crate::store::{MemoryRow, PromotionState, StoredRow};
use crate::{Control, Error, Finding, Reason, Result, clock};

/// One step of a memory, for [`promote`].
#[derive(Clone, Debug)]
pub struct Promotion {
    /// The state after the memory's own.
    pub to: PromotionState,
    /// Why, for the event log.
    pub reason: Option<String>,
    /// Who decided it, for the event log.
    pub actor: Option<String>,
}

/// A memory after [`promote`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct PromoteReport {
    /// Its id.
    pub memory_id: String,
    /// Its new state.
    pub promotion_state: PromotionState,
    /// When it moved.
    pub updated_at: String,
}

impl Promotion {
    pub(crate) fn apply(&self, change: &mut Change<'_>, id: &str) -> Result<PromoteReport> {
        let notes = [("reason", self.reason.as_deref()), ("actor", self.actor.as_deref())];
        let updated_at = change.promote(id, self.to, &notes)?;
        Ok(PromoteReport { memory_id: id.to_owned(), promotion_state: self.to, updated_at })
    }
}

/// Moves a memory to its next state and logs that. Any other move is refused.
pub fn promote(db: impl AsRef<Path>, id: &str, promotion: &Promotion, control: &Control) -> Result<PromoteReport> {
    change_once(db.as_ref(), control, |change| promotion.apply(change, id))
}

/// Sets or clears the flag that makes a memory one of the [`candidates`], and logs that.
pub fn mark_candidate(
    db: impl AsRef<Path>,
    id: &str,
    candidate: bool,
    reason: Option<&str>,
    control: &Control,
) -> Result<()> {
    change_once(db.as_ref(), control, |change| change.mark_candidate(id, candidate, reason))
}

/// The memories that are flagged for promotion, oldest first, in one namespace or state if given.
pub fn candidates(
    db: impl AsRef<Path>,
    namespace: Option<&str>,
    state: Option<&str>,
    control: &Control,
) -> Result<Vec<MemoryRow>> {
    Listing::of_candidates(db, namespace, state, &Paging::default(), control)?.collect()
}

impl Listing<MemoryRow> {
    /// [`candidates`], a page at a time.
    pub fn of_candidates(
        db: impl AsRef<Path>,
        namespace: Option<&str>,
        state: Option<&str>,
        paging: &Paging,
        control: &Control,
    ) -> Result<Self> {
        let mut lookup = in_state(state);
        (lookup.selection.namespaces, lookup.only_candidates) = (Vec::from_iter(namespace.map(String::from)), true);
        Self::open(db.as_ref(), lookup, paging, |record| MemoryRow(record.clone().into_owned()), control)
    }
}

/// The memories in a state if one is given, oldest first.
pub(crate) fn in_state(state: Option<&str>) -> Lookup {
    let equal = vec![(Field::PromotionState, state.map(stored_name).map(String::from))];
    Lookup { equal, oldest_first: true, ..Lookup::default() }
}

/// A state in any case. A restored row may hold one that we do not know, so any name is looked up.
fn stored_name(state: &str) -> &str {
    state.parse().map_or(state, |known: PromotionState| known.name())
}

pub(crate) fn unknown_memory(id: &str) -> Error {
    Finding::new(Reason::UnknownMemory, format!("Memory not found: {}", excerpt(id))).into()
}

impl Change<'_> {
    /// The name of a memory's state. A restored row may hold any.
    #[cfg(feature = "server")]
    pub(crate) fn state_of(&self, id: &str) -> Result<String> {
        self.require(id).map(|stored| state_name(&stored).to_owned())
    }

    /// Takes one step, and returns its time. `notes` go into the event.
    fn promote(&mut self, id: &str, to: PromotionState, notes: &[(&str, Option<&str>)]) -> Result<String> {
        let stored = self.require(id)?;
        let from = state_name(&stored);
        if from.parse().ok().and_then(PromotionState::next) != Some(to) {
            let message = format!("invalid promotion transition for memory {}: {} -> {to}", excerpt(id), excerpt(from));
            return Err(Finding::new(Reason::InvalidTransition, message).into());
        }
        let now = clock::record_time();
        let changes = [(Field::PromotionState, Cell::from(to.name())), (Field::UpdatedAt, Cell::from(&*now))];
        self.transaction_mut().update(&stored, &changes)?;
        let payload = noted(json!({"from": from, "to": to}), notes);
        self.log(stored.record.text(Field::Namespace), "memory.promotion", Some(id), &payload)?;
        Ok(now)
    }

    pub(crate) fn mark_candidate(&mut self, id: &str, candidate: bool, reason: Option<&str>) -> Result<()> {
        let stored = self.require(id)?;
        self.transaction_mut().update(&stored, &[(Field::PromotionCandidate, Cell::Integer(candidate.into()))])?;
        let payload = noted(json!({"candidate": candidate}), &[("reason", reason)]);
        self.log(stored.record.text(Field::Namespace), "memory.candidate", Some(id), &payload)
    }
}

fn state_name(stored: &StoredRow) -> &str {
    match stored.record.text(Field::PromotionState) {
        "" => PromotionState::Hot.name(),
        name => name,
    }
}

fn noted(mut payload: serde_json::Value, notes: &[(&str, Option<&str>)]) -> serde_json::Value {
    for (key, note) in notes.iter().filter(|(_, note)| note.is_some()) {
        payload[key] = json!(note);
    }
    payload
}
