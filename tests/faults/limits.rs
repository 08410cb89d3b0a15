//! Input past a limit is refused under a memory cap, and nothing that we write is past one.

use hotmem::limits;
use serde_json::json;

use crate::support::{BINARY, Run, Sandbox, fact, facts, gzip, with};

#[track_caller]
fn assert_past_limit(sandbox: &Sandbox, source: &str) {
    assert_refused_under_cap(sandbox, source, "limit_exceeded");
}

#[track_caller]
fn assert_refused_under_cap(sandbox: &Sandbox, source: &str, reason: &str) {
    let script = format!("ulimit -v 524288; exec {BINARY} --json hydrate --db new.db --file {source}");
    let run = Run::of(sandbox.program("/bin/sh").args(["-c", &script]));
    assert_eq!((run.code, &run.json()["error"]["reason"]), (Some(1), &json!(reason)), "{run:?}");
    assert!(!sandbox.path("new.db").exists());
}

/// A file of zeros that takes no room.
fn sparse(sandbox: &Sandbox, name: &str, size: u64) {
    std::fs::File::create(sandbox.path(name)).unwrap().set_len(size).unwrap();
}

#[test]
fn an_endless_line() {
    let sandbox = Sandbox::new();
    sparse(&sandbox, "line.jsonl", 8 << 30);
    assert_past_limit(&sandbox, "line.jsonl");
}

#[test]
fn deep_nesting() {
    let sandbox = Sandbox::new();
    let nested = |depth: usize| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    let line = |key: &str, depth| format!(r#"{{"identifier": "a", "fact_text": "b", "{key}": {}}}"#, nested(depth));
    for (key, depth) in [("metadata", limits::NESTING + 1), ("provenance", 500_000), ("unknown", limits::NESTING - 1)] {
        sandbox.write("deep.jsonl", line(key, depth));
        assert_past_limit(&sandbox, "deep.jsonl");
    }
    sandbox.write("deep.jsonl", line("metadata", limits::NESTING));
    sandbox.ok("hydrate --file deep.jsonl --db brain.db");
    sandbox.ok("snapshot --db brain.db --file package --package");
    sandbox.ok("verify package --strict");
    sandbox.edit("package/manifest.json", "\"source\":", &format!("\"deep\": {}, \"source\":", nested(500_000)));
    assert_past_limit(&sandbox, "package");
}

#[test]
fn a_huge_manifest() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("package")).unwrap();
    sparse(&sandbox, "package/manifest.json", limits::MANIFEST_BYTES as u64 + 1);
    assert_past_limit(&sandbox, "package");
}

#[test]
fn a_manifest_with_very_many_entries() {
    let sandbox = Sandbox::new();
    let write = |files: usize, references: usize| {
        let files = Vec::from_iter((0..files).map(|name| format!(r#""{name}":{{"size":0,"sha256":""}}"#))).join(",");
        let references = vec![r#"{"memory_id":"a","source_uri":"a"}"#; references].join(",");
        let keys = format!(r#""files":{{{files}}},"file_references":[{references}]"#);
        sandbox.write("package/manifest.json", format!(r#"{{"format":"hotmem-snapshot-v2","memory_count":0,{keys}}}"#));
    };
    for (files, references) in [(limits::LISTED_FILES + 1, 0), (0, limits::FILE_REFERENCES + 1)] {
        write(files, references);
        assert_past_limit(&sandbox, "package");
    }
    write(limits::LISTED_FILES, limits::FILE_REFERENCES);
    assert_refused_under_cap(&sandbox, "package", "missing_payload");
}

#[test]
fn a_gzip_bomb() {
    let sandbox = Sandbox::new();
    let mut line = fact("1", "a", &"x".repeat(1 << 20)).to_string();
    line.insert(0, '!');
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    std::io::Write::write_all(&mut encoder, format!("{line}\n").as_bytes()).unwrap();
    sandbox.write("bomb.jsonl.gz", encoder.finish().unwrap().repeat(4096));
    assert_past_limit(&sandbox, "bomb.jsonl.gz");
    sandbox.write("fine.jsonl.gz", gzip(facts(1)[0].to_string()));
    sandbox.ok("verify fine.jsonl.gz");
}

#[test]
fn our_own_gzip_never_expands_past_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[with(fact("1", "a", "b"), json!({"source": "x".repeat(3 << 20)}))]);
    sandbox.ok("snapshot --db brain.db --file packed --gz");
    sandbox.ok("verify packed --strict");
    let packed = std::fs::read(sandbox.path("packed/memories.jsonl.gz")).unwrap();
    assert!(crate::support::gunzip(&packed).unwrap().len() as u64 <= limits::EXPANSION_RATIO * packed.len() as u64);
}

#[test]
fn a_row_too_long_for_a_line_fails_the_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(2));
    sandbox.sql(
        "brain.db",
        &format!("UPDATE memories SET embedding = zeroblob({}) WHERE rowid = 2", limits::LINE_BYTES / 4 * 3),
    );
    let run = sandbox.run("--json snapshot --db brain.db --file package --package");
    let error = &run.json()["error"];
    assert_eq!((&error["reason"], &error["id"]), (&json!("limit_exceeded"), &json!("id-000001")));
    assert!(!sandbox.path("package").exists());
    assert_eq!(sandbox.ok("snapshot --db brain.db --file package --package --skip-invalid")["exported"], 1);
}
