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

pub use crate::ops::project::{
    Current, Diagnosis, DoctorReport, Health, HookChange, InitReport, LogReport, Passage, RevisionSummary, SaveOptions,
    SaveReport, SetupPlan, Switch, SwitchOptions, SwitchReport, WithdrawReport, ask, ask_all_projects, doctor, hook,
};
pub use crate::project::consent::Consent;
pub use crate::project::history::{HistoryEntry, Origin};
pub use crate::project::{Project, User};
