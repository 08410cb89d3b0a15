//! A tool: its name, what it may change, its arguments, and the call behind it.

use std::sync::Arc;

use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::McpServer;
use crate::server::refusal::{Answer, Refusal};
use crate::server::reply::to_json;
use crate::server::unknown_key::UnknownKey;
use crate::server::verbs::Arguments;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    /// It only ever adds.
    Adds,
    /// It can replace a backup or a row.
    Replaces,
}

type Handler = Box<dyn Fn(&McpServer, JsonObject) -> Answer<String> + Send + Sync>;

pub(crate) struct Tool {
    pub(super) name: &'static str,
    effect: Effect,
    description: &'static str,
    pub(super) arguments: fn(&mut SchemaGenerator) -> Schema,
    pub(super) handler: Handler,
}

impl Tool {
    pub(crate) fn new<A: Arguments, R: Serialize>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        call: impl Fn(&McpServer, A) -> Answer<R> + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Box::new(move |server, arguments| to_json(&call(server, parse(arguments)?)?));
        Self { name, effect, description, arguments: A::json_schema, handler }
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.effect == Effect::Reads
    }

    pub(super) fn describe(&self) -> rmcp::model::Tool {
        let hints = ToolAnnotations::new().read_only(self.is_read_only()).destructive(self.effect == Effect::Replaces);
        rmcp::model::Tool::new(self.name, self.description, Arc::new(self.schema())).annotate(hints.open_world(false))
    }

    /// Not every client follows `$ref`, or takes an object without `properties`.
    fn schema(&self) -> JsonObject {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let mut schema = std::mem::take((self.arguments)(&mut settings.into_generator()).ensure_object());
        schema.retain(|key, _| key != "title" && key != "description");
        schema.entry("properties").or_insert(JsonObject::new().into());
        schema
    }
}

fn parse<T: DeserializeOwned>(mut arguments: JsonObject) -> Answer<T> {
    // Models send null for an argument that they mean to leave out.
    arguments.retain(|_, value| !value.is_null());
    serde_path_to_error::deserialize(serde_json::Value::Object(arguments)).map_err(|error| {
        let cause = error.inner().to_string();
        let problem = match UnknownKey::in_message(&cause) {
            Some(unknown) if error.path().iter().len() > 1 => format!("{}: {}", error.path(), unknown.advice()),
            Some(unknown) => unknown.advice(),
            None => error.to_string(),
        };
        Refusal::new(422, "invalid_request", format!("invalid arguments: {problem}"))
    })
}
