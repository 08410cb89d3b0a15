//! The calls that every transport offers, on one open store.

mod adding;
mod bounds;
mod committer;
mod editing;
mod erasing;
mod handoff;
mod hermes;
mod lifecycle;
mod listing;
mod mount;
mod reading;
mod start_up;
mod transfer;
mod writing;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use self::committer::Committer;
pub(super) use self::listing::{AGENT_PAGE, page_size};
use self::mount::MOUNTED_STORE;
pub(super) use self::reading::MemoryContent;
use self::start_up::StartUp;
use super::access::{Access, check_namespace};
use super::refusal::{Answer, Refusal};
use super::reply::Hits;
use super::{Detail, SearchRequest, Status, ToolSet};
use crate::backup::hydrate::SWAP;
use crate::format::Confinement;
use crate::format::record::embedding::{HASH_DIM, HASH_MODEL};
use crate::io::files::check_local_path;
use crate::io::{folder_of, publish};
use crate::memories::forget::sweep::Pending;
use crate::models::Model;
use crate::search::searcher::Searcher;
use crate::store::{Reranker, Selection, Store, confinement};
use crate::workspace::{Project, User};
use crate::{At, Control, Error, Finding, Findings, Reason, Result, store};

/// The store that a [`Service`] is for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Location {
    /// This file.
    Db(PathBuf),
    /// `hotmem.sqlite` in this folder. A `swap.jsonl` beside it is loaded at the start.
    Mount(PathBuf),
}

impl Location {
    /// The store of the project that `folder` lies in. With `options.read_only`, finding it writes nothing.
    pub fn of_project(folder: &Path, options: &ServiceOptions) -> Result<Self> {
        Ok(Self::Db(options.project(folder)?.records()?.db().to_owned()))
    }
}

/// Options of [`Service::open`].
#[derive(Clone, Debug, Default)]
pub struct ServiceOptions {
    /// Folders besides the store's own in which a request may name a path.
    pub allow_paths: Vec<PathBuf>,
    /// Refuse every call that writes, and create nothing.
    pub read_only: bool,
    /// Whose records of consent count.
    pub user: User,
    /// An [installed](crate::memories::install_model) model that the store is given at the start, unless it is read-only.
    pub model: Option<String>,
    /// The second stage of every search.
    pub reranker: Reranker,
    /// Bind every caller to these namespaces. If there is none, the whole store is served.
    pub namespaces: Vec<String>,
    /// The MCP tools to offer, or all if there is none. A bound caller only ever has [`ToolSet::Memory`].
    pub tools: Vec<ToolSet>,
}

impl ServiceOptions {
    /// What a caller may do at most.
    pub(super) fn access(&self) -> Result<Access> {
        self.namespaces.iter().try_for_each(|name| check_namespace(name)).map_err(Error::usage)?;
        if !self.namespaces.is_empty() && self.tools.iter().any(|&set| set != ToolSet::Memory) {
            return Err(Error::usage(
                "only the memory tools can be bound to a namespace; the others see the whole store",
            ));
        }
        let mut namespaces = self.namespaces.clone();
        namespaces.sort();
        namespaces.dedup();
        Ok(Access { name: None, namespaces, may_write: !self.read_only })
    }

    /// The project that `folder` lies in. Its old captures are redacted again, unless the service is read-only.
    pub(super) fn project(&self, folder: &Path) -> Result<Project> {
        if self.read_only {
            Ok(Project { is_read_only: true, ..Project::locate(folder, self.user.clone())? })
        } else {
            Project::find(folder, self.user.clone())
        }
    }
}

/// An open store, and the calls on it. They block, and any number of threads may make them.
#[derive(Clone)]
pub struct Service {
    /// The real path of the store.
    db: PathBuf,
    /// What a snapshot or a restore without a path means.
    swap: PathBuf,
    pub(super) options: Arc<ServiceOptions>,
    confinement: Arc<Confinement>,
    searcher: Arc<Searcher>,
    /// That of the caller whom this copy is for.
    pub(super) access: Arc<Access>,
    /// Cancelled only if that caller asks for it.
    control: Control,
    /// `None` if the service is read-only.
    committer: Option<Arc<Committer>>,
    started: Instant,
    warnings: Arc<Findings>,
}

impl Service {
    /// Opens the store, which is created for its owner alone if need be. `control` is for this step only.
    pub fn open(location: &Location, options: ServiceOptions, control: &Control) -> Result<Self> {
        let access = options.access()?.into();
        for folder in &options.allow_paths {
            check_local_path(folder).and_then(|()| fs::metadata(folder).at(folder))?;
        }
        let (db, swap, mounted) = match location {
            Location::Db(db) => (publish::resolve(db)?, PathBuf::from(SWAP), None),
            Location::Mount(folder) => {
                let folder = publish::resolve(folder)?;
                (publish::resolve(&folder.join(MOUNTED_STORE))?, folder.join(SWAP), Some(folder))
            }
        };
        let project = Project::of_store(&db, options.user.clone());
        let (searcher, mut warnings) = (Arc::new(Searcher::new(&db)), Findings::default());
        let mut committer = None;
        if !options.read_only {
            let (start_up, mut deferred) =
                (StartUp { db: db.clone(), mounted, project: project.clone(), model: options.model.clone() }, None);
            if store::is_locked(&db, control)? {
                let message = "another program holds the write lock, so writes and a mount's swap file wait for it";
                warnings.push(Finding::new(Reason::StoreBusy, message).in_file(&db));
                deferred = Some(start_up);
            } else {
                warnings = start_up.run(control)?;
            }
            committer = Some(Committer::start(&db, searcher.clone(), deferred)?.into());
        }
        let confinement = match project {
            // A fresh clone, which is served from its record files alone.
            Some(project) if !folder_of(&db).exists() => {
                Confinement::new(project.root(), &options.allow_paths)?.without_base()
            }
            Some(_) => confinement(&db, &options.allow_paths)?,
            None => Store::open(&db, control).and_then(|_| confinement(&db, &options.allow_paths))?,
        };
        let (options, confinement, warnings) = (options.into(), confinement.into(), warnings.into());
        let (control, started) = (Control::default(), Instant::now());
        Ok(Self { db, swap, options, confinement, searcher, access, control, committer, started, warnings })
    }

