//! No secret reaches a package or the terminal. Each one here is put together at run time.

use serde_json::json;

use super::transcripts::{export, turn};
use super::{each, entries, prepare, written};
use crate::support::{Run, Sandbox, sha256};

/// Letters and digits that look generated.
fn random(length: usize) -> String {
    (0..)
        .flat_map(|n: u32| sha256(n.to_string()).replace('a', "Q").replace('c', "Z").into_bytes())
        .take(length)
        .map(char::from)
        .collect()
}

#[test]
fn s1_the_common_kinds_of_credential_are_redacted() {
    let value = random(36);
    let starts = [
        "sk-proj-",
        "sk-ant-",
        "eyJhbGciOiJI.eyJzdWIi.",
        "Authorization: Basic ",
        "sk_live_",
        "gho_",
        "glpat-",
        "AIza",
        "--password ",
    ];
    let mut texts = Vec::from(starts.map(|start| format!("{start}{value}")));
    texts.extend([format!("postgres:{}u:{value}@h", "//"), format!("ASIA{}", value[..16].to_uppercase())]);
    let sandbox = Sandbox::new();
    export(
        &sandbox,
        "shop",
        &Vec::from_iter(texts.iter().map(|text| turn("user", &format!("Deploy with {text} today")))),
    );
    prepare(&sandbox, "export", "--mode archive");
    assert!(!written(&sandbox).to_uppercase().contains(&value[..10].to_uppercase()));
    assert!(
        entries(&sandbox)[..11]
            .iter()
            .all(|entry| entry["redacted"] == true && entry["text"].as_str().unwrap().ends_with(" today"))
    );
}

#[test]
fn s2_every_string_is_redacted_and_scanned_again() {
    let (sandbox, token) = (Sandbox::new(), format!("ghp_{}", random(36)));
    let lines = [
        json!({"type": "file_reference", "id": token, "path": token, "note": token, "timestamp": token}),
        json!({"type": "memory_item", "identifier": token, "fact": token, "tags": [token, "plain"]}),
        json!({"type": "tool_result", "tool": token, "result_summary": "ok"}),
        json!({"type": "hidden_prompt", "id": format!("x {token}")}),
    ];
    export(&sandbox, &token, &lines);
    sandbox.edit("export/export.json", "s1", &token);
    let wrong = sandbox.run("handoff prepare --source export --out out --consent yes --session other");
    let run =
        Run::of(sandbox.command("handoff prepare --source export --out out --consent").arg(format!("ok {token}")));
    let printed = [
        run.stdout,
        wrong.stderr,
        sandbox.ok("handoff inspect out").to_string(),
        sandbox.ok("handoff hydrate out --db db").to_string(),
    ];
    assert!(!(written(&sandbox) + &printed.concat()).contains(&token[4..14]));

    sandbox.edit("out/memories.jsonl", "plain", &token);
    sandbox.reseal("out");
    assert!(!sandbox.refuses("handoff verify out", "secret_content").to_string().contains(&token[4..14]));
}

#[test]
fn s3_a_memory_is_hashed_after_redaction() {
    let sandbox = Sandbox::new();
    export(
        &sandbox,
        "shop",
        &[json!({"type": "memory_item", "identifier": "door", "fact": format!("password={}", 4821)})],
    );
    prepare(&sandbox, "export", "");
    assert_eq!(sandbox.read_json("out/memories.jsonl")["content_hash"], sha256("door:password=[REDACTED:password]"));
}

#[test]
fn s4_a_key_is_redacted_before_the_text_is_cut() {
    let (line, marker) = (random(64), |word| format!("-----{word} {} KEY-----\n", "RSA PRIVATE"));
    let key = format!("{}{}{}", marker("BEGIN"), format!("{line}\n").repeat(50), marker("END"));
    let sandbox = Sandbox::new();
    let results =
        [1000, 1150, 1800].map(|lines| format!("{}{key}{}", "log line\n".repeat(lines), "log line\n".repeat(500)));
    export(&sandbox, "shop", &results.map(|text| json!({"type": "tool_result", "result_summary": text})));
    let report = prepare(&sandbox, "export", "");
    assert!(!written(&sandbox).contains(&line[..12]));
    assert_eq!(each(&report["coverage"]["redacted"], "kind"), ["private_key"; 3]);
    assert_eq!(each(&report["coverage"]["omitted"], "where"), ["e3"]);
}

#[test]
fn s5_a_quoted_value_is_redacted_to_its_closing_quote() {
    let sandbox = Sandbox::new();
    export(&sandbox, "shop", &[turn("user", &format!("Log in with {}=\"correct horse battery\" now", "password"))]);
    assert_eq!(prepare(&sandbox, "export", "")["contract"]["goal"], "Log in with password=\"[REDACTED:password]\" now");
}

#[test]
fn h3_ordinary_text_stays_readable_and_nothing_crashes() {
    let (sandbox, goal) = (Sandbox::new(), "Set max_tokens=4096 and token = get_token() for the bearer instrument");
    export(&sandbox, "fix token: refresh", &[turn("user", goal)]);
    assert_eq!(prepare(&sandbox, "export", "")["contract"]["goal"], goal);
    assert!(sandbox.run("handoff inspect out").stdout.contains(goal));
    let entry = &entries(&sandbox)[0];
    assert!(entry["readable"] == goal && !entry["text"].as_str().unwrap().contains("4096"));
    assert_eq!(sandbox.ok("handoff hydrate out --db db")["brief"], "handoff/fix token: refresh/resume-brief");

    export(&sandbox, "shop", &[turn("user", "It asks for my password:"), json!({"type": "hidden_prompt"})]);
    assert_eq!(prepare(&sandbox, "export", "")["contract"]["goal"], "It asks for my password:");
}
