//! Keeps a snapshot from replacing a better one.

use std::collections::HashSet;
use std::sync::{LazyLock, OnceLock};

use memchr::memmem::Finder;
use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::container::replace::{Backup, ExistingOutput};
use super::jsonl::blocks::Blocks;
use super::jsonl::lines::{self, Producer};
use super::jsonl::payload;
use super::pipeline::Log;
use super::record::identity::{self, HashState};
use super::record::tombstone::Tombstones;
use super::record::{Layout, Record};
use super::summary::SnapshotSummary;
use crate::finding::excerpt;
use crate::{Control, Error, Finding, Reason, Result, limits};

/// Hashes of the new snapshot's records, among which the old ones are looked up.
#[derive(Default)]
pub(super) struct RecordKeys {
    lines: Vec<u64>,
    ids: Vec<u64>,
    identities: Vec<u64>,
    /// The ids of the records in which a secret is masked.
    masked: Vec<u64>,
}

fn has_mask(line: &[u8]) -> bool {
    static MASK: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("[REDACTED:"));
    MASK.find(line).is_some()
}

impl RecordKeys {
    pub(super) fn add(&mut self, record: &Record<'_>, line: &[u8]) {
        self.lines.push(xxh3_64(line.trim_ascii_end()));
        self.ids.push(id_key(record));
        self.identities.extend(identity_key(record));
        self.masked.extend(has_mask(line).then(|| xxh3_64(record.id().as_bytes())));
    }

    pub(super) fn absorb(&mut self, next: &mut Self) {
        self.lines.append(&mut next.lines);
        self.ids.append(&mut next.ids);
        self.identities.append(&mut next.identities);
        self.masked.append(&mut next.masked);
    }
}

/// Two stores may number their memories alike, so an id counts only with its namespace and identifier.
fn id_key(record: &Record<'_>) -> u64 {
    xxh3_64_with_seed(record.id().as_bytes(), identity::scope_key(record))
}

fn identity_key(record: &Record<'_>) -> Option<u64> {
    identity::key(record).map(|key| key as u64)
}

/// A finished snapshot that is about to take another's place.
pub(super) struct Replacement<'a> {
    pub(super) keys: RecordKeys,
    pub(super) summary: SnapshotSummary,
    /// What the checks saw while it was written.
    pub(super) log: &'a Log,
    /// How many bytes its archive has so far.
    pub(super) size: u64,
    /// Whether it was asked to copy the bytes of files.
    pub(super) attaches: bool,
    /// What its store has forgotten.
    pub(super) forgotten: Tombstones,
    pub(super) store_id: Option<String>,
}

impl Replacement<'_> {
    /// Fails if it is worse than `old`.
    pub(super) fn check(&self, old: &ExistingOutput, control: &Control) -> Result<()> {
        let mut dropped = old.tombstones_of_other_store(self.store_id.as_deref(), control)?;
        dropped.retain(|tombstone| !tombstone.removed && !self.forgotten.contains(tombstone));
        let why = match &old.backup {
            None => None,
            Some(_) if !dropped.is_empty() => {
                Some("it is of another store, and has forgotten memories that this store has not".to_owned())
            }
            Some(_) if old.is_signed && !self.summary.is_signed => {
                Some("it is signed, and the new snapshot is not".to_owned())
            }
            Some(Backup::Readable { payload, is_gzip, count }) => {
                let blocks = Blocks::new(&old.target, Box::new(payload.clone()), *is_gzip, false).without_end_mark();
                // A store may mask its own secrets. Another one may have been restored from a redacted package.
                let masked = if old.is_of_store(self.store_id.as_deref())? { &[][..] } else { &self.keys.masked };
                self.compare_records(blocks, *count, masked, control)?
            }
            Some(Backup::Encrypted { summary, size, has_attachments }) => {
                self.compare_summaries(summary.as_ref(), *size, *has_attachments)
            }
        };
        let Some(why) = why else { return Ok(()) };
        Err(Error::refuse(Reason::WorseBackup, &old.target, format!("not replaced, because {why}")))
    }

    fn has_losses(&self) -> bool {
        self.log.invalid.count(Reason::NotRescued) > 0
    }

    fn compare_records(
        &self,
        mut old: Blocks<'_>,
        count: u64,
        masked: &[u64],
        control: &Control,
    ) -> Result<Option<String>> {
        let comparison = Comparison::new(self, masked);
        // A corrupted text can be anywhere. Otherwise it is enough to find half of the records.
        let may_stop = !self.has_losses() && comparison.rehashed_ids.is_empty() && masked.is_empty();
        let has_enough = |found: &Matches| may_stop && 2 * found.kept >= count;
        let total = Mutex::new(Matches::default());
        let read = lines::read(&mut old, Producer::Person, control, |(): &mut (), lines, _| {
            let mut found = Matches::default();
            lines.for_each(|(_, line)| comparison.classify(line, &mut found));
            let total = &mut *total.lock();
            total.add(found);
            if has_enough(total) { Err(Error::Interrupted) } else { Ok(()) }
        });
        let found = total.into_inner();
        match read {
            _ if has_enough(&found) => return Ok(None),
            // A damaged backup is judged by what is left of it.
            Ok(_) | Err(Error::Refused { .. }) => {}
            Err(error) => return Err(error),
        }
        if let Some(id) = found.corrupted {
            return Ok(Some(format!("it has the record {id} intact, whose text in the store does not fit its hash")));
        }
        if found.masked > 0 {
            return Ok(Some(format!("the new snapshot has only a redacted copy of {} of its records", found.masked)));
        }
        // Records that cannot be read may be among the new ones, as far as there are enough of those.
        let unread = count.saturating_sub(found.kept + found.lacking + found.forgotten);
        let lacking = found.lacking + unread.saturating_sub(self.summary.records.saturating_sub(found.kept));
        Ok(self.check_lacking(lacking, found.kept + found.lacking + unread))
    }

    /// For a file that only its recipients can read.
    fn compare_summaries(&self, old: Option<&SnapshotSummary>, old_size: u64, had_attachments: bool) -> Option<String> {
        let new = &self.summary;
        if had_attachments && !self.attaches {
            return Some("it holds the bytes of files, and the new one would not".to_owned());
        }
        if self.has_losses() || new.rehashed > old.map_or(0, |old| old.rehashed) {
            return Some(
                "it is encrypted, and may have intact what in the store is damaged or does not fit its hash".to_owned(),
            );
        }
        let Some(old) = old else {
            let is_smaller = 2 * self.size < old_size && new.forgotten == 0;
            return is_smaller.then(|| "it is encrypted, and more than twice as large as the new snapshot".to_owned());
        };
        let wanted = old.records.saturating_sub(new.forgotten.saturating_sub(old.forgotten));
        self.check_lacking(wanted.saturating_sub(new.records), wanted)
    }

    /// A salvage may lack nothing: the backup could hold the last copy of what was lost.
    fn check_lacking(&self, lacking: u64, of: u64) -> Option<String> {
        let most = if self.has_losses() { 0 } else { of / 2 };
        (lacking > most).then(|| format!("the new snapshot lacks {lacking} of its {of} records"))
    }
}

