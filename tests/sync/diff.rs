//! `diff`.

use serde_json::json;

use super::{Syncing, counts, id, pair, pair_of};
use crate::support::{Sandbox, fact, facts, sha256, with};

fn changed() -> Sandbox {
    let sandbox = pair();
    sandbox.reword("source.db", 1, "new words");
    sandbox.set("source.db", 2, r#"parent_memory = 'x', metadata_json = '{"n": 123456789012345678901234567890}'"#);
    sandbox.delete("source.db", 3);
    sandbox.store("source.db", &[with(fact("new", "topic/new", "two\nlines\u{1b}[0m"), json!({"namespace": "hr"}))]);
    sandbox
}

#[test]
fn the_text_names_each_record_and_field() {
    let run = changed().run("diff base source.db");
    let hashes = ["fact number 1 of the brain", "new words"].map(|text| sha256(format!("topic/1:{text}")));
    let wanted = [
        r"+ new topic/new [hr]: two\nlines\u{1b}[0m",
        "- id-000003 topic/3: fact number 3 of the brain",
        "~ id-000001 topic/1",
        &format!(r#"    content_hash: "{}" -> "{}""#, hashes[0], hashes[1]),
        r#"    fact_text: "fact number 1 of the brain" -> "new words""#,
        "~ id-000002 topic/2",
        r#"    metadata: {} -> {"n":123456789012345678901234567890}"#,
        r#"    parent_memory: "" -> "x""#,
        "diff: added=1, removed=1, changed=2, unchanged=7",
    ];
    assert_eq!((run.code, Vec::from_iter(run.stdout.lines())), (Some(0), wanted.to_vec()));
}

#[test]
fn any_two_kinds_give_the_same_report() {
    let sandbox = changed();
    for (name, db) in [("old", "replica.db"), ("new", "source.db")] {
        for file in ["", ".jsonl", ".tar --package --gz"] {
            sandbox.ok(&format!("snapshot --db {db} --file {name}{file}"));
        }
    }
    let wanted = sandbox.ok("diff replica.db source.db");
    assert_eq!(wanted["changed"][1]["fields"]["parent_memory"], json!({"before": "", "after": "x"}));
    assert_eq!((&wanted["added"][0]["id"], &wanted["removed"][0]["id"]), (&json!("new"), &json!(id(3))));
    let before = sandbox.files();
    for operands in ["base new", "old new.tar", "old.jsonl source.db", "old.tar new.jsonl"] {
        assert_eq!(sandbox.ok(&format!("diff {operands}")), wanted, "{operands}");
    }
    assert_eq!(sandbox.files(), before);
}

#[test]
fn spelling_order_and_missing_vectors_are_no_difference() {
    let records = [with(fact("b", "x", "one"), json!({"metadata": {"a": 1, "z": "é"}})), fact("a", "x", "two")];
    let sandbox = pair_of(&records);
    sandbox.write_lines("loose.jsonl", &records);
    sandbox.sql("replica.db", r#"UPDATE memories SET metadata_json = '{"z":"é",  "a":1}' WHERE id = 'b'"#);
    for operands in ["loose.jsonl replica.db", "base loose.jsonl"] {
        let run = sandbox.run(&format!("diff {operands} --exit-code"));
        assert_eq!((run.code, &*run.stdout), (Some(0), "diff: added=0, removed=0, changed=0, unchanged=2\n"));
    }
}

#[test]
fn vectors_and_broken_cells_are_differences() {
    let sandbox = pair();
    sandbox.set("source.db", 1, "embedding = x'0000803f', embedding_dim = 1, embedding_model = 'other'");
    sandbox.set("source.db", 2, "importance = NULL");
    for (operands, side) in [("base source.db", "after"), ("source.db base", "before")] {
        let report = sandbox.ok(&format!("diff {operands}"));
        let fields = json!({"embedding": 1, "embedding_dim": 1, "embedding_model": 1, "importance": 1});
        assert_eq!(report["changed_fields"], fields);
        assert_eq!(report["changed"][1]["fields"]["importance"].get(side), Some(&json!(null)));
    }
    assert_eq!(sandbox.run("diff base source.db --exit-code").code, Some(1));
}

#[test]
fn a_limit_shortens_the_lists_and_not_the_counts() {
    let sandbox = pair_of(&facts(3000));
    sandbox.sql("source.db", "UPDATE memories SET tier = 'cold'; DELETE FROM memories WHERE rowid % 3 = 0");
    let report = sandbox.ok("diff base source.db --limit 2");
    assert_eq!(counts(&report["counts"], ["removed", "changed", "unchanged"]), [1000, 2000, 0]);
    assert_eq!(["removed", "changed"].map(|kind| report[kind].as_array().unwrap().len()), [2, 2]);
    assert!(sandbox.run("diff base source.db --limit 2").stdout.contains("~ and 1998 more changed"));
}

#[test]
fn a_long_value_is_shown_where_it_differs() {
    let sandbox = pair_of(&[fact("a", "x", &format!("{} five days", "é".repeat(500)))]);
    sandbox.sql("source.db", "UPDATE memories SET fact_text = replace(fact_text, 'five', 'ten')");
    let lead = "é".repeat(29);
    let wanted = format!("fact_text: …{lead} five days\" -> …{lead} ten days\"\n");
    assert!(sandbox.run("diff base source.db").stdout.contains(&wanted));
}

#[test]
fn what_cannot_be_compared_is_refused() {
    let sandbox = pair();
    sandbox.write_lines("no-id.jsonl", &[json!({"identifier": "x", "fact_text": "y"})]);
    sandbox.write_lines("twice.jsonl", &[fact(&id(0), "x", "one"), fact(&id(0), "x", "two")]);
    sandbox.refuses("diff base no-id.jsonl", "unsupported_format");
    sandbox.refuses("diff twice.jsonl base", "duplicate_id");
    sandbox.refuses("diff base twice.jsonl", "duplicate_id");
    sandbox.refuses("diff base typo.db", "not_found");
    sandbox.refuses("diff base source.db --namespace typo", "empty_filter");
    sandbox.edit("base/memories.jsonl", "number 3", "number 4");
    sandbox.refuses("diff source.db base", "digest_mismatch");
}
