//! `backup restore`, and the commands that read a backup.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use super::{CREATE, backups, brain, damage, night, text};
use crate::support::{Sandbox, fact, facts, sha256, with};

const RESTORE: &str = "backup restore --repo repo";

fn ids(sandbox: &Sandbox, db: &str) -> Vec<String> {
    sandbox.column(db, "SELECT id FROM memories ORDER BY id")
}

#[test]
fn a_time_names_the_last_backup_up_to_it() {
    let sandbox = brain(2);
    let made = [1, 2, 5].map(|day| night(&sandbox, day, ""));
    let count = |at: &str| sandbox.ok(&format!("verify repo@{at}"))["record_count"].as_u64().unwrap();
    let times =
        ["2027-01-01", "2027-01-02T01:59Z", "2027-01-02T02:00", "2027-01-02T02:30+01:00", "2027-01-04", "latest", "0s"];
    assert_eq!(times.map(count), [3, 3, 4, 3, 4, 5, 5]);
    assert_eq!((count(text(&made[1], "id")), count(&text(&made[0], "id")[..8])), (4, 3));
    for at in ["2026-12-31", "tuesday", "ffffffff", "01/02/2027"] {
        sandbox.refuses(&format!("{RESTORE} --db new.db --at {at}"), "unknown_backup");
    }
    assert_eq!(sandbox.ok("diff repo@2027-01-01 repo@2027-01-05")["counts"]["added"], 2);
    assert_eq!(sandbox.ok("inspect repo@2027-01-02")["created_at"], "2027-01-02T02:00:00Z");
    assert!(sandbox.run("list --db repo@2027-01-02").stdout.contains("news-of-day-2"));
    assert!(!sandbox.run("search --db repo@2027-01-01 --query news").stdout.contains("news-of-day-2"));
    assert_eq!(sandbox.ok("hydrate --file repo@2027-01-02 --db new.db")["loaded"], 4);
}

#[test]
fn a_clock_that_goes_back_does_not_hide_the_latest() {
    let sandbox = brain(2);
    night(&sandbox, 9, "");
    night(&sandbox, 3, "");
    sandbox.ok("backup prune --repo repo --keep-last 1");
    assert_eq!(sandbox.ok("diff repo brain.db")["equal"], true);
}

