//! `backup prune`.

use serde_json::Value;

use super::{backups, brain, damage, holds, night, text};
use crate::sealing::office;

const PRUNE: &str = "backup prune --repo repo";

fn days(backups: &Value) -> Vec<u32> {
    backups.as_array().unwrap().iter().map(|backup| text(backup, "time")[8..10].parse().unwrap()).collect()
}

#[test]
fn a_policy_keeps_the_last_of_each_period_and_all_that_those_need() {
    let sandbox = brain(2);
    for day in [1, 2, 3, 4, 9, 10, 11, 12, 13] {
        night(&sandbox, day, if [3, 11].contains(&day) { "--new-base" } else { "" });
    }
    assert_eq!(sandbox.run(PRUNE).code, Some(2));
    let before = sandbox.files();
    // The 3rd and the 10th are Sundays.
    let trial = sandbox.ok(&format!("{PRUNE} --keep-daily 2 --keep-weekly 2 --dry-run"));
    assert_eq!(
        (days(&trial["kept"]), days(&trial["removed"]), sandbox.files()),
        (vec![10, 12, 13], vec![1, 2], before)
    );
    let report = sandbox.ok(&format!("{PRUNE} --keep-daily 2 --keep-weekly 2"));
    assert_eq!((&report["removed"], &report["needed"]), (&trial["removed"], &Value::from(4)));
    assert_eq!(days(&sandbox.ok(&format!("{PRUNE} --keep-yearly 5"))["removed"]), [3, 4, 9, 10]);
    assert_eq!(sandbox.ok("backup check --repo repo")["valid"], true);
    assert!(night(&sandbox, 14, "")["parent"].is_string());
}

#[test]
fn a_damaged_backup_does_not_take_the_place_of_a_sound_one() {
    let sandbox = brain(2);
    let made = [1, 2, 3].map(|day| night(&sandbox, day, "--new-base"));
    damage(&sandbox, &made[2]);
    let report = sandbox.ok(&format!("{PRUNE} --keep-last 1"));
    assert_eq!((days(&report["kept"]), &report["warnings"][0]["reason"]), (vec![2, 3], &Value::from("damaged_backup")));
    night(&sandbox, 4, "--new-base");
    assert_eq!(days(&sandbox.ok(&format!("{PRUNE} --keep-last 1"))["removed"]), [2, 3]);
}

#[test]
fn what_was_forgotten_is_then_in_no_byte() {
    let sandbox = office();
    night(&sandbox, 1, "");
    sandbox.ok("edit --db brain.db id-000003 --fact second-wording");
    night(&sandbox, 2, "");
    night(&sandbox, 3, "--new-base");
    let secrets = ["fact number 3 of", "second-wording", "id-000003", "notes of the brain"];
    assert!(secrets.iter().all(|secret| holds(&sandbox, "repo", secret)));

    // No backup has been made since, so the repository does not know yet.
    let forgotten = sandbox.ok("forget --db brain.db id-000003 file");
    assert!(forgotten["copies"].as_array().unwrap().iter().any(|copy| text(copy, "path").ends_with("repo")));
    let report = sandbox.ok(&format!("{PRUNE} --forgotten"));
    assert_eq!([&report["erased"], &report["rewritten"]], [2, 4]);
    assert_eq!(Vec::from_iter(secrets.iter().filter(|secret| holds(&sandbox, "repo", secret))), [&""; 0]);
    assert_eq!(sandbox.ok("backup restore --repo repo --db new.db --at 2027-01-02 --revive")["restored"], 31);
    assert_eq!(
        (backups(&sandbox, "repo").len(), &sandbox.ok("backup check --repo repo")["valid"]),
        (4, &Value::from(true))
    );
    assert_eq!(sandbox.ok(&format!("{PRUNE} --forgotten"))["rewritten"], 0);
}

#[test]
fn a_rewrite_needs_the_key_and_is_signed_and_encrypted_again() {
    let sandbox = office();
    night(&sandbox, 1, "");
    night(&sandbox, 2, "");
    night(&sandbox, 3, "--encrypt-to bob.pub --sign-key alice");
    sandbox.ok("forget --db brain.db id-000003");
    sandbox.refuses(&format!("{PRUNE} --forgotten"), "identity_required");
    night(&sandbox, 4, "");
    let before = sandbox.files();
    assert_eq!(sandbox.ok(&format!("{PRUNE} --forgotten --identity bob --dry-run"))["rewritten"], 4);
    assert_eq!(sandbox.files(), before);
    sandbox.ok(&format!("{PRUNE} --forgotten --identity bob"));
    assert!(!holds(&sandbox, "repo", "of the brain"));
    assert_eq!(sandbox.ok("backup check --repo repo --identity bob --signers signers")["valid"], true);
    assert_eq!(
        sandbox.ok("backup restore --repo repo --db new.db --at 2027-01-01 --revive --identity bob")["restored"],
        31
    );
}
