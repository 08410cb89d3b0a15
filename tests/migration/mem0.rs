//! Mem0's histories, vector stores and listings.

use std::fs;

use rusqlite::{Connection, params};
use serde_json::json;

use super::{EXPIRY, cell, command, counts, import, reasons, texts};
use crate::support::Sandbox;

pub const HISTORY: &str = "CREATE TABLE history (id TEXT, memory_id TEXT, old_memory TEXT, new_memory TEXT, event TEXT,
    created_at DATETIME, updated_at DATETIME, is_deleted INTEGER, actor_id TEXT, role TEXT)";

pub fn id(number: u8) -> String {
    format!("00000000-0000-4000-8000-{number:012}")
}

/// Appends events whose times and ids both run against their order.
pub fn log(sandbox: &Sandbox, db: &str, events: &[(u8, &str, &str)]) {
    fs::create_dir_all(sandbox.path(db).parent().unwrap()).unwrap();
    let connection = Connection::open(sandbox.path(db)).unwrap();
    connection.execute_batch(&HISTORY.replace("TABLE", "TABLE IF NOT EXISTS")).unwrap();
    for (turn, (number, event, text)) in events.iter().enumerate() {
        let text = Some(text).filter(|text| !text.is_empty());
        let time = format!("2025-07-01T10:00:{:02}.5-07:00", 59 - turn);
        let values = params![format!("{}", 9 - turn as i64), id(*number), text, event, time, *event == "DELETE"];
        let sql = "INSERT INTO history (id, memory_id, new_memory, event, created_at, is_deleted) VALUES (?,?,?,?,?,?)";
        connection.execute(sql, values).unwrap();
    }
}

