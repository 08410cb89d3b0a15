//! The public verbs. Each joins a source to a sink and returns a report.

pub(crate) mod add;
mod by_id;
mod delta;
mod diff;
mod events;
mod export;
mod forget;
mod handoff;
pub(crate) mod hydrate;
mod import;
mod inspect;
mod project;
pub(crate) mod promotion;
mod query;
pub(crate) mod read;
mod records;
mod sessions;
mod snapshot;
mod source;
#[cfg(feature = "server")]
pub(crate) mod transcript_consent;
mod verify;

pub use add::{AddReport, Content, NewMemory, add};
pub use delta::{ApplyOptions, ApplyReport, DeltaFacts, ProduceOptions, ProduceReport, apply_delta, produce_delta};
pub use diff::{DiffCounts, DiffEntry, DiffOptions, DiffReport, FieldChange, diff};
pub use events::events;
pub use export::{ExportOptions, ExportReport, export};
pub use forget::{CopyKind, ForgetOptions, ForgetReport, Forgotten, RemainingCopy, forget};
pub use handoff::*;
pub use hydrate::{HydrateOptions, HydrateReport, hydrate};
pub use import::{ImportOptions, ImportReport, Prune, import};
pub use inspect::{EmbeddingSpace, FileReferences, InspectOptions, InspectReport, StoreFacts, inspect};
pub use project::*;
pub use promotion::{PromoteReport, Promotion, candidates, mark_candidate, promote};
pub use query::{list, search};
pub use read::{MemoryBytes, read_memory};
pub use records::*;
pub use sessions::{SessionInfo, SessionsOptions, sessions};
pub use snapshot::{SnapshotOptions, SnapshotReport, snapshot};
pub use verify::{VerifyOptions, VerifyReport, verify};

/// Serialises a path that need not be Unicode.
fn lossy<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
