//! What tells one state of a record from another: the fingerprint of `hotmem-delta-v1`, and
//! what that leaves out.

use std::borrow::Cow;
use std::sync::LazyLock;

use sha2::{Digest as _, Sha256};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::json::{self, Style};
use super::{Field, Layout, Record, Value, identity};
use crate::io::Digest;

/// Every field, in the order of its key.
static SORTED: LazyLock<[Field; Field::COUNT]> = LazyLock::new(|| {
    let mut fields = Field::ALL;
    fields.sort_by_key(|field| field.key());
    fields
});

/// The columns that a person can change without changing the fingerprint, in the order of their keys.
const EXTRA: [Field; 5] =
    [Field::MemoryType, Field::ParentMemory, Field::RelatedMemories, Field::SnapshotId, Field::UpdatedAt];

/// HotMem 0.2.6 hashes these as they were written, although it stores a default for a null.
const HASHED_AS_WRITTEN: [Field; 4] =
    [Field::PromotionCandidate, Field::PromotionState, Field::SchemaVersion, Field::SourceChecksum];

/// The hash of these digests in hex, sorted and joined.
pub(crate) fn set_hash(mut digests: Vec<Digest>) -> Digest {
    digests.sort_unstable_by(|a, b| a.prefix().cmp(&b.prefix()).then_with(|| a.cmp(b)));
    let mut hasher = Sha256::new();
    digests.iter().for_each(|digest| hasher.update(digest.hex().as_str()));
    hasher.into()
}

/// Appends a canonical object. There is at least one field, and they are in the order of their keys.
fn write_object(out: &mut Vec<u8>, fields: impl Iterator<Item = Field>, mut value: impl FnMut(&mut Vec<u8>, Field)) {
    static PREFIXES: LazyLock<[String; Field::COUNT]> =
        LazyLock::new(|| Field::ALL.map(|f| format!(",\"{}\":", f.key())));
    let (start, prefixes) = (out.len(), &*PREFIXES);
    for field in fields {
        out.extend_from_slice(prefixes[field as usize].as_bytes());
        value(out, field);
    }
    out[start] = b'{';
    out.push(b'}');
}

