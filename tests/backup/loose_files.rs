//! JSONL as people and scripts write it.

use serde_json::json;

use super::assert_mentions;
use crate::support::{Sandbox, fact, gzip, sha256, with};

#[test]
fn o5_a_file_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let array =
        json!([fact("1", "café", "naïve \u{2028} 😀"), with(fact("2", "b", "two \"]}"), json!({"tags": ["t"]}))]);
    let clean = format!("{}\n{}\n", array[0], array[1]);
    sandbox.write("clean.jsonl", &clean);
    sandbox.ok("hydrate --file clean.jsonl --db clean.db");
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect::<Vec<_>>();
    for (name, bytes) in [
        ("bom.jsonl", format!("\u{feff}{clean}").into_bytes()),
        ("joined.jsonl", clean.lines().map(|line| format!("\u{feff}{line}\n")).collect::<String>().into_bytes()),
        ("crlf.jsonl", clean.replace('\n', "\r\n").into_bytes()),
        ("cr.jsonl", clean.replace('\n', "\r").into_bytes()),
        ("blank.jsonl", format!("\n \t\n{}", clean.replace('\n', "  \n\n")).into_bytes()),
        ("unended.json", clean.trim_end().into()),
        ("UPPER.JSONL", clean.clone().into_bytes()),
        ("UPPER.JSONL.GZ", gzip(&clean)),
        ("misnamed.jsonl", gzip(&clean)),
        ("array.json", array.to_string().into_bytes()),
        ("indented.json", format!("\u{feff}{array:#}").replace('\n', "\r\n").into_bytes()),
        ("indented.json.gz", gzip(format!("{array:#}"))),
        ("jq.jsonl", format!("{:#}\n{:#}\n", array[0], array[1]).into_bytes()),
        ("commas.jsonl", clean.replace('\n', ",\n").into_bytes()),
        ("one-line.jsonl", clean.replace('\n', "").into_bytes()),
        ("little.jsonl", utf16(u16::to_le_bytes)),
        ("big.jsonl", utf16(u16::to_be_bytes)),
    ] {
        sandbox.write(name, bytes);
        sandbox.ok(&format!("hydrate --file {name} --db {name}.db"));
        assert_eq!(sandbox.rows(&format!("{name}.db")), sandbox.rows("clean.db"), "{name}");
    }
    assert_eq!(sandbox.ok("snapshot --db clean.db --file OUT.JSONL.GZ")["format"], "jsonl");
}

