//! Importing again: which source it is, and what happens to its rows.

use std::fs;

use serde_json::json;

use super::{cell, command, import, reasons, texts};
use crate::support::{Sandbox, fact};

fn notes(sandbox: &Sandbox, folder: &str, notes: &[(&str, &str)]) {
    let _ = fs::remove_dir_all(sandbox.path(folder));
    fs::create_dir_all(sandbox.path(folder)).unwrap();
    notes.iter().for_each(|(name, text)| sandbox.write(&format!("{folder}/{name}.md"), text));
}

const THREE: [(&str, &str); 3] = [("a", "apple"), ("b", "banana"), ("c", "cherry")];

fn with_three() -> Sandbox {
    let sandbox = Sandbox::new();
    notes(&sandbox, "n", &THREE);
    assert_eq!(import(&sandbox, "markdown n"), "imported=3");
    sandbox
}

#[test]
fn the_same_source_changes_no_byte() {
    let sandbox = with_three();
    notes(&sandbox, "copy", &THREE);
    let before = sandbox.files();
    for path in ["n", "./copy/../n/", sandbox.path("n").to_str().unwrap(), "copy"] {
        assert_eq!(import(&sandbox, &format!("markdown {path} --prune")), "skipped_dupes=3", "{path}");
    }
    assert_eq!(sandbox.files(), before);
}

#[test]
fn changes_update_and_prune_rows_and_the_index() {
    let sandbox = with_three();
    sandbox.store("t.db", &[fact("mine", "b", "my own")]);
    let id = cell(&sandbox, "apple", "id");
    notes(&sandbox, "n", &[("a", "apricot"), ("c", "cherry"), ("d", "date")]);
    let before = sandbox.files();
    assert_eq!(
        import(&sandbox, "markdown n --prune --dry-run --out o.jsonl"),
        "imported=2 skipped_dupes=1 updated=1 pruned=1"
    );
    assert_eq!(sandbox.files(), before);

    assert_eq!(import(&sandbox, "markdown n"), "imported=2 skipped_dupes=1 updated=1 gone=1");
    assert!(sandbox.run(&command("markdown n")).stderr.contains("banana"));
    assert_eq!(import(&sandbox, "markdown n --prune"), "skipped_dupes=3 pruned=1");
    assert_eq!(texts(&sandbox, "t.db"), ["apricot", "cherry", "date", "my own"]);
    assert_eq!(cell(&sandbox, "apricot", "id"), id);
    let found = |word: &str| sandbox.ok(&format!("search {word} --db t.db")).as_array().unwrap().len();
    assert_eq!(["apple", "banana", "apricot"].map(found), [0, 0, 1]);
    sandbox.assert_sound("t.db");
}

#[test]
fn what_the_user_did_survives() {
    let sandbox = with_three();
    let envelope = json!({"annotations": {"schema_version": 1, "namespaces": {"org.example": [{"id": "x"}]}}});
    sandbox.sql(
        "t.db",
        &format!(
            "UPDATE memories SET promotion_state = 'PROMOTED', importance = 0.9, metadata_json = '{envelope}';
             UPDATE memories SET fact_text = 'my banana' WHERE identifier = 'b'"
        ),
    );
    sandbox.write("n/a.md", "---\ntype: user\n---\napricot");
    assert_eq!(import(&sandbox, "markdown n"), "imported=1 skipped_dupes=2 updated=1");
    let kept = "promotion_state || importance || (metadata_json ->> '$.type') || (metadata_json ->> '$.annotations.schema_version')";
    assert_eq!(cell(&sandbox, "apricot", kept), "PROMOTED0.9user1");
    assert_eq!(texts(&sandbox, "t.db"), ["apricot", "cherry", "my banana"]);
}

#[test]
fn two_folders_never_touch_each_others_rows() {
    let sandbox = Sandbox::new();
    notes(&sandbox, "x/memory", &[("MEMORY", "of x"), ("style", "both say this")]);
    notes(&sandbox, "y/memory", &[("MEMORY", "of y"), ("style", "both say this")]);
    assert_eq!(
        [import(&sandbox, "markdown x/memory"), import(&sandbox, "markdown y/memory --prune")],
        ["imported=2"; 2]
    );
    assert_eq!(import(&sandbox, "markdown y/memory"), "skipped_dupes=2");
    notes(&sandbox, "x/memory", &[("MEMORY", "of y")]);
    assert_eq!(import(&sandbox, "markdown x/memory --prune"), "imported=1 updated=1 pruned=1");
    assert_eq!(texts(&sandbox, "t.db"), ["both say this", "of y", "of y"]);
    assert_eq!(import(&sandbox, "markdown y/memory --prune"), "skipped_dupes=2");
    sandbox.assert_sound("t.db");
}

