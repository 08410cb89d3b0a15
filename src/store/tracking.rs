//! Which rows of a shared store have changed since its last sync. Triggers note what other programs write.

use rusqlite::{Connection, Result};

use super::shape::Shape;
use crate::format::Cell;

/// The ids of those rows.
pub(crate) const CHANGED: &str = "shared_changed";
/// The values that have lost a conflict. They hold text, so `forget` erases them.
pub(crate) const OTHER_VALUES: &str = "shared_values";

const TRIGGERS: [(&str, &str, &[&str]); 3] =
    [("shared_ai", "INSERT", &["new"]), ("shared_au", "UPDATE", &["old", "new"]), ("shared_ad", "DELETE", &["old"])];

/// Whether no change can have gone unnoted. A program that builds the table anew drops its triggers.
pub(crate) fn is_on(shape: &Shape) -> bool {
    TRIGGERS.iter().map(|(name, ..)| *name).chain([CHANGED]).all(|name| shape.object(name).is_some())
}

pub(crate) fn start(connection: &Connection) -> Result<()> {
    connection.execute_batch("CREATE TABLE IF NOT EXISTS shared_changed (id TEXT PRIMARY KEY) WITHOUT ROWID")?;
    // The conflict clause of the statement that fires a trigger would override an OR IGNORE.
    let note = |row: &&str| {
        format!(
            "INSERT INTO shared_changed SELECT {row}.id
             WHERE {row}.id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM shared_changed WHERE id = {row}.id);"
        )
    };
    TRIGGERS.iter().try_for_each(|(name, event, rows)| {
        let steps = String::from_iter(rows.iter().map(note));
        connection
            .execute_batch(&format!("CREATE TRIGGER IF NOT EXISTS {name} AFTER {event} ON memories BEGIN {steps} END"))
    })
}

/// For a writer that runs without triggers.
pub(super) fn note(connection: &Connection, id: Cell<'_>) -> Result<()> {
    connection.prepare_cached("INSERT OR IGNORE INTO shared_changed VALUES (?)")?.execute([id]).map(drop)
}
