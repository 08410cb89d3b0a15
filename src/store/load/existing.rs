//! Loads into a store that exists, in one transaction.
//!
//! While the source is being verified the store is only read. Records that it already holds
//! unchanged are dropped, on all cores, and the rest wait in a spool.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Statement};

use super::loader::{Load, LoadOptions, LoadPolicy, Loader, OnConflict, Outcome, PlainLoad};
use super::spool::Spool;
use crate::format::{Field, Record, Sink, Verified, identity};
use crate::io::Staging;
use crate::store::connection::{lock, open_reader, open_writer};
use crate::store::rows::Rows;
use crate::store::shape::{IdentityIndex, Shape};
use crate::store::transaction::Transaction;
use crate::store::{attachments, fulltext, rows};
use crate::{At, Control, Phase, Result};

pub(crate) struct ExistingLoad<'a> {
    staging: &'a Staging,
    control: &'a Control,
    options: LoadOptions,
    /// `None` for an empty database.
    shape: Option<Shape>,
    lookups: Option<Lookups>,
    policy: Arc<dyn LoadPolicy>,
    spool: Spool<'a>,
    pending: Mutex<Pending>,
}

/// The queries that find a record's row.
struct Lookups {
    by_id: String,
    by_identity: Option<String>,
}

/// [`Lookups`], prepared.
struct Queries<'a> {
    by_id: Statement<'a>,
    by_identity: Option<Statement<'a>>,
}

self_cell::self_cell! {
    /// One thread's connection. Fetching its query from the cache for each record would cost a twentieth of the run.
    struct Reader {
        owner: Connection,
        #[not_covariant]
        dependent: Queries,
    }
}

impl Lookups {
    fn open(&self, path: &Path, control: &Control) -> Result<Reader> {
        let reader = Reader::try_new(open_reader(path, control)?, |connection| {
            connection.execute_batch("BEGIN")?;
            let by_identity = self.by_identity.as_ref().map(|sql| connection.prepare(sql)).transpose()?;
            connection.prepare(&self.by_id).map(|by_id| Queries { by_id, by_identity })
        });
        reader.at(path)
    }
}

struct Pending {
    /// Holds the write lock, so that what the readers see stays true.
    writer: Connection,
    spooled_rows: u64,
    unchanged: u64,
    last_id: String,
}

#[derive(Default)]
pub(crate) struct ExistingBatch {
    reader: Option<Reader>,
    rows: Rows,
    row_count: u64,
    unchanged: u64,
    last_id: String,
}

impl<'a> ExistingLoad<'a> {
    pub(crate) fn begin(staging: &'a Staging, options: LoadOptions, control: &'a Control) -> Result<Self> {
        let path = staging.target();
        let writer = open_writer(path, control)?;
        // A dry run holds the lock only while it writes.
        if !options.dry_run {
            lock(&writer, path, control)?;
        }
        let shape = Shape::read(&writer, path)?;
        // A record that matches now may have been overwritten by the time its turn comes.
        let lookups = shape.as_ref().filter(|_| options.on_conflict != OnConflict::Replace).map(|shape| Lookups {
            by_id: shape.select("WHERE id = ?1"),
            by_identity: (shape.identity_index != IdentityIndex::Missing).then(|| shape.select_by_identity()),
        });
        let spool = Spool::new(path, options.row_builder());
        let pending = Mutex::new(Pending { writer, spooled_rows: 0, unchanged: 0, last_id: String::new() });
        Ok(Self { staging, control, options, shape, lookups, policy: Arc::new(PlainLoad), spool, pending })
    }

