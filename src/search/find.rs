//! Search: nominates rows from the terms of a question, and reads as many as it takes to know the best.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::types::Value as Sql;
use rusqlite::{OptionalExtension, params_from_iter};
use serde::Serialize;

use super::index::Index;
use super::lookup::{self, Lookup};
use super::passage::Cue;
use super::rank::Ranking;
use super::survey::{self, Survey};
use crate::Reason;
use crate::error::At;
use crate::format::record::Field;
use crate::format::typed::Standing;
use crate::store::Store;
use crate::store::query::{Memory, Selection, okf_lapse};
use crate::{Control, Result};

/// How many rows beyond the limit are read when the question's terms do not tell them apart.
const MOST_RIVALS: usize = 1000;
/// What is left of the relevance of a typed record that is superseded or deprecated.
const RETIRED: f32 = 0.6;
/// After this many nominees outside the selection, it is quicker to read which rows are inside.
const MOST_MISSES: usize = 4000;

/// A search result, in the shape of a chat message.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Hit {
    /// Always `system`.
    pub role: String,
    /// The memory's text, or the summary of a file.
    pub content: String,
    /// The memory's id.
    pub memory_id: String,
    /// The memory's identifier.
    pub identifier: String,
    /// Whose memory it is. HotMem 0.2.6 does not say.
    #[serde(default)]
    pub namespace: String,
    /// Relevance from 0 to 1. A memory that has each word of the query once scores about 0.8.
    pub score: f64,
    /// When the memory was made.
    pub created_at: String,
    /// The kind of a typed record, and whether it holds. If not, `content` starts by saying so.
    #[serde(flatten)]
    pub standing: Option<Standing>,
}

/// The memories that answer a question, best first, each with its score.
pub(crate) struct Matches {
    pub(crate) memories: Vec<(Memory, f64)>,
    pub(crate) cues: Vec<Cue>,
}

impl Matches {
    /// The hits, cut where their text together reaches `max_chars`.
    pub(crate) fn hits(self, max_chars: Option<u64>) -> Vec<Hit> {
        let mut room = max_chars.and_then(|most| usize::try_from(most).ok()).unwrap_or(usize::MAX);
        let hit = |(memory, score): (Memory, f64)| {
            let standing = Standing::of(&memory.id, memory.metadata.get());
            let lapse = okf_lapse(memory.metadata.get());
            let mut content = if memory.fact_text.is_empty() { memory.fact_summary } else { memory.fact_text };
            // Many clients show a model nothing but the content.
            if let Some(standing) = standing.filter(|standing| !standing.current) {
                content.insert_str(0, &format!("[{} {}] ", standing.word(), standing.kind));
            } else if let Some(lapse) = lapse {
                content.insert_str(0, &format!("[{lapse} page] "));
            }
            content.truncate(content.char_indices().nth(room).map_or(content.len(), |(end, _)| end));
            let had_room = room > 0;
            room -= content.chars().count();
            let Memory { id: memory_id, identifier, namespace, created_at, .. } = memory;
            had_room.then(|| Hit {
                role: "system".into(),
                content,
                memory_id,
                identifier,
                namespace,
                score,
                created_at,
                standing,
            })
        };
        self.memories.into_iter().map_while(hit).collect()
    }
}

/// A row that has been read, in the order of its rank.
struct Rival {
    relevance: f32,
    created_at: String,
    id: String,
    row: i64,
}

impl Store {
    /// The live memories that answer `query`.
    pub(crate) fn search(&self, query: &str, selection: &Selection) -> Result<Matches> {
        self.search_with(&self.survey()?, query, selection)
    }

    /// The same for a store that is searched just once. Another core reads the identifiers meanwhile.
    pub(crate) fn search_once(self, query: &str, selection: &Selection, control: &Control) -> Result<Matches> {
        let (store, mut helpers) = self.with_helpers(control)?;
        let survey = &store.survey()?;
        std::thread::scope(|scope| {
            if let Some(helper) = helpers.pop() {
                // What the helper leaves unread, for whatever reason, the search reads itself.
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || survey.read_ahead(&helper));
            }
            store.search_with(survey, query, selection)
        })
    }

    fn survey(&self) -> Result<Survey> {
        let survey = Survey::take(&self.connection, &self.shape).at(&self.path)?;
        Index::new(&self.connection, survey.is_index_complete).prepare().at(&self.path).map(|()| survey)
    }

    pub(super) fn search_with(&self, survey: &Survey, query: &str, selection: &Selection) -> Result<Matches> {
        selection.check()?;
        let question = &lookup::question(&self.connection, survey, query).at(&self.path)?;
        let lookup = Lookup { connection: &self.connection, survey, question };
        let (ranking, cues) = lookup.weigh().at(&self.path)?;
        let mut memories = Vec::new();
        for Rival { row, relevance, .. } in self.best_rows(&ranking, survey, selection).at(&self.path)? {
            let found = self.memories(&self.shape.select("WHERE rowid = ?"), vec![row.into()])?;
            memories.extend(found.into_iter().map(|memory| (memory, ranking.score(relevance))));
        }
        Ok(Matches { memories, cues })
    }

    fn best_rows(&self, ranking: &Ranking, survey: &Survey, selection: &Selection) -> rusqlite::Result<Vec<Rival>> {
        let limit = selection.limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX);
        let (filter, mut params) = self.filter(selection);
        let (length, live) = (survey::length_sql(&self.shape), self.live());
        let [importance, created_at] = [Field::Importance, Field::CreatedAt].map(|field| self.shape.sql(field));
        let columns =
            format!("{length}, cast(coalesce({importance}, 0.5) AS REAL), {created_at}, id, {}", self.typed_metadata());
        let from = format!("FROM memories WHERE {filter} AND {live}");
        let mut read =
            self.connection.prepare_cached(&format!("SELECT {columns} {from} AND {length} > 0 AND rowid = ?"))?;

        let (mut best, mut seen, mut misses) = (Vec::<Rival>::new(), 0_usize, 0);
        let mut selected: Option<HashSet<i64>> = None;
        for (row, most) in ranking.nominees() {
            let last = limit.checked_sub(1).and_then(|last| best.get(last));
            if seen >= limit.saturating_add(MOST_RIVALS) || last.is_some_and(|last| last.relevance > most) {
                break;
            }
            if selected.as_ref().is_some_and(|rows| !rows.contains(&row)) || ranking.is_noise(row) {
                continue;
            }
            params.push(Sql::Integer(row));
            let rival = read.query_one(params_from_iter(&params), |found| {
                let text = |column| found.get_ref(column).map(|cell| cell.as_str().unwrap_or_default().to_owned());
                let length = found.get::<_, f32>(0)? / survey.average_length;
                let (id, metadata) = (text(3)?, text(4)?);
                let standing = (!metadata.is_empty()).then(|| Standing::of(&id, &metadata)).flatten();
                let share = if standing.is_some_and(|standing| standing.status.is_retired()) { RETIRED } else { 1.0 };
                let relevance = share * ranking.relevance(row, length, found.get(1)?);
                Ok(Rival { relevance, created_at: text(2)?, id, row })
            });
            params.pop();
            if let Some(rival) = rival.optional()? {
                let is_before = |other: &Rival| {
                    (other.relevance, &other.created_at, &rival.id) > (rival.relevance, &rival.created_at, &other.id)
                };
                best.insert(best.partition_point(is_before), rival);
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
