//! Many searches of one store, from any thread.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use rusqlite::Connection;

use super::corpus::Corpus;
use super::hit::{Hit, SearchReport};
use super::index::Index;
use super::kept::{Kept, Known, Slot};
use crate::platform::FileId;
use crate::store::connection::open_watched;
use crate::store::guest::{Unlocked, kept_changing};
use crate::store::shape::Shape;
use crate::store::sql::data_version;
use crate::store::{Selection, Store, Touched, sql};
use crate::{At, Control, Result};

/// Searches a store as [`search`](super::find::search()) does, and keeps its connections and what it has read
/// until another program changes the store. Each search sees all that was committed before it, by any program.
pub struct Searcher {
    path: PathBuf,
    watch: Mutex<Option<Watch>>,
    /// Signalled when a commit of its own writer has been noted.
    noted: Condvar,
}

/// An open store file. It is replaced when the path comes to name another file.
struct Watch {
    file: FileId,
    /// SQLite's data versions can be compared only on one connection.
    connection: Connection,
    unlocked: Option<Unlocked>,
    idle: Arc<Mutex<Vec<Reader>>>,
    /// The data version and the shape of the state that `kept` is for.
    latest: Option<(i64, Arc<Shape>)>,
    kept: Kept,
    /// Whether its own writer is making the next state out of that one.
    is_committing: bool,
}

struct Reader {
    store: Store,
    /// The pool that it goes back to.
    idle: Weak<Mutex<Vec<Reader>>>,
    /// The shape of the store that its temporary tables were made for, and whether the store's index was complete.
    prepared_for: Option<(Arc<Shape>, bool)>,
}

impl Searcher {
    /// A searcher of the store at `db`, which need not exist before the first search.
    pub fn new(db: impl AsRef<Path>) -> Self {
        Self { path: db.as_ref().to_owned(), watch: Mutex::default(), noted: Condvar::new() }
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
        let mut namespaces = selection.namespaces.clone();
        namespaces.sort();
        loop {
            let (mut reader, slot) = self.reader(&namespaces, unlocked)?;
            let mut known = slot.lock();
            let (shape, corpus) = self.begin(&mut reader, &namespaces, &slot, &mut known)?;
            let Some(corpus) = corpus else {
                reader.finish()?;
                namespaces.clear();
                continue;
            };
            // Searches of the whole store run side by side.
            let _only_search = corpus.part.is_some().then_some(known);
            reader.prepare(shape, corpus.is_index_complete)?;
            let matches = reader.store.search_with(&corpus, query, selection)?;
            return reader.finish().map(|()| matches.report(selection));
        }
    }

    fn reader(&self, namespaces: &[String], unlocked: &mut Option<Unlocked>) -> Result<(Reader, Slot)> {
        let (path, mut guard) = (&self.path, self.watch.lock());
        let file = FileId::at(path).at(path);
        let watch = match guard.take().filter(|watch| file.as_ref().is_ok_and(|file| *file == watch.file)) {
            Some(watch) => guard.insert(watch),
            None => {
                let ((connection, unlocked), (idle, kept)) =
                    (open_watched(path, &Control::default())?, Default::default());
                guard.insert(Watch {
                    connection,
                    unlocked,
                    file: file?,
                    idle,
                    latest: None,
                    kept,
                    is_committing: false,
                })
            }
        };
        unlocked.clone_from(&watch.unlocked);
        let waiting = watch.idle.lock().pop();
        Ok((waiting.map_or_else(|| Reader::open(path, &watch.idle), Ok)?, watch.kept.slot(namespaces)))
    }

    /// Starts a read transaction, and brings `known` to the state that it sees. The corpus is `None` if the namespaces
    /// have none of their own.
    fn begin(
        &self,
        reader: &mut Reader,
        namespaces: &[String],
        slot: &Slot,
        known: &mut Known,
    ) -> Result<(Arc<Shape>, Option<Arc<Corpus>>)> {
        // If anything fails, the slot is left empty.
        let before = std::mem::take(known);
        // A stand-in for the store's index cannot follow a write.
        let follows_writes = !matches!(&before, Known::Corpus(corpus) if !corpus.is_index_complete);
        let (shape, touched) = self.enter(reader, namespaces, slot, follows_writes)?;
        if reader.prepared_for.as_ref().is_none_or(|(own, _)| !Arc::ptr_eq(own, &shape)) {
            (reader.store.shape, reader.prepared_for) = (Shape::clone(&shape), None);
        }
        let (store, path) = (&reader.store, &self.path);
        *known = match (before, touched) {
            (Known::NoPart(until), Some(_)) if Instant::now() < until => Known::NoPart(until),
            (Known::Corpus(corpus), Some(touched)) if touched.is_empty() => Known::Corpus(corpus),
            (Known::Corpus(corpus), Some(touched)) if !corpus.is_worn() => {
                Known::Corpus(corpus.renewed(store, &touched).at(path)?.into())
            }
            _ if namespaces.is_empty() => Known::Corpus(Corpus::read(&store.connection, &shape).at(path)?.into()),
            _ => {
                let part = Corpus::read_part(store, namespaces).at(path)?;
                let rows = part.as_ref().map_or(0, |part| part.row_count as usize);
                self.watch.lock().iter_mut().for_each(|watch| watch.kept.make_room(namespaces, rows));
                part.map_or(Known::NoPart(Instant::now() + Duration::from_secs(5)), |part| Known::Corpus(part.into()))
            }
        };
        Ok((shape, if let Known::Corpus(corpus) = known { Some(corpus.clone()) } else { None }))
    }

