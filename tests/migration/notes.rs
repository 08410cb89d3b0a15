//! Markdown folders and OKF bundles.

use super::{EXPIRY, cell, command, import, reasons, tar, texts};
use crate::support::{Sandbox, gzip};

#[test]
fn a_claude_code_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("m/MEMORY.md", "# Index\n\n- [Tea](my%20tea.md) — what to brew\n");
    let front =
        "name: Tea\ndescription: no\nbig: 123456789012345678901234567890\nmetadata:\n  modified: 2026-02-03T04:05:06Z";
    sandbox.write("m/my tea.md", format!("\u{feff}---\n{front}\n---\n\n  Green,\nnot black.\n").replace('\n', "\r\n"));
    sandbox.write("m/broken.MD", "---\ndescription: a\nstray\n---\nbody");
    sandbox.write("m/rules.md", "---\n# Heading\n---\nbody");
    ["m/CLAUDE.md", "m/.obsidian/x.md", "m/photo.png", "m/.DS_Store"]
        .iter()
        .for_each(|name| sandbox.write(name, "other"));
    let report = sandbox.ok(&command("markdown m"));
    assert_eq!(
        (super::counts(&report), reasons(&report)),
        ("imported=3 not_imported=4".into(), vec!["irregular_source"])
    );
    let tea = "  Green,\nnot black.";
    assert_eq!(texts(&sandbox, "t.db"), [tea, "---\n# Heading\n---\nbody", "---\ndescription: a\nstray\n---\nbody"]);
    let fields = "concat_ws('|', identifier, fact_summary, updated_at, provenance_json ->> '$.origin.hint', metadata_json -> '$.big')";
    assert_eq!(
        cell(&sandbox, tea, fields),
        "my tea|no|2026-02-03T04:05:06Z|what to brew|123456789012345678901234567890"
    );
    assert_eq!(import(&sandbox, "markdown m/CLAUDE.md"), "imported=1");
}

#[test]
fn pages_and_links_as_editors_write_them() {
    let sandbox = Sandbox::new();
    sandbox.write("m/MEMORY.md", "- [a](caf%C3%A9.md) - first\n- [b](<my tea.MD>) - second\n");
    sandbox.write("m/café.md", "\n\n---\ntype: T\ndescription: About\n---\none");
    sandbox.write("m/my tea.MD", "---\ntype: T\n---\ntwo");
    assert_eq!(import(&sandbox, "markdown m"), "imported=2 not_imported=1");
    let fields = "concat_ws('|', fact_summary, provenance_json ->> '$.origin.hint')";
    assert_eq!(["one", "two"].map(|text| cell(&sandbox, text, fields)), ["About|first", "second"]);
    sandbox.ok("import --from okf --db m --target okf.db");
    assert_eq!(sandbox.column("okf.db", "SELECT identifier FROM memories ORDER BY 1"), ["café", "my tea"]);
}

#[test]
fn a_bundle_in_another_encoding_is_not_taken_for_another_format() {
    let sandbox = Sandbox::new();
    sandbox.write("kb/a.md", b"---\ntype: T\n---\ncaf\xe9");
    let error = sandbox.refuses(&command("okf kb"), "damaged_source");
    assert!(error["message"].as_str().unwrap().contains("not UTF-8"), "{error}");
}

#[test]
fn prose_in_an_index_is_kept_and_hermes_entries_are_split() {
    let sandbox = Sandbox::new();
    sandbox.write("m/MEMORY.md", "- [a](a.md)\nAlways ask first.");
    sandbox.write("m/a.md", "a\n§\nb");
    sandbox.write("m/USER.md", "See § 4,\ntwice\n§\nshort\n§\nshort\n");
    assert_eq!(import(&sandbox, "markdown m"), "imported=4 skipped_dupes=1");
    assert_eq!(texts(&sandbox, "t.db"), ["- [a](a.md)\nAlways ask first.", "See § 4,\ntwice", "a\n§\nb", "short"]);
}

#[test]
fn an_index_that_says_more_than_its_hints_is_kept() {
    for index in ["- [a](a.md)\n#1 rule: ask first", "- [a](a.md) - one hint\n- [a](a.md) - another"] {
        let sandbox = Sandbox::new();
        sandbox.write("m/MEMORY.md", index);
        sandbox.write("m/a.md", "note");
        import(&sandbox, "markdown m");
        assert_eq!(texts(&sandbox, "t.db"), [index, "note"]);
    }
}

