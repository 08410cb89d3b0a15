//! Seeded properties over stores that are filled by plain SQL, through the library.

use std::collections::BTreeMap;
use std::path::Path;

use hotmem::{Control, HydrateOptions, OnConflict, SnapshotOptions, VerifyOptions};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rusqlite::types::Value as Sql;
use serde_json::{Value, json};

use crate::support::{self, Sandbox, sha256};

type Row = BTreeMap<&'static str, Sql>;

fn text() -> impl Strategy<Value = String> {
    prop_oneof!["[ab:]{0,2}", "[ -~]{0,20}", "(?s).{0,12}", "[\\x00-\\x1f\"\\\\\u{7f}\u{2028}\u{feff}\u{ffff}😀é]{0,6}"]
}

fn finite() -> impl Strategy<Value = f64> {
    prop_oneof![0.0..1.0, prop::num::f64::NORMAL, prop::num::f64::SUBNORMAL]
}

fn json_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        finite().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter)
        ]
    })
}

/// Mostly what a column is meant to hold, and sometimes NULL or any text.
fn cell(usual: impl Strategy<Value = Sql> + 'static) -> BoxedStrategy<Sql> {
    prop_oneof![12 => usual, 1 => Just(Sql::Null), 1 => text().prop_map(Sql::Text)].boxed()
}

fn row() -> impl Strategy<Value = Row> {
    let texts = [
        "source",
        "created_at",
        "tier",
        "source_format",
        "source_checksum",
        "updated_at",
        "snapshot_id",
        "promotion_state",
        "parent_memory",
        "fact_summary",
    ];
    let object = || prop::collection::vec((text(), json_value()), 0..3).prop_map(Value::from_iter);
    let list = || prop::collection::vec(json_value(), 0..3).prop_map(Value::from);
    let as_text = |value: Value| Sql::Text(format!("{value:#}"));
    let mut columns: Vec<BoxedStrategy<(&str, Sql)>> = Vec::new();
    let mut add =
        |name: &'static str, cells: BoxedStrategy<Sql>| columns.push(cells.prop_map(move |cell| (name, cell)).boxed());
    texts.into_iter().for_each(|name| add(name, cell(text().prop_map(Sql::Text))));
    ["ttl_seconds", "byte_offset", "promotion_candidate"]
        .into_iter()
        .for_each(|name| add(name, cell(any::<i64>().prop_map(Sql::Integer))));
    ["metadata_json", "provenance_json"].into_iter().for_each(|name| add(name, cell(object().prop_map(as_text))));
    ["tags", "related_memories"].into_iter().for_each(|name| add(name, cell(list().prop_map(as_text))));
    add("importance", cell(finite().prop_map(Sql::Real)));
    add("namespace", "|hr|eng".prop_map(Sql::Text).boxed());
    add("memory_type", "fact|fact|file|episode".prop_map(Sql::Text).boxed());
    add("source_uri", ".{1,9}".prop_map(Sql::Text).boxed());
    add("byte_length", any::<i64>().prop_map(Sql::Integer).boxed());

    let vector = prop::collection::vec(-9.0..9.0_f32, 1..9);
    (columns, "(?s).{1,6}", text(), text(), vector, prop::bool::weighted(0.9)).prop_map(
        |(columns, id, identifier, fact, vector, hashed)| {
            let hash = if hashed { sha256(format!("{identifier}:{fact}")) } else { String::new() };
            let mut row = Row::from_iter(columns);
            row.extend(
                [
                    ("id", id),
                    ("identifier", identifier),
                    ("fact_text", fact),
                    ("content_hash", hash),
                    ("embedding_model", "model".into()),
                ]
                .map(|(k, v)| (k, Sql::Text(v))),
            );
            row.insert("embedding_dim", Sql::Integer(vector.len() as i64));
            row.insert("embedding", Sql::Blob(vector.iter().flat_map(|value| value.to_le_bytes()).collect()));
            row
        },
    )
}

fn fill(sandbox: &Sandbox, db: &str, rows: &[Row]) {
    sandbox.write("nothing.jsonl", "");
    hydrate(&sandbox.path("nothing.jsonl"), &sandbox.path(db));
    let connection = rusqlite::Connection::open(sandbox.path(db)).unwrap();
    connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
    for row in rows {
        let (columns, marks) = (Vec::from_iter(row.keys().copied()).join(","), vec!["?"; row.len()].join(","));
        connection
            .execute(
                &format!("INSERT OR IGNORE INTO memories ({columns}) VALUES ({marks})"),
                rusqlite::params_from_iter(row.values()),
            )
            .unwrap();
    }
}

fn hydrate(source: &Path, db: &Path) -> hotmem::HydrateReport {
    hotmem::hydrate(source, db, &Default::default(), &Control::default()).unwrap()
}

fn snapshot(sandbox: &Sandbox, db: &str, name: &str) -> String {
    let options = SnapshotOptions { package: name.starts_with("pack"), gzip: name == "packed", ..Default::default() };
    hotmem::snapshot(sandbox.path(db), sandbox.path(name), &options, &Control::default()).unwrap().logical_id
}