    /// Starts the transaction. Returns its shape, and what was written since `slot` was last used, if that is known.
    fn enter(
        &self,
        reader: &Reader,
        namespaces: &[String],
        slot: &Slot,
        follows_writes: bool,
    ) -> Result<(Arc<Shape>, Option<Vec<Touched>>)> {
        let (store, path, mut guard) = (&reader.store, &self.path, self.watch.lock());
        let reread = || Shape::reread(&store.connection, path).map(Arc::new);
        loop {
            store.run("BEGIN")?;
            // The store may have been replaced since the reader was taken.
            let Some(watch) = guard.as_mut().filter(|watch| Arc::as_ptr(&watch.idle) == reader.idle.as_ptr()) else {
                return Ok((reread()?, None));
            };
            let version = data_version(&watch.connection).at(path)?;
            data_version(&store.connection).at(path)?;
            // With a commit in between, there is no telling which state the transaction sees.
            let is_certain = data_version(&watch.connection).at(path)? == version;
            match watch.latest.clone().filter(|(known, _)| is_certain && *known == version) {
                Some((_, shape)) => {
                    let touched = watch.kept.take_touched(namespaces, slot);
                    if follows_writes || touched.as_ref().is_some_and(Vec::is_empty) {
                        return Ok((shape, touched));
                    }
                }
                None if watch.is_committing => {
                    store.run("COMMIT")?;
                    // The commit can be seen already, so its writer only has to get the lock.
                    self.noted.wait(&mut guard);
                    continue;
                }
                None => {}
            }
            let shape = reread()?;
            (watch.latest, watch.kept) = (is_certain.then(|| (version, shape.clone())), Kept::default());
            watch.kept.take_touched(namespaces, slot);
            return Ok((shape, None));
        }
    }

    /// Runs `commit`, which makes a new state of the store through `writer`, and in it has changed only the `touched` rows.
    /// What has been read of the others then stays good. Searches go on meanwhile, however long the disk takes.
    pub(crate) fn across<T, E>(
        &self,
        writer: &Connection,
        touched: &[Touched],
        commit: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let writers = data_version(writer).ok();
        if let Some(watch) = &mut *self.watch.lock() {
            let known = watch.latest.as_ref().map(|(version, _)| *version);
            watch.is_committing = known.is_some() && known == data_version(&watch.connection).ok();
        }
        let done = commit();
        if let Some(watch) = self.watch.lock().as_mut().filter(|watch| watch.is_committing) {
            let after = data_version(&watch.connection).ok();
            // The writer's own version moves only if another program has committed since.
            let is_alone = done.is_ok() && writers.is_some() && data_version(writer).ok() == writers;
            watch.latest = after.filter(|_| is_alone).zip(watch.latest.take().map(|(_, shape)| shape));
            watch.kept.note(touched);
            watch.is_committing = false;
        }
        self.noted.notify_all();
        done
    }
}

impl Reader {
    fn open(path: &Path, idle: &Arc<Mutex<Vec<Self>>>) -> Result<Self> {
        let store = Store::open(path, &Control::default())?;
        store.connection.set_prepared_statement_cache_capacity(64);
        store.run("COMMIT").map(|()| Self { store, idle: Arc::downgrade(idle), prepared_for: None })
    }

    fn prepare(&mut self, shape: Arc<Shape>, is_index_complete: bool) -> Result<()> {
        if self.prepared_for.as_ref().is_none_or(|&(_, was_complete)| was_complete != is_index_complete) {
            Index::new(&self.store.connection, is_index_complete).prepare().at(&self.store.path)?;
            self.prepared_for = Some((shape, is_index_complete));
        }
        Ok(())
    }

    fn finish(self) -> Result<()> {
        self.store.run("COMMIT")?;
        if let Some(idle) = self.idle.upgrade() {
            idle.lock().push(self);
        }
        Ok(())
    }
}

impl Store {
    fn run(&self, statement: &str) -> Result<()> {
        sql::run(&self.connection, statement).at(&self.path)
    }
}
