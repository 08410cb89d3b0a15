//! The commands that are one call each.

use std::path::PathBuf;

use clap::Args;
use hotmem::migration::{self, ExportFormat, ExportOptions, ImportOptions, Prune, System};
use hotmem::projects::User;
use hotmem::repository::{self, CheckOptions, CreateOptions, ListOptions, PruneOptions, RestoreOptions};
use hotmem::sharing::{self, LogOptions, ResolveOptions, SyncOptions};
use hotmem::sync::DiffOptions;
use hotmem::{HydrateOptions, InspectOptions, SnapshotOptions, VerifyOptions, check_local_path};
use pyo3::prelude::*;

use crate::call::{Object, report, run, usage};
use crate::keywords::{Keywords, READS, READS_AND_WRITES, WRITES, parse};

/// A path that must not be a URL, which would be taken for a folder's name.
pub(crate) struct Local(pub(crate) PathBuf);

impl FromPyObject<'_, '_> for Local {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let path: PathBuf = value.extract()?;
        check_local_path(&path).map_err(|error| crate::call::exception(value.py(), error))?;
        Ok(Self(path))
    }
}

#[pyfunction(signature = (db, file, **given))]
pub(crate) fn snapshot<'py>(py: Python<'py>, db: Local, file: PathBuf, given: Option<Keywords<'py>>) -> Object<'py> {
    let (options, keys) = parse(py, given, WRITES)?;
    let options = SnapshotOptions { seal: keys.seal_of_output(), ..options };
    report(py, "SnapshotReport", &run(py, |control| hotmem::snapshot(db.0, file, &options, control))?)
}

#[pyfunction(signature = (path, **given))]
pub(crate) fn verify<'py>(py: Python<'py>, path: PathBuf, given: Option<Keywords<'py>>) -> Object<'py> {
    let (options, keys) = parse(py, given, READS)?;
    let options = VerifyOptions { trust: keys.trust(), ..options };
    report(py, "VerifyReport", &run(py, |control| hotmem::verify(path, &options, control))?)
}

#[pyfunction(signature = (file, db, **given))]
pub(crate) fn hydrate<'py>(py: Python<'py>, file: PathBuf, db: Local, given: Option<Keywords<'py>>) -> Object<'py> {
    let (options, keys) = parse(py, given, READS)?;
    let options = HydrateOptions { trust: keys.trust(), ..options };
    report(py, "HydrateReport", &run(py, |control| hotmem::hydrate(file, db.0, &options, control))?)
}

#[pyfunction(signature = (path, *, html = None, **given))]
pub(crate) fn inspect<'py>(
    py: Python<'py>,
    path: PathBuf,
    html: Option<Local>,
    given: Option<Keywords<'py>>,
) -> Object<'py> {
    let (options, keys) = parse(py, given, READS)?;
    let options = InspectOptions { trust: keys.trust(), ..options };
    let inspected = run(py, |control| match html {
        Some(page) => hotmem::pages::inspect(path, page.0, &options, control),
        None => hotmem::inspect(path, &options, control),
    });
    report(py, "InspectReport", &inspected?)
}

#[derive(Args)]
struct DiffFlags {
    #[arg(long)]
    namespace: Vec<String>,
    #[arg(long)]
    limit: Option<usize>,
}

#[pyfunction(signature = (a, b, **given))]
pub(crate) fn diff<'py>(py: Python<'py>, a: PathBuf, b: PathBuf, given: Option<Keywords<'py>>) -> Object<'py> {
    let (DiffFlags { namespace, limit }, keys) = parse(py, given, READS)?;
    let options = DiffOptions { namespaces: namespace, limit, trust: keys.trust() };
    report(py, "DiffReport", &run(py, |control| hotmem::sync::diff(a, b, &options, control))?)
}

fn unknown(py: Python<'_>, name: &str, known: impl Iterator<Item = &'static str>) -> PyErr {
    usage(py, format!("{name:?} is none of {}", Vec::from_iter(known).join(", ")))
}

#[pyfunction(signature = (system, source, target, *, prune = false, prune_all = false, **given))]
pub(crate) fn import_from<'py>(
    py: Python<'py>,
    system: &str,
    source: Local,
    target: Option<Local>,
    prune: bool,
    prune_all: bool,
    given: Option<Keywords<'py>>,
) -> Object<'py> {
    let system = System::named(system).ok_or_else(|| unknown(py, system, System::ALL.iter().map(|it| it.name())))?;
    let prune = match (prune, prune_all) {
        (_, true) => Prune::All,
        (true, _) => Prune::Gone,
        _ => Prune::No,
    };
    let options = ImportOptions { target: target.map(|db| db.0), prune, ..parse(py, given, &[])?.0 };
    report(py, "ImportReport", &run(py, |control| migration::import(system, source.0, &options, control))?)
}

