//! Small changes to a store, on a connection that stays open between them.
//!
//! Rows go through the same loader as those of a restore. Other programs may write between two
//! changes, alter the schema or replace the file, so each change first looks for that.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::json;

use super::promotion::unknown_memory;
use crate::format::{Cell, Field, Record, identity};
use crate::io::{Staging, publish};
use crate::platform::FileId;
use crate::search::searcher::Searcher;
use crate::store::events::rising_id;
use crate::store::lookup::is_within;
use crate::store::rows::{RowBuilder, Rows};
use crate::store::sql::run;
use crate::store::{
    LoadOptions, Loader, OnConflict, Outcome, PromotionState, Revive, Row, StoredRow, Transaction, events, lock,
    open_writer, with_repair,
};
use crate::{At, Control, Error, Reason, Result, clock};

/// How many changes a [`Writer`] is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    /// One.
    Single,
    /// Many. The caller moves the log into the store.
    Stream,
}

/// A new memory, ready to be stored.
pub(crate) struct Addition {
    pub(crate) content_hash: String,
    row: Rows,
}

impl Addition {
    pub(crate) fn new(record: &mut Record<'_>) -> Result<Self> {
        let row = RowBuilder { new_id: rising_id, ..RowBuilder::default() }.single(0, record)?;
        Ok(Self { content_hash: record.text(Field::ContentHash).to_owned(), row })
    }
}

pub(crate) struct Writer {
    path: PathBuf,
    pace: Pace,
    control: Control,
    /// The last transaction, which has ended, and the file that it was on.
    last: Option<(Transaction, FileId)>,
    searcher: Option<Arc<Searcher>>,
}

impl Writer {
    /// The store is opened by the first change.
    pub(crate) fn new(path: &Path, pace: Pace, control: &Control) -> Self {
        Self { path: path.to_owned(), pace, control: control.clone(), last: None, searcher: None }
    }

    /// A writer whose changes do not cost `searcher` what it has read.
    #[cfg_attr(not(feature = "server"), expect(dead_code))]
    pub(crate) fn beside(self, searcher: Arc<Searcher>) -> Self {
        Self { searcher: Some(searcher), ..self }
    }

