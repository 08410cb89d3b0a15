//! `snapshot`, `hydrate` and `verify`: the calls that move a whole store.

use std::path::Path;
use std::thread;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::Service;
use super::bounds::AllowedPath;
use crate::backup::hydrate::{HydrateOptions, HydrateReport};
use crate::backup::snapshot::{SnapshotOptions, SnapshotReport};
use crate::backup::verify::{VerifyOptions, VerifyReport};
use crate::format::{Format, MANIFEST, json};
use crate::io::{files, parallel};
use crate::server::VerifyRequest;
use crate::server::refusal::{Answer, Refusal};
use crate::server::with_path::WithPath;
use crate::{At, Error, Findings, Reason, Result, limits, platform};

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Hydrated {
    Report(Box<HydrateReport>),
    NoSwapFile(NoSwapFile),
}

/// A new store has no swap file yet, and clients ask for it all the same when they start. Every count is 0.
#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct NoSwapFile {
    path: String,
    warnings: Findings,
    loaded: u64,
    skipped_dupes: u64,
    invalid: u64,
    embedding_reused: u64,
    embedding_rebuilt: u64,
    embedding_missing: u64,
    embedding_failed: u64,
    annotations_merged: u64,
    annotation_conflicts: u64,
}

impl Service {
    /// Exports one state of the store, while adds go on.
    pub(crate) fn snapshot(&self, request: WithPath<SnapshotOptions>) -> Answer<SnapshotReport> {
        self.check_writable()?;
        self.snapshot_to(self.allowed_or_swap(one_path(&request)?)?, request.options)
    }

    /// The same for an HTTP client, which may be HotMem's Hermes adapter.
    pub(crate) fn snapshot_over_http(&self, request: WithPath<SnapshotOptions>) -> Answer<SnapshotReport> {
        self.check_writable()?;
        let typed = one_path(&request)?;
        let hermes_swap = || self.hermes_swap(typed.filter(|_| !request.options.package)?);
        self.snapshot_to(self.allowed_or_swap(typed).or_else(|refusal| hermes_swap().ok_or(refusal))?, request.options)
    }

    fn snapshot_to(&self, output: AllowedPath, mut options: SnapshotOptions) -> Answer<SnapshotReport> {
        // It must not replace a swap file that is still to be loaded.
        if files::are_same(&output.real, &self.swap) {
            self.committer()?.run_start_up()?;
        }
        options.allow_paths.clone_from(&self.options.allow_paths);
        let mut report =
            self.in_background(|| crate::backup::snapshot::snapshot(&self.db, &output.real, &options, &self.control))?;
        if report.format != Format::Package {
            report.path = output.shown.into();
        }
        Ok(report)
    }

    /// Restores into the store, all or nothing. Adds wait meanwhile.
    pub(crate) fn hydrate(&self, request: WithPath<HydrateOptions>) -> Answer<Hydrated> {
        let committer = self.committer()?;
        let typed = one_path(&request)?;
        let source = self.allowed_or_swap(typed)?.readable()?;
        if typed.is_none() && !source.real.exists() {
            let warnings = Error::refuse(Reason::NotFound, &source.real, "there is no swap file yet").findings();
            return Ok(Hydrated::NoSwapFile(NoSwapFile { path: source.shown, warnings, ..NoSwapFile::default() }));
        }
        let restore = || crate::backup::hydrate::hydrate(&source.real, &self.db, &request.options, &self.control);
        let report = committer.pause(|| self.in_background(restore));
        let mut report = report.map_err(|error| refuse_source(&source.real, error))?;
        report.path = source.shown.into();
        if !report.dry_run {
            let (kind, payload) = event_of(&report);
            // The records are in, so the call has succeeded whatever becomes of its event.
            if let Err(error) = committer.change(|change| change.log("", kind, None, &payload)) {
                report.warnings.append(&mut error.findings());
            }
        }
        Ok(Hydrated::Report(Box::new(report)))
    }

    /// Checks a package or a JSONL file, and changes nothing.
    pub(crate) fn verify(&self, request: VerifyRequest) -> Answer<VerifyReport> {
        let source = self.allowed(&request.path)?.readable()?.real;
        let options = VerifyOptions { strict: request.strict, ..VerifyOptions::default() };
        let report = self.in_background(|| crate::backup::verify::verify(&source, &options, &self.control));
        report.map_err(|error| refuse_source(&source, error).with("valid", false))
    }

    fn allowed_or_swap(&self, typed: Option<&str>) -> Answer<AllowedPath> {
        typed.map_or_else(|| self.allowed_path(&self.swap), |typed| self.allowed(typed))
    }

    /// Runs work that keeps every core busy, at a lower priority than searches.
    pub(super) fn in_background<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        thread::scope(|scope| {
            let thread = thread::Builder::new().name("bulk".into()).spawn_scoped(scope, || {
                platform::lower_thread_priority();
                work()
            });
            parallel::join(thread.at(&self.db)?)
        })
    }
}

/// `path` and `file` are two names of one argument. An empty one is not given.
fn one_path<O>(request: &WithPath<O>) -> Answer<Option<&str>> {
    match [&request.path, &request.file].map(|typed| typed.as_deref().filter(|typed| !typed.is_empty())) {
        [Some(path), Some(file)] if path != file => {
            Err(Refusal::invalid("value_error", &["body"], "path and file name two places; give one of them"))
        }
        [path, file] => Ok(path.or(file)),
    }
}

fn event_of(report: &HydrateReport) -> (&'static str, serde_json::Value) {
    let payload = json!({
        "format": if report.format == Format::Jsonl { "legacy" } else { report.format.name() },
        "path": report.path.to_string_lossy(),
        "loaded": report.loaded,
        "skipped_dupes": report.skipped_dupes,
        "invalid": report.invalid,
    });
    (if report.format == Format::Bundle { "bundle.imported" } else { "snapshot.imported" }, payload)
}

/// Whether an error says that a package is damaged, and not that the call could not run.
pub(super) fn is_damage(error: &Error) -> bool {
    use Reason::*;

    matches!(error, Error::Refused { .. })
        && !matches!(error.reason(), Usage | NotFound | IdConflict | EmptyFilter | NotAStore | OutputIsInput)
}

fn refuse_source(source: &Path, error: Error) -> Refusal {
    let name = source.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if !is_damage(&error) || source.is_file() && !name.contains(".tar") {
        return error.into();
    }
    let manifest = files::read_text(&source.join(MANIFEST), limits::MANIFEST_BYTES, Reason::MalformedManifest);
    let is_v2 = manifest.is_ok_and(|text| {
        json::check_text(&text).is_ok() && json::member(&text, "format") == Some("\"hotmem-snapshot-v2\"")
    });
    Refusal::unverified(if is_v2 { "snapshot_checksum_mismatch" } else { "package_verification_failed" }, source, error)
}
