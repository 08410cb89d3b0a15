//! How rows get their vectors, and how those travel.

use std::fs;

use serde_json::{Value, json};

use super::meaning::{TEXTS, embedded};
use super::models::{WIDTH, write_bert, write_cross_encoder, write_model2vec};
use super::{brain, found, hits};
use crate::support::{Run, Sandbox, fact, facts};

/// A command on a machine that has no model.
fn elsewhere(sandbox: &Sandbox, arguments: &str) -> Run {
    let run = Run::of(sandbox.command(arguments).env("HOTMEM_MODELS", sandbox.path("no-models")));
    assert_eq!(run.code, Some(0), "{run:?}");
    run
}

fn handbook() -> Value {
    fact(
        "handbook",
        "note",
        &["The canteen is on the first floor. ".repeat(30), "Lock your computer. ".repeat(30)].concat(),
    )
}

#[test]
fn embed_does_only_what_is_left() {
    let sandbox = embedded(&[handbook()]);
    let before = sandbox.rows("brain.db");
    sandbox.sql("brain.db", "UPDATE memories SET embedding = x'00' WHERE id = 'cat'");
    let report = sandbox.ok("embed --db brain.db");
    assert_eq!([&report["embedded"], &report["reused"], &report["dimensions"]], [1, 4, WIDTH]);
    assert_eq!(sandbox.rows("brain.db"), before);
    sandbox.assert_sound("brain.db");
}

#[test]
fn every_way_in_embeds() {
    let sandbox = embedded(&[]);
    sandbox.ok("add --db brain.db --identifier added --fact canteen");
    sandbox.store("brain.db", &[fact("hydrated", "hydrated", "computer")]);
    sandbox.write("notes/imported.md", "passphrase");
    sandbox.ok("import --from markdown --db notes --target brain.db");
    let first = |query| hits(&sandbox, query, "")[0]["identifier"].clone();
    assert_eq!(["lunch", "laptop", "login"].map(first), ["added", "hydrated", "imported"]);

    sandbox.write("notes/imported.md", "bill");
    sandbox.ok("import --from markdown --db notes --target brain.db");
    assert_eq!((first("payment"), found(&sandbox, "login", "")), (json!("imported"), String::new()));
}

#[test]
fn a_delta_from_a_store_without_a_model_is_embedded() {
    let sandbox = embedded(&[]);
    sandbox.store("source.db", &TEXTS.map(|(id, text)| fact(id, "note", text)));
    sandbox.ok("snapshot --db source.db --file base --package");
    sandbox.store("source.db", &[fact("new", "note", "canteen")]);
    sandbox.ok("delta produce --db source.db --base base --out changes");
    sandbox.ok("delta apply --delta changes --db brain.db");
    assert_eq!(found(&sandbox, "lunch", ""), "new");
}

#[test]
fn a_restore_needs_no_model_and_answers_as_the_original() {
    let sandbox = embedded(&[handbook()]);
    for (number, flags) in ["--package", "--gz", ""].into_iter().enumerate() {
        elsewhere(&sandbox, &format!("snapshot --db brain.db --file backup-{number} {flags}"));
        let report = elsewhere(&sandbox, &format!("--json hydrate --file backup-{number} --db {number}.db")).json();
        assert_eq!((&report["embedding_reused"], &report["warnings"]), (&json!(5), &json!([])));
        for query in ["vehicle", "laptop"] {
            assert_eq!(sandbox.ok(&format!("search {query} --db {number}.db")), json!(hits(&sandbox, query, "")));
        }
    }
    let model = sandbox.ok("embed --db 0.db");
    assert_eq!(model["embedded"], 0);
    assert_eq!(
        sandbox.read_json("backup-0/manifest.json")["embedding"],
        json!({"model": model["model"], "dim": WIDTH})
    );
}

#[test]
fn a_backup_from_before_the_model_changes_nothing() {
    let sandbox = brain(&TEXTS, &[]);
    sandbox.ok("snapshot --db brain.db --file old --package");
    write_bert(&sandbox, "topics", 0);
    sandbox.ok("embed --db brain.db --model topics");
    let before = sandbox.rows("brain.db");
    for flags in ["", "--on-conflict replace"] {
        let report = elsewhere(&sandbox, &format!("--json hydrate --file old --db brain.db {flags}")).json();
        assert_eq!((&report["skipped_dupes"], &report["warnings"]), (&json!(4), &json!([])));
    }
    assert_eq!(sandbox.rows("brain.db"), before);
}

#[test]
fn without_the_model_words_still_work_and_that_is_said() {
    let sandbox = embedded(&[]);
    let added = elsewhere(&sandbox, "--json add --db brain.db --identifier late --fact canteen").json();
    assert_eq!(added["warnings"][0]["reason"], "model_missing");
    let search = elsewhere(&sandbox, "--json search kitten --db brain.db");
    assert_eq!(search.json()[0]["memory_id"], "cat");
    assert!(search.stderr.contains("is not on this machine") && search.stderr.contains("hotmem embed"), "{search:?}");
    assert!(!sandbox.path("no-models").exists());

    let search = sandbox.run("--json search canteen --db brain.db");
    assert_eq!(search.json()[0]["identifier"], "late");
    assert!(search.stderr.contains("only by their words: 1"), "{search:?}");
    assert_eq!(found(&sandbox, "lunch", ""), "");
    assert_eq!(sandbox.ok("embed --db brain.db")["embedded"], 1);
    assert_eq!(hits(&sandbox, "lunch", "")[0]["identifier"], "late");
}

