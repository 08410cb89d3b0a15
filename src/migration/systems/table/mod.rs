//! Tables: CSV, TSV and XLSX. Each row under the header is a memory.

mod columns;
mod dates;
mod guard;
mod header;
mod row;
pub(crate) mod write;

use std::path::Path;

use self::columns::Columns;
use self::header::Top;
use crate::finding::excerpt;
use crate::io::files::has_extension;
use crate::migration::read::sqlite::head;
use crate::migration::read::xlsx::{Sheet, Workbook};
use crate::migration::read::{Guess, Row, Sample, SourceFile, csv, sniff};
use crate::migration::{Out, Source, System};
use crate::{Control, Error, Reason, Result};

/// How [`import`](crate::migration::import) reads a table. A column is named as in the header, and an empty name
/// means that there is none. Where it is `None`, a column with a usual name is taken.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::Args), command(about = None, long_about = None))]
pub struct TableOptions {
    /// The column of each memory's text.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub text_column: Option<String>,
    /// The column that identifies a row, so that importing again updates it.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub key_column: Option<String>,
    /// The column of the summary.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub summary_column: Option<String>,
    /// The column of the tags.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub tags_column: Option<String>,
    /// The column that says whose memory a row is.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub namespace_column: Option<String>,
    /// The column that says when a row was made.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub created_column: Option<String>,
    /// How the table writes dates, such as `%d/%m/%Y`.
    #[cfg_attr(feature = "cli", arg(long, value_name = "FORMAT"))]
    pub date_format: Option<String>,
    /// The sheet of a workbook.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub sheet: Option<String>,
}

pub(super) fn recognise(sample: Sample<'_>) -> Option<Guess> {
    match sample {
        Sample::Path(path) if matches!(Workbook::open(path, &Control::default()), Ok(Some(_))) => {
            Some(Guess::Source("an Excel workbook"))
        }
        Sample::Path(path) if is_other_spreadsheet(path) => {
            Some(Guess::Unreadable("a spreadsheet of another kind, or with a password: save it as plain .xlsx or CSV"))
        }
        Sample::Text(path) if has_extension(path, &["csv", "tsv"]) => Some(Guess::Source("a table")),
        _ => None,
    }
}

fn is_other_spreadsheet(path: &Path) -> bool {
    // An old workbook and an encrypted one are both compound files. Many an `.xls` is only text.
    head(path, 4) == b"\xd0\xcf\x11\xe0" || has_extension(path, &["xlsb", "ods", "numbers"])
}

/// The sheet to read: the one that the user named, or the only one with a table. `None` if `path` is no workbook.
pub(crate) fn choose_sheet(path: &Path, options: &TableOptions, control: &Control) -> Result<Option<String>> {
    let Some(workbook) = Workbook::open(path, control)? else {
        return if options.sheet.is_some() { Err(Error::usage("--sheet is only for a workbook")) } else { Ok(None) };
    };
    let is_candidate = |sheet: &&Sheet| match &options.sheet {
        Some(name) => sheet.name.trim().to_lowercase() == name.trim().to_lowercase(),
        None => !sheet.is_hidden,
    };
    let mut sheets = Vec::from_iter(workbook.sheets.iter().filter(is_candidate));
    if sheets.len() > 1 {
        // A sheet of remarks may have "Notes" at its top, so a header of several columns counts for more.
        let (shared, mut ranked) = (workbook.shared(control)?, Vec::new());
        for sheet in sheets {
            let top = Top::read(&mut workbook.rows(sheet, &shared)?, options);
            ranked.push(((top.header_width().min(2), !top.rows.is_empty()), sheet));
        }
        let best = ranked.iter().map(|(rank, _)| *rank).max();
        sheets = ranked.into_iter().filter(|(rank, _)| Some(*rank) == best).map(|(_, sheet)| sheet).collect();
    }
    match sheets[..] {
        [only] => Ok(Some(only.name.clone())),
        _ => {
            let names = Vec::from_iter(workbook.sheets.iter().map(|sheet| format!("{:?}", sheet.name))).join(", ");
            let message = format!("its sheets are {}: name one of them with --sheet", excerpt(&names));
            Err(Error::refuse(Reason::WrongSource, path, message))
        }
    }
}

pub(super) fn read(Source { path, options, sheet, .. }: &Source, out: &mut Out<'_>) -> Result<()> {
    let options = &options.table;
    let Some(workbook) = Workbook::open(path, out.control)? else {
        let file = SourceFile::named(path, System::Csv)?;
        return read_rows(csv::Rows::of(&file, separator(&file, options)?)?, true, path, options, out);
    };
    let shared = workbook.shared(out.control)?;
    for each in &workbook.sheets {
        if Some(&each.name) == sheet.as_ref() {
            read_rows(workbook.rows(each, &shared)?, false, path, options, out)?;
        } else if options.sheet.is_none() {
            out.leave_out(path, format!("the sheet {:?} is read only with --sheet", excerpt(&each.name)))?;
        }
    }
    Ok(())
}

/// The separator that gives the widest header, or else the widest rows.
fn separator(file: &SourceFile, options: &TableOptions) -> Result<char> {
    let mut ranked = Vec::new();
    // Of equals, the last wins.
    for separator in if has_extension(&file.path, &["tsv"]) { [';', ',', '\t'] } else { ['\t', ';', ','] } {
        let top = Top::read(&mut csv::Rows::of(file, separator)?, options);
        let widest = top.rows.iter().map(|row| row.cells.len()).max().filter(|_| top.header.is_none());
        ranked.push(((top.header_width(), widest), separator));
    }
    Ok(ranked.into_iter().max_by_key(|(rank, _)| *rank).map_or(',', |(_, separator)| separator))
}

/// With `has_every_cell`, a row that is shorter than the header is a fault. A workbook leaves out empty cells.
fn read_rows(
    mut rows: impl Iterator<Item = Result<Row>>,
    has_every_cell: bool,
    path: &Path,
    options: &TableOptions,
    out: &mut Out<'_>,
) -> Result<()> {
    let mut top = Top::read(&mut rows, options);
    let Some(header) = top.header else {
        let is_other = sniff::is_other(path, System::Csv);
        return Err(if is_other { sniff::mismatch(path, System::Csv) } else { top.missing_header(path, options) });
    };
    let columns = Columns::of(&top.rows[header], options, has_every_cell, path)?;
    // Excel reads the separator from such a line.
    for row in top.rows[..header].iter().filter(|row| !row.cells.concat().starts_with("sep=")) {
        row::leave_out(row, "it lies above the header", path, out)?;
    }
    let first_rows = top.rows.split_off(header + 1).into_iter().map(Ok).chain(top.fault.map(Err));
    first_rows.chain(rows).try_for_each(|row| row::read(row?, &columns, path, out))
}
