//! Loads a new store: built unjournaled beside its path, indexed at the end, then moved in.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rusqlite::OpenFlags;

use super::loader::{Load, LoadOptions, LoadPolicy, Loader, Outcome};
use crate::format::{Record, Sink, Verified, identity};
use crate::io::{Staging, parallel, with_suffix};
use crate::store::connection::connect;
use crate::store::fulltext::SideIndex;
use crate::store::rows::{RowBuilder, Rows};
use crate::store::transaction::Transaction;
use crate::store::{SIDECARS, attachments};
use crate::{At, Control, Error, Finding, Phase, Reason, Result, platform};

/// For a database that is thrown away if anything fails.
pub(crate) const UNJOURNALED: &str =
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF";

pub(crate) struct FreshLoad<'a> {
    staging: &'a Staging,
    control: &'a Control,
    options: LoadOptions,
    builder: RowBuilder,
    has_large_cache: AtomicBool,
    loader: Mutex<Loader>,
}

impl<'a> FreshLoad<'a> {
    pub(crate) fn begin(staging: &'a Staging, options: LoadOptions, control: &'a Control) -> Result<Self> {
        let path = staging.target();
        let connection =
            connect(&staging.output(), OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE, control)?;
        // Larger pages load faster, but slow the scattered reads of a snapshot.
        connection
            .execute_batch(&format!("PRAGMA page_size = 8192; {UNJOURNALED}; PRAGMA cache_size = -2048"))
            .at(path)?;
        let index = SideIndex::start(staging.scratch("index"), path, control)?;
        let mut transaction = Transaction::on_new(connection, index, path, control)?;
        if options.dry_run {
            // A dry run never commits, so this skips all work on the full-text index.
            transaction.rebuild_fulltext()?;
        }
        let (builder, loader) = (options.row_builder(), Mutex::new(Loader::new(transaction, options.clone())));
        Ok(Self { staging, control, options, builder, has_large_cache: AtomicBool::new(false), loader })
    }
}

impl Sink for FreshLoad<'_> {
    type Batch = Rows;

    fn stage(&self, rows: &mut Rows, line: u64, record: &mut Record<'_>) -> Result<()> {
        self.builder.push(rows, line, record);
        Ok(())
    }

    fn finish_batch(&self, rows: &mut Rows) -> Result<()> {
        self.builder.embed(rows)
    }

    fn commit(&self, rows: &mut Rows) -> Result<()> {
        let loader = &mut *self.loader.lock();
        // Ids in order only ever touch the last page of their index. Others need all of it cached.
        if !self.has_large_cache.load(Ordering::Relaxed) && !rows.has_rising_ids() {
            self.has_large_cache.store(true, Ordering::Relaxed);
            let enlarge = format!("PRAGMA cache_size = -{}", self.options.cache_kib);
            loader.transaction.connection().execute_batch(&enlarge).at(self.staging.target())?;
        }
        loader.load_all(rows)?;
        rows.bytes.clear();
        Ok(())
    }
}

impl Load for FreshLoad<'_> {
    fn set_policy(&mut self, policy: Arc<dyn LoadPolicy>) {
        self.loader.get_mut().policy = policy;
    }

    fn finish(self, verified: &Verified) -> Result<Outcome> {
        let Self { staging, control, options, loader, .. } = self;
        let (path, mut loader) = (staging.target(), loader.into_inner());
        control.begin(Phase::Finishing, 0);
        let file = File::options().write(true).open(staging.output()).at(path)?;
        loader.transaction.connection().cache_flush().at(path)?;
        // The rows go to disk while the indexes are built.
        let sync = || if options.dry_run { Ok(()) } else { platform::sync_data(&file) };
        let (synced, finished) = parallel::beside(sync, || loader.finish()).at(path)?;
        finished.and(synced.at(path))?;
        loader.add_tombstones(verified.tombstones())?;
        let Loader { transaction, mut outcome, .. } = loader;
        let restored =
            attachments::restore(transaction.connection(), staging, verified.attachments(), &options, control)?;
        outcome.attachments = restored.count;
        if options.dry_run {
            return Ok(outcome);
        }
        let connection = transaction.commit()?;
        connection.execute_batch("DETACH side; PRAGMA journal_mode = WAL").at(path)?;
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
