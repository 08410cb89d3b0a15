//! The specification, its schemas and cases, and the three runners.

mod cases;
mod check;
#[cfg(unix)]
mod exporters;
#[cfg(unix)]
mod readers;
mod schemas;
mod spec;
mod vectors;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Sandbox, sha256};
use serde_json::{Value, json};

/// A path in the project.
fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// The paths in a folder of the project.
fn entries(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(project(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Every file below a folder.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// A canonical line with the right hash.
fn line(id: &str, text: &str) -> String {
    json!({"id": id, "identifier": "a", "fact_text": text, "content_hash": sha256(format!("a:{text}"))}).to_string()
}

/// Writes an interchange package whose manifest fits this payload.
fn seal(sandbox: &Sandbox, name: &str, payload: &str) {
    let hash = |line| Some(serde_json::from_str::<Value>(line).ok()?["content_hash"].as_str()?.to_owned());
    let mut hashes = Vec::from_iter(payload.lines().filter_map(hash));
    hashes.sort();
    let manifest = json!({
        "format": "hotmem-interchange-v1",
        "schema_version": 1,
        "record_count": payload.lines().count(),
        "logical_id": sha256(hashes.concat()),
        "files": {"memories.jsonl": {"size": payload.len(), "sha256": sha256(payload)}},
    });
    sandbox.write(&format!("{name}/memories.jsonl"), payload);
    sandbox.write(&format!("{name}/manifest.json"), manifest.to_string());
}

/// Every finding of a runner's JSON report.
fn findings(report: &Value) -> Vec<&Value> {
    report["results"].as_array().unwrap().iter().flat_map(|result| result["findings"].as_array().unwrap()).collect()
}

/// Runs a suite with options that are split at spaces, on a command that is not.
#[cfg(unix)]
fn run_suite(sandbox: &Sandbox, options: &str, command: &[&str]) -> crate::support::Run {
    crate::support::Run::of(sandbox.command(&format!("conformance {options} --")).args(command))
}
