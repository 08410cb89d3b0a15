//! A row of a table as a memory.

use std::path::Path;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::columns::{Columns, Role};
use super::{dates, guard, header};
use crate::finding::excerpt;
use crate::format::json;
use crate::format::typed::file::with_lf;
use crate::io::Digest;
use crate::migration::read::{Row, tags};
use crate::migration::{Draft, Item, Out, System};
use crate::{Finding, Reason, Result};

pub(super) const TAG_SEPARATORS: [char; 4] = [',', ';', '|', '\n'];

pub(super) fn leave_out(row: &Row, why: &str, path: &Path, out: &mut Out<'_>) -> Result<()> {
    let first = row.cells.iter().find(|cell| !cell.trim().is_empty()).map_or("", |cell| cell.trim());
    let finding = Finding::new(Reason::NotImported, format!("the row {:?} is left out: {why}", excerpt(first)));
    (out.send)(Item::LeftOut(finding.in_file(path).at_line(row.line)))
}

pub(super) fn read(mut row: Row, columns: &Columns<'_>, path: &Path, out: &mut Out<'_>) -> Result<()> {
    // Files that were joined repeat their header.
    let is_header = |name: &String, cell: &String| name == cell.trim_start_matches('\u{feff}').trim();
    let repeats_header = row.cells.len() >= columns.header.len()
        && columns.header.iter().zip(&row.cells).all(|(name, cell)| is_header(name, cell));
    if header::is_blank(&row) || repeats_header {
        return out.control.check();
    }
    for (column, cell) in row.cells.iter_mut().enumerate() {
        if columns.is_exported {
            *cell = guard::remove(cell, columns.with(Role::Text) == Some(column));
        } else {
            tidy(cell);
        }
    }
    if let Err(problem) = check_shape(&row, columns) {
        return out.entry(path, row.line, Err(problem));
    }
    let cell = |role| columns.with(role).and_then(|column| row.cells.get(column)).map_or("", String::as_str);
    if is_total(&row) {
        leave_out(&row, "it only sums up the others", path, out)
    } else if cell(Role::Text).is_empty() && cell(Role::Summary).is_empty() {
        leave_out(&row, "it has no text", path, out)
    } else {
        out.entry(path, row.line, to_draft(&row, columns, &cell))
    }
}

/// Makes a cell the same however its table was saved.
fn tidy(cell: &mut String) {
    const NO_BREAK: [char; 2] = ['\u{a0}', '\u{202f}'];
    let has_other_spelling = !cell.is_ascii() && (cell.contains(NO_BREAK) || !is_nfc(cell));
    if cell.trim().len() < cell.len() || cell.contains('\r') || has_other_spelling {
        *cell = with_lf(cell.trim()).replace(NO_BREAK, " ").nfc().collect();
    }
}

/// A separator or a line break in a cell without quotes moves every cell after it.
fn check_shape(row: &Row, columns: &Columns<'_>) -> Result<(), String> {
    let (count, wanted) = (row.cells.len(), columns.header.len());
    if let Some(extra) = row.cells.iter().skip(wanted).find(|cell| !cell.is_empty()) {
        let advice = if columns.has_every_cell { "put quotes around a cell with a separator" } else { "name it" };
        return Err(format!("{:?} lies in a column that the header does not have: {advice}", excerpt(extra)));
    }
    if columns.has_every_cell && count < wanted {
        return Err(format!(
            "the row {:?} has {count} of the header's {wanted} cells: add the others, or put quotes around a cell \
             with a line break",
            excerpt(&row.cells[0])
        ));
    }
    match row.failed.iter().find(|&&column| columns.has_role(column)) {
        Some(&column) => {
            Err(format!("the formula under {:?} has an error, or no saved result", columns.header[column]))
        }
        None => Ok(()),
    }
}

/// Such a label, and then only numbers.
fn is_total(row: &Row) -> bool {
    let mut cells = row.cells.iter().filter(|cell| !cell.is_empty()).peekable();
    let is_label = |cell: &String| {
        ["total", "totals", "subtotal", "grand total"]
            .iter()
            .any(|label| cell.trim_end_matches(':').eq_ignore_ascii_case(label))
    };
    cells.next().is_some_and(is_label)
        && cells.peek().is_some()
        && cells.all(|cell| !cell.contains(char::is_alphabetic))
}

fn to_draft<'r>(row: &Row, columns: &Columns<'_>, cell: &dyn Fn(Role) -> &'r str) -> Result<Draft, String> {
    let given = |role| Some(cell(role).to_owned()).filter(|text| !text.is_empty());
    let time = |role| match (cell(role), columns.with(role)) {
        ("", _) | (_, None) => Ok(None),
        (text, Some(column)) => dates::parse(text, columns.date_format).map(Some).ok_or_else(|| {
            let (text, name) = (excerpt(text), &columns.header[column]);
            format!(
                "{text:?} under {name:?} is no date with one reading: write it as 2027-03-31, or pass --date-format"
            )
        }),
    };
    let name = || Digest::of_joined(&[cell(Role::Text), cell(Role::Summary)]).short(16);
    let mut draft = Draft::new(System::Csv, given(Role::Key).unwrap_or_else(name), cell(Role::Text).to_owned());
    draft.identifier = given(Role::Identifier).or_else(|| given(Role::Key)).unwrap_or(draft.identifier);
    (draft.summary, draft.namespace) = (given(Role::Summary), cell(Role::Namespace).to_owned());
    if let Some(owner) = given(Role::Namespace) {
        draft.keep_text("user_id", &owner);
    }
    draft.tags = tags::split(cell(Role::Tags), &TAG_SEPARATORS);
    draft.created_at = time(Role::Created)?.map(|time| time.to_string());
    draft.updated_at = time(Role::Updated)?.map(|time| time.to_string());
    draft.expires = time(Role::Expires)?;
    draft.is_retired = match cell(Role::Archived).to_lowercase().as_str() {
        "" | "false" | "no" | "0" | "f" => false,
        "true" | "yes" | "1" | "t" | "x" => true,
        other => return Err(format!("{:?} under \"archived\" is neither true nor false", excerpt(other))),
    };

    let own = Some(cell(Role::Metadata)).filter(|text| text.starts_with('{') && json::check_text(text).is_ok());
    let is_other = |column| !columns.has_role(column) || own.is_none() && columns.with(Role::Metadata) == Some(column);
    let others = columns
        .keys
        .iter()
        .zip(&row.cells)
        .enumerate()
        .filter(|(column, (_, text))| is_other(*column) && !text.is_empty());
    let members = json::members(own.unwrap_or_default()).map(|(key, value)| (key, value.to_owned()));
    draft.metadata = json::object(members.chain(others.map(|(_, (key, text))| (key.into(), json::quote(text)))));

    // Without a key, a row is known by all that it holds, in whatever order its columns are.
    let key = given(Role::Key).unwrap_or_else(|| {
        let mut cells = Vec::from_iter(columns.keys.iter().zip(&row.cells).filter(|(_, text)| !text.is_empty()));
        cells.sort();
        format!("\0{}", json::object(cells.into_iter().map(|(key, text)| (key, json::quote(text)))))
    });
    draft.key = Some(format!("{}{key}", json::quote(&draft.namespace)));
    Ok(draft)
}
