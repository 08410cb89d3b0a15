//! Which session `save` takes, and what it writes.

use serde_json::{Value, json};

use super::each;
use super::shop::{GOAL, Shop, THREAD};
use crate::handoffs::transcripts::Claude;
use crate::support::Run;

#[test]
fn a_revision_is_a_handoff_and_an_unchanged_session_writes_nothing() {
    let shop = Shop::new();
    shop.refuses("save", "nothing_saved");
    let session = shop.half_done();
    shop.claude("s1", &session);
    let first = shop.ok("save");
    assert_eq!((&first["saved"], &first["status"]), (&json!(true), &json!("in_progress")));
    assert_eq!(shop.ok(&format!("handoff inspect {THREAD}/000001"))["contract"]["goal"], GOAL);

    let before = shop.files();
    assert_eq!(shop.ok("save")["saved"], false);
    assert_eq!(shop.files(), before);
    let session = session.line(json!({"type": "system", "subtype": "turn_duration"}));
    shop.claude("s1", &session);
    assert_eq!(shop.ok("save")["saved"], false);

    shop.claude("s1", &session.user("continue").edits("form.py").runs("pytest", 0, "2 passed").says("Done."));
    let second = shop.ok("save");
    assert_eq!((&second["revision"], &second["status"]), (&json!(2), &json!("completed")));
    let of_first = |files: std::collections::BTreeMap<std::path::PathBuf, String>| {
        Vec::from_iter(files.into_iter().filter(|(path, _)| path.to_string_lossy().contains("000001")))
    };
    assert_eq!(of_first(shop.files()), of_first(before));
}

#[test]
fn two_plausible_sessions_are_listed_and_neither_is_saved() {
    let shop = Shop::new();
    let earlier = shop.claude("claude-1", &shop.half_done());
    shop.age(&earlier, 3);
    shop.codex("codex-1", &[("Explain how the tax tables are loaded", "From CSV files.")]);
    shop.claude("empty", &Claude::at(&shop.root()).user("<command-name>/exit</command-name>"));
    shop.claude("other", &Claude::at("/srv/elsewhere").user("Another project's task"));
    let error = shop.refuses("save", "ambiguous_session");
    assert_eq!(
        [&error["findings"][1]["id"], &error["findings"][2]["id"], &error["findings"][3]],
        [&json!("codex-1"), &json!("claude-1"), &Value::Null]
    );

    shop.refuses("save --session other", "session_not_found");
    assert_eq!(shop.ok("save --session claude-")["session_id"], "claude-1");
    assert_eq!(shop.ok("save")["session_id"], "codex-1");
    let inside = Run::of(shop.command("save --json").env("CLAUDE_CODE_SESSION_ID", "claude-1")).json();
    assert_eq!((&inside["session_id"], &inside["saved"]), (&json!("claude-1"), &json!(false)));
}

#[test]
fn a_session_of_long_ago_is_no_rival() {
    let shop = Shop::new();
    shop.age(&shop.codex("old", &[("Explain how the tax tables are loaded", "From CSV files.")]), 120);
    shop.claude("new", &shop.half_done());
    assert_eq!(shop.ok("save")["session_id"], "new");
}

#[test]
fn threads_keep_their_work_apart() {
    let shop = Shop::new();
    let billing = shop.asked("Move invoices to the new tax service").says("We decided to round per line.");
    shop.claude("s1", &billing);
    shop.ok("save --name Fix/Billing");
    shop.claude("s2", &shop.half_done());
    assert_eq!(shop.ok("save")["thread"], "main");
    shop.claude("s1", &billing.user("continue").says("Moved."));
    assert_eq!(shop.ok("save --session s1")["thread"], "fix/billing");

    let log = shop.ok("log");
    assert_eq!((&log["threads"], &log["decisions"]), (&json!(["fix/billing", "main"]), &json!([])));
    assert_eq!(log["current"]["contract"]["goal"], GOAL);
    assert_eq!(each(&shop.ok("log --name fix/billing")["decisions"], "text"), ["We decided to round per line."]);
    shop.refuses("log --name typo", "nothing_saved");
    for name in ["../out", "/abs", ".hidden", "a\\b", "a/../../b"] {
        assert_eq!(shop.run(&format!("save --name {name}")).code, Some(2), "{name}");
    }
}

