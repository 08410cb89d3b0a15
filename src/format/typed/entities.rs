//! The things that records are about, and the names that they go by.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use super::{Act, Author, Effect, Graph};

/// Who admitted or superseded a name, when and why.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Provenance {
    /// The id of the act.
    pub act: String,
    /// Whether a person or an agent.
    pub by: Author,
    /// The name of that person, or of the one who ran the agent, if it is known.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub author: String,
    /// When.
    pub at: String,
    /// Why, if that was said.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

impl From<&Act> for Provenance {
    fn from(act: &Act) -> Self {
        let Act { id, by, author, created_at, reason, .. } = act.clone();
        Self { act: id, by, author, at: created_at, reason }
    }
}

/// A name that an entity has or had.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Alias {
    /// The name.
    pub alias: String,
    /// How it came to be one.
    pub admitted: Provenance,
    /// How it ceased to be one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub superseded: Option<Provenance>,
}

/// Something that records are about.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Entity {
    /// Its id.
    pub id: String,
    /// What people call it. A label never resolves.
    pub label: String,
    /// The bounded contexts that it is declared in. With none, it is in all.
    pub contexts: BTreeSet<String>,
    /// The names that resolve to it.
    pub aliases: BTreeSet<String>,
    /// Every alias that it has or had, oldest first.
    pub alias_history: Vec<Alias>,
    /// How it was first declared. The project and a record need no declaring.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declared: Option<Provenance>,
}

impl Entity {
    pub(crate) fn is_in(&self, context: Option<&str>) -> bool {
        context.is_none_or(|context| self.contexts.is_empty() || self.contexts.contains(context))
    }

    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.id == name || self.aliases.contains(name)
    }

    /// How many words of `wanted` its names have, or had. A word with a typo counts half.
    pub(crate) fn similarity(&self, wanted: &[String]) -> f64 {
        let names = [&self.id, &self.label].into_iter().chain(self.alias_history.iter().map(|known| &known.alias));
        let own = Vec::from_iter(names.flat_map(|name| words(name)));
        let is_near = |a: &str, b: &str| {
            a.len().min(b.len()) >= 4
                && (a.contains(b) || b.contains(a) || a.len().abs_diff(b.len()) <= 1 && strsim::osa_distance(a, b) <= 1)
        };
        let (exact, others): (Vec<_>, Vec<_>) = wanted.iter().partition(|word| own.contains(word));
        let near = others.into_iter().filter(|word| own.iter().any(|known| is_near(known, word)));
        exact.len() as f64 + near.count() as f64 / 2.0
    }
}

/// Unicode NFC, since keyboards and file systems compose letters in two ways.
pub(crate) fn composed(name: &str) -> String {
    name.nfc().collect()
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

impl Graph {
    /// In the order of their ids. Two branches may declare the same one.
    pub(crate) fn entities(&self) -> Vec<Entity> {
        let mut entities = BTreeMap::<String, Entity>::new();
        for act in self.live_acts() {
            let Effect::Entity { entity: id, label, context } = &act.effect else { continue };
            let declared = || Entity { id: composed(id), declared: Some(act.into()), ..Entity::default() };
            let entity = entities.entry(composed(id)).or_insert_with(declared);
            if !label.is_empty() {
                entity.label.clone_from(label);
            }
            if !context.is_empty() {
                entity.contexts.insert(context.clone());
            }
        }
        for (index, act) in self.acts.iter().enumerate() {
            let Effect::Alias { entity, alias } = &act.effect else { continue };
            let Some(entity) = entities.get_mut(&composed(entity)) else { continue };
            let alias = composed(alias);
            let superseded = self.undone.get(&index).map(|&later| Provenance::from(&self.acts[later]));
            if superseded.is_none() {
                entity.aliases.insert(alias.clone());
            }
            entity.alias_history.push(Alias { alias, admitted: act.into(), superseded });
        }
        entities.into_values().collect()
    }
}

/// The entities that have exactly this name. An id wins over aliases.
pub(crate) fn named<'a>(entities: &'a [Entity], name: &str, context: Option<&str>) -> Vec<&'a Entity> {
    let name = &composed(name);
    let found = Vec::from_iter(entities.iter().filter(|entity| entity.is_in(context) && entity.is_named(name)));
    found.iter().find(|entity| entity.id == *name).map_or_else(|| found.clone(), |&entity| vec![entity])
}
