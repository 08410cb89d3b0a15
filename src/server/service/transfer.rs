//! `snapshot`, `hydrate` and `verify`: the calls that move a whole store.

use std::path::Path;
use std::thread;

use serde_json::json;

use super::Service;
use super::bounds::Named;
use crate::backup::hydrate::{HydrateOptions, HydrateReport};
use crate::backup::snapshot::SnapshotOptions;
use crate::backup::verify::VerifyOptions;
use crate::error::At;
use crate::format::record::json;
use crate::format::{Format, MANIFEST};
use crate::io::{files, parallel};
use crate::server::reply::{Answer, Refusal, Reply};
use crate::server::{ConflictChoice, HydrateRequest, SnapshotRequest, VerifyRequest};
use crate::store::OnConflict;
use crate::{Error, Reason, Result, limits, platform};

impl Service {
    /// Exports one state of the store, while adds go on: `exported`, `path` and the rest of the report.
    pub(crate) fn snapshot(&self, request: SnapshotRequest) -> Answer {
        self.check_writable()?;
        self.snapshot_to(self.named_or_swap(one_path(&request.path, &request.file)?)?, request)
    }

    /// The same for an HTTP client, which may be HotMem's Hermes adapter.
    pub(crate) fn snapshot_for_client(&self, request: SnapshotRequest) -> Answer {
        self.check_writable()?;
        let typed = one_path(&request.path, &request.file)?;
        let hermes_swap = || self.hermes_swap(typed.filter(|_| !request.package)?);
        self.snapshot_to(self.named_or_swap(typed).or_else(|refusal| hermes_swap().ok_or(refusal))?, request)
    }

    fn snapshot_to(&self, output: Named, request: SnapshotRequest) -> Answer {
        // It must not replace a swap file that is still to be loaded.
        if files::are_same(&output.real, &self.swap) {
            self.committer()?.catch_up()?;
        }
        let options = SnapshotOptions {
            package: request.package,
            gzip: request.gz,
            attach: request.copy_attachments,
            allow_paths: self.options.allow_paths.clone(),
            namespaces: request.namespace,
            ..SnapshotOptions::default()
        };
        let mut report =
            self.in_background(|| crate::backup::snapshot::snapshot(&self.db, &output.real, &options, &self.control))?;
        if report.format != Format::Package {
            report.path = output.shown.into();
        }
        Ok(Reply::of(&report))
    }

    /// Restores into the store, all or nothing: `loaded`, `skipped_dupes` and the rest of the report.
    /// Adds wait meanwhile.
    pub(crate) fn hydrate(&self, request: HydrateRequest) -> Answer {
        let committer = self.committer()?;
        let typed = one_path(&request.path, &request.file)?;
        let source = self.named_or_swap(typed)?.readable()?;
        if typed.is_none() && !source.real.exists() {
            return Ok(nothing_to_load(&source));
        }
        let options = HydrateOptions {
            dry_run: request.dry_run,
            on_conflict: match request.on_conflict {
                None => OnConflict::Stop,
                Some(ConflictChoice::Keep) => OnConflict::Keep,
                Some(ConflictChoice::Replace) => OnConflict::Replace,
                Some(ConflictChoice::Both) => OnConflict::Both,
            },
            skip_invalid: request.skip_invalid,
            namespaces: request.namespace,
            ..HydrateOptions::default()
        };
        let restore = || crate::backup::hydrate::hydrate(&source.real, &self.db, &options, &self.control);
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
        Ok(Reply::of(&report))
    }

    /// Checks a package or a JSONL file, and changes nothing.
    pub(crate) fn verify(&self, request: VerifyRequest) -> Answer {
        let source = self.named(&request.path)?.readable()?.real;
        let options = VerifyOptions { strict: request.strict, ..VerifyOptions::default() };
        let report = self.in_background(|| crate::backup::verify::verify(&source, &options, &self.control));
        Ok(Reply::of(&report.map_err(|error| refuse_source(&source, error).with("valid", false))?))
    }

    fn named_or_swap(&self, typed: Option<&str>) -> Answer<Named> {
        typed.map_or_else(|| self.named_path(&self.swap), |typed| self.named(typed))
    }

    /// Runs work that keeps every core busy on threads that give way to searches.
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
fn one_path<'a>(path: &'a Option<String>, file: &'a Option<String>) -> Answer<Option<&'a str>> {
    match [path, file].map(|typed| typed.as_deref().filter(|typed| !typed.is_empty())) {
        [Some(path), Some(file)] if path != file => {
            Err(Refusal::invalid("value_error", &["body"], "path and file name two places; give one of them"))
        }
        [path, file] => Ok(path.or(file)),
    }
}

/// A new store has no swap file yet, and clients ask for it all the same when they start.
fn nothing_to_load(swap: &Named) -> Reply {
    let counts = [
        "loaded",
        "skipped_dupes",
        "invalid",
        "embedding_reused",
        "embedding_rebuilt",
        "embedding_missing",
        "embedding_failed",
        "annotations_merged",
        "annotation_conflicts",
    ];
    let warnings = Error::refuse(Reason::NotFound, &swap.real, "there is no swap file yet").findings();
    let reply = Reply::of(&json!({"path": swap.shown, "warnings": warnings}));
    counts.into_iter().fold(reply, |reply, count| reply.with(count, &0))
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
pub(super) fn is_verdict(error: &Error) -> bool {
    use Reason::*;

    matches!(error, Error::Refused { .. })
        && !matches!(error.reason(), Usage | NotFound | IdConflict | EmptyFilter | NotAStore | OutputIsInput)
}

fn refuse_source(source: &Path, error: Error) -> Refusal {
    let name = source.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if !is_verdict(&error) || source.is_file() && !name.contains(".tar") {
        return error.into();
    }
    let manifest = files::read_text(&source.join(MANIFEST), limits::MANIFEST_BYTES, Reason::MalformedManifest);
    let is_v2 = manifest.is_ok_and(|text| {
        json::check_text(&text).is_ok() && json::member(&text, "format") == Some("\"hotmem-snapshot-v2\"")
    });
    Refusal::unverified(if is_v2 { "snapshot_checksum_mismatch" } else { "package_verification_failed" }, source, error)
}
