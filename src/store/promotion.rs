//! A memory's way from `HOT` to `ARCHIVED`, and the flag that proposes it for the next step.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use serde_json::json;

use super::shape::StoredRow;
use super::writer::Change;
use crate::finding::excerpt;
use crate::record::{Cell, Field};
use crate::{Error, Finding, Reason, Result, clock};

/// Where a memory stands. It moves through these in order, one step at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromotionState {
    /// As it was added.
    Hot,
    /// Fit to be kept for good.
    Ready,
    /// Kept for good.
    Promoted,
    /// No longer found by search.
    Archived,
}

impl PromotionState {
    /// Every state, in order.
    pub const ALL: [Self; 4] = [Self::Hot, Self::Ready, Self::Promoted, Self::Archived];

    /// The name that a store holds.
    pub fn name(self) -> &'static str {
        ["HOT", "READY", "PROMOTED", "ARCHIVED"][self as usize]
    }

    /// The only state that may follow.
    pub fn next(self) -> Option<Self> {
        Self::ALL.get(self as usize + 1).copied()
    }
}

impl FromStr for PromotionState {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|state| state.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            let message = format!("unknown promotion state {:?}; the states are {known}", excerpt(name));
            Finding::new(Reason::InvalidTransition, message).into()
        })
    }
}

impl fmt::Display for PromotionState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for PromotionState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

pub(crate) fn unknown_memory(id: &str) -> Error {
    Finding::new(Reason::UnknownMemory, format!("Memory not found: {}", excerpt(id))).into()
}

impl Change<'_> {
    fn require(&self, id: &str) -> Result<StoredRow> {
        self.transaction().find_by_id(id)?.ok_or_else(|| unknown_memory(id))
    }

    /// The name of a memory's state. A restored row may hold any.
    pub(crate) fn state_of(&self, id: &str) -> Result<String> {
        self.require(id).map(|stored| state_name(&stored).to_owned())
    }

    /// Takes one step, and returns its time. `notes` go into the event.
    pub(crate) fn promote(&mut self, id: &str, to: PromotionState, notes: &[(&str, Option<&str>)]) -> Result<String> {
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
