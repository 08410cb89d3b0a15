//! Other processes that change the source or the target while a command runs.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use super::scenario::{EXISTING_STORE, JOBS, NEW_STORE, REPLACED_FILE, REPLACED_FOLDER, Scenario, State, copy_folder};
use crate::support::{Sandbox, sha256};

fn meddling(scenario: &Scenario, step: usize, script: &str) -> Command {
    let mut command = scenario.faulty("run", step);
    command.env("FAULT_COMMAND", script).env("PATH", std::env::var_os("PATH").unwrap());
    command
}

#[test]
fn a_package_that_changes_is_refused_or_loaded_as_it_was_verified() {
    let attachment = format!("v2/attachments/{}", sha256("attached bytes"));
    for (job, file) in
        [NEW_STORE, EXISTING_STORE].into_iter().flat_map(|job| [(job, "v2/memories.jsonl"), (job, &attachment)])
    {
        let (scenario, mut states) = (Scenario::new(job, 40), BTreeSet::new());
        let sandbox = &scenario.sandbox;
        copy_folder(&sandbox.path("v2"), &sandbox.path("genuine"));
        // The same size, valid records and right hashes: only the file's digest can tell.
        sandbox.write("forged", sandbox.read(file).replace("0.5", "0.9").replace("attached", "altered!"));
        let script = format!("cat forged > {file}");
        let command = |step| {
            copy_folder(&sandbox.path("genuine"), &sandbox.path("v2"));
            meddling(&scenario, step, &script)
        };
        scenario.at_every_step(command, |run| {
            let state = scenario.state();
            assert_eq!((run.code, scenario.leftovers()), (Some(if state == State::New { 0 } else { 1 }), Vec::new()));
            states.insert(state);
        });
        assert_eq!(states.len(), 2);
    }
}

#[test]
fn a_store_that_appears_meanwhile_is_not_overwritten() {
    let (scenario, mut refusals) = (Scenario::new(NEW_STORE, 40), 0);
    let script = "[ -e out/store.db ] || { cp old.db out/store.db; touch out/appeared; }";
    scenario.at_every_step(
        |step| meddling(&scenario, step, script),
        |run| {
            let appeared = scenario.sandbox.path("out/appeared").exists();
            let rows = scenario.sandbox.rows("out/store.db");
            if run.code == Some(1) {
                assert!(appeared && run.stderr.contains("another program created"));
                assert_eq!(rows, scenario.sandbox.rows("old.db"));
                refusals += 1;
            } else {
                // It came so early that the command loaded into it, or found a store there.
                assert_eq!((run.code, rows.len()), (Some(0), 41));
            }
        },
    );
    assert!(refusals > 10);
}

#[test]
fn a_file_that_appears_in_the_output_meanwhile_is_not_deleted() {
    for (job, file) in [(REPLACED_FOLDER, "out/backup/mine.txt"), (REPLACED_FILE, "out/b.jsonl")] {
        let scenario = Scenario::new(job, 40);
        let run = crate::support::Run::of(&mut meddling(&scenario, 2, &format!("echo mine >> {file}")));
        assert!(run.code == Some(1) && run.stderr.contains("not replaced"), "{run:?}");
        assert!(scenario.sandbox.read(file).ends_with("mine\n"));
    }
}

fn run_at_once(sandbox: &Sandbox, commands: impl Iterator<Item = String>) {
    let children: Vec<_> =
        commands.map(|command| sandbox.command(&command).stdout(Stdio::null()).spawn().unwrap()).collect();
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
}

#[test]
fn runs_on_one_target_take_turns() {
    for job in JOBS {
        let scenario = Scenario::new(job, 2000);
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| scenario.assert_finished(&scenario.sandbox.run(&format!("--json {}", job.command))));
            }
        });
        assert_eq!((scenario.state(), scenario.leftovers()), (State::New, Vec::new()));
    }
}

#[test]
fn adds_that_race_to_create_a_store_all_land() {
    let sandbox = Sandbox::new();
    run_at_once(&sandbox, (0..12).map(|n| format!("add --db brain.db --identifier a --fact fact-{n}")));
    assert_eq!(sandbox.rows("brain.db").len(), 12);
    sandbox.assert_sound("brain.db");
}
