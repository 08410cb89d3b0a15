//! Warns of likely typos in a valid line of a JSONL file.

use crate::finding::excerpt;
use crate::format::record::{Field, Record, UNKNOWN_KEYS, json};
use crate::{Finding, Reason};

/// What `hotmem add` calls these fields.
const SHORT_KEYS: [(&str, Field); 3] =
    [("tag", Field::Tags), ("ttl", Field::TtlSeconds), ("summary", Field::FactSummary)];

pub(crate) fn of(line: &str, record: &Record<'_>) -> Option<Finding> {
    let has_unknown_keys = record.text(Field::Metadata).contains(UNKNOWN_KEYS);
    let message = has_unknown_keys.then(|| misspelt_key(line)).flatten().or_else(|| misspelt_archiving(record))?;
    Some(Finding::new(Reason::PossibleSlip, message).about(record.id()))
}

fn misspelt_key(line: &str) -> Option<String> {
    json::members(line).filter(|(key, _)| Field::with_key(key).is_none()).find_map(|(key, _)| {
        let meant = resembled_field(&key).filter(|field| json::member(line, field.key()).is_none())?;
        Some(format!("{:?} is no key of a record and goes into its metadata; {} is one", excerpt(&key), meant.key()))
    })
}

fn letters(text: &str) -> impl Iterator<Item = u8> {
    text.bytes().filter(u8::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase())
}

/// The field whose key differs from `key` only in case and separators.
fn resembled_field(key: &str) -> Option<Field> {
    let mut known = Field::ALL.iter().map(|&field| (field.key(), field)).chain(SHORT_KEYS);
    known.find(|(known, _)| letters(known).eq(letters(key))).map(|(_, field)| field)
}

fn misspelt_archiving(record: &Record<'_>) -> Option<String> {
    let state = record.text(Field::PromotionState);
    (state != "ARCHIVED" && letters(state).eq(letters("ARCHIVED")))
        .then(|| format!("promotion_state is {:?}, and only \"ARCHIVED\" keeps a memory from search", excerpt(state)))
}
