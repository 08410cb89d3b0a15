//! Mem0's log of changes. In the order of its rows, the last one of a memory decides.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rusqlite::Row;
use rusqlite::types::ValueRef;
use xxhash_rust::xxh3::xxh3_128;

use super::memory;
use crate::finding::excerpt;
use crate::migration::Draft;
use crate::migration::read::sqlite::{cell, text, time};
use crate::migration::read::{Database, damaged};
use crate::migration::reimport::Edit;
use crate::{Control, Result};

const NODE_TABLE: &str = "memory_history";
const MEMORY_ID: &str = "CAST(memory_id AS TEXT)";

/// The table, and the SQL for each of its columns that matters.
pub(super) struct Layout {
    table: &'static str,
    /// Text, event, deletion flag, creation time, update time, actor and role.
    columns: [&'static str; 7],
    /// The text before an update.
    old_text: &'static str,
}

pub(super) fn layout(database: &Database) -> Result<Option<Layout>> {
    for table in ["history", NODE_TABLE] {
        let present = database.columns(table)?;
        let first = |names: &[&'static str]| names.iter().copied().find(|name| present.iter().any(|own| own == name));
        // Some layouts have a `new_value` that is never filled, beside `new_memory`.
        let essential = (first(&["memory_id"]), first(&["new_memory", "new_value"]), first(&["event", "action"]));
        if let (Some(_), Some(text), Some(event)) = essential {
            let optional: [&[_]; 5] =
                [&["is_deleted"], &["created_at", "timestamp"], &["updated_at", "timestamp"], &["actor_id"], &["role"]];
            let [deleted, created, changed, actor, role] = optional.map(|names| first(names).unwrap_or("NULL"));
            let has_both = text == "new_memory" && first(&["new_value"]).is_some();
            let text = if has_both { "coalesce(new_memory, new_value)" } else { text };
            let old_text = first(&["old_memory", "previous_value", "prev_value"]).unwrap_or("NULL");
            return Ok(Some(Layout {
                table,
                columns: [text, event, deleted, created, changed, actor, role],
                old_text,
            }));
        }
    }
    Ok(None)
}

pub(super) struct History {
    database: Database,
    layout: Layout,
}

impl History {
    /// `None` if `path` is anything else.
    pub(super) fn open(path: &Path, control: &Control) -> Result<Option<Self>> {
        let Some(database) = Database::open(path, control)? else { return Ok(None) };
        Ok(layout(&database)?.map(|layout| Self { database, layout }))
    }

    pub(super) fn path(&self) -> &Path {
        &self.database.path
    }

    pub(super) fn is_node(&self) -> bool {
        self.layout.table == NODE_TABLE
    }

    /// Visits each memory once, with its last state, the latest first. `None` stands for a deletion.
    ///
    /// Times and row ids say nothing of the order: `created_at` repeats, and `id` is random.
    pub(super) fn replay(
        &self,
        mut visit: impl FnMut(&str, Option<Result<Draft, String>>) -> Result<()>,
    ) -> Result<()> {
        let Layout { table, columns, .. } = &self.layout;
        let (mut seen, mut creation_times) = (HashSet::new(), None);
        let sql = format!("SELECT rowid, {MEMORY_ID}, {} FROM {table} ORDER BY rowid DESC", columns.join(", "));
        self.database.each(&sql, [], |row| {
            let rowid = cell(row, 0).as_i64().unwrap_or_default();
            let id = text(row, 1).ok_or_else(|| damaged(self.path(), format!("row {rowid} has no memory_id")))?;
            if !seen.insert(xxh3_128(id.as_bytes())) {
                return Ok(());
            }
            let mut state = last_state(id, row);
            // Only where the layout has one time for each event, or none, is the creation time on an earlier row.
            if let Some(Ok(draft)) = &mut state
                && (draft.created_at.is_none() || columns[3] == columns[4])
            {
                let creation_times = match &mut creation_times {
                    Some(creation_times) => creation_times,
                    none => none.insert(self.creation_times()?),
                };
                draft.created_at = creation_times.remove(&xxh3_128(id.as_bytes())).flatten();
            }
            let place = |problem| format!("row {rowid}, memory {}: {problem}", excerpt(id));
            visit(id, state.map(|state| state.map_err(place)))
        })
    }

    /// Visits each memory whose text was changed, with those edits, oldest first.
    pub(super) fn edits(&self, mut visit: impl FnMut(&str, Vec<Edit>) -> Result<()>) -> Result<()> {
        let Layout { table, columns: [new_text, event, _, _, changed, ..], old_text } = &self.layout;
        let sql = format!(
            "SELECT {MEMORY_ID}, {old_text}, {changed} FROM {table}
             WHERE upper({event}) = 'UPDATE' AND {old_text} != {new_text} ORDER BY 1, rowid"
        );
        let (mut id, mut edits) = (String::new(), Vec::new());
        self.database.each(&sql, [], |row| {
            let own = text(row, 0).unwrap_or_default();
            if own != id {
                visit(&std::mem::replace(&mut id, own.to_owned()), std::mem::take(&mut edits))?;
            }
            edits.extend(text(row, 1).map(|old_text| Edit { old_text: old_text.to_owned(), time: time(row, 2) }));
            Ok(())
        })?;
        visit(&id, edits)
    }

    /// The time on the first row of each memory, by the hash of its id.
    fn creation_times(&self) -> Result<HashMap<u128, Option<String>>> {
        let (Layout { table, columns, .. }, mut creation_times) = (&self.layout, HashMap::new());
        self.database.each(&format!("SELECT {MEMORY_ID}, {} FROM {table} ORDER BY rowid", columns[3]), [], |row| {
            let id = xxh3_128(text(row, 0).unwrap_or_default().as_bytes());
            creation_times.entry(id).or_insert_with(|| time(row, 1));
            Ok(())
        })?;
        Ok(creation_times)
    }
}

fn last_state(id: &str, row: &Row<'_>) -> Option<Result<Draft, String>> {
    let event = text(row, 3).unwrap_or_default();
    let is = |name: &str| event.eq_ignore_ascii_case(name);
    if is("DELETE") || cell(row, 4) == ValueRef::Integer(1) {
        return None;
    }
    if !is("ADD") && !is("UPDATE") {
        return Some(Err(format!("{:?} is no event of Mem0", excerpt(event))));
    }
    let Some(words) = text(row, 2) else { return Some(Err("there is no UTF-8 text".into())) };
    let mut draft = memory::draft(id.to_owned(), words.to_owned());
    draft.is_partial = true;
    [draft.created_at, draft.updated_at] = [5, 6].map(|index| time(row, index));
    for (key, index) in [("actor_id", 7), ("role", 8)] {
        if let Some(value) = text(row, index) {
            draft.keep_text(key, value);
        }
    }
    Some(Ok(draft))
}
