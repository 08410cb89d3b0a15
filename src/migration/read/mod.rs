//! Reading the kinds of file that other systems use, without changing or trusting them.

pub(crate) mod object;
pub(crate) mod page;
mod prose;
pub(crate) mod sniff;
pub(crate) mod sqlite;
pub(crate) mod time;
pub(crate) mod tree;

use std::path::Path;

pub(super) use self::object::Object;
pub(super) use self::sniff::{Guess, Sample};
pub(super) use self::sqlite::Database;
pub(super) use self::tree::{Tree, Wanted};
use crate::{Error, Reason};

pub(super) fn damaged(path: &Path, message: impl Into<String>) -> Error {
    Error::refuse(Reason::DamagedSource, path, message)
}
