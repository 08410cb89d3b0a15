//! Duplicates, conflicts, annotations and vectors.

use serde_json::{Value, json};

use super::{assert_mentions, warnings};
use crate::support::{Sandbox, fact, sha256, with};

fn texts(sandbox: &Sandbox, db: &str) -> Vec<String> {
    sandbox.assert_sound(db);
    sandbox.column(db, "SELECT fact_text FROM memories ORDER BY 1")
}

#[test]
fn d7_an_id_in_use_for_other_content_stops_the_run() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[fact("1", "a", "old")]);
    sandbox.write_lines("in.jsonl", &[fact("2", "a", "fresh"), fact("1", "a", "new")]);
    let error = sandbox.refuses("hydrate --file in.jsonl --db brain.db", "id_conflict");
    assert_eq!((&error["id"], &error["line"]), (&json!("1"), &json!(2)));
    sandbox.refuses("hydrate --file in.jsonl --db brain.db --dry-run", "id_conflict");
    sandbox.write_lines("twice.jsonl", &[fact("1", "a", "old"), fact("1", "a", "new")]);
    sandbox.refuses("hydrate --file twice.jsonl --db new.db", "id_conflict");
}

#[test]
fn each_way_to_settle_a_conflict_is_repeatable() {
    for (choice, wanted) in [("keep", &["old"][..]), ("replace", &["new"]), ("both", &["new", "old"])] {
        for hash in [json!({}), json!({"content_hash": ""})] {
            let sandbox = Sandbox::new();
            let [old, new] = ["old", "new"].map(|text| with(fact("1", "a", text), hash.clone()));
            sandbox.write_lines("new.jsonl", std::slice::from_ref(&new));
            sandbox.write_lines("both.jsonl", &[old.clone(), new]);
            sandbox.store("existing.db", &[old]);
            for (file, db) in [("new.jsonl", "existing.db"), ("both.jsonl", "fresh.db")] {
                assert_eq!(
                    sandbox.ok(&format!("hydrate --file {file} --db {db} --on-conflict {choice}"))["conflicts"],
                    1
                );
                let again = sandbox.ok(&format!("hydrate --file new.jsonl --db {db} --on-conflict {choice}"));
                assert_eq!((&again["loaded"], &again["differs"]), (&json!(0), &json!(0)));
                assert_eq!(texts(&sandbox, db), wanted, "{choice} {db}");
            }
        }
    }
}

#[test]
fn an_id_conflict_is_not_hidden_by_a_duplicate() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[fact("1", "u", "tea"), fact("2", "u", "nuts")]);
    sandbox.write_lines("in.jsonl", &[fact("1", "u", "nuts")]);
    assert_mentions(&sandbox.refuses("hydrate --file in.jsonl --db brain.db", "id_conflict"), "tea");
}

#[test]
fn d9_memories_that_are_only_a_summary_are_told_apart_by_it() {
    let summary = |text| json!({"identifier": "u", "fact_summary": text});
    let unnamed = [summary("likes tea"), summary("allergic to nuts"), summary("owns a cat")];
    let named =
        Vec::from_iter((0..).zip(&unnamed).map(|(id, record): (u8, _)| with(record.clone(), json!({"id": id}))));
    for records in [&unnamed[..], &named] {
        let sandbox = Sandbox::new();
        assert_eq!(sandbox.store("brain.db", records)["loaded"], 3);
        let again = sandbox.store("brain.db", records);
        assert_eq!((&again["loaded"], &again["differs"]), (&json!(0), &json!(0)));
        assert_eq!(sandbox.ok("hydrate --file brain.db --db copy.db")["loaded"], 3);
    }
}

#[test]
fn a_backup_mends_a_damaged_row() {
    let sandbox = Sandbox::new();
    sandbox.store("good.db", &[fact("1", "u", "tea")]);
    sandbox.store("brain.db", &[fact("1", "u", "tea")]);
    sandbox.sql("brain.db", "UPDATE memories SET fact_text = CAST(x'74ff61' AS TEXT)");
    assert_eq!(sandbox.ok("list --db brain.db")[0]["fact_text"], "(not UTF-8)");
    sandbox.refuses("hydrate --file good.db --db brain.db", "id_conflict");
    sandbox.ok("hydrate --file good.db --db brain.db --on-conflict replace");
    assert_eq!(sandbox.rows("brain.db"), sandbox.rows("good.db"));
    sandbox.assert_sound("brain.db");
}

