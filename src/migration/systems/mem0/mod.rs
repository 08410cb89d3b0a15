//! Mem0. Its vector store is the state and alone knows owners; its history is only a log.

mod history;
mod listing;
mod memory;
mod pages;
mod pickle;
mod vectors;

use std::path::{Path, PathBuf};

use self::history::History;
pub(crate) use self::listing::to_item;
use self::vectors::VectorStore;
use crate::io::folder_of;
use crate::migration::read::sqlite::is_database;
use crate::migration::read::{Database, Guess, Sample, sniff};
use crate::migration::reimport::{Absence, Coverage};
use crate::migration::{Item, Out, Source, System};
use crate::{Control, Error, Reason, Result};

const HISTORIES: [&str; 2] = ["history.db", "memory.db"];
const NEIGHBOURS: [&str; 3] = ["qdrant", "chroma", "vector_store.db"];

/// The files of one Mem0 installation. With neither a history nor a store, `place` is JSON.
pub(crate) struct Files {
    /// The path that the source is known by.
    pub(crate) place: PathBuf,
    history: Option<PathBuf>,
    store: Option<VectorStore>,
    /// Also import what is alive in the history but not in the store.
    with_logged: bool,
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    match sample {
        Sample::Path(path) if is_in_folder(path) => Some(Guess::Source("a folder of Mem0's files")),
        Sample::Database(database) if is_in_database(database) => Some(Guess::Source("a Mem0 database")),
        Sample::Json(json) if listing::fits(json) => Some(Guess::Source("JSON from Mem0")),
        _ => None,
    }
}

pub(super) fn read(source: &Source, out: &mut Out<'_>) -> Result<()> {
    source.mem0.as_ref().map_or(Ok(()), |files| files.read(out))
}

fn is_in_folder(path: &Path) -> bool {
    let control = &Control::default();
    let is_store = |path: &Path| VectorStore::find(path, control).is_ok_and(|store| store.is_some());
    let is_history = |path: &Path| History::open(path, control).is_ok_and(|history| history.is_some());
    path.is_dir()
        && (is_store(path)
            || NEIGHBOURS.iter().any(|name| is_store(&path.join(name)))
            || HISTORIES.iter().any(|name| is_history(&path.join(name))))
}

fn is_in_database(database: &Database) -> bool {
    history::layout(database).is_ok_and(|layout| layout.is_some())
        || vectors::kind(database).is_ok_and(|kind| kind.is_some())
}

impl Files {
    /// `path` is a history, a vector store, JSON, or a folder that holds the first two.
    pub(crate) fn locate(
        path: &Path,
        named_store: Option<&Path>,
        with_logged: bool,
        control: &Control,
    ) -> Result<Self> {
        let wrong = |path: &Path| sniff::mismatch(path, System::Mem0);
        let candidates =
            if path.is_dir() { HISTORIES.map(|name| path.join(name)).into() } else { vec![path.to_owned()] };
        let opened = candidates.iter().filter_map(|path| History::open(path, control).transpose());
        let history = only(opened.collect::<Result<_>>()?, path, "two history files: name one of them")?;
        let beside = match &history {
            Some(history) => neighbours(folder_of(history.path()), control)?,
            None if named_store.is_some() => return Err(Error::usage("--vector-store needs a history file as --db")),
            None => match VectorStore::find(path, control)? {
                Some(store) => vec![store],
                None => neighbours(path, control)?,
            },
        };
        let store = match named_store {
            Some(named) => Some(VectorStore::find(named, control)?.ok_or_else(|| wrong(named))?),
            None => choose(beside, history.as_ref(), path, control)?,
        };
        let place = match (&history, &store) {
            (Some(history), Some(_)) if named_store.is_none() => history.path().to_owned(),
            (_, Some(store)) => history_of(store, control).unwrap_or_else(|| store.path.clone()),
            (Some(history), _) => history.path().to_owned(),
            _ if path.is_dir() || is_database(path) => return Err(wrong(path)),
            _ => path.to_owned(),
        };
        Ok(Self { place, history: history.map(|history| history.path().to_owned()), store, with_logged })
    }

