//! The exports of ChatGPT and Claude.ai.

use serde_json::{Value, json};

use super::mem0::id;
use super::{cell, command, import, reasons, refuses, texts, versions};
use crate::support::{Sandbox, with, zip};

fn said(role: &str, text: &str) -> Value {
    json!({"author": {"role": role}, "content": {"content_type": "text", "parts": [text]}})
}

fn bio(text: &str) -> Value {
    with(said("assistant", text), json!({"recipient": "bio"}))
}

fn list(text: &str) -> Value {
    json!({"author": {"role": "assistant"}, "content": {"content_type": "model_editable_context", "model_set_context": text}})
}

fn instructions(profile: &str, text: &str) -> Value {
    let content = json!({"content_type": "user_editable_context", "user_profile": profile,
        "user_instructions": format!("How to respond:\n```{text}```")});
    json!({"author": {"role": "user"}, "content": content, "metadata": {"is_visually_hidden_from_conversation": true}})
}

/// A conversation on this day, in which each message answers the one before.
fn chat(day: u8, messages: &[Value]) -> Value {
    let mut mapping = json!({"0": {"message": null, "parent": null}});
    for (number, message) in (1..).zip(messages) {
        mapping[format!("{number}")] = json!({"message": message, "parent": format!("{}", number - 1)});
    }
    let time = 1_767_139_200.5 + f64::from(day) * 86_400.0;
    json!({"id": id(day), "title": "Drinks", "create_time": time, "update_time": time, "mapping": mapping,
        "current_node": messages.len().to_string()})
}

fn live(sandbox: &Sandbox) -> Vec<String> {
    sandbox.column("t.db", "SELECT fact_text FROM memories WHERE promotion_state != 'ARCHIVED' ORDER BY 1")
}

#[test]
fn chatgpts_memory_is_pieced_together_in_the_order_of_time() {
    let sandbox = Sandbox::new();
    let chats = [
        chat(4, &[list(""), bio("Has a cat."), bio("Forget that the user drives a van.")]),
        chat(1, &[instructions("A cook", "Be terse."), bio("Likes tea."), bio("Lives in Oslo.")]),
        chat(
            3,
            &[
                instructions("", "Be kind."),
                list("1. [2025-12-01]. Likes tea.\nOnly green.\n\n2. [2026-01-02]. Drives a van."),
            ],
        ),
    ];
    sandbox.write_lines("conversations.json", &[json!(chats)]);
    assert_eq!(import(&sandbox, "chatgpt conversations.json"), "imported=7 not_imported=2");
    assert_eq!(live(&sandbox), ["Be kind.", "Has a cat.", "Likes tea.\nOnly green."]);
    assert_eq!(versions(&sandbox, "Be kind."), ["2 Be kind.", "1 Be terse."]);
    assert_eq!(cell(&sandbox, "Drives a van.", "created_at"), "2026-01-02T00:00:00Z");
    assert_eq!(import(&sandbox, "chatgpt conversations.json"), "skipped_dupes=7 not_imported=2");
}

