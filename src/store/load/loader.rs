//! The loader: decides for each incoming row whether it is new, forgotten, a duplicate or a conflict.

use std::path::PathBuf;
use std::sync::Arc;

use crate::finding::excerpt;
use crate::format::record::embedder;
use crate::format::record::embedder::Embedder;
use crate::format::{
    Cell, Field, HashState, Origin, Record, Sink, Tombstone, Tombstones, Value, Verified, annotations, identity,
};
use crate::platform::Access;
use crate::store::rows::{Row, RowBuilder, Rows};
use crate::store::shape::StoredRow;
use crate::store::tombstones::Gone;
use crate::store::transaction::Transaction;
use crate::store::versions;
use crate::{At, Finding, Findings, Reason, Result, clock};

/// What to do with a record whose `id` the store already uses for other content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[cfg_attr(feature = "server", derive(serde::Deserialize), serde(rename_all = "lowercase"))]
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

/// Which memories with a tombstone a load brings back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Revive {
    Nothing,
    Removed,
    Forgotten,
}

#[derive(Clone)]
pub(crate) struct LoadOptions {
    pub(crate) on_conflict: OnConflict,
    pub(crate) revive: Revive,
    pub(crate) rebuild_foreign: bool,
    pub(crate) embedder: Arc<dyn Embedder>,
    /// Do everything but the last step.
    pub(crate) dry_run: bool,
    /// The file that line numbers refer to.
    pub(crate) source: PathBuf,
    /// Who may read the source.
    pub(crate) access: Access,
    /// The cache of a new store whose ids come in any order, in KiB.
    pub(crate) cache_kib: u32,
}

impl LoadOptions {
    /// For a load whose new store only its owner may read.
    pub(crate) fn private(source: impl Into<PathBuf>, on_conflict: OnConflict) -> Self {
        Self {
            on_conflict,
            revive: Revive::Removed,
            rebuild_foreign: false,
            embedder: embedder::default(),
            dry_run: false,
            source: source.into(),
            access: Access::OWNER_ONLY,
            cache_kib: 80 << 10,
        }
    }

    pub(super) fn row_builder(&self) -> RowBuilder {
        RowBuilder { embedder: self.embedder.clone(), rebuild_foreign: self.rebuild_foreign, ..RowBuilder::default() }
    }
}

/// What a feature adds to a load, inside its transaction.
pub(crate) trait LoadPolicy: Send + Sync {
    fn load(&self, loader: &mut Loader, row: &Row<'_>) -> Result<()> {
        loader.load(row)
    }

    /// Whether a duplicate's metadata differs from the stored row's in nothing that a user should hear of.
    fn has_same_metadata(&self, _incoming: &Record<'_>, _stored: &Record<'_>) -> bool {
        false
    }

    /// Whether [`LoadPolicy::finish`] has work even if no record is new.
    fn has_work(&self) -> bool {
        false
    }

    /// Runs after the last record.
    fn finish(&self, _loader: &mut Loader) -> Result<()> {
        Ok(())
    }
}

/// The policy that adds nothing.
pub(crate) struct PlainLoad;

impl LoadPolicy for PlainLoad {}

/// A sink that ends in a store.
pub(crate) trait Load: Sink {
    /// Called before any record is staged.
    fn set_policy(&mut self, policy: Arc<dyn LoadPolicy>);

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
    /// Records that a tombstone kept out.
    pub(crate) forgotten: u64,
    /// The vectors of the loaded rows, by [`Origin`].
    pub(crate) vectors: [u64; 3],
    pub(crate) annotations_merged: u64,
    pub(crate) attachments: u64,
    /// Duplicates that differ, conflicts that were settled, and annotations that were not stored.
    pub(crate) notes: Findings,
    /// The row that the last record became, or turned out to be.
    pub(crate) last_id: String,
    /// The store's model, and the rows that still lack its vectors.
    pub(crate) unembedded: Option<(String, Vec<i64>)>,
}

impl Outcome {
    pub(crate) fn vectors(&self, origin: Origin) -> u64 {
        self.vectors[origin as usize]
    }
}

pub(crate) struct Loader {
    pub(crate) transaction: Transaction,
    pub(crate) outcome: Outcome,
    pub(super) policy: Arc<dyn LoadPolicy>,
    options: LoadOptions,
    conflicts: Findings,
}

