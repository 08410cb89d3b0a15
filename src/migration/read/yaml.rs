//! YAML as JSON text, so that integers keep their digits. Tags call nothing, and aliases are bounded.

use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Span};
use jiff::civil::{Date, Time};

use super::{alias_budget, float};
use crate::format::record::json;
use crate::limits;

/// How a bare word is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Schema {
    /// Only what JSON would read as a number, a truth value or null is one.
    Json,
    /// YAML 1.1 as HotMem 0.2.6 reads it: `yes`, `010` and `1:30` have a meaning, and times are respelled.
    Yaml11,
}

pub(super) enum Problem {
    Syntax(String),
    TooDeep,
    TooLarge,
}

/// A sequence or mapping that has not ended yet. A mapping's items are keys and values in turn.
struct Open {
    is_mapping: bool,
    anchor: usize,
    items: Vec<String>,
}

/// Stands for the key `<<`. It is no JSON, so no other key is spelled so.
const MERGE: &str = "<<";

pub(super) fn to_json(yaml: &str, schema: Schema) -> Result<String, Problem> {
    let (mut open, mut anchors) = (Vec::<Open>::new(), HashMap::<usize, String>::new());
    let (mut document, mut budget) = (None, alias_budget(yaml.len()));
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
                Some(Open { is_mapping: true, anchor, items }) => (mapping(&items, schema), anchor),
                Some(Open { anchor, items, .. }) => (format!("[{}]", items.join(",")), anchor),
                None => continue,
            },
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if is_key && value == MERGE => {
                (MERGE.into(), 0)
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let json = match (tag.as_ref().and_then(|tag| tag.core_suffix()), style) {
                    (Some("float"), _) if let Ok(number) = value.parse() => float(number),
                    (Some("int" | "bool" | "null"), _) | (None, ScalarStyle::Plain { .. }) => bare_word(value, schema),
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
fn mapping(items: &[String], schema: Schema) -> String {
    let (merges, own): (Vec<_>, Vec<_>) = items.as_chunks().0.iter().partition(|[key, _]| key == MERGE);
    let parents = merges.iter().flat_map(|[_, value]| json::items(value).chain([value.as_str()]));
    let inherited = Vec::from_iter(parents).into_iter().rev().flat_map(json::members);
    let name = |key: &str| match schema {
        Schema::Json => json::string(key).map_or_else(|| key.to_owned(), Into::into),
        Schema::Yaml11 => python_text(key),
    };
    json::object(inherited.chain(own.iter().map(|[key, value]| (name(key).into(), value.as_str()))))
}

/// A JSON value as Python's `str` shows it, which is how HotMem 0.2.6 makes text of anything.
pub(crate) fn python_text(value: &str) -> String {
    fn inner(value: &str) -> String {
        let Some(text) = json::string(value) else { return python_text(value) };
        let text = text.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r").replace('\t', r"\t");
        if text.contains('\'') && !text.contains('"') {
            format!("\"{text}\"")
        } else {
            format!("'{}'", text.replace('\'', r"\'"))
        }
    }
    match value.as_bytes().first() {
        Some(b'"') => json::string(value).unwrap_or_default().into_owned(),
        Some(b't') => "True".into(),
        Some(b'f') => "False".into(),
        Some(b'n') => "None".into(),
        Some(b'[') => format!("[{}]", Vec::from_iter(json::items(value).map(inner)).join(", ")),
        Some(b'{') => {
            let members = json::members(value).map(|(key, value)| format!("'{key}': {}", inner(value)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        }
        _ => json::reformat(value, json::Style::CANONICAL),
    }
}

fn bare_word(word: &str, schema: Schema) -> String {
    let is_old = schema == Schema::Yaml11;
    let typed = match word {
        "" | "~" | "null" | "Null" | "NULL" => Some("null".into()),
        "true" | "True" | "TRUE" => Some("true".into()),
        "false" | "False" | "FALSE" => Some("false".into()),
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" if is_old => Some("true".into()),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" if is_old => Some("false".into()),
        _ if is_old => old_number(word).or_else(|| old_time(word).map(|time| json::quote(&time))),
        _ => Some(word.to_owned()).filter(|_| {
            word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) && json::check_text(word).is_ok()
        }),
    };
    typed.unwrap_or_else(|| json::quote(word))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn old_number(word: &str) -> Option<String> {
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
    let sign = if word.starts_with('-') { "-" } else { "" };
    if !(unsigned.starts_with(|first: char| first.is_ascii_digit()) || word.starts_with('.') && !word.starts_with("._"))
    {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let in_base = |digits: &str, base| u128::from_str_radix(digits, base).ok().filter(|_| !digits.starts_with('+'));
    let sixties = |text: &str| {
        let (first, rest) = text.split_once(':')?;
        let place = |part: &str| in_base(part, 10).filter(|&value| part.len() <= 2 && value < 60);
        rest.split(':').try_fold(in_base(first, 10)?, |sum, part| sum.checked_mul(60)?.checked_add(place(part)?))
    };
    if let Some((whole, fraction)) = digits.split_once('.') {
        let (decimals, exponent) = fraction.split_once(['e', 'E']).unwrap_or((fraction, "+0"));
        let whole = if whole.contains(':') { sixties(whole)?.to_string() } else { whole.to_owned() };
        let is_float =
            is_digits(&format!("{whole}{decimals}")) && exponent.strip_prefix(['-', '+']).is_some_and(is_digits);
        return format!("{sign}0{whole}.{decimals}0e{exponent}").parse().ok().filter(|_| is_float).map(float);
    }
    let magnitude = match digits.as_bytes() {
        [b'0', b'x', ..] => in_base(&digits[2..], 16)?,
        [b'0', b'b', ..] => in_base(&digits[2..], 2)?,
        [b'0', ..] => in_base(&digits, 8)?,
        _ if is_digits(&digits) => return Some(format!("{sign}{digits}")),
        _ => sixties(&digits)?,
    };
    Some(if magnitude == 0 { "0".into() } else { format!("{sign}{magnitude}") })
}

/// A date with a time, in ISO 8601. A date alone stays as it is.
fn old_time(word: &str) -> Option<String> {
    fn numbers<const N: usize>(text: &str, separator: char) -> Option<[i16; N]> {
        let numbers = text.split(separator).map(|part| part.parse().ok().filter(|_| is_digits(part)));
        numbers.collect::<Option<Vec<_>>>()?.try_into().ok()
    }
    let small = |number: i16| i8::try_from(number).ok();
    let (date, rest) = word.split_once(['T', 't', ' ', '\t']).filter(|(date, _)| date.find('-') == Some(4))?;
    let (time, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let (time, fraction) = time.trim().split_once('.').unwrap_or((time.trim(), ""));
    let ([year, month, day], [hour, minute, second]) = (numbers(date, '-')?, numbers(time, ':')?);
    let date = Date::new(year, small(month)?, small(day)?).ok()?;
    let time = Time::new(small(hour)?, small(minute)?, small(second)?, 0).ok()?;
    let fraction = match format!("{fraction:0<6.6}") {
        micros if !is_digits(&micros) => return None,
        micros if micros == "000000" => String::new(),
        micros => format!(".{micros}"),
    };
    let zone = match zone.split_at_checked(1) {
        None | Some(("Z", "")) => zone.to_owned(),
        Some(("Z", _)) => return None,
        Some((sign, offset)) => {
            match numbers(offset, ':').or_else(|| numbers(offset, ':').map(|[hours]| [hours, 0]))? {
                [0, 0] => "Z".into(),
                [hours @ ..24, minutes] => format!("{sign}{hours:02}:{minutes:02}"),
                _ => return None,
            }
        }
    };
    Some(format!("{date}T{time}{fraction}{zone}"))
}