    /// Whether the store holds the record just as it is. The loader decides on all others.
    fn is_unchanged(&self, batch: &mut ExistingBatch, record: &Record<'_>) -> Result<bool> {
        let path = self.staging.target();
        let Some(lookups) = &self.lookups else { return Ok(false) };
        let reader = match &mut batch.reader {
            Some(reader) => reader,
            none => none.insert(lookups.open(path, self.control)?),
        };
        let compare = |row: &rusqlite::Row<'_>| {
            row.get_ref(Field::Id as usize)?.as_str().unwrap_or_default().clone_into(&mut batch.last_id);
            Ok(record.is_stored_as(|field| rows::cell(row.get_ref(field as usize).unwrap_or(ValueRef::Null))))
        };
        let found = reader.with_dependent_mut(|_, queries| match &mut queries.by_identity {
            _ if !record.id().is_empty() => queries.by_id.query_row([record.cell(Field::Id)], compare),
            Some(by_identity) => by_identity.query_row(identity::FIELDS.map(|field| record.cell(field)), compare),
            None => Ok(false),
        });
        Ok(found.optional().at(path)? == Some(true))
    }
}

impl Sink for ExistingLoad<'_> {
    type Batch = ExistingBatch;

    fn stage(&self, batch: &mut ExistingBatch, line: u64, record: &mut Record<'_>) -> Result<()> {
        if self.is_unchanged(batch, record)? {
            batch.unchanged += 1;
        } else {
            self.spool.stage(&mut batch.rows, line, record)?;
            batch.row_count += 1;
        }
        Ok(())
    }

    fn finish_batch(&self, batch: &mut ExistingBatch) -> Result<()> {
        self.spool.finish_batch(&mut batch.rows)
    }

    fn commit(&self, batch: &mut ExistingBatch) -> Result<()> {
        let pending = &mut *self.pending.lock();
        pending.unchanged += std::mem::take(&mut batch.unchanged);
        pending.spooled_rows += std::mem::take(&mut batch.row_count);
        pending.last_id.clone_from(&batch.last_id);
        self.spool.commit(&mut batch.rows)
    }
}

impl Load for ExistingLoad<'_> {
    fn set_policy(&mut self, policy: Arc<dyn LoadPolicy>) {
        self.policy = policy;
    }

    fn finish(self, verified: &Verified) -> Result<Outcome> {
        let Self { staging, control, options, shape, policy, spool, pending, .. } = self;
        let (path, Pending { writer, spooled_rows, unchanged, last_id }) = (staging.target(), pending.into_inner());
        let outcome = Outcome { duplicates: unchanged, last_id, ..Outcome::default() };
        let has_extras = policy.has_work() || !verified.attachments().is_empty() || !verified.tombstones().is_empty();
        if let Some(shape) = &shape
            && spooled_rows == 0
            && !has_extras
            && fulltext::is_complete(&writer, shape).at(path)?
        {
            return Ok(outcome);
        }

        control.begin(Phase::Writing, spool.batch_count() as u64);
        if options.dry_run {
            lock(&writer, path, control)?;
        }
        let mut transaction = Transaction::on_locked(writer, path, control)?;
        transaction.expect_rows(spooled_rows)?;
        if options.dry_run {
            // A dry run never commits, so this skips all work on the full-text index.
            transaction.rebuild_fulltext()?;
        }
        let mut loader = Loader::new(transaction, options.clone());
        (loader.outcome, loader.policy) = (outcome, policy);
        spool.replay(0, |rows| loader.load_all(rows).and_then(|()| control.advance(1)))?;

        control.begin(Phase::Finishing, 0);
        loader.finish()?;
        let new_tombstones = loader.add_tombstones(verified.tombstones())?;
        loader.note_rows_under(&new_tombstones.into_iter().collect())?;
        let Loader { mut transaction, mut outcome, .. } = loader;
        let restored =
            attachments::restore(transaction.connection(), staging, verified.attachments(), &options, control)?;
        outcome.attachments = restored.count;
        // A load that changed no row leaves the schema as it was, too.
        if !options.dry_run && transaction.has_changes() {
            outcome.unembedded = transaction.take_unembedded();
            let connection = transaction.commit()?;
            if shape.is_none() {
                // The load is committed, and works in either mode.
                let _ = connection.execute_batch("PRAGMA journal_mode = WAL");
            }
        }
        restored.keep_if(!options.dry_run);
        Ok(outcome)
    }
}
