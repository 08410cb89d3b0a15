//! The one table of routes, from which both the router and the OpenAPI document are made.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, State, rejection::PathRejection};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{self, MethodFilter};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, oneshot};

use super::body::{SMALL, Streamed};
use super::call::Call;
use crate::clock::milliseconds_since;
use crate::io::parallel;
use crate::server::reply::{Answer, Refusal, Reply};
use crate::server::{AddRequest, HydrateOneRequest, Service};

/// How a route takes its arguments, and their schema.
#[derive(Clone, Copy)]
pub(super) enum Input {
    Nothing,
    Query(fn(&mut SchemaGenerator) -> Schema),
    Json(fn(&mut SchemaGenerator) -> Schema),
    /// JSON for a JSON reply, or nothing for raw bytes.
    JsonOrNothing(fn(&mut SchemaGenerator) -> Schema),
}

type Handler = Arc<dyn Fn(Arc<App>, Call) -> Pin<Box<dyn Future<Output = Response> + Send>> + Send + Sync>;

pub(super) struct Route {
    pub(super) path: &'static str,
    pub(super) summary: &'static str,
    pub(super) input: Input,
    handler: Handler,
}

/// Each kind of work queues for threads of its own, so that none holds up another.
#[derive(Clone, Copy)]
enum Lane {
    Search,
    Read,
    /// These wait for as long as a restore takes.
    Write,
    Bulk,
}

struct App {
    service: Service,
    lanes: [Arc<Semaphore>; 4],
}

pub(super) fn table() -> Vec<Route> {
    use Lane::*;

    let add = Input::Json(SchemaGenerator::subschema_for::<AddRequest>);
    let read = Input::JsonOrNothing(SchemaGenerator::subschema_for::<HydrateOneRequest>);
    vec![
        plain("/v1/health", "Say that the server runs, and on which store", |service, _| service.health()),
        Route::new("/v1/add", "Add a memory; a known one keeps its row and its id", add, App::add),
        post("/v1/search", "Find the memories that best match a query", Search, |s, _, r| s.search(r)),
        get("/v1/memories", "List the memories of an identifier", Read, Service::memories),
        plain("/v1/memory/{memory_id}", "Show one memory, without touching its file", Service::memory),
        Route::new(
            "/v1/memory/{memory_id}/hydrate",
            "Read one memory: its bytes, or with a body as JSON",
            read,
            App::read,
        ),
        post("/v1/memory/hydrate-batch", "Read several memories as JSON", Read, |s, _, r| s.hydrate_batch(r)),
        get("/v1/files", "List the file references", Read, Service::files),
        post("/v1/snapshot", "Export the store", Bulk, |s, _, r| s.snapshot_for_client(r)),
        post("/v1/hydrate", "Restore into the store, all or nothing", Bulk, |s, _, r| s.hydrate(r)),
        post("/v1/verify", "Check a package or a JSONL file", Bulk, |s, _, r| s.verify(r)),
        post("/v1/handoff/prepare", "Write a handoff from a session", Bulk, |s, _, r| s.handoff_prepare(r)),
        post("/v1/handoff/verify", "Check a handoff", Bulk, |s, _, r| s.handoff_verify(r)),
        get(
            "/v1/handoff/inspect",
            "Read a handoff; a failed check is part of the reply",
            Bulk,
            Service::handoff_inspect,
        ),
        post("/v1/handoff/hydrate", "Store a handoff's memories and brief, once", Bulk, |s, _, r| s.handoff_hydrate(r)),
        get("/v1/events", "Page through the event log", Read, Service::events),
        post("/v1/memory/{memory_id}/promote", "Move a memory to its next state", Write, Service::promote),
        post("/v1/memory/{memory_id}/candidate", "Flag a memory for promotion", Write, Service::mark_candidate),
        get("/v1/promotion/candidates", "List the memories that are flagged for promotion", Read, Service::candidates),
        get("/v1/promotion/by-state", "List the memories in one promotion state", Read, Service::by_state),
        plain("/v1/promotion/states", "List the promotion states and steps", |service, _| service.promotion_states()),
        plain("/openapi.json", "This document", |_, _| Ok(Reply::of(&super::openapi()))),
    ]
}

fn plain(path: &'static str, summary: &'static str, work: fn(&Service, &str) -> Answer) -> Route {
    Route::new(path, summary, Input::Nothing, move |app, call| app.run(Lane::Read, move |s| work(s, &call.id)))
}

fn get<R>(path: &'static str, summary: &'static str, lane: Lane, work: fn(&Service, R) -> Answer) -> Route
where
    R: DeserializeOwned + JsonSchema + 'static,
{
    Route::new(path, summary, Input::Query(R::json_schema), move |app, call| {
        app.run(lane, move |s| work(s, call.query()?))
    })
}

