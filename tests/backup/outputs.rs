//! What a snapshot may replace, and what it leaves.

use serde_json::json;

use super::{assert_mentions, backed_up};
use crate::support::{Sandbox, fact, facts, with};

#[test]
fn d1_a_folder_of_other_files_is_not_replaced() {
    let sandbox = backed_up(3);
    sandbox.write("documents/thesis.txt", "years of work");
    for flags in ["", "--package", "--package --gz"] {
        let error = sandbox.refuses(&format!("snapshot --db brain.db --file documents {flags}"), "output_occupied");
        assert_mentions(&error, "thesis.txt");
    }
    for stranger in ["package/README.md", "packed/attachments/x", "v2/attachments/private.txt"] {
        sandbox.write(stranger, "mine");
    }
    for output in ["package --package", "packed --package", "v2"] {
        sandbox.refuses(&format!("snapshot --db brain.db --file {output}"), "output_occupied");
    }
}

#[test]
fn an_artifact_of_the_same_kind_or_an_empty_folder_is_replaced() {
    let sandbox = backed_up(3);
    sandbox.ok("snapshot --db brain.db --file old.jsonl");
    sandbox.store("brain.db", &facts(5));
    for litter in ["package/.DS_Store", "v2/Thumbs.db", "littered/desktop.ini"] {
        sandbox.write(litter, "");
    }
    std::fs::create_dir(sandbox.path("empty")).unwrap();
    for (output, flags) in
        [("package", "--gz"), ("v2", ""), ("littered", ""), ("empty", ""), ("old.jsonl", ""), ("a/b/c", "")]
    {
        sandbox.ok(&format!("snapshot --db brain.db --file {output} {flags}"));
        assert_eq!(sandbox.ok(&format!("verify {output}"))["record_count"], 5, "{output}");
    }
    assert!(!sandbox.path("package/memories.jsonl").exists());
    sandbox.refuses("snapshot --db brain.db --file v2 --package", "output_occupied");
}

#[test]
fn a_file_that_is_not_memory_records_is_not_replaced() {
    let sandbox = backed_up(3);
    sandbox.write("chat.jsonl", "{\"role\": \"user\", \"content\": \"hello\"}\n");
    sandbox.write("mixed.jsonl", format!("{}\nnotes of mine\n", fact("a", "b", "c")));
    sandbox.write("notes.txt", "text");
    for output in ["chat.jsonl", "mixed.jsonl", "notes.txt", "notes.txt --package"] {
        sandbox.refuses(&format!("snapshot --db brain.db --file {output}"), "output_occupied");
    }
}

#[test]
fn d2_an_output_never_replaces_an_input() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("data")).unwrap();
    sandbox.store("data/brain.db", &facts(3));
    for output in ["data", "data/brain.db", "data/../data/", ".", "data/brain.db-wal", "data/brain.db.attachments"] {
        sandbox.refuses(&format!("snapshot --db data/brain.db --file {output} --package"), "output_is_input");
    }
    sandbox.refuses("hydrate --file data/brain.db --db data/../data/brain.db", "output_is_input");
}

#[test]
fn d3_a_mistyped_store_is_an_error_and_creates_nothing() {
    let sandbox = backed_up(3);
    sandbox.ok("snapshot --db brain.db --file good.jsonl");
    for command in ["snapshot --file package --package", "snapshot --file good.jsonl", "search fact", "list"] {
        assert_mentions(&sandbox.refuses(&format!("{command} --db typo.db"), "not_found"), "typo.db");
    }
    sandbox.refuses("hydrate --file package --db no/such/folder.db", "not_found");
    sandbox.write("empty.db", "");
    sandbox.refuses("snapshot --db empty.db --file package --package", "not_a_store");
    sandbox.refuses("hydrate --file empty.db --db brain.db", "not_a_store");
}

