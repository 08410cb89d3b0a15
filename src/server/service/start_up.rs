//! What a server writes before its first call. Under another program's write lock, that waits and the calls do not.

use std::path::PathBuf;

use super::mount::mount;
use crate::store::load::create_store;
use crate::workspace::Project;
use crate::{Control, Findings, Result};

pub(super) struct StartUp {
    pub(super) db: PathBuf,
    /// The folder, if the store is a mount's.
    pub(super) mounted: Option<PathBuf>,
    /// The project whose own store it is.
    pub(super) project: Option<Project>,
}

impl StartUp {
    /// Returns what loading a mount's swap file found.
    pub(super) fn run(&self, control: &Control) -> Result<Findings> {
        let warnings = self.mounted.as_ref().map(|folder| mount(folder, control)).transpose()?;
        self.project.as_ref().map(Project::store).transpose()?;
        create_store(&self.db, control)?;
        Ok(warnings.unwrap_or_default())
    }
}
