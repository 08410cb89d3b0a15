//! Qwen Code's sessions, whose lines look like Claude Code's.

use serde_json::{Value, json};

use super::transcripts::Claude;
use super::{each, lines_as, state};

fn says(session: Claude, kind: &str, part: Value) -> Claude {
    session.line(json!({"type": kind, "message": {"parts": [{"text": "HIDDEN", "thought": true}, part]}}))
}

fn asks(session: Claude, text: &str) -> Claude {
    says(session, "user", json!({"text": text}))
}

fn tool(session: Claude, name: &str, args: Value, output: &str, details: Value) -> Claude {
    let id = format!("c{}", session.lines.len());
    let parts = json!([{"functionResponse": {"id": id, "response": {"output": output}}}]);
    says(session, "assistant", json!({"functionCall": {"id": id, "name": name, "args": args}}))
        .line(json!({"type": "tool_result", "message": {"parts": parts}, "toolCallResult": details}))
}

#[test]
fn an_exit_status_is_read_from_the_details_or_else_from_the_text() {
    let shown = json!({"status": "error", "resultDisplay": {"exitCode": 4, "output": "boom"}});
    let old = "Command: pytest\nDirectory: (root)\nOutput: boom\nError: (none)\nExit Code: 4\nSignal: (none)";
    for (output, details) in [("", shown), (old, json!({"status": "success"}))] {
        let session = asks(Claude::at("/srv/shop"), "Fix the cart total");
        let session = tool(session, "run_shell_command", json!({"command": "pytest"}), output, details);
        let (contract, texts) = lines_as("qwen", &says(session, "assistant", json!({"text": "Done."})).lines);
        assert_eq!((state(&contract)[2], &contract["checks"][0]["exit_code"]), ("failed", &json!(4)));
        assert_eq!(texts, ["Fix the cart total", "run_shell_command pytest", "boom", "Done."]);
    }
}

#[test]
fn a_list_of_steps_replaces_the_one_before() {
    let plan = |session, id: u8, text| {
        tool(session, "todo_write", json!({"todos": [{"id": id, "content": text, "status": "pending"}]}), "", json!({}))
    };
    let session = plan(plan(asks(Claude::at("/srv/shop"), "Fix the cart total"), 1, "Old step"), 2, "New step");
    assert_eq!(each(&lines_as("qwen", &session.lines).0["remaining"], "text"), ["New step"]);
}

#[test]
fn a_rewind_to_the_start_drops_all_before_it_and_notifications_are_no_prompts() {
    let mut session = says(asks(Claude::at("/srv/shop"), "Delete it all"), "assistant", json!({"text": "Deleted."}));
    session.parent = Value::Null;
    let session =
        asks(session.line(json!({"type": "system", "subtype": "rewind", "systemPayload": {}})), "Fix the cart")
            .line(json!({"type": "user", "subtype": "notification", "message": {"parts": [{"text": "A job ended"}]}}));
    assert_eq!(lines_as("qwen", &session.lines).1, ["Fix the cart"]);
}
