//! Reads the values of a manifest as its JSON Schema does, where serde's own habits differ.

use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error};
use serde_json::{Number, Value};

use crate::format::record::json;

/// An integer, or an optional one, which may be spelled as `2.0`.
pub(crate) fn whole<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    let integer = |number: Number| match number.as_f64().filter(|_| number.is_f64()).and_then(json::whole) {
        Some(whole) => Number::from(whole),
        None => number,
    };
    let value = Value::from(Option::<Number>::deserialize(from)?.map(integer));
    T::deserialize(value).map_err(D::Error::custom)
}
