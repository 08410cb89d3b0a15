//! `forget --text` and `forget --session` leave no byte, and no save brings one back.

use serde_json::json;

use super::shop::{GOAL, Shop};
use super::tasks::{LOGIN, login};
use crate::handoffs::transcripts::Claude;
use crate::support::Run;

fn telling(shop: &Shop) -> Claude {
    let plan = json!({"todos": [{"content": "Rename Zanzibar", "status": "in_progress"}]});
    shop.asked(&format!("{GOAL} for Zanzibar. Never tell anyone of Zanzibar."))
        .tool("TodoWrite", plan, "Updated.", false, json!({}))
        .edits("zanzibar.py")
        .runs("pytest -k zanzibar", 1, "FAILED test_zanzibar")
        .says("We decided to bill ZANZIBAR monthly.")
}

/// A session, a second that goes on with it, another task, and a launch.
fn told() -> Shop {
    let shop = Shop::new();
    shop.stops("first-session", &telling(&shop));
    let brief = shop.run("log --brief").stdout;
    shop.stops("s2", &shop.asked("continue").runs("hotmem log --brief", 0, &brief).says("Looking."));
    shop.ok("switch codex --no-launch");
    shop.stops("login", &login(&shop));
    shop
}

#[track_caller]
fn assert_gone(shop: &Shop) {
    assert_eq!(["anzibar", "ANZIBAR"].map(|text| shop.holds(text)), [false; 2]);
    assert_eq!((shop.ok("doctor")["problems"].take(), shop.ok("ask zanzibar")), (json!(0), json!([])));
}

#[test]
fn a_text_is_erased_everywhere_and_stays_erased() {
    let shop = told();
    let before = shop.files();
    assert!(shop.ok("forget --text Zanzibar --dry-run")["entries"].as_u64() > Some(2));
    assert_eq!(shop.files(), before);
    shop.ok("forget --text Zanzibar");
    assert_gone(&shop);
    assert_eq!(shop.open_tasks().len(), 2);

    shop.stops("first-session", &telling(&shop).user("continue").edits("more.py").says("Zanzibar is done."));
    shop.stops("s3", &shop.asked("Write to Zanzibar about the invoices").edits("letter.md"));
    shop.ok("save --all");
    shop.ok("save --task login --note Zanzibar");
    assert!(!shop.run("show first-session/L1").stdout.contains("anzibar"));
    assert_gone(&shop);
    assert_eq!(shop.run("forget --text ab").code, Some(2));
}

#[test]
fn a_word_of_the_format_can_be_forgotten_too() {
    let shop = told();
    for word in ["in_progress", "failed", "main", "command", "claude"] {
        shop.ok(&format!("forget --text {word}"));
    }
    shop.stops("login", &login(&shop).edits("limiter.py"));
    assert_eq!((shop.open_tasks().len(), shop.ok("doctor")["problems"].take()), (2, json!(0)));
}

#[test]
fn a_session_is_erased_also_from_those_that_went_on_with_it() {
    let shop = told();
    shop.refuses("forget --session nobody", "session_not_found");
    assert_eq!(shop.ok("forget --session first")["sessions"], json!(["first-session"]));
    assert_gone(&shop);
    assert!(!shop.holds("discount") && shop.open_tasks().contains(&LOGIN.to_owned()));

    shop.stops("first-session", &telling(&shop).says("More."));
    shop.stops("s2", &shop.asked("continue").says("Looking.").edits("form.py"));
    shop.ok("save --all");
    shop.refuses("save --session first-session", "session_forgotten");
    assert_gone(&shop);
}

#[test]
fn a_memory_with_the_text_is_named_and_stays() {
    let shop = told();
    let id =
        Run::of(shop.command("add --json --identifier client --fact").arg("Zanzibar pays late")).json()["memory_id"]
            .take();
    assert_eq!(shop.ok("forget --text zanzibar")["memories"], json!([id]));
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_forget_that_was_killed_can_be_repeated() {
    for command in ["forget --text zanzibar", "forget --session first-session"] {
        for step in (0..).step_by(23) {
            let shop = told();
            let run = Run::of(&mut crate::support::shim::faulty(shop.command(command), "kill", step));
            shop.ok(command);
            assert_gone(&shop);
            if !run.stderr.contains("fault reached") {
                break;
            }
        }
    }
}

#[test]
fn a_tasks_name_is_erased_too() {
    let shop = told();
    shop.ok("save --session login --name zanzibar-login");
    shop.ok("forget --text zanzibar");
    assert_gone(&shop);
    assert!(shop.files().keys().all(|path| !path.to_string_lossy().contains("zanzibar")));
    shop.stops("login", &login(&shop).edits("limiter.py"));
    assert_eq!((shop.open_tasks().len(), shop.holds("zanzibar")), (2, false));
}

#[test]
fn only_the_forgotten_sessions_notes_go() {
    let shop = Shop::new();
    shop.stops("first-session", &shop.half_done());
    shop.ok("save --note Bill-Zanzibar");
    shop.stops("s2", &shop.asked("continue").edits("tax.py"));
    shop.ok("save --note Mind-the-tax");
    shop.ok("forget --session first");
    assert_gone(&shop);
    assert!(shop.run("log --brief").stdout.contains("Mind-the-tax"));
}
