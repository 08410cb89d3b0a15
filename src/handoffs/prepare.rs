//! `handoff prepare`: an agent's session into a package.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use super::package::write::{Draft, Request};
use super::summary::HandoffSummary;
use super::{HandoffMode, TaskStatus};
use crate::agents::{Transcript, discovery, file_of, stamp};
use crate::format::{Destination, Format};
use crate::platform::Access;
use crate::redact::redact;
use crate::sealing::Seal;
use crate::workspace::git;
use crate::{At, Control, Error, Finding, Findings, Reason, Result, clock, platform};

/// Options of [`prepare_handoff`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct PrepareOptions {
    /// The user's statement that the session may be captured. It must not be blank.
    #[cfg_attr(feature = "cli", arg(long, value_name = "TEXT", allow_hyphen_values = true))]
    pub consent: String,
    /// How much of the session to carry: its goal and its end (resume), or every entry (archive).
    #[cfg_attr(feature = "cli", arg(long, default_value = "resume", ignore_case = true))]
    pub mode: HandoffMode,
    /// The session's id, or the start of it, where the source holds several.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub session: Option<String>,
    /// The name of this thread of work. The default is the export's label, else the project's folder name.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub label: Option<String>,
    /// Where the project is on this machine, if not where the transcript says.
    #[cfg_attr(feature = "cli", arg(long, value_name = "DIR"))]
    pub project: Option<PathBuf>,
    /// How to sign and encrypt it.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub seal: Seal,
}

impl PrepareOptions {
    /// Resume mode, with this statement of consent.
    pub fn new(consent: impl Into<String>) -> Self {
        Self {
            consent: consent.into(),
            mode: HandoffMode::Resume,
            session: None,
            label: None,
            project: None,
            seal: Seal::default(),
        }
    }
}

/// What [`prepare_handoff`] wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct PrepareReport {
    /// The package.
    #[serde(flatten)]
    pub summary: HandoffSummary,
    /// The latest objective's status.
    pub status: TaskStatus,
    /// How long it took.
    pub total_ms: f64,
    /// What of the transcript could not be read.
    pub warnings: Findings,
}

/// Writes the session at `source` as a handoff that only its owner can read. The source is only read.
pub fn prepare_handoff(
    source: impl AsRef<Path>,
    out: impl AsRef<Path>,
    options: &PrepareOptions,
    control: &Control,
) -> Result<PrepareReport> {
    let (source, started) = (source.as_ref(), Instant::now());
    if options.consent.trim().is_empty() {
        let message = "the statement of consent is blank, so nothing was read";
        return Err(Finding::new(Reason::ConsentRequired, message).into());
    }
    crate::io::files::check_local_path(source)?;
    let project = options.project.as_deref().map(|project| platform::real_path(project).at(project)).transpose()?;
    let transcript = choose_transcript(source, options.session.as_deref())?;
    let sources = [file_of(source), file_of(&transcript.path)];
    let destination = Destination::open(out.as_ref(), Format::Handoff, &options.seal, &sources, control)?;
    let container = destination.container();
    let request = Request {
        consent: &options.consent,
        label: options.label.as_deref(),
        requested_session: options.session.as_deref(),
        project: None,
    };
    let mut draft = Draft::record(&transcript, &container, options.mode, None, control)?;
    let files = draft.contract.changed_files();
    draft.contract.git = git::record(&draft.session, project.as_deref(), &files, container.shown(), control);
    let warnings = draft.warnings(&transcript);
    let (manifest, contract) = draft.finish(&request, control)?;
    let target = destination.publish(Access::OWNER_ONLY, control)?;
    let total_ms = clock::milliseconds_since(started);
    Ok(PrepareReport { summary: HandoffSummary::new(&manifest, &target), status: contract.status, total_ms, warnings })
}

/// The one session at `source`, or the one whose id starts with `wanted`.
pub(crate) fn choose_transcript(source: &Path, wanted: Option<&str>) -> Result<Transcript> {
    let mut found = discovery::at(source)?;
    let ids = |found: &[Transcript]| {
        let more = if found.len() > 10 { ", …" } else { "" };
        Vec::from_iter(found.iter().take(10).map(|found| redact(&found.session.id))).join(", ") + more
    };
    let all = ids(&found);
    if let Some(wanted) = wanted.map(str::trim) {
        discovery::retain_named(&mut found, wanted);
    }
    // Reverting a session can start a new file under the same id.
    if found.iter().all(|other| other.session.id == found[0].session.id) {
        let newest = found.into_iter().max_by_key(|found| stamp(&found.path).map(|(_, written)| written));
        return newest.ok_or_else(|| {
            Error::refuse(Reason::SessionNotFound, source, format!("no session has that id; found {all}"))
        });
    }
    Err(Error::refuse(Reason::AmbiguousSession, source, format!("there are {} sessions: {}", found.len(), ids(&found))))
}
