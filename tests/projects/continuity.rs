//! The task passes from session to session, and finished work stays finished.

use serde_json::json;

use super::each;
use super::shop::{GOAL, Shop};
use crate::handoffs::transcripts::Claude;

/// The contract after a half-done session, and a second one.
fn after(second: impl Fn(&Shop) -> Claude) -> serde_json::Value {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop.ok("save");
    shop.claude("s2", &second(&shop));
    assert_eq!(shop.ok("save")["session_id"], "s2");
    shop.contract()
}

#[test]
fn a_session_that_only_says_continue_has_the_earlier_goal() {
    for prompt in ["continue", "Please pick up where Codex left off", "finish the previous task", "go on"] {
        let contract = after(|shop| shop.asked(prompt).edits("tests.py").runs("pytest", 0, "2 passed").says("Done."));
        assert_eq!(
            (&contract["goal"], &contract["goal_source"], &contract["status"]),
            (&json!(GOAL), &json!("s1/L1"), &json!("completed")),
            "{prompt}"
        );
        assert_eq!(
            (&contract["files_edited"], &contract["readiness"]["level"]),
            (&json!(["form.py", "tests.py"]), &json!("ready"))
        );
    }
}

#[test]
fn talk_or_unchecked_edits_do_not_finish_a_failing_task() {
    let talk = |shop: &Shop| shop.asked("hi").says("Hello!");
    let unchecked = |shop: &Shop| shop.asked("continue").edits("form.py").says("Fixed it.");
    for contract in [after(talk), after(unchecked), after(|shop| shop.asked("continue"))] {
        assert_eq!((&contract["status"], &contract["verification"]), (&json!("in_progress"), &json!("failed")));
        assert!(contract["next_action"].as_str().unwrap().ends_with("pytest"));
    }
}

#[test]
fn decisions_and_earlier_objectives_carry_across_agents() {
    let shop = Shop::new();
    shop.codex("codex-1", &[("Choose a queue for the order emails", "We decided to use SQS.")]);
    shop.ok("save");
    shop.claude("claude-1", &shop.half_done().says("We decided to keep codes in upper case."));
    shop.ok("save");
    shop.codex("codex-2", &[("Write the release notes for version two", "Written.")]);
    shop.ok("save");
    assert_eq!(shop.contract()["goal"], GOAL);
    let current = shop.ok("log --task notes")["current"].take();
    let contract = &current["contract"];
    assert_eq!(each(&contract["decisions"], "source"), ["codex-1/L5", "claude-1/L7"]);
    assert_eq!(each(&contract["earlier_objectives"], "text"), ["Choose a queue for the order emails", GOAL]);
    assert_eq!(each(&contract["earlier_objectives"], "status"), ["completed", "in_progress"]);
    assert!(
        ["use SQS", "upper case", "1 other task(s) are open"]
            .iter()
            .all(|text| current["brief"].as_str().unwrap().contains(text))
    );
}

#[test]
fn done_closes_the_task_until_the_user_gives_more_work() {
    let shop = Shop::new();
    shop.refuses("done", "nothing_saved");
    let session = shop.half_done();
    shop.claude("s1", &session);
    shop.ok("save");
    assert_eq!(shop.ok("done shipped")["status"], "completed");
    assert_eq!(shop.ok("done")["saved"], false);
    let contract = shop.contract();
    assert_eq!(
        (&contract["done"][0]["evidence"], &contract["next_action"]),
        (&json!("user_confirmation"), &json!(null))
    );
    assert_eq!(contract["verification"], "failed");
    assert!(shop.hook("SessionStart", "s2").unwrap().contains("Nothing to do"));

    let session = session.runs("hotmem done", 0, "done").says("Marked as done.").user("thanks");
    shop.claude("s1", &session);
    assert_eq!(shop.ok("save")["status"], "completed");
    shop.claude("s1", &session.user("it still fails").runs("pytest", 1, "1 failed"));
    assert_eq!(shop.ok("save")["status"], "in_progress");
}

#[test]
fn a_finished_task_stays_finished_when_the_next_agent_has_nothing_to_do() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop.ok("save");
    shop.ok("done");
    shop.claude("s2", &shop.asked("continue").says("There is nothing to do."));
    let saved = shop.ok("save");
    assert_eq!((&saved["goal"], &saved["status"]), (&json!(GOAL), &json!("completed")));
}

