//! The rows that imports brought: which source each came from, and what a new import may do to them.

mod edits;
mod ledger;
mod mark;
mod recognise;
mod revise;

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rusqlite::Connection;

pub(crate) use self::edits::Edit;
use self::ledger::Entry;
pub(crate) use self::mark::{Key, Mark};
pub(crate) use self::recognise::Incoming;
use self::recognise::name_hash;
use crate::format::Field;
use crate::migration::read::DiskMap;
use crate::store::open_reader;
use crate::store::shape::Shape;
use crate::{At, Control, Finding, Reason, Result};

/// How much of a system's memory a source covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// The system's own store.
    Store,
    /// Files that may hold a selection, so sharing a memory does not make two of them one source.
    Files,
    /// A log that knows texts but no owners, and may start late.
    Log,
}

/// What a source says of a memory that it does not deliver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Absence {
    /// It was deleted.
    Deleted = 1,
    /// The log has it, but the store has not.
    OnlyLogged,
    /// It has expired, and the source does not show such memories.
    Hidden,
    /// It is there, but cannot be read.
    Unreadable,
}

const UNMENTIONED: u8 = 0;
const DELETED: u8 = Absence::Deleted as u8;
const ONLY_LOGGED: u8 = Absence::OnlyLogged as u8;
const KEPT: u8 = Absence::Unreadable as u8;
const CHANGED: u8 = KEPT + 1;

/// Whose a row is, as seen from the source that is being imported.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ownership {
    Own,
    /// From another source, which may be another view of the same memories.
    Other,
    /// From another source that still exists and knows the row at least as well, so a deletion here spares it.
    Protected,
}

/// A row that an import of this system brought.
struct ImportedRow {
    rowid: i64,
    /// An index into [`Imported::sources`].
    source: usize,
    key: Key,
    digest: u64,
    /// The [`name_hash`] of its identifier.
    name: u64,
    /// That of its [`Mark`].
    version: u16,
    is_global: bool,
    is_partial: bool,
    is_expired: bool,
    ownership: Ownership,
    /// What this import has said of it so far.
    state: AtomicU8,
}

/// A source that was imported before.
#[derive(Default)]
struct EarlierSource {
    id: String,
    /// `None` in a store that got the rows from a snapshot.
    entry: Option<Entry>,
}

/// What a store holds from one system, in one scope.
#[derive(Default)]
pub(crate) struct Imported {
    sources: Vec<EarlierSource>,
    /// In the order of their keys.
    rows: Vec<ImportedRow>,
    /// Where each [`Key::range`] starts in `rows`. Keys are hashes, so a range holds few.
    starts: Vec<usize>,
}

impl Imported {
    pub(crate) fn of(db: &Path, scope: &str, control: &Control) -> Result<Self> {
        let mut imported = Self::default();
        if db.try_exists().at(db)? {
            let connection = open_reader(db, control)?;
            if let Some(shape) = Shape::read(&connection, db)? {
                imported.read(&connection, &shape, scope).at(db)?;
            }
        }
        Ok(imported)
    }

    fn read(&mut self, connection: &Connection, shape: &Shape, scope: &str) -> rusqlite::Result<()> {
        if shape.object(ledger::TABLE).is_some() {
            let entries = ledger::read(connection, scope)?;
            self.sources.extend(entries.into_iter().map(|(id, entry)| EarlierSource { id, entry: Some(entry) }));
        }
        let (provenance, is_expired) = (shape.sql(Field::Provenance), crate::store::query::is_expired(shape));
        let sql = format!("SELECT rowid, identifier, {provenance}, {is_expired} FROM memories");
        let mut query = connection.prepare(&sql)?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let text = |index| row.get_ref(index).map(|value| value.as_str().unwrap_or_default());
            let mark = Some(text(2)?).filter(|provenance| provenance.contains("\"import\"")).and_then(Mark::read);
            let Some(Mark { source, key, digest, version, is_global, is_partial, .. }) =
                mark.filter(|mark| mark.scope == scope)
            else {
                continue;
            };
            let (source, name, state) = (self.index_of(&source), name_hash(text(1)?), AtomicU8::new(UNMENTIONED));
            let (rowid, is_expired, ownership) = (row.get(0)?, row.get(3)?, Ownership::Other);
            self.rows.push(ImportedRow {
                rowid,
                source,
                key,
                digest,
                name,
                version: version.try_into().unwrap_or(u16::MAX),
                is_global,
                is_partial,
                is_expired,
                ownership,
                state,
            });
        }
        self.rows.sort_unstable_by_key(|row| (row.key, row.rowid));
        for (index, row) in self.rows.iter().enumerate() {
            self.starts.resize(row.key.range(self.rows.len()) + 1, index);
        }
        Ok(())
    }

    fn index_of(&mut self, id: &str) -> usize {
        self.sources.iter().rposition(|source| source.id == id).unwrap_or_else(|| {
            self.sources.push(EarlierSource { id: id.to_owned(), entry: None });
            self.sources.len() - 1
        })
    }

    fn with_key(&self, key: Key) -> impl Iterator<Item = &ImportedRow> + Clone {
        let range = key.range(self.rows.len());
        let [start, end] = [range, range + 1].map(|range| self.starts.get(range).copied().unwrap_or(self.rows.len()));
        let rows = &self.rows[start..end];
        rows[rows.partition_point(|row| row.key < key)..].iter().take_while(move |row| row.key == key)
    }
}

