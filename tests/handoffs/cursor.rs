//! Cursor's transcripts, which have no results.

use serde_json::{Value, json};

use super::{each, lines_as, state};
use crate::support::Sandbox;

fn session(file: &str) -> Vec<Value> {
    let line = |role, content| json!({"role": role, "message": {"content": content}});
    let text = |text| json!({"type": "text", "text": text});
    let call = |name, input| json!({"type": "tool_use", "name": name, "input": input});
    vec![
        line("user", json!([text("<timestamp>Monday</timestamp>\n<user_query>\nFix the cart total\n</user_query>")])),
        line("assistant", json!([text("[REDACTED]"), call("StrReplace", json!({"path": file}))])),
        line(
            "assistant",
            json!([call("Shell", json!({"command": "ruff check ."})), call("Shell", json!({"command": "pytest"}))]),
        ),
        line("assistant", json!([text("I changed the total.\n\n[REDACTED]")])),
        json!({"type": "turn_ended", "status": "success"}),
    ]
}

#[test]
fn every_check_is_unknown() {
    let (contract, texts) = lines_as("cursor", &session("cart.py"));
    assert_eq!(state(&contract), ["Fix the cart total", "completed", "unknown"]);
    assert_eq!(
        (each(&contract["checks"], "outcome"), &contract["files_edited"]),
        (vec!["unknown"; 2], &json!(["cart.py"]))
    );
    assert_eq!(texts.last().unwrap(), "I changed the total.");
}

#[test]
fn a_session_belongs_to_the_folder_that_its_own_is_named_after() {
    let sandbox = Sandbox::new();
    let key = sandbox.root().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    for (id, ending) in [("own", ""), ("other", "-copy")] {
        let file = format!(
            "../home/.cursor/projects/{}{ending}/agent-transcripts/{id}/{id}.jsonl",
            key.trim_start_matches('-')
        );
        sandbox.write_lines(&file, &session(&format!("{}{ending}/cart.py", sandbox.root())));
    }
    assert_eq!(each(&sandbox.ok("sessions"), "id"), ["own"]);
}
