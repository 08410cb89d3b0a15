//! `serve`, its clients, promotion and the event log, through the binary and real sockets.

#[path = "../support/mod.rs"]
mod support;

mod adding;
mod confinement;
mod files;
mod guards;
mod lifecycle;
mod routes;
mod server;
