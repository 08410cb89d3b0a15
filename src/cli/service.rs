//! The options that the servers and their clients share.

use std::path::{Path, PathBuf};

use clap::Args;
use hotmem::projects::User;
use hotmem::server::{Client, Location, Service, ServiceOptions, ToolSet};
use hotmem::{Control, Reason};

use super::embed::{EmbedderFlags, RerankerFlags};
use super::output::{Failure, Output};
use super::project::or_ask_for_db;

#[derive(Args)]
pub(super) struct ServiceFlags {
    /// The store, which is created if need be [default: the project's]
    #[arg(long, value_name = "PATH")]
    db: Option<PathBuf>,
    /// A folder for hotmem.sqlite instead; its swap.jsonl is loaded at the start
    #[arg(long, value_name = "DIR", conflicts_with = "db")]
    mount: Option<PathBuf>,
    /// Let requests name paths in this folder too, besides the store's
    #[arg(long, value_name = "DIR")]
    allow_path: Vec<PathBuf>,
    /// Refuse every call that writes
    #[arg(long)]
    read_only: bool,
    /// Bind every caller to this namespace; nothing of the others can be seen or changed
    #[arg(long, value_name = "NAME")]
    namespace: Vec<String>,
    /// Offer only this set of MCP tools [default: all]
    #[arg(long, value_name = "SET", value_delimiter = ',', ignore_case = true, hide_possible_values = true)]
    #[arg(help = "Offer only this set of MCP tools: memory, records, backup or handoff [default: all]")]
    tools: Vec<ToolSet>,
    #[command(flatten)]
    embedder: EmbedderFlags,
    #[command(flatten)]
    reranker: RerankerFlags,
    /// HotMem 0.2.6 has this, and scripts may pass its default.
    #[arg(long, hide = true, value_parser = ["none"])]
    vector_index: Option<String>,
}

impl ServiceFlags {
    /// The store, if one is named, and the options.
    pub(super) fn into_options(self, control: &Control) -> Result<(Option<Location>, ServiceOptions), Failure> {
        let options = ServiceOptions {
            allow_paths: self.allow_path,
            read_only: self.read_only,
            user: User::from_env(),
            model: self.embedder.prepare(control)?.model,
            reranker: self.reranker.reranker()?,
            namespaces: self.namespace,
            tools: self.tools,
        };
        Ok((self.mount.map(Location::Mount).or(self.db.map(Location::Db)), options))
    }

    /// Warnings go to stderr.
    pub(super) fn open(self, control: &Control, output: &Output) -> Result<Service, Failure> {
        let (location, options) = self.into_options(control)?;
        let location = or_ask_for_db(location.map_or_else(|| Location::of_project(Path::new("."), &options), Ok))?;
        let service = Service::open(&location, options, control)?;
        output.warn(service.warnings());
        Ok(service)
    }
}

#[derive(Args)]
pub(super) struct TokenFlags {
    /// A file that holds the server's bearer token
    #[arg(long, value_name = "PATH")]
    token_file: Option<PathBuf>,
    /// The token itself; prefer the variable or the file, since other users can see arguments
    #[arg(long, value_name = "TOKEN", env = "HOTMEM_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

impl TokenFlags {
    pub(super) fn token(&self) -> Result<Option<String>, Failure> {
        let Some(path) = &self.token_file else {
            return Ok(self.token.as_deref().map(str::trim).filter(|token| !token.is_empty()).map(str::to_owned));
        };
        match hotmem::server::read_token(path)? {
            token if token.is_empty() => {
                Err(Failure::new(Reason::TokenRequired, format!("{} is empty", path.display())))
            }
            token => Ok(Some(token)),
        }
    }

    /// The same if a flag gives it. The variable may be set for a client, to a token that has only one namespace.
    pub(super) fn token_from_flags(&self) -> Result<Option<String>, Failure> {
        let is_from_variable = self.token_file.is_none() && self.token == std::env::var("HOTMEM_TOKEN").ok();
        if is_from_variable { Ok(None) } else { self.token() }
    }

    pub(super) fn client(&self, url: &str) -> Result<Client, Failure> {
        Ok(Client::new(url, self.token()?.as_deref())?)
    }
}
