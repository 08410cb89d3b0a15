//! The rows that imports brought: which source each came from, and what a new import may do to them.

mod ledger;
mod mark;
mod recognise;
mod revise;

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};

use rusqlite::Connection;

use self::ledger::Entry;
pub(crate) use self::mark::{Key, Mark};
pub(crate) use self::recognise::Arrival;
use self::recognise::name_hash;
use crate::error::At;
use crate::format::record::Field;
use crate::store::open_reader;
use crate::store::shape::Shape;
use crate::{Control, Finding, Reason, Result};

/// How much of a system's memory a source speaks for.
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

/// How a row stands to the source that is being imported.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tie {
    Own,
    /// From another source, which may be another view of the same memories.
    Other,
    /// From another source that is still there, and speaks for the row no less than this one.
    Rival,
}

/// A row that an import of this system brought.
struct Known {
    rowid: i64,
    /// An index into [`Survey::sources`].
    source: usize,
    key: Key,
    digest: u64,
    /// The [`name_hash`] of its identifier.
    name: u64,
    is_global: bool,
    is_partial: bool,
    is_expired: bool,
    tie: Tie,
    /// What this import has said of it so far.
    state: AtomicU8,
}

/// A source that was imported before.
#[derive(Default)]
struct Earlier {
    id: String,
    /// `None` in a store that got the rows from a snapshot.
    entry: Option<Entry>,
}

/// What a store holds from one system.
#[derive(Default)]
pub(crate) struct Survey {
    sources: Vec<Earlier>,
    /// In the order of their keys.
    rows: Vec<Known>,
    /// Where each [`Key::range`] starts in `rows`. Keys are hashes, so a range holds few.
    starts: Vec<usize>,
}

impl Survey {
    pub(crate) fn of(db: &Path, system: &str, control: &Control) -> Result<Self> {
        let mut survey = Self::default();
        if db.try_exists().at(db)? {
            let connection = open_reader(db, control)?;
            if let Some(shape) = Shape::read(&connection, db)? {
                survey.read(&connection, &shape, system).at(db)?;
            }
        }
        Ok(survey)
    }

    fn read(&mut self, connection: &Connection, shape: &Shape, system: &str) -> rusqlite::Result<()> {
        if shape.object(ledger::TABLE).is_some() {
            let entries = ledger::read(connection, system)?;
            self.sources.extend(entries.into_iter().map(|(id, entry)| Earlier { id, entry: Some(entry) }));
        }
        let (provenance, is_expired) = (shape.sql(Field::Provenance), crate::store::query::is_expired(shape));
        let sql = format!("SELECT rowid, identifier, {provenance}, {is_expired} FROM memories");
        let mut query = connection.prepare(&sql)?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let text = |index| row.get_ref(index).map(|value| value.as_str().unwrap_or_default());
            let mark = Some(text(2)?).filter(|provenance| provenance.contains("\"import\"")).and_then(Mark::read);
            let Some(Mark { source, key, digest, is_global, is_partial, .. }) =
                mark.filter(|mark| mark.system == system)
            else {
                continue;
            };
            let (source, name, state) = (self.index_of(&source), name_hash(text(1)?), AtomicU8::new(UNMENTIONED));
            let (rowid, is_expired, tie) = (row.get(0)?, row.get(3)?, Tie::Other);
            self.rows.push(Known { rowid, source, key, digest, name, is_global, is_partial, is_expired, tie, state });
        }
        self.rows.sort_unstable_by_key(|row| (row.key, row.rowid));
        for (index, row) in self.rows.iter().enumerate() {
            self.starts.resize(row.key.range(self.rows.len()) + 1, index);
        }
        Ok(())
    }

    fn index_of(&mut self, id: &str) -> usize {
        self.sources.iter().rposition(|source| source.id == id).unwrap_or_else(|| {
            self.sources.push(Earlier { id: id.to_owned(), entry: None });
            self.sources.len() - 1
        })
    }

    fn with_key(&self, key: Key) -> impl Iterator<Item = &Known> + Clone {
        let range = key.range(self.rows.len());
        let [start, end] = [range, range + 1].map(|range| self.starts.get(range).copied().unwrap_or(self.rows.len()));
        let rows = &self.rows[start..end];
        rows[rows.partition_point(|row| row.key < key)..].iter().take_while(move |row| row.key == key)
    }
}

/// One import at work on a store.
pub(crate) struct Reimport {
    survey: Survey,
    system: &'static str,
    /// This source, as an index into the survey.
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
}

impl Reimport {
    pub(crate) fn source_id(&self) -> &str {
        &self.survey.sources[self.source].id
    }

    /// The rows that stand for a memory of this source.
    fn rows_for(&self, key: Key) -> impl Iterator<Item = &Known> + Clone {
        self.survey.with_key(key).filter(|row| row.tie == Tie::Own || row.is_global)
    }

    /// Notes that the source has this record. True if the store has it just so.
    pub(crate) fn meet(&self, key: Key, digest: u64) -> bool {
        self.fingerprint.fetch_add(key.with(digest), Relaxed);
        let mut rows = self.rows_for(key);
        let same = rows.clone().find(|row| row.digest == digest);
        if let Some(row) = same.or_else(|| rows.next()) {
            row.state.store(if same.is_some() { KEPT } else { CHANGED }, Relaxed);
        }
        same.is_some()
    }

