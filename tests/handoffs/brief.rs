//! The request that a brief states, and what it spends its bytes on.

use serde_json::{Value, json};

use super::transcripts::{Claude, codex};
use super::{contract_of, each, prepare};
use crate::support::Sandbox;

fn brief_of(session: &Claude) -> String {
    let sandbox = Sandbox::new();
    sandbox.write_lines("session", &session.lines);
    prepare(&sandbox, "session", "")["brief"].as_str().unwrap().to_owned()
}

fn section<'b>(brief: &'b str, title: &str) -> &'b str {
    brief.split("\n## ").find(|section| section.starts_with(title)).unwrap_or_default()
}

/// More talk than a brief has room for.
fn at_length(session: Claude) -> Claude {
    (0..150).fold(session, |session, part| {
        session
            .says(&format!("Now I will look at the next part, which is number {part} of the work:"))
            .edits(&format!("p{}.py", part % 9))
    })
}

fn goal(session: &Claude) -> String {
    session.contract()["goal"].as_str().unwrap().to_owned()
}

#[test]
fn a_go_ahead_keeps_the_request_and_the_plan_that_it_approves() {
    let request = "Plan an invoice export. Finance needs tabs and must never see phone numbers.";
    let plan = "Plan:\n1. Add a streaming writer.\n2. Add the route.\n3. Hide it behind the flag tsv_export.";
    for go_ahead in ["yes", "yes, build it on a new branch and write the tests first", "ok do that, tests first"] {
        let brief = brief_of(&at_length(Claude::asked(request).says(plan).user(go_ahead)));
        assert!(section(&brief, "Goal").contains(request) && brief.contains("tsv_export"), "{brief}");
        assert!((7400..=8192).contains(&brief.len()), "{}", brief.len());
    }
}

#[test]
fn a_prompt_that_only_steers_adds_to_the_request() {
    let request = "Port the nine reports to the new query builder.";
    let log = "Traceback (most recent call last):\n  File \"a.py\", line 3, in load\nKeyError: 'region'";
    for prompt in ["just keep going until all are done", "No, use a window function and add no dependency.", log] {
        let session = Claude::asked(request).edits("a.py").says("I ported the first.").user(prompt).edits("b.py");
        assert_eq!(goal(&session), format!("{request}\n\nThen: {prompt}"));
    }
    let asked = Claude::asked("Why is the export slow?").says("It queries each row of the orders table.");
    assert!(goal(&asked.clone().user("batch the queries of the orders")).starts_with("Why is the export slow?"));
    assert_eq!(goal(&asked.user("Write a changelog for version 2")), "Write a changelog for version 2");
}

#[test]
fn the_next_action_is_where_the_agent_was_cut_off() {
    let failing = Claude::asked("Fix the cart total").edits("cart.py").runs("pytest", 1, "1 failed").says("It fails.");
    let next =
        |session: Claude| session.tool("Read", json!({}), "", false, json!({})).contract()["next_action"].to_string();
    let pushing = "The cart branch is clean. I am pushing it:";
    assert!(next(failing.clone().user("Open a draft PR for this cart fix").says(pushing)).contains(pushing));
    assert!(next(failing.clone().user("continue").says("Looking:")).contains("fix it: pytest"));

    let plan = json!({"todos": [{"content": "Rename the flag", "status": "in_progress"}]});
    let planned = Claude::asked("Rename --force").tool("TodoWrite", plan, "", false, json!({})).says("Now the tests:");
    assert!(next(planned).contains("Rename the flag. The last agent was cut off after: Now the tests:"));
}

#[test]
fn only_the_last_pasted_output_is_part_of_the_request() {
    let log =
        |line: u8| format!("Traceback (most recent call last):\n  File \"cart.py\", line {line}\nKeyError: 'total'");
    let session = Claude::asked("Fix the cart total").edits("cart.py").says("Try it.").user(&log(11));
    let goal = goal(&session.edits("cart.py").says("Try again.").user(&log(22)));
    assert!(goal.starts_with("Fix the cart total") && goal.contains("line 22") && !goal.contains("line 11"), "{goal}");
}

#[test]
fn a_prompt_that_is_taken_back_is_not_the_request() {
    let session =
        Claude::asked("Review the patch").says("It is fine.").user("also compare it with these notes: wrong paste");
    let session = session.user("ignore my last message, compare it with the design");
    assert_eq!(goal(&session), "Review the patch\n\nThen: ignore my last message, compare it with the design");
}

#[test]
fn a_rule_outlasts_many_requests() {
    let mut session =
        Claude::asked("One rule for this project: never edit anything under vendor/.").says("Understood.");
    for report in 0..60 {
        let prompt = format!("Write a unit test for report {report}, with {}", "fixtures of its own, ".repeat(50));
        session = session.user(&prompt).edits(&format!("t{report}.py")).says("Added.");
    }
    let brief = brief_of(&at_length(session.user("Upgrade the PDF library to version 4.")));
    assert!(
        section(&brief, "Goal").contains("PDF") && section(&brief, "The user's rules").contains("vendor/"),
        "{brief}"
    );
}