#[test]
fn vectors_of_different_models_are_never_compared() {
    let sandbox = embedded(&[]);
    // With this model, the vector of "car" is that of "physician" with the first.
    write_bert(&sandbox, "shifted", 1);
    sandbox.store("other.db", &[fact("foreign", "note", "A car.")]);
    sandbox.ok("embed --db other.db --model shifted");
    elsewhere(&sandbox, "hydrate --file other.db --db brain.db");
    assert_eq!(found(&sandbox, "medic", ""), "doctor");

    let report = sandbox.ok("embed --db brain.db --model shifted");
    assert_eq!([&report["embedded"], &report["replaced"], &report["reused"]], [4, 4, 1]);
    assert_eq!(hits(&sandbox, "vehicle", "").len(), 2);
}

#[test]
fn a_few_foreign_rows_give_a_store_no_model() {
    let sandbox = embedded(&[]);
    sandbox.store("plain.db", &facts(20));
    sandbox.ok("hydrate --file brain.db --db plain.db");
    assert!(sandbox.run("search vehicle --db plain.db").stderr.contains("has no model"));
}

#[test]
fn a_model_is_known_by_its_files_and_not_by_its_folder() {
    let sandbox = embedded(&[]);
    fs::rename(sandbox.path("topics"), sandbox.path("renamed")).unwrap();
    assert_eq!(found(&sandbox, "vehicle", ""), "car");
    let report = elsewhere(&sandbox, "--json embed --db brain.db --model renamed").json();
    assert_eq!([&report["embedded"], &report["reused"]], [0, 4]);
}

#[test]
fn the_flags_of_hotmem_give_a_store_a_model2vec_model() {
    let sandbox = Sandbox::new();
    write_model2vec(&sandbox, "static");
    sandbox.write_lines("input.jsonl", &TEXTS.map(|(id, text)| fact(id, "note", text)));
    sandbox.refuses("hydrate --file input.jsonl --db brain.db --embedder local-semantic", "unsupported_embedder");
    sandbox.ok("hydrate --file input.jsonl --db brain.db --embedder local-semantic --embedder-model-path static");
    assert_eq!(
        sandbox.column("brain.db", "SELECT DISTINCT embedding_model FROM memories"),
        ["local-m2v/topics/rev:1/norm:l2/pp:default"]
    );
    assert_eq!(found(&sandbox, "vehicle", ""), "car");
}

#[test]
fn a_bad_model_is_refused_and_the_store_keeps_its_own() {
    let sandbox = embedded(&[]);
    let breakages: [(&str, &dyn Fn()); 8] = [
        ("has no tokenizer.json", &|| fs::remove_file(sandbox.path("bad/tokenizer.json")).unwrap()),
        ("tokenizer.json", &|| sandbox.write("bad/tokenizer.json", "{}")),
        ("not a safetensors file", &|| sandbox.write("bad/model.safetensors", "version https://git-lfs")),
        ("runs BERT and model2vec", &|| sandbox.edit("bad/config.json", "\"bert\"", "\"mpnet\"")),
        ("sizes that config.json gives", &|| sandbox.edit("bad/config.json", "heads\":2", "heads\":0")),
        ("has no tensor encoder.layer.1", &|| sandbox.edit("bad/config.json", "layers\":1", "layers\":2")),
        ("pools by max_tokens", &|| sandbox.write("bad/1_Pooling/config.json", r#"{"pooling_mode_max_tokens": true}"#)),
        ("it is a reranker", &|| write_cross_encoder(&sandbox, "bad", 0.0)),
    ];
    for (words, breakage) in breakages {
        write_bert(&sandbox, "bad", 1);
        breakage();
        let error = sandbox.refuses("embed --db brain.db --model bad", "unusable_model");
        assert!(error.to_string().contains(words), "{words}: {error}");
        fs::remove_dir_all(sandbox.path("bad")).unwrap();
    }
    sandbox.refuses("embed --db brain.db --model ./nowhere", "not_found");
    sandbox.refuses("embed --db missing.db --model topics", "not_found");
    assert_eq!(found(&sandbox, "vehicle", ""), "car");
}

#[test]
fn a_damaged_installed_model_is_named_and_replaced() {
    let sandbox = embedded(&[]);
    let models = sandbox.path("../home/.cache/hotmem/models");
    let installed = fs::read_dir(models).unwrap().next().unwrap().unwrap().path();
    fs::write(installed.join("tensors.safetensors"), "cut").unwrap();
    let search = sandbox.run("--json search kitten --db brain.db");
    assert!(search.json()[0]["memory_id"] == "cat" && search.stderr.contains("cannot be used"), "{search:?}");
    sandbox.ok("embed --db brain.db --model topics");
    assert_eq!(found(&sandbox, "vehicle", ""), "car");
}
