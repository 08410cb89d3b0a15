//! The files of a repository: late, damaged, lost, many, and beside others.

use std::fs;

use super::{files_in, pair, settle, sync, texts};
use crate::support::Sandbox;

#[test]
fn a_file_that_has_half_arrived_waits_and_later_ones_do_not() {
    let sandbox = pair(2);
    let before = files_in(&sandbox, "repo");
    sandbox.ok("edit m0 --db a.db --fact first");
    sync(&sandbox, "a");
    let name = files_in(&sandbox, "repo").into_iter().find(|name| !before.contains(name)).unwrap();
    sandbox.ok("edit m1 --db a.db --fact second");
    sync(&sandbox, "a");
    let (name, bytes) = (format!("repo/{name}"), fs::read(sandbox.path(&format!("repo/{name}"))).unwrap());
    sandbox.write(&name, &bytes[..bytes.len() / 2]);
    sandbox.write(&name.replace(".sync.", " (conflicted copy).sync."), &bytes);
    let report = sync(&sandbox, "b");
    assert_eq!((&report["waiting"], &report["changed"]), (&1.into(), &1.into()));
    sandbox.write(&name, &bytes);
    sync(&sandbox, "b");
    assert_eq!(texts(&sandbox, "b"), ["first", "second"]);
    sandbox.ok(&format!("verify --strict {name}"));
}

#[test]
fn a_store_sends_again_what_the_repository_has_lost() {
    let sandbox = pair(3);
    sandbox.ok("add --db b.db --identifier x --fact more");
    settle(&sandbox, &["b", "a"]);
    fs::remove_dir_all(sandbox.path("repo")).unwrap();
    sandbox.refuses("sync --db a.db", "not_a_repository");
    sandbox.ok("sync --db a.db --repo repo");
    assert_eq!(sandbox.ok("sync status --db b.db")["unsent"], 1);
    sync(&sandbox, "b");
    assert_eq!(sandbox.ok("sync --db c.db --repo repo")["added"], 4);
}

#[test]
fn a_long_history_stays_in_few_files_and_keeps_its_log() {
    let sandbox = pair(1);
    let mut sizes = Vec::new();
    for round in 0..40 {
        sandbox.sql("a.db", &format!("UPDATE memories SET fact_text = 'round {round}'"));
        sizes.push(sync(&sandbox, "a")["bytes_sent"].as_u64().unwrap());
    }
    assert!(sizes[39] <= sizes[1] + 512 && files_in(&sandbox, "repo").len() < 12, "{sizes:?}");
    sandbox.ok("sync --db c.db --repo repo");
    settle(&sandbox, &["a", "b", "c"]);
    assert_eq!(sync(&sandbox, "b")["conflicts"], 0);
    assert_eq!(sandbox.ok("sync log --db c.db").as_array().unwrap().len(), 41);
}

#[test]
fn backups_and_changes_share_a_repository_and_other_folders_are_refused() {
    let sandbox = pair(2);
    sandbox.ok("backup create --db a.db --repo repo");
    sandbox.ok("backup prune --repo repo --keep-last 1");
    sandbox.ok("backup check --repo repo");
    assert_eq!(sandbox.ok("sync --db c.db --repo repo")["added"], 2);

    let sandbox = Sandbox::new();
    sandbox.write("documents/letter.txt", "Dear");
    sandbox.refuses("sync --db a.db --repo documents", "not_a_repository");
    sandbox.refuses("sync --db a.db", "not_shared");
}

#[test]
fn a_mistyped_repository_is_not_taken_for_a_new_one() {
    let sandbox = pair(2);
    sandbox.refuses("sync --db a.db --repo rpeo", "other_repository");
    sandbox.refuses("sync --db new.db --repo s3:/team", "not_local");
    assert!(!sandbox.path("rpeo").exists());
    sandbox.ok("sync --db b.db --repo moved --resend");
    assert_eq!(sandbox.ok("sync --db c.db --repo moved")["added"], 2);
}
