//! Rows that the receiver has changed itself.

use serde_json::json;

use super::{APPLY, PRODUCE, Syncing, id, pair};
use crate::support::{Sandbox, fact, with};

type Change = fn(&Sandbox, &str);

#[test]
fn a_row_that_both_changed_stops_everything_until_it_is_settled() {
    let edit: Change = |sandbox, db| sandbox.reword(db, 1, &format!("edited in {db}"));
    let weigh: Change = |sandbox, db| sandbox.set(db, 1, &format!("importance = 0.{}", db.len()));
    let link: Change = |sandbox, db| sandbox.set(db, 1, &format!("parent_memory = '{db}'"));
    let delete: Change = |sandbox, db| sandbox.delete(db, 1);
    for (theirs, ours) in [(edit, edit), (edit, weigh), (edit, link), (link, link), (edit, delete), (delete, link)] {
        let sandbox = pair();
        theirs(&sandbox, "source.db");
        sandbox.reword("source.db", 2, "no conflict");
        ours(&sandbox, "replica.db");
        sandbox.ok(PRODUCE);
        let error = sandbox.refuses(APPLY, "state_divergence");
        assert_eq!((&error["id"], &error["op"]), (&json!(id(1)), &sandbox.operations()[0]["op_id"]));
        sandbox.refuses(&format!("{APPLY} --dry-run"), "state_divergence");

        let own = sandbox.rows("replica.db").remove(1);
        let kept = sandbox.ok(&format!("{APPLY} --on-conflict keep"));
        assert_eq!(json!([kept["applied"], kept["conflicts"], kept["in_step"]]), json!([1, 1, false]));
        assert!(own["id"] != id(1).into() || sandbox.rows("replica.db").contains(&own));
        assert_eq!(sandbox.ok(&format!("{APPLY} --on-conflict replace"))["in_step"], true);
        sandbox.assert_in_step();
    }
}

#[test]
fn the_report_names_each_conflict_and_the_way_on() {
    let sandbox = pair();
    for db in ["source.db", "replica.db"] {
        sandbox.reword(db, 1, db);
        sandbox.store(db, &[fact("new", "topic/new", db)]);
    }
    sandbox.ok(PRODUCE);
    let run = sandbox.run(APPLY);
    assert_eq!((run.code, run.stdout.as_str()), (Some(1), ""));
    for wanted in
        ["conflict state_divergence: record=id-000001 op=", "conflict id_reuse: record=new op=", "--on-conflict"]
    {
        assert!(run.stderr.contains(wanted), "{}", run.stderr);
    }
}

#[test]
fn y2_an_addition_that_the_receiver_has_under_its_own_id_is_a_conflict() {
    let sandbox = pair();
    sandbox.store("source.db", &[fact("theirs", "topic/new", "one fact")]);
    sandbox.store("replica.db", &[with(fact("ours", "topic/new", "one fact"), json!({"metadata": {"mine": 1}}))]);
    sandbox.ok(PRODUCE);
    assert!(sandbox.refuses(APPLY, "identity_conflict")["message"].as_str().unwrap().contains("ours"));
    let before = sandbox.rows("replica.db");
    sandbox.ok(&format!("{APPLY} --on-conflict keep"));
    assert_eq!(sandbox.rows("replica.db"), before);
    sandbox.ok(&format!("{APPLY} --on-conflict replace"));
    sandbox.assert_in_step();
}

#[test]
fn a_change_on_top_of_an_earlier_delta_is_a_conflict_for_an_edit_and_for_an_undo() {
    for text in ["second", "fact number 1 of the brain"] {
        let sandbox = pair();
        sandbox.reword("source.db", 1, "first");
        sandbox.sync();
        sandbox.set("replica.db", 1, "updated_at = '2026-03-03T00:00:00Z'");
        sandbox.reword("source.db", 1, text);
        sandbox.ok(PRODUCE);
        sandbox.refuses(APPLY, "state_divergence");
        sandbox.ok(&format!("{APPLY} --on-conflict replace"));
        sandbox.assert_in_step();
    }
}

#[test]
fn an_addition_that_the_receiver_deleted_does_not_come_back_unasked() {
    let sandbox = pair();
    sandbox.store("source.db", &[fact("new", "topic/new", "an addition")]);
    sandbox.sync();
    sandbox.sql("replica.db", "DELETE FROM memories WHERE id = 'new'");
    sandbox.refuses(APPLY, "state_divergence");
}

#[test]
fn a_change_to_a_row_that_no_delta_names_stays_and_is_reported() {
    let sandbox = pair();
    sandbox.set("replica.db", 5, "importance = 0.1");
    sandbox.reword("source.db", 1, "edited");
    assert_eq!(sandbox.sync()["warnings"][0]["reason"], "stores_differ");
    assert_eq!(sandbox.ok("diff source.db replica.db")["changed_fields"], json!({"importance": 1}));
}

#[test]
fn an_undo_without_an_image_is_refused_until_the_base_is_restored() {
    let sandbox = pair();
    ["source.db", "replica.db"].iter().for_each(|db| sandbox.reword(db, 1, "the same edit"));
    assert_eq!(sandbox.sync()["skipped"], 1);
    sandbox.ok("hydrate --file base --db source.db --on-conflict replace");
    sandbox.ok(PRODUCE);
    sandbox.refuses(APPLY, "missing_base_image");
    sandbox.ok("hydrate --file base --db replica.db --on-conflict replace");
    sandbox.ok(APPLY);
    sandbox.assert_in_step();
}

#[test]
fn a_row_that_is_kept_also_keeps_its_identity_from_another() {
    let sandbox = pair();
    sandbox.reword("source.db", 0, "moved on");
    sandbox.reword("source.db", 7, "fact number 0 of the brain");
    sandbox.set("replica.db", 0, "importance = 0.1");
    sandbox.ok(PRODUCE);
    let report = sandbox.ok(&format!("{APPLY} --on-conflict keep"));
    assert_eq!(json!([report["applied"], report["conflicts"]]), json!([0, 2]));
    sandbox.assert_sound("replica.db");
}

#[test]
fn a_write_that_fails_takes_the_others_back() {
    let sandbox = pair();
    sandbox.delete("source.db", 0);
    (1..3).for_each(|number| sandbox.set("source.db", number, "source = 'one'"));
    sandbox.sql("replica.db", "CREATE UNIQUE INDEX own ON memories(source) WHERE source = 'one'");
    sandbox.ok(PRODUCE);
    assert!(!sandbox.refuses(APPLY, "invalid_record")["remedy"].as_str().unwrap().contains("--skip-invalid"));
}

#[test]
fn a_conflict_is_named_also_when_other_rows_of_the_base_have_changed() {
    let sandbox = pair();
    ["source.db", "replica.db"].iter().for_each(|db| sandbox.reword(db, 1, db));
    sandbox.reword("replica.db", 2, "no delta names this row");
    sandbox.ok(PRODUCE);
    let error = sandbox.refuses(APPLY, "state_divergence");
    assert_eq!((&error["id"], &error["findings"][1]["reason"]), (&json!(id(1)), &json!("base_missing")));
    sandbox.refuses(&format!("{APPLY} --on-conflict replace"), "base_missing");
    let report = sandbox.ok(&format!("{APPLY} --on-conflict replace --assume-base"));
    assert_eq!(json!([report["applied"], report["in_step"]]), json!([1, false]));
}
