//! Every tool: its name, what it may change, its arguments, and the library call behind it.

use std::sync::Arc;

use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::McpServer;
use super::arguments::{Moment, NewLink, Question, RecordId, Succession, Thread};
use crate::format::typed::{Actor, Link};
use crate::records::{AliasChange, MemoryAction, MemoryRequest, NewEntity, NewRecord, RecordFilter, Records};
use crate::server::reply::{Answer, Refusal, Reply};
use crate::server::unknown_key::UnknownKey;
use crate::server::{
    AddRequest, HandoffPackageRequest, HandoffPrepareRequest, HydrateRequest, ListRequest, Nothing, SearchRequest,
    SnapshotRequest, VerifyRequest,
};
use crate::{Control, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    /// It only ever adds.
    Adds,
    /// It can replace a backup or a row.
    Replaces,
}

pub(super) struct Tool {
    pub(super) name: &'static str,
    effect: Effect,
    description: &'static str,
    schema: fn() -> JsonObject,
    pub(super) call: fn(&McpServer, JsonObject) -> Answer,
}

macro_rules! tools {
    ($($name:literal, $effect:ident, $description:literal, |$server:ident, $arguments:tt: $type:ty| $call:expr;)*) => {
        pub(super) const TOOLS: &[Tool] = &[$(Tool {
            name: $name,
            effect: Effect::$effect,
            description: $description,
            schema: schema::<$type>,
            call: |$server, arguments| {
                let $arguments: $type = parse(arguments)?;
                $call
            },
        },)*];
    };
}

tools! {
    "add_memory", Adds, "Remember one fact. A fact that is already known keeps its first row, whose id is returned.",
    |server, request: AddRequest| add(server, request);
    "search_memories", Reads, "Find the memories that best answer a question or match some words. No hit means that nothing fits.",
    |server, request: SearchRequest| server.service()?.search(request);
    "list_memories", Reads, "List memories, newest first, expired and archived ones included.",
    |server, request: ListRequest| server.service()?.list(request);
    "memory_health", Reads, "Say which store is served, and how many memories it has.",
    |server, _: Nothing| server.service()?.health();
    "snapshot", Replaces, "Export the store to a JSONL file or a package, in place of an earlier export at that path.",
    |server, request: SnapshotRequest| server.service()?.snapshot(request);
    "hydrate", Replaces, "Verify a JSONL file or a package, and restore it into the store, all or nothing.",
    |server, request: HydrateRequest| server.service()?.hydrate(request);
    "verify", Reads, "Check a package or a JSONL file completely.",
    |server, request: VerifyRequest| server.service()?.verify(request);

    "handoff_prepare", Replaces, "Write a redacted handoff of an agent's session. It needs the user's consent.",
    |server, request: HandoffPrepareRequest| server.service()?.handoff_prepare(request);
    "handoff_inspect", Reads, "Read a handoff: its goal, status, checks and what it leaves out.",
    |server, request: HandoffPackageRequest| server.service()?.handoff_inspect(request);
    "handoff_verify", Reads, "Check a handoff completely.",
    |server, request: HandoffPackageRequest| server.service()?.handoff_verify(request);
    "handoff_hydrate", Adds, "Store a handoff's memories and its brief, once.",
    |server, request: HandoffPackageRequest| server.service()?.handoff_hydrate(request);

    "ask", Reads, "Answer a question with short passages from the project's decisions, memories and earlier sessions.",
    |server, question: Question| ask(server, question);
    "resume_brief", Reads, "Get the brief of the project's last saved session: its goal, what is done, and the next step.",
    |server, thread: Thread| brief(server, thread);

    "record_add", Adds, "Record a problem, options, decision, specification, evidence, note or code_link, when the user asks for it. A decision stays proposed until a person confirms it.",
    |server, record: NewRecord| on_records(server, |records, control| records.add(&record, Actor::Agent, control));
    "record_show", Reads, "Read one typed record, with its status and its links.",
    |server, record: RecordId| on_records(server, |records, control| records.show(&record.id, control));
    "record_list", Reads, "List the typed records that still stand, newest first.",
    |server, filter: RecordFilter| on_records(server, |records, control| records.list(&filter, control));
    "record_link", Adds, "Link two typed records. The relation must fit their kinds.",
    |server, link: NewLink| on_records(server, |records, control| {
        records.link(&link.from, &Link::new(link.relation, link.to), Actor::Agent, control)
    });
    "record_supersede", Adds, "Put a new typed record in the place of one that no longer holds. The old one is kept.",
    |server, change: Succession| on_records(server, |records, control| {
        records.supersede(&change.id, &change.successor, Actor::Agent, control)
    });
    "record_check", Reads, "Report expired evidence, due revisits, changed or missing code, and dangling links.",
    |server, moment: Moment| on_records(server, |records, control| records.check(moment.as_of.as_deref(), control));

    "entity_add", Adds, "Declare a thing that typed records can be about, with its aliases.",
    |server, entity: NewEntity| on_records(server, |records, control| records.add_entity(&entity, Actor::Agent, control));
    "entity_alias", Adds, "Admit or supersede aliases of an entity.",
    |server, change: AliasChange| on_records(server, |records, control| records.change_aliases(&change, Actor::Agent, control));
    "entity_list", Reads, "List the entities and their aliases.",
    |server, _: Nothing| entities(server);
    "memory_resolve", Reads, "Find the entity with an exact id or alias, or candidates that are like it.",
    |server, request: MemoryRequest| memory(server, MemoryAction::Resolve, &request);
    "memory_neighborhood", Reads, "Read the typed records about an entity, by kind and within a budget.",
    |server, request: MemoryRequest| memory(server, MemoryAction::Neighborhood, &request);
    "memory_recall", Reads, "Find the typed records of an entity, or of the project, that have some words.",
    |server, request: MemoryRequest| memory(server, MemoryAction::Recall, &request);
}

