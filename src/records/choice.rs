//! A decision chooses one of the options that it links to.

use std::collections::BTreeSet;

use super::{NewRecord, View};
use crate::finding::excerpt;
use crate::format::typed::{Link, RecordKind, Relation, composed, listed};
use crate::{Finding, Reason, Result};

/// A name without the differences of case and spacing.
fn folded(name: &str) -> String {
    composed(&Vec::from_iter(name.split_whitespace()).join(" ").to_lowercase())
}

impl View {
    /// The record with its choice spelled as its options spell it.
    pub(super) fn with_checked_choice(&self, mut record: NewRecord) -> Result<NewRecord> {
        if record.kind == Some(RecordKind::Decision) && !record.details.chosen.trim().is_empty() {
            record.details.chosen = self.option_named(&record.details.chosen, &record.links)?;
        }
        Ok(record)
    }

    /// Refuses to link a decision to options that lack its choice.
    pub(super) fn check_choice_with(&self, decision: usize, link: &Link) -> Result<()> {
        let node = self.node(decision);
        if node.head.kind != RecordKind::Decision || self.linked_options(std::slice::from_ref(link))?.is_empty() {
            return Ok(());
        }
        let chosen = self.entry(decision)?.details.chosen;
        // The title stands in for a choice that was not given.
        if chosen.is_empty() || chosen == node.head.title {
            return Ok(());
        }
        let links = node.links().filter(|known| self.graph.find(&known.to).is_some()).chain([link]);
        self.option_named(&chosen, &Vec::from_iter(links.cloned())).map(drop)
    }

    /// The options that a decision with these links selects from, or else is based on, and their successors.
    fn linked_options(&self, links: &[Link]) -> Result<BTreeSet<usize>> {
        let mut found = BTreeSet::new();
        for relation in [Relation::Selects, Relation::BasedOn] {
            for link in links.iter().filter(|link| link.known() == Some(relation)) {
                let index = self.require(&link.to)?;
                if self.node(index).head.kind == RecordKind::Options {
                    found.extend(self.graph.heirs(index).iter().chain([&index]));
                }
            }
            if !found.is_empty() {
                break;
            }
        }
        Ok(found)
    }

    /// The linked option that `chosen` names. Without options, anything can be chosen.
    fn option_named(&self, chosen: &str, links: &[Link]) -> Result<String> {
        let (options, mut names) = (self.linked_options(links)?, BTreeSet::new());
        for &index in &options {
            names.extend(self.entry(index)?.details.approaches.into_iter().map(|approach| approach.name));
        }
        if names.is_empty() || names.contains(chosen) {
            return Ok(chosen.to_owned());
        }
        let wanted = folded(chosen);
        if let [name] = Vec::from_iter(names.iter().filter(|name| folded(name) == wanted))[..] {
            return Ok(name.clone());
        }
        let (ids, names) = (listed(self.ids(options)), listed(names.iter().map(|name| format!("{:?}", excerpt(name)))));
        let message = format!("{:?} is none of the options in {ids}; there are {names}", excerpt(chosen));
        Err(Finding::new(Reason::UnknownOption, message).into())
    }
}
