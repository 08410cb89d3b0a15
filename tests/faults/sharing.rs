//! A fault at each step of `sync` leaves the store as it was or merged whole, and the next run makes up for it.

use std::collections::BTreeSet;
use std::fs;

use super::scenario::copy_folder;
use crate::repository::holds;
use crate::support::{Run, Sandbox, facts, shim};

#[test]
fn sync() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("out")).unwrap();
    sandbox.store("out/a.db", &facts(6));
    let sync = |name: &str| format!("sync --db out/{name}.db --repo out/repo");
    ["a", "b"].iter().for_each(|name| drop(sandbox.ok(&sync(name))));
    sandbox.ok("edit id-000001 --db out/b.db --fact theirs");
    sandbox.ok("forget id-000002 --db out/b.db");
    sandbox.ok(&sync("b"));
    sandbox.ok("edit id-000003 --db out/a.db --fact ours");
    copy_folder(&sandbox.path("out"), &sandbox.path("pristine"));
    let texts = |db: &str| sandbox.column(db, "SELECT fact_text FROM memories ORDER BY id");
    let before = texts("out/a.db");
    let merged = [&before[0], "theirs", "ours", &before[4], &before[5]];

    // The store's file is the same one on each round, or it would pass for a copy.
    let reset = || {
        fs::rename(sandbox.path("out/a.db"), sandbox.path("same.db")).unwrap();
        copy_folder(&sandbox.path("pristine"), &sandbox.path("out"));
        fs::write(sandbox.path("same.db"), fs::read(sandbox.path("out/a.db")).unwrap()).unwrap();
        fs::rename(sandbox.path("same.db"), sandbox.path("out/a.db")).unwrap();
    };
    // Most steps write one more page of the same commit, so the kinds of fault take turns.
    let mut outcomes = BTreeSet::new();
    for (step, kind) in ["kill", "error", "full", "interrupt"].into_iter().cycle().enumerate() {
        reset();
        let run = Run::of(&mut shim::faulty(sandbox.command(&sync("a")), kind, step));
        eprintln!("{kind} at step {step}: {run:?}");
        sandbox.assert_sound("out/a.db");
        let is_merged = texts("out/a.db") == merged;
        assert!(is_merged || texts("out/a.db") == before && run.code != Some(0));
        if !run.stderr.contains("fault reached") {
            break;
        }
        outcomes.insert((kind, is_merged));
        sandbox.ok(&sync("a"));
        sandbox.ok(&sync("new"));
        assert_eq!(texts("out/new.db"), merged);
        assert!(!holds(&sandbox, "out/repo", &before[2]));
    }
    assert_eq!(outcomes.len(), 8, "{outcomes:?}");
}
