//! A record as a program builds and reads it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;

use super::record::json;
use crate::{Finding, Reason, Result};

/// One memory, with the keys of a line in a package: `identifier`, `fact_text`, `namespace`, `tags` and so on.
///
/// Values are kept as JSON text, so a record that is read and written again is unchanged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryRecord(BTreeMap<String, String>);

impl MemoryRecord {
    /// A fact about `identifier`, such as `billing/refunds`.
    pub fn new(identifier: &str, fact_text: &str) -> Self {
        Self(BTreeMap::new()).with("identifier", identifier).with("fact_text", fact_text)
    }

    /// A record from the text of a JSON object, such as a line of a package.
    pub fn from_json(text: &str) -> Result<Self> {
        json::check_text(text).map_err(|flaw| *flaw.in_field("the record"))?;
        if !text.trim_start().starts_with('{') {
            return Err(Finding::new(Reason::InvalidRecord, "a record is a JSON object").into());
        }
        Ok(Self::from_line(text))
    }

    /// Sets a key. A new `fact_text` drops the hash and the embedding of the old one.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        if key == "fact_text" {
            self.0.retain(|key, _| key != "content_hash" && !key.starts_with("embedding"));
        }
        self.0.insert(key.to_owned(), value.into().to_string());
        self
    }

    /// The value of a key, if the record has it.
    pub fn get(&self, key: &str) -> Option<Value> {
        serde_json::from_str(self.0.get(key)?).ok()
    }

    /// The value of a key, if it is a string.
    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        json::string(self.0.get(key)?)
    }

    /// The record as one line of JSON.
    pub fn to_json(&self) -> String {
        let members = Vec::from_iter(self.0.iter().map(|(key, value)| format!("{}:{value}", json::quote(key))));
        format!("{{{}}}", members.join(","))
    }

    pub(super) fn from_line(line: &str) -> Self {
        Self(json::members(line).map(|(key, value)| (key.into_owned(), value.to_owned())).collect())
    }
}
