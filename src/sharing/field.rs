//! The fields that merge, each by itself, and what stores compare of them.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::format::record::Kind;
use crate::format::typed::row::{self, Stored};
use crate::format::{Field, HashState, Record, Style, Value, identity, json};

/// The content of a field that has its default.
pub(super) const ABSENT: &str = "null";

/// A vector is each store's own.
pub(super) fn merged() -> impl Iterator<Item = Field> {
    Field::ALL.into_iter().filter(|&field| is_merged(field))
}

pub(super) fn is_merged(field: Field) -> bool {
    !matches!(field, Field::Id | Field::SchemaVersion) && !field.describes_vector()
}

/// Whether programs set the field by the way, so that two values of it are no conflict.
pub(super) fn is_bookkeeping(field: Field) -> bool {
    matches!(field, Field::CreatedAt | Field::UpdatedAt | Field::ContentHash | Field::SnapshotId)
}

/// A field as canonical JSON, without what follows from other fields and rows.
pub(super) fn content(record: &Record<'_>, field: Field) -> String {
    let text = record.text(field);
    match (field, record.get(field)) {
        (Field::ContentHash, _) => match identity::hash_state(record) {
            HashState::Stale(_) => ABSENT.into(),
            HashState::Right if !record.is_file_backed() || identity::content_hash(record).is(text) => ABSENT.into(),
            _ => json::quote(text),
        },
        (_, value) if value.is_null() || *value == field.default() => ABSENT.into(),
        (_, Value::Integer(number)) => number.to_string(),
        (_, Value::Real(number)) => json::float(*number),
        (Field::Provenance, _) => canonical(&record.provenance_without_version()),
        (Field::Metadata, _) => canonical(own_metadata(record).as_deref().unwrap_or(text)),
        (Field::Tags | Field::RelatedMemories, _) => canonical(text),
        _ => json::quote(text),
    }
}

fn canonical(text: &str) -> String {
    let text = json::reformat(text, Style::CANONICAL);
    if text == "{}" || text == "[]" { ABSENT.into() } else { text }
}

/// The metadata of a typed record, with the status that it would have if it were the only one.
fn own_metadata(record: &Record<'_>) -> Option<String> {
    let metadata =
        Some(record.text(Field::Metadata)).filter(|_| record.text(Field::Identifier).starts_with(row::PREFIX))?;
    let Ok(Some(Stored::Record(head))) = row::read_head(record.id(), metadata) else { return None };
    let typed = json::with_member(json::member(metadata, "typed")?, "status", &json::quote(head.own_status().name()));
    Some(json::with_member(metadata, "typed", &typed))
}

pub(super) fn hash(field: Field, content: &str) -> u64 {
    xxh3_64_with_seed(content.as_bytes(), xxh3_64(field.key().as_bytes()))
}

/// The value that some content stands for. `None` if it is of another type than the field.
pub(super) fn value(field: Field, content: &str) -> Option<Value<'static>> {
    match field.kind() {
        _ if content == ABSENT => Some(field.default()),
        Kind::Text => json::string(content).map(|text| text.into_owned().into()),
        Kind::Integer => content.parse().ok().map(Value::Integer),
        Kind::Real => content.parse().ok().filter(|real: &f64| real.is_finite()).map(Value::Real),
        Kind::Object => content.starts_with('{').then(|| content.to_owned().into()),
        Kind::List => content.starts_with('[').then(|| content.to_owned().into()),
        Kind::Vector => None,
    }
}