    /// The same store, as one caller has it for one call.
    pub(super) fn for_caller(&self, access: &Arc<Access>, control: &Control) -> Self {
        Self { access: access.clone(), control: control.clone(), ..self.clone() }
    }

    /// Puts the server's own files out of every request's reach.
    pub(super) fn without_files(self, real_paths: Vec<PathBuf>) -> Self {
        Self { confinement: Confinement::clone(&self.confinement).without(real_paths).into(), ..self }
    }

    /// The real path of the store.
    pub fn db(&self) -> &Path {
        &self.db
    }

    /// The project whose own store this is.
    pub(crate) fn project(&self) -> Option<Project> {
        let project = Project::of_store(&self.db, self.options.user.clone())?;
        Some(Project { is_read_only: self.options.read_only, ..project })
    }

    /// Fails if the service is read-only.
    pub(crate) fn check_writable(&self) -> Answer<()> {
        self.committer().map(drop)
    }

    /// What loading a mount's swap file found.
    pub fn warnings(&self) -> &Findings {
        &self.warnings
    }

    pub(crate) fn health(&self) -> Answer<Status> {
        let model = self.read(|store| store.model())?.map(|model| model.name);
        // Only a model that is on this machine knows its size.
        let dimensions = model.as_deref().map_or(Some(HASH_DIM), |name| Some(Model::open(name).ok()?.dimensions()));
        Ok(Status {
            status: "ok".into(),
            memory_count: self.read(|store| store.memory_count(&self.access.namespaces))?,
            db_path: if self.access.is_bound() { String::new() } else { self.db.display().to_string() },
            uptime_s: (self.started.elapsed().as_secs_f64() * 10.0).round() / 10.0,
            embedding: json!({"model": model.as_deref().unwrap_or(HASH_MODEL), "dim": dimensions.unwrap_or(0)}),
        })
    }

    /// The name, the help and the value of each metric of the store.
    pub(super) fn gauges(&self) -> Answer<[(&'static str, &'static str, u64); 4]> {
        let (count, pending) = self.read(|store| {
            Ok((store.memory_count(&self.access.namespaces)?, Pending::read(&store.connection).at(&self.db)?))
        })?;
        let size = store::own_files(&self.db).iter().flat_map(fs::metadata).map(|file| file.len()).sum();
        let stage = match pending {
            Pending::Nothing => 0,
            Pending::Rewrite => 1,
            Pending::Sweep(_) => 2,
        };
        Ok([
            ("memories", "Memories in the served namespaces.", count),
            ("store_bytes", "The size of the store's file and its log.", size),
            ("erasure_stage", "After a delete: 2 until it is swept, 1 until the file is rewritten, and then 0.", stage),
            ("uptime_seconds", "For how long the server has run.", self.started.elapsed().as_secs()),
        ])
    }

    /// The best memories for a query, in the shape of chat messages.
    pub(crate) fn search(&self, request: SearchRequest) -> Answer<Hits> {
        let top_k = request.top_k.unwrap_or(5);
        if !(1..=100).contains(&top_k) {
            return Err(Refusal::invalid("value_error", &["body", "top_k"], "must lie between 1 and 100"));
        }
        let selection = Selection {
            namespaces: self.access.narrow(request.namespace.clone())?,
            limit: Some(top_k),
            max_chars: request.max_chars.map(|budget| budget.try_into().unwrap_or(0)),
            reranker: self.options.reranker,
            with_details: !request.include.is_empty(),
            ..request.selection()?
        };
        let mut hits = self.with_current_store(|db| {
            let search_once = || crate::search::find::find(db, &request.query, &selection, &self.control);
            if db != self.db {
                return search_once();
            }
            match self.searcher.find(&request.query, &selection) {
                // A single search can do without the indexes.
                Err(error) if error.reason() == Reason::CorruptStore => search_once(),
                hits => hits,
            }
        })?;
        for hit in &mut hits.hits {
            hit.tags.take_if(|_| !request.include.contains(&Detail::Tags));
            hit.metadata.take_if(|_| !request.include.contains(&Detail::Metadata));
        }
        Ok(hits.into())
    }

    /// A project's store is the index of its record files, which a pull or an editor may have changed.
    fn with_current_store<T>(&self, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        match self.project() {
            Some(project) => project.records()?.with_current_store(&self.control, read),
            None => read(&self.db),
        }
    }

    /// Runs `read` on one consistent state of the store.
    fn read<T>(&self, read: impl FnMut(Store) -> Result<T>) -> Result<T> {
        self.with_current_store(|db| Store::reading(db, &self.control, read))
    }

    fn committer(&self) -> Answer<&Committer> {
        self.committer.as_deref().filter(|_| self.access.may_write).ok_or_else(Refusal::read_only)
    }
}

fn bad_request(message: impl Into<String>) -> Refusal {
    Refusal::new(400, Reason::Usage.code(), message)
}
