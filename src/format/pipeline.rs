//! The stream of records from any source to any sink, and the checks on the way.

use std::collections::BTreeSet;
use std::path::Path;

use parking_lot::Mutex;

use super::files::reference::Attachment;
use super::record::embedding::{self, Health};
use super::record::identity::{self, HashState};
use super::record::tombstone::{ShortHash, Tombstone};
use super::record::{Field, Record};
use crate::io::Ticket;
use crate::{Control, Error, Finding, Findings, Reason, Result, limits};

/// Where records go. Batches are filled on several threads, and committed in source order.
pub(crate) trait Sink: Sync {
    /// What one thread has staged. It is reused after each commit.
    type Batch: Default;

    /// Refusing a record as past a limit makes it an invalid record. Any other error ends the run.
    fn stage(&self, batch: &mut Self::Batch, line: u64, record: &mut Record<'_>) -> Result<()>;

    /// Work on a full batch that needs no order.
    fn finish_batch(&self, _batch: &mut Self::Batch) -> Result<()> {
        Ok(())
    }

    fn commit(&self, batch: &mut Self::Batch) -> Result<()>;
}

/// The sink of a run that only checks.
pub(crate) struct Discard;

impl Sink for Discard {
    type Batch = ();

    fn stage(&self, (): &mut (), _: u64, _: &mut Record<'_>) -> Result<()> {
        Ok(())
    }

    fn commit(&self, (): &mut ()) -> Result<()> {
        Ok(())
    }
}

/// What the user asked of the checks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    /// Recompute a package's wrong content hashes. Other sources always do.
    pub(crate) rehash: bool,
    pub(crate) skip_invalid: bool,
    /// Go on past damage, and pass on only what is intact.
    pub(crate) salvage: bool,
    /// Demand canonical bytes and order, and fail on warnings.
    pub(crate) strict: bool,
    /// The sink will copy a store's attachments, so each is checked against its digest.
    pub(crate) copies_attachments: bool,
    /// Pass on only these namespaces, or all if there is none.
    pub(crate) namespaces: Vec<String>,
}

impl Rules {
    /// Whether a record is in the wanted namespaces.
    pub(crate) fn covers(&self, record: &Record<'_>) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|name| name == record.text(Field::Namespace))
    }
}

/// What the checks saw.
#[derive(Debug, Default)]
pub(crate) struct Log {
    /// Records passed to the sink.
    pub(crate) accepted: u64,
    /// Valid records outside the wanted namespaces.
    pub(crate) filtered: u64,
    /// How many records a salvage did not recover, if the source tells. `invalid` says which.
    pub(crate) missing: Option<u64>,
    pub(crate) invalid: Findings,
    pub(crate) warnings: Findings,
    /// Which of the wanted namespaces were met.
    matched: BTreeSet<usize>,
}

impl Log {
    fn absorb(&mut self, other: &mut Log) {
        self.accepted += std::mem::take(&mut other.accepted);
        self.filtered += std::mem::take(&mut other.filtered);
        self.invalid.append(&mut other.invalid);
        self.warnings.append(&mut other.warnings);
        self.matched.append(&mut other.matched);
    }
}

/// Proof that a whole source passed its checks. A sink publishes nothing without one.
#[derive(Debug)]
pub(crate) struct Verified {
    log: Log,
    attachments: Vec<Attachment>,
    tombstones: Vec<Tombstone>,
}

impl Verified {
    pub(crate) fn attachments(&self) -> &[Attachment] {
        &self.attachments
    }

    /// The tombstones of what the source has forgotten.
    pub(crate) fn tombstones(&self) -> &[Tombstone] {
        &self.tombstones
    }

    pub(crate) fn tombstones_mut(&mut self) -> &mut Vec<Tombstone> {
        &mut self.tombstones
    }

    pub(crate) fn log(&self) -> &Log {
        &self.log
    }

    pub(crate) fn into_log(self) -> Log {
        self.log
    }
}

/// One thread's share of an [`Intake`].
#[derive(Default)]
pub(crate) struct Batch<B> {
    staged: B,
    log: Log,
}

/// The one way from a source to a sink.
pub(crate) struct Intake<'a, S> {
    pub(crate) rules: &'a Rules,
    pub(crate) control: &'a Control,
    sink: &'a S,
    /// The file that line numbers refer to.
    file: &'a Path,
    /// Whether a manifest covers the records' hashes, so that a wrong one is a fault.
    has_manifest: bool,
    log: Mutex<Log>,
    tombstones: Mutex<Vec<Tombstone>>,
}

impl<'a, S: Sink> Intake<'a, S> {
    pub(crate) fn new(file: &'a Path, sink: &'a S, rules: &'a Rules, control: &'a Control) -> Self {
        Self { rules, control, sink, file, has_manifest: false, log: Mutex::default(), tombstones: Mutex::default() }
    }

    pub(crate) fn with_manifest(self) -> Self {
        Self { has_manifest: true, ..self }
    }

    pub(crate) fn offer(&self, batch: &mut Batch<S::Batch>, line: u64, record: &mut Record<'_>) -> Result<()> {
        self.offer_hashed(batch, line, identity::hash_state(record), record)
    }

