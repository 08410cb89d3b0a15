//! Reads a client's arguments also in the other forms that have one obvious meaning.

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Up to this, a float holds every integer.
const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A number, flag or choice. `"5"` and `5.0` are read as `5`, and `null` and `""` as the default.
pub(crate) fn scalar<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(deserializer: D) -> Result<T, D::Error> {
    let value = match Value::deserialize(deserializer)? {
        Value::Null => return Ok(T::default()),
        Value::String(text) if text.is_empty() => return Ok(T::default()),
        Value::String(text) => serde_json::from_str(&text).unwrap_or(Value::String(text)),
        value => value,
    };
    let whole = value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0 && number.abs() <= EXACT);
    T::deserialize(whole.map_or(value, |number| Value::from(number as i64))).map_err(D::Error::custom)
}

/// A list of names, or one. A list that was sent as a string is read as that list.
pub(crate) fn names<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let is_list =
        |text: &str| text.trim().strip_prefix('[').is_some_and(|rest| rest.trim().starts_with(['"', '\'', ']']));
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(Vec::new()),
        Value::String(text) if is_list(&text) => {
            serde_json::from_str(&text).map_err(|error| D::Error::custom(format!("not a JSON list of names: {error}")))
        }
        name @ Value::String(_) => T::deserialize(name).map(|name| vec![name]).map_err(D::Error::custom),
        list => Vec::deserialize(list).map_err(D::Error::custom),
    }
}

/// The same where an empty list differs from none.
pub(crate) fn given_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Option::<Value>::deserialize(deserializer)?.map(|value| names(value).map_err(D::Error::custom)).transpose()
}

/// The names that a call is limited to. An empty list must not stand for all of them.
pub(crate) fn some_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match given_names(deserializer)? {
        Some(list) if list.is_empty() => {
            Err(D::Error::custom("the list is empty; name at least one, or leave the key out for all"))
        }
        list => Ok(list.unwrap_or_default()),
    }
}
