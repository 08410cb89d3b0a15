//! `serve`, its clients, promotion and the event log, through the binary and real sockets.

mod adapters;
mod adding;
mod arguments;
mod confinement;
mod damage;
mod deleting;
mod editing;
mod files;
mod guards;
mod lifecycle;
#[cfg(unix)]
mod live;
mod openapi;
mod operations;
mod paging;
mod remedies;
mod routes;
pub mod server;
mod tenants;
mod tokens;
