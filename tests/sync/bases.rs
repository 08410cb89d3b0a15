//! Which base a delta is from, and whether the receiver holds it.

use serde_json::json;

use super::{APPLY, PRODUCE, Syncing, counts, id, pair, pair_of};
use crate::support::{Sandbox, fact, facts, with};

fn add(sandbox: &Sandbox, db: &str, id: &str) {
    sandbox.store(db, &[fact(id, "topic/more", &format!("about {id}"))]);
}

#[test]
fn y3_a_store_without_the_base_is_refused_whoever_produced_the_delta() {
    let sandbox = pair();
    add(&sandbox, "source.db", "new");
    sandbox.ok(PRODUCE);
    sandbox.write("zero.db", "");
    sandbox.store("empty.db", &[]);
    sandbox.store("part.db", &facts(9));
    sandbox.store("other.db", &Vec::from_iter((0..12).map(|n| fact(&id(n), "other", &format!("text {n}")))));
    for _ in ["ours", "theirs"] {
        for db in ["typo", "zero", "empty", "part", "other"] {
            sandbox.refuses(&format!("delta apply --delta delta --db {db}.db"), "base_missing");
        }
        sandbox.strip_additions();
    }
    let report = sandbox.ok("delta apply --delta delta --db part.db --assume-base");
    assert_eq!((&report["applied"], &report["in_step"]), (&json!(1), &json!(false)));
}

#[test]
fn the_largest_counts_that_a_manifest_can_hold_do_not_overflow() {
    let sandbox = pair();
    sandbox.reword("source.db", 1, "new words");
    sandbox.ok(PRODUCE);
    sandbox.edit_manifest("delta", |manifest| {
        manifest["base"]["record_count"] = json!(u64::MAX);
        manifest["counts"]["removed_since_base"] = json!(u64::MAX);
    });
    let report = sandbox.ok(APPLY);
    assert_eq!((&report["applied"], &report["in_step"]), (&json!(1), &json!(false)));
}

#[test]
fn a_store_that_was_emptied_has_lost_its_base() {
    let sandbox = pair();
    sandbox.sync();
    sandbox.sql("replica.db", "DELETE FROM memories");
    sandbox.refuses(APPLY, "base_missing");
}

#[test]
fn a_delta_that_deletes_all_still_needs_its_base() {
    let sandbox = pair();
    sandbox.sql("source.db", "DELETE FROM memories");
    sandbox.ok(&format!("{PRODUCE} --allow-mass-delete"));
    add(&sandbox, "other.db", "own");
    sandbox.refuses("delta apply --delta delta --db other.db", "base_missing");
    for applied in [10, 0] {
        assert_eq!(sandbox.ok(APPLY)["applied"], applied);
    }
    sandbox.assert_in_step();
}

#[test]
fn a_mass_delete_can_be_undone() {
    for kept in [0, 2] {
        let sandbox = pair();
        sandbox.sql("source.db", &format!("DELETE FROM memories WHERE rowid > {kept}"));
        sandbox.ok(&format!("{PRODUCE} --allow-mass-delete"));
        sandbox.ok(APPLY);
        sandbox.ok("hydrate --file base --db source.db");
        assert_eq!(sandbox.sync()["undone"], 10 - kept);
        sandbox.assert_in_step();
    }
}

#[test]
fn rows_of_its_own_before_and_after_the_base_stay() {
    let sandbox = pair();
    add(&sandbox, "mixed.db", "before");
    sandbox.ok("hydrate --file base --db mixed.db");
    add(&sandbox, "mixed.db", "after");
    sandbox.reword("source.db", 1, "edited");
    sandbox.delete("source.db", 5);
    sandbox.ok(PRODUCE);
    let report = sandbox.ok("delta apply --delta delta --db mixed.db");
    assert_eq!((&report["applied"], &report["in_step"]), (&json!(2), &json!(false)));
    assert_eq!(counts(&sandbox.ok("diff source.db mixed.db")["counts"], ["added", "removed", "changed"]), [2, 0, 0]);
}

#[test]
fn a_delta_without_our_additions_also_finds_its_base_among_other_rows() {
    let sandbox = pair();
    add(&sandbox, "replica.db", "own");
    sandbox.reword("source.db", 1, "edited");
    sandbox.ok(PRODUCE);
    sandbox.strip_additions();
    assert_eq!(sandbox.ok(APPLY)["applied"], 1);
}

