//! Whether a file of `get_all` results or of points is whole. It may hold several lists, such as one for each
//! user, and each may come as a chain of pages.

use jiff::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use crate::migration::Draft;
use crate::migration::read::Object;

/// How many memories `get_all` returns unless it is told otherwise, in one version or another.
const DEFAULT_LIMITS: [usize; 2] = [20, 100];

/// The keys that lead to the next page: Mem0's and Qdrant's.
const NEXT: [&str; 2] = ["next", "next_page_offset"];

/// What matters here of the memories of a page, or of several.
#[derive(Default)]
pub(super) struct Seen {
    /// Hashes. Pages overlap when the list changes between two requests.
    ids: Vec<u64>,
    /// A hash of the owner of each item, in order.
    owners: Vec<u32>,
    /// Whether one has expired, which shows that such are not hidden.
    shows_expired: bool,
    /// Points come from the vector store, which neither limits nor hides them.
    pub(super) has_points: bool,
}

impl Seen {
    pub(super) fn add(&mut self, draft: &Draft) {
        if !self.has_points {
            self.ids.push(xxh3_64(draft.id.as_bytes()));
            self.owners.push(xxh3_64(draft.namespace.as_bytes()) as u32);
            self.shows_expired |= draft.expires.is_some_and(|end| end <= Timestamp::now());
        }
    }

    fn append(&mut self, later: Self) {
        self.ids.extend(later.ids);
        self.owners.extend(later.owners);
        self.shows_expired |= later.shows_expired;
        self.has_points |= later.has_points;
    }

    fn distinct(&mut self) -> usize {
        self.ids.sort_unstable();
        self.ids.dedup();
        self.ids.len()
    }
}

/// The pages of one list, so far.
#[derive(Default)]
pub(super) struct Chain {
    /// How many memories the list has, if its pages say.
    count: Option<usize>,
    seen: Seen,
    pages: usize,
    /// Whether the pages link to each other at all.
    has_links: bool,
    lacks_start: bool,
    lacks_end: bool,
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

    /// `is_item` says that the page is one memory, as in a list that was saved with one on each line.
    pub(super) fn goes_on_with(&mut self, page: &Object<'_>, is_item: bool) -> bool {
        if is_item {
            return self.count.is_none() && !self.has_links;
        }
        let is_short = |wanted| !self.has_links && (self.seen.ids.len() < wanted || self.seen.distinct() < wanted);
        let is_first = page.has("previous") && !links(page, "previous");
        (self.lacks_end || self.count.is_some_and(is_short)) && !is_first && count(page) == self.count
    }

    pub(super) fn add_page(&mut self, page: &Object<'_>, seen: Seen) {
        if self.pages == 0 {
            self.seen = seen;
        } else {
            self.seen.append(seen);
        }
        self.pages += 1;
        self.has_links |= NEXT.iter().any(|key| page.has(key));
        self.lacks_end = NEXT.iter().any(|key| links(page, key));
    }

    pub(super) fn hides_expired(&self) -> bool {
        !self.seen.shows_expired && !self.seen.has_points
    }

    /// Why memories may be missing from the list.
    pub(super) fn gap(&mut self) -> Option<String> {
        let held = self.seen.distinct();
        match self.count.filter(|_| !self.seen.has_points) {
            Some(count) if held < count => Some(format!("a list in it holds {held} of {count} memories")),
            Some(count) if held > count && self.pages > 1 => {
                Some(format!("the pages of a list of {count} memories hold {held}, so they are of several lists"))
            }
            _ if self.lacks_end && self.seen.has_points => {
                Some("it lacks its last points: \"next_page_offset\" is set, so raise the limit".into())
            }
            _ if self.lacks_end => Some("a list in it lacks its last page: \"next\" is set".into()),
            _ if self.lacks_start => Some("a list in it lacks its first page: \"previous\" is set".into()),
            None if !self.has_links => {
                // The lists of several users may have been joined into one.
                let owners = &self.seen.owners;
                let mut lengths = owners.chunk_by(|a, b| a == b).map(<[_]>::len).chain([owners.len()]);
                let limit = lengths.find(|length| DEFAULT_LIMITS.contains(length))?;
                Some(format!("a list in it has exactly {limit} memories, a default limit of get_all, so it may be cut"))
            }
            _ => None,
        }
    }
}
