//! Finds the record or act that a caller means, by its id or the start of it.

use super::View;
use crate::finding::excerpt;
use crate::format::typed::{Effect, file_name, listed};
use crate::{Error, Finding, Reason, Result};

/// How many candidates a refusal names.
const MOST_NAMED: usize = 10;

/// Fewer digits of an id's random part would fit by accident.
const FEWEST_DIGITS: usize = 4;

/// Whether `given` is the start of an id, or of the random digits that end it.
fn abbreviates(given: &str, id: &str) -> bool {
    let random = id.rsplit_once('-').map(|(_, last)| last).filter(|last| last.bytes().all(|b| b.is_ascii_hexdigit()));
    // An unset shell variable must not name the only record.
    !given.is_empty() && id.starts_with(given)
        || given.len() >= FEWEST_DIGITS && random.is_some_and(|random| random.starts_with(given))
}

impl View {
    /// The one record that has this id, or an id that starts so.
    pub(super) fn require(&self, given: &str) -> Result<usize> {
        let id = self.whole_id(given, &[])?;
        self.graph.find(id).ok_or_else(|| self.unknown(given))
    }

    /// The same, unless it is retired.
    pub(super) fn require_live(&self, given: &str) -> Result<usize> {
        let index = self.require(given)?;
        let (node, heirs) = (self.node(index), listed(self.ids(self.graph.successors(index))));
        let by = if heirs.is_empty() { heirs } else { format!(" by {heirs}") };
        if node.status.is_retired() {
            let message = format!("it is {}{by}", node.status);
            return Err(Finding::new(Reason::RetiredRecord, message).about(&node.head.id).into());
        }
        Ok(index)
    }

    /// The whole id of a record, or of an act that linked or confirmed one.
    pub(super) fn id_of_record_or_act(&self, given: &str) -> Result<&str> {
        let acts =
            self.graph.live_acts().filter(|act| matches!(act.effect, Effect::Link { .. } | Effect::Confirm { .. }));
        self.whole_id(given, &Vec::from_iter(acts.map(|act| act.id.as_str())))
    }

    /// The records whose ids pass a test, newest first.
    pub(super) fn with_id(&self, fits: impl Fn(&str) -> bool) -> Vec<usize> {
        let mut found = Vec::from_iter((0..self.graph.nodes.len()).filter(|&index| fits(&self.node(index).head.id)));
        self.graph.sort(&mut found);
        found
    }

    /// Retired records count too, so that a prefix never comes to mean another record.
    fn whole_id<'a>(&'a self, given: &str, acts: &[&'a str]) -> Result<&'a str> {
        let id_of = |index| self.node(index).head.id.as_str();
        if let Some(exact) = self.graph.find(given).map(id_of).or(acts.iter().copied().find(|&id| id == given)) {
            return Ok(exact);
        }
        let records = self.with_id(|id| abbreviates(given, id)).into_iter().map(id_of);
        match Vec::from_iter(records.chain(acts.iter().copied().filter(|id| abbreviates(given, id))))[..] {
            // A file that cannot be read may hold the one that was meant.
            [id] if self.broken(given).all(|broken| is_about(broken, id)) => Ok(id),
            [] | [_] => Err(self.unknown(given)),
            ref several => Err(self.ambiguous(given, several)),
        }
    }

    /// The files and rows that cannot be read, and whose names fit.
    fn broken(&self, given: &str) -> impl Iterator<Item = &Finding> {
        self.warnings.named().iter().filter(move |broken| {
            let stem = broken.file.as_deref().map(file_name::stem).unwrap_or_default();
            let up_to_hyphens = stem.match_indices('-').map(|(end, _)| &stem[..end]);
            up_to_hyphens.chain([stem]).chain(broken.id.as_deref()).any(|id| abbreviates(given, id))
        })
    }

    fn ambiguous(&self, given: &str, ids: &[&str]) -> Error {
        let described = |id: &&str| match self.graph.find(id).map(|index| self.node(index)) {
            Some(node) => format!("{id} ({}, {:?})", node.status, excerpt(&node.head.title)),
            None => (*id).to_owned(),
        };
        let more = ids.len().saturating_sub(MOST_NAMED);
        let named = ids.iter().take(MOST_NAMED).map(described).chain((more > 0).then(|| format!("and {more} more")));
        let message = format!("{:?} fits {} ids: {}", excerpt(given), ids.len(), listed(named));
        Finding::new(Reason::AmbiguousId, message).into()
    }

    /// The refusal starts with the broken file that may hold the record, or else names similar ids.
    fn unknown(&self, given: &str) -> Error {
        let heads = self.graph.nodes.iter().map(|node| &node.head);
        let like = heads
            .filter(|head| given.len() >= 3 && (head.id.contains(given) || head.title.eq_ignore_ascii_case(given)));
        let like = listed(like.take(5).map(|head| &head.id));
        let hint = if like.is_empty() { like } else { format!("; these resemble it: {like}") };
        let unknown = Finding::new(Reason::UnknownRecord, format!("no record has the id {:?}{hint}", excerpt(given)));
        let own = Vec::from_iter(self.broken(given));
        let others = self.warnings.named().iter().filter(|broken| !own.contains(broken));
        let first = Box::new(own.first().copied().unwrap_or(&unknown).clone());
        Error::Refused { first, all: own.iter().copied().chain([&unknown]).chain(others).cloned().collect() }
    }
}

/// Whether a broken file is only a copy of this record's.
fn is_about(broken: &Finding, id: &str) -> bool {
    broken.file.as_ref().is_some_and(|file| file_name::stem(file).starts_with(id))
}
