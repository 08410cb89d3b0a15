//! Mem0 on a server: dumps of its vector store, OpenMemory's backups, and the edits in its history.

use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::mem0::{HISTORY, id};
use super::{cell, command, import, reasons, refuses, texts, versions};
use crate::support::{Sandbox, with, zip};

fn point(number: u8, text: &str) -> Value {
    let payload = json!({"data": text, "hash": const_hex::encode(Md5::digest(text)), "user_id": "ann", "topic": "food",
        "created_at": "2026-01-01T00:00:00+00:00"});
    json!({"id": id(number), "payload": payload})
}

#[test]
fn every_shape_of_a_dump_gives_the_same_rows() {
    let points = Vec::from_iter((0..20).map(|number| point(number, &format!("text {number}"))));
    let lines =
        |change: fn(&Value) -> Value| String::from_iter(points.iter().map(|point| format!("{}\n", change(point))));
    let page =
        |points: &[Value], next: Value| json!({"result": {"points": points, "next_page_offset": next}, "time": 0.1});
    for dump in [
        lines(Value::clone),
        lines(|point| json!({"id": point["id"], "vector": "[0.5,1]", "payload": point["payload"].to_string()})),
        format!("{:#}", json!(points)),
        page(&points, Value::Null).to_string(),
        format!("{}{}", page(&points[..7], json!(id(7))), page(&points[7..], Value::Null)),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("dump", &dump);
        let report = sandbox.ok(&command("mem0 dump --prune"));
        assert_eq!((&report["imported"], reasons(&report)), (&json!(20), vec![]), "{dump}");
        let row = cell(&sandbox, "text 3", "concat_ws('|', namespace, created_at, metadata_json)");
        assert_eq!(row, r#"ann|2026-01-01T00:00:00Z|{"topic": "food"}"#);
    }
    let sandbox = Sandbox::new();
    sandbox.write_lines("dump", &[page(&points[..7], json!(id(7)))]);
    assert_eq!(reasons(&sandbox.ok(&command("mem0 dump"))), ["incomplete_source"]);
    refuses(&sandbox, "mem0 dump --prune", "prune_refused", "only a part");
}

#[test]
fn the_node_sdk_has_other_keys() {
    let sandbox = Sandbox::new();
    let payload = json!({"data": "tea", "userId": "ann", "createdAt": "2026-01-01T00:00:00.000Z"});
    sandbox.write_lines("dump", &[json!({"id": id(1), "payload": payload})]);
    import(&sandbox, "mem0 dump");
    assert_eq!(cell(&sandbox, "tea", "namespace || created_at || metadata_json"), "ann2026-01-01T00:00:00Z{}");
}

#[test]
fn a_dump_that_was_made_in_another_way_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("dump", point(1, "two\nlines").to_string().replace('\\', "\\\\"));
    refuses(&sandbox, "mem0 dump", "invalid_record", "COPY");
    sandbox.write("dump", "--\n-- PostgreSQL database dump\n--\n");
    refuses(&sandbox, "mem0 dump", "wrong_source", "pg_dump");
    sandbox.write_lines("dump", &[json!({"id": 1, "payload": {"page_content": "another program's"}})]);
    refuses(&sandbox, "mem0 dump", "wrong_source", "other program");
    sandbox.write_lines("dump", &[point(1, r"C:\new")]);
    import(&sandbox, "mem0 dump");
    assert_eq!(texts(&sandbox, "t.db"), [r"C:\new"]);
}

fn update(sandbox: &Sandbox, old: &str, new: &str, day: u8) {
    let row = format!("('{}', '{old}', '{new}', 'UPDATE', '2026-01-{day:02}T00:00:00+00:00')", id(1));
    sandbox.sql(
        "history.db",
        &format!("INSERT INTO history (memory_id, old_memory, new_memory, event, updated_at) VALUES {row}"),
    );
    sandbox.write_lines("dump", &[point(1, new)]);
}

