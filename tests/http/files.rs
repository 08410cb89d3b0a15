//! File references: added lazily, and read back with their checksum checked.

use std::fs;
use std::io::Read;

use serde_json::{Value, json};

use super::server::{Server, reference};
use crate::support::{Sandbox, sha256, with};

fn add(server: &Server, request: Value) -> String {
    server.post("/v1/add", request).ok()["memory_id"].as_str().unwrap().into()
}

#[test]
fn a_range_is_read_back_only_while_it_matches() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "say hello world");
    let server = Server::start(&sandbox, "--db brain.db");
    let more = json!({"byte_offset": 4, "source_checksum": sha256("hello"), "source_format": "t\r\nx: t", "summary": "A greeting"});
    let (checked, unchecked) =
        (add(&server, with(reference("notes.txt", 5), more)), add(&server, reference("notes.txt", 5)));

    let reply = server.bytes(&checked);
    assert_eq!((reply.text(), reply.header("x-hotmem-provenance")), ("hello", Some("verified")));
    assert_eq!((reply.header("x-hotmem-source-format"), reply.header("x")), (Some("tx:t"), None));
    assert_eq!(server.bytes(&unchecked).header("x-hotmem-provenance"), Some("unverified"));
    assert_eq!(server.get(&format!("/v1/memory/{unchecked}")).ok()["content_hash"], sha256("doc:notes.txt:0:5:"));
    assert_eq!(server.search(json!({"query": "greeting"})), ["A greeting"]);

    sandbox.write("notes.txt", "say HELLO world");
    let refusal = server.bytes(&checked).refused(409, "provenance_mismatch");
    let facts = ["reason", "expected", "actual"].map(|key| refusal[key].as_str().unwrap());
    assert_eq!(facts, ["checksum_mismatch", &sha256("hello"), &sha256("HELLO")]);
    let profile = |request| server.post(&format!("/v1/memory/{checked}/hydrate"), request).ok();
    assert_eq!(profile(json!({"profile": "full"}))["content"], Value::Null);
    let forced = profile(json!({"profile": "full", "verify": false}));
    assert_eq!((&forced["content"], &forced["verified"]), (&json!("SEVMTE8="), &json!(false)));

    sandbox.write("notes.txt", "say");
    assert_eq!(server.bytes(&checked).refused(409, "provenance_mismatch")["reason"], "truncated");
    fs::remove_file(sandbox.path("notes.txt")).unwrap();
    assert_eq!(server.bytes(&checked).refused(409, "provenance_mismatch")["reason"], "missing_file");
    assert_eq!(server.get("/v1/files").ok()["files"][0]["exists"], false);
    server.post("/v1/add", reference("notes.txt", 1)).refused(400, "backing_file_not_found");
    server.post("/v1/add", reference("s3://bucket/key", 1)).refused(400, "unsupported_scheme");
}

#[test]
fn d13_attached_bytes_are_readable_after_a_restore_elsewhere() {
    let (sandbox, bytes) = (Sandbox::new(), Vec::from_iter((0..700_000_u32).map(|n| (n % 251) as u8)));
    sandbox.write("here/data.bin", &bytes);
    let here = Server::start(&sandbox, "--mount here --allow-path .");
    let id = add(&here, with(reference("data.bin", 600_000), json!({"byte_offset": 9})));
    assert_eq!(here.post("/v1/snapshot", json!({"path": "backup", "copy_attachments": true})).ok()["attachments"], 1);
    drop(here);
    fs::remove_dir_all(sandbox.path("here")).unwrap();

    let there = Server::start(&sandbox, "--mount there --allow-path backup");
    there.post("/v1/hydrate", json!({"path": "backup"})).ok();
    fs::remove_dir_all(sandbox.path("backup")).unwrap();
    let (reply, wanted) = (there.bytes(&id), &bytes[9..600_009]);
    assert!(reply.body == wanted && reply.header("x-hotmem-provenance") == Some("verified"));
    assert_eq!(there.get("/v1/files").ok()["files"][0]["exists"], true);
    let read = || hotmem::memories::read_memory(sandbox.path("there/hotmem.sqlite"), &id, &[], &Default::default());
    let mut copy = Vec::new();
    read().unwrap().read_to_end(&mut copy).unwrap();
    assert!(copy == wanted);

    sandbox.write(&format!("there/hotmem.sqlite.attachments/{}", sha256(wanted)), &bytes[..600_000]);
    assert_eq!(there.bytes(&id).refused(409, "provenance_mismatch")["reason"], "checksum_mismatch");
    assert_eq!(read().unwrap_err().reason(), hotmem::Reason::FileChanged);
}

#[test]
fn each_profile_shows_its_share() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    let id = server.add("a", &"é".repeat(5000));
    let characters = |profile: &str| {
        let batch =
            server.post("/v1/memory/hydrate-batch", json!({"memory_ids": [id, "none"], "profile": profile})).ok();
        assert_eq!(batch["results"][1], json!({"memory_id": "none", "error": "not_found"}));
        batch["results"][0]["fact_text"].as_str().map(|text| text.chars().count())
    };
    assert_eq!(["compact", "agent", "audit", "full"].map(characters), [None, Some(4097), Some(5000), Some(5000)]);
    assert_eq!(server.bytes(&id).text(), "é".repeat(5000));
}
