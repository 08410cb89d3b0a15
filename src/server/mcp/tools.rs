//! A tool: its name, what it may change, its arguments, and the call behind it.

use std::sync::{Arc, OnceLock};

use rmcp::model::ToolAnnotations;
use schemars::{Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{McpServer, loose, schema};
use crate::format::json;
use crate::server::Service;
use crate::server::access::Access;
use crate::server::refusal::{Answer, Refusal};
use crate::server::reply::to_json;
use crate::server::unknown_key::UnknownKey;
use crate::server::verbs::Arguments;

/// The argument of a tool for one memory, and its other name.
const ID_KEYS: [&str; 2] = ["memory_id", "id"];
/// The arguments of `add_memory` that refer to a file, which a bound caller cannot do.
const FILE_KEYS: [&str; 5] = ["file_uri", "byte_offset", "byte_length", "source_format", "source_checksum"];

/// Tools that are offered together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum ToolSet {
    /// Add, search, list, read, edit and delete memories.
    #[default]
    Memory,
    /// Typed records and entities.
    Records,
    /// Snapshot, hydrate and verify.
    Backup,
    /// Handoffs, and a project's briefs and history.
    Handoff,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Reads,
    /// It only ever adds.
    Adds,
    /// It can replace a backup or a row.
    Replaces,
}

/// It gets the arguments as the text of a JSON object.
type Handler = Box<dyn Fn(&McpServer, &str) -> Answer<String> + Send + Sync>;

pub(crate) struct Tool {
    pub(crate) name: &'static str,
    pub(crate) set: ToolSet,
    effect: Effect,
    description: &'static str,
    pub(super) arguments: fn(&mut SchemaGenerator) -> Schema,
    takes_id: bool,
    schema: OnceLock<Value>,
    handler: Handler,
}

impl Tool {
    pub(crate) fn new<A: Arguments, R: Serialize>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        call: impl Fn(&McpServer, A) -> Answer<R> + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Box::new(move |server, arguments| to_json(&call(server, parse(arguments)?)?));
        let (set, schema) = Default::default();
        Self { name, set, effect, description, arguments: A::json_schema, takes_id: false, schema, handler }
    }

    /// A tool for one memory. It takes the id that its route has in the path.
    pub(crate) fn by_id<A: Arguments, R: Serialize + 'static>(
        name: &'static str,
        effect: Effect,
        description: &'static str,
        call: fn(&Service, &str, A) -> Answer<R>,
    ) -> Self {
        let handler: Handler = Box::new(move |server, arguments| {
            let (ids, others): (Vec<_>, Vec<_>) =
                json::members(arguments).partition(|(key, _)| ID_KEYS.contains(&&**key));
            let others = parse(&json::object(others))?;
            let Some(id) = ids.first().filter(|_| ids.len() == 1).and_then(|(_, id)| json::string(id)) else {
                return Err(invalid("give one memory_id, as a string"));
            };
            to_json(&call(&server.service()?, &id, others)?)
        });
        Self { takes_id: true, handler, ..Self::new(name, effect, description, |_, _: A| Ok(())) }
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.effect == Effect::Reads
    }

    /// `arguments` is JSON, as the client sent it.
    pub(super) fn call(&self, server: &McpServer, arguments: &str) -> Answer<String> {
        json::check_text(arguments).map_err(|flaw| invalid(&flaw.in_field("the arguments").message))?;
        match loose::tidy(arguments, self.schema()) {
            object if object.starts_with('{') => (self.handler)(server, &object),
            nothing if ["null", "\"\""].contains(&&*nothing) => (self.handler)(server, "{}"),
            _ => Err(invalid("they must be a JSON object")),
        }
    }

    /// Without the arguments that this caller has no use for.
    pub(super) fn describe(&self, access: &Access) -> rmcp::model::Tool {
        let mut schema = self.schema().as_object().cloned().unwrap_or_default();
        if let Some(properties) =
            schema.get_mut("properties").and_then(Value::as_object_mut).filter(|_| access.is_bound())
        {
            properties
                .retain(|key, _| !FILE_KEYS.contains(&&**key) && (key != "namespace" || access.namespaces.len() > 1));
        }
        let hints = ToolAnnotations::new().read_only(self.is_read_only()).destructive(self.effect == Effect::Replaces);
        rmcp::model::Tool::new(self.name, self.description, Arc::new(schema)).annotate(hints.open_world(false))
    }

    fn schema(&self) -> &Value {
        self.schema.get_or_init(|| {
            let mut schema = Value::Object(schema::of(self.arguments));
            if self.takes_id {
                (schema["properties"][ID_KEYS[0]], schema["required"]) =
                    (json!({"type": "string"}), json!([ID_KEYS[0]]));
            }
            schema
        })
    }
}

fn invalid(problem: &str) -> Refusal {
    Refusal::new(422, "invalid_request", format!("invalid arguments: {problem}"))
}

fn parse<T: DeserializeOwned>(arguments: &str) -> Answer<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(arguments)).map_err(|error| {
        // The line and column are those of the tidied text, which the caller has not seen.
        let without_place =
            |text: String| text.rsplit_once(" at line ").map_or(text.clone(), |(start, _)| start.into());
        invalid(&match UnknownKey::in_message(&error.inner().to_string()) {
            Some(unknown) if error.path().iter().len() > 1 => format!("{}: {}", error.path(), unknown.advice()),
            Some(unknown) => unknown.advice(),
            None => without_place(error.to_string()),
        })
    })
}