#[test]
fn d5_a_folder_with_another_programs_manifest_is_not_replaced() {
    let sandbox = backed_up(1);
    sandbox.write("site/manifest.json", r#"{"name": "web app"}"#);
    sandbox.write("site/attachments/private.txt", "private");
    sandbox.refuses("snapshot --db brain.db --file site", "output_occupied");
}

#[test]
fn a_namespace_filter_selects_and_must_match() {
    let sandbox = Sandbox::new();
    let in_namespace = |name: &str| with(fact(name, "topic", "text"), json!({"namespace": name}));
    sandbox.store("brain.db", &["eng", "hr", "ops"].map(in_namespace));
    let report =
        sandbox.ok("snapshot --db brain.db --file some --package --namespace hr --namespace eng --namespace hr");
    assert_eq!((&report["exported"], &report["filtered"]), (&json!(2), &json!(1)));
    assert_eq!(sandbox.read_json("some/manifest.json")["namespace_filter"], json!(["eng", "hr"]));
    sandbox.ok("hydrate --file some --db hr.db --namespace hr");
    assert_eq!(sandbox.column("hr.db", "SELECT id FROM memories"), ["hr"]);
    assert_mentions(
        &sandbox.refuses("snapshot --db brain.db --file some --package --namespace hr --namespace egn", "empty_filter"),
        "egn",
    );
    sandbox.refuses("hydrate --file some --db new.db --namespace ops", "empty_filter");
}

#[test]
fn an_empty_store_gives_valid_snapshots() {
    let sandbox = backed_up(0);
    sandbox.ok("snapshot --db brain.db --file loose.jsonl.gz");
    for snapshot in ["package", "packed", "v2", "loose.jsonl.gz"] {
        assert_eq!(sandbox.ok(&format!("hydrate --file {snapshot} --db restored.db"))["loaded"], 0);
    }
    assert_eq!(sandbox.ok("verify packed --strict")["logical_id"], crate::support::sha256(""));
}

#[test]
fn options_that_would_drop_data_are_bad_usage() {
    let sandbox = backed_up(1);
    for flags in ["--file out --package --attach", "--file out.jsonl --attach", "--file out.jsonl --gz"] {
        let run = sandbox.run(&format!("--json snapshot --db brain.db {flags}"));
        assert_eq!((run.code, &run.json()["error"]["reason"]), (Some(2), &json!("usage")), "{flags}");
    }
}

#[cfg(unix)]
mod unix {
    use std::fs::{Permissions, metadata, set_permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn mode(sandbox: &Sandbox, name: &str) -> u32 {
        metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn s6_an_output_is_no_more_readable_than_its_source() {
        let sandbox = backed_up(3);
        set_permissions(sandbox.path("brain.db"), Permissions::from_mode(0o600)).unwrap();
        for output in ["package --package", "v2", "loose.jsonl"] {
            sandbox.ok(&format!("snapshot --db brain.db --file {output}"));
        }
        sandbox.ok("hydrate --file package --db restored.db");
        for file in
            ["package/manifest.json", "package/memories.jsonl", "v2/metadata.json", "loose.jsonl", "restored.db"]
        {
            assert_eq!(mode(&sandbox, file), 0o600, "{file}");
        }
        assert_eq!([mode(&sandbox, "package"), mode(&sandbox, "v2")], [0o700; 2]);
        assert!(!sandbox.files().keys().any(|path| path.to_string_lossy().contains("tmp/")));
    }

    #[test]
    fn s6_a_private_folder_or_part_makes_the_output_private() {
        for (private, wanted) in
            [("open/notes/attachments/a.txt", 0), ("open/notes/metadata.json", 0), ("open", 0), ("other", 0o044)]
        {
            let sandbox = Sandbox::new();
            ["open/notes/attachments/a.txt", "open/notes/memory.md", "other"]
                .iter()
                .for_each(|name| sandbox.write(name, "text"));
            sandbox.write("open/notes/metadata.json", "{}");
            set_permissions(sandbox.path(".."), Permissions::from_mode(0o755)).unwrap();
            set_permissions(sandbox.path(private), Permissions::from_mode(0o700)).unwrap();
            sandbox.ok("hydrate --file open/notes --db private.db");
            assert_eq!(mode(&sandbox, "private.db"), 0o600);
            sandbox.store("brain.db", &facts(1));
            sandbox.set_mode("brain.db", 0o644);
            sandbox.ok("hydrate --file open/notes --db brain.db");
            let attachment = format!("brain.db.attachments/{}", crate::support::sha256("text"));
            // The temporary folder may itself be private, or the umask strict.
            let shared = sandbox
                .path("")
                .ancestors()
                .fold(0o044, |all, up| all & metadata(up).unwrap().permissions().mode() << 2);
            assert_eq!(mode(&sandbox, &attachment) & 0o044, wanted & shared, "{private}");
        }
    }

    #[test]
    fn s6_an_export_of_a_store_in_a_private_folder_is_private() {
        let sandbox = Sandbox::new();
        std::fs::create_dir(sandbox.path("private")).unwrap();
        sandbox.store("private/brain.db", &facts(1));
        for (path, bits) in [("..", 0o755), ("private", 0o700), ("private/brain.db", 0o644)] {
            set_permissions(sandbox.path(path), Permissions::from_mode(bits)).unwrap();
        }
        sandbox.ok("export --to mcp-memory --db private/brain.db --out graph");
        assert_eq!(mode(&sandbox, "graph") & 0o077, 0);
    }

    #[test]
    fn a_replaced_backup_stays_as_private_as_it_was() {
        let sandbox = backed_up(1);
        set_permissions(sandbox.path("package"), Permissions::from_mode(0o700)).unwrap();
        sandbox.ok("snapshot --db brain.db --file package --package");
        assert_eq!(mode(&sandbox, "package"), 0o700);
    }

    #[test]
    fn an_output_that_is_a_link_is_written_through_it() {
        let sandbox = backed_up(1);
        symlink("package", sandbox.path("latest")).unwrap();
        symlink(".", sandbox.path("here")).unwrap();
        sandbox.store("brain.db", &facts(2));
        sandbox.ok("snapshot --db brain.db --file latest --package");
        assert!(sandbox.path("latest").is_symlink());
        assert_eq!(sandbox.ok("verify package")["record_count"], 2);
        sandbox.refuses("snapshot --db brain.db --file here --package", "output_is_input");
    }
}
