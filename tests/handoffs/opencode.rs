//! OpenCode's three stores, and its export.

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::{each, read_as, state, written};
use crate::support::{Sandbox, with};

pub const DATABASE: &str = "../home/.local/share/opencode/opencode.db";
const GOAL: &str = "Fix the \"cart\" total";
const TOKEN: &str = "a login that must stay where it is";

/// A database as the client has it while it runs: open, and with its rows in the log.
pub struct Database(pub Connection);

impl Database {
    pub fn new(sandbox: &Sandbox) -> Self {
        sandbox.write(DATABASE, "");
        let connection = Connection::open(sandbox.path(DATABASE)).unwrap();
        let session = "id, directory, parent_id, version, revert, time_created DEFAULT 1, time_updated DEFAULT 1";
        let row = "session_id, data, time_created, time_updated DEFAULT 1";
        connection
            .execute_batch(&format!(
                "PRAGMA journal_mode = WAL;
                 CREATE TABLE credential (value); INSERT INTO credential VALUES ('{TOKEN}');
                 CREATE TABLE session ({session}); CREATE TABLE session_v2 ({session});
                 CREATE TABLE message (id, {row}); CREATE TABLE part (id, message_id, {row});
                 CREATE TABLE session_message (id, type, seq, {row})"
            ))
            .unwrap();
        Self(connection)
    }

    pub fn session(&self, table: &str, id: &str, directory: &str) {
        self.0.execute(&format!("INSERT INTO {table} (id, directory) VALUES (?, ?)"), [id, directory]).unwrap();
    }

    /// Adds messages of version 1, in the form of an export.
    pub fn add(&self, session: &str, messages: &[Value]) {
        for Message { id, info, parts } in messages.iter().map(Message::of) {
            let (id, time) = (format!("{id}{session}"), info["time"]["created"].as_i64());
            self.0
                .execute("INSERT INTO message VALUES (?, ?, ?, ?, 1)", params![id, session, info.to_string(), time])
                .unwrap();
            for (index, part) in parts.iter().enumerate() {
                let values = params![index as u8, id, session, part.to_string()];
                self.0.execute("INSERT INTO part VALUES (?, ?, ?, ?, 1, 1)", values).unwrap();
            }
        }
    }

    fn add_v2(&self, session: &str, messages: &[Value]) {
        for (seq, message) in messages.iter().enumerate().rev() {
            let values = params![format!("m{seq}"), message["type"].as_str(), seq as u8, session, message.to_string()];
            self.0.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, 1, 1)", values).unwrap();
        }
    }
}

struct Message<'a> {
    id: &'a str,
    info: &'a Value,
    parts: &'a [Value],
}

impl<'a> Message<'a> {
    fn of(message: &'a Value) -> Self {
        let info = &message["info"];
        Self { id: info["id"].as_str().unwrap(), info, parts: message["parts"].as_array().unwrap() }
    }
}

/// The ids fall as the times rise, as they do when the clock in them wraps.
pub fn message(time: u8, role: &str, parts: Value) -> Value {
    let info = json!({"id": format!("msg_{}", 99 - time), "role": role, "time": {"created": time, "completed": time}});
    json!({"info": info, "parts": parts})
}

pub fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn quoted_goal() -> String {
    json!(GOAL).to_string()
}

fn messages() -> Vec<Value> {
    let tool = |name, input, metadata| {
        let state = json!({"status": "completed", "input": input, "output": "out", "metadata": metadata});
        json!({"type": "tool", "tool": name, "callID": name, "state": state})
    };
    let patch = json!({"patchText": "*** Begin Patch\n*** Update File: cart.py\n*** End Patch"});
    let work = [tool("apply_patch", patch, json!({})), tool("bash", json!({"command": "pytest"}), json!({"exit": 2}))];
    vec![
        message(1, "user", json!([text(&quoted_goal()), with(text("HIDDEN"), json!({"synthetic": true}))])),
        message(2, "assistant", json!(work)),
        message(3, "assistant", json!([{"type": "reasoning", "text": "HIDDEN"}, text("Done.")])),
    ]
}

fn messages_v2() -> Vec<Value> {
    let tool = |name, input, metadata| {
        let state = json!({"status": "completed", "input": input, "content": [text("out")], "metadata": metadata});
        json!({"type": "tool", "name": name, "id": name, "state": state})
    };
    let work = [
        tool("edit", json!({"path": "cart.py"}), json!({})),
        tool("shell", json!({"command": "pytest"}), json!({"exit": 2})),
    ];
    vec![
        json!({"type": "user", "text": quoted_goal()}),
        json!({"type": "synthetic", "text": "HIDDEN"}),
        json!({"type": "assistant", "content": work, "finish": "tool-calls"}),
        json!({"type": "assistant", "content": [text("Done.")], "finish": "stop", "time": {"completed": 3}}),
    ]
}

