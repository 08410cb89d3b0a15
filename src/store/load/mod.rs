//! Feeds records to the loader of a new store, or to that of one that exists.

pub(crate) mod existing;
pub(crate) mod fresh;
pub(crate) mod loader;
pub(crate) mod spool;

use std::path::Path;
use std::sync::Arc;

use super::embed::embed_loaded;
use super::{ExistingLoad, FreshLoad, Load, LoadOptions, LoadPolicy, OnConflict, Outcome};
use crate::format::{Batch, Intake, Log, Record, Rules, Sink, Verified};
use crate::io::{Staging, folder_of, publish};
use crate::platform::Access;
use crate::{At, Control, Error, Findings, Reason, Result};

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
            "the folder does not exist; a store is a file in one that does",
        ));
    }
    let staging = Staging::acquire(&target, control)?;
    let (log, mut outcome) = if target.try_exists().at(db)? {
        run(ExistingLoad::begin(&staging, options, control)?, records, &target)?
    } else {
        // What is added later may be more secret than the source.
        let options = LoadOptions { access: Access::OWNER_ONLY, ..options };
        run(FreshLoad::begin(&staging, options, control)?, records, &target)?
    };
    // Other loads need not wait for the model.
    drop(staging);
    outcome.notes.extend(embed_loaded(&target, outcome.unembedded.take(), control));
    Ok((log, outcome))
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;
    use crate::format::record::Field;
    use crate::format::record::embedder::Embedder;

    /// Its vector is the length of the text, and it fails on the text "fail".
    #[derive(Default)]
    struct Lengths {
        batches: Mutex<Vec<usize>>,
    }

    impl Embedder for Lengths {
        fn model(&self) -> &str {
            "lengths"
        }

        fn dimensions(&self) -> usize {
            1
        }

        fn embed(&self, texts: &[&str]) -> Result<Vec<f32>> {
            self.batches.lock().push(texts.len());
            let vector = |text: &&str| if *text == "fail" { Err(Error::Interrupted) } else { Ok(text.len() as f32) };
            texts.iter().map(vector).collect()
        }
    }

    #[test]
    fn an_embedder_gets_whole_batches_and_its_failure_changes_nothing() {
        let (folder, control, embedder) =
            (tempfile::tempdir().unwrap(), &Control::default(), Arc::new(Lengths::default()));
        let db = &folder.path().join("brain.db");
        let load = |texts: &[&'static str]| {
            let record = |text: &&'static str| {
                let mut record = Record::default();
                record.set(Field::FactText, *text);
                record
            };
            let options = LoadOptions { embedder: embedder.clone(), ..LoadOptions::private(db, OnConflict::Stop) };
            load_into(db, InMemory { records: texts.iter().map(record).collect(), db, control }, options, control)
        };
        assert!(load(&["a", "fail"]).is_err() && !db.exists());
        load(&["a", "bb", "ccc"]).unwrap();
        assert!(load(&["dddd", "fail"]).is_err());
        load(&["eeeee"]).unwrap();
        assert_eq!(*embedder.batches.lock(), [2, 3, 2, 1]);

        let sql = "SELECT embedding FROM memories WHERE embedding_model = 'lengths' AND embedding_dim = 1";
        let store = rusqlite::Connection::open(db).unwrap();
        let vectors: Vec<f32> =
            crate::store::sql::collect(&store, sql, |row| row.get(0).map(f32::from_le_bytes)).unwrap();
        assert_eq!(vectors, [1.0, 2.0, 3.0, 5.0]);
    }
}
