//! Small changes to a store, on a connection that stays open between them.
//!
//! Rows go through the same loader as those of a restore. Other programs may write between two
//! changes, alter the schema or replace the file, so each change first looks for that.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use serde_json::json;

use super::connection::{lock, open_writer, prepare};
use super::events::{self, rising_id};
use super::fulltext::{self, Edits};
use super::load::{Identities, LoadOptions, Loader, OnConflict, Outcome};
use super::query::{age_sql, define_functions};
use super::rows::Rows;
use super::sql::run;
use crate::error::At;
use crate::memories::Searcher;
use crate::platform::FileId;
use crate::publish::{self, Staging};
use crate::record::{Cell, Field, Record};
use crate::{Control, Error, Reason, Result, clock};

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
    namespace: String,
    ttl_seconds: Option<i64>,
}

impl Addition {
    pub(crate) fn new(record: &mut Record<'_>) -> Self {
        let mut row = Rows::default();
        row.push_naming(0, record, false, &clock::record_time(), rising_id);
        let text = |field| record.text(field).to_owned();
        let ttl_seconds =
            if let Cell::Integer(seconds) = record.cell(Field::TtlSeconds) { Some(seconds) } else { None };
        Self { content_hash: text(Field::ContentHash), row, namespace: text(Field::Namespace), ttl_seconds }
    }
}

pub(crate) struct Writer {
    path: PathBuf,
    pace: Pace,
    control: Control,
    session: Option<Session>,
    searcher: Option<Arc<Searcher>>,
}

/// A connection, and what was true of the store when it was opened.
struct Session {
    connection: Connection,
    loader: Loader,
    file: FileId,
    schema_cookie: i64,
    /// Whether the full-text triggers are off. FTS5 writes a segment for each triggered statement.
    indexes_by_hand: bool,
    /// Whether the open transaction also holds an upgrade of the store.
    is_new: bool,
}

impl Writer {
    /// The store is opened by the first change.
    pub(crate) fn new(path: &Path, pace: Pace, control: &Control) -> Self {
        Self { path: path.to_owned(), pace, control: control.clone(), session: None, searcher: None }
    }

    /// A writer whose changes do not cost `searcher` what it has read.
    #[cfg_attr(not(feature = "server"), expect(dead_code))]
    pub(crate) fn beside(self, searcher: Arc<Searcher>) -> Self {
        Self { searcher: Some(searcher), ..self }
    }

    /// Runs `steps` in one transaction. On any error the store is as it was.
    pub(crate) fn change<T>(&mut self, steps: impl FnOnce(&mut Change<'_>) -> Result<T>) -> Result<T> {
        let mut session = match self.begin() {
            Err(error) if error.reason() == Reason::StoreBusy => self.begin_after_restore(error)?,
            begun => begun?,
        };
        let before = session.connection.total_changes();
        let mut change = Change {
            path: &self.path,
            connection: &session.connection,
            loader: &mut session.loader,
            edits: Vec::new(),
        };
        let outcome = steps(&mut change);
        let (edits, connection) = (change.edits, &session.connection);
        // A single change that wrote no row leaves the schema as it was, too.
        let commits = outcome.is_ok() && (self.pace == Pace::Stream || connection.total_changes() > before);
        if commits && session.indexes_by_hand {
            edits.iter().try_for_each(|edits| edits.apply(connection)).at(&self.path)?;
        }
        let end = || run(connection, if commits { "COMMIT" } else { "ROLLBACK" });
        // An upgrade, or a trigger of the store's owner, may have changed anything.
        let searcher = self.searcher.as_ref().filter(|_| commits && session.indexes_by_hand && !session.is_new);
        let ended = searcher.map_or_else(end, |searcher| searcher.across_additions(connection, end)).at(&self.path);
        if ended.is_ok() && (commits || !session.is_new) {
            self.session = Some(Session { is_new: false, ..session });
        }
        outcome.and_then(|value| ended.map(|()| value))
    }

    fn begin(&mut self) -> Result<Session> {
        let is_there = |session: &Session| FileId::at(&self.path).is_ok_and(|file| file == session.file);
        if let Some(session) = self.session.take().filter(is_there) {
            let connection = &session.connection;
            lock(connection, &self.path, &self.control)?;
            if schema_cookie(connection).at(&self.path)? == session.schema_cookie {
                return Ok(session);
            }
        }
        self.connect()
    }

    /// A restore holds the store for as long as it needs, and the staging folder with it.
    fn begin_after_restore(&mut self, busy: Error) -> Result<Session> {
        const AT_ONCE: Duration = Duration::from_millis(1);
        let target = publish::resolve(&self.path)?;
        if !matches!(Staging::acquire(&target, &self.control.within(AT_ONCE)), Err(Error::Interrupted)) {
            return Err(busy);
        }
        let _turn = Staging::acquire(&target, &self.control)?;
        self.begin()
    }

    fn connect(&self) -> Result<Session> {
        let path = self.path.as_path();
        let connection = open_writer(path, &self.control)?;
        let file = FileId::at(path).at(path)?;
        define_functions(&connection).at(path)?;
        if self.pace == Pace::Stream {
            stream(&connection).at(path)?;
        }
        lock(&connection, path, &self.control)?;
        let shape = prepare(&connection, path)?;
        let settle = || {
            if !fulltext::is_complete(&connection, &shape)? {
                fulltext::drop_triggers(&connection)?;
                fulltext::rebuild(&connection)?;
                fulltext::create_triggers(&connection, &shape)?;
            }
            let has_triggers = connection
                .set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, fulltext::has_other_triggers(&connection)?)?;
            Ok((!has_triggers, schema_cookie(&connection)?))
        };
        let settled: rusqlite::Result<_> = settle();
        let (indexes_by_hand, schema_cookie) = settled.at(path)?;
        let options = LoadOptions::private(path, OnConflict::Stop);
        let identities = Identities::Indexed(shape.select_by_identity());
        let loader = Loader::new(path, shape, identities, options);
        Ok(Session { connection, loader, file, schema_cookie, indexes_by_hand, is_new: true })
    }
}

