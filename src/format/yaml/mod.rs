//! The YAML reader. It gives JSON text, so that integers keep their digits. Tags run nothing, and aliases are bounded.

mod v1_1;

use std::collections::{HashMap, HashSet};

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Span};

pub(crate) use self::v1_1::python_text;
use crate::format::record::json;
use crate::limits;

/// How an unquoted scalar is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Schema {
    /// Everything but null is text.
    Text,
    /// Only what JSON would read as a number, a boolean or null is one.
    Json,
    /// YAML 1.1 as HotMem 0.2.6 reads it: `yes`, `010` and `1:30` have a meaning, and times become ISO 8601.
    Yaml11,
}

/// What a key that a mapping has twice means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RepeatedKey {
    LastWins,
    Refused,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("is not YAML: {0}")]
    Syntax(String),
    #[error("has more than {} levels of nesting", limits::NESTING)]
    TooDeep,
    #[error("grows out of all proportion through its aliases")]
    TooLarge,
}

/// A sequence or mapping that has not ended yet. A mapping's items are keys and values in turn.
struct Open {
    is_mapping: bool,
    anchor: usize,
    items: Vec<String>,
}

/// Stands for the key `<<`. It is no JSON, so it equals no other key.
const MERGE: &str = "<<";

pub(crate) fn to_json(yaml: &str, schema: Schema, repeated: RepeatedKey) -> Result<String, Problem> {
    let (mut open, mut anchors) = (Vec::<Open>::new(), HashMap::<usize, String>::new());
    let (mut document, mut budget) = (None, limits::alias_budget(yaml.len()));
    let mut spend = |json: &str| budget.checked_sub(json.len()).map(|left| budget = left).ok_or(Problem::TooLarge);
    // The parser ends a block of text with a line break even where the input has none.
    let last_line = yaml.rsplit('\n').next().unwrap_or_default();
    let ends_unbroken = |span: Span| !last_line.trim().is_empty() && span.end.byte_offset() == Some(yaml.len());
    for event in Parser::new_from_str(yaml) {
        let (event, span) = event.map_err(|error| match error.kind() {
            ErrorKind::RecursionLimitExceeded => Problem::TooDeep,
            _ => Problem::Syntax(error.to_string()),
        })?;
        let is_key = open.last().is_some_and(|open| open.is_mapping && open.items.len() % 2 == 0);
        let (json, anchor) = match &event {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if open.len() == limits::NESTING {
                    return Err(Problem::TooDeep);
                }
                let is_mapping = matches!(event, Event::MappingStart { .. });
                open.push(Open { is_mapping, anchor: *anchor_id, items: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match open.pop() {
                Some(Open { is_mapping: true, anchor, items }) => (mapping(&items, schema, repeated)?, anchor),
                Some(Open { anchor, items, .. }) => (format!("[{}]", items.join(",")), anchor),
                None => continue,
            },
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if is_key && value == MERGE => {
                (MERGE.into(), 0)
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let json = match (tag.as_ref().and_then(|tag| tag.core_suffix()), style) {
                    (Some("float"), _) if let Ok(number) = value.parse() => json::float(number),
                    (Some("int" | "bool" | "null"), _) | (None, ScalarStyle::Plain { .. }) => {
                        unquoted_scalar(value, schema)
                    }
                    (_, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }) if ends_unbroken(span) => {
                        json::quote(value.strip_suffix('\n').unwrap_or(value))
                    }
                    _ => json::quote(value),
                };
                (json, *anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let json = anchors.get(anchor_id).ok_or_else(|| Problem::Syntax("an alias contains itself".into()))?;
                spend(json)?;
                json::check(json).ok().filter(|depth| depth + open.len() < limits::NESTING).ok_or(Problem::TooDeep)?;
                (json.clone(), 0)
            }
            _ => continue,
        };
        if anchor != 0 {
            spend(&json)?;
            anchors.insert(anchor, json.clone());
        }
        match open.last_mut() {
            Some(open) => open.items.push(json),
            None if document.is_none() => document = Some(json),
            None => return Err(Problem::Syntax("it holds more than one document".into())),
        }
    }
    Ok(document.unwrap_or_else(|| "null".into()))
}

/// A mapping's own keys win over merged ones, and earlier merged ones over later.
fn mapping(items: &[String], schema: Schema, repeated: RepeatedKey) -> Result<String, Problem> {
    let (merges, own): (Vec<_>, Vec<_>) = items.as_chunks().0.iter().partition(|[key, _]| key == MERGE);
    let mut keys = HashSet::new();
    if repeated == RepeatedKey::Refused
        && let Some([key, _]) = own.iter().find(|[key, _]| !keys.insert(key))
    {
        return Err(Problem::Syntax(format!("the key {} is given twice", crate::finding::excerpt(key))));
    }
    let parents = merges.iter().flat_map(|[_, value]| json::items(value).chain([value.as_str()]));
    let inherited = Vec::from_iter(parents).into_iter().rev().flat_map(json::members);
    let name = |key: &str| match schema {
        Schema::Text | Schema::Json => json::string(key).map_or_else(|| key.to_owned(), Into::into),
        Schema::Yaml11 => python_text(key),
    };
    Ok(json::object(inherited.chain(own.iter().map(|[key, value]| (name(key).into(), value.as_str())))))
}

fn unquoted_scalar(word: &str, schema: Schema) -> String {
    let is_v1_1 = schema == Schema::Yaml11;
    let typed = match word {
        "" | "~" | "null" | "Null" | "NULL" => Some("null".into()),
        _ if schema == Schema::Text => None,
        "true" | "True" | "TRUE" => Some("true".into()),
        "false" | "False" | "FALSE" => Some("false".into()),
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" if is_v1_1 => Some("true".into()),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" if is_v1_1 => Some("false".into()),
        _ if is_v1_1 => v1_1::number(word).or_else(|| v1_1::time(word).map(|time| json::quote(&time))),
        _ => is_json_number(word).then(|| word.to_owned()),
    };
    typed.unwrap_or_else(|| json::quote(word))
}

fn is_json_number(word: &str) -> bool {
    word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) && json::check_text(word).is_ok()
}
