//! A bound caller gets the same replies from a shared store as from one that has only its own memories.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::server::{Server, each, reference, write_export};
use crate::support::mcp::Mcp;
use crate::support::{Sandbox, fact, with};

/// It is in all that the other tenant has, and in no request of the walk.
const SECRET: &str = "zanzibar";

const TOKENS: &str = r#"
[alice]
token = "alice-token"
namespaces = ["alice"]
access = "write"

[owner]
token = "owner-token"
all_namespaces = true
access = "write"
"#;

/// Alice's memories, and if `is_shared` all that another tenant and the owner can leave in a store.
fn store(is_shared: bool) -> Sandbox {
    let sandbox = Sandbox::new();
    let of = |namespace: &str, id: &str, text: &str| with(fact(id, "pay", text), json!({"namespace": namespace}));
    let mut records = Vec::new();
    for n in 0..4 {
        let others = (0..3).map(|m| of("bob", &format!("b{n}{m}"), &format!("The salary salaries {SECRET} {n} {m}")));
        records.extend(others.filter(|_| is_shared));
        records.push(of("alice", &format!("a{n}"), &format!("The salary of month {n} is paid")));
    }
    records.extend(is_shared.then(|| of("", "shared", &format!("A salary of nobody, {SECRET}"))));
    records.extend(is_shared.then(|| of("bob", "twin", "A text that both have")));
    sandbox.store("brain.db", &records);
    sandbox.write("tokens.toml", TOKENS);
    if is_shared {
        sandbox.write("notes.txt", SECRET);
        write_export(&sandbox, "export");
        sandbox.ok(&format!("record add note {SECRET}-salary --db brain.db"));
        let owner = Server::start(&sandbox, "--db brain.db");
        owner.post("/v1/add", with(reference("notes.txt", 8), json!({"namespace": "bob", "summary": SECRET}))).ok();
        owner.patch("b00", json!({"fact": format!("{SECRET} has a new salary")})).ok();
        owner.post("/v1/memory/b01/candidate", json!({"reason": SECRET})).ok();
        owner.delete("b02").ok();
        owner.post("/v1/snapshot", json!({})).ok();
        owner.post("/v1/hydrate", json!({})).ok();
        owner.post("/v1/handoff/prepare", json!({"source": "export", "output": "handoff", "consent": "yes"})).ok();
    }
    sandbox
}

/// Blanks what differs between any two runs: times, new ids and cursors.
fn steady(value: Value) -> Value {
    match value {
        Value::String(text) if text.starts_with('{') => steady(serde_json::from_str(&text).unwrap()),
        Value::String(text) => {
            let is_random = |word: &str| [32, 48].contains(&word.len()) && word.bytes().all(|b| b.is_ascii_hexdigit());
            String::from_iter(text.split([' ', ',']).map(|word| if is_random(word) { "random" } else { word })).into()
        }
        Value::Array(items) => items.into_iter().map(steady).collect(),
        Value::Object(members) => {
            let is_time = |key: &str| key.ends_with("_at") || ["trace_ms", "uptime_s"].contains(&key);
            Value::from_iter(members.into_iter().filter(|(key, _)| !is_time(key)).map(|(key, it)| (key, steady(it))))
        }
        other => other,
    }
}

/// Ids of her own, of the other tenant, of the default namespace, one that was deleted, and one that never was.
const IDS: [&str; 6] = ["a0", "b00", "b01", "shared", "b02", "absent"];

