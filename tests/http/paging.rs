//! Pages and filters, on every interface.

use serde_json::{Value, json};

use super::server::{Server, each};
use crate::support::mcp::Mcp;
use crate::support::{Sandbox, fact, facts, with};

/// The items of all pages. `page` gets each cursor.
fn all_pages(key: &str, id: &str, mut page: impl FnMut(&str) -> Value) -> Vec<String> {
    let (mut items, mut cursor) = (Vec::new(), json!(""));
    while let Some(text) = cursor.as_str() {
        let mut reply = page(text);
        assert!((1..=3).contains(&reply[key].as_array().unwrap().len()), "{reply}");
        items.extend(each(&reply[key], id));
        cursor = reply.as_object_mut().unwrap().remove("next_cursor").unwrap();
    }
    items
}

#[test]
fn each_row_comes_once_while_others_add_edit_and_delete() {
    for order in ["asc", "desc"] {
        let sandbox = Sandbox::new();
        sandbox.store("brain.db", &facts(30));
        let server = Server::start(&sandbox, "--db brain.db");
        let mut pages = 0;
        let mut seen = all_pages("memories", "id", |cursor| {
            let page = server.get(&format!("/v1/memories?limit=3&order={order}&cursor={cursor}")).ok();
            let ids = each(&page["memories"], "id");
            pages += 1;
            server.add("new", &format!("Added beside page {pages}"));
            server.patch(&ids[0], json!({"fact": format!("Edited beside page {pages}")})).ok();
            // The cursor stands for this row.
            server.delete(ids.last().unwrap()).ok();
            page
        });
        seen.retain(|id| id.starts_with("id-"));
        if order == "desc" {
            seen.reverse();
        }
        assert_eq!(seen, each(&json!(facts(30)), "id"));
    }
}

#[test]
fn every_list_has_pages() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "0123456789");
    let server = Server::start(&sandbox, "--db brain.db");
    let mut ids = Vec::new();
    for length in 1..=6 {
        let id = server.post("/v1/add", super::server::reference("notes.txt", length)).ok()["memory_id"].take();
        server.post(&format!("/v1/memory/{}/candidate", id.as_str().unwrap()), json!({})).ok();
        ids.push(id.as_str().unwrap().to_owned());
    }
    for (path, key) in [
        ("files?", "files"),
        ("promotion/candidates?", "candidates"),
        ("promotion/by-state?state=HOT&", "memories"),
        ("events?event_type=memory.created&", "events"),
    ] {
        let page = |cursor: &str| server.get(&format!("/v1/{path}limit=3&cursor={cursor}")).ok();
        assert_eq!(all_pages(key, "memory_id", page), ids, "{path}");
        server.get(&format!("/v1/{path}cursor=nonsense")).refused(400, "invalid_cursor");
        server.get(&format!("/v1/{path}limit=1001")).refused(400, "usage");
    }
    let by_command =
        |command: &str, cursor: &str| sandbox.ok(&format!("{command} --db brain.db --limit 3 --cursor={cursor}"));
    assert_eq!(all_pages("candidates", "id", |cursor| by_command("candidates", cursor)), ids);

    let mut mcp = Mcp::start(sandbox.command("mcp --db brain.db"));
    for (command, tool, key) in [
        ("list", "list_memories", "memories"),
        ("record list", "record_list", "records"),
        ("entity list", "entity_list", "entities"),
    ] {
        let whole = each(&sandbox.ok(&format!("{command} --db brain.db")), "id");
        assert!(whole.len() > 3);
        assert_eq!(all_pages(key, "id", |cursor| by_command(command, cursor)), whole);
        assert_eq!(all_pages(key, "id", |cursor| mcp.ok(tool, json!({"limit": 3, "cursor": cursor}))), whole);
        for n in 0..4 {
            mcp.ok("record_add", json!({"kind": "note", "title": format!("Note {n} after {key}")}));
            mcp.ok("entity_add", json!({"id": format!("{key}-{n}")}));
        }
    }
}

