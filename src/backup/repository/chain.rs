//! One backup as a source: the records of its base and its deltas, merged in the order of their ids.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::attachments::key_of;
use super::overlay::Overlay;
use super::reader::Link;
use crate::format::{
    ATTACHMENTS, Attachment, Batch, FileReference, HashState, Intake, Record, Sink, Tombstone, Tombstones, Verified,
};
use crate::sealing::Signature;
use crate::{Control, Finding, Findings, Reason, Result};

/// How many records of the deltas go into one batch, where the base has none between them.
const GAP_RECORDS: usize = 512;

pub(crate) struct Chain {
    path: PathBuf,
    /// The base first, and never empty.
    links: Vec<Link>,
    /// The records that these cover are left out.
    forgotten: Tombstones,
    /// Those that the sink gets.
    pub(super) tombstones: Vec<Tombstone>,
    /// Only these records, if there are any.
    pub(super) ids: Vec<String>,
    warnings: Vec<Finding>,
}

impl Chain {
    pub(super) fn new(path: PathBuf, links: Vec<Link>, tombstones: Vec<Tombstone>, warnings: Vec<Finding>) -> Self {
        Self { path, links, forgotten: tombstones.iter().copied().collect(), tombstones, ids: Vec::new(), warnings }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn last(&self) -> &Link {
        &self.links[self.links.len() - 1]
    }

    pub(crate) fn time(&self) -> Timestamp {
        self.last().about.label.time
    }

    pub(crate) fn signature(&self) -> &Signature {
        self.last().container.signature()
    }

    /// Leaves nothing out, and has the tombstones of its own time.
    pub(crate) fn revive(&mut self, control: &Control) -> Result<()> {
        (self.forgotten, self.tombstones, self.warnings) = Default::default();
        let first = self.links.iter().rposition(|link| link.about.all_tombstones).unwrap_or(0);
        for link in &self.links[first..] {
            self.tombstones.extend(link.tombstones(control)?);
        }
        Ok(())
    }

    /// Verifies every file. Also returns how many records were left out as forgotten.
    pub(crate) fn read<S: Sink>(self, intake: Intake<'_, S>) -> Result<(Verified, u64)> {
        let overlay = Overlay::of(&self.links[1..], intake.control)?;
        let wanted = self.ids.iter().map(String::as_str).collect();
        let merge =
            Merge { overlay: &overlay, intake: &intake, forgotten: &self.forgotten, wanted, total: Mutex::default() };
        let (of_base, _) = self.links[0].read(&merge, intake.control)?;
        let (next, mut seen) = std::mem::take(&mut *merge.total.lock());
        merge.fill_gap(next..overlay.places.len(), &mut Part::default(), &mut seen)?;

        let (mut faults, declared) = (Findings::default(), self.last().about.record_count);
        if seen.count != declared {
            let fault = Finding::new(Reason::RecordCountMismatch, "the base and its deltas do not add up");
            faults.push(fault.values(declared, seen.count));
        }
        for id in &self.ids {
            faults.extend(match seen.wanted.get(id) {
                None => Some(Finding::new(Reason::UnknownMemory, "the backup has no memory with this id").about(id)),
                Some(Met::Forgotten) => Some(Finding::new(Reason::Forgotten, "it has been forgotten since").about(id)),
                Some(Met::Offered) => None,
            });
        }
        if seen.forgotten > 0 {
            let message = format!("{} records were left out, because they have been forgotten since", seen.forgotten);
            intake.note([Finding::new(Reason::Forgotten, message)]);
        }
        intake.note(of_base.log().warnings.named().iter().chain(&self.warnings).cloned());
        let attachments =
            seen.files.into_iter().filter_map(|file| self.attachment(file).transpose()).collect::<Result<_>>()?;
        intake.offer_tombstones(if self.ids.is_empty() { self.tombstones } else { Vec::new() });
        Ok((intake.finish(faults.in_file(&self.path), Findings::default(), attachments)?, seen.forgotten))
    }

    fn attachment(&self, reference: FileReference) -> Result<Option<Attachment>> {
        let key = key_of(&reference);
        let found =
            self.links.iter().rev().find_map(|link| Some((&link.container, *link.about.attachments.get(&key)?)));
        let Some((container, digest)) = found.filter(|&(_, digest)| reference.accepts(digest)) else { return Ok(None) };
        let name = format!("{ATTACHMENTS}/{digest}");
        Ok(Some(Attachment {
            reference,
            path: container.path().join(&name),
            digest,
            member: Some(container.file(&name)?),
        }))
    }
}

/// The sink of the base. It passes on each record that no delta names, and those of the deltas between them.
struct Merge<'a, S> {
    overlay: &'a Overlay,
    intake: &'a Intake<'a, S>,
    forgotten: &'a Tombstones,
    wanted: HashSet<&'a str>,
    /// The first position of the overlay that no batch has reached.
    total: Mutex<(usize, Seen)>,
}

