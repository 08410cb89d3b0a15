//! The index of a delta's base, which the store is compared with.

use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};

use crate::Result;
use crate::format::by_id::{ById, State};
use crate::format::{Field, Record, Sink, set_hash};
use crate::io::Digest;

/// What is kept of a record of the base. Its note is [`Record::extra_columns`].
pub(crate) struct BaseRecord {
    pub(crate) state: State,
    /// [`Digest::prefix`] of its content hash.
    pub(crate) hash: Option<u64>,
}

impl BaseRecord {
    pub(crate) fn of(record: &mut Record<'_>) -> Self {
        let hash = Digest::from_hex(record.text(Field::ContentHash)).map(|hash| hash.prefix());
        Self { state: State::of(record), hash }
    }
}

/// The sink of the base.
#[derive(Default)]
pub(crate) struct Indexer(Mutex<ById<BaseRecord>>);

impl Indexer {
    /// The records, in the order of their ids.
    pub(crate) fn finish(self) -> ById<BaseRecord> {
        let mut index = self.0.into_inner();
        index.sort();
        index
    }
}

impl Sink for Indexer {
    type Batch = ById<BaseRecord>;

    fn stage(&self, batch: &mut ById<BaseRecord>, _: u64, record: &mut Record<'_>) -> Result<()> {
        let kept = BaseRecord::of(record);
        batch.push(record.id(), &record.extra_columns(), kept);
        Ok(())
    }

    fn commit(&self, batch: &mut ById<BaseRecord>) -> Result<()> {
        self.0.lock().absorb(batch, |kept| kept);
        Ok(())
    }
}

/// The base's state fingerprint, and a digest that also covers its ids and all other columns.
pub(crate) fn identify(base: &ById<BaseRecord>) -> [Digest; 2] {
    let mut hasher = Sha256::new();
    for position in 0..base.len() {
        let (id, state) = (base.id(position), base.value(position).state);
        hasher.update((id.len() as u64).to_be_bytes());
        hasher.update(id);
        hasher.update(state.fingerprint.0);
        hasher.update(state.remainder.to_be_bytes());
    }
    let fingerprints = (0..base.len()).map(|position| base.value(position).state.fingerprint);
    [set_hash(fingerprints.collect()), hasher.into()]
}
