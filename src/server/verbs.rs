//! The one table of verbs, from which the HTTP routes, the OpenAPI document and the MCP tools are made.

use std::sync::LazyLock;

use axum::http::Method;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::http::routes::Lane::{self, Bulk, Read, Search, Write};
use super::http::routes::Route;
use super::mcp::arguments::{AsOf, NewLink, RecordId, Supersession};
use super::mcp::tools::Effect::{self, Adds, Reads, Replaces};
use super::mcp::tools::Tool;
use super::refusal::Answer;
use super::reply::timed;
use super::{McpServer, NoArguments, Service, ToolSet};
use crate::format::typed::{Actor, Link};
use crate::records::MemoryAction;

/// The tool that has to know which session calls it.
pub(super) const SAVE_TOOL: &str = "save_progress";

/// A caller that is bound to namespaces has only the routes and tools of the memory set.
pub(super) static VERBS: LazyLock<Verbs> = LazyLock::new(|| {
    let mut verbs = Verbs::default();
    verbs.add_set(ToolSet::Memory, &[Verbs::memories, Verbs::promotion, Verbs::operations]);
    verbs.add_set(ToolSet::Backup, &[Verbs::backups]);
    verbs.add_set(ToolSet::Handoff, &[Verbs::handoffs, Verbs::projects]);
    verbs.add_set(ToolSet::Records, &[Verbs::records]);
    verbs
});

#[derive(Default)]
pub(super) struct Verbs {
    pub(super) routes: Vec<Route>,
    pub(super) tools: Vec<Tool>,
}

// A table reads best with one route or tool on each line.
#[rustfmt::skip]
impl Verbs {
    fn memories(&mut self) {
        self.route(Route::add("/v1/add", "Add a memory; a known one keeps its row and its id"));
        self.tool("add_memory", Adds, "Remember one fact. A fact that is already known keeps its first row, whose id is returned.",
            |server, request| timed(|| server.add(request)));
        self.call(|service, request| timed(|| service.search(request)))
            .post("/v1/search", Search, "Find the memories that best match a query")
            .tool("search_memories", Reads, "Find the memories that best answer a question or match some words. It goes by meaning too if the store has a model. Read `warnings`: they say when only words were searched, so that other words may find more, and when the hits are only the nearest.");
        self.call(|service, request| timed(|| service.list(request)))
            .tool("list_memories", Reads, "List memories a page at a time, newest first, expired and archived ones included.");
        self.call(|service, NoArguments {}| service.health())
            .get("/v1/health", Read, "Say that the server runs, and on which store")
            .tool("memory_health", Reads, "Say how many memories there are.");
        self.call(|service, request| timed(|| service.memories(request)))
            .get("/v1/memories", Read, "List memories, a page at a time");
        self.route(Route::get("/v1/memory/{memory_id}", Read, "Show one memory, without touching its file",
            |service, id, NoArguments {}| service.memory(id)));
        self.tools.push(Tool::by_id("get_memory", Reads, "Read one memory in full, with its version.",
            |service, id, NoArguments {}| service.memory(id)));
        self.route(Route::post("/v1/memory/{memory_id}", Write, "Edit a memory; it keeps its id",
            |service, id, request| timed(|| service.edit(id, request))).with_method(Method::PATCH));
        self.tools.push(Tool::by_id("edit_memory", Replaces, "Correct a memory. It keeps its id, and what you leave out stays.",
            Service::edit));
        self.route(Route::get("/v1/memory/{memory_id}", Write, "Delete a memory and its earlier versions for good",
            |service, id, request| timed(|| service.delete(id, request))).with_method(Method::DELETE));
        self.tools.push(Tool::by_id("delete_memory", Replaces, "Delete a memory and its earlier versions for good.",
            Service::delete));
        self.route(Route::get("/v1/memory/{memory_id}/versions", Read, "List a memory's versions, newest first",
            |service, id, request| timed(|| service.versions(id, request))));
        self.tools.push(Tool::by_id("memory_versions", Reads, "List what a memory said before each edit.",
            Service::versions_for_agent));
        self.route(Route::read("/v1/memory/{memory_id}/hydrate", "Read one memory: its bytes, or with a body as JSON"));
        self.call(|service, request| timed(|| service.hydrate_batch(request)))
            .post("/v1/memory/hydrate-batch", Read, "Read several memories as JSON");
        self.call(|service, request| timed(|| service.files(request)))
            .get("/v1/files", Read, "List the file references");
    }

