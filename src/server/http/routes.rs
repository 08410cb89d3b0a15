//! A route: how it takes its arguments, where its work runs, and how its reply is sent.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, Path, State, rejection::PathRejection};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{self, MethodFilter};
use axum::{Extension, Json, Router};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use tokio::sync::{Semaphore, oneshot};

use super::body::{SMALL, Streamed};
use super::call::Call;
use super::guard::Guard;
use super::mcp::{self, McpRoute};
use super::observe::{Observers, Outcome};
use crate::Control;
use crate::clock::milliseconds_since;
use crate::io::parallel;
use crate::memories::add::AddReport;
use crate::server::access::forbidden;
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
    pub(super) method: Method,
    pub(super) path: &'static str,
    /// Whether a caller that is bound to namespaces has it.
    pub(crate) is_for_tenants: bool,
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

/// The one route that is answered before the guard.
pub(super) const LIVENESS: &str = "/livez";

/// What the routes share.
pub(super) struct App {
    pub(super) service: Service,
    pub(super) guard: Guard,
    pub(super) observers: Observers,
    mcp: McpRoute,
    lanes: [Arc<Semaphore>; 4],
}

#[derive(Serialize, JsonSchema)]
struct Alive {
    /// `ok`.
    status: &'static str,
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
            app.run(lane, call, move |service, call| json_response(&work(service, &call.id, call.query()?)?))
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
            app.run(lane, call, move |service, call| json_response(&work(service, &call.id, call.json()?)?))
        })
    }

    /// The same route under another method.
    pub(crate) fn with_method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    pub(crate) fn liveness(summary: &'static str) -> Self {
        Self::new::<NoArguments, Alive, _>(LIVENESS, summary, Input::Query, async |_, _| Ok(alive()))
    }

    pub(crate) fn metrics(path: &'static str, summary: &'static str) -> Self {
        Self::new::<NoArguments, String, _>(path, summary, Input::Query, App::metrics)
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
        let method = if input == Input::Query { Method::GET } else { Method::POST };
        Self {
            method,
            path,
            is_for_tenants: false,
            summary,
            input,
            arguments: A::json_schema,
            named_arguments,
            reply,
            handler,
        }
    }

    async fn answer(&self, app: Arc<App>, call: Call) -> Response {
        let (access, id) = (call.access.clone(), call.id.clone());
        let allowed = if self.is_for_tenants { Ok(()) } else { access.check_unbound(self.path) };
        let answer = match allowed.and_then(|()| call.check_unread_parts(self.input)) {
            Ok(()) => (self.handler)(app, call).await,
            Err(refusal) => Err(refusal),
        };
        match answer {
            Ok(reply) if id.is_empty() => reply,
            Ok(reply) => (Extension(Outcome { memory_id: Some(id), ..Outcome::default() }), reply).into_response(),
            Err(refusal) => refusal_response(refusal.shown_to(&access), self.arguments),
        }
    }
}

pub(super) fn router(app: Arc<App>) -> Router {
    let mut router = Router::new();
    for route in &VERBS.routes {
        let handle =
            move |State(app), Extension(access), id: Result<Path<String>, PathRejection>, head: Parts, body| {
                route.answer(
                    app,
                    Call::new(id.map(|Path(id)| id).unwrap_or_default(), access, head.uri, &head.headers, body),
                )
            };
        let method = route.method.clone().try_into().unwrap_or(MethodFilter::GET);
        router = router.route(route.path, routing::on(method, handle));
    }
    let tools =
        async |State(app): State<Arc<App>>, Extension(access), head, body| app.mcp.answer(&access, head, body).await;
    router
        .route(mcp::PATH, routing::post(tools))
        .fallback(async || Refusal::new(404, "not_found", "Not Found"))
        .method_not_allowed_fallback(async || Refusal::new(405, "method_not_allowed", "Method Not Allowed"))
        // The body was bounded as it was read.
        .layer(DefaultBodyLimit::disable())
        .with_state(app)
}