#[test]
fn the_edits_of_a_history_become_versions_once() {
    let (sandbox, source) = (Sandbox::new(), "mem0 history.db --vector-store dump");
    sandbox.sql("history.db", HISTORY);
    for (day, (old, new)) in (2..).zip([("tea", "coffee"), ("coffee", "coffee"), ("coffee", "tea"), ("tea", "juice")]) {
        update(&sandbox, old, new, day);
    }
    // The row is there without its versions, as after an import by an earlier release.
    assert_eq!(import(&sandbox, "mem0 dump"), "imported=1");
    for _ in 0..2 {
        assert_eq!(import(&sandbox, source), "skipped_dupes=1");
        assert_eq!(versions(&sandbox, "juice"), ["4 juice", "3 tea", "2 coffee", "1 tea"]);
    }
    let times = "SELECT written_at || ' ' || replaced_at FROM memory_versions WHERE version = 2";
    assert_eq!(sandbox.column("t.db", times), ["2026-01-02T00:00:00Z 2026-01-04T00:00:00Z"]);

    update(&sandbox, "juice", "milk", 6);
    update(&sandbox, "milk", "water", 7);
    assert_eq!(reasons(&sandbox.ok(&command(source))), [""; 0]);
    assert_eq!(versions(&sandbox, "water")[..4], ["6 water", "5 milk", "4 juice", "3 tea"]);

    sandbox.ok(&format!("edit --db t.db {} --fact soda", cell(&sandbox, "water", "id")));
    update(&sandbox, "water", "cocoa", 8);
    assert_eq!(reasons(&sandbox.ok(&command(source))), ["edit_replaced"]);
    assert_eq!(versions(&sandbox, "cocoa")[..3], ["8 cocoa", "7 soda", "6 water"]);

    sandbox.ok(&format!("forget --db t.db {}", cell(&sandbox, "cocoa", "id")));
    assert_eq!(sandbox.ok(&command(source))["forgotten"], 1);
    assert_eq!(sandbox.column("t.db", "SELECT count(*) FROM memory_versions"), ["0"]);
}

#[test]
fn an_openmemory_backup_keeps_states_and_names() {
    let sandbox = Sandbox::new();
    let backup = |first_state: &str, more: Value| {
        let memory = |number: u8, state: &str| {
            json!({"id": id(number), "user_id": "row-1", "app_id": "a1", "content": format!("text {number}"), "state": state,
                "metadata": {"n": number}, "category_ids": ["c1"]})
        };
        let change =
            json!({"memory_id": id(2), "old_state": "active", "new_state": "paused", "changed_at": "2026-01-02"});
        let all = json!({"user": {"id": "row-1", "user_id": "ann", "email": "ann@example.com"},
            "apps": [{"id": "a1", "name": "cursor"}], "categories": [{"id": "c1", "name": "food"}], "status_history": [change],
            "memories": [memory(1, first_state), memory(2, "paused"), memory(3, "deleted")]});
        sandbox.write(
            "backup.zip",
            zip(&[("memories.json", with(all, more).to_string()), ("memories.jsonl.gz", "".into())]),
        );
    };
    backup("active", json!({}));
    assert_eq!(import(&sandbox, "mem0 backup.zip"), "imported=2 not_imported=1");
    let row = "concat_ws('|', namespace, tags, promotion_state, provenance_json ->> '$.origin.app',
        provenance_json ->> '$.origin.status_history[0].new_state', instr(provenance_json, 'example.com'))";
    assert_eq!(cell(&sandbox, "text 2", row), r#"ann|["food"]|ARCHIVED|cursor|paused|0"#);
    refuses(&sandbox, "claude backup.zip", "wrong_source", "OpenMemory: use --from mem0");

    backup("deleted", json!({"export_meta": {"from_date": 1}}));
    refuses(&sandbox, "mem0 backup.zip --prune", "prune_refused", "only a part");
    backup("deleted", json!({}));
    assert_eq!(import(&sandbox, "mem0 backup.zip --prune"), "skipped_dupes=1 pruned=1 not_imported=1");
}