/// The newest revision's entries and contract, without what only a project adds.
fn content(shop: &Shop, package: &str) -> (Vec<String>, Value) {
    let mut report = shop.ok(&format!("handoff inspect {package}"));
    let mut contract = report["contract"].take();
    ["git", "earlier_objectives", "decisions"]
        .iter()
        .for_each(|key| drop(contract.as_object_mut().unwrap().remove(*key)));
    let entries = shop.read(&format!("{package}/session.jsonl"));
    (entries.lines().rev().skip(1).map(String::from).collect(), json!([contract, report["coverage"]]))
}

#[test]
fn reading_on_from_the_last_save_gives_what_reading_it_all_gives() {
    let shop = Shop::new();
    let secret = ["ghp", "_", &"a1B2".repeat(9)].concat();
    let mut session = shop.half_done().runs("env", 0, &format!("GITHUB={secret}"));
    for round in 0..14 {
        session = session
            .user(&format!("Rename the helper number {round} everywhere"))
            .edits(&format!("m{round}.py"))
            .runs("pytest", round % 2, "ran")
            .says("Renamed.");
    }
    let rewound_to = session.lines[20]["uuid"].clone();
    session = session.user("Try a cache in front of the database").says("Added.");
    session.parent = rewound_to;
    session = session.user("Use an index on the orders table instead").says("Indexed.").user("continue").says("Done.");
    let whole = std::fs::read(shop.claude("s1", &session)).unwrap();

    // Steps of this size also end in the middle of lines.
    let line_ends = whole.iter().enumerate().filter(|(_, byte)| **byte == b'\n').map(|(at, _)| at + 1);
    for (step, end) in line_ends.step_by(5).chain([whole.len()]).enumerate() {
        shop.write(&shop.claude_file("s1"), &whole[..end - if step % 4 == 2 && end < whole.len() { 9 } else { 0 }]);
        let saved = shop.ok("save")["path"].take();
        shop.ok(&format!("handoff prepare --source {} --out fresh --consent yes", shop.claude_file("s1")));
        assert_eq!(content(&shop, saved.as_str().unwrap()), content(&shop, "fresh"), "step {step}");
        assert!(!shop.holds(&secret));
    }
    assert_eq!(shop.ok("ask cache"), json!([]));
}

#[test]
fn only_what_was_added_is_read() {
    let shop = Shop::new();
    let filler = "x".repeat(9000);
    let session = shop.asked(&format!("{filler} alpha {filler}")).says("First.");
    shop.claude("s1", &session);
    shop.ok("save");
    // A change in the middle can only be missed by not reading the middle.
    shop.claude("s1", &session.user("continue").says("Second."));
    shop.edit(&shop.claude_file("s1"), "alpha", "omega");
    shop.ok("save");
    let entries = shop.read(&format!("{THREAD}/000002/session.jsonl"));
    assert!(entries.contains("alpha") && entries.contains("Second."));

    shop.claude("s1", &shop.asked(&format!("Something else entirely {filler} {filler} {filler}")));
    assert!(shop.ok("save")["goal"].as_str().unwrap().starts_with("Something else"));
}

#[test]
fn old_revisions_go_and_no_decision_goes_with_them() {
    let shop = Shop::new();
    let mut session = shop.asked(GOAL);
    for round in 0..56 {
        session = session.says(&format!("We decided to use variant{round}.")).user("continue");
        shop.claude("s1", &session);
        shop.hook("Stop", "s1");
    }
    let log = shop.ok("log");
    assert_eq!((log["revisions"].as_array().unwrap().len(), &log["current"]["revision"]), (50, &json!(56)));
    assert_eq!(
        each(&log["decisions"], "text"),
        Vec::from_iter((0..56).map(|n| format!("We decided to use variant{n}.")))
    );
    assert!(shop.run("log").stdout.contains("Latest decisions, of 56:\n  - We decided to use variant51.\n"));
    assert_eq!(shop.ok("ask variant0")[0]["kind"], "decision");
}

#[test]
#[ignore = "needs git"]
fn log_shows_drift_and_readiness() {
    let shop = Shop::new();
    shop.git("init -q -b trunk");
    shop.write("form.py", "one");
    shop.claude("s1", &shop.asked(GOAL).edits("form.py").runs("pytest", 0, "2 passed").says("Done."));
    shop.run_in("", "save");
    assert!(shop.run_in("", "log").stdout.contains("Drift      none\nReadiness  ready\n"));
    shop.write("form.py", "two");
    shop.git("checkout -q -b other");
    let printed = shop.run_in("", "log").stdout;
    assert!(printed.contains("the branch is now other; changed: form.py\nReadiness  review_recommended"), "{printed}");
    assert!(shop.run_in("", "log --brief").stdout.contains("## Drift"));
}
