//! Adds: known facts, many at once, other writers, and the end of the process.

use std::fs;
use std::io::Write;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::json;

use super::server::{Reply, Server, USUAL, message};
use crate::support::{Sandbox, fact, facts, with};

fn add_message(fact: &str) -> String {
    message("POST", "/v1/add", USUAL, &json!({"identifier": "a", "fact": fact}).to_string())
}

/// Holds the store's write lock, as another program would.
fn lock(sandbox: &Sandbox) -> Connection {
    let other = Connection::open(sandbox.path("brain.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    other
}

#[test]
fn d14_a_known_fact_keeps_its_first_row() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    let bare = json!({"identifier": "refunds", "fact": "five-days"});
    let first = server.post("/v1/add", with(bare.clone(), json!({"importance": 0.9, "metadata": {"by": "ops"}}))).ok();
    let (id, rows) = (first["memory_id"].as_str().unwrap(), sandbox.rows("brain.db"));

    let again = server.post("/v1/add", bare.clone()).ok();
    assert_eq!((&first["created"], &again["created"], &again["memory_id"]), (&json!(true), &json!(false), &json!(id)));
    assert_eq!(sandbox.ok("add --db brain.db --identifier refunds --fact five-days")["memory_id"], id);
    assert_eq!(sandbox.rows("brain.db"), rows);
    assert_eq!(server.get(&format!("/v1/memory/{id}")).ok()["metadata"], json!({"by": "ops"}));
    assert_eq!(server.get("/v1/events").ok()["count"], 1);

    assert_eq!(server.post("/v1/add", with(bare, json!({"namespace": "hr"}))).ok()["created"], true);
    assert_ne!(server.add("a:b", "c"), server.add("a", "b:c"));
}

#[test]
fn an_expired_fact_that_is_added_again_is_found_again() {
    let sandbox = Sandbox::new();
    let old = |id, ttl: u64| {
        let more = json!({"created_at": "2020-01-01T00:00:00Z", "ttl_seconds": ttl, "importance": 0.9});
        with(crate::support::fact(id, id, "The gate is open"), more)
    };
    sandbox.store("brain.db", &[old("brief", 60), old("lasting", 60), old("live", 1 << 40)]);
    let server = Server::start(&sandbox, "--db brain.db");
    assert_eq!(server.search(json!({"query": "gate"})).len(), 1);
    for (id, ttl) in [("brief", Some(600)), ("lasting", None), ("live", None)] {
        let request = json!({"identifier": id, "fact": "The gate is open", "ttl_seconds": ttl});
        assert_eq!(server.post("/v1/add", request).ok()["memory_id"], id);
    }
    assert_eq!(server.search(json!({"query": "gate"})).len(), 3);
    let kept = "SELECT id FROM memories WHERE importance = 0.9 AND CASE id WHEN 'lasting' THEN ttl_seconds IS NULL
        WHEN 'brief' THEN unixepoch(created_at) + ttl_seconds - unixepoch() BETWEEN 500 AND 600
        ELSE ttl_seconds IS NULL END ORDER BY id";
    assert_eq!(sandbox.column("brain.db", kept), ["brief", "lasting", "live"]);
    assert_eq!(server.get("/v1/events?event_type=memory.renewed").ok()["count"], 3);
}

#[test]
fn numbers_in_metadata_are_not_rounded() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    let metadata = r#"{"n":123456789012345678901234567890}"#;
    let body = format!(r#"{{"identifier":"a","fact":"b","metadata":{metadata}}}"#);
    let added = server.send(&message("POST", "/v1/add", USUAL, &body)).ok();
    assert!(server.get(&format!("/v1/memory/{}", added["memory_id"].as_str().unwrap())).text().contains(metadata));
}

#[test]
fn one_refused_add_does_not_fail_its_group() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(1));
    sandbox.sql(
        "brain.db",
        "CREATE TRIGGER picky AFTER INSERT ON memories WHEN new.fact_text = 'word3' BEGIN SELECT RAISE(ABORT, 'no'); END",
    );
    let server = Server::start(&sandbox, "--db brain.db");
    let other = lock(&sandbox);
    let waiting = Vec::from_iter([0, 1, 2, 3, 4, 4].map(|n| server.begin(&add_message(&format!("word{n}")))));
    assert_eq!(server.search(json!({"query": "brain"})).len(), 1);
    drop(other);
    let replies = Vec::from_iter(waiting.iter().map(|stream| Reply::read(stream).unwrap()));
    assert_eq!(Vec::from_iter(replies.iter().map(|reply| reply.status)), [200, 200, 200, 400, 200, 200]);
    assert_eq!(replies[4].ok()["memory_id"], replies[5].ok()["memory_id"]);
    assert_eq!((sandbox.rows("brain.db").len(), &server.get("/v1/events").ok()["count"]), (5, &json!(4)));
    sandbox.assert_sound("brain.db");
}