    fn operations(&mut self) {
        self.call(|_, NoArguments {}| Ok(super::openapi())).get("/openapi.json", Read, "This document");
        self.route(Route::liveness("Say that the server runs; it needs no token"));
        self.route(Route::metrics("/metrics", "Counts and times of requests, for Prometheus"));
    }

    fn backups(&mut self) {
        self.call(Service::snapshot_over_http)
            .post("/v1/snapshot", Bulk, "Export the store");
        self.call(Service::snapshot)
            .tool("snapshot", Replaces, "Export the store to a JSONL file or a package, in place of an earlier export at that path.");
        self.call(Service::hydrate)
            .post("/v1/hydrate", Bulk, "Restore into the store, all or nothing")
            .tool("hydrate", Replaces, "Verify a JSONL file or a package, and restore it into the store, all or nothing.");
        self.call(Service::verify)
            .post("/v1/verify", Bulk, "Check a package or a JSONL file")
            .tool("verify", Reads, "Check a package or a JSONL file completely.");
    }

    fn handoffs(&mut self) {
        self.call(Service::handoff_prepare)
            .post("/v1/handoff/prepare", Bulk, "Write a handoff from a session")
            .tool("handoff_prepare", Replaces, "Write a redacted handoff of an agent's session. It needs the user's consent.");
        self.call(Service::handoff_inspect)
            .get("/v1/handoff/inspect", Bulk, "Read a handoff; a failed check is part of the reply")
            .tool("handoff_inspect", Reads, "Read a handoff: its goal, status, checks and what it leaves out.");
        self.call(Service::handoff_verify)
            .post("/v1/handoff/verify", Bulk, "Check a handoff")
            .tool("handoff_verify", Reads, "Check a handoff completely.");
        self.call(Service::handoff_hydrate)
            .post("/v1/handoff/hydrate", Bulk, "Store a handoff's memories and brief, once")
            .tool("handoff_hydrate", Adds, "Store a handoff's memories and its brief, once.");
    }

    fn promotion(&mut self) {
        self.call(|service, request| timed(|| service.events(request)))
            .get("/v1/events", Read, "Page through the event log");
        self.route(Route::post("/v1/memory/{memory_id}/promote", Write, "Move a memory to its next state",
            |service, id, request| timed(|| service.promote(id, request))));
        self.route(Route::post("/v1/memory/{memory_id}/candidate", Write, "Flag a memory for promotion",
            |service, id, request| timed(|| service.mark_candidate(id, request))));
        self.call(|service, request| timed(|| service.candidates(request)))
            .get("/v1/promotion/candidates", Read, "List the memories that are flagged for promotion");
        self.call(|service, request| timed(|| service.by_state(request)))
            .get("/v1/promotion/by-state", Read, "List the memories in one promotion state");
        self.call(|service, NoArguments {}| Ok(service.promotion_states()))
            .get("/v1/promotion/states", Read, "List the promotion states and steps");
    }

    fn projects(&mut self) {
        self.tool("ask", Reads, "Answer a question with short passages from the project's decisions, memories and earlier sessions.",
            McpServer::ask);
        self.tool("resume_brief", Reads, "Get a task's brief: its goal, what is done, and the next step. If several tasks may be meant, the error lists them.",
            McpServer::brief);
        self.tool("show_source", Reads, "Open a source that a brief or an answer cites, such as L42, with the turns around it.",
            McpServer::show);
        self.tool(SAVE_TOOL, Adds, "Before you stop with work left, state the task's goal, your findings and the next step for the next session. They are marked as claims.",
            McpServer::save);
    }

