//! A server beside other users and programs that lock, change or replace its store.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::json;

use super::server::{Server, each};
use crate::support::mcp::Mcp;
use crate::support::{Run, Sandbox, fact, facts};

fn eventually(is_done: impl Fn() -> bool) {
    assert!((0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        is_done()
    }));
}

fn texts(sandbox: &Sandbox, db: &str) -> Vec<String> {
    sandbox.column(db, "SELECT fact_text FROM memories WHERE id NOT LIKE 'id-%' ORDER BY rowid")
}

#[test]
fn a_server_that_cannot_write_in_the_folder_sees_every_later_change() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("ro")).unwrap();
    sandbox.store("ro/s.db", &[fact("a", "a", "secret zebra"), fact("b", "b", "plain zebra")]);
    sandbox.hand_over();
    let as_owner = |arguments: &str| {
        sandbox.set_mode("ro", 0o755);
        assert_eq!(Run::of(&mut sandbox.unprivileged(arguments)).code, Some(0));
        sandbox.set_mode("ro", 0o555);
    };
    sandbox.set_mode("ro", 0o555);
    let server = Server::of(sandbox.unprivileged("serve --port 0 --db ro/s.db --read-only"));
    let found = || server.search(json!({"query": "zebra"}));
    assert_eq!(found().len(), 2);
    as_owner("forget --db ro/s.db a");
    assert_eq!(found(), ["plain zebra"]);
    server.get("/v1/memory/a").refused(404, "not_found");
    for count in 2..5 {
        as_owner(&format!("add --db ro/s.db --identifier c{count} --fact zebra"));
        assert_eq!((found().len(), &server.get("/v1/health").ok()["memory_count"]), (count, &json!(count)));
    }
    sandbox.set_mode("ro", 0o755);
}

#[test]
fn a_store_that_is_moved_under_a_server_stays_whole() {
    let next_steps: [fn(&Sandbox, &Server); 4] = [
        |_, server| drop(server.add("a", "after")),
        |sandbox, _| drop(sandbox.ok("add --db s.db --identifier a --fact after")),
        |_, server| {
            assert_eq!(server.search(json!({"query": "brain"})).len(), 5);
            server.add("a", "after");
        },
        |sandbox, server| {
            server.terminate();
            sandbox.ok("add --db s.db --identifier a --fact after");
        },
    ];
    for next_step in next_steps {
        let sandbox = Sandbox::new();
        sandbox.store("restored.db", &facts(500));
        let servers = [0; 2].map(|_| Server::start(&sandbox, "--db s.db"));
        for (server, text) in servers.iter().zip(["one", "two"]) {
            server.add("a", text);
            assert_eq!(server.search(json!({"query": text})), [text]);
        }
        // The old store keeps a name, as if it had been moved aside.
        fs::hard_link(sandbox.path("s.db"), sandbox.path("old.db")).unwrap();
        fs::rename(sandbox.path("restored.db"), sandbox.path("s.db")).unwrap();
        next_step(&sandbox, &servers[0]);
        servers[1].add("a", "last");
        for server in servers {
            server.terminate();
            server.wait();
        }
        assert_eq!((sandbox.rows("s.db").len(), texts(&sandbox, "s.db")), (502, vec!["after".into(), "last".into()]));
        assert_eq!(texts(&sandbox, "old.db"), ["one", "two"]);
        ["s.db", "old.db"].iter().for_each(|db| sandbox.assert_sound(db));
    }
}

#[test]
fn a_store_that_is_copied_over_an_idle_one_is_served() {
    let sandbox = Sandbox::new();
    sandbox.store("restored.db", &facts(500));
    let server = Server::start(&sandbox, "--db s.db");
    server.add("a", "before");
    eventually(|| fs::metadata(sandbox.path("s.db-wal")).unwrap().len() == 0);
    // This waits for the checkpoint to end.
    server.post("/v1/memory/none/candidate", json!({})).refused(404, "not_found");
    fs::copy(sandbox.path("restored.db"), sandbox.path("s.db")).unwrap();
    server.add("a", "after");
    assert_eq!((sandbox.rows("s.db").len(), texts(&sandbox, "s.db")), (501, vec!["after".into()]));
    sandbox.assert_sound("s.db");
}

