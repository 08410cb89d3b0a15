//! `hotmem mcp` on a store. `tests/projects/` has the tools of a project.

mod clients;

use crate::support::mcp::Mcp;
use crate::support::{Sandbox, facts};
use serde_json::{Value, json};

fn serve(sandbox: &Sandbox, flags: &str) -> Mcp {
    Mcp::start(sandbox.command(&format!("mcp {flags}")))
}

fn names(tools: &[Value]) -> Vec<&str> {
    tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn memories_are_added_found_listed_exported_and_restored() {
    let sandbox = Sandbox::new();
    let mut mcp = serve(&sandbox, "--db brain.db");
    let first =
        mcp.ok("add_memory", json!({"identifier": "billing", "fact": "Refunds take five days", "importance": 0.9}));
    let again =
        mcp.ok("add_memory", json!({"identifier": "billing", "fact": "Refunds take five days", "ttl_seconds": null}));
    assert_eq!((&again["memory_id"], &again["created"]), (&first["memory_id"], &json!(false)));
    let listed = mcp.ok("list_memories", json!({}))["memories"].take();
    assert_eq!((&listed[0]["source"], &listed[0]["importance"]), (&json!("mcp"), &json!(0.9)));

    let question = "how long does a refund take?";
    let by_command = crate::support::Run::of(sandbox.command("search --json --db brain.db").arg(question)).json();
    assert_eq!(mcp.ok("search_memories", json!({"query": question}))["memories"], by_command);
    assert_eq!(mcp.ok("ask", json!({"question": question}))["passages"][0]["text"], "Refunds take five days");

    assert_eq!(mcp.ok("snapshot", json!({"file": "backup", "package": true}))["exported"], 1);
    assert_eq!(mcp.ok("verify", json!({"path": "backup"}))["record_count"], 1);
    sandbox.write_lines("more.jsonl", &facts(3));
    assert_eq!(mcp.ok("hydrate", json!({"file": "more.jsonl"}))["loaded"], 3);
    assert_eq!(mcp.ok("memory_health", json!({}))["memory_count"], 4);
}

#[test]
fn a_bad_call_is_an_error_that_the_model_can_read_and_the_session_goes_on() {
    let sandbox = Sandbox::new();
    sandbox.write_lines("outside.jsonl", &facts(1));
    let mut mcp = serve(&sandbox, "--mount memory");
    mcp.refuses("confirm", json!({}), "unknown_tool");
    assert!(mcp.refuses("add_memory", json!({"fact": "x"}), "invalid_request").contains("identifier"));
    assert!(mcp.refuses("search_memories", json!({"query": "x", "top_k": []}), "invalid_request").contains("top_k"));
    mcp.refuses("add_memory", json!({"identifier": "a", "fact": "x", "importance": 2}), "invalid_request");
    let outside = sandbox.path("outside.jsonl");
    for (tool, key) in [("hydrate", "file"), ("snapshot", "file"), ("verify", "path"), ("handoff_inspect", "package")] {
        mcp.refuses(tool, json!({key: outside}), "path_not_allowed");
    }
    mcp.send("not json");
    assert_eq!(mcp.ok("memory_health", json!({}))["memory_count"], 0);
}

#[test]
fn a_read_only_server_offers_just_the_tools_that_are_marked_so_and_they_change_nothing() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(3));
    let all = serve(&sandbox, "--db brain.db").tools();
    let (reading, writing): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|tool| tool["annotations"]["readOnlyHint"] == true);
    assert!(names(&reading).contains(&"search_memories") && names(&writing).contains(&"snapshot"));

    let (before, mut mcp) = (sandbox.files(), serve(&sandbox, "--db brain.db --read-only"));
    assert_eq!(mcp.tools(), reading);
    names(&writing).into_iter().for_each(|tool| drop(mcp.refuses(tool, json!({}), "read_only")));
    for tool in &reading {
        let required = tool["inputSchema"]["required"].as_array().into_iter().flatten();
        let arguments = Value::from_iter(required.map(|key| (key.as_str().unwrap(), "fact")));
        mcp.request("tools/call", json!({"name": tool["name"], "arguments": arguments}));
    }
    drop(mcp);
    assert_eq!(sandbox.files(), before);
}

