//! Search: takes candidates from the terms of a question, and reads rows until the best are known.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::types::Value as Sql;
use rusqlite::{OptionalExtension, params_from_iter};

use super::corpus::{self, Corpus};
use super::hit::{Hit, Matches};
use super::index::Index;
use super::lookup::{self, Lookup};
use super::rank::Ranking;
use crate::format::Field;
use crate::format::typed::Standing;
use crate::store::{Selection, Store};
use crate::{At, Control, Reason, Result};

/// How many rows beyond the limit are read when the question's terms do not tell them apart.
const MOST_TIES: usize = 1000;
/// The factor on the relevance of a typed record that is superseded or deprecated.
const RETIRED: f32 = 0.6;
/// After this many candidates outside the selection, it is quicker to read which rows are inside.
const MOST_MISSES: usize = 4000;

/// A candidate whose row has been read.
struct Scored {
    relevance: f32,
    created_at: String,
    id: String,
    row: i64,
}

impl Store {
    /// The live memories that answer `query`.
    pub(crate) fn search(&self, query: &str, selection: &Selection) -> Result<Matches> {
        self.search_with(&self.corpus()?, query, selection)
    }

    /// The same for a store that is searched just once. Another core reads the identifiers meanwhile.
    fn search_once(self, query: &str, selection: &Selection, control: &Control) -> Result<Matches> {
        let (store, mut helpers) = self.with_helpers(control)?;
        let corpus = &store.corpus()?;
        std::thread::scope(|scope| {
            if let Some(helper) = helpers.pop() {
                // What the helper leaves unread, for whatever reason, the search reads itself.
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || corpus.read_ahead(&helper));
            }
            store.search_with(corpus, query, selection)
        })
    }

    fn corpus(&self) -> Result<Corpus> {
        let corpus = Corpus::read(&self.connection, &self.shape).at(&self.path)?;
        Index::new(&self.connection, corpus.is_index_complete).prepare().at(&self.path).map(|()| corpus)
    }

    pub(super) fn search_with(&self, corpus: &Corpus, query: &str, selection: &Selection) -> Result<Matches> {
        selection.check()?;
        let question = &lookup::question(&self.connection, corpus, query).at(&self.path)?;
        let lookup = Lookup { connection: &self.connection, corpus, question };
        let (ranking, matchers) = lookup.weigh().at(&self.path)?;
        let mut memories = Vec::new();
        for Scored { row, relevance, .. } in self.best_rows(&ranking, corpus, selection).at(&self.path)? {
            let found = self.memories(&self.shape.select("WHERE rowid = ?"), vec![row.into()])?;
            memories.extend(found.into_iter().map(|memory| (memory, ranking.score(relevance))));
        }
        Ok(Matches { memories, matchers })
    }

    fn best_rows(&self, ranking: &Ranking, corpus: &Corpus, selection: &Selection) -> rusqlite::Result<Vec<Scored>> {
        let limit = selection.limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
        let (filter, mut params) = self.filter(selection);
        let (length, live) = (corpus::length_sql(&self.shape), self.live());
        let [importance, created_at] = [Field::Importance, Field::CreatedAt].map(|field| self.shape.sql(field));
        let columns =
            format!("{length}, cast(coalesce({importance}, 0.5) AS REAL), {created_at}, id, {}", self.typed_metadata());
        let from = format!("FROM memories WHERE {filter} AND {live}");
        let mut read =
            self.connection.prepare_cached(&format!("SELECT {columns} {from} AND {length} > 0 AND rowid = ?"))?;

        let (mut best, mut seen, mut misses) = (Vec::<Scored>::new(), 0_usize, 0);
        let mut selected: Option<HashSet<i64>> = None;
        for (row, upper_bound) in ranking.candidates() {
            let last = limit.checked_sub(1).and_then(|last| best.get(last));
            if seen >= limit.saturating_add(MOST_TIES) || last.is_some_and(|last| last.relevance > upper_bound) {
                break;
            }
            if selected.as_ref().is_some_and(|rows| !rows.contains(&row)) || ranking.is_noise(row) {
                continue;
            }
            params.push(Sql::Integer(row));
            let scored = read.query_one(params_from_iter(&params), |found| {
                let text = |column| found.get_ref(column).map(|cell| cell.as_str().unwrap_or_default().to_owned());
                let length = found.get::<_, f32>(0)? / corpus.average_length;
                let (id, metadata) = (text(3)?, text(4)?);
                let standing = if metadata.is_empty() { None } else { Standing::of(&id, &metadata) };
                let share = if standing.is_some_and(|standing| standing.status.is_retired()) { RETIRED } else { 1.0 };
                let relevance = share * ranking.relevance(row, length, found.get(1)?);
                Ok(Scored { relevance, created_at: text(2)?, id, row })
            });
            params.pop();
            if let Some(scored) = scored.optional()? {
                let is_before = |other: &Scored| {
                    (other.relevance, &other.created_at, &scored.id) > (scored.relevance, &scored.created_at, &other.id)
                };
                best.insert(best.partition_point(is_before), scored);
                best.truncate(limit);
                seen += 1;
                continue;
            }
            misses += 1;
            if misses == MOST_MISSES {
                let mut all = self.connection.prepare(&format!("SELECT rowid {from}"))?;
                selected = Some(all.query_map(params_from_iter(&params), |row| row.get(0))?.collect::<Result<_, _>>()?);
            }
        }
        Ok(best)
    }
}

/// The live memories that best answer `query`, which is only ever text. For many searches, see
/// [`Searcher`](super::searcher::Searcher).
pub fn search(db: impl AsRef<Path>, query: &str, selection: &Selection, control: &Control) -> Result<Vec<Hit>> {
    let db = db.as_ref();
    let matches = match Store::reading(db, control, |store| store.search_once(query, selection, control)) {
        Err(error) if error.reason() == Reason::CorruptStore => {
            Store::reading(db, control, |store| store.without_indexes()?.search(query, selection))
        }
        found => found,
    };
    Ok(matches?.hits(selection.max_chars))
}
