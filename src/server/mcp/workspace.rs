//! The store and the project that an MCP server is for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::records::Records;
use crate::server::{Location, Service, ServiceOptions};
use crate::workspace::Project;
use crate::{Control, Findings, Result};

/// Offers a store, its typed records and a project's history as tools.
pub struct McpServer {
    /// The folder that the agent works in.
    folder: PathBuf,
    options: ServiceOptions,
    service: Mutex<Option<Arc<Service>>>,
    /// Each call holds it for reading.
    calls: RwLock<()>,
}

impl McpServer {
    /// A server for the store at `location`, or else for the project around `folder`.
    ///
    /// That project is looked for at each call until there is one. So an agent can start the server in every folder,
    /// and nothing is created in those that are no project.
    pub fn open(
        location: Option<&Location>,
        folder: &Path,
        options: ServiceOptions,
        control: &Control,
    ) -> Result<Self> {
        let service = location.map(|location| Service::open(location, options.clone(), control)).transpose()?;
        Ok(Self {
            folder: folder.to_owned(),
            options,
            service: Mutex::new(service.map(Arc::new)),
            calls: RwLock::new(()),
        })
    }

    /// What loading a mount's swap file found.
    pub fn warnings(&self) -> Findings {
        self.service.lock().as_ref().map(|service| service.warnings().clone()).unwrap_or_default()
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.options.read_only
    }

    pub(super) fn service(&self) -> Result<Arc<Service>> {
        let mut service = self.service.lock();
        if let Some(open) = &*service {
            return Ok(open.clone());
        }
        let db = Project::locate(&self.folder, self.options.user.clone())?.records()?.db().to_owned();
        let open = Service::open(&Location::Db(db), self.options.clone(), &Control::default())?;
        Ok(service.insert(Arc::new(open)).clone())
    }

    /// The project whose store is served, else the one that the agent works in.
    pub(super) fn project(&self) -> Result<Project> {
        let project =
            self.service()?.project().map_or_else(|| Project::locate(&self.folder, self.options.user.clone()), Ok);
        Ok(Project { is_read_only: self.options.read_only, ..project? })
    }

    pub(super) fn records(&self) -> Result<Records> {
        let service = self.service()?;
        match service.project() {
            Some(project) => project.records(),
            None => Records::at(service.db(), &self.folder, self.options.user.clone()),
        }
    }

    pub(super) fn begin_call(&self) -> RwLockReadGuard<'_, ()> {
        self.calls.read()
    }

    /// Waits for the calls that have begun, and closes the store.
    pub(super) fn finish(&self) {
        let _idle = self.calls.write();
        *self.service.lock() = None;
    }
}
