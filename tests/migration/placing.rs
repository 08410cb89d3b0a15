//! `import --namespace` and `--tag`.

use serde_json::json;

use super::{cell, command, import, refuses};
use crate::support::Sandbox;

#[test]
fn each_namespace_has_its_own_rows_of_one_source() {
    let sandbox = Sandbox::new();
    let rows =
        || sandbox.column("t.db", "SELECT concat_ws('|', namespace, identifier, fact_text) FROM memories ORDER BY 1");
    for (system, path) in [("markdown", "notes"), ("okf", "notes")] {
        let _ = std::fs::remove_file(sandbox.path("t.db"));
        sandbox.write("notes/a.md", "---\ntype: T\n---\ntea");
        for user in ["ann", "bob"] {
            let report = sandbox.ok(&command(&format!("{system} {path} --namespace {user}")));
            assert_eq!((&report["imported"], &report["warnings"]), (&json!(1), &json!([])));
        }
        sandbox.edit("notes/a.md", "tea", "coffee");
        assert_eq!(import(&sandbox, &format!("{system} {path} --namespace bob --prune")), "imported=1 updated=1");
        assert_eq!(rows(), ["ann|a|tea", "bob|a|coffee"]);
    }
}

#[test]
fn several_owners_are_never_put_together() {
    let sandbox = Sandbox::new();
    let memory = |id: u8, user: &str| json!({"id": id, "memory": format!("of {user}"), "user_id": user});
    sandbox.write_lines("m.json", &[memory(1, "ann"), memory(2, "bob")]);
    refuses(&sandbox, "mem0 m.json --namespace ann --skip-invalid", "several_owners", r#""ann" and "bob""#);
    sandbox.write_lines("m.json", &[memory(1, "ann")]);
    import(&sandbox, "mem0 m.json --namespace me");
    assert_eq!(cell(&sandbox, "of ann", "namespace || ' ' || (provenance_json ->> '$.origin.user_id')"), "me ann");
}

#[test]
fn tags_join_those_of_the_source() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/a.md", "---\ntags: [drinks, wiki]\n---\ntea");
    import(&sandbox, "markdown notes");
    assert_eq!(import(&sandbox, "markdown notes --tag wiki --tag 2027"), "imported=1 updated=1");
    assert_eq!(cell(&sandbox, "tea", "tags"), r#"["drinks", "wiki", "2027"]"#);
    assert_eq!(import(&sandbox, "markdown notes --tag wiki --tag 2027"), "skipped_dupes=1");
    for flags in ["--tag=", "--namespace=", "--conversations", "--text-column a"] {
        assert_eq!(sandbox.run(&command(&format!("markdown notes {flags}"))).code, Some(2), "{flags}");
    }
}

#[test]
fn lettas_folder_is_a_folder_of_notes() {
    let sandbox = Sandbox::new();
    sandbox.write("memory/system/human.md", "---\ndescription: \"Who I work with\"\n---\n\n\nLikes tea.\n");
    sandbox.write("memory/.git/notes.md", "no memory");
    refuses(&sandbox, "letta memory", "wrong_source", "--from markdown");
    assert_eq!(import(&sandbox, "markdown memory --namespace helper"), "imported=1 not_imported=1");
    let row = "concat_ws('|', namespace, identifier, fact_summary)";
    assert_eq!(cell(&sandbox, "Likes tea.", row), "helper|system/human|Who I work with");
}
