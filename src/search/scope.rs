//! The rows that a search's statistics come from. Other namespaces must not change its results.

use std::sync::Arc;

use super::corpus::Corpus;
use super::directory::Directory;
use super::postings::Postings;

#[derive(Clone)]
pub(super) struct Scope {
    /// Tells its cached terms from those of other scopes.
    pub(super) key: String,
    /// `None` for the whole store.
    rows: Option<Arc<Postings>>,
    pub(super) row_count: u64,
    /// In bytes.
    pub(super) average_length: f32,
}

impl Scope {
    pub(super) fn whole(corpus: &Corpus) -> Self {
        Self { key: String::new(), rows: None, row_count: corpus.row_count, average_length: corpus.average_length }
    }

    pub(super) fn of_namespaces(corpus: &Corpus, directory: &Directory, namespaces: &[String]) -> Self {
        let key = format!("{namespaces:?}");
        if let Some(known) = corpus.scopes.get(&key) {
            return known;
        }
        let positions = directory.select(namespaces, corpus.last_row);
        let rows = Arc::new(Postings::tally(positions.iter().map(|&at| (directory.rows[at as usize], 1.0)).collect()));
        let bytes: f64 = positions.iter().map(|&at| f64::from(directory.entries[at as usize].length)).sum();
        let average_length = (bytes / positions.len().max(1) as f64).max(1.0) as f32;
        let scope = Self { key, rows: Some(rows.clone()), row_count: positions.len() as u64, average_length };
        corpus.scopes.put(&scope.key, &scope, &rows);
        scope
    }

    pub(super) fn is_whole(&self) -> bool {
        self.rows.is_none()
    }

    /// The postings of these rows, without those outside the scope.
    pub(super) fn tally(&self, rows: Vec<(i64, f32)>) -> Postings {
        let postings = Postings::tally(rows);
        match &self.rows {
            Some(inside) => postings.within(inside),
            None => postings,
        }
    }
}
