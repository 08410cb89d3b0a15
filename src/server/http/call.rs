//! Reads the arguments of a request, and words what is wrong with them.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::Query;
use axum::http::{HeaderMap, Uri, header};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::routes::Input;
use crate::finding::excerpt;
use crate::server::NoArguments;
use crate::server::access::Access;
use crate::server::refusal::{Answer, Refusal};
use crate::server::unknown_key::UnknownKey;

/// A request that has been read whole.
pub(super) struct Call {
    /// The `{memory_id}` of the path, or nothing.
    pub(super) id: String,
    pub(super) access: Arc<Access>,
    uri: Uri,
    is_json: bool,
    pub(super) body: Bytes,
}

impl Call {
    pub(super) fn new(id: String, access: Arc<Access>, uri: Uri, headers: &HeaderMap, body: Bytes) -> Self {
        let kind = headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        let is_json = kind.is_some_and(|kind| kind.trim().to_ascii_lowercase().ends_with("json"));
        Self { id, access, uri, is_json, body }
    }

    pub(super) fn has_body(&self) -> bool {
        !matches!(self.body.trim_ascii(), b"" | b"null")
    }

    /// Refuses arguments in a part of the request that its route does not read.
    pub(super) fn check_unread_parts(&self, input: Input) -> Answer<()> {
        let misplaced = |part, message| Err(Refusal::invalid("extra_forbidden", &[part], message));
        let has_query = self.uri.query().is_some_and(|query| !query.is_empty());
        match input {
            Input::Json | Input::JsonOrNothing if has_query => {
                misplaced("query", "a POST or PATCH takes its arguments in the JSON body, and none in the query string")
            }
            Input::Query if self.has_body() && self.json::<NoArguments>().is_err() => {
                misplaced("body", "a GET or DELETE takes its arguments in the query string, and none in a body")
            }
            _ => Ok(()),
        }
    }

    /// A key that is repeated is a list, and `metadata.KEY` is a key of the object `metadata`.
    pub(super) fn query<R: DeserializeOwned>(&self) -> Answer<R> {
        let Query(pairs) = Query::<Vec<(String, String)>>::try_from_uri(&self.uri)
            .map_err(|rejection| invalid("query", ".", &rejection.body_text()))?;
        let mut values = BTreeMap::<String, Vec<Value>>::new();
        pairs.into_iter().for_each(|(key, value)| values.entry(key).or_default().push(value.into()));
        let (mut object, mut metadata) = (Map::new(), Map::new());
        for (key, mut list) in values {
            let value = if list.len() == 1 { list.remove(0) } else { list.into() };
            match key.strip_prefix("metadata.") {
                Some(inner) => metadata.insert(inner.to_owned(), value),
                None => object.insert(key, value),
            };
        }
        if !metadata.is_empty() && object.insert("metadata".into(), metadata.into()).is_some() {
            return Err(invalid("query", "metadata", "give metadata or metadata.KEY, and not both"));
        }
        serde_path_to_error::deserialize(Value::Object(object))
            .map_err(|error| invalid("query", &error.path().to_string(), &error.inner().to_string()))
    }

    pub(super) fn json<R: DeserializeOwned>(&self) -> Answer<R> {
        let refuse = |kind, message: &str| Err(Refusal::invalid(kind, &["body"], message));
        let (text, _, is_broken) = encoding_rs::UTF_8.decode(&self.body);
        match text.trim_start().chars().next() {
            None => return refuse("missing", "the request needs a JSON body"),
            // A web page can send any other type without asking first.
            _ if !self.is_json => return refuse("model_attributes_type", "Content-Type must be application/json"),
            _ if is_broken => return refuse("json_invalid", "the body is not UTF-8"),
            Some('{') => {}
            Some(_) => return refuse("model_attributes_type", "the body must be a JSON object"),
        }
        let mut reader = serde_json::Deserializer::from_str(&text);
        match serde_path_to_error::deserialize(&mut reader) {
            Ok(request) => reader.end().map(|()| request).or_else(|error| refuse("json_invalid", &error.to_string())),
            Err(error) if error.inner().is_data() => {
                Err(invalid("body", &error.path().to_string(), &error.inner().to_string()))
            }
            Err(error) => refuse("json_invalid", &error.inner().to_string()),
        }
    }
}

/// `field` and `message` are as serde words them.
fn invalid(part: &str, field: &str, message: &str) -> Refusal {
    if let Some(unknown) = UnknownKey::in_message(message) {
        let place = [part, &excerpt(unknown.key)];
        return Refusal::invalid("extra_forbidden", &place, &unknown.advice()).with("message", unknown.advice());
    }
    match message.strip_prefix("missing field `").and_then(|rest| rest.split_once('`')) {
        Some((field, _)) => Refusal::invalid("missing", &[part, field], "Field required"),
        None if field == "." => Refusal::invalid("value_error", &[part], &excerpt(message)),
        None => Refusal::invalid("value_error", &[part, field], &excerpt(message)),
    }
}