#[test]
fn a_receiver_moves_on_to_a_new_base_and_refuses_the_deltas_of_the_old() {
    let sandbox = pair();
    add(&sandbox, "replica.db", "own");
    add(&sandbox, "source.db", "new");
    sandbox.delete("source.db", 0);
    sandbox.ok("delta produce --base base --db source.db --out old");
    sandbox.ok("delta apply --delta old --db replica.db");
    sandbox.ok("snapshot --db source.db --file base --package");
    sandbox.reword("source.db", 1, "after the new base");
    assert_eq!(counts(&sandbox.sync(), ["applied", "undone"]), [1, 0]);
    assert_eq!(sandbox.column("replica.db", "SELECT memory_id FROM sync_base_images"), [id(1)]);
    sandbox.refuses("delta apply --delta old --db replica.db", "stale_delta");
    sandbox.sql("replica.db", "DELETE FROM memories WHERE id = 'own'");
    sandbox.assert_in_step();
}

#[test]
fn a_new_base_with_the_texts_of_the_old_is_not_taken_for_it() {
    for (change, is_ours) in [("importance = 0.9", true), ("parent_memory = 'x'", true), ("importance = 0.9", false)] {
        let sandbox = pair();
        sandbox.set("source.db", 1, change);
        sandbox.sync();
        sandbox.ok("snapshot --db source.db --file base --package");
        sandbox.ok(PRODUCE);
        if !is_ours {
            sandbox.strip_additions();
        }
        assert_eq!(sandbox.ok(APPLY)["applied"], 0);
        sandbox.assert_in_step();
    }
}

#[test]
fn a_receiver_that_is_behind_a_new_base_is_refused() {
    let missed: [fn(&Sandbox); 2] =
        [|sandbox| add(sandbox, "source.db", "missed"), |sandbox| sandbox.set("source.db", 5, "tier = 'cold'")];
    for change in missed {
        let sandbox = pair();
        sandbox.sync();
        change(&sandbox);
        sandbox.ok("snapshot --db source.db --file base --package");
        sandbox.reword("source.db", 1, "edited");
        sandbox.ok(PRODUCE);
        sandbox.refuses(APPLY, "base_missing");
        sandbox.ok("hydrate --file base --db replica.db --on-conflict replace");
        sandbox.ok(APPLY);
        sandbox.assert_in_step();
    }
}

#[test]
fn a_delta_inherits_the_namespace_filter_of_its_base() {
    let sandbox = Sandbox::new();
    let placed = |(n, record)| with(record, json!({"namespace": if n < 6 { "eng" } else { "hr" }}));
    sandbox.store("source.db", &Vec::from_iter(facts(10).into_iter().enumerate().map(placed)));
    sandbox.ok("snapshot --db source.db --file base --package --namespace eng");
    sandbox.ok("hydrate --file base --db replica.db");
    add(&sandbox, "replica.db", "own");
    sandbox.reword("source.db", 0, "shared");
    sandbox.reword("source.db", 7, "salaries");
    sandbox.set("source.db", 1, "namespace = 'hr'");
    sandbox.set("source.db", 8, "namespace = 'eng'");
    assert_eq!(counts(&sandbox.ok(PRODUCE), ["added", "changed", "deleted"]), [1, 1, 1]);
    assert!(!sandbox.read("delta/operations.jsonl").contains("salaries"));
    assert_eq!(sandbox.read_json("delta/manifest.json")["namespace_filter"], json!(["eng"]));
    assert_eq!(sandbox.ok(APPLY)["in_step"], true);
    assert_eq!(sandbox.ok("diff source.db replica.db --namespace eng")["equal"], true);
    assert_eq!(sandbox.rows("replica.db").len(), 7);
}

#[test]
fn one_receiver_follows_two_sources() {
    let sandbox = pair();
    ["a", "b", "c"].iter().for_each(|id| add(&sandbox, "second.db", id));
    sandbox.ok("snapshot --db second.db --file second --package");
    sandbox.ok("hydrate --file second --db replica.db");
    for round in 1..3 {
        sandbox.sql("second.db", &format!("UPDATE memories SET importance = 0.{round} WHERE id = 'a'"));
        sandbox.ok("delta produce --base second --db second.db --out of-second");
        sandbox.reword("source.db", 1, &format!("round {round}"));
        assert_eq!(sandbox.sync()["applied"], 1);
        assert_eq!(sandbox.ok("delta apply --delta of-second --db replica.db")["applied"], 1);
    }
    assert_eq!(sandbox.rows("replica.db"), [sandbox.rows("second.db"), sandbox.rows("source.db")].concat());
}

