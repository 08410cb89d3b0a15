//! What is said after a record was made, and what is no record: each is a small thing of its own,
//! so that no file is rewritten and branches merge.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entry::{Entry, new_id};
use super::{Author, Relation, time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub(crate) enum Deed {
    Link {
        from: String,
        relation: Relation,
        to: String,
    },
    /// A person makes a proposed decision their own, as it reads now.
    Confirm {
        target: String,
        seal: String,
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
    /// A person keeps to an edition of the model, or with `newest` lets it advance again.
    Model {
        edition: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Act {
    pub(crate) id: String,
    #[serde(flatten)]
    pub(crate) deed: Deed,
    pub(crate) by: Author,
    #[serde(default)]
    pub(crate) created_at: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) reason: String,
}

impl Act {
    pub(crate) fn new(deed: Deed, by: Author, reason: &str) -> Self {
        let prefix = match deed {
            Deed::Link { .. } => "link",
            Deed::Confirm { .. } => "confirm",
            Deed::Retire { .. } => "retire",
            Deed::Entity { .. } => "entity",
            Deed::Alias { .. } => "alias",
            Deed::Model { .. } => "model",
        };
        let now = Timestamp::now();
        Self { id: new_id(prefix, now), deed, by, created_at: time::format(now), reason: reason.trim().to_owned() }
    }

    /// All that a person wrote freely.
    pub(crate) fn prose_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let names = match &mut self.deed {
            Deed::Entity { label, context, .. } => vec![label, context],
            Deed::Alias { alias, .. } => vec![alias],
            _ => Vec::new(),
        };
        names.into_iter().chain([&mut self.reason])
    }

    pub(crate) fn describe(&self) -> String {
        match &self.deed {
            Deed::Link { from, relation, to } => format!("{from} {relation} {to}"),
            Deed::Confirm { target, .. } => format!("{target} is confirmed"),
            Deed::Retire { target } => format!("{target} is retired"),
            Deed::Entity { entity, label, .. } => format!("{entity} is an entity {label}").trim_end().to_owned(),
            Deed::Alias { entity, alias } => format!("{alias} is an alias of {entity}"),
            Deed::Model { edition } => format!("the record model is {edition}"),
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
