//! Summary lines, `add`, `list`, `inspect` and the example.

use serde_json::{Value, json};

use super::backed_up;
use crate::support::{Sandbox, fact, with};

#[test]
fn summary_lines_have_the_keys_of_the_reference() {
    let sandbox = backed_up(2);
    let id = sandbox.read_json("package/manifest.json")["logical_id"].as_str().unwrap().to_owned();
    let counts = "loaded=2, skipped_dupes=0, invalid=0, embedding_reused=2, embedding_rebuilt=0, embedding_missing=0, \
        embedding_failed=0, annotations_merged=0, annotation_conflicts=0";
    for (command, line) in [
        ("snapshot --db brain.db", "snapshot: exported=2, path=swap.jsonl".to_owned()),
        ("hydrate --db new.db", format!("hydrate: {counts}")),
        (
            "verify packed",
            format!("verify: format=package, valid=True, record_count=2, logical_id={id}, payload=memories.jsonl.gz"),
        ),
        (
            "verify v2",
            format!("verify: format=v2, valid=True, record_count=2, snapshot_id={id}, payload=memories.jsonl"),
        ),
        ("--version", format!("hotmem, version {}", hotmem::VERSION)),
    ] {
        let run = sandbox.run(command);
        assert_eq!((run.code, run.stdout, run.stderr), (Some(0), line + "\n", String::new()));
    }
    assert_eq!(sandbox.run("search zebra --db brain.db").stdout, "No memories found.\n");
    sandbox.write("package/memories.jsonl", "");
    let run = sandbox.run("verify package");
    assert_eq!((run.code, run.stdout.as_str()), (Some(1), "verify: valid=False, reason=size_mismatch\n"));
    assert!(run.stderr.starts_with("Error: package") && run.stderr.lines().count() == 2, "{run:?}");
}

#[test]
fn bad_usage_exits_2_and_is_json_on_request() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run("snapshot").code, Some(2));
    for arguments in [
        "hydrate --db x --on-conflict maybe",
        "add --db x --identifier a --fact b --importance 2",
        "add --db x --identifier a --fact b --metadata [1]",
    ] {
        let run = sandbox.run(&format!("{arguments} --json"));
        assert_eq!((run.code, &run.json()["error"]["reason"]), (Some(2), &json!("usage")));
    }
    assert!(!sandbox.path("x").exists());
}

#[test]
fn adding_a_known_fact_keeps_its_row() {
    let sandbox = Sandbox::new();
    let first = sandbox.ok(r#"add --db brain.db --identifier a --fact b --importance 0.9 --tag t --metadata {"n":123456789012345678901234567890}"#);
    assert_eq!(first["content_hash"], "6783a31eabf68ccc0660f935c0826282bdd2241f3a80a9f2d10d59aea9ebb5d8");
    sandbox.ok("add --db brain.db --identifier a other");
    let second = sandbox.ok("add --db brain.db --identifier a b");
    assert_eq!((&second["memory_id"], &second["created"]), (&first["memory_id"], &json!(false)));
    let listed = sandbox.run("list --db brain.db --json").stdout;
    assert!(listed.contains("123456789012345678901234567890") && listed.contains("0.9"), "{listed}");
}

fn ids(found: &Value, key: &str) -> Vec<String> {
    found.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap().to_owned()).collect()
}

fn small_brain() -> Sandbox {
    let sandbox = Sandbox::new();
    let records = [
        with(
            fact("refund", "billing", "Refunds take five days"),
            json!({"namespace": "support", "created_at": "2026-03-01T00:00:00Z"}),
        ),
        with(
            fact("deploy", "eng", "Deploys take an hour"),
            json!({"created_at": "2026-03-01T04:00:00+05:30", "ttl_seconds": 9_999_999_999_i64}),
        ),
        with(
            fact("expired", "billing", "Refunds take a week"),
            json!({"ttl_seconds": 60, "created_at": "2020-01-01 00:00:00+0200"}),
        ),
        with(fact("archived", "billing", "Refunds take a month"), json!({"promotion_state": "ARCHIVED"})),
    ];
    sandbox.store("brain.db", &records);
    sandbox
}

#[test]
fn list_is_newest_first_and_filters() {
    let sandbox = small_brain();
    assert_eq!(ids(&sandbox.ok("list --db brain.db"), "id"), ["refund", "deploy", "archived", "expired"]);
    assert_eq!(ids(&sandbox.ok("list --db brain.db --identifier billing --namespace= --limit 1"), "id"), ["archived"]);
}

#[test]
fn inspect_describes_any_source_alike() {
    let sandbox = small_brain();
    sandbox.ok("snapshot --db brain.db --file backup --gz");
    sandbox.ok("snapshot --db brain.db --file loose.jsonl");
    for (path, format) in [("brain.db", "store"), ("backup", "package"), ("loose.jsonl", "jsonl")] {
        let report = sandbox.ok(&format!("inspect {path}"));
        let wanted = json!({"format": format, "record_count": 4, "archived_count": 1, "expired_count": 1,
            "namespaces": {"": 3, "support": 1}, "oldest": "2020-01-01 00:00:00+0200", "newest": "2026-03-01T00:00:00Z",
            "embedding_spaces": [{"model": "hotmem-hash-v1", "dim": 64, "count": 4}]});
        assert_eq!(with(report.clone(), wanted), report);
    }
}

#[test]
fn stored_text_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    let hostile = "word \u{1b}]0;title\u{7}\u{9b}2J\r\n2. forged \u{202e}";
    sandbox.store("brain.db", &[with(fact(hostile, hostile, hostile), json!({"namespace": hostile}))]);
    sandbox.write_lines("conflict.jsonl", &[fact(hostile, "a", "b")]);
    for (command, lines) in [
        ("list --db brain.db", 1),
        ("search word --db brain.db", 1),
        ("inspect brain.db", 7),
        ("hydrate --file conflict.jsonl --db brain.db", 2),
    ] {
        let run = sandbox.run(command);
        let printed = run.stdout + &run.stderr;
        assert!(
            !printed.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r', '\u{202e}']) && printed.lines().count() == lines,
            "{printed:?}"
        );
    }
}

#[cfg(unix)]
#[test]
fn the_example_runs() {
    use crate::support::{BINARY, Run};

    let sandbox = Sandbox::new();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/company-brain-restore/restore.sh");
    let run = Run::of(sandbox.program(script).env("HOTMEM", BINARY).env("PATH", std::env::var_os("PATH").unwrap()));
    assert!(run.code == Some(0) && run.stdout.ends_with("byte for byte as it was.\n"), "{run:?}");
}
