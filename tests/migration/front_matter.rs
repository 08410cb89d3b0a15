//! Front matter as people and models type it.

use serde_json::{Value, json};

use super::{cell, import, texts};
use crate::support::Sandbox;

/// A folder with a note for each front matter, whose text is its number.
fn notes(fronts: impl IntoIterator<Item = String>) -> Sandbox {
    let sandbox = Sandbox::new();
    for (number, front) in fronts.into_iter().enumerate() {
        sandbox.write(&format!("m/{number}.md"), format!("---\n{front}\n---\n{number}"));
    }
    sandbox
}

fn parsed(sandbox: &Sandbox, number: usize, column: &str) -> Value {
    serde_json::from_str(&cell(sandbox, &number.to_string(), column)).unwrap()
}

#[test]
fn an_unquoted_description_comes_over_whole() {
    let sentences = [
        "PR #412 moved the check",
        "Issue # 412",
        "# 1 on the list",
        "#412 broke the build",
        "Press\t#, then 2 #",
        "Order: migrate, then restart (see #7)",
        "It ends in a colon:",
        "[WIP] the cart",
        "\"Soon\" means #1 on Friday",
        "`cargo test` is slow",
        "**Never** push",
        "@ann owns it",
        "!important goes first",
        "> 5 items are slow",
        "- a dash",
    ];
    for system in ["markdown", "okf"] {
        let sandbox = notes(sentences.map(|sentence| format!("description: {sentence}\ntype: project")));
        import(&sandbox, &format!("{system} m"));
        for (number, sentence) in sentences.iter().enumerate() {
            assert_eq!(cell(&sandbox, &number.to_string(), "fact_summary"), *sentence, "{system}");
        }
    }
}

#[test]
fn free_text_is_whole_under_any_key_and_a_comment_stays_one() {
    let cases = [
        ("why: see PR #4\nissue: #4", json!({"why": "see PR #4", "issue": "#4"})),
        ("a: # nested\n  b: in #ops\n  c: 1", json!({"a": {"b": "in #ops", "c": 1}})),
        ("a:\n- fix #1\n- b: fix #2\n  c: 3", json!({"a": ["fix #1", {"b": "fix #2", "c": 3}]})),
        ("a: fix #1\n  and #2\nb:\n  fix #3\n  too", json!({"a": "fix #1 and #2", "b": "fix #3 too"})),
        ("a: |\n  b: c #1\n\n  d: e: f\ng: h: i", json!({"a": "b: c #1\n\nd: e: f\n", "g": "h: i"})),
        ("# top\n#a: 1\nn: 3 # three\ntype: user #old", json!({"n": 3, "type": "user"})),
        ("a: 'x #1' # why\nb: [x, y] #1\nc: x#1", json!({"a": "x #1", "b": ["x", "y"], "c": "x#1"})),
        (
            "a: #old\n  b: 1\nc: #old\n- 2\nd: # none\ne:\n- #1\n- #2",
            json!({"a": {"b": 1}, "c": [2], "d": null, "e": ["#1", "#2"]}),
        ),
        ("at: 2026-01-02 10:00 # local", json!({"at": "2026-01-02 10:00"})),
        ("a: &x\n  b: see #1\nc: *x", json!({"a": {"b": "see #1"}, "c": {"b": "see #1"}})),
    ];
    let sandbox = notes(cases.iter().map(|(front, _)| front.to_string()));
    import(&sandbox, "markdown m");
    for (number, (_, meant)) in cases.iter().enumerate() {
        assert_eq!(parsed(&sandbox, number, "metadata_json"), *meant);
    }
}

#[test]
fn tags_in_each_form() {
    let forms = [
        "tags: [a, b]",
        "Tags: a, b",
        "tags: a, b # two",
        r#"tags: '["a", "b"]'"#,
        r#"tags: "['a', 'b']""#,
        "tags: #a #b",
        "tags: [#a, #b]",
        "tags:\n  - a\n  -\n  - b",
        "metadata:\n  tags: [a, b]",
    ];
    let sandbox = notes(forms.map(String::from));
    import(&sandbox, "markdown m");
    for (number, form) in forms.iter().enumerate() {
        assert_eq!(parsed(&sandbox, number, "tags"), json!(["a", "b"]), "{form}");
    }
}

#[test]
fn front_matter_that_a_tool_prepended_is_merged_but_text_stays_text() {
    let sandbox = Sandbox::new();
    sandbox.write("m/a.md", "---\npermalink: p\ntype: note\n---\n\n---\nDescription: About\ntype: user\n---\n\nbody");
    sandbox.write("m/b.md", "---\nname: b\n---\n---\nWarning: hot\n---\nrest");
    import(&sandbox, "markdown m");
    assert_eq!(texts(&sandbox, "t.db"), ["---\nWarning: hot\n---\nrest", "body"]);
    let fields = "concat_ws('|', fact_summary, metadata_json ->> 'permalink', metadata_json ->> 'type')";
    assert_eq!(cell(&sandbox, "body", fields), "About|p|user");

    sandbox.sql("t.db", "UPDATE memories SET fact_text = replace(fact_text, 'Warning', 'name')");
    sandbox.ok("export --to markdown --db t.db --out back");
    sandbox.ok("import --from markdown --db back --target back.db");
    assert_eq!(texts(&sandbox, "back.db"), texts(&sandbox, "t.db"));
}
