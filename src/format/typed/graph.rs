//! All records and acts together, and what follows from them.
//!
//! Files can be edited and branches merged, so the rules that refuse a command are applied here
//! again: what breaks one has no effect.

use std::collections::HashMap;
use std::sync::OnceLock;

use hashbrown::HashTable;
use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use super::{Act, Author, Effect, Head, Link, RecordKind, RecordStatus, Relation, Standing, time};

pub(crate) struct Node {
    pub(crate) head: Head,
    /// Where the rest of it is stored.
    pub(crate) row: i64,
    pub(crate) status: RecordStatus,
    /// The act that confirmed it.
    pub(crate) confirmation: Option<usize>,
    /// The act that retired it.
    pub(crate) retirement: Option<usize>,
    /// Links that acts added, each with its act.
    pub(crate) added: Vec<(Link, usize)>,
    /// Its links that lead to a record, whatever their names, and those that lead to it.
    pub(crate) edges: Vec<Edge>,
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) other: usize,
    /// Which of the source's links it is.
    link: usize,
    pub(crate) is_outgoing: bool,
    /// `None` for a link that is kept, but means nothing here.
    pub(crate) relation: Option<Relation>,
}

impl Node {
    pub(crate) fn new(head: Head, row: i64) -> Self {
        let (confirmation, retirement, added, edges) = Default::default();
        Self { status: head.own_status(), head, row, confirmation, retirement, added, edges }
    }

    pub(crate) fn links(&self) -> impl Iterator<Item = &Link> {
        self.head.links.iter().chain(self.added.iter().map(|(link, _)| link))
    }

    /// Whether it has ever been in force. Only such a record can supersede another that has.
    fn has_force(&self) -> bool {
        if self.head.is_proposal() { self.confirmation.is_some() } else { self.head.stated != RecordStatus::Draft }
    }

    /// Whether it is a decision that only a person may change.
    pub(crate) fn binds(&self) -> bool {
        self.head.kind == RecordKind::Decision && self.has_force()
    }

    pub(crate) fn standing(&self, now: Timestamp) -> Standing {
        Standing::new(&self.head, self.status, now)
    }

    pub(crate) fn is_revisit_due(&self, now: Timestamp) -> bool {
        let is_due = self.status == RecordStatus::RefreshDue || time::has_come(self.head.revisit_on.as_deref(), now);
        self.status.holds() && is_due
    }

    pub(crate) fn neighbours(&self, relation: Relation, is_outgoing: bool) -> impl Iterator<Item = usize> {
        let edges =
            self.edges.iter().filter(move |edge| edge.relation == Some(relation) && edge.is_outgoing == is_outgoing);
        edges.map(|edge| edge.other)
    }
}

/// Whether a link that is added to a decision would widen what its maker decided.
pub(crate) fn extends_decision(from: RecordKind, relation: Relation) -> bool {
    from == RecordKind::Decision && matches!(relation, Relation::Supersedes | Relation::Governs)
}

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Node>,
    /// Oldest first.
    pub(crate) acts: Vec<Act>,
    /// For each act that was taken back, the act that did so.
    pub(crate) undone: HashMap<usize, usize>,
    /// The index of each node, by the hash of its id.
    ids: HashTable<usize>,
    heirs: OnceLock<Vec<Vec<usize>>>,
}

impl Graph {
    pub(crate) fn new(nodes: Vec<Node>, mut acts: Vec<Act>) -> Self {
        acts.sort_by(|a, b| (&a.created_at, &a.id).cmp(&(&b.created_at, &b.id)));
        let (mut ids, hash) =
            (HashTable::with_capacity(nodes.len()), |&index: &usize| xxh3_64(nodes[index].head.id.as_bytes()));
        for index in 0..nodes.len() {
            ids.insert_unique(hash(&index), index, hash);
        }
        let mut graph = Self { undone: undone(&acts), nodes, acts, ids, heirs: OnceLock::new() };
        graph.apply_acts();
        graph.add_edges();
        graph.derive_statuses();
        graph
    }

    pub(crate) fn find(&self, id: &str) -> Option<usize> {
        self.ids.find(xxh3_64(id.as_bytes()), |&index| self.nodes[index].head.id == id).copied()
    }

    pub(crate) fn live_acts(&self) -> impl Iterator<Item = &Act> {
        self.acts.iter().enumerate().filter(|(index, _)| !self.undone.contains_key(index)).map(|(_, act)| act)
    }

    /// The relation of an edge, as its source record names it.
    pub(crate) fn name_of(&self, node: usize, edge: Edge) -> &str {
        let source = &self.nodes[if edge.is_outgoing { node } else { edge.other }];
        source.links().nth(edge.link).map_or("", |link| &link.relation)
    }

    fn apply_acts(&mut self) {
        for (index, act) in self.acts.iter().enumerate().filter(|(index, _)| !self.undone.contains_key(index)) {
            let (Effect::Link { from: id, .. } | Effect::Confirm { target: id, .. } | Effect::Retire { target: id }) =
                &act.effect
            else {
                continue;
            };
            let Some(node) = self.find(id).map(|found| &mut self.nodes[found]) else { continue };
            match &act.effect {
                Effect::Link { relation, .. }
                    if act.by == Author::Agent && extends_decision(node.head.kind, *relation) => {}
                Effect::Link { relation, to, .. } => {
                    let link = Link::new(*relation, to);
                    if !node.links().any(|known| *known == link) {
                        node.added.push((link, index));
                    }
                }
                Effect::Confirm { proposal_digest, .. }
                    if act.by == Author::Person && node.head.proposal_digest.as_ref() == Some(proposal_digest) =>
                {
                    node.confirmation.get_or_insert(index);
                }
                Effect::Retire { .. } if node.retirement.is_none() || act.by != Author::Agent => {
                    node.retirement = Some(index)
                }
                _ => {}
            }
        }
    }

