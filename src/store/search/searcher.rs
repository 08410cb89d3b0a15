//! Many searches of one store, from any thread.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;

use super::index::Index;
use super::survey::Survey;
use super::{Hit, Selection, Store};
use crate::error::At;
use crate::store::open_reader;
use crate::store::shape::Shape;
use crate::{Control, Result};

/// Searches a store as [`search`](crate::search()) does, and keeps its connections and what it has read
/// until the store changes. Each search sees all that was committed before it, by any program.
pub struct Searcher {
    path: PathBuf,
    idle: Mutex<Vec<Reader>>,
    watch: Mutex<Option<Watch>>,
}

struct Reader {
    store: Store,
    /// The state of the store that its temporary tables were made for.
    version: Option<i64>,
}

/// SQLite's data versions can be compared only on one connection.
struct Watch {
    connection: Connection,
    latest: Option<(i64, Arc<Survey>, Shape)>,
}

fn data_version(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("PRAGMA data_version")?.query_one([], |row| row.get(0))
}

impl Searcher {
    /// A searcher of the store at `db`, which need not exist before the first search.
    pub fn new(db: impl AsRef<Path>) -> Self {
        Self { path: db.as_ref().to_owned(), idle: Mutex::default(), watch: Mutex::default() }
    }

    /// The live memories that best answer `query`.
    pub fn search(&self, query: &str, selection: &Selection) -> Result<Vec<Hit>> {
        let idle = self.idle.lock().pop();
        let mut reader = idle.map_or_else(|| self.open(), Ok)?;
        let survey = self.begin(&mut reader)?;
        let matches = reader.store.search_with(&survey, query, selection)?;
        reader.store.connection.execute_batch("COMMIT").at(&self.path)?;
        self.idle.lock().push(reader);
        Ok(matches.hits(selection.max_chars))
    }

    fn open(&self) -> Result<Reader> {
        let store = Store::open(&self.path, &Control::default())?;
        store.connection.set_prepared_statement_cache_capacity(64);
        store.connection.execute_batch("COMMIT").at(&self.path)?;
        Ok(Reader { store, version: None })
    }

    /// Starts a read transaction, and returns the survey of the state that it sees.
    fn begin(&self, Reader { store, version: prepared_for }: &mut Reader) -> Result<Arc<Survey>> {
        let (path, mut watch) = (&self.path, self.watch.lock());
        let Watch { connection, latest } = match &mut *watch {
            Some(watch) => watch,
            none => none.insert(Watch { connection: open_reader(path, &Control::default())?, latest: None }),
        };
        let before = data_version(connection).at(path)?;
        store.connection.execute_batch("BEGIN").and_then(|()| data_version(&store.connection)).at(path)?;
        // With a commit in between, there is no telling which state the transaction sees.
        let version = Some(before).filter(|_| data_version(connection).is_ok_and(|after| after == before));

        let survey = match latest.as_ref().filter(|(known, ..)| Some(*known) == version) {
            Some((_, survey, _)) if *prepared_for == version => return Ok(survey.clone()),
            Some((_, survey, shape)) => {
                store.shape = shape.clone();
                survey.clone()
            }
            None => {
                store.shape = Shape::reread(&store.connection, path)?;
                let survey = Arc::new(Survey::take(&store.connection, &store.shape).at(path)?);
                *latest = version.map(|version| (version, survey.clone(), store.shape.clone()));
                survey
            }
        };
        drop(watch);
        Index::new(&store.connection, survey.is_index_complete).prepare().at(path)?;
        *prepared_for = version;
        Ok(survey)
    }
}
