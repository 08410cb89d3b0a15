//! Records made ready for insertion, packed into one buffer that can also wait on disk.

use std::ops::Range;
use std::sync::Arc;

use rusqlite::types::{Assign, ValueRef};

use crate::format::record::embedder;
use crate::format::record::embedder::Embedder;
use crate::format::{Cell, Field, Origin, Record, Style, embedding, identity, json};
use crate::{Finding, Reason, Result, clock};

pub(crate) fn cell(value: ValueRef<'_>) -> Cell<'_> {
    match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(number) => Cell::Integer(number),
        ValueRef::Real(number) => Cell::Real(number),
        ValueRef::Text(bytes) => Cell::Text(bytes),
        ValueRef::Blob(bytes) => Cell::Blob(bytes),
    }
}

impl rusqlite::ToSql for Cell<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match *self {
            Cell::Null => ValueRef::Null,
            Cell::Integer(number) => ValueRef::Integer(number),
            Cell::Real(number) => ValueRef::Real(number),
            Cell::Text(bytes) => ValueRef::Text(bytes),
            Cell::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}

/// One incoming row.
#[derive(Clone)]
pub(crate) struct Row<'a> {
    pub(crate) line: u64,
    /// A short stand-in for the row's identity, if it has one.
    pub(crate) key: Option<u64>,
    pub(crate) vector: Origin,
    /// Whether the source gave an id and a creation time. If not, they were made up.
    pub(crate) has_id: bool,
    pub(crate) has_time: bool,
    pub(crate) cells: [Cell<'a>; Field::COUNT],
}

impl<'a> Row<'a> {
    pub(crate) fn cell(&self, field: Field) -> Cell<'a> {
        self.cells[field as usize]
    }

    pub(crate) fn id(&self) -> &'a str {
        match self.cell(Field::Id) {
            Cell::Text(id) => str::from_utf8(id).unwrap_or_default(),
            _ => "",
        }
    }
}

const ORIGINS: [Origin; 3] = [Origin::Reused, Origin::Rebuilt, Origin::Missing];
const NULL: u8 = 0;
const INTEGER: u8 = 1;
const REAL: u8 = 2;
const TEXT: u8 = 3;
const BLOB: u8 = 4;

#[derive(Default)]
pub(crate) struct Rows {
    pub(crate) bytes: Vec<u8>,
    /// For each row that still needs a vector: where its text is, and where the vector goes.
    unembedded: Vec<(Range<usize>, usize)>,
}

/// Completes records with a vector, an id and a time, and packs them.
#[derive(Clone)]
pub(crate) struct RowBuilder {
    pub(crate) embedder: Arc<dyn Embedder>,
    /// Also replace the vectors of other models.
    pub(crate) rebuild_foreign: bool,
    pub(crate) new_id: fn() -> String,
    pub(crate) now: String,
}

impl Default for RowBuilder {
    fn default() -> Self {
        let (embedder, now) = (embedder::default(), clock::record_time());
        Self { embedder, rebuild_foreign: false, new_id: identity::random_id, now }
    }
}

impl RowBuilder {
    pub(crate) fn single(&self, line: u64, record: &mut Record<'_>) -> Result<Rows> {
        let mut rows = Rows::default();
        self.push(&mut rows, line, record);
        self.embed(&mut rows).map(|()| rows)
    }

