//! A receiver that is in step stays so, from one delta to the next.

use serde_json::json;

use super::{APPLY, PRODUCE, Syncing, counts, id, pair, pair_of};
use crate::support::{fact, facts, sha256, with};

#[test]
fn the_summaries_have_the_keys_of_hotmem_0_2_6() {
    let sandbox = pair();
    sandbox.reword("source.db", 1, "new words");
    sandbox.store("source.db", &[fact("new", "topic/new", "an addition")]);
    let path = sandbox.path("delta");
    let produced = format!("added=1, changed=1, removed_since_base=0, total_ops=2, path={}", path.display());
    assert_eq!(sandbox.run(PRODUCE).stdout, format!("delta-produce: {produced}\n"));
    let run = sandbox.run(APPLY);
    let vectors = "embedding_reused=2, embedding_rebuilt=0, embedding_missing=0, embedding_failed=0";
    assert_eq!(run.stdout, format!("delta-apply: applied=2, skipped=0, conflicts=0, {vectors}\n"));
    assert_eq!(run.stderr, "");
    sandbox.assert_in_step();
    let reached = sandbox.read_json("delta/manifest.json")["resulting_state_fingerprint"].take();
    let checkpoints = sandbox.column("replica.db", "SELECT resulting_state_fingerprint FROM sync_checkpoints");
    assert_eq!(json!(checkpoints), json!([reached]));
    assert_eq!(sandbox.column("replica.db", "SELECT event_type FROM events"), ["sync.applied"]);
}

#[test]
fn y1_a_delete_travels() {
    let sandbox = pair();
    sandbox.delete("source.db", 3);
    assert_eq!(counts(&sandbox.ok(PRODUCE), ["removed_since_base", "total_ops", "deleted"]), [1, 1, 1]);
    assert_eq!(counts(&sandbox.ok(APPLY), ["applied", "deleted"]), [1, 1]);
    sandbox.assert_in_step();
    assert_eq!(sandbox.column("replica.db", "SELECT count(*) FROM memories_fts WHERE memories_fts MATCH '3'"), ["0"]);
}

#[test]
fn y1_a_delete_that_does_not_travel_is_reported_and_no_state_is_claimed() {
    let sandbox = pair();
    sandbox.delete("source.db", 3);
    sandbox.ok(&format!("{PRODUCE} --no-deletes"));
    let report = sandbox.ok(APPLY);
    assert_eq!((&report["in_step"], &report["warnings"][0]["reason"]), (&json!(false), &json!("stores_differ")));
    assert_eq!(sandbox.rows("replica.db").len(), 10);
    assert_eq!(sandbox.column("replica.db", "SELECT resulting_state_fingerprint FROM sync_checkpoints"), ["NULL"]);

    // Nor does such a delta bring back a row that an earlier one deleted.
    sandbox.sync();
    sandbox.ok(&format!("{PRODUCE} --no-deletes"));
    sandbox.ok(APPLY);
    sandbox.assert_in_step();
}

#[test]
fn y4_second_edits_and_undos_follow_from_the_same_base() {
    let sandbox = pair();
    for text in ["first edit", "second edit"] {
        sandbox.reword("source.db", 2, text);
        assert_eq!(counts(&sandbox.sync(), ["applied", "skipped"]), [1, 0]);
        sandbox.assert_in_step();
    }
    sandbox.reword("source.db", 2, "fact number 2 of the brain");
    assert_eq!(sandbox.ok(PRODUCE)["total_ops"], 0);
    let report = sandbox.ok(APPLY);
    assert_eq!((counts(&report, ["applied", "undone"]), &report["in_step"]), ([1, 1], &json!(true)));
    sandbox.assert_in_step();
    assert_eq!(sandbox.column("replica.db", "SELECT count(*) FROM sync_base_images"), ["0"]);
}

#[test]
fn a_deleted_row_comes_back_and_an_added_one_goes() {
    let sandbox = pair();
    sandbox.delete("source.db", 4);
    sandbox.store("source.db", &[fact("new", "topic/new", "an addition")]);
    sandbox.sync();
    sandbox.ok("hydrate --file base --db source.db");
    sandbox.sql("source.db", "DELETE FROM memories WHERE id = 'new'");
    assert_eq!(counts(&sandbox.sync(), ["applied", "undone", "deleted"]), [2, 2, 1]);
    sandbox.assert_in_step();
}

