//! `import` and `export`, as a user runs them.

mod bad_input;
mod chats;
mod export;
mod formats;
mod front_matter;
mod mem0;
mod mem0_lists;
mod mem0_servers;
mod notes;
mod placing;
mod reimport;
mod tables;
mod times;
mod workbooks;
mod zip;

use crate::support::Sandbox;
use serde_json::Value;

/// The texts of a store, sorted.
fn texts(sandbox: &Sandbox, db: &str) -> Vec<String> {
    sandbox.column(db, "SELECT fact_text FROM memories ORDER BY 1")
}

/// One SQL value of the row with this text in `t.db`.
#[track_caller]
fn cell(sandbox: &Sandbox, text: &str, value: &str) -> String {
    let mut cells = sandbox.column("t.db", &format!("SELECT {value} FROM memories WHERE fact_text = '{text}'"));
    assert_eq!(cells.len(), 1, "rows with the text {text}");
    cells.remove(0)
}

/// When a row expires.
const EXPIRY: &str = "datetime(unixepoch(created_at) + ttl_seconds, 'unixepoch')";

/// The counts of a report that are not 0.
fn counts(report: &Value) -> String {
    let keys = ["imported", "skipped_dupes", "invalid", "updated", "gone", "pruned", "not_imported"];
    Vec::from_iter(keys.iter().filter(|key| report[key] != 0).map(|key| format!("{key}={}", report[key]))).join(" ")
}

/// Imports into `t.db`, and gives the counts. `source` is the system, the path and any flags.
#[track_caller]
fn import(sandbox: &Sandbox, source: &str) -> String {
    counts(&sandbox.ok(&command(source)))
}

fn command(source: &str) -> String {
    format!("import --target t.db --from {}", source.replacen(' ', " --db ", 1))
}

fn reasons(report: &Value) -> Vec<&str> {
    report["warnings"].as_array().unwrap().iter().map(|warning| warning["reason"].as_str().unwrap()).collect()
}

/// Checks that an import is refused, and that its message has these words.
#[track_caller]
fn refuses(sandbox: &Sandbox, source: &str, reason: &str, words: &str) -> Value {
    let error = sandbox.refuses(&command(source), reason);
    assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    error
}

/// The texts that the memory with this text has had, the latest first, each after its number.
fn versions(sandbox: &Sandbox, text: &str) -> Vec<String> {
    let report = sandbox.ok(&format!("versions --db t.db {}", cell(sandbox, text, "id")));
    let describe = |version: &Value| format!("{} {}", version["version"], version["fact_text"].as_str().unwrap());
    report.as_array().unwrap().iter().map(describe).collect()
}

fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, name, *bytes).unwrap();
    }
    builder.into_inner().unwrap()
}
