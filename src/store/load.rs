//! The loader: decides for each incoming row whether it is new, a duplicate or a conflict.

mod revise;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Params, params, params_from_iter};

use super::fulltext::Edits;
use super::imported::Reimport;
use super::rows::{Row, Rows};
use super::shape::Shape;
use crate::error::At;
use crate::finding::excerpt;
use crate::platform::Access;
use crate::record::embedding::Origin;
use crate::record::identity::{self, HashState};
use crate::record::{Cell, Field, Record, Value, annotations};
use crate::stream::{Sink, Verified};
use crate::typed::row::is_restated;
use crate::{Error, Finding, Findings, Reason, Result, clock};

/// What to do with a record whose `id` the store already uses for other content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnConflict {
    /// Name the records, change nothing and fail.
    #[default]
    Stop,
    /// Keep the stored row, and leave the record out.
    Keep,
    /// Overwrite the stored row. A duplicate whose other fields differ also overwrites its row.
    Replace,
    /// Keep the stored row, and store the record under a new id.
    Both,
}

#[derive(Clone, Debug)]
pub(crate) struct LoadOptions {
    pub(crate) on_conflict: OnConflict,
    pub(crate) rebuild_foreign: bool,
    /// Do everything but the last step.
    pub(crate) dry_run: bool,
    /// The file that line numbers refer to.
    pub(crate) source: PathBuf,
    /// Who may read the source.
    pub(crate) access: Access,
}

impl LoadOptions {
    /// For a load whose new store only its owner may read.
    pub(crate) fn private(source: impl Into<PathBuf>, on_conflict: OnConflict) -> Self {
        Self { on_conflict, rebuild_foreign: false, dry_run: false, source: source.into(), access: Access::OWNER_ONLY }
    }
}

/// A sink that ends in a store.
pub(crate) trait Load: Sink {
    /// Makes this load an import. Called before any record is staged.
    fn follow(&mut self, import: Arc<Reimport>);

    /// The one step that changes the target.
    fn finish(self, verified: &Verified) -> Result<Outcome>;
}

/// What a load did.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// Rows inserted or overwritten.
    pub(crate) loaded: u64,
    pub(crate) replaced: u64,
    pub(crate) duplicates: u64,
    /// The vectors of the loaded rows, by [`Origin`].
    pub(super) vectors: [u64; 3],
    pub(crate) annotations_merged: u64,
    pub(crate) attachments: u64,
    /// Duplicates that differ, conflicts that were settled, and annotations that were not stored.
    pub(crate) notes: Findings,
    /// The row that the last record became, or turned out to be.
    pub(crate) last_id: String,
    /// Whether the source is a handoff that the store had already taken in.
    pub(crate) already_applied: bool,
}

impl Outcome {
    pub(crate) fn vectors(&self, origin: Origin) -> u64 {
        self.vectors[origin as usize]
    }
}

/// How the row with a given identity is found.
pub(super) enum Identities {
    /// Through the store's index.
    Indexed(String),
    /// Through a map from short keys to rowids, while the store has no index. It only grows,
    /// so each row that it names is checked.
    Remembered(HashMap<u64, i64>),
}

/// Where two keys collide, the later one counts up to the next that is free.
pub(super) fn remember(rowids: &mut HashMap<u64, i64>, mut key: u64, rowid: i64) {
    while *rowids.entry(key).or_insert(rowid) != rowid {
        key = key.wrapping_add(1);
    }
}

/// A row of the store.
pub(super) struct Stored {
    pub(super) rowid: i64,
    pub(super) record: Record<'static>,
    /// The bytes that the full-text index was given.
    pub(super) text: Vec<u8>,
}

impl Stored {
    /// The first row of a query from [`Shape::select`].
    pub(super) fn find(
        connection: &Connection,
        shape: &Shape,
        sql: &str,
        params: impl Params,
    ) -> rusqlite::Result<Option<Self>> {
        let read = |row: &rusqlite::Row<'_>| {
            let text = row.get_ref(Field::FactText as usize)?.as_bytes().unwrap_or_default().to_vec();
            Ok(Self { rowid: shape.rowid(row)?, record: shape.legible_record(row).into_owned(), text })
        };
        connection.prepare_cached(sql)?.query_row(params, read).optional()
    }
}

pub(super) struct Loader {
    pub(super) identities: Identities,
    pub(super) outcome: Outcome,
    pub(super) import: Option<Arc<Reimport>>,
    path: PathBuf,
    shape: Shape,
    options: LoadOptions,
    conflicts: Findings,
    insert_sql: String,
    update_sql: String,
}

