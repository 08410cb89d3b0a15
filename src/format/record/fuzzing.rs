//! Fuzzes the JSON formatter, record lines and annotations.

use serde_json::Value;

use super::json::{self, Style};
use super::{Field, Layout, Record, annotations};
use crate::fuzzing::{readable_line, value_of};

const LAYOUTS: [Layout; 3] = [Layout::Interchange, Layout::SnapshotV2, Layout::Loose];

pub(crate) fn record(text: &str) {
    reformat(text);
    let parse = |line| LAYOUTS.into_iter().flat_map(move |layout| Record::parse(line, layout, "fuzz"));
    let mut records = Vec::from_iter(text.lines().take(2).flat_map(parse));
    for record in &mut records {
        if record.id().is_empty() {
            record.set(Field::Id, "given-by-the-store");
        }
        round_trip(record);
    }
    if let [first, .., last] = &records[..] {
        merge(first.text(Field::Metadata), last.text(Field::Metadata));
    }
}

fn reformat(text: &str) {
    let value = value_of(text);
    if let Err(flaw) = json::check_text(text) {
        return assert!(value.is_none(), "serde_json reads what is refused as {flaw:?}");
    }
    let canonical = json::reformat(text, Style::CANONICAL);
    for style in [Style::CANONICAL, Style::SPACED, Style::SPACED_SORTED, Style::COMPACT_ASCII] {
        let formatted = json::reformat(text, style);
        assert_eq!(json::check_text(&formatted), Ok(()));
        assert_eq!(json::reformat(&formatted, style), formatted);
        assert_eq!(json::reformat(&formatted, Style::CANONICAL), canonical);
        assert!(style == Style::CANONICAL || formatted.is_ascii());
    }
    let Some(value) = value else { return };
    assert!(value_of(&canonical).is_some_and(|formatted| is_same(&value, &formatted)), "{canonical}");
    assert!(json::items(text).map(value_of).eq(value.as_array().into_iter().flatten().cloned().map(Some)));
    for (key, member) in value.as_object().into_iter().flatten() {
        assert_eq!(json::member(text, key).and_then(value_of).as_ref(), Some(member));
    }
}

/// serde_json reads the integer `-0` as a float.
fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => a == b || [a, b].map(Value::as_f64) == [Some(0.0); 2],
    }
}

/// Each layout and the store's cells give the record back.
fn round_trip(record: &Record<'_>) {
    let canonical = readable_line(record, Layout::Interchange);
    for layout in LAYOUTS {
        let line = readable_line(record, layout);
        let again = Record::parse(line.trim_end(), layout, "").unwrap();
        assert_eq!(readable_line(&again, Layout::Interchange), canonical, "through {layout:?}");
        assert_eq!(again.fingerprint(), record.fingerprint(), "through {layout:?}");
    }
    let stored = Record::from_cells(|field| record.cell(field)).unwrap();
    assert_eq!(record.differences(&stored), []);
}

fn merge(stored: &str, incoming: &str) {
    let Some(merged) = annotations::merge(stored, incoming).metadata else { return };
    assert_eq!(json::check_text(&merged), Ok(()));
    annotations::check(&merged).unwrap();
    assert!(json::same_value(&annotations::strip(&merged), &annotations::strip(stored)));
    assert_eq!(annotations::merge(&merged, incoming).metadata, None);
}
