//! Reads every row of a store in the order of its id, on all cores.

use std::collections::HashSet;
use std::path::Path;
use std::sync::OnceLock;

use parking_lot::Mutex;
use rusqlite::Connection;

use super::shape::{IdentityIndex, Shape};
use super::sql::{collect, data_version};
use super::{Store, open_reader};
use crate::error::At;
use crate::files::Attachment;
use crate::record::identity::{self, HashState};
use crate::record::{Field, Record};
use crate::stream::parallel::{self, Ticket};
use crate::stream::{Batch, Intake, Sink, Verified};
use crate::{Control, Error, Finding, Findings, Phase, Reason, Result};

/// Rows per job, and the text at which a job hands over early. Both depend on content alone,
/// so equal stores give equal gzip members.
const JOB_ROWS: usize = 512;
const JOB_BYTES: usize = 8 << 20;

impl Store {
    /// Streams the store into `intake`.
    pub(crate) fn read<S: Sink>(self, intake: Intake<'_, S>) -> Result<Verified> {
        self.confirmed(|store| store.read_all(intake))
    }

    fn read_all<S: Sink>(self, intake: Intake<'_, S>) -> Result<Verified> {
        let (path, control) = (self.path.clone(), intake.control);
        let (store, helpers) = self.with_helpers(control)?;
        let is_usable = |found: &Attachment| {
            if intake.rules.copies_attachments { found.is_intact(control) } else { found.path.exists() }
        };
        let (attachments, gone): (Vec<_>, Vec<_>) = store.attachments()?.into_iter().partition(is_usable);
        intake.note(gone.iter().map(|Attachment { reference, path, .. }| {
            Finding::new(Reason::FileUnreadable, "the attachment is gone or damaged").about(&reference.id).in_file(path)
        }));
        intake.offer_tombstones(super::tombstones::forgotten(&store.connection, &store.shape).at(&path)?);
        let rowids = store.rowids_by_id()?;
        control.begin(Phase::Reading, rowids.len() as u64);
        let Store { connection, shape, .. } = store;
        if !shape.extra.is_empty() {
            let message = format!(
                "values in the extra columns {} travel in metadata._interchange_unknown",
                shape.extra.join(", ")
            );
            intake.note([Finding::new(Reason::IrregularColumn, message)]);
        }

        let threads = helpers.len() + 1;
        let readers = Mutex::new(Vec::from_iter(helpers.into_iter().chain([connection])));
        let scan = Scan {
            path: &path,
            select: shape.select("WHERE rowid = ?1"),
            shape,
            intake: &intake,
            shadowed: OnceLock::new(),
        };
        let mut jobs = rowids.chunks(JOB_ROWS);
        parallel::run(
            threads,
            |(job, ..): &mut (&[i64], Option<Connection>, Batch<S::Batch>)| {
                Ok(jobs.next().map(|next| *job = next).is_some())
            },
            |(job, reader, batch), ticket| {
                *reader = reader.take().or_else(|| readers.lock().pop());
                scan.read_rows(reader.as_ref().ok_or(Error::Interrupted)?, job, batch, ticket)
            },
        )?;
        intake.finish(Findings::default(), Findings::default(), attachments)
    }

    /// More connections that see the very same state. None if the store is small, or was written
    /// to while they were opened.
    pub(super) fn with_helpers(self, control: &Control) -> Result<(Self, Vec<Connection>)> {
        let path = self.path.as_path();
        let last: Option<i64> =
            self.connection.query_one("SELECT max(rowid) FROM memories", [], |row| row.get(0)).at(path)?;
        if last.unwrap_or(0) < 4 * JOB_ROWS as i64 {
            return Ok((self, Vec::new()));
        }
        let version = || data_version(&self.connection).at(path);
        self.connection.execute_batch("COMMIT").at(path)?;
        let before = version()?;
        let store = Store::open(path, control)?;
        let open = |_| {
            let helper = open_reader(path, control)?;
            helper.execute_batch("BEGIN; SELECT 1 FROM sqlite_schema WHERE 0").at(path).map(|()| helper)
        };
        let helpers = (1..parallel::threads()).map(open).collect::<Result<_>>()?;
        // Without locks, a connection's version never changes.
        let is_newest = self.unlocked.as_ref().is_none_or(|unlocked| unlocked.is_newest());
        Ok((store, if is_newest && version()? == before { helpers } else { Vec::new() }))
    }