    fn records(&mut self) {
        self.tool("record_add", Adds, "Record a problem, options, decision, specification, evidence, note or code_link, when the user asks for it. A decision stays proposed until a person confirms it.",
            |server, record| server.on_records(|records, control| records.add(&record, Actor::Agent, control)));
        self.tool("record_show", Reads, "Read one typed record, with its status and its links.",
            |server, RecordId { id }| server.on_records(|records, control| records.show(&id, control)));
        self.tool("record_list", Reads, "List the typed records that still stand, newest first, 20 at a time.",
            McpServer::records);
        self.tool("record_link", Adds, "Link two typed records. The relation must fit their kinds.",
            |server, NewLink { from, relation, to }| server.on_records(|records, control| records.link(&from, &Link::new(relation, to), Actor::Agent, control)));
        self.tool("record_supersede", Adds, "Put a new typed record in the place of one that no longer holds. The old one is kept.",
            |server, Supersession { id, successor }| server.on_records(|records, control| records.supersede(&id, &successor, Actor::Agent, control)));
        self.tool("record_check", Reads, "Report expired evidence, due revisits, weakened decisions, changed, missing or outdated code, and dangling links.",
            |server, AsOf { as_of }| server.on_records(|records, control| records.check(as_of.as_deref(), control)));
        self.tool("entity_add", Adds, "Declare a thing that typed records can be about, with its aliases.",
            |server, entity| server.on_records(|records, control| records.add_entity(&entity, Actor::Agent, control)));
        self.tool("entity_alias", Adds, "Admit or supersede aliases of an entity.",
            |server, change| server.on_records(|records, control| records.change_aliases(&change, Actor::Agent, control)));
        self.tool("entity_list", Reads, "List the entities and their aliases.",
            McpServer::entities);
        self.tool("memory_resolve", Reads, "Find the entity with an exact id or alias, or candidates that are like it.",
            |server, request| server.on_records(|records, control| records.memory(MemoryAction::Resolve, &request, control)));
        self.tool("memory_neighborhood", Reads, "Read the typed records about an entity, by kind and within a budget.",
            |server, request| server.on_records(|records, control| records.memory(MemoryAction::Neighborhood, &request, control)));
        self.tool("memory_recall", Reads, "Find the typed records of an entity, or of the project, that have some words.",
            |server, request| server.on_records(|records, control| records.memory(MemoryAction::Recall, &request, control)));
    }
}

/// What a call takes.
pub(super) trait Arguments: DeserializeOwned + JsonSchema + 'static {}
impl<T: DeserializeOwned + JsonSchema + 'static> Arguments for T {}

/// What a route gives back.
pub(super) trait Report: Serialize + JsonSchema + 'static {}
impl<T: Serialize + JsonSchema + 'static> Report for T {}

impl Verbs {
    pub(super) fn tool_named(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    fn add_set(&mut self, set: ToolSet, parts: &[fn(&mut Self)]) {
        let mut added = Self::default();
        parts.iter().for_each(|add| add(&mut added));
        added.routes.iter_mut().for_each(|route| route.is_for_tenants = set == ToolSet::Memory);
        added.tools.iter_mut().for_each(|tool| tool.set = set);
        self.routes.append(&mut added.routes);
        self.tools.append(&mut added.tools);
    }

    /// A call on the store, to be offered as a route, as a tool or as both.
    fn call<A, R>(&mut self, call: fn(&Service, A) -> Answer<R>) -> Verb<'_, A, R> {
        Verb { verbs: self, call }
    }

    /// A route that needs more than its arguments, such as the id in its path.
    fn route(&mut self, route: Route) {
        self.routes.push(route);
    }

    /// A tool that needs more than the store, such as the project.
    fn tool<A: Arguments, R: Serialize + 'static>(
        &mut self,
        name: &'static str,
        effect: Effect,
        description: &'static str,
        call: fn(&McpServer, A) -> Answer<R>,
    ) {
        self.tools.push(Tool::new(name, effect, description, call));
    }
}

struct Verb<'a, A, R> {
    verbs: &'a mut Verbs,
    call: fn(&Service, A) -> Answer<R>,
}

impl<A: Arguments, R: Serialize + 'static> Verb<'_, A, R> {
    fn tool(self, name: &'static str, effect: Effect, description: &'static str) {
        let Self { verbs, call } = self;
        verbs
            .tools
            .push(Tool::new(name, effect, description, move |server, arguments| call(&server.service()?, arguments)));
    }
}

impl<A: Arguments, R: Report> Verb<'_, A, R> {
    fn get(self, path: &'static str, lane: Lane, summary: &'static str) -> Self {
        let call = self.call;
        self.verbs.route(Route::get(path, lane, summary, move |service, _, arguments| call(service, arguments)));
        self
    }

    fn post(self, path: &'static str, lane: Lane, summary: &'static str) -> Self {
        let call = self.call;
        self.verbs.route(Route::post(path, lane, summary, move |service, _, arguments| call(service, arguments)));
        self
    }
}