/// The method and the route of a request in the server's own words, so that a log or a metric never has a client's.
pub(super) fn labels(method: &Method, path: &str) -> (&'static str, &'static str) {
    let fits = |route: &&str| {
        let (ours, theirs) = (route.split('/'), path.split('/'));
        ours.clone().count() == theirs.clone().count() && ours.zip(theirs).all(|(a, b)| a == b || a.starts_with('{'))
    };
    let routes = VERBS.routes.iter().map(|route| route.path).chain([mcp::PATH]);
    let route = routes.filter(fits).min_by_key(|route| route.contains('{'));
    let method = ["GET", "POST", "PATCH", "DELETE", "HEAD"].into_iter().find(|known| method == known);
    (method.unwrap_or("other"), route.unwrap_or("other"))
}

pub(super) fn alive() -> Response {
    Json(Alive { status: "ok" }).into_response()
}

impl App {
    pub(super) fn new(service: Service, guard: Guard, observers: Observers) -> Self {
        // Searches keep their cores busy, so more of them at once would only make each one slower.
        let lanes = [parallel::threads() + 1, 16, 4, 4].map(|threads| Arc::new(Semaphore::new(threads)));
        Self { mcp: McpRoute::new(&service), service, guard, observers, lanes }
    }

    fn service_for(&self, call: &Call) -> Service {
        self.service.for_caller(&call.access, &Control::default())
    }

    /// Work that has begun is finished, even if its client goes away.
    async fn run<T: Send + 'static>(
        self: Arc<Self>,
        lane: Lane,
        call: Call,
        work: impl FnOnce(&Service, &Call) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let permit = self.lanes[lane as usize].clone().acquire_owned().await;
        let work = tokio::task::spawn_blocking(move || {
            let answer = work(&self.service_for(&call), &call);
            drop(permit);
            answer
        });
        work.await.unwrap_or_else(|_| Err(internal_error()))
    }

    /// They count every caller's requests, so they are only for one that has all that the server has.
    async fn metrics(self: Arc<Self>, call: Call) -> Answer<Response> {
        let NoArguments {} = call.query()?;
        if call.access.namespaces != self.service.access.namespaces {
            return Err(forbidden("the metrics are not for a token that is bound to namespaces".into()));
        }
        let mut text = self.observers.metrics.expose();
        let (dropped, is_valid) = (self.observers.dropped_lines(), u8::from(self.guard.has_valid_tokens()));
        text.single("access_log_dropped_lines_total", "Lines that the access log could not take.", dropped);
        text.single("tokens_file_valid", "0 while an earlier file of tokens is in force.", is_valid);
        // The counts of requests matter most when the store fails.
        let gauges = self.run(Lane::Read, call, |service, _| service.gauges()).await;
        text.single("store_up", "Whether the store can be read.", u8::from(gauges.is_ok()));
        gauges.into_iter().flatten().for_each(|(name, help, value)| text.single(name, help, value));
        Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.0).into_response())
    }

    /// An add waits for its commit without holding a thread. A small fact is also checked without one.
    async fn add(self: Arc<Self>, call: Call) -> Answer<Response> {
        let (started, (sender, answer)) = (Instant::now(), oneshot::channel());
        let done = move |answer| drop(sender.send(answer));
        let small = if call.body.len() <= SMALL / 8 { Some(call.json::<AddRequest>()?) } else { None };
        match small {
            Some(request) if request.file_uri.is_none() => self.service_for(&call).begin_add(request, done)?,
            _ => self.run(Lane::Read, call, move |service, call| service.begin_add(call.json()?, done)).await?,
        }
        json_response(&Timed::since(started, answer.await.map_err(|_| internal_error())??))
    }

    async fn read(self: Arc<Self>, call: Call) -> Answer<Response> {
        if call.has_body() {
            let read =
                |service: &Service, call: &Call| json_response(&timed(|| service.hydrate_one(&call.id, call.json()?))?);
            return self.run(Lane::Read, call, read).await;
        }
        let started = Instant::now();
        let bytes = self.run(Lane::Read, call, |service, call| service.memory_bytes(&call.id)).await?;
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
    let outcome = Extension(Outcome { error: Some(refusal.code().to_owned()), ..Outcome::default() });
    (status, challenge, outcome, Json(refusal.body_for(&Caller { arguments, tools: &[] }))).into_response()
}

/// For a refusal that comes before any route.
impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        refusal_response(self, NoArguments::json_schema)
    }
}
