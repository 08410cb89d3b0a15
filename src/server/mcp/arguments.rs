//! The arguments of the tools that HTTP does not have. Their comments are the descriptions that models read.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::records::NewRecord;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Question {
    /// The question, in plain words.
    #[serde(alias = "query")]
    pub(super) question: String,
    /// Only the history of this thread of work.
    #[serde(alias = "name")]
    pub(super) thread: Option<String>,
    /// At most this many passages; the default is 5.
    #[serde(alias = "limit")]
    #[schemars(range(min = 1, max = 100))]
    pub(super) top_k: Option<std::num::NonZeroU8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Thread {
    /// The thread of work; the default is main.
    #[serde(alias = "name")]
    pub(super) thread: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RecordId {
    /// The record's whole id.
    pub(super) id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewLink {
    /// The id of the record that the link starts from.
    pub(super) from: String,
    /// How that record bears on the other.
    pub(super) relation: crate::format::typed::Relation,
    /// The id of the other record.
    pub(super) to: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Succession {
    /// The id of the record that no longer holds.
    pub(super) id: String,
    /// The record that takes its place. What is left out is taken from the old one.
    pub(super) successor: NewRecord,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Moment {
    /// Check as of this date or time, and not as of now.
    pub(super) as_of: Option<String>,
}