#[test]
fn a_note_is_one_memory_by_itself_and_in_its_folder() {
    let sandbox = Sandbox::new();
    notes(&sandbox, "n", &[("a", "apple"), ("b", "banana"), ("CLAUDE", "be brief"), ("USER", "one\n§\ntwo")]);
    assert_eq!(["a", "CLAUDE"].map(|name| import(&sandbox, &format!("markdown n/{name}.md"))), ["imported=1"; 2]);
    assert_eq!(import(&sandbox, "markdown n --prune"), "imported=3 skipped_dupes=1 not_imported=1");
    sandbox.write("n/USER.md", "one\n§\nthree");
    assert_eq!(import(&sandbox, "markdown n/USER.md --prune"), "imported=1 skipped_dupes=1 pruned=1");
    sandbox.write("n/b.md", "blueberry");
    assert_eq!(import(&sandbox, "markdown n/b.md --prune"), "imported=1 updated=1");
    fs::remove_file(sandbox.path("n/a.md")).unwrap();
    assert_eq!(import(&sandbox, "markdown n --prune"), "skipped_dupes=3 pruned=1 not_imported=1");
    assert_eq!(texts(&sandbox, "t.db"), ["be brief", "blueberry", "one", "three"]);
}

#[test]
fn two_agent_files_never_touch_each_others_rows() {
    let sandbox = Sandbox::new();
    let file = |name: &str, id: &str, human: &str| {
        let block = json!({"id": id, "label": "human", "value": human});
        sandbox.write_lines(name, &[json!({"agents": [{"name": "helper", "block_ids": [id]}], "blocks": [block]})]);
    };
    file("a.af", "block-0", "likes tea");
    file("b.af", "block-0", "likes rum");
    assert_eq!([import(&sandbox, "letta a.af"), import(&sandbox, "letta b.af --prune")], ["imported=1"; 2]);
    file("a.af", "block-7", "likes gin");
    assert_eq!(import(&sandbox, "letta a.af --prune"), "imported=1 updated=1");
    assert_eq!(texts(&sandbox, "t.db"), ["likes gin", "likes rum"]);
}

#[test]
fn a_source_that_moved_is_followed() {
    let sandbox = with_three();
    fs::rename(sandbox.path("n"), sandbox.path("moved")).unwrap();
    assert_eq!(import(&sandbox, "markdown moved"), "skipped_dupes=3");
    sandbox.write("moved/a.md", "apricot");
    assert_eq!(import(&sandbox, "markdown moved"), "imported=1 skipped_dupes=2 updated=1");
    notes(&sandbox, "n", &[("a", "another folder at the old path")]);
    assert_eq!(import(&sandbox, "markdown n --prune"), "imported=1");
}

#[test]
fn a_store_that_moved_does_not_take_a_namesake_for_its_source() {
    let sandbox = Sandbox::new();
    let run = |folder: &str| format!("import --from markdown --db {folder}/n --target {folder}/t.db --prune");
    notes(&sandbox, "x/n", &THREE);
    notes(&sandbox, "y/n", &[("a", "of another project")]);
    sandbox.ok(&run("x"));
    fs::copy(sandbox.path("x/t.db"), sandbox.path("y/t.db")).unwrap();
    sandbox.refuses(&run("y"), "ambiguous_source");
    sandbox.write("x/n/a.md", "apricot");
    assert_eq!(sandbox.ok("import --from markdown --db x/n --target y/t.db")["updated"], 1);
    fs::rename(sandbox.path("x"), sandbox.path("z")).unwrap();
    assert_eq!(super::counts(&sandbox.ok(&run("z"))), "imported=1 skipped_dupes=2 updated=1");
}

#[test]
fn a_copy_that_grows_apart_becomes_a_source_of_its_own() {
    let sandbox = with_three();
    notes(&sandbox, "copy", &THREE);
    import(&sandbox, "markdown copy");
    notes(&sandbox, "copy", &[("a", "avocado")]);
    assert_eq!(import(&sandbox, "markdown copy --prune"), "imported=1");
    assert_eq!(texts(&sandbox, "t.db"), ["apple", "avocado", "banana", "cherry"]);
}

#[test]
fn a_source_that_moved_and_changed_needs_its_id() {
    let sandbox = with_three();
    let id = cell(&sandbox, "apple", "provenance_json ->> '$.import.source'");
    fs::rename(sandbox.path("n"), sandbox.path("moved")).unwrap();
    sandbox.write("moved/a.md", "apricot");
    assert!(sandbox.refuses(&command("markdown moved"), "ambiguous_source")["message"].as_str().unwrap().contains(&id));
    assert_eq!(import(&sandbox, &format!("markdown moved --source-id {id}")), "imported=1 skipped_dupes=2 updated=1");
    assert_eq!(import(&sandbox, "markdown moved"), "skipped_dupes=3");
}

#[test]
fn an_empty_or_wrong_source_prunes_nothing_unasked() {
    let sandbox = with_three();
    notes(&sandbox, "n", &[]);
    assert_eq!(import(&sandbox, "markdown n"), "gone=3");
    sandbox.refuses(&command("markdown n --prune"), "prune_refused");
    notes(&sandbox, "n", &[("z", "of another folder")]);
    sandbox.refuses(&command("markdown n --prune"), "prune_refused");
    assert_eq!(import(&sandbox, "markdown n --prune-all --dry-run"), "imported=1 pruned=3");
    assert_eq!(reasons(&sandbox.ok(&command("markdown n"))), ["other_source"]);
    assert_eq!(import(&sandbox, "markdown n --prune"), "skipped_dupes=1");
    notes(&sandbox, "n", &THREE[..2]);
    assert_eq!(import(&sandbox, "markdown n --prune"), "skipped_dupes=2 pruned=1");
    assert_eq!(texts(&sandbox, "t.db"), ["apple", "banana", "of another folder"]);
}