#[test]
fn only_explain_never_becomes_fix_it() {
    for request in [
        "Why does the nightly job fail? Only explain, do not change anything.",
        "Look into the nightly job, but don't fix it yet",
    ] {
        let contract =
            Claude::asked(request).runs("pytest", 1, "1 failed").says("Reading the clock helper:").contract();
        let action = contract["next_action"].as_str().unwrap();
        assert!(action.contains("change nothing") && !action.contains("fix"), "{action}");
    }
    let agreed = Claude::asked("Why does the nightly job fail?")
        .runs("pytest", 1, "1 failed")
        .says("A wrong zone. Want me to fix it?");
    assert!(agreed.user("yes").contract()["next_action"].as_str().unwrap().contains("fix it: pytest"));
}

#[test]
fn the_answer_to_a_side_question_finishes_nothing() {
    let session = Claude::asked("Fix the cart total").edits("cart.py").says("I still need to update the printer.");
    let contract = session.user("What is the git command to rename a branch?").says("Use git branch -m.").contract();
    assert!(contract["goal"].as_str().unwrap().starts_with("Fix the cart total"));
    assert!(contract["next_action"].as_str().unwrap().ends_with("update the printer."), "{contract}");
}

#[test]
fn a_clients_words_are_never_the_users() {
    let request = "Add paging to the orders list";
    let queued = |text: &str| {
        let mut lines = Claude::asked(request).edits("a.py").lines;
        lines.extend(
            ["enqueue", "remove"]
                .map(|operation| json!({"type": "queue-operation", "operation": operation, "content": text})),
        );
        lines
    };
    let found = json!([{"type": "tool_result", "content": [{"type": "tool_reference"}]}, {"type": "text", "text": "Tool loaded."}]);
    let in_editor = [
        codex::turn(request, "Begun."),
        codex::turn("# Context from my IDE setup:\n\n## My request:\ncontinue", "On."),
    ];
    for lines in [
        queued("<task-notification>\n<task-id>b1</task-id>\n</task-notification>\nRead the output file for the result"),
        queued("<agent-message from=\"reviewer\">Rewrite the parser</agent-message>\nAnswer it when you can"),
        Claude::asked(request).line(json!({"type": "user", "message": {"content": found}})).lines,
        [vec![codex::header("c1", json!({}))], in_editor.concat()].concat(),
    ] {
        assert_eq!(contract_of(&lines)["goal"], request);
    }
}

#[test]
fn a_failing_check_is_given_once_with_its_error_and_no_secret() {
    let output = format!(
        "{}E   AssertionError: expected UTC, got CET password=Heron19Vale\n1 failed",
        "collecting\n".repeat(900)
    );
    let mut session = Claude::asked("Fix the nightly job");
    for tail in 1..30 {
        session = session.runs(&format!("ruff check part{tail}.py"), 0, "").edits("a.py").runs(
            &format!("pytest 2>&1 | tail -{tail}00"),
            0,
            &output,
        );
    }
    let brief = brief_of(&session.says("It fails."));
    let checks = section(&brief, "Checks");
    assert_eq!((checks.matches("pytest").count(), checks.matches("ruff").count()), (1, 1), "{checks}");
    assert!(checks.contains("expected UTC, got CET") && !brief.contains("Heron19Vale"), "{brief}");
}

#[test]
fn commits_and_what_the_shell_and_subagents_changed_are_listed() {
    let sandbox = Sandbox::new();
    let session = Claude::asked("Split the parser")
        .runs("sed -i s/a/b/ lexer.py", 0, "")
        .runs("cd /tmp/try && echo x > scratch.py", 0, "")
        .runs(
            "git add . && git commit -m 'Split the lexer' | tail -3",
            0,
            "[split 1a2b3c4] Split the lexer\n 1 file changed",
        )
        .tool(
            "Agent",
            json!({"prompt": "Move the tokens"}),
            "The tokens had a cycle with the printer.",
            false,
            json!({}),
        );
    sandbox.write_lines("s1.jsonl", &session.lines);
    let marked = |line: &Value| crate::support::with(line.clone(), json!({"isSidechain": true, "agentId": "a1"}));
    sandbox.write_lines(
        "s1/subagents/agent-a1.jsonl",
        &Vec::from_iter(Claude::asked("Move").edits("tokens.py").lines.iter().map(marked)),
    );
    let report = prepare(&sandbox, "s1.jsonl", "");
    assert_eq!(report["contract"]["other_files"], json!(["lexer.py", "tokens.py"]));
    assert_eq!(each(&report["contract"]["done"], "text"), ["Committed [split 1a2b3c4] Split the lexer"]);
    assert!(
        ["tokens.py", "1a2b3c4", "cycle with the printer"]
            .iter()
            .all(|text| report["brief"].as_str().unwrap().contains(text))
    );
}

#[test]
fn a_source_opens_in_the_package_and_in_the_transcript() {
    let sandbox = Sandbox::new();
    let session =
        Claude::asked("Fix the cart total").runs("env", 0, "API_TOKEN=Heron19Vale42").says("Seen.").says("Done.");
    sandbox.write_lines("session", &session.lines);
    prepare(&sandbox, "session", "");
    for source in ["out", "session"] {
        let report = sandbox.ok(&format!("show L3 --context 1 --source {source}"));
        assert_eq!(each(&report["entries"], "kind"), ["tool_call", "tool_result", "assistant"]);
        assert!(report["entries"][1]["is_cited"] == true && !report.to_string().contains("Heron19Vale"), "{report}");
        sandbox.refuses(&format!("show L99 --source {source}"), "source_not_found");
    }
}
