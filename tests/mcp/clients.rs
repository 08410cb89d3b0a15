//! What real clients and models need of the protocol.

use serde_json::{Value, json};

use super::{names, serve};
use crate::http::server::{Reply, Server, USUAL, message};
use crate::support::{Sandbox, facts};

fn has_key(value: &Value, is_wrong: &dyn Fn(&str, &Value) -> bool) -> bool {
    match value {
        Value::Object(members) => members.iter().any(|(key, inner)| is_wrong(key, inner) || has_key(inner, is_wrong)),
        Value::Array(items) => items.iter().any(|inner| has_key(inner, is_wrong)),
        _ => false,
    }
}

#[test]
fn the_sets_divide_the_tools_and_no_schema_has_a_union() {
    let sandbox = Sandbox::new();
    let tools = |flags: &str| serve(&sandbox, &format!("--db brain.db {flags}")).tools();
    let sets = ["memory", "backup", "handoff", "records"].map(|set| tools(&format!("--tools {set}")));
    assert_eq!((sets.concat(), sets[..2].concat()), (tools(""), tools("--tools memory,backup")));
    serve(&sandbox, "--db brain.db --tools memory").refuses("snapshot", json!({}), "forbidden");
    let is_union = |key: &str, value: &Value| {
        ["anyOf", "oneOf", "allOf", "const"].contains(&key) || key == "type" && (value.is_array() || value.is_null())
    };
    for tool in sets.concat() {
        assert!(!has_key(&tool["inputSchema"], &is_union), "{tool}");
        assert!(
            tool["inputSchema"]["properties"].as_object().unwrap().values().all(|it| it["type"].is_string()),
            "{tool}"
        );
    }
    for flags in ["--namespace a", "--namespace a --namespace b"] {
        let bound = tools(flags);
        assert_eq!(names(&bound), names(&sets[0]));
        let size = json!({"tools": bound}).to_string().len();
        assert!(size < 8000, "{size}");
    }
}

#[test]
fn blanks_are_absent_and_stringified_values_are_read() {
    let sandbox = Sandbox::new();
    let mut mcp = serve(&sandbox, "--db brain.db");
    let blank = |mcp: &mut crate::support::mcp::Mcp, name: &str, given: Value| {
        let tool = mcp.tools().into_iter().find(|tool| tool["name"] == name).unwrap();
        let blanks = tool["inputSchema"]["properties"].as_object().unwrap().keys().map(|key| (key.clone(), ""));
        mcp.ok(name, crate::support::with(Value::from_iter(blanks), given))
    };
    let given =
        json!({"identifier": "pets", "fact": "[\"Dogs\"]", "tags": "[\"a\", \"b\"]", "metadata": "{\"k\": \"\"}"});
    let id = blank(&mut mcp, "add_memory", given)["memory_id"].take();
    assert_eq!(
        blank(&mut mcp, "edit_memory", json!({"memory_id": id, "importance": "1"}))["changed"],
        json!(["importance"])
    );
    assert_eq!(blank(&mut mcp, "search_memories", json!({"query": "dogs", "tag": "[\"b\"]"}))["count"], 1);
    let listed = blank(&mut mcp, "list_memories", json!({}))["memories"][0].take();
    assert_eq!(
        json!([listed["fact_text"], listed["tags"], listed["metadata"]]),
        json!(["[\"Dogs\"]", ["a", "b"], {"k": ""}])
    );
    assert_eq!(mcp.ok("list_memories", json!({"tags": "[\"a\"]"}))["count"], 1);
    let details = json!({"chosen": "SQS", "rationale": "It is managed"}).to_string();
    assert_eq!(blank(&mut mcp, "record_add", json!({"kind": "decision", "details": details}))["status"], "proposed");
    for wrong in [json!({"tag": "['a']"}), json!({"namespace": "[]"})] {
        mcp.refuses("list_memories", wrong, "invalid_request");
    }
}

const LARGE: &str = "123456789012345678901234567890";

