//! Exports, and the way back in.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::formats::GRAPH;
use super::{EXPIRY, cell, import, reasons, texts};
use crate::support::{Sandbox, fact, facts, with};

const FORMATS: [&str; 4] = ["markdown", "okf", "mem0", "mcp-memory"];

#[track_caller]
fn assert_round_trips(records: &[Value]) {
    let sandbox = Sandbox::new();
    sandbox.store("s.db", records);
    for format in FORMATS {
        let before = sandbox.files();
        sandbox.ok(&format!("export --to {format} --db s.db --out {format}"));
        let inside = std::path::Path::new("work").join(format);
        assert!(sandbox.files().keys().all(|path| before.contains_key(path) || path.starts_with(&inside)));
        sandbox.ok(&format!("import --from {format} --db {format} --target {format}.db"));
        assert_eq!(texts(&sandbox, &format!("{format}.db")), texts(&sandbox, "s.db"), "{format}");
    }
}

#[test]
fn any_name_stays_inside_and_any_text_comes_back() {
    let long = "é".repeat(500);
    let names = [
        "../../up",
        "/etc/x",
        "..",
        "",
        "C:\\x",
        "MEMORY",
        "memory",
        "index",
        "a/log",
        "CLAUDE",
        "USER",
        "con",
        "a",
        "A",
        "a.md/b",
        "a-2",
        ".hidden/x",
        "._x",
        "node_modules/x",
        "x\ny](z",
        &long,
        &"d/".repeat(3000),
    ];
    let words = [
        "plain",
        "\n\n  spaced \n\n",
        "a\r\nb\rc\u{2028}d\u{85}",
        "---\ntype: x\n---\nbody",
        "a\n§\nb",
        " ",
        "\u{feff}\0\u{7f}😀",
    ];
    let pairs = names.iter().flat_map(|name| words.map(|text| (name, text)));
    assert_round_trips(&Vec::from_iter(pairs.enumerate().map(|(n, (name, text))| fact(&format!("id{n}"), name, text))));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: prop::test_runner::RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn random_memories_come_back(memories in prop::collection::vec(("[a-cA./ ]{0,6}", "(?s)(.|[-\r\n #:\"§]){1,12}", "(?s).{0,6}"), 1..40)) {
        let record = |(n, (name, text, more)): (usize, &(String, String, String))| {
            with(fact(&format!("id{n}"), name, text), json!({"namespace": format!("n{n}"), "fact_summary": more, "tags": [more], "metadata": {more: more}}))
        };
        assert_round_trips(&Vec::from_iter(memories.iter().enumerate().map(record)));
    }
}

#[test]
fn what_a_format_cannot_hold_is_listed_and_nothing_retired_passes_for_current() {
    let sandbox = Sandbox::new();
    let rich = json!({"namespace": "ann", "importance": 0.9, "tags": ["t"], "metadata": {"k": 1}, "ttl_seconds": 86400 * 36500_i64});
    let records = [
        with(fact("1", "a", "word rich"), rich),
        with(fact("2", "b", "word expired"), json!({"ttl_seconds": 60})),
        with(fact("3", "c", "word archived"), json!({"promotion_state": "ARCHIVED"})),
    ];
    sandbox.store("s.db", &records);
    let report = sandbox.ok("export --to mcp-memory --db s.db --out graph");
    assert_eq!((&report["exported"], &report["not_exported"]), (&json!(1), &json!(2)));
    assert_eq!(
        report["lost_fields"],
        json!({"created_at": 1, "importance": 1, "metadata": 1, "source": 1, "tags": 1, "ttl_seconds": 1})
    );
    for format in ["markdown", "mem0"] {
        let run = sandbox.run(&format!("export --to {format} --db s.db --out {format}"));
        assert!(run.stderr.contains("no place for importance"), "{run:?}");
        let _ = std::fs::remove_file(sandbox.path("t.db"));
        assert_eq!(import(&sandbox, &format!("{format} {format}")).split(' ').next(), Some("imported=3"));
        assert_eq!(sandbox.ok("search word --db t.db").as_array().unwrap().len(), 1);
        let fields = format!("concat_ws('|', namespace, tags, metadata_json, created_at, {EXPIRY})");
        assert_eq!(
            cell(&sandbox, "word rich", &fields),
            r#"ann|["t"]|{"k": 1}|2026-01-01T00:00:00Z|2125-12-08 00:00:00"#
        );
    }
    sandbox.ok("export --to okf --db s.db --out okf");
    assert!(
        sandbox.read("okf/b.md").contains("stale_after: \"2026-01-01T00:01:00Z\"")
            && sandbox.read("okf/c.md").contains("status: \"deprecated\"")
    );
    assert_eq!(sandbox.ok("export --to mem0 --db s.db --out ann.json --namespace ann")["exported"], 1);
}

