//! Portable memory for AI agents: export a store, verify the package, and restore it.
//!
//! ```
//! use hotmem::{Content, Control, NewMemory, SnapshotOptions};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let [brain, backup, restored] = ["brain.db", "backup", "restored.db"].map(|name| folder.path().join(name));
//! let control = Control::default();
//! let memory = NewMemory::new("billing/refunds", Content::Fact("Refunds take five days.".into()));
//! hotmem::add(&brain, &memory, &control)?;
//!
//! hotmem::snapshot(&brain, &backup, &SnapshotOptions { package: true, ..Default::default() }, &control)?;
//! assert_eq!(hotmem::verify(&backup, &Default::default(), &control)?.record_count, 1);
//! assert_eq!(hotmem::hydrate(&backup, &restored, &Default::default(), &control)?.loaded, 1);
//! # Ok(())
//! # }
//! ```
//!
//! The library neither prints nor exits. Each operation returns a report or an [`Error`], and
//! tells its [`Control`] how far it has come.

mod bridge;
mod clock;
pub mod conformance;
mod control;
mod error;
mod files;
mod finding;
mod handoff;
pub mod limits;
mod named;
mod ops;
mod package;
mod platform;
mod project;
mod publish;
mod reason;
mod record;
mod search;
#[cfg(feature = "server")]
pub mod server;
mod session;
mod store;
mod stream;
mod typed;

pub use bridge::{ExportFormat, System};
pub use control::{Control, Observer, Phase};
pub use error::{Error, Result};
pub use finding::{Finding, Findings};
pub use handoff::contract::*;
pub use ops::*;
pub use package::{Format, Prompt, Seal, Signature, SignatureState, Trust};
pub use project::consent::Consent;
pub use project::history::{HistoryEntry, Origin};
pub use project::{Project, User};
pub use reason::Reason;
pub use session::{Agent, current_sessions, discovery::AgentHomes};
pub use store::sync::Settle;
pub use store::{Event, EventFilter, ForgetSelection, MemoryRow, PromotionState};
pub use store::{Hit, Memory, OnConflict, Searcher, Selection};
pub use typed::entities::{Alias, Entity, Provenance};
pub use typed::{Actor, Approach, Author, Details, Link, RecordKind, RecordStatus, Relation, Standing};

/// The version of this library, as manifests record it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
