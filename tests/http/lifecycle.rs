//! Promotion and the event log, over HTTP and on the command line.

use serde_json::json;

use super::server::{Server, each};
use crate::support::{Sandbox, fact, with};

#[test]
fn a_memory_moves_one_step_at_a_time() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    let id = server.add("a", "Refunds take five days.");
    let promote =
        |state: &str| server.post(&format!("/v1/memory/{id}/promote"), json!({"to_state": state, "actor": "ops"}));

    let refusal = promote("PROMOTED").refused(409, "invalid_transition");
    assert_eq!((&refusal["from_state"], &refusal["valid"]), (&json!("HOT"), &json!(["READY"])));
    promote("WARM").refused(422, "invalid_request");
    server.post("/v1/memory/none/promote", json!({"to_state": "READY"})).refused(404, "not_found");
    assert_eq!(promote("READY").ok()["promotion_state"], "READY");
    promote("READY").refused(409, "invalid_transition");
    let line = sandbox.run(&format!("promote --db brain.db --memory-id {id} --to PROMOTED --reason kept")).stdout;
    assert!(line.starts_with(&format!("{id}: PROMOTED (updated 20")), "{line}");
    assert_eq!(each(&server.get("/v1/promotion/by-state?state=PROMOTED").ok()["memories"], "memory_id"), [&*id]);
    assert_eq!(server.search(json!({"query": "refunds"})).len(), 1);
    promote("ARCHIVED").ok();
    assert_eq!(server.search(json!({"query": "refunds"})).len(), 0);
    assert_eq!(promote("HOT").refused(409, "invalid_transition")["valid"], json!([]));

    let events = server.get("/v1/events?event_type=memory.promotion").ok();
    assert_eq!(events["count"], 3);
    assert_eq!(events["events"][0]["payload"], json!({"from": "HOT", "to": "READY", "actor": "ops"}));
    assert_eq!(events["events"][1]["payload"], json!({"from": "READY", "to": "PROMOTED", "reason": "kept"}));
    sandbox.assert_sound("brain.db");
}

#[test]
fn a_refused_step_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[fact("a", "x", "text")]);
    sandbox.refuses("promote --db brain.db --memory-id a --to ARCHIVED", "invalid_transition");
    sandbox.refuses("promote --db brain.db --memory-id a --to WARM", "invalid_transition");
    sandbox.refuses("promote --db brain.db --memory-id b --to READY", "unknown_memory");
    sandbox.refuses("promote --db typo.db --memory-id a --to READY", "not_found");
    sandbox.refuses("candidates --db typo.db", "not_found");
}

#[test]
fn candidates_are_those_with_the_flag() {
    let sandbox = Sandbox::new();
    let ready = with(fact("b", "tab\there", "two"), json!({"namespace": "hr", "promotion_state": "READY"}));
    sandbox.store("brain.db", &[fact("a", "x", "one"), ready, fact("c", "x", "three")]);
    let server = Server::start(&sandbox, "--db brain.db");
    server.post("/v1/memory/a/candidate", json!({})).ok();
    assert_eq!(server.post("/v1/memory/c/candidate", json!({"candidate": false})).ok()["promotion_candidate"], 0);
    hotmem::memories::mark_candidate(sandbox.path("brain.db"), "b", true, Some("asked"), &Default::default()).unwrap();
    server.post("/v1/memory/none/candidate", json!({})).refused(404, "not_found");

    let listed = |query: &str| {
        each(&server.get(&format!("/v1/promotion/candidates?{query}")).ok()["candidates"], "memory_id").concat()
    };
    assert_eq!(
        ["", "namespace=hr", "namespace=", "state=READY", "state=ARCHIVED"].map(listed),
        ["ab", "b", "a", "b", ""]
    );
    assert_eq!(sandbox.run("candidates --db brain.db").stdout, "a\tx\tHOT\nb\ttab\\there\tREADY\n");
    assert_eq!(each(&sandbox.ok("candidates --db brain.db --namespace hr --state ready"), "fact_text"), ["two"]);
    assert_eq!(each(&server.get("/v1/events?namespace=hr").ok()["events"], "event_type"), ["memory.candidate"]);
}

#[test]
fn the_log_is_paged_and_holds_no_text() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    let ids = ["one", "two", "three"].map(|word| server.add("private/name", &format!("private {word}")));
    sandbox.ok("add --db brain.db --identifier private --fact private");
    let page = |query: &str| server.get(&format!("/v1/events?{query}")).ok();

    let first = page("limit=2");
    assert_eq!((each(&first["events"], "memory_id"), &first["next_seq"]), (ids[..2].to_vec(), &json!(2)));
    assert_eq!(each(&page("after_seq=2&limit=1")["events"], "memory_id"), [&*ids[2]]);
    assert_eq!(each(&page("before_seq=3&order=desc")["events"], "memory_id"), [&*ids[1], &*ids[0]]);
    let time = first["events"][0]["occurred_at"].as_str().unwrap().replace('Z', "");
    let counts = [
        format!("since={time}Z"),
        format!("since={time}+00:00"),
        format!("since={time}-05:00"),
        "until=2001-01-01".into(),
    ];
    assert_eq!(counts.map(|query| page(&query)["count"].as_u64().unwrap()), [4, 4, 0, 0]);
    for query in ["limit=0", "limit=1001", "order=up", "since=yesterday"] {
        server.get(&format!("/v1/events?{query}")).refused(400, "usage");
    }

    assert_eq!(first["events"][0]["payload"]["fact_text"], "private one");
    assert!(!sandbox.column("brain.db", "SELECT payload_json FROM events").concat().contains("private"));
    sandbox.sql("brain.db", "DELETE FROM memories");
    assert!(page("")["count"] == 4 && !page("").to_string().contains("private"));
}

#[test]
fn a_swap_file_does_not_bring_back_what_was_forgotten() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--mount mount");
    let secret = server.add("vault", "The code is 1234");
    server.add("door", "The code is 5678");
    server.post("/v1/snapshot", json!({})).ok();
    sandbox.ok(&format!("forget --db mount/hotmem.sqlite {secret}"));
    drop(server);

    let server = Server::start(&sandbox, "--mount mount");
    assert_eq!(server.post("/v1/hydrate", json!({})).ok()["forgotten"], 1);
    assert_eq!(server.search(json!({"query": "code"})), ["The code is 5678"]);
    assert_eq!(server.post("/v1/hydrate", json!({"path": "swap.jsonl"})).ok()["loaded"], 0);
}
