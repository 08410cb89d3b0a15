//! Reading the kinds of file that other systems use, without changing or trusting them.

pub(crate) mod object;
pub(crate) mod page;
mod prose;
pub(crate) mod sniff;
pub(crate) mod sqlite;
pub(crate) mod time;
pub(crate) mod tree;
pub(crate) mod yaml;

use std::path::Path;

use crate::{Error, Reason, limits};

pub(super) fn damaged(path: &Path, message: impl Into<String>) -> Error {
    Error::refuse(Reason::DamagedSource, path, message)
}

/// How much JSON `size` bytes of a format with aliases may spell.
pub(super) fn alias_budget(size: usize) -> usize {
    limits::ALIAS_ALLOWANCE + limits::ALIAS_RATIO * size
}

/// A float as JSON. JSON has no NaN or infinity, so these become text.
pub(super) fn float(number: f64) -> String {
    if number.is_finite() { format!("{number:?}") } else { format!("\"{number}\"") }
}
