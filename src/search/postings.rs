//! The rows that have a term, and how often.

/// Rowids in rising order, each with a count. A likeness counts for less than 1.
#[derive(Clone, Debug, Default)]
pub(crate) struct Postings(Vec<(i64, f32)>);

impl Postings {
    /// Adds up the counts of each row.
    pub(crate) fn tally(mut rows: Vec<(i64, f32)>) -> Self {
        rows.sort_by_key(|&(row, _)| row);
        rows.dedup_by(|later, first| {
            first.1 += if later.0 == first.0 { later.1 } else { 0.0 };
            later.0 == first.0
        });
        Self(rows)
    }

    pub(crate) fn rows(&self) -> &[(i64, f32)] {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn count(&self, row: i64) -> f32 {
        self.0.binary_search_by_key(&row, |&(row, _)| row).map_or(0.0, |index| self.0[index].1)
    }

    /// In how many rows the term stands.
    pub(crate) fn frequency(&self) -> f64 {
        self.0.iter().map(|&(_, count)| f64::from(count.min(1.0))).sum()
    }

    /// The same rows, each with the count `strength`.
    pub(crate) fn worth(mut self, strength: f32) -> Self {
        self.0.iter_mut().for_each(|(_, count)| *count = strength);
        self
    }

    /// Takes in another way to find the same occurrences: the higher count stands.
    pub(crate) fn include(&mut self, other: &Self) {
        self.merge(other, f32::max);
    }

    /// Takes in `other`, with `join` of the count so far, or 0, and the other one.
    pub(crate) fn merge(&mut self, other: &Self, join: impl Fn(f32, f32) -> f32) {
        if other.is_empty() {
            return;
        }
        let mut merged = Vec::with_capacity(self.0.len() + other.0.len());
        let mut own = self.0.iter().copied().peekable();
        for &(row, count) in &other.0 {
            while let Some(earlier) = own.next_if(|&(own, _)| own < row) {
                merged.push(earlier);
            }
            merged.push((row, join(own.next_if(|&(own, _)| own == row).map_or(0.0, |(_, count)| count), count)));
        }
        merged.extend(own);
        self.0 = merged;
    }
}
