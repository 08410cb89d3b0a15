//! The access log, the metrics and the liveness route.

use serde_json::{Value, json};

use super::server::{Server, message};
use crate::support::Sandbox;

const TOKENS: &str = "[shop]\ntoken = 'hunter2'\nall_namespaces = true\naccess = 'write'";

#[test]
fn the_log_and_the_metrics_have_each_request_and_none_of_a_callers_text() {
    let sandbox = Sandbox::new();
    sandbox.write("tokens.toml", TOKENS);
    let server = Server::start(&sandbox, "--db brain.db --tokens tokens.toml --access-log access.log");
    let call = |method, path: &str, body| server.call_as("hunter2", method, path, body);
    let added = call("POST", "/v1/add", json!({"identifier": "private", "fact": "private", "namespace": "private"}));
    let id = added.ok()["memory_id"].take();
    call("POST", "/v1/search", json!({"private": "private"}));
    call("GET", "/v1/memory/private?private=1", Value::Null);
    call("PRIVATE", "/private%0A", Value::Null);
    server.call_as("private", "GET", "/v1/memories?identifier=private", Value::Null);
    for name in ["get_memory", "private"] {
        server.mcp_as("hunter2", "tools/call", json!({"name": name, "arguments": {"memory_id": "private"}}));
    }
    call("DELETE", &format!("/v1/memory/{}", id.as_str().unwrap()), Value::Null).ok();
    let metrics = call("GET", "/metrics", Value::Null);
    for line in [
        r#"hotmem_http_requests_total{method="POST",route="/v1/add",status="200"} 1"#,
        r#"hotmem_http_requests_total{method="GET",route="/v1/memories",status="401"} 1"#,
        r#"hotmem_http_request_duration_seconds_bucket{method="POST",route="/mcp",le="+Inf"} 2"#,
        r#"hotmem_mcp_tool_calls_total{tool="get_memory",outcome="error"} 1"#,
        "hotmem_memories 0",
    ] {
        assert!(metrics.text().lines().any(|each| each == line), "{line}: {}", metrics.text());
    }

    let log = await_lines(&sandbox, 9);
    assert!(
        ["private", "hunter2"].iter().all(|text| !(log.clone() + metrics.text()).to_lowercase().contains(text)),
        "{log}"
    );
    let lines = Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let summary = |line: &Value| json!([line["token"], line["route"], line["status"], line["error"], line["tool"]]);
    assert_eq!(summary(&lines[0]), json!(["shop", "/v1/add", 200, null, null]));
    assert_eq!(summary(&lines[4]), json!([null, "/v1/memories", 401, "token_required", null]));
    assert_eq!(summary(&lines[5]), json!(["shop", "/mcp", 200, "unknown_memory", "get_memory"]));
    assert_eq!((lines[0]["trace_id"].as_str(), &lines[7]["memory_id"]), (added.header("x-hotmem-trace-id"), &id));

    if cfg!(unix) {
        std::fs::rename(sandbox.path("access.log"), sandbox.path("access.log.1")).unwrap();
        server.get("/v1/health");
        await_lines(&sandbox, 1);
    }
}

fn await_lines(sandbox: &Sandbox, count: usize) -> String {
    let read = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        std::fs::read_to_string(sandbox.path("access.log")).ok().filter(|log| log.matches('\n').count() == count)
    };
    (0..5000).find_map(read).unwrap()
}

#[test]
fn liveness_needs_no_token_and_tells_nothing() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db --token secret");
    let reply = server.send(&message("GET", "/livez", "Host: 10.1.2.3\r\n", ""));
    assert_eq!(reply.ok(), json!({"status": "ok"}));
    assert!(!reply.head.contains("hotmem"), "{}", reply.head);
    for path in ["/metrics", "/mcp", "/livez/", "/livez/../v1/health"] {
        server.get(path).refused(401, "token_required");
    }
}
