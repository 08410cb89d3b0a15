//! Writes a record as one line of JSON.

use std::sync::LazyLock;

use super::column::RAW_COLUMNS;
use super::json::{self, Style};
use super::{Field, Record, Value};

/// The line layout of a format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Canonical JSON, with nulls left out.
    Interchange,
    /// Spaced and sorted, with nulls written.
    SnapshotV2,
    /// Spaced, in column order, with JSON columns as strings.
    Loose,
}

impl Layout {
    pub(crate) fn style(self) -> Style {
        match self {
            Layout::Interchange => Style::CANONICAL,
            Layout::SnapshotV2 => Style::SPACED_SORTED,
            Layout::Loose => Style::SPACED,
        }
    }

    pub(crate) fn schema_version(self) -> i64 {
        if self == Layout::SnapshotV2 { 2 } else { 1 }
    }

    /// The `source` of a record that names none.
    pub(crate) fn default_source(self) -> &'static str {
        match self {
            Layout::Interchange => "interchange",
            Layout::SnapshotV2 => "snapshot",
            Layout::Loose => "swap",
        }
    }

    fn members(self) -> &'static [Member] {
        static MEMBERS: LazyLock<[Vec<Member>; 3]> =
            LazyLock::new(|| [Layout::Interchange, Layout::SnapshotV2, Layout::Loose].map(Layout::order_members));
        &MEMBERS[self as usize]
    }

    fn order_members(self) -> Vec<Member> {
        let key = if self == Layout::Loose { Field::loose_key } else { Field::key };
        let mut keys: Vec<_> = Field::ALL.into_iter().map(|field| (key(field), Some(field))).collect();
        keys.push((RAW_COLUMNS, None));
        match self {
            Layout::Loose => keys.sort_by_key(|&(_, field)| field == Some(Field::Embedding)),
            _ => keys.sort(),
        }
        let (comma, colon) = (self.style().comma(), self.style().colon());
        let prefix = |key: &str| [comma, b"\"", key.as_bytes(), b"\"", colon].concat();
        keys.into_iter().map(|(key, field)| Member { prefix: prefix(key), field }).collect()
    }
}

struct Member {
    /// A comma, the key and a colon.
    prefix: Vec<u8>,
    /// `None` stands for the raw columns.
    field: Option<Field>,
}

impl Record<'_> {
    /// Appends the record's line, with its LF.
    pub(crate) fn write_line(&self, out: &mut Vec<u8>, layout: Layout) {
        let style = layout.style();
        out.push(b'{');
        let mut unwanted_comma = style.comma().len();
        for member in layout.members() {
            if !member.field.map_or(self.has_raw_columns(), |field| self.is_written(field, layout)) {
                continue;
            }
            out.extend_from_slice(&member.prefix[std::mem::take(&mut unwanted_comma)..]);
            match member.field {
                Some(field) => self.write_value(out, field, layout),
                None => json::write(out, &self.raw_columns_json(), style),
            }
        }
        out.extend_from_slice(b"}\n");
    }

    fn is_written(&self, field: Field, layout: Layout) -> bool {
        let value = self.get(field);
        match layout {
            Layout::Loose => !(field == Field::Embedding && value.is_null()),
            _ if field.is_sparse() => *value != field.default(),
            Layout::SnapshotV2 => true,
            Layout::Interchange => !value.is_null() && !matches!(value, Value::Bytes(bytes) if bytes.is_empty()),
        }
    }

    #[inline]
    pub(super) fn write_value(&self, out: &mut Vec<u8>, field: Field, layout: Layout) {
        let integer =
            |out: &mut Vec<u8>, number: i64| out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
        match self.get(field) {
            _ if field == Field::SchemaVersion => integer(out, layout.schema_version()),
            Value::Null => out.extend_from_slice(b"null"),
            Value::Integer(number) => integer(out, *number),
            Value::Real(number) => json::write_float(out, *number),
            Value::Text(text) if field.holds_json() && layout != Layout::Loose => {
                json::write(out, text, layout.style())
            }
            Value::Text(text) => json::write_string(out, text, layout.style()),
            Value::Bytes(bytes) if bytes.is_empty() && layout != Layout::Loose => out.extend_from_slice(b"null"),
            Value::Bytes(bytes) => {
                out.push(b'"');
                base64_simd::STANDARD.encode_append(bytes, out);
                out.push(b'"');
            }
        }
    }
}