fn text(text: &str) -> Vec<u8> {
    [b"X", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat()
}

/// A pickled point. `more` are opcodes that push further keys and values of its payload.
pub fn point(number: u8, data: &str, user: &str, more: &[u8]) -> Vec<u8> {
    let payload = [&b"}("[..], &text("data"), &text(data), &text("user_id"), &text(user), more, b"u"].concat();
    let fields = [&b"}("[..], &text("id"), &text(&id(number)), &text("payload"), &payload, b"u"].concat();
    [&b"\x80\x04cqdrant\nPointStruct\n)\x81}"[..], &text("__dict__"), &fields, b"sb."].concat()
}

pub fn qdrant(sandbox: &Sandbox, folder: &str, points: &[Vec<u8>]) {
    sandbox.write(&format!("{folder}/meta.json"), r#"{"collections": {"mem0": {}}}"#);
    let db = format!("{folder}/collection/mem0/storage.sqlite");
    sandbox.write(&db, "");
    let connection = Connection::open(sandbox.path(&db)).unwrap();
    connection.execute_batch("CREATE TABLE points (id TEXT, point BLOB)").unwrap();
    points.iter().for_each(|point| _ = connection.execute("INSERT INTO points VALUES ('', ?1)", [point]).unwrap());
}

#[test]
fn a_history_is_replayed_in_row_order() {
    let sandbox = Sandbox::new();
    let events = [
        (1, "ADD", "tea"),
        (2, "ADD", "tea"),
        (3, "ADD", "old"),
        (4, "ADD", "lost"),
        (3, "UPDATE", "new"),
        (4, "DELETE", ""),
    ];
    log(&sandbox, "history.db", &events);
    let run = sandbox.run(&command("mem0 history.db"));
    assert_eq!(run.stdout, "import: source=mem0, imported=3, skipped_dupes=0, invalid=0, target=t.db\n");
    assert!(run.stderr.contains("owners") && run.stderr.contains("--vector-store"), "{run:?}");
    assert_eq!(texts(&sandbox, "t.db"), ["new", "tea", "tea"]);
    assert_eq!(
        cell(&sandbox, "new", "identifier || ' ' || created_at"),
        format!("mem0/{} 2025-07-01T17:00:55.5Z", id(3))
    );
    assert_eq!(import(&sandbox, "mem0 history.db"), "skipped_dupes=3");
}

#[test]
fn the_earliest_layout_and_that_of_node_are_read() {
    let sandbox = Sandbox::new();
    sandbox.sql(
        "early.db",
        "CREATE TABLE history (id, memory_id, prev_value, new_value, event, timestamp, is_deleted);
         INSERT INTO history VALUES (1, 'a', NULL, 'one', 'add', '2024-07-01 10:00:00', 0), (2, 'b', NULL, 'x', 'add', NULL, 0),
           (3, 'a', 'one', 'two', 'update', '2024-07-02 10:00:00', 0), (4, 'b', 'x', NULL, 'delete', NULL, 1)",
    );
    sandbox.sql(
        "memory.db",
        "CREATE TABLE memory_history (id INTEGER PRIMARY KEY, memory_id, previous_value, new_value, action, created_at, updated_at, is_deleted);
         INSERT INTO memory_history VALUES (2, 'c', 'three', 'four', 'UPDATE', 'some day', NULL, 0), (1, 'c', NULL, 'three', 'ADD', NULL, NULL, 0)",
    );
    assert_eq!([import(&sandbox, "mem0 early.db"), import(&sandbox, "mem0 memory.db")], ["imported=1"; 2]);
    assert_eq!(cell(&sandbox, "two", "created_at || ' ' || updated_at"), "2024-07-01T10:00:00Z 2024-07-02T10:00:00Z");
    assert_eq!(cell(&sandbox, "four", "provenance_json ->> '$.origin.created_at'"), "some day");
}

#[test]
fn the_vector_store_is_the_state() {
    let sandbox = Sandbox::new();
    log(&sandbox, "m/history.db", &[(1, "ADD", "stale"), (2, "ADD", "wiped")]);
    qdrant(
        &sandbox,
        "m/qdrant",
        &[point(1, "stale", "ann", b""), point(1, "fresh", "ann", b""), point(3, "unlogged", "bo", b"")],
    );
    let report = sandbox.ok(&command("mem0 m/history.db"));
    assert_eq!(counts(&report), "imported=2 not_imported=1");
    assert!(report["skipped"][0]["message"].as_str().unwrap().contains(&id(2)));
    assert_eq!(cell(&sandbox, "fresh", "namespace || (provenance_json ->> '$.origin.user_id')"), "annann");
    for path in ["m", "m/qdrant", "m/qdrant/collection/mem0/storage.sqlite"] {
        assert_eq!(sandbox.ok(&command(&format!("mem0 {path}")))["skipped_dupes"], 2, "{path}");
    }
    assert_eq!(import(&sandbox, "mem0 m --include-history"), "imported=1 skipped_dupes=2");
    assert_eq!(texts(&sandbox, "t.db"), ["fresh", "unlogged", "wiped"]);
}

#[test]
fn a_history_alone_neither_erases_owners_nor_keeps_them_from_being_learnt() {
    let sandbox = Sandbox::new();
    log(&sandbox, "history.db", &[(1, "ADD", "one"), (2, "ADD", "two"), (4, "ADD", "wiped")]);
    let metadata = [text("topic"), text("food")].concat();
    qdrant(
        &sandbox,
        "far/q",
        &[point(1, "one", "ann", &metadata), point(2, "two", "bo", b""), point(3, "unlogged", "bo", b"")],
    );
    assert_eq!(import(&sandbox, "mem0 history.db"), "imported=3");
    assert_eq!(import(&sandbox, "mem0 history.db --vector-store far/q"), "imported=3 updated=2 gone=1 not_imported=1");
    assert_eq!(import(&sandbox, "mem0 history.db --prune"), "skipped_dupes=3");

    log(&sandbox, "history.db", &[(1, "UPDATE", "uno"), (2, "DELETE", "")]);
    assert_eq!(import(&sandbox, "mem0 history.db --prune"), "imported=1 skipped_dupes=1 updated=1 pruned=1");
    assert_eq!(cell(&sandbox, "uno", "namespace || metadata_json"), r#"ann{"topic": "food"}"#);
    assert_eq!(texts(&sandbox, "t.db"), ["unlogged", "uno", "wiped"]);
    sandbox.assert_sound("t.db");
}

#[test]
fn two_stores_with_one_history_do_not_prune_each_other() {
    let sandbox = Sandbox::new();
    log(&sandbox, "history.db", &[(1, "ADD", "one"), (2, "ADD", "two")]);
    qdrant(&sandbox, "a", &[point(1, "one", "ann", b"")]);
    qdrant(&sandbox, "b", &[point(2, "two", "ann", b"")]);
    for store in ["a", "b", "a", "b"] {
        assert_eq!(sandbox.ok(&command(&format!("mem0 history.db --vector-store {store} --prune")))["pruned"], 0);
    }
    assert_eq!(texts(&sandbox, "t.db"), ["one", "two"]);
}

#[test]
fn a_store_that_moved_and_changed_is_known_by_its_ids() {
    let sandbox = Sandbox::new();
    qdrant(&sandbox, "a", &[point(1, "one", "ann", b""), point(2, "two", "ann", b"")]);
    import(&sandbox, "mem0 a");
    fs::remove_dir_all(sandbox.path("a")).unwrap();
    qdrant(&sandbox, "b", &[point(1, "uno", "ann", b"")]);
    assert_eq!(import(&sandbox, "mem0 b --prune"), "imported=1 updated=1 pruned=1");
}

#[test]
fn a_store_is_one_source_with_or_without_its_history() {
    let sandbox = Sandbox::new();
    log(&sandbox, "m/history.db", &[(1, "ADD", "one"), (2, "ADD", "two")]);
    qdrant(&sandbox, "m/qdrant", &[point(1, "one", "ann", b""), point(2, "two", "ann", b"")]);
    import(&sandbox, "mem0 m/history.db");
    qdrant(&sandbox, "m/qdrant", &[point(1, "one", "ann", b"")]);
    assert_eq!(import(&sandbox, "mem0 m/qdrant --prune"), "skipped_dupes=1 pruned=1");

    fs::remove_file(sandbox.path("m/qdrant/meta.json")).unwrap();
    sandbox.refuses(&command("mem0 m/history.db"), "damaged_source");
}

#[test]
fn an_old_export_does_not_turn_a_memory_back() {
    let sandbox = Sandbox::new();
    for (name, time) in [("jan", None), ("feb", Some("2026-02-01T00:00:00Z")), ("mar", Some("2026-03-01T00:00:00Z"))] {
        sandbox.write_lines(name, &[json!([{"id": id(1), "memory": name, "updated_at": time}])]);
    }
    for (name, kept) in [("feb", "feb"), ("jan", "feb"), ("mar", "mar"), ("feb", "mar")] {
        let report = sandbox.ok(&command(&format!("mem0 {name} --prune")));
        assert_eq!(texts(&sandbox, "t.db"), [kept]);
        assert_eq!(report["warnings"].to_string().contains("keeps the later text"), name != kept);
    }
}

#[test]
fn a_copy_that_deletes_a_memory_does_not_prune_the_original() {
    let sandbox = Sandbox::new();
    ["a.db", "b.db"].iter().for_each(|db| log(&sandbox, db, &[(1, "ADD", "one"), (2, "ADD", "two")]));
    import(&sandbox, "mem0 a.db");
    log(&sandbox, "b.db", &[(1, "DELETE", "")]);
    let report = sandbox.ok(&command("mem0 b.db --prune"));
    assert_eq!(texts(&sandbox, "t.db"), ["one", "two"]);
    assert!(reasons(&report).contains(&"other_source"));
    fs::remove_file(sandbox.path("a.db")).unwrap();
    assert_eq!(import(&sandbox, "mem0 b.db --prune"), "skipped_dupes=1 pruned=1");
}

#[test]
fn only_the_index_of_another_collection_is_left_out() {
    let sandbox = Sandbox::new();
    for (number, name) in [(1, "legal_entities"), (2, "legal_entities_entities")] {
        qdrant(&sandbox, "q", &[point(number, name, "ann", b"")]);
        fs::rename(sandbox.path("q/collection/mem0"), sandbox.path("q/collection").join(name)).unwrap();
    }
    sandbox.write("q/meta.json", r#"{"collections": {"legal_entities": {}, "legal_entities_entities": {}}}"#);
    assert_eq!(import(&sandbox, "mem0 q"), "imported=1 not_imported=1");
    assert_eq!(texts(&sandbox, "t.db"), ["legal_entities"]);
}

#[test]
fn each_of_several_lists_may_be_cut() {
    let sandbox = Sandbox::new();
    let list =
        |ids: std::ops::Range<u8>| json!({"results": Vec::from_iter(ids.map(|n| json!({"id": id(n), "memory": "m"})))});
    sandbox.write_lines("users.json", &[list(0..20), list(20..23)]);
    assert_eq!(reasons(&sandbox.ok(&command("mem0 users.json"))), ["incomplete_source"]);
}

#[test]
fn logged_deletions_may_prune_every_row() {
    let sandbox = Sandbox::new();
    log(&sandbox, "history.db", &[(1, "ADD", "one")]);
    import(&sandbox, "mem0 history.db");
    log(&sandbox, "history.db", &[(1, "DELETE", "")]);
    assert_eq!(import(&sandbox, "mem0 history.db --prune"), "pruned=1");
}

#[test]
fn the_store_of_the_other_sdk_is_not_taken_for_ours() {
    let sandbox = Sandbox::new();
    log(&sandbox, "history.db", &[(1, "ADD", "python")]);
    sandbox.sql(
        "vector_store.db",
        r#"CREATE TABLE vectors (id, vector, payload); INSERT INTO vectors VALUES ('n', '', '{"data": "node", "userId": "ann"}')"#,
    );
    import(&sandbox, "mem0 history.db");
    assert_eq!(texts(&sandbox, "t.db"), ["python"]);
    import(&sandbox, "mem0 vector_store.db");
    assert_eq!(cell(&sandbox, "node", "namespace || metadata_json"), "ann{}");
}

#[test]
fn a_memory_expires_when_its_day_ends() {
    let sandbox = Sandbox::new();
    let dated = |date: &str, born: &str| [text("expiration_date"), text(date), text("created_at"), text(born)].concat();
    let points = [
        point(1, "note past", "ann", &dated("2020-01-01", "2024-01-01T00:00:00+00:00")),
        point(2, "note future", "ann", &dated("2999-12-30", "2024-01-01T00:00:00.9999-08:00")),
        point(3, "note never", "ann", &dated("soon", "2024-01-01")),
        point(4, "note unborn", "ann", &dated("2020-01-01", "unknown")),
    ];
    qdrant(&sandbox, "q", &points);
    import(&sandbox, "mem0 q");
    assert_eq!(cell(&sandbox, "note future", EXPIRY), "2999-12-31 00:00:00");
    assert_eq!(cell(&sandbox, "note past", "created_at"), "2024-01-01T00:00:00Z");
    let hits = sandbox.ok("search note --db t.db");
    let mut found = Vec::from_iter(hits.as_array().unwrap().iter().map(|hit| hit["content"].as_str().unwrap()));
    found.sort_unstable();
    assert_eq!(found, ["note future", "note never"]);
    assert_eq!(import(&sandbox, "mem0 q"), "skipped_dupes=4");
}

#[test]
fn a_pickle_is_inert_and_bounded() {
    let sandbox = Sandbox::new();
    let call = [&text("run")[..], b"cos\nsystem\n", &text("touch planted"), b"\x85R"].concat();
    let big = [&text("big")[..], b"\x8a\x11", &[0; 16], b"\x01", &text("annotations"), b"K\x05"].concat();
    qdrant(&sandbox, "q", &[point(1, "call", "ann", &call), point(2, "big", "ann", &big)]);
    import(&sandbox, "mem0 q");
    assert!(!sandbox.path("planted").exists());
    assert_eq!(
        cell(&sandbox, "call", "metadata_json"),
        r#"{"run": {"arguments": ["touch planted"], "python_class": "os.system"}}"#
    );
    assert_eq!(
        cell(&sandbox, "big", "metadata_json"),
        r#"{"_source_annotations": 5, "big": 340282366920938463463374607431768211456}"#
    );

    let doubling = [&b"N"[..], &b"q\x00h\x00\x86".repeat(100)].concat();
    for (value, reason) in [
        (doubling, "limit_exceeded"),
        ([&b"N"[..], &b"\x85".repeat(100_000)].concat(), "limit_exceeded"),
        (b"]q\x00h\x00a".to_vec(), "limit_exceeded"),
        (b"X\xff\xff\xff\x7f".to_vec(), "invalid_record"),
    ] {
        qdrant(&sandbox, "q", &[point(1, "bomb", "ann", &[text("value"), value].concat())]);
        sandbox.refuses(&command("mem0 q"), reason);
    }
}

#[test]
fn chroma_gives_every_type_of_value() {
    let sandbox = Sandbox::new();
    let values = "(id, key, string_value, int_value, float_value, bool_value)";
    sandbox.sql(
        "chroma.sqlite3",
        &format!(
            "CREATE TABLE collections (id, name); CREATE TABLE segments (id, collection); CREATE TABLE embeddings (id, segment_id, embedding_id);
             CREATE TABLE embedding_metadata {values}; CREATE TABLE embedding_metadata_array {values};
             INSERT INTO collections VALUES ('c', 'mem0'), ('d', 'mem0_entities'); INSERT INTO segments VALUES ('s', 'c'), ('t', 'd');
             INSERT INTO embeddings VALUES (1, 's', 'm1'), (2, 't', 'e1');
             INSERT INTO embedding_metadata VALUES (1, 'data', 'tea', NULL, NULL, NULL), (2, 'data', 'entity', NULL, NULL, NULL),
               (1, 'n', NULL, 0, NULL, NULL), (1, 'f', NULL, NULL, 2.0, NULL), (1, 'b', NULL, NULL, NULL, 0);
             INSERT INTO embedding_metadata_array VALUES (1, 'l', 'z', NULL, NULL, NULL), (1, 'l', 'a', NULL, NULL, NULL)"
        ),
    );
    assert_eq!(import(&sandbox, "mem0 chroma.sqlite3"), "imported=1 not_imported=1");
    assert_eq!(cell(&sandbox, "tea", "metadata_json"), r#"{"b": false, "f": 2.0, "l": ["z", "a"], "n": 0}"#);
}

#[test]
fn a_listing_may_be_cut_or_a_selection() {
    let sandbox = Sandbox::new();
    let item = |number: u8, user: &str| json!({"id": id(number), "memory": format!("m{number}"), "userId": user, "categories": ["c"]});
    sandbox.write_lines(
        "all.json",
        &[
            json!({"results": [item(1, "ann")], "count": 2, "next": "2"}),
            json!({"results": [item(2, "bo")], "count": 2}),
        ],
    );
    let report = sandbox.ok(&command("mem0 all.json"));
    assert_eq!((counts(&report), reasons(&report)), ("imported=2".into(), vec![]));
    assert_eq!(cell(&sandbox, "m2", "namespace || tags"), r#"bo["c"]"#);

    sandbox.write_lines("ann.json", &[json!([item(1, "ann")])]);
    assert_eq!(import(&sandbox, "mem0 ann.json --prune"), "skipped_dupes=1");
    sandbox.write_lines("all.json", &[json!({"results": [item(1, "ann")], "count": 2})]);
    assert_eq!(reasons(&sandbox.ok(&command("mem0 all.json"))), ["incomplete_source"]);
    sandbox.refuses(&command("mem0 all.json --prune"), "prune_refused");
}

#[test]
fn a_live_database_is_read_with_its_wal_and_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("live/history.db", "");
    let writer = Connection::open(sandbox.path("live/history.db")).unwrap();
    writer.execute_batch(&format!("PRAGMA journal_mode = WAL; {HISTORY}")).unwrap();
    log(&sandbox, "live/history.db", &[(1, "ADD", "only in the log")]);
    let listing = |folder: &str| {
        let entries = fs::read_dir(sandbox.path(folder)).unwrap().map(Result::unwrap);
        let state = |entry: fs::DirEntry| {
            (entry.file_name(), entry.metadata().map(|file| (file.len(), file.modified().unwrap())).unwrap())
        };
        std::collections::BTreeMap::from_iter(entries.map(state))
    };
    let check = |folder: &str, files: usize| {
        let before = listing(folder);
        sandbox.ok(&format!("import --from mem0 --db {folder}/history.db --out o.jsonl"));
        assert!(sandbox.read("o.jsonl").contains("only in the log"));
        assert_eq!((listing(folder), before.len()), (before, files));
    };
    check("live", 3);
    for name in ["history.db", "history.db-wal"] {
        sandbox.write(&format!("crashed/{name}"), fs::read(sandbox.path("live").join(name)).unwrap());
    }
    check("crashed", 2);
    drop(writer);
    check("live", 1);
    assert!(sandbox.files().keys().all(|path| path.parent() != Some("tmp".as_ref())), "a private copy is left");
}
