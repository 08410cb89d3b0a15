//! `init` and `withdraw`: giving consent, and taking it back.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::At;
use crate::handoff::git;
use crate::project::vault::CAPTURED;
use crate::project::{LOCAL, Project};
use crate::{Consent, Control, Error, Finding, Reason, Result, User};

/// A project that may now be captured.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InitReport {
    /// The project's folder.
    #[serde(serialize_with = "crate::ops::lossy")]
    pub project: PathBuf,
    /// Its store.
    #[serde(serialize_with = "crate::ops::lossy")]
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

impl Project {
    /// Records the user's consent for the project around `folder`: its repository, else the folder
    /// itself. Running it again keeps all that was stored.
    pub fn init(folder: impl AsRef<Path>, statement: &str, user: User, control: &Control) -> Result<InitReport> {
        if statement.trim().is_empty() {
            return Err(Finding::new(Reason::ConsentRequired, "the statement of consent is blank").into());
        }
        let (folder, home) = (folder.as_ref(), std::env::home_dir().and_then(|home| fs::canonicalize(home).ok()));
        let mut project = Project::around(folder, user)?;
        // A repository of dotfiles is not what a folder below it belongs to.
        if home.as_ref() == Some(&project.root) {
            project.root = fs::canonicalize(folder).at(folder)?;
        }
        if home.as_ref() == Some(&project.root) {
            let message = "this is your home folder, and would cover every session outside a repository";
            return Err(Error::refuse(Reason::NoProject, &project.root, message));
        }
        project.refuse_tracked_files()?;
        let db = project.store()?;
        let _lock = project.lock(control)?;
        if !db.exists() {
            crate::ops::hydrate::load_records(&db, Vec::new(), crate::OnConflict::Stop, control)?;
        }
        Ok(InitReport { consent: project.record_consent(statement, control)?, project: project.root, db })
    }

    /// Revisions that came with a repository would be handed to an agent as the user's own.
    pub(super) fn refuse_tracked_files(&self) -> Result<()> {
        let local = self.local("")?;
        match local.exists() && git::tracks_local(&self.root) {
            true => Err(Error::refuse(Reason::TrackedPrivateFiles, &local, format!("git tracks files in {LOCAL}"))),
            false => Ok(()),
        }
    }

    /// Ends all capturing. With `delete`, also removes everything that was captured. The project's
    /// store holds only what the user put there, and stays.
    pub fn withdraw(&self, delete: bool, control: &Control) -> Result<WithdrawReport> {
        let staging = self.lock(control)?;
        let (withdrawn, captured) = (self.remove_consent()?, self.local(CAPTURED)?);
        let deleted = delete && captured.exists();
        if deleted {
            let aside = staging.scratch(CAPTURED);
            fs::rename(&captured, &aside).and_then(|()| fs::remove_dir_all(&aside)).at(&captured)?;
        }
        Ok(WithdrawReport { withdrawn, deleted, kept: captured.exists() })
    }
}
