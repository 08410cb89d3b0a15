//! Reads a record from one line of JSON.

use std::borrow::Cow;

use super::column::RAW_COLUMNS;
use super::members::{Members, Raw};
use super::{Fault, Field, Kind, Layout, Record, Value, annotations, embedding, fault, identity, json, syntax};
use crate::finding::excerpt;
use crate::{Reason, clock};

impl<'a> Record<'a> {
    /// A package's line needs exact types, an id and a hash. A loose one may have any value with one obvious reading.
    /// `source` is what a record without a source of its own gets.
    pub(crate) fn parse(line: &'a str, layout: Layout, source: &'a str) -> Result<Self, Fault> {
        let mut members = Members::default();
        members.read(line).map_err(|error| malformed(line, &error))?;
        let mut record = Record::default();
        record.set(Field::Source, source);
        match record.fill(&mut members, layout) {
            Ok(()) => Ok(record),
            Err(fault) => Err(Box::new(fault.about(record.id()))),
        }
    }

    fn fill(&mut self, members: &mut Members<'a>, layout: Layout) -> Result<(), Fault> {
        let mut given = [false; Field::COUNT];
        Field::try_each(
            #[inline(always)]
            |field| {
                let value = match members.fields[field as usize] {
                    Some(raw) if raw.json != "null" => read(field, raw, layout)?,
                    _ if members.others.is_empty() => return Ok(()),
                    _ => take_column_form(field, members, layout)?,
                };
                if !value.is_null() {
                    self.values[field as usize] = value;
                    given[field as usize] = true;
                }
                Ok::<_, Fault>(())
            },
        )?;
        match layout {
            Layout::Loose => self.complete_loose(&given, members)?,
            _ => self.check_package_line(&given, layout.schema_version())?,
        }
        self.values[Field::SchemaVersion as usize] = Field::SchemaVersion.default();
        self.check_shape()?;
        annotations::check(self.text(Field::Metadata))?;
        if let Some(json) = members.take_other(RAW_COLUMNS) {
            match self.read_raw_columns(json) {
                Err(_) if layout == Layout::Loose => members.others.push((RAW_COLUMNS.into(), json)),
                read => read?,
            }
        }
        if members.others.is_empty() {
            return Ok(());
        }
        members.check_others()?;
        self.keep_unknown(&members.others)
    }

    fn check_package_line(&self, given: &[bool; Field::COUNT], schema_version: i64) -> Result<(), Fault> {
        let has = |field: Field| given[field as usize];
        if let Some(field) = [Field::Id, Field::Identifier, Field::ContentHash].into_iter().find(|&f| !has(f)) {
            return Err(fault(Reason::InvalidRecord, format!("{} is missing", field.key())));
        }
        if self.id().is_empty() {
            return Err(fault(Reason::InvalidRecord, "id is empty"));
        }
        if !(self.is_file_backed() || has(Field::FactText) || has(Field::FactSummary)) {
            return Err(fault(Reason::InvalidRecord, "an inline record needs fact_text or fact_summary"));
        }
        match self.integer(Field::SchemaVersion) {
            Some(version) if !(1..=schema_version).contains(&version) => {
                let message = format!("schema_version is {version} in a package of version {schema_version}");
                Err(fault(Reason::UnsupportedSchema, message))
            }
            _ => Ok(()),
        }
    }

    fn complete_loose(&mut self, given: &[bool; Field::COUNT], members: &Members<'a>) -> Result<(), Fault> {
        if self.id().is_empty() {
            self.set(Field::Id, Value::Null);
        }
        // An exported row says exactly what it holds, even if that is no text or no hash.
        let exported = !self.id().is_empty() && given[Field::ContentHash as usize];
        let has_text_key = members.fields[Field::FactText as usize].is_some();
        if !self.is_file_backed() && self.content().is_empty() && !(exported && has_text_key) {
            return Err(fault(Reason::InvalidRecord, "the record has no text in fact_text or fact_summary"));
        }
        let created_at = self.text(Field::CreatedAt);
        let expires = given[Field::TtlSeconds as usize] && given[Field::CreatedAt as usize];
        if !exported && expires && clock::parse(created_at).is_none() {
            let message = format!(
                "ttl_seconds counts from created_at, and {:?} is no time such as 2026-03-31T09:00:00Z",
                excerpt(created_at)
            );
            return Err(fault(Reason::InvalidRecord, message));
        }
        if !has_text_key {
            self.set(Field::FactText, "");
        }
        if !exported && self.text(Field::ContentHash).is_empty() {
            self.set(Field::ContentHash, identity::content_hash(self).to_string());
        }
        if members.fields[Field::Provenance as usize].is_some()
            && json::members(self.text(Field::Provenance)).next().is_none()
        {
            self.set(Field::Provenance, Value::Null);
        }
        Ok(())
    }
}

fn malformed(line: &str, error: &serde_json::Error) -> Fault {
    let message = match error.line() {
        _ if line.starts_with('[') => "the line starts a JSON array, where a record's object is expected".to_owned(),
        _ if error.is_eof() => {
            "the line ends inside its JSON object: it is cut, or the object spans several lines".into()
        }
        _ if error.is_data() => "the line is not a JSON object".to_owned(),
        0 | 1 => format!("{} (column {})", syntax::cause(line, error), error.column()),
        below => format!("{} (column {} of the record's line {below})", syntax::cause(line, error), error.column()),
    };
    match line.lines().count() {
        ..2 => fault(Reason::MalformedRecord, message),
        // A lost bracket joins records, and all of them are then left out.
        lines => fault(Reason::MalformedRecord, format!("{message}; this leaves {lines} lines unread")),
    }
}

