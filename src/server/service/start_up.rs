//! What a server writes before its first call. It is deferred while another program holds the write lock.

use std::path::PathBuf;

use super::mount::mount;
use crate::memories::embed_with_installed;
use crate::store::load::create_store;
use crate::workspace::Project;
use crate::{Control, Findings, Result};

pub(super) struct StartUp {
    pub(super) db: PathBuf,
    /// The folder, if the store is a mount's.
    pub(super) mounted: Option<PathBuf>,
    /// The project whose own store it is.
    pub(super) project: Option<Project>,
    /// The installed model that the store is to have.
    pub(super) model: Option<String>,
}

impl StartUp {
    /// Returns what loading a mount's swap file found.
    pub(super) fn run(&self, control: &Control) -> Result<Findings> {
        let warnings = match &self.mounted {
            Some(folder) => mount(folder, control)?,
            None => Findings::default(),
        };
        if let Some(project) = &self.project {
            project.store()?;
        }
        create_store(&self.db, control)?;
        if let Some(model) = &self.model {
            embed_with_installed(&self.db, model, control)?;
        }
        Ok(warnings)
    }
}
