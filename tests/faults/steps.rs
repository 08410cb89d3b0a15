//! A fault at each change that a command makes to the file system, and kills at random times.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Instant;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::scenario::{JOBS, NEW_STORE, REPLACED_FOLDER, Scenario, State};
use crate::support::Run;

/// Checks every job at every step, and that the faults fell on both sides of the commit.
fn everywhere(kind: &str, check: impl Fn(&Scenario, &Run, State)) {
    for job in JOBS {
        let (scenario, mut states) = (Scenario::new(job, 40), BTreeSet::new());
        let judge = |run: &Run| {
            let state = scenario.state();
            assert!(run.code != Some(0) || state == State::New);
            check(&scenario, run, state);
            states.insert(state);
        };
        scenario.at_every_step(|step| scenario.faulty(kind, step), judge);
        assert_eq!(states.len(), 2, "{job:?}");
    }
}

/// The exit code tells the state, unless a `forget` says that it has still to scrub.
#[track_caller]
fn assert_ended_cleanly(scenario: &Scenario, run: &Run, state: State) {
    if scenario.job.erases() && run.stderr.contains(hotmem::Reason::NotScrubbed.remedy()) {
        assert_eq!((run.code, state), (Some(1), State::New));
        scenario.assert_next_run_recovers();
    } else {
        assert_eq!(run.code, Some(if state == State::New { 0 } else { 1 }));
        assert_eq!(scenario.leftovers(), [""; 0]);
    }
}

#[test]
fn d4_d6_a_kill_at_any_step_tears_nothing() {
    everywhere("kill", |scenario, run, _| {
        assert_eq!(run.code, None);
        scenario.assert_next_run_recovers();
    });
}

#[test]
fn an_error_at_any_step_tears_nothing() {
    everywhere("error", |scenario, run, _| {
        assert!(run.code == Some(0) || run.code == Some(1) && run.stderr.matches("Error: ").count() == 1);
        scenario.assert_next_run_recovers();
    });
}

#[test]
fn a_disk_that_fills_at_any_step_changes_nothing() {
    everywhere("full", |scenario, run, state| {
        assert!(state == State::New || run.stderr.contains("free disk space"));
        assert_ended_cleanly(scenario, run, state);
    });
}

#[test]
fn ctrl_c_at_any_step_leaves_nothing_behind() {
    everywhere("interrupt", |scenario, run, state| {
        assert!(state == State::New || run.stderr.contains("Error: interrupted"));
        assert_ended_cleanly(scenario, run, state);
    });
}

#[test]
fn sigterm_cleans_up_too_and_a_second_signal_kills() {
    let scenario = Scenario::new(REPLACED_FOLDER, 40);
    let run = Run::of(&mut scenario.faulty("terminate", 3));
    assert_eq!((run.code, scenario.state(), scenario.leftovers()), (Some(1), State::Old, Vec::new()), "{run:?}");
    let run = Run::of(&mut scenario.faulty("impatient", 3));
    assert_eq!((run.code, scenario.state()), (None, State::Old), "{run:?}");
    scenario.assert_next_run_recovers();
}

#[test]
fn without_an_atomic_exchange_the_next_run_puts_the_old_folder_back() {
    for job in [REPLACED_FOLDER, NEW_STORE] {
        let (scenario, mut gaps) = (Scenario::new(job, 40), 0);
        let command = |step| {
            let mut command = scenario.faulty("kill", step);
            command.env("FAULT_PLAIN_RENAME", "1");
            command
        };
        scenario.at_every_step(command, |_| {
            if !job.before.is_empty() && !scenario.sandbox.path("out/backup").exists() {
                gaps += 1;
                assert_eq!(scenario.sandbox.run(&format!("{} --namespace none", job.command)).code, Some(1));
                assert_eq!(scenario.state(), State::Old);
            }
            scenario.state();
            scenario.assert_next_run_recovers();
        });
        assert_eq!(gaps, usize::from(!job.before.is_empty()));
    }
}

#[test]
fn a_file_size_limit_is_an_error_and_not_a_crash() {
    for job in JOBS {
        let scenario = Scenario::new(job, 2000);
        let script = format!("ulimit -f 100; exec {} {}", crate::support::BINARY, job.command);
        let run = Run::of(scenario.sandbox.program("/bin/sh").args(["-c", &script]));
        assert_eq!((run.code, scenario.state(), scenario.leftovers()), (Some(1), State::Old, Vec::new()), "{run:?}");
    }
}

/// `HOTMEM_KILLS` sets how many.
#[test]
fn random_kills_tear_nothing() {
    let kills: usize = std::env::var("HOTMEM_KILLS").map_or(20, |count| count.parse().unwrap());
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for job in JOBS {
        let scenario = Scenario::new(job, 3000);
        let started = Instant::now();
        scenario.sandbox.ok(job.command);
        let (mut longest, mut states) = (started.elapsed(), Vec::new());
        while states.len() < kills / JOBS.len() {
            scenario.reset();
            let mut child = scenario.sandbox.command(job.command).stdout(Stdio::null()).spawn().unwrap();
            std::thread::sleep(longest.mul_f64(random.random()));
            child.kill().unwrap();
            // Only a run that was still going counts as killed.
            if child.wait().unwrap().success() {
                longest = longest.mul_f64(0.97);
                continue;
            }
            states.push(scenario.state());
            scenario.assert_next_run_recovers();
        }
        let new = states.iter().filter(|&&state| state == State::New).count();
        println!("{}: {} kills, {} old, {new} new", job.command, states.len(), states.len() - new);
    }
}
