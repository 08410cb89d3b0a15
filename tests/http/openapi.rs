//! The OpenAPI document describes the real replies.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::server::{Server, reference, write_export};
use crate::support::{Sandbox, facts, sha256, with};

/// Forbids every key that a schema does not name, so that an undocumented one is a failure too.
fn close(schema: &mut Value, is_whole_object: bool) {
    let has_keys = ["properties", "anyOf"].iter().any(|key| schema.get(key).is_some());
    if is_whole_object && has_keys && schema.get("additionalProperties").is_none() {
        schema["unevaluatedProperties"] = json!(false);
    }
    for (key, inner) in schema.as_object_mut().into_iter().flatten() {
        match (key.as_str(), inner) {
            ("properties", Value::Object(each)) => each.values_mut().for_each(|inner| close(inner, true)),
            ("items", inner) => close(inner, true),
            ("anyOf" | "allOf", Value::Array(each)) => each.iter_mut().for_each(|inner| close(inner, false)),
            _ => {}
        }
    }
}

struct Checked {
    server: Server,
    document: Value,
    covered: BTreeSet<String>,
}

impl Checked {
    /// Sends a GET, or with a body a POST, and checks the reply against the schema of its route.
    #[track_caller]
    fn call(&mut self, route: &str, id: &str, body: Option<Value>) -> Value {
        self.call_with(if body.is_some() { "post" } else { "get" }, route, id, body.unwrap_or_default())
    }

    #[track_caller]
    fn call_with(&mut self, method: &str, route: &str, id: &str, body: Value) -> Value {
        let (path, template) = (route.replace("{memory_id}", id), route.split('?').next().unwrap());
        let reply = self.server.call_as("", &method.to_uppercase(), &path, body).ok();
        let response = &self.document["paths"][template][method]["responses"]["200"];
        let mut schema = json!({"properties": {"reply": response["content"]["application/json"]["schema"]}});
        close(&mut schema, true);
        schema["components"] = self.document["components"].clone();
        schema["components"]["schemas"].as_object_mut().unwrap().values_mut().for_each(|each| close(each, true));
        let validator = jsonschema::validator_for(&schema).unwrap();
        if let Err(error) = validator.validate(&json!({"reply": reply})) {
            panic!("{route}: {error} at {}", error.instance_path());
        }
        assert!(template == "/openapi.json" || !validator.is_valid(&json!({"reply": {}})), "{route} has no schema");
        self.covered.insert(template.to_owned());
        reply
    }

    #[track_caller]
    fn post(&mut self, route: &str, body: Value) -> Value {
        self.call(route, "", Some(body))
    }

    #[track_caller]
    fn get(&mut self, route: &str) -> Value {
        self.call(route, "", None)
    }
}

