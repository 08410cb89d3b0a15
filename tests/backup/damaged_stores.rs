//! Damage to a store is found, its indexes are rebuilt, and its intact rows are rescued.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use super::{assert_mentions, warnings};
use crate::support::{Sandbox, facts};

const COUNT: usize = 2500;
const INDEXES: [&str; 6] = [
    "sqlite_autoindex_memories_1",
    "idx_memories_content_hash_unique",
    "idx_memories_identifier_created",
    "memories_fts_data",
    "memories_fts_idx",
    "memories_fts_docsize",
];

fn brain() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.store("sound.db", &facts(COUNT));
    sandbox
}

/// Makes `brain.db` a copy of `sound.db` in which `damage` has changed some pages of a table or index.
fn damage_pages(sandbox: &Sandbox, name: &str, which: &str, damage: impl Fn(&mut [u8])) {
    let size: usize = sandbox.column("sound.db", "SELECT * FROM pragma_page_size")[0].parse().unwrap();
    let mut bytes = fs::read(sandbox.path("sound.db")).unwrap();
    let pages = sandbox.column("sound.db", &format!("SELECT pageno FROM dbstat WHERE name = '{name}' AND {which}"));
    assert!(!pages.is_empty(), "{name} has no page with {which}");
    for page in pages {
        damage(&mut bytes[(page.parse::<usize>().unwrap() - 1) * size..][..size]);
    }
    sandbox.write("brain.db", bytes);
}

fn zero(page: &mut [u8]) {
    page.fill(0);
}

fn ids(list: &Value) -> BTreeSet<String> {
    list.as_array().unwrap().iter().filter_map(|finding| Some(finding["id"].as_str()?.to_owned())).collect()
}

#[test]
fn a_damaged_index_is_found_blocks_no_backup_and_is_rebuilt() {
    let sandbox = brain();
    sandbox.ok("snapshot --db sound.db --file sound.jsonl");
    assert_eq!(sandbox.ok("repair --db sound.db")["rebuilt"], false);
    let read = |db: &str| {
        ["search 1234", "list --identifier topic/3 --limit 5"].map(|verb| sandbox.ok(&format!("{verb} --db {db}")))
    };
    let answers = read("sound.db");
    assert_mentions(&answers[0], "id-001234");
    for index in INDEXES {
        for which in ["pagetype = 'leaf' ORDER BY pageno DESC LIMIT 1", "path = '/'"] {
            damage_pages(&sandbox, index, which, zero);
            sandbox.refuses("inspect brain.db", "corrupt_store");
            sandbox.ok("snapshot --db brain.db --file out.jsonl");
            assert_eq!(read("brain.db"), answers, "{index}");
            assert!(sandbox.read("out.jsonl") == sandbox.read("sound.jsonl"), "{index}");
            assert_eq!(sandbox.ok("repair --db brain.db")["rebuilt"], true, "{index}");
            sandbox.assert_sound("brain.db");
            assert!(sandbox.rows("brain.db") == sandbox.rows("sound.db"), "{index}");
        }
    }
}

#[test]
fn an_index_that_names_the_wrong_row_costs_no_record() {
    let sandbox = brain();
    // In an entry the rowid follows the id.
    damage_pages(&sandbox, INDEXES[0], "pagetype = 'leaf'", |page| {
        if let Some(at) = memchr::memmem::find(page, b"id-000300") {
            page[at + 10] ^= 1;
        }
    });
    sandbox.refuses("inspect brain.db", "corrupt_store");
    let report = sandbox.ok("snapshot --db brain.db --file out.jsonl");
    assert_eq!((&report["exported"], warnings(&report)), (&COUNT.into(), vec!["damaged_index"]));
    assert!(sandbox.read("out.jsonl").contains("id-000300"));
}

#[test]
fn a_stale_fulltext_index_with_the_right_count_is_found_and_rebuilt() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(20));
    sandbox.sql(
        "brain.db",
        "INSERT INTO memories_fts(memories_fts, rowid, fact_text) SELECT 'delete', rowid, fact_text FROM memories WHERE rowid = 3;
         INSERT INTO memories_fts(rowid, fact_text) VALUES (3, 'six other words of equal number')",
    );
    assert_mentions(&sandbox.refuses("inspect brain.db", "corrupt_store"), "full-text");
    sandbox.ok("repair --db brain.db");
    sandbox.assert_sound("brain.db");
    sandbox.ok("inspect brain.db");
}

#[test]
fn a_write_that_meets_a_damaged_index_rebuilds_it() {
    let sandbox = brain();
    sandbox.write_lines("more.jsonl", &facts(COUNT + 1));
    for write in ["add --identifier new --fact news", "hydrate --file more.jsonl"] {
        for index in [INDEXES[0], INDEXES[1], INDEXES[3]] {
            damage_pages(&sandbox, index, "path = '/'", zero);
            sandbox.ok(&format!("{write} --db brain.db"));
            sandbox.assert_sound("brain.db");
            assert_eq!(sandbox.rows("brain.db").len(), COUNT + 1);
        }
    }
}

