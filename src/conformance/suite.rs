//! What the reader and exporter suites share: a folder for each case, and running several at once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use parking_lot::Mutex;
use walkdir::{DirEntry, WalkDir};

use super::{Case, Filter, Problem, Report, Status, Verdict};
use crate::io::files;
use crate::{At, Control, Error, Phase, Result};

/// How much of a failing command's output a report keeps, in bytes.
const OUTPUT_KEPT: usize = 2000;

/// Options of a suite that runs a command.
#[derive(Clone, Debug)]
pub struct SuiteOptions {
    /// Which cases to run.
    pub filter: Filter,
    /// How long one run of the command may take.
    pub timeout: Duration,
    /// How many cases to run at once.
    pub jobs: usize,
    /// A folder in which the files of failing cases stay.
    pub keep: Option<PathBuf>,
}

impl Default for SuiteOptions {
    fn default() -> Self {
        Self { filter: Filter::default(), timeout: Duration::from_secs(30), jobs: 1, keep: None }
    }
}

impl Case {
    pub(super) fn verdict(&self, problems: Vec<Problem>, output: &str) -> Verdict {
        let mut verdict = Verdict::new(&self.name, &self.rule, &self.description, problems);
        if verdict.status == Status::Failed {
            let output = output.trim_end();
            output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_KEPT))..]
                .clone_into(&mut verdict.output);
        }
        verdict
    }
}

/// Calls `test` with each wanted case and an empty folder.
pub(super) fn run(
    suite: &'static str,
    cases: Vec<Case>,
    options: &SuiteOptions,
    control: &Control,
    test: impl Fn(&Case, &Path) -> Result<Verdict> + Sync,
) -> Result<Report> {
    let cases = options.filter.cases(cases)?;
    // The command may change its working folder.
    let root = options.keep.clone().unwrap_or_else(std::env::temp_dir);
    files::check_local_path(&root)?;
    let root = fs::create_dir_all(&root).and_then(|()| std::path::absolute(&root)).at(&root)?;
    let run_case = |case: &Case| {
        let start = Instant::now();
        let folder = tempfile::Builder::new().prefix("hotmem-case-").tempdir_in(&root).at(&root)?;
        let mut verdict = test(case, folder.path())?;
        verdict.seconds = Some(start.elapsed().as_secs_f64());
        if verdict.status == Status::Failed && options.keep.is_some() {
            verdict.note = Some(format!("Its files are in {}", folder.keep().display()));
        }
        control.advance(1).map(|()| verdict)
    };

    control.begin(Phase::Testing, cases.len() as u64);
    let (next, results) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < cases.len());
    let work = || {
        while let Some(index) = take() {
            let result = run_case(&cases[index]).inspect_err(|_| next.store(cases.len(), Ordering::Relaxed));
            results.lock().insert(index, result);
        }
    };
    thread::scope(|scope| {
        for _ in 1..options.jobs.min(cases.len()) {
            // Without a helper the suite is only slower.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    match results.into_inner().into_values().collect() {
        // Usually the command could not be started.
        Err(error @ Error::Io { .. }) => Ok(Report::unfinished(suite, &error)),
        results => Ok(Report::new(suite, results?)),
    }
}

/// A description of everything at and below `path`, for telling whether a command changed it.
pub(super) fn contents(path: &Path) -> Vec<impl PartialEq + use<>> {
    let describe = |entry: DirEntry| {
        let (path, permissions) = (entry.path(), entry.metadata().ok().map(|metadata| metadata.permissions()));
        let hash = |file| files::copy_hashing(file, path, files::discard, &Control::default()).ok();
        let digest = files::open_regular(path).ok().and_then(hash);
        (path.to_owned(), entry.file_type(), permissions, fs::read_link(path).ok(), digest)
    };
    let entries = WalkDir::new(path).follow_root_links(false).sort_by_file_name();
    entries.into_iter().map(|entry| entry.ok().map(describe)).collect()
}