impl Loader {
    /// For a store with every column and no full-text triggers.
    pub(super) fn new(path: &Path, shape: Shape, identities: Identities, options: LoadOptions) -> Self {
        let columns = Field::ALL.map(Field::column).join(", ");
        let values = Field::ALL.map(|field| shape.parameter(field)).join(", ");
        Self {
            identities,
            outcome: Outcome::default(),
            import: None,
            path: path.to_owned(),
            insert_sql: shape.insert() + " ON CONFLICT DO NOTHING",
            shape,
            options,
            conflicts: Findings::default(),
            update_sql: format!("UPDATE memories SET ({columns}) = ({values}) WHERE rowid = ?"),
        }
    }

    /// Loads rows in the transaction that `connection` has open, and returns what the full-text index has to follow.
    pub(super) fn load(&mut self, connection: &Connection, rows: &Rows) -> Result<Edits> {
        let import = self.import.clone();
        let mut pass = self.pass(connection)?;
        rows.iter().try_for_each(|row| match &import {
            Some(import) => pass.load_imported(&row, import),
            None => pass.load(&row),
        })?;
        Ok(pass.edits)
    }

    fn pass<'a>(&'a mut self, connection: &'a Connection) -> Result<Pass<'a>> {
        let insert = connection.prepare_cached(&self.insert_sql).at(&self.path)?;
        Ok(Pass { loader: self, connection, insert, edits: Edits::default() })
    }

    pub(super) fn into_outcome(self) -> Outcome {
        self.outcome
    }

    /// Fails if any conflict was left open.
    pub(super) fn check_conflicts(&mut self) -> Result<()> {
        std::mem::take(&mut self.conflicts).refuse_any()
    }
}

/// The loader at work on one batch.
struct Pass<'a> {
    loader: &'a mut Loader,
    connection: &'a Connection,
    insert: rusqlite::CachedStatement<'a>,
    edits: Edits,
}

