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
//! | `hub` | Lets [`memories::embed`] fetch a model. Without it, a model comes from a folder |
//! | `buckets` | Repositories and packages at `s3://`, `gs://` and `az://` |
//! | `cli` (default) | The `hotmem` command, and all of the above |

mod agents;
mod backup;
mod clock;
pub mod conformance;
mod control;
mod error;
mod finding;
pub mod format;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod handoffs;
mod io;
#[cfg(feature = "server")]
mod lenient;
pub mod limits;
pub mod memories;
pub mod migration;
mod models;
mod named;
pub mod pages;
mod platform;
pub mod projects;
mod reason;
pub mod records;
mod redact;
mod remedy;
pub mod sealing;
mod search;
#[cfg(feature = "server")]
pub mod server;
pub mod sharing;
mod store;
pub mod sync;
mod workspace;

pub use backup::hydrate::{HydrateOptions, HydrateReport, hydrate};
pub use backup::inspect::{EmbeddingSpace, FileReferences, InspectOptions, InspectReport, StoreFacts, inspect};
pub use backup::repair::{RepairReport, repair};
pub use backup::repository;
pub use backup::salvage::Salvage;
pub use backup::sensitive::{SensitiveData, SensitiveRecord};
pub use backup::snapshot::{SnapshotOptions, SnapshotReport, snapshot};
pub use backup::verify::{VerifyOptions, VerifyReport, verify};
pub use control::{Control, Observer, Phase};
use error::At;
pub use error::{Error, Result};
pub use finding::{Finding, Findings};
pub use format::Format;
pub use io::files::check_local_path;
pub use memories::add::{AddReport, Content, NewMemory, add};
pub use memories::list::list;
pub use reason::Reason;
pub use remedy::Interface;
pub use search::find::search;
pub use search::hit::Hit;
pub use store::{Memory, OnConflict, Selection};

/// The version of this library, as manifests record it.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