fn wrong_type(field: Field, json: &str) -> Fault {
    let wanted = match field.kind() {
        Kind::Text => "a string",
        Kind::Integer => "an integer of at most 64 bits",
        Kind::Real => "a finite number",
        Kind::Object => "an object",
        Kind::List => "an array",
        Kind::Vector => "a base64 string",
    };
    fault(Reason::InvalidRecord, format!("{} must be {wanted}, not {}", field.key(), excerpt(json)))
}

#[inline(always)]
fn read<'a>(field: Field, raw: Raw<'a>, layout: Layout) -> Result<Value<'a>, Fault> {
    let json = raw.json;
    let exact = match (field.kind(), json.as_bytes()[0]) {
        (Kind::Text, b'"') => Some(Value::Text(string(field, raw)?)),
        (Kind::Vector, b'"') => Some(embedding::from_base64(string(field, raw)?)),
        (Kind::Integer | Kind::Real, _) => number(field, json),
        (Kind::Object, b'{') | (Kind::List, b'[') => {
            json::check(json).map_err(|flaw| flaw.in_field(field.key()))?;
            Some(json.into())
        }
        _ => None,
    };
    match exact {
        Some(value) => Ok(value),
        None if layout == Layout::Loose => coerce(field, json)?.ok_or_else(|| wrong_type(field, json)),
        None => Err(wrong_type(field, json)),
    }
}

/// Takes the field from the key of its column, or null if the line has no such key.
fn take_column_form<'a>(field: Field, members: &mut Members<'a>, layout: Layout) -> Result<Value<'a>, Fault> {
    let Some(json) = members.take_other(field.loose_key()) else { return Ok(Value::Null) };
    match read_column_form(field, json, layout) {
        // In a package it is then a key like any other.
        Err(_) if layout != Layout::Loose => {
            members.others.push((field.loose_key().into(), json));
            Ok(Value::Null)
        }
        read => read,
    }
}

/// Reads `metadata_json`, `provenance_json` or `embedding_b64`, which hold a field as its column does.
fn read_column_form<'a>(field: Field, json: &'a str, layout: Layout) -> Result<Value<'a>, Fault> {
    let value = read(field, json.into(), if json.starts_with('"') { Layout::Loose } else { layout })?;
    if let (Field::Metadata, Value::Text(metadata)) = (field, &value)
        && layout != Layout::Loose
    {
        annotations::check(metadata)?;
    }
    Ok(value)
}

#[inline]
fn string<'a>(field: Field, raw: Raw<'a>) -> Result<Cow<'a, str>, Fault> {
    raw.string().ok_or_else(|| json::Flaw::LoneSurrogate.in_field(field.key()))
}

fn number(field: Field, text: &str) -> Option<Value<'static>> {
    let float = || text.parse().ok().filter(|number: &f64| number.is_finite());
    match field.kind() {
        // SQLite stores no negative zero.
        Kind::Real => float().map(|number| Value::Real(number + 0.0)),
        _ => text.parse().ok().or_else(|| json::whole(float()?)).map(Value::Integer),
    }
}

/// Converts a value of the wrong type. `None` if it has no single obvious reading.
fn coerce<'a>(field: Field, json: &'a str) -> Result<Option<Value<'a>>, Fault> {
    let in_field = |flaw: json::Flaw| flaw.in_field(field.key());
    let wrapped = |json: &str| {
        json::check(json).map_err(in_field)?;
        let object = json::wrap_object(json).into_owned();
        json::check(&object).map_err(in_field)?;
        Ok(Some(object.into()))
    };
    if !json.starts_with('"') {
        return match (field.kind(), json.as_bytes()[0]) {
            (Kind::Text, b'-' | b'0'..=b'9') => Ok(Some(json.into())),
            (Kind::Integer, b't' | b'f') if field == Field::PromotionCandidate => {
                Ok(Some(i64::from(json == "true").into()))
            }
            (Kind::Object, _) => wrapped(json),
            (Kind::Vector, b'[') => Ok(serde_json::from_str::<Vec<f32>>(json).ok().map(|v| embedding::from_floats(&v))),
            _ => Ok(None),
        };
    }
    let text = string(field, json.into())?;
    let text = text.trim();
    match (field.kind(), text.bytes().next()) {
        _ if matches!(text, "" | "null") => Ok(Some(Value::Null)),
        (Kind::Integer | Kind::Real, _) => Ok(number(field, text)),
        (Kind::Object, Some(b'{' | b'[')) => json::check_text(text).map_err(in_field).and_then(|()| wrapped(text)),
        (Kind::Object, _) => wrapped(json),
        (Kind::List, Some(b'[')) => json::check_text(text).map_err(in_field).map(|()| Some(text.to_owned().into())),
        // "a, b" may be one item or two.
        (Kind::List, _) if text.contains([',', ';', '|', ' ', '\t', '\n', '{']) => Ok(None),
        (Kind::List, _) => Ok(Some(format!("[{}]", json::quote(text)).into())),
        _ => Ok(None),
    }
}
