//! Damaged packages are refused, and touch no target.

use serde_json::{Value, json};

use super::{assert_mentions, backed_up, warnings};
use crate::support::{Sandbox, fact, facts, gunzip, gzip, sha256, with};

/// Verify and both kinds of restore refuse the package for this reason.
#[track_caller]
fn assert_refused(sandbox: &Sandbox, package: &str, reason: &str) -> Value {
    sandbox.refuses(&format!("hydrate --file {package} --db new.db"), reason);
    if !sandbox.path("other.db").exists() {
        sandbox.store("other.db", &[fact("other", "other", "an older memory")]);
    }
    sandbox.refuses(&format!("hydrate --file {package} --db other.db"), reason);
    sandbox.refuses(&format!("verify {package}"), reason)
}

#[test]
fn v1_what_a_manifest_claims_is_recomputed() {
    let zeros = json!("0".repeat(64));
    for (package, key, value, reason) in [
        ("package", "logical_id", &zeros, "logical_id_mismatch"),
        ("package", "record_count", &json!(4), "record_count_mismatch"),
        ("v2", "memory_count", &json!(999), "record_count_mismatch"),
        ("v2", "inline_count", &json!(2), "record_count_mismatch"),
        ("v2", "snapshot_id", &json!("junk"), "snapshot_id_mismatch"),
        ("v2", "overall_sha256", &zeros, "mismatch"),
        ("v2", "file_backed_references", &json!([{"memory_id": "x", "source_uri": "y"}]), "reference_mismatch"),
    ] {
        let sandbox = backed_up(3);
        sandbox.edit_manifest(package, |manifest| manifest[key] = value.clone());
        assert_refused(&sandbox, package, reason);
    }
}

#[test]
fn v2_changed_text_fails_unless_it_is_rehashed() {
    let sandbox = backed_up(3);
    sandbox.edit("package/memories.jsonl", "fact number 1", "fact number 9");
    assert_refused(&sandbox, "package", "digest_mismatch");
    sandbox.reseal("package");
    let error = assert_refused(&sandbox, "package", "content_hash_mismatch");
    assert_eq!((&error["line"], &error["id"]), (&json!(2), &json!("id-000001")));

    assert_eq!(sandbox.ok("hydrate --file package --db new.db --rehash")["rehashed"], 1);
    let hashes = sandbox.column("new.db", "SELECT content_hash FROM memories WHERE id = 'id-000001'");
    assert_eq!(hashes, [sha256("topic/1:fact number 9 of the brain")]);
    let report = sandbox.ok("hydrate --file package --db partial.db --skip-invalid");
    assert_eq!((&report["loaded"], &report["skipped"][0]["id"]), (&json!(2), &json!("id-000001")));
}

#[test]
fn rehashing_one_record_does_not_excuse_a_wrong_logical_id() {
    let sandbox = backed_up(3);
    sandbox.edit("package/memories.jsonl", "fact number 1", "fact number 9");
    sandbox.reseal("package");
    sandbox.edit_manifest("package", |manifest| manifest["logical_id"] = json!("0".repeat(64)));
    sandbox.refuses("hydrate --file package --db new.db --rehash", "logical_id_mismatch");

    // A hash that was spoilt after the manifest was written is mended to what the manifest says.
    let sandbox = backed_up(3);
    sandbox.edit("package/memories.jsonl", &sha256("topic/1:fact number 1 of the brain"), "spoilt");
    sandbox.reseal("package");
    assert_eq!(sandbox.ok("hydrate --file package --db new.db --rehash")["loaded"], 3);
}