    pub(crate) fn coverage(&self) -> Coverage {
        match (&self.store, &self.history) {
            (Some(_), _) => Coverage::Store,
            (None, Some(_)) => Coverage::Log,
            (None, None) => Coverage::Files,
        }
    }

    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        self.history.iter().cloned().chain(self.store.iter().flat_map(VectorStore::files)).collect()
    }

    fn read(&self, out: &mut Out<'_>) -> Result<()> {
        if let Some(store) = &self.store {
            store.read(out)?;
        }
        let Some(path) = &self.history else {
            return if self.store.is_none() { listing::read(&self.place, out) } else { Ok(()) };
        };
        let history = History::open(path, out.control)?.ok_or_else(|| sniff::mismatch(path, System::Mem0))?;
        let in_store = out.count();
        history.replay(|id, last| match (out.key(id), last) {
            (key, _) if self.store.is_some() && out.has_sent(key) => Ok(()),
            (key, None) => out.absent(key, Absence::Deleted),
            (key, Some(_)) if self.store.is_some() && !self.with_logged => {
                out.absent(key, Absence::OnlyLogged)?;
                let why = format!("{id} is alive in the history, but not in the vector store (see --include-history)");
                out.leave_out(path, why)
            }
            (_, Some(draft)) => out.entry(path, 0, draft),
        })?;
        let count = out.count() - in_store;
        if count == 0 {
            return Ok(());
        }
        let message = format!(
            "the owners, metadata and expiry of {count} memories are unknown: a history file does not hold them"
        );
        out.warn(Reason::OwnersUnknown, path, message)
    }
}

fn only<T>(mut found: Vec<T>, path: &Path, problem: &str) -> Result<Option<T>> {
    match found.len() {
        0 | 1 => Ok(found.pop()),
        _ => Err(Error::refuse(Reason::WrongSource, path, format!("there are {problem}"))),
    }
}

fn neighbours(folder: &Path, control: &Control) -> Result<Vec<VectorStore>> {
    NEIGHBOURS.iter().filter_map(|name| VectorStore::find(&folder.join(name), control).transpose()).collect()
}

/// The history that would find `store` beside itself. One history can serve several stores, and stands for no other.
fn history_of(store: &VectorStore, control: &Control) -> Option<PathBuf> {
    // Chroma's database lies one folder deeper.
    let folders = store.path.ancestors().skip(1).take(2);
    folders.flat_map(|folder| HISTORIES.map(|name| folder.join(name))).find(|path| {
        let beside = || {
            let history = History::open(path, control).ok()??;
            choose(neighbours(folder_of(path), control).ok()?, Some(&history), path, control).ok()?
        };
        beside().as_ref() == Some(store)
    })
}

/// The store that belongs to a history. Both SDKs keep files in `~/.mem0`, so lying beside it is no proof.
fn choose(
    stores: Vec<VectorStore>,
    history: Option<&History>,
    path: &Path,
    control: &Control,
) -> Result<Option<VectorStore>> {
    const SEVERAL: &str = "several vector stores: name one with --vector-store";
    let Some(history) = history else { return only(stores, path, "several vector stores: name one of them") };
    let is_of_same_sdk = |store: &VectorStore| store.is_node() == history.is_node();
    if stores.len() <= 1 && stores.iter().all(is_of_same_sdk) {
        return only(stores, path, SEVERAL);
    }
    let mut related = Vec::new();
    for store in &stores {
        let (mut ignore, mut shares_an_id) = (|_: Item| Ok(()), false);
        let mut out = Out::new(System::Mem0, control, &mut ignore);
        store.read(&mut out)?;
        history.replay(|id, _| {
            shares_an_id |= out.has_sent(out.key(id));
            Ok(())
        })?;
        if shares_an_id {
            related.push(store.clone());
        }
    }
    only(if related.is_empty() { stores.into_iter().filter(is_of_same_sdk).collect() } else { related }, path, SEVERAL)
}

#[cfg(any(test, fuzzing))]
pub(crate) fn pickled_payload(bytes: &[u8]) -> Option<String> {
    pickle::point(bytes).ok().map(|(_, payload)| payload)
}