/// How many of the old records the new snapshot has, lacks or has forgotten.
#[derive(Default)]
struct Matches {
    kept: u64,
    lacking: u64,
    forgotten: u64,
    masked: u64,
    /// The id of one that only the old backup has intact.
    corrupted: Option<String>,
}

impl Matches {
    fn add(&mut self, other: Matches) {
        self.kept += other.kept;
        self.lacking += other.lacking;
        self.forgotten += other.forgotten;
        self.masked += other.masked;
        self.corrupted = self.corrupted.take().into_iter().chain(other.corrupted).min();
    }
}

type KeySet = hashbrown::HashSet<u64, foldhash::fast::FixedState>;

struct Comparison<'a> {
    new: &'a Replacement<'a>,
    lines: KeySet,
    masked: KeySet,
    /// Ids and identities, which are needed only once a line has changed.
    records: OnceLock<[KeySet; 2]>,
    /// The ids of the rows that were rehashed.
    rehashed_ids: HashSet<&'a str>,
}

impl<'a> Comparison<'a> {
    fn new(new: &'a Replacement<'a>, masked: &[u64]) -> Self {
        let is_rehash = |finding: &&Finding| SnapshotSummary::REHASHES.contains(&finding.reason);
        let rehashed = new.log.warnings.named().iter().filter(is_rehash);
        let rehashed_ids = rehashed.filter_map(|finding| finding.id.as_deref()).collect();
        let [lines, masked] = [&new.keys.lines, masked].map(|keys| keys.iter().copied().collect());
        Self { new, lines, masked, records: OnceLock::new(), rehashed_ids }
    }

    fn classify(&self, line: &[u8], found: &mut Matches) {
        // Most lines are written again byte for byte, and need no parsing.
        if self.lines.contains(&xxh3_64(line)) {
            found.kept += 1;
            return;
        }
        let Ok(mut old) = payload::text(line).and_then(|line| Record::parse(line, Layout::Loose, "")) else { return };
        found.masked += u64::from(self.masked.contains(&xxh3_64(old.id().as_bytes())) && !has_mask(line));
        let is_intact = !matches!(identity::hash_state(&old), HashState::Stale(_));
        if identity::key(&old).is_none() || !is_intact {
            old.rehash();
        }
        let RecordKeys { ids, identities, .. } = &self.new.keys;
        let [ids, identities] =
            self.records.get_or_init(|| [ids, identities].map(|keys| keys.iter().copied().collect()));
        if identity_key(&old).is_some_and(|key| identities.contains(&key)) {
            found.kept += 1;
        } else if is_intact && self.was_rehashed(old.id()) {
            found.add(Matches { corrupted: Some(excerpt(old.id())), ..Matches::default() });
        } else if ids.contains(&id_key(&old)) {
            found.kept += 1;
        } else if self.new.forgotten.covers(&old) {
            found.forgotten += 1;
        } else {
            found.lacking += 1;
        }
    }

    /// With more rehashed rows than a report names, any record may be one.
    fn was_rehashed(&self, id: &str) -> bool {
        self.rehashed_ids.contains(excerpt(id).as_str()) || self.new.summary.rehashed > limits::NAMED_FINDINGS
    }
}