impl Loader {
    pub(crate) fn new(transaction: Transaction, options: LoadOptions) -> Self {
        let (outcome, conflicts) = Default::default();
        Self { transaction, outcome, policy: Arc::new(PlainLoad), options, conflicts }
    }

    pub(super) fn load_all(&mut self, rows: &Rows) -> Result<()> {
        let policy = Arc::clone(&self.policy);
        rows.iter().try_for_each(|row| policy.load(self, &row))
    }

    /// Fails if any conflict was left open.
    pub(crate) fn check_conflicts(&mut self) -> Result<()> {
        std::mem::take(&mut self.conflicts).refuse_any()
    }

    /// The work after the last record.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.check_conflicts()?;
        self.transaction.restore_indexes()?;
        if self.outcome.forgotten > 0 {
            let message = format!("{} records were left out, because they were deleted here", self.outcome.forgotten);
            self.outcome.notes.push(Finding::new(Reason::Forgotten, message).in_file(&self.options.source));
        }
        Arc::clone(&self.policy).finish(self)
    }

    /// Takes over the source's tombstones, and returns those that are new.
    pub(super) fn add_tombstones(&mut self, tombstones: &[Tombstone]) -> Result<Vec<Tombstone>> {
        let mut new = Vec::new();
        for tombstone in tombstones {
            if self.transaction.add_tombstone(tombstone)? {
                new.push(*tombstone);
            }
        }
        Ok(new)
    }

    /// A load deletes nothing, so it only names the rows that its source has forgotten.
    pub(super) fn note_rows_under(&mut self, tombstones: &Tombstones) -> Result<()> {
        if tombstones.is_empty() {
            return Ok(());
        }
        let (shape, path) = (self.transaction.shape(), self.transaction.path());
        let mut query = self.transaction.connection().prepare(&shape.select("")).at(path)?;
        let mut rows = query.query([]).at(path)?;
        while let Some(row) = rows.next().at(path)? {
            let record = shape.lossy_record(row);
            if tombstones.covers(&record) {
                let message = "the source has forgotten this memory, and the store still has it";
                self.outcome.notes.push(record.finding(Reason::ForgottenAtSource, message).in_file(path));
            }
        }
        Ok(())
    }

    /// A *twin* is the row with the record's identity, and a *holder* the row with its id.
    ///
    /// | Holder | Twin | The record is |
    /// |---|---|---|
    /// | none | none | new, unless it has a tombstone |
    /// | same content | any | a duplicate of the holder |
    /// | none | yes | a duplicate of the twin |
    /// | other content | yes | a conflict if conflicts stop the run, else a duplicate of the twin |
    /// | other content | none | a conflict |
    pub(crate) fn load(&mut self, row: &Row<'_>) -> Result<()> {
        match self.transaction.find_by_identity(row)? {
            None => self.load_new(row),
            twin => self.load_known(row, twin),
        }
    }

    /// [`Loader::load`] for a row that has no twin.
    pub(crate) fn load_new(&mut self, row: &Row<'_>) -> Result<()> {
        if self.is_kept_out(row)? || self.insert(row)? { Ok(()) } else { self.load_known(row, None) }
    }

    fn load_known(&mut self, row: &Row<'_>, mut twin: Option<StoredRow>) -> Result<()> {
        let record = self.record(row)?;
        if let Some(stale) = twin.take_if(|twin| is_stale_and_other(&twin.record, &record)) {
            self.rehash(&stale)?;
            return self.load(row);
        }
        if let Some(namesake) = twin.take_if(|twin| identity::differ_in_summary_alone(&twin.record, &record))
            && namesake.record.id() != record.id()
        {
            return self.load_without_hash(row, &record);
        }
        match (self.transaction.find_by_id(row.id())?, twin) {
            (Some(holder), twin) if identity::same_content(&holder.record, &record) => {
                let mut row = row.clone();
                if twin.is_some_and(|twin| twin.rowid != holder.rowid) {
                    // Another row has the identity, so this one keeps a hash of its own or gets none.
                    let own = holder.record.cell(Field::ContentHash);
                    let is_shared = own == row.cell(Field::ContentHash);
                    row.cells[Field::ContentHash as usize] = if is_shared { Cell::Text(b"") } else { own };
                }
                self.duplicate(&row, &record, &holder, None)
            }
            (Some(holder), Some(twin))
                if self.options.on_conflict == OnConflict::Stop && !was_kept_as(&twin, &record) =>
            {
                self.conflict(row, &record, &holder)
            }
            (holder, Some(twin)) => self.duplicate(row, &record, &twin, holder.as_ref()),
            (Some(holder), None) => self.conflict(row, &record, &holder),
            (None, None) => {
                let message = "a unique index that the store's owner added refuses it";
                Err(self.place(record.finding(Reason::InvalidRecord, message), row).into())
            }
        }
    }

    /// Whether a tombstone keeps the row out. If the row may come back, its tombstones go.
    fn is_kept_out(&mut self, row: &Row<'_>) -> Result<bool> {
        Ok(self.transaction.has_tombstones() && self.keeps_out(&self.record(row)?)?)
    }

    /// [`Loader::is_kept_out`] for a record, which is counted if so.
    pub(crate) fn keeps_out(&mut self, record: &Record<'_>) -> Result<bool> {
        match (self.transaction.tombstone_of(record)?, self.options.revive) {
            (None, _) => Ok(false),
            (Some(_), Revive::Forgotten) | (Some(Gone::Removed), Revive::Removed) => {
                self.transaction.revive(record).map(|()| false)
            }
            (Some(_), _) => {
                self.outcome.forgotten += 1;
                Ok(true)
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
    pub(crate) fn record<'r>(&self, row: &Row<'r>) -> Result<Record<'r>> {
        let mut record = Record::from_cells(|field| row.cell(field)).map_err(|fault| self.place(*fault, row))?;
        if !row.has_id {
            record.set(Field::Id, Value::Null);
        }
        if !row.has_time {
            record.set(Field::CreatedAt, Value::Null);
        }
        if row.vector != Origin::Reused {
            record.set(Field::Embedding, Value::Null);
        }
        Ok(record)
    }

    /// Runs `step` on the row that `record` makes.
    pub(crate) fn with_row<T: Default>(
        &mut self,
        line: u64,
        record: &mut Record<'_>,
        step: impl FnOnce(&mut Self, &Row<'_>) -> Result<T>,
    ) -> Result<T> {
        let rows = RowBuilder { rebuild_foreign: false, ..self.options.row_builder() }.single(line, record)?;
        rows.iter().next().map_or_else(|| Ok(T::default()), |row| step(self, &row))
    }

    fn place(&self, finding: Finding, row: &Row<'_>) -> Finding {
        finding.in_file(&self.options.source).at_line(row.line)
    }

    pub(crate) fn note(&mut self, row: &Row<'_>, finding: Finding) {
        self.outcome.notes.push(self.place(finding, row));
    }

    /// False if the id is taken.
    fn insert(&mut self, row: &Row<'_>) -> Result<bool> {
        let is_inserted = self.transaction.insert(row)?;
        if is_inserted {
            self.count_written(row);
        }
        Ok(is_inserted)
    }

    fn count_written(&mut self, row: &Row<'_>) {
        self.outcome.loaded += 1;
        self.outcome.vectors[row.vector as usize] += 1;
        row.id().clone_into(&mut self.outcome.last_id);
    }

    /// What someone has edited stays among the memory's versions.
    pub(crate) fn overwrite(&mut self, row: &Row<'_>, stored: &StoredRow) -> Result<()> {
        let mut row = row.clone();
        if !row.has_id {
            row.cells[Field::Id as usize] = stored.record.cell(Field::Id);
        }
        if !row.has_time {
            row.cells[Field::CreatedAt as usize] = stored.record.cell(Field::CreatedAt);
        }
        let (old, transaction) = (&stored.record, &self.transaction);
        if old.version() > 1 && row.id() == old.id() && versions::differ(old, &self.record(&row)?) {
            versions::keep(transaction.connection(), old, &clock::record_time()).at(transaction.path())?;
        }
        self.transaction.update(stored, &Field::ALL.map(|field| (field, row.cell(field))))?;
        self.count_written(&row);
        self.outcome.replaced += 1;
        Ok(())
    }

    /// Gives a row the hash of its own text, or none if another row has that identity.
    fn rehash(&mut self, stale: &StoredRow) -> Result<()> {
        let mut record = stale.record.clone();
        record.rehash();
        self.with_row(0, &mut record, |loader, row| {
            let is_taken = loader.transaction.find_by_identity(row)?.is_some();
            let hash = if is_taken { Cell::Text(b"") } else { row.cell(Field::ContentHash) };
            loader.transaction.update(stale, &[(Field::ContentHash, hash)])
        })
    }

    /// `stored` is the same memory. `holder` is another row that has the record's id.
    fn duplicate(
        &mut self,
        row: &Row<'_>,
        record: &Record<'_>,
        stored: &StoredRow,
        holder: Option<&StoredRow>,
    ) -> Result<()> {
        let mut differences = record.differences(&stored.record);
        if self.options.on_conflict == OnConflict::Replace && !differences.is_empty() {
            if let Some(holder) = holder {
                self.transaction.delete(holder, None)?;
                self.note(row, record.finding(Reason::IdConflict, describe_conflict(holder, "which was replaced")));
            }
            return self.overwrite(row, stored);
        }
        differences.retain(|field| match field {
            Field::Id => holder.is_none() || !was_kept_as(stored, record),
            Field::Metadata => !self.policy.has_same_metadata(record, &stored.record),
            _ => true,
        });
        self.outcome.duplicates += 1;
        stored.record.id().clone_into(&mut self.outcome.last_id);
        if !differences.is_empty() {
            let fields = Vec::from_iter(differences.into_iter().map(Field::key)).join(", ");
            let message = format!("already stored as {}, with another {fields}", excerpt(stored.record.id()));
            self.note(row, record.finding(Reason::Differs, message));
        }
        self.merge_annotations(row, record, stored)
    }

    pub(crate) fn merge_annotations(&mut self, row: &Row<'_>, record: &Record<'_>, stored: &StoredRow) -> Result<()> {
        let merge = annotations::merge(stored.record.text(Field::Metadata), record.text(Field::Metadata));
        if let Some(metadata) = merge.metadata {
            self.transaction.update(stored, &[(Field::Metadata, Cell::Text(metadata.as_bytes()))])?;
        }
        self.outcome.annotations_merged += merge.added;
        for item in merge.lost {
            let message = format!("an annotation was not stored: {item}");
            self.note(row, stored.record.finding(Reason::AnnotationConflict, message));
        }
        Ok(())
    }

    fn conflict(&mut self, row: &Row<'_>, record: &Record<'_>, holder: &StoredRow) -> Result<()> {
        let finding = |outcome: &str| record.finding(Reason::IdConflict, describe_conflict(holder, outcome));
        match self.options.on_conflict {
            OnConflict::Stop => self.conflicts.push(self.place(finding("so nothing was loaded"), row)),
            OnConflict::Keep => self.note(row, finding("which was kept")),
            OnConflict::Replace => {
                self.note(row, finding("which was replaced"));
                self.overwrite(row, holder)?;
            }
            OnConflict::Both => {
                let (id, loaded) = (identity::alternative_id(record), self.outcome.loaded);
                let mut renamed = row.clone();
                renamed.cells[Field::Id as usize] = Cell::Text(id.as_bytes());
                self.load(&renamed)?;
                if self.outcome.loaded > loaded {
                    self.note(row, finding(&format!("so this record was stored as {}", self.outcome.last_id)));
                }
            }
        }
        Ok(())
    }
}

/// A row whose text was edited can still hold the hash of the record that is coming in.
fn is_stale_and_other(stored: &Record<'_>, incoming: &Record<'_>) -> bool {
    matches!(identity::hash_state(stored), HashState::Stale(_)) && !identity::same_content(stored, incoming)
}

/// Whether an earlier run stored the record as this row, because its id was taken.
fn was_kept_as(stored: &StoredRow, record: &Record<'_>) -> bool {
    stored.record.id() == identity::alternative_id(record)
}

fn describe_conflict(holder: &StoredRow, outcome: &str) -> String {
    let (identifier, text) = (excerpt(holder.record.text(Field::Identifier)), excerpt(holder.record.content()));
    format!("its id belongs to other content ({identifier}: {text:?}), {outcome}")
}
