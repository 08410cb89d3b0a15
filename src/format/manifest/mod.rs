//! `manifest.json`: what every folder format has in common.

pub(super) mod keys;

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Number;

use self::keys::Keys;
use super::files::reference::FileReference;
use super::record::json;
use super::{Container, Format, delta, handoff, interchange, snapshot_v2};
use crate::finding::excerpt;
use crate::{Error, Finding, Reason, Result, limits};

pub(crate) const MANIFEST: &str = "manifest.json";
/// The key that marks a snapshot made by a salvage.
pub(super) const SALVAGED: &str = "salvaged";
/// And one whose secrets are masked.
pub(super) const REDACTED: &str = "redacted";

/// The size and digests of one listed file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileEntry {
    #[serde(deserialize_with = "whole")]
    pub(super) size: u64,
    pub(super) sha256: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) decompressed_sha256: Option<String>,
}

pub(crate) type Files = BTreeMap<String, FileEntry>;

/// What a manifest claims, whatever its format.
pub(crate) struct Manifest {
    pub(super) format: Format,
    pub(super) files: Files,
    pub(super) record_count: u64,
    /// `logical_id`, or Snapshot v2's `snapshot_id`, if it can be recomputed.
    pub(super) logical_id: Option<String>,
    pub(super) created_at: Option<String>,
    pub(super) is_redacted: bool,
    pub(super) v2: Option<snapshot_v2::V2Keys>,
    pub(super) warnings: Vec<Finding>,
}

impl Manifest {
    pub(super) fn new(format: Format, files: Files, record_count: u64) -> Self {
        let (logical_id, created_at, is_redacted, v2, warnings) = Default::default();
        Self { format, files, record_count, logical_id, created_at, is_redacted, v2, warnings }
    }

    /// The manifest of a snapshot.
    pub(super) fn read(container: &Container) -> Result<Self> {
        match Self::read_any(container)?.0 {
            Self { format: Format::Handoff, .. } => {
                let (message, hint) = ("this is a handoff package", "use hotmem handoff verify, inspect or hydrate");
                Err(Error::refuse_with_hint(Reason::UnsupportedFormat, container.path(), message, hint))
            }
            Self { format: Format::Delta, .. } => {
                let (message, hint) = ("this is a delta, which holds only changes", "use hotmem delta apply");
                Err(Error::refuse_with_hint(Reason::UnsupportedFormat, container.path(), message, hint))
            }
            manifest => Ok(manifest),
        }
    }

    /// A manifest of any format, and its text, which is a JSON object.
    pub(super) fn read_any(container: &Container) -> Result<(Self, String)> {
        let (path, text) = (container.path().join(MANIFEST), container.manifest_text()?);
        let refuse = |reason, message: String| Err(Error::refuse(reason, &path, message));
        if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(&text) {
            return refuse(Reason::MalformedManifest, format!("not JSON: {error}"));
        }
        if !text.trim_start().starts_with('{') {
            return refuse(Reason::MalformedManifest, "not a JSON object".into());
        }
        if json::check(&text) == Err(json::Flaw::TooDeep) {
            return Err(json::Flaw::TooDeep.in_field("the manifest").in_file(&path).into());
        }
        self::keys::check_lengths(&text).map_err(|finding| finding.in_file(&path))?;
        let format = json::member(&text, "format");
        let (kind, read): (_, fn(&str) -> _) = match format.and_then(json::string).as_deref() {
            Some(interchange::FORMAT) => (Format::Package, |text| Keys::accept(interchange::read(text))),
            Some(snapshot_v2::FORMAT) => (Format::SnapshotV2, |text| Keys::accept(snapshot_v2::read(text))),
            Some(handoff::FORMAT) => (Format::Handoff, handoff::read),
            Some(delta::FORMAT) => (Format::Delta, delta::read),
            _ => return refuse(Reason::UnsupportedFormat, describe_format(&text, format)),
        };
        let known = kind.layout().schema_version();
        let version = json::member(&text, "schema_version").filter(|&version| version != "null");
        if let Some(version) = version.filter(|version| version.parse::<f64>().is_ok_and(|v| v != known as f64)) {
            let message = format!("schema_version is {}, and only {known} is known", excerpt(version));
            return refuse(Reason::UnsupportedSchema, message);
        }
        let mut manifest: Manifest = read(&text).map_err(|finding: Box<Finding>| finding.in_file(&path))?;
        if version.is_none() {
            manifest.warnings.push(incomplete("schema_version is missing"));
        }
        manifest.is_redacted = json::member(&text, REDACTED) == Some("true");
        if json::member(&text, SALVAGED) == Some("true") {
            let message = "it was salvaged from a damaged store, and may lack records or hold damaged ones";
            manifest.warnings.push(Finding::new(Reason::Salvaged, message));
        }
        manifest.warnings = manifest.warnings.into_iter().map(|warning| warning.in_file(&path)).collect();
        Ok((manifest, text))
    }

    pub(super) fn attachments(&self, container: &Container, records: &[FileReference]) -> snapshot_v2::Matched {
        self.v2.as_ref().map(|claims| claims.attachments(container, &self.files, records)).unwrap_or_default()
    }
}

fn describe_format(text: &str, format: Option<&str>) -> String {
    match format {
        Some(format) => format!("the format {} is not a snapshot format", excerpt(format)),
        None if json::member(text, "mount_path").is_some() => "this is a mount; its store is hotmem.sqlite".into(),
        None => "the manifest names no format".into(),
    }
}

pub(super) fn incomplete(message: &str) -> Finding {
    Finding::new(Reason::IncompleteManifest, message)
}

/// Reads an integer, or an optional one. As in JSON Schema, and unlike in serde, it may be written as `2.0`.
pub(super) fn whole<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    let integer = |number: Number| match number.as_f64().filter(|_| number.is_f64()).and_then(json::whole) {
        Some(whole) => Number::from(whole),
        None => number,
    };
    let value = serde_json::Value::from(Option::<Number>::deserialize(from)?.map(integer));
    T::deserialize(value).map_err(serde::de::Error::custom)
}

pub(super) fn parse<T: DeserializeOwned>(text: &str, reason: Reason) -> Result<T, Box<Finding>> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
        .map_err(|error| Box::new(Finding::new(reason, excerpt(&error.to_string()))))
}

/// The bytes of a manifest or one of its side files: indented, sorted and in ASCII.
pub(super) fn encode(value: &serde_json::Value, shown_as: &Path) -> Result<Vec<u8>> {
    let mut text = String::new();
    for character in format!("{value:#}\n").chars() {
        match character {
            ..='~' => text.push(character),
            _ => text.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
        }
    }
    if text.len() > limits::MANIFEST_BYTES {
        let message = "there are too many file references for one manifest; an interchange package does not list them";
        return Err(Error::refuse(Reason::LimitExceeded, shown_as, message));
    }
    Ok(text.into_bytes())
}