#[test]
fn v3_every_listed_file_is_checked() {
    let sandbox = backed_up(3);
    sandbox
        .edit_manifest("packed", |manifest| manifest["files"]["memories.jsonl.gz"]["sha256"] = json!("0".repeat(64)));
    assert_refused(&sandbox, "packed", "digest_mismatch");

    sandbox.write("package/notes.txt", "original");
    sandbox.edit_manifest("package", |manifest| manifest["files"]["notes.txt"] = json!({}));
    sandbox.reseal("package");
    sandbox.ok("verify package");
    sandbox.write("package/notes.txt", "damaged!");
    assert_refused(&sandbox, "package", "digest_mismatch");
    std::fs::remove_file(sandbox.path("package/notes.txt")).unwrap();
    assert_refused(&sandbox, "package", "missing_file");
}

#[test]
fn v4_every_record_is_parsed_and_typed() {
    for (from, to, reason) in [
        ("{\"content_hash\"", "not JSON {\"content_hash\"", "malformed_record"),
        ("\"importance\":0.5", "\"importance\":\"0.5\"", "invalid_record"),
        ("\"importance\":0.5", "\"importance\":NaN", "malformed_record"),
        ("\"tags\":[]", "\"tags\":\"text\"", "invalid_record"),
        ("\"metadata\":{}", "\"metadata\":{\"annotations\":\"text\"}", "invalid_annotations"),
        ("\"metadata\":{}", "\"metadata\":{},\"raw_columns\":{\"metadata_json\":\"{\\\"x\\\": 1}\"}", "invalid_record"),
        ("\"id\":\"id-000000\",", "", "invalid_record"),
        ("\"id\":\"id-000000\"", "\"id\":\"id-000002\"", "duplicate_id"),
        ("\"schema_version\":1", "\"schema_version\":9", "unsupported_schema"),
    ] {
        let sandbox = backed_up(3);
        sandbox.edit("package/memories.jsonl", from, to);
        sandbox.reseal("package");
        assert!(assert_refused(&sandbox, "package", reason)["line"].is_u64(), "{to}");
    }
}

