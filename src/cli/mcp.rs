//! `mcp`.

use std::path::Path;

use clap::Args;
use hotmem::Control;
use hotmem::server::McpServer;

use super::output::{Failure, Output};
use super::service::ServiceFlags;

commands! { Mcp }

/// Offer a store and its typed records to an agent, as an MCP server on stdin and stdout
#[derive(Args)]
#[command(
    after_help = "hotmem setup --mcp registers it in your coding agents.\n\nExample: hotmem mcp --db brain.db --namespace acme"
)]
pub(super) struct Mcp {
    #[command(flatten)]
    service: ServiceFlags,
}

impl Mcp {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let (location, options) = self.service.into_options(control)?;
        let server = McpServer::open(location.as_ref(), Path::new("."), options, control)?;
        output.warn(&server.warnings());
        Ok(server.run(control)?)
    }
}