#[test]
fn replace_can_swap_the_ids_of_two_rows() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[fact("1", "a", "x"), fact("2", "a", "y")]);
    sandbox.store("wanted.db", &[fact("1", "a", "y"), fact("2", "a", "x")]);
    sandbox.ok("hydrate --file wanted.db --db brain.db --on-conflict replace");
    assert_eq!(sandbox.rows("brain.db"), sandbox.rows("wanted.db"));
    sandbox.assert_sound("brain.db");
}

#[test]
fn a_duplicate_that_differs_is_named_and_can_replace_its_row() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[with(fact("1", "a", "text"), json!({"metadata": {"x": 1, "y": 2.0}}))]);
    sandbox.write("same.jsonl", r#"{"identifier": "a", "fact_text": "text", "metadata": {"y": 2.00, "x": 1}}"#);
    assert_eq!(warnings(&sandbox.ok("hydrate --file same.jsonl --db brain.db")), [""; 0]);

    sandbox.write("other.jsonl", r#"{"identifier": "a", "fact_text": "text", "importance": 0.9}"#);
    let before = sandbox.files();
    let report = sandbox.ok("hydrate --file other.jsonl --db brain.db");
    assert_eq!((&report["skipped_dupes"], &report["differs"]), (&json!(1), &json!(1)));
    assert_mentions(&report["warnings"], "importance, metadata");
    assert_eq!(sandbox.files(), before);

    assert_eq!(sandbox.ok("hydrate --file other.jsonl --db brain.db --on-conflict replace")["replaced"], 1);
    let row =
        sandbox.column("brain.db", "SELECT concat_ws(' ', id, importance, metadata_json, created_at) FROM memories");
    assert_eq!(row, ["1 0.9 {} 2026-01-01T00:00:00Z"]);
}

#[test]
fn d8_d9_d10_distinct_memories_with_one_hash_are_all_kept() {
    let file = |uri| json!({"identifier": "doc", "memory_type": "file", "source_uri": uri, "byte_offset": 0, "byte_length": 5});
    let namespaced = |name| json!({"identifier": "leave", "fact_text": "20 days", "namespace": name});
    let pairs = [
        [namespaced("hr"), namespaced("eng")],
        [fact("1", "a:b", "c"), fact("2", "a", "b:c")],
        [file("f.txt"), file("g.txt")],
    ];
    let sandbox = Sandbox::new();
    for pair in &pairs {
        assert_eq!(sandbox.store("together.db", pair)["loaded"], 2);
        for record in pair {
            assert_eq!(sandbox.store("apart.db", std::slice::from_ref(record))["loaded"], 1);
        }
    }
    assert_eq!(sandbox.store("fresh.db", pairs.as_flattened())["loaded"], 6);
    assert_eq!(
        sandbox.column("fresh.db", "SELECT content_hash FROM memories WHERE source_uri = 'f.txt'"),
        [sha256("doc:f.txt:0:5:")]
    );
    assert_eq!(sandbox.ok("add --db added.db --identifier a:b --fact c")["created"], true);
    assert_eq!(sandbox.ok("add --db added.db --identifier a --fact b:c")["created"], true);
}

#[test]
fn a_row_with_a_stale_hash_does_not_hide_the_record_that_owns_it() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[fact("1", "a", "right")]);
    sandbox.sql("brain.db", "UPDATE memories SET fact_text = 'edited'");
    assert_eq!(sandbox.store("brain.db", &[fact("2", "a", "right")])["loaded"], 1);
    assert_eq!(texts(&sandbox, "brain.db"), ["edited", "right"]);
}

