//! Typed records, entities and `memory`, in a project and on a bare store.

#![cfg(unix)]

#[path = "../support/mod.rs"]
mod support;

mod desk;
mod files;
mod grammar;
mod memory;
mod staleness;
