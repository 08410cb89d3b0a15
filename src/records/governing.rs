//! The decisions that bear on a piece of work, for `ask` and the resume brief.

use std::collections::{BTreeMap, BTreeSet};

use super::view::View;
use super::{RecordSummary, Records};
use crate::format::typed::scope::covers;
use crate::format::typed::{RecordKind, RecordStatus, Relation};
use crate::{Control, Result};

/// A decision, in the few words that an answer or a brief has room for.
pub(crate) struct Ruling {
    pub(crate) record: RecordSummary,
    pub(crate) text: String,
    /// Those of the files being edited that it governs.
    pub(crate) files: Vec<String>,
}

/// One reading of the records, for code that shows them beside other things.
pub(crate) struct Rulings(pub(crate) View);

impl Records {
    pub(crate) fn rulings(&self, control: &Control) -> Result<Rulings> {
        self.view(control).map(Rulings)
    }
}

impl Rulings {
    pub(crate) fn summary(&self, id: &str) -> Option<RecordSummary> {
        self.0.graph.find(id).map(|index| self.0.summary(index))
    }

    /// How many files or rows cannot be read. Any of them may supersede what seems current.
    pub(crate) fn unreadable(&self) -> u64 {
        self.0.warnings.total()
    }

    /// Decisions that hold or are proposed.
    fn live(&self) -> impl Iterator<Item = usize> {
        let is_live = |&index: &usize| {
            let standing = self.0.node(index).standing(self.0.now);
            standing.kind == RecordKind::Decision && (standing.current || standing.status == RecordStatus::Proposed)
        };
        (0..self.0.graph.nodes.len()).filter(is_live)
    }

    /// The first `limit` of some decisions: those that hold before proposals, and newest first.
    fn best(&self, mut indexes: Vec<usize>, limit: usize, files: impl Fn(usize) -> Vec<String>) -> Result<Vec<Ruling>> {
        self.0.graph.sort(&mut indexes);
        indexes.sort_by_key(|&index| !self.0.node(index).status.holds());
        let ruling = |index| {
            let (details, record) = (self.0.entry(index)?.details, self.0.summary(index));
            let parts = [("Chosen", &details.chosen), ("Why", &details.rationale)];
            let parts = parts.into_iter().filter(|(_, text)| !record.title.contains(*text));
            let text = parts.fold(record.title.clone(), |all, (name, text)| {
                format!("{}. {name}: {text}", all.trim_end_matches('.'))
            });
            Ok(Ruling { record, text, files: files(index) })
        };
        indexes.into_iter().take(limit).map(ruling).collect()
    }

    pub(crate) fn latest(&self, limit: usize) -> Result<Vec<Ruling>> {
        self.best(self.live().collect(), limit, |_| Vec::new())
    }

    /// The decisions whose scope or code takes in any of the files, and how many more there are.
    /// The files are only asked for if there is a decision.
    pub(crate) fn governing(&self, files: impl FnOnce() -> Vec<String>, limit: usize) -> Result<(Vec<Ruling>, usize)> {
        let (view, live) = (&self.0, BTreeSet::from_iter(self.live()));
        let files = if live.is_empty() { Vec::new() } else { files() };
        let mut governed = BTreeMap::<usize, BTreeSet<&String>>::new();
        for (index, node) in view.graph.nodes.iter().enumerate().filter(|_| !files.is_empty()) {
            let (own, decisions): (Vec<_>, Vec<_>) = if live.contains(&index) {
                (
                    files.iter().filter(|file| node.head.scope.iter().any(|scope| covers(scope, file))).collect(),
                    vec![index],
                )
            } else if node.head.kind == RecordKind::CodeLink && !node.edges.is_empty() && self.is_kept(index) {
                let path = view.entry(index)?.details.path;
                (files.iter().filter(|file| **file == path).collect(), self.above(index))
            } else {
                continue;
            };
            for decision in decisions.into_iter().filter(|decision| !own.is_empty() && live.contains(decision)) {
                governed.entry(decision).or_default().extend(&own);
            }
        }
        let files = |index| governed[&index].iter().map(|&file| file.clone()).collect();
        Ok((self.best(governed.keys().copied().collect(), limit, files)?, governed.len().saturating_sub(limit)))
    }

    /// A code link that was renewed goes on in its successor, which what governed it does not name.
    fn is_kept(&self, index: usize) -> bool {
        self.0.graph.heirs(index).iter().any(|&heir| !self.0.node(heir).status.is_retired())
    }

    /// The decisions over a code link, directly or through a specification, or their successors.
    fn above(&self, code: usize) -> Vec<usize> {
        let over = |index, upward| {
            self.0.node(index).neighbours(Relation::Governs, false).chain(self.0.node(index).neighbours(upward, true))
        };
        let is_specification = |index| self.0.node(index).head.kind == RecordKind::Specification;
        let through =
            |index| if is_specification(index) { over(index, Relation::BasedOn).collect() } else { vec![index] };
        over(code, Relation::Implements)
            .flat_map(through)
            .flat_map(|decision| self.0.graph.heirs(decision))
            .copied()
            .collect()
    }
}