/// Salvages `brain.db`, and checks that each row is either rescued as it was or named. Returns how many are named.
#[track_caller]
fn salvage_exactly(sandbox: &Sandbox) -> usize {
    let report = sandbox.ok("snapshot --db brain.db --file out.jsonl --salvage --overwrite");
    let lost = ids(&report["skipped"]);
    assert_eq!((&report["missing"], &report["verified"]), (&lost.len().into(), &false.into()));
    sandbox.ok("snapshot --db sound.db --file sound.jsonl");
    let is_lost = |line: &&str| lost.contains(serde_json::from_str::<Value>(line).unwrap()["id"].as_str().unwrap());
    assert!(sandbox.read("sound.jsonl").lines().filter(|line| !is_lost(line)).eq(sandbox.read("out.jsonl").lines()));
    lost.len()
}

#[test]
fn a_salvage_loses_only_the_rows_on_damaged_pages_and_names_them() {
    let sandbox = brain();
    for leaves in ["ORDER BY path LIMIT 1", "ORDER BY path DESC LIMIT 1", "AND pageno % 3 = 0", "LIMIT 4 OFFSET 9"] {
        let which = format!("pagetype = 'leaf' {leaves}");
        damage_pages(&sandbox, "memories", &which, zero);
        for command in ["inspect brain.db", "repair --db brain.db", "snapshot --db brain.db --file new.jsonl"] {
            sandbox.refuses(command, "corrupt_store");
        }
        let on_pages = format!("SELECT sum(ncell) FROM (SELECT ncell FROM dbstat WHERE name = 'memories' AND {which})");
        assert_eq!(salvage_exactly(&sandbox).to_string(), sandbox.column("sound.db", &on_pages)[0]);
    }
    let report = sandbox.ok("hydrate --file brain.db --db rescued.db --salvage");
    assert_eq!(report["loaded"].as_u64().unwrap() + report["missing"].as_u64().unwrap(), COUNT as u64);
    sandbox.assert_sound("rescued.db");
}

#[test]
fn the_rows_below_a_damaged_inner_page_are_rescued_and_deleted_ones_are_not() {
    let sandbox = brain();
    sandbox.sql("sound.db", "PRAGMA secure_delete = OFF; DELETE FROM memories WHERE rowid BETWEEN 500 AND 900");
    damage_pages(&sandbox, "memories", "path = '/'", zero);
    assert_eq!(salvage_exactly(&sandbox), 0);
}

#[test]
fn rows_that_read_as_zeros_are_named() {
    let sandbox = brain();
    damage_pages(&sandbox, "memories", "pagetype = 'leaf' LIMIT 1 OFFSET 5", |page| page[4096..8192].fill(0));
    let report = sandbox.ok("snapshot --db brain.db --file out.jsonl --salvage");
    let missing = report["missing"].as_u64().unwrap();
    assert!((5..15).contains(&missing) && report["exported"] == COUNT as u64 - missing, "{report}");
    assert_eq!(ids(&report["skipped"]).len() as u64, missing);
}

#[test]
fn a_salvage_leaves_out_a_text_that_does_not_fit_its_hash() {
    let sandbox = brain();
    damage_pages(&sandbox, "memories", "pagetype = 'leaf'", |page| {
        if let Some(at) = memchr::memmem::find(page, b"number 77 of") {
            page[at] ^= 1;
        }
    });
    assert_eq!(salvage_exactly(&sandbox), 1);
    assert_eq!(sandbox.ok("hydrate --file brain.db --db all.db --salvage --rehash")["loaded"], COUNT);
}

#[test]
fn a_store_that_is_cut_off_gives_the_rows_before_the_cut() {
    let sandbox = brain();
    let bytes = fs::read(sandbox.path("sound.db")).unwrap();
    sandbox.write("brain.db", &bytes[..bytes.len() / 2]);
    let report = sandbox.ok("snapshot --db brain.db --file out.jsonl --salvage");
    let whole =
        (0..COUNT).filter(|n| super::holds(&bytes[..bytes.len() / 2 - 16384], &format!("number {n} of"))).count();
    assert!(report["exported"].as_u64().unwrap() >= whole as u64 && whole > 0, "{report}");
    assert_eq!(report["missing"], Value::Null);
    assert_mentions(&report["skipped"], "and the end");
}

#[test]
fn a_salvage_replaces_no_backup_that_has_what_it_lost() {
    let sandbox = brain();
    sandbox.ok("snapshot --db sound.db --file backup");
    damage_pages(&sandbox, "memories", "pagetype = 'leaf' LIMIT 1", zero);
    sandbox.refuses("snapshot --db brain.db --file backup --salvage", "worse_backup");
    sandbox.ok("snapshot --db brain.db --file rescued --salvage");
    sandbox.ok("snapshot --db brain.db --file rescued --salvage");
    assert_eq!(warnings(&sandbox.ok("verify rescued")), ["salvaged"]);
    sandbox.refuses("verify rescued --strict", "salvaged");
}

#[test]
fn every_writer_rebuilds_a_damaged_index_and_goes_on() {
    let sandbox = brain();
    sandbox.write("notes/new.md", "A note");
    sandbox.ok("snapshot --db sound.db --file base --package");
    sandbox.ok("hydrate --file base --db source.db");
    sandbox.ok("add --db source.db --identifier new --fact New");
    sandbox.ok("delta produce --base base --db source.db --out delta");
    for command in [
        "forget --db brain.db id-000001",
        "promote --db brain.db --memory-id id-000001 --to READY",
        "import --from markdown --db notes --target brain.db",
        "delta apply --delta delta --db brain.db",
    ] {
        damage_pages(&sandbox, INDEXES[0], "path = '/'", zero);
        sandbox.ok(command);
        sandbox.assert_sound("brain.db");
    }
}
