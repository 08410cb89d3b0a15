//! One memory, shared by any number of stores through a folder or a bucket. `spec/sync-v1.md` has the design.
//!
//! ```
//! use hotmem::sharing::{self, SyncOptions};
//! use hotmem::{Content, Control, NewMemory};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let [laptop, desktop, repo] = ["laptop.db", "desktop.db", "repo"].map(|name| folder.path().join(name));
//! let control = Control::default();
//! hotmem::add(&laptop, &NewMemory::new("billing", Content::Fact("Refunds take five days.".into())), &control)?;
//! let options = SyncOptions { repo: Some(repo), ..Default::default() };
//! assert_eq!(sharing::sync(&laptop, &options, &control)?.sent, 1);
//! assert_eq!(sharing::sync(&desktop, &options, &control)?.added, 1);
//! # Ok(())
//! # }
//! ```

mod capture;
mod conflicts;
mod field;
mod file;
mod forgetting;
mod inbox;
mod journal;
mod line;
mod log;
mod outbox;
mod replica;
mod run;
mod settings;
mod state;
mod status;
mod twins;
mod undo;

pub use self::conflicts::{Conflict, ConflictValue, ResolveOptions, conflicts, resolve};
pub use self::journal::Action;
pub use self::log::{Author, LogEntry, LogOptions, log};
pub use self::run::{SyncOptions, SyncReport, sync};
pub(crate) use self::run::{ask_for_resend, pause, sync_as};
pub(crate) use self::settings::{Channel, Settings};
pub use self::status::{Member, Status, status};
