//! A snapshot does not replace a better one, unless it is told to.

use serde_json::{Value, json};

use super::{assert_mentions, warnings};
use crate::support::{Sandbox, fact, facts, with};

const OUTPUTS: [&str; 8] =
    ["v2", "package --package", "packed --gz", "a.jsonl", "a.jsonl.gz", "a.tar", "b.tar --gz", "a.tar.gz"];

fn snapshot(db: &str, output: &str) -> String {
    format!("snapshot --db {db} --file {output}")
}

#[test]
fn more_than_half_of_the_records_are_not_dropped() {
    let sandbox = Sandbox::new();
    let all = facts(10);
    sandbox.store("all.db", &all);
    sandbox.store("half.db", &all[5..]);
    sandbox.store("less.db", &all[6..]);
    sandbox.store("empty.db", &[]);
    for output in OUTPUTS {
        sandbox.ok(&snapshot("all.db", output));
        assert_mentions(&sandbox.refuses(&snapshot("less.db", output), "worse_backup"), "lacks 6 of its 10");
        sandbox.refuses(&snapshot("empty.db", output), "worse_backup");
        assert_eq!(sandbox.ok(&snapshot("half.db", output))["exported"], 5);
        assert_eq!(sandbox.ok(&(snapshot("empty.db", output) + " --overwrite"))["exported"], 0);
        assert_eq!(sandbox.ok(&snapshot("all.db", output))["exported"], 10);
    }
}

#[test]
fn a_larger_store_of_other_memories_does_not_replace_a_backup() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(10));
    let same_ids = (0..30).map(|n| fact(&format!("id-{n:06}"), "other", &format!("other {n}")));
    sandbox.store("other.db", &Vec::from_iter(same_ids));
    for output in OUTPUTS {
        sandbox.ok(&snapshot("brain.db", output));
        sandbox.refuses(&snapshot("other.db", output), "worse_backup");
    }
}

#[test]
fn one_namespace_does_not_replace_another_or_all() {
    let sandbox = Sandbox::new();
    let of = |name: &str| with(fact(name, "key", "the same text"), json!({"namespace": name}));
    sandbox.store("brain.db", &["a", "b", "c"].map(of));
    for first in ["", "--namespace a"] {
        sandbox.ok(&format!("snapshot --db brain.db --file backup --overwrite {first}"));
        sandbox.refuses("snapshot --db brain.db --file backup --namespace b", "worse_backup");
    }
}

#[test]
fn memories_with_new_ids_texts_or_fields_are_not_lacking() {
    let changes: [fn(usize) -> Value; 3] = [
        |n| json!({"id": format!("new-{n}")}),
        |n| json!({"fact_text": format!("edited {n}")}),
        |_| json!({"importance": 0.9}),
    ];
    for change in changes {
        let sandbox = Sandbox::new();
        sandbox.store("old.db", &facts(6));
        sandbox.store("new.db", &Vec::from_iter(facts(6).into_iter().enumerate().map(|(n, old)| with(old, change(n)))));
        for output in OUTPUTS {
            sandbox.ok(&snapshot("old.db", output));
            sandbox.ok(&snapshot("new.db", output));
        }
    }
}

#[test]
fn what_was_forgotten_is_not_lacking() {
    let sandbox = Sandbox::new();
    let erased = facts(9).into_iter().map(|record| with(record, json!({"namespace": "erased"})));
    sandbox.store("brain.db", &Vec::from_iter(erased.chain([fact("kept", "kept", "kept")])));
    OUTPUTS.iter().for_each(|output| drop(sandbox.ok(&snapshot("brain.db", output))));
    sandbox.ok("forget --db brain.db --namespace erased");
    for output in OUTPUTS {
        assert_eq!(sandbox.ok(&snapshot("brain.db", output))["exported"], 1);
    }
}

#[test]
fn a_text_that_has_rotted_does_not_replace_the_intact_one() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(1500));
    OUTPUTS.iter().for_each(|output| drop(sandbox.ok(&snapshot("brain.db", output))));
    sandbox.sql("brain.db", "UPDATE memories SET fact_text = 'fact number 9499 of the brain' WHERE id = 'id-001499'");
    for output in OUTPUTS {
        assert_mentions(&sandbox.refuses(&snapshot("brain.db", output), "worse_backup"), "id-001499");
    }
    // Once the edit is accepted, the backup has nothing better.
    assert_eq!(sandbox.ok("snapshot --db brain.db --file v2 --overwrite")["rehashed"], 1);
    assert_eq!(sandbox.ok("snapshot --db brain.db --file v2")["rehashed"], 1);
}

#[test]
fn a_spoilt_hash_beside_an_intact_text_is_no_loss() {
    let sandbox = super::backed_up(3);
    sandbox.sql("brain.db", "UPDATE memories SET content_hash = 'spoilt' WHERE id = 'id-000001'");
    assert_eq!(sandbox.ok("snapshot --db brain.db --file v2")["rehashed"], 1);
}

#[test]
fn a_damaged_backup_gives_way_to_a_full_store_only() {
    let sandbox = super::backed_up(40);
    sandbox.store("small.db", &facts(3));
    let mut payload = std::fs::read(sandbox.path("packed/memories.jsonl.gz")).unwrap();
    payload[100] ^= 1;
    sandbox.write("packed/memories.jsonl.gz", payload);
    sandbox.refuses("snapshot --db small.db --file packed --gz", "worse_backup");
    sandbox.ok("snapshot --db brain.db --file packed --gz");
    sandbox.ok("verify packed");
}

#[test]
fn overwrite_replaces_no_foreign_file() {
    let sandbox = super::backed_up(3);
    sandbox.write("v2/thesis.txt", "mine");
    sandbox.refuses("snapshot --db brain.db --file v2 --overwrite", "output_occupied");
}

#[test]
fn bytes_that_are_left_behind_are_counted_and_attached_ones_stay() {
    let sandbox = super::backed_up(3);
    for name in ["a.txt", "b.txt"] {
        sandbox.write(name, name);
        sandbox.ok(&format!("add --db brain.db --identifier {name} --file-uri {name}"));
    }
    for output in OUTPUTS {
        let report = sandbox.ok(&snapshot("brain.db", output));
        assert_eq!((&report["files_left_behind"], warnings(&report)), (&json!(2), vec!["attachments_left_behind"]));
    }
    assert!(sandbox.run("snapshot --db brain.db --file v2").stdout.contains("files_left_behind=2"));
    for (flags, attached) in [("--attach", 2), ("", 2), ("--overwrite", 0)] {
        let report = sandbox.ok(&format!("snapshot --db brain.db --file v2 {flags}"));
        assert_eq!((&report["attachments"], &report["files_left_behind"]), (&json!(attached), &json!(2 - attached)));
    }
}
