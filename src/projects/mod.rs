//! Project memory, which follows the work from one coding agent to the next.
//!
//! [`Project::init`] records the user's consent, and [`Project::find`] opens the project around a
//! folder. Its methods save sessions, answer questions and launch the next agent.
//!
//! ```no_run
//! use hotmem::projects::{Project, User};
//!
//! # fn main() -> hotmem::Result<()> {
//! let control = hotmem::Control::default();
//! let project = Project::find(".", User::from_env())?;
//! project.save(&Default::default(), &control)?;
//! println!("{}", project.brief(None, &control)?.brief);
//! # Ok(())
//! # }
//! ```

pub(crate) mod ask;
mod candidates;
mod capture;
mod captured;
mod choose;
mod consent;
mod decisions;
mod doctor;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod history;
mod hook;
mod hooks;
mod init;
mod json_edit;
mod launch;
mod log;
mod question;
mod registration;
mod reredact;
mod revision;
mod save;
mod session_state;
mod settings;
mod setup;
mod shell;
mod switch;
#[cfg(feature = "server")]
pub(crate) mod transcript_consent;

pub use self::ask::{Passage, ask};
pub use self::consent::Consent;
pub use self::decisions::ask_all_projects;
pub use self::doctor::{Diagnosis, DoctorReport, Health, doctor};
pub use self::history::{HistoryEntry, Origin};
pub use self::hook::hook;
pub use self::init::{InitReport, WithdrawReport};
pub use self::log::{Current, LogReport, RevisionSummary};
pub use self::save::{SaveOptions, SaveReport};
pub use self::setup::{HookChange, SetupPlan};
pub use self::switch::{Switch, SwitchOptions, SwitchReport};
pub use crate::workspace::{Project, User};
