//! The arguments of each call. Their comments are the descriptions that clients and models read.

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::record::json;

/// One memory: a fact, or a reference to a byte range of a file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AddRequest {
    /// What the memory is about, such as billing/refunds.
    pub identifier: String,
    /// The text to remember. Give this or file_uri.
    pub fact: Option<String>,
    /// From 0 to 1; the default is 0.5. It settles near ties in search.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 0.0, max = 1.0))]
    pub importance: Option<f64>,
    /// After how many seconds search stops finding the memory.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 1))]
    pub ttl_seconds: Option<u64>,
    /// Where the memory came from.
    pub source: Option<String>,
    /// Whose memory it is.
    pub namespace: Option<String>,
    /// Labels that search can filter by.
    #[serde(default, deserialize_with = "names")]
    pub tags: Vec<String>,
    /// Any JSON object.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub metadata: Option<Box<RawValue>>,
    /// A file instead of a fact: file://, absolute, or relative to the store's folder.
    pub file_uri: Option<String>,
    /// Where the range of file_uri starts.
    #[serde(default, deserialize_with = "scalar")]
    pub byte_offset: Option<u64>,
    /// How long that range is.
    #[serde(default, deserialize_with = "scalar")]
    pub byte_length: Option<u64>,
    /// What kind of file it is, such as csv.
    pub source_format: Option<String>,
    /// The SHA-256 of the range, which is checked whenever it is read.
    pub source_checksum: Option<String>,
    /// A short description. Search finds a file by it.
    pub summary: Option<String>,
}

/// Words or a question to find memories for.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SearchRequest {
    /// Words or a whole question. It is only ever text.
    pub query: String,
    /// At most this many memories; the default is 5.
    #[serde(default, deserialize_with = "scalar", skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100))]
    pub top_k: Option<u64>,
    /// At most this many characters in all the memories together.
    #[serde(default, deserialize_with = "scalar")]
    pub max_chars: Option<i64>,
    /// Only these namespaces.
    #[serde(default, alias = "namespaces", deserialize_with = "names")]
    pub namespace: Vec<String>,
    /// Only memories with all of these tags.
    #[serde(default, alias = "tags", deserialize_with = "names")]
    pub tag: Vec<String>,
    /// Only these kinds: fact, file, or the kind of a typed record.
    #[serde(default, alias = "kinds", deserialize_with = "names")]
    pub kind: Vec<String>,
    /// Only this identifier.
    pub identifier: Option<String>,
}

/// Which memories to list, newest first.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ListRequest {
    /// Only this identifier.
    pub identifier: Option<String>,
    /// Only these namespaces.
    #[serde(default, deserialize_with = "names")]
    pub namespace: Vec<String>,
    /// At most this many; the default is 100.
    #[serde(default, deserialize_with = "scalar")]
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<u64>,
}

/// The memories of one identifier that have not expired, by the time of their creation.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemoriesRequest {
    /// What the memories are about.
    pub identifier: String,
    /// asc (the default) or desc.
    pub order: Option<String>,
    /// At most this many; the default is 100.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<i64>,
    /// Only this namespace.
    pub namespace: Option<String>,
}

/// Where and how to export the store.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SnapshotRequest {
    /// A .jsonl or .jsonl.gz file, or else a folder. The default is swap.jsonl.
    pub path: Option<String>,
    /// Another name for path.
    pub file: Option<String>,
    /// Write a hotmem-interchange-v1 package, and not a Snapshot v2.
    #[serde(default, deserialize_with = "scalar")]
    pub package: bool,
    /// Compress the payload. For a folder this implies package.
    #[serde(default, deserialize_with = "scalar")]
    pub gz: bool,
    /// Copy the bytes of file-backed memories into a Snapshot v2.
    #[serde(default, deserialize_with = "scalar")]
    pub copy_attachments: bool,
    /// Export only these namespaces.
    #[serde(default, deserialize_with = "names")]
    pub namespace: Vec<String>,
}

/// What to restore into the store, all or nothing.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HydrateRequest {
    /// A package, a JSONL file, a Markdown bundle or another store. The default is swap.jsonl.
    pub path: Option<String>,
    /// Another name for path.
    pub file: Option<String>,
    /// Report what would happen, and change nothing.
    #[serde(default, deserialize_with = "scalar")]
    pub dry_run: bool,
    /// Leave out invalid records, and list them.
    #[serde(default, deserialize_with = "scalar")]
    pub skip_invalid: bool,
    /// What to do when an id is in use for other content. The default is to stop.
    pub on_conflict: Option<ConflictChoice>,
    /// Restore only these namespaces.
    #[serde(default, deserialize_with = "names")]
    pub namespace: Vec<String>,
}