#[test]
fn the_end_of_an_old_session_does_not_bring_its_task_back() {
    let shop = Shop::new();
    let old = shop.half_done();
    shop.claude("s1", &old);
    shop.hook("Stop", "s1");
    shop.claude("s2", &shop.asked("Write the release notes for version two"));
    shop.hook("Stop", "s2");
    shop.claude("s1", &old.user("<command-name>/exit</command-name>").user("exit"));
    shop.hook("SessionEnd", "s1");
    assert_eq!(shop.contract()["goal"], "Write the release notes for version two");
}

const WAITING: [&str; 3] =
    ["Nothing to do. I'll wait for your next request.", "That is finished. Which task do you mean?", "Let me check."];

#[test]
fn an_agent_that_waits_for_work_reopens_nothing_and_a_complaint_does() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop.ok("done");
    for (number, answer) in WAITING.iter().enumerate() {
        shop.claude(&format!("t{number}"), &shop.asked("continue").says(answer));
        assert_eq!(shop.ok("save")["status"], "completed", "{answer}");
    }
    shop.claude("s2", &shop.asked("continue").runs("pytest", 1, "1 failed").says("You closed this."));
    assert_eq!(shop.ok("save")["status"], "completed");
    shop.claude("s3", &shop.asked("it still fails"));
    assert_eq!(shop.ok("save")["status"], "in_progress");
}

#[test]
fn talk_in_a_closed_session_leaves_it_closed() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop.ok("done");
    let talk = shop.half_done().user("continue").says(WAITING[0]);
    shop.claude("s1", &talk);
    assert_eq!(shop.ok("save")["status"], "completed");
    shop.claude("s1", &talk.edits("form.py"));
    assert_eq!(shop.ok("save")["status"], "in_progress");
}

#[test]
fn going_back_to_an_earlier_session_does_not_undo_what_a_later_one_finished() {
    let shop = Shop::new();
    let mut first = shop.half_done();
    shop.claude("s1", &first);
    shop.hook("Stop", "s1");
    shop.hook("SessionStart", "idle");
    shop.claude("s2", &shop.asked("continue").edits("tests.py").runs("pytest", 0, "2 passed").says("Done."));
    shop.hook("Stop", "s2");
    for answer in WAITING {
        first = first.user("continue").says(answer);
        shop.claude("s1", &first);
        let saved = shop.ok("save --session s1");
        assert_eq!((&saved["saved"], &saved["status"]), (&json!(true), &json!("completed")), "{answer}");
    }
    shop.claude("idle", &shop.asked("hi").says("Hello!"));
    assert_eq!(shop.ok("save --session idle")["status"], "completed");
    shop.claude("s1", &first.user("it still fails").runs("pytest", 1, "1 failed"));
    assert_eq!(shop.ok("save --session s1")["status"], "in_progress");
}

#[test]
fn a_rewind_takes_back_only_what_no_other_session_said() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done().says("We decided to use SQS. It is managed."));
    shop.hook("Stop", "s1");
    let mut session = shop.asked("continue").says("Looking.");
    shop.claude("s2", &session);
    shop.hook("Stop", "s2");
    session = session.user("Write the release notes for version two").says("Written.");
    shop.claude("s2", &session);
    shop.hook("Stop", "s2");
    let rewound_to = session.parent.clone();
    session = session.user("Try a cache for the orders").says("We decided to use SQS. We decided to cache.");
    shop.claude("s2", &session);
    shop.hook("Stop", "s2");
    session.parent = rewound_to;
    shop.claude("s2", &session.user("Index the orders table instead"));
    shop.hook("Stop", "s2");

    let log = shop.ok("log");
    assert_eq!(each(&log["decisions"], "text"), ["We decided to use SQS"]);
    assert_eq!(each(&log["objectives"], "session_id"), ["s1", "s2", "s2"]);
    assert_eq!(each(&log["objectives"], "status"), ["in_progress", "completed", "in_progress"]);
}

#[test]
fn a_decision_that_the_user_states_is_carried() {
    let contract = after(|shop| shop.asked("We decided to drop MySQL. Port the schema. Have we decided on a host?"));
    assert_eq!(each(&contract["decisions"], "text"), ["We decided to drop MySQL"]);
    assert_eq!(each(&contract["decisions"], "evidence"), ["user_confirmation"]);
}

