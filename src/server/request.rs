//! The arguments of the calls whose keys are not those of the library's options.
//! Their comments are the descriptions that clients and models read.
//! Each type refuses a key that it does not know, since a filter that is ignored widens the call.

mod selecting;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub(crate) use self::selecting::{Detail, ListRequest, MemoriesRequest, SearchRequest};
use crate::lenient::{given_names, names, scalar};
use crate::memories::Clearable;

/// The arguments of a call that has none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoArguments {}

/// One memory: a fact, or a reference to a byte range of a file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AddRequest {
    /// What the memory is about, such as billing/refunds.
    pub(crate) identifier: String,
    /// The text to remember.
    pub(crate) fact: Option<String>,
    /// From 0 to 1; the default is 0.5.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 0.0, max = 1.0))]
    pub(crate) importance: Option<f64>,
    /// After how many seconds search stops finding the memory.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 1))]
    pub(crate) ttl_seconds: Option<u64>,
    /// Where the memory came from.
    pub(crate) source: Option<String>,
    /// Whose memory it is.
    pub(crate) namespace: Option<String>,
    /// Labels that search can filter by.
    #[serde(default, deserialize_with = "names")]
    pub(crate) tags: Vec<String>,
    /// Any JSON object.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub(crate) metadata: Option<Box<RawValue>>,
    /// A file instead of a fact: file://, absolute, or relative to the store's folder.
    pub(crate) file_uri: Option<String>,
    /// Where the range of file_uri starts.
    #[serde(default, deserialize_with = "scalar")]
    pub(crate) byte_offset: Option<u64>,
    /// How long that range is.
    #[serde(default, deserialize_with = "scalar")]
    pub(crate) byte_length: Option<u64>,
    /// What kind of file it is, such as csv.
    pub(crate) source_format: Option<String>,
    /// The SHA-256 of the range, which is checked whenever it is read.
    pub(crate) source_checksum: Option<String>,
    /// A short description, which search reads too.
    pub(crate) summary: Option<String>,
}

/// What to change in a memory. What is left out stays, and what is given replaces the whole field.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EditRequest {
    /// The new text.
    pub(crate) fact: Option<String>,
    /// A short description.
    pub(crate) summary: Option<String>,
    /// All of its tags.
    #[serde(default, deserialize_with = "given_names")]
    pub(crate) tags: Option<Vec<String>>,
    /// All of its metadata.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub(crate) metadata: Option<Box<RawValue>>,
    /// From 0 to 1.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 0.0, max = 1.0))]
    pub(crate) importance: Option<f64>,
    /// Expire this many seconds from now.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 1))]
    pub(crate) ttl_seconds: Option<u64>,
    /// Expire at this date or time.
    pub(crate) expires_at: Option<String>,
    /// Fields to empty.
    #[serde(default, deserialize_with = "names")]
    pub(crate) clear: Vec<Clearable>,
    /// Fail unless it is at this version.
    #[serde(default, deserialize_with = "scalar")]
    pub(crate) expected_version: Option<u64>,
}

/// The condition of a delete.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeleteRequest {
    /// Fail unless it is at this version.
    #[serde(default, deserialize_with = "scalar")]
    pub(crate) expected_version: Option<u64>,
}

/// Which page of a list to return.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PageRequest {
    /// At most this many; the default is 20.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) limit: Option<i64>,
    /// The last page's next_cursor.
    pub(crate) cursor: Option<String>,
}

/// A package or JSONL file to check.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct VerifyRequest {
    /// The package or file.
    pub(crate) path: String,
    /// Also demand canonical bytes and order, and fail on warnings.
    #[serde(default, deserialize_with = "scalar")]
    pub(crate) strict: bool,
}

/// A session to write a handoff from.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HandoffPrepareRequest {
    /// A codex-export-v1 folder, or an agent's transcript of a project with recorded consent.
    pub(crate) source: String,
    /// The handoff to write.
    pub(crate) output: String,
    /// The user's statement that this session may be captured.
    pub(crate) consent: String,
    /// resume (the default) carries the goal and the end of the session, and archive every entry.
    pub(crate) mode: Option<String>,
    /// The session's id, or its start, where the source holds several.
    pub(crate) session: Option<String>,
}

