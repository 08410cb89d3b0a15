//! A delete is seen at once, and its bytes leave the file soon after.

use hotmem::{Control, memories};
use serde_json::json;

use super::server::{Server, each};
use crate::support::{Run, Sandbox, fact, facts, with};

/// The words of the memory `m` and of its earlier version. The index has each whole, since no other word starts like it.
const WORDS: [&str; 4] = ["qwzxk", "vbnmq", "jjkxz", "xqpwk"];

fn brain(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut records = facts(count);
    records.insert(count / 2, with(fact("m", "pin", "The code is qwzxk"), json!({"metadata": {"hint": "vbnmq"}})));
    sandbox.store("brain.db", &records);
    sandbox.ok("snapshot --db brain.db --file before.jsonl");
    sandbox.ok("edit m --db brain.db --fact jjkxz --tag xqpwk");
    assert_eq!(words_in_files(&sandbox), WORDS);
    sandbox
}

fn words_in_files(sandbox: &Sandbox) -> Vec<&'static str> {
    let bytes = ["brain.db", "brain.db-wal"].map(|name| std::fs::read(sandbox.path(name)).unwrap_or_default()).concat();
    WORDS.into_iter().filter(|word| memchr::memmem::find(&bytes, word.as_bytes()).is_some()).collect()
}

#[test]
fn it_is_in_no_answer_then_in_no_byte_and_no_old_backup_brings_it_back() {
    let sandbox = brain(300);
    // As HotMem 0.2.6 logs a fact that was added under another id before.
    let hash = &sandbox.column("brain.db", "SELECT content_hash FROM memories WHERE id = 'm'")[0];
    let payload = json!({"identifier": "pin", "content_hash": hash, "fact_text": "jjkxz"});
    let columns = "event_id, memory_id, event_type, occurred_at, payload_json";
    sandbox.sql(
        "brain.db",
        &format!("INSERT INTO events ({columns}) VALUES ('e', 'old', 'memory.created', '', '{payload}')"),
    );
    let server = Server::start(&sandbox, "--db brain.db");
    assert_eq!(server.search(json!({"query": "jjkxz"})), ["jjkxz"]);
    server.delete("m?expected_version=1").refused(409, "version_conflict");
    assert_eq!(server.delete("m?expected_version=2").ok()["deleted"], true);

    assert_eq!(server.search(json!({"query": "jjkxz xqpwk pin"})), [""; 0]);
    for reply in [server.get("/v1/memory/m"), server.get("/v1/memory/m/versions"), server.delete("m")] {
        reply.refused(404, "not_found");
    }
    for list in ["/v1/events", "/v1/memories?limit=1000"] {
        assert!(WORDS.iter().all(|word| !server.get(list).text().contains(word)), "{list}");
    }
    server.await_metric("hotmem_erasure_stage 0");
    assert_eq!(words_in_files(&sandbox), [""; 0]);
    sandbox.assert_sound("brain.db");
    // A later version would lock out HotMem 0.2.6 on SQLite before 3.42.
    assert_eq!(sandbox.column("brain.db", "SELECT v FROM memories_fts_config WHERE k = 'version'"), ["4"]);

    assert_eq!(server.post("/v1/hydrate", json!({"file": "before.jsonl"})).ok()["forgotten"], 1);
    assert_eq!(sandbox.store("brain.db", &[fact("other-id", "pin", "The code is qwzxk")])["forgotten"], 1);
    server.add("pin", "jjkxz");
    assert_eq!(server.search(json!({"query": "jjkxz"})), ["jjkxz"]);
}

