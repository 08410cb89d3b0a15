//! `forget`: memories leave the store for good, and the report says where else they are.

mod copies;
pub(crate) mod delete;
pub(crate) mod erase;
pub(crate) mod sweep;

use std::fs;
use std::path::Path;

use serde::Serialize;

use self::copies::Needles;
pub use self::copies::{CopyKind, RemainingCopy};
use self::erase::Selected;
use super::ForgetSelection;
use crate::format::{Field, Record};
use crate::io::{Staging, files, publish};
use crate::workspace::user::{DECISION_INDEX, PROJECTS};
use crate::workspace::{Project, User, record_files};
use crate::{At, Control, Error, Result, store};

/// Options of [`forget`].
#[derive(Clone, Debug, Default)]
pub struct ForgetOptions {
    /// Report what would go, and change nothing.
    pub dry_run: bool,
    /// Whose index of decisions to clear, if a project's typed records are forgotten.
    pub user: User,
    /// Whether an agent asks. It cannot forget a typed record that a person has written or confirmed.
    pub by_agent: bool,
}

/// A memory that is forgotten, without its text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of the record format")]
pub struct Forgotten {
    pub id: String,
    pub identifier: String,
    pub namespace: String,
}

/// What [`forget`] removed, or would remove.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ForgetReport {
    /// How many memories.
    pub forgotten: u64,
    /// Which.
    pub memories: Vec<Forgotten>,
    /// How many events lose their payload.
    pub events_erased: u64,
    /// How many restored attachments are deleted.
    pub attachments_deleted: u64,
    /// The files of a project's typed records that are deleted, since they would bring the records back.
    pub files_deleted: Vec<String>,
    /// Whether nothing was changed.
    pub dry_run: bool,
    /// The places in and beside the store that still have them. Copies elsewhere cannot be known.
    pub copies: Vec<RemainingCopy>,
}

/// Deletes the selected memories, and rewrites the store so that none of its bytes has them.
pub fn forget(
    db: impl AsRef<Path>,
    selection: &ForgetSelection,
    options: &ForgetOptions,
    control: &Control,
) -> Result<ForgetReport> {
    let is_by_namespace = selection.ids.is_empty() && selection.identifier.is_none();
    if is_by_namespace && selection.namespaces.is_empty() {
        return Err(Error::usage("name the memories to forget by id, identifier or namespace"));
    }
    // A shell variable that is not set would take every memory that has no namespace, which is often all.
    if is_by_namespace && selection.namespaces.iter().any(String::is_empty) {
        return Err(Error::usage("the namespace is empty; forget memories that have none by id or identifier"));
    }
    let db = &publish::resolve(db.as_ref())?;
    let forget = || forget_once(db, selection, options, control);
    if options.dry_run { forget() } else { store::with_repair(db, control, forget) }
}

fn forget_once(
    db: &Path,
    selection: &ForgetSelection,
    options: &ForgetOptions,
    control: &Control,
) -> Result<ForgetReport> {
    let dry_run = options.dry_run;
    let (mut memories, mut needles) = (Vec::new(), Needles::default());
    let visit = |record: &Record<'_>| {
        let [id, identifier, namespace] =
            [Field::Id, Field::Identifier, Field::Namespace].map(|field| record.text(field).to_owned());
        memories.push(Forgotten { id, identifier, namespace });
        needles.add(record);
    };
    let (project, mut files_deleted) = (Project::of_store(db, options.user.clone()), Vec::new());
    let delete_files = |selected: &Selected| match project.as_ref().filter(|_| !selected.record_files.is_empty()) {
        Some(project) => delete_record_files(project, selected, options, control).map(|files| files_deleted = files),
        None => Ok(()),
    };
    // A restore must not bring an attachment back while it is being deleted.
    let lock = (!dry_run && db.exists()).then(|| Staging::acquire(db, control)).transpose()?;
    let selected = erase::forget(db, selection, options, visit, delete_files, control)?;
    drop(lock);
    let mut copies = needles.find_copies(db, &selected.import_sources, control);
    if let Some(git) = project.map(|project| project.root().join(".git"))
        && !selected.record_files.is_empty()
        && git.exists()
    {
        copies.push(RemainingCopy::new(CopyKind::Unchecked, &git, Vec::new()));
    }
    Ok(ForgetReport {
        forgotten: memories.len() as u64,
        memories,
        events_erased: selected.events,
        attachments_deleted: selected.attachments,
        files_deleted,
        dry_run,
        copies,
    })
}

/// Returns their paths.
fn delete_record_files(
    project: &Project,
    selected: &Selected,
    options: &ForgetOptions,
    control: &Control,
) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    // The names come from the store, so only those that the folder really has are followed.
    for listed in record_files::list(project)?.iter().filter(|listed| selected.record_files.contains(&listed.name)) {
        let path = project.record_path(&listed.name)?;
        if !options.dry_run {
            fs::remove_file(&path).at(&path)?;
        }
        paths.push(path.display().to_string());
    }
    if !options.dry_run {
        discard_decision_index(&options.user, control)?;
    }
    Ok(paths)
}

/// Deletes the user's index of decisions, which the next question builds anew.
fn discard_decision_index(user: &User, control: &Control) -> Result<()> {
    let Some(state) = user.state.as_ref().filter(|state| state.join(DECISION_INDEX).exists()) else { return Ok(()) };
    let _lock = Staging::acquire(&state.join(PROJECTS), control)?;
    let parts = store::own_files(&state.join(DECISION_INDEX));
    parts.iter().try_for_each(|part| files::if_present(fs::remove_file(part)).at(part).map(drop))
}
