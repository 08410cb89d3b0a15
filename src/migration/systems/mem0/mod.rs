//! Mem0. Its vector store is the state and alone knows owners; its history is only a log.

mod dump;
mod history;
mod listing;
mod memory;
mod openmemory;
mod pages;
mod pickle;
mod unpacked;
mod vectors;

use std::path::{Path, PathBuf};

use self::history::History;
pub(crate) use self::listing::to_item;
use self::unpacked::Unpacked;
use self::vectors::VectorStore;
use crate::io::folder_of;
use crate::migration::read::sqlite::head;
use crate::migration::read::{Database, Guess, Object, Sample, SourceFile, sniff};
use crate::migration::reimport::{Absence, Coverage};
use crate::migration::{ImportOptions, Item, Out, Source, System};
use crate::{Control, Error, Reason, Result};

const HISTORIES: [&str; 2] = ["history.db", "memory.db"];
const NEIGHBOURS: [&str; 3] = ["qdrant", "chroma", "vector_store.db"];

/// The files of one Mem0 installation.
pub(crate) struct Files {
    /// The path that the source is known by.
    pub(crate) place: PathBuf,
    history: Option<PathBuf>,
    store: Option<VectorStore>,
    /// The file of JSON that stands in for a store, or a backup of OpenMemory.
    listing: Option<PathBuf>,
    /// Also import what is alive in the history but not in the store.
    with_logged: bool,
    /// The archives that the other files came from.
    _unpacked: [Option<Unpacked>; 2],
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    const BACKUP: Guess = Guess::Source("a backup of OpenMemory");
    match sample {
        Sample::Path(path) if is_in_folder(path) => Some(Guess::Source("a folder of Mem0's files")),
        Sample::Path(path) if is_in_archive(path) => Some(Guess::Source("an archive of Mem0's files")),
        Sample::Path(path) if has_backup(path) => Some(BACKUP),
        Sample::Path(path) if is_from_pg_dump(path) => {
            Some(Guess::Unreadable("the output of pg_dump: restore it, and dump Mem0's table as JSON for --from mem0"))
        }
        Sample::Json(json) if openmemory::fits(&Object::of(json)) => Some(BACKUP),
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

fn is_in_archive(path: &Path) -> bool {
    matches!(Unpacked::of(path, &Control::default()), Ok(Some(unpacked)) if is_in_folder(&unpacked.folder))
}

fn has_backup(path: &Path) -> bool {
    let outline = || openmemory::find(path, &Control::default()).ok()??.json().ok()?.outline().ok();
    outline().is_some_and(|outline| openmemory::fits(&Object::of(&outline)))
}

fn is_from_pg_dump(path: &Path) -> bool {
    let start = head(path, 64);
    start.starts_with(b"PGDMP") || start.starts_with(b"--") && start.windows(10).any(|word| word == b"PostgreSQL")
}

fn is_in_database(database: &Database) -> bool {
    history::layout(database).is_ok_and(|layout| layout.is_some())
        || vectors::kind(database).is_ok_and(|kind| kind.is_some())
}

impl Files {
    /// `path` is a history, a vector store, JSON, or a folder or archive that holds the first two.
    pub(crate) fn locate(
        path: &Path,
        named_store: Option<&Path>,
        with_logged: bool,
        control: &Control,
    ) -> Result<Self> {
        let of_store = named_store.map(|named| Unpacked::of(named, control)).transpose()?.flatten();
        let (named, unpacked) = (path, [Unpacked::of(path, control)?, of_store]);
        let [own_folder, store_folder] =
            unpacked.each_ref().map(|each| each.as_ref().map(|each| each.folder.as_path()));
        let (path, named_store) = (own_folder.unwrap_or(path), store_folder.or(named_store));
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
            Some(named) => VectorStore::find(named, control)?,
            None => choose(beside, history.as_ref(), path, control)?,
        };
        let place = match (&history, &store) {
            (Some(history), Some(_)) if named_store.is_none() => history.path().to_owned(),
            (_, Some(store)) => history_of(store, control).unwrap_or_else(|| store.path.clone()),
            (Some(history), None) => named_store.unwrap_or(history.path()).to_owned(),
            (None, None) => named.to_owned(),
        };
        let archive = unpacked.iter().flatten().find(|each| place.starts_with(&each.folder));
        let place = archive.map_or(place, |each| each.archive.clone());
        let listing = (store.is_none() && (history.is_none() || named_store.is_some())).then(|| place.clone());
        let history = history.map(|history| history.path().to_owned());
        Ok(Self { place, history, store, listing, with_logged, _unpacked: unpacked })
    }

    pub(crate) fn coverage(&self) -> Coverage {
        match (&self.store, &self.history) {
            (Some(_), _) => Coverage::Store,
            (None, Some(_)) if self.listing.is_none() => Coverage::Log,
            (None, _) => Coverage::Files,
        }
    }

    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        self.history.iter().cloned().chain(self.store.iter().flat_map(VectorStore::files)).collect()
    }

    fn read(&self, out: &mut Out<'_>) -> Result<()> {
        if let Some(store) = &self.store {
            store.read(out)?;
        }
        if let Some(path) = &self.listing {
            let backup = openmemory::find(path, out.control)?;
            listing::read(&backup.map_or_else(|| SourceFile::named(path, System::Mem0), Ok)?, path, out)?;
        }
        let Some(path) = &self.history else { return Ok(()) };
        let history = History::open(path, out.control)?.ok_or_else(|| sniff::mismatch(path, System::Mem0))?;
        let (has_store, in_store) = (self.coverage() != Coverage::Log, out.count());
        history.replay(out, |id, last, out| match (out.key(id), last) {
            (key, None) => out.absent(key, Absence::Deleted),
            (key, Some(_)) if has_store && !self.with_logged => {
                out.absent(key, Absence::OnlyLogged)?;
                let why = format!("{id} is alive in the history, but not in the vector store (see --include-history)");
                out.leave_out(path, why)
            }
            (_, Some(draft)) => out.entry(path, 0, draft),
        })?;
        history.edits(|id, edits| out.edits(out.key(id), edits))?;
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
        let mut ignore = |_: Item| Ok(());
        let options = ImportOptions::default();
        let mut out = Out::new(System::Mem0.name(), &options, control, &mut ignore);
        store.read(&mut out)?;
        if history.shares_a_memory(&out)? {
            related.push(store.clone());
        }
    }
    only(if related.is_empty() { stores.into_iter().filter(is_of_same_sdk).collect() } else { related }, path, SEVERAL)
}

#[cfg(any(test, fuzzing))]
pub(crate) fn pickled_payload(bytes: &[u8]) -> Option<String> {
    pickle::point(bytes).ok().map(|(_, payload)| payload)
}
