//! Loads a new store: built unjournaled beside its path, indexed at the end, then moved in.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};

use super::fulltext::{self, SideIndex};
use super::imported::Reimport;
use super::load::{Identities, Load, LoadOptions, Loader, Outcome};
use super::rows::Rows;
use super::shape::Shape;
use super::{SIDECARS, attachments, bulk, connect, handoff, schema};
use crate::error::At;
use crate::files::with_suffix;
use crate::publish::Staging;
use crate::record::{Record, identity};
use crate::stream::{Sink, Verified, parallel};
use crate::{Control, Error, Finding, Phase, Reason, Result, clock, platform};

/// For a database that is thrown away if anything fails.
pub(super) const UNJOURNALED: &str =
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF";

pub(crate) struct FreshLoad<'a> {
    staging: &'a Staging,
    control: &'a Control,
    options: LoadOptions,
    shape: Shape,
    now: String,
    has_large_cache: AtomicBool,
    building: Mutex<(Loader, Connection, SideIndex)>,
}

impl<'a> FreshLoad<'a> {
    pub(crate) fn begin(staging: &'a Staging, options: LoadOptions, control: &'a Control) -> Result<Self> {
        let path = staging.target();
        let connection =
            connect(&staging.output(), OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE, control)?;
        let create = || {
            // Larger pages load faster, but slow the scattered reads of a snapshot.
            connection.execute_batch("PRAGMA page_size = 8192")?;
            connection.execute_batch(UNJOURNALED)?;
            connection.execute_batch("PRAGMA cache_size = -2048; BEGIN")?;
            schema::create_memories(&connection)?;
            fulltext::create(&connection)
        };
        create().at(path)?;
        let shape = Shape::reread(&connection, path)?;
        let loader = Loader::new(path, shape.clone(), Identities::Remembered(HashMap::new()), options.clone());
        let index = SideIndex::start(staging.scratch("index"), path, control)?;
        let (now, building) = (clock::record_time(), Mutex::new((loader, connection, index)));
        Ok(Self { staging, control, options, shape, now, has_large_cache: AtomicBool::new(false), building })
    }
}

impl Sink for FreshLoad<'_> {
    type Batch = Rows;

    fn stage(&self, rows: &mut Rows, line: u64, record: &mut Record<'_>) -> Result<()> {
        rows.push(line, record, self.options.rebuild_foreign, &self.now);
        Ok(())
    }

    fn commit(&self, rows: &mut Rows) -> Result<()> {
        let (loader, connection, index) = &mut *self.building.lock();
        // Ids in order only ever touch the last page of their index. Others need all of it cached.
        if !self.has_large_cache.load(Ordering::Relaxed) && !rows.has_rising_ids() {
            self.has_large_cache.store(true, Ordering::Relaxed);
            connection.execute_batch("PRAGMA cache_size = -81920").at(self.staging.target())?;
        }
        let edits = loader.load(connection, rows)?;
        rows.bytes.clear();
        if self.options.dry_run { Ok(()) } else { index.send(edits, self.staging.target()) }
    }
}

impl Load for FreshLoad<'_> {
    fn follow(&mut self, import: Arc<Reimport>) {
        self.building.get_mut().0.import = Some(import);
    }

    fn finish(self, verified: &Verified) -> Result<Outcome> {
        let Self { staging, control, options, shape, building, .. } = self;
        let (path, (mut loader, connection, mut index)) = (staging.target(), building.into_inner());
        index.close();
        loader.check_conflicts()?;
        // A new store has no row to remove, so the full-text index has nothing to follow.
        loader.end_import(&connection)?;
        let mut outcome = loader.into_outcome();

        control.begin(Phase::Finishing, 0);
        let file = File::options().write(true).open(staging.output()).at(path)?;
        connection.cache_flush().at(path)?;
        connection.execute_batch(bulk::SORTING).at(path)?;
        std::thread::scope(|scope| {
            // The rows go to disk while the indexes are built.
            let sync = || if options.dry_run { Ok(()) } else { platform::sync_data(&file) };
            let syncing = std::thread::Builder::new().spawn_scoped(scope, sync).at(path)?;
            schema::upgrade(&connection, &shape).at(path)?;
            parallel::join(syncing).at(path)
        })?;
        let restored = attachments::restore(&connection, staging, verified.attachments(), &options, control)?;
        outcome.attachments = restored.count;
        handoff::record(&connection, verified, &outcome).at(path)?;
        if options.dry_run {
            return Ok(outcome);
        }
        fulltext::create_triggers(&connection, &shape).at(path)?;
        index.move_into(&connection, path, control)?;
        connection.execute_batch("COMMIT; DETACH side; PRAGMA journal_mode = WAL").at(path)?;
        connection.close().map_err(|(_, error)| error).at(path)?;
        platform::sync(&file).at(path)?;
        drop(file);

        control.check()?;
        outcome.notes.extend(set_aside_orphans(staging)?);
        match staging.create(options.access) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                Err(Error::refuse(Reason::StoreAppeared, path, "another program created this file during the restore"))
            }
            created => {
                // The store may be in place even if syncing its folder failed.
                restored.keep_if(path.exists());
                created.at(path).map(|()| outcome)
            }
        }
    }
}

/// SQLite would replay the log of a deleted database into a new one of the same name.
fn set_aside_orphans(staging: &Staging) -> Result<Vec<Finding>> {
    let mut warnings = Vec::new();
    for suffix in SIDECARS {
        let path = with_suffix(staging.target(), suffix);
        match fs::symlink_metadata(&path) {
            Ok(_) if staging.target().exists() => break,
            Ok(file) if file.len() == 0 || suffix == "-shm" => fs::remove_file(&path).at(&path)?,
            Ok(_) => {
                let aside = with_suffix(&path, &format!(".orphaned-{}", &identity::random_id()[..8]));
                platform::rename(&path, &aside).at(&path)?;
                warnings.push(
                    Finding::new(Reason::OrphanedJournal, "the log of a deleted database was moved here")
                        .in_file(aside),
                );
            }
            Err(_) => {}
        }
    }
    Ok(warnings)
}
