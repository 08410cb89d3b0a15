//! `handoff verify` and `handoff inspect`: every check, and no change.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use super::package::reredact::Cleaner;
use super::package::verify::{Contents, Handoff};
use super::summary::HandoffSummary;
use super::{Contract, brief};
use crate::format::{Container, Discard};
use crate::sealing::{Signature, Trust};
use crate::workspace::git;
use crate::{Control, Findings, Result, redact};

/// A handoff that passed every check.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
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
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct HandoffInspectReport {
    /// The result of the checks.
    #[serde(flatten)]
    pub verified: HandoffVerifyReport,
    /// The manifest's `source`, `counts`, `coverage` and so on.
    #[serde(flatten)]
    pub manifest: Map<String, Value>,
    /// The continuation contract. Packages of HotMem 0.2.6 have none.
    #[cfg_attr(feature = "server", schemars(with = "Option<Map<String, Value>>"))]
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
    let (verified, Contents { mut manifest, contract, brief, .. }) = check(package.as_ref(), trust, control)?;
    let mut brief = brief.map(|text| Cleaner::default().lines(&text));
    let mut contract = contract.as_ref().and_then(Contract::redacted_again);
    redact::strings(&mut manifest, usize::MAX);
    if let Some(contract) = &mut contract {
        let drift = project.map_or(Ok(None), |project| git::drift(&contract.git, project, control))?;
        let mut context = brief::Context::of(&manifest);
        context.note_drift(contract, drift);
        brief = brief.map(|stored| context.brief(contract, stored));
    }
    let keys =
        ["created_at", "hotmem_version", "files", "source", "target", "compatibility", "counts", "limits", "coverage"];
    let mut shown = Map::from_iter(keys.map(|key| (key.to_owned(), manifest[key].take())));
    shown.insert("entries_by_kind".into(), shown["counts"]["entries_by_kind"].clone());
    shown.insert("failure".into(), Value::Null);
    Ok(HandoffInspectReport { verified, manifest: shown, contract, brief })
}
