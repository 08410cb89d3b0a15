//! Runs a call of the library without the GIL, and turns its report or its error into Python's.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use hotmem::{Control, Finding, Interface, Reason};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::Serialize;

/// How often a call looks for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) type Object<'py> = PyResult<Bound<'py, PyAny>>;

/// Runs `job` on another thread, since only this one hears of signals. It returns once the job has cleaned up.
pub(crate) fn run<T: Send>(py: Python<'_>, job: impl FnOnce(&Control) -> hotmem::Result<T> + Send) -> PyResult<T> {
    run_with(py, &Control::default(), job)
}

pub(crate) fn run_with<T: Send>(
    py: Python<'_>,
    control: &Control,
    job: impl FnOnce(&Control) -> hotmem::Result<T> + Send,
) -> PyResult<T> {
    let (result, signal) = py.detach(|| {
        thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let worker = scope.spawn(move || {
                let _running = running;
                job(control)
            });
            let mut signal = Ok(());
            while signal.is_ok() && ended.recv_timeout(SIGNAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                signal = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
            }
            control.cancel_flag().fetch_or(signal.is_err(), Ordering::Relaxed);
            (worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), signal)
        })
    });
    signal?;
    result.map_err(|error| exception(py, error))
}

/// An instance of a class of `hotmem_rs.reports`, or a list of them.
pub(crate) fn report<'py>(py: Python<'py>, class: &str, report: &impl Serialize) -> Object<'py> {
    let text = serde_json::to_string(report).map_err(|error| PyValueError::new_err(error.to_string()))?;
    py.import("hotmem_rs.reports")?.getattr(class)?.call_method1("from_json", (text,))
}

/// A value as JSON.
pub(crate) fn to_json(value: &Bound<'_, PyAny>) -> PyResult<String> {
    let options = PyDict::new(value.py());
    options.set_item("allow_nan", false)?;
    value.py().import("json")?.call_method("dumps", (value,), Some(&options))?.extract()
}

pub(crate) fn exception(py: Python<'_>, error: hotmem::Error) -> PyErr {
    let reason = error.reason();
    let make = || {
        let findings = report(py, "Finding", &error.findings())?;
        let arguments = (error.to_string(), reason.code(), reason.remedy_for(&Program), findings);
        py.import("hotmem_rs.reports")?.getattr("HotmemError")?.call1(arguments)
    };
    make().map_or_else(|failure| failure, PyErr::from_value)
}

pub(crate) fn usage(py: Python<'_>, message: impl Into<String>) -> PyErr {
    exception(py, Finding::new(Reason::Usage, message).into())
}

/// Words a remedy for a Python program, whose wheel has the command too.
struct Program;

impl Interface for Program {
    fn option(&self, name: &str) -> Option<String> {
        let (flag, value) = name.split_once(' ').unwrap_or((name, ""));
        let value = if value.is_empty() { String::new() } else { format!("={value:?}") };
        Some(format!("`{}{value}`", flag.replace('-', "_")))
    }

    fn command(&self, words: &str) -> Option<String> {
        Some(format!("`hotmem {words}`"))
    }
}
