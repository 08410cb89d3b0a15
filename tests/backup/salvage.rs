//! `hydrate --salvage` on damaged folders, archives and JSONL files.

use std::fs;

use serde_json::{Value, json};

use super::{assert_mentions, backed_up};
use crate::support::{Sandbox, facts, gzip, with};

const COUNT: usize = 2000;

fn damage(sandbox: &Sandbox, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(sandbox.path(name)).unwrap();
    change(&mut bytes);
    sandbox.write(name, bytes);
}

/// Salvages into a new store, and checks that no text is wrong and that every other wrong field was warned of.
#[track_caller]
fn salvage(sandbox: &Sandbox, source: &str) -> (usize, Value) {
    let _ = fs::remove_file(sandbox.path("new.db"));
    let report = sandbox.ok(&format!("hydrate --file {source} --db new.db --salvage"));
    assert_eq!(report["verified"], false);
    let (original, rescued) = (sandbox.rows("brain.db"), sandbox.rows("new.db"));
    for row in &rescued {
        let place = original.binary_search_by_key(&format!("{:?}", row["id"]), |row| format!("{:?}", row["id"]));
        if !place.is_ok_and(|place| original[place] == *row) {
            assert!(original.iter().any(|other| other["fact_text"] == row["fact_text"]), "{source}: {row:?}");
            assert_mentions(&report["warnings"], "no checksum vouches");
        }
    }
    if let Some(missing) = report["missing"].as_u64() {
        assert_eq!(rescued.len() + missing as usize, original.len(), "{source}");
    }
    (rescued.len(), report)
}

#[test]
fn one_hit_anywhere_costs_at_most_one_member_of_gzip() {
    let sandbox = backed_up(COUNT);
    for output in ["a.jsonl.gz", "a.tar", "b.tar --gz", "a.tar.gz"] {
        sandbox.ok(&format!("snapshot --db brain.db --file {output}"));
    }
    let sources = [
        ("v2", "v2/memories.jsonl", 2),
        ("a.tar", "a.tar", 2),
        ("packed", "packed/memories.jsonl.gz", 512),
        ("a.jsonl.gz", "a.jsonl.gz", 512),
        ("b.tar", "b.tar", 512),
        ("a.tar.gz", "a.tar.gz", 700),
    ];
    for (source, file, most) in sources {
        let sound = fs::read(sandbox.path(file)).unwrap();
        assert_eq!(salvage(&sandbox, source).0, COUNT, "{source}");
        for at in [1, 130, sound.len() / 3, sound.len() / 2 + 1, sound.len() - 3] {
            damage(&sandbox, file, |bytes| bytes[at] ^= 4);
            let (rescued, report) = salvage(&sandbox, source);
            assert!(rescued + most >= COUNT, "{source} at {at}: {report}");
            assert_eq!(rescued < COUNT, report["invalid"] != 0, "{source} at {at}: {report}");
            sandbox.write(file, &sound);
        }
        damage(&sandbox, file, |bytes| bytes[..4096].fill(0));
        assert!(salvage(&sandbox, source).0 + most.max(8) >= COUNT, "{source} without its start");
        sandbox.write(file, &sound[..sound.len() / 2]);
        assert!(salvage(&sandbox, source).0 >= COUNT * 45 / 100, "half of {source}");
    }
}

#[test]
fn the_gzip_of_another_writer_gives_what_comes_before_the_damage() {
    let sandbox = backed_up(400);
    let mut packed = gzip(sandbox.read("package/memories.jsonl"));
    let at = packed.len() * 3 / 4;
    packed[at..at + 64].fill(0xff);
    sandbox.write("other.jsonl.gz", packed);
    let (rescued, report) = salvage(&sandbox, "other.jsonl.gz");
    assert!((280..400).contains(&rescued), "{report}");
}

#[test]
fn what_is_missing_is_named_and_a_wrong_text_is_never_loaded() {
    let sandbox = backed_up(30);
    sandbox.edit("package/memories.jsonl", "number 7 of", "number 9 of");
    sandbox.edit("package/memories.jsonl", "}\n", "}*");
    // This id now comes twice, and only the order of the lines tells which is right.
    sandbox.edit("package/memories.jsonl", "id-000012", "id-000016");
    sandbox.refuses("hydrate --file package --db new.db --skip-invalid", "digest_mismatch");
    let (rescued, report) = salvage(&sandbox, "package");
    assert_eq!((rescued, &report["missing"], &report["skipped"][0]["id"]), (28, &json!(2), &json!("id-000007")));
    assert_mentions(&report["skipped"][1], "between the record id-000011 and the record id-000013");
    assert!(sandbox.run("hydrate --file package --db new.db --salvage").stdout.contains("missing=2, verified=False"));
}

#[test]
fn a_record_with_a_damaged_key_does_not_change_its_namespace() {
    let sandbox = Sandbox::new();
    let private = facts(3).into_iter().map(|record| with(record, json!({"namespace": "private"})));
    sandbox.store("brain.db", &Vec::from_iter(private));
    sandbox.ok("snapshot --db brain.db --file v2");
    sandbox.edit("v2/memories.jsonl", "\"namespace\"", "\"namespice\"");
    assert_eq!(salvage(&sandbox, "v2").0, 2);
}

#[test]
fn intact_attachments_are_rescued_with_or_without_the_manifest() {
    let sandbox = backed_up(3);
    for name in ["good", "bad"] {
        sandbox.write(name, name);
        sandbox.ok(&format!("add --db brain.db --identifier {name} --file-uri {name}"));
    }
    sandbox.ok("snapshot --db brain.db --file v2 --attach");
    sandbox.write(&format!("v2/attachments/{}", crate::support::sha256("bad")), "bid");
    for missing in [json!(0), Value::Null] {
        let (rescued, report) = salvage(&sandbox, "v2");
        assert_eq!((rescued, &report["attachments"], &report["missing"]), (5, &json!(1), &missing));
        assert_mentions(&report["warnings"], "bytes of bad are gone or damaged");
        sandbox.write("v2/manifest.json", "\0\0");
    }
}

#[test]
fn a_salvage_keeps_forgotten_memories_out() {
    let sandbox = backed_up(5);
    sandbox.ok("forget --db brain.db --identifier topic/1");
    sandbox.ok("snapshot --db brain.db --file later.tar --salvage");
    damage(&sandbox, "later.tar", |bytes| bytes[..600].fill(0));
    assert_eq!(salvage(&sandbox, "later.tar").0, 3);
    let report = sandbox.ok("hydrate --file package --db new.db --salvage");
    assert_eq!((&report["loaded"], &report["forgotten"]), (&json!(1), &json!(1)));
}

#[test]
fn what_holds_no_record_makes_no_store() {
    let sandbox = Sandbox::new();
    for (name, content) in [("empty.tar", ""), ("text.jsonl", "no\nrecords\n"), ("text.jsonl.gz", "no gzip at all")] {
        sandbox.write(name, content);
        sandbox.refuses(&format!("hydrate --file {name} --db new.db --salvage"), "no_valid_records");
    }
}
