//! The file of tokens.

use serde_json::{Value, json};

use super::server::{Server, each, reference};
use crate::support::{Sandbox, sha256};

fn entry(name: &str, reach: &str, access: &str) -> String {
    format!("[{name}]\ntoken = \"{name}-secret\"\n{reach}\naccess = \"{access}\"\n")
}

fn add(server: &Server, name: &str, namespace: Option<&str>) -> super::server::Reply {
    let memory = json!({"identifier": "a", "fact": format!("by {name}"), "namespace": namespace});
    server.call_as(&format!("{name}-secret"), "POST", "/v1/add", memory)
}

fn listed(server: &Server, name: &str) -> Vec<String> {
    each(&server.call_as(&format!("{name}-secret"), "GET", "/v1/memories", Value::Null).ok()["memories"], "namespace")
}

#[test]
fn a_token_has_its_namespaces_and_reads_or_writes() {
    let sandbox = Sandbox::new();
    let hashed = format!("[hashed]\nsha256 = '{}'\nnamespaces = 'b'\naccess = 'read'\n", sha256("hashed-secret"));
    let entries = [
        entry("one", "namespaces = ['a']", "write"),
        entry("two", "namespaces = ['a', 'b']", "write"),
        entry("all", "all_namespaces = true", "write"),
        entry("auditor", "all_namespaces = true", "read"),
    ];
    sandbox.write("tokens.toml", entries.concat() + &hashed);
    // A token in the environment is a client's, and must not become the owner's.
    let mut command = sandbox.command("serve --port 0 --db brain.db --tokens tokens.toml");
    command.env("HOTMEM_TOKEN", "one-secret");
    let server = Server::of(command);
    let id = add(&server, "one", None).ok()["memory_id"].take();
    add(&server, "two", None).refused(422, "invalid_request");
    add(&server, "two", Some("b")).ok();
    add(&server, "two", Some("c")).refused(403, "forbidden");
    add(&server, "all", Some("c")).ok();
    add(&server, "stranger", None).refused(401, "token_required");
    server.get("/v1/health").refused(401, "token_required");
    assert_eq!(["one", "two", "hashed", "auditor"].map(|name| listed(&server, name).concat()), ["a", "ab", "b", "abc"]);

    let (path, before) = (format!("/v1/memory/{}", id.as_str().unwrap()), sandbox.rows("brain.db"));
    for (method, path, body) in [
        ("POST", "/v1/add", json!({"identifier": "a", "fact": "b"})),
        ("PATCH", &path, json!({"fact": "b"})),
        ("DELETE", &path, Value::Null),
        ("POST", &format!("{path}/candidate"), json!({})),
        ("POST", &format!("{path}/promote"), json!({"to_state": "READY"})),
        ("POST", "/v1/snapshot", json!({})),
        ("POST", "/v1/hydrate", json!({})),
    ] {
        server.call_as("auditor-secret", method, path, body).refused(403, "read_only");
    }
    let tools = server.mcp_as("auditor-secret", "tools/list", json!({}))["tools"].take();
    assert!(tools.as_array().unwrap().iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
    let call = json!({"name": "delete_memory", "arguments": {"memory_id": id}});
    assert_eq!(server.mcp_as("auditor-secret", "tools/call", call)["isError"], true);
    assert_eq!(sandbox.rows("brain.db"), before);

    server
        .call_as("auditor-secret", "POST", "/v1/verify", json!({"path": "tokens.toml"}))
        .refused(403, "path_not_allowed");
    server.call_as("all-secret", "POST", "/v1/add", reference("tokens.toml", 9)).refused(403, "path_not_allowed");
}

#[test]
fn no_token_has_more_than_its_server() {
    let sandbox = Sandbox::new();
    let reaches =
        [("all", "all_namespaces = true"), ("both", "namespaces = ['a', 'b']"), ("other", "namespaces = ['b']")];
    sandbox.write("tokens.toml", reaches.map(|(name, reach)| entry(name, reach, "write")).concat());
    sandbox.ok("add --db brain.db --namespace b --identifier a --fact b");
    let server = Server::start(&sandbox, "--db brain.db --tokens tokens.toml --namespace a");
    for name in ["all", "both"] {
        add(&server, name, None).ok();
        add(&server, name, Some("b")).refused(403, "forbidden");
    }
    assert_eq!(listed(&server, "all"), ["a", "a"]);
    server.call_as("other-secret", "GET", "/v1/memories", Value::Null).refused(403, "forbidden");
    for flags in ["--namespace=", "--namespace a --tools records", "--tokens tokens.toml --token x"] {
        assert_eq!(sandbox.run(&format!("serve --port 0 --db brain.db {flags}")).code, Some(2), "{flags}");
    }
}

#[test]
fn a_change_to_the_file_counts_from_the_next_request_unless_it_breaks_the_file() {
    let sandbox = Sandbox::new();
    let [old, new] = ["old", "newer"].map(|name| entry(name, "all_namespaces = true", "write"));
    sandbox.write("tokens.toml", &old);
    let server = Server::start(&sandbox, "--db brain.db --tokens tokens.toml");
    let is_valid = |value| {
        let metrics = server.call_as("newer-secret", "GET", "/metrics", Value::Null);
        metrics.text().contains(&format!("\nhotmem_tokens_file_valid {value}\n"))
    };
    add(&server, "old", None).ok();
    sandbox.write("tokens.toml", &new);
    add(&server, "old", None).refused(401, "token_required");
    assert!(is_valid(1));
    sandbox.write("tokens.toml", "[broken");
    assert!(is_valid(0));
    sandbox.write("tokens.toml", old.replace("token =", "# token =") + &new);
    add(&server, "old", None).refused(401, "token_required");
    assert!(is_valid(0));
    sandbox.write("tokens.toml", new.replace("token =", "# token =") + &old);
    add(&server, "newer", None).refused(401, "token_required");
    add(&server, "old", None).ok();
    sandbox.write("tokens.toml", "# Nobody.");
    add(&server, "newer", None).refused(401, "token_required");
}

#[test]
fn the_file_may_be_saved_as_windows_saves_it() {
    let sandbox = Sandbox::new();
    let text = format!("\u{feff}{}", entry("one", "namespaces = ['Müller & Co']", "Write").replace('\n', "\r\n"));
    for bytes in [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        sandbox.write("tokens.toml", bytes);
        let server = Server::start(&sandbox, "--db brain.db --tokens tokens.toml");
        add(&server, "one", None).ok();
        assert_eq!(listed(&server, "one"), ["Müller & Co"]);
    }
}

#[test]
fn a_fault_in_the_file_is_named_by_its_line_and_never_widens_a_token_or_shows_one() {
    let sandbox = Sandbox::new();
    let good = entry("good", "namespaces = ['a']", "read");
    for (second, words) in [
        (entry("bad", "", "read"), "all_namespaces"),
        (entry("bad", "namespaces = []", "read"), "one or more"),
        (entry("bad", "namespaces = ['']", "read"), "empty namespace"),
        (entry("bad", "namespaces = ['*']", "read"), "all_namespaces"),
        (entry("bad", "namespaces = [17]", "read"), "in quotes"),
        (entry("bad", "namespace = ['a']", "read"), "unknown key"),
        (entry("bad", "all_namespaces = false", "read"), "either"),
        (entry("bad", "all_namespaces = true\nnamespaces = ['a']", "read"), "either"),
        (entry("bad", "namespaces = ['a']", "admin"), "access"),
        (entry("bad.example", "namespaces = ['a']", "read"), "quotes"),
        (good.replace("[good]", "[twin]"), "same token"),
        (good.replace("good-secret", "").replace("[good]", "[unset]"), "one word"),
        (good.replace('"', "").replace("[good]", "[bare]"), "not TOML"),
    ] {
        sandbox.write("tokens.toml", format!("{good}{second}"));
        let error = sandbox.refuses("serve --port 0 --db brain.db --tokens tokens.toml", "invalid_tokens");
        assert!(error["message"].as_str().unwrap().contains(words) && error["line"].as_u64() >= Some(5), "{error}");
        assert!(!error.to_string().contains("-secret"), "{error}");
    }
}
