//! Reads the values of a manifest as its JSON Schema does, where serde's own habits differ.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, Error, MapAccess, Visitor};
use serde_json::{Number, Value};

use crate::record::json;

/// An integer, or an optional one, which may be spelled as `2.0`.
pub(super) fn whole<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    let integer = |number: Number| match number.as_f64().filter(|_| number.is_f64()).and_then(json::whole) {
        Some(whole) => Number::from(whole),
        None => number,
    };
    let value = Value::from(Option::<Number>::deserialize(from)?.map(integer));
    T::deserialize(value).map_err(D::Error::custom)
}

/// An object whose values are objects.
pub(super) fn entries<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<BTreeMap<String, T>, D::Error> {
    Ok(BTreeMap::deserialize(from)?.into_iter().map(|(name, Object(entry))| (name, entry)).collect())
}

/// An optional array of objects.
pub(super) fn objects<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<Vec<T>>, D::Error> {
    Ok(Option::<Vec<_>>::deserialize(from)?.map(|items| items.into_iter().map(|Object(item)| item).collect()))
}

/// A derived struct also takes an array of its values. This takes only an object.
struct Object<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        struct Keys<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Keys<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }
        from.deserialize_map(Keys(PhantomData)).map(Object)
    }
}
