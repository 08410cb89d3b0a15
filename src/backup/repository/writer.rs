//! Writes one backup: a package of all records, or a delta from its parent.

use std::collections::HashSet;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;

use super::attachments::{Attached, Attacher};
use super::keys::Keys;
use super::name::{self, Backup, Label};
use super::reader::{ABOUT, About};
use super::state::{Head, IndexWriter, Owner};
use crate::backup::source::Source;
use crate::format::by_id::ById;
use crate::format::delta::differ::{Changes, Differ};
use crate::format::delta::index::BaseRecord;
use crate::format::delta::{self, Base, Counts};
use crate::format::tally::Tally;
use crate::format::{
    self, Claims, Confinement, EncodedBatch, FileReference, Format, Log, Record, Rules, ShortHash, Sink, Tombstone,
    Tombstones,
};
use crate::io::Storage;
use crate::platform::Access;
use crate::{Control, Phase, Result};

/// Up to this many tombstones, a delta has them all, so that no reader has to look further back.
const FEW_TOMBSTONES: usize = 100;

/// The backup that a delta starts from.
pub(super) struct Parent {
    pub(super) head: Head,
    pub(super) index: ById<BaseRecord>,
}

/// A backup that is yet to be written.
pub(super) struct Draft<'a> {
    pub(super) storage: &'a Storage,
    pub(super) keys: &'a Keys,
    /// Its parent and origin follow from the other fields.
    pub(super) label: Label,
    pub(super) owner: Owner,
    /// The file name of the store.
    pub(super) name: String,
    /// The store's tombstones, of which those that cover a record are left out.
    pub(super) forgotten: Tombstones,
    pub(super) confinement: &'a Confinement,
    pub(super) rules: Rules,
    pub(super) control: &'a Control,
}

/// A backup that is in the repository.
pub(super) struct Made {
    pub(super) head: Head,
    pub(super) index: IndexWriter,
    pub(super) counts: Counts,
    pub(super) attachments: u64,
    pub(super) files_left_behind: u64,
    pub(super) log: Log,
}

impl Draft<'_> {
    /// Returns `None`, and writes nothing, if the chain would have more than `most_operations`.
    pub(super) fn write(
        &self,
        source: Source,
        parent: Option<&Parent>,
        most_operations: u64,
        index: IndexWriter,
    ) -> Result<Option<Made>> {
        let Self { storage, keys, control, .. } = *self;
        let destination = keys.destination(storage, if parent.is_some() { Format::Delta } else { Format::Package })?;
        let (container, access) = (destination.container(), source.access);
        let claims = parent.map(|parent| claims_after(&parent.head));
        let payload = match parent.zip(claims.as_ref()) {
            Some((parent, claims)) => {
                let writer = delta::Writer::create(container.clone(), true)?;
                Payload::Delta(Differ::new(&parent.index, claims, true, writer), parent, claims)
            }
            None => Payload::Base(format::Writer::create(container.clone(), Format::Package, true)?),
        };
        let recorder = Recorder { payload, forgotten: &self.forgotten, total: Mutex::new((index, Seen::default())) };
        let (mut verified, _) = source.read(&recorder, &self.rules, control)?;
        control.begin(Phase::Finishing, 0);
        let (index, mut seen) = recorder.total.into_inner();
        let tombstones = sparing(verified.tombstones(), &seen.live);
        verified.tombstones_mut().clone_from(&tombstones);

        let earlier = parent.map(|parent| &parent.head);
        let origin = self.owner.origin.clone().filter(|_| parent.is_none());
        let label = Label { parent: earlier.map(|head| head.backup.id.clone()), origin, ..self.label.clone() };
        let record_count = verified.log().accepted;
        let (known, own) = (earlier.map(|head| &head.attached), verified.attachments());
        let attacher = Attacher { references: &seen.files, own, known, confinement: self.confinement, control };
        let about = |attached: &Attached, all_tombstones| {
            let (label, name, attachments) = (label.clone(), self.name.clone(), attached.new.clone());
            json!(About { label, name, record_count, all_tombstones, attachments })
        };
        let (mut attached, counts, logical_id) = match recorder.payload {
            Payload::Base(writer) => {
                let mut written = writer.finish(&verified)?;
                let attached = attacher.run(&container, &mut written.files)?;
                written.more.insert(ABOUT.into(), about(&attached, true));
                written.store_id = Some(label.store.clone());
                (attached, Counts { added: record_count, ..Counts::default() }, written.write_manifest(&[], false)?)
            }
            Payload::Delta(differ, parent, claims) => {
                let output = differ.finish()?;
                if parent.head.operations + output.counts.total_ops > most_operations {
                    return Ok(None);
                }
                let (counts, unchanged) = (output.counts, Some(output.unchanged(&parent.index)));
                let new =
                    added_since(&parent.head.tombstones, &tombstones).filter(|_| tombstones.len() > FEW_TOMBSTONES);
                let mut written = output.writer.finish(&verified, new.as_ref().unwrap_or(&tombstones))?;
                let attached = attacher.run(&container, &mut written.files)?;
                written.more.insert(ABOUT.into(), about(&attached, new.is_none()));
                written.write_manifest(&Claims { counts, unchanged, ..claims.clone() }, "{}")?;
                (attached, counts, seen.tally.logical_id())
            }
        };

        // A file may be more secret than the store that names it.
        let access = if attached.new.is_empty() { access } else { Access::OWNER_ONLY };
        let mut backup = Backup { label, id: String::new(), is_encrypted: keys.encrypts(), size: 0 };
        let name = |digest, size| {
            (backup.id, backup.size) = (name::id_of(digest), size);
            backup.name()
        };
        let digest = keys.store(destination, (storage, &self.label.store), access, name, control)?;
        let mut log = verified.into_log();
        log.warnings.append(&mut attached.warnings);
        let (attachments, files_left_behind) =
            (attached.new.len() as u64, (seen.files.len() - attached.all.len()) as u64);
        let head = Head {
            owner: self.owner.clone(),
            sizes: earlier.iter().flat_map(|head| head.sizes.clone()).chain([backup.size]).collect(),
            operations: earlier.map_or(0, |head| head.operations + counts.total_ops),
            keys: keys.digest(),
            attached: attached.all,
            lost: None,
            backup,
            digest,
            record_count,
            logical_id,
            tombstones,
        };
        Ok(Some(Made { head, index, counts, attachments, files_left_behind, log }))
    }
}