fn info(id: &str, directory: &str) -> Value {
    json!({"id": id, "projectID": "p", "directory": directory, "time": {"created": 1}})
}

fn write_tree(sandbox: &Sandbox, id: &str, directory: &str) -> String {
    let storage = "../home/.local/share/opencode/storage";
    for Message { id: message, info, parts } in messages().iter().map(Message::of) {
        sandbox.write(&format!("{storage}/message/{id}/{message}.json"), format!("{info:#}"));
        for (index, part) in parts.iter().enumerate() {
            sandbox.write(&format!("{storage}/part/{message}/prt_{index}.json"), format!("{part:#}"));
        }
    }
    let file = format!("{storage}/session/p/{id}.json");
    sandbox.write(&file, format!("{:#}", info(id, directory)));
    file
}

#[test]
fn every_store_gives_the_same_session() {
    let sandbox = Sandbox::new();
    let database = Database::new(&sandbox);
    database.session("session", "ses_one", "/srv/shop");
    database.add("ses_one", &messages());
    database.session("session_v2", "ses_two", "/srv/shop");
    database.add_v2("ses_two", &messages_v2());
    for (name, messages) in [("one.json", messages()), ("two.json", messages_v2())] {
        sandbox.write(name, format!("{:#}", json!({"info": info("ses_export", "/srv/shop"), "messages": messages})));
    }
    let tree = write_tree(&sandbox, "ses_tree", "/srv/shop");
    let in_database = [format!("{DATABASE}/ses_one"), format!("{DATABASE} --session ses_two")];
    for source in [&in_database[0], &in_database[1], &tree, "one.json", "two.json", "../home --session ses_one"] {
        let (contract, texts) = read_as("opencode", &sandbox, source);
        assert_eq!(state(&contract), [GOAL, "in_progress", "failed"], "{source}");
        assert_eq!((&contract["files_edited"], &contract["checks"][0]["exit_code"]), (&json!(["cart.py"]), &json!(2)));
        assert_eq!((texts.len(), &*texts[5]), (6, "Done."), "{source}");
        assert!(!written(&sandbox).contains("HIDDEN") && !written(&sandbox).contains(TOKEN));
    }
    sandbox.refuses(&format!("handoff prepare --source {DATABASE} --out out --consent yes"), "ambiguous_session");
    sandbox.refuses(&format!("handoff prepare --source {DATABASE}/ses_none --out out --consent yes"), "invalid_source");
}

#[test]
fn a_session_in_several_stores_is_listed_once_and_a_closed_database_is_left_as_it_is() {
    let sandbox = Sandbox::new();
    let (database, root) = (Database::new(&sandbox), sandbox.root());
    for (table, id, directory) in [
        ("session", "ses_all", &*root),
        ("session_v2", "ses_all", &root),
        ("session", "ses_child", &root),
        ("session", "ses_elsewhere", "/srv/other"),
    ] {
        database.session(table, id, directory);
    }
    database.0.execute_batch("UPDATE session SET parent_id = 'ses_all' WHERE id = 'ses_child'").unwrap();
    database.add_v2("ses_all", &messages_v2());
    drop(database);
    write_tree(&sandbox, "ses_all", &root);
    write_tree(&sandbox, "ses_tree", &root);

    let before = sandbox.files();
    let listed = sandbox.ok("sessions");
    assert_eq!((each(&listed, "id"), each(&listed, "title")), (vec!["ses_tree", "ses_all"], vec![GOAL; 2]));
    assert!(each(&listed, "path")[1].ends_with("ses_all"));
    assert_eq!(sandbox.files(), before);
}

#[test]
fn undone_messages_are_left_out() {
    let sandbox = Sandbox::new();
    let database = Database::new(&sandbox);
    database.session("session", "ses_one", "/srv/shop");
    database.add("ses_one", &[messages(), vec![message(4, "user", json!([text("Delete it all")]))]].concat());
    database.0.execute_batch(r#"UPDATE session SET revert = '{"messageID": "msg_95ses_one"}'"#).unwrap();
    assert_eq!(read_as("opencode", &sandbox, DATABASE).1.last().unwrap(), "Done.");
}