    /// Whether the store has a record with this provenance just so.
    pub(crate) fn holds(&self, provenance: &str) -> bool {
        let is_held = |mark: Mark<'_>| self.rows_for(mark.key).any(|row| row.digest == mark.digest);
        self.knows_rows() && Mark::read(provenance).is_some_and(is_held)
    }

    pub(crate) fn miss(&self, key: Key, absence: Absence) {
        self.rows_for(key).for_each(|row| row.state.store(absence as u8, Relaxed));
    }

    /// Notes that the source is only a part of itself, so that silence about a row means nothing.
    pub(crate) fn set_incomplete(&self) {
        self.is_incomplete.store(true, Relaxed);
    }

    /// Notes that silence about a row that has expired means nothing.
    pub(crate) fn spare_expired(&self) {
        let hidden = self.survey.rows.iter().filter(|row| row.is_expired && row.state.load(Relaxed) == UNMENTIONED);
        hidden.for_each(|row| row.state.store(Absence::Hidden as u8, Relaxed));
    }

    pub(super) fn knows_rows(&self) -> bool {
        !self.survey.rows.is_empty()
    }

    /// The row that a changed record updates.
    pub(super) fn changed_row(&self, key: Key) -> Option<i64> {
        self.rows_for(key).find(|row| row.state.load(Relaxed) == CHANGED).map(|row| row.rowid)
    }

    /// Keeps a row that seemed gone, because its memory came back under another key.
    pub(super) fn reclaim(&self, key: Key, rowid: i64) -> bool {
        let row = self.rows_for(key).find(|row| row.rowid == rowid && self.is_gone(row));
        row.inspect(|row| row.state.store(KEPT, Relaxed)).is_some()
    }

    fn is_gone(&self, row: &Known) -> bool {
        let is_own = row.tie == Tie::Own;
        match row.state.load(Relaxed) {
            DELETED => row.tie != Tie::Rival,
            ONLY_LOGGED => is_own || row.is_partial,
            UNMENTIONED if self.is_incomplete.load(Relaxed) => false,
            UNMENTIONED => is_own && (self.coverage != Coverage::Log || row.is_partial),
            _ => false,
        }
    }

    pub(super) fn gone_rowids(&self) -> Vec<i64> {
        let mut rowids = Vec::from_iter(self.survey.rows.iter().filter(|row| self.is_gone(row)).map(|row| row.rowid));
        rowids.sort_unstable();
        rowids
    }

    pub(super) fn coverage(&self) -> Coverage {
        self.coverage
    }

    pub(super) fn prunes(&self) -> bool {
        self.prunes
    }

    /// Why pruning would be rash, once the whole source has been read.
    pub(crate) fn doubt(&self) -> Option<String> {
        let rows = || self.survey.rows.iter();
        let unexplained = rows().filter(|row| self.is_gone(row) && row.state.load(Relaxed) != DELETED).count();
        let displaced = rows().filter(|row| Some(row.source) == self.displaced).count();
        let shares_any = rows().any(|row| row.state.load(Relaxed) >= KEPT) || self.shares_a_name;
        let count = if shares_any { displaced } else { displaced + unexplained };
        (count > 0).then(|| format!("the source has none of the {count} memories that were imported from it before"))
    }

    /// What a user should know of how this source relates to earlier ones.
    pub(crate) fn warnings(&self) -> Vec<Finding> {
        let mut counts = vec![(0, 0); self.survey.sources.len()];
        for row in self.survey.rows.iter().filter(|row| row.tie != Tie::Own) {
            let ((shared, deleted), state) = (&mut counts[row.source], row.state.load(Relaxed));
            *shared += usize::from(state >= KEPT && !row.is_partial && self.coverage != Coverage::Log);
            *deleted += usize::from(state == DELETED && row.tie == Tie::Rival);
        }
        let describe = |(index, Earlier { id, .. }): (usize, &Earlier)| match counts[index] {
            _ if self.displaced == Some(index) => {
                Some(format!("the source {id} came from this path, but shares no memory with this one"))
            }
            (0, 0) => None,
            (shared, 0) => Some(format!("{shared} of these memories came from the source {id}")),
            (_, deleted) => {
                Some(format!("{deleted} memories that are deleted here stay: they came from the source {id}"))
            }
        };
        let messages = self.survey.sources.iter().enumerate().filter_map(describe);
        messages.map(|message| Finding::new(Reason::OtherSource, message)).collect()
    }

    /// The ledger's entry for this source, unless it is right already.
    fn new_entry(&self) -> Option<Entry> {
        let entry = Entry { fingerprint: self.fingerprint.load(Relaxed), ..self.entry.clone()? };
        Some(entry).filter(|entry| self.survey.sources[self.source].entry.as_ref() != Some(entry))
    }

    /// Whether there is nothing to do or to report beyond loading records.
    pub(crate) fn is_settled(&self) -> bool {
        self.new_entry().is_none() && self.gone_rowids().is_empty()
    }

    pub(super) fn update_ledger(&self, connection: &Connection) -> rusqlite::Result<()> {
        self.new_entry().map_or(Ok(()), |entry| ledger::write(connection, self.system, self.source_id(), &entry))
    }
}
