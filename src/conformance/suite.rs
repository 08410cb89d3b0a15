//! What the reader and exporter suites share: a folder for each case, and running several at once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use parking_lot::Mutex;

use super::{Case, Filter, Problem, Report, Status, Verdict};
use crate::error::At;
use crate::io::digest::Digest;
use crate::io::files;
use crate::{Control, Error, Phase, Result};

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
    crate::io::files::check_local_path(&root)?;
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
        // Mostly the command cannot be started.
        Err(error @ Error::Io { .. }) => Ok(Report::unfinished(suite, &error)),
        results => Ok(Report::new(suite, results?)),
    }
}

/// What is at a path, for telling whether a command changed it.
#[derive(PartialEq)]
pub(super) enum Content {
    File(Digest, fs::Permissions),
    Link(PathBuf),
    Folder(BTreeMap<PathBuf, Content>, fs::Permissions),
    Unreadable,
}

impl Content {
    pub(super) fn at(path: &Path) -> Self {
        Self::read(path).unwrap_or(Self::Unreadable)
    }

    fn read(path: &Path) -> io::Result<Self> {
        let metadata = fs::symlink_metadata(path)?;
        let (kind, mode) = (metadata.file_type(), metadata.permissions());
        if kind.is_symlink() {
            fs::read_link(path).map(Self::Link)
        } else if kind.is_dir() {
            let entries = fs::read_dir(path)?.map(|entry| entry.map(|entry| (entry.path(), Self::at(&entry.path()))));
            entries.collect::<io::Result<_>>().map(|entries| Self::Folder(entries, mode))
        } else {
            let digest = files::copy_hashing(files::open_regular(path)?, path, files::discard, &Control::default());
            Ok(digest.map_or(Self::Unreadable, |digest| Self::File(digest, mode)))
        }
    }
}
