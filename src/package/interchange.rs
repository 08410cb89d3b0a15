//! The manifest of `hotmem-interchange-v1`.

use serde::Deserialize;
use serde_json::json;

use super::manifest::{self, Files, Manifest};
use super::tally::Tally;
use super::{Format, shapes};
use crate::record::embedding::{HASH_DIM, HASH_MODEL};
use crate::record::identity::Digest;
use crate::{Finding, Reason};

pub(super) const FORMAT: &str = "hotmem-interchange-v1";

#[derive(Deserialize)]
struct Declared {
    #[serde(rename = "schema_version", default, deserialize_with = "shapes::whole")]
    _schema_version: Option<u64>,
    #[serde(deserialize_with = "shapes::whole")]
    record_count: u64,
    logical_id: Option<String>,
    #[serde(deserialize_with = "shapes::entries")]
    files: Files,
    created_at: Option<String>,
}

pub(super) fn read(text: &str) -> Result<Manifest, Box<Finding>> {
    let Declared { record_count, logical_id, files, created_at, .. } =
        manifest::parse(text, Reason::MalformedManifest)?;
    let warnings = Vec::from_iter(logical_id.is_none().then(|| manifest::incomplete("logical_id is missing")));
    Ok(Manifest { format: Format::Package, files, record_count, logical_id, created_at, v2: None, warnings })
}

/// The keys that are particular to this format.
pub(super) fn describe(tally: &Tally, logical_id: Digest) -> serde_json::Value {
    let (model, dim) = match (tally.spaces.first(), tally.spaces.len()) {
        (None, _) => (HASH_MODEL, HASH_DIM),
        (Some((model, dim)), 1) => (model.as_str(), *dim),
        _ => ("mixed", 0),
    };
    json!({
        "format": FORMAT,
        "record_count": tally.count,
        "logical_id": logical_id.to_string(),
        "source": {"kind": "hotmem-dump"},
        "embedding": {"model": model, "dim": dim},
    })
}