#[test]
fn an_acknowledged_add_survives_a_kill() {
    let sandbox = Sandbox::new();
    let (server, acknowledged) = (Server::start(&sandbox, "--db brain.db"), Mutex::new(Vec::new()));
    thread::scope(|scope| {
        for client in 0..8 {
            let (mut stream, acknowledged) = (server.connect(), &acknowledged);
            scope.spawn(move || {
                for number in 0.. {
                    let sent = stream.write_all(add_message(&format!("fact {client} {number}")).as_bytes());
                    let Some(reply) = sent.ok().and_then(|()| Reply::read(&stream)) else { break };
                    acknowledged.lock().unwrap().push(reply.ok()["memory_id"].as_str().unwrap().to_owned());
                }
            });
        }
        for _ in (0..5000).take_while(|_| acknowledged.lock().unwrap().len() < 300) {
            thread::sleep(Duration::from_millis(5));
        }
        server.kill();
    });
    server.wait();
    sandbox.assert_sound("brain.db");
    let (stored, acknowledged) =
        (sandbox.column("brain.db", "SELECT id FROM memories"), acknowledged.into_inner().unwrap());
    assert!(acknowledged.len() >= 300 && acknowledged.iter().all(|id| stored.contains(id)));
    assert_eq!(sandbox.column("brain.db", "SELECT memory_id FROM events").len(), stored.len());
}

#[cfg(unix)]
#[test]
fn sigterm_finishes_what_is_in_flight() {
    let sandbox = Sandbox::new();
    sandbox.write_lines("more.jsonl", &facts(50));
    let server = Server::start(&sandbox, "--db brain.db");
    let (other, _idle, slow) = (lock(&sandbox), server.connect(), add_message("half sent"));
    let (start, end) = slow.split_at(slow.len() - 5);
    let hydrate = message("POST", "/v1/hydrate", USUAL, r#"{"path": "more.jsonl"}"#);
    let mut streams = [start, &add_message("waiting"), &hydrate].map(|message| server.begin(message));
    server.get("/v1/health").ok();
    server.terminate();
    thread::sleep(Duration::from_millis(500));
    streams[0].write_all(end.as_bytes()).unwrap();
    drop(other);
    streams.iter().for_each(|stream| drop(Reply::read(stream).unwrap().ok()));
    assert_eq!(server.wait().code(), Some(0));
    assert!(!sandbox.path("brain.db-wal").exists());
    assert_eq!(sandbox.rows("brain.db").len(), 52);
}

#[test]
fn adds_and_searches_go_on_beside_restores_and_snapshots() {
    let sandbox = Sandbox::new();
    let records = facts(3000);
    sandbox.write_lines("one.jsonl", &records[..1500]);
    sandbox.write_lines("two.jsonl", &records[1500..]);
    let server = Server::start(&sandbox, "--db brain.db");
    let added = thread::scope(|scope| {
        let bulk = scope.spawn(|| {
            assert_eq!(server.post("/v1/hydrate", json!({"path": "one.jsonl"})).ok()["loaded"], 1500);
            server.post("/v1/snapshot", json!({"path": "backup", "package": true})).ok();
            assert_eq!(sandbox.ok("hydrate --file two.jsonl --db brain.db")["loaded"], 1500);
        });
        let add_and_find = |number| {
            let text = format!("token{number}x");
            server.add("a", &text);
            assert_eq!(server.search(json!({"query": text, "top_k": 1})), [text]);
        };
        (0..).take_while(|_| !bulk.is_finished()).map(add_and_find).count()
    });
    server.add("a", "after another program changed the schema");
    assert_eq!(server.get("/v1/health").ok()["memory_count"], 3001 + added);
    sandbox.ok("verify backup");
    sandbox.assert_sound("brain.db");
}

#[test]
fn a_quiet_server_moves_its_log_into_the_store() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    server.add("a", "worth-keeping");
    let is_in_store = |_| {
        thread::sleep(Duration::from_millis(100));
        memchr::memmem::find(&fs::read(sandbox.path("brain.db")).unwrap(), b"worth-keeping").is_some()
    };
    assert!((0..300).any(is_in_store));
}

#[cfg_attr(windows, ignore = "Windows removes no store that is open")]
#[test]
fn an_add_never_goes_into_a_store_that_was_removed() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    server.add("a", "before");
    ["", "-wal", "-shm"].iter().for_each(|end| fs::remove_file(sandbox.path(&format!("brain.db{end}"))).unwrap());
    server.send(&add_message("lost")).refused(404, "not_found");
    sandbox.store("brain.db", &[fact("r", "a", "restored")]);
    server.add("a", "after");
    assert_eq!(sandbox.column("brain.db", "SELECT fact_text FROM memories ORDER BY rowid"), ["restored", "after"]);
}

#[test]
fn an_old_store_is_upgraded_and_indexed() {
    let sandbox = Sandbox::new();
    sandbox.sql(
        "brain.db",
        "CREATE TABLE memories (id TEXT PRIMARY KEY, identifier TEXT NOT NULL, fact_text TEXT NOT NULL, content_hash TEXT);
         INSERT INTO memories VALUES ('old', 'a', 'an ancient fact', '')",
    );
    sandbox.refuses("promote --db brain.db --memory-id old --to PROMOTED", "invalid_transition");
    let reader = Server::start(&sandbox, "--db brain.db --read-only");
    assert_eq!(reader.get("/v1/events").ok()["count"], 0);
    assert_eq!(reader.get("/v1/promotion/by-state?state=HOT").ok()["count"], 1);
    let server = Server::start(&sandbox, "--db brain.db");
    server.post("/v1/memory/old/promote", json!({"to_state": "READY"})).ok();
    server.add("a", "a modern fact");
    assert_eq!(server.search(json!({"query": "fact"})).len(), 2);
    sandbox.assert_sound("brain.db");
}