#[test]
fn the_replies_of_every_route_fit_their_schemas() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(2));
    sandbox.ok("record add note Walrus --db brain.db");
    sandbox.write("notes.txt", "notes");
    write_export(&sandbox, "export");
    let server = Server::start(&sandbox, "--db brain.db");
    let mut api = Checked { document: server.get("/openapi.json").ok(), server, covered: BTreeSet::new() };

    let fact =
        json!({"identifier": "doc", "fact": "A walrus", "tags": ["a"], "metadata": {"b": 1}, "ttl_seconds": 999});
    let described = json!({"summary": "Notes", "source_format": "txt", "source_checksum": sha256("notes")});
    let ids = [fact.clone(), with(reference("notes.txt", 5), described)]
        .map(|memory| api.post("/v1/add", memory)["memory_id"].as_str().unwrap().to_owned());
    assert_eq!(api.post("/v1/add", with(fact, json!({"tags": ["c"]})))["warnings"][0]["reason"], "differs");
    for id in &ids {
        api.call("/v1/memory/{memory_id}", id, None);
        for profile in ["agent", "compact", "audit", "full"] {
            api.call("/v1/memory/{memory_id}/hydrate", id, Some(json!({"profile": profile})));
        }
        api.call_with("patch", "/v1/memory/{memory_id}", id, json!({"importance": 1}));
        api.call("/v1/memory/{memory_id}/versions", id, None);
        api.call("/v1/memory/{memory_id}/candidate", id, Some(json!({})));
        api.call("/v1/memory/{memory_id}/promote", id, Some(json!({"to_state": "READY"})));
    }
    assert_eq!(api.post("/v1/search", json!({"query": "walrus", "include": ["tags", "metadata"]}))["count"], 2);
    for list in ["memories?identifier=doc", "files", "events", "promotion/candidates", "promotion/by-state?state=READY"]
    {
        assert_ne!(api.get(&format!("/v1/{list}"))["count"], 0, "{list}");
    }
    for route in ["/v1/health", "/v1/promotion/states", "/openapi.json", "/livez"] {
        api.get(route);
    }

    assert_eq!(api.post("/v1/hydrate", json!({}))["warnings"][0]["reason"], "not_found");
    for request in [json!({"path": "v2"}), json!({"path": "package", "gz": true}), json!({"path": "all.jsonl"})] {
        api.post("/v1/snapshot", request.clone());
        api.post("/v1/verify", json!({"path": request["path"]}));
        api.post("/v1/hydrate", json!({"path": request["path"]}));
    }
    sandbox.ok("delta produce --base package --db brain.db --out delta");
    assert_eq!(api.post("/v1/verify", json!({"path": "delta"}))["total_ops"], 0);
    std::fs::remove_file(sandbox.path("notes.txt")).unwrap();
    let batch = api.post("/v1/memory/hydrate-batch", json!({"memory_ids": [ids[1], "absent"]}));
    assert_eq!((&batch["results"][0]["exists"], &batch["results"][1]["error"]), (&json!(false), &json!("not_found")));

    api.post("/v1/handoff/prepare", json!({"source": "export", "output": "handoff", "consent": "yes"}));
    api.post("/v1/handoff/verify", json!({"package": "handoff"}));
    api.post("/v1/handoff/hydrate", json!({"package": "handoff"}));
    assert_eq!(api.get("/v1/handoff/inspect?package=handoff")["valid"], true);
    assert_eq!(api.get("/v1/handoff/inspect?package=absent")["valid"], false);
    api.call_with("delete", "/v1/memory/{memory_id}", &ids[0], Value::Null);
    assert!(api.document["paths"]["/metrics"]["get"]["responses"]["200"]["content"]["text/plain"].is_object());
    api.covered.insert("/metrics".into());
    assert_eq!(api.covered, api.document["paths"].as_object().unwrap().keys().cloned().collect());
}

/// These calls read the library's own options, so a new option must not reach clients unnoticed.
#[test]
fn a_client_sets_only_the_options_that_are_meant_for_it() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    let schemas = server.get("/openapi.json").ok()["components"]["schemas"].take();
    for (route, name, keys) in [
        ("/v1/snapshot", "SnapshotOptions", "copy_attachments file gz namespace package path"),
        ("/v1/hydrate", "HydrateOptions", "dry_run file namespace on_conflict path skip_invalid"),
    ] {
        let documented =
            BTreeSet::from_iter(schemas[name]["properties"].as_object().unwrap().keys().map(String::as_str));
        assert_eq!((documented, &schemas[name]["additionalProperties"]), (keys.split(' ').collect(), &json!(false)));
        for key in ["overwrite", "allow_paths", "seal", "trust", "salvage", "revive", "rehash"] {
            let refusal = server.post(route, json!({key: true})).refused(422, "invalid_request");
            assert_eq!(refusal["detail"][0]["loc"], json!(["body", key]));
        }
        let refusal = server.post(route, json!({"pth": "a"})).refused(422, "invalid_request");
        assert!(refusal["message"].as_str().unwrap().contains("did you mean \"path\"?"), "{refusal}");
        let refusal = server.post(route, json!({"namespace": 1})).refused(422, "invalid_request");
        assert_eq!(refusal["detail"][0]["loc"], json!(["body", "namespace"]));
    }
}
