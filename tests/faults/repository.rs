//! A fault at each step of `backup create`, `restore` and `prune` harms no backup that is to stay.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use hotmem::Control;
use hotmem::repository::{self, RestoreOptions};

use super::scenario::copy_folder;
use crate::repository::holds;
use crate::support::{Run, Sandbox, facts, shim};

/// Everything that a run changes is in `out/`, this machine's notes too.
fn command(sandbox: &Sandbox, arguments: &str) -> std::process::Command {
    let mut command = sandbox.command(&format!("--json {arguments}"));
    command.env("XDG_STATE_HOME", sandbox.path("out/state"));
    command
}

fn ok(sandbox: &Sandbox, arguments: &str) {
    let run = Run::of(&mut command(sandbox, arguments));
    assert_eq!(run.code, Some(0), "{arguments}: {run:?}");
}

/// Two chains, of the 1st and 2nd and of the 3rd and 4th, and a store that has changed since.
fn history() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("out")).unwrap();
    sandbox.store("out/brain.db", &facts(20));
    for (day, flags) in [(1, ""), (2, ""), (3, "--new-base"), (4, "")] {
        if day == 4 {
            ok(&sandbox, "forget --db out/brain.db id-000003");
        }
        ok(&sandbox, &format!("backup create --db out/brain.db --repo out/repo --time 2027-01-0{day} {flags}"));
        ok(&sandbox, &format!("add --db out/brain.db --identifier day --fact day-{day}"));
    }
    copy_folder(&sandbox.path("out"), &sandbox.path("pristine"));
    sandbox
}

/// How many records each day's backup restores. The whole repository must be sound.
fn counts(sandbox: &Sandbox) -> BTreeMap<String, u64> {
    let (repo, control) = (sandbox.path("out/repo"), &Control::default());
    let report = repository::check(&repo, &Default::default(), control).unwrap();
    assert!(report.valid, "{report:?}");
    let count = |backup: &repository::BackupEntry| {
        let verified =
            hotmem::verify(format!("{}@{}", repo.display(), backup.id), &Default::default(), control).unwrap();
        (if backup.replaced { "replaced" } else { &backup.time[8..10] }.to_owned(), verified.record_count)
    };
    report.stores.iter().flat_map(|store| &store.backups).map(count).collect()
}

fn counts_of(days: &[&str]) -> BTreeMap<String, u64> {
    days.iter().map(|&day| (day.to_owned(), day.parse::<u64>().unwrap_or(5) + 18)).collect()
}

/// `judge` says whether the command had its effect, which it must have after a second run.
fn at_every_step(arguments: &str, judge: impl Fn(&Sandbox) -> bool) {
    let sandbox = history();
    for kind in ["kill", "error", "full", "interrupt"] {
        let mut outcomes = BTreeSet::new();
        for step in 0.. {
            copy_folder(&sandbox.path("pristine"), &sandbox.path("out"));
            let run = Run::of(&mut shim::faulty(command(&sandbox, arguments), kind, step));
            eprintln!("{kind} at step {step}: {run:?}");
            let is_done = judge(&sandbox);
            assert!(run.code != Some(0) || is_done);
            assert!(matches!(run.code, Some(0 | 1)) || kind == "kill");
            if !run.stderr.contains("fault reached") {
                break;
            }
            outcomes.insert(is_done);
            if !is_done || kind == "kill" {
                ok(&sandbox, arguments);
                assert!(judge(&sandbox));
            }
        }
        assert_eq!(outcomes.len(), 2, "{kind}");
    }
}

#[test]
fn create() {
    at_every_step("backup create --db out/brain.db --repo out/repo --time 2027-01-05", |sandbox| {
        let counts = counts(sandbox);
        let is_done = counts == counts_of(&["01", "02", "03", "04", "05"]);
        assert!(is_done || counts == counts_of(&["01", "02", "03", "04"]), "{counts:?}");
        is_done
    });
}

#[test]
fn restore() {
    at_every_step("backup restore --repo out/repo --db out/brain.db --at 2027-01-02 --overwrite", |sandbox| {
        sandbox.assert_sound("out/brain.db");
        let (rows, mut counts) = (sandbox.rows("out/brain.db"), counts(sandbox));
        let has_replaced = counts.remove("replaced").is_some();
        assert_eq!(counts, counts_of(&["01", "02", "03", "04"]));
        if rows == sandbox.rows("pristine/brain.db") {
            return false;
        }
        let (options, then) =
            (RestoreOptions { at: Some("2027-01-02".into()), ..Default::default() }, sandbox.path("then.db"));
        if !then.exists() {
            repository::restore(sandbox.path("pristine/repo"), then, &options, &Control::default()).unwrap();
        }
        assert!(has_replaced && rows == sandbox.rows("then.db"));
        true
    });
}

#[test]
fn prune() {
    at_every_step("backup prune --repo out/repo --keep-last 1", |sandbox| {
        let counts = counts(sandbox);
        let stages = [&["01", "02", "03", "04"][..], &["01", "03", "04"], &["03", "04"]].map(counts_of);
        stages.iter().position(|stage| *stage == counts).unwrap() == 2
    });
}

#[test]
fn prune_forgotten() {
    at_every_step("backup prune --repo out/repo --forgotten --keep-last 2", |sandbox| {
        let counts = counts(sandbox);
        assert!(counts_of(&["03", "04"]).iter().all(|(day, count)| counts.get(day) == Some(count)), "{counts:?}");
        !holds(sandbox, "out/repo", "fact number 3 of") && crate::repository::backups(sandbox, "out/repo").len() == 2
    });
}