    fn rowids_by_id(&self) -> Result<Vec<i64>> {
        let (connection, path) = (&self.connection, self.path.as_path());
        let rowids: Vec<i64> =
            collect(connection, "SELECT rowid FROM memories ORDER BY id COLLATE BINARY", |row| row.get(0)).at(path)?;
        // A damaged index could hide rows. The table is only counted if its rowids have gaps.
        let count = |sql: &str| {
            connection
                .query_one(sql, [], |row| row.get::<_, Option<i64>>(0))
                .map(|n| n == Some(rowids.len() as i64))
                .at(path)
        };
        let span = "SELECT (SELECT max(rowid) FROM memories) - (SELECT min(rowid) FROM memories) + 1";
        if count(span).unwrap_or(false) || count("SELECT count(*) FROM memories NOT INDEXED")? {
            return Ok(rowids);
        }
        Err(Error::refuse(Reason::CorruptStore, path, "the index on id does not cover every row; REINDEX mends that"))
    }
}

struct Scan<'a, S> {
    path: &'a Path,
    shape: Shape,
    select: String,
    intake: &'a Intake<'a, S>,
    /// Rows that have the identity of another once stale hashes are recomputed.
    shadowed: OnceLock<Option<HashSet<i64>>>,
}

impl<S: Sink> Scan<'_, S> {
    fn read_rows(
        &self,
        reader: &Connection,
        rowids: &[i64],
        batch: &mut Batch<S::Batch>,
        ticket: &Ticket<'_>,
    ) -> Result<()> {
        let mut query = reader.prepare_cached(&self.select).at(self.path)?;
        let mut bytes = 0;
        for &rowid in rowids {
            let mut rows = query.query([rowid]).at(self.path)?;
            let row = rows.next().at(self.path)?;
            let row = row.ok_or_else(|| {
                Error::refuse(Reason::CorruptStore, self.path, "the index on id names a row that is gone")
            })?;
            match self.shape.record(row).and_then(|record| record.check_exportable().map(|()| record)) {
                Ok(mut record) => {
                    bytes += record.content().len()
                        + record.text(Field::Metadata).len()
                        + 4 * crate::record::embedding::dimensions(&record);
                    self.offer(reader, rowid, &mut record, batch)?;
                }
                Err(fault) => self.intake.reject(batch, 0, *fault),
            }
            if bytes >= JOB_BYTES {
                bytes = 0;
                self.intake.commit_in_turn(batch, ticket)?;
            }
        }
        self.intake.commit_in_turn(batch, ticket)?;
        self.intake.control.advance(rowids.len() as u64)
    }

    fn offer(
        &self,
        reader: &Connection,
        rowid: i64,
        record: &mut Record<'_>,
        batch: &mut Batch<S::Batch>,
    ) -> Result<()> {
        let mut hash = identity::hash_state(record);
        let may_collide = matches!(hash, HashState::Stale(_)) || self.shape.identity_index == IdentityIndex::Missing;
        if may_collide && self.is_shadowed(reader, rowid)? {
            let message = "another row is the same memory, so this one travels with an empty content_hash";
            self.intake.warn(batch, 0, record.finding(Reason::EmptyContentHash, message));
            record.set(Field::ContentHash, "");
            hash = HashState::Empty;
        }
        if record.has_raw_columns() {
            let message =
                format!("{} holds a value that the record format cannot express", record.raw_column_names().join(", "));
            self.intake.warn(batch, 0, record.finding(Reason::IrregularColumn, message));
        }
        self.intake.offer_hashed(batch, 0, hash, record)
    }

    fn is_shadowed(&self, reader: &Connection, rowid: i64) -> Result<bool> {
        let mut failure = None;
        let shadowed =
            self.shadowed.get_or_init(|| self.find_shadowed(reader).map_err(|error| failure = Some(error)).ok());
        match shadowed {
            Some(shadowed) => Ok(shadowed.contains(&rowid)),
            // Another thread met the error, so meet it again.
            None => {
                failure.map_or_else(|| self.find_shadowed(reader).map(|rows| rows.contains(&rowid)), Err).at(self.path)
            }
        }
    }

    /// Of the rows with one identity, the first whose hash was right keeps it.
    fn find_shadowed(&self, reader: &Connection) -> rusqlite::Result<HashSet<i64>> {
        let mut position = 0_u32..;
        let keys: Vec<_> = collect(reader, &self.shape.select("ORDER BY id"), |row| {
            let Ok(mut record) = self.shape.record(row) else { return Ok(None) };
            let hash = identity::hash_state(&record);
            if let HashState::Stale(actual) = hash {
                record.set(Field::ContentHash, actual.to_string());
            }
            let (is_stale, rowid) = (matches!(hash, HashState::Stale(_)), self.shape.rowid(row)?);
            Ok(identity::key(&record).map(|key| (key.to_le_bytes(), is_stale, position.next(), rowid)))
        })?;
        let mut keys: Vec<_> = keys.into_iter().flatten().collect();
        keys.sort_unstable();
        Ok(keys.array_windows().filter(|[a, b]| a.0 == b.0).map(|[_, later]| later.3).collect())
    }
}
