//! Search by words alone: takes candidates from the terms of a question, and reads rows until the best are known.

use rusqlite::Result;

use super::directory::Age;
use super::find::{Found, Search};
use super::section::{self, LONG_TEXT_BYTES};
use super::sieve::{Candidate, Sieve};
use crate::{At, Finding, Reason};

/// How many rows beyond the limit are read when the question's terms do not tell them apart.
const MOST_TIES: usize = 1000;
/// The factor on the relevance of a typed record that is superseded or deprecated.
const RETIRED: f32 = 0.6;
/// Below this score, the best hit has too little of the question to be trusted.
const LITTLE: f64 = 0.6;
/// How many long texts beyond the limit are searched for their best section.
const MOST_PAGES: usize = 10;

/// A candidate whose row has been read.
struct Scored {
    relevance: f32,
    age: Age,
    row: i64,
}

/// The best candidates so far, and the long texts that a section could lift among them.
#[derive(Default)]
struct Best {
    rows: Vec<Scored>,
    /// Each with the relevance that it has if one section holds all its terms.
    pages: Vec<Scored>,
}

fn insert(best: &mut Vec<Scored>, scored: Scored, limit: usize) {
    best.insert(best.partition_point(|other| (other.relevance, other.age) > (scored.relevance, scored.age)), scored);
    best.truncate(limit);
}

impl Search<'_> {
    pub(super) fn by_words(&self) -> crate::Result<Vec<Found>> {
        let mut found = Vec::new();
        for Scored { row, relevance, .. } in self.with_sections(self.best_rows().at(&self.store.path)?)? {
            let score = self.ranking.score(relevance);
            found.extend(self.memory(row)?.map(|memory| Found { row, memory, score, passage: None }));
        }
        Ok(found)
    }

    /// Lets a long text count by its best section, since its length would bury one that answers.
    fn with_sections(&self, Best { mut rows, pages }: Best) -> crate::Result<Vec<Scored>> {
        let limit = self.limit.unwrap_or(usize::MAX);
        for page in pages {
            let is_beaten = |other: &Scored| other.relevance >= page.relevance;
            if rows.len() == limit && rows.last().is_none_or(is_beaten) {
                break;
            }
            let Some(memory) = self.memory(page.row)? else { continue };
            let of = |terms| self.ranking.section_relevance(page.row, terms, 0.5);
            let relevance = page.relevance * of(section::best(memory.text(), &self.matchers).terms) / of(u64::MAX);
            if relevance > rows.iter().find(|other| other.row == page.row).map_or(0.0, |whole| whole.relevance) {
                rows.retain(|other| other.row != page.row);
                insert(&mut rows, Scored { relevance, ..page }, limit);
            }
        }
        Ok(rows)
    }

    fn best_rows(&self) -> Result<Best> {
        let bounds = self.ranking.candidates().map(|(row, score)| Candidate { score, age: None, row });
        if let Some(best) = self.read_best(bounds.collect())? {
            return Ok(best);
        }
        // Among so many, the best are found sooner in memory. And no order of rowids may choose them.
        let directory = self.corpus.directory(&self.store.connection, &self.store.shape, None)?;
        let relevances = self.ranking.relevances(&directory, self.scope.average_length);
        let rows =
            relevances.into_iter().zip(&directory.rows).zip(&directory.entries).filter(|((score, _), _)| *score > 0.0);
        let exact = rows.map(|((score, &row), entry)| Candidate { score, age: Some(&entry.age), row });
        Ok(self.read_best(exact.collect())?.unwrap_or_default())
    }

    /// A candidate's score is at least its relevance. `None` if too many without an age have to be read.
    fn read_best(&self, candidates: Vec<Candidate<'_>>) -> Result<Option<Best>> {
        let (limit, mut sieve) = (self.limit.unwrap_or(usize::MAX), Sieve::new(self.store, self.selection, candidates));
        let (mut best, mut seen) = (Best::default(), 0_usize);
        while let Some(Candidate { score, age, row }) = sieve.next_candidate() {
            let beats =
                |last: &Scored| age.map_or(last.relevance > score, |age| (last.relevance, &last.age) >= (score, age));
            if limit.checked_sub(1).is_none_or(|last| best.rows.get(last).is_some_and(beats)) {
                break;
            } else if age.is_none() && seen >= limit.saturating_add(MOST_TIES) {
                return Ok(None);
            } else if self.ranking.is_noise(row) {
                continue;
            }
            let Some(facts) = sieve.read(row)? else { continue };
            let factor = if facts.is_retired { RETIRED } else { 1.0 };
            let scored = |relevance: f32| Scored { relevance: relevance * factor, age: facts.age, row };
            let whole = self.ranking.relevance(row, facts.length / self.scope.average_length, facts.importance);
            insert(&mut best.rows, scored(whole), limit);
            if facts.length > LONG_TEXT_BYTES as f32 {
                let at_best = self.ranking.section_relevance(row, u64::MAX, facts.importance);
                if at_best > whole {
                    insert(&mut best.pages, scored(at_best), limit.saturating_add(MOST_PAGES));
                }
            }
            seen += 1;
        }
        Ok(Some(best))
    }
}

/// Says that a store could have a model, if its words found little.
pub(super) fn suggest_model(found: &[Found]) -> Option<Finding> {
    let message = "the words of the query found little, and this store has no model to search by meaning";
    found.first().is_none_or(|best| best.score < LITTLE).then(|| Finding::new(Reason::NoModel, message))
}