#[test]
fn a_replaced_row_with_a_stale_hash_still_gives_way_to_its_owner() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[fact("1", "a", "one"), fact("2", "a", "two")]);
    sandbox.sql("brain.db", "UPDATE memories SET fact_text = 'one' WHERE id = '2'; ANALYZE");
    let analysed = || sandbox.column("brain.db", "SELECT idx FROM sqlite_stat1 WHERE tbl = 'memories' ORDER BY 1");
    let before = analysed();
    sandbox.write_lines("in.jsonl", &[with(fact("2", "a", "one"), json!({"importance": 0.9})), fact("3", "a", "two")]);
    assert_eq!(sandbox.ok("hydrate --file in.jsonl --db brain.db --on-conflict replace")["loaded"], 2);
    assert_eq!(texts(&sandbox, "brain.db"), ["one", "one", "two"]);
    assert_eq!(analysed(), before);
}

#[test]
fn rows_with_a_null_namespace_are_never_one_memory() {
    let sandbox = Sandbox::new();
    for (db, id) in [("brain.db", "1"), ("other.db", "9")] {
        sandbox.store(db, &[fact(id, "a", "one")]);
        sandbox.sql(db, "UPDATE memories SET namespace = NULL");
    }
    sandbox.ok("snapshot --db other.db --file other --package");
    sandbox.ok("hydrate --file other --db brain.db --on-conflict replace");
    sandbox.ok("snapshot --db brain.db --file both --package");
    sandbox.ok("hydrate --file both --db new.db");
    assert_eq!(sandbox.column("new.db", "SELECT id FROM memories ORDER BY 1"), ["1", "9"]);
}

