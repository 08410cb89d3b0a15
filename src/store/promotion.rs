//! A memory's way from `HOT` to `ARCHIVED`, and the flag that proposes it for the next step.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::finding::excerpt;
use crate::{Error, Finding, Reason, Result};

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
