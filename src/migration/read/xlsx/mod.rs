//! The rows of an XLSX workbook.
//!
//! A workbook keeps all its texts in one table, which the usual readers hold in memory. Here it goes to disk.

mod number;
mod xml;

use std::collections::HashMap;
use std::path::Path;

use self::number::NumberFormat;
use self::xml::Xml;
use super::{DiskMap, Row, Tree, Wanted, damaged, tree};
use crate::{Control, Result};

const WORKBOOK: &str = "xl/workbook.xml";
const MOST_COLUMNS: usize = 16_384;

pub(crate) struct Workbook {
    tree: Tree,
    pub(crate) sheets: Vec<Sheet>,
    /// The type and the name of each part, by its id.
    parts: HashMap<String, (String, String)>,
    from_1904: bool,
}

pub(crate) struct Sheet {
    pub(crate) name: String,
    pub(crate) is_hidden: bool,
    part: String,
}

/// What the cells of all sheets refer to.
pub(crate) struct Shared {
    texts: DiskMap,
    formats: Vec<NumberFormat>,
    from_1904: bool,
}

impl Workbook {
    /// `None` if `path` is anything else.
    pub(crate) fn open(path: &Path, control: &Control) -> Result<Option<Self>> {
        let wanted = Wanted { file: |_| true, folder: |_| true };
        let tree = if tree::is_zip(path) { Tree::open(path, wanted, control)? } else { None };
        let Some(tree) = tree else { return Ok(None) };
        if !tree.has(WORKBOOK)? {
            return Ok(None);
        }
        let mut workbook = Self { tree, sheets: Vec::new(), parts: HashMap::new(), from_1904: false };
        let mut xml = workbook.xml("xl/_rels/workbook.xml.rels")?;
        while let Some(tag) = xml.next_tag()? {
            if tag.opens("Relationship") {
                let target = tag.attribute("Target");
                let name = target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned);
                workbook.parts.insert(tag.attribute("Id"), (tag.attribute("Type"), name));
            }
        }
        let mut xml = workbook.xml(WORKBOOK)?;
        while let Some(tag) = xml.next_tag()? {
            workbook.from_1904 |= tag.opens("workbookPr") && matches!(&*tag.attribute("date1904"), "1" | "true");
            if tag.opens("sheet")
                && let Some((kind, part)) = workbook.parts.get(&tag.attribute("id"))
                && kind.ends_with("/worksheet")
            {
                let is_hidden = matches!(&*tag.attribute("state"), "hidden" | "veryHidden");
                workbook.sheets.push(Sheet { name: tag.attribute("name"), is_hidden, part: part.clone() });
            }
        }
        Ok(Some(workbook))
    }

    fn xml(&self, part: &str) -> Result<Xml> {
        Xml::of(&self.tree.file(part)?)
    }

    fn part_of_type(&self, wanted: &str) -> Result<Option<Xml>> {
        self.parts.values().find(|(kind, _)| kind.ends_with(wanted)).map(|(_, part)| self.xml(part)).transpose()
    }

    pub(crate) fn shared(&self, control: &Control) -> Result<Shared> {
        let mut shared = Shared { texts: DiskMap::default(), formats: Vec::new(), from_1904: self.from_1904 };
        if let Some(mut xml) = self.part_of_type("/sharedStrings")? {
            while let Some(tag) = xml.next_tag()? {
                if tag.closes("si") {
                    shared.texts.add("", &xml.take_text())?;
                    control.check()?;
                }
            }
        }
        let Some(mut xml) = self.part_of_type("/styles")? else { return Ok(shared) };
        let (mut own_formats, mut is_of_cells) = (HashMap::new(), false);
        while let Some(tag) = xml.next_tag()? {
            is_of_cells = tag.opens("cellXfs") || is_of_cells && !tag.closes("cellXfs");
            let id = tag.attribute("numFmtId");
            if tag.opens("numFmt") {
                own_formats.insert(id, NumberFormat::of_code(&tag.attribute("formatCode")));
            } else if is_of_cells && tag.opens("xf") {
                shared.formats.push(own_formats.get(&id).copied().unwrap_or_else(|| NumberFormat::built_in(&id)));
            }
        }
        Ok(shared)
    }

    pub(crate) fn rows<'a>(&'a self, sheet: &'a Sheet, shared: &'a Shared) -> Result<Rows<'a>> {
        Ok(Rows { xml: self.xml(&sheet.part)?, workbook: self, sheet, shared, line: 0 })
    }
}

pub(crate) struct Rows<'a> {
    xml: Xml,
    workbook: &'a Workbook,
    sheet: &'a Sheet,
    shared: &'a Shared,
    line: u64,
}

/// A cell whose end has not come yet.
#[derive(Default)]
struct OpenCell {
    kind: String,
    format: NumberFormat,
    has_formula: bool,
}

impl Rows<'_> {
    fn read_row(&mut self) -> Result<Option<Row>> {
        let (mut row, mut cell, mut column) = (Row::default(), OpenCell::default(), 0);
        while let Some(tag) = self.xml.next_tag()? {
            if tag.opens("row") {
                self.line = tag.attribute("r").parse().unwrap_or(self.line.saturating_add(1));
            } else if tag.opens("c") {
                column = column_of(&tag.attribute("r")).unwrap_or(column);
                let style = tag.attribute("s").parse::<usize>().unwrap_or_default();
                let format = self.shared.formats.get(style).copied().unwrap_or_default();
                cell = OpenCell { kind: tag.attribute("t"), format, has_formula: false };
            } else if tag.opens("f") {
                cell.has_formula = true;
            } else if tag.closes("row") {
                return Ok(Some(Row { line: self.line, ..row }));
            } else if tag.closes("c") {
                self.end_cell(&cell, column, &mut row)?;
                column += 1;
            }
        }
        Ok(None)
    }

    fn end_cell(&mut self, cell: &OpenCell, column: usize, row: &mut Row) -> Result<()> {
        let written = self.xml.take_text();
        let broken = |why: &str| {
            let path = self.workbook.tree.path(&self.sheet.part);
            damaged(&path, format!("the workbook is damaged: a cell in row {} {why}", self.line))
        };
        if column >= MOST_COLUMNS {
            return Err(broken("lies past the last column"));
        }
        // A program that writes formulas may leave them for a spreadsheet to work out.
        if cell.kind == "e" || cell.has_formula && written.is_empty() && cell.kind != "str" {
            row.failed.push(column);
        }
        let text = match cell.kind.as_str() {
            _ if written.is_empty() => return Ok(()),
            "s" => {
                let text = written.trim().parse().ok().map(|index| self.shared.texts.nth(index)).transpose()?;
                text.flatten().ok_or_else(|| broken("refers to a text that is not there"))?
            }
            "b" => if written == "0" { "FALSE" } else { "TRUE" }.to_owned(),
            "" | "n" => cell.format.show(&written, self.shared.from_1904),
            _ => written,
        };
        row.cells.resize(row.cells.len().max(column + 1), String::new());
        row.cells[column] = text;
        Ok(())
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_row().transpose()
    }
}

/// The column of a reference such as `AB12`, counted from 0.
fn column_of(reference: &str) -> Option<usize> {
    let letters = reference.bytes().take_while(u8::is_ascii_uppercase).take(4);
    letters.fold(0, |number, letter| number * 26 + usize::from(letter - b'A') + 1).checked_sub(1)
}
