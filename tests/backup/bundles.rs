//! Markdown bundles.

use serde_json::json;

use super::assert_mentions;
use crate::support::{Sandbox, sha256};

#[test]
fn every_part_of_a_bundle_becomes_a_row() {
    for (name, metadata) in [
        (
            "metadata.json",
            "\u{feff}{\"identifier\": \"acme\", \"namespace\": \"sales\", \"importance\": 0.9, \"summary\": \"About\"}",
        ),
        ("metadata.yaml", "identifier: acme\r\nnamespace: sales\r\nimportance: 0.9\r\nsummary: About\r\n"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("notes/memory.md", "# Acme\r\nA customer.\r\n");
        sandbox.write(&format!("notes/{name}"), metadata);
        sandbox.write(
            "notes/facts.json",
            r#"[{"fact": "Pays yearly"}, {"fact_text": "Own", "namespace": "eng", "id": "x"}, "Bare"]"#,
        );
        sandbox.write("notes/events.jsonl", "{\"event\": \"Signed\"}\n\n{\"text\": \"Renewed\"}\n");
        sandbox.write("notes/attachments/contract.pdf", "%PDF");
        sandbox.write("notes/attachments/.DS_Store", "");
        sandbox.ok("hydrate --file notes --db brain.db");
        let rows = "SELECT concat_ws('|', identifier, namespace, source, importance, fact_text, fact_summary) FROM memories ORDER BY rowid";
        let wanted = [
            "acme|sales|bundle|0.9|# Acme\nA customer.\n|About",
            "acme|sales|bundle:facts|0.5|Pays yearly",
            "acme|eng|bundle:facts|0.5|Own",
            "acme|sales|bundle:facts|0.5|Bare",
            "acme|sales|bundle:events|0.5|Signed",
            "acme|sales|bundle:events|0.5|Renewed",
            "acme:contract.pdf|sales|bundle:attachments|0.5||contract.pdf",
        ];
        assert_eq!(sandbox.column("brain.db", rows), wanted);
        assert_eq!(sandbox.read(&format!("brain.db.attachments/{}", sha256("%PDF"))), "%PDF");
        let again = sandbox.ok("hydrate --file notes --db brain.db");
        assert_eq!((&again["loaded"], &again["differs"]), (&json!(0), &json!(0)));
    }
}

#[test]
fn the_folder_names_a_bundle_without_metadata() {
    let sandbox = Sandbox::new();
    sandbox.write("handbook/README.md", "Be kind.");
    sandbox.ok("hydrate --file handbook/ --db brain.db");
    assert_eq!(sandbox.column("brain.db", "SELECT identifier FROM memories"), ["handbook"]);
    sandbox.refuses("verify handbook", "missing_manifest");
}

#[test]
fn d18_a_damaged_part_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/index.md", "Body");
    sandbox.write("notes/facts.json", r#"[{"fact": "cu"#);
    sandbox.write("notes/events.jsonl", "{\"event\": \"Good\"}\n{bad\n");
    let error = sandbox.refuses("hydrate --file notes --db brain.db", "invalid_record");
    assert_mentions(&error["findings"][0]["file"], "facts.json");
    assert_eq!(error["findings"][1]["line"], 2);
    let report = sandbox.ok("hydrate --file notes --db brain.db --skip-invalid");
    assert_eq!((&report["loaded"], &report["invalid"]), (&json!(2), &json!(2)));

    sandbox.write("notes/metadata.json", "{\"namespace\": ");
    sandbox.refuses("hydrate --file notes --db brain.db --skip-invalid", "malformed_bundle");
}

#[test]
fn facts_and_events_may_be_laid_out_either_way() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/memory.md", "Body");
    sandbox.write("notes/facts.json", "{\"fact\": \"One\"}\r\n\"Two\"\r\n");
    sandbox.write("notes/events.jsonl", "[\n  {\n    \"event\": \"Three\"\n  },\n  null,\n  \"Four\",\n]");
    let report = sandbox.ok("hydrate --file notes --db brain.db --skip-invalid");
    assert_eq!(json!([report["invalid"], report["skipped"][0]["line"]]), json!([1, 5]));
    let texts = sandbox.column("brain.db", "SELECT fact_text FROM memories ORDER BY rowid");
    assert_eq!(texts, ["Body", "One", "Two", "Three", "Four"]);
}

#[test]
fn a_name_in_yaml_stays_as_it_is_spelled() {
    for (yaml, wanted) in [("identifier: 1.10\nnamespace: no\n", "1.10|no"), ("# nothing yet\n", "notes|")] {
        let sandbox = Sandbox::new();
        sandbox.write("notes/memory.md", "Body");
        sandbox.write("notes/metadata.yaml", yaml);
        sandbox.ok("hydrate --file notes --db brain.db");
        assert_eq!(sandbox.column("brain.db", "SELECT identifier || '|' || namespace FROM memories"), [wanted]);
    }
}

#[test]
fn yaml_means_the_same_in_a_bundle_and_in_front_matter() {
    let values = "zip: 010, country: no, count: 10, big: 12345678901234567890123, sure: true";
    let sandbox = Sandbox::new();
    sandbox.write("bundle/memory.md", "Body");
    sandbox.write("bundle/metadata.yaml", format!("metadata: {{{values}}}\n"));
    sandbox.write("notes/note.md", format!("---\n{}\n---\nBody", values.replace(", ", "\n")));
    sandbox.ok("hydrate --file bundle --db bundle.db");
    sandbox.ok("import --from markdown --db notes --target notes.db");
    for db in ["bundle.db", "notes.db"] {
        let members = "SELECT key || '=' || (metadata_json -> fullkey) FROM memories, json_each(metadata_json)";
        assert_eq!(
            sandbox.column(db, &format!("{members} ORDER BY key")),
            ["big=12345678901234567890123", "count=10", "country=\"no\"", "sure=true", "zip=\"010\""]
        );
    }
}

#[test]
fn a_key_that_the_metadata_has_twice_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/memory.md", "Body");
    sandbox.write("notes/metadata.yaml", "namespace: a\nnamespace: b\n");
    sandbox.refuses("hydrate --file notes --db brain.db", "malformed_bundle");
}

#[test]
fn a_file_that_is_no_part_of_the_bundle_is_named() {
    let sandbox = Sandbox::new();
    for name in ["Memory.MD", "facts.json.txt", ".gitignore", "Thumbs.db", "attachments/._scan.pdf"] {
        sandbox.write(&format!("notes/{name}"), "text");
    }
    let report = sandbox.ok("hydrate --file notes --db brain.db");
    assert_eq!((&report["loaded"], super::warnings(&report)), (&json!(1), vec!["not_in_bundle"]));
    assert_mentions(&report["warnings"][0]["file"], "facts.json.txt");
}
