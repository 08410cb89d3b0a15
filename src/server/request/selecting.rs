//! The arguments of a search and of the lists of memories, which take the same filters.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::format::json;
use crate::lenient::{names, scalar, some_names};
use crate::store::Selection;
use crate::{Error, Result};

/// Declares a request with its own keys and the filters. With `#[serde(flatten)]` no unknown key would be refused.
macro_rules! with_filters {
    ($(#[$attribute:meta])* struct $name:ident { $($own:tt)* }) => {
        $(#[$attribute])*
        #[derive(Default, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            $($own)*
            /// Only these namespaces.
            #[serde(default, alias = "namespaces", deserialize_with = "some_names")]
            #[serde(skip_serializing_if = "Vec::is_empty")]
            #[schemars(length(min = 1))]
            pub(crate) namespace: Vec<String>,
            /// Only this identifier.
            #[serde(skip_serializing_if = "Option::is_none")]
            identifier: Option<String>,
            /// Only with all of these tags.
            #[serde(default, alias = "tags", deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
            tag: Vec<String>,
            /// Only fact, file, or kinds of typed records.
            #[serde(default, alias = "kinds", deserialize_with = "some_names", skip_serializing_if = "Vec::is_empty")]
            #[schemars(length(min = 1))]
            kind: Vec<String>,
            /// Created from this date or time on, or as in 7d.
            #[serde(skip_serializing_if = "Option::is_none")]
            since: Option<String>,
            /// Created up to this date or time.
            #[serde(skip_serializing_if = "Option::is_none")]
            until: Option<String>,
            /// Only this source.
            #[serde(skip_serializing_if = "Option::is_none")]
            source: Option<String>,
            /// Keys that the metadata must have, each with a value, a list of choices, or null for any.
            #[serde(skip_serializing_if = "Option::is_none")]
            #[schemars(with = "Option<Map<String, Value>>")]
            metadata: Option<Box<RawValue>>,
            /// Only this agent's.
            #[serde(skip_serializing_if = "Option::is_none")]
            agent_id: Option<String>,
            /// Only this run's.
            #[serde(skip_serializing_if = "Option::is_none")]
            run_id: Option<String>,
        }

        impl $name {
            /// Without the namespaces, which depend on the caller.
            pub(crate) fn selection(&self) -> Result<Selection> {
                Ok(Selection {
                    identifier: self.identifier.clone(),
                    tags: self.tag.clone(),
                    kinds: self.kind.clone(),
                    since: self.since.as_deref().map(Selection::start_of).transpose()?,
                    before: self.until.as_deref().map(Selection::end_of).transpose()?,
                    source: self.source.clone(),
                    metadata: self.metadata.as_deref().map_or(Ok(Vec::new()), metadata_filter)?,
                    agent_id: self.agent_id.clone(),
                    run_id: self.run_id.clone(),
                    ..Selection::default()
                })
            }
        }
    };
}

/// What a hit has only on request.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline, description = "")]
pub(crate) enum Detail {
    Tags,
    Metadata,
}

with_filters! {
    /// Words or a question to find memories for.
    struct SearchRequest {
        /// Words or a whole question.
        pub(crate) query: String,
        /// At most this many; the default is 5.
        #[serde(default, deserialize_with = "scalar", skip_serializing_if = "Option::is_none")]
        #[schemars(range(min = 1, max = 100))]
        pub(crate) top_k: Option<u64>,
        /// At most this much text in all.
        #[serde(default, deserialize_with = "scalar", skip_serializing_if = "Option::is_none")]
        pub(crate) max_chars: Option<i64>,
        /// What else each hit is to have.
        #[serde(default, deserialize_with = "names", skip_serializing_if = "Vec::is_empty")]
        pub(crate) include: Vec<Detail>,
    }
}

with_filters! {
    /// Which memories to list for an agent, newest first.
    struct ListRequest {
        /// At most this many; the default is 20.
        #[serde(default, deserialize_with = "scalar")]
        #[schemars(range(min = 1, max = 1000))]
        pub(crate) limit: Option<i64>,
        /// The last page's next_cursor.
        pub(crate) cursor: Option<String>,
    }
}

with_filters! {
    /// Which memories to list, by the time of their creation.
    struct MemoriesRequest {
        /// asc (the default) or desc.
        pub(crate) order: Option<String>,
        /// At most this many; the default is 100.
        #[serde(default, deserialize_with = "scalar")]
        #[schemars(range(min = 1, max = 1000))]
        pub(crate) limit: Option<i64>,
        /// The last page's next_cursor.
        pub(crate) cursor: Option<String>,
        /// Also list those that have expired.
        #[serde(default, deserialize_with = "scalar")]
        pub(crate) include_expired: bool,
    }
}

impl SearchRequest {
    /// What a client sends for a search.
    pub(crate) fn of(query: &str, selection: &Selection) -> Self {
        let time = |second: i64| Timestamp::from_second(second).map_or(second.to_string(), |time| time.to_string());
        let member = |(key, texts): &(String, Vec<String>)| {
            format!("{}:{}", json::quote(key), json!(Some(texts).filter(|texts| !texts.is_empty())))
        };
        let members = Vec::from_iter(selection.metadata.iter().map(member));
        Self {
            query: query.to_owned(),
            top_k: selection.limit,
            max_chars: selection.max_chars.and_then(|budget| budget.try_into().ok()),
            include: if selection.with_details { vec![Detail::Tags, Detail::Metadata] } else { Vec::new() },
            namespace: selection.namespaces.clone(),
            identifier: selection.identifier.clone(),
            tag: selection.tags.clone(),
            kind: selection.kinds.clone(),
            since: selection.since.map(time),
            until: selection.before.map(|end| time(end.saturating_sub(1))),
            source: selection.source.clone(),
            metadata: RawValue::from_string(format!("{{{}}}", members.join(","))).ok().filter(|_| !members.is_empty()),
            agent_id: selection.agent_id.clone(),
            run_id: selection.run_id.clone(),
        }
    }

    /// Whether it has a key that HotMem 0.2.6 would ignore.
    pub(crate) fn has_filters(&self) -> bool {
        let sent = serde_json::to_string(self).unwrap_or_default();
        json::members(&sent).any(|(key, _)| !["query", "top_k", "max_chars"].contains(&&*key))
    }
}

/// An operator such as Mem0's `{"gte": 3}` is refused, since as a value it would find nothing without a word.
fn metadata_filter(given: &RawValue) -> Result<Vec<(String, Vec<String>)>> {
    let object = json::string(given.get()).unwrap_or(given.get().into());
    let wrong = || {
        Error::usage("a metadata filter is an object whose values are texts, numbers, flags, lists of them, or null")
    };
    if json::check_text(&object).is_err() || !object.trim_start().starts_with('{') {
        return Err(wrong());
    }
    let text = |value: &str| match json::string(value) {
        None if value.starts_with(['[', '{']) => Err(wrong()),
        text => Ok(text.unwrap_or(value.into()).into_owned()),
    };
    let texts = |value: &str| match value {
        "null" => Ok(Vec::new()),
        list if json::items(list).next().is_some() => json::items(list).map(text).collect(),
        one => text(one).map(|text| vec![text]),
    };
    json::members(&object).map(|(key, value)| Ok((key.into_owned(), texts(value)?))).collect()
}
