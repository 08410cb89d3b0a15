//! One search: by meaning and words if the store has a model on this machine, and else by words.

use std::ops::Range;
use std::path::Path;
use std::thread;

use super::by_meaning::Models;
use super::by_words::suggest_model;
use super::corpus::Corpus;
use super::hit::{Hit, Matches, SearchReport};
use super::index::Index;
use super::lookup::{self, Lookup};
use super::part::Part;
use super::passage::{Sense, TermMatcher};
use super::rank::Ranking;
use super::scope::Scope;
use crate::models::Space;
use crate::store::{Memory, Reranker, Selection, Store};
use crate::{At, Control, Finding, Findings, Reason, Result};

/// A question whose words have been looked up.
pub(super) struct Search<'a> {
    pub(super) store: &'a Store,
    pub(super) corpus: &'a Corpus,
    pub(super) scope: &'a Scope,
    pub(super) selection: &'a Selection,
    pub(super) query: &'a str,
    pub(super) ranking: Ranking,
    pub(super) matchers: Vec<TermMatcher>,
    /// How many hits the next stage needs.
    pub(super) limit: Option<usize>,
}

/// A memory that answers.
pub(super) struct Found {
    pub(super) row: i64,
    pub(super) memory: Memory,
    pub(super) score: f64,
    /// The part of its text that does, if a model has chosen one.
    pub(super) passage: Option<Range<usize>>,
}

impl Search<'_> {
    pub(super) fn memory(&self, row: i64) -> Result<Option<Memory>> {
        Ok(self.store.memories(&self.store.shape.select("WHERE rowid = ?"), vec![row.into()])?.pop())
    }
}

impl Store {
    /// The live memories that answer `query`.
    pub(crate) fn search(&self, query: &str, selection: &Selection) -> Result<Matches> {
        self.search_with(&self.corpus()?, query, selection)
    }

    /// The same for a store that is searched just once. Other cores read what it needs meanwhile.
    fn search_once(self, query: &str, selection: &Selection, control: &Control) -> Result<Matches> {
        let (store, mut helpers) = self.with_helpers(control)?;
        let (corpus, shape) = (&store.corpus()?, &store.shape);
        let model = corpus.model.as_ref().filter(|_| store.allows_models);
        let models = || Models::open(model?, selection.reranker).ok();
        // What a helper leaves undone, for whatever reason, the search does itself.
        thread::scope(|scope| {
            if let Some(helper) = helpers.pop() {
                let space = model.and_then(|model| Space::of_installed(&model.name));
                let read = move || corpus.read_ahead(&helper, shape, space.as_ref());
                let _ = thread::Builder::new().spawn_scoped(scope, read);
            }
            if model.is_some() {
                let _ = thread::Builder::new().spawn_scoped(scope, || models().map(|models| models.cross_encoder()));
            }
            store.search_with(corpus, query, selection)
        })
    }

    /// What the searches of this state of the store share.
    pub(crate) fn corpus(&self) -> Result<Corpus> {
        let corpus = Corpus::read(&self.connection, &self.shape).at(&self.path)?;
        Index::new(&self.connection, corpus.is_index_complete).prepare().at(&self.path).map(|()| corpus)
    }

    pub(crate) fn search_with(&self, corpus: &Corpus, query: &str, selection: &Selection) -> Result<Matches> {
        selection.check()?;
        let (connection, path, mut warnings) = (&self.connection, &self.path, Findings::default());
        let meaning = self.meaning(corpus, query, selection, &mut warnings);
        let scope = &if selection.namespaces.is_empty() {
            Scope::whole(corpus)
        } else {
            let space = meaning.as_ref().map(|(sense, _)| sense.model.space());
            let directory = corpus.directory(connection, &self.shape, space.as_ref());
            Scope::of_namespaces(corpus, &*directory.at(path)?, &selection.namespaces)
        };
        let own_index = corpus.part.as_ref().map(Part::index);
        let index = Index::new(connection, corpus.is_index_complete).or_own(own_index.as_deref()).within(scope);
        let question = &lookup::question(index, scope, query).at(path)?;
        let lookup = Lookup { connection, index, corpus, scope, question };
        let (ranking, matchers) = lookup.weigh().at(path)?;

        let wanted = selection.limit.map(|limit| usize::try_from(limit).unwrap_or(usize::MAX));
        let pool = if let Reranker::Mmr { pool, .. } = selection.reranker { pool } else { 0 };
        let limit = wanted.map(|wanted| wanted.max(pool));
        let search = Search { store: self, corpus, scope, selection, query, ranking, matchers, limit };
        let mut found = match &meaning {
            Some((sense, models)) => {
                let tokens = lookup.tokens(query, &search.ranking.postings(), &sense.model).at(path)?;
                search.by_meaning(sense, models, &tokens, &mut warnings)?
            }
            None => search.by_words()?,
        };
        if corpus.model.is_none() && scope.row_count > 0 {
            warnings.extend(suggest_model(&found));
        }
        if let Reranker::Mmr { lambda, pool } = selection.reranker {
            found = self.vary(found, lambda, pool)?;
            found.truncate(wanted.unwrap_or(usize::MAX));
        }
        let (memories, passages) = found.into_iter().map(|found| ((found.memory, found.score), found.passage)).unzip();
        Ok(Matches { memories, passages, matchers: search.matchers, sense: meaning.map(|(sense, _)| sense), warnings })
    }

    /// What the query means, if the store has a model. One that cannot be run leaves the search to the words.
    fn meaning(
        &self,
        corpus: &Corpus,
        query: &str,
        selection: &Selection,
        warnings: &mut Findings,
    ) -> Option<(Sense, Models)> {
        let of_store = corpus.model.as_ref().filter(|_| self.allows_models && query.contains(char::is_alphanumeric))?;
        let embed = |models: Models| {
            Ok((Sense { question: models.model.embed_query(query)?, model: models.model.clone() }, models))
        };
        let warn = |error: &crate::Error| {
            warnings.push(Finding::new(error.reason(), format!("only words were searched: {error}")))
        };
        Models::open(of_store, selection.reranker).and_then(embed).inspect_err(warn).ok()
    }
}

/// The live memories that best answer `query`, which is only ever text. For many searches, see
/// [`Searcher`](super::searcher::Searcher).
pub fn search(db: impl AsRef<Path>, query: &str, selection: &Selection, control: &Control) -> Result<Vec<Hit>> {
    Ok(find(db, query, selection, control)?.hits)
}

/// [`search`](crate::search()), with what there is to know about the hits.
pub fn find(db: impl AsRef<Path>, query: &str, selection: &Selection, control: &Control) -> Result<SearchReport> {
    let db = db.as_ref();
    let matches = match Store::reading(db, control, |store| store.search_once(query, selection, control)) {
        Err(error) if error.reason() == Reason::CorruptStore => {
            Store::reading(db, control, |store| store.without_indexes()?.search(query, selection))
        }
        found => found,
    };
    Ok(matches?.report(selection))
}
