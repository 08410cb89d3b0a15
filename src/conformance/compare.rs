//! Compares the records that an exporter wrote with those that it was given.

use std::collections::{BTreeMap, BTreeSet};

use super::Problem;
use crate::finding::excerpt;
use crate::format::record::Layout;
use crate::format::record::embedding::{HASH_MODEL, Health};
use crate::format::{Field, Record, Style, Value, embedding, json};
use crate::{Finding, Reason};

/// A record of a payload.
pub(super) struct Line {
    pub(super) number: u64,
    pub(super) record: Record<'static>,
}

/// `expected` is a case's `expected.jsonl`. Missing records are named only if `has_all` were read.
pub(super) fn compare(expected: &'static [u8], written: &[Line], has_all: bool) -> Vec<Problem> {
    let parse = |line| Record::parse(line, Layout::Interchange, "").ok();
    let expected = str::from_utf8(expected).ok().and_then(|text| text.lines().map(parse).collect::<Option<Vec<_>>>());
    let expected = expected.expect("the built-in cases are tested");
    let by_id = BTreeMap::from_iter(expected.iter().map(|record| (record.id(), record)));

    let mut problems = Vec::new();
    for Line { number, record } in written {
        let mut report =
            |rule, finding: Finding| problems.push(Problem::new(rule, finding.at_line(*number).about(record.id())));
        let Some(wanted) = by_id.get(record.id()) else {
            report("EXP-3", wrong("the input has no record with this id"));
            continue;
        };
        let fields = Field::ALL.into_iter().filter(|field| !field.describes_vector());
        for finding in fields.filter_map(|field| field_difference(field, wanted, record)) {
            report("EXP-3", finding);
        }
        if let Some(finding) = vector_difference(wanted, record) {
            report("EXP-4", finding);
        }
    }
    let written_ids = BTreeSet::from_iter(written.iter().map(|line| line.record.id()));
    let missing = by_id.into_keys().filter(|id| has_all && !written_ids.contains(id));
    problems.extend(missing.map(|id| Problem::new("EXP-3", wrong("the record was dropped").about(id))));
    problems
}

fn wrong(message: impl Into<String>) -> Finding {
    Finding::new(Reason::WrongRecord, message)
}

/// A field as canonical JSON. By EXP-3 a null text equals `""`, and a null provenance `{}`.
fn canonical(field: Field, value: &Value<'_>) -> String {
    match value {
        Value::Null if field == Field::FactText => json::quote(""),
        Value::Null if field == Field::Provenance => "{}".into(),
        Value::Null | Value::Bytes(_) => "null".into(),
        Value::Text(text) if field.holds_json() => json::reformat(text, Style::CANONICAL),
        Value::Text(text) => json::quote(text),
        Value::Integer(number) => number.to_string(),
        Value::Real(number) => json::reformat(&format!("{number:e}"), Style::CANONICAL),
    }
}

fn field_difference(field: Field, wanted: &Record<'_>, written: &Record<'_>) -> Option<Finding> {
    let [expected, actual, default] =
        [wanted.get(field), written.get(field), &field.default()].map(|v| canonical(field, v));
    let raw_change = match (wanted.has_raw_column(field), written.has_raw_column(field)) {
        (true, false) => Some("dropped"),
        (false, true) => Some("added"),
        (true, true) if wanted.cell(field) != written.cell(field) => Some("changed"),
        _ => None,
    };
    if let Some(change) = raw_change {
        return Some(wrong(format!("raw_columns.{} was {change}", field.column())));
    }
    // A reader gives its own label to a record without a source.
    let is_unlabelled = field == Field::Source && matches!(written.text(field), "interchange" | "snapshot");
    let key = field.key();
    if expected == actual {
        None
    } else if is_unlabelled || actual == "null" {
        Some(difference(key.to_owned(), &expected, None))
    } else if actual == default {
        Some(wrong(format!("{key} was dropped, or changed to its default")).instead_of(expected, actual))
    } else {
        Some(difference(key.to_owned(), &expected, Some(&actual)))
    }
}

/// Names the first place at which two canonical values differ.
fn difference(path: String, expected: &str, actual: Option<&str>) -> Finding {
    let Some(actual) = actual else { return wrong(format!("{path} was dropped")).instead_of(expected, "nothing") };
    if expected.starts_with('{') && actual.starts_with('{') {
        let inside = |key: &str| format!("{path}.{}", excerpt(key));
        if let Some((key, value)) =
            json::members(expected).find(|(key, value)| json::member(actual, key) != Some(value))
        {
            return difference(inside(&key), value, json::member(actual, &key));
        }
        if let Some((key, value)) = json::members(actual).find(|(key, _)| json::member(expected, key).is_none()) {
            return wrong(format!("{} was added", inside(&key))).instead_of("nothing", value);
        }
    }
    if expected.starts_with('[') && actual.starts_with('[') {
        let mut pairs = json::items(expected).zip(json::items(actual)).enumerate();
        if let Some((index, (expected, actual))) = pairs.find(|(_, (a, b))| a != b) {
            return difference(format!("{path}[{index}]"), expected, Some(actual));
        }
    }
    wrong(format!("{path} was changed")).instead_of(expected, actual)
}

/// A vector may be left out, and an exporter may bring a model of its own.
fn vector_difference(wanted: &Record<'_>, written: &Record<'_>) -> Option<Finding> {
    let space = embedding::space(written).filter(|_| embedding::health(written) == Health::Sound)?;
    let vector = written.get(Field::Embedding);
    let given_model = embedding::space(wanted).map(|(model, _)| model);
    if vector == wanted.get(Field::Embedding) {
        return given_model
            .filter(|&model| model != space.0)
            .map(|model| wrong("embedding_model was changed").instead_of(model, space.0));
    }
    if space.0 != HASH_MODEL {
        return (given_model == Some(space.0)).then(|| wrong("embedding was changed"));
    }
    let mut rebuilt = wanted.clone();
    rebuilt.set(Field::Embedding, Value::Null);
    embedding::fill_in(&mut rebuilt, true);
    (vector != rebuilt.get(Field::Embedding))
        .then(|| wrong(format!("embedding is not the {HASH_MODEL} vector of the text")))
}
