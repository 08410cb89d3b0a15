//! What a store notes of a handoff.

/// It travels with [`super::Verified`], so only a verified handoff reaches the ledger.
#[derive(Clone, Debug, Default)]
pub(crate) struct Receipt {
    pub(crate) package_id: String,
    pub(crate) handoff_id: String,
    pub(crate) mode: String,
    /// The identifier and content hash of the brief's record.
    pub(crate) brief: Option<(String, String)>,
}
