//! The HTTP API of HotMem 0.2.6, over a [`Service`].

mod body;
mod call;
mod connections;
mod guard;
mod mcp;
mod metrics;
mod observe;
mod openapi;
pub(super) mod routes;
mod tokens;

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::guard::Guard;
pub use self::observe::AccessLog;
use self::observe::Observers;
pub use self::openapi::openapi;
use self::tokens::{TOKEN_FORM, is_token};
use super::Service;
use crate::io::files;
use crate::{At, Control, Error, Finding, Reason, Result, platform};

/// Where an [`HttpServer`] listens, and whom it answers.
#[derive(Clone, Debug)]
pub struct HttpOptions {
    /// An address of this machine, or a name for one. The default is `127.0.0.1`.
    pub host: String,
    /// With 0 the system picks a free one. The default is 8711.
    pub port: u16,
    /// The secret that every request must carry. An address that is not loopback needs one.
    pub token: Option<String>,
    /// A file of tokens instead, each bound to namespaces and to reading or writing.
    pub tokens: Option<PathBuf>,
    /// Where to note each request.
    pub access_log: Option<AccessLog>,
    /// Further names under which clients reach the server.
    pub allow_hosts: Vec<String>,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            host: "127.0.0.1".into(),
            port: 8711,
            token: None,
            tokens: None,
            access_log: None,
            allow_hosts: Vec::new(),
        }
    }
}

/// A server that has its address, and answers once it runs.
pub struct HttpServer {
    listener: TcpListener,
    address: SocketAddr,
    guard: Guard,
    access_log: Option<AccessLog>,
}

impl HttpServer {
    /// Takes the address. One that other machines can reach is refused without a token.
    pub fn bind(options: &HttpOptions) -> Result<Self> {
        let HttpOptions { host, port, token, tokens, .. } = options;
        let failed =
            |error| Error::from(Finding::new(Reason::CannotListen, format!("cannot listen on {host}:{port}: {error}")));
        let mut addresses = Vec::from_iter((host.trim_matches(['[', ']']), *port).to_socket_addrs().map_err(failed)?);
        // Clients take localhost for 127.0.0.1 more often than for ::1.
        addresses.sort_by_key(SocketAddr::is_ipv6);
        let is_local = addresses.iter().all(|address| address.ip().to_canonical().is_loopback());
        match token {
            None if !is_local && tokens.is_none() => {
                let message = format!("{host} is not a loopback address, so the server needs a bearer token");
                return Err(Finding::new(Reason::TokenRequired, message).into());
            }
            Some(_) if tokens.is_some() => {
                return Err(Error::usage("give one token or a file of tokens, and not both"));
            }
            Some(token) if !is_token(token) => return Err(Error::usage(TOKEN_FORM)),
            _ => {}
        }
        let guard = Guard::new(options, is_local)?;
        let listener = TcpListener::bind(addresses.as_slice()).map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok(Self { listener, address, guard, access_log: options.access_log.clone() })
    }

    /// Passes what goes wrong while it runs to `warn`, such as a file of tokens that has become invalid.
    pub fn on_warning(mut self, warn: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.guard.warn = Box::new(warn);
        self
    }

    /// Such as `http://127.0.0.1:8711`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Answers requests until `control` is cancelled, then finishes those in flight.
    pub fn run(self, service: Service, control: &Control) -> Result<()> {
        let own_files =
            self.guard.token_path().into_iter().chain(self.access_log.iter().flat_map(|log| log.path.as_deref()));
        let service = service.without_files(own_files.filter_map(|path| platform::real_path(path).ok()).collect());
        let (url, observers) = (self.url(), Observers { metrics: Default::default(), log: self.access_log });
        let app = Arc::new(routes::App::new(service, self.guard, observers));
        // This thread only moves bytes. The store's work is done on others.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().at(Path::new(&url))?;
        runtime.block_on(connections::serve(self.listener, app, control)).at(Path::new(&url))
    }
}

/// The token in a file, without the white space around it.
pub fn read_token(path: &Path) -> Result<String> {
    // Secrets often come as links, or through a pipe from a password manager.
    let bytes = files::read_limited(std::fs::File::open(path).at(path)?, path, 1 << 12)?;
    let token = files::decode_text(&bytes, path, Reason::TokenRequired)?.trim().to_owned();
    if token.contains('\n') {
        return Err(Error::usage(
            "the file has several lines, so it is not one token; a server takes many with --tokens",
        ));
    }
    Ok(token)
}