#[test]
fn an_overwrite_is_exact_happens_in_place_and_can_be_undone() {
    let sandbox = brain(6);
    sandbox.ok(&format!("{CREATE} --time 2027-01-01"));
    let then = sandbox.rows("brain.db");
    // Two memories swap their texts, one gets another id, and one an annotation that a plain restore would keep.
    sandbox.sql(
        "brain.db",
        r#"CREATE TEMP TABLE old AS SELECT * FROM memories; DELETE FROM memories WHERE id IN ('id-000000', 'id-000002');
           UPDATE old SET id = iif(id = 'id-000000', 'id-000002', 'id-000000') WHERE id IN ('id-000000', 'id-000002');
           INSERT INTO memories SELECT * FROM old WHERE id IN ('id-000000', 'id-000002');
           UPDATE memories SET id = 'renamed' WHERE id = 'id-000003';
           UPDATE memories SET metadata_json = '{"annotations": {"namespaces": {}, "schema_version": 1}}' WHERE id = 'id-000004'"#,
    );
    sandbox.ok("add --db brain.db --identifier late --fact unsaved");
    let (now, server) = (sandbox.rows("brain.db"), Connection::open(sandbox.path("brain.db")).unwrap());
    let count = || server.query_one("SELECT count(*) FROM memories", [], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!(count(), 7);

    assert_eq!(sandbox.run(&format!("--json {RESTORE} --db brain.db")).json()["error"]["reason"], "would_overwrite");
    let trial = sandbox.ok(&format!("{RESTORE} --db brain.db --overwrite --dry-run"));
    assert_eq!(
        (&trial["deleted"], sandbox.rows("brain.db"), backups(&sandbox, "repo").len()),
        (&json!(2), now.clone(), 1)
    );
    let report = sandbox.ok(&format!("{RESTORE} --db brain.db --overwrite"));
    assert_eq!((&report["deleted"], sandbox.rows("brain.db"), count()), (&json!(2), then.clone(), 6));
    sandbox.assert_sound("brain.db");

    // What was replaced is never taken for the latest.
    sandbox.ok(&format!("{RESTORE} --db brain.db --overwrite"));
    assert_eq!(sandbox.rows("brain.db"), then);
    sandbox.ok(&format!("{RESTORE} --db brain.db --overwrite --at {}", text(&report["replaced"], "id")));
    assert_eq!(sandbox.rows("brain.db"), now);
}

#[test]
fn a_namespace_or_a_memory_comes_back_alone() {
    let sandbox = brain(6);
    sandbox.ok(CREATE);
    sandbox.sql("brain.db", "DELETE FROM memories WHERE id < 'id-000004'");
    sandbox.ok("edit --db brain.db id-000004 --fact mistaken");
    for owner in ["ann", "bob"] {
        sandbox.store("brain.db", &[with(fact(owner, "new", owner), json!({"namespace": owner}))]);
    }
    let refused =
        |flags: &str| sandbox.run(&format!("--json {RESTORE} --db brain.db {flags}")).json()["error"]["reason"].take();
    assert_eq!([refused("--id id-000004"), refused("--namespace ann")], ["would_overwrite"; 2]);
    assert_eq!([refused("--id nobody"), refused("--namespace eve")], ["unknown_memory", "empty_filter"]);

    assert_eq!(sandbox.ok(&format!("{RESTORE} --db brain.db --id id-000001"))["restored"], 1);
    assert_eq!(ids(&sandbox, "brain.db"), ["ann", "bob", "id-000001", "id-000004", "id-000005"]);
    sandbox.ok(&format!("{RESTORE} --db brain.db --id id-000004 --overwrite"));
    assert_eq!(
        sandbox.column("brain.db", "SELECT fact_text FROM memories WHERE id = 'id-000004'"),
        ["fact number 4 of the brain"]
    );
    sandbox.ok(&format!("{RESTORE} --db brain.db --namespace ann --overwrite"));
    assert_eq!(ids(&sandbox, "brain.db"), ["bob", "id-000000", "id-000001", "id-000002", "id-000004", "id-000005"]);
    sandbox.ok(&format!("{RESTORE} --db bob.db --namespace bob"));
    assert_eq!(ids(&sandbox, "bob.db"), ["id-000001", "id-000003", "id-000005"]);
}

#[test]
fn no_date_brings_back_what_was_forgotten() {
    let sandbox = brain(300);
    night(&sandbox, 1, "");
    sandbox.ok("forget --db brain.db --namespace ann");
    night(&sandbox, 2, "--new-base");
    sandbox.ok("forget --db brain.db id-000001");
    night(&sandbox, 3, "");
    night(&sandbox, 4, "");
    let report = sandbox.ok(&format!("{RESTORE} --db old.db --at 2027-01-01"));
    assert_eq!([&report["restored"], &report["forgotten"]], [150, 151]);
    assert_eq!(sandbox.column("old.db", "SELECT count(*) FROM tombstones"), ["151"]);
    assert_eq!(sandbox.ok("verify repo@2027-01-01")["record_count"], 150);

    // The store knows of one more than the repository does.
    sandbox.ok("forget --db brain.db id-000003");
    sandbox.ok(&format!("{RESTORE} --db brain.db --at 2027-01-01 --overwrite"));
    assert_eq!(ids(&sandbox, "brain.db").len(), 149);
    let one = format!("{RESTORE} --db brain.db --at 2027-01-01 --id id-000001");
    assert_eq!(sandbox.run(&format!("--json {one}")).json()["error"]["reason"], "forgotten");
    assert_eq!(sandbox.ok(&format!("{one} --revive"))["restored"], 1);
    night(&sandbox, 5, "");
    assert_eq!(sandbox.ok("diff repo brain.db")["equal"], true);
}

#[test]
fn a_memory_that_another_program_adds_again_is_restored_until_it_is_forgotten_again() {
    let sandbox = brain(3);
    sandbox.sql("brain.db", "CREATE TABLE spare AS SELECT * FROM memories WHERE id = 'id-000001'");
    sandbox.ok("forget --db brain.db id-000001");
    sandbox.sql("brain.db", "INSERT INTO memories SELECT * FROM spare");
    night(&sandbox, 1, "");
    assert_eq!(sandbox.ok("diff repo brain.db")["equal"], true);
    sandbox.ok("forget --db brain.db id-000001");
    night(&sandbox, 2, "");
    assert_eq!(sandbox.ok("verify repo@2027-01-01")["record_count"], 3);
}

#[test]
fn a_restored_store_goes_on_with_the_history() {
    let sandbox = brain(4);
    night(&sandbox, 1, "");
    for day in [2, 3] {
        fs::remove_file(sandbox.path("brain.db")).unwrap();
        sandbox.ok(&format!("{RESTORE} --db brain.db"));
        night(&sandbox, day, "");
    }
    sandbox.ok("forget --db brain.db id-000001");
    night(&sandbox, 4, "");
    assert_eq!(backups(&sandbox, "repo").len(), 4);
    assert_eq!(sandbox.ok(&format!("{RESTORE} --db first.db --at 2027-01-01"))["forgotten"], 1);

    // A service that lost its store has made an empty one.
    fs::remove_file(sandbox.path("brain.db")).unwrap();
    sandbox.store("brain.db", &[]);
    sandbox.ok(&format!("{RESTORE} --db brain.db --overwrite"));
    sandbox.ok(CREATE);
    assert_eq!(sandbox.ok("backup check --repo repo --max-age 1h")["valid"], true);
    assert_eq!((backups(&sandbox, "repo").len(), ids(&sandbox, "brain.db").len()), (6, 7));
}

#[test]
fn a_damaged_later_backup_does_not_hold_up_an_earlier_one() {
    let sandbox = brain(2);
    let made = [1, 2, 3].map(|day| night(&sandbox, day, ""));
    damage(&sandbox, &made[2]);
    sandbox.refuses(&format!("{RESTORE} --db new.db"), "damaged_backup");
    let report = sandbox.ok(&format!("{RESTORE} --db new.db --at 2027-01-02"));
    assert_eq!((&report["restored"], &report["warnings"][0]["reason"]), (&json!(4), &json!("damaged_backup")));
}

#[test]
fn the_bytes_of_files_are_stored_once_and_come_back_as_they_were() {
    let sandbox = Sandbox::new();
    let file =
        |id: &str| json!({"id": id, "identifier": id, "memory_type": "file", "source_uri": id, "byte_length": 5});
    let checked = with(file("fixed"), json!({"source_checksum": sha256("fixed")}));
    ["fixed", "draft"].iter().for_each(|name| sandbox.write(name, name));
    sandbox.store("brain.db", &[facts(2), vec![checked, file("draft")]].concat());
    assert_eq!([1, 2].map(|day| night(&sandbox, day, "")["attachments"].clone()), [2, 0]);
    sandbox.write("draft", "final");
    fs::remove_file(sandbox.path("fixed")).unwrap();
    let report = night(&sandbox, 3, "");
    assert_eq!([&report["attachments"], &report["files_left_behind"]], [1, 0]);
    assert_eq!(report["warnings"][0]["reason"], "attachment_carried_over");

    sandbox.ok("forget --db brain.db id-000001");
    sandbox.ok("backup prune --repo repo --forgotten");
    for (day, draft) in [(2, "draft"), (3, "final")] {
        assert_eq!(sandbox.ok(&format!("{RESTORE} --db {day}.db --at 2027-01-0{day}"))["attachments"], 2);
        ["fixed", draft]
            .iter()
            .for_each(|text| assert_eq!(sandbox.read(&format!("{day}.db.attachments/{}", sha256(text))), *text));
    }
}
