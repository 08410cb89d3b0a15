//! Asks a running server, hotmem or HotMem 0.2.6, for its status or for a search.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::{HeaderValue, Method, Request, Response, Uri, header};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::net::TcpStream;

use super::{SearchRequest, VERSION_HEADER, cancelled};
use crate::finding::excerpt;
use crate::search::hit::{Hit, SearchReport};
use crate::store::Selection;
use crate::{Control, Error, Finding, Reason, Result};

const TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_REPLY: usize = 1 << 30;

/// The address of a server.
#[derive(Clone, Debug)]
pub struct Client {
    /// Without a final slash.
    url: String,
    authorization: Option<HeaderValue>,
}

/// What a server says of itself.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Status {
    /// `ok`.
    pub status: String,
    /// How many memories its store holds.
    pub memory_count: u64,
    /// Where that store is.
    pub db_path: String,
    /// For how many seconds it has run.
    pub uptime_s: f64,
    /// The `model` and `dim` of the vectors that it writes.
    #[serde(default)]
    pub embedding: Value,
}

impl Client {
    /// `url` is like `http://127.0.0.1:8711`. A `token` is sent as a bearer token.
    pub fn new(url: &str, token: Option<&str>) -> Result<Self> {
        let url = url.trim().trim_end_matches('/');
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let is_plain = |uri: Uri| uri.scheme_str() == Some("http") && uri.query().is_none() && !url.contains('@');
        if !url.parse().is_ok_and(is_plain) {
            return Err(Error::usage("the URL must look like http://127.0.0.1:8711, without https or a password"));
        }
        let authorization = token.map(|token| HeaderValue::try_from(format!("Bearer {token}"))).transpose();
        Ok(Self { url, authorization: authorization.map_err(|_| Error::usage("the token cannot go into a header"))? })
    }

    /// The server's health.
    pub fn status(&self, control: &Control) -> Result<Status> {
        Ok(self.call(Method::GET, "/v1/health", String::new(), control)?.into_body())
    }

    /// As [`search`](crate::search), in the server's store.
    pub fn search(&self, query: &str, selection: &Selection, control: &Control) -> Result<Vec<Hit>> {
        Ok(self.find(query, selection, control)?.hits)
    }

    /// As [`find`](crate::memories::find), in the server's store and with the server's reranker.
    pub fn find(&self, query: &str, selection: &Selection, control: &Control) -> Result<SearchReport> {
        #[derive(Deserialize)]
        struct Found {
            memories: Vec<Hit>,
            #[serde(default)]
            warnings: Vec<Warning>,
        }

        #[derive(Deserialize)]
        struct Warning {
            reason: String,
            message: String,
        }

        let request = SearchRequest::of(query, selection);
        let body = serde_json::to_string(&request).map_err(|error| Error::usage(error.to_string()))?;
        let found: Response<Found> = self.call(Method::POST, "/v1/search", body, control)?;
        if request.has_filters() && !found.headers().contains_key(VERSION_HEADER) {
            return Err(self.refused("cannot filter a search"));
        }
        let Found { memories: hits, warnings } = found.into_body();
        let known = |Warning { reason, message }| {
            Some(Finding::new(*Reason::ALL.iter().find(|known| known.code() == reason)?, message))
        };
        Ok(SearchReport { hits, warnings: warnings.into_iter().filter_map(known).collect() })
    }

    fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: String,
        control: &Control,
    ) -> Result<Response<T>> {
        let url = format!("{}{path}", self.url);
        let no_server = |why: &dyn std::fmt::Display| {
            Error::from(Finding::new(Reason::NoServer, format!("No HotMem server found at {url}: {why}")))
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|e| no_server(&e))?;
        let (head, bytes) = runtime
            .block_on(async {
                tokio::select! {
                    reply = self.exchange(method, &url, body) => reply.map_err(|error| no_server(&error)),
                    () = tokio::time::sleep(TIMEOUT) => Err(no_server(&"it did not answer in time")),
                    () = cancelled(control) => Err(Error::Interrupted),
                }
            })?
            .into_parts();
        if head.status == 401 {
            return Err(Finding::new(Reason::TokenRequired, format!("{} needs its token", self.url)).into());
        }
        if !head.status.is_success() {
            let said = serde_json::from_slice::<Value>(&bytes).ok();
            let said = said
                .as_ref()
                .and_then(|said| said["message"].as_str())
                .map_or_else(|| String::from_utf8_lossy(&bytes), Into::into);
            return Err(self.refused(&format!("answered {}: {}", head.status, excerpt(&said))));
        }
        let value =
            serde_json::from_slice(&bytes).map_err(|_| self.refused("did not answer as a HotMem server does"))?;
        Ok(Response::from_parts(head, value))
    }

    async fn exchange(&self, method: Method, url: &str, body: String) -> Result<Response<Vec<u8>>, axum::BoxError> {
        let uri: Uri = url.parse()?;
        let authority = uri.authority().ok_or("the URL has no host")?;
        let address = (authority.host().trim_matches(['[', ']']), authority.port_u16().unwrap_or(80));
        let stream = TokioIo::new(TcpStream::connect(address).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        let mut request = Request::builder()
            .method(method)
            .uri(uri.path())
            .header(header::HOST, authority.as_str())
            .header(header::CONTENT_TYPE, "application/json")
            .body(Body::from(body))?;
        if let Some(authorization) = &self.authorization {
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        let (head, body) = sender.send_request(request).await?.into_parts();
        Ok(Response::from_parts(head, to_bytes(Body::new(body), LARGEST_REPLY).await?.into()))
    }

    fn refused(&self, what: &str) -> Error {
        Finding::new(Reason::ServerRefused, format!("{} {what}", self.url)).into()
    }
}
