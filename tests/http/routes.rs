//! The routes' replies, the OpenAPI document, mounts, and our own client.

use std::collections::BTreeSet;

use hotmem::server::Client;
use hotmem::{Control, Reason, Selection};
use serde_json::{Value, json};

use super::server::{Server, USUAL, each, message, write_export};
use crate::support::{Sandbox, fact, facts, with};

#[test]
fn the_document_is_true_to_the_router_and_to_the_manual() {
    let sandbox = Sandbox::new();
    let document = sandbox.run("openapi").json();
    sandbox.write("notes.txt", "mine");
    sandbox.refuses("openapi -o notes.txt", "output_occupied");
    sandbox.ok("openapi -o api.yaml");
    sandbox.ok("openapi --format yaml -o api.yaml");
    assert_eq!(serde_saphyr::from_str::<Value>(&sandbox.read("api.yaml")).unwrap(), document);

    let server = Server::start(&sandbox, "--db brain.db");
    assert_eq!(server.get("/openapi.json").ok(), document);
    let mut documented = BTreeSet::new();
    let refusal = jsonschema::validator_for(&document["components"]["schemas"]["Refusal"]).unwrap();
    for (template, methods) in document["paths"].as_object().unwrap() {
        let path = template.replace("{memory_id}", &server.add("a", "b"));
        for method in ["GET", "POST", "PATCH", "DELETE"] {
            let (reply, operation) =
                (server.send(&message(method, &path, USUAL, "{}")), &methods[method.to_lowercase()]);
            if operation.is_null() {
                assert!(refusal.is_valid(&reply.refused(405, "method_not_allowed")));
                continue;
            }
            documented.insert(format!("{method} {template}"));
            let body = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str();
            let in_body = body.map(|name| document.pointer(&name[1..]).unwrap()["required"][0].clone());
            let in_query = operation["parameters"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|p| p["in"] == "query" && p["required"] == true);
            match in_body.or(in_query.map(|parameter| parameter["name"].clone())).filter(|name| !name.is_null()) {
                Some(required) => assert_eq!(reply.refused(422, "invalid_request")["detail"][0]["loc"][1], required),
                // An edit needs any one of its keys.
                None => assert_eq!(reply.status, if method == "PATCH" { 422 } else { 200 }, "{}", reply.text()),
            }
        }
    }
    let manual =
        include_str!("../../docs/reference/http.md").split("\n## ").find(|part| part.starts_with("Routes")).unwrap();
    let listed = manual.lines().filter_map(|line| Some(line.strip_prefix("| `")?.split_once('`')?.0.to_owned()));
    assert_eq!(BTreeSet::from_iter(listed), documented);
    server.get("/v1/absent").refused(404, "not_found");
}

#[test]
fn a_bad_request_names_its_fault() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    let good = json!({"identifier": "a", "fact": "b"});
    for (more, named) in [
        (json!({"identifier": 5}), "identifier"),
        (json!({"identifier": " "}), "identifier"),
        (json!({"fact": null}), "fact"),
        (json!({"file_uri": "x"}), "file_uri"),
        (json!({"fact": null, "file_uri": "x"}), "byte_length"),
        (json!({"importance": 1.5}), "importance"),
        (json!({"importance": "high"}), "importance"),
        (json!({"ttl_seconds": 0}), "ttl_seconds"),
        (json!({"ttl_seconds": -1}), "ttl_seconds"),
        (json!({"ttl_seconds": 1.5}), "ttl_seconds"),
        (json!({"ttl_seconds": u64::MAX}), "ttl_seconds"),
        (json!({"metadata": []}), "metadata"),
        (json!({"tags": [1]}), "tags"),
    ] {
        let refusal = server.post("/v1/add", with(good.clone(), more)).refused(422, "invalid_request");
        assert!(refusal["message"].as_str().unwrap().contains(named), "{refusal}");
    }
    for body in ["", "{", "[]", r#"{"identifier": "a", "fact": "b"} x"#, r#"{"identifier": "a", "fact": "\ud800"}"#] {
        server.send(&message("POST", "/v1/add", USUAL, body)).refused(422, "invalid_request");
    }
    server
        .post("/v1/add", with(good.clone(), json!({"metadata": {"annotations": 1}})))
        .refused(400, "invalid_annotations");
    server.post("/v1/search", json!({"query": "a", "top_k": 101})).refused(422, "invalid_request");
    assert_eq!(server.get("/v1/health").ok()["memory_count"], 0);

    let loose = with(good, json!({"importance": "0.25", "ttl_seconds": 60.0, "source": null}));
    server.send(&message("POST", "/v1/add", USUAL, &format!("\u{feff}{loose}\r\n"))).ok();
    assert_eq!(sandbox.column("brain.db", "SELECT importance || ' ' || ttl_seconds FROM memories"), ["0.25 60"]);
}

