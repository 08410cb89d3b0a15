//! File-backed memories and their bytes.

use serde_json::{Value, json};

use super::{assert_mentions, warnings};
use crate::support::{Sandbox, sha256, with};

fn reference(id: &str, uri: &str, offset: i64, length: i64) -> Value {
    json!({"id": id, "identifier": id, "memory_type": "file", "source_uri": uri, "byte_offset": offset, "byte_length": length})
}

fn states(sandbox: &Sandbox, path: &str) -> Value {
    let mut states = sandbox.ok(&format!("inspect {path}"))["file_references"].take();
    states.as_object_mut().unwrap().retain(|_, count| *count != 0);
    states
}

/// `old/brain.db` with two references, and its snapshot `v2` with their attachments.
fn attached() -> (Sandbox, String) {
    let (sandbox, large) = (Sandbox::new(), "0123456789".repeat(100_000));
    sandbox.write("old/small.txt", "hello world");
    sandbox.write("old/large.txt", &large);
    sandbox
        .store("old/brain.db", &[reference("small", "small.txt", 6, 5), reference("large", "large.txt", 0, 1_000_000)]);
    assert_eq!(sandbox.ok("snapshot --db old/brain.db --file v2 --attach")["attachments"], 2);
    (sandbox, large)
}

#[test]
fn d13_attached_bytes_are_readable_after_a_restore() {
    let (sandbox, large) = attached();
    let rows = sandbox.rows("old/brain.db");
    std::fs::remove_dir_all(sandbox.path("old")).unwrap();
    sandbox.ok("verify v2 --strict");
    assert_eq!(sandbox.ok("hydrate --file v2 --db new.db")["attachments"], 2);
    std::fs::remove_dir_all(sandbox.path("v2")).unwrap();
    assert_eq!(sandbox.rows("new.db"), rows);
    assert_eq!(states(&sandbox, "new.db"), json!({"matching": 2}));
    for bytes in ["world", &large] {
        assert_eq!(sandbox.read(&format!("new.db.attachments/{}", sha256(bytes))), bytes);
    }

    // They travel on, in a snapshot and from store to store.
    assert_eq!(sandbox.ok("snapshot --db new.db --file again --attach")["attachments"], 2);
    assert_eq!(sandbox.ok("hydrate --file new.db --db copy.db")["attachments"], 2);
    assert_eq!(warnings(&sandbox.ok("snapshot --db new.db --file bare")), ["attachments_left_behind"]);
    sandbox.write(&format!("copy.db.attachments/{}", sha256("world")), "WORLD");
    assert_eq!(states(&sandbox, "copy.db"), json!({"matching": 1, "changed": 1}));
    sandbox.ok("hydrate --file again --db copy.db");
    assert_eq!(states(&sandbox, "copy.db"), json!({"matching": 2}));
}

#[test]
fn attachments_reach_rows_that_were_restored_without_them() {
    let (sandbox, _) = attached();
    sandbox.ok("snapshot --db old/brain.db --file bare --package");
    sandbox.ok("hydrate --file bare --db new.db");
    assert_eq!(states(&sandbox, "new.db"), json!({"missing": 2}));
    let before = sandbox.files();
    sandbox.ok("hydrate --file v2 --db new.db --dry-run");
    assert_eq!(sandbox.files(), before);
    assert_eq!(sandbox.ok("hydrate --file v2 --db new.db")["loaded"], 0);
    assert_eq!(states(&sandbox, "new.db"), json!({"matching": 2}));
}

#[test]
fn a_store_whose_attachments_are_gone_or_damaged_can_still_be_copied() {
    let (sandbox, large) = attached();
    sandbox.ok("hydrate --file v2 --db new.db");
    std::fs::remove_file(sandbox.path("new.db.attachments").join(sha256(large))).unwrap();
    sandbox.write(&format!("new.db.attachments/{}", sha256("world")), "WORLD");
    let report = sandbox.ok("hydrate --file new.db --db copy.db");
    assert_eq!((&report["loaded"], warnings(&report)), (&json!(2), vec!["file_unreadable"; 2]));
}

#[test]
fn a_new_snapshot_keeps_the_last_copy_of_an_attachment() {
    for (flags, attachments) in [("--attach", 2), ("", 2), ("--overwrite", 1)] {
        let (sandbox, _) = attached();
        std::fs::remove_file(sandbox.path("old/small.txt")).unwrap();
        let report = sandbox.ok(&format!("snapshot --db old/brain.db --file v2 {flags}"));
        assert_eq!((&report["attachments"], warnings(&report)[0]), (&json!(attachments), "attachment_carried_over"));
        assert_eq!(report["files_left_behind"], 2 - attachments);
        sandbox.ok("verify v2 --strict");
        assert_eq!(sandbox.read(&format!("v2/attachments/{}", sha256("world"))), "world");
    }
}

