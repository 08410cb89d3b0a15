//! `conformance check`.

use serde_json::{Value, json};

use super::{findings, line, seal};
use crate::support::{Sandbox, facts};

/// The rule and line of each finding, sorted.
fn places(report: &Value) -> Vec<String> {
    let mut places =
        Vec::from_iter(findings(report).iter().map(|f| format!("{} {}", f["rule"].as_str().unwrap(), f["line"])));
    places.sort();
    places
}

fn status<'a>(report: &'a Value, rule: &str) -> &'a Value {
    &report["results"].as_array().unwrap().iter().find(|result| result["name"] == rule).unwrap()["status"]
}

#[test]
fn our_own_packages_pass_every_rule_of_their_format() {
    let sandbox = Sandbox::new();
    sandbox.store("db", &facts(3));
    for (name, flag, own, other) in
        [("a", "--package", "PKG-1", "SNAP"), ("b", "--gz", "PKG-5", "SNAP"), ("c", "", "SNAP-2", "PKG")]
    {
        sandbox.ok(&format!("snapshot --db db --file {name} {flag}"));
        let report = sandbox.ok(&format!("conformance check {name}/manifest.json --strict"));
        assert_eq!(report["passed"], report["results"].as_array().unwrap().len());
        assert!(status(&report, own) == "passed" && !report.to_string().contains(other));
    }
}

