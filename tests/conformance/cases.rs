//! Each case has the one fault that it names, and survives any checkout.

use std::collections::BTreeSet;
use std::fs;

use hotmem::Control;
use hotmem::conformance::{self, CheckOptions, Expect, Status, reader_cases};
use serde_json::Value;

use super::{entries, files_below, line, project, read_json, seal};
use crate::support::{Run, Sandbox, facts};

#[test]
fn each_case_breaks_its_own_rule_and_no_other() {
    let cases = reader_cases();
    let count = |expect| cases.iter().filter(|case| case.expect == expect).count();
    assert!(count(Expect::Valid) >= 30 && count(Expect::Invalid) >= 60 && count(Expect::Warning) >= 10);
    for case in cases.iter().filter(|case| ["interchange-v1", "snapshot-v2"].contains(&case.format())) {
        let folder = tempfile::tempdir().unwrap();
        if !case.write_to(folder.path()).unwrap() {
            assert!(case.name.contains("/link-") || case.name.ends_with("-pipe"));
            continue;
        }
        let report =
            conformance::check(folder.path().join("package"), &CheckOptions::default(), &Control::default()).unwrap();
        // Ids that repeat cannot rise.
        let others = report.results.iter().filter(|verdict| (&*case.rule, &*verdict.rule) != ("ID-6", "LINE-3"));
        let found = others.filter_map(|verdict| {
            Some((verdict.rule.as_str(), Some(verdict.findings.first()?.finding.reason.code()), verdict.status))
        });
        let wanted = match case.expect {
            Expect::Valid => None,
            Expect::Warning => Some((case.rule.as_str(), case.reason.as_deref(), Status::Warned)),
            Expect::Invalid => Some((case.rule.as_str(), case.reason.as_deref(), Status::Failed)),
        };
        assert_eq!(Vec::from_iter(found), Vec::from_iter(wanted), "{}", case.name);
        assert!(report.skipped == 0 || case.expect == Expect::Invalid, "{}", case.name);
    }
}

#[test]
fn the_binary_holds_every_case_in_the_tree() {
    let in_tree = |folder| files_below(&project(folder)).iter().filter(|file| file.ends_with("case.json")).count();
    let listed = Sandbox::new().ok("conformance cases");
    assert_eq!(listed.as_array().unwrap().len(), in_tree("conformance/cases") + in_tree("conformance/exporter"));
}

#[test]
fn the_tree_has_only_plain_files_with_portable_names() {
    let (root, mut names) = (project("conformance"), BTreeSet::new());
    let mut folders = vec![root.clone()];
    while let Some(folder) = folders.pop() {
        let children = Vec::from_iter(fs::read_dir(&folder).unwrap().map(Result::unwrap));
        assert!(!children.is_empty(), "{folder:?} is empty");
        for child in children {
            let (path, kind) = (child.path(), child.file_type().unwrap());
            let is_portable = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
            assert!(!kind.is_symlink() && child.file_name().as_encoded_bytes().iter().copied().all(is_portable));
            let name = path.strip_prefix(&root).unwrap().to_string_lossy().to_lowercase();
            assert!(name.len() <= 160 && names.insert(name), "{path:?}");
            folders.extend(kind.is_dir().then_some(path));
        }
    }
}

#[test]
fn hydrate_gives_the_memories_of_each_hydration_case() {
    for folder in entries("conformance/hydration") {
        let (sandbox, about) = (Sandbox::new(), read_json(&folder.join("case.json")));
        let hydrate = |name| Run::of(sandbox.command("hydrate --json --db db --file").arg(folder.join(name))).json();
        assert_eq!(hydrate("before")["error"], Value::Null);
        assert_eq!(hydrate("package")["error"]["reason"], about["reason"], "{folder:?}");

        sandbox.ok("snapshot --db db --file after --package");
        let (after, wanted) = (sandbox.read("after/memories.jsonl"), about["memories"].as_array().unwrap());
        assert_eq!(after.lines().count(), wanted.len(), "{folder:?}");
        for (line, wanted) in after.lines().zip(wanted) {
            let stored: Value = serde_json::from_str(line).unwrap();
            for (key, value) in wanted.as_object().unwrap() {
                assert_eq!(&stored[key], value, "{key} in {folder:?}");
            }
        }
    }
}

/// SQLite is the oracle: an entry agrees only if it comes back as it went in, and we never write another.
#[test]
fn a_raw_column_agrees_only_if_a_store_gives_it_back() {
    let texts = [
        "1",
        " 1\x0b",
        "+1",
        "1.",
        ".5",
        "1e2",
        "1.5",
        "1.50",
        "1e-7",
        "1e30",
        "1e+30",
        "9e999",
        "-9e999",
        "1e999",
        "1e-999",
        "-0.0",
        "9223372036854775807",
        "9223372036854775808",
        "-9.223372036854776e18",
        "",
        ".",
        "1e",
        "0x10",
        "1_0",
        "1\0x",
        "1\0",
        "inf",
        "NaN",
        "\u{a0}1",
        "1 2",
    ];
    for column in ["ttl_seconds", "importance"] {
        let sandbox = Sandbox::new();
        let id = |index: usize| format!("{index:02}");
        let raw = |index: usize| {
            let entry = serde_json::json!({column: texts[index]});
            line(&id(index), &id(index)).replace('}', &format!(r#","raw_columns":{entry}}}"#)) + "\n"
        };
        seal(&sandbox, "package", &String::from_iter((0..texts.len()).map(raw)));
        sandbox.ok("hydrate --file package --db db --skip-invalid");
        sandbox.ok("snapshot --db db --file after --package");
        let after = sandbox.read("after/memories.jsonl");
        assert!(after.lines().count() >= 10);
        for record in after.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
            let index: usize = record["id"].as_str().unwrap().parse().unwrap();
            assert_eq!(record["raw_columns"][column], texts[index], "{column}");
        }

        // A blob keeps any text from being converted on the way in.
        sandbox.store("blobs", &facts(texts.len()));
        for (index, text) in texts.iter().enumerate() {
            let hex = String::from_iter(text.bytes().map(|byte| format!("{byte:02x}")));
            sandbox.sql("blobs", &format!("UPDATE memories SET {column} = x'{hex}' WHERE rowid = {index} + 1"));
        }
        sandbox.ok("snapshot --db blobs --file of-blobs --package");
        sandbox.ok("verify of-blobs --strict");
    }
}
