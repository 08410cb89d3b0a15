//! A server's connections for writing. They are opened again when another file takes the store's path.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rusqlite::Connection;

use super::start_up::StartUp;
use crate::memories::writer::{Change, Pace, Writer};
use crate::search::searcher::Searcher;
use crate::store::wal;
use crate::store::wal::Log;
use crate::{At, Control, Result, store};

/// The write-ahead log is checkpointed after this much idle time, or this many pages.
const CHECKPOINT_IDLE: Duration = Duration::from_secs(1);
const CHECKPOINT_PAGES: i64 = 16_000;

pub(super) struct StoreWriter {
    pub(super) db: PathBuf,
    writer: Writer,
    searcher: Arc<Searcher>,
    /// Closed last, since only a connection that may write removes the log.
    log: Option<Log>,
    /// The pages that a long reader kept in the log at the last checkpoint.
    kept_pages: i64,
    /// `None` once the log has been emptied.
    last_write: Option<Instant>,
    deferred: Option<StartUp>,
    /// Whether `deferred` has failed, and is left for the next write to report.
    has_failed: bool,
}

fn new_writer(db: &Path, searcher: &Arc<Searcher>) -> Writer {
    Writer::new(db, Pace::Stream, &Control::default()).beside(searcher.clone())
}

impl StoreWriter {
    /// Brings the store up to date, unless the start-up is deferred.
    pub(super) fn start(db: &Path, searcher: Arc<Searcher>, deferred: Option<StartUp>) -> Result<Self> {
        let (writer, log) = (new_writer(db, &searcher), Some(Log::open(db)?));
        let db = db.to_owned();
        let mut writing =
            Self { db, writer, searcher, log, kept_pages: 0, last_write: None, deferred, has_failed: false };
        if writing.deferred.is_none() {
            writing.change_with_repair(|_| Ok(()))?;
            writing.index_namespaces();
        }
        Ok(writing)
    }

    /// Every call works without that index, so a store in which it cannot be made is served all the same.
    fn index_namespaces(&mut self) {
        let _ = self.change(|change| change.transaction_mut().index_namespaces());
    }

    /// Reads the store without a lock.
    pub(super) fn read<T>(&mut self, read: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.reopen()?;
        read(self.log.as_ref().ok_or_else(|| wal::replaced(&self.db))?.connection()).at(&self.db)
    }

    /// Moves the log into the store. Returns whether it is then empty, which a long reader can prevent.
    pub(super) fn empty_log(&mut self) -> Result<bool> {
        let Some(log) = &mut self.log else { return Ok(false) };
        // To other connections a checkpoint looks like a commit.
        self.kept_pages = self.searcher.across(log.connection(), &[], || log.empty())?;
        Ok(log.note_rest())
    }

    pub(super) fn run_start_up(&mut self) -> Result<()> {
        if let Some(start_up) = &self.deferred {
            start_up.run(&Control::default())?;
        }
        self.deferred = None;
        Ok(())
    }

    /// Runs `steps` in one transaction, which is on disk and in the named store if this succeeds.
    pub(super) fn change<T>(&mut self, steps: impl FnOnce(&mut Change<'_>) -> Result<T>) -> Result<T> {
        self.reopen()?;
        self.run_start_up()?;
        let outcome = self.writer.change(steps)?;
        self.last_write = Some(Instant::now());
        let Some(log) = self.log.as_mut().filter(|log| !log.is_detached()) else { return Err(wal::replaced(&self.db)) };
        // The commit stands whatever becomes of the checkpoint, which the next write tries again.
        if log.after_commit().is_ok_and(|pages| pages > self.kept_pages + CHECKPOINT_PAGES) {
            self.kept_pages = log.restart().unwrap_or(0);
        }
        Ok(outcome)
    }

    /// The same, and runs `steps` again after rebuilding an index that they find damaged.
    pub(super) fn change_with_repair<T>(&mut self, mut steps: impl FnMut(&mut Change<'_>) -> Result<T>) -> Result<T> {
        store::with_repair(&self.db.clone(), &Control::default(), || self.change(&mut steps))
    }

    /// Closes every connection to files that are no longer the store's, and opens the log of those that are.
    fn reopen(&mut self) -> Result<()> {
        if self.log.as_ref().is_none_or(Log::is_outdated) {
            self.writer = new_writer(&self.db, &self.searcher);
            self.searcher.close();
            (self.log, self.kept_pages) = (None, 0);
            self.log = Some(Log::open(&self.db)?);
        }
        Ok(())
    }

    /// The work of an idle server. What fails here fails the next write too, which reports it.
    pub(super) fn maintain(&mut self) {
        if self.log.is_some() {
            let _ = self.reopen();
        }
        if self.deferred.is_some()
            && !self.has_failed
            && matches!(store::is_locked(&self.db, &Control::default()), Ok(false))
        {
            self.has_failed = self.change(|_| Ok(())).is_err();
            if !self.has_failed {
                self.index_namespaces();
            }
        }
        if self.last_write.take_if(|time| time.elapsed() > CHECKPOINT_IDLE).is_some() {
            let _ = self.empty_log();
        }
    }
}
