//! A line of `merge.jsonl`: the state of one memory, and the entries of its log that a file carries.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::field;
use super::journal::{Action, Entry};
use super::state::{ChangeId, State, Written};
use crate::format::{Field, Record, ShortHash, Style, json};

/// The year 9999, in milliseconds.
pub(super) const LAST_CLOCK: i64 = 253_000_000_000_000;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Line {
    /// Sorted. The first is the id of its record.
    pub(super) ids: BTreeSet<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    values: Vec<Values>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    replaced: Vec<ValueId>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    repeats: BTreeSet<ShortHash>,
    log: Vec<Logged>,
}

/// What one change wrote at one time.
#[derive(Serialize, Deserialize)]
struct Values {
    #[serde(with = "hex")]
    change: ChangeId,
    clock: i64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    first: bool,
    /// The fields whose content is that of the record.
    #[serde(default)]
    shown: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    others: BTreeMap<String, Box<RawValue>>,
}

#[derive(Serialize, Deserialize)]
struct ValueId(#[serde(with = "hex")] i64);

#[derive(Serialize, Deserialize)]
struct Logged {
    #[serde(with = "hex")]
    change: ChangeId,
    action: Action,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fields: Vec<String>,
}

impl Line {
    /// Of the replaced values it names only those that the entries do, so that it does not grow with the history.
    pub(super) fn new(ids: BTreeSet<String>, state: &State, entries: &[Entry]) -> Self {
        let mut values = Vec::<Values>::new();
        for value in &state.values {
            let (change, clock, first) = (value.change, value.clock, value.is_first);
            let at = values.iter().position(|group| (group.change, group.clock, group.first) == (change, clock, first));
            let at = at.unwrap_or_else(|| {
                values.push(Values { change, clock, first, shown: Vec::new(), others: BTreeMap::new() });
                values.len() - 1
            });
            let key = value.field.key().to_owned();
            if state.shows(value) {
                values[at].shown.push(key);
            } else {
                let other = (key, RawValue::from_string(value.content.clone()).unwrap_or_default());
                // Two memories that one change has added and merged may differ in a field.
                values.push(Values { change, clock, first, shown: Vec::new(), others: [other].into() });
            }
        }
        values.retain(|group| !group.shown.is_empty() || !group.others.is_empty());
        let named: Option<Vec<&Vec<u64>>> = entries.iter().map(|entry| entry.replaced.as_ref()).collect();
        let named = named.map(|lists| BTreeSet::from_iter(lists.into_iter().flatten()));
        let replaced = state.replaced.iter().filter(|id| named.as_ref().is_none_or(|named| named.contains(id)));
        let logged = |entry: &Entry| Logged {
            change: entry.change,
            action: entry.action,
            fields: entry.field_keys().map(String::from).collect(),
        };
        Self {
            ids,
            values,
            replaced: replaced.map(|id| ValueId(id.cast_signed())).collect(),
            repeats: state.repeats.clone(),
            log: entries.iter().map(logged).collect(),
        }
    }

    pub(super) fn entries(&self) -> Vec<Entry> {
        let entry = |logged: &Logged| {
            let fields = logged.fields.iter().filter_map(|key| Field::with_key(key));
            Entry {
                fields: fields.fold(0, |bits, field| bits | 1 << field as u32),
                ..Entry::new(logged.change, logged.action)
            }
        };
        self.log.iter().map(entry).collect()
    }

    /// `record` is the one that the file has under the line's first id.
    pub(super) fn state(&self, record: Option<&Record<'_>>) -> Result<State, &'static str> {
        if self.ids.first().is_none_or(String::is_empty) {
            return Err("it has no id");
        } else if record.is_some() == self.values.is_empty() {
            return Err("it needs both a record and values, or neither");
        }
        let replaced = self.replaced.iter().map(|id| id.0.cast_unsigned()).collect();
        let mut state = State { replaced, repeats: self.repeats.clone(), ..State::default() };
        let Some(record) = record else { return Ok(state) };
        state.version = record.version();
        let field =
            |key: &str| Field::with_key(key).filter(|&field| field::is_merged(field)).ok_or("a field is unknown");
        for Values { change, clock, first, shown, others } in &self.values {
            if !(0..=LAST_CLOCK).contains(clock) {
                return Err("a clock is out of range");
            }
            for key in shown {
                let field = field(key)?;
                state.values.push(Written::new(field, field::content(record, field), *change, *clock, *first));
            }
            for (key, content) in others {
                json::check(content.get()).map_err(|_| "a value is nested too deeply, or has a key twice")?;
                let (field, content) = (field(key)?, json::reformat(content.get(), Style::CANONICAL));
                field::value(field, &content).ok_or("a value is of another type than its field")?;
                state.values.push(Written::new(field, content, *change, *clock, *first));
            }
        }
        // Any other would not come back from the row as it went in.
        let is_shown = |field| {
            state.winner(field).map_or(field::ABSENT, |winner| &winner.content) == field::content(record, field)
        };
        if field::merged().filter(|&field| field != Field::ContentHash).all(is_shown) {
            Ok(state)
        } else {
            Err("its record does not show its winning values")
        }
    }
}

/// A number as 16 hex digits.
pub(super) mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(crate) fn serialize<S: Serializer>(number: &i64, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{number:016x}"))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<i64, D::Error> {
        const_hex::decode_to_array(String::deserialize(from)?).map(i64::from_be_bytes).map_err(de::Error::custom)
    }
}
