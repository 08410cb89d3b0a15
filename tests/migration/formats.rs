//! The MCP graph, COGX, Letta, LangGraph, PAM and MIF.

use serde_json::{Value, json};

use super::{EXPIRY, cell, command, import, tar, texts};
use crate::support::{Sandbox, gzip, sha256, with};

pub const GRAPH: &str = r#"{"type":"entity","name":"Ann","entityType":"person","observations":["Likes tea","Likes tea"]}{"type":"entity","name":"Bo","entityType":"person","observations":["Likes tea"]}
{"name":"Oslo","entityType":"city","observations":[]}
{"type":"note"}
{"type":"relation","from":"Ann","to":"Nobody","relationType":"knows"}"#;

#[test]
fn an_mcp_graph() {
    let sandbox = Sandbox::new();
    sandbox.write("memory.jsonl", GRAPH);
    assert_eq!(import(&sandbox, "mcp-memory memory.jsonl"), "imported=4 skipped_dupes=1 not_imported=1");
    assert_eq!(texts(&sandbox, "t.db"), ["Ann knows Nobody", "Likes tea", "Likes tea", "Oslo (city)"]);

    sandbox.write("memory.jsonl", GRAPH.replace("[]}", "["));
    assert_eq!(sandbox.refuses(&command("mcp-memory memory.jsonl"), "malformed_record")["line"], 2);
    assert_eq!(import(&sandbox, "mcp-memory memory.jsonl --skip-invalid"), "skipped_dupes=4 invalid=1 not_imported=1");
}

#[test]
fn an_mcp_graph_may_be_saved_as_an_array() {
    let sandbox = Sandbox::new();
    let entity = json!({"type": "entity", "name": "Ann", "entityType": "cook", "observations": ["Likes tea"]});
    let relation = json!({"type": "relation", "from": "Ann", "to": "Bo", "relationType": "knows"});
    sandbox.write("memory.json", format!("{:#}", json!([entity, relation])));
    assert_eq!(import(&sandbox, "mcp-memory memory.json"), "imported=2");
    assert_eq!(texts(&sandbox, "t.db"), ["Ann knows Bo", "Likes tea"]);
}

#[test]
fn an_expiry_that_is_no_date_is_named() {
    let sandbox = Sandbox::new();
    let pam = json!({"id": "1", "content": "tea", "temporal": {"valid_until": "03/04/2030"}});
    sandbox.write_lines("pam.json", &[json!({"schema": "portable-ai-memory", "memories": [pam]})]);
    sandbox.write_lines("mem0.json", &[json!([{"id": "1", "memory": "rum", "expiration_date": "03/04/2030"}])]);
    for source in ["pam pam.json", "mem0 mem0.json"] {
        let report = sandbox.ok(&command(source));
        assert_eq!(super::reasons(&report), ["possible_slip"]);
        assert!(report["warnings"][0]["message"].as_str().unwrap().contains("03/04/2030"), "{report}");
    }
    assert_eq!(sandbox.column("t.db", "SELECT ttl_seconds FROM memories"), ["NULL"; 2]);
}

#[test]
fn a_pam_store_as_a_person_types_it() {
    let sandbox = Sandbox::new();
    let memories = json!([{"id": "1", "content": "tea", "status": "Active"},
        {"id": "2", "content": "private", "access": {"exportable": "False"}}]);
    sandbox.write_lines("p.json", &[json!({"schema": "portable-ai-memory", "memories": memories})]);
    assert_eq!(import(&sandbox, "pam p.json"), "imported=1 not_imported=1");
    assert_eq!(cell(&sandbox, "tea", "promotion_state"), "HOT");
}

#[test]
fn values_that_never_end_are_read_once() {
    let sandbox = Sandbox::new();
    sandbox.write("memory.jsonl", format!("{GRAPH}\n{}", "{\"a\":[\n".repeat(100_000)));
    let report = sandbox.ok(&command("mcp-memory memory.jsonl --skip-invalid"));
    assert!(report["imported"] == 4 && report["invalid"].as_u64() < Some(20), "{report}");
}

