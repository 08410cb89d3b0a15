//! `memory neighborhood` and `memory recall`: an entity's records, within a budget.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::request::{MOST_WORDS, invalid};
use super::resolve::{Answer, Resolved, Root, coverage, retry};
use super::{Facet, MemoryRequest, View};
use crate::Result;
use crate::finding::excerpt;
use crate::format::typed::{Entry, RecordKind, RecordStatus, words};
use crate::search::postings::Postings;
use crate::search::question::Role;
use crate::search::rank::Ranking;

/// The records around a root.
struct Reach {
    /// Each with its distance in links.
    members: Vec<(usize, usize)>,
    /// Linked records that are about other entities.
    boundaries: Vec<usize>,
    /// How many lie one link beyond the depth.
    beyond: usize,
    /// How many retired ones were passed over.
    history: usize,
}

impl View {
    fn reach(&self, root: &Root, request: &MemoryRequest) -> Reach {
        let count = self.graph.nodes.len();
        let mut front = Vec::from_iter((0..count).filter(|&index| match root {
            Root::Entity(id) => self.node(index).head.about.contains(id),
            Root::Record(own) => index == *own,
            Root::Project => true,
        }));
        let (mut seen, mut members, mut boundaries) = (vec![false; count], Vec::new(), Vec::new());
        front.iter().for_each(|&index| seen[index] = true);
        for distance in (0..=request.read_budget.max_provenance_depth.get()).take(count + 1) {
            members.extend(front.iter().map(|&index| (index, distance)));
            let linked = front.iter().flat_map(|&index| &self.node(index).edges).map(|edge| edge.other);
            let (foreign, next): (Vec<_>, _) = linked
                .filter(|&other| !std::mem::replace(&mut seen[other], true))
                .partition(|&other| matches!(root, Root::Entity(_)) && !self.node(other).head.about.is_empty());
            boundaries.extend(foreign);
            front = next;
        }
        let all = members.len();
        members.retain(|&(index, _)| request.view.include_history || !self.node(index).status.is_retired());
        Reach { history: all - members.len(), members, boundaries, beyond: front.len() }
    }

    /// A proposal is never among the decisions, not even once it is retired.
    fn is_in(&self, facet: Facet, index: usize) -> bool {
        let node = self.node(index);
        let kind = match facet {
            Facet::Problems => RecordKind::Problem,
            Facet::Alternatives => RecordKind::Options,
            Facet::Specifications => RecordKind::Specification,
            Facet::Evidence => RecordKind::Evidence,
            Facet::Implementation => RecordKind::CodeLink,
            Facet::Epistemes => RecordKind::Note,
            Facet::Decisions => return node.binds(),
            Facet::Work => return false,
            Facet::Unresolved => {
                let is_stale = || node.status == RecordStatus::Active && !node.standing(self.now).current;
                return node.head.kind == RecordKind::Decision && !node.binds()
                    || node.head.kind == RecordKind::Evidence && is_stale()
                    || node.is_revisit_due(self.now);
            }
        };
        node.head.kind == kind
    }

    /// The first `count` by `rank`, then those that hold before those that do not, then the newest.
    fn first<R: PartialOrd + Copy>(
        &self,
        ranked: impl Iterator<Item = (usize, R)>,
        count: usize,
    ) -> (Vec<(usize, R)>, usize) {
        let mut all = Vec::from_iter(ranked.map(|(index, rank)| (index, rank, !self.standing(index).current)));
        let age = |index| std::cmp::Reverse((&self.node(index).head.created_at, &self.node(index).head.id));
        let order = |a: &(usize, R, bool), b: &(usize, R, bool)| {
            let by_rank = (a.1, a.2).partial_cmp(&(b.1, b.2)).unwrap_or(std::cmp::Ordering::Equal);
            by_rank.then_with(|| age(a.0).cmp(&age(b.0)))
        };
        let total = all.len();
        if count < total {
            all.select_nth_unstable_by(count, order);
            all.truncate(count);
        }
        all.sort_unstable_by(order);
        (all.into_iter().map(|(index, rank, _)| (index, rank)).collect(), total)
    }

    fn item(&self, index: usize, request: &MemoryRequest) -> Result<Value> {
        let (node, budget) = (self.node(index), request.read_budget);
        let (mut item, longest) = (json!(self.standing(index)), budget.max_carrier_excerpt_characters.get());
        item["id"] = json!(node.head.id);
        item["title"] = json!(excerpt(&node.head.title));
        item["by"] = json!(node.head.by);
        if !node.head.author.is_empty() {
            item["author"] = json!(excerpt(&node.head.author));
        }
        item["created_at"] = json!(node.head.created_at);
        item["valid_until"] = json!(node.head.valid_until);
        item["revisit_due"] = json!(node.is_revisit_due(self.now));
        if request.view.detail.as_deref() == Some("overview") {
            return Ok(item);
        }
        let Entry { details, body, head } = self.entry(index)?;
        let lines = details.lines().into_iter().filter(|(key, text)| *key != "digest" && *text != head.title);
        let text = Vec::from_iter(lines.map(|(key, text)| format!("{key}: {text}")).chain([body])).join("\n");
        let paths = Vec::from_iter(self.related(index).take(budget.max_relation_paths_per_item.get()));
        item["excerpt"] = json!(String::from_iter(text.trim().chars().take(longest)));
        item["excerpt_omitted_characters"] = json!(text.trim().chars().count().saturating_sub(longest));
        item["relation_paths_omitted"] = json!(node.edges.len() - paths.len());
        item["relation_paths"] = json!(paths);
        Ok(item)
    }