/// Lets readers work beside the writer, and leaves checkpoints to the caller.
fn stream(connection: &Connection) -> rusqlite::Result<()> {
    let mode: String = connection.query_one("PRAGMA journal_mode = WAL", [], |row| row.get(0))?;
    if mode != "wal" {
        return Ok(());
    }
    connection.execute_batch("PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -32768")
}

fn schema_cookie(connection: &Connection) -> rusqlite::Result<i64> {
    connection.prepare_cached("PRAGMA schema_version")?.query_one([], |row| row.get(0))
}

/// An open transaction. Its steps remove no row, and change the text and identifier of none.
pub(crate) struct Change<'a> {
    pub(super) path: &'a Path,
    pub(super) connection: &'a Connection,
    loader: &'a mut Loader,
    edits: Vec<Edits>,
}

impl Change<'_> {
    /// Stores a memory, unless the store already has it.
    pub(crate) fn add(&mut self, addition: &Addition) -> Result<Outcome> {
        let edits = self.loader.load(self.connection, &addition.row);
        let (outcome, conflicts) = (std::mem::take(&mut self.loader.outcome), self.loader.check_conflicts());
        self.edits.push(edits?);
        conflicts?;
        if outcome.loaded > 0 {
            let payload = json!({Field::ContentHash.column(): addition.content_hash});
            self.log(&addition.namespace, events::CREATED, Some(&outcome.last_id), &payload)?;
        } else if self.renew(&outcome.last_id, addition.ttl_seconds).at(self.path)? {
            let payload = json!({Field::TtlSeconds.column(): addition.ttl_seconds});
            self.log(&addition.namespace, "memory.renewed", Some(&outcome.last_id), &payload)?;
        }
        Ok(outcome)
    }

    /// Lets an expired row live for `ttl_seconds` from now, or for ever. Else no search would find what was just added.
    fn renew(&self, id: &str, ttl_seconds: Option<i64>) -> rusqlite::Result<bool> {
        let age = age_sql("created_at");
        let sql = format!(
            "UPDATE memories SET ttl_seconds = min({age} + ?2, {}), updated_at = ?3 WHERE id = ?1 AND {age} >= ttl_seconds",
            i64::MAX
        );
        Ok(self.connection.prepare_cached(&sql)?.execute((id, ttl_seconds, clock::record_time()))? > 0)
    }

    pub(crate) fn log(&self, namespace: &str, kind: &str, id: Option<&str>, payload: &serde_json::Value) -> Result<()> {
        events::append(self.connection, namespace, kind, id, payload).at(self.path)
    }
}
