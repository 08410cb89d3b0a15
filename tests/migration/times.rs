//! Times that are not in ISO 8601.

use serde_json::{Value, json};

use super::{EXPIRY, cell, import};
use crate::support::Sandbox;

const BORN: &str = "2023-11-14T22:13:20Z";

#[test]
fn every_unit_of_unix_time_is_read_and_no_other_number() {
    let sandbox = Sandbox::new();
    let times = [
        (json!(1_700_000_000), BORN),
        (json!("1700000000"), BORN),
        (json!(1_700_000_000.25), "2023-11-14T22:13:20.25Z"),
        (json!(1_700_000_000_000_u64), BORN),
        (json!(1_700_000_000_000_000_u64), BORN),
        (json!(1_700_000_000_000_000_000_u64), BORN),
        (json!("Tue, 14 Nov 2023 22:13:20 GMT"), BORN),
        (json!(20_231_114), "2023-11-14T00:00:00Z"),
    ];
    let item = |time: &Value| json!({"id": time.to_string(), "memory": time.to_string(), "createdAt": time});
    let unread = [json!(0), json!(3600), json!(20_231_114_221_320_u64), json!("NaN")];
    sandbox.write_lines("all.json", &[times.iter().map(|(time, _)| time).chain(&unread).map(item).collect()]);
    import(&sandbox, "mem0 all.json");
    for (time, meant) in times {
        assert_eq!(cell(&sandbox, &time.to_string(), "created_at"), meant, "{time}");
    }
    for time in unread.map(|time| time.to_string()) {
        assert_eq!(cell(&sandbox, &time, "provenance_json ->> '$.origin.created_at'"), time.trim_matches('"'));
    }
}

#[test]
fn every_importer_reads_unix_time() {
    let sandbox = Sandbox::new();
    let (born, end) = (1_700_000_000, 4_102_444_800_u64);
    let pam = json!({"id": "1", "content": "pam", "temporal": {"created_at": born, "valid_until": end}});
    sandbox.write_lines("pam", &[json!({"schema": "portable-ai-memory", "memories": [pam]})]);
    sandbox.write_lines(
        "mif",
        &[json!({"mif_version": "2.0", "memories": [{"id": "1", "content": "mif", "created_at": born}]})],
    );
    sandbox.write_lines(
        "letta",
        &[json!({"agents": [], "blocks": [{"label": "a", "value": "letta", "created_at": born}]})],
    );
    sandbox.write("cogx/manifest.json", r#"{"cogx_version": "0.2"}"#);
    let memory = json!({"external_id": "1", "content": "cogx", "created_at": born, "valid_to": end * 1000});
    sandbox.write_lines("cogx/memories.jsonl", &[memory]);
    sandbox.write("markdown/a.md", format!("---\ncreated: {born}\n---\nmarkdown"));
    sandbox.sql(
        "langgraph",
        &format!(
            r#"CREATE TABLE store (prefix, key, value, created_at, updated_at, expires_at);
               INSERT INTO store VALUES ('a', 'k', '{{"text": "langgraph"}}', {born}, NULL, {end}.0)"#
        ),
    );
    sandbox.sql(
        "mem0",
        &format!(
            "CREATE TABLE history (id, memory_id, old_memory, new_memory, event, created_at, updated_at, is_deleted);
             INSERT INTO history VALUES ('1', 'm', NULL, 'mem0', 'ADD', {born}, NULL, 0)"
        ),
    );
    for system in ["pam", "mif", "letta", "cogx", "markdown", "langgraph", "mem0"] {
        import(&sandbox, &format!("{system} {system}"));
        assert_eq!(cell(&sandbox, system, "created_at"), BORN, "{system}");
    }
    assert_eq!(["pam", "cogx", "langgraph"].map(|text| cell(&sandbox, text, EXPIRY)), ["2100-01-01 00:00:00"; 3]);
}