#[test]
fn every_schema_is_valid_and_stands_alone() {
    let sandbox = Sandbox::new();
    for tool in serve(&sandbox, "--db brain.db").tools() {
        let schema = &tool["inputSchema"];
        assert!(jsonschema::meta::is_valid(schema) && !schema.to_string().contains("$ref"), "{tool}");
        assert!(schema["type"] == "object" && schema["properties"].is_object(), "{tool}");
        assert!(
            include_str!("../../docs/reference/mcp.md").contains(&format!("`{}`", tool["name"].as_str().unwrap())),
            "{tool}"
        );
    }
}

#[test]
fn an_agents_decision_stays_proposed_and_no_tool_confirms_it() {
    let sandbox = Sandbox::new();
    let mut mcp = serve(&sandbox, "--db brain.db");
    assert!(!names(&mcp.tools()).iter().any(|name| name.contains("confirm")));
    mcp.ok("entity_add", json!({"id": "mailer"}));
    mcp.ok("entity_alias", json!({"entity": "mailer", "admit": ["post"]}));
    let problem =
        mcp.ok("record_add", json!({"kind": "problem", "title": "Emails get lost", "about": ["post"]}))["id"].take();
    let details = json!({"chosen": "Queue emails in SQS", "rationale": "It is managed"});
    let decision =
        mcp.ok("record_add", json!({"kind": "decision", "about": ["post"], "details": details}))["id"].take();
    mcp.refuses("record_add", json!({"kind": "decision", "details": details, "status": "active"}), "invalid_request");
    mcp.refuses("record_link", json!({"from": problem, "relation": "supports", "to": decision}), "illegal_relation");
    assert_eq!(mcp.ok("record_show", json!({"id": decision}))["status"], "proposed");
    let hit = mcp.ok("search_memories", json!({"query": "emails", "kind": "decision"}))["memories"].take();
    assert_eq!(
        (hit.as_array().unwrap().len(), &hit[0]["status"], &hit[0]["current"]),
        (1, &json!("proposed"), &json!(false))
    );

    sandbox.ok(&format!("record confirm {} --db brain.db", decision.as_str().unwrap()));
    let other = json!({"details": {"chosen": "Send emails at once", "rationale": "It is simple"}});
    assert_eq!(mcp.ok("record_supersede", json!({"id": decision, "successor": other}))["status"], "proposed");
    assert_eq!(mcp.ok("record_show", json!({"id": decision}))["current"], true);
    assert_eq!(mcp.ok("record_list", json!({"kinds": ["decision"]}))["records"].as_array().unwrap().len(), 2);
    assert_eq!(mcp.ok("entity_list", json!({}))["count"], 1);
    for (tool, kind) in [
        ("memory_resolve", "exact_entity"),
        ("memory_neighborhood", "exact_neighborhood"),
        ("memory_recall", "scoped_memory_candidate_set"),
    ] {
        assert_eq!(mcp.ok(tool, json!({"query": "post"}))["result_kind"], kind);
    }
}

#[test]
fn calls_sent_just_before_hanging_up_are_answered_and_kept() {
    let sandbox = Sandbox::new();
    let mut mcp = serve(&sandbox, "--db brain.db");
    for id in 0..50 {
        let params = json!({"name": "add_memory", "arguments": {"identifier": "a", "fact": format!("fact {id}")}});
        mcp.send(json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}));
    }
    drop(mcp.server.stdin.take());
    assert_eq!(std::iter::from_fn(|| mcp.receive()).filter(|reply| reply["result"]["isError"] == false).count(), 50);
    assert_eq!(sandbox.rows("brain.db").len(), 50);
}

