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

pub use crate::handoff::contract::{
    Check, CheckOutcome, Contract, Drift, Evidence, GitState, HandoffMode, Objective, Readiness, ReadinessLevel,
    Statement, TaskStatus, Verification,
};
pub use crate::ops::handoff::{
    HandoffHydrateReport, HandoffInspectReport, HandoffSummary, HandoffVerifyReport, PrepareOptions, PrepareReport,
    hydrate_handoff, inspect_handoff, prepare_handoff, verify_handoff,
};
pub use crate::ops::sessions::{SessionInfo, SessionsOptions, sessions};
pub use crate::session::discovery::AgentHomes;
pub use crate::session::{Agent, current_sessions};
