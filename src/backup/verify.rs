//! `verify`: every check, and no change.

use std::path::Path;

use serde::Serialize;

use super::source::Source;
use crate::format::{DeltaFacts, Discard, Format, Rules};
use crate::sealing::{Signature, Trust};
use crate::{Control, Error, Finding, Findings, Reason, Result};

/// Options of [`verify`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct VerifyOptions {
    /// Also demand canonical bytes and order, and fail on warnings.
    #[cfg_attr(feature = "cli", arg(long))]
    pub strict: bool,
    /// Whose signature to demand, and what to decrypt with.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub trust: Trust,
}

/// What a valid package holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct VerifyReport {
    /// What the path holds.
    pub format: Format,
    /// Always true: anything else is an [`Error`].
    pub valid: bool,
    /// How many records there are.
    pub record_count: u64,
    /// The hash of the content hashes of an interchange package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logical_id: Option<String>,
    /// The same for a Snapshot v2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_id: Option<String>,
    /// The name of the file that holds the records.
    pub payload: String,
    /// What a delta does. Its `record_count` is that of the records which it adds or changes.
    #[serde(flatten)]
    pub delta: Option<DeltaFacts>,
    /// Who signed it.
    #[serde(flatten)]
    pub signature: Signature,
    /// What is odd, but does not stop a restore.
    pub warnings: Findings,
}

/// Checks a package against its manifest, record by record. A JSONL file has no manifest, so
/// only its records are checked, and a warning says so.
pub fn verify(path: impl AsRef<Path>, options: &VerifyOptions, control: &Control) -> Result<VerifyReport> {
    let path = path.as_ref();
    let source = Source::open_or_delta(path, &options.trust, control)?;
    let (format, signature, delta) = (source.format(), source.signature.clone(), source.delta_facts());
    if matches!(format, Format::Store | Format::Bundle) {
        let message = format!("a {format} has no manifest to verify it against");
        let reason = if format == Format::Bundle { Reason::MissingManifest } else { Reason::UnsupportedFormat };
        return Err(Error::refuse_with_hint(reason, path, message, "hotmem inspect checks its records"));
    }
    let payload = source.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (verified, id) = source.read(&Discard, &Rules { strict: options.strict, ..Rules::default() }, control)?;
    let mut log = verified.into_log();
    if format == Format::Jsonl {
        let message = "the records are valid, but without a manifest nothing shows that the file is whole";
        log.warnings.push(Finding::new(Reason::NoManifest, message).in_file(path));
    }
    if options.strict {
        std::mem::take(&mut log.warnings).refuse_any()?;
    }
    let id_if = |wanted| id.filter(|_| format == wanted).map(|id| id.to_string());
    Ok(VerifyReport {
        format,
        valid: true,
        record_count: log.accepted,
        logical_id: id_if(Format::Package),
        snapshot_id: id_if(Format::SnapshotV2),
        payload,
        delta,
        signature,
        warnings: log.warnings,
    })
}
