//! Counts what was redacted or left out, and says where.

use std::fmt::{Display, Write as _};

use serde::{Deserialize, Serialize};

/// How often something happened, with the first few places and the last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Occurrences {
    pub(crate) count: u64,
    pub(crate) first: Vec<String>,
    pub(crate) last: String,
}

impl Occurrences {
    const NAMED: usize = 5;

    pub(crate) fn add(&mut self, place: &dyn Display) {
        self.count += 1;
        self.last.clear();
        // Writing to a string cannot fail.
        let _ = write!(self.last, "{place}");
        if self.first.len() < Self::NAMED {
            self.first.push(self.last.clone());
        }
    }

    pub(crate) fn append(&mut self, later: Occurrences) {
        self.count += later.count;
        self.first.extend(later.first);
        self.first.truncate(Self::NAMED);
        self.last = later.last;
    }
}
