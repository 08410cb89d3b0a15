//! The arguments of the tools that HTTP does not have. Their comments are the descriptions that models read.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::records::NewRecord;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Question {
    /// The question, in plain words.
    #[serde(alias = "query")]
    pub(crate) question: String,
    /// Only the history of this thread of work.
    #[serde(alias = "name")]
    pub(crate) thread: Option<String>,
    /// At most this many passages; the default is 5.
    #[serde(alias = "limit")]
    #[schemars(range(min = 1, max = 100))]
    pub(crate) top_k: Option<std::num::NonZeroU8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Thread {
    /// The thread of work; the default is main.
    #[serde(alias = "name")]
    pub(crate) thread: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecordId {
    /// The record's id, or a unique prefix of it.
    pub(crate) id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewLink {
    /// The id of the record that the link starts from, or a unique prefix of it.
    pub(crate) from: String,
    /// How that record bears on the other.
    pub(crate) relation: crate::format::typed::Relation,
    /// The same of the other record.
    pub(crate) to: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Supersession {
    /// The id of the record that no longer holds, or a unique prefix of it.
    pub(crate) id: String,
    /// The record that takes its place. What is left out is taken from the old one.
    pub(crate) successor: NewRecord,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AsOf {
    /// Check as of this date or time, and not as of now.
    pub(crate) as_of: Option<String>,
}
