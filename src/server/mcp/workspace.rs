//! The store and the project that an MCP server is for, and the calls that only MCP has.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use serde::Serialize;

use super::arguments::{Cited, Progress, Question, WhichTask};
use crate::handoffs::{Claims, ShowReport, current_sessions};
use crate::io::folder_of;
use crate::memories::Paging;
use crate::memories::add::AddReport;
use crate::projects::{AskFilter, Current, Passage, SaveOptions, SaveReport};
use crate::records::{Entity, RecordFilter, RecordList, Records};
use crate::server::access::Access;
use crate::server::refusal::{Answer, Refusal};
use crate::server::reply::{Entities, Page, Passages, Searched};
use crate::server::service::{AGENT_PAGE, page_size};
use crate::server::{AddRequest, Location, PageRequest, Service, ServiceOptions};
use crate::workspace::Project;
use crate::{Control, Finding, Findings, Reason, Result, projects};

/// Offers a store, its typed records and a project's history as tools.
#[derive(Clone)]
pub struct McpServer {
    /// The folder that the agent works in. That of a client over HTTP is not known.
    folder: Option<PathBuf>,
    pub(super) options: Arc<ServiceOptions>,
    service: Arc<Mutex<Option<Service>>>,
    /// Each call holds it for reading.
    calls: Arc<RwLock<()>>,
    /// Those of the caller and the call that this copy is for.
    pub(super) access: Arc<Access>,
    pub(super) control: Control,
}

#[derive(Serialize)]
pub(crate) struct EntityList {
    #[serde(flatten)]
    entities: Page<Entities<Entity>>,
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
        let access = options.access()?.into();
        let service = location.map(|location| Service::open(location, options.clone(), control)).transpose()?;
        let (folder, options, service) = (Some(folder.to_owned()), options.into(), Arc::new(Mutex::new(service)));
        Ok(Self { folder, options, service, calls: Arc::default(), access, control: Control::default() })
    }

    /// The tools of a store that is served over HTTP.
    pub(crate) fn over_http(service: &Service) -> Self {
        let (options, access) = (service.options.clone(), service.access.clone());
        let service = Arc::new(Mutex::new(Some(service.clone())));
        Self { folder: None, options, service, calls: Arc::default(), access, control: Control::default() }
    }

    pub(crate) fn for_caller(&self, access: &Arc<Access>, control: &Control) -> Self {
        Self { access: access.clone(), control: control.clone(), ..self.clone() }
    }

    /// What loading a mount's swap file found.
    pub fn warnings(&self) -> Findings {
        self.service.lock().as_ref().map(|service| service.warnings().clone()).unwrap_or_default()
    }

    pub(crate) fn service(&self) -> Result<Service> {
        let mut service = self.service.lock();
        let open = match &mut *service {
            Some(open) => open,
            none => {
                let location = Location::of_project(self.folder()?, &self.options)?;
                none.insert(Service::open(&location, ServiceOptions::clone(&self.options), &Control::default())?)
            }
        };
        Ok(open.for_caller(&self.access, &self.control))
    }

    fn folder(&self) -> Result<&Path> {
        self.folder.as_deref().ok_or_else(|| Finding::new(Reason::NoProject, "the served store is no project's").into())
    }

    /// The project whose store is served, else the one that the agent works in.
    fn project(&self) -> Result<Project> {
        self.service()?.project().map_or_else(|| self.options.project(self.folder()?), Ok)
    }

    pub(crate) fn on_records<T>(&self, call: impl FnOnce(&Records, &Control) -> Result<T>) -> Answer<T> {
        let service = self.service()?;
        let records = match service.project() {
            Some(project) => project.records()?,
            None => {
                Records::at(service.db(), self.folder().unwrap_or(folder_of(service.db())), self.options.user.clone())?
            }
        };
        Ok(call(&records, &self.control)?)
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
        let (limit, control) = (top_k.map_or(5, |most| most.get().into()), self.control.clone());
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
        Ok(self.project()?.brief(task.as_deref(), &self.control)?)
    }

    pub(crate) fn show(&self, Cited { source, task, context }: Cited) -> Answer<ShowReport> {
        Ok(self.project()?.show(&source, task.as_deref(), context.unwrap_or(3).into(), &self.control)?)
    }

    pub(crate) fn save(&self, Progress { goal, next, notes, task, session }: Progress) -> Answer<SaveReport> {
        let (claims, current) = (Claims { goal, next, notes }, session.into_iter().chain(current_sessions()).collect());
        Ok(self.project()?.save(&SaveOptions { task, claims, current, ..SaveOptions::default() }, &self.control)?)
    }

    pub(crate) fn records(&self, mut filter: RecordFilter) -> Answer<RecordList> {
        filter.limit = Some(page_size(filter.limit.map(|limit| limit.try_into().unwrap_or(i64::MAX)), AGENT_PAGE)?);
        self.on_records(|records, control| records.list(&filter, control))
    }

    pub(crate) fn entities(&self, PageRequest { limit, cursor }: PageRequest) -> Answer<EntityList> {
        let paging = Paging { limit: Some(page_size(limit, AGENT_PAGE)? as u64), cursor };
        let (mut entities, warnings) = self.on_records(Records::entities)?;
        let next_cursor = paging.cut(&mut entities, |entity| &entity.id)?;
        Ok(EntityList { entities: Page { items: entities.into(), next_cursor }, warnings })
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
