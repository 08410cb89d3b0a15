//! The verbs of a project: methods of [`Project`](crate::projects::Project), and what needs none.

mod ask;
mod capture;
mod choose;
mod doctor;
mod hook;
mod init;
mod log;
mod reredact;
mod save;
mod setup;
mod standing;
mod switch;

pub use ask::{Passage, ask};
pub use doctor::{Diagnosis, DoctorReport, Health, doctor};
pub use hook::hook;
pub use init::{InitReport, WithdrawReport};
pub use log::{Current, LogReport, RevisionSummary};
pub use save::{SaveOptions, SaveReport};
pub use setup::{HookChange, SetupPlan};
pub use standing::ask_all_projects;
pub use switch::{Switch, SwitchOptions, SwitchReport};