fn claims_after(parent: &Head) -> Claims {
    let Head { logical_id, record_count, digest, .. } = *parent;
    Claims {
        store_id: Some(parent.backup.label.store.clone()),
        base: Base { logical_id, record_count, state_fingerprint: None, id: Some(digest) },
        counts: Counts::default(),
        created_at: Timestamp::now(),
        resulting_state_fingerprint: None,
        unchanged: None,
        namespace_filter: None,
        allow_mass_delete: None,
    }
}

/// `None` if some of the earlier ones are gone.
fn added_since(earlier: &[Tombstone], now: &[Tombstone]) -> Option<Vec<Tombstone>> {
    let mut earlier = HashSet::<&Tombstone>::from_iter(earlier);
    let added = now.iter().filter(|tombstone| !earlier.remove(tombstone)).copied().collect();
    earlier.is_empty().then_some(added)
}

/// Another program can add a forgotten memory again and leave its tombstone, which must not keep it out of a restore.
fn sparing(tombstones: &[Tombstone], live: &HashSet<ShortHash>) -> Vec<Tombstone> {
    let spare = |&tombstone: &Tombstone| match [tombstone.id, tombstone.identity].map(|hash| live.contains(&hash)) {
        _ if tombstone.removed => Some(tombstone),
        [false, false] => Some(tombstone),
        [true, false] => Some(Tombstone { id: tombstone.identity, ..tombstone }),
        [false, true] => Some(Tombstone { identity: tombstone.id, ..tombstone }),
        [true, true] => None,
    };
    let mut met = HashSet::new();
    tombstones.iter().filter_map(spare).filter(|&tombstone| met.insert(tombstone)).collect()
}

enum Payload<'a> {
    Base(format::Writer),
    Delta(Differ<'a>, &'a Parent, &'a Claims),
}

/// The sink of a backup. Beside the payload it writes the index that the next backup is compared with.
struct Recorder<'a> {
    payload: Payload<'a>,
    forgotten: &'a Tombstones,
    total: Mutex<(IndexWriter, Seen)>,
}

#[derive(Default)]
struct Seen {
    /// Of a delta. The writer of a package has its own.
    tally: Tally,
    files: Vec<FileReference>,
    /// The hashes of the records that a tombstone covers.
    live: HashSet<ShortHash>,
}

#[derive(Default)]
struct Batch {
    base: EncodedBatch,
    delta: Changes,
    entries: Vec<u8>,
    seen: Seen,
}

impl Sink for Recorder<'_> {
    type Batch = Batch;

    fn stage(&self, batch: &mut Batch, line: u64, record: &mut Record<'_>) -> Result<()> {
        let kept = BaseRecord::of(record);
        match &self.payload {
            Payload::Base(writer) => writer.stage(&mut batch.base, line, record)?,
            Payload::Delta(differ, ..) => {
                differ.compare(&mut batch.delta, record, kept.state)?;
                batch.seen.tally.add(line, record);
            }
        }
        IndexWriter::encode(&mut batch.entries, record.id(), &record.extra_columns(), &kept);
        batch.seen.files.extend(FileReference::of(record));
        if self.forgotten.covers(record) {
            let Tombstone { id, identity, .. } = Tombstone::of(record);
            batch.seen.live.extend([id, identity]);
        }
        Ok(())
    }

    fn finish_batch(&self, batch: &mut Batch) -> Result<()> {
        if let Payload::Base(writer) = &self.payload { writer.finish_batch(&mut batch.base) } else { Ok(()) }
    }

    fn commit(&self, batch: &mut Batch) -> Result<()> {
        match &self.payload {
            Payload::Base(writer) => writer.commit(&mut batch.base)?,
            Payload::Delta(differ, ..) => differ.commit(&mut batch.delta)?,
        }
        let (index, seen) = &mut *self.total.lock();
        index.append(&batch.entries)?;
        batch.entries.clear();
        seen.tally.absorb(&mut batch.seen.tally);
        seen.files.append(&mut batch.seen.files);
        seen.live.extend(batch.seen.live.drain());
        Ok(())
    }
}
