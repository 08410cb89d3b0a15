//! `conformance exporter`: sound exporters pass, and each planted fault is named.

use std::fs;

use hotmem::conformance::exporter_cases;
use serde_json::Value;

use super::{findings, project, run_suite, seal};
use crate::support::{BINARY, Sandbox};

fn expected(case: &str) -> String {
    fs::read_to_string(project(&format!("conformance/exporter/{case}/expected.jsonl"))).unwrap()
}

/// What the text report says of a script, whose `$0` is the input and `$1` the output.
fn complaints(sandbox: &Sandbox, case: &str, script: &str) -> String {
    let run = run_suite(sandbox, &format!("exporter --only {case}"), &["sh", "-c", script]);
    let lines = Vec::from_iter(run.stdout.lines().filter(|line| line.starts_with(' ') && !line.contains("Fix: ")));
    assert_eq!(run.code, Some(i32::from(!lines.is_empty())), "{run:?}");
    Vec::from_iter(lines.iter().map(|line| line.trim())).join("\n")
}

/// The same for an exporter that writes this payload.
fn complaints_of(case: &str, payload: &str) -> String {
    let sandbox = Sandbox::new();
    seal(&sandbox, "made", payload);
    complaints(&sandbox, case, r#"cp -R made "$1""#)
}

fn edited(case: &str, from: &str, to: &str) -> String {
    assert!(expected(case).contains(from), "{case} has no {from}");
    complaints_of(case, &expected(case).replacen(from, to, 1))
}

#[test]
fn our_hydrate_followed_by_snapshot_passes_in_every_format() {
    for flag in ["--package", "--gz", ""] {
        let script =
            format!(r#""$0" hydrate --file "$1" --db "$2.db" && "$0" snapshot --db "$2.db" --file "$2" {flag}"#);
        let command = ["sh", "-c", &script, BINARY, "{input}", "{output}"];
        let run = run_suite(&Sandbox::new(), "exporter --json --jobs 4", &command);
        assert_eq!(findings(&run.json()), [] as [&Value; 0]);
        assert_eq!((run.code, &run.json()["passed"]), (Some(0), &exporter_cases().len().into()));
    }
}

#[test]
fn each_cases_expected_payload_passes() {
    for case in exporter_cases() {
        assert_eq!(complaints_of(&case.name, &expected(&case.name)), "", "{}", case.name);
    }
}

#[test]
fn a_changed_dropped_or_misspelled_value_is_named() {
    for (case, from, to, complaint) in [
        ("every-field", r#""warm""#, r#""cold""#, r#"record m1: tier was changed (expected "warm", found "cold")"#),
        ("every-field", r#","ttl_seconds":86400"#, "", "ttl_seconds was dropped (expected 86400, found nothing)"),
        ("every-field", r#""source":"kit","#, "", "source was dropped"),
        ("every-field", "0.75", "0.7", "importance was changed (expected 0.75, found 0.7)"),
        ("every-field", r#""system":"wiki""#, "", "provenance.origin.system was dropped"),
        ("every-field", r#""finance""#, r#""finance","z":1"#, "metadata.z was added"),
        ("sparse-fields", r#""parent_memory":"m0","#, "", "parent_memory was dropped"),
        ("unknown-keys", r#""mood":"calm","#, "", "metadata._interchange_unknown.mood was dropped"),
        ("empty-values", r#""null":null,"#, "", "metadata.null was dropped"),
        ("empty-values", r#""fact_summary":"","#, "", "fact_summary was dropped"),
        ("big-integers", "9007199254740993", "9007199254740992", "metadata.values[0] was changed"),
        ("raw-columns", r#","ttl_seconds":"soon""#, "", "raw_columns.ttl_seconds was dropped"),
        ("raw-columns", "soon", "late", "raw_columns.ttl_seconds was changed"),
        ("values-in-unknown-keys", r#""nothing":null,"#, "", "_interchange_unknown.nothing was dropped"),
        ("text-in-namespace", "MiXed", "mixed", "namespace was changed"),
        ("tag-order", r#","b"]"#, "]", "tags was changed"),
        ("floats", "[1.0,", "[1,", "metadata.values[0] was changed (expected 1.0, found 1)"),
        ("floats", "1.5e-07", "1.5e-7", "a float's spelling is not canonical (expected 1.5e-07, found 1.5e-7)"),
        ("importance", ":1.0,", ":1,", "importance must be spelled as a float"),
        ("raw-text", "<", r"\u003c", "a string's escapes are not canonical"),
        ("key-order", r#""10":3,"9":4"#, r#""9":4,"10":3"#, "keys are out of canonical order"),
        ("two-records", "Five", "Nine", "ID-1 content_hash_mismatch: memories.jsonl, line 1: record m1"),
        ("file-hash-given", "ref:17", "ref:18", "content_hash was changed"),
        ("vectors", "example-model", "other", "EXP-4 wrong_record: line 2: record m2: embedding_model was changed"),
        ("vectors", "AABAQAAAgMA=", "AABAQAAAQEA=", "record m2: embedding was changed"),
    ] {
        let found = edited(case, from, to);
        assert!(found.contains(complaint) && found.lines().count() == 1, "{case}, {from}: {found}");
    }
}

#[test]
fn wrong_order_and_lost_or_made_up_records_are_named() {
    let text = expected("two-records");
    let [first, second] = text.split_inclusive('\n').collect::<Vec<_>>()[..] else { panic!("{text}") };
    assert!(
        complaints_of("two-records", &[second, first].concat())
            .starts_with("LINE-3 not_sorted: memories.jsonl, line 2")
    );
    assert_eq!(complaints_of("two-records", first), "EXP-3 wrong_record: record m2: the record was dropped");
    assert!(complaints_of("no-records", first).ends_with("record m1: the input has no record with this id"));
}

#[test]
fn vectors_and_defaults_are_the_exporters_choice() {
    let foreign = r#""embedding":"AABAQAAAgMA=","embedding_dim":2,"embedding_model":"example-model","#;
    assert_eq!(edited("vectors", foreign, ""), "");
    assert_eq!(edited("two-records", r#""fact_text""#, &format!(r#"{foreign}"fact_text""#)), "");
    assert_eq!(edited("two-records", r#""kit"}"#, r#""kit","tags":[],"tier":"hot"}"#), "");

    assert_eq!(edited("summary-only", r#""id""#, r#""fact_text":"","id""#), "");
    assert_eq!(edited("two-records", r#""source""#, r#""provenance":{},"source""#), "");

    let text = expected("vectors");
    let of_other_text = &text[text.find(r#""embedding""#).unwrap()..text.find(r#""fact_text""#).unwrap()];
    let found = edited("vector-text", r#""fact_text""#, &format!(r#"{of_other_text}"fact_text""#));
    assert!(found.ends_with("embedding is not the hotmem-hash-v1 vector of the text"), "{found}");
}

#[test]
fn a_misbehaving_exporter_is_named() {
    let sandbox = Sandbox::new();
    seal(&sandbox, "made", &expected("two-records"));
    seal(&sandbox, "other", &expected("two-records").replace(r#""kit"}"#, r#""kit","tags":[]}"#));
    for (script, complaint) in [
        (r#"cp -R made "$1"; echo oops; exit 3"#, "EXP-1 command_failed: it exited with 3\n| oops"),
        (r#"cp "$0" "$1""#, "EXP-1 command_failed: it exited with 0, but made no folder at {output}"),
        (r#"mkdir "$1""#, "MAN-1 missing_manifest: the folder has no manifest.json"),
        (r#"cp -R made "$1"; rm "$0""#, "EXP-6 input_changed: it changed its input"),
        (
            r#"mv made "$1" || mv other "$1""#,
            "EXP-5 not_repeatable: a second run on the same input wrote another payload",
        ),
    ] {
        assert_eq!(
            complaints(&sandbox, "two-records", script)
                .lines()
                .take(complaint.lines().count())
                .collect::<Vec<_>>()
                .join("\n"),
            complaint
        );
    }
}

#[test]
fn the_inputs_are_as_the_specification_promises() {
    for case in exporter_cases() {
        for line in expected(&case.name).lines() {
            let record: Value = serde_json::from_str(line).unwrap();
            assert!(record["source"].is_string() && record["created_at"].is_string(), "{}", case.name);
            assert!(["metadata_json", "provenance_json", "embedding_b64"].iter().all(|key| record.get(key).is_none()));
        }
    }
}
