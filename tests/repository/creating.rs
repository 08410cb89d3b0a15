//! `backup create`: deltas and bases, keys, and which store a backup is of.

use std::fs;

use serde_json::json;

use super::{CREATE, backups, brain, file_of, holds, lose_state, night, text};
use crate::sealing::office;
use crate::support::{Run, Sandbox, facts, sha256};

#[test]
fn a_night_holds_only_what_changed_and_each_file_is_an_ordinary_package() {
    let sandbox = brain(3000);
    let base = sandbox.ok(CREATE);
    sandbox.ok("edit --db brain.db id-000001 --fact corrected");
    sandbox.sql("brain.db", "DELETE FROM memories WHERE id = 'id-000002'");
    let delta = night(&sandbox, 2, "");
    assert_eq!([&delta["added"], &delta["changed"], &delta["deleted"], &delta["record_count"]], [1, 1, 1, 3000]);
    assert_eq!((&delta["parent"], &delta["why_base"]), (&base["id"], &json!(null)));
    assert!(delta["bytes"].as_u64().unwrap() * 20 < base["bytes"].as_u64().unwrap());
    let last = night(&sandbox, 3, "");

    sandbox.ok(&format!("hydrate --file {} --db plain.db", file_of(&base)));
    for backup in [&base, &delta, &last] {
        sandbox.ok(&format!("verify --strict {}", file_of(backup)));
        assert!(sha256(fs::read(sandbox.path(&file_of(backup))).unwrap()).starts_with(text(backup, "id")));
    }
    for backup in [&delta, &last] {
        sandbox.ok(&format!("delta apply --delta {} --db plain.db", file_of(backup)));
    }
    assert_eq!(sandbox.ok("diff brain.db plain.db")["equal"], true);
}

#[test]
fn a_base_is_written_when_a_delta_would_be_long_or_would_lack_its_parent() {
    let sandbox = brain(2400);
    let why = |flags: &str| sandbox.ok(&format!("{CREATE} {flags}"))["why_base"].as_str().unwrap_or("delta").to_owned();
    assert!(why("").contains("first"));
    sandbox.sql("brain.db", "UPDATE memories SET importance = 0.6 WHERE rowid <= 1100");
    assert_eq!(why(""), "delta");
    sandbox.sql("brain.db", "UPDATE memories SET importance = 0.7 WHERE rowid <= 200");
    assert!(why("").contains("too long"));
    assert!(why("--new-base").contains("asked"));
    lose_state(&sandbox);
    assert!(why("").contains("no note"));
    let base = file_of(backups(&sandbox, "repo").last().unwrap());
    assert_eq!(why(""), "delta");
    sandbox.write(&base, "cut short");
    assert!(why("").contains("no longer whole"));

    let files = walkdir::WalkDir::new(sandbox.path("../home")).into_iter().map(|entry| entry.unwrap().into_path());
    let index = files.filter(|path| path.extension().is_some_and(|ending| ending == "index")).last().unwrap();
    let mut bytes = fs::read(&index).unwrap();
    assert!(memchr::memmem::find(&bytes, b"fact number").is_none());
    bytes[20] ^= 1;
    fs::write(index, bytes).unwrap();
    assert!(why("").contains("damaged"));
    assert_eq!(sandbox.ok("diff repo brain.db")["equal"], true);
}

#[test]
fn a_backup_is_made_without_a_home_too() {
    let sandbox = brain(3);
    let run =
        Run::of(sandbox.command(&format!("--json {CREATE}")).env("XDG_STATE_HOME", sandbox.path("brain.db/state")));
    assert_eq!((run.code, &run.json()["warnings"][0]["reason"]), (Some(0), &json!("no_backup_state")));
    assert_eq!(sandbox.ok("verify repo")["record_count"], 3);
}

