//! Copilot CLI's events.

use serde_json::{Value, json};

use super::{each, lines_as, read_as, state};
use crate::support::{Sandbox, with};

fn event(kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data})
}

fn tool(name: &str, arguments: Value, output: &str) -> Vec<Value> {
    vec![
        event("tool.execution_start", json!({"toolCallId": name, "toolName": name, "arguments": arguments})),
        event("tool.execution_complete", json!({"toolCallId": name, "success": true, "result": {"content": output}})),
    ]
}

fn session(work: Vec<Value>) -> Vec<Value> {
    let start = vec![
        event("session.start", json!({"sessionId": "s1", "context": {"cwd": "/srv/shop"}})),
        event("user.message", json!({"content": "Fix the cart total", "transformedContent": "HIDDEN"})),
        event("user.message", json!({"content": "HIDDEN", "source": "skill-pdf"})),
    ];
    let reply = event("assistant.message", json!({"content": "Done.", "reasoningText": "HIDDEN", "toolRequests": []}));
    [start, work, vec![reply]].concat()
}

#[test]
fn a_failed_command_fails_in_every_version() {
    let run = |output| tool("bash", json!({"command": "pytest"}), output);
    let mut newest = run("boom");
    newest[1]["data"]["shellExecution"] = json!({"exitCode": 2});
    let waited = tool("read_bash", json!({"shellId": "7"}), "boom\n<shellId: 7 completed with exit code 2>");
    for work in [
        newest,
        run("boom\n<shellId: 0 completed with exit code 2>"),
        run("boom\n<exited with exit code 2>"),
        [run("<command with shellId: 7 is still running after 30 seconds>"), waited].concat(),
    ] {
        let (contract, texts) = lines_as("copilot", &session(work));
        assert_eq!(
            (state(&contract), &contract["checks"][0]["exit_code"]),
            (["Fix the cart total", "in_progress", "failed"], &json!(2))
        );
        assert!(!texts.concat().contains("HIDDEN"));
    }
}

#[test]
fn of_a_subagent_only_the_edits_count() {
    let lines = [
        tool("create", json!({"path": "/srv/shop/tax.py"}), "Created."),
        vec![event("user.message", json!({"content": "Other"}))],
    ];
    let work = lines.concat().into_iter().map(|line| with(line, json!({"agentId": "a"})));
    let (contract, texts) = lines_as("copilot", &session(work.collect()));
    assert_eq!(
        (&contract["other_files"], texts),
        (&json!(["tax.py"]), vec!["Fix the cart total".to_owned(), "Done.".to_owned()])
    );
}

#[test]
fn the_plan_comes_from_the_database_beside_the_events() {
    let sandbox = Sandbox::new();
    sandbox.write_lines(
        "s1/events.jsonl",
        &session(tool("sql", json!({"query": "UPDATE todos SET status = 'done'"}), "")),
    );
    sandbox.sql(
        "s1/session.db",
        "CREATE TABLE todos (id, title, status); INSERT INTO todos VALUES ('a', 'Fix', 'done'), ('b', 'Test', 'blocked')",
    );
    let (contract, _) = read_as("copilot", &sandbox, "s1");
    assert_eq!((state(&contract)[1], each(&contract["remaining"], "text")), ("in_progress", vec!["Test"]));
}
