//! `handoff` and `sessions`, through the binary.

mod adapters;
mod brief;
mod contract;
mod copilot;
mod cursor;
mod discovery;
#[cfg(unix)]
mod drift;
mod gemini;
mod hydration;
pub mod opencode;
mod packages;
mod pi;
mod qwen;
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

/// The contract of a transcript that must be read as this agent's, with the text of each entry.
#[track_caller]
fn read_as(agent: &str, sandbox: &Sandbox, source: &str) -> (Value, Vec<String>) {
    let mut report = prepare(sandbox, source, "--mode archive");
    assert_eq!(sandbox.read_json("out/manifest.json")["source"]["adapter"], agent);
    let said = entries(sandbox).into_iter().filter(|entry| entry["contract"].is_null());
    (report["contract"].take(), said.map(|entry| entry["text"].as_str().unwrap().to_owned()).collect())
}

#[track_caller]
fn lines_as(agent: &str, lines: &[Value]) -> (Value, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.write_lines("session.jsonl", lines);
    read_as(agent, &sandbox, "session.jsonl")
}

/// A contract's goal, status and verification.
fn state(contract: &Value) -> [&str; 3] {
    ["goal", "status", "verification"].map(|key| contract[key].as_str().unwrap())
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