#[test]
fn two_ids_swap_their_memories_and_swap_back() {
    let sandbox = pair();
    let swap = format!(
        "UPDATE memories SET id = 'x' WHERE id = '{0}'; UPDATE memories SET id = '{0}' WHERE id = '{1}';
         UPDATE memories SET id = '{1}' WHERE id = 'x'",
        id(1),
        id(2)
    );
    for _ in 0..2 {
        sandbox.sql("source.db", &swap);
        assert_eq!(sandbox.sync()["applied"], 2);
        sandbox.assert_in_step();
    }
}

#[test]
fn y6_each_column_outside_the_fingerprint_travels_as_an_op_that_hotmem_0_2_6_refuses() {
    let changes = [
        "parent_memory = 'id-000001'",
        r#"related_memories = '["id-000002"]'"#,
        "updated_at = '2026-02-02T00:00:00Z'",
        "snapshot_id = 's1'",
        "memory_type = 'episode'",
        "embedding = x'0000803f00000040', embedding_dim = 2, embedding_model = 'other'",
        "parent_memory = 'id-000001', importance = 0.9",
    ];
    let sandbox = pair();
    changes.iter().enumerate().for_each(|(number, change)| sandbox.set("source.db", number, change));
    sandbox.set("source.db", 9, "importance = 0.9");
    assert_eq!(counts(&sandbox.ok(PRODUCE), ["changed", "amended"]), [8, 7]);
    let verbs = Vec::from_iter(sandbox.operations().iter().map(|operation| operation["op"].clone()));
    assert_eq!(verbs, [["amend"; 7].as_slice(), &["upsert"]].concat());
    sandbox.ok(APPLY);
    sandbox.assert_in_step();

    sandbox.ok("hydrate --file base --db source.db --on-conflict replace");
    assert_eq!(sandbox.sync()["undone"], 8);
    sandbox.assert_in_step();
}

#[test]
fn y6_nothing_has_changed_after_a_restore_from_any_format() {
    let odd = [
        with(fact("file", "doc", ""), json!({"memory_type": "file", "source_uri": "a.txt", "byte_length": 3})),
        with(fact("summary", "note", ""), json!({"fact_summary": "only this", "metadata": {"z": 1e-7, "a": "é"}})),
        with(fact("linked", "note", "text"), json!({"parent_memory": "file", "unknown": [1]})),
    ];
    let sandbox = pair_of(&[facts(3), odd.to_vec()].concat());
    sandbox.ok("snapshot --db source.db --file v2");
    sandbox.ok("hydrate --file v2 --db restored.db");
    sandbox.sql("restored.db", "UPDATE memories SET schema_version = 2");
    for base in ["base", "v2"] {
        assert_eq!(sandbox.ok(&format!("delta produce --base {base} --db restored.db --out delta"))["total_ops"], 0);
        assert_eq!(sandbox.ok(APPLY)["in_step"], true);
    }
}

#[test]
fn cells_that_a_record_cannot_express_travel_too() {
    let sandbox = pair();
    sandbox.set("source.db", 1, "metadata_json = '{broken', importance = NULL, created_at = NULL");
    sandbox.set("source.db", 2, "fact_text = NULL, fact_summary = 'in short', content_hash = ''");
    sandbox.sync();
    sandbox.assert_in_step();
    sandbox.set("source.db", 1, "metadata_json = '{}'");
    sandbox.sync();
    sandbox.assert_in_step();
}

#[test]
fn a_text_that_was_edited_without_its_hash_arrives_with_the_right_one() {
    let sandbox = pair();
    sandbox.set("source.db", 0, "fact_text = 'edited by hand'");
    assert_eq!(sandbox.ok(PRODUCE)["warnings"][0]["reason"], "stale_content_hash");
    assert_eq!(sandbox.ok(APPLY)["in_step"], true);
    let hash = sandbox.column("replica.db", "SELECT content_hash FROM memories WHERE fact_text = 'edited by hand'");
    assert_eq!(hash, [sha256("topic/0:edited by hand")]);
}

#[test]
fn a_replay_changes_no_memory_and_an_older_delta_is_refused() {
    let sandbox = pair();
    sandbox.reword("source.db", 1, "first");
    sandbox.ok("delta produce --base base --db source.db --out first");
    sandbox.reword("source.db", 1, "second");
    sandbox.delete("source.db", 2);
    sandbox.sync();
    assert_eq!(counts(&sandbox.ok(APPLY), ["applied", "skipped"]), [0, 2]);
    sandbox.refuses("delta apply --delta first --db replica.db", "stale_delta");
    sandbox.assert_in_step();

    assert_eq!(sandbox.ok("delta apply --delta first --db replica.db --allow-older")["applied"], 2);
    sandbox.ok(APPLY);
    sandbox.assert_in_step();
}