#[test]
fn a_chatgpt_conversation_comes_on_request_and_on_its_final_branch() {
    let sandbox = Sandbox::new();
    let spoken =
        json!({"parts": [{"asset_pointer": "file-1"}, {"content_type": "audio_transcription", "text": "Tea?"}]});
    let messages = [
        instructions("", ""),
        with(said("user", ""), json!({"content": spoken})),
        with(said("assistant", "search(tea)"), json!({"recipient": "web"})),
        said("tool", "results"),
        said("assistant", "Green.\u{e200}cite\u{e202}turn0\u{e201} HALF"),
    ];
    let mut conversation = with(chat(1, &messages), json!({"gizmo_id": "g-p-1"}));
    conversation["mapping"]["retry"] = json!({"message": said("assistant", "Black."), "parent": "2"});
    sandbox.write("c.json", conversation.to_string().replace("HALF", r"\ud83d"));
    assert_eq!(import(&sandbox, "chatgpt c.json"), "not_imported=1");
    assert_eq!(import(&sandbox, "chatgpt c.json --conversations"), "imported=1");
    assert_eq!(texts(&sandbox, "t.db")[0].trim_end_matches('\u{fffd}'), "User: Tea?\n\nAssistant: Green. ");
    assert_eq!(import(&sandbox, "chatgpt c.json --prune"), "not_imported=1");

    sandbox
        .write_lines("later.json", &[with(conversation.clone(), json!({"current_node": "retry", "update_time": 2e9}))]);
    assert_eq!(import(&sandbox, "chatgpt later.json --conversations"), "imported=1 updated=1");
    assert_eq!(import(&sandbox, "chatgpt c.json --conversations"), "skipped_dupes=1");
    let row = cell(&sandbox, "User: Tea?\n\nAssistant: Black.", "fact_summary || metadata_json");
    assert_eq!(row, r#"Drinks{"kind": "conversation", "project": "g-p-1"}"#);

    conversation["mapping"]["0"]["parent"] = json!("2");
    sandbox.write_lines("c.json", &[conversation]);
    refuses(&sandbox, "chatgpt c.json --conversations", "invalid_record", "circle");
}

#[test]
fn a_later_split_export_updates_an_old_one() {
    let sandbox = Sandbox::new();
    let first = json!([chat(1, &[instructions("", "Be terse."), bio("Likes tea.")])]).to_string();
    let second = json!([chat(2, &[instructions("", "Be kind."), list("1. [2026-01-02]. Likes juice.")])]).to_string();
    let (user, upload) = (("user.json", r#"{"id": "user-1"}"#), ("file-1-upload.json", "{not JSON"));
    sandbox.write("old.zip", zip(&[("conversations.json", first.as_str()), user, upload]));
    sandbox.write(
        "new.zip",
        zip(&[("conversations-000.json", first.as_str()), ("conversations-001.json", &second), user]),
    );
    for export in ["old", "new", "old"] {
        import(&sandbox, &format!("chatgpt {export}.zip"));
    }
    assert_eq!(live(&sandbox), ["Be kind.", "Likes juice."]);
    assert_eq!(texts(&sandbox, "t.db").len(), 3);

    sandbox.write("gap.zip", zip(&[("conversations-001.json", &second)]));
    let run = sandbox.run(&command("chatgpt gap.zip"));
    assert!(run.stderr.contains("conversations-000 is missing"), "{run:?}");
    refuses(&sandbox, "claude new.zip", "wrong_source", "--from chatgpt");
}

#[test]
fn a_long_conversation_goes_on_in_further_memories() {
    let sandbox = Sandbox::new();
    let log = "é ".repeat(200_000);
    sandbox.write_lines("c.json", &[chat(1, &[said("user", &log), said("assistant", "Too long.")])]);
    assert_eq!(import(&sandbox, "chatgpt c.json --conversations"), "imported=2");
    let parts = sandbox.column("t.db", "SELECT fact_text FROM memories ORDER BY identifier");
    assert!(parts.concat() == format!("User: {}\n\nAssistant: Too long.", log.trim()));
}

fn claude_memory(account: &str, text: &str) -> Value {
    json!({"account_uuid": account, "conversations_memory": text, "project_memories": {id(1): format!("{text} In the shop.")}})
}

fn claude_project() -> Value {
    json!({"uuid": id(1), "name": "Shop", "description": "", "prompt_template": "Answer in French.", "creator": {"uuid": "ann"},
        "docs": [{"uuid": id(2), "filename": "prices.md", "content": "Tea costs 3."}]})
}

#[test]
fn claudes_old_and_split_exports_hold_the_same_memories() {
    let sandbox = Sandbox::new();
    let starter = json!({"uuid": id(3), "name": "How to", "is_starter_project": true, "prompt_template": "An example"});
    let old = [
        ("memories.json", json!([claude_memory("ann", "A cook."), claude_memory("bob", "A pilot.")])),
        ("projects.json", json!([claude_project(), starter])),
        ("conversations.json", json!([])),
        ("users.json", json!([{"uuid": "ann"}])),
    ];
    sandbox.write("old.zip", zip(&old.map(|(name, json)| (name, json.to_string()))));
    assert_eq!(import(&sandbox, "claude old.zip"), "imported=6 not_imported=2");
    let row = "concat_ws('|', namespace, fact_summary, metadata_json ->> 'kind', metadata_json ->> 'project')";
    assert_eq!(cell(&sandbox, "A pilot. In the shop.", row), "bob|Shop|memory|Shop");
    assert_eq!(cell(&sandbox, "Tea costs 3.", row), "ann|prices.md|document|Shop");

    let files = json!({"memory_files": [{"path": "/areas/tea.md", "content": "Likes tea.", "updated_at": "2026-09-01T00:00:00Z"}]});
    let parts = [
        ("memories-000.zip", zip(&[("memories/ann.json", with(claude_memory("ann", "A cook."), files).to_string())])),
        ("projects-000.zip", zip(&[(format!("projects/{}.json", id(1)), claude_project().to_string())])),
        ("manifest.json", br#"{"data_files": []}"#.to_vec()),
    ];
    parts.iter().for_each(|(name, bytes)| sandbox.write(&format!("new/{name}"), bytes));
    assert_eq!(import(&sandbox, "claude new"), "imported=1 skipped_dupes=4 not_imported=1");
    assert_eq!(cell(&sandbox, "Likes tea.", "identifier"), "claude/memory/areas/tea.md");
    sandbox.zip("new");
    assert_eq!(import(&sandbox, "claude new.zip"), "skipped_dupes=5 not_imported=1");
    refuses(&sandbox, "claude new/manifest.json", "wrong_source", "download its zip files");
}

#[test]
fn a_claude_conversation_is_put_in_order_and_on_its_final_branch() {
    let sandbox = Sandbox::new();
    let message = |uuid: &str, sender: &str, minute: u8| json!({"uuid": uuid, "sender": sender, "text": uuid, "created_at": format!("2026-01-01T10:{minute:02}:00Z")});
    let child = |message: Value, parent: &str| with(message, json!({"parent_message_uuid": parent}));
    let blocks = json!({"content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Green."}]});
    let old = [message("Then?", "human", 5), message("Yes.", "assistant", 1), message("Tea?", "human", 1)];
    let new = [
        child(message("Which?", "human", 1), "00000000-0000-4000-8000-000000000000"),
        child(with(message("retry", "assistant", 3), blocks), "Which?"),
        child(message("Black.", "assistant", 2), "Which?"),
    ];
    let chats = json!([{"uuid": id(1), "chat_messages": old}, {"uuid": id(2), "chat_messages": new}]);
    sandbox.write_lines("conversations.json", &[chats]);
    let report = sandbox.ok(&command("claude conversations.json"));
    assert!(
        report["skipped"][0]["message"].as_str().unwrap().contains("--conversations") && reasons(&report).is_empty()
    );
    import(&sandbox, "claude conversations.json --conversations");
    assert_eq!(
        texts(&sandbox, "t.db"),
        ["User: Tea?\n\nAssistant: Yes.\n\nUser: Then?", "User: Which?\n\nAssistant: Green."]
    );
}
