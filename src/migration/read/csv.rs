//! The rows of a CSV or TSV file.
//!
//! The usual parsers never fail: they let a stray quote swallow rows, and drop the quotes of `"Yes" he said`.

use super::Row;
use super::file::{Lines, SourceFile};
use crate::{Error, Finding, Reason, Result, limits};

pub(crate) struct Rows {
    lines: Lines,
    separator: char,
    /// The lines of the current row.
    text: String,
}

impl Rows {
    pub(crate) fn of(file: &SourceFile, separator: char) -> Result<Self> {
        Ok(Self { lines: file.lines()?, separator, text: String::new() })
    }

    fn read_row(&mut self) -> Result<Option<Row>> {
        let Some(text) = self.lines.next_line()? else { return Ok(None) };
        self.text = text;
        let (mut row, mut start) = (Row { line: self.lines.number, ..Row::default() }, 0);
        loop {
            let (cell, end) = self.quoted_cell(start)?.unwrap_or_else(|| {
                let end = self.end_of_cell(start);
                (self.text[start..end].to_owned(), end)
            });
            row.cells.push(cell);
            if !self.text[end..].starts_with(self.separator) {
                return Ok(Some(row));
            }
            start = end + 1;
        }
    }

    fn end_of_cell(&self, start: usize) -> usize {
        let end = memchr::memchr3(self.separator as u8, b'\n', b'\r', &self.text.as_bytes()[start..]);
        end.map_or(self.text.len(), |length| start + length)
    }

    fn after_spaces(&self, start: usize) -> usize {
        self.text.len() - self.text[start..].trim_start_matches(' ').len()
    }

    /// The cell at `start` and its end, if all of it stands in quotes.
    fn quoted_cell(&mut self, start: usize) -> Result<Option<(String, usize)>> {
        let (opening, first_line) = (self.after_spaces(start), self.lines.number);
        if !self.text[opening..].starts_with('"') {
            return Ok(None);
        }
        let mut from = opening + 1;
        loop {
            let Some(quote) = self.text[from..].find('"').map(|offset| from + offset) else {
                from = self.text.len();
                let more = self.lines.next_line()?.filter(|_| from <= limits::LINE_BYTES);
                self.text += &more.ok_or_else(|| self.unclosed(first_line))?;
                continue;
            };
            if self.text[quote + 1..].starts_with('"') {
                from = quote + 2;
                continue;
            }
            let end = self.after_spaces(quote + 1);
            if end == self.end_of_cell(end) {
                return Ok(Some((self.text[opening + 1..quote].replace("\"\"", "\""), end)));
            }
            return if self.lines.number == first_line { Ok(None) } else { Err(self.unclosed(first_line)) };
        }
    }

    fn unclosed(&self, line: u64) -> Error {
        let message =
            "a cell starts with a quote that is never closed: the file is cut, or a quote in a cell is not doubled";
        Finding::new(Reason::DamagedSource, message).in_file(&self.lines.path).at_line(line).into()
    }
}

impl Iterator for Rows {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_row().transpose()
    }
}
