//! MCP over Streamable HTTP. The server keeps no session, so each request is checked by its own token.

use std::sync::Arc;

use axum::body::{Body, Bytes, to_bytes};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Request, StatusCode, header};
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::Semaphore;

use super::observe::Outcome;
use crate::format::{identity, json};
use crate::server::access::Access;
use crate::server::mcp::Handler;
use crate::server::mcp::wire::{self, Incoming, Running};
use crate::server::verbs::VERBS;
use crate::server::{McpServer, Service};

pub(super) const PATH: &str = "/mcp";
const SESSION_HEADER: &str = "mcp-session-id";
/// How many tools run at once.
const THREADS: usize = 32;

pub(super) struct McpRoute {
    server: McpServer,
    running: Running,
    threads: Semaphore,
}

impl McpRoute {
    pub(super) fn new(service: &Service) -> Self {
        Self { server: McpServer::over_http(service), running: Running::default(), threads: Semaphore::new(THREADS) }
    }

    pub(super) async fn answer(&self, access: &Arc<Access>, mut head: Parts, body: Bytes) -> Response {
        let incoming = match Incoming::read(&body) {
            Ok(incoming) => incoming,
            Err(reply) => {
                return (StatusCode::BAD_REQUEST, [(header::CONTENT_TYPE, "application/json")], reply).into_response();
            }
        };
        // The session's id only says whose request a cancellation means. Without one, no other request can name this one.
        let session = head.headers.remove(SESSION_HEADER).and_then(|id| Some(id.to_str().ok()?.to_owned()));
        let session = format!("{:?} {}", access.name, session.unwrap_or_else(identity::random_id));
        let server = self.server.for_caller(access, &self.running.admit(&session, &incoming));
        if incoming.message.is_none() {
            return StatusCode::ACCEPTED.into_response();
        }
        let _thread = if incoming.tool.is_some() { self.threads.acquire().await.ok() } else { None };

        // The guard has checked the host and the size. Every reply is JSON, so a client need not take events too.
        let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
        let config = config.disable_allowed_hosts().with_max_request_body_bytes(usize::MAX);
        head.headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        head.headers.remove(header::CONTENT_LENGTH);
        let sessions = Arc::new(NeverSessionManager::default());
        let protocol = StreamableHttpService::new(move || Ok(Handler(server.clone())), sessions, config);
        let (mut head, body) = protocol.handle(Request::from_parts(head, Body::from(incoming.text))).await.into_parts();
        if head.headers.get(header::CONTENT_TYPE).is_none_or(|kind| kind != "application/json") {
            return Response::from_parts(head, Body::new(body));
        }

        let bytes = to_bytes(Body::new(body), usize::MAX).await.unwrap_or_default();
        let (reply, has_failed) = wire::outgoing(String::from_utf8_lossy(&bytes).into_owned());
        let tool = incoming.tool.and_then(|name| VERBS.tool_named(&name)).map(|tool| tool.name);
        let error = has_failed.then(|| reason_in(&reply).unwrap_or("protocol_error".into()));
        head.extensions.insert(Outcome { tool, error, memory_id: None });
        head.headers.remove(header::CONTENT_LENGTH);
        if incoming.method == "initialize" && !has_failed {
            head.headers.extend(
                HeaderValue::try_from(identity::random_id())
                    .map(|id| (header::HeaderName::from_static(SESSION_HEADER), id)),
            );
        }
        Response::from_parts(head, Body::from(reply))
    }
}

/// The code of a tool's failure.
fn reason_in(reply: &str) -> Option<String> {
    let content = json::items(json::member(json::member(reply, "result")?, "content")?).next()?;
    let failure = json::string(json::member(content, "text")?)?;
    Some(json::string(json::member(&failure, "reason")?)?.into_owned())
}