/// Each is a method, a route, a query string and a body. A route with an id is called for each of [`IDS`].
fn requests() -> Vec<(&'static str, &'static str, &'static str, Value)> {
    let none = || Value::Null;
    let mut all = vec![
        ("POST", "/v1/add", "", json!({"identifier": "pay", "fact": "A text that both have"})),
        ("POST", "/v1/add", "", json!({"identifier": "pay", "fact": "A text that both have", "tags": ["again"]})),
        ("POST", "/v1/add", "", json!({"identifier": "pay", "fact": "Planted", "namespace": "bob"})),
        ("POST", "/v1/add", "", json!({"identifier": "pay", "fact": "Planted", "namespace": ""})),
        ("POST", "/v1/add", "", reference("swap.jsonl", 100)),
        ("POST", "/v1/search", "", json!({"query": "salary paid", "top_k": 100, "include": ["tags", "metadata"]})),
        ("POST", "/v1/search", "", json!({"query": "salarie nobody"})),
        ("POST", "/v1/search", "", json!({"query": "salary", "namespace": ["alice", "bob"]})),
        ("GET", "/v1/health", "", none()),
        ("GET", "/v1/memory/{memory_id}", "", none()),
        ("PATCH", "/v1/memory/{memory_id}", "", json!({"fact": "The salaries", "expected_version": 1})),
        ("PATCH", "/v1/memory/{memory_id}", "", json!({"importance": 1, "expected_version": 7})),
        ("GET", "/v1/memory/{memory_id}/versions", "", none()),
        ("POST", "/v1/memory/{memory_id}/hydrate", "", none()),
        ("POST", "/v1/memory/{memory_id}/hydrate", "", json!({"profile": "full"})),
        ("POST", "/v1/memory/hydrate-batch", "", json!({"memory_ids": IDS})),
        ("POST", "/v1/memory/{memory_id}/candidate", "", json!({})),
        ("POST", "/v1/memory/{memory_id}/promote", "", json!({"to_state": "ARCHIVED"})),
        ("POST", "/v1/memory/{memory_id}/promote", "", json!({"to_state": "READY"})),
        ("GET", "/v1/events", "?memory_id=b00", none()),
        ("GET", "/v1/events", "?after_seq=2&order=desc", none()),
        ("GET", "/v1/promotion/by-state", "?state=HOT", none()),
        ("GET", "/v1/promotion/by-state", "?state=HOT&namespace=bob", none()),
        ("POST", "/v1/snapshot", "", json!({})),
        ("POST", "/v1/hydrate", "", json!({"dry_run": true})),
        ("POST", "/v1/verify", "", json!({"path": "swap.jsonl"})),
        ("POST", "/v1/handoff/prepare", "", json!({"source": "export", "output": "mine", "consent": "yes"})),
        ("POST", "/v1/handoff/verify", "", json!({"package": "handoff"})),
        ("GET", "/v1/handoff/inspect", "?package=handoff", none()),
        ("POST", "/v1/handoff/hydrate", "", json!({"package": "handoff"})),
    ];
    for list in ["/v1/memories", "/v1/files", "/v1/events", "/v1/promotion/candidates"] {
        all.extend(["", "?limit=2", "?namespace=bob", "?namespace="].map(|query| ("GET", list, query, none())));
    }
    all.extend(["/v1/promotion/states", "/openapi.json", "/livez", "/metrics"].map(|route| ("GET", route, "", none())));
    all.push(("DELETE", "/v1/memory/{memory_id}", "?expected_version=9", none()));
    all.push(("DELETE", "/v1/memory/{memory_id}", "", none()));
    all
}

/// Each is a tool and its arguments.
fn tool_calls() -> Vec<(&'static str, Value)> {
    let mut all = vec![
        ("add_memory", json!({"identifier": "pay", "fact": "Added by an agent", "namespace": ""})),
        ("add_memory", json!({"identifier": "pay", "fact": "Planted", "namespace": "bob"})),
        ("add_memory", reference("notes.txt", 8)),
        ("memory_health", json!({})),
        ("snapshot", json!({"file": "mine.jsonl"})),
        ("hydrate", json!({})),
        ("verify", json!({"path": "swap.jsonl"})),
        ("handoff_prepare", json!({"source": "export", "output": "mine", "consent": "yes"})),
        ("ask", json!({"question": "salary"})),
        ("show_source", json!({"source": "L1"})),
        ("record_add", json!({"kind": "note", "title": "Planted"})),
        ("record_show", json!({"id": "note"})),
        ("record_link", json!({"from": "note", "relation": "supports", "to": "note"})),
        ("record_supersede", json!({"id": "note", "successor": {"title": "Planted"}})),
        ("entity_add", json!({"id": "planted"})),
        ("entity_alias", json!({"entity": "planted", "admit": ["x"]})),
    ];
    for namespace in [json!(""), json!("bob"), json!([""])] {
        all.push(("search_memories", json!({"query": "salary", "namespace": namespace})));
        all.push(("list_memories", json!({"limit": 2, "namespace": namespace})));
    }
    for id in ["a1", "b00", "b02", "shared"] {
        all.push(("edit_memory", json!({"memory_id": id, "tags": ["seen"]})));
        all.extend(["get_memory", "memory_versions", "delete_memory"].map(|tool| (tool, json!({"memory_id": id}))));
    }
    all.extend(["handoff_inspect", "handoff_verify", "handoff_hydrate"].map(|it| (it, json!({"package": "handoff"}))));
    all.extend(
        ["resume_brief", "save_progress", "record_list", "record_check", "entity_list"].map(|it| (it, json!({}))),
    );
    all.extend(["memory_resolve", "memory_neighborhood", "memory_recall"].map(|it| (it, json!({"query": "salary"}))));
    all
}

