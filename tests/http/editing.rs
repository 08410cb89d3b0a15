//! Edits and versions, over HTTP and on the command line.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::server::{Server, USUAL, each, message, reference};
use crate::support::{Sandbox, fact, with};

fn served() -> (Sandbox, Server) {
    let sandbox = Sandbox::new();
    let labels = json!({"tags": ["old"], "metadata": {"team": "a"}, "provenance": {"by": "me"}});
    sandbox.store(
        "brain.db",
        &[with(fact("m", "refunds", "Refunds take five days"), labels), fact("n", "refunds", "Other")],
    );
    let server = Server::start(&sandbox, "--db brain.db");
    (sandbox, server)
}

#[test]
fn each_field_changes_by_itself_and_every_version_is_kept() {
    let (sandbox, server) = served();
    let vector = || sandbox.column("brain.db", "SELECT hex(embedding) FROM memories WHERE id = 'm'");
    let (first_vector, mut before) = (vector(), server.get("/v1/memory/m").ok());
    for (version, (key, value, shown)) in (2..).zip([
        ("fact", json!("Refunds take three weeks"), "fact_text"),
        ("summary", json!("Timing"), "fact_summary"),
        ("tags", json!(["new"]), "tags"),
        ("metadata", json!({"owner": "b"}), "metadata"),
        ("importance", json!(0.9), "importance"),
    ]) {
        let report = server.patch("m", json!({key: value, "expected_version": version - 1})).ok();
        assert_eq!((&report["version"], &report["changed"]), (&json!(version), &json!([key])));
        let after = server.get("/v1/memory/m").ok();
        let bookkeeping = ["version", "updated_at", "provenance", "content_hash"].map(|key| (key, after[key].clone()));
        before = with(with(before, Value::from_iter(bookkeeping)), json!({shown: value}));
        assert_eq!((&after, &after["provenance"]["by"]), (&before, &json!("me")));
        assert_eq!(server.patch("m", json!({key: value})).ok()["version"], version);
    }
    assert_ne!(vector(), first_vector);
    assert_eq!([server.search(json!({"query": "five"})).len(), server.search(json!({"query": "weeks"})).len()], [0, 1]);

    let (mut seen, mut cursor) = (Vec::new(), json!(""));
    while let Some(text) = cursor.as_str() {
        let page = server.get(&format!("/v1/memory/m/versions?limit=1&cursor={text}")).ok();
        seen.push(page["versions"][0].clone());
        cursor = page["next_cursor"].clone();
    }
    assert_eq!(Vec::from_iter(seen.iter().map(|each| each["version"].as_u64().unwrap())), [6, 5, 4, 3, 2, 1]);
    assert_eq!((&seen[5]["fact_text"], &seen[5]["tags"]), (&json!("Refunds take five days"), &json!(["old"])));
    assert_eq!(sandbox.ok("versions m --db brain.db"), json!(seen));

    sandbox.assert_sound("brain.db");
    sandbox.ok("snapshot --db brain.db --file backup --package");
    sandbox.ok("verify backup --strict");
    sandbox.ok("hydrate --file backup --db copy.db");
    assert_eq!(sandbox.rows("copy.db"), sandbox.rows("brain.db"));
    assert_eq!(sandbox.ok("edit m --db copy.db --importance 0 --expected-version 6")["version"], 7);
}

#[test]
fn an_expiry_counts_from_now_and_can_be_lifted() {
    let (_sandbox, server) = served();
    let is_found = |edit: Value| {
        server.patch("m", edit).ok();
        server.search(json!({"query": "five"})).len() == 1
    };
    assert!(is_found(json!({"ttl_seconds": 600})) && !is_found(json!({"expires_at": "2026-01-02"})));
    assert_eq!(server.get("/v1/memory/m/versions").ok()["versions"][0]["expires_at"], "2026-01-03T00:00:00Z");
    assert!(is_found(json!({"clear": ["expiry", "tags", "metadata"]})));
    let memory = server.get("/v1/memory/m").ok();
    assert_eq!(json!([memory["ttl_seconds"], memory["tags"], memory["metadata"]]), json!([null, [], {}]));
}

