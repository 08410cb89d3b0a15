//! Snapshot, verify, hydrate and the commands around them, through the binary.
//!
//! A test whose name starts with a code such as `d4` or `v2` covers that fault of HotMem 0.2.6,
//! as listed in `docs/reference/differences.md`.

mod attachments;
mod bundles;
mod commands;
mod damaged_stores;
mod identity;
mod library;
mod loose_files;
mod outputs;
mod properties;
mod replacing;
mod salvage;
mod sensitive;
mod spelling;
mod stores;
mod verification;

use crate::support::Sandbox;

/// A sandbox with `brain.db`, which holds `count` facts, and its snapshots `package`, `packed` and `v2`.
fn backed_up(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &crate::support::facts(count));
    for output in ["package --package", "packed --package --gz", "v2"] {
        sandbox.ok(&format!("snapshot --db brain.db --file {output}"));
    }
    sandbox
}

/// The reasons of a report's warnings.
fn warnings(report: &serde_json::Value) -> Vec<&str> {
    report["warnings"].as_array().unwrap().iter().map(|warning| warning["reason"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_mentions(value: &serde_json::Value, text: &str) {
    assert!(value.to_string().contains(text), "no {text} in {value}");
}

fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}
