//! `memory`: the entry point of its three actions, and resolving a name.

use serde_json::{Value, json};

use super::request::{CONTRACT, MOST_WORDS};
use super::view::{Need, View};
use super::{Basis, MemoryAction, MemoryReply, MemoryRequest, Records};
use crate::format::typed::entities::Entity;
use crate::format::typed::model::NEWEST;
use crate::format::typed::{entities, words};
use crate::io::Digest;
use crate::{Control, Result};

/// The id of the entity that covers every record, unless one is declared with it.
const PROJECT: &str = "project";

/// A `result_kind` and its result.
pub(super) type Answer = (&'static str, Value);

/// What a name stands for.
pub(super) enum Root {
    Entity(String),
    Record(usize),
    Project,
}

pub(super) struct Resolved {
    pub(super) root: Root,
    pub(super) shown: Value,
    witness: Value,
}

/// How much of a list an answer holds.
pub(super) fn coverage(included: usize, omitted: usize) -> Value {
    json!({"kind": if omitted == 0 { "complete" } else { "partial" }, "included": included, "omitted_at_least": omitted})
}

fn shown(entity: &Entity, kind: &str) -> Value {
    let mut shown = json!(entity);
    shown["entity_ref"] = json!({"ref_kind_id": kind, "reference_id": entity.id});
    shown
}

fn shown_record(view: &View, index: usize) -> Value {
    let head = &view.node(index).head;
    let mut shown = shown(&Entity { id: head.id.clone(), label: head.title.clone(), ..Entity::default() }, "record");
    shown["record"] = json!(view.summary(index));
    shown
}

impl Records {
    /// Answers a request. No answer makes or merges an entity.
    pub fn memory(&self, action: MemoryAction, request: &MemoryRequest, control: &Control) -> Result<MemoryReply> {
        request.check(action)?;
        let query = request.query.as_deref();
        let need = query.filter(|_| action == MemoryAction::Resolve).map_or(Need::All, Need::Name);
        let view = self.view_for(need, control)?;
        // With the records, which the revision names, these two decide the active edition.
        let editions = format!("{NEWEST}:{}", view.graph.held_edition().unwrap_or(NEWEST));
        let model = format!("sha256:{}", Digest::of_joined(&["hotmem-typed-records", &editions]));
        let is_stale = matches!(&request.basis, Some(Basis::ExactProject { type_env_digest, graph_revision })
            if *type_env_digest != model || *graph_revision != view.revision.cast_unsigned());
        let name = match action {
            MemoryAction::Resolve => query,
            MemoryAction::Neighborhood => request.entity().or(query),
            MemoryAction::Recall => request.entity(),
        };
        let resolved = name.map_or_else(|| Ok(self.whole_project()), |name| self.resolve(&view, name, request));
        let (result_kind, mut result) = match (action, resolved) {
            _ if is_stale => retry(),
            (MemoryAction::Resolve, Ok(found)) => {
                ("exact_entity", json!({"entity": found.shown, "resolution_witnesses": [found.witness]}))
            }
            (MemoryAction::Resolve, Err(answer)) => answer,
            (_, Err((kind, resolution))) => (
                "abstained",
                json!({"reason": "the name is not exactly that of one entity", "resolution_kind": kind, "resolution": resolution}),
            ),
            (MemoryAction::Neighborhood, Ok(found)) => view.neighborhood(found, request)?,
            (MemoryAction::Recall, Ok(found)) => view.recall(found, request)?,
        };
        result["snapshot_basis"] =
            json!({"kind": "exact_project", "type_env_digest": model, "graph_revision": view.revision});
        // Freeing the records takes a tenth of the time, and the answer need not wait for it.
        let _ = std::thread::Builder::new().spawn(move || drop(view.graph));
        Ok(MemoryReply { contract_version: CONTRACT, action, result_kind, result, warnings: view.warnings })
    }

    /// A project also goes by the name of its folder.
    fn project_entity(&self) -> Entity {
        let folder = self.project.as_ref().and_then(|project| project.root.file_name());
        let name = folder.map(|name| name.to_string_lossy().into_owned());
        let label = name.clone().unwrap_or_default();
        Entity { id: PROJECT.into(), label, aliases: name.into_iter().collect(), ..Entity::default() }
    }

    fn whole_project(&self) -> Resolved {
        let shown = shown(&self.project_entity(), PROJECT);
        Resolved { root: Root::Project, shown, witness: json!({"kind": "project_scope"}) }
    }

    /// The record with this id, or those whose ids start with it. A word such as `spec` is not taken for a prefix.
    fn records_named(&self, view: &View, name: &str) -> Vec<usize> {
        let is_like_id = name.contains('-') && name.contains(|c: char| c.is_ascii_digit());
        match view.graph.find(name) {
            None if is_like_id && !self.project_entity().is_named(name) => view.with_id(|id| id.starts_with(name)),
            exact => Vec::from_iter(exact),
        }
    }

    /// What has exactly this name, or else the answer that says why nothing does.
    fn resolve(&self, view: &View, name: &str, request: &MemoryRequest) -> Result<Resolved, Answer> {
        let name = &*entities::composed(name);
        let (known, context) = (view.graph.entities(), request.bounded_context_ref.as_deref());
        match (&entities::named(&known, name, context)[..], &self.records_named(view, name)[..]) {
            ([entity], _) if context.is_none() && entity.contexts.len() > 1 => {
                let each = entity.contexts.iter().map(
                    |context| json!({"entity": shown(entity, "entity"), "score": 1.0, "bounded_context_ref": context}),
                );
                Err(offer(name, each.take(request.most_candidates()).collect(), entity.contexts.len()))
            }
            ([entity], _) => {
                let witness =
                    match entity.alias_history.iter().find(|known| known.alias == name && known.superseded.is_none()) {
                        Some(alias) if entity.id != name => {
                            json!({"kind": "exact_alias", "matched": name, "provenance": alias.admitted})
                        }
                        _ => json!({"kind": "exact_identifier", "matched": name, "provenance": entity.declared}),
                    };
                Ok(Resolved { root: Root::Entity(entity.id.clone()), shown: shown(entity, "entity"), witness })
            }
            ([], &[index]) => {
                let kind = if view.node(index).head.id == name { "exact_identifier" } else { "identifier_prefix" };
                let witness = json!({"kind": kind, "matched": name});
                Ok(Resolved { root: Root::Record(index), shown: shown_record(view, index), witness })
            }
            ([], []) if self.project_entity().is_named(name) => Ok(self.whole_project()),
            ([], []) => Err(resembling(view, &known, name, request)),
            ([], records) => {
                let each = records.iter().map(|&index| json!({"entity": shown_record(view, index), "score": 1.0}));
                Err(offer(name, each.take(request.most_candidates()).collect(), records.len()))
            }
            (several, _) => {
                let ids = Vec::from_iter(several.iter().map(|entity| &entity.id));
                let issue = json!({"kind": "alias_conflict", "message": "several entities have this alias", "alias": name, "entities": ids});
                Err(unsettled(name, issue))
            }
        }
    }
}

/// The answer for a name that nothing has.
fn resembling(view: &View, known: &[Entity], name: &str, request: &MemoryRequest) -> Answer {
    let (wanted, context) = (Vec::from_iter(words(name).take(MOST_WORDS)), request.bounded_context_ref.as_deref());
    let rated = known.iter().filter(|entity| entity.is_in(context)).map(|entity| (entity, entity.similarity(&wanted)));
    let mut like = Vec::from_iter(rated.filter(|&(_, shared)| shared > 0.0));
    like.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let candidate = |&(entity, shared): &(&Entity, f64)| json!({"entity": shown(entity, "entity"), "score": shared / wanted.len() as f64});
    if !like.is_empty() {
        offer(name, like.iter().take(request.most_candidates()).map(candidate).collect(), like.len())
    } else if view.warnings.is_empty() {
        ("known_absent", json!({"query": name, "entities_inspected": known.len()}))
    } else {
        let message = "a file or act that cannot be read may declare it";
        unsettled(name, json!({"kind": "incomplete_index", "message": message}))
    }
}

/// `candidates` are the first of `all`.
fn offer(name: &str, candidates: Vec<Value>, all: usize) -> Answer {
    let coverage = coverage(candidates.len(), all - candidates.len());
    ("entity_candidates", json!({"query": name, "candidates": candidates, "candidate_set_coverage": coverage}))
}

fn unsettled(name: &str, issue: Value) -> Answer {
    ("resolution_unsettled", json!({"query": name, "issues": [issue]}))
}

pub(super) fn retry() -> Answer {
    ("retry_required", json!({"reason": "the records have changed; ask again, on the basis given here"}))
}
