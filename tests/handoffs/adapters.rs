//! Each agent's files, with what real ones hold besides the conversation.

use serde_json::{Value, json};

use super::transcripts::codex::{call, event, header, item, message, turn};
use super::transcripts::{self, Claude, export, grok_update};
use super::{contract_of, each, entries, prepare, written};
use crate::support::Sandbox;

fn omitted(report: &Value, words: &str) -> bool {
    each(&report["coverage"]["omitted"], "reason").iter().any(|reason| reason.contains(words))
}

#[test]
fn reasoning_instructions_images_and_subagents_never_enter_a_package() {
    let image = json!({"type": "image", "source": {"data": "HIDDEN-image"}});
    let prompt =
        json!({"type": "text", "text": "<system-reminder>HIDDEN-reminder</system-reminder>\nFix the cart total"});
    let session = Claude::at("/srv/shop")
        .line(json!({"type": "user", "isMeta": true, "message": {"content": "HIDDEN-skill"}}))
        .line(json!({"type": "user", "message": {"content": [image, prompt]}}))
        .block(json!({"type": "thinking", "thinking": "HIDDEN-thought"}))
        .line(json!({"type": "user", "isSidechain": true, "message": {"content": "HIDDEN-subagent"}}))
        .runs("ls", 0, "a.py\n<system-reminder>HIDDEN-in-result</system-reminder>")
        .says("<think>HIDDEN-inline</think>\nFixed.")
        .user("<command-name>/exit</command-name>")
        .user("<local-command-stdout>HIDDEN-bye</local-command-stdout>");
    let sandbox = Sandbox::new();
    sandbox.write_lines("session", &session.lines);
    let report = prepare(&sandbox, "session", "--mode archive");
    assert_eq!([&report["contract"]["goal"], &report["contract"]["status"]], ["Fix the cart total", "completed"]);
    assert!(!written(&sandbox).contains("HIDDEN"));
    assert!(["reasoning", "system prompts", "images", "subagent"].iter().all(|words| omitted(&report, words)));
}

#[test]
fn a_rewound_branch_is_left_out_and_parallel_results_are_not() {
    let start = Claude::asked("Add a discount to the cart").edits("cart.py").says("Added.");
    let fork = start.parent.clone();
    let mut session = start.user("Now rewrite it all in COBOL").edits("cart.cob").says("Rewritten.");
    session.parent = fork;
    let call = |id, command| json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}});
    let result = |id| json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": id}]}});
    session = session.user("continue").block(call("a", "pytest"));
    let first_call = session.parent.clone();
    session = session.block(call("b", "ruff check")).line(result("b"));
    session.parent = first_call;
    let contract = session.line(result("a")).says("All good.").contract();
    assert_eq!(contract["goal"], "Add a discount to the cart");
    assert_eq!(contract["files_edited"], json!(["cart.py"]));
    assert_eq!(each(&contract["checks"], "outcome"), ["passed", "passed"]);
    assert!(contract["risks"][0]["text"].as_str().unwrap().contains("rewound"));
}

#[test]
fn a_cycle_or_a_missing_parent_falls_back_to_file_order() {
    let mut session = Claude::asked("Write the parser").says("Done.").user("Document the build steps").says("Done.");
    (session.lines[0]["parentUuid"], session.lines[2]["parentUuid"]) = (json!("u3"), json!("gone"));
    assert_eq!(session.contract()["goal"], "Document the build steps");
}

#[test]
fn a_queued_prompt_counts_once_however_it_is_recorded() {
    let queue =
        |operation| json!({"type": "queue-operation", "operation": operation, "content": "also round to cents"});
    let attached = json!({"type": "queued_command", "commandMode": "prompt", "prompt": "also round to cents"});
    let attachment = json!({"type": "attachment", "attachment": attached});
    for records in [vec![queue("enqueue"), queue("remove")], vec![queue("enqueue"), queue("remove"), attachment]] {
        let mut session = Claude::asked("Fix the cart total").edits("cart.py");
        session.lines.extend(records);
        let contract = session.says("Done.").contract();
        assert_eq!(contract["goal"], "Fix the cart total\n\nThen: also round to cents");
        assert_eq!(contract["files_edited"], json!(["cart.py"]));
    }
}

