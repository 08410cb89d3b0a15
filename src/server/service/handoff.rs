//! The four handoff calls.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;
use walkdir::WalkDir;

use super::bounds::out_of_bounds;
use super::transfer::is_verdict;
use super::{Service, bad_request};
use crate::agents::discovery;
use crate::format::files::reference::Problem;
use crate::handoffs::{HandoffMode, PrepareOptions, hydrate_handoff, inspect_handoff, prepare_handoff, verify_handoff};
use crate::io::files::folder_of;
use crate::projects::consent;
use crate::sealing::Trust;
use crate::server::reply::{Answer, Refusal, Reply, failure};
use crate::server::{HandoffPackageRequest, HandoffPrepareRequest};
use crate::workspace::{CAPTURED, LOCAL};
use crate::{Error, Reason, platform};

impl Service {
    /// Writes a handoff: the keys of the command's report, and `coverage` and `timings_ms`.
    /// An agent's own transcript is read only if the user has recorded consent for its project.
    pub(crate) fn handoff_prepare(&self, request: HandoffPrepareRequest) -> Answer {
        self.check_writable()?;
        let (own, output) = (self.own_transcript(&request.source), self.confine(&request.output)?);
        let is_own = own.is_some();
        let source = own.map_or_else(|| self.named(&request.source)?.readable().map(|named| named.real), Ok)?;
        let mut options = PrepareOptions::new(request.consent);
        options.session = request.session;
        if let Some(mode) = request.mode {
            let known = HandoffMode::deserialize(json!(mode.to_lowercase()));
            options.mode = known.map_err(|_| bad_request("mode must be 'resume' or 'archive'"))?;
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
        let counts = ["omitted_count", "redacted_count", "recoverable_count"];
        let coverage = serde_json::Map::from_iter(counts.map(|key| (key.to_owned(), written["coverage"][key].clone())));
        Ok(Reply::of(&report).with("coverage", &coverage).with("timings_ms", &json!({"total_ms": report.total_ms})))
    }

    /// Checks a handoff, and fails if it is not valid.
    pub(crate) fn handoff_verify(&self, request: HandoffPackageRequest) -> Answer {
        let package = self.package(&request)?;
        let report = self.in_background(|| verify_handoff(&package, &Trust::default(), &self.control));
        Ok(Reply::of(&report.map_err(|error| invalid(&package, error))?))
    }

    /// Reads a handoff. For one that is not valid, the reply has `valid: false` and a `failure`.
    pub(crate) fn handoff_inspect(&self, request: HandoffPackageRequest) -> Answer {
        let package = self.package(&request)?;
        match self.in_background(|| inspect_handoff(&package, None, &Trust::default(), &self.control)) {
            Err(error) if is_invalid(&error) => {
                Ok(Reply::of(&json!({"path": request.package, "valid": false, "failure": failure(&package, &error)})))
            }
            report => Ok(Reply::of(&report?)),
        }
    }

    /// Stores a handoff's memories and its brief, once.
    pub(crate) fn handoff_hydrate(&self, request: HandoffPackageRequest) -> Answer {
        let (committer, package) = (self.committer()?, self.package(&request)?);
        let restore = || hydrate_handoff(&package, &self.db, false, &Trust::default(), &self.control);
        let report = committer.pause(|| self.in_background(restore));
        Ok(Reply::of(&report.map_err(|error| invalid(&package, error))?))
    }

    /// The one thing out of bounds that may be read: a session of the served project, where its agent keeps it.
    fn own_transcript(&self, typed: &str) -> Option<PathBuf> {
        let (project, real) = (self.project()?, platform::real_path(typed).ok()?);
        let is_it = |file: &Path| platform::real_path(file).is_ok_and(|file| file == real);
        project.user.homes.newest_first(project.root()).iter().find(|(_, file)| is_it(file))?;
        let folder = discovery::person_session(&real)?.session.project?;
        project.holds(Path::new(&folder)).then_some(real)
    }

    fn package(&self, request: &HandoffPackageRequest) -> Answer<PathBuf> {
        self.own_revision(&request.package).map_or_else(|| Ok(self.named(&request.package)?.readable()?.real), Ok)
    }

    /// Of what the served project has captured, a call may read the saved handoffs.
    fn own_revision(&self, typed: &str) -> Option<PathBuf> {
        let (captured, real) = (self.project()?.root().join(LOCAL).join(CAPTURED), platform::real_path(typed).ok()?);
        (real.starts_with(captured) && real.is_dir()).then_some(real)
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
    is_verdict(error) || error.reason() == Reason::NotFound
}

fn invalid(package: &Path, error: Error) -> Refusal {
    if is_invalid(&error) { Refusal::unverified("handoff_invalid", package, error) } else { error.into() }
}

fn bad_source(error: Error) -> Refusal {
    if error.reason() == Reason::NotFound { Refusal::new(400, "not_found", error.to_string()) } else { error.into() }
}
