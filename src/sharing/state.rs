//! What a store knows of one shared memory: a multi-value register for each field. No I/O.
//!
//! Values and the ids of replaced values only ever accumulate, so states can be joined in any order, and again.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::field::{self, ABSENT};
use crate::format::{Field, HashState, Record, ShortHash, identity};

/// The random id of a change, which is all that one run of one store has done.
pub(super) type ChangeId = i64;

/// What a change has put into a field.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Written {
    pub(super) field: Field,
    /// Empty in a state that was just decoded.
    pub(super) content: String,
    pub(super) hash: u64,
    pub(super) change: ChangeId,
    /// In milliseconds since 1970, and later than that of each value that its writer saw.
    pub(super) clock: i64,
    /// Whether the memory had it when its store first shared it.
    pub(super) is_first: bool,
}

impl Written {
    pub(super) fn new(field: Field, content: String, change: ChangeId, clock: i64, is_first: bool) -> Self {
        Self { hash: field::hash(field, &content), field, content, change, clock, is_first }
    }

    /// A first value is known by its content, so that an old copy of a memory is seen to be old.
    pub(super) fn id(&self) -> u64 {
        if self.is_first { self.hash } else { xxh3_64_with_seed(&self.hash.to_le_bytes(), self.change.cast_unsigned()) }
    }

    /// The highest wins.
    pub(super) fn rank(&self) -> (i64, u64) {
        (if self.field == Field::CreatedAt { -self.clock } else { self.clock }, self.id())
    }

    /// Whether a person should see it if it loses. Two who add the same fact often name two sources.
    pub(super) fn is_worth_listing(&self) -> bool {
        !(field::is_bookkeeping(self.field) || self.is_first && matches!(self.field, Field::Source | Field::Provenance))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct State {
    /// Those that nothing has replaced. A memory without any has been removed.
    pub(super) values: Vec<Written>,
    pub(super) replaced: BTreeSet<u64>,
    /// The hashes of the ids of forgotten memories whose text this one has on purpose.
    pub(super) repeats: BTreeSet<ShortHash>,
    pub(super) version: u64,
}

impl State {
    /// That of a row which no state accounts for.
    pub(super) fn first(record: &Record<'_>, change: ChangeId, clock: i64) -> Self {
        let contents = field::merged().map(|field| (field, field::content(record, field)));
        let given = contents.filter(|(_, content)| content != ABSENT);
        let values = given.map(|(field, content)| Written::new(field, content, change, clock, true)).collect();
        Self { values, version: record.version(), ..Self::default() }
    }

    pub(super) fn of_field(&self, field: Field) -> impl Iterator<Item = &Written> {
        self.values.iter().filter(move |value| value.field == field)
    }

    /// The value that the row shows.
    pub(super) fn winner(&self, field: Field) -> Option<&Written> {
        self.of_field(field).max_by_key(|value| value.rank())
    }

    /// Whether the row shows a value's content.
    pub(super) fn shows(&self, value: &Written) -> bool {
        self.winner(value.field).is_some_and(|winner| winner.hash == value.hash)
    }

    /// Takes out some values for good, and returns the ids that are noted for that.
    pub(super) fn replace(&mut self, is_replaced: impl Fn(&Written) -> bool) -> Vec<u64> {
        let ids =
            Vec::from_iter(self.values.iter().filter(|value| is_replaced(value)).flat_map(|it| [it.id(), it.hash]));
        self.replaced.extend(&ids);
        self.values.retain(|value| !self.replaced.contains(&value.id()));
        ids
    }

    /// Puts a value in the place of the one that is shown. Those that have lost to it stay, unless it `settles` them.
    pub(super) fn write(&mut self, mut new: Written, settles: bool) -> Vec<u64> {
        let shown = self.winner(new.field).map(|winner| winner.hash);
        new.clock = self.of_field(new.field).map(|old| old.clock + 1).fold(new.clock, i64::max);
        let is_replaced = |old: &Written| {
            old.field == new.field
                && (settles || !old.is_worth_listing() || [shown, Some(new.hash)].contains(&Some(old.hash)))
        };
        let ids = self.replace(is_replaced);
        // One change may write the same content twice.
        self.replaced.remove(&new.id());
        self.values.push(new);
        ids
    }

    /// Returns the values of the fields that a removal has emptied, if an edit has outlived that removal.
    pub(super) fn join(&mut self, other: State) -> Vec<Written> {
        for theirs in other.values {
            match self.values.iter_mut().find(|ours| ours.id() == theirs.id()) {
                Some(ours) if (ours.clock, ours.change) < (theirs.clock, theirs.change) => *ours = theirs,
                Some(_) => {}
                None => self.values.push(theirs),
            }
        }
        self.replaced.extend(other.replaced);
        self.repeats.extend(other.repeats);
        self.version = self.version.max(other.version);
        let mut lost = Vec::from_iter(self.values.extract_if(.., |value| self.replaced.contains(&value.id())));
        lost.retain(|value| !self.values.is_empty() && self.winner(value.field).is_none());
        lost
    }

    /// The row of the winners, without a vector. `None` if the memory has been removed.
    pub(super) fn record(&self, id: &str) -> Option<Record<'static>> {
        self.values.first()?;
        let mut record = Record::default();
        record.set(Field::Id, id.to_owned());
        for winner in field::merged().filter_map(|field| self.winner(field)) {
            record.set(winner.field, field::value(winner.field, &winner.content).unwrap_or(winner.field.default()));
        }
        let has_own_hash = self.winner(Field::ContentHash).is_some_and(|winner| winner.content != ABSENT);
        if !has_own_hash || matches!(identity::hash_state(&record), HashState::Stale(_)) {
            record.rehash();
        }
        if self.version > 1 {
            record.set_version(self.version);
        }
        Some(record)
    }

    /// For the store's table. It holds no content, and equal states have equal bytes.
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for count in [self.version as usize, self.values.len(), self.repeats.len()] {
            bytes.extend((count as u32).to_le_bytes());
        }
        let mut values = Vec::from_iter(&self.values);
        values.sort_by_key(|value| value.id());
        for value in values {
            bytes.extend([value.field as u8, value.is_first.into()]);
            bytes.extend(
                [value.hash.to_le_bytes(), value.change.to_le_bytes(), value.clock.to_le_bytes()].as_flattened(),
            );
        }
        bytes.extend(self.repeats.iter().flat_map(|hash| hash.0));
        bytes.extend(encode_ids(&self.replaced));
        bytes
    }

    pub(super) fn decode(mut bytes: &[u8]) -> Option<Self> {
        let bytes = &mut bytes;
        let [version, values, repeats] = [take(bytes)?, take(bytes)?, take(bytes)?].map(u32::from_le_bytes);
        let mut state = Self { version: version.into(), ..Self::default() };
        for _ in 0..values {
            let ([field, is_first], hash) = (take(bytes)?, u64::from_le_bytes(take(bytes)?));
            let [change, clock] = [take(bytes)?, take(bytes)?].map(i64::from_le_bytes);
            let field = *Field::ALL.get(usize::from(field))?;
            state.values.push(Written { field, content: String::new(), hash, change, clock, is_first: is_first == 1 });
        }
        for _ in 0..repeats {
            state.repeats.insert(ShortHash(take(bytes)?));
        }
        state.replaced = decode_ids(bytes).collect();
        Some(state)
    }
}

pub(super) fn encode_ids<'a>(ids: impl IntoIterator<Item = &'a u64>) -> Vec<u8> {
    ids.into_iter().flat_map(|id| id.to_le_bytes()).collect()
}

pub(super) fn decode_ids(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&id| u64::from_le_bytes(id))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}
