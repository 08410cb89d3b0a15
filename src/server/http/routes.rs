//! A route: how it takes its arguments, where its work runs, and how its reply is sent.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, State, rejection::PathRejection};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{self, MethodFilter};
use axum::{Json, Router};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use tokio::sync::{Semaphore, oneshot};

use super::body::{SMALL, Streamed};
use super::call::Call;
use crate::clock::milliseconds_since;
use crate::io::parallel;
use crate::memories::add::AddReport;
use crate::server::refusal::{Answer, Caller, Refusal};
use crate::server::reply::{Timed, timed, to_json};
use crate::server::service::MemoryContent;
use crate::server::verbs::{Arguments, Report, VERBS};
use crate::server::{AddRequest, HydrateOneRequest, NoArguments, Service};

/// How a route takes its arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Input {
    Query,
    Json,
    /// JSON for a JSON reply, or nothing for raw bytes.
    JsonOrNothing,
}

type Handler = Box<dyn Fn(Arc<App>, Call) -> Pin<Box<dyn Future<Output = Answer<Response>> + Send>> + Send + Sync>;
type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub(crate) struct Route {
    pub(super) path: &'static str,
    pub(super) summary: &'static str,
    pub(super) input: Input,
    pub(super) arguments: SchemaOf,
    /// The same as a `$ref`.
    pub(super) named_arguments: SchemaOf,
    pub(super) reply: SchemaOf,
    handler: Handler,
}

/// Each kind of work queues for threads of its own, so that none holds up another.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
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

impl Route {
    /// `work` gets the `{memory_id}` of the path, and the arguments of the query string.
    pub(crate) fn get<A: Arguments, R: Report>(
        path: &'static str,
        lane: Lane,
        summary: &'static str,
        work: impl Fn(&Service, &str, A) -> Answer<R> + Copy + Send + Sync + 'static,
    ) -> Self {
        Self::new::<A, R, _>(path, summary, Input::Query, move |app, call| {
            app.run(lane, move |service| json_response(&work(service, &call.id, call.query()?)?))
        })
    }

    /// The same for arguments in a JSON body.
    pub(crate) fn post<A: Arguments, R: Report>(
        path: &'static str,
        lane: Lane,
        summary: &'static str,
        work: impl Fn(&Service, &str, A) -> Answer<R> + Copy + Send + Sync + 'static,
    ) -> Self {
        Self::new::<A, R, _>(path, summary, Input::Json, move |app, call| {
            app.run(lane, move |service| json_response(&work(service, &call.id, call.json()?)?))
        })
    }

    pub(crate) fn add(path: &'static str, summary: &'static str) -> Self {
        Self::new::<AddRequest, Timed<AddReport>, _>(path, summary, Input::Json, App::add)
    }

    pub(crate) fn read(path: &'static str, summary: &'static str) -> Self {
        Self::new::<HydrateOneRequest, Timed<MemoryContent>, _>(path, summary, Input::JsonOrNothing, App::read)
    }

    fn new<A: Arguments, R: Report, F: Future<Output = Answer<Response>> + Send + 'static>(
        path: &'static str,
        summary: &'static str,
        input: Input,
        handle: impl Fn(Arc<App>, Call) -> F + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Box::new(move |app, call| Box::pin(handle(app, call)));
        let (named_arguments, reply) = (SchemaGenerator::subschema_for::<A>, SchemaGenerator::subschema_for::<R>);
        Self { path, summary, input, arguments: A::json_schema, named_arguments, reply, handler }
    }

    async fn answer(&self, app: Arc<App>, call: Call) -> Response {
        let answer = match call.check_unread_parts(self.input) {
            Ok(()) => (self.handler)(app, call).await,
            Err(refusal) => Err(refusal),
        };
        answer.unwrap_or_else(|refusal| refusal_response(refusal, self.arguments))
    }
}

pub(super) fn router(service: Service) -> Router {
    // Searches keep their cores busy, so more of them at once would only make each one slower.
    let lanes = [parallel::threads() + 1, 16, 4, 4].map(|threads| Arc::new(Semaphore::new(threads)));
    let mut router = Router::new();
    for route in &VERBS.routes {
        let method = if route.input == Input::Query { MethodFilter::GET } else { MethodFilter::POST };
        let handle = move |State(app), id: Result<Path<String>, PathRejection>, uri, headers: HeaderMap, body| {
            route.answer(app, Call::new(id.map(|Path(id)| id).unwrap_or_default(), uri, &headers, body))
        };
        router = router.route(route.path, routing::on(method, handle));
    }
    router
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
        let permit = self.lanes[lane as usize].clone().acquire_owned().await;
        let work = tokio::task::spawn_blocking(move || {
            let answer = work(&self.service);
            drop(permit);
            answer
        });
        work.await.unwrap_or_else(|_| Err(internal_error()))
    }

    /// An add waits for its commit without holding a thread. A small fact is also checked without one.
    async fn add(self: Arc<Self>, call: Call) -> Answer<Response> {
        let (started, (sender, answer)) = (Instant::now(), oneshot::channel());
        let done = move |answer| drop(sender.send(answer));
        let small = if call.body.len() <= SMALL / 8 { Some(call.json::<AddRequest>()?) } else { None };
        match small {
            Some(request) if request.file_uri.is_none() => self.service.begin_add(request, done)?,
            _ => self.run(Lane::Read, move |service| service.begin_add(call.json()?, done)).await?,
        }
        json_response(&Timed::since(started, answer.await.map_err(|_| internal_error())??))
    }

    async fn read(self: Arc<Self>, call: Call) -> Answer<Response> {
        if call.has_body() {
            let read = move |service: &Service| json_response(&timed(|| service.hydrate_one(&call.id, call.json()?))?);
            return self.run(Lane::Read, read).await;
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

fn internal_error() -> Refusal {
    Refusal::new(500, "internal_error", "the server failed; its error output says why")
}

fn json_response(reply: &impl Serialize) -> Answer<Response> {
    Ok(([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], Body::from(to_json(reply)?))
        .into_response())
}

fn refusal_response(refusal: Refusal, arguments: SchemaOf) -> Response {
    let status = StatusCode::from_u16(refusal.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (status, challenge, Json(refusal.body_for(&Caller { arguments, tools: &[] }))).into_response()
}

/// For a refusal that comes before any route.
impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        refusal_response(self, NoArguments::json_schema)
    }
}