#[test]
fn a_damaged_manifest_does_not_silently_drop_or_swap_attachments() {
    let (sandbox, _) = attached();
    sandbox.edit_manifest("v2", |manifest| {
        let [a, b] = manifest["file_backed_references"].as_array_mut().unwrap().first_chunk_mut().unwrap();
        std::mem::swap(&mut a["attachment"], &mut b["attachment"]);
    });
    let report = sandbox.ok("hydrate --file v2 --db swapped.db");
    assert_eq!((&report["attachments"], warnings(&report)), (&json!(0), vec!["file_changed"; 2]));
    sandbox.edit("v2/manifest.json", "file_backed_references", "file_backed_referencer");
    sandbox.refuses("hydrate --file v2 --db new.db", "reference_mismatch");
}

#[test]
fn a_damaged_attachment_refuses_the_restore() {
    let (sandbox, _) = attached();
    sandbox.write(&format!("v2/attachments/{}", sha256("world")), "WORLD");
    sandbox.refuses("hydrate --file v2 --db new.db", "mismatch");
}

#[test]
fn attach_stays_in_the_stores_folder_and_names_what_it_skips() {
    let sandbox = Sandbox::new();
    sandbox.write("data/a.txt", "inside");
    sandbox.write("elsewhere/secret.txt", "secret");
    let absolute = format!("file://{}", sandbox.path("elsewhere/secret.txt").display());
    let records = [
        with(reference("good", "a.txt", 0, 6), json!({"source_checksum": sha256("inside")})),
        with(reference("changed", "a.txt", 0, 6), json!({"source_checksum": sha256("before")})),
        reference("short", "a.txt", 3, 6),
        reference("negative", "a.txt", -1, i64::MAX),
        reference("missing", "b.txt", 0, 1),
        reference("remote", "s3://bucket/key", 0, 1),
        reference("dots", "../elsewhere/secret.txt", 0, 6),
        reference("absolute", &absolute, 0, 6),
    ];
    sandbox.store("data/brain.db", &records);
    let report = sandbox.ok("snapshot --db data/brain.db --file v2 --attach");
    assert_eq!((&report["attachments"], &report["attachments_skipped"]), (&json!(1), &json!(7)));
    records[1..].iter().for_each(|record| assert_mentions(&report["warnings"], &format!("\"id\":{}", record["id"])));
    assert!(!sandbox.path("v2/attachments").join(sha256("secret")).exists());
    assert_eq!(
        states(&sandbox, "data/brain.db"),
        json!({"matching": 1, "changed": 3, "missing": 1, "not_followed": 3})
    );
    assert_eq!(sandbox.ok("snapshot --db data/brain.db --file v2 --attach --allow-path elsewhere")["attachments"], 3);
}

#[cfg(unix)]
#[test]
fn a_link_does_not_lead_out_of_the_stores_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("secret.txt", "secret");
    sandbox.write("data/own.txt", "mine");
    std::os::unix::fs::symlink("../secret.txt", sandbox.path("data/link.txt")).unwrap();
    sandbox.store("data/brain.db", &[reference("link", "link.txt", 0, 6)]);
    assert_eq!(sandbox.ok("snapshot --db data/brain.db --file v2 --attach")["attachments"], 0);
    sandbox.refuses("add --db data/brain.db --identifier x --file-uri link.txt", "file_unreadable");
}

#[test]
fn add_records_the_checksum_of_a_range() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.md", "hello world");
    let report = sandbox.ok("add --db brain.db --identifier notes --file-uri notes.md --byte-offset 6");
    assert_eq!(report["content_hash"], sha256(format!("notes:notes.md:6:5:{}", sha256("world"))));
    assert_eq!(states(&sandbox, "brain.db"), json!({"matching": 1}));
    sandbox.write("notes.md", "hello WORLD");
    assert_eq!(states(&sandbox, "brain.db"), json!({"changed": 1}));
    sandbox.refuses("add --db brain.db --identifier notes --file-uri notes.md --byte-length 99", "file_unreadable");
}

#[test]
fn a_reference_to_the_store_itself_is_not_attached() {
    let sandbox = Sandbox::new();
    let planted = json!({"identifier": "a", "memory_type": "file", "source_uri": "brain.db", "byte_length": 100});
    sandbox.store("brain.db", &[planted]);
    let report = sandbox.ok("snapshot --db brain.db --file backup --attach");
    assert_eq!((&report["attachments"], &report["warnings"][0]["reason"]), (&json!(0), &json!("attachment_skipped")));
}
