//! `backup check`.

use std::fs;

use serde_json::Value;

use super::{CREATE, brain, damage, file_of, night, text};
use crate::sealing::office;
use crate::support::{BINARY, Run, Sandbox, sha256};

/// The reasons of a check's problems, and which backups it calls restorable.
fn check(sandbox: &Sandbox, flags: &str) -> (Vec<String>, Vec<bool>) {
    let run = sandbox.run(&format!("--json backup check --repo repo {flags}"));
    let report = run.json();
    let all = |list: &Value, key: &str| Value::from_iter(list.as_array().unwrap().iter().map(|each| each[key].clone()));
    let reasons: Vec<String> = serde_json::from_value(all(&report["problems"], "reason")).unwrap();
    assert_eq!((run.code, &report["valid"]), (Some(i32::from(!reasons.is_empty())), &Value::from(reasons.is_empty())));
    (reasons, serde_json::from_value(all(&report["stores"][0]["backups"], "restorable")).unwrap())
}

#[test]
fn damage_is_found_without_a_key_and_the_next_backup_is_a_base() {
    let sandbox = office();
    let made = [1, 2, 3].map(|day| night(&sandbox, day, "--encrypt-to bob.pub"));
    assert_eq!(sandbox.ok("backup check --repo repo")["unopened"], 3);
    assert_eq!(sandbox.ok("backup check --repo repo --identity bob")["unopened"], 0);
    damage(&sandbox, &made[1]);
    assert_eq!(check(&sandbox, ""), (vec!["damaged_backup".into()], vec![true, false, false]));
    assert!(
        sandbox
            .run("backup check --repo repo")
            .stdout
            .contains("2027-01-02T02:00:00Z to 2027-01-03T02:00:00Z: 2 backups CANNOT")
    );
    assert_eq!(night(&sandbox, 4, "")["parent"], Value::Null);
    assert_eq!(check(&sandbox, "").1, [true, false, false, true]);
}

#[test]
fn a_missing_file_is_named_even_if_it_is_the_last() {
    let sandbox = brain(2);
    let made = [1, 2, 3, 4].map(|day| night(&sandbox, day, ""));
    fs::remove_file(sandbox.path(&file_of(&made[3]))).unwrap();
    assert_eq!(check(&sandbox, ""), (vec!["missing_backup".into()], vec![true; 3]));
    super::lose_state(&sandbox);
    fs::remove_file(sandbox.path(&file_of(&made[1]))).unwrap();
    assert_eq!(check(&sandbox, ""), (vec!["missing_backup".into()], vec![true, false]));
    sandbox.refuses("backup restore --repo repo --db new.db", "missing_backup");
}

#[test]
fn a_file_from_elsewhere_is_foreign() {
    let sandbox = office();
    let first = night(&sandbox, 1, "--sign-key alice");
    let plant = |bytes: Vec<u8>| {
        let name = format!("repo/{}/000002-20270102T020000Z-{}.base.tar", text(&first, "store"), &sha256(&bytes)[..16]);
        sandbox.write(&name, bytes);
        let reasons = check(&sandbox, "").0;
        sandbox.refuses("backup restore --repo repo --db new.db", &reasons[0]);
        fs::remove_file(sandbox.path(&name)).unwrap();
        reasons
    };
    // An old backup that poses as the latest would undo what came since.
    assert_eq!(plant(fs::read(sandbox.path(&file_of(&first))).unwrap()), ["foreign_backup"]);
    for (flags, reason) in [("", "missing_signature"), ("--sign-key eve", "unknown_signer")] {
        sandbox.ok(&format!("snapshot --db brain.db --file planted.tar --package {flags}"));
        assert_eq!(plant(fs::read(sandbox.path("planted.tar")).unwrap()), [reason]);
    }
    sandbox.write("repo/.DS_Store", "view");
    assert_eq!(check(&sandbox, "--signers signers").0, [""; 0]);
    sandbox.write("repo/notes.txt", "stray");
    assert_eq!(check(&sandbox, "").0, ["foreign_backup"]);
}

#[test]
fn a_repository_is_stale_by_its_latest_sound_backup() {
    let sandbox = brain(2);
    sandbox.ok(&format!("{CREATE} --time 2020-01-01"));
    assert_eq!((check(&sandbox, "").0.len(), check(&sandbox, "--max-age 26h").0), (0, vec!["stale_backup".into()]));
    let fresh = sandbox.ok(CREATE);
    ["26h", "2d", "1week", "P1D"]
        .iter()
        .for_each(|age| assert_eq!(check(&sandbox, &format!("--max-age {age}")).0, [""; 0]));
    assert_eq!(sandbox.run("backup check --repo repo --max-age 26").code, Some(2));
    damage(&sandbox, &fresh);
    assert_eq!(check(&sandbox, "--max-age 26h").0, ["damaged_backup", "stale_backup"]);
    sandbox.ok(&format!("{CREATE} --time 2999-01-01"));
    assert_eq!(check(&sandbox, "--max-age 26h").0, ["damaged_backup", "stale_backup"]);
}

#[test]
fn each_conformance_case_gets_its_verdict_and_reason() {
    let sandbox = Sandbox::new();
    let mut suite = sandbox.command("conformance reader --json --reasons --format repository-v1 --");
    let run = Run::of(suite.args([BINARY, "backup", "check", "--json", "--repo"]));
    assert!(run.code == Some(0) && run.json()["passed"].as_u64() > Some(25), "{}", run.stdout);
}
