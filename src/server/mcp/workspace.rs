//! The store and the project that an MCP server is for, and the calls that only MCP has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use serde::Serialize;

use super::arguments::{Cited, Progress, Question, WhichTask};
use crate::handoffs::{Claims, ShowReport, current_sessions};
use crate::memories::add::AddReport;
use crate::projects::{AskFilter, Current, Passage, SaveOptions, SaveReport};
use crate::records::{Entity, Records};
use crate::server::refusal::{Answer, Refusal};
use crate::server::reply::{Entities, Passages, Searched};
use crate::server::{AddRequest, Location, Service, ServiceOptions};
use crate::workspace::Project;
use crate::{Control, Findings, Result, projects};

/// Offers a store, its typed records and a project's history as tools.
pub struct McpServer {
    /// The folder that the agent works in.
    folder: PathBuf,
    options: ServiceOptions,
    service: Mutex<Option<Arc<Service>>>,
    /// Each call holds it for reading.
    calls: RwLock<()>,
}

#[derive(Serialize)]
pub(crate) struct EntityList {
    #[serde(flatten)]
    entities: Entities<Entity>,
    warnings: Findings,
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

    pub(crate) fn service(&self) -> Result<Arc<Service>> {
        let mut service = self.service.lock();
        if let Some(open) = &*service {
            return Ok(open.clone());
        }
        let open = Service::open(
            &Location::of_project(&self.folder, &self.options)?,
            self.options.clone(),
            &Control::default(),
        )?;
        Ok(service.insert(Arc::new(open)).clone())
    }

    /// The project whose store is served, else the one that the agent works in.
    fn project(&self) -> Result<Project> {
        self.service()?.project().map_or_else(|| self.options.project(&self.folder), Ok)
    }

    pub(crate) fn on_records<T>(&self, call: impl FnOnce(&Records, &Control) -> Result<T>) -> Answer<T> {
        let service = self.service()?;
        let records = match service.project() {
            Some(project) => project.records()?,
            None => Records::at(service.db(), &self.folder, self.options.user.clone())?,
        };
        Ok(call(&records, &Control::default())?)
    }

    pub(crate) fn add(&self, mut request: AddRequest) -> Answer<AddReport> {
        if request.fact.as_ref().is_some_and(|fact| fact.trim().is_empty()) {
            return Err(Refusal::invalid("value_error", &["body", "fact"], "the text is empty"));
        }
        request.source.get_or_insert_with(|| "mcp".into());
        self.service()?.add(request)
    }

    pub(crate) fn ask(&self, question: Question) -> Answer<Searched<Passages<Passage>>> {
        let Question { question, thread: name, since, until, agent, file, kind, top_k } = question;
        let (limit, control) = (top_k.map_or(5, |most| most.get().into()), Control::default());
        let (service, filter) = (self.service()?, AskFilter { name, since, until, agent, file, kind });
        let report = match service.project() {
            None if filter.name.is_none() && !filter.narrows() => {
                projects::ask::ask_store(service.db(), &question, limit, &control)?
            }
            _ => self.project()?.ask_with(&question, &filter, limit, &control)?,
        };
        Ok(Searched::new(report.passages, &report.warnings))
    }

    pub(crate) fn brief(&self, WhichTask { task }: WhichTask) -> Answer<Current> {
        Ok(self.project()?.brief(task.as_deref(), &Control::default())?)
    }

    pub(crate) fn show(&self, Cited { source, task, context }: Cited) -> Answer<ShowReport> {
        Ok(self.project()?.show(&source, task.as_deref(), context.unwrap_or(3).into(), &Control::default())?)
    }

    pub(crate) fn save(&self, Progress { goal, next, notes, task, session }: Progress) -> Answer<SaveReport> {
        let (claims, current) = (Claims { goal, next, notes }, session.into_iter().chain(current_sessions()).collect());
        Ok(self
            .project()?
            .save(&SaveOptions { task, claims, current, ..SaveOptions::default() }, &Control::default())?)
    }

    pub(crate) fn entities(&self) -> Answer<EntityList> {
        let (entities, warnings) = self.on_records(Records::entities)?;
        Ok(EntityList { entities: entities.into(), warnings })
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
