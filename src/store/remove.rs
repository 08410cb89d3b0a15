//! Removes rows. The store's own triggers keep the full-text index in step.

use std::path::Path;

use rusqlite::{OpenFlags, params_from_iter};

use super::connect;
use crate::error::At;
use crate::{Control, Result};

/// Deletes the rows that meet a SQL condition, if there is a store at `path`.
pub(crate) fn remove(path: &Path, condition: &str, params: &[&str], control: &Control) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE, control)?;
    connection.execute(&format!("DELETE FROM memories WHERE {condition}"), params_from_iter(params)).at(path).map(drop)
}
