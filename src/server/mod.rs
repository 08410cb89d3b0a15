//! A store behind a server. Open a [`Service`], which holds the calls and their checks, and offer
//! it through an [`HttpServer`] or an [`McpServer`].

mod access;
mod client;
mod http;
mod mcp;
mod refusal;
mod reply;
mod request;
mod schemas;
mod service;
mod unknown_key;
mod verbs;
mod with_path;

use std::time::Duration;

pub use self::client::{Client, Status};
pub use self::http::{AccessLog, HttpOptions, HttpServer, openapi, read_token};
pub use self::mcp::{McpServer, ToolSet};
use self::request::*;
pub use self::service::{Location, Service, ServiceOptions};
use crate::Control;

/// Every reply of this server has this header, and none of HotMem 0.2.6.
const VERSION_HEADER: &str = "x-hotmem-version";

/// Ends once `control` is cancelled.
async fn cancelled(control: &Control) {
    while control.check().is_ok() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
