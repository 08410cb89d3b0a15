//! A store behind a server. [`Service`] holds the calls and their checks, and each transport is a
//! thin layer over it.

mod client;
mod http;
mod mcp;
mod reply;
mod request;
mod service;

pub use client::{Client, Status};
pub use http::{HttpOptions, HttpServer, openapi, read_token};
pub use mcp::McpServer;
pub use reply::{Answer, Refusal, Reply};
pub use request::*;
pub use service::{Location, Service, ServiceOptions};