    /// Runs `steps` in one transaction. On any error the store is as it was.
    pub(crate) fn change<T>(&mut self, steps: impl FnOnce(&mut Change<'_>) -> Result<T>) -> Result<T> {
        let Begun { mut transaction, file, is_new } = match self.begin() {
            Err(error) if error.reason() == Reason::StoreBusy => self.begin_after_restore(error)?,
            begun => begun?,
        };
        transaction.take_touched();
        let options = LoadOptions { revive: Revive::Forgotten, ..LoadOptions::private(&self.path, OnConflict::Stop) };
        let mut loader = Loader::new(transaction, options);
        let value = steps(&mut Change { loader: &mut loader, namespaces: Vec::new() })?;
        let mut transaction = loader.transaction;
        // A single change that wrote no row leaves the schema as it was, too.
        if self.pace == Pace::Single && !transaction.has_changes() {
            return Ok(value);
        }
        // An upgrade, or a trigger of the store's owner, may have changed anything.
        let searcher = self.searcher.as_ref().filter(|_| !is_new && transaction.has_no_side_effects());
        let touched = transaction.take_touched();
        transaction.commit_through(|connection| match searcher {
            Some(searcher) => searcher.across(connection, &touched, || run(connection, "COMMIT")),
            None => run(connection, "COMMIT"),
        })?;
        self.last = Some((transaction, file));
        Ok(value)
    }

    fn begin(&mut self) -> Result<Begun> {
        if let Some((last, file)) = self.last.take()
            && FileId::at(&self.path).is_ok_and(|now| now == file)
            && let Some(transaction) = last.begin_again()?
        {
            return Ok(Begun { transaction, file, is_new: false });
        }
        self.connect()
    }

    /// A restore holds the store for as long as it needs, and the staging folder with it.
    fn begin_after_restore(&mut self, busy: Error) -> Result<Begun> {
        const AT_ONCE: Duration = Duration::from_millis(1);
        let target = publish::resolve(&self.path)?;
        if !matches!(Staging::acquire(&target, &self.control.within(AT_ONCE)), Err(Error::Interrupted)) {
            return Err(busy);
        }
        let _turn = Staging::acquire(&target, &self.control)?;
        self.begin()
    }

    fn connect(&self) -> Result<Begun> {
        let path = self.path.as_path();
        let connection = open_writer(path, &self.control)?;
        let file = FileId::at(path).at(path)?;
        if self.pace == Pace::Stream {
            stream(&connection).at(path)?;
        }
        lock(&connection, path, &self.control)?;
        Ok(Begun { transaction: Transaction::on_locked(connection, path, &self.control)?, file, is_new: true })
    }
}

/// Makes one change to the store at `db`.
pub(super) fn change_once<T>(
    db: &Path,
    control: &Control,
    mut steps: impl FnMut(&mut Change<'_>) -> Result<T>,
) -> Result<T> {
    with_repair(db, control, || Writer::new(db, Pace::Single, control).change(&mut steps))
}

struct Begun {
    transaction: Transaction,
    file: FileId,
    /// Whether the connection is new, so that the transaction may also hold an upgrade of the store.
    is_new: bool,
}

/// Lets readers work beside the writer, and leaves checkpoints to the caller.
fn stream(connection: &Connection) -> rusqlite::Result<()> {
    let mode: String = connection.query_one("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
    if mode != "wal" {
        return Ok(());
    }
    connection.execute_batch("PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -32768")
}

/// An open transaction. Its steps move no row to another namespace.
pub(crate) struct Change<'a> {
    pub(super) loader: &'a mut Loader,
    /// If there are any, an id of another namespace is unknown.
    pub(crate) namespaces: Vec<String>,
}

impl Change<'_> {
    /// Stores a memory, even one that was forgotten. One that the store has is renewed.
    pub(crate) fn add(&mut self, addition: &Addition) -> Result<Outcome> {
        for row in addition.row.iter() {
            self.add_row(&row, &addition.content_hash)?;
        }
        self.loader.check_conflicts()?;
        // In the same transaction, so that a searcher never has to read a row twice.
        self.loader.outcome.notes.extend(self.loader.transaction.embed_written()?);
        Ok(std::mem::take(&mut self.loader.outcome))
    }

    fn add_row(&mut self, row: &Row<'_>, content_hash: &str) -> Result<()> {
        let record = self.loader.record(row)?;
        let twin = self.transaction().find_by_identity(row)?;
        if let Some(known) = twin.filter(|twin| identity::same_content(&twin.record, &record)) {
            // What the renewal sets is no difference to warn of.
            let mut compared = row.clone();
            for field in [Field::TtlSeconds, Field::PromotionState, Field::UpdatedAt] {
                compared.cells[field as usize] = known.record.cell(field);
            }
            self.loader.load(&compared)?;
            return self.renew(&known, record.integer(Field::TtlSeconds));
        }
        self.loader.load(row)?;
        if self.loader.outcome.loaded == 0 {
            return Ok(());
        }
        let payload = json!({Field::ContentHash.column(): content_hash});
        self.log(record.text(Field::Namespace), events::CREATED, Some(&self.loader.outcome.last_id), &payload)
    }

    /// Lets a row live for `ttl_seconds` from now, or for ever, and takes it out of the archive.
    fn renew(&mut self, known: &StoredRow, ttl_seconds: Option<i64>) -> Result<()> {
        let (record, now) = (&known.record, clock::record_time());
        let mut changes = Vec::new();
        let (ttl, needs_start) = ttl_seconds.map_or((Cell::Null, false), |seconds| ttl_from(record, &now, seconds));
        if needs_start {
            changes.push((Field::CreatedAt, Cell::from(&*now)));
        }
        if ttl != record.cell(Field::TtlSeconds) {
            changes.push((Field::TtlSeconds, ttl));
        }
        if record.text(Field::PromotionState) == PromotionState::Archived.name() {
            changes.push((Field::PromotionState, Cell::from(PromotionState::Hot.name())));
        }
        if changes.is_empty() {
            return Ok(());
        }
        changes.push((Field::UpdatedAt, Cell::from(&*now)));
        self.transaction_mut().update(known, &changes)?;
        let payload = json!({Field::TtlSeconds.column(): ttl_seconds});
        self.log(record.text(Field::Namespace), "memory.renewed", Some(record.id()), &payload)
    }

    /// The row with this id.
    pub(super) fn require(&self, id: &str) -> Result<StoredRow> {
        let found = self.transaction().find_by_id(id)?;
        found.filter(|stored| is_within(&stored.record, &self.namespaces)).ok_or_else(|| unknown_memory(id))
    }

    pub(crate) fn transaction(&self) -> &Transaction {
        &self.loader.transaction
    }

    pub(crate) fn transaction_mut(&mut self) -> &mut Transaction {
        &mut self.loader.transaction
    }

    pub(crate) fn log(&self, namespace: &str, kind: &str, id: Option<&str>, payload: &serde_json::Value) -> Result<()> {
        self.transaction().log(namespace, kind, id, payload)
    }
}

/// The TTL with which a row lives for `seconds` from `now`. It counts from `created_at`, so the flag says that the row
/// has no such time and needs `now` as its own.
pub(super) fn ttl_from(record: &Record<'_>, now: &str, seconds: i64) -> (Cell<'static>, bool) {
    let [start, end] = [record.text(Field::CreatedAt), now].map(clock::parse);
    let age = start.zip(end).map(|(start, end)| end.as_second() - start.as_second());
    (Cell::Integer(seconds.saturating_add(age.unwrap_or(0)).max(1)), age.is_none())
}