#[cfg(unix)]
#[test]
fn a_signal_ends_an_idle_server() {
    let sandbox = Sandbox::new();
    let mut mcp = serve(&sandbox, "--db brain.db");
    crate::support::terminate(&mcp.server);
    assert_eq!(mcp.receive(), None);
}

/// For each object that a schema has with fixed keys, a value that has an unknown key there.
fn with_unknown_keys(schema: &Value) -> Vec<Value> {
    let mut values = Vec::new();
    if let Some(properties) = schema["properties"].as_object() {
        // Where the kind decides on the keys, it is read first.
        let kind = properties.get("kind").map(|kind| ("kind", kind["enum"][0].clone())).filter(|(_, it)| !it.is_null());
        values.push(Value::from_iter(kind.into_iter().chain([("surprise", json!(1))])));
        for (key, property) in properties {
            values.extend(with_unknown_keys(property).into_iter().map(|value| json!({key: value})));
        }
    }
    if schema["items"].is_object() {
        values.extend(with_unknown_keys(&schema["items"]).into_iter().map(|value| json!([value])));
    }
    values
}

#[test]
fn every_tool_refuses_an_unknown_key_at_every_depth() {
    let sandbox = Sandbox::new();
    let mut mcp = serve(&sandbox, "--db brain.db");
    for tool in mcp.tools() {
        for arguments in with_unknown_keys(&tool["inputSchema"]) {
            let sentence = mcp.refuses(tool["name"].as_str().unwrap(), arguments, "invalid_request");
            let advice = if sentence.contains("entity_ref: ") { "reference_id" } else { "unknown key \"surprise\"" };
            assert!(sentence.contains(advice), "{}: {sentence}", tool["name"]);
        }
    }
    let sentence = mcp.refuses("record_add", json!({"kind": "note", "details": {"rational": "x"}}), "invalid_request");
    assert!(sentence.contains("did you mean \"rationale\"?"), "{sentence}");
    for nested in
        [json!({"entity_ref": {"reference_id": "a", "x": 1}}), json!({"basis": {"kind": "project_current", "x": 1}})]
    {
        mcp.refuses("memory_recall", crate::support::with(json!({"query": "a"}), nested), "invalid_request");
    }
}

#[test]
fn no_wrong_argument_reaches_another_namespace_and_every_hit_names_its_own() {
    let sandbox = Sandbox::new();
    let mut mcp = serve(&sandbox, "--db brain.db");
    for name in ["alice", "bob"] {
        mcp.ok("add_memory", json!({"identifier": "pay", "fact": "The salary", "namespace": name}));
    }
    let sentence = mcp.refuses("search_memories", json!({"query": "salary", "user_id": "bob"}), "invalid_request");
    assert!(sentence.contains("did you mean \"namespace\"?"), "{sentence}");
    for tool in ["list_memories", "snapshot", "hydrate"] {
        assert!(mcp.refuses(tool, json!({"namespace": []}), "invalid_request").contains("empty"));
    }
    mcp.refuses("record_list", json!({"kinds": []}), "invalid_request");
    mcp.refuses("add_memory", json!({"identifier": "pay", "fact": " "}), "invalid_request");
    for (tool, list) in [("search_memories", "memories"), ("ask", "passages")] {
        let hits = mcp.ok(tool, json!({"query": "salary"}))[list].take();
        let mut names = Vec::from_iter(hits.as_array().unwrap().iter().map(|hit| hit["namespace"].as_str().unwrap()));
        names.sort();
        assert_eq!(names, ["alice", "bob"]);
    }
    // A model is not led to the one value that is refused.
    for tool in mcp.tools() {
        let properties = &tool["inputSchema"]["properties"];
        assert!(["namespace", "kind", "kinds"].iter().all(|key| properties[key]["default"] != json!([])), "{tool}");
    }
}
