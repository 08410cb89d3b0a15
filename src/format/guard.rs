//! Keeps a snapshot from replacing a better one.

use std::collections::HashSet;
use std::sync::OnceLock;

use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::container::replace::{Backup, ExistingOutput};
use super::jsonl::blocks::Blocks;
use super::jsonl::lines::{self, Producer};
use super::jsonl::payload;
use super::outline::Outline;
use super::pipeline::{Log, Sink};
use super::record::identity::{self, HashState};
use super::record::tombstone::Tombstones;
use super::record::{Dialect, Record};
use super::write::{Lines, Writer};
use crate::finding::excerpt;
use crate::{Control, Error, Finding, Reason, Result, limits};

/// A [`Writer`] that also notes what the new snapshot holds.
pub(crate) struct Noting<'a> {
    writer: &'a Writer,
    /// Without a backup to compare with, only the counts are needed.
    needs_keys: bool,
    total: Mutex<Contents>,
}

/// What the new snapshot holds.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) file_backed: u64,
    lines: Vec<u64>,
    ids: Vec<u64>,
    identities: Vec<u64>,
}

impl<'a> Noting<'a> {
    pub(crate) fn new(writer: &'a Writer, old: Option<&ExistingOutput>) -> Self {
        let needs_keys = matches!(old.and_then(ExistingOutput::backup), Some(Backup::Readable { .. }));
        Self { writer, needs_keys, total: Mutex::default() }
    }

    pub(crate) fn into_contents(self) -> Contents {
        self.total.into_inner()
    }
}

impl Sink for Noting<'_> {
    type Batch = (Lines, Contents);

    fn stage(&self, (lines, contents): &mut Self::Batch, line: u64, record: &mut Record<'_>) -> Result<()> {
        let start = lines.text.len();
        self.writer.stage(lines, line, record)?;
        contents.file_backed += u64::from(record.is_file_backed());
        if self.needs_keys {
            contents.lines.push(xxh3_64(lines.text[start..].trim_ascii_end()));
            contents.ids.push(id_key(record));
            contents.identities.extend(identity_key(record));
        }
        Ok(())
    }

    fn finish_batch(&self, (lines, _): &mut Self::Batch) -> Result<()> {
        self.writer.finish_batch(lines)
    }

    fn commit(&self, (lines, contents): &mut Self::Batch) -> Result<()> {
        let total = &mut *self.total.lock();
        total.file_backed += std::mem::take(&mut contents.file_backed);
        total.lines.append(&mut contents.lines);
        total.ids.append(&mut contents.ids);
        total.identities.append(&mut contents.identities);
        self.writer.commit(lines)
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
pub(crate) struct Successor<'a> {
    pub(crate) contents: Contents,
    pub(crate) outline: Outline,
    /// What the checks saw while it was written.
    pub(crate) log: &'a Log,
    /// How many bytes its archive has so far.
    pub(crate) size: u64,
    /// What its store has forgotten.
    pub(crate) forgotten: Tombstones,
}