type Replies = Vec<(String, Value)>;

fn walk_tools(mut request: impl FnMut(&str, Value) -> Value) -> Replies {
    let mut replies = vec![("tools/list".to_owned(), request("tools/list", json!({})))];
    for (tool, arguments) in tool_calls() {
        let call = json!({"name": tool, "arguments": arguments});
        replies.push((call.to_string(), request("tools/call", call)));
    }
    replies
}

fn walk_server(server: &Server, skipped: &str) -> Replies {
    let mut replies = Replies::new();
    for (method, route, query, body) in requests().into_iter().filter(|(_, route, ..)| *route != skipped) {
        for id in IDS.into_iter().take(if route.contains('{') { IDS.len() } else { 1 }) {
            let path = format!("{}{query}", route.replace("{memory_id}", id));
            let reply = server.call_as("alice-token", method, &path, body.clone());
            replies.push((format!("{method} {path} {body}"), json!([reply.status, reply.text()])));
        }
    }
    replies.extend(walk_tools(|method, params| server.mcp_as("alice-token", method, params)));
    replies
}

/// `walk` must give the same in both stores, and leave the others' rows and all files alone.
fn assert_no_trace(walk: impl Fn(&Sandbox) -> Replies) {
    let (shared, alone) = (store(true), store(false));
    let of_others = || {
        let mut rows = shared.rows("brain.db");
        rows.retain(|row| row["namespace"] != String::from("alice").into());
        (
            rows,
            Vec::from_iter(shared.files().into_iter().filter(|(path, _)| !path.to_string_lossy().contains("brain.db"))),
        )
    };
    let before = of_others();
    let replies = walk(&shared);
    for ((request, in_shared), (_, in_alone)) in replies.iter().zip(walk(&alone)) {
        assert!(!in_shared.to_string().contains(SECRET), "{request}: {in_shared}");
        assert_eq!(steady(in_shared.clone()), steady(in_alone), "{request}");
    }
    assert_eq!(of_others(), before);
    // The walk did her own work too.
    assert!(replies.iter().any(|(_, reply)| reply.to_string().contains("The salary of month 2")));
    let own = shared.column("brain.db", "SELECT fact_text FROM memories WHERE namespace = 'alice'");
    assert!(own.contains(&"Added by an agent".into()) && !own.iter().any(|text| text.contains("month 1")), "{own:?}");
}

#[test]
fn the_walk_covers_every_route_and_tool() {
    let sandbox = store(false);
    let server = Server::start(&sandbox, "--db brain.db --tokens tokens.toml");
    let document = server.call_as("owner-token", "GET", "/openapi.json", Value::Null).ok();
    let routes = document["paths"].as_object().unwrap().iter().flat_map(|(route, methods)| {
        methods.as_object().unwrap().keys().map(move |method| format!("{} {route}", method.to_uppercase()))
    });
    let walked = requests().into_iter().map(|(method, route, ..)| format!("{method} {route}"));
    assert_eq!(BTreeSet::from_iter(walked), routes.collect());
    let tools = each(&server.mcp_as("owner-token", "tools/list", json!({}))["tools"], "name");
    assert_eq!(
        BTreeSet::from_iter(tool_calls().into_iter().map(|(tool, _)| tool.to_owned())),
        tools.into_iter().collect()
    );
}

#[test]
fn a_bound_token_finds_no_trace_of_another_tenant() {
    assert_no_trace(|sandbox| walk_server(&Server::start(sandbox, "--db brain.db --tokens tokens.toml"), ""));
}

#[test]
fn the_caller_of_a_bound_server_finds_none() {
    // It is that server's operator too, and its metrics have times and the size of the file.
    assert_no_trace(|sandbox| walk_server(&Server::start(sandbox, "--db brain.db --namespace alice"), "/metrics"));
}

#[test]
fn the_agent_of_a_bound_mcp_server_finds_none() {
    assert_no_trace(|sandbox| {
        let mut mcp = Mcp::start(sandbox.command("mcp --db brain.db --namespace alice"));
        walk_tools(|method, params| mcp.request(method, params))
    });
}

#[test]
fn the_same_walk_as_the_owner_does_find_the_other_tenant() {
    let sandbox = store(true);
    let replies = walk_server(&Server::start(&sandbox, "--db brain.db"), "");
    assert!(replies.iter().filter(|(_, reply)| reply.to_string().contains(SECRET)).count() > 10);
}
