//! The class `Store`.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::Args;
use hotmem::memories::{self, Edit, EmbedOptions, Expiry, ForgetOptions, ForgetSelection, Listing, Paging, Searcher};
use hotmem::projects::User;
use hotmem::records::Actor;
use hotmem::{Content, NewMemory, Selection};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{Object, exception, report, run, to_json};
use crate::keywords::{Keywords, parse};
use crate::verbs::Local;

#[pyclass(frozen, module = "hotmem_rs")]
pub(crate) struct Store {
    #[pyo3(get)]
    path: PathBuf,
    searcher: Searcher,
}

#[derive(Args)]
struct ForgetFlags {
    #[arg(long)]
    id: Vec<String>,
    /// A list, so that `None` is refused.
    #[arg(long)]
    identifier: Vec<String>,
    #[arg(long)]
    namespace: Vec<String>,
    #[arg(long)]
    dry_run: bool,
}

#[pymethods]
#[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
impl Store {
    #[new]
    fn new(path: Local) -> PyResult<Self> {
        // It stays the same store if the program changes its folder.
        let path = std::path::absolute(path.0)?;
        Ok(Self { searcher: Searcher::new(&path), path })
    }

    fn __fspath__(&self) -> &OsStr {
        self.path.as_os_str()
    }

    fn __getnewargs__(&self) -> (&OsStr,) {
        (self.path.as_os_str(),)
    }

    fn __repr__(&self) -> String {
        format!("Store({:?})", self.path)
    }

    #[pyo3(signature = (identifier, fact, *, namespace = "", summary = None, source = "python", importance = 0.5,
                        ttl_seconds = None, tags = Vec::new(), metadata = None))]
    fn add<'py>(
        &self,
        py: Python<'py>,
        identifier: String,
        fact: String,
        namespace: &str,
        summary: Option<String>,
        source: &str,
        importance: f64,
        ttl_seconds: Option<u64>,
        tags: Vec<String>,
        metadata: Option<Bound<'py, PyAny>>,
    ) -> Object<'py> {
        let mut memory = NewMemory::new(identifier, Content::Fact(fact));
        (memory.namespace, memory.summary, memory.source) = (namespace.into(), summary, source.into());
        (memory.importance, memory.ttl_seconds, memory.tags) = (importance, ttl_seconds, tags);
        memory.metadata = metadata.as_ref().map(to_json).transpose()?;
        report(py, "AddReport", &run(py, |control| hotmem::add(&self.path, &memory, control))?)
    }

    #[pyo3(signature = (query, *, top_k = 5, max_chars = None, **given))]
    fn search<'py>(
        &self,
        py: Python<'py>,
        query: &str,
        top_k: u64,
        max_chars: Option<u64>,
        given: Option<Keywords<'py>>,
    ) -> Object<'py> {
        let selection = Selection { limit: Some(top_k), max_chars, with_details: true, ..parse(py, given, &[])?.0 };
        // Starting a thread would take a good part of a search's time.
        let found = py.detach(|| self.searcher.find(query, &selection)).map_err(|error| exception(py, error))?;
        report(py, "SearchReport", &SearchReport { hits: found.hits, warnings: found.warnings })
    }

    #[pyo3(signature = (*, limit = None, cursor = None, **given))]
    fn list<'py>(
        &self,
        py: Python<'py>,
        limit: Option<u64>,
        cursor: Option<String>,
        given: Option<Keywords<'py>>,
    ) -> Object<'py> {
        let selection: Selection = parse(py, given, &[])?.0;
        let page = run(py, |control| {
            let mut listing = Listing::of(&self.path, &selection, &Paging { limit, cursor }, control)?;
            Ok(Page { memories: listing.by_ref().collect::<Result<_, _>>()?, next_cursor: listing.next_cursor() })
        });
        report(py, "Page", &page?)
    }

    #[pyo3(signature = (id, *, fact = None, summary = None, tags = None, metadata = None, importance = None,
                        ttl_seconds = None, expected_version = None))]
    fn edit<'py>(
        &self,
        py: Python<'py>,
        id: &str,
        fact: Option<String>,
        summary: Option<String>,
        tags: Option<Vec<String>>,
        metadata: Option<Bound<'py, PyAny>>,
        importance: Option<f64>,
        ttl_seconds: Option<f64>,
        expected_version: Option<u64>,
    ) -> Object<'py> {
        let mut edit = Edit::default();
        (edit.fact, edit.summary, edit.tags) = (fact, summary, tags);
        (edit.importance, edit.expected_version) = (importance, expected_version);
        edit.metadata = metadata.as_ref().map(to_json).transpose()?;
        edit.expiry =
            ttl_seconds.map(|ttl| if ttl == f64::INFINITY { Expiry::Never } else { Expiry::After(ttl as u64) });
        report(py, "EditReport", &run(py, |control| memories::edit(&self.path, id, &edit, control))?)
    }

    #[pyo3(signature = (*id, **given))]
    fn forget<'py>(&self, py: Python<'py>, id: Vec<Bound<'py, PyAny>>, given: Option<Keywords<'py>>) -> Object<'py> {
        let given = given.unwrap_or_else(|| PyDict::new(py));
        id.first().map(|id| given.set_item("id", id)).transpose()?;
        let ForgetFlags { id: ids, mut identifier, namespace: namespaces, dry_run } = parse(py, Some(given), &[])?.0;
        if id.len() > 1 || identifier.len() > 1 {
            return Err(PyTypeError::new_err("forget takes one id or a list of ids, and one identifier"));
        }
        let selection = ForgetSelection { ids, identifier: identifier.pop(), namespaces };
        let options = ForgetOptions { dry_run, user: User::from_env(), by_agent: Actor::from_env() == Actor::Agent };
        report(py, "ForgetReport", &run(py, |control| memories::forget(&self.path, &selection, &options, control))?)
    }

    #[pyo3(signature = (**given))]
    fn embed<'py>(&self, py: Python<'py>, given: Option<Keywords<'py>>) -> Object<'py> {
        let options: EmbedOptions = parse(py, given, &[])?.0;
        report(py, "EmbedReport", &run(py, |control| memories::embed(&self.path, &options, control))?)
    }
}

#[derive(serde::Serialize)]
struct SearchReport {
    hits: Vec<hotmem::Hit>,
    warnings: hotmem::Findings,
}

#[derive(serde::Serialize)]
struct Page {
    memories: Vec<hotmem::Memory>,
    next_cursor: Option<String>,
}
