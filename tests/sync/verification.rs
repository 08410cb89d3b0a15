//! What is refused before a store is touched, and where a delta may be written.

use hotmem::conformance::{self, Expect, reader_cases};
use serde_json::{Value, json};

use super::{APPLY, PRODUCE, Syncing, counts, id, pair};
use crate::support::{Sandbox, sha256};

/// With a delta of an edit and a delete.
fn produced() -> Sandbox {
    let sandbox = pair();
    sandbox.reword("source.db", 1, "edited");
    sandbox.delete("source.db", 2);
    sandbox.ok(PRODUCE);
    sandbox
}

#[test]
fn y5_the_parts_of_an_operation_must_agree() {
    let forgeries: [fn(&mut Vec<Value>); 5] = [
        |operations| operations[0]["record"]["id"] = json!(id(5)),
        |operations| operations[0]["record_id"] = json!(id(5)),
        |operations| operations[0]["record"]["importance"] = json!(0.9),
        |operations| operations[0]["op_id"] = json!(sha256("another")),
        |operations| operations[1]["record_id"] = json!(id(5)),
    ];
    for forgery in forgeries {
        let sandbox = produced();
        sandbox.forge(forgery);
        sandbox.refuses(APPLY, "operation_mismatch");
    }
}

#[test]
fn a_cut_or_flipped_payload_is_refused() {
    let sandbox = produced();
    let payload = sandbox.read("delta/operations.jsonl");
    sandbox.write("delta/operations.jsonl", payload.replace("edited", "edites"));
    sandbox.refuses(APPLY, "digest_mismatch");
    sandbox.write("delta/operations.jsonl", payload.split_inclusive('\n').next().unwrap());
    sandbox.refuses(APPLY, "size_mismatch");
    sandbox.reseal("delta");
    sandbox.refuses(APPLY, "record_count_mismatch");
}

#[test]
fn v5_each_command_knows_a_delta_for_what_it_is() {
    let sandbox = produced();
    for command in ["verify delta --strict", "inspect delta"] {
        let report = sandbox.ok(command);
        assert_eq!(report["format"], "delta");
        assert_eq!(counts(&report, ["record_count", "changed", "deleted", "total_ops"]), [1, 1, 1, 2]);
    }
    let others = [
        "hydrate --file delta --db new.db",
        "diff base delta",
        "handoff verify delta",
        "delta produce --base delta --db source.db --out x",
    ];
    for command in others {
        assert!(sandbox.refuses(command, "unsupported_format")["message"].as_str().unwrap().contains("is a delta"));
    }
    sandbox.refuses("delta apply --delta base --db replica.db", "unsupported_format");
    sandbox.refuses("delta produce --base replica.db --db source.db --out x", "unsupported_format");
}

#[test]
fn the_verifier_and_the_schemas_judge_each_conformance_case_as_it_says() {
    let cases = Vec::from_iter(reader_cases().into_iter().filter(|case| case.format() == "delta-v1"));
    assert!(cases.len() >= 30);
    for case in cases {
        let sandbox = Sandbox::new();
        assert!(case.write_to(&sandbox.path("")).unwrap());
        let [lenient, strict] =
            ["", "--strict"].map(|flag| sandbox.run(&format!("verify package --json {flag}")).json());
        let reason = json!(case.reason);
        assert_eq!(lenient["valid"], case.expect != Expect::Invalid, "{}", case.name);
        assert_eq!(strict["error"]["reason"], reason, "{}", case.name);

        let text = |name: &str| std::fs::read_to_string(sandbox.path("package").join(name)).unwrap_or_default();
        let fits = |schema: &str, text: &str| {
            let schema = serde_json::from_str(conformance::schema(&format!("delta-v1-{schema}")).unwrap()).unwrap();
            serde_json::from_str(text).is_ok_and(|value| jsonschema::draft202012::is_valid(&schema, &value))
        };
        let fits_schemas = fits("manifest", &text("manifest.json"))
            && text("operations.jsonl").lines().all(|line| fits("operation", line));
        let is_about_shape = ["DEL-2", "DEL-3", "DEL-4", "DEL-5", "DEL-10", "DEL-14", "DEL-15"].contains(&&*case.rule);
        if case.expect != Expect::Invalid || is_about_shape {
            assert_eq!(fits_schemas, !is_about_shape, "{}", case.name);
        }
    }
}

#[test]
fn d1_d2_d3_an_output_replaces_only_a_delta_and_never_an_input() {
    let sandbox = produced();
    sandbox.write("notes/mine.txt", "mine");
    sandbox.ok("snapshot --db source.db --file backup --package");
    let produce = |out: &str| format!("delta produce --base base --db source.db --out {out}");
    for out in ["notes", "backup", "replica.db"] {
        sandbox.refuses(&produce(out), "output_occupied");
    }
    for out in [".", "base", "base/memories.jsonl", "base/inside", "source.db", "source.db-wal"] {
        sandbox.refuses(&produce(out), "output_is_input");
    }
    sandbox.refuses("snapshot --db source.db --file delta --package", "output_occupied");
    sandbox.refuses("delta produce --base base --db typo.db --out delta", "not_found");
    sandbox.edit("base/memories.jsonl", "number 3", "number 4");
    sandbox.refuses(PRODUCE, "digest_mismatch");
}

#[cfg(unix)]
#[test]
fn s6_a_gzip_base_leaves_nothing_behind_and_a_private_store_gives_a_private_delta() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = pair();
    sandbox.ok("snapshot --db source.db --file base --package --gz");
    sandbox.reword("source.db", 1, "edited");
    std::fs::set_permissions(sandbox.path("source.db"), PermissionsExt::from_mode(0o600)).unwrap();
    let before = sandbox.files();
    sandbox.ok(PRODUCE);
    let new = Vec::from_iter(sandbox.files().into_keys().filter(|path| !before.contains_key(path)));
    assert_eq!(
        new,
        ["work/delta", "work/delta/manifest.json", "work/delta/operations.jsonl"].map(std::path::Path::new)
    );
    for name in ["delta", "delta/manifest.json", "delta/operations.jsonl"] {
        assert_eq!(sandbox.path(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}
