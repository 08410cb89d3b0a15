//! hotmem gives the values in `conformance/vectors`.

use serde_json::{Value, json};

use super::{project, read_json, seal};
use crate::support::{Sandbox, with};

fn vectors(name: &str) -> Vec<Value> {
    let vectors: Vec<_> =
        serde_json::from_value(read_json(&project(&format!("conformance/vectors/{name}.json")))).unwrap();
    assert!(vectors.len() > 5);
    vectors
}

/// Each record as a snapshot gives it back.
fn stored(records: impl Iterator<Item = Value>) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let numbered = records
        .enumerate()
        .map(|(n, record)| with(record, json!({"id": format!("{n:03}"), "namespace": n.to_string()})));
    sandbox.store("db", &Vec::from_iter(numbered));
    sandbox.ok("snapshot --db db --file out --package");
    sandbox.read("out/memories.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn column(values: &[Value], key: &str) -> Vec<Value> {
    values.iter().map(|value| value[key].clone()).collect()
}

#[test]
fn json_spellings() {
    let sandbox = Sandbox::new();
    let line = |(number, vector): (usize, &Value)| {
        let input = vector["input"].as_str().unwrap();
        format!(r#"{{"id":"{number:03}","identifier":"{number}","fact_text":"x","tags":[{input}]}}"#) + "\n"
    };
    let (spelled, refused): (Vec<_>, Vec<_>) = vectors("json").into_iter().partition(|v| v["canonical"].is_string());
    sandbox.write("in.jsonl", String::from_iter(spelled.iter().enumerate().map(line)));
    sandbox.ok("hydrate --file in.jsonl --db db");
    for (spelling, flag, colon) in [("canonical", "--package", ":"), ("spaced", "", ": ")] {
        sandbox.ok(&format!("snapshot --db db --file {spelling} {flag}"));
        let payload = sandbox.read(&format!("{spelling}/memories.jsonl"));
        assert_eq!(payload.lines().count(), spelled.len());
        for (line, vector) in payload.lines().zip(&spelled) {
            let wanted = format!(r#""tags"{colon}[{}],"#, vector[spelling].as_str().unwrap());
            assert!(line.contains(&wanted), "{vector} in {line}");
        }
    }
    sandbox.write("bad.jsonl", String::from_iter(refused.iter().enumerate().map(line)));
    let report = sandbox.run("hydrate --json --file bad.jsonl --db db").json();
    assert_eq!(report["error"]["findings"].as_array().unwrap().len(), refused.len());
}

#[test]
fn content_hashes() {
    let vectors = vectors("content-hash");
    assert_eq!(
        column(&stored(column(&vectors, "record").into_iter()), "content_hash"),
        column(&vectors, "content_hash")
    );
}

#[test]
fn set_hashes() {
    let sandbox = Sandbox::new();
    for vector in vectors("set-hash") {
        let lines = vector["hashes"].as_array().unwrap().iter().enumerate().map(|(number, hash)| {
            let file = json!({"identifier": "a", "memory_type": "file", "source_uri": "f", "byte_length": 1});
            format!("{}\n", with(file, json!({"id": number.to_string(), "content_hash": hash})))
        });
        seal(&sandbox, "package", &String::from_iter(lines));
        sandbox.edit_manifest("package", |manifest| manifest["logical_id"] = Value::Null);
        assert_eq!(sandbox.ok("verify package")["logical_id"], vector["set_hash"]);
    }
}

#[test]
fn embeddings() {
    // A record without text gets no vector.
    let vectors = Vec::from_iter(vectors("embedding").into_iter().filter(|vector| vector["text"] != ""));
    let records = vectors.iter().map(|vector| json!({"identifier": "a", "fact_text": vector["text"]}));
    assert_eq!(column(&stored(records), "embedding"), column(&vectors, "embedding"));
}
