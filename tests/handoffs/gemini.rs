//! Gemini CLI's log of changes, and its earlier single document.

use serde_json::{Value, json};

use super::{each, lines_as, read_as, state};
use crate::support::{Sandbox, sha256, with};

const GOAL: &str = "Fix the cart total";
const FAILED: &str = "<untrusted_context>\nOutput: boom\nExit Code: 2\nProcess Group PGID: 9\n</untrusted_context>";

fn header(project: &str) -> Value {
    json!({"sessionId": "0a1b2c3d-gemini", "projectHash": sha256(project), "startTime": "2026-01-02T10:00:00Z"})
}

fn user(id: &str, text: &str) -> Value {
    json!({"id": id, "timestamp": "2026-01-02T10:00:01Z", "type": "user", "content": [{"text": text}]})
}

fn model(id: &str, text: &str) -> Value {
    json!({"id": id, "type": "gemini", "content": text, "model": "m", "thoughts": [{"description": "HIDDEN"}]})
}

fn copy(id: &str, text: &str) -> Value {
    json!({"id": id, "type": "gemini", "content": [{"text": "HIDDEN", "thought": true}, {"text": text}]})
}

fn call(id: &str, name: &str, args: Value, status: &str, output: &str) -> Value {
    let result = json!([{"functionResponse": {"id": id, "response": {"output": output}}}]);
    with(
        model(id, "Working."),
        json!({"toolCalls": [{"id": id, "name": name, "args": args, "status": status, "result": result}]}),
    )
}

fn touched() -> Value {
    json!({"$set": {"lastUpdated": "2026-01-02T10:00:02Z"}})
}

fn messages() -> Vec<Value> {
    vec![
        user("u1", &format!("<hook_context>HIDDEN</hook_context>\n\n{GOAL}")),
        call("e", "replace", json!({"file_path": "/srv/shop/cart.py"}), "success", "Modified."),
        call("r", "run_shell_command", json!({"command": "pytest"}), "success", FAILED),
        model("m1", "All done."),
    ]
}

#[test]
fn a_message_that_comes_again_counts_once_and_a_failed_command_fails() {
    let scheduled = call("r", "run_shell_command", json!({"command": "pytest"}), "scheduled", "");
    let mut lines = [vec![header("/srv/shop")], messages()].concat();
    lines.splice(3..3, [model("r", "Working."), touched(), scheduled]);
    let (contract, texts) = lines_as("gemini", &lines);
    assert_eq!(state(&contract), [GOAL, "in_progress", "failed"]);
    // The project is known from the hash of a folder that a call names.
    assert_eq!((&contract["files_edited"], &contract["checks"][0]["exit_code"]), (&json!(["cart.py"]), &json!(2)));
    assert_eq!(
        texts,
        [
            GOAL,
            "Working.",
            "replace file_path: /srv/shop/cart.py",
            "Modified.",
            "Working.",
            "run_shell_command pytest",
            "boom",
            "All done."
        ]
    );
}

#[test]
fn a_document_reads_as_the_lines_do_however_it_is_laid_out() {
    let document = with(header("/srv/shop"), json!({"messages": messages()}));
    let (_, wanted) = lines_as("gemini", &[vec![header("/srv/shop")], messages()].concat());
    let indented = format!("{document:#}");
    let messages_last =
        format!("{},\"messages\":{}}}", header("/srv/shop").to_string().trim_end_matches('}'), json!(messages()));
    for text in [
        document.to_string(),
        format!("\u{feff}\r\n{}", indented.replace('\n', "\r\n")),
        indented,
        messages_last.clone(),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("chat.json", text);
        assert_eq!(read_as("gemini", &sandbox, "chat.json").1, wanted);
    }

    let sandbox = Sandbox::new();
    sandbox.write("chat.json", &messages_last[..messages_last.len() - 20]);
    let report = sandbox.ok("handoff prepare --source chat.json --out out --consent yes");
    assert_eq!(each(&report["warnings"], "reason"), ["incomplete_transcript"]);
}

#[test]
fn a_compaction_neither_loses_nor_repeats_the_work() {
    let snapshot = user("s", "<scratchpad>HIDDEN</scratchpad>\n<state_snapshot>Totals are wrong.</state_snapshot>");
    let prompt = messages()[0]["content"][0]["text"].as_str().unwrap().to_owned();
    let kept = vec![
        snapshot,
        copy("c1", "Got it. Thanks for the additional context!"),
        user("c2", &prompt),
        copy("c3", "All done."),
    ];
    let patched = [kept.clone(), vec![json!({"$patch": {"removeIds": ["u1", "e", "r", "m1"]}}), touched()]].concat();
    for compaction in [patched, vec![json!({"$set": {"messages": kept, "lastUpdated": "2026"}})]] {
        let (contract, texts) = lines_as("gemini", &[vec![header("/srv/shop")], messages(), compaction].concat());
        assert_eq!(
            (state(&contract), &contract["files_edited"]),
            ([GOAL, "in_progress", "failed"], &json!(["cart.py"]))
        );
        assert_eq!(texts[7..], ["All done.", "Totals are wrong."]);
    }
}

#[test]
fn a_prompt_that_is_typed_twice_counts_twice_and_a_rewind_drops_its_turn() {
    let turn = |n: u8, text| vec![user(&format!("u{n}"), text), touched(), model(&format!("m{n}"), "Yes."), touched()];
    let rewind = vec![json!({"$rewindTo": "u3"})];
    let lines = [vec![header("/")], turn(1, "go on"), turn(2, "go on"), turn(3, "Delete it all"), rewind].concat();
    assert_eq!(lines_as("gemini", &lines).1, ["go on", "Yes.", "go on", "Yes."]);
}

#[test]
fn sessions_are_found_under_either_name_of_their_folder() {
    let sandbox = Sandbox::new();
    let (root, tmp) = (sandbox.root(), "../home/.gemini/tmp");
    let header = |id: &str| with(header(&root), json!({"sessionId": id}));
    let document = |id| with(header(id), json!({"messages": [user("u", GOAL)]})).to_string();
    sandbox.write(&format!("{tmp}/{}/chats/session-1-old.json", sha256(&root)), document("old"));
    // A resume converts the document, and leaves it.
    sandbox.write(&format!("{tmp}/work/chats/session-2-new.json"), document("new"));
    sandbox.write_lines(&format!("{tmp}/work/chats/session-2-new.jsonl"), &[header("new"), user("u", GOAL)]);
    sandbox.write(&format!("{tmp}/work/.project_root"), &root);
    sandbox.write_lines(&format!("{tmp}/other/chats/session-3-other.jsonl"), &[header("other"), user("u", GOAL)]);
    sandbox.write(&format!("{tmp}/other/.project_root"), "/srv/other");
    let listed = sandbox.ok("sessions");
    let mut ids = each(&listed, "id");
    ids.sort_unstable();
    assert_eq!(ids, ["new", "old"]);
}
