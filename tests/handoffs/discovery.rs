//! `sessions`, and choosing a session in a folder.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::transcripts::codex::{header, turn};
use super::transcripts::{Claude, grok_update};
use super::{each, prepare};
use crate::support::{Run, Sandbox};

fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("src/main.rs", "");
    sandbox.write(".git/HEAD", "");
    let project = sandbox.root();
    let write = |name: &str, hours_ago: u64, lines: &[Value]| {
        let name = format!("../home/{name}");
        sandbox.write_lines(&name, lines);
        let file = File::options().write(true).open(sandbox.path(&name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(3600 * hours_ago)).unwrap();
    };
    let codex = |id: &str, hours_ago, more| {
        let lines = [vec![header(id, more)], turn("Write the parser", "Done.")].concat();
        write(&format!(".codex/sessions/2026/01/01/rollout-{id}.jsonl"), hours_ago, &lines);
    };
    let key = project.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    write(
        &format!(".claude/projects/{key}/a.jsonl"),
        3,
        &Claude::at(&project).user("hi").user("Fix the cart total").lines,
    );
    write(
        &format!(".claude/projects/{key}-2/b.jsonl"),
        0,
        &Claude::at(&format!("{project}-2")).user("Another project").lines,
    );
    write(".codex/sessions/2026/01/01/rollout-empty.jsonl", 0, &[header("empty", json!({"cwd": project}))]);
    write(".codex/sessions/other.jsonl", 0, &[json!({"not": "a session"})]);
    codex("codex-1", 2, json!({"cwd": format!("{project}/src")}));
    codex("helper", 0, json!({"cwd": project, "thread_source": "subagent"}));
    write(
        ".grok/sessions/x/g1/updates.jsonl",
        4,
        &[grok_update("user_message_chunk", json!({"content": {"text": "Add a logo"}}))],
    );
    write(".grok/sessions/x/g1/summary.json", 4, &[json!({"info": {"cwd": project}})]);
    sandbox
}

#[test]
fn this_projects_sessions_are_listed_best_first() {
    let sandbox = home();
    let listed = sandbox.ok("sessions --project src");
    assert_eq!(each(&listed, "id"), ["codex-1", "s1", "g1", "empty"]);
    assert_eq!(
        [&listed[0]["reason"], &listed[1]["title"]],
        ["the latest session in this project", "Fix the cart total"]
    );
    assert_eq!(sandbox.ok("sessions --all").as_array().unwrap().len(), 5);
    let inside = Run::of(sandbox.command("sessions --json --limit 1").env("CLAUDE_CODE_SESSION_ID", "s1")).json();
    assert_eq!(each(&inside, "agent"), ["claude-code"]);
    let moved = Run::of(sandbox.command("sessions --json").env("CODEX_HOME", "elsewhere")).json();
    assert_eq!(each(&moved, "id"), ["s1", "g1"]);
}

#[test]
fn a_folder_of_several_sessions_needs_an_id() {
    let sandbox = home();
    let error = sandbox.refuses("handoff prepare --source ../home --out out --consent yes", "ambiguous_session");
    assert!(error["message"].as_str().unwrap().contains("codex-1"));
    sandbox.refuses("handoff prepare --source ../home --out out --consent yes --session nope", "session_not_found");
    assert_eq!(prepare(&sandbox, "../home", "--session code")["contract"]["goal"], "Write the parser");
}
