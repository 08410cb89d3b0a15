//! Looks for what is left of forgotten memories in the store and beside it.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use crate::backup::repository;
use crate::backup::source::Source;
use crate::format::{Field, Intake, MANIFEST, Record, Rules, Sink};
use crate::io::folder_of;
use crate::sealing::Trust;
use crate::store::Store;
use crate::workspace::{HISTORY, Project, User};
use crate::{Control, Result, store};

/// How long the files beside the store are read. The rest are named as unchecked.
const TIMEOUT: Duration = Duration::from_secs(20);
/// So many texts are also looked for inside longer ones.
const MOST_QUOTED: usize = 32;
/// A shorter text would match by chance.
const LEAST_QUOTED_BYTES: usize = 8;
const ARCHIVES: [&str; 6] = [".jsonl", ".jsonl.gz", ".tar", ".tar.gz", ".tgz", ".age"];
const DATABASES: [&str; 3] = [".db", ".sqlite", ".sqlite3"];

/// How a place has a forgotten memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CopyKind {
    /// Other memories of the store have the text.
    OtherMemory,
    /// A package, a JSONL file or a project's history has the memory or its text.
    Backup,
    /// The memory referred to this file.
    SourceFile,
    /// The memory may have been imported from this source, which then still has it.
    ImportSource,
    /// It looks like a copy of the store, and was not read.
    Unchecked,
}

/// A place that still has a forgotten memory.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RemainingCopy {
    /// How it has it.
    pub kind: CopyKind,
    /// The file or folder.
    pub path: String,
    /// The ids of the records there that have it.
    pub ids: Vec<String>,
}

/// What the forgotten memories can be recognised by.
#[derive(Default)]
pub(super) struct Needles {
    ids: HashSet<String>,
    texts: HashSet<u128>,
    quotable: Vec<String>,
    files: BTreeSet<String>,
}

struct CopyFinder<'a> {
    needles: &'a Needles,
    /// In the store itself the forgotten rows are no copies, though a dry run leaves them there.
    is_own_store: bool,
    found: Mutex<Vec<String>>,
}

impl RemainingCopy {
    pub(super) fn new(kind: CopyKind, path: &Path, ids: Vec<String>) -> Self {
        Self { kind, path: path.display().to_string(), ids }
    }
}

impl Needles {
    pub(super) fn add(&mut self, record: &Record<'_>) {
        self.ids.insert(record.id().to_owned());
        let text = record.content();
        if !text.is_empty() {
            self.texts.insert(xxh3_128(text.as_bytes()));
        }
        if self.quotable.len() < MOST_QUOTED && text.len() >= LEAST_QUOTED_BYTES {
            self.quotable.push(text.to_owned());
        }
        self.files.extend(Some(record.text(Field::SourceUri).to_owned()).filter(|uri| !uri.is_empty()));
    }

    pub(super) fn find_copies(&self, db: &Path, import_sources: &[String], control: &Control) -> Vec<RemainingCopy> {
        let (folder, control) = (folder_of(db), control.within(TIMEOUT));
        let mut copies = Vec::new();
        let readable = [(db.to_owned(), true)].into_iter().chain(files_beside(db));
        for (path, is_readable) in readable.filter(|_| !self.ids.is_empty()) {
            let kind = if path == db { CopyKind::OtherMemory } else { CopyKind::Backup };
            let finder = CopyFinder { needles: self, is_own_store: path == db, found: Mutex::default() };
            let rules = Rules { skip_invalid: true, rehash: true, ..Rules::default() };
            // Opening the store as a plain file would drop the locks of this process's other connections.
            let read = || {
                if finder.is_own_store {
                    Store::open(db, &control)?.read(Intake::new(db, &finder, &rules, &control)).map(drop)
                } else {
                    Source::open_or_delta(&path, &Trust::default(), &control)?.read(&finder, &rules, &control).map(drop)
                }
            };
            let is_read = is_readable && control.check().and_then(|()| read()).is_ok();
            match finder.found.into_inner() {
                ids if !ids.is_empty() => copies.push(RemainingCopy::new(kind, &path, ids)),
                none if !is_read => copies.push(RemainingCopy::new(CopyKind::Unchecked, &path, none)),
                _ => {}
            }
        }
        copies
            .extend(self.files.iter().map(|uri| RemainingCopy::new(CopyKind::SourceFile, Path::new(uri), Vec::new())));
        copies.extend(
            import_sources
                .iter()
                .map(|source| RemainingCopy::new(CopyKind::ImportSource, &folder.join(source), Vec::new())),
        );
        copies
    }
}

/// What may hold memories in the store's folder and the folders in it, and whether to read it.
/// Opening a database would leave files beside it.
fn files_beside(db: &Path) -> Vec<(PathBuf, bool)> {
    let (folder, stem) = (folder_of(db), db.file_stem().unwrap_or_default().to_string_lossy());
    let is_package = |path: &Path| path.join(MANIFEST).is_file();
    let classify = |path: PathBuf| {
        let name = path.file_name()?.to_string_lossy();
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        if repository::is_in(&path) {
            return Some((path, false));
        }
        let is_readable = is_package(&path) || path.is_file() && ends_in(&ARCHIVES);
        let is_database = path.is_file() && (name.starts_with(&*stem) || ends_in(&DATABASES));
        (is_readable || is_database && !ends_in(&store::SIDECARS) && !ends_in(&[store::SERVED_NOTE]))
            .then(|| (path.clone(), is_readable))
    };
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let inner = entries(folder)
        .filter(|path| !is_package(path) && !is_hidden(path) && !repository::is_in(path))
        .flat_map(|path| entries(&path));
    let beside = entries(folder).filter(|path| path != db).filter_map(classify);
    let mut found = Vec::from_iter(beside.chain(inner.filter_map(classify).filter(|&(_, is_readable)| is_readable)));
    let history = Project::of_store(db, User::default()).and_then(|project| project.captured(HISTORY).ok());
    found.extend(history.filter(|history| history.is_file()).map(|history| (history, true)));
    found.sort_by_key(|(path, _)| (path.iter().count(), path.clone()));
    found
}

impl Sink for CopyFinder<'_> {
    type Batch = Vec<String>;

    fn stage(&self, found: &mut Vec<String>, _: u64, record: &mut Record<'_>) -> Result<()> {
        let Needles { ids, texts, quotable, .. } = self.needles;
        let has_text = |field| {
            let text = record.text(field);
            texts.contains(&xxh3_128(text.as_bytes())) || quotable.iter().any(|quoted| text.contains(quoted))
        };
        let is_copy = if ids.contains(record.id()) {
            !self.is_own_store
        } else {
            [Field::FactText, Field::FactSummary, Field::Metadata].into_iter().any(has_text)
        };
        found.extend(is_copy.then(|| record.id().to_owned()));
        Ok(())
    }

    fn commit(&self, found: &mut Vec<String>) -> Result<()> {
        self.found.lock().append(found);
        Ok(())
    }
}