    /// [`Intake::offer`] for a source that has already looked at the hash.
    pub(crate) fn offer_hashed(
        &self,
        batch: &mut Batch<S::Batch>,
        line: u64,
        hash: HashState,
        record: &mut Record<'_>,
    ) -> Result<()> {
        if let HashState::Stale(actual) = hash
            && (self.has_manifest || self.rules.salvage)
            && !self.rules.rehash
        {
            let fault = record.finding(Reason::ContentHashMismatch, "content_hash is not the hash of the text");
            self.reject(batch, line, fault.values(record.text(Field::ContentHash), actual));
            return Ok(());
        }
        if !self.wants(batch, record) {
            batch.log.filtered += 1;
            return Ok(());
        }
        let mut warn = |reason, message: &str| self.warn(batch, line, record.finding(reason, message));
        match hash {
            HashState::Empty if self.has_manifest => warn(Reason::EmptyContentHash, "content_hash is empty"),
            HashState::Redacted if self.has_manifest => {
                warn(Reason::RedactedContentHash, "content_hash is that of the text before it was redacted or cut");
            }
            HashState::Stale(_) => warn(Reason::StaleContentHash, "content_hash was not the hash of the text"),
            _ => {}
        }
        if let Health::Broken(problem) = embedding::health(record) {
            warn(Reason::BrokenEmbedding, &format!("the embedding {problem}"));
        }
        if let HashState::Stale(actual) = hash {
            record.set(Field::ContentHash, actual.to_string());
        }
        match self.sink.stage(&mut batch.staged, line, record) {
            Ok(()) => batch.log.accepted += 1,
            Err(Error::Refused { first, .. }) if first.reason == Reason::LimitExceeded => {
                self.reject(batch, line, *first)
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn wants(&self, batch: &mut Batch<S::Batch>, record: &Record<'_>) -> bool {
        let wanted = self.rules.namespaces.iter().position(|name| name == record.text(Field::Namespace));
        batch.log.matched.extend(wanted);
        wanted.is_some() || self.rules.namespaces.is_empty()
    }

    /// Passes on the tombstones of the wanted namespaces.
    pub(crate) fn offer_tombstones(&self, mut tombstones: Vec<Tombstone>) {
        let wanted = Vec::from_iter(self.rules.namespaces.iter().map(|name| ShortHash::of_namespace(name)));
        tombstones.retain(|tombstone| wanted.is_empty() || wanted.contains(&tombstone.namespace));
        *self.tombstones.lock() = tombstones;
    }

    pub(crate) fn reject(&self, batch: &mut Batch<S::Batch>, line: u64, mut fault: Finding) {
        if self.rules.salvage {
            fault.reason = Reason::NotRescued;
        }
        batch.log.invalid.push(self.locate(fault, line));
    }

    pub(crate) fn warn(&self, batch: &mut Batch<S::Batch>, line: u64, warning: Finding) {
        batch.log.warnings.push(self.locate(warning, line));
    }

    /// Adds warnings that are about the source as a whole.
    pub(crate) fn note(&self, warnings: impl IntoIterator<Item = Finding>) {
        self.log.lock().warnings.extend(warnings.into_iter().map(|warning| self.locate(warning, 0)));
    }

    /// Ends a salvage of a source that held `count` records, if that is known.
    pub(crate) fn finish_salvage(self, count: Option<u64>, attachments: Vec<Attachment>) -> Result<Verified> {
        let mut verified = self.finish(Findings::default(), Findings::default(), attachments)?;
        let log = &mut verified.log;
        log.missing = count.map(|count| count.saturating_sub(log.accepted + log.filtered));
        Ok(verified)
    }

    fn locate(&self, finding: Finding, line: u64) -> Finding {
        if finding.file.is_some() { finding } else { finding.in_file(self.file).at_line(line) }
    }

    /// Commits a batch after those of all earlier jobs.
    pub(crate) fn commit_in_turn(&self, batch: &mut Batch<S::Batch>, ticket: &Ticket<'_>) -> Result<()> {
        self.finish_batch(batch)?;
        ticket.take_turn()?;
        self.commit_finished(batch)
    }

    /// Commits a batch of a source that runs on one thread.
    pub(crate) fn commit(&self, batch: &mut Batch<S::Batch>) -> Result<()> {
        self.finish_batch(batch)?;
        self.commit_finished(batch)
    }

    /// The part of a commit that needs no order.
    pub(crate) fn finish_batch(&self, batch: &mut Batch<S::Batch>) -> Result<()> {
        self.sink.finish_batch(&mut batch.staged)
    }

    pub(crate) fn commit_finished(&self, batch: &mut Batch<S::Batch>) -> Result<()> {
        self.log.lock().absorb(&mut batch.log);
        self.sink.commit(&mut batch.staged)?;
        self.control.check()
    }

    /// Whether the run is bound to fail, with more faults than a report names.
    pub(super) fn has_seen_enough(&self) -> bool {
        !self.rules.skip_invalid && self.log.lock().invalid.total() >= limits::NAMED_FINDINGS
    }

    /// Ends the stream. `damage` is what the source found wrong with its files, which explains
    /// any fault in the records and so comes first. `mismatches` come after them.
    pub(crate) fn finish(
        self,
        damage: Findings,
        mut mismatches: Findings,
        attachments: Vec<Attachment>,
    ) -> Result<Verified> {
        let mut log = self.log.into_inner();
        let mut faults = damage;
        let nothing_valid = log.accepted + log.filtered == 0 && !log.invalid.is_empty();
        if nothing_valid && self.rules.skip_invalid {
            faults.push(Finding::new(Reason::NoValidRecords, "no record is valid").in_file(self.file));
        }
        if nothing_valid || !self.rules.skip_invalid {
            faults.append(&mut log.invalid);
        }
        faults.append(&mut mismatches);
        if self.rules.strict {
            faults.append(&mut log.warnings);
        }
        faults.refuse_any()?;

        let names = &self.rules.namespaces;
        if let Some(name) = names.iter().find(|&name| !log.matched.iter().any(|&index| names[index] == *name)) {
            let message = format!("no record is in the namespace {name:?}");
            return Err(Error::refuse(Reason::EmptyFilter, self.file, message));
        }
        Ok(Verified { log, attachments, tombstones: self.tombstones.into_inner() })
    }
}