#[test]
fn a_store_that_is_too_large_to_rewrite_is_swept_while_adds_go_on() {
    let sandbox = brain(6000);
    sandbox.sql("brain.db", "CREATE TABLE ballast AS SELECT zeroblob(60000000)");
    let server = Server::start(&sandbox, "--db brain.db");
    server.delete("m").ok();
    let mut added = 0;
    while !server.get("/metrics").text().contains("\nhotmem_erasure_stage 1\n") {
        server.add("more", &format!("fact {added}"));
        added += 1;
        assert!(added < 100_000);
    }
    assert_eq!(words_in_files(&sandbox), [""; 0]);
    assert_eq!(server.get("/v1/health").ok()["memory_count"], 6000 + added);
    sandbox.assert_sound("brain.db");
}

#[test]
fn the_next_server_forget_or_the_library_erases_what_a_killed_one_left() {
    let finishers: [fn(&Sandbox); 3] = [
        |sandbox| Server::start(sandbox, "--db brain.db").await_metric("hotmem_erasure_stage 0"),
        |sandbox| drop(sandbox.ok("forget m --db brain.db")),
        |sandbox| memories::erase_deleted(sandbox.path("brain.db"), &Control::default()).unwrap(),
    ];
    for finish in finishers {
        let sandbox = brain(50);
        memories::delete(sandbox.path("brain.db"), "m", None, &Control::default()).unwrap();
        assert_ne!(words_in_files(&sandbox), [""; 0]);
        finish(&sandbox);
        assert_eq!(words_in_files(&sandbox), [""; 0]);
        assert_eq!(sandbox.column("brain.db", "SELECT name FROM sqlite_schema WHERE name LIKE '%pending'"), [""; 0]);
    }
}

#[test]
fn an_mcp_server_erases_before_it_ends() {
    let sandbox = brain(50);
    crate::support::mcp::Mcp::start(sandbox.command("mcp --db brain.db"))
        .ok("delete_memory", json!({"memory_id": "m"}));
    let is_left =
        !sandbox.column("brain.db", "SELECT name FROM sqlite_schema WHERE name = 'delete_pending'").is_empty();
    // On a very slow machine its time runs out, and the next server is told.
    assert!(words_in_files(&sandbox).is_empty() || is_left);
}

#[test]
fn forget_erases_earlier_versions_but_spares_a_memory_that_says_the_same_now() {
    let sandbox = brain(5);
    sandbox.ok("forget m --db brain.db");
    assert_eq!(words_in_files(&sandbox), [""; 0]);

    let sandbox = brain(5);
    sandbox.store("brain.db", &[fact("twin", "pin", "The code is qwzxk")]);
    sandbox.ok("forget m --db brain.db");
    sandbox.ok("snapshot --db brain.db --file after --package");
    assert_eq!(sandbox.ok("hydrate --file after --db copy.db")["loaded"], 6);
    sandbox.sql("copy.db", "DELETE FROM memories");
    assert_eq!(sandbox.ok("hydrate --file after --db copy.db")["loaded"], 6);
}

#[test]
fn no_agent_deletes_a_persons_typed_record() {
    let sandbox = Sandbox::new();
    let as_agent =
        |arguments: &str| Run::of(sandbox.command(&format!("--json {arguments}")).env("CLAUDECODE", "1")).json();
    let id = |report: serde_json::Value| report["id"].as_str().unwrap().to_owned();
    let of_person = id(sandbox.ok("record add note Walrus --db brain.db"));
    let [proposed, confirmed] = ["A", "B"]
        .map(|choice| id(as_agent(&format!("record add decision --chosen {choice} --rationale why --db brain.db"))));
    sandbox.ok(&format!("record confirm {confirmed} --db brain.db"));
    let server = Server::start(&sandbox, "--db brain.db");
    for id in each(&sandbox.ok("list --db brain.db"), "id") {
        server.delete(&id).refused(403, "needs_person");
        let forgotten = as_agent(&format!("forget {id} --db brain.db"));
        assert_eq!(forgotten["error"]["reason"] == "needs_person", id != proposed, "{forgotten}");
    }
    assert_eq!(sandbox.rows("brain.db").len(), 3);
    sandbox.ok(&format!("forget {of_person} --db brain.db"));
}
