//! Mem0's log of changes. In the order of its rows, the last one of a memory decides.

use std::collections::HashSet;
use std::path::Path;

use rusqlite::Row;
use rusqlite::types::ValueRef;

use super::memory;
use crate::finding::excerpt;
use crate::migration::read::sqlite::{cell, text, time};
use crate::migration::read::{Database, DiskMap, damaged};
use crate::migration::reimport::Edit;
use crate::migration::{Draft, Out};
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

    /// Whether `out` has sent any of its memories.
    pub(super) fn shares_a_memory(&self, out: &Out<'_>) -> Result<bool> {
        let mut is_shared = false;
        self.database.each(&format!("SELECT {MEMORY_ID} FROM {}", self.layout.table), [], |row| {
            is_shared = is_shared || text(row, 0).is_some_and(|id| out.has_sent(out.key(id)));
            Ok(())
        })?;
        Ok(is_shared)
    }

    /// Visits each memory that `out` has not sent, once and with its last state, the latest first. `None` stands
    /// for a deletion.
    ///
    /// Times and row ids say nothing of the order: `created_at` repeats, and `id` is random.
    pub(super) fn replay(
        &self,
        out: &mut Out<'_>,
        mut visit: impl FnMut(&str, Option<Result<Draft, String>>, &mut Out<'_>) -> Result<()>,
    ) -> Result<()> {
        let Layout { table, columns, .. } = &self.layout;
        let (mut unsent, mut creation_times) = (HashSet::new(), None);
        let sql = format!("SELECT rowid, {MEMORY_ID}, {} FROM {table} ORDER BY rowid DESC", columns.join(", "));
        self.database.each(&sql, [], |row| {
            let rowid = cell(row, 0).as_i64().unwrap_or_default();
            let id = text(row, 1).ok_or_else(|| damaged(self.path(), format!("row {rowid} has no memory_id")))?;
            let key = out.key(id);
            if out.has_sent(key) || unsent.contains(&key) {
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
                draft.created_at = creation_times.last(id)?.filter(|time| !time.is_empty());
            }
            let place = |problem| format!("row {rowid}, memory {}: {problem}", excerpt(id));
            visit(id, state.map(|state| state.map_err(place)), out)?;
            unsent.extend(Some(key).filter(|&key| !out.has_sent(key)));
            Ok(())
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

    /// The times on the rows of each memory, that of its first row last.
    fn creation_times(&self) -> Result<DiskMap> {
        let (Layout { table, columns, .. }, mut times) = (&self.layout, DiskMap::default());
        let sql = format!("SELECT {MEMORY_ID}, {} FROM {table} ORDER BY rowid DESC", columns[3]);
        self.database
            .each(&sql, [], |row| times.add(text(row, 0).unwrap_or_default(), &time(row, 1).unwrap_or_default()))?;
        Ok(times)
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
