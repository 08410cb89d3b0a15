//! Gives a thread another name, where the user has had its own erased.

use serde_json::{Value, json};

use super::history::{self, HistoryEntry};
use super::{Thread, reredact, revision};
use crate::io::{Digest, Staging, entries, folder_of};
use crate::store::{self, OnConflict, Selection, load_records};
use crate::workspace::{HISTORY, Project};
use crate::{At, Control, Result, platform};

/// Each step can be repeated, and the folder goes last, so the next run finishes one that was killed.
pub(crate) fn to_digest(project: &Project, old: &Thread, lock: &Staging, control: &Control) -> Result<()> {
    // The number of threads tells this name from one that the same name was given before.
    let count = revision::threads(project)?.len().to_string();
    let new = Thread::try_from(Digest::of_joined(&[old.as_str(), &count]).short(6))?;
    if let Some(history) = history::open(project, control)? {
        let rows = history.list(&Selection { namespaces: vec![old.to_string()], ..Selection::default() })?;
        drop(history);
        let moved = rows.into_iter().rev().filter_map(|row| {
            let kind = row.identifier.clone();
            Some(HistoryEntry::of(row)?.record(&kind, new.as_str()))
        });
        let db = project.captured(HISTORY)?;
        load_records(&db, moved.collect(), OnConflict::Replace, control)?;
        store::remove(&db, "namespace = ?1", &[old.as_str()], control)?;
    }
    for path in [entries(&project.captured("sessions")?)?, entries(&project.captured("launches")?)?].concat() {
        reredact::rewrite(&path, lock, |text| match serde_json::from_str::<Value>(text) {
            Ok(mut state) if state["thread"] == old.as_str() => {
                state["thread"] = json!(new);
                state.to_string()
            }
            _ => text.to_owned(),
        })?;
    }
    let [from, to] = [old, &new].map(|thread| project.captured(&thread.revision(0)));
    let (from, to) = (from?, to?);
    platform::rename(folder_of(&from), folder_of(&to)).at(folder_of(&from))
}
