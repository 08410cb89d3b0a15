//! Many searches of one store, from any thread.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;

use super::corpus::Corpus;
use super::hit::{Hit, SearchReport};
use super::index::Index;
use crate::platform::FileId;
use crate::store::connection::open_watched;
use crate::store::guest::{Unlocked, kept_changing};
use crate::store::shape::Shape;
use crate::store::sql::data_version;
use crate::store::{Selection, Store, sql};
use crate::{At, Control, Result};

/// Searches a store as [`search`](super::find::search()) does, and keeps its connections and what it has read
/// until the store changes. Each search sees all that was committed before it, by any program.
pub struct Searcher {
    path: PathBuf,
    watch: Mutex<Option<Watch>>,
}

/// An open store file. It is replaced when the path comes to name another file.
struct Watch {
    file: FileId,
    /// SQLite's data versions can be compared only on one connection.
    connection: Connection,
    unlocked: Option<Unlocked>,
    idle: Arc<Mutex<Vec<Reader>>>,
    latest: Option<State>,
}

struct Reader {
    store: Store,
    /// The shape of the store that its temporary tables were made for.
    prepared_for: Option<Arc<Shape>>,
}

#[derive(Clone)]
struct State {
    version: i64,
    shape: Arc<Shape>,
    corpus: Arc<Corpus>,
    /// Whether rows were added after `corpus` was read, and nothing else that it depends on has changed.
    has_grown: bool,
}

impl Searcher {
    /// A searcher of the store at `db`, which need not exist before the first search.
    pub fn new(db: impl AsRef<Path>) -> Self {
        Self { path: db.as_ref().to_owned(), watch: Mutex::default() }
    }

    /// The live memories that best answer `query`.
    pub fn search(&self, query: &str, selection: &Selection) -> Result<Vec<Hit>> {
        Ok(self.find(query, selection)?.hits)
    }

    /// The same, with what there is to know about the hits.
    pub fn find(&self, query: &str, selection: &Selection) -> Result<SearchReport> {
        const ATTEMPTS: usize = 3;
        for _ in 0..ATTEMPTS {
            let mut unlocked = None;
            let hits = self.attempt(query, selection, &mut unlocked);
            if unlocked.is_none_or(|unlocked| unlocked.is_newest()) {
                return hits;
            }
            self.close();
        }
        Err(kept_changing(&self.path))
    }

    /// Closes the store until the next search.
    pub(crate) fn close(&self) {
        *self.watch.lock() = None;
    }

    /// Sets `unlocked` if the store is read without locks.
    fn attempt(&self, query: &str, selection: &Selection, unlocked: &mut Option<Unlocked>) -> Result<SearchReport> {
        let (path, mut guard) = (&self.path, self.watch.lock());
        let file = FileId::at(path).at(path);
        let watch = match guard.take().filter(|watch| file.as_ref().is_ok_and(|file| *file == watch.file)) {
            Some(watch) => guard.insert(watch),
            None => {
                let (connection, unlocked) = open_watched(path, &Control::default())?;
                guard.insert(Watch { connection, unlocked, file: file?, idle: Arc::default(), latest: None })
            }
        };
        unlocked.clone_from(&watch.unlocked);
        let idle = watch.idle.clone();
        let waiting = idle.lock().pop();
        let mut reader = waiting.map_or_else(|| Reader::open(path), Ok)?;
        let State { shape, corpus, .. } = watch.begin(&reader.store)?;
        drop(guard);

        if !reader.prepared_for.as_ref().is_some_and(|known| Arc::ptr_eq(known, &shape)) {
            Index::new(&reader.store.connection, corpus.is_index_complete).prepare().at(path)?;
            (reader.store.shape, reader.prepared_for) = (Shape::clone(&shape), Some(shape));
        }
        let matches = reader.store.search_with(&corpus, query, selection)?;
        reader.store.run("COMMIT")?;
        idle.lock().push(reader);
        Ok(matches.report(selection.max_chars))
    }

    /// Runs `commit`, which ends a transaction of `writer` that changed no row's text or identifier and
    /// removed none. What has been read then stays good.
    pub(crate) fn across_additions(
        &self,
        writer: &Connection,
        commit: impl FnOnce() -> rusqlite::Result<()>,
    ) -> rusqlite::Result<()> {
        let mut watch = self.watch.lock();
        let Some(Watch { connection, latest: Some(state), .. }) = &mut *watch else { return commit() };
        let (before, writers) = (data_version(connection)?, data_version(writer)?);
        commit()?;
        // The writer's own version moves only if another program has committed since.
        if let (Ok(after), Ok(true)) = (data_version(connection), data_version(writer).map(|now| now == writers))
            && state.version == before
            && state.corpus.is_index_complete
        {
            (state.version, state.has_grown) = (after, true);
        }
        Ok(())
    }
}

impl Reader {
    fn open(path: &Path) -> Result<Self> {
        let store = Store::open(path, &Control::default())?;
        store.connection.set_prepared_statement_cache_capacity(64);
        store.run("COMMIT").map(|()| Self { store, prepared_for: None })
    }
}

impl Store {
    fn run(&self, statement: &str) -> Result<()> {
        sql::run(&self.connection, statement).at(&self.path)
    }
}

impl Watch {
    /// Starts a read transaction, and returns the state that it sees.
    fn begin(&mut self, store: &Store) -> Result<State> {
        let (connection, path) = (&store.connection, &store.path);
        let version = data_version(&self.connection).at(path)?;
        store.run("BEGIN")?;
        data_version(connection).at(path)?;
        // With a commit in between, there is no telling which state the transaction sees.
        let is_certain = data_version(&self.connection).at(path)? == version;

        let (shape, corpus) = match self.latest.take().filter(|state| is_certain && state.version == version) {
            Some(State { shape, corpus, has_grown: false, .. }) => (shape, corpus),
            Some(State { shape, corpus, .. }) => {
                let extended = corpus.extended(connection, &shape).at(path)?;
                (shape, extended.into())
            }
            None => {
                let shape = Shape::reread(connection, path)?;
                let corpus = Corpus::read(connection, &shape).at(path)?;
                (shape.into(), corpus.into())
            }
        };
        let state = State { version, shape, corpus, has_grown: false };
        self.latest = is_certain.then(|| state.clone());
        Ok(state)
    }
}