#[test]
fn order_survives_a_clock_that_goes_back_and_is_never_guessed() {
    let (sandbox, future) = (pair(), json!("2999-01-01T00:00:00+00:00"));
    sandbox.reword("source.db", 1, "first");
    sandbox.ok(PRODUCE);
    sandbox.edit_manifest("delta", |manifest| manifest["created_at"] = future.clone());
    sandbox.ok(APPLY);
    sandbox.reword("source.db", 1, "second");
    sandbox.ok("delta produce --base base --db source.db --out tie");
    sandbox.edit_manifest("tie", |manifest| manifest["created_at"] = future);
    sandbox.refuses("delta apply --delta tie --db replica.db", "stale_delta");
    sandbox.sync();
    sandbox.assert_in_step();
}

#[test]
fn a_dry_run_reports_the_same_and_changes_nothing() {
    let sandbox = pair();
    sandbox.reword("source.db", 1, "edited");
    sandbox.delete("source.db", 2);
    sandbox.ok(PRODUCE);
    let before = sandbox.files();
    let trial = sandbox.ok(&format!("{APPLY} --dry-run"));
    assert_eq!(sandbox.files(), before);
    assert_eq!(with(trial, json!({"dry_run": false})), sandbox.ok(APPLY));
}

#[test]
fn deleting_more_than_half_of_the_base_has_to_be_allowed_once() {
    let sandbox = pair();
    (0..5).for_each(|number| sandbox.delete("source.db", number));
    sandbox.ok(PRODUCE);
    sandbox.delete("source.db", 5);
    sandbox.refuses(PRODUCE, "mass_delete");
    sandbox.ok(&format!("{PRODUCE} --allow-mass-delete"));
    assert_eq!(sandbox.ok(&format!("{APPLY} --dry-run"))["deleted"], 6);

    sandbox.edit_manifest("delta", |manifest| drop(manifest.as_object_mut().unwrap().remove("allow_mass_delete")));
    sandbox.refuses(APPLY, "mass_delete");
    sandbox.ok(&format!("{APPLY} --allow-mass-delete"));
    sandbox.assert_in_step();
}

#[test]
fn a_delta_of_many_batches_is_taken_and_undone() {
    let sandbox = pair_of(&facts(3000));
    sandbox.sql("source.db", "UPDATE memories SET importance = 0.25; DELETE FROM memories WHERE rowid % 3 = 0");
    sandbox.ok(&format!("{PRODUCE} --gz"));
    assert_eq!(counts(&sandbox.ok(APPLY), ["applied", "deleted"]), [3000, 1000]);
    sandbox.assert_in_step();
    sandbox.ok("hydrate --file base --db source.db --on-conflict replace");
    assert_eq!(sandbox.sync()["undone"], 3000);
    sandbox.assert_in_step();
}

#[test]
fn what_a_receiver_keeps_is_in_no_snapshot_of_it() {
    let sandbox = pair();
    sandbox.reword("source.db", 1, "edited");
    sandbox.delete("source.db", 2);
    sandbox.sync();
    for db in ["source", "replica"] {
        assert_eq!(sandbox.ok(&format!("snapshot --db {db}.db --file {db} --package"))["warnings"], json!([]));
    }
    assert_eq!(sandbox.read("replica/memories.jsonl"), sandbox.read("source/memories.jsonl"));
}

#[test]
#[cfg(unix)]
fn large_deltas_reach_a_store_that_is_open_elsewhere_and_has_a_log() {
    let sandbox = super::pair_of(&crate::support::facts(3000));
    let other = rusqlite::Connection::open(sandbox.path("replica.db")).unwrap();
    other.execute_batch("CREATE TABLE own (note); INSERT INTO own VALUES ('only in the log')").unwrap();
    for step in [7, 2] {
        sandbox.sql("source.db", &format!("UPDATE memories SET fact_text = fact_text || '!' WHERE rowid % {step} = 0"));
        assert_eq!(sandbox.sync()["in_step"], true);
        // A copy is what a crash would leave. Another process makes it, so that this one keeps its locks.
        for suffix in ["", "-wal"] {
            let [from, to] =
                ["replica", &format!("crash{step}")].map(|name| sandbox.path(&format!("{name}.db{suffix}")));
            assert!(std::process::Command::new("cp").args([from, to]).status().unwrap().success());
        }
        let crashed = format!("crash{step}.db");
        assert_eq!(sandbox.ok(&format!("diff source.db {crashed}"))["equal"], true);
        assert_eq!(sandbox.column(&crashed, "SELECT note FROM own"), ["only in the log"]);
        sandbox.assert_sound(&crashed);
    }
}