#[pyfunction(signature = (format, db, out, **given))]
pub(crate) fn export_to<'py>(
    py: Python<'py>,
    format: &str,
    db: Local,
    out: Local,
    given: Option<Keywords<'py>>,
) -> Object<'py> {
    let known = ExportFormat::ALL.iter().map(|it| it.name());
    let format = ExportFormat::named(format).ok_or_else(|| unknown(py, format, known))?;
    let options: ExportOptions = parse(py, given, &[])?.0;
    report(py, "ExportReport", &run(py, |control| migration::export(format, db.0, out.0, &options, control))?)
}

#[pyfunction(signature = (db, repo, **given))]
pub(crate) fn backup_create<'py>(
    py: Python<'py>,
    db: Local,
    repo: PathBuf,
    given: Option<Keywords<'py>>,
) -> Object<'py> {
    let (options, keys) = parse(py, given, WRITES)?;
    let options = CreateOptions { seal: keys.seal_of_output(), state: User::from_env().state, ..options };
    report(py, "BackupCreateReport", &run(py, |control| repository::create(db.0, repo, &options, control))?)
}

#[pyfunction(signature = (repo, **given))]
pub(crate) fn backup_list<'py>(py: Python<'py>, repo: PathBuf, given: Option<Keywords<'py>>) -> Object<'py> {
    let (options, keys) = parse(py, given, READS)?;
    let options = ListOptions { trust: keys.trust(), state: User::from_env().state, ..options };
    report(py, "BackupListReport", &run(py, |control| repository::list(repo, &options, control))?)
}

#[pyfunction(signature = (repo, db, **given))]
pub(crate) fn backup_restore<'py>(
    py: Python<'py>,
    repo: PathBuf,
    db: Local,
    given: Option<Keywords<'py>>,
) -> Object<'py> {
    let (options, keys) = parse(py, given, READS_AND_WRITES)?;
    let options = RestoreOptions { seal: keys.seal(), trust: keys.trust(), state: User::from_env().state, ..options };
    report(py, "BackupRestoreReport", &run(py, |control| repository::restore(repo, db.0, &options, control))?)
}

#[pyfunction(signature = (repo, **given))]
pub(crate) fn backup_check<'py>(py: Python<'py>, repo: PathBuf, given: Option<Keywords<'py>>) -> Object<'py> {
    let (options, keys) = parse(py, given, READS)?;
    let options = CheckOptions { trust: keys.trust(), state: User::from_env().state, ..options };
    report(py, "BackupCheckReport", &run(py, |control| repository::check(repo, &options, control))?)
}

#[pyfunction(signature = (repo, **given))]
pub(crate) fn backup_prune<'py>(py: Python<'py>, repo: PathBuf, given: Option<Keywords<'py>>) -> Object<'py> {
    let (options, keys) = parse(py, given, READS_AND_WRITES)?;
    let options = PruneOptions { seal: keys.seal(), trust: keys.trust(), state: User::from_env().state, ..options };
    report(py, "BackupPruneReport", &run(py, |control| repository::prune(repo, &options, control))?)
}

#[pyfunction(signature = (db, repo = None, **given))]
pub(crate) fn sync<'py>(
    py: Python<'py>,
    db: Local,
    repo: Option<PathBuf>,
    given: Option<Keywords<'py>>,
) -> Object<'py> {
    let (options, keys) = parse(py, given, READS_AND_WRITES)?;
    let options = SyncOptions { repo, seal: keys.seal(), trust: keys.trust(), ..options };
    report(py, "SyncReport", &run(py, |control| sharing::sync(db.0, &options, control))?)
}

#[pyfunction]
pub(crate) fn sync_status(py: Python<'_>, db: Local) -> Object<'_> {
    report(py, "SyncStatus", &run(py, |control| sharing::status(db.0, control))?)
}

#[pyfunction(signature = (db, **given))]
pub(crate) fn sync_log<'py>(py: Python<'py>, db: Local, given: Option<Keywords<'py>>) -> Object<'py> {
    let options: LogOptions = parse(py, given, &[])?.0;
    report(py, "SyncLogEntry", &run(py, |control| sharing::log(db.0, &options, control))?)
}

#[pyfunction]
pub(crate) fn sync_conflicts(py: Python<'_>, db: Local) -> Object<'_> {
    report(py, "Conflict", &run(py, |control| sharing::conflicts(db.0, control))?)
}

#[pyfunction(signature = (db, id, **given))]
pub(crate) fn sync_resolve<'py>(py: Python<'py>, db: Local, id: &str, given: Option<Keywords<'py>>) -> Object<'py> {
    let options: ResolveOptions = parse(py, given, &[])?.0;
    report(py, "Conflict", &run(py, |control| sharing::resolve(db.0, id, &options, control))?)
}