#[test]
fn a_graph_goes_out_as_it_came_in() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", GRAPH);
    import(&sandbox, "mcp-memory in.jsonl");
    sandbox.ok("export --to mcp-memory --db t.db --out out.jsonl");
    let expected = [
        r#"{"type":"entity","name":"Ann","entityType":"person","observations":["Likes tea"]}"#,
        r#"{"type":"entity","name":"Bo","entityType":"person","observations":["Likes tea"]}"#,
        r#"{"type":"entity","name":"Oslo","entityType":"city","observations":[]}"#,
        r#"{"type":"relation","from":"Ann","to":"Nobody","relationType":"knows"}"#,
    ];
    assert_eq!(Vec::from_iter(sandbox.read("out.jsonl").lines()), expected);
}

#[test]
fn the_index_links_every_note_and_its_overflow_is_reported() {
    let sandbox = Sandbox::new();
    sandbox.store("s.db", &facts(250));
    assert!(reasons(&sandbox.ok("export --to markdown --db s.db --out out")).contains(&"index_overflow"));
    let index = sandbox.read("out/MEMORY.md");
    let links = BTreeSet::from_iter(index.lines().filter_map(|line| Some(line.split_once("](")?.1.split_once(')')?.0)));
    assert_eq!(links.iter().filter(|link| sandbox.path("out").join(link).is_file()).count(), 250);
}

#[test]
fn an_export_replaces_nothing_that_would_be_lost() {
    let sandbox = Sandbox::new();
    sandbox.store("s.db", &[fact("1", "a", "apple")]);
    sandbox.write("notes/mine.md", "mine");
    for format in FORMATS {
        let export = |out: &str| format!("export --to {format} --db s.db --out {out}");
        for (out, reason) in [
            ("notes", "output_occupied"),
            ("notes/mine.md", "output_occupied"),
            ("s.db", "output_is_input"),
            (".", "output_is_input"),
        ] {
            sandbox.refuses(&export(&format!("{out} --overwrite")), reason);
        }
        sandbox.refuses(&format!("export --to {format} --db typo.db --out new"), "not_found");
        sandbox.ok(&export(format));
        sandbox.ok(&export(format));
        let file = if sandbox.path(format).is_dir() { format!("{format}/a.md") } else { format.to_owned() };
        sandbox.edit(&file, "apple", "learnt since");
        sandbox.refuses(&export(format), "output_occupied");
        sandbox.ok(&export(&format!("{format} --overwrite")));
        assert!(sandbox.read(&file).contains("apple"));
    }
    sandbox.write("okf/new.md", "added");
    sandbox.refuses("export --to okf --db s.db --out okf --overwrite", "output_occupied");
}

#[test]
fn a_file_without_memories_is_replaced_only_if_an_export_wrote_it() {
    let sandbox = Sandbox::new();
    sandbox.write("none.json", "[]");
    sandbox.ok("import --from mem0 --db none.json --target t.db");
    sandbox.write("theirs.json", r#"{"results": [], "query": "kept"}"#);
    sandbox.refuses("export --to mem0 --db t.db --out theirs.json", "output_occupied");
    for _ in 0..2 {
        assert_eq!(sandbox.ok("export --to mem0 --db t.db --out ours.json")["exported"], 0);
    }
}