#[test]
fn memories_come_in_the_order_of_their_creation() {
    let sandbox = Sandbox::new();
    sandbox
        .store("brain.db", &[with(fact("a/b", "chat", "expired"), json!({"ttl_seconds": 1})), fact("c", "other", "x")]);
    let server = Server::start(&sandbox, "--db brain.db");
    let turns = ["z", "a", "m", "b"];
    turns.iter().for_each(|turn| drop(server.add("chat", turn)));
    let listed =
        |more: &str| each(&server.get(&format!("/v1/memories?identifier=chat{more}")).ok()["memories"], "fact_text");
    assert_eq!(["", "&limit=1", "&order=desc&limit=2"].map(|more| listed(more).concat()), ["zamb", "z", "bm"]);
    assert_eq!(server.get("/v1/memory/a%2Fb").ok()["fact_text"], "expired");
    assert_eq!(server.get("/v1/memory/none").refused(404, "not_found")["memory_id"], "none");
}

#[test]
fn search_is_the_same_here_and_through_a_server() {
    let sandbox = Sandbox::new();
    let tagged = with(fact("a", "x", "refunds are slow"), json!({"namespace": "hr", "tags": ["money"]}));
    sandbox.store("brain.db", &[tagged, fact("b", "y", "refunds take five days")]);
    let server = Server::start(&sandbox, "--db brain.db");
    for filter in [json!({"namespace": "hr"}), json!({"tags": ["money"]}), json!({"identifier": "x", "kind": "fact"})] {
        assert_eq!(server.search(with(json!({"query": "refunds"}), filter)), ["refunds are slow"]);
    }
    assert_eq!(server.search(json!({"query": "refunds", "kind": "file"})).len(), 0);
    assert_eq!(server.search(json!({"query": "refunds", "max_chars": 7})), ["refunds"]);

    let (client, control) = (Client::new(&format!("localhost:{}/", server.port), None).unwrap(), Control::default());
    for selection in
        [Selection::default(), Selection { tags: vec!["money".into()], max_chars: Some(9), ..Selection::default() }]
    {
        let local = hotmem::search(sandbox.path("brain.db"), "refunds", &selection, &control).unwrap();
        assert_eq!(json!(client.search("refunds", &selection, &control).unwrap()), json!(local));
    }
    let status = sandbox.run(&format!("status --port {}", server.port)).stdout;
    let labels = Vec::from_iter(status.lines().map(|line| line.split_once(": ").unwrap().0));
    assert!(labels == ["Status", "Memory Count", "Db Path", "Uptime S"] && status.contains("Count: 2\n"), "{status}");
    Sandbox::new().refuses(&format!("serve --db other.db --port {}", server.port), "cannot_listen");
}

#[test]
fn a_peer_that_hangs_up_is_no_server() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let client = Client::new(&listener.local_addr().unwrap().to_string(), None).unwrap();
    let peer = std::thread::spawn(move || drop(listener.accept()));
    assert_eq!(client.status(&Control::default()).unwrap_err().reason(), Reason::NoServer);
    peer.join().unwrap();
    assert_eq!(Client::new("https://localhost", None).unwrap_err().reason(), Reason::Usage);
}