#[test]
fn a_repository_remembers_that_it_is_encrypted_and_signed() {
    let sandbox = office();
    sandbox.ok(&format!("{CREATE} --encrypt-to bob.pub --sign-key alice"));
    let delta = night(&sandbox, 2, "");
    assert_eq!(
        (&delta["encrypted"], &delta["signed"], delta["parent"].is_string()),
        (&json!(true), &json!(true), true)
    );

    lose_state(&sandbox);
    assert_eq!(sandbox.run(&format!("--json {CREATE}")).json()["error"]["reason"], "signature_required");
    assert_eq!(night(&sandbox, 3, "--sign-key alice")["encrypted"], true);
    assert!(!holds(&sandbox, "repo", "of the brain") && !holds(&sandbox, "../home", "of the brain"));
    sandbox.refuses("backup restore --repo repo --db new.db", "identity_required");
    sandbox.refuses("backup restore --repo repo --db new.db --identity carol", "wrong_key");
    let report = sandbox.ok("backup restore --repo repo --db new.db --identity bob --signers signers");
    assert_eq!((&report["signer"], sandbox.rows("new.db")), (&json!("alice@example.com"), sandbox.rows("brain.db")));
}

#[test]
fn whoever_changes_the_settings_gets_no_backup_to_read() {
    let sandbox = office();
    sandbox.ok(&format!("{CREATE} --encrypt-to bob.pub"));
    let settings = "repo/hotmem-repository.json";
    sandbox.edit(settings, sandbox.read("bob.pub").trim(), sandbox.read("carol.pub").trim());
    sandbox.refuses(CREATE, "repository_changed");
    sandbox.write(settings, r#"{"format": "hotmem-repository-v1"}"#);
    sandbox.refuses(CREATE, "repository_changed");
    fs::remove_file(sandbox.path(settings)).unwrap();
    assert_eq!(sandbox.ok(CREATE)["encrypted"], true);

    fs::remove_file(sandbox.path(settings)).unwrap();
    lose_state(&sandbox);
    assert_eq!(sandbox.run(&format!("--json {CREATE}")).json()["error"]["reason"], "encryption_required");
    sandbox.write(settings, r#"{"format": "hotmem-repository-v1", "recipients": ["carol.pub"]}"#);
    sandbox.refuses(CREATE, "invalid_key");

    // A disk that is not mounted looks like a new repository.
    sandbox.ok(&format!("{CREATE} --encrypt-to bob.pub"));
    fs::remove_dir_all(sandbox.path("repo")).unwrap();
    let report = sandbox.ok(CREATE);
    assert_eq!((&report["encrypted"], &report["warnings"][0]["reason"]), (&json!(true), &json!("not_a_repository")));
    sandbox.ok(CREATE);
    assert_eq!(sandbox.run("--json backup check --repo repo").json()["problems"][0]["reason"], "missing_backup");
    sandbox.ok(&format!("{CREATE} --new-base"));
    sandbox.ok("backup check --repo repo");
}

#[test]
fn new_keys_start_a_new_chain_and_earlier_backups_stay_valid() {
    let sandbox = office();
    night(&sandbox, 1, "");
    let report = night(&sandbox, 2, "--encrypt-to carol.pub --sign-key alice");
    assert_eq!((&report["parent"], &report["warnings"][0]["reason"]), (&json!(null), &json!("new_recipients")));
    assert_eq!(sandbox.ok("backup check --repo repo --identity carol")["valid"], true);
    sandbox.ok("backup restore --repo repo --db new.db --at 2027-01-01 --identity carol");
}

#[test]
fn a_wrong_path_starts_no_repository() {
    let sandbox = brain(2);
    sandbox.write("papers/thesis.txt", "words");
    sandbox.refuses("backup create --db missing.db --repo repo", "not_found");
    sandbox.refuses("backup create --db brain.db --repo .", "output_is_input");
    sandbox.refuses("backup create --db brain.db --repo ann@example.invalid:backups", "not_local");
    sandbox.refuses("backup create --db brain.db --repo s3://backups/brain", "no_credentials");
    for verb in ["list", "check", "restore --db new.db"] {
        sandbox.refuses(&format!("backup {verb} --repo papers"), "not_a_repository");
    }
    assert_eq!(
        sandbox.run("--json backup create --db brain.db --repo papers").json()["error"]["reason"],
        "not_a_repository"
    );
    assert_eq!(fs::read_dir(sandbox.path("papers")).unwrap().count(), 1);
}

fn store_count(sandbox: &Sandbox) -> usize {
    sandbox.ok("backup list --repo repo")["stores"].as_array().unwrap().len()
}

#[test]
fn a_copy_or_another_store_has_a_history_of_its_own() {
    let sandbox = brain(4);
    let first = night(&sandbox, 1, "");
    fs::copy(sandbox.path("brain.db"), sandbox.path("copy.db")).unwrap();
    sandbox.sql("copy.db", "DELETE FROM memories");
    assert_ne!(sandbox.ok("backup create --db copy.db --repo repo")["store"], first["store"]);
    assert_eq!(night(&sandbox, 2, "")["parent"], first["id"]);
    sandbox.refuses("backup restore --repo repo --db new.db", "ambiguous_store");
    assert_eq!(
        sandbox.ok(&format!("backup restore --repo repo --db new.db --store {}", text(&first, "store")))["restored"],
        6
    );

    // The store that was at a path is the one that is meant for it.
    fs::remove_file(sandbox.path("brain.db")).unwrap();
    assert_eq!(sandbox.ok("backup restore --repo repo --db brain.db")["restored"], 6);
    lose_state(&sandbox);
    let names = sandbox.ok("backup list --repo repo")["stores"]
        .as_array()
        .unwrap()
        .iter()
        .map(|store| store["name"].clone())
        .collect::<Vec<_>>();
    assert_eq!(names, ["brain.db", "copy.db"]);
}

#[test]
fn copies_on_two_machines_part_ways() {
    let sandbox = brain(4);
    night(&sandbox, 1, "");
    fs::copy(sandbox.path("brain.db"), sandbox.path("copy.db")).unwrap();
    let elsewhere = |day| {
        let mut command =
            sandbox.command(&format!("backup create --db copy.db --repo repo --time 2027-01-0{day}T03:00Z"));
        assert_eq!(Run::of(command.env("XDG_STATE_HOME", sandbox.path("other"))).code, Some(0));
    };
    elsewhere(1);
    night(&sandbox, 2, "");
    elsewhere(2);
    assert_eq!(store_count(&sandbox), 2);
}

#[test]
fn a_store_of_hotmem_0_2_6_keeps_its_history_when_it_gets_an_id() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(3));
    sandbox.sql("brain.db", "DROP TABLE store_identity; DROP TABLE tombstones");
    let before = fs::read(sandbox.path("brain.db")).unwrap();
    let first = sandbox.ok(&format!("{CREATE} --time 2027-01-01"));
    assert_eq!(sandbox.ok(&format!("{CREATE} --time 2027-01-02"))["parent"], first["id"]);
    assert_eq!(fs::read(sandbox.path("brain.db")).unwrap(), before);
    assert_ne!(night(&sandbox, 3, "")["store"], first["store"]);
    assert_eq!(backups(&sandbox, "repo").len(), 3);
}

#[test]
fn runs_at_once_all_end_well() {
    let sandbox = brain(500);
    night(&sandbox, 1, "");
    let commands = [
        CREATE,
        CREATE,
        "backup prune --repo repo --keep-last 1",
        "backup create --db brain.db --repo repo --new-base",
    ];
    std::thread::scope(|scope| commands.iter().for_each(|command| _ = scope.spawn(|| sandbox.ok(command))));
    assert_eq!(sandbox.ok("backup check --repo repo")["valid"], true);
    assert_eq!(sandbox.ok("diff repo brain.db")["equal"], true);
}

#[test]
fn a_small_store_in_the_place_of_a_lost_one_is_warned_of() {
    let sandbox = brain(10);
    sandbox.ok(CREATE);
    fs::remove_file(sandbox.path("brain.db")).unwrap();
    sandbox.ok("add --db brain.db --identifier a --fact new");
    assert_eq!(sandbox.ok(CREATE)["warnings"][0]["reason"], "store_shrank");
}