#[test]
fn a_server_starts_and_searches_under_another_programs_write_lock() {
    for mode in ["WAL", "DELETE"] {
        let sandbox = Sandbox::new();
        sandbox.write_lines("m/swap.jsonl", &[fact("s", "s", "swapped zebra")]);
        sandbox.store("m/hotmem.sqlite", &[fact("a", "a", "stored zebra")]);
        let other = Connection::open(sandbox.path("m/hotmem.sqlite")).unwrap();
        other.execute_batch(&format!("PRAGMA journal_mode = {mode}; BEGIN IMMEDIATE")).unwrap();
        let server = Server::start(&sandbox, "--mount m");
        assert_eq!(server.search(json!({"query": "zebra"})), ["stored zebra"]);
        drop(other);
        eventually(|| server.search(json!({"query": "zebra"})).len() == 2);
        server.add("b", "added zebra");
    }
}

/// A project whose record file says "walrus", and whose store still says "zebra".
fn edited_project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("init --consent yes");
    sandbox.ok("record add note zebra");
    let file = fs::read_dir(sandbox.path(".hotmem/records")).unwrap().next().unwrap().unwrap().path();
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("zebra", "walrus")).unwrap();
    sandbox
}

#[test]
fn a_read_only_server_writes_nothing_and_is_current() {
    for is_fresh_clone in [false, true] {
        let sandbox = edited_project();
        if is_fresh_clone {
            fs::remove_dir_all(sandbox.path(".hotmem/local")).unwrap();
        }
        let before = sandbox.files();
        let server = Server::start(&sandbox, "--read-only");
        assert_eq!(["zebra", "walrus"].map(|word| server.search(json!({"query": word})).len()), [0, 1]);
        let mut agent = Mcp::start(sandbox.command("mcp --read-only"));
        for (tool, arguments) in
            [("list_memories", json!({})), ("record_list", json!({})), ("ask", json!({"question": "walrus"}))]
        {
            assert!(agent.ok(tool, arguments).to_string().contains("walrus"), "{tool}");
        }
        assert_eq!(sandbox.files(), before);
    }
}

#[test]
fn a_project_is_searched_as_it_is_now_under_a_write_lock() {
    let sandbox = edited_project();
    let other = Connection::open(sandbox.path(".hotmem/local/hotmem.sqlite")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let found = Server::start(&sandbox, "").post("/v1/search", json!({"query": "walrus"})).ok();
    assert_eq!(each(&found["memories"], "content").len(), 1);
}

#[test]
fn a_mounts_store_is_private_whatever_seeds_it() {
    let sandbox = Sandbox::new();
    sandbox.write_lines("m/swap.jsonl", &facts(1));
    [("..", 0o755), ("m/swap.jsonl", 0o644)].into_iter().for_each(|(name, mode)| sandbox.set_mode(name, mode));
    let _server = Server::start(&sandbox, "--mount m");
    for name in ["m/hotmem.sqlite", "m/hotmem.sqlite-wal"] {
        assert_eq!(fs::metadata(sandbox.path(name)).unwrap().mode() & 0o077, 0);
    }
}

#[test]
fn no_route_takes_an_address_for_a_path() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db s.db");
    for path in ["s3://backups/b.tar", "s3:/backups/b.tar", "ann@example.invalid:b.tar"] {
        for route in ["/v1/snapshot", "/v1/hydrate"] {
            server.post(route, json!({"path": path})).refused(400, "unsupported_scheme");
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn an_add_is_acknowledged_only_after_its_sync() {
    let sandbox = Sandbox::new();
    let mut command = crate::support::shim::faulty(sandbox.command("serve --port 0 --db s.db"), "none", 0);
    command.env("FAULT_NO_SYNC", sandbox.path("broken"));
    let server = Server::of(command);
    server.add("a", "synced");
    sandbox.write("broken", "");
    assert_eq!(server.post("/v1/add", json!({"identifier": "a", "fact": "not synced"})).status, 500);
    fs::remove_file(sandbox.path("broken")).unwrap();
    server.add("a", "synced again");
    assert_eq!(texts(&sandbox, "s.db"), ["synced", "synced again"]);
}