#[test]
fn a_summary_is_the_goal_only_where_no_prompt_is() {
    let text = "This session is being continued.\n\n1. Primary Request and Intent:\n Port the cart to Go.\n\n2. Files";
    let summary = json!({"type": "user", "isCompactSummary": true, "message": {"content": text}});
    let contract = Claude::at("/srv/shop").line(summary.clone()).user("continue").says("Done.").contract();
    assert_eq!([&contract["goal"], &contract["readiness"]["level"]], ["Port the cart to Go.", "review_recommended"]);
    assert_eq!(Claude::asked("Fix the cart total").line(summary).contract()["goal"], "Fix the cart total");
}

#[test]
fn torn_and_joined_lines_lone_surrogates_and_other_encodings_are_ordinary_input() {
    let lines = Claude::asked("Fix the BROKEN total").edits("cart.py").says("Fixed.").lines;
    let [prompt, call, result, reply] = [0, 1, 2, 3].map(|index| lines[index].to_string());
    let text = format!(
        "{}\r\n{call}{result}\r\n\r\n{}{reply}\r\n{}",
        prompt.replace("BROKEN", r"\ud83d"),
        &call[..40],
        &call[..70]
    );
    let utf16 = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [format!("\u{feff}{text}").into_bytes(), utf16, zstd::encode_all(text.as_bytes(), 1).unwrap()] {
        let sandbox = Sandbox::new();
        sandbox.write("session", bytes);
        let report = prepare(&sandbox, "session", "");
        assert_eq!(
            [&report["contract"]["goal"], &report["contract"]["status"]],
            ["Fix the \u{fffd} total", "completed"]
        );
        assert_eq!(report["contract"]["files_edited"], json!(["cart.py"]));
        assert_eq!(each(&report["coverage"]["omitted"], "where"), ["L4", "L5"]);
        assert!(sandbox.run("handoff prepare --source session --out out --consent yes").stderr.contains("L4, L5"));
    }
}

#[test]
fn the_flat_layout_of_codex_is_read() {
    let shell = |id, argv: Value, code: u8| {
        call(id, "shell", json!({"command": argv}), &json!({"output": "", "metadata": {"exit_code": code}}).to_string())
    };
    let patch = |file| json!(["apply_patch", format!("*** Begin Patch\n*** Update File: {file}\n*** End Patch")]);
    let mut lines = vec![
        json!({"id": "c1", "timestamp": "2026-01-01T00:00:00Z", "instructions": "Be brief."}),
        message("user", "<environment_context>\n<cwd>/srv/shop</cwd>\n</environment_context>"),
        message("user", "# Context from my IDE\n## My request for Codex:\nFix the cart total"),
    ];
    lines.extend([shell("a", patch("/srv/shop/a.go"), 0), shell("b", patch("b.go"), 1)].concat());
    lines.extend(shell("c", json!(["bash", "-lc", "go test ./..."]), 2));
    let contract = contract_of(&lines);
    assert_eq!([&contract["goal"], &contract["verification"]], ["Fix the cart total", "failed"]);
    assert_eq!((&contract["files_edited"], &contract["checks"][0]["exit_code"]), (&json!(["a.go"]), &json!(2)));
}

#[test]
fn codex_messages_count_once_and_a_rollback_cancels_turns() {
    let rollback = vec![event(json!({"type": "thread_rolled_back", "num_turns": 1}))];
    let lines =
        [vec![header("c1", json!({}))], turn("Write the parser", "Done."), turn("Delete the repo", "Gone."), rollback];
    let sandbox = Sandbox::new();
    sandbox.write_lines("session", &lines.concat());
    assert_eq!(prepare(&sandbox, "session", "--mode archive")["contract"]["goal"], "Write the parser");
    assert_eq!(
        each(&json!(entries(&sandbox)), "text"),
        ["Write the parser", "Done.", "Nothing to do: the work is completed."]
    );
}

