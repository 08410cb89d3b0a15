//! The rows that have a term, and how often.

/// Rowids in rising order, each with a count. An inexact match counts for less than 1.
#[derive(Clone, Debug, Default)]
pub(crate) struct Postings(Vec<(i64, f32)>);

impl Postings {
    /// Adds up the counts of each row.
    pub(crate) fn tally(mut rows: Vec<(i64, f32)>) -> Self {
        rows.sort_by_key(|&(row, _)| row);
        rows.dedup_by(|later, first| {
            if later.0 == first.0 {
                first.1 += later.1;
            }
            later.0 == first.0
        });
        Self(rows)
    }

    pub(super) fn rows(&self) -> &[(i64, f32)] {
        &self.0
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn count(&self, row: i64) -> f32 {
        self.0.binary_search_by_key(&row, |&(row, _)| row).map_or(0.0, |index| self.0[index].1)
    }

    /// The document frequency, in which an inexact match is a fraction of a row.
    pub(super) fn frequency(&self) -> f64 {
        let inexact = self.0.iter().filter(|&&(_, count)| count < 1.0);
        self.0.len() as f64 - inexact.map(|&(_, count)| f64::from(1.0 - count)).sum::<f64>()
    }

    /// These rows up to `last_row`, and then the `later` ones.
    pub(super) fn continued(&self, last_row: i64, later: &Self) -> Self {
        Self([&self.0[..self.0.partition_point(|&(row, _)| row <= last_row)], &later.0].concat())
    }

    /// Those of these rows that `other` has too.
    pub(super) fn within(mut self, other: &Self) -> Self {
        let mut rest = other.rows();
        self.0.retain(|&(row, _)| {
            // Galloping, so that neither list need be short.
            let reach = (0..).map(|power| 1 << power).find(|&at| rest.get(at).is_none_or(|&(other, _)| other >= row));
            rest = &rest[rest[..reach.unwrap_or(0).min(rest.len())].partition_point(|&(other, _)| other < row)..];
            rest.first().is_some_and(|&(other, _)| other == row)
        });
        self
    }

    /// Takes the counts of `other` off, and drops the rows that have nothing left.
    pub(super) fn subtract(&mut self, other: &Self) {
        self.0.retain_mut(|(row, count)| {
            *count -= other.count(*row);
            *count > 0.0
        });
    }

    /// The same rows, each with the count `strength`.
    pub(super) fn with_count(mut self, strength: f32) -> Self {
        self.0.iter_mut().for_each(|(_, count)| *count = strength);
        self
    }

    /// Merges another way to find the same occurrences. The higher count wins.
    pub(super) fn include(&mut self, other: &Self) {
        self.merge(other, f32::max);
    }

    /// Merges `other`, with `join` for the counts of a row that both have.
    pub(super) fn merge(&mut self, other: &Self, join: impl Fn(f32, f32) -> f32) {
        if other.is_empty() {
            return;
        }
        let (mut merged, mut own) = (Vec::with_capacity(self.0.len() + other.0.len()), self.0.as_slice());
        for &(row, count) in &other.0 {
            let (earlier, rest) = own.split_at(own.iter().take_while(|&&(own, _)| own < row).count());
            let same = rest.first().filter(|&&(own, _)| own == row);
            merged.extend_from_slice(earlier);
            merged.push((row, same.map_or(count, |&(_, own)| join(own, count))));
            own = &rest[usize::from(same.is_some())..];
        }
        merged.extend_from_slice(own);
        self.0 = merged;
    }
}
