//! The JSON Schemas and the verifier's typed checks accept the same records and manifests.

use std::fs;

use hotmem::conformance::{self, Expect, reader_cases};
use hotmem::{Control, Reason};
use jsonschema::Validator;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

use super::{project, read_json};
use crate::support::{Sandbox, sha256, with};

const FORMATS: [&str; 2] = ["interchange-v1", "snapshot-v2"];

fn schema(name: &str) -> Value {
    serde_json::from_str(conformance::schema(name).unwrap()).unwrap()
}

fn validator(name: &str) -> Validator {
    jsonschema::draft202012::new(&schema(name)).unwrap()
}

/// Values of every type, at the edges of what some field takes.
fn values() -> Vec<Value> {
    let scalars = json!([
        null,
        true,
        false,
        0,
        1,
        2,
        3,
        -1,
        1.0,
        2.0,
        0.5,
        1.5,
        -0.5,
        1e300,
        i64::MAX,
        i64::MIN,
        1_u64 << 63,
        u64::MAX,
        "",
        " ",
        "\u{a0}\u{85}",
        "\u{feff}",
        "\u{1c}",
        "x",
        "1",
        "file",
        "fact",
        "{}",
        "[]",
        sha256("x"),
    ]);
    let containers = json!([
        [], [null], ["x"], [""], [{}], [[]], [1, "x", null], [{"id": "x"}], [{"uri": "x"}], [["m3", "terms.txt", 4, 9, null]],
        {}, {"id": "x"}, {"uri": 1}, {"schema_version": 1}, {"size": 0, "sha256": sha256("")}, {"a.b": []}, {"a": []},
    ]);
    [scalars, containers].iter().flat_map(|list| list.as_array().unwrap().clone()).collect()
}