impl Tool {
    pub(super) fn is_read_only(&self) -> bool {
        self.effect == Effect::Reads
    }

    pub(super) fn describe(&self) -> rmcp::model::Tool {
        let hints = ToolAnnotations::new().read_only(self.is_read_only()).destructive(self.effect == Effect::Replaces);
        rmcp::model::Tool::new(self.name, self.description, Arc::new((self.schema)())).annotate(hints.open_world(false))
    }
}

/// Not every client follows `$ref`, or takes an object without `properties`.
fn schema<T: JsonSchema>() -> JsonObject {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = std::mem::take(settings.into_generator().into_root_schema_for::<T>().ensure_object());
    schema.retain(|key, _| !["$schema", "title", "description"].contains(&key.as_str()));
    schema.entry("properties").or_insert(JsonObject::new().into());
    schema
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

fn add(server: &McpServer, mut request: AddRequest) -> Answer {
    if request.fact.as_ref().is_some_and(|fact| fact.trim().is_empty()) {
        return Err(Refusal::invalid("value_error", &["body", "fact"], "the text is empty"));
    }
    request.source.get_or_insert_with(|| "mcp".into());
    server.service()?.add(request)
}

fn ask(server: &McpServer, Question { question, thread, top_k }: Question) -> Answer {
    let (limit, control) = (top_k.map_or(5, |most| most.get().into()), Control::default());
    let service = server.service()?;
    let passages = match service.project() {
        None if thread.is_none() => crate::projects::ask::ask(service.db(), &question, limit, &control)?,
        _ => server.project()?.ask(&question, thread.as_deref(), limit, &control)?,
    };
    Ok(Reply::listing("passages", &passages))
}

fn brief(server: &McpServer, Thread { thread }: Thread) -> Answer {
    Ok(Reply::of(&server.project()?.brief(thread.as_deref(), &Control::default())?))
}

fn on_records<T: Serialize>(server: &McpServer, call: impl FnOnce(&Records, &Control) -> Result<T>) -> Answer {
    Ok(Reply::of(&call(&server.records()?, &Control::default())?))
}

fn entities(server: &McpServer) -> Answer {
    let (entities, warnings) = server.records()?.entities(&Control::default())?;
    Ok(Reply::listing("entities", &entities).with("warnings", &warnings))
}

fn memory(server: &McpServer, action: MemoryAction, request: &MemoryRequest) -> Answer {
    on_records(server, |records, control| records.memory(action, request, control))
}
