//! A verb's own options as the arguments of a call, with a path beside them.
//!
//! `#[serde(flatten)]` would do, but it neither refuses unknown keys by name nor says which value is wrong.

use std::fmt;

use schemars::JsonSchema;
use serde::de::value::{self, MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// A path, and the options for it.
#[derive(Default, JsonSchema)]
#[schemars(rename = "{O}", deny_unknown_fields)]
pub(crate) struct WithPath<O> {
    /// A .jsonl or .jsonl.gz file, or a package. hydrate also takes a Markdown bundle or another store. The default is swap.jsonl.
    pub(crate) path: Option<String>,
    /// Another name for path.
    pub(crate) file: Option<String>,
    #[schemars(flatten)]
    pub(crate) options: O,
}

impl<'de, O: Deserialize<'de> + Default> Deserialize<'de> for WithPath<O> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de, O: Deserialize<'de>> Visitor<'de> for WithPath<O> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Self, M::Error> {
        let mut rest = OtherKeys { map, path: None, file: None };
        let options = O::deserialize(MapAccessDeserializer::new(&mut rest))?;
        Ok(Self { path: rest.path.flatten(), file: rest.file.flatten(), options })
    }
}

/// Keeps `path` and `file`, and hands on every other key.
struct OtherKeys<M> {
    map: M,
    path: Option<Option<String>>,
    file: Option<Option<String>>,
}

impl<'de, M: MapAccess<'de>> MapAccess<'de> for OtherKeys<M> {
    type Error = M::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, M::Error> {
        while let Some(key) = self.map.next_key::<String>()? {
            let (name, slot) = match key.as_str() {
                "path" => ("path", &mut self.path),
                "file" => ("file", &mut self.file),
                // The error for an unknown key ends with the list of known ones.
                other => {
                    let key = seed.deserialize(StrDeserializer::<value::Error>::new(other));
                    return key.map(Some).map_err(|error| Error::custom(format!("{error}, `path`, `file`")));
                }
            };
            if slot.replace(self.map.next_value()?).is_some() {
                return Err(Error::duplicate_field(name));
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, M::Error> {
        self.map.next_value_seed(seed)
    }
}
