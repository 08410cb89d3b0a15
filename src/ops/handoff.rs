//! `handoff`: prepare a package from an agent's session, and verify, inspect or hydrate one.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::hydrate::{Feed, load_into};
use crate::error::At;
use crate::handoff::redact::{self, redact};
use crate::handoff::verify::{Contents, Handoff};
use crate::handoff::write::{Draft, Request};
use crate::handoff::{brief, coverage, git};
use crate::handoffs::{Contract, HandoffMode, TaskStatus};
use crate::package::{Container, Outlet, PAYLOAD};
use crate::platform::{self, Access};
use crate::record::embedding::Origin;
use crate::sealing::{Seal, Signature, Trust};
use crate::session::{Transcript, discovery};
use crate::store::LoadOptions;
use crate::stream::{Discard, Sink, Verified};
use crate::{Control, Error, Finding, Findings, Format, OnConflict, Reason, Result, clock};

/// Options of [`prepare_handoff`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PrepareOptions {
    /// The user's statement that the session may be captured. It must not be blank.
    pub consent: String,
    /// How much of the session to carry.
    pub mode: HandoffMode,
    /// The session's id, or the start of it, where the source holds several.
    pub session: Option<String>,
    /// The name of this thread of work. The default is the export's label, else the project's folder name.
    pub label: Option<String>,
    /// Where the project is on this machine, if not where the transcript says.
    pub project: Option<PathBuf>,
    /// How to sign and encrypt it.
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

/// What a handoff is and holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HandoffSummary {
    /// The random id of this one preparation.
    pub handoff_id: String,
    /// The id of the content.
    pub package_id: String,
    /// How much of the session it carries.
    pub mode: HandoffMode,
    /// Entries, the contract's own included.
    pub entries: u64,
    /// Durable memories.
    pub memories: u64,
    /// Things that were left out.
    pub omissions: u64,
    /// Values that were replaced.
    pub redactions: u64,
    /// The package.
    #[serde(serialize_with = "super::lossy")]
    pub path: PathBuf,
}

impl HandoffSummary {
    fn new(manifest: &Value, path: &Path) -> Self {
        let text = |key: &str| redact(manifest[key].as_str().unwrap_or_default()).into_owned();
        let count = |key: &str| manifest["counts"][key].as_u64().unwrap_or(0);
        Self {
            handoff_id: text("handoff_id"),
            package_id: text("package_id"),
            mode: HandoffMode::deserialize(&manifest["mode"]).unwrap_or(HandoffMode::Resume),
            entries: count("entries"),
            memories: count("memories"),
            omissions: coverage::total(&manifest["coverage"]["omitted"]),
            redactions: coverage::total(&manifest["coverage"]["redacted"]),
            path: path.to_owned(),
        }
    }
}

/// What [`prepare_handoff`] wrote.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PrepareReport {
    /// The package.
    #[serde(flatten)]
    pub summary: HandoffSummary,
    /// Where the latest objective stands.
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
        return Err(
            Finding::new(Reason::ConsentRequired, "the statement of consent is blank, so nothing was read").into()
        );
    }
    let project = options.project.as_deref().map(|project| platform::real_path(project).at(project)).transpose()?;
    let transcript = choose(source, options.session.as_deref())?;
    let outlet = Outlet::open(out.as_ref(), Format::Handoff, &options.seal, &[source, &transcript.path], control)?;
    let parcel = outlet.parcel();
    let request = Request {
        consent: &options.consent,
        label: options.label.as_deref(),
        requested_session: options.session.as_deref(),
        project: project.as_deref(),
        target: parcel.shown(),
    };
    let draft = Draft::record(&transcript, &parcel, options.mode, None, control)?;
    let warnings = draft.warnings(&transcript);
    let (manifest, contract) = draft.finish(&request, control)?;
    let target = outlet.publish(Access::OWNER_ONLY, control)?;
    let total_ms = clock::milliseconds_since(started);
    Ok(PrepareReport { summary: HandoffSummary::new(&manifest, &target), status: contract.status, total_ms, warnings })
}

pub(super) fn choose(source: &Path, wanted: Option<&str>) -> Result<Transcript> {
    let mut found = discovery::at(source)?;
    let ids = |found: &[Transcript]| {
        let more = if found.len() > 10 { ", …" } else { "" };
        Vec::from_iter(found.iter().take(10).map(|found| redact(&found.session.id))).join(", ") + more
    };
    let all = ids(&found);
    if let Some(wanted) = wanted.map(str::trim) {
        discovery::retain_named(&mut found, wanted);
    }
    // Reverting a Codex thread starts a new file under the same id.
    if found.iter().all(|other| other.session.id == found[0].session.id) {
        let newest =
            found.into_iter().max_by_key(|found| fs::metadata(&found.path).and_then(|file| file.modified()).ok());
        return newest.ok_or_else(|| {
            Error::refuse(Reason::SessionNotFound, source, format!("no session has that id; found {all}"))
        });
    }
    Err(Error::refuse(Reason::AmbiguousSession, source, format!("there are {} sessions: {}", found.len(), ids(&found))))
}

/// A handoff that passed every check.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HandoffVerifyReport {
    /// The package.
    #[serde(flatten)]
    pub summary: HandoffSummary,
    /// Always true: an invalid package is an error.
    pub valid: bool,
    /// Who signed it.
    #[serde(flatten)]
    pub signature: Signature,
    /// Strings that may hold a secret, and hashes that cannot be checked.
    pub warnings: Findings,
}