enum Met {
    Offered,
    Forgotten,
}

#[derive(Default)]
struct Seen {
    count: u64,
    forgotten: u64,
    wanted: BTreeMap<String, Met>,
    files: Vec<FileReference>,
}

impl Seen {
    fn absorb(&mut self, next: &mut Self) {
        let Self { count, forgotten, wanted, files } = std::mem::take(next);
        self.count += count;
        self.forgotten += forgotten;
        self.wanted.extend(wanted);
        self.files.extend(files);
    }
}

/// Records on their way to the sink.
#[derive(Default)]
struct Part<B> {
    batch: Batch<B>,
    seen: Seen,
}

#[derive(Default)]
struct MergeBatch<B> {
    own: Part<B>,
    /// For the overlay's records that come before the batch's first, which are known only in its turn.
    gap: Part<B>,
    /// The positions of the overlay that `own` has.
    covered: Option<Range<usize>>,
    line: String,
}

impl<S: Sink> Merge<'_, S> {
    fn offer(&self, Part { batch, seen }: &mut Part<S::Batch>, record: &mut Record<'_>) -> Result<()> {
        seen.count += 1;
        let is_named = self.wanted.contains(record.id());
        if !is_named && !self.wanted.is_empty() {
            return Ok(());
        }
        let is_in_scope = self.intake.rules.covers(record);
        let is_forgotten = is_in_scope && self.forgotten.covers(record);
        if is_named && is_in_scope {
            seen.wanted.insert(record.id().to_owned(), if is_forgotten { Met::Forgotten } else { Met::Offered });
        }
        if is_forgotten {
            seen.forgotten += 1;
            return Ok(());
        }
        seen.files.extend(FileReference::of(record).filter(|_| is_in_scope));
        // Its hash was checked when its own file was read.
        self.intake.offer_hashed(batch, 0, HashState::Right, record)
    }

    fn fill_gap(&self, gap: Range<usize>, part: &mut Part<S::Batch>, total: &mut Seen) -> Result<()> {
        for start in gap.clone().step_by(GAP_RECORDS) {
            let positions = start..gap.end.min(start + GAP_RECORDS);
            self.overlay.visit(positions, &mut String::new(), |record| self.offer(part, record))?;
            self.intake.commit(&mut part.batch)?;
        }
        total.absorb(&mut part.seen);
        Ok(())
    }
}

fn unsorted() -> crate::Error {
    Finding::new(Reason::NotSorted, "the records of a base must be in the order of their ids").into()
}

impl<S: Sink> Sink for Merge<'_, S> {
    type Batch = MergeBatch<S::Batch>;

    fn stage(&self, batch: &mut Self::Batch, _: u64, record: &mut Record<'_>) -> Result<()> {
        let position = self.overlay.places.position(record.id(), 0);
        let (Ok(reached) | Err(reached)) = position;
        let covered = batch.covered.get_or_insert(reached..reached);
        if reached < covered.end {
            return Err(unsorted());
        }
        let before = std::mem::replace(&mut covered.end, reached)..reached;
        self.overlay.visit(before, &mut batch.line, |record| self.offer(&mut batch.own, record))?;
        if position.is_ok() { Ok(()) } else { self.offer(&mut batch.own, record) }
    }

    fn finish_batch(&self, batch: &mut Self::Batch) -> Result<()> {
        self.intake.finish_batch(&mut batch.own.batch)
    }

    fn commit(&self, batch: &mut Self::Batch) -> Result<()> {
        let Some(covered) = batch.covered.take() else { return Ok(()) };
        let (next, seen) = &mut *self.total.lock();
        if covered.start < *next {
            return Err(unsorted());
        }
        self.fill_gap(std::mem::replace(next, covered.end)..covered.start, &mut batch.gap, seen)?;
        seen.absorb(&mut batch.own.seen);
        self.intake.commit_finished(&mut batch.own.batch)
    }
}
