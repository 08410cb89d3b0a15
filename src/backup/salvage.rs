//! What `snapshot` and `hydrate` report of a salvage.

use serde::Serialize;

use crate::format::Log;

/// The outcome of a salvage. The report's `skipped` says what was not recovered.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Salvage {
    /// Always false, also where no damage was met.
    pub verified: bool,
    /// How many records were not recovered, or `None` if nothing that is left tells.
    pub missing: Option<u64>,
}

impl Salvage {
    pub(crate) fn of(log: &Log) -> Self {
        Self { verified: false, missing: log.missing }
    }
}
