//! Reading the kinds of file that other systems use, without changing or trusting them.

pub(super) mod object;
pub(super) mod page;
mod prose;
pub(super) mod sniff;
pub(super) mod sqlite;
pub(super) mod time;
pub(super) mod tree;

use std::path::Path;

pub(super) use self::object::Object;
pub(super) use self::sniff::{Guess, Sample};
pub(super) use self::sqlite::Database;
pub(super) use self::tree::{Tree, Wanted};
use crate::{Error, Reason};

pub(super) fn damaged(path: &Path, message: impl Into<String>) -> Error {
    Error::refuse(Reason::DamagedSource, path, message)
}