impl Successor<'_> {
    /// Fails if it is worse than `old`.
    pub(crate) fn check(&self, old: &ExistingOutput, control: &Control) -> Result<()> {
        let why = match old.backup() {
            None => None,
            Some(backup) if backup.is_signed() && !self.outline.is_signed => {
                Some("it is signed, and the new snapshot is not".to_owned())
            }
            Some(Backup::Readable { payload, is_gzip, count, .. }) => {
                let blocks = Blocks::new(old.path(), Box::new(payload.clone()), *is_gzip, false).without_end_mark();
                self.compare_records(blocks, *count, control)?
            }
            Some(Backup::Encrypted { outline, size, has_attachments }) => {
                self.compare_outlines(outline.as_ref(), *size, *has_attachments)
            }
        };
        why.map_or(Ok(()), |why| {
            Err(Error::refuse(Reason::WorseBackup, old.path(), format!("not replaced, because {why}")))
        })
    }

    fn has_losses(&self) -> bool {
        self.log.invalid.count(Reason::NotRescued) > 0
    }

    fn compare_records(&self, mut old: Blocks<'_>, count: u64, control: &Control) -> Result<Option<String>> {
        let comparison = Comparison::new(self);
        // A rotten text can be anywhere. Otherwise it is enough to find half of the records.
        let may_stop = !self.has_losses() && comparison.suspects.is_empty();
        let is_settled = |found: &Found| may_stop && 2 * found.kept >= count;
        let total = Mutex::new(Found::default());
        let read = lines::read(&mut old, Producer::Person, control, |(): &mut (), lines, _| {
            let mut found = Found::default();
            lines.for_each(|(_, line)| comparison.look_for(line, &mut found));
            let total = &mut *total.lock();
            total.add(found);
            if is_settled(total) { Err(Error::Interrupted) } else { Ok(()) }
        });
        let found = total.into_inner();
        match read {
            _ if is_settled(&found) => return Ok(None),
            // A damaged backup is judged by what is left of it.
            Ok(_) | Err(Error::Refused { .. }) => {}
            Err(error) => return Err(error),
        }
        if let Some(id) = found.rotten {
            return Ok(Some(format!("it has the record {id} intact, whose text in the store does not fit its hash")));
        }
        // Records that cannot be read may be among the new ones, as far as there are enough of those.
        let unread = count.saturating_sub(found.kept + found.lacking + found.forgotten);
        let lacking = found.lacking + unread.saturating_sub(self.outline.records.saturating_sub(found.kept));
        Ok(self.judge(lacking, found.kept + found.lacking + unread))
    }

    /// For a file that only its recipients can read.
    fn compare_outlines(&self, old: Option<&Outline>, old_size: u64, had_attachments: bool) -> Option<String> {
        let new = &self.outline;
        if had_attachments && !new.attaches {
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
        self.judge(wanted.saturating_sub(new.records), wanted)
    }

    /// A salvage may lack nothing: the backup could hold the last copy of what was lost.
    fn judge(&self, lacking: u64, of: u64) -> Option<String> {
        let most = if self.has_losses() { 0 } else { of / 2 };
        (lacking > most).then(|| format!("the new snapshot lacks {lacking} of its {of} records"))
    }
}

/// Where the old records went.
#[derive(Default)]
struct Found {
    kept: u64,
    lacking: u64,
    forgotten: u64,
    /// The id of one that only the old backup has intact.
    rotten: Option<String>,
}

impl Found {
    fn add(&mut self, other: Found) {
        self.kept += other.kept;
        self.lacking += other.lacking;
        self.forgotten += other.forgotten;
        self.rotten = self.rotten.take().into_iter().chain(other.rotten).min();
    }
}

type Keys = hashbrown::HashSet<u64, foldhash::fast::FixedState>;

struct Comparison<'a> {
    new: &'a Successor<'a>,
    lines: Keys,
    /// Ids and identities, which are needed only once a line has changed.
    records: OnceLock<[Keys; 2]>,
    /// The ids of the rows that were rehashed.
    suspects: HashSet<&'a str>,
}

impl<'a> Comparison<'a> {
    fn new(new: &'a Successor<'a>) -> Self {
        let is_rehash = |finding: &&Finding| Outline::REHASHES.contains(&finding.reason);
        let rehashed = new.log.warnings.named().iter().filter(is_rehash);
        let suspects = rehashed.filter_map(|finding| finding.id.as_deref()).collect();
        Self { new, lines: new.contents.lines.iter().copied().collect(), records: OnceLock::new(), suspects }
    }

    fn look_for(&self, line: &[u8], found: &mut Found) {
        // Most lines are written again byte for byte, and need no parsing.
        if self.lines.contains(&xxh3_64(line)) {
            found.kept += 1;
            return;
        }
        let Ok(mut old) = payload::text(line).and_then(|line| Record::parse(line, Dialect::Loose, "")) else { return };
        let is_intact = !matches!(identity::hash_state(&old), HashState::Stale(_));
        if identity::key(&old).is_none() || !is_intact {
            old.rehash();
        }
        let Contents { ids, identities, .. } = &self.new.contents;
        let [ids, identities] =
            self.records.get_or_init(|| [ids, identities].map(|keys| keys.iter().copied().collect()));
        if identity_key(&old).is_some_and(|key| identities.contains(&key)) {
            found.kept += 1;
        } else if is_intact && self.is_suspect(old.id()) {
            found.add(Found { rotten: Some(excerpt(old.id())), ..Found::default() });
        } else if ids.contains(&id_key(&old)) {
            found.kept += 1;
        } else if self.new.forgotten.covers(&old) {
            found.forgotten += 1;
        } else {
            found.lacking += 1;
        }
    }

    /// With more suspects than a report names, any record may be one.
    fn is_suspect(&self, id: &str) -> bool {
        self.suspects.contains(excerpt(id).as_str()) || self.new.outline.rehashed > limits::NAMED_FINDINGS
    }
}
