//! `init` and `withdraw`: giving consent, and taking it back.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::capture::{folder, reredact};
use super::consent::{self, Consent};
use crate::error::At;
use crate::workspace::{CAPTURED, FOLDER, LOCAL, Project, User, git, scopes};
use crate::{Control, Error, Finding, Reason, Result, platform};

/// A project that may now be captured.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InitReport {
    /// The project's folder.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub project: PathBuf,
    /// Its store.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub db: PathBuf,
    /// What was recorded.
    pub consent: Consent,
}

/// What withdrawing did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WithdrawReport {
    /// Whether there was consent to withdraw.
    pub withdrawn: bool,
    /// Whether captures were deleted.
    pub deleted: bool,
    /// Whether captures are still on disk.
    pub kept: bool,
}

fn home() -> Option<PathBuf> {
    platform::real_path(std::env::home_dir()?).ok()
}

pub(super) fn scopes(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let root = Project::around(folder.as_ref(), User::default())?.root;
    let is_home = home().is_some_and(|home| home == root);
    let is_open = !is_home && !root.join(FOLDER).exists() && root.join(".git").exists();
    let held = if is_open { scopes::projects_in(&root, 2) } else { Vec::new() };
    Ok(if held.len() < 2 { Vec::new() } else { [vec![root], held].concat() })
}

pub(super) fn init(mut project: Project, folder: &Path, statement: &str, control: &Control) -> Result<InitReport> {
    if statement.trim().is_empty() {
        return Err(Finding::new(Reason::ConsentRequired, "the statement of consent is blank").into());
    }
    let home = home();
    // A repository of dotfiles is not what a folder below it belongs to.
    if home.as_ref() == Some(&project.root) {
        project.root = platform::real_path(folder).at(folder)?;
    }
    if home.as_ref() == Some(&project.root) {
        let message = "this is your home folder, and would cover every session outside a repository";
        return Err(Error::refuse(Reason::NoProject, &project.root, message));
    }
    refuse_tracked_files(&project)?;
    reredact::try_run(&project, control);
    let db = project.store()?;
    let _lock = folder::lock(&project, control)?;
    if !db.exists() {
        crate::store::load::load_records(&db, Vec::new(), crate::store::OnConflict::Stop, control)?;
    }
    Ok(InitReport { consent: consent::record(&project, statement, control)?, project: project.root, db })
}

/// Revisions that came with a repository would be handed to an agent as the user's own.
pub(super) fn refuse_tracked_files(project: &Project) -> Result<()> {
    let local = project.local("")?;
    if local.exists() && git::tracks_local(&project.root) {
        Err(Error::refuse(Reason::TrackedPrivateFiles, &local, format!("git tracks files in {LOCAL}")))
    } else {
        Ok(())
    }
}

pub(super) fn withdraw(project: &Project, delete: bool, control: &Control) -> Result<WithdrawReport> {
    let staging = folder::lock(project, control)?;
    let (withdrawn, captured) = (consent::remove(project)?, project.local(CAPTURED)?);
    let deleted = delete && captured.exists();
    if deleted {
        let aside = staging.scratch(CAPTURED);
        platform::rename(&captured, &aside).and_then(|()| fs::remove_dir_all(&aside)).at(&captured)?;
    }
    Ok(WithdrawReport { withdrawn, deleted, kept: captured.exists() })
}
