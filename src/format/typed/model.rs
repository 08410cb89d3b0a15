//! The editions of the record model. An edition never changes, and a later one only adds rules.
//!
//! Edition 1 is the grammar: [`Entry::check_shape`] and [`super::Relation::joins`]. It admits what
//! imports and edits by hand leave incomplete. Edition 2 also wants records to be complete.

use super::{Author, Effect, Entry, Graph, RecordKind};

pub(crate) const NEWEST: u32 = 2;

/// What [`Effect::Model`] names to let the model advance by itself again.
pub(crate) const FOLLOW: &str = "newest";

pub(crate) struct Rule {
    since: u32,
    kind: RecordKind,
    pub(crate) demand: &'static str,
    /// How to meet it on the command line.
    pub(crate) hint: &'static str,
    is_met: fn(&Entry) -> bool,
}

static RULES: [Rule; 4] = [
    Rule {
        since: 2,
        kind: RecordKind::Options,
        demand: "options need two or more approaches",
        hint: "pass --option",
        is_met: |entry| entry.details.approaches.len() >= 2,
    },
    Rule {
        since: 2,
        kind: RecordKind::Decision,
        demand: "a decision needs the chosen option",
        hint: "pass --chosen",
        is_met: |entry| !entry.details.chosen.is_empty(),
    },
    Rule {
        since: 2,
        kind: RecordKind::Evidence,
        demand: "evidence needs the use that it is good for",
        hint: "pass --use",
        is_met: |entry| !entry.details.intended_use.is_empty(),
    },
    Rule {
        since: 2,
        kind: RecordKind::Evidence,
        demand: "evidence needs the date until which it holds",
        hint: "pass --valid-until",
        is_met: |entry| entry.head.valid_until.is_some(),
    },
];

pub(crate) fn too_new(edition: u32) -> String {
    format!("it was made under edition {edition} of the record model, and this hotmem knows up to {NEWEST}")
}

/// Whether an edition demands more of a kind than the grammar does.
pub(crate) fn has_rules(edition: u32, kind: RecordKind) -> bool {
    RULES.iter().any(|rule| rule.since <= edition && rule.kind == kind)
}

/// The first rule of an edition that a record does not meet.
pub(crate) fn unmet(edition: u32, entry: &Entry) -> Option<&'static Rule> {
    let mut rules = RULES.iter().filter(|rule| rule.since <= edition && rule.kind == entry.head.kind);
    rules.find(|rule| !(rule.is_met)(entry))
}

impl Graph {
    /// The edition that a person has pinned.
    pub(crate) fn held_edition(&self) -> Option<u32> {
        let pins = self.live_acts().filter_map(|act| match &act.effect {
            Effect::Model { edition } if act.by == Author::Person => Some(edition),
            _ => None,
        });
        pins.last()?.parse().ok().filter(|edition| (1..=NEWEST).contains(edition))
    }

    /// The newest edition that any record was made under. The model never falls below it by itself.
    pub(crate) fn reached_edition(&self) -> u32 {
        self.nodes.iter().map(|node| node.head.model).max().unwrap_or(NEWEST)
    }
}
