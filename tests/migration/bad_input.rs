//! Wrong sources, damaged sources and wrong outputs.

use serde_json::json;

use super::formats::GRAPH;
use super::mem0::log;
use super::{command, import};
use crate::support::{Sandbox, facts};

const SOURCES: [(&str, &str); 13] = [
    ("mem0", "history.db"),
    ("mem0", "listing.json"),
    ("markdown", "notes"),
    ("mcp-memory", "graph.jsonl"),
    ("okf", "bundle"),
    ("cogx", "cogx"),
    ("letta", "agent.af"),
    ("langgraph", "store.db"),
    ("pam", "pam.json"),
    ("mif", "mif.json"),
    ("chatgpt", "chatgpt.json"),
    ("claude", "claude.json"),
    ("csv", "table.csv"),
];

fn with_sources() -> Sandbox {
    let sandbox = Sandbox::new();
    log(&sandbox, "history.db", &[(1, "ADD", "one")]);
    sandbox.write("notes/a.md", "a note");
    sandbox.write("graph.jsonl", GRAPH);
    sandbox.write("bundle/index.md", "# Index");
    sandbox.write("bundle/a.md", "---\ntype: T\n---\nbody");
    sandbox.write("cogx/manifest.json", r#"{"cogx_version": "0.2"}"#);
    sandbox.sql("store.db", "CREATE TABLE store (prefix, key, value, created_at, updated_at)");
    let memories = json!([{"id": "1", "content": "tea"}]);
    sandbox.write_lines("listing.json", &[json!({"memories": [{"id": "1", "memory": "tea"}]})]);
    sandbox.write_lines("agent.af", &[json!({"agents": [], "blocks": []})]);
    sandbox.write_lines("pam.json", &[json!({"schema": "portable-ai-memory", "memories": memories})]);
    sandbox.write_lines("mif.json", &[json!({"mif_version": "2.0", "memories": memories})]);
    sandbox.write_lines("chatgpt.json", &[json!([{"id": "1", "mapping": {}}])]);
    sandbox.write_lines("claude.json", &[json!([{"conversations_memory": "tea"}])]);
    sandbox.write("table.csv", "text\n\"tea, but only if it is green\"\n");
    sandbox
}

#[test]
fn a_command_for_packages_names_the_importer() {
    let sandbox = with_sources();
    sandbox.write("export/conversations.json", sandbox.read("chatgpt.json"));
    sandbox.zip("export");
    sandbox.zip("notes");
    let more = [("chatgpt", "export"), ("chatgpt", "export.zip"), ("markdown", "notes.zip")];
    // A folder with an index.md is a bundle too, whose warning names the importer.
    for (system, path) in SOURCES.into_iter().filter(|(system, _)| *system != "okf").chain(more) {
        for command in ["hydrate --db new.db --file", "verify"] {
            let run = sandbox.run(&format!("{command} {path}"));
            let names_it = run.stderr.contains(&format!("hotmem import --from {system}"));
            assert!(
                run.code == Some(1) && (names_it || command == "verify" && path.ends_with(".db")),
                "{path}: {run:?}"
            );
        }
    }
}

#[test]
fn the_wrong_kind_of_source_names_the_right_from() {
    let sandbox = with_sources();
    sandbox.store("ours.db", &facts(1));
    sandbox.ok("snapshot --db ours.db --file package --package");
    sandbox.ok("snapshot --db ours.db --file ours.jsonl");
    let advice = SOURCES.map(|(system, path)| (system, path, format!("use --from {system}")));
    let ours = ["ours.db", "package", "ours.jsonl"].map(|path| ("", path, "hotmem hydrate".to_owned()));
    for (right, path, advice) in advice.into_iter().chain(ours) {
        // A bundle is a folder of notes, too.
        for (wrong, _) in
            SOURCES[1..].iter().filter(|(system, _)| *system != right && (*system, right) != ("markdown", "okf"))
        {
            let error = sandbox.refuses(&command(&format!("{wrong} {path}")), "wrong_source");
            assert!(error["message"].as_str().unwrap().contains(&advice), "{wrong} {path}: {error}");
        }
    }
    sandbox.refuses(&command("mem0 nothing"), "not_found");
    sandbox.refuses(&command("mem0 history.db --vector-store notes"), "wrong_source");
}

#[test]
fn a_cut_source_changes_neither_output() {
    let sandbox = with_sources();
    for (system, path) in SOURCES {
        sandbox.ok(&command(&format!("{system} {path} --out o.jsonl")));
        let Ok(bytes) = std::fs::read(sandbox.path(path)) else { continue };
        sandbox.write(path, &bytes[..bytes.len() * 2 / 5]);
        let reason = if system == "mcp-memory" { "malformed_record" } else { "damaged_source" };
        sandbox.refuses(&command(&format!("{system} {path} --out o.jsonl")), reason);
        sandbox.refuses(&format!("import --from {system} --db {path} --target new.db --out new.jsonl"), reason);
    }
}

#[test]
fn a_bad_output_leaves_the_other_as_it_was() {
    let sandbox = with_sources();
    import(&sandbox, "pam pam.json --out o.jsonl");
    let from = "import --from mem0 --db history.db";
    for (outputs, reason) in [
        ("--target t.db --out graph.jsonl", "output_occupied"),
        ("--target t.db --out t.db", "output_is_input"),
        ("--target t.db --out history.db", "output_is_input"),
        ("--target t.db --out history.db-wal", "output_is_input"),
        ("--target t.db --out pam.json/o.jsonl", "io_error"),
        ("--target history.db --out o.jsonl", "output_is_input"),
        ("--target store.db --out o.jsonl", "not_a_store"),
    ] {
        sandbox.refuses(&format!("{from} {outputs}"), reason);
    }
    sandbox.sql("t.db", "CREATE TRIGGER full BEFORE INSERT ON memories BEGIN SELECT RAISE(ABORT, 'no'); END");
    sandbox.refuses(&format!("{from} --target t.db --out o.jsonl"), "invalid_record");
    for usage in
        [from, "import --from pam --db pam.json --out o.jsonl --prune", &command("pam pam.json --vector-store notes")]
    {
        assert_eq!(sandbox.run(usage).code, Some(2), "{usage}");
    }
}