#[test]
fn a_retired_page_does_not_pass_for_current_unnoticed() {
    let sandbox = Sandbox::new();
    for (name, state) in
        [("a", "status: deprecated"), ("b", "stale_after: 2001-01-01"), ("c", "stale_after: 2999-01-01")]
    {
        sandbox.write(&format!("kb/{name}.md"), format!("---\ntype: T\n{state}\n---\n{name}"));
    }
    assert_eq!(reasons(&sandbox.ok("import --from okf --db kb --target first.db")), ["retired_page"; 2]);
    let hits = ["a", "b", "c"]
        .map(|name| sandbox.ok(&format!("search {name} --identifier {name} --db first.db"))[0]["content"].take());
    assert_eq!(hits, ["[deprecated page] a", "[stale page] b", "c"]);
    sandbox.sql(
        "first.db",
        "UPDATE memories SET promotion_state = 'ARCHIVED' WHERE fact_text = 'c';
         UPDATE memories SET created_at = '2001-01-01T00:00:00Z', ttl_seconds = 60 WHERE fact_text = 'b'",
    );
    sandbox.ok("export --to okf --db first.db --out back");
    import(&sandbox, "okf back");
    assert_eq!(
        [cell(&sandbox, "c", "promotion_state"), cell(&sandbox, "b", EXPIRY)],
        ["ARCHIVED", "2001-01-01 00:01:00"]
    );
}

#[cfg(unix)]
#[test]
fn no_link_is_followed_out_of_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("private/key.md", "---\ntype: T\n---\nsecret");
    sandbox.write("m/a.md", "---\ntype: T\n---\nopen");
    std::os::unix::fs::symlink("../private/key.md", sandbox.path("m/b.md")).unwrap();
    std::os::unix::fs::symlink("../private", sandbox.path("m/c")).unwrap();
    std::os::unix::fs::symlink("m", sandbox.path("named")).unwrap();
    assert_eq!([import(&sandbox, "markdown named"), import(&sandbox, "okf named")], ["imported=1 not_imported=2"; 2]);
}

#[cfg(unix)]
#[test]
fn a_note_that_became_a_link_is_not_gone() {
    let sandbox = Sandbox::new();
    ["m/a.md", "m/sub/b.md"].iter().for_each(|name| sandbox.write(name, format!("---\ntype: T\n---\n{name}")));
    ["markdown m", "okf m"].iter().for_each(|source| _ = import(&sandbox, source));
    std::fs::rename(sandbox.path("m/sub/b.md"), sandbox.path("b.md")).unwrap();
    std::os::unix::fs::symlink("../../b.md", sandbox.path("m/sub/b.md")).unwrap();
    for source in ["markdown m --prune", "okf m --prune"] {
        assert_eq!(import(&sandbox, source), "skipped_dupes=1 not_imported=1");
    }
}

#[test]
fn an_okf_bundle_as_a_folder_or_an_archive() {
    let sandbox = Sandbox::new();
    let page = "---\ntype: Metric\nverified: { by: human:x, at: 2024-01-15 10:00:00 }\ntags: [a, 1]\n---\n\nSee [b](/sub/b.md).\n";
    let files = [
        ("kb/a.md", page.as_bytes()),
        ("kb/index.md", b"# Index"),
        ("kb/sub/log.md", b""),
        ("kb/plain.md", b"no front matter"),
    ];
    files.iter().for_each(|(name, bytes)| sandbox.write(name, bytes));
    sandbox.write("kb.tgz", gzip(tar(&files)));
    assert_eq!(import(&sandbox, "okf kb"), "imported=1 not_imported=1");
    assert_eq!(import(&sandbox, "okf kb.tgz"), "skipped_dupes=1 not_imported=1");
    let fields =
        "concat_ws('|', namespace, tags, metadata_json ->> '$.okf.trust_tier', metadata_json ->> '$.okf.links[0]',
        provenance_json ->> '$.verified[0].at')";
    assert_eq!(
        cell(&sandbox, "See [b](/sub/b.md).", fields),
        r#"kb|["a", "1"]|human-reviewed|sub/b|2024-01-15T10:00:00"#
    );

    sandbox.write("kb/a.md", "---\ntype: [\n---\nbeing edited");
    assert_eq!(import(&sandbox, "okf kb --prune"), "not_imported=2");
    sandbox.write("kb/a.md", "---\ntype: Metric\n---\nedited");
    assert_eq!(import(&sandbox, "okf kb --prune"), "imported=1 updated=1 not_imported=1");
    assert_eq!(cell(&sandbox, "edited", "provenance_json -> '$.verified'"), "NULL");
    // The same page in another bundle has the same id.
    sandbox.write("other/a.md", page);
    assert_eq!(import(&sandbox, "okf other"), "imported=1");
}

#[test]
fn yaml_bombs_are_refused() {
    let sandbox = Sandbox::new();
    let doubling: String = (1..60).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1)).collect();
    let chain: String = (1..2000).map(|n| format!("k{n}: &k{n} [*k{}]\n", n - 1)).collect();
    for yaml in [doubling, chain, format!("deep:\n {}x\n", "- ".repeat(5000))] {
        sandbox.write("m/a.md", format!("---\ntype: T\nk0: &k0 lol\n{yaml}---\nbody"));
        ["markdown m", "okf m"].iter().for_each(|source| _ = sandbox.refuses(&command(source), "limit_exceeded"));
    }
}