#[test]
fn a_mount_travels_in_its_swap_file() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--mount usb/memory");
    assert_eq!(server.post("/v1/hydrate", json!({"file": null})).ok()["loaded"], 0);
    server.post("/v1/hydrate", json!({"file": "typo.jsonl"})).refused(404, "not_found");
    let id = server.add("a", "carried along");
    assert_eq!(server.post("/v1/snapshot", json!({})).ok()["exported"], 1);
    assert_eq!(sandbox.read_json("usb/memory/manifest.json")["hotmem_version"], hotmem::VERSION);

    sandbox.write("copy/swap.jsonl", sandbox.read("usb/memory/swap.jsonl"));
    assert_eq!(Server::start(&sandbox, "--mount copy").bytes(&id).text(), "carried along");
    drop(server);
    sandbox.write("cut/swap.jsonl", &sandbox.read("usb/memory/swap.jsonl")[..40]);
    sandbox.refuses("serve --port 0 --mount cut", "malformed_record");
}

#[test]
fn a_damaged_or_conflicting_source_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.store("source.db", &facts(3));
    let server = Server::start(&sandbox, "--db brain.db");
    for (more, error) in [("--package", "package_verification_failed"), ("", "snapshot_checksum_mismatch")] {
        sandbox.ok(&format!("snapshot --db source.db --file {error} {more}"));
        assert_eq!(server.post("/v1/verify", json!({"path": error})).ok()["record_count"], 3);
        sandbox.edit(&format!("{error}/memories.jsonl"), "brain", "train");
        assert_eq!(server.post("/v1/hydrate", json!({"path": error})).refused(409, error)["file"], "memories.jsonl");
        assert_eq!(server.post("/v1/verify", json!({"path": error})).refused(409, error)["valid"], false);
    }
    assert_eq!(server.post("/v1/hydrate", json!({"path": "source.db", "dry_run": true})).ok()["loaded"], 3);
    assert_eq!(server.get("/v1/events").ok()["count"], 0);
    assert_eq!(server.post("/v1/hydrate", json!({"path": "source.db"})).ok()["loaded"], 3);
    assert_eq!(each(&server.get("/v1/events").ok()["events"], "event_type"), ["snapshot.imported"]);

    sandbox.write_lines("clash.jsonl", &[fact("id-000000", "x", "other content")]);
    server.post("/v1/hydrate", json!({"path": "clash.jsonl"})).refused(409, "id_conflict");
    assert_eq!(server.post("/v1/hydrate", json!({"path": "clash.jsonl", "on_conflict": "both"})).ok()["loaded"], 1);
}

#[test]
fn a_handoff_goes_out_and_comes_in() {
    let sandbox = Sandbox::new();
    write_export(&sandbox, "export");
    let server = Server::start(&sandbox, "--db brain.db");
    let request = json!({"source": "export", "output": "out", "consent": "yes"});
    server.post("/v1/handoff/prepare", with(request.clone(), json!({"consent": " "}))).refused(400, "consent_required");
    server.post("/v1/handoff/prepare", with(request.clone(), json!({"mode": "all"}))).refused(400, "usage");
    let (prepared, package) = (server.post("/v1/handoff/prepare", request).ok(), json!({"package": "out"}));
    assert_eq!((&prepared["memories"], &prepared["coverage"]["omitted_count"]), (&json!(1), &json!(0)));
    assert_eq!(server.post("/v1/handoff/verify", package.clone()).ok()["package_id"], prepared["package_id"]);
    assert_eq!(server.get("/v1/handoff/inspect?package=out").ok()["contract"]["goal"], "Fix the cart");
    assert_eq!(server.post("/v1/handoff/hydrate", package.clone()).ok()["loaded"], 2);
    assert_eq!(server.post("/v1/handoff/hydrate", package.clone()).ok()["already_applied"], true);

    sandbox.edit("out/session.jsonl", "cart", "card");
    let failure = &server.get("/v1/handoff/inspect?package=out").ok()["failure"];
    assert_eq!((&failure["reason"], &failure["file"]), (&json!("digest_mismatch"), &json!("session.jsonl")));
    server.post("/v1/handoff/verify", package.clone()).refused(409, "handoff_invalid");
    server.post("/v1/handoff/hydrate", package).refused(409, "handoff_invalid");
}
