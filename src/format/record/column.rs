//! A record as the cells of a store row.
//!
//! SQLite lets any column hold anything. A cell that its field cannot express, such as broken
//! JSON or a NULL importance, gives the field its nearest value and travels beside it as a raw
//! column, so that a restore puts back exactly what was there.

use std::borrow::Cow;

use super::{Fault, Field, Kind, Record, Value, annotations, embedding, fault, json};
use crate::Reason;
use crate::finding::excerpt;

/// The key of a line under which raw columns travel.
pub(super) const RAW_COLUMNS: &str = "raw_columns";

/// One value as SQLite holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
    Blob(&'a [u8]),
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Cell::Text(text.as_bytes())
    }
}

/// What a column really held: NULL, or text that the column's affinity turns back into it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RawColumn<'a> {
    pub(super) field: Field,
    text: Option<Cow<'a, str>>,
}

impl RawColumn<'_> {
    pub(super) fn into_owned(self) -> RawColumn<'static> {
        RawColumn { field: self.field, text: self.text.map(|text| text.into_owned().into()) }
    }
}

impl<'a> Record<'a> {
    /// Reads a row. The record may still fail [`Record::check_exportable`].
    pub(crate) fn from_cells(mut cell: impl FnMut(Field) -> Cell<'a>) -> Result<Self, Fault> {
        let mut record = Record { values: [const { Value::Null }; Field::COUNT], raw_columns: Vec::new() };
        Field::try_each(
            #[inline(always)]
            |field| record.read_cell(field, cell(field)),
        )
        .map_err(|fault| fault.about(record.id()))?;
        let is_null = |field| record.get(field).is_null();
        if is_null(Field::FactText) && is_null(Field::FactSummary) && !record.is_file_backed() {
            record.set(Field::FactText, "");
            record.raw_columns.push(RawColumn { field: Field::FactText, text: None });
        }
        Ok(record)
    }

    pub(crate) fn check_exportable(&self) -> Result<(), Fault> {
        if self.id().is_empty() {
            let message = format!("a row with the identifier {} has no id", excerpt(self.text(Field::Identifier)));
            return Err(fault(Reason::InvalidRecord, message));
        }
        self.check_shape().map_err(|fault| Box::new(fault.about(self.id())))
    }

    #[inline(always)]
    fn read_cell(&mut self, field: Field, cell: Cell<'a>) -> Result<(), Fault> {
        self.values[field as usize] = match (field.kind(), cell) {
            _ if field == Field::SchemaVersion => field.default(),
            (_, Cell::Null) if field.default().is_null() && field != Field::CreatedAt => Value::Null,
            (Kind::Text, Cell::Text([])) => "".into(),
            (Kind::List, Cell::Text(b"[]")) => "[]".into(),
            (Kind::Integer, Cell::Integer(number)) => Value::Integer(number),
            (Kind::Real, Cell::Real(number)) if number.is_finite() => Value::Real(number),
            (Kind::Real, Cell::Integer(number)) => Value::Real(number as f64),
            (Kind::Vector, Cell::Blob(bytes) | Cell::Text(bytes)) => Value::Bytes(Cow::Borrowed(bytes)),
            (Kind::Text, Cell::Text(bytes) | Cell::Blob(bytes)) => utf8(field, bytes)?.into(),
            _ => self.read_other_cell(field, cell)?,
        };
        Ok(())
    }

    /// JSON, which has to be checked, and whatever is not of its field's type.
    fn read_other_cell(&mut self, field: Field, cell: Cell<'a>) -> Result<Value<'a>, Fault> {
        let text = match cell {
            Cell::Null => None,
            Cell::Text(bytes) | Cell::Blob(bytes) => Some(Cow::Borrowed(utf8(field, bytes)?)),
            Cell::Integer(number) => Some(number.to_string().into()),
            Cell::Real(number) => Some(format_real(number).into()),
        };
        let text = text.map(|text| number_in(field, &text).map_or(text, |number| number.into()));
        let (value, is_exact) = nearest_value(field, &text);
        if !is_exact {
            self.raw_columns.push(RawColumn { field, text });
        }
        Ok(value)
    }

    /// The cell that stores a field.
    #[inline]
    pub(crate) fn cell(&self, field: Field) -> Cell<'_> {
        if let Some(raw) = self.raw_columns.iter().find(|raw| raw.field == field) {
            return raw.text.as_ref().map_or(Cell::Null, |text| Cell::Text(text.as_bytes()));
        }
        match self.get(field) {
            Value::Null => Cell::Null,
            Value::Text(text) => Cell::Text(text.as_bytes()),
            Value::Integer(number) => Cell::Integer(*number),
            Value::Real(number) => Cell::Real(*number),
            Value::Bytes(bytes) => Cell::Blob(bytes),
        }
    }

