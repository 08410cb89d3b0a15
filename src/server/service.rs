//! The calls that every transport offers, on one open store.

mod adding;
mod bounds;
mod committer;
mod handoff;
mod hermes;
mod lifecycle;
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
use self::mount::MOUNTED_STORE;
pub(super) use self::reading::MemoryContent;
use self::start_up::StartUp;
use super::refusal::{Answer, Refusal};
use super::reply::{Hits, Memories};
use super::{ListRequest, SearchRequest, Status};
use crate::backup::hydrate::SWAP;
use crate::format::Confinement;
use crate::format::record::embedding::{HASH_DIM, HASH_MODEL};
use crate::io::files::check_local_path;
use crate::io::{folder_of, publish};
use crate::models::Model;
use crate::search::searcher::Searcher;
use crate::store::Memory;
use crate::store::{Reranker, Selection, Store, confinement};
use crate::workspace::{Project, User};
use crate::{At, Control, Finding, Findings, Reason, Result, store};

/// How many items one page of a listing has.
const LARGEST_PAGE: u32 = 1000;
const DEFAULT_PAGE: u32 = 100;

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
}

impl ServiceOptions {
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
pub struct Service {
    /// The real path of the store.
    db: PathBuf,
    /// What a snapshot or a restore without a path means.
    swap: PathBuf,
    options: ServiceOptions,
    confinement: Confinement,
    searcher: Arc<Searcher>,
    /// Never cancelled: a call that has begun is finished.
    control: Control,
    /// `None` if the service is read-only.
    committer: Option<Committer>,
    started: Instant,
    warnings: Findings,
}

impl Service {
    /// Opens the store, which is created for its owner alone if need be. `control` is for this step only.
    pub fn open(location: &Location, options: ServiceOptions, control: &Control) -> Result<Self> {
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
            committer = Some(Committer::start(&db, searcher.clone(), deferred)?);
        }
        let confinement = match project {
            // A fresh clone, which is served from its record files alone.
            Some(project) if !folder_of(&db).exists() => {
                Confinement::new(project.root(), &options.allow_paths)?.without_base()
            }
            Some(_) => confinement(&db, &options.allow_paths)?,
            None => Store::open(&db, control).and_then(|_| confinement(&db, &options.allow_paths))?,
        };
        let control = Control::default();
        Ok(Self { db, swap, options, confinement, searcher, control, committer, started: Instant::now(), warnings })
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
            memory_count: self.read(|store| store.memory_count())?.unsigned_abs(),
            db_path: self.db.display().to_string(),
            uptime_s: (self.started.elapsed().as_secs_f64() * 10.0).round() / 10.0,
            embedding: json!({"model": model.as_deref().unwrap_or(HASH_MODEL), "dim": dimensions.unwrap_or(0)}),
        })
    }

    /// The best memories for a query, in the shape of chat messages.
    pub(crate) fn search(&self, request: SearchRequest) -> Answer<Hits> {
        let top_k = request.top_k.unwrap_or(5);
        if !(1..=100).contains(&top_k) {
            return Err(Refusal::invalid("value_error", &["body", "top_k"], "must lie between 1 and 100"));
        }
        let selection = Selection {
            namespaces: request.namespace,
            identifier: request.identifier,
            tags: request.tag,
            kinds: request.kind,
            limit: Some(top_k),
            max_chars: request.max_chars.map(|budget| budget.try_into().unwrap_or(0)),
            reranker: self.options.reranker,
            ..Selection::default()
        };
        let hits = self.with_current_store(|db| {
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
        Ok(hits.into())
    }

    /// The newest `memories`, expired and archived ones included.
    pub(crate) fn list(&self, request: ListRequest) -> Answer<Memories<Memory>> {
        let limit = page_size(request.limit.map(|limit| limit.try_into().unwrap_or(i64::MAX)))?;
        let selection = Selection {
            namespaces: request.namespace,
            identifier: request.identifier,
            limit: Some(limit.into()),
            ..Selection::default()
        };
        Ok(self.read(|store| store.list(&selection))?.into())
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
        self.committer.as_ref().ok_or_else(Refusal::read_only)
    }
}

fn page_size(limit: Option<i64>) -> Answer<u32> {
    let size = limit.map_or(Ok(DEFAULT_PAGE), u32::try_from).ok().filter(|size| (1..=LARGEST_PAGE).contains(size));
    size.ok_or_else(|| bad_request(format!("limit must be between 1 and {LARGEST_PAGE}")))
}

fn is_descending(order: Option<&str>) -> Answer<bool> {
    match order {
        None | Some("asc") => Ok(false),
        Some("desc") => Ok(true),
        Some(_) => Err(bad_request("order must be 'asc' or 'desc'")),
    }
}

fn bad_request(message: impl Into<String>) -> Refusal {
    Refusal::new(400, Reason::Usage.code(), message)
}