#[test]
fn an_agents_page_is_small_and_says_what_it_leaves_out() {
    let sandbox = Sandbox::new();
    sandbox.store(
        "brain.db",
        &Vec::from_iter((0..40).map(|n| fact(&format!("m{n}"), "a", &format!("{n} {}", "é".repeat(9000))))),
    );
    let mut mcp = Mcp::start(sandbox.command("mcp --db brain.db"));
    let page = mcp.ok("list_memories", json!({}));
    assert!(page.to_string().len() < 21_000 && page["next_cursor"].is_string());
    assert_eq!(page["memories"][0]["truncated"], true);
    assert_eq!(mcp.ok("get_memory", json!({"id": "m39"}))["fact_text"].as_str().unwrap().chars().count(), 9003);
}

#[test]
fn newest_first_holds_within_a_second_and_across_zones() {
    let sandbox = Sandbox::new();
    let at = |id: &str, time: &str| with(fact(id, "a", id), json!({"created_at": format!("2026-01-01{time}")}));
    let times = [at("3", "T10:00:00.9Z"), at("1", "T12:00:00+02:00"), at("4", " 10:00:01"), at("2", "T10:00:00.25Z")];
    sandbox.store("brain.db", &times);
    let server = Server::start(&sandbox, "--db brain.db");
    (5..30).for_each(|n| drop(server.add("a", &n.to_string())));
    sandbox.ok("snapshot --db brain.db --file backup --package");
    let newest_first = Vec::from_iter((1..30).rev().map(|n| n.to_string()));
    assert_eq!(each(&server.get("/v1/memories?order=desc").ok()["memories"], "fact_text"), newest_first);
    for source in ["brain.db", "backup"] {
        assert_eq!(each(&sandbox.ok(&format!("list --db {source}")), "fact_text"), newest_first);
    }
}