impl Record<'_> {
    pub(crate) fn fingerprint(&self) -> Digest {
        self.fingerprint_with(|_| None)
    }

    /// The fingerprint of the record that was parsed from `written`.
    pub(crate) fn fingerprint_as_written(&self, written: &str) -> Digest {
        let given = |field: Field| json::member(written, field.key()).filter(|json| json::check(json).is_ok());
        self.fingerprint_with(|field| HASHED_AS_WRITTEN.contains(&field).then(|| given(field))?)
    }

    fn fingerprint_with<'j>(&self, written: impl Fn(Field) -> Option<&'j str>) -> Digest {
        let mut text = Vec::with_capacity(1000);
        text.extend_from_slice(b"v1:");
        let covered = SORTED.iter().copied().filter(|&f| !(f == Field::Id || f.is_sparse() || f.describes_vector()));
        write_object(&mut text, covered, |out, field| match field {
            _ if let Some(json) = written(field) => json::write(out, json, Style::CANONICAL),
            Field::FactText => json::write_string(out, self.text(field), Style::CANONICAL),
            Field::MemoryType if !self.is_file_backed() => out.extend_from_slice(b"\"fact\""),
            Field::ContentHash if self.text(field).is_empty() => {
                let inline = Digest::of_joined(&[self.text(Field::Identifier), self.text(Field::FactText)]);
                json::write_string(out, inline.hex().as_str(), Style::CANONICAL);
            }
            _ if matches!(self.get(field), Value::Text(text) if text.is_empty()) => out.extend_from_slice(b"\"\""),
            _ => self.write_value(out, field, Layout::Interchange),
        });
        Digest(Sha256::digest(&text).into())
    }

    /// Whether this row is what a restore made of a record with that fingerprint. A restore fills
    /// in a missing time, HotMem 0.2.6 drops an empty provenance, and an export recomputes a stale hash.
    pub(crate) fn was_restored_from(&self, fingerprint: Digest) -> bool {
        let with = |field, value: Value<'static>| {
            let mut record = self.clone();
            record.set(field, value);
            record.fingerprint() == fingerprint
        };
        self.fingerprint() == fingerprint
            || with(Field::CreatedAt, Value::Null)
            || self.get(Field::Provenance).is_null() && with(Field::Provenance, "{}".into())
            || with(Field::ContentHash, identity::content_hash(self).to_string().into())
    }

    fn has_extra(&self, field: Field) -> bool {
        match field {
            Field::MemoryType => !matches!(self.text(field), "fact" | "file"),
            Field::RelatedMemories => json::items(self.text(field)).next().is_some(),
            _ => *self.get(field) != field.default(),
        }
    }

    /// The extra columns that do not have their defaults, as a canonical object.
    pub(crate) fn extra_columns(&self) -> Cow<'static, str> {
        let mut fields = EXTRA.into_iter().filter(|&field| self.has_extra(field)).peekable();
        if fields.peek().is_none() {
            return "{}".into();
        }
        let mut out = Vec::new();
        write_object(&mut out, fields, |out, field| self.write_value(out, field, Layout::Interchange));
        String::from_utf8_lossy(&out).into_owned().into()
    }

    /// Whether each extra column has its value in one of these objects of [`Record::extra_columns`].
    /// HotMem 0.2.6 restores every other `memory_type` as `fact`, so that fits any.
    pub(crate) fn has_extra_columns_of(&self, objects: &[&str]) -> bool {
        let own = self.extra_columns();
        EXTRA.into_iter().all(|field| {
            let value = json::member(&own, field.key());
            field == Field::MemoryType && value.is_none()
                || objects.iter().any(|object| json::member(object, field.key()) == value)
        })
    }

    /// A hash of all that the fingerprint leaves out, apart from the id.
    pub(crate) fn remainder(&self) -> u64 {
        let is_absent = [self.get(Field::FactText).is_null(), self.text(Field::ContentHash).is_empty()];
        let raw_columns = if self.has_raw_columns() { self.raw_columns_json() } else { String::new() };
        let vector: &[u8] = if let Value::Bytes(bytes) = self.get(Field::Embedding) { bytes } else { &[] };
        [vector, self.text(Field::EmbeddingModel).as_bytes(), self.extra_columns().as_bytes(), raw_columns.as_bytes()]
            .into_iter()
            .fold(xxh3_64(&is_absent.map(u8::from)), |seed, part| xxh3_64_with_seed(part, seed))
    }

    /// The fields that have another value in `other`, JSON by value.
    pub(crate) fn changed_fields(&self, other: &Record<'_>) -> Vec<Field> {
        let is_same = |field: Field| match (self.get(field), other.get(field)) {
            _ if self.has_raw_column(field) || other.has_raw_column(field) => {
                self.has_raw_column(field) == other.has_raw_column(field) && self.cell(field) == other.cell(field)
            }
            (Value::Text(ours), Value::Text(theirs)) if field.holds_json() => json::same_value(ours, theirs),
            (ours, theirs) => ours == theirs,
        };
        Field::ALL.into_iter().filter(|&field| !is_same(field)).collect()
    }

    /// A field as canonical JSON. Of a raw column, what the column really holds.
    pub(crate) fn field_json(&self, field: Field) -> String {
        if self.has_raw_column(field) {
            return json::member(&self.raw_columns_json(), field.column()).unwrap_or("null").to_owned();
        }
        let mut out = Vec::new();
        self.write_value(&mut out, field, Layout::Interchange);
        String::from_utf8_lossy(&out).into_owned()
    }

    /// Appends every field, nulls too, as a canonical object. The raw columns are not among them.
    pub(crate) fn write_all_fields(&self, out: &mut Vec<u8>) {
        write_object(out, SORTED.iter().copied(), |out, field| self.write_value(out, field, Layout::Interchange));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_are_in_the_order_of_their_keys() {
        assert!(SORTED.is_sorted_by(|a, b| a.key() < b.key()));
        assert!(EXTRA.is_sorted_by(|a, b| a.key() < b.key()));
    }

    #[test]
    fn a_default_row_has_the_fingerprint_that_hotmem_0_2_6_gives_it() {
        let line = r#"{"identifier":"a","fact_text":"b","created_at":"2026-01-01T00:00:00Z"}"#;
        let record = Record::parse(line, Layout::Loose, "").unwrap();
        assert!(record.fingerprint().is("25a7ee9e5474c0a793848e678a574340f6e7d8d2e0dff4760bb88f582809b202"));
    }
}
