//! What the modes keep, where output may go, and what verification refuses.

use serde_json::{Value, json};

use super::transcripts::{Claude, export, turn};
use super::{entries, prepare};
use crate::support::{Run, Sandbox, facts};

fn prepared(mode: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let memory = json!({"type": "memory_item", "identifier": "refunds", "fact": "Five days [REDACTED:x]."});
    export(&sandbox, "shop", &[turn("user", "Fix the cart total"), memory, turn("assistant", "Fixed.")]);
    prepare(&sandbox, "export", &format!("--mode {mode}"));
    sandbox
}

#[test]
fn consent_is_checked_before_the_source_is_looked_at() {
    let sandbox = Sandbox::new();
    let run = Run::of(sandbox.command("--json handoff prepare --source nowhere --out out --consent").arg(" "));
    assert_eq!((run.code, &run.json()["error"]["reason"]), (Some(1), &json!("consent_required")));
    assert_eq!(sandbox.run("handoff prepare --source nowhere --out out").code, Some(2));
}

#[test]
fn h1_archive_keeps_every_entry_and_resume_keeps_the_goal_and_the_end() {
    let mut lines = vec![turn("user", "Migrate the billing tables")];
    lines.extend((1..5100).map(|n| turn("assistant", &format!("Step {n}"))));
    lines.push(json!({"type": "next_action", "text": "Drop the old table"}));
    let sandbox = Sandbox::new();
    export(&sandbox, "shop", &lines);
    assert_eq!(prepare(&sandbox, "export", "--mode archive")["omissions"], 0);
    let texts = |entries: &[Value]| Vec::from_iter(entries.iter().map(|entry| entry["text"].clone()));
    assert_eq!(texts(&entries(&sandbox)[..5101]), texts(&lines));

    let (report, kept) = (prepare(&sandbox, "export", ""), texts(&entries(&sandbox)));
    assert_eq!(report["contract"]["next_action"], "Drop the old table");
    assert!(kept[0] == "Migrate the billing tables" && kept.contains(&json!("Step 5099")));
    assert_eq!(report["omissions"], 5102 - kept.len());
    assert!(sandbox.read("out/manifest.json").len() < 4000);
}

#[test]
fn h2_the_brief_has_the_latest_turns_and_the_paths() {
    let mut lines =
        vec![turn("user", "Fix the cart total"), turn("assistant", "It skips an item."), turn("user", "go ahead")];
    lines.push(json!({"type": "file_reference", "path": "src/cart.py", "note": "the sum"}));
    let sandbox = Sandbox::new();
    export(&sandbox, "shop", &lines);
    prepare(&sandbox, "export", "");
    let shown = sandbox.run("handoff inspect out").stdout;
    for wanted in ["It skips an item.", "go ahead", "src/cart.py — the sum", "and the transcript was"] {
        assert!(shown.contains(wanted), "{shown}");
    }
}

#[test]
fn the_package_id_follows_the_content_and_the_contract() {
    let sandbox = Sandbox::new();
    let id = |project: &str| {
        sandbox.write_lines("session", &Claude::at(project).user("Fix it all").edits("/srv/shop/cart.py").lines);
        prepare(&sandbox, "session", "--label shop")["package_id"].take()
    };
    assert_eq!(id("/srv/shop"), id("/srv/shop"));
    assert_ne!(id("/srv/shop"), id("/srv"));
}

#[test]
fn the_output_is_private_and_replaces_only_a_handoff() {
    let sandbox = prepared("resume");
    #[cfg(unix)]
    for name in ["out", "out/session.jsonl"] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&sandbox.path(name).metadata().unwrap()) & 0o077, 0);
    }
    sandbox.store("db", &facts(1));
    sandbox.ok("snapshot --db db --file backup --package");
    sandbox.refuses("snapshot --db db --file out --package", "output_occupied");
    sandbox.write("out/notes.txt", "mine");
    let refusals = [
        ("out", "output_occupied"),
        ("backup", "output_occupied"),
        ("export", "output_is_input"),
        ("..", "output_is_input"),
    ];
    for (out, reason) in refusals {
        sandbox.refuses(&format!("handoff prepare --source export --out {out} --consent yes"), reason);
    }
}

#[test]
fn each_kind_of_folder_names_the_command_that_reads_it() {
    let sandbox = prepared("resume");
    for command in ["verify out", "inspect out", "hydrate --file out --db db"] {
        assert!(sandbox.refuses(command, "unsupported_format")["message"].as_str().unwrap().contains("hotmem handoff"));
    }
    sandbox.store("db", &facts(1));
    sandbox.ok("snapshot --db db --file backup --package");
    sandbox.refuses("handoff verify backup", "unsupported_format");
}

#[test]
fn v7_a_swapped_brief_or_an_edited_memory_is_refused() {
    let refused = |change: &dyn Fn(&Sandbox), reason| {
        let sandbox = prepared("archive");
        change(&sandbox);
        sandbox.reseal("out");
        for command in ["verify out", "inspect out", "hydrate out --db db"] {
            sandbox.refuses(&format!("handoff {command}"), reason);
        }
    };
    let swap = |sandbox: &Sandbox| sandbox.edit("out/resume-brief.json", "Fix the cart", "Rob the cart");
    let unlist = |manifest: &mut Value| _ = manifest["files"].as_object_mut().unwrap().remove("resume-brief.json");
    refused(&swap, "malformed_brief");
    refused(&|sandbox| sandbox.edit_manifest("out", unlist), "malformed_brief");
    refused(&|sandbox| sandbox.edit("out/memories.jsonl", "Five", "Nine"), "content_hash_mismatch");
    refused(&|sandbox| sandbox.edit("out/session.jsonl", "\"completed\"", "\"blocked\""), "package_id_mismatch");
}

#[test]
fn the_verifier_passes_the_conformance_cases() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("conformance reader --format handoff-v1 --reasons --");
    let run = Run::of(command.args([crate::support::BINARY, "handoff", "verify", "{package}"]));
    assert_eq!(run.code, Some(0), "{}{}", run.stdout, run.stderr);
}

#[test]
fn what_is_written_fits_the_schemas() {
    let sandbox = prepared("archive");
    let check = |name: &str, value: &Value| {
        let schema = serde_json::from_str(hotmem::conformance::schema(name).unwrap()).unwrap();
        jsonschema::validate(&schema, value).map_err(|error| error.to_string())
    };
    assert_eq!(check("handoff-v1-manifest", &sandbox.read_json("out/manifest.json")), Ok(()));
    assert_eq!(check("handoff-v1-brief", &sandbox.read_json("out/resume-brief.json")), Ok(()));
    sandbox.write_lines("session", &Claude::asked("Fix it all").edits("a.py").runs("pytest", 1, "").lines);
    prepare(&sandbox, "session", "");
    let mut entries = entries(&sandbox);
    entries.iter().for_each(|entry| assert_eq!(check("handoff-v1-entry", entry), Ok(())));
    let last = entries.last_mut().unwrap();
    last["contract"]["status"] = json!("nearly");
    assert!(check("handoff-v1-entry", last).is_err());
}