/// One import at work on a store.
pub(crate) struct Reimport {
    imported: Imported,
    scope: String,
    /// This source, as an index into [`Imported::sources`].
    source: usize,
    /// Where the ledger is to say that it lies. `None` for a copy of a source that is still there.
    entry: Option<Entry>,
    coverage: Coverage,
    prunes: bool,
    fingerprint: AtomicU64,
    is_incomplete: AtomicBool,
    /// Whether a record has the identifier of a row of this source.
    shares_a_name: bool,
    /// A source with nothing in common that was imported from the same path.
    displaced: Option<usize>,
    /// The edits that rows may lack.
    edits: Mutex<DiskMap>,
}

impl Reimport {
    pub(crate) fn source_id(&self) -> &str {
        &self.imported.sources[self.source].id
    }

    /// The rows that stand for a memory of this source.
    fn rows_for(&self, key: Key) -> impl Iterator<Item = &ImportedRow> + Clone {
        self.imported.with_key(key).filter(|row| row.ownership == Ownership::Own || row.is_global)
    }

    /// Notes that the source has this record. True if the store has it unchanged.
    pub(crate) fn mark_present(&self, key: Key, digest: u64) -> bool {
        self.fingerprint.fetch_add(key.with(digest), Relaxed);
        let mut rows = self.rows_for(key);
        let same = rows.clone().find(|row| row.digest == digest);
        if let Some(row) = same.or_else(|| rows.next()) {
            row.state.store(if same.is_some() { KEPT } else { CHANGED }, Relaxed);
        }
        same.is_some()
    }

    /// Whether the store has the record with this provenance unchanged.
    pub(crate) fn holds(&self, provenance: &str) -> bool {
        let is_held = |mark: Mark<'_>| self.rows_for(mark.key).any(|row| row.digest == mark.digest);
        !self.imported.rows.is_empty() && Mark::read(provenance).is_some_and(is_held)
    }

    pub(crate) fn mark_absent(&self, key: Key, absence: Absence) {
        self.rows_for(key).for_each(|row| row.state.store(absence as u8, Relaxed));
    }

    /// Notes that the source is partial, so that a row that it does not mention is not gone.
    pub(crate) fn set_incomplete(&self) {
        self.is_incomplete.store(true, Relaxed);
    }

    /// Notes that an expired row that the source does not mention is not gone.
    pub(crate) fn spare_expired(&self) {
        let hidden = self.imported.rows.iter().filter(|row| row.is_expired && row.state.load(Relaxed) == UNMENTIONED);
        hidden.for_each(|row| row.state.store(Absence::Hidden as u8, Relaxed));
    }

    /// The row that a changed record updates.
    fn changed_row(&self, key: Key) -> Option<i64> {
        self.rows_for(key).find(|row| row.state.load(Relaxed) == CHANGED).map(|row| row.rowid)
    }

    /// Keeps a row that seemed gone, because its memory came back under another key.
    fn reclaim(&self, key: Key, rowid: i64) -> bool {
        let Some(row) = self.rows_for(key).find(|row| row.rowid == rowid && self.is_gone(row)) else { return false };
        row.state.store(KEPT, Relaxed);
        true
    }

    fn is_gone(&self, row: &ImportedRow) -> bool {
        let is_own = row.ownership == Ownership::Own;
        match row.state.load(Relaxed) {
            DELETED => row.ownership != Ownership::Protected,
            ONLY_LOGGED => is_own || row.is_partial,
            UNMENTIONED if self.is_incomplete.load(Relaxed) => false,
            UNMENTIONED => is_own && (self.coverage != Coverage::Log || row.is_partial),
            _ => false,
        }
    }

    fn gone_rowids(&self) -> Vec<i64> {
        let mut rowids = Vec::from_iter(self.imported.rows.iter().filter(|row| self.is_gone(row)).map(|row| row.rowid));
        rowids.sort_unstable();
        rowids
    }

    /// Why pruning would be risky, once the whole source has been read.
    pub(crate) fn pruning_risk(&self) -> Option<String> {
        let rows = || self.imported.rows.iter();
        let unexplained = rows().filter(|row| self.is_gone(row) && row.state.load(Relaxed) != DELETED).count();
        let displaced = rows().filter(|row| Some(row.source) == self.displaced).count();
        let shares_any = rows().any(|row| row.state.load(Relaxed) >= KEPT) || self.shares_a_name;
        let count = if shares_any { displaced } else { displaced + unexplained };
        (count > 0).then(|| format!("the source has none of the {count} memories that were imported from it before"))
    }

    /// What a user should know of how this source relates to earlier ones.
    pub(crate) fn warnings(&self) -> Vec<Finding> {
        let mut counts = vec![(0, 0); self.imported.sources.len()];
        for row in self.imported.rows.iter().filter(|row| row.ownership != Ownership::Own) {
            let ((shared, deleted), state) = (&mut counts[row.source], row.state.load(Relaxed));
            *shared += usize::from(state >= KEPT && !row.is_partial && self.coverage != Coverage::Log);
            *deleted += usize::from(state == DELETED && row.ownership == Ownership::Protected);
        }
        let describe = |(index, EarlierSource { id, .. }): (usize, &EarlierSource)| match counts[index] {
            _ if self.displaced == Some(index) => {
                Some(format!("the source {id} came from this path, but shares no memory with this one"))
            }
            (0, 0) => None,
            (shared, 0) => Some(format!("{shared} of these memories came from the source {id}")),
            (_, deleted) => {
                Some(format!("{deleted} memories that are deleted here stay: they came from the source {id}"))
            }
        };
        let messages = self.imported.sources.iter().enumerate().filter_map(describe);
        messages.map(|message| Finding::new(Reason::OtherSource, message)).collect()
    }

    /// The ledger's entry for this source, unless it is right already.
    fn new_entry(&self) -> Option<Entry> {
        let entry = Entry { fingerprint: self.fingerprint.load(Relaxed), ..self.entry.clone()? };
        Some(entry).filter(|entry| self.imported.sources[self.source].entry.as_ref() != Some(entry))
    }
}
