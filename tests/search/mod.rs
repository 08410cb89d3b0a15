//! `search` and `forget`.

mod embedding;
mod filters;
mod finding;
mod forgetting;
mod hub;
mod meaning;
pub mod models;
mod questions;
mod searcher;
mod tombstones;
mod words;

use crate::support::{Run, Sandbox, fact};
use serde_json::Value;

/// A store `brain.db` in which each text is a memory, with its id.
fn brain(texts: &[(&str, &str)], more: &[Value]) -> Sandbox {
    let records = texts.iter().map(|(id, text)| fact(id, "note", text)).chain(more.iter().cloned());
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &Vec::from_iter(records));
    sandbox
}

fn hits(sandbox: &Sandbox, query: &str, flags: &str) -> Vec<Value> {
    let run = Run::of(sandbox.command(&format!("search --json --db brain.db {flags} --")).arg(query));
    run.json().as_array().unwrap_or_else(|| panic!("{run:?}")).clone()
}

/// The ids of the hits, separated by spaces.
fn found(sandbox: &Sandbox, query: &str, flags: &str) -> String {
    Vec::from_iter(hits(sandbox, query, flags).iter().map(|hit| hit["memory_id"].as_str().unwrap())).join(" ")
}
