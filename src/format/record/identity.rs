//! Content hashes, and what makes two records the same memory.

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use super::{Field, Record, same_text};
use crate::io::Digest;

/// The fields of a memory's identity, in the order of the store's index.
pub(crate) const FIELDS: [Field; 3] = [Field::Namespace, Field::ContentHash, Field::Identifier];

/// The hash that a new record gets.
pub(crate) fn content_hash(record: &Record<'_>) -> Digest {
    let text = |field| record.text(field);
    if !record.is_file_backed() {
        return Digest::of_joined(&[text(Field::Identifier), text(Field::FactText)]);
    }
    let [offset, length] =
        [Field::ByteOffset, Field::ByteLength].map(|field| record.integer(field).unwrap_or(0).to_string());
    Digest::of_joined(&[text(Field::Identifier), text(Field::SourceUri), &offset, &length, text(Field::SourceChecksum)])
}

impl Record<'_> {
    /// Gives the record the hash of what it now says.
    pub(crate) fn rehash(&mut self) {
        self.set(Field::ContentHash, content_hash(self).to_string());
    }
}

/// How a record's `content_hash` relates to its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HashState {
    /// It is the hash of the text, or the opaque hash of a file-backed record.
    Right,
    Empty,
    /// HotMem 0.2.6 hashes a handoff memory before it redacts or cuts the text.
    Redacted,
    /// It is something else. This is the hash of the text.
    Stale(Digest),
}

pub(crate) fn hash_state(record: &Record<'_>) -> HashState {
    let declared = record.text(Field::ContentHash);
    if declared.is_empty() {
        return HashState::Empty;
    }
    if record.is_file_backed() {
        return HashState::Right;
    }
    let text = record.text(Field::FactText);
    let was_altered = || text.contains("[REDACTED:") || text.ends_with("…[truncated]");
    match content_hash(record) {
        actual if actual.is(declared) => HashState::Right,
        _ if record.text(Field::Source).starts_with("handoff") && was_altered() => HashState::Redacted,
        actual => HashState::Stale(actual),
    }
}

/// A hash of (namespace, identifier), for sets that hold every record.
pub(crate) fn scope_key(record: &Record<'_>) -> u64 {
    let namespace = xxh3_64_with_seed(record.text(Field::Namespace).as_bytes(), 0);
    xxh3_64_with_seed(record.text(Field::Identifier).as_bytes(), namespace)
}

/// A hash of (namespace, content_hash, identifier). An empty hash has no identity.
pub(crate) fn key(record: &Record<'_>) -> Option<u128> {
    let hash = record.text(Field::ContentHash);
    (!hash.is_empty()).then(|| xxh3_128_with_seed(hash.as_bytes(), scope_key(record)))
}

/// Whether two records say the same thing, whatever their hashes claim.
pub(crate) fn same_content(a: &Record<'_>, b: &Record<'_>) -> bool {
    let same = |field| same_text(a.text(field), b.text(field));
    let same_range = || {
        [Field::ByteOffset, Field::ByteLength]
            .map(|field| a.integer(field).unwrap_or(0) == b.integer(field).unwrap_or(0))
    };
    let same_file = || same(Field::SourceUri) && same(Field::SourceChecksum) && same_range() == [true; 2];
    same(Field::Namespace)
        && same(Field::Identifier)
        && same(Field::FactText)
        && a.is_file_backed() == b.is_file_backed()
        && if a.is_file_backed() { same_file() } else { !differ_in_summary_alone(a, b) }
}

/// Whether both are inline records with only a summary, and those differ. No content hash covers a summary.
pub(crate) fn differ_in_summary_alone(a: &Record<'_>, b: &Record<'_>) -> bool {
    let is_summary = |record: &Record<'_>| !record.is_file_backed() && record.text(Field::FactText).is_empty();
    is_summary(a) && is_summary(b) && a.content() != b.content()
}

/// A new record id: 32 random hex digits.
pub(crate) fn random_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// The id under which a record is kept when its own is taken. A repeat derives the same one.
pub(crate) fn alternative_id(record: &Record<'_>) -> String {
    let hash = content_hash(record).hex();
    let digest = Digest::of_joined(&[
        "hotmem-both",
        record.id(),
        record.text(Field::Namespace),
        hash.as_str(),
        record.content(),
    ]);
    digest.short(32)
}
