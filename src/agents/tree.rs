//! Finds the abandoned branches of a transcript whose lines name their parents.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Place;

/// The parent of a node that starts the conversation anew.
pub(super) const ROOT: &str = "\0";

/// Twelve bytes a line. Most lines follow their parent, so only the other links are kept.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tree {
    ids: Vec<u64>,
    lines: Vec<u32>,
    /// A node, and the id of a parent that is not the node before it.
    jumps: Vec<(usize, u64)>,
    prompts: Vec<usize>,
    /// How many nodes there were up to the newest message. Bookkeeping after it may have any parent.
    newest: usize,
}

impl Tree {
    pub(super) fn add(&mut self, id: &str, parent: &str, line: u64) {
        let parent_id = xxh3_64(parent.as_bytes());
        if !parent.is_empty() && self.ids.last() != Some(&parent_id) {
            self.jumps.push((self.ids.len(), parent_id));
        }
        self.ids.push(xxh3_64(id.as_bytes()));
        self.lines.push(u32::try_from(line).unwrap_or(u32::MAX));
    }

    /// The same in a format in which a later node can go back to [`ROOT`].
    pub(super) fn add_below_root(&mut self, id: &str, parent: &str, line: u64) {
        if self.ids.is_empty() {
            self.add(ROOT, "", 0);
        }
        self.add(id, parent, line);
    }

    pub(super) fn mark_message(&mut self) {
        self.newest = self.ids.len();
    }

    /// Says that a person typed the latest node.
    pub(super) fn mark_prompt(&mut self) {
        self.prompts.extend(self.ids.len().checked_sub(1));
    }

    /// The positions that the path back from the newest node leaves out, from a prompt onwards.
    /// What it leaves out within a turn are the results of parallel calls. Where a parent is
    /// missing or comes later, the path goes on in file order.
    pub(super) fn abandoned(&self, end: &Place) -> Vec<Range<u64>> {
        let position = |node: usize| end.position() - end.line + u64::from(self.lines[node]);
        let mut latest: HashMap<u64, Option<usize>> = self.jumps.iter().map(|&(_, parent)| (parent, None)).collect();
        let (mut links, mut jumps) = (Vec::new(), self.jumps.iter().peekable());
        for (node, id) in self.ids.iter().enumerate() {
            if let Some((_, parent)) = jumps.next_if(|(from, _)| *from == node) {
                links.extend(latest[parent].map(|parent| (node, parent)));
            }
            latest.entry(*id).and_modify(|known| *known = Some(node));
        }
        let (mut abandoned, mut at) = (Vec::new(), self.newest.saturating_sub(1));
        for (node, parent) in links.into_iter().rev() {
            if node > at {
                continue;
            }
            at = parent;
            let skipped = self.prompts.get(self.prompts.partition_point(|&prompt| prompt <= parent));
            if let Some(&prompt) = skipped.filter(|&&prompt| prompt < node) {
                abandoned.push(position(prompt)..position(node));
            }
        }
        abandoned
    }
}