fn call(id: &str, tool: &str, arguments: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
    )
}

#[test]
fn results_are_structured_too_and_large_integers_stay_whole_on_both_transports() {
    let sandbox = Sandbox::new();
    let (mut mcp, server) = (serve(&sandbox, "--db a.db"), Server::start(&sandbox, "--db b.db"));
    let mut over_stdio = |line: &str| {
        mcp.send(line);
        mcp.receive_text().unwrap()
    };
    let mut over_http = |line: &str| server.send(&message("POST", "/mcp", USUAL, line)).text().to_owned();
    for exchange in [&mut over_stdio as &mut dyn FnMut(&str) -> String, &mut over_http] {
        exchange(&call("1", "add_memory", &format!(r#"{{"identifier":"a","fact":"b","metadata":{{"n":{LARGE}}}}}"#)));
        let text = exchange(&call("9007199254740993", "list_memories", "{}"));
        assert_eq!(text.matches(LARGE).count(), 2, "{text}");
        let reply: Value = serde_json::from_str(&text).unwrap();
        let as_text: Value = serde_json::from_str(reply["result"]["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!((&reply["result"]["structuredContent"], &reply["id"]), (&as_text, &json!(9007199254740993_u64)));

        for (line, id, code) in [
            ("{not json", json!(null), -32700),
            ("[1]", json!(null), -32600),
            (r#"{"id": 7, "method": "ping"}"#, json!(7), -32600),
            (r#"{"jsonrpc": "2.0", "id": 1.5, "method": "ping"}"#, json!(1.5), -32600),
            (r#"{"jsonrpc": "2.0", "id": 8, "method": "no/such"}"#, json!(8), -32601),
        ] {
            let reply: Value = serde_json::from_str(&exchange(line)).unwrap();
            assert_eq!((reply.get("id"), &reply["error"]["code"]), (Some(&id), &json!(code)), "{line}: {reply}");
        }
        let half_a_character = exchange(&call("2", "search_memories", r#"{"query":"\ud83d"}"#));
        assert!(half_a_character.contains("invalid_request"), "{half_a_character}");
    }
}

#[test]
fn a_line_that_is_too_long_is_answered_and_the_session_goes_on() {
    let sandbox = Sandbox::new();
    let mut mcp = serve(&sandbox, "--db brain.db");
    mcp.send(call("5", "add_memory", &json!({"identifier": "a", "fact": "x".repeat(17 << 20)}).to_string()));
    let reply = mcp.receive().unwrap();
    assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(5), &json!(-32600)));
    assert_eq!(mcp.ok("memory_health", json!({}))["memory_count"], 0);
}

/// The restore waits for a lock that is held until the end, so only its cancellation can end it.
#[test]
fn a_cancelled_call_stops_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write_lines("more.jsonl", &facts(3));
    let (mut mcp, server) = (serve(&sandbox, "--db brain.db"), Server::start(&sandbox, "--db brain.db"));
    let holder = rusqlite::Connection::open(sandbox.path("brain.db")).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let restore = call("\"r\"", "hydrate", r#"{"file":"more.jsonl"}"#);
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "r"}}).to_string();

    let in_session = |body: &str| message("POST", "/mcp", &format!("{USUAL}Mcp-Session-Id: s\r\n"), body);
    let waiting = server.begin(&in_session(&restore));
    let reply = std::thread::scope(|scope| {
        let reply = scope.spawn(|| Reply::read(&waiting).unwrap());
        while !reply.is_finished() {
            assert_eq!(server.send(&in_session(&cancel)).status, 202);
        }
        reply.join().unwrap()
    });
    assert!(reply.text().contains("interrupted"), "{}", reply.text());

    mcp.send(restore);
    mcp.send(cancel);
    mcp.request("ping", json!({}));
    holder.execute_batch("ROLLBACK").unwrap();
    drop(mcp);
    assert_eq!(sandbox.rows("brain.db").len(), 0);
}
