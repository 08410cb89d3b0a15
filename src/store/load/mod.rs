//! Feeds records to the loader of a new store, or to that of one that exists.

pub(crate) mod existing;
pub(crate) mod fresh;
pub(crate) mod loader;

use std::path::Path;
use std::sync::Arc;

use super::{ExistingLoad, FreshLoad, Load, LoadOptions, LoadPolicy, OnConflict, Outcome};
use crate::error::At;
use crate::format::pipeline::{Batch, Intake, Log, Rules, Sink, Verified};
use crate::format::record::Record;
use crate::io::files::folder_of;
use crate::io::publish::{self, Staging};
use crate::platform::Access;
use crate::{Control, Error, Findings, Reason, Result};

/// Something that can stream its records into either kind of load.
pub(crate) trait Feed {
    /// Runs first, while nothing else can change the store at `db`, which may not exist yet.
    fn policy(&mut self, _db: &Path) -> Result<Option<Arc<dyn LoadPolicy>>> {
        Ok(None)
    }

    fn feed(self, sink: &impl Sink) -> Result<Verified>;
}

struct InMemory<'a> {
    records: Vec<Record<'a>>,
    db: &'a Path,
    control: &'a Control,
}

impl Feed for InMemory<'_> {
    fn feed(self, sink: &impl Sink) -> Result<Verified> {
        let (rules, mut batch) = (Rules::default(), Batch::default());
        let intake = Intake::new(self.db, sink, &rules, self.control);
        self.records.into_iter().try_for_each(|mut record| intake.offer(&mut batch, 0, &mut record))?;
        intake.commit(&mut batch)?;
        intake.finish(Findings::default(), Findings::default(), Vec::new())
    }
}

/// Loads records that were made here. A new store is for its owner alone.
pub(crate) fn load_records(
    db: &Path,
    records: Vec<Record<'_>>,
    on_conflict: OnConflict,
    control: &Control,
) -> Result<Outcome> {
    let options = LoadOptions::private(db, on_conflict);
    Ok(load_into(db, InMemory { records, db, control }, options, control)?.1)
}

/// Makes an empty store, unless there is something at `db`.
pub(crate) fn create_store(db: &Path, control: &Control) -> Result<()> {
    if db.try_exists().at(db)? { Ok(()) } else { load_records(db, Vec::new(), OnConflict::Stop, control).map(drop) }
}

/// The one way into a store.
pub(crate) fn load_into(
    db: &Path,
    records: impl Feed,
    options: LoadOptions,
    control: &Control,
) -> Result<(Log, Outcome)> {
    fn run(mut load: impl Load, mut records: impl Feed, db: &Path) -> Result<(Log, Outcome)> {
        if let Some(policy) = records.policy(db)? {
            load.set_policy(policy);
        }
        let verified = records.feed(&load)?;
        let outcome = load.finish(&verified)?;
        Ok((verified.into_log(), outcome))
    }
    let target = publish::resolve(db)?;
    let names_folder = db.to_string_lossy().ends_with(std::path::is_separator) && !target.exists();
    if names_folder || !folder_of(&target).is_dir() {
        return Err(Error::refuse(
            Reason::NotFound,
            db,
            "the folder does not exist; --db names a file in one that does",
        ));
    }
    let staging = Staging::acquire(&target, control)?;
    if target.try_exists().at(db)? {
        run(ExistingLoad::begin(&staging, options, control)?, records, &target)
    } else {
        // What is added later may be more secret than the source.
        let options = LoadOptions { access: Access::OWNER_ONLY, ..options };
        run(FreshLoad::begin(&staging, options, control)?, records, &target)
    }
}