    fn add_edges(&mut self) {
        let mut found = Vec::new();
        for (from, node) in self.nodes.iter().enumerate() {
            for (link, each) in node.links().enumerate() {
                let Some(to) = self.find(&each.to).filter(|&to| to != from) else { continue };
                let relation = each.known().filter(|relation| relation.joins(node.head.kind, self.nodes[to].head.kind));
                found.push((from, Edge { other: to, link, is_outgoing: true, relation }));
            }
        }
        let mut degrees = vec![0_usize; self.nodes.len()];
        found.iter().flat_map(|&(from, edge)| [from, edge.other]).for_each(|end| degrees[end] += 1);
        self.nodes.iter_mut().zip(degrees).for_each(|(node, degree)| node.edges.reserve_exact(degree));
        found.iter().for_each(|&(from, edge)| self.nodes[from].edges.push(edge));
        // The order of the rows differs from store to store.
        let source = |&(from, edge): &(usize, Edge)| (&self.nodes[from].head.id, edge.link);
        found.sort_unstable_by(|a, b| a.1.other.cmp(&b.1.other).then_with(|| source(a).cmp(&source(b))));
        for (from, edge) in found {
            self.nodes[edge.other].edges.push(Edge { other: from, is_outgoing: false, ..edge });
        }
    }

    fn derive_statuses(&mut self) {
        for index in 0..self.nodes.len() {
            let is_superseded = self.successors(index).next().is_some();
            let node = &mut self.nodes[index];
            node.retirement = node.retirement.filter(|&act| self.acts[act].by != Author::Agent || !node.binds());
            node.status = match node.head.own_status() {
                _ if is_superseded => RecordStatus::Superseded,
                own if own.is_retired() => own,
                _ if node.retirement.is_some() => RecordStatus::Deprecated,
                RecordStatus::Proposed if node.confirmation.is_some() => RecordStatus::Active,
                own => own,
            };
        }
    }

    /// The records that have taken this one's place. A proposal can only replace a proposal.
    pub(crate) fn successors(&self, index: usize) -> impl Iterator<Item = usize> {
        let node = &self.nodes[index];
        node.neighbours(Relation::Supersedes, false).filter(|&other| self.nodes[other].has_force() || !node.has_force())
    }

    /// The last records of the chains of succession that start at a record: itself, if it has no successor.
    /// Of very many, those that hold are kept.
    pub(crate) fn heirs(&self, index: usize) -> &[usize] {
        &self.heirs.get_or_init(|| self.find_heirs())[index]
    }

    /// Walks back from the end of each chain. The cap on the heirs of a record keeps the total work linear.
    fn find_heirs(&self) -> Vec<Vec<usize>> {
        const MOST_HEIRS: usize = 16;
        let (mut earlier, mut ends) = (vec![Vec::new(); self.nodes.len()], Vec::new());
        for index in 0..self.nodes.len() {
            self.successors(index).for_each(|successor| earlier[successor].push(index));
            if self.successors(index).next().is_none() {
                ends.push(index);
            }
        }
        self.sort(&mut ends);
        ends.sort_by_key(|&end| (!self.nodes[end].status.holds(), self.nodes[end].status.is_retired()));
        let mut heirs = vec![Vec::new(); self.nodes.len()];
        for end in ends {
            let mut waiting = vec![end];
            while let Some(next) = waiting.pop() {
                if heirs[next].len() < MOST_HEIRS && heirs[next].last() != Some(&end) {
                    heirs[next].push(end);
                    waiting.extend(&earlier[next]);
                }
            }
        }
        heirs
    }

    /// The graph with more acts.
    pub(crate) fn with_acts(self, more: Vec<Act>) -> Self {
        let nodes = self.nodes.into_iter().map(|node| Node::new(node.head, node.row));
        Self::new(nodes.collect(), [self.acts, more].concat())
    }

    /// Newest first.
    pub(crate) fn sort(&self, indexes: &mut [usize]) {
        let key = |&index: &usize| (&self.nodes[index].head.created_at, &self.nodes[index].head.id);
        indexes.sort_unstable_by(|a, b| key(b).cmp(&key(a)));
    }
}

/// An agent can take back what agents did, and aliases. A retirement is final.
pub(crate) fn may_undo(by: Author, act: &Act) -> bool {
    match act.effect {
        Effect::Retire { .. } => false,
        Effect::Alias { .. } => true,
        _ => by != Author::Agent || act.by == Author::Agent,
    }
}

fn undone(acts: &[Act]) -> HashMap<usize, usize> {
    let ids: HashMap<_, _> = acts.iter().enumerate().map(|(index, act)| (act.id.as_str(), index)).collect();
    let undoing = |(index, act): (usize, &Act)| match &act.effect {
        Effect::Retire { target } => {
            ids.get(target.as_str()).filter(|&&target| may_undo(act.by, &acts[target])).map(|&target| (target, index))
        }
        _ => None,
    };
    acts.iter().enumerate().filter_map(undoing).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A walk from each record to the end would take twenty billion steps.
    #[test]
    fn the_heirs_of_a_long_chain_are_found_in_one_walk() {
        const LENGTH: usize = 200_000;
        let node = |index: usize| {
            let mut head = Head::new(index.to_string(), RecordKind::Note, Author::Person, 2);
            head.links.extend(index.checked_sub(1).map(|last| Link::new(Relation::Supersedes, last.to_string())));
            Node::new(head, 0)
        };
        let graph = Graph::new((0..LENGTH).map(node).collect(), Vec::new());
        assert!((0..LENGTH).all(|index| graph.heirs(index) == [LENGTH - 1]));
    }
}
