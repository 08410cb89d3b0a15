//! The decisions that bear on a piece of work, for `ask` and the resume brief.

use std::collections::{BTreeMap, BTreeSet};

use super::{RecordSummary, View};
use crate::Result;
use crate::format::typed::scope::covers;
use crate::format::typed::{RecordKind, RecordStatus, Relation};

/// A decision, in the few words that an answer or a brief has room for.
pub(crate) struct DecisionSummary {
    pub(crate) record: RecordSummary,
    pub(crate) text: String,
    /// Those of the files being edited that it governs.
    pub(crate) files: Vec<String>,
}

impl View {
    pub(crate) fn summary_of(&self, id: &str) -> Option<RecordSummary> {
        self.graph.find(id).map(|index| self.summary(index))
    }

    /// Decisions that hold or are proposed.
    fn live_decisions(&self) -> impl Iterator<Item = usize> {
        let is_live = |&index: &usize| {
            let standing = self.node(index).standing(self.now);
            standing.kind == RecordKind::Decision && (standing.current || standing.status == RecordStatus::Proposed)
        };
        (0..self.graph.nodes.len()).filter(is_live)
    }

    /// The first `limit` of some decisions: those that hold before proposals, and newest first.
    fn best_decisions(
        &self,
        mut indexes: Vec<usize>,
        limit: usize,
        files: impl Fn(usize) -> Vec<String>,
    ) -> Result<Vec<DecisionSummary>> {
        self.graph.sort(&mut indexes);
        indexes.sort_by_key(|&index| !self.node(index).status.holds());
        let decision = |index| {
            let (details, record) = (self.entry(index)?.details, self.summary(index));
            let parts = [("Chosen", &details.chosen), ("Why", &details.rationale)];
            let parts = parts.into_iter().filter(|(_, text)| !record.title.contains(*text));
            let text = parts.fold(record.title.clone(), |all, (name, text)| {
                format!("{}. {name}: {text}", all.trim_end_matches('.'))
            });
            Ok(DecisionSummary { record, text, files: files(index) })
        };
        indexes.into_iter().take(limit).map(decision).collect()
    }

    pub(crate) fn latest_decisions(&self, limit: usize) -> Result<Vec<DecisionSummary>> {
        self.best_decisions(self.live_decisions().collect(), limit, |_| Vec::new())
    }

    /// The decisions whose scope or code covers any of the files, and how many more there are.
    /// The files are only asked for if there is a decision.
    pub(crate) fn governing(
        &self,
        files: impl FnOnce() -> Vec<String>,
        limit: usize,
    ) -> Result<(Vec<DecisionSummary>, usize)> {
        let live = BTreeSet::from_iter(self.live_decisions());
        let files = if live.is_empty() { Vec::new() } else { files() };
        if files.is_empty() {
            return Ok((Vec::new(), 0));
        }
        let mut governed = BTreeMap::<usize, BTreeSet<&String>>::new();
        for (index, node) in self.graph.nodes.iter().enumerate() {
            let (own, decisions): (Vec<_>, Vec<_>) = if live.contains(&index) {
                let is_covered = |file: &&String| node.head.scope.iter().any(|scope| covers(scope, file));
                (files.iter().filter(is_covered).collect(), vec![index])
            } else if node.head.kind == RecordKind::CodeLink && !node.edges.is_empty() && self.has_live_heir(index) {
                let path = self.entry(index)?.details.path;
                (files.iter().filter(|file| **file == path).collect(), self.decisions_over(index))
            } else {
                continue;
            };
            for decision in decisions.into_iter().filter(|decision| !own.is_empty() && live.contains(decision)) {
                governed.entry(decision).or_default().extend(&own);
            }
        }
        let files = |index| governed[&index].iter().map(|&file| file.clone()).collect();
        Ok((
            self.best_decisions(governed.keys().copied().collect(), limit, files)?,
            governed.len().saturating_sub(limit),
        ))
    }

    /// A code link that was superseded still counts, since the decision links to it and not to its successor.
    fn has_live_heir(&self, index: usize) -> bool {
        self.graph.heirs(index).iter().any(|&heir| !self.node(heir).status.is_retired())
    }

    /// The decisions over a code link, directly or through a specification, or their successors.
    fn decisions_over(&self, code: usize) -> Vec<usize> {
        let over = |index, upward| {
            self.node(index).neighbours(Relation::Governs, false).chain(self.node(index).neighbours(upward, true))
        };
        let is_specification = |index| self.node(index).head.kind == RecordKind::Specification;
        let through =
            |index| if is_specification(index) { over(index, Relation::BasedOn).collect() } else { vec![index] };
        let decisions = over(code, Relation::Implements).flat_map(through);
        decisions.flat_map(|decision| self.graph.heirs(decision)).copied().collect()
    }
}
