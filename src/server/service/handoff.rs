//! The four handoff calls.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use walkdir::WalkDir;

use super::bounds::out_of_bounds;
use super::transfer::is_damage;
use super::{Service, bad_request};
use crate::agents::discovery;
use crate::format::files::reference::Problem;
use crate::handoffs::{
    HandoffHydrateReport, HandoffInspectReport, HandoffMode, HandoffVerifyReport, PrepareOptions, PrepareReport,
    hydrate_handoff, inspect_handoff, prepare_handoff, verify_handoff,
};
use crate::io::folder_of;
use crate::projects::capture::reredact;
use crate::projects::consent;
use crate::sealing::Trust;
use crate::server::refusal::{Answer, Failure, Refusal};
use crate::server::{HandoffPackageRequest, HandoffPrepareRequest};
use crate::workspace::CAPTURED;
use crate::{Error, Reason, platform};

/// The library's report, with the two keys that HotMem 0.2.6 adds.
#[derive(Serialize, JsonSchema)]
pub(crate) struct PreparedHandoff {
    #[serde(flatten)]
    report: PrepareReport,
    coverage: Coverage,
    timings_ms: Timings,
}

#[derive(Serialize, JsonSchema)]
struct Coverage {
    omitted_count: u64,
    redacted_count: u64,
    recoverable_count: u64,
}

#[derive(Serialize, JsonSchema)]
struct Timings {
    total_ms: f64,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum InspectedHandoff {
    Valid(Box<HandoffInspectReport>),
    Invalid { path: String, valid: bool, failure: Failure },
}

impl Service {
    /// Writes a handoff. An agent's own transcript is read only if the user has recorded consent for its project.
    pub(crate) fn handoff_prepare(&self, request: HandoffPrepareRequest) -> Answer<PreparedHandoff> {
        self.check_writable()?;
        let (own, output) = (self.own_transcript(&request.source), self.confine(&request.output)?);
        let is_own = own.is_some();
        let source = own.map_or_else(|| self.allowed(&request.source)?.readable().map(|named| named.real), Ok)?;
        let mut options = PrepareOptions::new(request.consent);
        options.session = request.session;
        if let Some(mode) = request.mode {
            let known = HandoffMode::named(&mode.to_lowercase());
            options.mode = known.ok_or_else(|| bad_request("mode must be 'resume' or 'archive'"))?;
        }
        // With a blank statement nothing at all is read, and the operation says so.
        if !options.consent.trim().is_empty() {
            if !is_own {
                self.check_links(&source)?;
            }
            consent::check_source(&source, options.session.as_deref(), &self.options.user).map_err(bad_source)?;
        }
        let report = self.in_background(|| prepare_handoff(&source, &output, &options, &self.control));
        let report = report.map_err(bad_source)?;
        let written = inspect_handoff(&output, None, &Trust::default(), &self.control)?.manifest;
        let count = |key: &str| written["coverage"][key].as_u64().unwrap_or(0);
        let [omitted_count, redacted_count, recoverable_count] =
            ["omitted_count", "redacted_count", "recoverable_count"].map(count);
        let coverage = Coverage { omitted_count, redacted_count, recoverable_count };
        Ok(PreparedHandoff { coverage, timings_ms: Timings { total_ms: report.total_ms }, report })
    }

    /// Checks a handoff, and fails if it is not valid.
    pub(crate) fn handoff_verify(&self, request: HandoffPackageRequest) -> Answer<HandoffVerifyReport> {
        let package = self.package(&request)?;
        let report = self.in_background(|| verify_handoff(&package, &Trust::default(), &self.control));
        report.map_err(|error| invalid(&package, error))
    }

    /// Reads a handoff. For one that is not valid, the reply has `valid: false` and a `failure`.
    pub(crate) fn handoff_inspect(&self, request: HandoffPackageRequest) -> Answer<InspectedHandoff> {
        let package = self.package(&request)?;
        match self.in_background(|| inspect_handoff(&package, None, &Trust::default(), &self.control)) {
            Err(error) if is_invalid(&error) => Ok(InspectedHandoff::Invalid {
                path: request.package,
                valid: false,
                failure: Failure::new(&package, &error),
            }),
            report => Ok(InspectedHandoff::Valid(Box::new(report?))),
        }
    }

    /// Stores a handoff's memories and its brief, once.
    pub(crate) fn handoff_hydrate(&self, request: HandoffPackageRequest) -> Answer<HandoffHydrateReport> {
        let (committer, package) = (self.committer()?, self.package(&request)?);
        let restore = || hydrate_handoff(&package, &self.db, false, &Trust::default(), &self.control);
        let report = committer.pause(|| self.in_background(restore));
        report.map_err(|error| invalid(&package, error))
    }

    /// A session of the served project may be read from its agent's folder, although that is not an allowed one.
    fn own_transcript(&self, typed: &str) -> Option<PathBuf> {
        let (project, real) = (self.project()?, discovery::real_path(Path::new(typed))?);
        let is_it = |file: &Path| discovery::real_path(file).is_some_and(|file| file == real);
        project.user.homes.newest_first(&project.checkouts()).iter().find(|(_, file)| is_it(file))?;
        let folder = discovery::person_session(&real)?.session.project?;
        project.holds(Path::new(&folder)).then_some(real)
    }

    fn package(&self, request: &HandoffPackageRequest) -> Answer<PathBuf> {
        self.own_revision(&request.package).map_or_else(|| Ok(self.allowed(&request.package)?.readable()?.real), Ok)
    }

    /// A call may read the served project's saved handoffs, once they have passed today's redaction.
    fn own_revision(&self, typed: &str) -> Option<PathBuf> {
        let (project, real) = (self.project()?, platform::real_path(typed).ok()?);
        if !real.starts_with(project.home().join(CAPTURED)) || !real.is_dir() {
            return None;
        }
        reredact::try_run(&project, &self.control);
        reredact::is_done(&project).ok()?.then_some(real)
    }

    /// A session is read from the files in its folder, or beside its file, and links to files are followed.
    fn check_links(&self, source: &Path) -> Answer<()> {
        let files = if source.is_dir() { WalkDir::new(source) } else { WalkDir::new(folder_of(source)).max_depth(1) };
        for entry in files.into_iter().flatten() {
            let name = entry.file_name().to_string_lossy();
            let may_be_read = [".json", ".jsonl", ".jsonl.zst"].iter().any(|ending| name.ends_with(ending));
            if may_be_read && let Err(problem @ Problem::Outside) = self.confinement.follow(entry.path()) {
                return Err(out_of_bounds(&entry.path().to_string_lossy(), &problem));
            }
        }
        Ok(())
    }
}

fn is_invalid(error: &Error) -> bool {
    is_damage(error) || error.reason() == Reason::NotFound
}

fn invalid(package: &Path, error: Error) -> Refusal {
    if is_invalid(&error) { Refusal::unverified("handoff_invalid", package, error) } else { error.into() }
}

fn bad_source(error: Error) -> Refusal {
    if error.reason() == Reason::NotFound { Refusal::new(400, "not_found", error.to_string()) } else { error.into() }
}
