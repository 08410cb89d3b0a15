//! Finds the header of a table, which may lie under a title or a few remarks.

use std::path::Path;

use super::TableOptions;
use super::columns::{self, Role};
use crate::finding::excerpt;
use crate::migration::read::{Row, damaged};
use crate::{Error, Finding, Reason, Result};

/// How many rows may lie above the header, and under it for comparison.
const ROWS: usize = 30;

/// The first rows of a table that are not empty.
pub(super) struct Top {
    pub(super) rows: Vec<Row>,
    /// Which of them is the header.
    pub(super) header: Option<usize>,
    /// Why no more could be read.
    pub(super) fault: Option<Error>,
}

/// How many cells of a row are not empty.
fn filled(row: &Row) -> usize {
    row.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
}

pub(super) fn is_blank(row: &Row) -> bool {
    filled(row) == 0 && row.failed.is_empty()
}

impl Top {
    pub(super) fn read(rows: &mut impl Iterator<Item = Result<Row>>, options: &TableOptions) -> Self {
        let mut top = Self { rows: Vec::new(), header: None, fault: None };
        while top.rows.len() < ROWS && top.fault.is_none() {
            match rows.next() {
                Some(Ok(row)) => top.rows.extend((!is_blank(&row)).then_some(row)),
                Some(Err(fault)) => top.fault = Some(fault),
                None => break,
            }
        }
        // A row of data may have "note" in a cell, but it is no fuller than the header above it.
        // A title may be "Notes", but then a wider header follows.
        let mut fullest = 0;
        for (index, row) in top.rows.iter().enumerate() {
            let is_open = top.header_width() < 2 && filled(row) > fullest.max(top.header_width());
            if is_open && row.cells.iter().any(|cell| Role::Text.may_be(&columns::plain_name(cell), options)) {
                top.header = Some(index);
            }
            // Above a single column, only its mark or a gap shows that a row is no header.
            let stands_apart = top.rows.get(index + 1).is_some_and(|next| next.line > row.line.saturating_add(1));
            let is_marked = row.cells.first().is_some_and(|cell| cell.starts_with('#') || cell.starts_with("sep="));
            if filled(row) > 1 || !stands_apart && !is_marked {
                fullest = fullest.max(filled(row));
            }
        }
        top
    }

    /// 0 if there is no header.
    pub(super) fn header_width(&self) -> usize {
        self.header.map_or(0, |header| filled(&self.rows[header]))
    }

    pub(super) fn missing_header(self, path: &Path, options: &TableOptions) -> Error {
        let Some(likeliest) = self.rows.iter().rev().max_by_key(|row| filled(row)) else {
            return self.fault.unwrap_or_else(|| damaged(path, "the table is empty"));
        };
        let names = Vec::from_iter(likeliest.cells.iter().map(|cell| cell.trim()).filter(|cell| !cell.is_empty()));
        let names = excerpt(&format!("{names:?}"));
        let message = match &options.text_column {
            Some(name) => format!("there is no column {name:?} among {names}"),
            None => format!("none of the columns {names} is plainly the text: name it with --text-column"),
        };
        Finding::new(Reason::UnknownColumn, message).in_file(path).at_line(likeliest.line).into()
    }
}
