//! The classes `RecordReader` and `RecordWriter`. A record is a `dict`.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use clap::Args;
use hotmem::Control;
use hotmem::format::{self, MemoryRecord, WriteOptions};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{Object, exception, report, run, run_with, to_json, usage};
use crate::keywords::{Keywords, READS, WRITES, parse};
use crate::verbs::Local;

#[derive(Args)]
struct ReadFlags {}

#[derive(Args)]
struct WriteFlags {
    #[arg(long)]
    gz: bool,
    #[arg(long)]
    overwrite: bool,
}

#[pyclass(module = "hotmem_rs")]
pub(crate) struct RecordReader(format::RecordReader);

#[pymethods]
impl RecordReader {
    #[new]
    #[pyo3(signature = (path, **given))]
    fn new(py: Python<'_>, path: PathBuf, given: Option<Keywords<'_>>) -> PyResult<Self> {
        let trust = parse::<ReadFlags>(py, given, READS)?.1.trust();
        run(py, |control| format::RecordReader::open(path, &trust, control)).map(Self)
    }

    #[getter]
    fn warnings<'py>(&self, py: Python<'py>) -> Object<'py> {
        report(py, "Finding", self.0.warnings())
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let record = self.0.next().transpose().map_err(|error| exception(py, error))?;
        record.map(|record| py.import("json")?.call_method1("loads", (record.to_json(),))).transpose()
    }
}

#[pyclass(frozen, module = "hotmem_rs")]
pub(crate) struct RecordWriter {
    /// `None` once it is finished or given up.
    writer: Mutex<Option<format::RecordWriter>>,
    control: Control,
}

impl RecordWriter {
    fn take(&self) -> Option<format::RecordWriter> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

fn closed(py: Python<'_>) -> PyErr {
    usage(py, "the writer is closed")
}

#[pymethods]
impl RecordWriter {
    #[new]
    #[pyo3(signature = (path, **given))]
    fn new(py: Python<'_>, path: Local, given: Option<Keywords<'_>>) -> PyResult<Self> {
        let (WriteFlags { gz, overwrite }, keys) = parse(py, given, WRITES)?;
        let (options, control) =
            (WriteOptions { gzip: gz, overwrite, seal: keys.seal_of_output() }, Control::default());
        let writer = run_with(py, &control, |control| format::RecordWriter::create(path.0, &options, control))?;
        Ok(Self { writer: Mutex::new(Some(writer)), control })
    }

    fn add(&self, py: Python<'_>, record: &Bound<'_, PyDict>) -> PyResult<()> {
        let record = MemoryRecord::from_json(&to_json(record)?).map_err(|error| exception(py, error))?;
        let added =
            self.writer.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(|writer| writer.add(&record));
        added.ok_or_else(|| closed(py))?.map_err(|error| exception(py, error))
    }

    fn finish<'py>(&self, py: Python<'py>) -> Object<'py> {
        let writer = self.take().ok_or_else(|| closed(py))?;
        report(py, "Finding", &run_with(py, &self.control, |_| writer.finish())?)
    }

    fn __enter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __exit__(
        &self,
        py: Python<'_>,
        kind: Option<Py<PyAny>>,
        _error: Py<PyAny>,
        _traceback: Py<PyAny>,
    ) -> PyResult<()> {
        match self.take().filter(|_| kind.is_none()) {
            Some(writer) => run_with(py, &self.control, |_| writer.finish()).map(drop),
            None => Ok(()),
        }
    }
}