    pub(super) fn neighborhood(&self, found: Resolved, request: &MemoryRequest) -> Result<Answer> {
        let (budget, mut wanted, mut start) = (request.read_budget, request.facets()?, 0);
        if let Some(cursor) = &request.cursor {
            let read = || {
                let [facet, start, revision] = Vec::from_iter(cursor.split(':')).try_into().ok()?;
                Some((Facet::named(facet)?, start.parse().ok()?, revision.parse::<i64>().ok()?))
            };
            match read().ok_or_else(|| invalid("cursor", "it is none that a facet gave"))? {
                (facet, from, revision) if revision == self.revision => (wanted, start) = (vec![facet], from),
                _ => return Ok(retry()),
            }
        }
        let (reach, most) = (self.reach(&found.root, request), budget.max_items_per_facet.get());
        let members = |facet| reach.members.iter().copied().filter(move |&(index, _)| self.is_in(facet, index));
        // An empty facet must not use up the budget while a later one has something to say.
        if wanted.len() > budget.max_facets.get() {
            wanted.sort_by_cached_key(|&facet| members(facet).next().is_none());
        }
        let dropped = wanted.split_off(wanted.len().min(budget.max_facets.get()));
        let (mut facets, mut omitted) =
            (Vec::new(), dropped.iter().map(|&facet| members(facet).count()).sum::<usize>());
        for facet in wanted {
            let (first, total) = self.first(members(facet), most.saturating_add(start));
            let items =
                first.iter().skip(start).map(|&(index, _)| self.item(index, request)).collect::<Result<Vec<_>>>()?;
            let mut coverage = coverage(items.len(), total - first.len());
            if total > first.len() {
                coverage["cursor"] = json!(format!("{facet}:{}:{}", first.len(), self.revision));
            } else if facet == Facet::Work {
                coverage["kind"] = json!("not_applicable");
            }
            omitted += total - first.len();
            facets.push(json!({"facet": facet, "coverage": coverage, "items": items}));
        }
        let boundary = |&(index, _): &(usize, u8)| {
            let mut shown = json!(self.standing(index));
            (shown["id"], shown["about"]) = (json!(self.node(index).head.id), json!(self.node(index).head.about));
            shown
        };
        let (boundaries, all) = self.first(reach.boundaries.iter().map(|&index| (index, 0)), most);
        let left_out = json!({
            "items": omitted, "facets": dropped, "boundaries": all - boundaries.len(), "beyond_depth": reach.beyond, "history": reach.history,
        });
        let boundaries = Vec::from_iter(boundaries.iter().map(boundary));
        let result = json!({"root": found.shown, "facets": facets, "boundaries": boundaries, "applied_budget": budget, "left_out": left_out});
        Ok(("exact_neighborhood", result))
    }

    /// Ranks as search does, with the records in reach as the collection.
    pub(super) fn recall(&self, found: Resolved, request: &MemoryRequest) -> Result<Answer> {
        let (reach, facets) = (self.reach(&found.root, request), request.facets()?);
        let wanted =
            Vec::from_iter(BTreeSet::from_iter(words(request.query.as_deref().unwrap_or_default()).take(MOST_WORDS)));
        let rows = self.store.as_ref().map_or(Ok(Vec::new()), |store| store.rows_with(&wanted))?;
        let members = reach.members.iter().map(|&(index, _)| (self.node(index).row, index));
        let mut members =
            Vec::from_iter(members.filter(|&(_, index)| facets.iter().any(|&facet| self.is_in(facet, index))));
        members.sort_unstable();
        let mut ranking = Ranking::new(members.len() as u64);
        for rows in rows {
            let in_reach = rows.into_iter().filter(|row| members.binary_search_by_key(row, |&(row, _)| row).is_ok());
            ranking.add_term(Postings::tally(in_reach.map(|row| (row, 1.0)).collect()).into(), Role::Subject);
        }
        // Every record counts as of average length and importance. Negated, the most relevant sorts first.
        let ranked = members.into_iter().map(|(row, index)| (index, -ranking.relevance(row, 1.0, 0.5)));
        let matches = ranked.filter(|&(_, rank)| rank < 0.0);
        let (best, total) = self.first(matches, request.most_candidates());
        let candidate = |&(index, rank): &(usize, f32)| {
            let mut item = self.item(index, request)?;
            item["score"] = json!(ranking.score(-rank));
            Ok(item)
        };
        let result = json!({
            "scope": found.shown,
            "candidates": best.iter().map(candidate).collect::<Result<Vec<_>>>()?,
            "candidate_set_coverage": coverage(best.len(), total - best.len()),
            "applied_budget": request.read_budget,
            "left_out": {"items": total - best.len(), "beyond_depth": reach.beyond, "history": reach.history},
        });
        Ok(("scoped_memory_candidate_set", result))
    }
}