/// A handoff to read.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HandoffPackageRequest {
    /// The path of the hotmem-handoff-v1 package.
    pub(crate) package: String,
}

/// How much of a memory to return. compact has no content. agent has the start of its text or
/// summary, and reads no file. audit and full have all of its bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
// A doc comment on a variant would turn the schema's plain enum into a oneOf.
pub(crate) enum Profile {
    #[default]
    Agent,
    Compact,
    Audit,
    Full,
}

/// How to return a memory as JSON.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HydrateOneRequest {
    /// How much of it to return.
    #[serde(default)]
    pub(crate) profile: Profile,
    /// With false, return the bytes of a file even if they no longer match their checksum.
    #[serde(default, deserialize_with = "scalar")]
    pub(crate) verify: Option<bool>,
}

/// Several memories to return as JSON.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct HydrateBatchRequest {
    /// Their ids.
    #[schemars(length(min = 1, max = 1000))]
    pub(crate) memory_ids: Vec<String>,
    /// How much of each to return.
    #[serde(default)]
    pub(crate) profile: Profile,
    /// With false, return the bytes of a file even if they no longer match their checksum.
    #[serde(default, deserialize_with = "scalar")]
    pub(crate) verify: Option<bool>,
}

/// Which file references to list.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FilesRequest {
    /// Only this namespace.
    pub(crate) namespace: Option<String>,
    /// At most this many; the default is 1000.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) limit: Option<i64>,
    /// The last page's next_cursor.
    pub(crate) cursor: Option<String>,
    /// Only this identifier.
    pub(crate) identifier: Option<String>,
}

/// Which events to list.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EventsRequest {
    /// Only those about this memory.
    pub(crate) memory_id: Option<String>,
    /// Only those in this namespace.
    pub(crate) namespace: Option<String>,
    /// Only this type, such as memory.created.
    pub(crate) event_type: Option<String>,
    /// None before this ISO 8601 time.
    pub(crate) since: Option<String>,
    /// None after this time.
    pub(crate) until: Option<String>,
    /// Only those with a higher seq.
    #[serde(default, deserialize_with = "scalar")]
    pub(crate) after_seq: Option<i64>,
    /// Only those with a lower seq.
    #[serde(default, deserialize_with = "scalar")]
    pub(crate) before_seq: Option<i64>,
    /// At most this many; the default is 100.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) limit: Option<i64>,
    /// The last page's next_cursor.
    pub(crate) cursor: Option<String>,
    /// asc (the default) or desc.
    pub(crate) order: Option<String>,
}

/// One step along HOT, READY, PROMOTED, ARCHIVED.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PromoteRequest {
    /// The state after the memory's own.
    pub(crate) to_state: String,
    /// Why, for the event log.
    pub(crate) reason: Option<String>,
    /// Who decided it, for the event log.
    pub(crate) actor: Option<String>,
}

/// Whether a memory is a candidate for promotion.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CandidateRequest {
    /// With false, clear the flag.
    #[serde(default, deserialize_with = "scalar")]
    pub(crate) candidate: Option<bool>,
    /// Why, for the event log.
    pub(crate) reason: Option<String>,
}

/// Which candidates to list.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CandidatesRequest {
    /// At most this many; the default is 1000.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) limit: Option<i64>,
    /// The last page's next_cursor.
    pub(crate) cursor: Option<String>,
    /// Only this namespace.
    pub(crate) namespace: Option<String>,
    /// Only this promotion state.
    pub(crate) state: Option<String>,
}

/// The memories in one promotion state.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ByStateRequest {
    /// HOT, READY, PROMOTED or ARCHIVED.
    pub(crate) state: String,
    /// At most this many; the default is 1000.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) limit: Option<i64>,
    /// The last page's next_cursor.
    pub(crate) cursor: Option<String>,
    /// Only this namespace.
    pub(crate) namespace: Option<String>,
}
