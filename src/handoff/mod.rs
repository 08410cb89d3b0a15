//! From a session to a handoff: redaction, the continuation contract, the brief and the package.

pub(crate) mod brief;
mod checks;
pub(crate) mod chronicle;
mod closing;
mod conclude;
pub(crate) mod contract;
pub(crate) mod coverage;
mod echo;
mod entry;
mod evidence;
mod exit_status;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod git;
pub(crate) mod inherit;
pub(crate) mod opening;
pub(crate) mod recorder;
pub(crate) mod redact;
pub(crate) mod reredact;
mod rerun;
mod scan;
mod shell;
mod signal;
pub(crate) mod task;
pub(crate) mod verify;
mod wording;
pub(crate) mod write;
