//! A server over a damaged store, and a request that would make a backup worse.

use serde_json::json;

use super::server::Server;
use crate::support::{Sandbox, facts};

#[test]
fn no_request_replaces_a_better_backup() {
    let sandbox = Sandbox::new();
    sandbox.store("full.db", &facts(10));
    sandbox.ok("snapshot --db full.db --file backup");
    let server = Server::start(&sandbox, "--db brain.db");
    server.post("/v1/snapshot", json!({"path": "backup"})).refused(409, "worse_backup");
    for key in ["overwrite", "salvage"] {
        assert_eq!(server.post("/v1/snapshot", json!({"path": "backup", key: true})).status, 422);
    }
    assert_eq!(sandbox.ok("verify backup")["record_count"], 10);
}

#[test]
fn a_server_searches_past_a_damaged_index_and_an_add_rebuilds_it() {
    for index in ["sqlite_autoindex_memories_1", "memories_fts_data", "memories_fts_docsize"] {
        let sandbox = Sandbox::new();
        sandbox.store("brain.db", &facts(10));
        let place = format!("SELECT pgoffset FROM dbstat WHERE name = '{index}'");
        let start: usize = sandbox.column("brain.db", &place)[0].parse().unwrap();
        let mut bytes = std::fs::read(sandbox.path("brain.db")).unwrap();
        bytes[start..start + 512].fill(0);
        sandbox.write("brain.db", bytes);

        let server = Server::start(&sandbox, "--db brain.db");
        assert_eq!(server.search(json!({"query": "7"})), ["fact number 7 of the brain"], "{index}");
        server.add("new", "a walrus");
        assert_eq!(server.search(json!({"query": "walrus"})), ["a walrus"], "{index}");
        sandbox.assert_sound("brain.db");
    }
}
