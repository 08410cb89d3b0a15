//! An argument that is not understood is refused, and never widens a call.

use serde_json::{Value, json};

use super::server::{Server, USUAL, each, message, reference};
use crate::support::{Sandbox, fact, with};

fn with_two_tenants() -> (Sandbox, Server) {
    let sandbox = Sandbox::new();
    let salary = |name: &str| with(fact(name, "pay", "the salary"), json!({"namespace": name}));
    sandbox.store("brain.db", &["alice", "bob"].map(salary));
    let server = Server::start(&sandbox, "--db brain.db");
    (sandbox, server)
}

#[test]
fn every_route_refuses_an_unknown_key_in_its_query_and_in_its_body() {
    let (_sandbox, server) = with_two_tenants();
    let document = server.get("/openapi.json").ok();
    for (template, methods) in document["paths"].as_object().unwrap() {
        let path = template.replace("{memory_id}", "alice");
        // A probe is answered before anything of its request is read.
        for method in methods.as_object().unwrap().keys().filter(|_| path != "/livez") {
            for (query, body, part) in [("?surprise=1", "{}", "query"), ("", r#"{"surprise": 1}"#, "body")] {
                let reply = server.send(&message(&method.to_uppercase(), &format!("{path}{query}"), USUAL, body));
                let fault = &reply.refused(422, "invalid_request")["detail"][0];
                assert_eq!((&fault["type"], &fault["loc"][0]), (&json!("extra_forbidden"), &json!(part)), "{path}");
            }
        }
    }
}

#[test]
fn a_refusal_names_the_nearest_key_and_changes_nothing() {
    let (sandbox, server) = with_two_tenants();
    sandbox.write_lines("more.jsonl", &[fact("c", "other", "more")]);
    for (route, request, meant) in [
        ("search", json!({"query": "salary", "user_id": "bob"}), "namespace"),
        ("search", json!({"query": "salary", "Namespace": "bob"}), "namespace"),
        ("search", json!({"query": "salary", "namspace": null}), "namespace"),
        ("search", json!({"query": "salary", "topK": 1}), "top_k"),
        ("search", json!({"query": "salary", "limit": 1}), "top_k"),
        ("snapshot", json!({"namespaces": ["alice"]}), "namespace"),
        ("hydrate", json!({"file": "more.jsonl", "dryRun": true}), "dry_run"),
        ("add", json!({"identifier": "a", "fact": "b", "ttl": 5}), "ttl_seconds"),
        ("memory/hydrate-batch", json!({"memory_ids": ["bob"], "profil": "compact"}), "profile"),
    ] {
        let refusal = server.post(&format!("/v1/{route}"), request).refused(422, "invalid_request");
        assert!(refusal["message"].as_str().unwrap().contains(&format!("did you mean {meant:?}?")), "{refusal}");
    }
    let refusal = server.get("/v1/memories?identifier=pay&userId=bob").refused(422, "invalid_request");
    assert!(refusal["message"].as_str().unwrap().contains("did you mean \"namespace\"?"), "{refusal}");
    server.post("/v1/hydrate?dry_run=true", json!({"file": "more.jsonl"})).refused(422, "invalid_request");
    server.post("/v1/snapshot", json!({"path": "a.jsonl", "file": "b.jsonl"})).refused(422, "invalid_request");
    assert_eq!(server.get("/v1/health").ok()["memory_count"], 2);
    assert_eq!(server.post("/v1/snapshot", json!({"path": "", "file": "b.jsonl"})).ok()["path"], "b.jsonl");
    assert!(!sandbox.path("swap.jsonl").exists());
}

#[test]
fn no_empty_or_mistyped_filter_means_all() {
    let (sandbox, server) = with_two_tenants();
    sandbox.ok("snapshot --db brain.db --file all.jsonl");
    for namespace in [json!([]), json!({}), json!(0), json!(false), json!([null]), json!([[]])] {
        for (route, request) in [
            ("search", json!({"query": "salary"})),
            ("snapshot", json!({"file": "out.jsonl"})),
            ("hydrate", json!({"file": "all.jsonl"})),
        ] {
            let request = with(request, json!({"namespace": namespace}));
            server.post(&format!("/v1/{route}"), request).refused(422, "invalid_request");
        }
    }
    for filter in [json!({"namespaces": []}), json!({"kind": []}), json!({"namespace": "bob", "namespaces": "alice"})] {
        server.post("/v1/search", with(json!({"query": "salary"}), filter)).refused(422, "invalid_request");
    }
    // An empty name is that of the default namespace.
    assert_eq!(server.search(json!({"query": "salary", "namespace": ""})).len(), 0);
    server.post("/v1/memory/bob/candidate", json!({})).ok();
    for path in ["memories?identifier=pay&", "events?", "promotion/candidates?", "promotion/by-state?state=HOT&"] {
        let count = |name: &str| server.get(&format!("/v1/{path}namespace={name}")).ok()["count"].clone();
        assert_eq!([count(""), count("bob")], [0, 1], "{path}");
    }
    for command in ["search salary", "list"] {
        assert_eq!(sandbox.ok(&format!("{command} --db brain.db --namespace=")), json!([]));
    }
    sandbox.refuses("snapshot --db brain.db --file out.jsonl --namespace=", "empty_filter");
}

#[test]
fn every_hit_says_its_namespace() {
    let (sandbox, server) = with_two_tenants();
    let names = |list: &Value| {
        let mut names = each(list, "namespace");
        names.sort();
        names
    };
    for list in [
        &server.post("/v1/search", json!({"query": "salary"})).ok()["memories"],
        &server.get("/v1/memories?identifier=pay").ok()["memories"],
        &server.post("/v1/memory/hydrate-batch", json!({"memory_ids": ["alice", "bob"]})).ok()["results"],
        &sandbox.ok("search salary --db brain.db"),
        &sandbox.ok(&format!("search salary --url localhost:{}", server.port)),
    ] {
        assert_eq!(names(list), ["alice", "bob"]);
    }
    assert!(sandbox.run("search salary --db brain.db").stdout.contains("] pay [bob]: the salary\n"));
    sandbox.write("notes.txt", "notes");
    server.post("/v1/add", with(reference("notes.txt", 1), json!({"namespace": "bob"}))).ok();
    assert_eq!(names(&server.get("/v1/files").ok()["files"]), ["bob"]);
}