#[test]
fn every_finding_is_listed_with_its_line_and_fix() {
    let sandbox = Sandbox::new();
    let lines = [
        line("b", "one"),
        line("a", "two").replace("two", "changed"),
        line("c", "three").replace('}', r#","tags":"x"}"#),
        line("d", "four").replace('}', r#","tags":[1e-7]}"#),
        "{".into(),
        line("d", "five"),
    ];
    seal(&sandbox, "package", &(lines.join("\n") + "\n"));
    sandbox.edit_manifest("package", |manifest| {
        manifest["files"]["memories.jsonl"]["size"] = json!(1);
        manifest["files"]["gone.txt"] = manifest["files"]["memories.jsonl"].clone();
    });
    let run = sandbox.run("conformance check package --json --junit out/report.xml");
    let report = run.json();
    let wanted = ["ID-1 2", "ID-6 6", "LINE-2 4", "LINE-3 2", "MAN-6 null", "PKG-1 null", "REC-1 5", "REC-2 3"];
    assert_eq!(places(&report), wanted);
    assert_eq!((run.code, &report["failed"], &report["warned"]), (Some(1), &json!(6), &json!(2)));
    assert_eq!([status(&report, "PKG-2"), status(&report, "PKG-3")], ["passed", "skipped"]);

    let text = sandbox.run("conformance check package").stdout;
    assert!(
        text.contains("line 3: record c: tags must be an array") && text.contains("Fix: Give every record its own id.")
    );
    let xml = sandbox.read("out/report.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let count = |tag| document.descendants().filter(|node| node.has_tag_name(tag)).count();
    assert_eq!(json!([count("failure"), count("skipped")]), json!([6, report["skipped"]]));
}

#[test]
fn warnings_fail_only_a_strict_check_and_can_be_filtered_out() {
    let sandbox = Sandbox::new();
    seal(&sandbox, "package", &format!("{}\n{}\n", line("b", "one"), line("a", "two")));
    assert_eq!(sandbox.ok("conformance check package")["warned"], 1);
    assert_eq!(sandbox.run("conformance check package --strict").code, Some(1));
    sandbox.ok("conformance check package --strict --skip LINE-*");
    assert_eq!(sandbox.ok("conformance check package --strict --only ID-1 --only ID-6")["passed"], 2);
    for nothing in ["--only ID-99", "--skip *", "--only SNAP-*"] {
        assert_eq!(sandbox.run(&format!("conformance check package {nothing}")).code, Some(2), "{nothing}");
    }
}

#[test]
fn a_filter_cannot_pass_a_package_that_was_not_read() {
    let sandbox = Sandbox::new();
    sandbox.write("package/manifest.json", "{");
    let run = sandbox.run("conformance check package --json --only ID-1");
    assert_eq!((run.code, places(&run.json())), (Some(1), vec!["MAN-2 null".into()]));
}

#[test]
fn a_check_that_runs_out_of_time_fails() {
    let sandbox = Sandbox::new();
    seal(&sandbox, "package", &line("a", "one"));
    let run = sandbox.run("conformance check package --json --timeout 0.000000001");
    assert_eq!((run.code, &findings(&run.json())[0]["reason"]), (Some(1), &json!("timed_out")));
}

#[test]
fn what_is_no_package_is_an_error_and_junit_replaces_only_junit() {
    let sandbox = Sandbox::new();
    seal(&sandbox, "package", &(line("a", "one") + "\n"));
    sandbox.refuses("conformance check nowhere", "not_found");
    sandbox.refuses("conformance check package/memories.jsonl", "missing_manifest");
    sandbox.refuses("conformance check package --junit package/memories.jsonl", "output_occupied");
    sandbox.refuses("conformance check package --junit package", "output_occupied");
    sandbox.ok("conformance check package --junit report.xml");
    sandbox.ok("conformance check package --junit report.xml --only ID-1");
    assert_eq!(sandbox.read("report.xml").matches("<testcase ").count(), 1);
}

#[test]
fn a_deep_value_behind_a_repeated_key_is_only_a_misspelling() {
    let sandbox = Sandbox::new();
    let hidden = format!(r#","tags":{}{},"tags":[]}}"#, "[".repeat(200_000), "]".repeat(200_000));
    seal(&sandbox, "package", &(line("a", "one").replace('}', &hidden) + "\n"));
    sandbox.edit_manifest("package", |manifest| manifest["logical_id"] = Value::Null);
    assert_eq!(places(&sandbox.ok("conformance check package")), ["LINE-2 1", "MAN-9 null"]);
}

#[test]
fn every_faulty_key_of_a_manifest_is_named_and_the_records_are_still_read() {
    let sandbox = Sandbox::new();
    seal(&sandbox, "package", &(line("a", "one").replace("one", "changed") + "\n"));
    sandbox.edit_manifest("package", |manifest| {
        (manifest["record_count"], manifest["logical_id"], manifest["created_at"]) = (json!("1"), json!(5), json!(1));
        manifest["files"]["a.txt"] = json!({"size": -1});
    });
    let report = sandbox.run("conformance check package --json").json();
    assert_eq!(
        Vec::from_iter(findings(&report).iter().map(|finding| finding["message"].as_str().unwrap())),
        [
            r#"record_count must be a whole number from 0 to 2^64 - 1, not "1""#,
            "logical_id must be a string, not 5",
            r#"files["a.txt"].sha256 is missing"#,
            r#"files["a.txt"].size must be a whole number from 0 to 2^64 - 1, not -1"#,
            "created_at must be a string, not 1",
            "content_hash is not the hash of the text",
        ]
    );
    assert_eq!(["MAN-8", "PKG-2", "REC-2"].map(|rule| status(&report, rule)), ["skipped", "skipped", "passed"]);
    assert!(!report.to_string().contains("SNAP"));
}

#[test]
fn a_repeated_or_unreadable_key_of_a_manifest_is_refused() {
    let sandbox = Sandbox::new();
    for after in [r#"{"\ud800":1,"#, r#"{"record_count":1,"#] {
        seal(&sandbox, "package", &(line("a", "one") + "\n"));
        sandbox.write("package/manifest.json", sandbox.read("package/manifest.json").replacen('{', after, 1));
        assert_eq!(sandbox.run("verify package").code, Some(1), "{after}");
    }
}

#[test]
fn the_set_hash_is_checked_past_an_invalid_record_and_a_claim_reads_as_one() {
    let sandbox = Sandbox::new();
    seal(&sandbox, "package", &format!("{}\n{}\n", line("a", "one").replace('}', r#","tags":1}"#), line("b", "two")));
    assert_eq!(status(&sandbox.run("conformance check package --json").json(), "PKG-3"), "passed");
    sandbox.edit_manifest("package", |manifest| {
        (manifest["logical_id"], manifest["record_count"]) = (json!("x"), json!(5))
    });
    let report = sandbox.run("conformance check package --json").json();
    assert_eq!(places(&report), ["MAN-8 null", "PKG-3 null", "REC-2 1"]);
    assert!(findings(&report).iter().any(|finding| finding["expected"] == "5" && finding["actual"] == "2"));
    assert!(sandbox.run("conformance check package").stdout.contains("(declared as 5, but it is 2)"));
}

#[test]
fn a_delta_is_graded_by_the_rules_of_deltas() {
    let sandbox = Sandbox::new();
    sandbox.store("db", &facts(1));
    sandbox.ok("snapshot --db db --file base --package");
    sandbox.store("db", &facts(3));
    sandbox.ok("delta produce --base base --db db --out delta");
    let report = sandbox.ok("conformance check delta --strict");
    assert_eq!(report["passed"], report["results"].as_array().unwrap().len());
    assert!(status(&report, "DEL-18") == "passed" && !report.to_string().contains("PKG"));

    let operations = sandbox.read("delta/operations.jsonl");
    sandbox.write("delta/operations.jsonl", operations.replacen("upsert", "insert", 1));
    let report = sandbox.run("conformance check delta --json").json();
    assert_eq!(places(&report), ["DEL-15 1", "DEL-9 null"]);
    assert_eq!([status(&report, "DEL-8"), status(&report, "DEL-19")], ["passed", "skipped"]);
}