#[test]
fn an_unreadable_entry_is_not_taken_for_gone() {
    let sandbox = with_three();
    sandbox.write("n/a.md", b"caf\xe9");
    sandbox.refuses(&command("markdown n"), "invalid_record");
    sandbox.refuses(&command("markdown n --skip-invalid --prune"), "prune_refused");
    assert_eq!(import(&sandbox, "markdown n --skip-invalid"), "skipped_dupes=2 invalid=1");
}

#[test]
fn rows_keep_their_source_through_files_that_name_no_path() {
    for make in ["snapshot --db t.db --file o.jsonl", "import --from markdown --db n --out o.jsonl"] {
        let sandbox = with_three();
        sandbox.ok(make);
        let folder = sandbox.path("").parent().unwrap().file_name().unwrap().to_string_lossy().into_owned();
        assert!(!sandbox.read("o.jsonl").contains(&folder));
        assert!(!String::from_utf8_lossy(&fs::read(sandbox.path("t.db")).unwrap()).contains(&folder));
        sandbox.ok("hydrate --file o.jsonl --db restored.db");
        notes(&sandbox, "n", &[("a", "apricot"), ("b", "banana")]);
        let report = sandbox.ok("import --from markdown --db n --target restored.db --prune");
        assert_eq!(super::counts(&report), "imported=1 skipped_dupes=1 updated=1 pruned=1");
    }
}

#[test]
fn a_memory_that_the_user_already_has_is_left_to_the_user() {
    let sandbox = Sandbox::new();
    sandbox.store("t.db", &[fact("mine", "a", "apple")]);
    notes(&sandbox, "n", &THREE);
    assert_eq!(import(&sandbox, "markdown n"), "imported=2 skipped_dupes=1");
    notes(&sandbox, "n", &THREE[1..]);
    assert_eq!(import(&sandbox, "markdown n --prune"), "skipped_dupes=2");
    assert_eq!(cell(&sandbox, "apple", "id"), "mine");
}

#[test]
fn a_hermes_file_that_gets_a_second_entry_keeps_the_first_row() {
    let sandbox = Sandbox::new();
    notes(&sandbox, "n", &[("MEMORY", "first")]);
    import(&sandbox, "markdown n");
    let id = cell(&sandbox, "first", "id");
    notes(&sandbox, "n", &[("MEMORY", "first\n§\nsecond")]);
    assert_eq!(import(&sandbox, "markdown n --prune"), "imported=2 updated=1");
    assert_eq!(cell(&sandbox, "first", "id"), id);
    assert_eq!(import(&sandbox, "markdown n --prune"), "skipped_dupes=2");
}

#[test]
fn many_records_in_many_jobs() {
    let sandbox = Sandbox::new();
    let write = |range: std::ops::Range<u32>, word: &str| {
        let item =
            |n| json!({"id": format!("m{n}"), "memory": format!("{} {n}", if n % 2 == 0 { word } else { "same" })});
        sandbox.write_lines("m.json", &[range.map(item).collect()]);
    };
    write(0..3000, "old");
    import(&sandbox, "mem0 m.json");
    write(1000..4000, "new");
    assert_eq!(
        import(&sandbox, "mem0 m.json --prune --out o.jsonl.gz"),
        "imported=2000 skipped_dupes=1000 updated=1000 pruned=1000"
    );
    sandbox.ok("hydrate --file o.jsonl.gz --db fresh.db");
    let state = "SELECT id || content_hash || hex(embedding) || provenance_json FROM memories ORDER BY id";
    assert_eq!(sandbox.column("t.db", state), sandbox.column("fresh.db", state));
    sandbox.assert_sound("t.db");
}

#[test]
fn an_edit_that_the_source_overtakes_stays_as_a_version() {
    let sandbox = Sandbox::new();
    let import = |text: &str| {
        sandbox.write("mem0.json", json!({"results": [{"id": "m1", "memory": text, "user_id": "u"}]}).to_string());
        sandbox.ok("import --from mem0 --db mem0.json --target brain.db").to_string()
    };
    import("coffee");
    let id = sandbox.column("brain.db", "SELECT id FROM memories").remove(0);
    sandbox.ok(&format!("edit {id} --db brain.db --fact cocoa"));
    assert!(!import("coffee").contains("edit_replaced"));
    assert!(import("espresso").contains("edit_replaced"));
    let versions = sandbox.ok(&format!("versions {id} --db brain.db"));
    let versions = versions.as_array().unwrap().iter().map(|one| json!([one["version"], one["fact_text"]]));
    assert_eq!(Vec::from_iter(versions), [json!([3, "espresso"]), json!([2, "cocoa"]), json!([1, "coffee"])]);
}