/// Keep the stored row, replace it, or keep both under two ids.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
#[expect(missing_docs, reason = "a comment on a variant would turn the schema's plain enum into a oneOf")]
pub enum ConflictChoice {
    Keep,
    Replace,
    Both,
}

/// A package or JSONL file to check.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct VerifyRequest {
    /// The package or file.
    pub path: String,
    /// Also demand canonical bytes and order, and fail on warnings.
    #[serde(default, deserialize_with = "scalar")]
    pub strict: bool,
}

/// A session to write a handoff from.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HandoffPrepareRequest {
    /// A codex-export-v1 folder, or an agent's transcript of a project with recorded consent.
    pub source: String,
    /// The handoff to write.
    pub output: String,
    /// The user's statement that this session may be captured.
    pub consent: String,
    /// resume (the default) carries the goal and the end of the session, and archive every entry.
    pub mode: Option<String>,
    /// The session's id, or its start, where the source holds several.
    pub session: Option<String>,
}

/// A handoff to read.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HandoffPackageRequest {
    /// The path of the hotmem-handoff-v1 package.
    pub package: String,
}

/// How much of a memory to return. compact has no content. agent has the start of its text or
/// summary, and reads no file. audit and full have all of its bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
#[expect(missing_docs, reason = "a comment on a variant would turn the schema's plain enum into a oneOf")]
pub enum Profile {
    #[default]
    Agent,
    Compact,
    Audit,
    Full,
}

/// How to return a memory as JSON.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HydrateOneRequest {
    /// How much of it to return.
    #[serde(default)]
    pub profile: Profile,
    /// With false, return the bytes of a file even if they no longer match their checksum.
    #[serde(default, deserialize_with = "scalar")]
    pub verify: Option<bool>,
}

/// Several memories to return as JSON.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HydrateBatchRequest {
    /// Their ids.
    #[schemars(length(min = 1, max = 1000))]
    pub memory_ids: Vec<String>,
    /// How to return each.
    #[serde(flatten)]
    pub each: HydrateOneRequest,
}

/// Which file references to list.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FilesRequest {
    /// Only this identifier.
    pub identifier: Option<String>,
}

/// Which events to list.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct EventsRequest {
    /// Only those about this memory.
    pub memory_id: Option<String>,
    /// Only those in this namespace.
    pub namespace: Option<String>,
    /// Only this type, such as memory.created.
    pub event_type: Option<String>,
    /// None before this ISO 8601 time.
    pub since: Option<String>,
    /// None after this time.
    pub until: Option<String>,
    /// Only those with a higher seq.
    pub after_seq: Option<i64>,
    /// Only those with a lower seq.
    pub before_seq: Option<i64>,
    /// At most this many; the default is 100.
    #[schemars(range(min = 1, max = 1000))]
    pub limit: Option<i64>,
    /// asc (the default) or desc.
    pub order: Option<String>,
}

/// One step along HOT, READY, PROMOTED, ARCHIVED.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PromoteRequest {
    /// The state after the memory's own.
    pub to_state: String,
    /// Why, for the event log.
    pub reason: Option<String>,
    /// Who decided it, for the event log.
    pub actor: Option<String>,
}

/// Whether a memory is a candidate for promotion.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CandidateRequest {
    /// With false, clear the flag.
    #[serde(default, deserialize_with = "scalar")]
    pub candidate: Option<bool>,
    /// Why, for the event log.
    pub reason: Option<String>,
}

/// Which candidates to list.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CandidatesRequest {
    /// Only this namespace.
    pub namespace: Option<String>,
    /// Only this promotion state.
    pub state: Option<String>,
}

/// The memories in one promotion state.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ByStateRequest {
    /// HOT, READY, PROMOTED or ARCHIVED.
    pub state: String,
    /// Only this namespace.
    pub namespace: Option<String>,
}

/// A number or a flag, also in the spellings that have one obvious reading: `"5"`, `5.0` or `null`.
fn scalar<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(deserializer: D) -> Result<T, D::Error> {
    let value = match Value::deserialize(deserializer)? {
        Value::Null => return Ok(T::default()),
        Value::String(text) => serde_json::from_str(&text).unwrap_or(Value::String(text)),
        value => value,
    };
    let whole = value.as_f64().filter(|_| value.is_f64()).and_then(json::whole);
    T::deserialize(whole.map_or(value, Value::from)).map_err(D::Error::custom)
}

/// A list of names, or one.
fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(Vec::new()),
        Value::String(name) => Ok(vec![name]),
        list => Vec::deserialize(list).map_err(D::Error::custom),
    }
}
