//! `switch`, with shell scripts standing in for the agents.

use serde_json::json;

use super::shop::{GOAL, Shop};
use crate::support::{BINARY, Run};

fn half_done() -> Shop {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop
}

fn arguments(shop: &Shop) -> Vec<String> {
    shop.read("../bin/arguments").split_terminator('\0').map(String::from).collect()
}

/// A Claude Code that finishes the task under the id that it is given, then runs `then`.
fn install_claude(shop: &Shop, then: &str) {
    let session = shop.asked("Continue.").edits("form.py").runs("pytest", 0, "2 passed").says("Done.");
    std::fs::rename(shop.claude("ID", &session), shop.path("../tmp/session")).unwrap();
    let script = format!(
        "while [ \"$1\" != --session-id ]; do shift; done\nsed \"s/ID/$2/\" ../tmp/session > \"{}\"\n{then}",
        shop.claude_file("$2")
    );
    shop.agent("claude", &script);
}

#[test]
fn the_agent_gets_the_brief_and_exactly_its_session_is_saved_afterwards() {
    let shop = half_done();
    std::fs::rename(
        shop.claude("decoy", &shop.asked("Write the release notes for version two")),
        shop.path("../tmp/decoy"),
    )
    .unwrap();
    install_claude(
        &shop,
        &format!(
            "cp ../tmp/decoy {}\ncp \"$(echo \"$4\" | sed 's/.* @//; s/ .*//')\" ../tmp/brief",
            shop.claude_file("decoy")
        ),
    );
    let report = shop.run_in("", "switch claude --json -- --model fast").json();
    let given = arguments(&shop);
    assert_eq!(given[..5], ["--model", "fast", "--session-id", report["session_id"].as_str().unwrap(), "--"]);
    assert!(!given[5].contains(GOAL) && given.len() == 6);
    assert!(shop.read("../tmp/brief").contains(GOAL));
    assert_eq!((&report["saved"], &report["after"]["session_id"]), (&json!(true), &report["session_id"]));
    assert_eq!((&report["after"]["goal"], &report["after"]["status"]), (&json!(GOAL), &json!("completed")));
}

#[test]
fn a_codex_session_is_known_by_the_mark_in_its_prompt() {
    let shop = half_done();
    let mark = "Started by hotmem as MARK.";
    let files = [
        ("ours", format!("# Resume brief — x\n{mark}\nEnd of the resume brief.\nContinue.")),
        ("decoy", "Write the release notes for version two".into()),
    ];
    let mut script = "id=$(printf %s \"$2\" | sed -n 's/.*Started by hotmem as \\([^.]*\\).*/\\1/p')\n".to_owned();
    for (id, prompt) in files {
        let path = shop.codex(id, &[(&prompt, "Looking.")]);
        std::fs::rename(&path, shop.path(&format!("../tmp/{id}"))).unwrap();
        script += &format!("sed \"s/MARK/$id/\" ../tmp/{id} > {}\n", path.display());
    }
    shop.agent("codex", &script);
    let after = shop.run_in("", "switch codex --name side --json").json()["after"].take();
    assert_eq!([&after["session_id"], &after["goal"], &after["thread"]], ["ours", GOAL, "side"]);
}

#[test]
fn the_session_start_hook_does_not_repeat_the_brief() {
    let shop = half_done();
    let id = shop.ok("switch claude --no-launch")["session_id"].take();
    assert_eq!(shop.hook("SessionStart", id.as_str().unwrap()), None);
    assert!(shop.hook("SessionStart", "another").is_some());
}

#[test]
fn no_argument_holds_the_brief_and_the_prompt_is_no_request() {
    for agent in ["claude", "codex", "grok"] {
        let shop = half_done();
        let report = shop.ok(&format!("switch {agent} --no-launch"));
        assert!(!format!("{} {}", report["argv"], report["command"]).contains("discount"));
        let prompt = report["argv"].as_array().unwrap().last().unwrap().as_str().unwrap();
        shop.claude("next", &shop.asked(prompt).says("Looking."));
        assert_eq!(shop.ok("save --session next")["goal"], GOAL);
    }
}

