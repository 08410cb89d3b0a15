//! What a manifest says about its records, worked out from the records.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest as _, Sha256};
use xxhash_rust::xxh3::xxh3_128;

use super::files::reference::FileReference;
use super::record::identity::{self, HashState};
use super::record::{Field, Record, embedding, json};
use crate::io::Digest;
use crate::{Finding, Reason};

/// The content hashes of a package's records.
#[derive(Default)]
struct Hashes {
    /// Each hash with a key for its record's namespace and identifier, and its line.
    regular: Vec<(Digest, u32, u32)>,
    /// The rare hashes that are not 64 lowercase hex digits, or of invalid records, with their number of uses.
    irregular: BTreeMap<String, u64>,
}

impl Hashes {
    fn add(&mut self, hash: &str, line: u32, record: &Record<'_>) {
        match Digest::from_hex(hash) {
            Some(digest) => self.regular.push((digest, identity::scope_key(record) as u32, line)),
            None => *self.irregular.entry(hash.to_owned()).or_default() += 1,
        }
    }

    fn absorb(&mut self, next: &mut Hashes) {
        self.regular.append(&mut next.regular);
        for (hash, uses) in std::mem::take(&mut next.irregular) {
            *self.irregular.entry(hash).or_default() += uses;
        }
    }

    fn sort(&mut self) {
        self.regular.sort_unstable_by(|a, b| a.0.prefix().cmp(&b.0.prefix()).then_with(|| a.cmp(b)));
    }

    /// The hash of all of them, sorted and joined.
    fn logical_id(&mut self) -> Digest {
        self.sort();
        let mut hasher = Sha256::new();
        let mut irregular =
            self.irregular.iter().flat_map(|(hash, &uses)| (0..uses).map(move |_| hash.as_str())).peekable();
        for (digest, ..) in &self.regular {
            let hex = digest.hex();
            while let Some(earlier) = irregular.next_if(|&hash| hash < hex.as_str()) {
                hasher.update(earlier);
            }
            hasher.update(hex.as_str());
        }
        irregular.for_each(|hash| hasher.update(hash));
        hasher.into()
    }
}

/// 56 bytes per record, which is all that verification keeps of it.
#[derive(Default)]
pub(crate) struct Tally {
    pub(super) count: u64,
    pub(super) file_backed: u64,
    /// The invalid records that count towards the `logical_id`.
    pub(super) invalid_with_hash: u64,
    hashes: Hashes,
    /// The hashes as they are after rehashing, if that was asked for.
    rehashed: Hashes,
    /// 96 bits of each id's hash above 32 bits of its line.
    ids: Vec<u128>,
    first: (String, u64),
    last_id: String,
    /// The first line whose id does not come after the one before it.
    pub(super) first_unsorted: Option<u64>,
    pub(super) files: Vec<FileReference>,
    pub(super) spaces: BTreeSet<(String, usize)>,
}

impl Tally {
    pub(crate) fn add(&mut self, line: u64, record: &Record<'_>) {
        let short_line = u32::try_from(line).unwrap_or(0);
        let id = record.id();
        self.hashes.add(record.text(Field::ContentHash), short_line, record);
        self.ids.push(xxh3_128(id.as_bytes()) << 32 | u128::from(short_line));
        self.check_order(id, line);
        id.clone_into(&mut self.last_id);
        self.count += 1;
        self.file_backed += u64::from(record.is_file_backed());
    }

    /// Takes the hash, if it has one, of a JSON object that is no valid record.
    pub(super) fn add_invalid(&mut self, line: &str) {
        if let Some(hash) = json::member(line, Field::ContentHash.key()).and_then(json::string) {
            *self.hashes.irregular.entry(hash.into_owned()).or_default() += 1;
            self.invalid_with_hash += 1;
        }
    }

    pub(super) fn add_rehashed(&mut self, record: &Record<'_>) {
        match identity::hash_state(record) {
            HashState::Stale(actual) => self.rehashed.add(actual.hex().as_str(), 0, record),
            _ => self.rehashed.add(record.text(Field::ContentHash), 0, record),
        }
    }

    /// Keeps the record's file reference, which only Snapshot v2 lists.
    pub(super) fn add_file(&mut self, record: &Record<'_>) {
        self.files.extend(FileReference::of(record));
    }

    pub(super) fn add_space(&mut self, record: &Record<'_>) {
        if let Some((model, dim)) = embedding::space(record)
            && !self.spaces.first().is_some_and(|known| known.0 == model && known.1 == dim)
        {
            self.spaces.insert((model.to_owned(), dim));
        }
    }

    fn check_order(&mut self, id: &str, line: u64) {
        if self.count == 0 {
            self.first = (id.to_owned(), line);
        } else if id <= self.last_id.as_str() {
            self.first_unsorted.get_or_insert(line);
        }
    }

    /// Moves in a tally of the records that follow.
    pub(crate) fn absorb(&mut self, next: &mut Tally) {
        self.invalid_with_hash += std::mem::take(&mut next.invalid_with_hash);
        self.hashes.absorb(&mut next.hashes);
        if next.count == 0 {
            return;
        }
        self.check_order(&next.first.0, next.first.1);
        self.first_unsorted = self.first_unsorted.or(next.first_unsorted.take());
        std::mem::swap(&mut self.last_id, &mut next.last_id);
        self.count += std::mem::take(&mut next.count);
        self.file_backed += std::mem::take(&mut next.file_backed);
        self.rehashed.absorb(&mut next.rehashed);
        self.ids.append(&mut next.ids);
        self.files.append(&mut next.files);
        self.spaces.append(&mut next.spaces);
    }

    pub(crate) fn logical_id(&mut self) -> Digest {
        self.hashes.logical_id()
    }

    pub(super) fn rehashed_logical_id(&mut self) -> Digest {
        self.rehashed.logical_id()
    }

    pub(super) fn repeated_ids(&mut self) -> impl Iterator<Item = Finding> {
        // Ids in strictly rising order cannot repeat.
        if self.first_unsorted.is_none() {
            self.ids.clear();
        }
        self.ids.sort_unstable();
        self.ids.array_windows().filter(|[a, b]| a >> 32 == b >> 32).map(|&[a, b]| {
            Finding::new(Reason::DuplicateId, format!("the id is already used on line {}", a as u32))
                .at_line(u64::from(b as u32))
        })
    }

    pub(super) fn repeated_identities(&mut self) -> impl Iterator<Item = Finding> {
        self.hashes.sort();
        self.hashes.regular.array_windows().filter(|[a, b]| (a.0, a.1) == (b.0, b.1)).map(|[a, b]| {
            let message = format!("namespace, identifier and content_hash are those of line {}", a.2);
            Finding::new(Reason::DuplicateIdentity, message).at_line(b.2.into())
        })
    }
}
