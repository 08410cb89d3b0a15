//! What becomes of edits.

use std::fs;

use serde_json::{Value, json};

use super::{conflicts, files_in, pair, settle, sync, texts};
use crate::support::Sandbox;

fn values(conflict: &Value) -> Vec<Value> {
    conflict["values"].as_array().unwrap().iter().map(|side| json!([side["name"], side["value"]])).collect()
}

#[test]
fn changes_to_different_fields_merge_and_a_sync_with_nothing_to_do_writes_nothing() {
    let sandbox = pair(3);
    sandbox.ok("edit m0 --db a.db --fact zebra");
    sandbox.ok("edit m0 --db b.db --tag urgent --importance 0.9");
    settle(&sandbox, &["a", "b"]);
    let row = sandbox.column("a.db", "SELECT fact_text || tags || importance FROM memories WHERE id = 'm0'");
    assert_eq!((row, conflicts(&sandbox, "b")), (vec![r#"zebra["urgent"]0.9"#.to_owned()], vec![]));
    assert_eq!(sandbox.ok("search zebra --db b.db")[0]["memory_id"], "m0");
    // Neither side's version 2 is the merge.
    sandbox.refuses("edit m0 --db a.db --fact late --expected-version 2", "version_conflict");
    let before = sandbox.files();
    assert_eq!(sync(&sandbox, "a")["sent"], 0);
    assert_eq!(sandbox.files(), before);
}

#[test]
fn a_conflict_shows_both_texts_everywhere_until_someone_resolves_it() {
    let sandbox = pair(2);
    sandbox.sql("a.db", "UPDATE memories SET fact_text = 'early', updated_at = '2090-01-01T00:00:00Z' WHERE id = 'm0'");
    sandbox.sql("b.db", "UPDATE memories SET fact_text = 'late', updated_at = '2091-01-01T00:00:00Z' WHERE id = 'm0'");
    settle(&sandbox, &["a", "b"]);
    sandbox.ok("sync --db c.db --repo repo");
    for name in ["a", "b", "c"] {
        assert_eq!(values(&conflicts(&sandbox, name)[0]), [json!(["b", "late"]), json!(["a", "early"])]);
        assert_eq!(sync(&sandbox, name)["conflicts"], 1);
    }
    // An edit follows what it saw, although its clock is far behind, and leaves the other side open.
    sandbox.ok("edit m0 --db a.db --fact third");
    settle(&sandbox, &["a", "b"]);
    assert_eq!(values(&conflicts(&sandbox, "b")[0]), [json!(["a", "third"]), json!(["a", "early"])]);

    assert_eq!(sandbox.run("sync resolve m0 --keep 3 --db b.db").code, Some(2));
    sandbox.refuses("sync resolve m1 --keep 1 --db b.db", "no_conflict");
    sandbox.ok("sync resolve m0 --keep 2 --db b.db");
    settle(&sandbox, &["b", "a", "c"]);
    assert_eq!((texts(&sandbox, "c")[0].as_str(), conflicts(&sandbox, "a")), ("early", vec![]));
    let log = sandbox.ok("sync log --db c.db --id m0");
    let log =
        log.as_array().unwrap().iter().map(|entry| format!("{} {}", entry["name"], entry["action"]).replace('"', ""));
    assert_eq!(Vec::from_iter(log), ["b resolved", "a edited", "b edited", "a edited", "a added"]);
}

#[test]
fn two_resolutions_that_differ_are_a_conflict_again() {
    let sandbox = pair(1);
    sandbox.ok("edit m0 --db a.db --fact one");
    sandbox.ok("edit m0 --db b.db --fact two");
    settle(&sandbox, &["a", "b"]);
    sandbox.ok("sync resolve m0 --keep 1 --db a.db");
    sandbox.ok("sync resolve m0 --keep 2 --db b.db");
    settle(&sandbox, &["a", "b"]);
    assert_eq!(values(&conflicts(&sandbox, "a")[0]).len(), 2);
    sandbox.ok("edit m0 --db a.db --fact both");
    sandbox.ok("sync resolve m0 --keep 1 --db a.db");
    settle(&sandbox, &["a", "b"]);
    assert_eq!((texts(&sandbox, "b"), conflicts(&sandbox, "b")), (vec!["both".into()], vec![]));
}

#[test]
fn the_same_fact_added_twice_becomes_one_memory_and_an_edit_of_either_counts() {
    let sandbox = pair(0);
    sandbox.ok("add --db a.db --identifier tea --fact green --source chat --tag drink");
    let id = sandbox.ok("add --db b.db --identifier tea --fact green --source mail")["memory_id"].take();
    sync(&sandbox, "b");
    sandbox.ok("sync --db c.db --repo repo");
    sync(&sandbox, "a");
    sandbox.ok(&format!("edit {} --db c.db --fact black", id.as_str().unwrap()));
    settle(&sandbox, &["c", "a", "b"]);
    assert_eq!(sandbox.column("b.db", "SELECT fact_text || tags FROM memories"), [r#"black["drink"]"#]);
    assert!(conflicts(&sandbox, "b").is_empty());
}

#[test]
fn what_plain_sql_does_is_picked_up_also_without_the_triggers() {
    let sandbox = pair(4);
    let replace = "INSERT OR REPLACE INTO memories (id, identifier, fact_text, content_hash)
                   SELECT 'again', identifier, fact_text, content_hash FROM memories WHERE id = 'm2'";
    sandbox
        .sql("a.db", "UPDATE memories SET fact_text = 'changed' WHERE id = 'm0'; DELETE FROM memories WHERE id = 'm1'");
    sandbox.sql("a.db", &format!("{replace}; INSERT INTO memories_fts(memories_fts) VALUES ('rebuild')"));
    sandbox.sql(
        "b.db",
        "DROP TRIGGER shared_ai; INSERT INTO memories (id, identifier, fact_text) VALUES ('n', 'x', 'new')",
    );
    settle(&sandbox, &["a", "b"]);
    assert_eq!(sandbox.column("b.db", "SELECT id FROM memories ORDER BY 1"), ["again", "m0", "m3", "n"]);
    assert_eq!(texts(&sandbox, "b")[0], "changed");
}

#[test]
fn a_row_that_gets_a_new_id_stays_although_its_removal_comes_last() {
    let sandbox = pair(1);
    sandbox.sql("a.db", "CREATE TABLE copy AS SELECT * FROM memories; DELETE FROM memories");
    let before = files_in(&sandbox, "repo");
    sync(&sandbox, "a");
    let removal = files_in(&sandbox, "repo").into_iter().find(|name| !before.contains(name)).unwrap();
    sandbox.sql("a.db", "UPDATE copy SET id = 'new'; INSERT INTO memories SELECT * FROM copy");
    sync(&sandbox, "a");
    fs::rename(sandbox.path(&format!("repo/{removal}")), sandbox.path("late")).unwrap();
    sync(&sandbox, "b");
    fs::rename(sandbox.path("late"), sandbox.path(&format!("repo/{removal}"))).unwrap();
    sync(&sandbox, "b");
    settle(&sandbox, &["a", "b"]);
    assert_eq!(texts(&sandbox, "a").len(), 1);
}

#[test]
fn a_text_that_one_memory_had_and_another_has_makes_no_twins() {
    let sandbox = pair(2);
    let (old, before) = (texts(&sandbox, "a"), files_in(&sandbox, "repo"));
    sandbox.ok("sync --db c.db --repo repo");
    sandbox.sql("a.db", "CREATE TABLE copy AS SELECT * FROM memories WHERE id = 'm0'");
    sandbox.ok("edit m0 --db a.db --fact newer");
    sync(&sandbox, "a");
    let edit = files_in(&sandbox, "repo").into_iter().find(|name| !before.contains(name)).unwrap();
    sandbox.sql("a.db", "UPDATE copy SET id = 'again'; INSERT INTO memories SELECT * FROM copy");
    sync(&sandbox, "a");
    fs::rename(sandbox.path(&format!("repo/{edit}")), sandbox.path("late")).unwrap();
    sync(&sandbox, "c");
    fs::rename(sandbox.path("late"), sandbox.path(&format!("repo/{edit}"))).unwrap();
    settle(&sandbox, &["c", "a", "b"]);
    assert_eq!(texts(&sandbox, "b"), [&old[0], &old[1], "newer"]);

    for (id, text) in [("m0", "between"), ("again", "newer"), ("m0", &old[0])] {
        let mut edit = sandbox.command(&format!("edit {id} --db a.db --fact"));
        assert!(edit.arg(text).output().unwrap().status.success());
    }
    settle(&sandbox, &["a", "b"]);
    assert_eq!(sandbox.column("b.db", "SELECT id FROM memories ORDER BY fact_text"), ["m0", "m1", "again"]);
    assert!(conflicts(&sandbox, "b").is_empty());
}

#[test]
fn a_memory_that_leaves_the_shared_namespaces_leaves_the_files_and_catches_up_when_it_is_back() {
    let sandbox = Sandbox::new();
    let id = sandbox.ok("add --db a.db --namespace team --identifier x --fact before")["memory_id"].take();
    ["a", "b"].iter().for_each(|name| drop(sandbox.ok(&format!("sync --db {name}.db --repo repo --namespace team"))));
    sandbox.sql("a.db", "UPDATE memories SET namespace = 'own'");
    sync(&sandbox, "a");
    assert!(!crate::repository::holds(&sandbox, "repo", "before"));
    sandbox.ok(&format!("edit {} --db b.db --fact after", id.as_str().unwrap()));
    ["b", "a"].iter().for_each(|name| drop(sync(&sandbox, name)));
    sandbox.sql("a.db", "UPDATE memories SET namespace = 'team'");
    settle(&sandbox, &["a", "b"]);
    assert_eq!((texts(&sandbox, "a"), conflicts(&sandbox, "a")), (vec!["after".into()], vec![]));
    assert_eq!(sandbox.ok("sync --db c.db --repo repo --namespace taem")["warnings"][0]["reason"], "empty_filter");
}

#[test]
fn copies_that_were_edited_before_their_first_sync_merge() {
    let sandbox = Sandbox::new();
    let id = sandbox.ok("add --db a.db --identifier tea --fact green --tag old")["memory_id"].take();
    fs::copy(sandbox.path("a.db"), sandbox.path("b.db")).unwrap();
    sandbox.ok(&format!("edit {} --db a.db --fact black", id.as_str().unwrap()));
    sandbox.ok(&format!("edit {} --db b.db --tag new", id.as_str().unwrap()));
    ["a", "b"].iter().for_each(|name| drop(sandbox.ok(&format!("sync --db {name}.db --repo repo"))));
    settle(&sandbox, &["a", "b"]);
    assert_eq!(sandbox.column("a.db", "SELECT fact_text || tags FROM memories"), [r#"black["new"]"#]);
    assert!(conflicts(&sandbox, "a").is_empty());
}

#[test]
fn a_restored_or_copied_store_gets_its_own_id_and_sets_nobody_back() {
    let sandbox = pair(3);
    sandbox.ok("snapshot --db a.db --file backup --package");
    let (bytes, id) = (fs::read(sandbox.path("a.db")).unwrap(), sync(&sandbox, "a")["store"].take());
    sandbox.ok("edit m0 --db a.db --fact newer");
    sandbox.ok("forget m1 --db a.db");
    sync(&sandbox, "a");

    sandbox.ok("hydrate --file backup --db restored.db");
    let files = files_in(&sandbox, "repo");
    assert_eq!(sandbox.ok("sync --db restored.db --repo repo")["sent"], 0);
    assert_eq!(files_in(&sandbox, "repo"), files);
    for name in ["copy", "a"] {
        sandbox.write(&format!("{name}.db"), &bytes);
        sandbox.ok(&format!("add --db {name}.db --identifier x --fact from-{name}"));
        assert_ne!(sync(&sandbox, name)["store"], id);
    }
    settle(&sandbox, &["a", "b", "copy", "restored"]);
    assert_eq!(texts(&sandbox, "b")[1..], ["from-a", "from-copy", "newer"]);
    assert!(conflicts(&sandbox, "b").is_empty());

    let id = sync(&sandbox, "b")["store"].take();
    fs::rename(sandbox.path("b.db"), sandbox.path("moved.db")).unwrap();
    assert_eq!(sync(&sandbox, "moved")["store"], id);
}

#[test]
fn only_the_named_namespaces_leave_and_come() {
    let sandbox = Sandbox::new();
    for (name, namespace) in [("a", "team"), ("a", "private"), ("b", "other")] {
        sandbox.ok(&format!("add --db {name}.db --namespace {namespace} --identifier x --fact about-{namespace}"));
    }
    sandbox.ok("sync --db b.db --repo repo");
    sandbox.ok("sync --db a.db --repo repo --namespace team");
    sandbox.ok("add --db a.db --namespace private --identifier x --fact about-private-too");
    sync(&sandbox, "b");
    sandbox.sql(
        "a.db",
        "UPDATE memories SET namespace = 'private', fact_text = 'about-private-now' WHERE namespace = 'team'",
    );
    ["a", "b"].iter().for_each(|name| drop(sync(&sandbox, name)));
    assert_eq!(texts(&sandbox, "b"), ["about-other", "about-team"]);
    assert_eq!(texts(&sandbox, "a").len(), 3);
    assert!(!crate::repository::holds(&sandbox, "repo", "about-private"));
    sandbox.ok("sync --db a.db --namespace team --namespace other");
    assert_eq!(texts(&sandbox, "a")[0], "about-other");
}

#[test]
fn typed_records_keep_their_statuses_without_conflicts() {
    let sandbox = pair(0);
    let first = sandbox.ok("record add decision --db a.db --chosen SQS --rationale managed");
    settle(&sandbox, &["a", "b"]);
    let id = first["id"].as_str().unwrap();
    sandbox.ok(&format!("record supersede {id} --db b.db --title Kafka --rationale replay"));
    settle(&sandbox, &["b", "a"]);
    assert_eq!(sandbox.ok(&format!("record show {id} --db a.db"))["status"], "superseded");
    assert_eq!(sync(&sandbox, "a")["conflicts"], 0);
}
