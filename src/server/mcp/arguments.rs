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
    /// Only the history of the task with this name or id.
    #[serde(alias = "name", alias = "task")]
    pub(crate) thread: Option<String>,
    /// Only from this date on, or of the last days, as in 7d.
    pub(crate) since: Option<String>,
    /// Only up to the end of this date.
    pub(crate) until: Option<String>,
    /// Only from this agent's sessions, such as claude or codex.
    pub(crate) agent: Option<String>,
    /// Only the turns that edited this file or folder, and the decisions that govern it.
    pub(crate) file: Option<String>,
    /// Only this kind: decision, rule, objective, prompt, reply, memory, or the kind of a typed record.
    pub(crate) kind: Option<String>,
    /// At most this many passages; the default is 5.
    #[serde(alias = "limit")]
    #[schemars(range(min = 1, max = 100))]
    pub(crate) top_k: Option<std::num::NonZeroU8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WhichTask {
    /// The task's id or name; the default is the task of this branch.
    #[serde(alias = "name", alias = "thread")]
    pub(crate) task: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Cited {
    /// A source as a brief or an answer cites it, such as L42 or SESSION/L42.
    pub(crate) source: String,
    /// The task whose last session a bare L42 is of; the default is the task of this branch.
    pub(crate) task: Option<String>,
    /// How many entries to give on each side; the default is 3.
    #[schemars(range(max = 20))]
    pub(crate) context: Option<u8>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Progress {
    /// What the task is to achieve.
    pub(crate) goal: Option<String>,
    /// The step that the next session should take first.
    pub(crate) next: Option<String>,
    /// Findings and dead ends, each in a sentence or two.
    #[serde(default, alias = "findings")]
    pub(crate) notes: Vec<String>,
    /// The task's id or name; the default is this session's.
    pub(crate) task: Option<String>,
    /// Your session's id, which is only needed if the tool asks for it.
    pub(crate) session: Option<String>,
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
