//! `entity add`, `alias` and `list`.

use serde::{Deserialize, Serialize};

use super::{Records, View};
use crate::finding::excerpt;
use crate::format::typed::entities::Entity;
use crate::format::typed::{Act, Actor, Effect, Item, composed, entities, listed, words};
use crate::{Control, Error, Finding, Findings, Reason, Result};

const LONGEST_NAME: usize = 500;

/// An entity to declare. Declaring a known one again adds to it.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewEntity {
    /// Its id, such as `billing`.
    pub id: String,
    /// What people call it. A label never resolves.
    pub label: String,
    /// The bounded context that it belongs to. Without one it is in all.
    pub context: String,
    /// Other names that resolve to it.
    pub aliases: Vec<String>,
    /// Why, or on whose word.
    pub reason: String,
}

/// A change to the aliases of an entity.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct AliasChange {
    /// The entity's id.
    pub entity: String,
    /// The aliases to admit.
    pub admit: Vec<String>,
    /// The aliases that no longer resolve to it.
    pub supersede: Vec<String>,
    /// Why, or on whose word.
    pub reason: String,
}

/// An entity after a change.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EntityReport {
    /// The entity.
    #[serde(flatten)]
    pub entity: Entity,
    /// Aliases that other entities have too, and files that cannot be read.
    pub warnings: Findings,
}

fn checked(name: &str) -> Result<String> {
    match name.trim() {
        name if !name.is_empty() && name.len() <= LONGEST_NAME && !name.contains(char::is_control) => {
            Ok(composed(name))
        }
        _ => Err(Error::usage(format!("{:?} is no name: one is a line of 1 to {LONGEST_NAME} bytes", excerpt(name)))),
    }
}

fn unknown(known: &[Entity], name: &str) -> Error {
    let wanted = Vec::from_iter(words(name));
    let like = listed(known.iter().filter(|entity| entity.similarity(&wanted) > 0.0).take(5).map(|entity| &entity.id));
    let hint = if like.is_empty() { like } else { format!("; these resemble it: {like}") };
    Finding::new(Reason::UnknownEntity, format!("there is no entity {:?}{hint}", excerpt(name))).into()
}

fn ambiguous(name: &str, holders: &[&Entity]) -> Finding {
    let holders = listed(holders.iter().map(|entity| &entity.id));
    Finding::new(Reason::AmbiguousAlias, format!("{name:?} is a name of several entities: {holders}"))
}

impl View {
    /// The entities that have exactly these names.
    pub(super) fn entity_ids(&self, names: &[String]) -> Result<Vec<String>> {
        let known = if names.is_empty() { Vec::new() } else { self.graph.entities() };
        let id = |name: &String| match &entities::named(&known, name, None)[..] {
            [] => Err(unknown(&known, name)),
            [entity] => Ok(entity.id.clone()),
            several => Err(ambiguous(name, several).into()),
        };
        names.iter().map(id).collect()
    }
}

/// The acts that admit those of `aliases` that an entity lacks.
fn admissions(entity: &Entity, aliases: &[String]) -> Result<Vec<Effect>> {
    let mut names = aliases.iter().map(|alias| checked(alias)).collect::<Result<std::collections::BTreeSet<_>>>()?;
    names.retain(|name| !entity.is_named(name));
    Ok(names.into_iter().map(|alias| Effect::Alias { entity: entity.id.clone(), alias }).collect())
}

impl Records {
    /// Declares an entity. Nothing else ever makes one, or merges two.
    pub fn add_entity(&self, new: &NewEntity, actor: Actor, control: &Control) -> Result<EntityReport> {
        let (id, label, context) = (&*checked(&new.id)?, new.label.trim(), new.context.trim());
        self.change_entity(id, &new.reason, actor, control, |known| {
            let old = known.iter().find(|entity| entity.id == id);
            let says_nothing = |old: &Entity| {
                (label.is_empty() || old.label == label) && (context.is_empty() || old.contexts.contains(context))
            };
            let declaration =
                Effect::Entity { entity: id.to_owned(), label: label.to_owned(), context: context.to_owned() };
            let aliases = admissions(old.unwrap_or(&Entity { id: id.to_owned(), ..Entity::default() }), &new.aliases)?;
            Ok(if old.is_some_and(says_nothing) { aliases } else { [vec![declaration], aliases].concat() })
        })
    }

    /// Admits and supersedes aliases. Each keeps who did so, when and why.
    pub fn change_aliases(&self, change: &AliasChange, actor: Actor, control: &Control) -> Result<EntityReport> {
        if change.admit.is_empty() && change.supersede.is_empty() {
            return Err(Error::usage("name an alias to admit, or one to supersede"));
        } else if let Some(both) = change.admit.iter().find(|alias| change.supersede.contains(alias)) {
            return Err(Error::usage(format!("{both:?} cannot be both admitted and superseded")));
        }
        let (id, ended) =
            (composed(&change.entity), Vec::from_iter(change.supersede.iter().map(|name| composed(name))));
        self.change_entity(&id, &change.reason, actor, control, |known| {
            let entity = known.iter().find(|entity| entity.id == id).ok_or_else(|| unknown(known, &change.entity))?;
            if let Some(name) = ended.iter().find(|name| !entity.aliases.contains(*name)) {
                let message = format!("{name:?} is no alias of {}", entity.id);
                return Err(Finding::new(Reason::UnknownEntity, message).into());
            }
            let ended =
                entity.alias_history.iter().filter(|old| old.superseded.is_none() && ended.contains(&old.alias));
            let ended = ended.map(|old| Effect::Retire { target: old.admitted.act.clone() });
            Ok(admissions(entity, &change.admit)?.into_iter().chain(ended).collect())
        })
    }

    fn change_entity(
        &self,
        id: &str,
        reason: &str,
        actor: Actor,
        control: &Control,
        decide: impl FnOnce(&[Entity]) -> Result<Vec<Effect>>,
    ) -> Result<EntityReport> {
        let act = |effect| Item::from(Act::new(effect, actor.into(), reason));
        let (view, ()) =
            self.change(control, |view| Ok((decide(&view.graph.entities())?.into_iter().map(act).collect(), ())))?;
        let (known, mut warnings) = (view.graph.entities(), view.warnings);
        let entity = known.iter().find(|entity| entity.id == id).ok_or_else(|| unknown(&known, id))?;
        for name in [&entity.id].into_iter().chain(&entity.aliases) {
            let holders = Vec::from_iter(known.iter().filter(|other| other.is_named(name)));
            if holders.len() > 1 {
                warnings.push(ambiguous(name, &holders));
            }
        }
        Ok(EntityReport { entity: entity.clone(), warnings })
    }

    /// All entities in the order of their ids, and the files that cannot be read.
    pub fn entities(&self, control: &Control) -> Result<(Vec<Entity>, Findings)> {
        self.view(control).map(|view| (view.graph.entities(), view.warnings))
    }
}