#[derive(Clone, Debug)]
enum Change {
    Set(Value),
    Remove,
    /// Gives a member of an object another key.
    Rename(&'static str),
}

fn changes() -> Vec<Change> {
    let keys = [
        "",
        "x",
        "a.b",
        "a-1.b.c",
        "a-.b",
        "a..b",
        "A.b",
        "a.b\n",
        "é.b",
        "a/b",
        "a/b:c",
        "a:b",
        "/a",
        "..",
        "a/../b",
        "a..",
        "a/..",
        "a\\b",
        "a\0b",
        "memories.jsonl",
        "memories.jsonl.gz",
    ];
    values().into_iter().map(Change::Set).chain([Change::Remove]).chain(keys.map(Change::Rename)).collect()
}

/// The JSON pointer of every value inside `value`.
fn places(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(members) => members.iter().map(|(key, child)| (key.replace('/', "~1"), child)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    let below =
        |(key, child): (String, &Value)| [vec![format!("{at}/{key}")], places(child, &format!("{at}/{key}"))].concat();
    children.into_iter().flat_map(below).collect()
}

fn apply(document: &mut Value, place: &str, change: &Change) -> Option<()> {
    let (parent, key) = place.rsplit_once('/')?;
    let mut take = || document.pointer_mut(parent)?.as_object_mut()?.remove(&key.replace("~1", "/"));
    match change {
        Change::Remove => drop(take()?),
        Change::Rename(name) => {
            let value = take()?;
            document.pointer_mut(parent)?[name] = value;
        }
        Change::Set(value) => *document.pointer_mut(place)? = value.clone(),
    }
    Some(())
}

/// Calls `agree` with every single change of `base`, and with seeded runs of several.
fn for_changes_of(base: &Value, agree: impl Fn(&Value)) {
    let (places, changes) = (places(base, ""), changes());
    let changed = |steps: &[(&String, &Change)]| {
        let mut document = base.clone();
        if steps.iter().filter_map(|(place, change)| apply(&mut document, place, change)).count() > 0 {
            agree(&document);
        }
    };
    for place in &places {
        changes.iter().for_each(|change| changed(&[(place, change)]));
    }
    let config = Config { cases: 300, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    // Removals keep a document valid more often than other changes do.
    let change = prop_oneof![Just(Change::Remove), Just(Change::Set(Value::Null)), proptest::sample::select(changes)];
    let outcome = runner.run(&proptest::collection::vec((any::<Index>(), change), 2..6), |steps| {
        changed(&Vec::from_iter(steps.iter().map(|(place, change)| (place.get(&places), change))));
        Ok(())
    });
    outcome.unwrap();
}

fn refusal(sandbox: &Sandbox) -> Option<Reason> {
    hotmem::verify(sandbox.path("package"), &Default::default(), &Control::default()).err().map(|error| error.reason())
}

fn refusal_of_record(sandbox: &Sandbox, format: &str, record: &Value) -> Option<Reason> {
    let payload = record.to_string();
    let files = json!({"memories.jsonl": {"size": payload.len(), "sha256": sha256(&payload)}});
    let manifest = json!({"format": format!("hotmem-{format}"), "record_count": 1, "memory_count": 1, "files": files});
    sandbox.write("package/manifest.json", manifest.to_string());
    sandbox.write("package/memories.jsonl", payload);
    // The hash is compared after the record's form has passed.
    refusal(sandbox).filter(|&reason| reason != Reason::ContentHashMismatch)
}

fn records_agree(format: &str, base: &Value) {
    let (sandbox, validator) = (Sandbox::new(), validator(&format!("{format}-record")));
    assert!(validator.is_valid(base));
    for_changes_of(base, |record| {
        let refusal = refusal_of_record(&sandbox, format, record);
        assert_eq!(validator.is_valid(record), refusal.is_none(), "{refusal:?} for {record}");
    });
}

/// The fields are the columns of a store, and so do not come from the schema.
fn every_field() -> (Value, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.store("db", &[json!({"id": "a", "identifier": "a", "fact_text": "b"})]);
    let columns = sandbox.column("db", "SELECT name FROM pragma_table_info('memories')");
    let nulls = Value::from_iter(columns.iter().map(|column| (column.trim_end_matches("_json"), Value::Null)));
    (with(nulls, json!({"id": "a", "identifier": "a", "fact_text": "b", "content_hash": ""})), columns)
}

#[test]
fn inline_records() {
    FORMATS.iter().for_each(|format| records_agree(format, &every_field().0));
}

#[test]
fn file_records() {
    let file = json!({"memory_type": "file", "source_uri": "f", "byte_length": 1, "fact_summary": "s"});
    let record = with(json!({"id": "a", "identifier": "a", "content_hash": ""}), file);
    FORMATS.iter().for_each(|format| records_agree(format, &record));
}

#[test]
fn annotations() {
    let item = json!({"id": "a", "confidence": 0.5, "evidence": ["x", {"uri": "x"}, {"memory_id": "x"}]});
    let envelope = json!({"schema_version": 1, "producers": {}, "namespaces": {"org.example": [item]}});
    let record = json!({"id": "a", "identifier": "a", "fact_text": "", "content_hash": "", "metadata": {"annotations": envelope}});
    FORMATS.iter().for_each(|format| records_agree(format, &record));
}

#[test]
fn a_schema_names_the_raw_columns_that_can_agree_with_a_record() {
    let (sandbox, (record, columns)) = (Sandbox::new(), every_field());
    let record = with(record, json!({"fact_text": "", "source": ""}));
    for (format, column) in FORMATS.iter().flat_map(|format| columns.iter().map(move |column| (format, column))) {
        let unparsed = json!({"provenance": {"_unparsed": "x"}, "raw_columns": {column: "x"}});
        let tries = [json!({"raw_columns": {column: null}}), unparsed].map(|more| with(record.clone(), more));
        let can_agree = tries.iter().any(|record| refusal_of_record(&sandbox, format, record).is_none());
        let names = schema(&format!("{format}-record"))["properties"]["raw_columns"]["propertyNames"]["enum"].take();
        assert_eq!(names.as_array().unwrap().contains(&json!(column)), can_agree, "{column}");
    }
}

fn manifests_agree(case: &str, more: Value) {
    let case = reader_cases().into_iter().find(|known| known.name == case).unwrap();
    let (sandbox, validator) = (Sandbox::new(), validator(&format!("{}-manifest", case.format())));
    case.write_to(&sandbox.path("")).unwrap();
    let informative =
        json!({"created_at": "x", "hotmem_version": "1", "namespace_filter": ["a"], "source": {}, "embedding": {}});
    let base = with(with(sandbox.read_json("package/manifest.json"), informative), more);
    assert!(validator.is_valid(&base));
    for_changes_of(&base, |manifest| {
        use Reason::*;
        sandbox.write("package/manifest.json", manifest.to_string());
        let agrees = match refusal(&sandbox) {
            None => validator.is_valid(manifest),
            Some(
                MalformedManifest
                | Malformed
                | UnsupportedFormat
                | UnsupportedSchema
                | PathEscape
                | MissingPayload
                | MissingDecompressedDigest,
            ) => !validator.is_valid(manifest),
            // A claim can be false in any form.
            Some(_) => true,
        };
        assert!(agrees, "{:?} for {manifest}", refusal(&sandbox));
    });
}

#[test]
fn interchange_manifests() {
    manifests_agree("interchange-v1/valid/side-file", json!({}));
    manifests_agree("interchange-v1/valid/gzip", json!({}));
}

#[test]
fn snapshot_manifests() {
    manifests_agree("snapshot-v2/valid/attachment", json!({"snapshot_id_version": 1, "file_references": []}));
}

#[test]
fn the_schemas_accept_the_cases_that_are_not_invalid() {
    for format in FORMATS {
        let [manifests, records] = ["manifest", "record"].map(|part| validator(&format!("{format}-{part}")));
        for case in reader_cases().iter().filter(|case| case.format() == format && case.expect != Expect::Invalid) {
            let folder = project(&format!("conformance/cases/{}/package", case.name));
            let manifest = read_json(&folder.join("manifest.json"));
            assert!(manifests.is_valid(&manifest), "{}", case.name);
            // serde_json stops at 128 levels, and at 1e999.
            let is_overflow = case.name.ends_with("key-repeated-overflow");
            if manifest["files"]["memories.jsonl"].is_object() && !case.name.contains("nesting-25") && !is_overflow {
                let text = fs::read_to_string(folder.join("memories.jsonl")).unwrap();
                for record in serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter() {
                    assert!(records.is_valid(&record.unwrap()), "{}", case.name);
                }
            }
        }
    }
}

#[test]
fn the_command_prints_each_schema() {
    let sandbox = Sandbox::new();
    let names = sandbox.run("conformance schema").stdout;
    assert_eq!(names.lines().count(), super::entries("schemas").len());
    for name in names.lines() {
        let printed = sandbox.run(&format!("conformance schema {name}")).json();
        assert_eq!(printed, read_json(&project(&format!("schemas/{name}.json"))));
        assert_eq!(printed, sandbox.ok(&format!("conformance schema {name}")));
        assert!(jsonschema::draft202012::meta::is_valid(&printed), "{name}");
    }
    let unknown = sandbox.run("conformance schema record");
    assert!(unknown.code == Some(2) && unknown.stderr.contains("snapshot-v2-record"), "{unknown:?}");
}
