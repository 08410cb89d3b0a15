//! A store behind a server. Open a [`Service`], which holds the calls and their checks, and offer
//! it through an [`HttpServer`] or an [`McpServer`].

mod client;
mod http;
mod mcp;
mod reply;
mod request;
mod service;

pub use client::{Client, Status};
pub use http::{HttpOptions, HttpServer, openapi, read_token};
pub use mcp::McpServer;
use reply::{Answer, Refusal, Reply};
use request::*;
pub use service::{Location, Service, ServiceOptions};
