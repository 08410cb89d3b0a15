//! JSON from another system. Values stay text, so that no number is rounded.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::format::json;

/// The members of an object that a reader has not taken yet. A null counts as absent.
#[derive(Default)]
pub(crate) struct Object<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Object<'a> {
    /// Any other value has no members.
    pub(crate) fn of(json: &'a str) -> Self {
        Self(json::members(json).collect())
    }

    /// The first item of an array, or else the value itself.
    pub(crate) fn first_of(json: &'a str) -> Self {
        Self::of(json::items(json).next().unwrap_or(json))
    }

    /// Fails where [`Object::of`] would lose something.
    pub(crate) fn checked(json: &'a str) -> Result<Self, String> {
        json::check(json).map_err(|flaw| flaw.in_field("the entry").message)?;
        if json.starts_with('{') { Ok(Self::of(json)) } else { Err("the entry is not a JSON object".into()) }
    }

    /// Renames `replacedBy` to `replaced_by`, unless that has a value too.
    pub(crate) fn in_snake_case(mut self) -> Self {
        self.0.retain(|(_, value)| *value != "null");
        let given = HashSet::<String>::from_iter(self.0.iter().map(|(key, _)| key.to_string()));
        for (key, _) in &mut self.0 {
            let mut snake = String::new();
            for character in key.chars() {
                if character.is_ascii_uppercase() && !snake.is_empty() {
                    snake.push('_');
                }
                snake.push(character.to_ascii_lowercase());
            }
            if key.starts_with(|first: char| first.is_ascii_lowercase()) && !given.contains(&snake) {
                *key = snake.into();
            }
        }
        self
    }

    pub(crate) fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| *value).filter(|&value| value != "null")
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(name, _)| name == key)
    }

    /// A string, or the digits of a number.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        self.get(key).and_then(text)
    }

    pub(crate) fn object(&self, key: &str) -> Object<'a> {
        Self::of(self.get(key).unwrap_or_default())
    }

    pub(crate) fn items(&self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        json::items(self.get(key).unwrap_or_default())
    }

    pub(crate) fn has_list(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.starts_with('['))
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<&'a str> {
        let value = self.get(key);
        self.0.retain(|(name, _)| name != key);
        value
    }

    /// A value that is no text stays.
    pub(crate) fn take_text(&mut self, key: &str) -> Option<String> {
        let text = self.text(key)?;
        self.take(key);
        Some(text)
    }

    /// A value that is no list of texts stays.
    pub(crate) fn take_texts(&mut self, key: &str) -> Vec<String> {
        let Some(texts) = self.items(key).map(text).collect() else { return Vec::new() };
        if self.has_list(key) {
            self.take(key);
        }
        texts
    }

    pub(crate) fn require(&mut self, key: &str) -> Result<String, String> {
        self.take_text(key).ok_or_else(|| format!("the entry has no text under {key:?}"))
    }

    pub(crate) fn rest(self) -> impl Iterator<Item = (Cow<'a, str>, &'a str)> {
        self.0.into_iter()
    }
}

/// A string, or the digits of a number.
pub(crate) fn text(json: &str) -> Option<String> {
    match json.as_bytes().first()? {
        b'-' | b'0'..=b'9' => Some(json.to_owned()),
        _ => json::string(json).map(Cow::into_owned),
    }
}

/// A string, with U+FFFD for each half of a character. JavaScript cuts texts in the middle of an emoji.
pub(crate) fn lossy_string(json: &str) -> Option<String> {
    struct Lossy;

    impl serde::de::Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }
    serde::Deserializer::deserialize_bytes(&mut serde_json::Deserializer::from_str(json), Lossy).ok()
}