impl Pass<'_> {
    fn load(&mut self, row: &Row<'_>) -> Result<()> {
        let mut twin = self.twin(row)?;
        if twin.is_none() && self.insert(row)? {
            return Ok(());
        }
        let record = self.record(row)?;
        if let Some(stale) = twin.take_if(|twin| is_stale_and_other(&twin.record, &record)) {
            let mut mended = stale.record.clone();
            mended.rehash();
            self.with_row(row, &mut mended, |pass, mended| pass.mend_hash(stale.rowid, mended))?;
            return self.load(row);
        }
        if let Some(namesake) = twin.take_if(|twin| identity::differ_in_summary_alone(&twin.record, &record))
            && namesake.record.id() != record.id()
        {
            return self.load_without_hash(row, &record);
        }
        let (same, other) = match self.find("WHERE id = ?1", [row.cell(Field::Id)])? {
            Some(holder) if identity::same_content(&holder.record, &record) => (Some(holder), None),
            holder => (None, holder),
        };
        match (same, twin, other) {
            (Some(same), Some(twin), _) if same.rowid != twin.rowid => {
                // Another row has the identity, so this one keeps the hash that it has.
                let mut row = row.clone();
                row.cells[Field::ContentHash as usize] = same.record.cell(Field::ContentHash);
                row.key = identity::key(&same.record).map(|key| key as u64);
                self.duplicate(&row, &record, &same, None)
            }
            (Some(same), ..) => self.duplicate(row, &record, &same, None),
            (None, Some(twin), Some(other))
                if self.loader.options.on_conflict == OnConflict::Stop && !was_kept_as(&twin, &record) =>
            {
                self.conflict(row, &record, &other)
            }
            (None, Some(twin), other) => self.duplicate(row, &record, &twin, other.as_ref()),
            (None, None, Some(other)) => self.conflict(row, &record, &other),
            (None, None, None) => {
                let finding =
                    record.finding(Reason::InvalidRecord, "a unique index that the store's owner added refuses it");
                Err(self.place(finding, row).into())
            }
        }
    }

    /// The hash does not cover a summary, so a second memory that is only a summary goes by its id.
    fn load_without_hash(&mut self, row: &Row<'_>, record: &Record<'_>) -> Result<()> {
        let (mut row, derived) = (row.clone(), identity::alternative_id(record));
        row.key = None;
        row.cells[Field::ContentHash as usize] = Cell::Text(b"");
        if !row.has_id {
            row.cells[Field::Id as usize] = Cell::Text(derived.as_bytes());
        }
        self.load(&row)
    }

    /// The row as its source gave it.
    fn record<'r>(&self, row: &Row<'r>) -> Result<Record<'r>> {
        let mut record = Record::from_cells(|field| row.cell(field)).map_err(|fault| self.place(*fault, row))?;
        let made_up = [
            (Field::Id, !row.has_id),
            (Field::CreatedAt, !row.has_time),
            (Field::Embedding, row.vector != Origin::Reused),
        ];
        made_up.into_iter().filter(|&(_, is)| is).for_each(|(field, _)| record.set(field, Value::Null));
        Ok(record)
    }

    /// Runs `step` on `record` in place of `row`.
    fn with_row<T: Default>(
        &mut self,
        row: &Row<'_>,
        record: &mut Record<'_>,
        step: impl FnOnce(&mut Self, &Row<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut rows = Rows::default();
        rows.push(row.line, record, false, &clock::record_time());
        rows.iter().next().map_or_else(|| Ok(T::default()), |row| step(self, &row))
    }

    fn place(&self, finding: Finding, row: &Row<'_>) -> Finding {
        finding.in_file(&self.loader.options.source).at_line(row.line)
    }

    fn find(&self, condition: &str, params: impl Params) -> Result<Option<Stored>> {
        self.find_by(&self.loader.shape.select(condition), params)
    }

    fn find_by(&self, sql: &str, params: impl Params) -> Result<Option<Stored>> {
        Stored::find(self.connection, &self.loader.shape, sql, params).at(&self.loader.path)
    }

    /// The stored row with the identity of `row`.
    fn twin(&self, row: &Row<'_>) -> Result<Option<Stored>> {
        let Some(mut key) = row.key else { return Ok(None) };
        match &self.loader.identities {
            Identities::Indexed(sql) => self.find_by(sql, identity::FIELDS.map(|field| row.cell(field))),
            // As in SQL, a NULL equals nothing.
            Identities::Remembered(_) if identity::FIELDS.iter().any(|&field| row.cell(field) == Cell::Null) => {
                Ok(None)
            }
            Identities::Remembered(rowids) => {
                while let Some(rowid) = rowids.get(&key) {
                    let stored = self.find("WHERE rowid = ?1", [rowid])?;
                    if stored
                        .as_ref()
                        .is_some_and(|stored| identity::FIELDS.iter().all(|&f| stored.record.cell(f) == row.cell(f)))
                    {
                        return Ok(stored);
                    }
                    key = key.wrapping_add(1);
                }
                Ok(None)
            }
        }
    }

    /// False if the id is taken.
    fn insert(&mut self, row: &Row<'_>) -> Result<bool> {
        let inserted = self.insert.execute(params_from_iter(&row.cells)).at(&self.loader.path)? > 0;
        if inserted {
            self.count_written(row, self.connection.last_insert_rowid());
        }
        Ok(inserted)
    }

    fn note_identity(&mut self, row: &Row<'_>, rowid: i64) {
        if let (Identities::Remembered(rowids), Some(key)) = (&mut self.loader.identities, row.key) {
            remember(rowids, key, rowid);
        }
    }

    fn count_written(&mut self, row: &Row<'_>, rowid: i64) {
        self.note_identity(row, rowid);
        self.edits.add(rowid, row.cell(Field::FactText));
        self.loader.outcome.loaded += 1;
        self.loader.outcome.vectors[row.vector as usize] += 1;
        if let Cell::Text(id) = row.cell(Field::Id) {
            self.loader.outcome.last_id.replace_range(.., str::from_utf8(id).unwrap_or_default());
        }
    }

    /// For a row that is deleted or about to hold something else.
    fn forget(&mut self, stored: &Stored) {
        self.edits.remove(stored.rowid, Cell::Text(&stored.text));
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.connection.prepare_cached(sql).and_then(|mut statement| statement.execute(params)).at(&self.loader.path)
    }

    fn overwrite(&mut self, row: &Row<'_>, stored: &Stored) -> Result<()> {
        let mut row = row.clone();
        for (field, _) in
            [(Field::Id, row.has_id), (Field::CreatedAt, row.has_time)].into_iter().filter(|(_, given)| !given)
        {
            row.cells[field as usize] = stored.record.cell(field);
        }
        self.execute(
            &self.loader.update_sql,
            params_from_iter(row.cells.into_iter().chain([Cell::Integer(stored.rowid)])),
        )?;
        self.forget(stored);
        self.count_written(&row, stored.rowid);
        self.loader.outcome.replaced += 1;
        Ok(())
    }

    /// Gives a row the hash of its own text, or none if another row has that identity.
    fn mend_hash(&mut self, rowid: i64, mended: &Row<'_>) -> Result<()> {
        let set = |hash: Cell<'_>| {
            self.execute("UPDATE OR IGNORE memories SET content_hash = ?1 WHERE rowid = ?2", params![hash, rowid])
        };
        if self.twin(mended)?.is_none() && set(mended.cell(Field::ContentHash))? > 0 {
            self.note_identity(mended, rowid);
        } else if set(Cell::Text(b""))? == 0 {
            return Err(Error::refuse(
                Reason::CorruptStore,
                &self.loader.path,
                "a row with a stale content_hash cannot be changed",
            ));
        }
        Ok(())
    }

    /// `stored` is the same memory. `id_holder` is another row that has the record's id.
    fn duplicate(
        &mut self,
        row: &Row<'_>,
        record: &Record<'_>,
        stored: &Stored,
        id_holder: Option<&Stored>,
    ) -> Result<()> {
        let mut differences = record.differences(&stored.record);
        if id_holder.is_some() && was_kept_as(stored, record) && self.loader.options.on_conflict != OnConflict::Replace
        {
            differences.retain(|&field| field != Field::Id);
        }
        if self.loader.options.on_conflict != OnConflict::Replace {
            differences.retain(|&field| field != Field::Metadata || !is_restated(record, &stored.record));
        }
        if !differences.is_empty() && self.loader.options.on_conflict == OnConflict::Replace {
            if let Some(holder) = id_holder {
                self.execute("DELETE FROM memories WHERE rowid = ?1", [holder.rowid])?;
                self.forget(holder);
                self.note(row, record.finding(Reason::IdConflict, describe_conflict(holder, "which was replaced")));
            }
            return self.overwrite(row, stored);
        }
        self.loader.outcome.duplicates += 1;
        stored.record.id().clone_into(&mut self.loader.outcome.last_id);
        if !differences.is_empty() {
            let fields = Vec::from_iter(differences.into_iter().map(Field::key)).join(", ");
            let message = format!("already stored as {}, with another {fields}", excerpt(stored.record.id()));
            self.note(row, record.finding(Reason::Differs, message));
        }
        self.merge_annotations(row, record, stored)
    }

    fn merge_annotations(&mut self, row: &Row<'_>, record: &Record<'_>, stored: &Stored) -> Result<()> {
        let merge = annotations::merge(stored.record.text(Field::Metadata), record.text(Field::Metadata));
        if let Some(metadata) = merge.metadata {
            self.execute("UPDATE memories SET metadata_json = ?1 WHERE rowid = ?2", params![metadata, stored.rowid])?;
        }
        self.loader.outcome.annotations_merged += merge.added;
        for item in merge.lost {
            self.note(
                row,
                stored.record.finding(Reason::AnnotationConflict, format!("an annotation was not stored: {item}")),
            );
        }
        Ok(())
    }

    fn conflict(&mut self, row: &Row<'_>, record: &Record<'_>, holder: &Stored) -> Result<()> {
        let finding = |outcome: &str| record.finding(Reason::IdConflict, describe_conflict(holder, outcome));
        match self.loader.options.on_conflict {
            OnConflict::Stop => self.loader.conflicts.push(self.place(finding("so nothing was loaded"), row)),
            OnConflict::Keep => self.note(row, finding("which was kept")),
            OnConflict::Replace => {
                self.note(row, finding("which was replaced"));
                self.overwrite(row, holder)?;
            }
            OnConflict::Both => {
                let (id, loaded) = (identity::alternative_id(record), self.loader.outcome.loaded);
                let mut renamed = row.clone();
                renamed.cells[Field::Id as usize] = Cell::Text(id.as_bytes());
                self.load(&renamed)?;
                if self.loader.outcome.loaded > loaded {
                    self.note(row, finding(&format!("so this record was stored as {}", self.loader.outcome.last_id)));
                }
            }
        }
        Ok(())
    }

    fn note(&mut self, row: &Row<'_>, finding: Finding) {
        self.loader.outcome.notes.push(self.place(finding, row));
    }
}

/// A row whose text was edited can still hold the hash of the record that is coming in.
fn is_stale_and_other(stored: &Record<'_>, incoming: &Record<'_>) -> bool {
    matches!(identity::hash_state(stored), HashState::Stale(_)) && !identity::same_content(stored, incoming)
}

/// Whether an earlier run stored the record as this row, because its id was taken.
fn was_kept_as(stored: &Stored, record: &Record<'_>) -> bool {
    stored.record.id() == identity::alternative_id(record)
}

fn describe_conflict(holder: &Stored, outcome: &str) -> String {
    let (identifier, text) = (excerpt(holder.record.text(Field::Identifier)), excerpt(holder.record.content()));
    format!("its id belongs to other content ({identifier}: {text:?}), {outcome}")
}
