//! `handoff` and `sessions`, through the binary.

mod adapters;
mod brief;
mod contract;
mod discovery;
#[cfg(unix)]
mod drift;
mod hydration;
mod packages;
mod secrets;
pub mod transcripts;

use crate::support::Sandbox;
use serde_json::Value;

/// Prepares the transcript at `source` as `out`, and returns what `inspect` says of it.
#[track_caller]
fn prepare(sandbox: &Sandbox, source: &str, options: &str) -> Value {
    sandbox.ok(&format!("handoff prepare --source {source} --out out --consent yes {options}"));
    let report = sandbox.ok("handoff inspect out");
    assert_eq!(report["warnings"], serde_json::json!([]));
    report
}

#[track_caller]
fn contract_of(lines: &[Value]) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write_lines("session", lines);
    prepare(&sandbox, "session", "")["contract"].take()
}

/// Every file of the package `out`, joined.
fn written(sandbox: &Sandbox) -> String {
    let names = ["manifest.json", "session.jsonl", "memories.jsonl", "resume-brief.json"];
    names.map(|name| sandbox.read(&format!("out/{name}"))).concat()
}

fn entries(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.read("out/session.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// One key of every item of a list.
fn each<'a>(items: &'a Value, key: &str) -> Vec<&'a str> {
    items.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}

impl transcripts::Claude {
    #[track_caller]
    fn contract(&self) -> Value {
        contract_of(&self.lines)
    }
}