fn post<R>(path: &'static str, summary: &'static str, lane: Lane, work: fn(&Service, &str, R) -> Answer) -> Route
where
    R: DeserializeOwned + JsonSchema + 'static,
{
    let input = Input::Json(SchemaGenerator::subschema_for::<R>);
    Route::new(path, summary, input, move |app, call| app.run(lane, move |s| work(s, &call.id, call.json()?)))
}

impl Route {
    fn new<F>(
        path: &'static str,
        summary: &'static str,
        input: Input,
        handle: impl Fn(Arc<App>, Call) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output: IntoResponse> + Send + 'static,
    {
        let handler: Handler = Arc::new(move |app, call| {
            let answer = call.check_unread_parts(&input).map(|()| handle(app, call));
            Box::pin(async {
                match answer {
                    Ok(answer) => answer.await.into_response(),
                    Err(refusal) => refusal.into_response(),
                }
            })
        });
        Self { path, summary, input, handler }
    }

    pub(super) fn is_post(&self) -> bool {
        matches!(self.input, Input::Json(_) | Input::JsonOrNothing(_))
    }
}

pub(super) fn router(service: Service) -> Router {
    // Searches keep their cores busy, so more of them at once would only make each one slower.
    let lanes = [parallel::threads() + 1, 16, 4, 4].map(|threads| Arc::new(Semaphore::new(threads)));
    let routes = table().into_iter().fold(Router::new(), |router, route| {
        let (method, handler) = (if route.is_post() { MethodFilter::POST } else { MethodFilter::GET }, route.handler);
        let handle = move |State(app), id: Result<Path<String>, PathRejection>, uri, headers: HeaderMap, body| {
            handler(app, Call::new(id.map(|Path(id)| id).unwrap_or_default(), uri, &headers, body))
        };
        router.route(route.path, routing::on(method, handle))
    });
    routes
        .fallback(async || Refusal::new(404, "not_found", "Not Found"))
        .method_not_allowed_fallback(async || Refusal::new(405, "method_not_allowed", "Method Not Allowed"))
        // The body was bounded as it was read.
        .layer(DefaultBodyLimit::disable())
        .with_state(Arc::new(App { service, lanes }))
}

impl App {
    /// Work that has begun is finished, even if its client goes away.
    async fn run<T: Send + 'static>(
        self: Arc<Self>,
        lane: Lane,
        work: impl FnOnce(&Service) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let turn = self.lanes[lane as usize].clone().acquire_owned().await;
        let work = tokio::task::spawn_blocking(move || {
            let answer = work(&self.service);
            drop(turn);
            answer
        });
        work.await.unwrap_or_else(|_| Err(broken()))
    }

    /// An add waits for its commit without a thread, and a small fact needs none to be checked.
    async fn add(self: Arc<Self>, call: Call) -> Answer {
        let (sender, answer) = oneshot::channel();
        let done = move |answer| drop(sender.send(answer));
        let small = (call.body.len() <= SMALL / 8).then(|| call.json::<AddRequest>()).transpose()?;
        match small.filter(|request| request.file_uri.is_none()) {
            Some(request) => self.service.begin_add(request, done)?,
            None => self.run(Lane::Read, move |service| service.begin_add(call.json()?, done)).await?,
        }
        answer.await.unwrap_or_else(|_| Err(broken()))
    }

    async fn read(self: Arc<Self>, call: Call) -> Answer<Response> {
        if call.has_body() {
            return Ok(self
                .run(Lane::Read, move |service| service.hydrate_one(&call.id, call.json()?))
                .await
                .into_response());
        }
        let started = Instant::now();
        let bytes = self.run(Lane::Read, move |service| service.memory_bytes(&call.id)).await?;
        // A format is a user's text, and goes into a header only if it is plain.
        let format = bytes.format.chars().filter(char::is_ascii_graphic).take(64).collect();
        let headers: [(_, String); 4] = [
            ("content-type", "application/octet-stream".into()),
            ("x-hotmem-source-format", format),
            ("x-hotmem-provenance", if bytes.verified { "verified" } else { "unverified" }.into()),
            ("x-hotmem-trace-ms", milliseconds_since(started).to_string()),
        ];
        Ok((headers, Body::new(Streamed(bytes))).into_response())
    }
}

fn broken() -> Refusal {
    Refusal::new(500, "internal_error", "the server failed; its error output says why")
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], Body::from(String::from(self)))
            .into_response()
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, Reply::of(&self)).into_response()
    }
}
