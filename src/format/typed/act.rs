//! Acts: later changes to records, and entities. Each has its own file, so that none is rewritten and branches merge.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::{AUTHOR, new_id};
use super::{Author, Entry, Relation, time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub(crate) enum Effect {
    Link {
        from: String,
        relation: Relation,
        to: String,
    },
    /// A person makes a proposed decision their own, as it reads now.
    Confirm {
        target: String,
        #[serde(rename = "seal")]
        proposal_digest: String,
    },
    /// Ends a record, or takes an act back.
    Retire {
        target: String,
    },
    Entity {
        entity: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        label: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        context: String,
    },
    Alias {
        entity: String,
        alias: String,
    },
    /// A person pins an edition of the model, or with `newest` lets it advance again.
    Model {
        edition: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Act {
    pub(crate) id: String,
    #[serde(flatten)]
    pub(crate) effect: Effect,
    pub(crate) by: Author,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) author: String,
    #[serde(default)]
    pub(crate) created_at: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) reason: String,
}

impl Act {
    pub(crate) fn new(effect: Effect, by: Author, reason: &str) -> Self {
        let prefix = match effect {
            Effect::Link { .. } => "link",
            Effect::Confirm { .. } => "confirm",
            Effect::Retire { .. } => "retire",
            Effect::Entity { .. } => "entity",
            Effect::Alias { .. } => "alias",
            Effect::Model { .. } => "model",
        };
        let now = Timestamp::now();
        let (id, created_at) = (new_id(prefix, now), time::format(now));
        Self { id, effect, by, author: String::new(), created_at, reason: reason.trim().to_owned() }
    }

    /// The free text.
    pub(crate) fn prose_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let names = match &mut self.effect {
            Effect::Entity { label, context, .. } => vec![label, context],
            Effect::Alias { alias, .. } => vec![alias],
            _ => Vec::new(),
        };
        names.into_iter().chain([&mut self.author, &mut self.reason])
    }

    pub(crate) fn describe(&self) -> String {
        match &self.effect {
            Effect::Link { from, relation, to } => format!("{from} {relation} {to}"),
            Effect::Confirm { target, .. } => format!("{target} is confirmed"),
            Effect::Retire { target } => format!("{target} is retired"),
            Effect::Entity { entity, label, .. } => format!("{entity} is an entity {label}").trim_end().to_owned(),
            Effect::Alias { entity, alias } => format!("{alias} is an alias of {entity}"),
            Effect::Model { edition } => format!("the record model is {edition}"),
        }
    }
}

/// What one file or row holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Item {
    Record(Box<Entry>),
    Act(Box<Act>),
}

impl Item {
    pub(crate) fn id(&self) -> &str {
        match self {
            Self::Record(entry) => &entry.head.id,
            Self::Act(act) => &act.id,
        }
    }

    /// Names who made it, unless a record already says so.
    pub(crate) fn credit(&mut self, author: &str) {
        match self {
            Self::Record(entry) => {
                entry.details.extra.entry(AUTHOR.to_owned()).or_insert_with(|| author.to_owned());
            }
            Self::Act(act) => author.clone_into(&mut act.author),
        }
    }
}

impl From<Entry> for Item {
    fn from(entry: Entry) -> Self {
        Self::Record(Box::new(entry))
    }
}

impl From<Act> for Item {
    fn from(act: Act) -> Self {
        Self::Act(Box::new(act))
    }
}
