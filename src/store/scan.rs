//! Reads every row of a store in the order of its id, on all cores.

use std::collections::HashSet;
use std::path::Path;
use std::sync::OnceLock;

use parking_lot::Mutex;
use rusqlite::Connection;
use xxhash_rust::xxh3::xxh3_64;

use super::check::unless_damaged;
use super::shape::{IdentityIndex, Shape};
use super::sql::{collect, data_version};
use super::{Store, open_reader};
use crate::format::{Attachment, Batch, Field, HashState, Intake, Record, Sink, Verified, identity};
use crate::io::{Ticket, parallel};
use crate::{At, Control, Error, Finding, Findings, Phase, Reason, Result};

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
        let (store, helpers) = if intake.rules.salvage { (self, Vec::new()) } else { self.with_helpers(control)? };
        let (store, Inventory { rowids, attachments, count }) = if intake.rules.salvage {
            store.salvage(&intake)?
        } else {
            store.inventory(&intake).map(|inventory| (store, inventory))?
        };
        let is_usable = |found: &Attachment| {
            if intake.rules.copies_attachments { found.is_intact(control) } else { found.path.exists() }
        };
        let (attachments, gone): (Vec<_>, Vec<_>) = attachments.into_iter().partition(is_usable);
        intake.note(gone.iter().map(|Attachment { reference, path, .. }| {
            Finding::new(Reason::FileUnreadable, "the attachment is gone or damaged").about(&reference.id).in_file(path)
        }));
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
            rowids: &rowids,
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
        if intake.rules.salvage {
            return intake.finish_salvage(count, attachments);
        }
        intake.finish(Findings::default(), Findings::default(), attachments)
    }

    /// More connections that see the very same state. None if the store is small, or was written
    /// to while they were opened.
    pub(crate) fn with_helpers(self, control: &Control) -> Result<(Self, Vec<Connection>)> {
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

    /// What there is to read. A damaged index only makes that slower to find.
    fn inventory<S: Sink>(&self, intake: &Intake<'_, S>) -> Result<Inventory> {
        intake.offer_tombstones(super::tombstones::all(&self.connection, &self.shape).at(&self.path)?);
        if let Some(rowids) = unless_damaged(self.rowids_from_index())?.flatten()
            && let Some(attachments) = unless_damaged(self.attachments())?
        {
            return Ok(Inventory { rowids, attachments, count: None });
        }
        let from_table = "SELECT rowid FROM memories NOT INDEXED ORDER BY id COLLATE BINARY";
        let rowids = collect(&self.connection, from_table, |row| row.get(0)).at(&self.path)?;
        intake.note([Finding::new(Reason::DamagedIndex, "an index of the store is damaged")]);
        Ok(Inventory { rowids, attachments: self.attachments_without_indexes()?, count: None })
    }

    /// `None` if the index on id does not name exactly the rows of the table.
    fn rowids_from_index(&self) -> Result<Option<Vec<i64>>> {
        let (connection, path) = (&self.connection, self.path.as_path());
        let rowids: Vec<i64> =
            collect(connection, "SELECT rowid FROM memories ORDER BY id COLLATE BINARY", |row| row.get(0)).at(path)?;
        let ends =
            "SELECT coalesce((SELECT min(rowid) FROM memories), 1), coalesce((SELECT max(rowid) FROM memories), 0)";
        let (first, last): (i64, i64) =
            connection.query_one(ends, [], |row| Ok((row.get(0)?, row.get(1)?))).at(path)?;
        // The table is only read if its rowids have gaps.
        let in_table = if last.checked_sub(first) == Some(rowids.len() as i64 - 1) {
            checksum(first..=last)
        } else {
            let all = collect::<i64, Vec<_>>(connection, "SELECT rowid FROM memories NOT INDEXED", |row| row.get(0));
            checksum(all.at(path)?)
        };
        Ok((in_table == checksum(rowids.iter().copied())).then_some(rowids))
    }
}

/// The same for the same rowids in any order.
fn checksum(rowids: impl IntoIterator<Item = i64>) -> u64 {
    rowids.into_iter().fold(0, |sum, rowid| sum.wrapping_add(xxh3_64(&rowid.to_le_bytes())))
}

pub(super) struct Inventory {
    /// The rows that can be read, in the order of their ids.
    pub(crate) rowids: Vec<i64>,
    pub(crate) attachments: Vec<Attachment>,
    /// How many rows a damaged store had, if that is known.
    pub(crate) count: Option<u64>,
}

struct Scan<'a, S> {
    path: &'a Path,
    shape: Shape,
    select: String,
    rowids: &'a [i64],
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
                        + 4 * crate::format::record::embedding::dimensions(&record);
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
        let (mut query, mut keys) = (reader.prepare(&self.select)?, Vec::new());
        for (position, &rowid) in (0_u32..).zip(self.rowids) {
            keys.extend(query.query_row([rowid], |row| {
                let Ok(mut record) = self.shape.record(row) else { return Ok(None) };
                let hash = identity::hash_state(&record);
                if let HashState::Stale(actual) = hash {
                    record.set(Field::ContentHash, actual.to_string());
                }
                let is_stale = matches!(hash, HashState::Stale(_));
                Ok(identity::key(&record).map(|key| (key.to_le_bytes(), is_stale, position, rowid)))
            })?);
        }
        keys.sort_unstable();
        Ok(keys.array_windows().filter(|[a, b]| a.0 == b.0).map(|[_, later]| later.3).collect())
    }
}
