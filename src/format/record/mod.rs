//! The memory record: its fields, JSON forms, hashes and embedding. No I/O.

pub(crate) mod annotations;
mod column;
pub(crate) mod embedder;
pub(crate) mod embedding;
mod encode;
mod field;
pub(crate) mod fingerprint;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod identity;
pub(crate) mod json;
mod members;
mod parse;
pub(crate) mod syntax;
pub(crate) mod tombstone;

use std::borrow::Cow;

pub(crate) use self::column::{Cell, RawColumn};
pub(crate) use self::encode::Layout;
pub(crate) use self::field::{Field, Kind};
use crate::{Finding, Reason};

/// The key in `metadata` under which keys that are no field of a record are kept.
pub(super) const UNKNOWN_KEYS: &str = "_interchange_unknown";
/// The key in `provenance` under which an edited memory has its version.
const EDIT_KEY: &str = "edit";

/// The value of one field. JSON fields hold their text, which has passed [`json::check`].
#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Text(Cow<'a, str>),
    Integer(i64),
    Real(f64),
    Bytes(Cow<'a, [u8]>),
}

impl PartialEq for Value<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Value::Null, Value::Null) => true,
            (Value::Text(a), Value::Text(b)) => same_text(a, b),
            (Value::Integer(a), Value::Integer(b)) => a == b,
            (Value::Real(a), Value::Real(b)) => a == b,
            (Value::Bytes(a), Value::Bytes(b)) => a == b,
            _ => false,
        }
    }
}

/// `a == b`. Many fields are empty, and glibc's AVX-512 `memcmp` is some 50 times slower on the
/// dangling pointer of an empty string.
#[inline]
fn same_text(a: &str, b: &str) -> bool {
    a.len() == b.len() && (a.is_empty() || a == b)
}

impl Value<'_> {
    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    fn into_owned(self) -> Value<'static> {
        match self {
            Value::Null => Value::Null,
            Value::Text(text) => text.into_owned().into(),
            Value::Integer(number) => Value::Integer(number),
            Value::Real(number) => Value::Real(number),
            Value::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(Cow::Borrowed(text))
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Value::Text(Cow::Owned(text))
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Value::Integer(number)
    }
}

/// A fault in one record. Boxed, so that results stay small on the hot path.
pub(crate) type Fault = Box<Finding>;

pub(crate) fn fault(reason: Reason, message: impl Into<String>) -> Fault {
    Box::new(Finding::new(reason, message))
}

/// One memory. It borrows from the line or row that it was read from.
///
/// A null `id` or `created_at` is filled in when the record is stored.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record<'a> {
    values: [Value<'a>; Field::COUNT],
    raw_columns: Vec<RawColumn<'a>>,
}

impl Default for Record<'_> {
    fn default() -> Self {
        Self { values: Field::DEFAULTS, raw_columns: Vec::new() }
    }
}

