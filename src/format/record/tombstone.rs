//! A tombstone holds the hashes by which a forgotten memory is recognised, and no text.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Field, Record, identity};
use crate::io::Digest;

/// The first half of a SHA-256 digest. In JSON it is 32 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct ShortHash(pub(crate) [u8; 16]);

impl ShortHash {
    fn of(parts: &[&str]) -> Self {
        let Digest(bytes) = Digest::of_joined(parts);
        Self(std::array::from_fn(|index| bytes[index]))
    }

    pub(crate) fn of_id(id: &str) -> Self {
        Self::of(&["id", id])
    }

    pub(crate) fn of_namespace(namespace: &str) -> Self {
        Self::of(&["namespace", namespace])
    }

    /// `summary` is that of a memory which has no other text, since no content hash covers it.
    pub(crate) fn of_identity(namespace: &str, content_hash: &str, identifier: &str, summary: &str) -> Self {
        let [namespace, identifier] = [namespace, identifier].map(|text| Digest::of(text).hex());
        Self::of(&["identity", namespace.as_str(), identifier.as_str(), content_hash, summary])
    }

    pub(crate) fn of_record(record: &Record<'_>) -> Self {
        let computed;
        let content_hash = match record.text(Field::ContentHash) {
            "" => {
                computed = identity::content_hash(record).hex();
                computed.as_str()
            }
            declared => declared,
        };
        let is_summary = !record.is_file_backed() && record.text(Field::FactText).is_empty();
        let summary = if is_summary { record.text(Field::FactSummary) } else { "" };
        Self::of_identity(record.text(Field::Namespace), content_hash, record.text(Field::Identifier), summary)
    }
}

impl From<ShortHash> for String {
    fn from(hash: ShortHash) -> Self {
        const_hex::encode(hash.0)
    }
}

impl TryFrom<String> for ShortHash {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        const PROBLEM: &str = "not 32 lowercase hex digits";
        let hash = Self(const_hex::decode_to_array(&hex).map_err(|_| PROBLEM)?);
        if String::from(hash) == hex { Ok(hash) } else { Err(PROBLEM) }
    }
}

/// One version of a memory. The fields are in the order of their keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Tombstone {
    pub(crate) id: ShortHash,
    pub(crate) identity: ShortHash,
    pub(crate) namespace: ShortHash,
    /// Whether a delta or a prune deleted the memory, and nobody has forgotten it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) removed: bool,
}

impl Tombstone {
    pub(crate) fn of(record: &Record<'_>) -> Self {
        Self { identity: ShortHash::of_record(record), ..Self::of_id(record.id(), record.text(Field::Namespace)) }
    }

    /// For a memory of which only the id is known. That stands in for the identity, and matches none.
    pub(crate) fn of_id(id: &str, namespace: &str) -> Self {
        let id = ShortHash::of_id(id);
        Self { id, identity: id, namespace: ShortHash::of_namespace(namespace), removed: false }
    }
}

/// The tombstones of forgotten memories, to look records up in.
#[derive(Default)]
pub(crate) struct Tombstones(HashSet<ShortHash>);

impl Tombstones {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one has the record's id or its identity.
    pub(crate) fn covers(&self, record: &Record<'_>) -> bool {
        self.covers_id(record.id()) || self.covers_identity(record)
    }

    pub(crate) fn contains(&self, tombstone: &Tombstone) -> bool {
        self.0.contains(&tombstone.id) || self.0.contains(&tombstone.identity)
    }

    pub(crate) fn covers_id(&self, id: &str) -> bool {
        !self.is_empty() && self.0.contains(&ShortHash::of_id(id))
    }

    pub(crate) fn covers_identity(&self, record: &Record<'_>) -> bool {
        !self.is_empty() && self.0.contains(&ShortHash::of_record(record))
    }
}

impl FromIterator<Tombstone> for Tombstones {
    fn from_iter<I: IntoIterator<Item = Tombstone>>(tombstones: I) -> Self {
        let forgotten = tombstones.into_iter().filter(|tombstone| !tombstone.removed);
        Self(forgotten.flat_map(|tombstone| [tombstone.id, tombstone.identity]).collect())
    }
}