#[test]
fn of_the_edits_that_expect_one_version_just_one_is_made() {
    let (_sandbox, server) = served();
    let body = |n| json!({"fact": format!("Text {n}"), "expected_version": 1}).to_string();
    let sent = Vec::from_iter((0..8).map(|n| server.begin(&message("PATCH", "/v1/memory/m", USUAL, &body(n)))));
    let (made, refused): (Vec<_>, Vec<_>) =
        sent.iter().map(|stream| super::server::Reply::read(stream).unwrap()).partition(|reply| reply.status == 200);
    assert_eq!(made.len(), 1);
    refused.iter().for_each(|reply| assert_eq!(reply.refused(409, "version_conflict")["version"], 2));
}

#[test]
fn a_bad_edit_changes_nothing() {
    let (sandbox, server) = served();
    sandbox.write("notes.txt", "notes");
    let file = server.post("/v1/add", reference("notes.txt", 5)).ok()["memory_id"].take();
    let record = sandbox.ok("record add note Walrus --db brain.db")["id"].take();
    let head = server.get(&format!("/v1/memory/{}", record.as_str().unwrap())).ok()["metadata"]["typed"].take();
    let before = sandbox.rows("brain.db");
    for edit in [
        json!({}),
        json!({"fact": " "}),
        json!({"importance": 2}),
        json!({"metadata": [1]}),
        json!({"ttl_seconds": 0}),
        json!({"tags": ["a"], "clear": "tags"}),
        json!({"fact": "a", "namespace": "other"}),
    ] {
        server.patch("m", edit).refused(422, "invalid_request");
    }
    server.patch("m", json!({"expires_at": "soon"})).refused(400, "usage");
    server.patch("m", json!({"fact": "Other"})).refused(409, "duplicate_memory");
    server.patch("absent", json!({"fact": "a"})).refused(404, "not_found");
    server.patch(file.as_str().unwrap(), json!({"fact": "a"})).refused(400, "usage");
    server.patch(record.as_str().unwrap(), json!({"fact": "a"})).refused(403, "needs_person");
    server.patch("m", json!({"metadata": {"typed": with(head, json!({"id": "m"}))}})).refused(403, "needs_person");
    assert_eq!(sandbox.rows("brain.db"), before);
    server.patch(file.as_str().unwrap(), json!({"summary": "Minutes"})).ok();
    assert_eq!(server.search(json!({"query": "minutes"})), ["Minutes"]);
}

#[test]
fn a_fact_can_come_from_stdin() {
    let (sandbox, _server) = served();
    for (command, text) in [("edit m", "Line one\r\nline two"), ("add --identifier new", "Piped")] {
        let mut command = sandbox.command(&format!("{command} --db brain.db --fact -"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        write!(child.stdin.take().unwrap(), "\u{feff}{text}\r\n").unwrap();
        assert!(child.wait().unwrap().success());
        assert!(each(&sandbox.ok("list --db brain.db"), "fact_text").contains(&text.into()));
    }
    assert_eq!(sandbox.run("edit m --db brain.db --fact -").code, Some(2));
}

#[test]
fn an_edit_reaches_a_synced_store_and_outlives_a_repeated_import() {
    let sandbox = Sandbox::new();
    sandbox.write("mem0.json", json!({"results": [{"id": "1", "memory": "Likes tea", "user_id": "u"}]}).to_string());
    sandbox.ok("import --from mem0 --db mem0.json --target a.db");
    sandbox.ok("snapshot --db a.db --file base --package");
    sandbox.ok("hydrate --file base --db b.db");
    let id = each(&sandbox.ok("list --db a.db"), "id").remove(0);
    sandbox.ok(&format!("edit {id} --db a.db --fact Coffee"));
    sandbox.ok("import --from mem0 --db mem0.json --target a.db");
    assert_eq!(each(&sandbox.ok("list --db a.db"), "fact_text"), ["Coffee"]);
    sandbox.ok("delta produce --base base --db a.db --out delta");
    sandbox.ok("delta apply --delta delta --db b.db");
    sandbox.ok("diff a.db b.db --exit-code");
    assert_eq!(sandbox.ok("list --db b.db")[0]["version"], 2);
}