    /// Whether a row has every value that the record gives.
    pub(crate) fn is_stored_as<'c>(&self, cell: impl Fn(Field) -> Cell<'c>) -> bool {
        Field::try_each(
            #[inline(always)]
            |field| match (self.cell(field), cell(field)) {
                (Cell::Text([]), Cell::Text([])) => Ok(()),
                (ours, theirs) if ours == theirs || self.allows(field, theirs) => Ok(()),
                _ => Err(()),
            },
        )
        .is_ok()
    }

    /// Whether a cell that is not the field's own still has what the record gives.
    fn allows(&self, field: Field, stored: Cell<'_>) -> bool {
        match (self.cell(field), stored) {
            (Cell::Null, _) if matches!(field, Field::Id | Field::CreatedAt) => true,
            (Cell::Text(_), Cell::Text(theirs)) if field.holds_json() && !self.has_raw_column(field) => {
                utf8(field, theirs).is_ok_and(|theirs| json::is_same_json_text(self.text(field), theirs))
            }
            _ if field.describes_vector() => embedding::health(self) == embedding::Health::Missing,
            _ => field == Field::SchemaVersion,
        }
    }

    pub(crate) fn has_raw_columns(&self) -> bool {
        !self.raw_columns.is_empty()
    }

    pub(crate) fn has_raw_column(&self, field: Field) -> bool {
        self.raw_columns.iter().any(|raw| raw.field == field)
    }

    pub(crate) fn raw_column_names(&self) -> Vec<&'static str> {
        self.raw_columns.iter().map(|raw| raw.field.column()).collect()
    }

    pub(crate) fn raw_columns_json(&self) -> String {
        let as_json = |raw: &RawColumn<'_>| raw.text.as_deref().map_or_else(|| "null".to_owned(), json::quote);
        json::object(self.raw_columns.iter().map(|raw| (raw.field.column(), as_json(raw))))
    }

    /// Takes a raw column only if it agrees with its field, so that it cannot smuggle a value
    /// past the checks.
    pub(crate) fn read_raw_columns(&mut self, json: &'a str) -> Result<(), Fault> {
        json::check(json).map_err(|flaw| flaw.in_field(RAW_COLUMNS))?;
        if !json.starts_with('{') {
            return Err(fault(Reason::InvalidRecord, format!("{RAW_COLUMNS} must be an object")));
        }
        for (column, value) in json::members(json) {
            let text = json::string(value);
            let agrees = |&field: &Field| match nearest_value(field, &text) {
                _ if text.is_none() && value != "null" => false,
                _ if field == Field::FactText => text.is_none() && self.text(field).is_empty(),
                (_, true) => false,
                // Any other form would not come back from the store as it went in.
                _ if text.as_deref().is_some_and(|text| number_in(field, text).is_some_and(|n| n != text)) => false,
                (Value::Text(nearest), _) if field.holds_json() => json::same_value(&nearest, self.text(field)),
                (nearest, _) => nearest == *self.get(field),
            };
            let Some(field) = Field::with_column(&column).filter(agrees) else {
                let message =
                    format!("{RAW_COLUMNS} has an entry {} that does not agree with the record", excerpt(&column));
                return Err(fault(Reason::InvalidRecord, message));
            };
            self.raw_columns.retain(|raw| raw.field != field);
            self.raw_columns.push(RawColumn { field, text });
        }
        Ok(())
    }
}

#[inline]
fn utf8(field: Field, bytes: &[u8]) -> Result<&str, Fault> {
    simdutf8::basic::from_utf8(bytes)
        .map_err(|_| fault(Reason::InvalidRecord, format!("{} is not UTF-8", field.column())))
}

/// The field's value for a column that holds NULL or this text, and whether nothing is lost.
fn nearest_value<'a>(field: Field, text: &Option<Cow<'a, str>>) -> (Value<'a>, bool) {
    if field.describes_vector() || field == Field::SchemaVersion {
        return (field.default(), true);
    }
    let Some(text) = text else {
        let is_exact = field.default().is_null() && field != Field::CreatedAt;
        return (field.default(), is_exact || field == Field::Identifier);
    };
    let is_json = |bracket: char| text.trim_start().starts_with(bracket) && json::check_text(text).is_ok();
    match field.kind() {
        Kind::Text => (Value::Text(text.clone()), true),
        Kind::List if is_json('[') => (Value::Text(text.clone()), true),
        Kind::Object if is_json('{') && (field != Field::Metadata || annotations::check(text).is_ok()) => {
            (Value::Text(text.clone()), true)
        }
        Kind::Object => (json::object([("_unparsed", json::quote(text))]).into(), false),
        Kind::Integer | Kind::Real => match number_in(field, text).and_then(|number| numeric_value(field, &number)) {
            Some(value) => (value, true),
            None => (field.default(), false),
        },
        _ => (field.default(), false),
    }
}

fn format_real(number: f64) -> String {
    format!("{number:?}").replace("inf", "9e999")
}

/// The number that a numeric column's affinity makes of this text, in canonical form.
fn number_in(field: Field, text: &str) -> Option<String> {
    if !matches!(field.kind(), Kind::Integer | Kind::Real) {
        return None;
    }
    // SQLite reads no further than a NUL.
    let text = text.split('\0').next()?.trim_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    // Rust also reads "inf" and "NaN", which SQLite leaves as text.
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    text.parse().map(|number: i64| number.to_string()).or_else(|_| text.parse().map(format_real)).ok()
}

/// The field's value for a cell that holds this number, if the field can hold it.
fn numeric_value(field: Field, number: &str) -> Option<Value<'static>> {
    let real = number.parse().ok().filter(|real: &f64| real.is_finite())?;
    if field.kind() == Kind::Real {
        return Some(Value::Real(real + 0.0));
    }
    let is_integer = real.fract() == 0.0 && real.abs() < i64::MAX as f64;
    number.parse().ok().or(is_integer.then_some(real as i64)).map(Value::Integer)
}
