//! Typed records, entities and `memory`, in a project and on a bare store.

#[path = "../support/mod.rs"]
mod support;

mod answers;
mod desk;
mod files;
mod grammar;
mod haft;
mod memory;
mod schemas;
mod staleness;
mod travel;
