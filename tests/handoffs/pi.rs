//! Pi's sessions.

use serde_json::{Value, json};

use super::{lines_as, state};
use crate::support::{Sandbox, with};

fn header() -> Value {
    json!({"type": "session", "id": "s1", "timestamp": "2026-01-02T10:00:00Z", "cwd": "/srv/shop"})
}

fn message(role: &str, text: &str, more: Value) -> Value {
    json!({"type": "message", "message": with(json!({"role": role, "content": [{"type": "text", "text": text}]}), more)})
}

fn bash(output: &str, is_error: bool) -> Vec<Value> {
    let call = json!({"type": "toolCall", "id": "c", "name": "bash", "arguments": {"command": "pytest"}});
    vec![
        header(),
        message("user", "Fix the cart total", json!({})),
        message("assistant", "", json!({"content": [{"type": "thinking", "thinking": "HIDDEN"}, call]})),
        message("toolResult", output, json!({"toolCallId": "c", "isError": is_error})),
        message("assistant", "Done.", json!({"stopReason": "stop"})),
    ]
}

#[test]
fn only_an_error_has_an_exit_status_in_its_text() {
    for (output, is_error, code) in [
        ("boom\n\nCommand exited with code 2", true, json!(2)),
        ("Command exited with code 2", false, json!(0)),
        ("Command timed out after 5 seconds", true, Value::Null),
    ] {
        let (contract, texts) = lines_as("pi", &bash(output, is_error));
        assert_eq!(contract["checks"][0]["exit_code"], code, "{output}");
        assert!(!texts.concat().contains("HIDDEN"));
    }
    let aborted = [bash("", false), vec![message("assistant", "", json!({"stopReason": "aborted"}))]].concat();
    assert_eq!(state(&lines_as("pi", &aborted).0)[1], "in_progress");
}

#[test]
fn only_the_last_branch_counts() {
    let prompt = |id: &str, parent: Value| with(message("user", id, json!({})), json!({"id": id, "parentId": parent}));
    let mut lines =
        vec![header(), prompt("one", Value::Null), prompt("two", json!("one")), prompt("three", json!("one"))];
    assert_eq!(lines_as("pi", &lines).1, ["one", "three"]);
    lines.push(prompt("four", Value::Null));
    assert_eq!(lines_as("pi", &lines).1, ["four"]);
}

#[test]
fn messages_without_its_header_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write_lines("session.jsonl", &bash("", false)[1..]);
    sandbox.refuses("handoff prepare --source session.jsonl --out out --consent yes", "invalid_source");
}
