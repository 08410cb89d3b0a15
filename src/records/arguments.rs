//! Checks on what a caller sends that the types alone do not make.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use crate::format::typed::{Details, RecordKind};

/// Stored details may have keys from a later version, but an unknown key of a caller's would be lost.
pub(super) fn known_details<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Details, D::Error> {
    let given = Map::deserialize(deserializer)?;
    let known = [&Details::KEYS[..], &["constraints", "approaches", "extra"]].concat();
    match given.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(D::Error::custom(format!("unknown field `{key}`, expected one of `{}`", known.join("`, `")))),
        None => Details::deserialize(Value::Object(given)).map_err(D::Error::custom),
    }
}

/// An empty list must not stand for every kind.
pub(super) fn some_kinds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<RecordKind>, D::Error> {
    let kinds = Some(Vec::deserialize(deserializer)?).filter(|kinds| !kinds.is_empty());
    kinds.ok_or_else(|| D::Error::custom("the list is empty; name at least one, or leave the key out for all"))
}
