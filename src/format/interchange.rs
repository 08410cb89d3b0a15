//! The manifest of `hotmem-interchange-v1`.

use serde_json::json;

use super::Format;
use super::manifest::keys::Keys;
use super::manifest::{self, Manifest};
use super::record::embedding::{HASH_DIM, HASH_MODEL};
use super::tally::Tally;
use crate::Reason;
use crate::io::Digest;

pub(super) const FORMAT: &str = "hotmem-interchange-v1";

/// The manifest, and the faults in its keys. A faulty key is read as absent.
pub(super) fn read(text: &str) -> (Manifest, Keys) {
    let mut keys = Keys::new(Reason::MalformedManifest);
    let [version, count, logical_id, files, created_at] =
        keys.of_manifest(text, ["schema_version", "record_count", "logical_id", "files", "created_at"]);
    keys.count(version);
    let count = keys.required(count);
    let record_count = keys.count(count).unwrap_or_default();
    let (logical_id, files, created_at) = (keys.string(logical_id), keys.files(files), keys.string(created_at));
    let mut manifest = Manifest { logical_id, created_at, ..Manifest::new(Format::Package, files, record_count) };
    if manifest.logical_id.is_none() {
        manifest.warnings.push(manifest::incomplete("logical_id is missing"));
    }
    (manifest, keys)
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
