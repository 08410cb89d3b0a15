//! Accepts connections, keeps slow ones from crowding out the rest, and winds down.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderValue, Request, header};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{sleep, timeout};

use super::routes::{self, App};
use super::{body, observe};
use crate::format::identity;
use crate::server::access::Access;
use crate::server::refusal::Answer;
use crate::server::{VERSION_HEADER, cancelled};
use crate::{Control, clock, platform};

const MOST_CONNECTIONS: u64 = 1024;
/// How long a connection may take to send the head of its next request.
const IDLE: Duration = Duration::from_secs(60);
const LONGEST_HEAD: usize = 64 << 10;
/// How long requests on their way may take to arrive at the end, and how often a full server looks for an idle connection.
const SHORT_WAIT: Duration = Duration::from_millis(100);
/// At the end, how long a client has to finish sending or receiving.
const GRACE: Duration = Duration::from_secs(10);

/// Since when a connection has waited for its client. `None` while the store works for it.
type Waiting = Arc<Mutex<Option<Instant>>>;

struct Endpoint {
    routes: TowerToHyperService<Router>,
    app: Arc<App>,
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, (AbortHandle, Waiting)>,
}

impl Connections {
    async fn join_next(&mut self) -> Option<()> {
        let ended = self.tasks.join_next_with_id().await?;
        self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        Some(())
    }

    /// Closes the connection that has waited longest for its client, if any has waited `at_least`.
    fn close_slowest(&mut self, at_least: Duration) -> bool {
        let waiting = self.open.iter().filter_map(|(id, (_, waiting))| Some(((*waiting.lock())?, *id)));
        let slowest = waiting.min_by_key(|(since, _)| *since).filter(|(since, _)| since.elapsed() >= at_least);
        let Some((task, _)) = slowest.and_then(|(_, id)| self.open.remove(&id)) else { return false };
        task.abort();
        true
    }
}

pub(super) async fn serve(listener: std::net::TcpListener, app: Arc<App>, control: &Control) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    // The other half is for the store and the files that requests name.
    let most = (platform::allow_open_files(2 * MOST_CONNECTIONS) / 2) as usize;
    let endpoint = Arc::new(Endpoint { routes: TowerToHyperService::new(routes::router(app.clone())), app });
    let (stop, stopping) = watch::channel(false);
    let mut connections = Connections::default();
    let mut end = pin!(async {
        cancelled(control).await;
        sleep(SHORT_WAIT).await;
    });
    loop {
        let is_full = connections.open.len() > most && !connections.close_slowest(SHORT_WAIT);
        tokio::select! {
            () = &mut end => break,
            Some(()) = connections.join_next() => {}
            () = sleep(SHORT_WAIT), if is_full => {}
            accepted = listener.accept(), if !is_full => match accepted {
                Ok((stream, client)) => {
                    let waiting = Arc::new(Mutex::new(Some(Instant::now())));
                    let task = connections.tasks.spawn(serve_connection(stream, client.ip(), endpoint.clone(), waiting.clone(), stopping.clone()));
                    connections.open.insert(task.id(), (task, waiting));
                }
                // The client has gone already, or the system is short of something for now.
                Err(_) => sleep(Duration::from_millis(10)).await,
            },
        }
    }
    drop(listener);
    stop.send_replace(true);
    let stopped = Instant::now();
    while timeout(SHORT_WAIT, connections.join_next()).await != Ok(None) {
        while stopped.elapsed() >= GRACE && connections.close_slowest(GRACE) {}
    }
    Ok(())
}

async fn serve_connection(
    stream: TcpStream,
    client: IpAddr,
    endpoint: Arc<Endpoint>,
    waiting: Waiting,
    mut stopping: watch::Receiver<bool>,
) {
    // If this fails, replies are only slower.
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request| {
        let (endpoint, waiting) = (endpoint.clone(), waiting.clone());
        async move { Ok::<_, Infallible>(endpoint.answer_and_note(request, client, &waiting).await) }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(LONGEST_HEAD).half_close(true);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    // A connection that fails has nobody left to tell.
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = stopping.changed() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

impl Endpoint {
    async fn answer_and_note(&self, request: Request<Incoming>, client: IpAddr, waiting: &Waiting) -> Response {
        let (started, time, trace_id) =
            (Instant::now(), clock::manifest_time(), identity::random_id()[..12].to_owned());
        let (method, route) = routes::labels(request.method(), request.uri().path());
        // A probe knows neither a token nor the server's name, and learns nothing but that it answers.
        if route == routes::LIVENESS && matches!(method, "GET" | "HEAD") {
            body::discard(request.into_body());
            return routes::alive();
        }
        let access = self.app.guard.check(request.uri(), request.headers(), &self.app.service.access);
        let token = access.as_ref().ok().and_then(|access| access.name.clone());
        let mut response = with_common_headers(self.answer(request, access, waiting).await, &trace_id);
        let (status, outcome) = (response.status().as_u16(), response.extensions_mut().remove().unwrap_or_default());
        let ms = clock::milliseconds_since(started);
        self.app.observers.note(&observe::Request {
            time,
            trace_id,
            client,
            token,
            method,
            route,
            status,
            ms,
            outcome,
        });
        response
    }

    async fn answer(&self, request: Request<Incoming>, access: Answer<Arc<Access>>, waiting: &Waiting) -> Response {
        let (mut head, mut incoming) = request.into_parts();
        let read = match access {
            Ok(access) => {
                head.extensions.insert(access);
                body::read(&mut incoming).await
            }
            Err(refusal) => Err(refusal),
        };
        let (bytes, _permit) = match read {
            Ok(read) => read,
            Err(refusal) => {
                // With `Expect: 100-continue` no body has been sent, and reading would ask for it.
                if !head.headers.contains_key(header::EXPECT) {
                    body::discard(incoming);
                }
                return ([(header::CONNECTION, "close")], refusal).into_response();
            }
        };
        *waiting.lock() = None;
        let Ok(response) = self.routes.call(Request::from_parts(head, Body::from(bytes))).await;
        *waiting.lock() = Some(Instant::now());
        response
    }
}

fn with_common_headers(mut response: Response, trace_id: &str) -> Response {
    let headers = response.headers_mut();
    headers.insert(VERSION_HEADER, HeaderValue::from_static(crate::VERSION));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if let Ok(id) = HeaderValue::from_str(trace_id) {
        headers.insert("x-hotmem-trace-id", id);
    }
    response
}