    /// Appends a row. A vector that it lacks is zeros until [`RowBuilder::embed`].
    pub(crate) fn push(&self, rows: &mut Rows, line: u64, record: &mut Record<'_>) {
        let vector = embedding::keep_or_clear(record, &*self.embedder, self.rebuild_foreign);
        let key = identity::key(record);
        let has_id = !record.id().is_empty();
        let has_time = !record.get(Field::CreatedAt).is_null() || record.has_raw_column(Field::CreatedAt);
        rows.bytes.extend_from_slice(&line.to_le_bytes());
        rows.bytes.extend_from_slice(&(key.unwrap_or(0) as u64).to_le_bytes());
        rows.bytes.extend_from_slice(&[key.is_some().into(), vector as u8, has_id.into(), has_time.into()]);
        let (text_field, mut text, mut place) = (embedding::text_field(record), 0..0, None);
        for field in Field::ALL {
            match record.cell(field) {
                _ if field == Field::Id && !has_id => rows.push_bytes(TEXT, (self.new_id)().as_bytes()),
                _ if field == Field::CreatedAt && !has_time => rows.push_bytes(TEXT, self.now.as_bytes()),
                _ if field == Field::Embedding && vector == Origin::Rebuilt => rows.push_sized(BLOB, |out| {
                    place = Some(out.len());
                    out.resize(out.len() + 4 * self.embedder.dimensions(), 0);
                }),
                Cell::Text(_) if field.holds_json() && !record.has_raw_column(field) => {
                    rows.push_sized(TEXT, |out| json::write(out, record.text(field), Style::SPACED));
                }
                Cell::Null => rows.bytes.push(NULL),
                Cell::Integer(number) => rows.push_word(INTEGER, number.to_le_bytes()),
                Cell::Real(number) => rows.push_word(REAL, number.to_le_bytes()),
                Cell::Text(bytes) => {
                    rows.push_bytes(TEXT, bytes);
                    if field == text_field {
                        text = rows.bytes.len() - bytes.len()..rows.bytes.len();
                    }
                }
                Cell::Blob(bytes) => rows.push_bytes(BLOB, bytes),
            }
        }
        if let Some(place) = place {
            rows.unembedded.push((text, place));
        }
    }

    /// Makes the vectors that the rows lack, in one call of the embedder.
    pub(crate) fn embed(&self, rows: &mut Rows) -> Result<()> {
        if rows.unembedded.is_empty() {
            return Ok(());
        }
        let text =
            |(range, _): &(Range<usize>, _)| simdutf8::basic::from_utf8(&rows.bytes[range.clone()]).unwrap_or_default();
        let (vectors, size) =
            (self.embedder.embed(&Vec::from_iter(rows.unembedded.iter().map(text)))?, self.embedder.dimensions());
        if vectors.len() != size * rows.unembedded.len() {
            let message = format!("{} did not give {size} values for each text", self.embedder.model());
            return Err(Finding::new(Reason::BrokenEmbedding, message).into());
        }
        for ((_, place), vector) in rows.unembedded.drain(..).zip(vectors.chunks(size)) {
            for (bytes, value) in rows.bytes[place..].as_chunks_mut::<4>().0.iter_mut().zip(vector) {
                *bytes = value.to_le_bytes();
            }
        }
        Ok(())
    }
}

impl Rows {
    fn push_word(&mut self, tag: u8, word: [u8; 8]) {
        self.bytes.push(tag);
        self.bytes.extend_from_slice(&word);
    }

    fn push_bytes(&mut self, tag: u8, bytes: &[u8]) {
        self.push_sized(tag, |out| out.extend_from_slice(bytes));
    }

    /// SQLite holds no value of 2 GB or more, so 32 bits do for a size.
    fn push_sized(&mut self, tag: u8, write: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.extend_from_slice(&[tag, 0, 0, 0, 0]);
        let start = self.bytes.len();
        write(&mut self.bytes);
        let size = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&size.to_le_bytes());
    }

    pub(super) fn has_rising_ids(&self) -> bool {
        self.iter().map(|row| row.id()).is_sorted()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        let mut rest = self.bytes.as_slice();
        std::iter::from_fn(move || {
            let (line, key) = (u64::from_le_bytes(take(&mut rest)?), u64::from_le_bytes(take(&mut rest)?));
            let [has_key, vector, has_id, has_time] = take(&mut rest)?;
            let mut cells = [Cell::Null; Field::COUNT];
            for cell in &mut cells {
                *cell = match take(&mut rest)? {
                    [NULL] => Cell::Null,
                    [INTEGER] => Cell::Integer(i64::from_le_bytes(take(&mut rest)?)),
                    [REAL] => Cell::Real(f64::from_le_bytes(take(&mut rest)?)),
                    [tag] => {
                        let size = u32::from_le_bytes(take(&mut rest)?) as usize;
                        let bytes = rest.split_off(..size)?;
                        if tag == TEXT { Cell::Text(bytes) } else { Cell::Blob(bytes) }
                    }
                };
            }
            let (key, vector) = (Some(key).filter(|_| has_key == 1), *ORIGINS.get(usize::from(vector))?);
            Some(Row { line, key, vector, has_id: has_id == 1, has_time: has_time == 1, cells })
        })
    }
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}
