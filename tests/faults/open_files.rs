//! Windows replaces no open file, and moves no folder that holds one. Wine enforces only part of that.

use crate::support::{Run, Sandbox, facts, shim, with};

#[test]
fn no_rename_meets_a_file_that_is_still_open() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "attached bytes");
    let file = serde_json::json!({"memory_type": "file", "source_uri": "notes.txt", "byte_length": 14});
    sandbox.store("brain.db", &[facts(5), vec![with(serde_json::json!({"identifier": "notes"}), file)]].concat());
    sandbox.store("few.db", &facts(2));
    sandbox.write("session.jsonl", include_str!("../../examples/handoff/session.jsonl"));
    for command in [
        "snapshot --db brain.db --file folder --attach",
        "snapshot --db brain.db --file folder",
        "snapshot --db brain.db --file b.tar --attach",
        "snapshot --db brain.db --file b.tar",
        "snapshot --db few.db --file package --package --gz",
        "snapshot --db few.db --file b.tar.gz --package",
        "snapshot --db few.db --file b.jsonl",
        "hydrate --file b.tar --db new.db",
        "delta produce --base package --db brain.db --out delta",
        "export --db few.db --to markdown --out notes",
        "export --db few.db --to mem0 --out mem0.json",
        "handoff prepare --source session.jsonl --out handoff --consent yes",
        "init --consent yes",
        "record add note Note",
    ] {
        // The second run replaces what the first one made.
        for _ in 0..2 {
            let mut strict = shim::faulty(sandbox.command(command), "none", 0);
            let run = Run::of(strict.env("FAULT_PLAIN_RENAME", "1").env("FAULT_BUSY_RENAME", "1"));
            assert_eq!(run.code, Some(0), "{command}: {run:?}");
        }
    }
}
