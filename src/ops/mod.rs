//! The public verbs. Each joins a source to a sink and returns a report.

pub(crate) mod add;
pub(crate) mod bounds;
mod by_id;
pub(crate) mod delta;
pub(crate) mod diff;
pub(crate) mod events;
pub(crate) mod export;
pub(crate) mod forget;
pub(crate) mod handoff;
pub(crate) mod hydrate;
pub(crate) mod import;
pub(crate) mod inspect;
pub(crate) mod load;
pub(crate) mod project;
pub(crate) mod promotion;
pub(crate) mod query;
pub(crate) mod read;
pub(crate) mod records;
pub(crate) mod repair;
pub(crate) mod salvage;
pub(crate) mod sessions;
pub(crate) mod snapshot;
mod source;
#[cfg(feature = "server")]
pub(crate) mod transcript_consent;
pub(crate) mod verify;

/// Serialises a path that need not be Unicode.
fn lossy<S: serde::Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