fn vector(values: &[f32]) -> String {
    base64_simd::STANDARD.encode_to_string(values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

#[test]
fn d12_a_sound_vector_is_kept_whatever_its_model() {
    let sandbox = Sandbox::new();
    let embedded = |id, embedding: Value, model, dim| {
        with(fact(id, id, "text"), json!({"embedding": embedding, "embedding_model": model, "embedding_dim": dim}))
    };
    let records = [
        embedded("1", json!(vector(&[1.0, -2.0, 3.0])), "minilm", 3),
        embedded("2", json!([1.0, -2.0, 3.0]), "minilm", 3),
        embedded("3", json!(vector(&[1.0, f32::NAN, 3.0])), "minilm", 3),
        embedded("4", json!(vector(&[1.0, 2.0])), "minilm", 3),
        embedded("5", json!(vector(&[1.0; 64])), "hotmem-hash-v1", 64),
        embedded("6", json!("not base64"), "minilm", 3),
    ];
    let report = sandbox.store("brain.db", &records);
    assert_eq!((&report["embedding_reused"], &report["embedding_rebuilt"]), (&json!(2), &json!(4)));
    sandbox.ok("snapshot --db brain.db --file package --package");
    assert_eq!(sandbox.read_json("package/manifest.json")["embedding"], json!({"model": "mixed", "dim": 0}));
    sandbox.ok("hydrate --file package --db kept.db");
    let foreign =
        "SELECT id || ' ' || hex(embedding) FROM memories WHERE embedding_model = 'minilm' AND embedding_dim = 3";
    assert_eq!(sandbox.column("kept.db", foreign), ["1 0000803F000000C000004040", "2 0000803F000000C000004040"]);

    assert_eq!(sandbox.ok("hydrate --file package --db hashed.db --embedder hash")["embedding_rebuilt"], 2);
    assert_eq!(
        sandbox.column("hashed.db", "SELECT DISTINCT embedding_model || length(embedding) FROM memories"),
        ["hotmem-hash-v1256"]
    );
    assert_eq!(warnings(&sandbox.ok("hydrate --file package --db hashed.db --embedder hash")), [""; 0]);
    sandbox.refuses("hydrate --file package --db other.db --embedder local-semantic", "unsupported_embedder");
}

fn annotated(items: Value) -> Value {
    with(
        fact("1", "a", "text"),
        json!({"metadata": {"annotations": {"schema_version": 1, "namespaces": {"org.example": items}}}}),
    )
}

fn stored_items(sandbox: &Sandbox, db: &str) -> Value {
    let metadata: Value = serde_json::from_str(&sandbox.column(db, "SELECT metadata_json FROM memories")[0]).unwrap();
    metadata["annotations"]["namespaces"]["org.example"].clone()
}

#[test]
fn d16_annotations_merge_within_a_file_and_the_loser_is_quoted() {
    let sandbox = Sandbox::new();
    let records = [
        fact("1", "a", "text"),
        annotated(json!([{"id": "y", "v": 1}])),
        annotated(json!([{"id": "x"}, {"id": "y", "v": "loser"}])),
    ];
    let report = sandbox.store("brain.db", &records);
    assert_eq!(
        (&report["annotations_merged"], &report["annotation_conflicts"], &report["differs"]),
        (&json!(2), &json!(1), &json!(0))
    );
    assert_mentions(&report["warnings"], "loser");
    assert_eq!(stored_items(&sandbox, "brain.db"), json!([{"id": "y", "v": 1}, {"id": "x"}]));

    assert_eq!(sandbox.store("brain.db", &records)["annotations_merged"], 0);
    assert_eq!(sandbox.store("brain.db", &[annotated(json!([{"id": "z"}]))])["annotations_merged"], 1);
    assert_eq!(stored_items(&sandbox, "brain.db")[2], json!({"id": "z"}));
    sandbox.assert_sound("brain.db");
}

#[test]
fn a_merge_past_the_item_limit_names_what_it_drops() {
    let sandbox = Sandbox::new();
    let full = Value::from_iter((0..1000).map(|n| json!({"id": n.to_string()})));
    let report = sandbox.store("brain.db", &[annotated(full.clone()), annotated(json!([{"id": "one too many"}]))]);
    assert_mentions(&report["warnings"], "one too many");
    assert_eq!(stored_items(&sandbox, "brain.db"), full);
}

#[test]
fn annotations_that_break_the_rules_are_refused() {
    let sandbox = Sandbox::new();
    for items in [
        json!([{"id": " "}]),
        json!([{"id": "x"}, {"id": "x"}]),
        json!([{"id": "x", "confidence": 1.5}]),
        json!([{"id": "x", "evidence": [{"note": "y"}]}]),
        json!([{"id": "x", "deep": [[[[[1]]]]]}]),
        json!([{"id": "x", "long": "x".repeat(131_072)}]),
        json!({"id": "x"}),
    ] {
        sandbox.write_lines("in.jsonl", &[annotated(items)]);
        sandbox.refuses("hydrate --file in.jsonl --db new.db", "invalid_annotations");
    }
    sandbox.store(
        "brain.db",
        &[annotated(json!([{"id": "x", "deep": [[[[1]]]], "confidence": 1, "evidence": ["e", {"uri": "u"}]}]))],
    );
}

#[test]
fn d15_what_was_exported_is_restored() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[annotated(json!([{"id": "x", "evidence": [{"memory_id": "gone"}]}]))]);
    let empty_fact = format!(
        "INSERT INTO memories (id, identifier, fact_text, embedding, content_hash) VALUES ('2', 'b', '', x'', '{}')",
        sha256("b:")
    );
    sandbox.sql("brain.db", &empty_fact);
    for (index, output) in ["package --package", "v2", "loose.jsonl"].iter().enumerate() {
        sandbox.ok(&format!("snapshot --db brain.db --file {output}"));
        sandbox.ok(&format!("hydrate --file {} --db {index}.db", output.split(' ').next().unwrap()));
        assert_eq!(sandbox.rows(&format!("{index}.db")), sandbox.rows("brain.db"), "{output}");
    }
}

#[test]
fn a_dry_run_reports_the_same_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.store("existing.db", &[fact("1", "a", "text")]);
    sandbox.write_lines("in.jsonl", &[annotated(json!([{"id": "x"}])), fact("2", "b", "more"), fact("3", "b", "more")]);
    for db in ["existing.db", "new.db"] {
        let before = sandbox.files();
        let trial = sandbox.ok(&format!("hydrate --file in.jsonl --db {db} --dry-run"));
        assert_eq!(sandbox.files(), before);
        assert_eq!(with(trial, json!({"dry_run": false})), sandbox.ok(&format!("hydrate --file in.jsonl --db {db}")));
    }
}
