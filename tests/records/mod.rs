//! Typed records, entities and `memory`, in a project and on a bare store.

mod answers;
mod desk;
mod files;
mod grammar;
mod haft;
mod memory;
mod schemas;
mod staleness;
mod team;
mod travel;