#[test]
fn each_filter_works_on_search_and_list_on_every_interface() {
    let sandbox = Sandbox::new();
    let lines = [
        r#""id": "a", "source": "chat", "created_at": "2026-03-01T23:59:59Z", "metadata": {"n": 123456789012345678901}"#,
        r#""id": "b", "created_at": "2026-03-02T00:00:00Z", "metadata": {"n": 123456789012345678902, "o.k\"": true}"#,
        r#""id": "c", "metadata": {"team": ["x", "y"], "run_id": "r1"}, "tags": ["t"]"#,
    ];
    let line = |(n, rest)| format!("{{\"identifier\": \"i\", \"fact_text\": \"tea {n}\", {rest}}}\n");
    sandbox.write("in.jsonl", String::from_iter(lines.iter().enumerate().map(line)));
    sandbox.ok("hydrate --file in.jsonl --db brain.db");
    let imported = json!({"id": "1", "memory": "tea 3", "agent_id": "bot", "run_id": "r1", "created_at": "2025-01-01"});
    sandbox.write("mem0.json", json!({"results": [imported]}).to_string());
    sandbox.ok("import --from mem0 --db mem0.json --target brain.db");
    let (server, mut mcp) =
        (Server::start(&sandbox, "--db brain.db"), Mcp::start(sandbox.command("mcp --db brain.db")));
    for (flags, query, keys, expected) in [
        ("--source chat", "source=chat", r#""source": "chat""#, "0"),
        ("--until 2026-03-01", "until=2026-03-01", r#""until": "2026-03-01""#, "03"),
        ("--since 2026-03-02T02:00:00+02:00", "since=2026-03-02T02:00:00+02:00", r#""since": "2026-03-02""#, "12"),
        ("--since 1d", "since=1d", r#""since": "1d""#, "2"),
        ("--metadata team=y", "metadata.team=y", r#""metadata": {"team": ["y", "z"]}"#, "2"),
        ("--metadata n", "metadata=%7B%22n%22:null%7D", r#""metadata": {"n": null}"#, "01"),
        (
            "--metadata n=123456789012345678902",
            "metadata.n=123456789012345678902",
            r#""metadata": {"n": 123456789012345678902}"#,
            "1",
        ),
        ("--metadata o.k\"=true", "metadata.o.k%22=true", r#""metadata": {"o.k\"": true}"#, "1"),
        ("--agent-id bot", "agent_id=bot", r#""agent_id": "bot""#, "3"),
        ("--run-id r1", "run_id=r1", r#""run_id": "r1""#, "23"),
        ("--run-id r1 --tag t", "run_id=r1&tag=t&tag=t", r#""run_id": "r1", "tag": "t""#, "2"),
    ] {
        let search = format!(r#"{{"query": "tea", {keys}}}"#);
        let posted = super::server::message("POST", "/v1/search", super::server::USUAL, &search);
        for (list, key) in [
            (sandbox.ok(&format!("list --db brain.db {flags}")), "fact_text"),
            (sandbox.ok(&format!("search tea --db brain.db {flags}")), "content"),
            (sandbox.ok(&format!("search tea --url localhost:{} {flags}", server.port)), "content"),
            (server.get(&format!("/v1/memories?{query}")).ok()["memories"].take(), "fact_text"),
            (server.send(&posted).ok()["memories"].take(), "content"),
            (mcp.ok("search_memories", search.clone().into())["memories"].take(), "content"),
            (mcp.ok("list_memories", format!("{{{keys}}}").into())["memories"].take(), "fact_text"),
        ] {
            let mut found = each(&list, key);
            found.sort();
            assert_eq!(found.concat().replace("tea ", ""), expected, "{flags}");
        }
    }
    for filter in [json!({"metadata": {"n": {"gte": 1}}}), json!({"metadata": {"n": []}}), json!({"since": "lately"})] {
        server.post("/v1/search", with(json!({"query": "tea"}), filter)).refused(400, "usage");
    }
    let hit =
        |more| server.post("/v1/search", with(json!({"query": "tea", "tag": "t"}), more)).ok()["memories"][0].take();
    assert_eq!(hit(json!({"include": "tags"})), with(hit(json!({})), json!({"tags": ["t"]})));
    let detailed = sandbox.ok(&format!("search tea --tag t --details --url localhost:{}", server.port));
    assert_eq!(detailed[0]["metadata"]["run_id"], "r1");
}

#[test]
fn a_package_is_listed_and_searched_as_its_store_is_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(9));
    for target in ["folder --package", "v2", "one.tar.gz", "plain.jsonl"] {
        sandbox.ok(&format!("snapshot --db brain.db --file {target}"));
        let (name, before) = (target.split(' ').next().unwrap(), sandbox.files());
        for command in ["list --identifier topic/1", "search number"] {
            assert_eq!(
                sandbox.ok(&format!("{command} --file {name}")),
                sandbox.ok(&format!("{command} --db brain.db"))
            );
        }
        assert_eq!(sandbox.files(), before);
    }
    sandbox.edit("folder/memories.jsonl", "fact number 1", "fact number X");
    sandbox.refuses("list --db folder", "digest_mismatch");
}

#[test]
fn an_empty_list_prints_nothing_and_other_names_point_to_the_command() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(2));
    let empty = sandbox.run("list --db brain.db --namespace nobody");
    assert_eq!((empty.code, &*empty.stdout, &*empty.stderr), (Some(0), "", "No memories found.\n"));
    let cut = sandbox.run("list --db brain.db --limit 1");
    assert!(cut.stdout.lines().count() == 1 && cut.stderr.contains("--cursor"), "{cut:?}");
    for (typed, meant) in
        [("delete x", "hotmem forget"), ("rm x", "hotmem forget"), ("--json restore x", "hotmem hydrate")]
    {
        let run = sandbox.run(typed);
        assert!(run.code == Some(2) && run.stderr.contains(meant), "{run:?}");
    }
}