fn check(package: &Path, trust: &Trust, control: &Control) -> Result<(HandoffVerifyReport, Contents)> {
    let container = Container::open(package, trust, control)?;
    let signature = container.signature().clone();
    let (verified, contents) = Handoff::open(container, control)?.read(&Discard, control)?;
    let summary = HandoffSummary::new(&contents.manifest, package);
    Ok((HandoffVerifyReport { summary, valid: true, signature, warnings: verified.into_log().warnings }, contents))
}

/// Checks every file, entry, memory, count and id of a handoff, and scans it for secrets.
pub fn verify_handoff(package: impl AsRef<Path>, trust: &Trust, control: &Control) -> Result<HandoffVerifyReport> {
    Ok(check(package.as_ref(), trust, control)?.0)
}

/// What a verified handoff says. Every string has been redacted again.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HandoffInspectReport {
    /// The result of the checks.
    #[serde(flatten)]
    pub verified: HandoffVerifyReport,
    /// The manifest's `source`, `counts`, `coverage` and so on.
    #[serde(flatten)]
    pub manifest: Map<String, Value>,
    /// The continuation contract. Packages of HotMem 0.2.6 have none.
    pub contract: Option<Contract>,
    /// The brief, with a note on any drift.
    pub brief: Option<String>,
}

/// Verifies a handoff and reads it. If `project` lies in its repository, drift is reported too.
pub fn inspect_handoff(
    package: impl AsRef<Path>,
    project: Option<&Path>,
    trust: &Trust,
    control: &Control,
) -> Result<HandoffInspectReport> {
    let (verified, Contents { mut manifest, contract, brief }) = check(package.as_ref(), trust, control)?;
    let mut brief = brief.map(|text| redact(&text).into_owned());
    let mut contract = contract.and_then(|contract| {
        let mut value = json!(contract);
        redact::strings(&mut value, usize::MAX);
        Contract::deserialize(value).ok()
    });
    if let Some(contract) = &mut contract {
        let drift = project.and_then(|project| git::drift(&contract.git, project));
        brief = brief.map(|text| brief::note_drift(contract, drift, text));
    }
    redact::strings(&mut manifest, usize::MAX);
    let keys =
        ["created_at", "hotmem_version", "files", "source", "target", "compatibility", "counts", "limits", "coverage"];
    let mut shown = Map::from_iter(keys.map(|key| (key.to_owned(), manifest[key].take())));
    shown.insert("entries_by_kind".into(), shown["counts"]["entries_by_kind"].clone());
    shown.insert("failure".into(), Value::Null);
    Ok(HandoffInspectReport { verified, manifest: shown, contract, brief })
}

/// What [`hydrate_handoff`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HandoffHydrateReport {
    /// The id of the preparation.
    pub handoff_id: String,
    /// The id of the content.
    pub package_id: String,
    /// New rows, the brief's included.
    pub loaded: u64,
    /// Records that the store already held.
    pub skipped: u64,
    /// Always 0: an invalid record fails the run.
    pub invalid: u64,
    /// Whether the store had taken this package in before, so that nothing changed.
    pub already_applied: bool,
    /// The identifier of the brief's row.
    pub brief: Option<String>,
    /// New rows that kept their vector.
    pub embedding_reused: u64,
    /// New rows that got a new vector.
    pub embedding_rebuilt: u64,
    /// New rows with no text to make one from.
    pub embedding_missing: u64,
    /// Always 0: the hash embedding cannot fail.
    pub embedding_failed: u64,
    /// Who signed it.
    #[serde(flatten)]
    pub signature: Signature,
    /// What a user should know of.
    pub warnings: Findings,
}

/// Stores a handoff's memories and its brief, and archives the earlier briefs of its label.
/// It happens once and in one transaction. A new store is for its owner alone.
pub fn hydrate_handoff(
    package: impl AsRef<Path>,
    db: impl AsRef<Path>,
    rebuild_foreign_embeddings: bool,
    trust: &Trust,
    control: &Control,
) -> Result<HandoffHydrateReport> {
    struct FromHandoff<'a>(Handoff, &'a mut Option<crate::stream::Receipt>, &'a Control);

    impl Feed for FromHandoff<'_> {
        fn feed(self, sink: &impl Sink) -> Result<Verified> {
            let (verified, _) = self.0.read(sink, self.2)?;
            self.1.clone_from(&verified.receipt);
            Ok(verified)
        }
    }

    let (package, mut receipt) = (package.as_ref(), None);
    let options = LoadOptions {
        on_conflict: OnConflict::Stop,
        rebuild_foreign: rebuild_foreign_embeddings,
        dry_run: false,
        source: package.join(PAYLOAD),
        access: Access::OWNER_ONLY,
    };
    let container = Container::open(package, trust, control)?;
    let signature = container.signature().clone();
    let feed = FromHandoff(Handoff::open(container, control)?, &mut receipt, control);
    let (mut log, outcome) = load_into(db.as_ref(), feed, options, control)?;
    // A memory that an earlier handoff brought differs in its id and provenance, which is no news.
    log.warnings.extend(outcome.notes.named().iter().filter(|note| note.reason != Reason::Differs).cloned());
    let receipt = receipt.unwrap_or_default();
    Ok(HandoffHydrateReport {
        handoff_id: redact(&receipt.handoff_id).into_owned(),
        package_id: receipt.package_id,
        loaded: outcome.loaded,
        skipped: outcome.duplicates,
        invalid: 0,
        already_applied: outcome.already_applied,
        brief: receipt.brief.map(|(identifier, _)| {
            let (label, name) = identifier.rsplit_once('/').unwrap_or_default();
            format!("{}/{name}", redact(label))
        }),
        embedding_reused: outcome.vectors(Origin::Reused),
        embedding_rebuilt: outcome.vectors(Origin::Rebuilt),
        embedding_missing: outcome.vectors(Origin::Missing),
        embedding_failed: 0,
        signature,
        warnings: log.warnings,
    })
}
