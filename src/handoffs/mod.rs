//! Pass one coding agent's session to the next, as a verified and redacted package.
//!
//! [`sessions`] finds transcripts, [`prepare_handoff`] packs one, and [`inspect_handoff`] gives its
//! [`Contract`]: the goal, what was done, what is left, and the evidence for each.
//!
//! ```
//! use hotmem::handoffs::{self, PrepareOptions, Verification};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let (transcript, package) = ("examples/handoff/session.jsonl", folder.path().join("handoff"));
//! let control = hotmem::Control::default();
//! handoffs::prepare_handoff(transcript, &package, &PrepareOptions::new("Pass this session on"), &control)?;
//!
//! let report = handoffs::inspect_handoff(&package, None, &Default::default(), &control)?;
//! // The agent said that all tests pass, but their output says otherwise.
//! assert_eq!(report.contract.map(|contract| contract.verification), Some(Verification::Failed));
//! # Ok(())
//! # }
//! ```

pub(crate) mod brief;
mod checks;
mod contract;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod hydrate;
mod ledger;
mod masked;
pub(crate) mod package;
mod past;
mod prepare;
mod sessions;
pub(crate) mod show;
mod summary;
mod task;
pub(crate) mod terms;
mod verify;

pub use self::contract::{
    Check, CheckOutcome, Claims, Contract, Evidence, HandoffMode, Objective, Readiness, ReadinessLevel, Statement,
    TaskStatus, Verification,
};
pub use self::hydrate::{HandoffHydrateReport, hydrate_handoff};
pub(crate) use self::package::recorder::Progress;
pub(crate) use self::package::reredact::Cleaner;
pub(crate) use self::package::write::{Draft, Request, Start};
pub(crate) use self::past::PastSession;
pub(crate) use self::prepare::choose_transcript;
pub use self::prepare::{PrepareOptions, PrepareReport, prepare_handoff};
pub(crate) use self::sessions::Opening;
pub use self::sessions::{SessionInfo, SessionsOptions, sessions};
pub use self::show::{ShowReport, ShownEntry, show_source};
pub use self::summary::HandoffSummary;
pub(crate) use self::task::inherit::{Inheritance, short_session};
pub(crate) use self::task::log::{Dated, MOST_TURNS, SessionLog};
pub(crate) use self::task::wording::{resumed_subject, seeks_answer};
pub(crate) use self::task::{Beginning, Task};
pub use self::verify::{HandoffInspectReport, HandoffVerifyReport, inspect_handoff, verify_handoff};
pub use crate::agents::{Agent, AgentHomes, current_sessions};
pub use crate::workspace::git::{Drift, GitState};
