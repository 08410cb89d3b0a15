//! What reports say of a delta.

use serde::Serialize;

use super::Claims;

/// What a delta does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct DeltaFacts {
    /// Records that the base lacks.
    pub added: u64,
    /// Records that differ from the base's.
    pub changed: u64,
    /// Records of the base that the source no longer has.
    pub removed_since_base: u64,
    /// How many operations there are, deletes included.
    pub total_ops: u64,
    /// How many of the removed records the delta deletes: all or none.
    pub deleted: u64,
    /// The `logical_id` of the base.
    pub base_logical_id: String,
    /// How many records the base has.
    pub base_record_count: u64,
    /// The namespaces that the base was limited to, or none if it was not.
    pub namespace_filter: Vec<String>,
}

impl DeltaFacts {
    pub(crate) fn of(claims: &Claims) -> Self {
        Self {
            added: claims.counts.added,
            changed: claims.counts.changed,
            removed_since_base: claims.counts.removed_since_base,
            total_ops: claims.counts.total_ops,
            deleted: claims.deletes(),
            base_logical_id: claims.base.logical_id.to_string(),
            base_record_count: claims.base.record_count,
            namespace_filter: claims.namespaces().to_vec(),
        }
    }
}
