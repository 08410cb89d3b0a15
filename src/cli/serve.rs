//! `serve`, `status` and `openapi`.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use hotmem::server::{AccessLog, HttpOptions, HttpServer};
use hotmem::{Control, Reason};
use serde_json::json;

use super::output::{Escaped, Failure, Output, Summary};
use super::service::{ServiceFlags, TokenFlags};

commands! { Serve, Status, Openapi }

#[derive(Args)]
struct Address {
    /// The server's address; one that is not loopback needs a token
    #[arg(long, value_name = "HOST", default_value_t = HttpOptions::default().host)]
    host: String,
    /// The server's port
    #[arg(long, value_name = "PORT", default_value_t = HttpOptions::default().port)]
    port: u16,
    #[command(flatten)]
    token: TokenFlags,
}

/// Serve a store over HTTP, to the clients of HotMem 0.2.6 and to MCP clients
#[derive(Args)]
#[command(after_help = "With --port 0 a free port is picked. The address is printed once the server answers.

Example: hotmem serve --mount ./memory")]
pub(super) struct Serve {
    #[command(flatten)]
    service: ServiceFlags,
    #[command(flatten)]
    address: Address,
    /// Also answer requests whose Host header is this name
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// A TOML file of tokens, each bound to namespaces and to reading or writing; it is read again when it changes
    #[arg(long, value_name = "PATH")]
    tokens: Option<PathBuf>,
    /// Append a line of JSON for each request to this file, or with - to stderr; it has no memory's text
    #[arg(long, value_name = "PATH")]
    access_log: Option<PathBuf>,
}

impl Serve {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let Address { host, port, token } = self.address;
        let token = if self.tokens.is_some() { token.token_from_flags() } else { token.token() }?;
        let open_log = |path: PathBuf| {
            if path.as_os_str() == "-" { AccessLog::to_stream(io::stderr()) } else { AccessLog::to_file(&path) }
        };
        let (tokens, access_log) = (self.tokens, self.access_log.map(open_log).transpose()?);
        let server =
            HttpServer::bind(&HttpOptions { host, port, token, tokens, access_log, allow_hosts: self.allow_host })?;
        let server = server.on_warning(|error| {
            let _ = writeln!(io::stderr(), "Warning: {}. The tokens from before stay in force.", Escaped(error));
        });
        let service = self.service.open(control, output)?;
        let (url, db) = (server.url(), service.db().display().to_string());
        output.report(
            &json!({"url": url, "db_path": db}),
            [Summary::new("serve").with("url", &url).with("db_path", &db)],
        )?;
        Ok(server.run(service, control)?)
    }
}

/// Ask a running server how it is
#[derive(Args)]
#[command(after_help = "Example: hotmem status --port 8711")]
pub(super) struct Status {
    #[command(flatten)]
    address: Address,
}

impl Status {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let Address { host, port, token } = self.address;
        let host = if host.contains(':') && !host.starts_with('[') { format!("[{host}]") } else { host };
        let status = token.client(&format!("http://{host}:{port}"))?.status(control)?;
        let lines = [
            format!("Status: {}", Escaped(&status.status)),
            format!("Memory Count: {}", status.memory_count),
            format!("Db Path: {}", Escaped(&status.db_path)),
            format!("Uptime S: {:.1}", status.uptime_s),
        ];
        output.report(&status, lines)
    }
}

/// Print the OpenAPI document of the HTTP API
#[derive(Args)]
#[command(after_help = "Example: hotmem openapi --output openapi.json")]
pub(super) struct Openapi {
    /// Write it to this file instead
    #[arg(long, short, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The format to write it in
    #[arg(long, default_value = "json", ignore_case = true)]
    format: DocumentFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum DocumentFormat {
    Json,
    Yaml,
}

impl Openapi {
    fn run(self, _: &Control, output: &Output) -> Result<(), Failure> {
        let document = hotmem::server::openapi();
        let text = match self.format {
            DocumentFormat::Json => format!("{document:#}\n"),
            DocumentFormat::Yaml => {
                serde_saphyr::to_string(&document).map_err(|error| Failure::new(Reason::Io, error.to_string()))?
            }
        };
        let Some(path) = self.output else { return output.report(&document, [text.trim_end()]) };
        let is_replaceable = |old: String| old.trim().is_empty() || old.contains("openapi") && old.contains("paths");
        if path.is_file() && !fs::read_to_string(&path).is_ok_and(is_replaceable) {
            let message = format!("{}: not replaced, because it is no OpenAPI document", path.display());
            return Err(Failure::new(Reason::OutputOccupied, message));
        }
        fs::write(&path, text).map_err(|source| hotmem::Error::Io { path: path.clone(), source })?;
        let path = path.display().to_string();
        output.report(&json!({"path": path}), [Summary::new("openapi").with("path", &path)])
    }
}
