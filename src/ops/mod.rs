//! The public verbs. Each joins a source to a sink and returns a report.

mod add;
mod export;
mod handoff;
mod hydrate;
mod import;
mod inspect;
mod project;
mod query;
mod sessions;
mod snapshot;
mod source;
mod verify;

pub use add::{AddReport, Content, NewMemory, add};
pub use export::{ExportOptions, ExportReport, export};
pub use handoff::*;
pub use hydrate::{HydrateOptions, HydrateReport, hydrate};
pub use import::{ImportOptions, ImportReport, Prune, import};
pub use inspect::{EmbeddingSpace, FileReferences, InspectOptions, InspectReport, StoreFacts, inspect};
pub use project::*;
pub use query::{list, search};
pub use sessions::{SessionInfo, SessionsOptions, sessions};
pub use snapshot::{SnapshotOptions, SnapshotReport, snapshot};
pub use verify::{VerifyOptions, VerifyReport, verify};

/// Serialises a path that need not be Unicode.
fn lossy<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
