//! Lays typed records out from problem to code: a column for each step, and a drawing for each group of linked records.

use std::collections::HashMap;

use crate::records::{RecordKind, RecordSummary};

pub(super) const COLUMNS: [&str; 5] = ["Problem", "Options", "Decision", "Evidence and notes", "Code"];
pub(super) const NODE_WIDTH: usize = 184;
pub(super) const NODE_HEIGHT: usize = 84;
pub(super) const COLUMN_WIDTH: usize = 222;
const ROW_HEIGHT: usize = 100;
/// Room for a link within the last column.
pub(super) const WIDTH: usize = (COLUMNS.len() - 1) * COLUMN_WIDTH + NODE_WIDTH + 20;

pub(super) struct Drawing {
    pub(super) nodes: Vec<Node>,
    pub(super) edges: Vec<Edge>,
    pub(super) height: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    /// Its place among the records.
    pub(super) index: usize,
    pub(super) x: usize,
    pub(super) y: usize,
}

pub(super) struct Edge {
    pub(super) path: String,
    pub(super) relation: String,
}

fn column(kind: RecordKind) -> usize {
    match kind {
        RecordKind::Problem => 0,
        RecordKind::Options => 1,
        RecordKind::Decision | RecordKind::Specification => 2,
        RecordKind::Evidence | RecordKind::Note => 3,
        RecordKind::CodeLink => 4,
    }
}

/// The drawings come in the order of the records. A record without links is in none.
pub(super) fn draw(records: &[RecordSummary]) -> Vec<Drawing> {
    let places = HashMap::<&str, usize>::from_iter(records.iter().map(|record| record.id.as_str()).zip(0..));
    let links = |from: usize| records[from].links.iter().filter_map(|link| Some((*places.get(&*link.to)?, link)));
    let mut neighbours = vec![Vec::new(); records.len()];
    for from in 0..records.len() {
        for (to, _) in links(from) {
            neighbours[from].push(to);
            neighbours[to].push(from);
        }
    }
    let (mut placed, mut drawings) = (vec![None::<Node>; records.len()], Vec::new());
    for first in 0..records.len() {
        // Each record goes into the first free row of its column that is not above the one which led to it.
        let (mut free, mut nodes, mut waiting) = ([0; COLUMNS.len()], Vec::new(), vec![(first, 0)]);
        while let Some((index, least)) = waiting.pop() {
            if placed[index].is_some() || neighbours[index].is_empty() {
                continue;
            }
            let column = column(records[index].standing.kind);
            let row = free[column].max(least);
            free[column] = row + 1;
            nodes.push(*placed[index].insert(Node { index, x: column * COLUMN_WIDTH, y: row * ROW_HEIGHT }));
            waiting.extend(neighbours[index].iter().map(|&next| (next, row)));
        }
        let mut edges = Vec::new();
        for &from in &nodes {
            for (to, link) in links(from.index) {
                edges.extend(placed[to].map(|to| Edge { path: path(from, to), relation: link.relation.clone() }));
            }
        }
        nodes.sort_by_key(|node| (node.x, node.y));
        let height = nodes.iter().map(|node| node.y + ROW_HEIGHT).max();
        drawings.extend(height.map(|height| Drawing { nodes, edges, height }));
    }
    drawings
}

fn path(a: Node, b: Node) -> String {
    let (left, right) = if a.x <= b.x { (a, b) } else { (b, a) };
    let (x, y, end_y) = (left.x + NODE_WIDTH, left.y + NODE_HEIGHT / 2, right.y + NODE_HEIGHT / 2);
    let gap = COLUMN_WIDTH - NODE_WIDTH;
    let (out, back) = (x + gap / 2, right.x.saturating_sub(gap / 2));
    if left.x == right.x {
        format!("M{x} {y}C{out} {y} {out} {end_y} {x} {end_y}")
    } else if right.x == x + gap {
        format!("M{x} {y}C{out} {y} {out} {end_y} {} {end_y}", right.x)
    } else {
        // Between two rows, so that it does not seem to touch the records on its way.
        let lane = right.y + (NODE_HEIGHT + ROW_HEIGHT) / 2;
        let (enter, leave) = (x + gap, right.x - gap);
        format!(
            "M{x} {y}C{out} {y} {out} {lane} {enter} {lane}H{leave}C{back} {lane} {back} {end_y} {} {end_y}",
            right.x
        )
    }
}