#[test]
fn an_empty_observation_is_counted() {
    let sandbox = Sandbox::new();
    sandbox.write("memory.jsonl", r#"{"type":"entity","name":"Ann","entityType":"cook","observations":[""]}"#);
    assert_eq!(import(&sandbox, "mcp-memory memory.jsonl"), "imported=1 not_imported=1");
}

#[test]
fn a_graph_may_repeat_an_entity_and_give_its_observations_a_time() {
    let sandbox = Sandbox::new();
    let entity = |version: u8, observations: Value| json!({"name": "mailer", "entityType": "job", "version": version, "observations": observations});
    let later = json!({"content": "Retries twice", "createdAt": "2025-05-01T09:00:00Z", "confidence": 0.5});
    sandbox
        .write_lines("g.jsonl", &[entity(1, json!(["Sends mail"])), entity(2, json!([{"text": "Sends mail"}, later]))]);
    assert_eq!(import(&sandbox, "mcp-memory g.jsonl"), "imported=2 skipped_dupes=1");
    let details = "created_at || (provenance_json ->> '$.origin.observation.confidence')";
    assert_eq!(cell(&sandbox, "Retries twice", details), "2025-05-01T09:00:00Z0.5");
    sandbox.write_lines("g.jsonl", &[entity(1, json!([{"note": "Where is the text?"}]))]);
    sandbox.refuses(&command("mcp-memory g.jsonl"), "invalid_record");
}

#[test]
fn a_graph_that_is_too_long_to_take_whole_is_streamed() {
    let sandbox = Sandbox::new();
    let entity = |name: &str| json!({"name": name, "entityType": "job", "observations": [name]}).to_string();
    let relation = json!({"from": "a", "to": "b", "relationType": "calls"});
    let (a, b, padding) = (entity("a"), entity("b"), " ".repeat(10 << 20));
    sandbox.write("g.json", format!(r#"{{"entities": [{a},{padding}{b}], "relations": [{relation}]}}"#));
    import(&sandbox, "mcp-memory g.json");
    assert_eq!(texts(&sandbox, "t.db"), ["a", "a calls b", "b"]);
}

fn sealed(record: &Value, covered: &str) -> String {
    let line =
        with(record.clone(), json!({"external_system": "x", "content_hash": format!("sha256:{}", sha256(covered))}))
            .to_string();
    format!("{},\"checksum\":\"sha256:{}\"}}\n", &line[..line.len() - 1], sha256(&line))
}

fn cogx(sandbox: &Sandbox) {
    let memory =
        json!({"external_id": "1", "content": "tea", "scope": {"user_id": "ann"}, "metadata": {"checksum": "own"}});
    sandbox.write("c/memories.jsonl", sealed(&memory, "tea"));
    sandbox.write(
        "c/entities.jsonl",
        sealed(&json!({"external_id": "1", "name": "Ann", "description": "A cook"}), "Ann: A cook"),
    );
    let fact = json!({"external_id": "f", "subject_ref": "1", "predicate": "lives_in", "object_ref": "Oslo",
        "created_at": "2020-01-01T00:00:00", "invalid_at": "2021-01-01T00:00:00"});
    sandbox.write_lines("c/facts.jsonl", &[fact]);
    sandbox.write("c/permissions.json", b"\xff password");
    sandbox.write("c/manifest.json", r#"{"cogx_version": "0.2", "counts": {"memory": 1, "entity": 1, "fact": 1}}"#);
}

#[test]
fn a_cogx_file_that_was_saved_as_an_indented_array_is_still_checked() {
    let sandbox = Sandbox::new();
    cogx(&sandbox);
    let indented = sandbox.read("c/memories.jsonl").replace("\":", "\": ").replace(",\"", ",\n  \"");
    sandbox.write("c/memories.jsonl", format!("[\n{indented}]"));
    assert_eq!(import(&sandbox, "cogx c"), "imported=3 not_imported=1");
    std::fs::rename(sandbox.path("c/memories.jsonl"), sandbox.path("c/memories.json")).unwrap();
    assert_eq!(import(&sandbox, "cogx c"), "skipped_dupes=3 not_imported=1");
    sandbox.edit("c/memories.json", "ann", "eve");
    sandbox.refuses(&command("cogx c"), "invalid_record");
}

#[test]
fn a_cogx_archive() {
    let sandbox = Sandbox::new();
    cogx(&sandbox);
    assert_eq!(import(&sandbox, "cogx c"), "imported=3 not_imported=1");
    assert_eq!(cell(&sandbox, "tea", "namespace || metadata_json"), r#"ann{"checksum": "own"}"#);
    assert_eq!(cell(&sandbox, "Ann lives_in Oslo", EXPIRY), "2021-01-01 00:00:00");

    let names = ["manifest.json", "memories.jsonl", "entities.jsonl", "facts.jsonl"];
    let contents = names.map(|name| sandbox.read(&format!("c/{name}")));
    let archive = gzip(tar(&Vec::from_iter(names.into_iter().zip(contents.iter().map(String::as_bytes)))));
    sandbox.write("c.cogx.tar.gz", &archive);
    assert_eq!(import(&sandbox, "cogx c.cogx.tar.gz"), "skipped_dupes=3");
    sandbox.write("c.cogx.tar.gz", &archive[..archive.len() - 4]);
    sandbox.refuses(&command("cogx c.cogx.tar.gz"), "damaged_source");
}

#[test]
fn a_damaged_cogx_archive_is_refused() {
    let sandbox = Sandbox::new();
    for (file, from, to, reason) in [
        ("memories.jsonl", "ann", "eve", "invalid_record"),
        ("manifest.json", "\"fact\": 1", "\"fact\": 2", "damaged_source"),
        ("manifest.json", "0.2", "1.0", "unsupported_schema"),
    ] {
        cogx(&sandbox);
        sandbox.edit(&format!("c/{file}"), from, to);
        sandbox.refuses(&command("cogx c"), reason);
    }
    cogx(&sandbox);
    sandbox.write("c/memories.jsonl", sealed(&json!({"external_id": "1", "content": "tea"}), "rum"));
    assert!(
        sandbox.refuses(&command("cogx c"), "invalid_record")["message"].as_str().unwrap().contains("content_hash")
    );
    std::fs::remove_file(sandbox.path("c/manifest.json")).unwrap();
    sandbox.refuses(&command("cogx c"), "damaged_source");
}

#[test]
fn a_chunk_that_cognee_wrote_twice_is_one_memory() {
    let sandbox = Sandbox::new();
    let write = |hash: String| {
        let document =
            json!({"external_system": "cognee", "external_id": "c1", "content": "tea", "content_hash": hash});
        sandbox.write_lines("c/documents.jsonl", &[document]);
    };
    let chunk = json!({"id": "c1", "name": "", "type": "DocumentChunk", "text": "tea", "document_name": "menu"});
    let kind = json!({"id": "t1", "type": "EntityType", "name": "drink", "created_at": 1_700_000_000_000_u64});
    let old = json!({"id": "s1", "type": "TextSummary", "text": "old", "superseded_by": "s2"});
    sandbox.write_lines("c/nodes.jsonl", &[chunk, kind, old]);
    sandbox.write_lines(
        "c/facts.jsonl",
        &[json!({"external_id": "f", "subject_ref": "Tea", "predicate": "is_a", "object_ref": "t1"})],
    );
    sandbox.write("c/manifest.json", r#"{"cogx_version": "0.2", "counts": {"document": 1, "fact": 1, "raw_node": 3}}"#);
    write(sha256("rum"));
    sandbox.refuses(&command("cogx c"), "invalid_record");
    write(sha256("tea"));
    assert_eq!(import(&sandbox, "cogx c"), "imported=4 skipped_dupes=1");
    assert_eq!(texts(&sandbox, "t.db"), ["Tea is_a drink", "drink", "old", "tea"]);
    assert_eq!(cell(&sandbox, "tea", "provenance_json ->> '$.origin.node.document_name'"), "menu");
    assert_eq!(cell(&sandbox, "drink", "created_at"), "2023-11-14T22:13:20Z");
    assert_eq!(cell(&sandbox, "old", "promotion_state"), "ARCHIVED");
}

#[test]
fn a_tar_bomb_is_refused_unread() {
    let sandbox = Sandbox::new();
    let mut header = tar::Header::new_gnu();
    header.set_path("memories.jsonl").unwrap();
    header.set_size(1 << 33);
    header.set_cksum();
    sandbox.write("bomb.tar.gz", gzip([header.as_bytes().as_slice(), &[0; 4096]].concat()));
    sandbox.refuses(&command("cogx bomb.tar.gz"), "limit_exceeded");
}

#[test]
fn an_agent_file_gives_its_blocks_and_no_secret() {
    let sandbox = Sandbox::new();
    let agent =
        |name: &str, ids: &[&str]| json!({"id": name, "name": name, "block_ids": ids, "secrets": {"KEY": "hunter2"}});
    let block = |id: &str, value: &str| json!({"id": id, "label": "human", "value": value});
    let file = json!({
        "agents": [agent("a", &["block-0", "block-2"]), agent("b", &["block-1"])],
        "blocks": [block("block-0", "of a"), block("block-1", "of b"), block("block-2", "")],
    });
    sandbox.write_lines("new.af", &[json!(file.to_string())]);
    sandbox.write_lines(
        "old.af",
        &[json!({"name": "c", "core_memory": [{"label": "human", "value": "of c"}], "secrets": "hunter2"})],
    );
    assert_eq!(
        [import(&sandbox, "letta new.af"), import(&sandbox, "letta old.af")],
        ["imported=2 not_imported=1", "imported=1"]
    );
    assert_eq!(["of a", "of b", "of c"].map(|text| cell(&sandbox, text, "namespace")), ["a", "b", "c"]);
    sandbox.ok("snapshot --db t.db --file all.jsonl");
    assert!(!sandbox.read("all.jsonl").contains("hunter2"));
}

#[test]
fn blocks_with_one_label_are_numbered() {
    let sandbox = Sandbox::new();
    let blocks = [("h", "x"), ("h#2", "y"), ("h", "z"), ("h", "w")]
        .map(|(label, value)| json!({"label": label, "value": value}));
    sandbox.write_lines("a.af", &[json!({"agents": [], "blocks": blocks})]);
    import(&sandbox, "letta a.af");
    let names = ["x", "y", "z", "w"].map(|text| cell(&sandbox, text, "identifier"));
    assert_eq!(names, ["letta/h", "letta/h#2", "letta/h#2#2", "letta/h#3"]);
}

#[test]
fn a_langgraph_store() {
    let sandbox = Sandbox::new();
    sandbox.sql(
        "store.db",
        r#"CREATE TABLE store (prefix, key, value, created_at, updated_at, expires_at);
           INSERT INTO store VALUES ('users.ann', 'k', CAST('{"content":{"content":"tea"}}' AS BLOB), '2024-01-02 03:04:05', NULL, '2999-01-01 00:00:00.5+00:00'),
             ('users.bo', 'k', '{"n": 99999999999999999999}', NULL, NULL, NULL)"#,
    );
    assert_eq!(import(&sandbox, "langgraph store.db"), "imported=2");
    assert_eq!(
        cell(&sandbox, "tea", &format!("concat_ws('|', namespace, created_at, {EXPIRY})")),
        "users.ann|2024-01-02T03:04:05Z|2999-01-01 00:00:00"
    );
    assert_eq!(cell(&sandbox, r#"{"n":99999999999999999999}"#, "metadata_json"), r#"{"n": 99999999999999999999}"#);

    let whole = std::fs::read(sandbox.path("store.db")).unwrap();
    sandbox.write("store.db", &whole[..whole.len() - 1]);
    sandbox.refuses(&command("langgraph store.db"), "damaged_source");
}

#[test]
fn a_pam_store_is_checked_and_its_states_are_honoured() {
    let sandbox = Sandbox::new();
    let hash = format!("sha256:{}", sha256("caf\u{e9} au lait"));
    let write = |status: &str, integrity: &str| {
        let first = format!(
            r#"{{"id": "b", "status": "{status}", "content": " Cafe\u0301  au\nlait", "content_hash": "{hash}", "n": [1.0, 1E21, 0.00000010]}}"#
        );
        let second = r#"{"id": "a", "content": "private", "access": {"exportable": false}}"#;
        sandbox.write("p.json", format!(r#"{{"schema": "portable-ai-memory", "owner": {{"id": "ann"}}, "memories": [{first}, {second}]{integrity}}}"#));
    };
    let canonical = format!(
        r#"[{{"access":{{"exportable":false}},"content":"private","id":"a"}},{{"content":" Cafe{}  au\nlait","content_hash":"{hash}","id":"b","n":[1,1e+21,1e-7],"status":"active"}}]"#,
        '\u{301}'
    );
    let integrity = format!(r#", "integrity": {{"total_memories": 2, "checksum": "sha256:{}"}}"#, sha256(canonical));
    let state = || sandbox.column("t.db", "SELECT namespace || promotion_state FROM memories");
    write("active", &integrity);
    assert_eq!((import(&sandbox, "pam p.json"), state()), ("imported=1 not_imported=1".into(), vec!["annHOT".into()]));
    write("retracted", &integrity);
    sandbox.refuses(&command("pam p.json"), "damaged_source");
    write("retracted", "");
    assert_eq!(
        (import(&sandbox, "pam p.json"), state()),
        ("imported=1 updated=1 not_imported=1".into(), vec!["annARCHIVED".into()])
    );
    sandbox.edit("p.json", "lait", "rhum");
    sandbox.refuses(&command("pam p.json"), "invalid_record");
}

#[test]
fn a_mif_document_keeps_unknown_fields() {
    let sandbox = Sandbox::new();
    let memory = json!({"id": "1", "content": "tea", "tags": ["t"], "system": "theirs", "mood": {"calm": true}});
    sandbox.write_lines(
        "m.json",
        &[json!({"mif_version": "2.0", "export_meta": {"user_id": "ann"}, "memories": [memory]})],
    );
    assert_eq!(import(&sandbox, "mif m.json"), "imported=1");
    let origin: Value = serde_json::from_str(&cell(&sandbox, "tea", "provenance_json -> '$.origin'")).unwrap();
    assert_eq!(
        origin,
        json!({"system": "mif", "id": "1", "user_id": "ann", "source_system": "theirs", "mood": {"calm": true}})
    );

    sandbox.write_lines(
        "m.json",
        &[json!({"mif_version": "2.0", "memories": [memory, with(memory.clone(), json!({"content": "rum"}))]})],
    );
    sandbox.refuses(&command("mif m.json"), "duplicate_id");
}