#[test]
fn a_launch_record_survives_a_crash() {
    let shop = half_done();
    install_claude(&shop, "kill -9 $PPID");
    assert_eq!(shop.run_in("", "switch claude").code, None);
    shop.claude("later", &shop.asked("Write the release notes for version two"));
    assert!(shop.run("doctor").stdout.contains("has unsaved work"));
    let saved = shop.ok("save");
    assert_eq!((saved["session_id"].as_str().unwrap(), &saved["goal"]), (arguments(&shop)[1].as_str(), &json!(GOAL)));
    assert_eq!(shop.ok("save")["session_id"], "later");
}

#[test]
fn ctrl_c_is_for_the_agent_and_its_session_is_still_saved() {
    let shop = half_done();
    install_claude(&shop, "kill -INT $PPID; kill -INT $PPID; exit 130");
    let report = shop.run_in("", "switch claude --json").json();
    assert_eq!((&report["exit_code"], &report["after"]["saved"]), (&json!(130), &json!(true)));
}

#[test]
fn no_launch_prints_a_command_in_which_text_stays_text() {
    let shop = Shop::new();
    shop.claude("s1", &shop.asked("Remove `touch pwned` and $(touch pwned) from it's \"docs\""));
    shop.agent("grok", "");
    let printed = Run::of(shop.command("switch grok --no-launch --").arg("it's; touch pwned"));
    assert!(!shop.path("../bin/arguments").exists() && printed.stdout.lines().count() == 1);
    assert_eq!(Run::of(shop.with_path(shop.program("/bin/sh")).args(["-c", &printed.stdout])).code, Some(0));
    let given = arguments(&shop);
    assert!(given[0] == "it's; touch pwned" && !given[4].contains("pwned") && !shop.path("pwned").exists());
}

#[test]
fn a_complete_task_is_not_started_again() {
    let shop = Shop::new();
    shop.claude("s1", &shop.asked(GOAL).edits("form.py").runs("pytest", 0, "2 passed").says("Done."));
    let run = shop.run_in("", "switch codex");
    assert!(
        run.code == Some(0) && run.stdout.contains("nothing to do") && !shop.path("../bin/arguments").exists(),
        "{run:?}"
    );
}

#[test]
fn a_missing_or_failing_agent_is_named_and_the_session_is_saved() {
    let shop = Shop::new();
    shop.refuses("switch codex --no-launch", "nothing_saved");
    shop.claude("s1", &shop.half_done());
    assert_eq!(
        Run::of(shop.program(BINARY).args(["switch", "codex", "--json"])).json()["error"]["reason"],
        "agent_missing"
    );
    assert_eq!(shop.run_in("", "switch codex --json").json()["error"]["reason"], "agent_failed");
    assert_eq!(shop.revisions(), 1);
}

#[test]
fn going_back_to_a_thread_leaves_the_current_session_in_its_own() {
    let shop = half_done();
    shop.ok("save --name discounts");
    shop.claude("s2", &shop.asked("Write the release notes for version two"));
    let report = shop.ok("switch codex --no-launch --name discounts");
    assert_eq!((&report["contract"]["goal"], &report["revision"]), (&json!(GOAL), &json!(1)));
}

#[test]
fn an_older_session_that_has_seen_the_mark_is_not_the_one_that_was_started() {
    let shop = half_done();
    let prompt = shop.ok("switch codex --no-launch --name side")["argv"][2].take();
    let path = shop.codex("caller", &[("Write the release notes for version two", prompt.as_str().unwrap())]);
    shop.edit(path.to_str().unwrap(), r#""id":"caller""#, r#""id":"caller","timestamp":"2020-01-01T00:00:00Z""#);
    assert_eq!(shop.ok("save --session caller")["thread"], "main");
}
