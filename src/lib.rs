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
//! | Verb | What it does |
//! |---|---|
//! | [`add`], [`list`], [`search`](search()) | Write and read the memories of a store |
//! | [`snapshot`] | Export a store as a package or as JSONL |
//! | [`verify`], [`inspect`] | Check every record of a package, and say what it holds |
//! | [`hydrate`] | Restore a package into a store, wholly or not at all |
//! | [`repair`] | Rebuild the damaged indexes of a store |
//!
//! Each [module](#modules) adds one job to these.
//!
//! # Calls
//!
//! A verb takes paths, its options and a [`Control`], and blocks until it is done. Options gain
//! fields, so build them with `..Default::default()` or with their `new`.
//!
//! The library neither prints nor exits. A verb returns a report, which serialises to what the
//! command prints under `--json`, or an [`Error`] with a stable [`Reason`]:
//!
//! ```
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let [file, brain] = ["memories.jsonl", "brain.db"].map(|name| folder.path().join(name));
//! std::fs::write(&file, "{\"identifier\": \"billing\", \"fact_text\": \"Refunds take five days.\"}\n{\"identifier\":")?;
//!
//! let error = hotmem::hydrate(&file, &brain, &Default::default(), &Default::default()).unwrap_err();
//! assert_eq!(error.findings().named()[0].line, Some(2));
//! assert!(!brain.exists());
//! # Ok(())
//! # }
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `server` | The module `server`: MCP and HTTP |
//! | `cli` (default) | The `hotmem` command, and `server` |

mod api;
mod bridge;
mod clock;
pub mod conformance;
mod control;
mod error;
mod files;
mod finding;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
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

pub use api::{handoffs, memories, migration, projects, records, sealing, sync};
pub use control::{Control, Observer, Phase};
pub use error::{Error, Result};
pub use files::check_local_path;
pub use finding::{Finding, Findings};
pub use ops::add::{AddReport, Content, NewMemory, add};
pub use ops::hydrate::{HydrateOptions, HydrateReport, hydrate};
pub use ops::inspect::{EmbeddingSpace, FileReferences, InspectOptions, InspectReport, StoreFacts, inspect};
pub use ops::query::{list, search};
pub use ops::repair::{RepairReport, repair};
pub use ops::salvage::Salvage;
pub use ops::snapshot::{SnapshotOptions, SnapshotReport, snapshot};
pub use ops::verify::{VerifyOptions, VerifyReport, verify};
pub use package::Format;
pub use reason::Reason;
pub use store::{Hit, Memory, OnConflict, Selection};

/// The version of this library, as manifests record it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