#[test]
fn a_codex_command_is_followed_through_polls_and_scripts() {
    let mut items = vec![message("user", "Run all the checks")];
    items.extend(call(
        "a",
        "exec_command",
        json!({"cmd": "cargo test"}),
        "Process running with session ID 7\nOutput:\n",
    ));
    items.extend(call(
        "b",
        "write_stdin",
        json!({"session_id": 7}),
        "Process exited with code 101\nOutput:\nExit code: 0",
    ));
    let script = "// it's two\nfor (const r of [await tools.exec_command({cmd: 'npm run lint'}), \
        await tools.exec_command({\"cmd\": `go vet \"./...\"`})]) text(r)";
    let parts = ["Script completed\nOutput:\n", r#"{"exit_code":1,"output":""}"#, r#"{"exit_code":0,"output":""}"#];
    items.push(json!({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": script}));
    items.push(
        json!({"type": "custom_tool_call_output", "call_id": "c", "output": parts.map(|text| json!({"text": text}))}),
    );
    let contract = contract_of(&[vec![header("c1", json!({}))], items.into_iter().map(item).collect()].concat());
    assert_eq!(each(&contract["checks"], "command"), ["cargo test", "npm run lint", "go vet \"./...\""]);
    assert_eq!(each(&contract["checks"], "outcome"), ["failed", "failed", "passed"]);
}

#[test]
fn a_codex_fork_takes_its_parents_history_up_to_the_fork() {
    let sandbox = Sandbox::new();
    let shared = [vec![header("p1", json!({}))], turn("Write the parser", "Half done.")].concat();
    let offset: usize = shared.iter().map(|line| line.to_string().len() + 1).sum();
    let base = json!({"history_base": {"thread_id": "p1", "end_byte_offset": offset}});
    sandbox.write_lines(
        "sessions/2026/01/02/rollout-f1.jsonl",
        &[vec![header("f1", base)], turn("continue", "Done.")].concat(),
    );
    assert!(omitted(&prepare(&sandbox, "sessions", ""), "fork"));

    sandbox.write_lines("sessions/2026/01/01/rollout-p1.jsonl", &[shared, turn("Write the printer", "Done.")].concat());
    let report = prepare(&sandbox, "sessions", "--session f1");
    assert_eq!([&report["contract"]["goal"], &report["contract"]["goal_source"]], ["Write the parser", "P1.L4"]);
    assert_eq!(report["source"]["session_id"], "f1");
}

#[test]
fn groks_log_is_joined_merged_and_rewound() {
    let chunk =
        |kind, text, index: u8| grok_update(kind, json!({"content": {"text": text}, "_meta": {"promptIndex": index}}));
    let tool = |id, name, input: Value, end: Value| {
        let call = json!({"toolCallId": id, "_meta": {"x.ai/tool": {"name": name}}, "rawInput": input});
        vec![
            grok_update("tool_call", call),
            grok_update("tool_call_update", crate::support::with(json!({"toolCallId": id}), end)),
        ]
    };
    let done = || json!({"status": "completed"});
    let todos =
        json!({"todos": [{"id": "1", "content": "Fix it", "status": "pending"}, {"id": "2", "content": "Test it"}]});
    let lines = [
        vec![chunk("user_message_chunk", "Fix the ", 0), chunk("user_message_chunk", "cart total", 0)],
        vec![chunk("agent_thought_chunk", "HIDDEN", 0)],
        tool("a", "todo_write", todos, done()),
        tool("b", "search_replace", json!({"file_path": "/srv/my shop/a.js"}), done()),
        tool("c", "search_replace", json!({"file_path": "b.js"}), json!({"status": "failed"})),
        tool(
            "d",
            "run_terminal_command",
            json!({"command": "npm test"}),
            json!({"status": "completed", "rawOutput": {"exit_code": 0}}),
        ),
        tool("e", "todo_write", json!({"todos": [{"id": "1", "status": "completed"}]}), done()),
        vec![chunk("agent_message_chunk", "Fixed.", 0), chunk("user_message_chunk", "Delete the repo", 1)],
        vec![grok_update("rewind_marker", json!({"target_prompt_index": 1}))],
    ];
    let sandbox = Sandbox::new();
    sandbox.write_lines("grok/%2Fsrv%2Fmy%20shop/g1/updates.jsonl", &lines.concat());
    let contract = &prepare(&sandbox, "grok", "--mode archive")["contract"];
    assert_eq!(
        [&contract["goal"], &contract["verification"], &contract["next_action"]],
        [
            "Fix the cart total",
            "passed",
            "Go on with this step of the plan: Test it. The last agent was cut off after: Fixed."
        ]
    );
    assert_eq!(contract["files_edited"], json!(["a.js"]));
    assert!(!written(&sandbox).contains("HIDDEN"));
}

#[test]
fn a_check_after_a_patch_in_one_shell_call_counts() {
    let patch = "apply_patch <<'END'\n*** Begin Patch\n*** Update File: a.py\n*** End Patch\nEND\n";
    for (check, code) in [("pytest", 1), ("pytest | tail", 0)] {
        let output = format!("Process exited with code {code}\nOutput:\nSuccess. Updated:\nM a.py\n1 failed");
        let call = transcripts::codex::call("a", "exec_command", json!({"cmd": format!("{patch}{check}")}), &output);
        let mut lines = transcripts::codex::turn("Fix the cart", "Done.");
        lines.splice(3..3, call.map(transcripts::codex::item));
        let contract = contract_of(&lines);
        assert_eq!([&contract["status"], &contract["verification"]], ["in_progress", "failed"]);
        assert_eq!((each(&contract["checks"], "command"), &contract["files_edited"]), (vec![check], &json!(["a.py"])));
    }
}

#[test]
fn a_codex_turn_that_ends_with_an_error_is_not_completed() {
    let mut lines = transcripts::codex::turn("Fix the cart", "Looking.");
    lines.last_mut().unwrap()["payload"]["error"] = json!({"message": "usage limit"});
    assert_eq!(contract_of(&lines)["status"], "in_progress");
}

#[test]
fn a_reply_that_grok_is_still_writing_closes_nothing() {
    let chunk = |kind, text| grok_update(kind, json!({"content": {"text": text}}));
    let mut lines = vec![chunk("user_message_chunk", "Fix the cart"), chunk("agent_message_chunk", "The total is")];
    assert_eq!(contract_of(&lines)["status"], "in_progress");
    lines.push(grok_update("turn_completed", json!({"stop_reason": "end_turn"})));
    assert_eq!(contract_of(&lines)["status"], "completed");
}

#[test]
fn groks_chat_file_is_read_alone() {
    let call = json!({"id": "a", "name": "run_terminal_cmd", "arguments": r#"{"command": "mix test"}"#});
    let contract = contract_of(&[
        json!({"type": "system", "content": "You are Grok."}),
        json!({"type": "user", "content": [{"type": "text", "text": "<user_info>x</user_info><user_query>Fix the cart</user_query>"}]}),
        json!({"type": "user", "synthetic_reason": "system_reminder", "content": "Write a poem"}),
        json!({"type": "assistant", "content": "Testing.", "tool_calls": [call]}),
        json!({"type": "tool_result", "tool_call_id": "a", "content": "exit: 2\n1 failure"}),
    ]);
    assert_eq!(
        [&contract["goal"], &contract["verification"], &contract["status"]],
        ["Fix the cart", "failed", "in_progress"]
    );
}

#[test]
fn what_is_no_sound_source_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let refuses = |source: &str, reason| {
        sandbox.refuses(&format!("handoff prepare --source {source} --out out --consent yes"), reason)
    };
    sandbox.write("empty", "");
    sandbox.write_lines("memories", &crate::support::facts(2));
    sandbox.write("cut", &zstd::encode_all("{}\n".repeat(1000).as_bytes(), 1).unwrap()[..12]);
    ["empty", "memories", "cut", "."].into_iter().for_each(|source| _ = refuses(source, "invalid_source"));
    refuses("nowhere", "not_found");
    for fault in [json!({"seq": 1}), json!({"id": "e1"}), json!({"text": " "})] {
        let second = crate::support::with(transcripts::turn("assistant", "Done."), fault);
        export(&sandbox, "shop", &[transcripts::turn("user", "Fix the cart"), second]);
        assert_eq!(refuses("export", "invalid_source")["line"], 2);
    }
}

#[test]
fn an_export_is_read_as_people_save_it_and_loses_no_line() {
    let sandbox = Sandbox::new();
    export(&sandbox, "shop", &[transcripts::turn("User ", "Fix the café"), transcripts::turn("assistant", "On it.")]);
    let clean = sandbox.read("export/session.jsonl");
    let lines = Vec::from_iter(clean.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()));
    sandbox.write("export/session.jsonl", format!("{:#}", json!(lines)).replace('\n', "\r\n"));
    assert_eq!(prepare(&sandbox, "export", "")["contract"]["goal"], "Fix the café");

    let latin_1 = Vec::from_iter(clean.chars().map(|character| character as u8));
    for (damaged, line) in [(latin_1, 1), (clean[..clean.len() - 5].into(), 2)] {
        sandbox.write("export/session.jsonl", damaged);
        let error = sandbox.refuses("handoff prepare --source export --out out --consent yes", "invalid_source");
        assert_eq!(error["line"], line);
    }
}