#[test]
fn v5_an_unknown_format_or_version_is_refused() {
    for (manifest, reason) in [
        ("{}", "unsupported_format"),
        (r#"{"format": "other-v9", "schema_version": 9}"#, "unsupported_format"),
        (r#"{"hotmem_version": "0.2.6", "mount_path": "/mount"}"#, "unsupported_format"),
        (r#"{"format": "hotmem-interchange-v1", "schema_version": 2}"#, "unsupported_schema"),
        (r#"{"format": "hotmem-snapshot-v2", "schema_version": 9}"#, "unsupported_schema"),
        (r#"{"format": "hotmem-interchange-v1", "record_count": "3", "files": {}}"#, "malformed_manifest"),
        (r#"{"format": "hotmem-interchange-v1", "record_count": 3, "files": {}}"#, "missing_payload"),
        (r#"{"format": "hotmem-snapshot-v2"}"#, "malformed"),
        (r#"{"format": "hotmem-interchange-v1", "#, "malformed_manifest"),
        ("[]", "malformed_manifest"),
    ] {
        let sandbox = backed_up(3);
        sandbox.write("package/manifest.json", manifest);
        assert_refused(&sandbox, "package", reason);
    }
}

#[test]
fn v6_a_payload_without_its_manifest_is_not_loaded_as_a_package() {
    let sandbox = backed_up(3);
    std::fs::remove_file(sandbox.path("package/manifest.json")).unwrap();
    assert_refused(&sandbox, "package", "missing_manifest");
    sandbox.write("package/README.md", "Our backup");
    assert_refused(&sandbox, "package", "missing_manifest");
    assert_eq!(warnings(&sandbox.ok("verify package/memories.jsonl")), ["no_manifest"]);
    sandbox.refuses("verify package/memories.jsonl --strict", "no_manifest");
}

#[test]
fn v6_naming_the_payload_does_not_bypass_its_manifest() {
    let sandbox = backed_up(3);
    sandbox.edit("package/memories.jsonl", "fact number 1", "fact number 9");
    assert_refused(&sandbox, "package/memories.jsonl", "digest_mismatch");
}

#[test]
fn our_loose_gzip_shows_a_cut_between_members() {
    let sandbox = backed_up(1500);
    sandbox.ok("snapshot --db brain.db --file loose.jsonl.gz");
    let bytes = std::fs::read(sandbox.path("loose.jsonl.gz")).unwrap();
    let first_member = u32::from_le_bytes(bytes[16..20].try_into().unwrap()) as usize;
    for length in [first_member, 0] {
        sandbox.write("cut.jsonl.gz", &bytes[..length]);
        assert_refused(&sandbox, "cut.jsonl.gz", "corrupt_compression");
    }
}

#[test]
fn a_cut_or_altered_payload_is_refused() {
    let sandbox = backed_up(3000);
    for (payload, reason) in [
        ("package/memories.jsonl", "size_mismatch"),
        ("packed/memories.jsonl.gz", "size_mismatch"),
        ("v2/memories.jsonl", "mismatch"),
    ] {
        let bytes = std::fs::read(sandbox.path(payload)).unwrap();
        sandbox.write(payload, &bytes[..bytes.len() - 100]);
        assert_refused(&sandbox, payload.split('/').next().unwrap(), reason);
    }
    sandbox.reseal("packed");
    assert_refused(&sandbox, "packed", "corrupt_compression");

    let sandbox = backed_up(3000);
    let mut bytes = std::fs::read(sandbox.path("packed/memories.jsonl.gz")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0x10;
    sandbox.write("packed/memories.jsonl.gz", bytes);
    assert_refused(&sandbox, "packed", "corrupt_compression");
}

#[test]
fn gzip_of_any_writer_is_read() {
    let sandbox = backed_up(3000);
    let ours = std::fs::read(sandbox.path("packed/memories.jsonl.gz")).unwrap();
    let text = gunzip(&ours).unwrap();
    let (head, tail) = text.split_at(1001);
    let members = [gzip(head), gzip(""), vec![0; 3], gzip(tail), vec![0; 512]].concat();
    for payload in [gzip(&text), members, [&ours[..], &gzip(""), &[0; 7]].concat(), [&ours[..], &[0; 40]].concat()] {
        sandbox.write("packed/memories.jsonl.gz", payload);
        sandbox.reseal("packed");
        assert_eq!(sandbox.ok("verify packed --strict")["record_count"], 3000);
    }
    sandbox.write("packed/memories.jsonl.gz", [&ours[..], b"junk"].concat());
    sandbox.reseal("packed");
    assert_refused(&sandbox, "packed", "corrupt_compression");
}

#[test]
fn a_listed_name_cannot_leave_the_package() {
    let sandbox = backed_up(1);
    sandbox.write("secret", "");
    let absolute = sandbox.path("secret").display().to_string();
    let original = sandbox.read("package/manifest.json");
    for name in ["../secret", "a/../../secret", &absolute, "", "a\\b", "C:secret"] {
        sandbox.edit_manifest("package", |manifest| manifest["files"][name] = json!({"size": 0, "sha256": sha256("")}));
        assert_refused(&sandbox, "package", "path_escape");
        sandbox.write("package/manifest.json", &original);
    }
}

#[cfg(unix)]
#[test]
fn a_listed_name_cannot_be_a_link() {
    let sandbox = backed_up(1);
    for (package, name) in [("package", "memories.jsonl"), ("v2", "manifest.json")] {
        let inside = sandbox.path(package).join(name);
        std::fs::rename(&inside, sandbox.path(name)).unwrap();
        std::os::unix::fs::symlink(sandbox.path(name), inside).unwrap();
        assert_refused(&sandbox, package, "path_escape");
    }
}

#[test]
fn o5_a_package_as_desktops_leave_it_reads_as_usual() {
    let sandbox = backed_up(3);
    let id = sandbox.ok("verify package --strict")["logical_id"].take();
    let windows = |name| sandbox.write(name, format!("\u{feff}{}", sandbox.read(name).replace('\n', "\r\n\r\n")));
    windows("package/memories.jsonl");
    sandbox.reseal("package");
    windows("package/manifest.json");
    sandbox.write("package/README.md", "# Our backup");
    sandbox.write("package/.DS_Store", "");
    assert_eq!(sandbox.ok("verify package")["logical_id"], id);
    sandbox.ok("hydrate --file package/manifest.json --db restored.db");
    assert_eq!(sandbox.rows("restored.db"), sandbox.rows("brain.db"));
    sandbox.refuses("verify package --strict", "not_canonical");

    std::fs::create_dir(sandbox.path("empty")).unwrap();
    assert_refused(&sandbox, "empty", "missing_manifest");
}

#[test]
fn strict_demands_canonical_bytes_and_order() {
    for (from, to, reason) in [
        ("\"importance\":0.5", "\"importance\": 0.5", "not_canonical"),
        ("\"importance\":0.5", "\"importance\":0.50", "not_canonical"),
        ("\"importance\":0.5", "\"importance\":1", "not_canonical"),
        ("\"tier\":\"hot\"", "\"tier\":\"hot\",\"ttl_seconds\":null", "not_canonical"),
        ("id-000000", "id-999999", "not_sorted"),
        ("\"embedding\":\"", "\"embedding\":\"!", "broken_embedding"),
    ] {
        let sandbox = backed_up(3);
        sandbox.edit("package/memories.jsonl", from, to);
        sandbox.reseal("package");
        sandbox.ok("verify package");
        sandbox.refuses("verify package --strict", reason);
    }
}

#[test]
fn honest_odd_hashes_only_warn_and_are_kept() {
    let sandbox = Sandbox::new();
    let of_secret = sha256("login:password=4821");
    let redacted = json!({"source": "handoff:codex-export", "content_hash": of_secret});
    let records = [
        with(fact("a", "login", "password=[REDACTED:api_key]"), redacted),
        with(fact("b", "b", "text"), json!({"content_hash": ""})),
    ];
    sandbox.store("brain.db", &records);
    sandbox.ok("snapshot --db brain.db --file package --package");
    assert_eq!(warnings(&sandbox.ok("verify package")), ["redacted_content_hash", "empty_content_hash"]);
    sandbox.refuses("verify package --strict", "redacted_content_hash");
    sandbox.ok("hydrate --file package --db restored.db --rehash");
    assert_eq!(
        sandbox.column("restored.db", "SELECT content_hash FROM memories ORDER BY id"),
        [of_secret.as_str(), ""]
    );
}

#[test]
fn d6_a_fault_in_the_last_record_keeps_nothing() {
    let sandbox = backed_up(1500);
    let good: String = facts(1500).iter().map(|record| format!("{record}\n")).collect();
    sandbox.write("cut.jsonl", good + r#"{"identifier": "a", "fact_te"#);
    assert_mentions(&assert_refused(&sandbox, "cut.jsonl", "malformed_record"), "cut.jsonl, line 1501");

    let text = sandbox.read("v2/memories.jsonl");
    let (before, after) = text.rsplit_once("\"ttl_seconds\": null").unwrap();
    sandbox.write("v2/memories.jsonl", format!("{before}\"ttl_seconds\": 1{}{after}", "0".repeat(30)));
    sandbox.reseal("v2");
    assert_eq!(assert_refused(&sandbox, "v2", "invalid_record")["line"], 1500);
}

#[test]
fn what_git_or_an_editor_did_to_a_payload_is_named() {
    let sandbox = backed_up(2);
    let clean = sandbox.read("package/memories.jsonl");
    for (changed, cause) in [
        (clean.replace('\n', "\r\n"), ".gitattributes"),
        (format!("\u{feff}{clean}"), "byte order mark"),
        ("version https://git-lfs.github.com/spec/v1\n".to_owned(), "git lfs pull"),
    ] {
        sandbox.write("package/memories.jsonl", changed);
        super::assert_mentions(&sandbox.refuses("verify package", "size_mismatch")["message"], cause);
    }
}
