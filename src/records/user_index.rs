//! A user's index of decision summaries, across the projects whose records they have used.
//!
//! ```text
//! STATE/projects/HASH      a project's folder
//! STATE/decisions.sqlite   an ordinary store, with a namespace for each project
//! ```

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Records;
use super::governing::DecisionSummary;
use crate::format::{Field, Record, Value};
use crate::io::{Digest, Staging, entries, files};
use crate::platform::Access;
use crate::store::{OnConflict, Selection, Store, load_records};
use crate::workspace::user::{DECISION_INDEX, PROJECTS};
use crate::workspace::{Project, User};
use crate::{At, Control, Error, Reason, Result, clock, redact, store};

const SUMMARY_BYTES: usize = 500;

impl Records {
    /// Lists a project with records for the index. Records work without that, so a failure is ignored.
    pub(super) fn register(&self, has_records: bool) {
        let state = self.project.as_ref().and_then(|project| project.user.state.as_ref());
        let Some((folder, root)) = state.map(|state| state.join(PROJECTS)).zip(self.root.to_str()) else { return };
        let path = folder.join(Digest::of(root).short(32));
        let is_noted = fs::metadata(&path).is_ok_and(|file| file.len() == root.len() as u64);
        if has_records && !is_noted && !self.is_read_only() {
            let _ = fs::create_dir_all(&folder)
                .and_then(|()| Access::OWNER_ONLY.restrict(&folder))
                .and_then(|()| fs::write(path, root));
        }
    }
}

/// Its id is made of all that it says, so a summary that has changed is a new row.
fn summary(root: &str, DecisionSummary { record, text, .. }: DecisionSummary) -> Record<'static> {
    let (text, metadata) =
        (redact::cut(&text, SUMMARY_BYTES).into_owned(), json!({"status": record.standing.status}).to_string());
    let mut row = Record::default();
    row.set(Field::Id, Digest::of_joined(&[root, &record.id, &text, &metadata, record.by.name()]).to_string());
    row.set(Field::Namespace, root.to_owned());
    row.set(Field::Identifier, record.id);
    row.set(Field::FactText, text);
    row.set(Field::Source, record.by.name());
    row.set(Field::Metadata, metadata);
    row.set(Field::CreatedAt, clock::parse(&record.created_at).map_or(Value::Null, |time| time.to_string().into()));
    row.rehash();
    row
}

/// The summaries of the project that the file `note` names. The note of a project that is gone is removed.
fn summaries(note: &Path, user: &User, control: &Control) -> Result<Vec<Record<'static>>> {
    let root = files::read_text(note, 1 << 16, Reason::Io)?;
    let project = Project::at(PathBuf::from(&root), user.clone());
    if !project.local("")?.is_dir() && !project.record_path("")?.is_dir() {
        return fs::remove_file(note).at(note).map(|()| Vec::new());
    }
    let decisions = project.records()?.view(control)?.latest_decisions(usize::MAX)?;
    Ok(decisions.into_iter().map(|decision| summary(&root, decision)).collect())
}

/// Brings the index up to date with every project, and opens it. `None` if there is no project.
pub(crate) fn decision_index(user: &User, control: &Control) -> Result<Option<Store>> {
    let Some(state) = user.state.as_ref().filter(|state| state.join(PROJECTS).is_dir()) else { return Ok(None) };
    let (db, _lock) = (state.join(DECISION_INDEX), Staging::acquire(&state.join(PROJECTS), control)?);
    let mut rows = Vec::new();
    for note in entries(&state.join(PROJECTS))? {
        match summaries(&note, user, control) {
            Ok(found) => rows.extend(found),
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            // Of a project that cannot be read, no decision is known to be current.
            Err(_) => {}
        }
    }
    let held = if db.exists() { Store::open(&db, control)?.list(&Selection::default())? } else { Vec::new() };
    let mut stale = HashSet::<String>::from_iter(held.into_iter().map(|memory| memory.id));
    rows.retain(|row| !stale.remove(row.id()));
    if !stale.is_empty() {
        store::remove(&db, "id IN (SELECT value FROM json_each(?1))", &[&json!(stale).to_string()], control)?;
    }
    if !rows.is_empty() {
        load_records(&db, rows, OnConflict::Replace, control)?;
    }
    Store::open_if_present(&db, control)
}
