//! Reading the kinds of file that other systems use, without changing or trusting them.

pub(super) mod csv;
mod disk_map;
mod file;
mod json_stream;
pub(super) mod object;
pub(super) mod page;
mod prose;
pub(super) mod sniff;
pub(super) mod sqlite;
pub(super) mod tags;
pub(super) mod time;
pub(super) mod tree;
pub(super) mod xlsx;

use std::path::Path;

pub(super) use self::disk_map::DiskMap;
pub(super) use self::file::SourceFile;
pub(super) use self::json_stream::JsonStream;
pub(super) use self::object::Object;
pub(super) use self::sniff::{Guess, Sample};
pub(super) use self::sqlite::Database;
pub(super) use self::tree::{Tree, Wanted};
use crate::{Error, Reason};

/// A row of a table.
#[derive(Default)]
pub(crate) struct Row {
    /// Its first line in a file of text, or its number in a sheet.
    pub(super) line: u64,
    pub(super) cells: Vec<String>,
    /// The columns whose formulas have no result.
    pub(super) failed: Vec<usize>,
}

pub(super) fn damaged(path: &Path, message: impl Into<String>) -> Error {
    Error::refuse(Reason::DamagedSource, path, message)
}
