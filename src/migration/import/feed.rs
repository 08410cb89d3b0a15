//! Streams a source into the loader and the JSONL file. One thread reads, and the others make records.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread;

use super::{ImportOptions, Prune};
use crate::format::container::replace::ExistingOutput;
use crate::format::{Batch, Field, HashState, Intake, Record, Rules, Sink, Verified, Writer};
use crate::io::{folder_of, parallel};
use crate::migration::reimport::{Imported, Incoming, Reimport};
use crate::migration::{Item, Source};
use crate::store::{Feed, LoadPolicy};
use crate::{At, Control, Error, Findings, Phase, Reason, Result};

/// Items per job, and the bytes at which a job is handed over early.
const JOB_ITEMS: usize = 256;
const JOB_BYTES: usize = 1 << 20;

/// What the feed learns that the loader does not.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) source_id: String,
    /// Records that never reached the loader, because nothing about them is new.
    pub(super) duplicates: u64,
    pub(super) left_out: Findings,
    is_incomplete: bool,
    hides_expired: bool,
}

pub(super) struct SourceFeed<'a> {
    pub(super) source: &'a Source,
    pub(super) options: &'a ImportOptions,
    pub(super) control: &'a Control,
    /// The JSONL file, and what it is to replace.
    pub(super) file: Option<(Writer, ExistingOutput)>,
    pub(super) import: Option<Arc<Reimport>>,
    pub(super) progress: &'a mut Progress,
}

impl SourceFeed<'_> {
    fn recognise(&self, imported: Imported, base: &Path) -> Result<Arc<Reimport>> {
        imported.recognise(&Incoming { source: self.source, base }, self.control).map(Arc::new)
    }

    /// Fails if rows would be removed on weak grounds.
    fn check_pruning(&self, import: &Reimport, invalid: u64) -> Result<()> {
        let objection = match self.options.prune {
            Prune::No => None,
            _ if invalid > 0 => Some(format!("{invalid} entries cannot be read, and their memories would seem gone")),
            Prune::All => None,
            Prune::Gone if self.progress.is_incomplete => Some(
                "the source seems to hold only a part of its memories. If it has them all, pass --prune-all".into(),
            ),
            Prune::Gone => import.pruning_risk().map(|risk| format!("{risk}. If they are all to go, pass --prune-all")),
        };
        objection.map_or(Ok(()), |why| {
            Err(Error::refuse(Reason::PruneRefused, &self.source.path, format!("not pruning: {why}")))
        })
    }
}

impl Feed for SourceFeed<'_> {
    fn policy(&mut self, db: &Path) -> Result<Option<Arc<dyn LoadPolicy>>> {
        self.control.begin(Phase::Reading, 0);
        let import = self.recognise(Imported::of(db, &self.source.scope, self.control)?, folder_of(db))?;
        self.import = Some(Arc::clone(&import));
        Ok(Some(import))
    }

    fn feed(mut self, sink: &impl Sink) -> Result<Verified> {
        let (source, control) = (self.source, self.control);
        control.begin(Phase::Reading, 0);
        let import = self.import.take().map_or_else(|| self.recognise(Imported::default(), Path::new("")), Ok)?;
        let file = self.file.take();
        let writer = file.as_ref().map(|(writer, _)| writer);
        let outputs = Outputs { store: sink, file: writer, import: &import, unchanged: 0.into() };
        let rules = Rules { skip_invalid: self.options.skip_invalid, ..Rules::default() };
        let intake = Intake::new(&source.path, &outputs, &rules, control);
        // The file needs every record, and so does the rule that some record must be valid.
        let skips_known = file.is_none() && !rules.skip_invalid;
        let invalid = stream(source, &import, &intake, skips_known, self.progress)?;
        intake.note(import.warnings());
        let verified = intake.finish(Findings::default(), Findings::default(), Vec::new())?;

        if invalid > 0 || self.progress.is_incomplete && self.options.prune != Prune::All {
            import.set_incomplete();
        }
        if self.progress.hides_expired && self.options.prune != Prune::All {
            import.spare_expired();
        }
        self.check_pruning(&import, invalid)?;
        self.progress.duplicates += outputs.unchanged.into_inner();
        import.source_id().clone_into(&mut self.progress.source_id);
        if let Some((writer, existing)) = file {
            writer.finish(&verified)?;
            existing.check_again(control)?;
        }
        control.check().map(|()| verified)
    }
}

