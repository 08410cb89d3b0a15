//! Whether a file of `get_all` results is whole. It may hold several lists, such as one for each
//! user, and each may come as a chain of pages.

use std::collections::HashSet;

use jiff::Timestamp;

use crate::migration::Draft;
use crate::migration::read::Object;

/// How many memories `get_all` returns unless it is told otherwise, in one version or another.
const DEFAULT_LIMITS: [usize; 2] = [20, 100];

/// The pages of one list, so far.
#[derive(Default)]
pub(super) struct Chain {
    /// How many memories the list has, if its pages say.
    count: Option<usize>,
    /// Pages overlap when the list changes between two requests.
    ids: HashSet<String>,
    /// The owner of each item, in order.
    owners: Vec<String>,
    pages: usize,
    /// Whether the pages link to each other at all.
    has_links: bool,
    lacks_start: bool,
    lacks_end: bool,
    /// Whether one of its memories has expired, which shows that such are not hidden.
    pub(super) shows_expired: bool,
}

fn count(page: &Object<'_>) -> Option<usize> {
    page.text("count")?.parse().ok()
}

fn links(page: &Object<'_>, key: &str) -> bool {
    page.get(key).is_some_and(|link| !matches!(link, "\"\"" | "false"))
}

impl Chain {
    pub(super) fn starting_at(page: &Object<'_>) -> Self {
        Self { count: count(page), lacks_start: links(page, "previous"), ..Self::default() }
    }

    pub(super) fn goes_on_with(&self, page: &Object<'_>) -> bool {
        let is_short = self.count.is_some_and(|count| self.ids.len() < count);
        let is_first = page.has("previous") && !links(page, "previous");
        if page.has("memory") {
            // A list may be saved with one memory on each line.
            return self.count.is_none() && !self.has_links;
        }
        (self.lacks_end || is_short && !self.has_links) && !is_first && count(page) == self.count
    }

    pub(super) fn add_memory(&mut self, draft: &Draft) {
        self.ids.insert(draft.id.clone());
        self.owners.push(draft.namespace.clone());
        self.shows_expired |= draft.expires.is_some_and(|end| end <= Timestamp::now());
    }

    pub(super) fn add_page(&mut self, page: &Object<'_>) {
        self.pages += 1;
        self.has_links |= page.has("next");
        self.lacks_end = links(page, "next");
    }

    /// Why memories may be missing from the list.
    pub(super) fn gap(&self) -> Option<String> {
        let held = self.ids.len();
        match self.count {
            Some(count) if held < count => Some(format!("a list in it holds {held} of {count} memories")),
            Some(count) if held > count && self.pages > 1 => {
                Some(format!("the pages of a list of {count} memories hold {held}, so they are of several lists"))
            }
            _ if self.lacks_end => Some("a list in it lacks its last page: \"next\" is set".into()),
            _ if self.lacks_start => Some("a list in it lacks its first page: \"previous\" is set".into()),
            None if !self.has_links => {
                // The lists of several users may have been joined into one.
                let mut lengths = self.owners.chunk_by(|a, b| a == b).map(<[_]>::len).chain([self.owners.len()]);
                let limit = lengths.find(|length| DEFAULT_LIMITS.contains(length))?;
                Some(format!("a list in it has exactly {limit} memories, a default limit of get_all, so it may be cut"))
            }
            _ => None,
        }
    }
}
