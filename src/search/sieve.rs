//! Takes the best candidates one by one, and reads each row to see whether it is selected and live.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, HashSet};

use rusqlite::types::Value as Sql;
use rusqlite::{OptionalExtension, Result, params_from_iter};

use super::corpus;
use super::directory::{Age, bytes, text, time_of};
use crate::format::Field;
use crate::format::typed::Standing;
use crate::store::{Selection, Store};

/// After this many candidates outside the selection, it is quicker to read which rows are inside.
const MOST_MISSES: usize = 4000;

/// A score that about a thousand of these reach. Putting a million in order takes as long as scoring them.
pub(super) fn cutoff(scores: &[f32]) -> f32 {
    const ONE_IN: usize = 128;
    let mut sample = Vec::from_iter(scores.iter().copied().step_by(ONE_IN));
    sample.sort_unstable_by(|a, b| b.total_cmp(a));
    sample.get(1000 / ONE_IN).copied().unwrap_or(f32::NEG_INFINITY)
}

/// A row that may answer. The greater is the better.
pub(super) struct Candidate<'a> {
    pub(super) score: f32,
    /// If it is known before the row is read.
    pub(super) age: Option<&'a Age>,
    pub(super) row: i64,
}

impl Ord for Candidate<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then_with(|| (self.age, self.row).cmp(&(other.age, other.row)))
    }
}

impl PartialOrd for Candidate<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate<'_> {}

/// What ranking needs of a row that was read.
pub(super) struct Facts {
    /// In bytes.
    pub(super) length: f32,
    pub(super) importance: f32,
    pub(super) age: Age,
    /// Whether it is a typed record that is superseded or deprecated.
    pub(super) is_retired: bool,
}

pub(super) struct Sieve<'a> {
    store: &'a Store,
    candidates: BinaryHeap<Candidate<'a>>,
    /// Worse than all of `candidates`.
    reserve: Option<Box<dyn Iterator<Item = Candidate<'a>> + 'a>>,
    one_row: String,
    all_rows: String,
    params: Vec<Sql>,
    misses: usize,
}

impl<'a> Sieve<'a> {
    pub(super) fn new(store: &'a Store, selection: &Selection, candidates: Vec<Candidate<'a>>) -> Self {
        let (filter, params) = store.filter(selection);
        let (length, live, metadata) = (corpus::length_sql(&store.shape), store.live(), store.typed_metadata());
        let [importance, created_at] = [Field::Importance, Field::CreatedAt].map(|field| store.shape.sql(field));
        let columns = format!("{length}, cast(coalesce({importance}, 0.5) AS REAL), {created_at}, id, {metadata}");
        let from = format!("FROM memories WHERE {filter} AND {live}");
        let one_row = format!("SELECT {columns} {from} AND {length} > 0 AND rowid = ?");
        Self {
            store,
            candidates: candidates.into(),
            reserve: None,
            one_row,
            all_rows: format!("SELECT rowid {from}"),
            params,
            misses: 0,
        }
    }

    /// Adds worse candidates, which are looked at only if the others run out.
    pub(super) fn with_reserve(self, reserve: impl Iterator<Item = Candidate<'a>> + 'a) -> Self {
        Self { reserve: Some(Box::new(reserve)), ..self }
    }

    pub(super) fn next_candidate(&mut self) -> Option<Candidate<'a>> {
        if let Some(reserve) = self.reserve.take_if(|_| self.candidates.is_empty()) {
            (self.candidates, self.misses) = (reserve.collect(), 0);
        }
        self.candidates.pop()
    }

    /// `None` if the row is not selected, not live, or has no text.
    pub(super) fn read(&mut self, row: i64) -> Result<Option<Facts>> {
        let connection = &self.store.connection;
        let facts = |found: &rusqlite::Row<'_>| {
            let standing = Some(text(found, 4))
                .filter(|json| !json.is_empty())
                .and_then(|json| Standing::of(text(found, 3), json));
            Ok(Facts {
                length: found.get(0)?,
                importance: found.get(1)?,
                age: Age::new(time_of(text(found, 2)), bytes(found, 3)),
                is_retired: standing.is_some_and(|standing| standing.status.is_retired()),
            })
        };
        let params = params_from_iter(self.params.iter().cloned().chain([row.into()]));
        let found = connection.prepare_cached(&self.one_row)?.query_one(params, facts).optional()?;
        self.misses += usize::from(found.is_none());
        if found.is_none() && self.misses == MOST_MISSES {
            let mut all = connection.prepare(&self.all_rows)?;
            let selected =
                all.query_map(params_from_iter(&self.params), |row| row.get(0))?.collect::<Result<HashSet<i64>>>()?;
            self.candidates.retain(|candidate| selected.contains(&candidate.row));
        }
        Ok(found)
    }
}