/// Returns how many entries were invalid. With `skips_known`, no record is made of what the store has.
fn stream<S: Sink>(
    source: &Source,
    import: &Reimport,
    intake: &Intake<'_, S>,
    skips_known: bool,
    progress: &mut Progress,
) -> Result<u64> {
    let (sender, receiver) = sync_channel(2 * parallel::threads());
    let read = move || {
        let (mut job, mut bytes, mut invalid) = (Vec::with_capacity(JOB_ITEMS), 0, 0);
        source.read(intake.control, &mut |item| {
            match item {
                Item::Memory(_, key, digest) if import.mark_present(key, digest) && skips_known => {
                    progress.duplicates += 1
                }
                Item::Repeat => progress.duplicates += 1,
                Item::Incomplete => progress.is_incomplete = true,
                Item::HidesExpired => progress.hides_expired = true,
                Item::LeftOut(finding) => progress.left_out.push(finding),
                Item::Edits(key, edits) => import.note_edits(key, &edits)?,
                Item::Absent(key, absence) => import.mark_absent(key, absence),
                item => {
                    invalid += u64::from(matches!(item, Item::Invalid(_)));
                    bytes += if let Item::Memory(draft, ..) = &item { draft.size() } else { 0 };
                    job.push(item);
                }
            }
            if job.len() == JOB_ITEMS || bytes >= JOB_BYTES {
                bytes = 0;
                let full = std::mem::replace(&mut job, Vec::with_capacity(JOB_ITEMS));
                sender.send(full).map_err(|_| Error::Interrupted)?;
            }
            Ok(())
        })?;
        sender.send(job).map_err(|_| Error::Interrupted).map(|()| invalid)
    };
    thread::scope(|scope| {
        let reader = thread::Builder::new().spawn_scoped(scope, read).at(&source.path)?;
        let offered = offer(receiver, source, import, intake);
        let read = parallel::join(reader);
        offered.and(read)
    })
}

fn offer<S: Sink>(jobs: Receiver<Vec<Item>>, source: &Source, import: &Reimport, intake: &Intake<'_, S>) -> Result<()> {
    parallel::run(
        parallel::threads(),
        move |(items, _): &mut (Vec<Item>, Batch<S::Batch>)| Ok(jobs.recv().map(|job| *items = job).is_ok()),
        |(items, batch), ticket| {
            for item in items.drain(..) {
                match item {
                    Item::Memory(draft, key, digest) => {
                        let mut record = draft.to_record(source, import.source_id(), key, digest);
                        intake.offer_hashed(batch, draft.line, HashState::Right, &mut record)?;
                    }
                    Item::Invalid(finding) => intake.reject(batch, 0, finding),
                    Item::Warning(finding) => intake.warn(batch, 0, finding),
                    _ => {}
                }
            }
            intake.commit_in_turn(batch, ticket)
        },
    )
}

/// The file gets every record, and the store those that are new or have changed.
struct Outputs<'a, S, W> {
    store: &'a S,
    file: Option<&'a W>,
    import: &'a Reimport,
    unchanged: AtomicU64,
}

impl<S: Sink, W: Sink> Sink for Outputs<'_, S, W> {
    type Batch = (S::Batch, W::Batch);

    fn stage(&self, (rows, lines): &mut Self::Batch, line: u64, record: &mut Record<'_>) -> Result<()> {
        self.file.map_or(Ok(()), |file| file.stage(lines, line, record))?;
        if self.import.holds(record.text(Field::Provenance)) {
            self.unchanged.fetch_add(1, Relaxed);
            return Ok(());
        }
        self.store.stage(rows, line, record)
    }

    fn finish_batch(&self, (rows, lines): &mut Self::Batch) -> Result<()> {
        self.file.map_or(Ok(()), |file| file.finish_batch(lines))?;
        self.store.finish_batch(rows)
    }

    fn commit(&self, (rows, lines): &mut Self::Batch) -> Result<()> {
        self.file.map_or(Ok(()), |file| file.commit(lines))?;
        self.store.commit(rows)
    }
}
