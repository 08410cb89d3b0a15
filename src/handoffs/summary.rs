//! What every report on a handoff says of it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::HandoffMode;
use super::package::coverage;
use crate::redact::redact;

/// What a handoff is and holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct HandoffSummary {
    /// The random id of this one preparation.
    pub handoff_id: String,
    /// The id of the content.
    pub package_id: String,
    /// How much of the session it carries.
    pub mode: HandoffMode,
    /// Entries, the contract's own included.
    pub entries: u64,
    /// Durable memories.
    pub memories: u64,
    /// Things that were left out.
    pub omissions: u64,
    /// Values that were replaced.
    pub redactions: u64,
    /// The package.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
}

impl HandoffSummary {
    pub(crate) fn new(manifest: &Value, path: &Path) -> Self {
        let text = |key: &str| redact(manifest[key].as_str().unwrap_or_default()).into_owned();
        let count = |key: &str| manifest["counts"][key].as_u64().unwrap_or(0);
        Self {
            handoff_id: text("handoff_id"),
            package_id: text("package_id"),
            mode: HandoffMode::deserialize(&manifest["mode"]).unwrap_or(HandoffMode::Resume),
            entries: count("entries"),
            memories: count("memories"),
            omissions: coverage::total(&manifest["coverage"]["omitted"]),
            redactions: coverage::total(&manifest["coverage"]["redacted"]),
            path: path.to_owned(),
        }
    }
}
