//! Forgets, deletes by other programs, and deletes that are held.

use std::fs;

use super::{conflicts, files_in, pair, settle, store_holds, sync, texts};
use crate::repository::holds;

#[test]
fn a_forget_beats_an_edit_and_leaves_no_byte_in_any_store_or_file() {
    let sandbox = pair(3);
    sandbox.ok("edit m0 --db a.db --fact secretone");
    sandbox.ok("edit m0 --db b.db --fact secrettwo");
    settle(&sandbox, &["a", "b"]);
    sandbox.ok("edit m0 --db b.db --fact secretthree");
    sync(&sandbox, "b");
    sandbox.ok("forget m0 --db a.db");
    assert!(!store_holds(&sandbox, "a", "secret"));
    sync(&sandbox, "a");
    let status = sandbox.ok("sync status --db a.db");
    assert!(status["members"].as_array().unwrap().iter().any(|it| it["name"] == "b" && it["files_to_erase"] != 0));
    settle(&sandbox, &["b", "a"]);
    sandbox.ok("sync --db c.db --repo repo");
    for name in ["a", "b", "c"] {
        assert_eq!((texts(&sandbox, name).len(), store_holds(&sandbox, name, "secret")), (2, false), "{name}");
        assert!(conflicts(&sandbox, name).is_empty());
    }
    assert!(!holds(&sandbox, "repo", "secret") && holds(&sandbox, "repo", "m1"));
    assert_eq!(sandbox.ok("sync log --db c.db --id m0")[0]["action"], "forgotten");
}

#[test]
fn a_forgotten_fact_comes_back_only_if_someone_adds_it_knowingly() {
    let sandbox = pair(0);
    let add = |name: &str| sandbox.ok(&format!("add --db {name}.db --identifier x --fact same"));
    ["a", "b"].iter().for_each(|name| drop(add(name)));
    sandbox.ok("snapshot --db b.db --file backup --package");
    sandbox.ok("forget --db a.db --identifier x");
    settle(&sandbox, &["b", "a"]);
    assert!(texts(&sandbox, "b").is_empty());

    add("b");
    settle(&sandbox, &["b", "a"]);
    assert_eq!(texts(&sandbox, "a"), ["same"]);
    sandbox.ok("forget --db a.db --identifier x");
    settle(&sandbox, &["a", "b"]);
    sandbox.ok("hydrate --file backup --db b.db --revive");
    assert_eq!(sync(&sandbox, "b")["warnings"][0]["reason"], "new_id");
    settle(&sandbox, &["a", "b"]);
    assert_eq!(texts(&sandbox, "a"), ["same"]);
}

#[test]
fn a_row_that_another_program_puts_back_is_forgotten_again() {
    let sandbox = pair(2);
    sandbox.ok("forget m0 --db a.db");
    let other = sandbox.path("b.db");
    sandbox.sql(
        "a.db",
        &format!("ATTACH '{}' AS b; INSERT INTO memories SELECT * FROM b.memories WHERE id = 'm0'", other.display()),
    );
    settle(&sandbox, &["a", "b"]);
    assert_eq!(sandbox.column("b.db", "SELECT id FROM memories"), ["m1"]);
}

#[test]
fn an_edit_outlives_a_delete_that_is_no_forget() {
    for order in [["a", "b"], ["b", "a"]] {
        let sandbox = pair(2);
        let before = texts(&sandbox, "a");
        sandbox.sql("a.db", "DELETE FROM memories WHERE id = 'm0'");
        sandbox.ok("edit m0 --db b.db --tag keep");
        settle(&sandbox, &order);
        assert_eq!(texts(&sandbox, "a"), before);
    }
}

#[test]
fn a_mass_delete_is_held_until_it_is_confirmed_or_undone() {
    let sandbox = pair(10);
    sandbox.ok("edit m9 --db b.db --fact theirs");
    settle(&sandbox, &["b", "a"]);
    sandbox.sql("a.db", "DELETE FROM memories WHERE id > 'm3'");
    sandbox.ok("forget m0 --db a.db");
    sandbox.refuses("sync --db a.db", "deletes_held");
    assert_eq!(sandbox.ok("sync status --db a.db")["warnings"][0]["reason"], "deletes_held");
    assert_eq!(sandbox.ok("sync --db a.db --undo-deletes")["added"], 6);
    settle(&sandbox, &["a", "b"]);
    assert_eq!(texts(&sandbox, "b").len(), 9);
    sandbox.ok("forget m1 m2 m3 m4 m5 --db a.db");
    assert_eq!(sandbox.ok("sync --db a.db --undo-deletes")["added"], 5);

    sandbox.sql("a.db", "DELETE FROM memories");
    sandbox.ok("sync --db a.db --allow-mass-delete");
    assert_eq!(sync(&sandbox, "b")["deleted"], 9);
}

#[test]
fn what_a_store_forgot_before_it_joined_is_held_too() {
    let sandbox = pair(10);
    sandbox.ok("snapshot --db a.db --file backup --package");
    sandbox.ok("hydrate --file backup --db c.db");
    sandbox.ok("forget m0 m1 m2 m3 m4 m5 m6 --db c.db");
    sandbox.refuses("sync --db c.db --repo repo", "deletes_held");
    sandbox.ok("sync --db c.db --repo repo --undo-deletes");
    settle(&sandbox, &["c", "a"]);
    assert_eq!(texts(&sandbox, "a").len(), 10);
}

#[test]
fn an_undo_waits_for_a_whole_repository() {
    let sandbox = pair(4);
    let name = format!("repo/{}", files_in(&sandbox, "repo")[0]);
    let bytes = fs::read(sandbox.path(&name)).unwrap();
    for store in ["a", "b"] {
        sandbox.sql(&format!("{store}.db"), "DELETE FROM memories");
        let undo = format!("sync --db {store}.db --undo-deletes");
        sandbox.write(&name, &bytes[..200]);
        sandbox.refuses(&undo, "undo_incomplete");
        fs::remove_file(sandbox.path(&name)).unwrap();
        sandbox.refuses(&undo, "undo_incomplete");
        sandbox.write(&name, &bytes);
        assert_eq!(sandbox.ok(&undo)["added"], 4);
    }
}

#[test]
fn a_forget_reaches_the_files_of_a_store_that_was_restored_or_is_gone() {
    let sandbox = pair(3);
    let texts = texts(&sandbox, "a");
    fs::copy(sandbox.path("a.db"), sandbox.path("old.db")).unwrap();
    fs::rename(sandbox.path("old.db"), sandbox.path("a.db")).unwrap();
    sync(&sandbox, "a");
    sandbox.ok("forget m0 --db b.db");
    settle(&sandbox, &["b", "a"]);
    assert!(!holds(&sandbox, "repo", &texts[0]));

    let gone = sync(&sandbox, "a")["store"].as_str().unwrap()[..8].to_owned();
    sandbox.ok("forget m1 --db b.db");
    sync(&sandbox, "b");
    assert!(sandbox.run("sync status --db b.db").stdout.contains("--retire"));
    sandbox.ok(&format!("sync --db b.db --retire {gone}"));
    assert!(!holds(&sandbox, "repo", &texts[1]));
    assert_eq!(sandbox.ok("sync --db c.db --repo repo")["added"], 1);
}