#[test]
fn an_aside_in_an_inherited_plan_is_no_objective() {
    let plan = |session: Claude, status| {
        let todos = json!({"todos": [{"content": "Validate the code", "status": status}]});
        session.tool("TodoWrite", todos, "Updated.", false, json!({}))
    };
    let contract = after(|shop| {
        plan(plan(shop.asked("continue"), "pending").user("Where are the tax tables kept?"), "in_progress")
    });
    assert!(contract["goal"].as_str().unwrap().starts_with(GOAL));
    assert_eq!((&contract["files_edited"], &contract["earlier_objectives"]), (&json!(["form.py"]), &json!(null)));
}

#[test]
fn a_plan_that_follows_an_accepted_proposal_is_open_work() {
    let shop = Shop::new();
    shop.claude("s1", &shop.asked("How could the cart page be faster?").says("By caching the prices."));
    assert_eq!(shop.ok("save")["status"], "completed");
    let todos = json!({"todos": [{"content": "Cache the prices", "status": "in_progress"}]});
    shop.claude("s2", &shop.asked("go ahead").tool("TodoWrite", todos, "Updated.", false, json!({})));
    shop.ok("save");
    assert_eq!(shop.contract()["next_action"], "Cache the prices");
}

#[test]
fn the_brief_has_the_decisions_that_govern_its_files_as_they_are_now() {
    let shop = Shop::new();
    let long = |n| format!("We decided to keep rule {n}, {}.", "which is long ".repeat(25));
    let session = (0..40).fold(shop.half_done(), |session, n| session.says(&long(n)));
    shop.claude("s1", &session);
    shop.ok("save");
    let brief = || shop.ok("log")["current"]["brief"].as_str().unwrap().to_owned();
    assert!(brief().contains("only proposed") && !brief().contains("Project records"));

    let add = |line: &str| shop.ok(&format!("record {line}"))["id"].as_str().unwrap().to_owned();
    let old = add("add decision Uppercase --scope form.py");
    let new = add(&format!("supersede {old} --title Lowercase --rationale {}", "why-".repeat(200)));
    (0..8).for_each(|n| drop(add(&format!("add decision Guess-{n}-{} --scope *.py --agent", "and-".repeat(80)))));
    let text = brief();
    assert!(text.contains(&format!("[decision, current, id: {new}, governs “form.py”]")), "{text}");
    assert!(text.contains("[decision, proposed: not decided, id: ") && text.contains("and 3 more that govern"));
    assert!(!text.contains("Uppercase") && text.contains("## Next action"));
    assert!(text.len() <= 8192 && text.ends_with("End of the resume brief.\n"));
}

#[test]
fn a_long_goal_that_lists_its_steps_as_follow_ups_can_be_steered_in_the_next_session() {
    let shop = Shop::new();
    let steps = String::from_iter((0..24).map(|n| format!("\n\nThen: step {n} is to {}", "tidy up ".repeat(7))));
    let first = shop.asked(&format!("Rework the checkout form.{steps}")).edits("form.py").runs("pytest", 1, "1 failed");
    shop.claude("s1", &first);
    shop.ok("save");
    let steer = format!("That did not work, {}try again.", "it is still broken, ".repeat(12));
    shop.claude("s2", &shop.asked(&steer).edits("form.py"));
    shop.ok("save");
    let goal = shop.contract()["goal"].as_str().unwrap().to_owned();
    assert!(goal.starts_with("Rework the checkout form.\n\nThen: step 0 ") && goal.ends_with(&steer), "{goal}");
    assert!(goal.chars().count() <= 2000);
}

#[test]
fn a_failure_outlasts_a_session_that_passes_less() {
    for (command, verification) in [("ruff check", "failed"), ("pytest tests/a.py", "failed"), ("pytest -q", "passed")]
    {
        let shop = Shop::new();
        shop.claude("s1", &shop.half_done());
        shop.ok("save");
        shop.claude("s2", &shop.asked("continue").edits("form.py").runs(command, 0, "").says("Done."));
        shop.ok("save --session s2");
        let contract = shop.contract();
        assert_eq!(contract["verification"], verification, "{command}");
        assert_eq!(contract["status"] == "completed", verification == "passed", "{command}");
    }
}