#[test]
fn a_large_store_is_compared_by_its_texts_unless_more_is_asked() {
    let sandbox = pair_of(&facts(10_001));
    let verdict = |flags: &str| {
        let report = sandbox.ok(&format!("{APPLY} {flags}"));
        ["in_step", "fully_checked"].map(|key| report[key].as_bool().unwrap())
    };
    sandbox.reword("source.db", 1, "edited");
    sandbox.sync();
    sandbox.reword("source.db", 1, "fact number 1 of the brain");
    sandbox.reword("source.db", 2, "edited");
    sandbox.ok(PRODUCE);
    assert_eq!(verdict(""), [true, false]);
    sandbox.set("replica.db", 3, "importance = 0.1");
    assert_eq!(verdict("--full-check"), [false, true]);
    sandbox.reword("replica.db", 3, "its own");
    assert_eq!(verdict(""), [false, false]);
}

#[test]
fn a_store_with_the_index_of_hotmem_0_2_6_takes_one_text_in_two_namespaces() {
    let sandbox = pair();
    let index = "idx_memories_content_hash_unique";
    let narrow = format!("CREATE UNIQUE INDEX {index} ON memories(content_hash) WHERE content_hash != ''");
    sandbox.sql("replica.db", &format!("DROP INDEX {index}; {narrow}; ALTER TABLE memories DROP COLUMN snapshot_id"));
    sandbox.store("source.db", &[with(facts(1).remove(0), json!({"id": "twin", "namespace": "hr"}))]);
    sandbox.sync();
    sandbox.assert_in_step();
}

#[test]
fn a_base_without_times_or_vectors_still_leads_to_equal_stores() {
    let sandbox = pair();
    let bare = |line: &str| {
        let mut record: serde_json::Value = serde_json::from_str(line).unwrap();
        record.as_object_mut().unwrap().retain(|key, _| !key.starts_with("embedding") && key != "created_at");
        record
    };
    sandbox.write_lines("base/memories.jsonl", &Vec::from_iter(sandbox.read("base/memories.jsonl").lines().map(bare)));
    sandbox.reseal("base");
    std::fs::remove_file(sandbox.path("replica.db")).unwrap();
    sandbox.ok("hydrate --file base --db replica.db");
    sandbox.sync();
    sandbox.assert_in_step();
}

#[test]
fn two_sources_stay_apart_whatever_the_receiver_has_forgotten() {
    for are_named in [true, false] {
        let sandbox = pair();
        ["a", "b", "c"].iter().for_each(|id| add(&sandbox, "second.db", id));
        sandbox.ok("snapshot --db second.db --file second --package");
        sandbox.ok("hydrate --file second --db replica.db");
        sandbox.reword("source.db", 1, "edited");
        sandbox.sync();
        sandbox.ok(&format!("forget --db replica.db {}", id(9)));
        sandbox.ok("delta produce --base second --db second.db --out of-second");
        let store_id = sandbox.read_json("second/manifest.json")["store_id"].take();
        assert_eq!(sandbox.read_json("of-second/manifest.json")["store_id"], store_id);
        assert_ne!(sandbox.read_json("delta/manifest.json")["store_id"], store_id);
        if !are_named {
            sandbox.edit_manifest("of-second", |manifest| manifest["store_id"] = json!(null));
        }
        sandbox.ok("delta apply --delta of-second --db replica.db");
        sandbox.reword("source.db", 1, "fact number 1 of the brain");
        assert_eq!(sandbox.sync()["undone"], 1);
    }
}

#[test]
fn a_second_source_with_the_same_base_undoes_nothing_of_the_first() {
    let sandbox = pair();
    sandbox.ok("hydrate --file base --db second.db");
    add(&sandbox, "source.db", "of-first");
    add(&sandbox, "second.db", "of-second");
    sandbox.sync();
    sandbox.ok("delta produce --base base --db second.db --out of-second");
    assert_eq!(counts(&sandbox.ok("delta apply --delta of-second --db replica.db"), ["applied", "undone"]), [1, 0]);
    assert_eq!(sandbox.rows("replica.db").len(), 12);
}
