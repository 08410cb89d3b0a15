//! Writes and verifies a handoff package.

pub(super) mod coverage;
pub(super) mod entry;
pub(super) mod recorder;
pub(super) mod reredact;
mod scan;
pub(crate) mod verify;
pub(super) mod write;
