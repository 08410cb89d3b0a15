//! The calls that HotMem's framework adapters make through its Python client.

use std::fs;

use serde_json::{Value, json};

use super::server::{Reply, Server, each};
use crate::support::{Sandbox, with};

/// The client sends these keys with every add.
fn add(server: &Server, identifier: &str, fact: &str, more: Value) -> Value {
    let usual = json!({"identifier": identifier, "fact": fact, "source": "", "importance": 0.5, "metadata": {}});
    server.post("/v1/add", with(usual, more)).ok()
}

fn recall(server: &Server, query: &str) -> Vec<String> {
    server.search(json!({"query": query, "top_k": 5}))
}

fn snapshot(sandbox: &Sandbox, server: &Server, path: &str) -> Reply {
    server.post("/v1/snapshot", json!({"file": sandbox.path(path)}))
}

#[test]
fn crewai_autogen_and_pydantic_ai_save_and_recall() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    for name in ["crewai", "autogen"] {
        add(&server, name, &format!("The {name} crew ships on Fridays"), json!({"source": name}));
    }
    assert_eq!(recall(&server, "When does the autogen crew ship?")[0], "The autogen crew ships on Fridays");
    // Pydantic AI's system prompt asks this when it has no prompt.
    assert_eq!(recall(&server, "").len(), 0);
}

#[test]
fn langchain_stores_a_turn_that_is_only_a_tool_call() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    let turns = [("human", "Is it raining?"), ("ai", ""), ("tool", "\n"), ("ai", ""), ("ai", "Bring a coat.")];
    for (role, text) in turns {
        let more = json!({"source": format!("langchain:{role}"), "metadata": {"role": role}});
        let id = add(&server, "chat-7", text, more)["memory_id"].take();
        assert_eq!(server.get(&format!("/v1/memory/{}", id.as_str().unwrap())).ok()["fact_text"], text);
    }
    // The history is read by searching for the session's id.
    let history = server.post("/v1/search", json!({"query": "chat-7", "top_k": 100, "max_chars": 10_000})).ok();
    let texts = each(&history["memories"], "content");
    assert!(["Is it raining?", "Bring a coat."].iter().all(|text| texts.contains(&text.to_string())), "{history}");

    for (index, output) in ["package --package", "swap.jsonl"].into_iter().enumerate() {
        assert_eq!(sandbox.ok(&format!("snapshot --db brain.db --file {output}"))["rehashed"], 0);
        sandbox.ok(&format!("hydrate --db {index}.db --file {}", output.split(' ').next().unwrap()));
        assert_eq!(sandbox.rows(&format!("{index}.db")), sandbox.rows("brain.db"));
    }
    assert_eq!(sandbox.run("add --db brain.db --identifier a --fact=").code, Some(2));
}

#[test]
fn hermes_removes_a_memory_by_adding_it_with_a_second_to_live() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    let (identifier, fact) = ("hermes:user", "Prefers green tea");
    let write =
        json!({"source": "hermes:memory_write", "importance": 0.9, "metadata": {"target": "user", "action": "add"}});
    add(&server, identifier, fact, write.clone());
    assert_eq!(recall(&server, "tea"), [fact]);

    add(&server, identifier, fact, json!({"importance": 0.9, "ttl_seconds": 1, "metadata": {"action": "removed"}}));
    // Two seconds pass.
    sandbox.sql("brain.db", "UPDATE memories SET created_at = strftime('%FT%TZ', created_at, '-2 seconds')");
    assert_eq!(recall(&server, "tea").len(), 0);
    assert_eq!(server.get("/v1/memories?identifier=hermes:user").ok()["count"], 0);

    add(&server, identifier, fact, write);
    assert_eq!(recall(&server, "tea"), [fact]);
    assert_eq!(sandbox.column("brain.db", "SELECT ttl_seconds FROM memories"), ["NULL"]);
}

#[test]
fn hermes_writes_its_swap_file_at_the_end_of_a_session_and_nothing_else() {
    let sandbox = Sandbox::new();
    for folder in ["user/.hermes/profiles/work", "user/.hermes/skills", "moved", "other/.hermes"] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
    }
    sandbox.write("set-up/hotmem.json", "{}");
    let mut command = sandbox.command("serve --port 0 --mount memory");
    command.env(if cfg!(windows) { "USERPROFILE" } else { "HOME" }, sandbox.path("user"));
    command.env("HERMES_HOME", sandbox.path("moved"));
    let server = Server::of(command);
    add(&server, "s1", "User: hello", json!({"source": "hermes:turn", "metadata": {"role": "user", "session": "s1"}}));
    for home in ["user/.hermes", "user/.hermes", "user/.hermes/profiles/work", "moved", "set-up"] {
        let swap = format!("{home}/hotmem-swap.jsonl");
        assert_eq!(snapshot(&sandbox, &server, &swap).ok()["exported"], 1);
        assert!(sandbox.read(&swap).contains("User: hello"));
    }
    #[cfg(unix)]
    {
        let link = "user/.hermes/profiles/work/hotmem-swap.jsonl";
        fs::remove_file(sandbox.path(link)).unwrap();
        std::os::unix::fs::symlink(sandbox.path("other/hotmem-swap.jsonl"), sandbox.path(link)).unwrap();
        snapshot(&sandbox, &server, link).refused(403, "path_not_allowed");
    }
    for path in [
        "user/.hermes/other.jsonl",
        "user/.hermes/skills/hotmem-swap.jsonl",
        "user/.hermes/profiles/absent/hotmem-swap.jsonl",
        "user/.hermes/../hotmem-swap.jsonl",
        "other/.hermes/hotmem-swap.jsonl",
    ] {
        snapshot(&sandbox, &server, path).refused(403, "path_not_allowed");
    }
    let swap = json!({"file": sandbox.path("moved/hotmem-swap.jsonl")});
    server.post("/v1/hydrate", swap.clone()).refused(403, "path_not_allowed");
    server.post("/v1/snapshot", with(swap, json!({"package": true}))).refused(403, "path_not_allowed");
}