/// The rows of a store, with JSON columns by value.
fn by_value(db: &Path) -> Vec<BTreeMap<String, Sql>> {
    let mut rows = support::rows(db);
    for (name, cell) in rows.iter_mut().flatten() {
        if let (Sql::Text(text), "metadata_json" | "provenance_json" | "tags" | "related_memories") =
            (cell, name.as_str())
            && let Ok(value) = serde_json::from_str::<Value>(text)
        {
            *text = value.to_string();
        }
    }
    rows
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(2), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn any_store_survives_and_a_second_restore_loads_nothing(rows in prop::collection::vec(row(), 0..24)) {
        let sandbox = Sandbox::new();
        fill(&sandbox, "brain.db", &rows);
        let original = by_value(&sandbox.path("brain.db"));
        for name in ["package", "packed", "v2", "loose.jsonl", "loose.jsonl.gz"] {
            snapshot(&sandbox, "brain.db", name);
            let (source, restored) = (sandbox.path(name), sandbox.path(&format!("{name}.db")));
            prop_assert_eq!(hydrate(&source, &restored).loaded, original.len() as u64);
            prop_assert_eq!(&by_value(&restored), &original, "{}", name);
            for db in [&restored, &sandbox.path("brain.db")] {
                let again = hydrate(&source, db);
                prop_assert_eq!((again.loaded, again.differs, again.skipped_dupes), (0, 0, original.len() as u64));
            }
            support::assert_sound(&restored);
        }
        for name in ["package", "packed", "v2"] {
            if let Err(error) = hotmem::verify(sandbox.path(name), &VerifyOptions { strict: true, ..Default::default() }, &Control::default()) {
                let findings = error.findings();
                prop_assert_eq!(findings.count(hotmem::Reason::EmptyContentHash), findings.total(), "{:?}", findings);
            }
        }
    }

    /// A trigger of the owner's keeps a load from setting the indexes aside.
    #[test]
    fn a_load_ends_the_same_with_and_without_indexes(
        stored in prop::collection::vec((0..9_u8, 0..4_u8, 0..4_u8, any::<bool>(), 0..6_u8), 0..8),
        incoming in prop::collection::vec((0..12_u8, 0..4_u8, 0..2_u8), 6..12),
    ) {
        let sandbox = Sandbox::new();
        let rows = stored.iter().map(|&(id, text, hashed, is_stale, oddity)| {
            let hash = sha256(format!("a:text {}", if is_stale { hashed } else { text }));
            let cells = [("id", id.to_string()), ("identifier", "a".into()), ("fact_text", format!("text {text}")), ("content_hash", hash), ("created_at", "2026".into())];
            let mut row = Row::from(cells.map(|(column, cell)| (column, cell.into())));
            row.extend([Sql::Null, Sql::Blob(Vec::new())].get(usize::from(oddity)).map(|odd| ("namespace", odd.clone())));
            row
        });
        fill(&sandbox, "brain.db", &Vec::from_iter(rows));
        let records = incoming.iter().map(|(id, text, importance)| {
            json!({"id": id.to_string(), "identifier": "a", "fact_text": format!("text {text}"), "importance": importance, "created_at": "2027"})
        });
        sandbox.write_lines("in.jsonl", &Vec::from_iter(records));
        for on_conflict in [OnConflict::Stop, OnConflict::Keep, OnConflict::Replace, OnConflict::Both] {
            let [bulk, by_row] = ["", "CREATE TRIGGER own AFTER INSERT ON memories BEGIN SELECT 1; END"].map(|trigger| {
                std::fs::copy(sandbox.path("brain.db"), sandbox.path("copy.db")).unwrap();
                sandbox.sql("copy.db", trigger);
                let options = HydrateOptions { on_conflict, ..Default::default() };
                let report = hotmem::hydrate(sandbox.path("in.jsonl"), sandbox.path("copy.db"), &options, &Control::default());
                sandbox.assert_sound("copy.db");
                let indexes = sandbox.column("copy.db", "SELECT sql FROM sqlite_schema WHERE sql LIKE '% INDEX %' ORDER BY 1");
                (format!("{report:?}"), sandbox.rows("copy.db"), indexes)
            });
            prop_assert_eq!(bulk, by_row, "{:?}", on_conflict);
        }
    }

    #[test]
    fn logical_id_ignores_order_compression_and_time(rows in prop::collection::vec(row(), 1..24), order in any::<u64>()) {
        let sandbox = Sandbox::new();
        fill(&sandbox, "brain.db", &rows);
        let mut hashes = sandbox.column("brain.db", "SELECT content_hash FROM memories");
        hashes.sort();
        let wanted = sha256(hashes.concat());
        for name in ["package", "packed", "v2"] {
            prop_assert_eq!(&snapshot(&sandbox, "brain.db", name), &wanted);
        }
        let text = sandbox.read("package/memories.jsonl");
        let mut lines = Vec::from_iter(text.split_inclusive('\n'));
        lines.sort_by_key(|line| sha256(format!("{order}{line}")));
        sandbox.write("package/memories.jsonl", lines.concat());
        sandbox.reseal("package");
        sandbox.edit_manifest("package", |manifest| manifest["created_at"] = json!("1999-01-01T00:00:00+00:00"));
        let report = hotmem::verify(sandbox.path("package"), &Default::default(), &Control::default()).unwrap();
        prop_assert_eq!(report.logical_id.as_ref(), Some(&wanted));

        hydrate(&sandbox.path("package"), &sandbox.path("shuffled.db"));
        let packed = std::fs::read(sandbox.path("packed/memories.jsonl.gz")).unwrap();
        snapshot(&sandbox, "shuffled.db", "packed");
        prop_assert_eq!(std::fs::read(sandbox.path("packed/memories.jsonl.gz")).unwrap(), packed);
        sandbox.sql("shuffled.db", "UPDATE memories SET created_at = '2001-01-01T00:00:00Z', updated_at = NULL");
        prop_assert_eq!(snapshot(&sandbox, "shuffled.db", "v2"), wanted);
    }
}
