//! Writes and verifies a handoff package.

pub(crate) mod coverage;
mod entry;
pub(crate) mod recorder;
pub(crate) mod reredact;
mod scan;
pub(crate) mod verify;
pub(crate) mod write;