impl<'a> Record<'a> {
    pub(crate) fn get(&self, field: Field) -> &Value<'a> {
        &self.values[field as usize]
    }

    pub(crate) fn set(&mut self, field: Field, value: impl Into<Value<'a>>) {
        self.values[field as usize] = value.into();
        self.raw_columns.retain(|raw| raw.field != field);
    }

    pub(crate) fn into_owned(self) -> Record<'static> {
        let raw_columns = self.raw_columns.into_iter().map(RawColumn::into_owned).collect();
        Record { values: self.values.map(Value::into_owned), raw_columns }
    }

    /// The text of a field, or `""` if it is null.
    pub(crate) fn text(&self, field: Field) -> &str {
        match self.get(field) {
            Value::Text(text) => text,
            _ => "",
        }
    }

    pub(crate) fn integer(&self, field: Field) -> Option<i64> {
        match self.get(field) {
            Value::Integer(number) => Some(*number),
            _ => None,
        }
    }

    pub(crate) fn id(&self) -> &str {
        self.text(Field::Id)
    }

    /// 1, and one more after each edit. It lies in the provenance, so it travels wherever the memory does.
    pub(crate) fn version(&self) -> u64 {
        let edit = json::member(self.text(Field::Provenance), EDIT_KEY);
        edit.and_then(|edit| json::member(edit, "version")?.parse::<u32>().ok()).map_or(1, u64::from)
    }

    pub(crate) fn set_version(&mut self, version: u64) {
        let known = Some(self.text(Field::Provenance)).filter(|text| !text.is_empty()).unwrap_or("{}");
        let provenance = json::with_member(&json::wrap_object(known), EDIT_KEY, &format!(r#"{{"version":{version}}}"#));
        self.set(Field::Provenance, provenance);
    }

    pub(crate) fn provenance_without_version(&self) -> String {
        json::object(json::members(self.text(Field::Provenance)).filter(|(key, _)| key != EDIT_KEY))
    }

    /// A field's text, without the hashes by which an import knows the row.
    pub(crate) fn own_text(&self, field: Field) -> Cow<'_, str> {
        let text = self.text(field);
        if field != Field::Provenance || json::member(text, "import").is_none() {
            return text.into();
        }
        json::object(json::members(text).filter(|(key, _)| key != "import")).into()
    }

    /// Whether the memory is a byte range of a file, and not inline text.
    pub(crate) fn is_file_backed(&self) -> bool {
        self.text(Field::MemoryType) == "file"
    }

    /// The text that a person reads: `fact_text`, else `fact_summary`.
    pub(crate) fn content(&self) -> &str {
        match self.text(Field::FactText) {
            "" => self.text(Field::FactSummary),
            text => text,
        }
    }

    pub(crate) fn finding(&self, reason: Reason, message: impl Into<String>) -> Finding {
        Finding::new(reason, message).about(self.id())
    }

    /// The checks that hold whatever the source.
    fn check_shape(&self) -> Result<(), Fault> {
        if self.is_file_backed() && (self.text(Field::SourceUri).is_empty() || self.get(Field::ByteLength).is_null()) {
            return Err(fault(Reason::InvalidRecord, "a file record needs source_uri and byte_length"));
        }
        Ok(())
    }

    /// Keeps keys that are no field of a record in its metadata. Each value is JSON text.
    pub(crate) fn keep_unknown(&mut self, unknown: &[(Cow<'_, str>, &str)]) -> Result<(), Fault> {
        let metadata = self.text(Field::Metadata);
        let earlier = json::member(metadata, UNKNOWN_KEYS).unwrap_or("{}");
        let wrapped = json::wrap_object(earlier);
        let kept = json::object(json::members(&wrapped).chain(unknown.iter().cloned()));
        let metadata = json::with_member(metadata, UNKNOWN_KEYS, &kept);
        json::check(&metadata).map_err(|flaw| flaw.in_field("an unknown key"))?;
        self.set(Field::Metadata, metadata);
        Ok(())
    }

    /// The fields in which `stored` differs from this incoming record. What the record leaves
    /// to be filled in is not compared, and neither are annotations, which merge.
    pub(crate) fn differences(&self, stored: &Record<'_>) -> Vec<Field> {
        let differs = |field: Field| match (field, self.get(field), stored.get(field)) {
            (_, ours, theirs) if ours == theirs => false,
            (Field::Id | Field::CreatedAt, Value::Null, _) => false,
            (Field::FactText, ..) => self.text(field) != stored.text(field),
            // An inline hash follows from the text.
            (Field::ContentHash, ..) => self.is_file_backed() && !self.text(field).is_empty(),
            (Field::EmbeddingDim | Field::EmbeddingModel, Value::Null, _) => false,
            _ if field.describes_vector() => {
                embedding::health(self) == embedding::Health::Sound
                    && !embedding::was_embedded_since(self, stored.text(Field::EmbeddingModel))
            }
            (Field::Metadata, Value::Text(ours), Value::Text(theirs)) => {
                !json::same_value(&annotations::strip(ours), &annotations::strip(theirs))
            }
            (_, Value::Text(ours), Value::Text(theirs)) if field.holds_json() => !json::same_value(ours, theirs),
            _ => true,
        };
        Field::ALL.into_iter().filter(|&field| differs(field)).collect()
    }
}