#[test]
fn d17_a_value_with_one_obvious_reading_is_taken() {
    for (given, column, wanted) in [
        (json!({"importance": "0.8"}), "importance", "0.8"),
        (json!({"importance": ""}), "importance", "0.5"),
        (json!({"ttl_seconds": " 60 "}), "ttl_seconds", "60"),
        (json!({"ttl_seconds": 60.0}), "ttl_seconds", "60"),
        (json!({"promotion_candidate": true}), "promotion_candidate", "1"),
        (json!({"id": 17}), "id", "17"),
        (json!({"memory_type": "episode"}), "memory_type", "episode"),
        (json!({"tags": "text"}), "tags", r#"["text"]"#),
        (json!({"tags": "[\"a\",\"b\"]"}), "tags", r#"["a", "b"]"#),
        (json!({"metadata": "{\"a\":1}"}), "metadata_json", r#"{"a": 1}"#),
        (json!({"metadata": [1]}), "metadata_json", r#"{"value": [1]}"#),
        (json!({"metadata_json": "{\"é\":1}"}), "metadata_json", r#"{"\u00e9": 1}"#),
        (
            json!({"owner": "ops", "metadata": {"a": 1}}),
            "metadata_json",
            r#"{"a": 1, "_interchange_unknown": {"owner": "ops"}}"#,
        ),
        (json!({"raw_columns": 1}), "metadata_json", r#"{"_interchange_unknown": {"raw_columns": 1}}"#),
        (json!({"content_hash": "stale"}), "content_hash", &sha256("a:b")),
        (json!({"schema_version": 2}), "schema_version", "1"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.store("brain.db", &[with(fact("1", "a", "b"), given)]);
        assert_eq!(sandbox.column("brain.db", &format!("SELECT {column} FROM memories")), [wanted]);
    }
}

#[test]
fn d17_o4_any_other_value_is_refused_with_its_line() {
    let sandbox = Sandbox::new();
    for (member, reason, mention) in [
        (r#""importance": "high""#, "invalid_record", "importance"),
        (r#""importance": "0,8""#, "invalid_record", "importance"),
        (r#""importance": "NaN""#, "invalid_record", "importance"),
        (r#""importance": NaN"#, "malformed_record", "NaN"),
        (r#""ttl_seconds": 1.5"#, "invalid_record", "ttl_seconds"),
        (r#""ttl_seconds": 60, "created_at": "03/04/2026""#, "invalid_record", "03/04/2026"),
        (r#""source_uri": "C:\Users""#, "malformed_record", "backslash"),
        (r#""tags": "a, b""#, "invalid_record", "tags"),
        (r#""namespace": ["a"]"#, "invalid_record", "namespace"),
        (r#""metadata": {"x": -Infinity}"#, "malformed_record", "Infinity"),
        (r#""metadata": {"x": 1e999}"#, "invalid_record", "too large"),
        (r#""metadata": {"x": "\ud800"}"#, "invalid_record", "surrogate"),
        (r#""metadata_json": "{\"x\": NaN}""#, "invalid_record", "not JSON"),
        (r#""other": [1e999]"#, "invalid_record", "other"),
        (r#""fact_text": "\udc00""#, "invalid_record", "surrogate"),
        (r#""fact_text": """#, "invalid_record", "no text"),
        (r#""memory_type": "file""#, "invalid_record", "source_uri"),
    ] {
        sandbox.write(
            "in.jsonl",
            format!("{}\n\n{{\"identifier\": \"a\", \"fact_text\": \"b\", {member}}}\n", fact("1", "x", "y")),
        );
        let error = sandbox.refuses("hydrate --file in.jsonl --db new.db", reason);
        assert_eq!(error["line"], 3, "{member}");
        assert_mentions(&error["message"], mention);
    }
}

#[test]
fn skip_invalid_lists_each_line_that_it_leaves_out() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.jsonl",
        [format!("[1]\n{}\n{{\"x\": 1}}\n", fact("1", "a", "b")).as_bytes(), b"{\"fact_text\": \"caf\xe9\"}"].concat(),
    );
    let run = sandbox.run("hydrate --file in.jsonl --db brain.db --skip-invalid");
    assert!(run.stdout.starts_with("hydrate: loaded=1, skipped_dupes=0, invalid=3,"), "{run:?}");
    for line in
        ["line 1: the line starts a JSON array", "line 3: the record has no text", "line 4: the line is not UTF-8"]
    {
        assert!(run.stderr.contains(line), "{run:?}");
    }
}

#[test]
fn a_damaged_first_line_costs_only_itself() {
    let (first, sound) = (fact("0", "a", "first"), format!("{}\n{}\n", fact("1", "a", "b"), fact("2", "a", "c")));
    let joined = [format!("{first},"), format!("{first}{first}"), format!("[{first}"), format!("[{first}]")];
    for damaged in joined.iter().map(String::as_str).chain(["{", "[", r#"{"metadata":"#, r#"{"id": "cu"#, r#"["id"]"#])
    {
        let sandbox = Sandbox::new();
        sandbox.write("in.jsonl", format!("{damaged}\n{sound}{{\"torn"));
        assert_eq!(
            sandbox.refuses("hydrate --file in.jsonl --db brain.db", "malformed_record")["line"],
            1,
            "{damaged}"
        );
        assert_eq!(sandbox.ok("hydrate --file in.jsonl --db brain.db --skip-invalid")["invalid"], 2, "{damaged}");
        assert_eq!(sandbox.column("brain.db", "SELECT id FROM memories ORDER BY id"), ["1", "2"], "{damaged}");
    }
}

#[test]
fn an_array_loses_a_bad_item_on_request_and_never_its_end() {
    let sandbox = Sandbox::new();
    let (one, two) = (fact("1", "a", "b"), fact("2", "a", "c"));
    sandbox.write("in.json", format!("[\n null,\n {one},\n [1],\n {{\"a\":\n 'b'}},\n {two}\n]"));
    let report = sandbox.ok("hydrate --file in.json --db brain.db --skip-invalid");
    let lines = Vec::from_iter(report["skipped"].as_array().unwrap().iter().map(|finding| &finding["line"]));
    assert_eq!(json!([report["loaded"], lines]), json!([2, [2, 4, 5]]));
    assert_mentions(&report["skipped"][2], "double quotes (column 2 of the record's line 2)");

    for (cut, line) in
        [(format!("[\n{one},\n"), 1), (format!("[\n{one},\n{{\"id\": 3"), 3), (format!("[{one},\n// two\n]"), 2)]
    {
        sandbox.write("in.json", &cut);
        let error = sandbox.refuses("hydrate --file in.json --db new.db --skip-invalid", "malformed_json");
        assert_eq!(error["line"], line, "{cut}");
    }
}

#[test]
fn an_array_of_many_blocks_gives_every_record() {
    let (sandbox, records) = (Sandbox::new(), crate::support::facts(4000));
    sandbox.store("lines.db", &records);
    sandbox.write("in.json", format!("{:#}", json!(records)));
    sandbox.ok("hydrate --file in.json --db array.db");
    assert_eq!(sandbox.rows("array.db"), sandbox.rows("lines.db"));
}

#[test]
fn what_is_valid_but_hardly_meant_gets_a_warning() {
    for (given, mention) in [
        (json!({"Namespace": "sales"}), Some("namespace is one")),
        (json!({"ttlSeconds": 60}), Some("ttl_seconds is one")),
        (json!({"summary": "About"}), Some("fact_summary is one")),
        (json!({"promotion_state": "archived"}), Some("ARCHIVED")),
        (json!({"Namespace": "theirs", "namespace": "ours", "owner": "ops", "promotion_state": "ARCHIVED"}), None),
    ] {
        let report = Sandbox::new().store("brain.db", &[with(fact("1", "a", "b"), given)]);
        assert_eq!(super::warnings(&report), Vec::from_iter(mention.map(|_| "possible_slip")));
        mention.inspect(|mention| assert_mentions(&report["warnings"][0]["message"], mention));
    }
}

#[test]
fn o2_a_run_that_loads_nothing_valid_fails() {
    let sandbox = Sandbox::new();
    sandbox.refuses("hydrate --file nope --db new.db", "not_found");
    sandbox.refuses("hydrate --db new.db", "not_found");
    sandbox.write("junk.jsonl", "{\"x\": 1}\n{\"y\": 2}\n");
    sandbox.refuses("hydrate --file junk.jsonl --db new.db", "invalid_record");
    sandbox.refuses("hydrate --file junk.jsonl --db new.db --skip-invalid", "no_valid_records");
    assert_eq!(sandbox.run("inspect junk.jsonl --json").json()["valid"], false);
}

#[test]
fn an_empty_file_loads_nothing_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.jsonl", "\n");
    assert_eq!(super::warnings(&sandbox.ok("hydrate --file empty.jsonl --db new.db")), ["empty_file"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_is_a_file_too() {
    let sandbox = Sandbox::new();
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::io::Write::write_all(&mut writer, &gzip(fact("1", "a", "b").to_string())).unwrap();
    drop(writer);
    let run = crate::support::Run::of(sandbox.command("hydrate --file /dev/stdin --db brain.db").stdin(reader));
    assert!(run.stdout.starts_with("hydrate: loaded=1,"), "{run:?}");
}

#[test]
fn a_file_in_a_mount_is_no_package_whatever_its_name() {
    let sandbox = Sandbox::new();
    sandbox.write("mount/manifest.json", r#"{"hotmem_version": "0.2.6", "mount_path": "mount"}"#);
    sandbox.write_lines("mount/memories.jsonl", &crate::support::facts(2));
    assert_eq!(sandbox.ok("hydrate --file mount/memories.jsonl --db brain.db")["loaded"], 2);
}
