//! Stores of every age, odd rows, other programs' files and live writers.

use rusqlite::Connection;
use serde_json::json;

use super::{assert_mentions, backed_up, warnings};
use crate::support::{Sandbox, fact, facts, sha256, with};

/// The table of the first release, which had no TTL.
const FIRST_TABLE: &str =
    "CREATE TABLE memories (id TEXT PRIMARY KEY, identifier TEXT NOT NULL, fact_text TEXT NOT NULL,
    embedding BLOB, embedding_dim INTEGER DEFAULT 64, embedding_model TEXT DEFAULT '', source TEXT DEFAULT '',
    importance REAL DEFAULT 0.5, metadata_json TEXT DEFAULT '{}', content_hash TEXT DEFAULT '',
    created_at TEXT DEFAULT '2025-01-01T00:00:00Z');";

fn insert(id: &str, text: &str, hashed: &str) -> String {
    format!(
        "INSERT INTO memories (id, identifier, fact_text, content_hash) VALUES ('{id}', 'a', '{text}', '{}');",
        sha256(format!("a:{hashed}"))
    )
}

/// Snapshots `brain.db` in each format, restores it, and returns the restored stores.
fn restored_every_way(sandbox: &Sandbox) -> Vec<String> {
    let restore = |(name, flags): (&str, Option<&str>)| {
        if let Some(flags) = flags {
            sandbox.ok(&format!("snapshot --db brain.db --file {name} {flags}"));
            assert_eq!(sandbox.ok(&format!("hydrate --file {name} --db brain.db --dry-run"))["loaded"], 0, "{name}");
        }
        sandbox.ok(&format!("hydrate --file {name} --db {name}.restored"));
        sandbox.assert_sound(&format!("{name}.restored"));
        format!("{name}.restored")
    };
    [("package", Some("--package")), ("v2", Some("")), ("loose.jsonl", Some("")), ("brain.db", None)]
        .map(restore)
        .into()
}

#[test]
fn d11_every_column_survives() {
    let sandbox = Sandbox::new();
    let more = json!({"parent_memory": "p", "related_memories": ["r"], "updated_at": "2026-02-02T00:00:00Z", "snapshot_id": "s",
        "ttl_seconds": 1, "tier": "cold", "promotion_state": "ARCHIVED", "promotion_candidate": 1, "provenance": {"by": "x"}});
    sandbox.store("brain.db", &[with(fact("1", "a", "b"), more), fact("2", "a", "plain")]);
    for db in restored_every_way(&sandbox) {
        assert_eq!(sandbox.rows(&db), sandbox.rows("brain.db"), "{db}");
    }
    assert_eq!(sandbox.read("package/memories.jsonl").matches("parent_memory").count(), 1);
}

#[test]
fn d17_a_column_that_the_format_cannot_express_survives_too() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(6));
    let changes = [
        "metadata_json = '{broken', tags = 'text', provenance_json = ''",
        "metadata_json = '{\"x\": NaN}', importance = 9e999",
        "metadata_json = '[1]', importance = 'high', ttl_seconds = 1.5",
        "metadata_json = '{\"annotations\": \"text\"}'",
        "source = NULL, importance = NULL, metadata_json = NULL, created_at = NULL, namespace = NULL, tier = NULL, tags = NULL",
        "fact_text = NULL, content_hash = NULL, embedding = x'', embedding_model = ''",
    ];
    for (row, change) in (1..).zip(changes) {
        sandbox.sql("brain.db", &format!("UPDATE memories SET {change} WHERE rowid = {row}"));
    }
    assert_eq!(warnings(&sandbox.ok("snapshot --db brain.db --file first --package")), ["irregular_column"; 6]);
    for db in restored_every_way(&sandbox) {
        assert_eq!(sandbox.rows(&db), sandbox.rows("brain.db"), "{db}");
    }
}

#[test]
fn a_row_that_is_no_record_is_named_and_fails_the_snapshot() {
    let sandbox = backed_up(4);
    sandbox.sql(
        "brain.db",
        "UPDATE memories SET fact_text = CAST(x'ff' AS TEXT) WHERE rowid = 1; UPDATE memories SET id = NULL WHERE rowid = 2;
         UPDATE memories SET memory_type = 'file' WHERE rowid = 3",
    );
    let error = sandbox.refuses("snapshot --db brain.db --file package --package", "invalid_record");
    for mention in ["id-000000", "topic/1 has no id", "id-000002"] {
        assert_mentions(&error, mention);
    }
    let report = sandbox.ok("snapshot --db brain.db --file package --package --skip-invalid --overwrite");
    assert_eq!((&report["exported"], &report["invalid"]), (&json!(1), &json!(3)));
}

#[test]
fn a_column_that_the_owner_added_is_exported() {
    let sandbox = backed_up(1);
    sandbox.sql(
        "brain.db",
        "ALTER TABLE memories ADD COLUMN \"our \"\"team\" TEXT; UPDATE memories SET \"our \"\"team\" = 'ops'",
    );
    for db in restored_every_way(&sandbox) {
        assert_eq!(
            sandbox.column(&db, "SELECT metadata_json FROM memories"),
            [r#"{"_interchange_unknown": {"our \"team": "ops"}}"#]
        );
    }
}

#[test]
fn stale_and_repeated_hashes_lose_no_row() {
    let sandbox = Sandbox::new();
    let rows = [
        insert("1", "kept", "before an edit"),
        insert("2", "kept", "kept"),
        insert("3", "kept", "kept"),
        insert("4", "edited", "x"),
    ];
    sandbox.sql("brain.db", &format!("{FIRST_TABLE}{}", rows.concat()));
    assert_eq!(sandbox.ok("snapshot --db brain.db --file first --package")["rehashed"], 1);
    for db in restored_every_way(&sandbox) {
        let hashes = sandbox.column(&db, "SELECT content_hash FROM memories ORDER BY id");
        assert_eq!(hashes, ["", &sha256("a:kept"), "", &sha256("a:edited")], "{db}");
    }
    sandbox.ok("hydrate --file package --db brain.db --on-conflict replace");
    assert_eq!(sandbox.store("brain.db", &[fact("5", "a", "kept"), fact("6", "a", "new")])["loaded"], 1);
    assert_eq!(sandbox.rows("brain.db").len(), 5);
    sandbox.assert_sound("brain.db");
}

#[test]
fn an_old_store_is_read_as_it_is_and_upgraded_by_a_load() {
    let global_index =
        "CREATE UNIQUE INDEX idx_memories_content_hash_unique ON memories(content_hash) WHERE content_hash != '';";
    let later_columns =
        "ALTER TABLE memories ADD COLUMN tags TEXT DEFAULT '[]'; ALTER TABLE memories ADD COLUMN ttl_seconds INTEGER;";
    let empty_index = "CREATE VIRTUAL TABLE memories_fts USING fts5(fact_text, content='memories', content_rowid='rowid', tokenize='porter unicode61');";
    for (version, more) in [(0, ""), (2, later_columns), (4, global_index), (5, empty_index)] {
        let sandbox = Sandbox::new();
        sandbox.sql(
            "brain.db",
            &format!(
                "{FIRST_TABLE}{more}{} PRAGMA user_version = {version}",
                insert("1", "ancient wisdom", "ancient wisdom")
            ),
        );
        let before = sandbox.files();
        assert_eq!(sandbox.ok("search wisdom --db brain.db")[0]["memory_id"], "1");
        assert_eq!(sandbox.ok("list --db brain.db --namespace=")[0]["promotion_state"], "HOT");
        assert_eq!(
            sandbox.ok("inspect brain.db")["store"],
            json!({"schema_version": version, "fulltext_complete": false})
        );
        assert_eq!(sandbox.files(), before);
        restored_every_way(&sandbox);

        let summary_only = json!({"id": "3", "identifier": "b", "fact_text": null, "fact_summary": "short"});
        let records = [with(fact("2", "a", "ancient wisdom"), json!({"namespace": "other"})), summary_only];
        assert_eq!(sandbox.store("brain.db", &records)["loaded"], 2);
        assert_eq!(sandbox.ok("inspect brain.db")["store"], json!({"schema_version": 5, "fulltext_complete": true}));
        sandbox.assert_sound("brain.db");
    }
}

#[test]
fn a_new_store_is_complete_when_the_command_returns() {
    let sandbox = backed_up(3000);
    sandbox.assert_sound("brain.db");
    assert_eq!(
        sandbox.column("brain.db", "SELECT count(*) FROM memories_fts WHERE memories_fts MATCH 'brains'"),
        ["3000"]
    );
    assert_eq!(sandbox.column("brain.db", "SELECT * FROM pragma_journal_mode"), ["wal"]);
    sandbox.sql(
        "brain.db",
        "DELETE FROM memories WHERE rowid < 9; UPDATE memories SET fact_text = 'other' WHERE rowid = 9",
    );
    sandbox.assert_sound("brain.db");
}

#[test]
fn a_load_keeps_the_owners_own_tables_and_triggers_working() {
    let sandbox = backed_up(1);
    sandbox.sql("brain.db", "CREATE TABLE audit (id); CREATE TRIGGER own AFTER INSERT ON memories BEGIN INSERT INTO audit VALUES (new.id); END");
    sandbox.store("brain.db", &facts(2));
    assert_eq!(sandbox.column("brain.db", "SELECT id FROM audit"), ["id-000001"]);
    sandbox.assert_sound("brain.db");
}

#[test]
fn o3_o5_another_programs_file_is_refused_and_left_alone() {
    let sandbox = backed_up(1);
    sandbox.sql("app.db", "CREATE TABLE customers (name)");
    sandbox.sql("lookalike.db", "PRAGMA journal_mode = WAL; CREATE TABLE memories (id TEXT PRIMARY KEY, content)");
    sandbox.write("notes.db", "not a database, but long enough to have a header if it were one");
    for db in ["app.db", "lookalike.db", "notes.db", "v2"] {
        for command in
            ["hydrate --file package", "snapshot --file out", "search x", "list", "add --identifier a --fact b"]
        {
            // These two read a package as well.
            if db != "v2" || !["search x", "list"].contains(&command) {
                sandbox.refuses(&format!("{command} --db {db}"), "not_a_store");
            }
        }
    }
    sandbox.refuses("hydrate --file app.db --db new.db", "not_a_store");
}

#[test]
fn a_damaged_store_does_not_replace_a_good_backup() {
    let sandbox = backed_up(3000);
    let bytes = std::fs::read(sandbox.path("brain.db")).unwrap();
    sandbox.write("cut.db", &bytes[..bytes.len() / 2]);
    sandbox.refuses("snapshot --db cut.db --file package --package", "corrupt_store");
}

#[test]
fn an_empty_file_becomes_a_store() {
    let sandbox = backed_up(3);
    sandbox.write("touched.db", "");
    sandbox.ok("hydrate --file package --db touched.db");
    assert_eq!(sandbox.rows("touched.db"), sandbox.rows("brain.db"));
    sandbox.assert_sound("touched.db");
}

#[test]
fn the_log_of_a_deleted_store_is_not_replayed_into_a_new_one() {
    let sandbox = backed_up(3);
    let writer = Connection::open(sandbox.path("brain.db")).unwrap();
    writer.execute_batch("DELETE FROM memories").unwrap();
    std::fs::copy(sandbox.path("brain.db-wal"), sandbox.path("new.db-wal")).unwrap();
    assert_eq!(warnings(&sandbox.ok("hydrate --file package --db new.db")), ["orphaned_journal"]);
    assert_eq!(sandbox.rows("new.db").len(), 3);
}

#[test]
fn o1_readers_work_beside_an_open_write_transaction() {
    let sandbox = backed_up(3000);
    let writer = Connection::open(sandbox.path("brain.db")).unwrap();
    writer.execute_batch("DELETE FROM memories WHERE rowid = 1; BEGIN IMMEDIATE; DELETE FROM memories").unwrap();
    assert_eq!(sandbox.ok("snapshot --db brain.db --file package --package")["exported"], 2999);
    assert_eq!(sandbox.ok("search 17 --db brain.db")[0]["memory_id"], "id-000017");
    writer.execute_batch("COMMIT").unwrap();
}

#[test]
fn o1_a_dry_run_with_nothing_to_load_needs_no_write_lock() {
    let sandbox = backed_up(3);
    let writer = Connection::open(sandbox.path("brain.db")).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(sandbox.ok("hydrate --file package --db brain.db --dry-run")["skipped_dupes"], 3);
}

#[test]
fn o1_a_snapshot_sees_one_state_while_a_writer_commits() {
    let sandbox = backed_up(4000);
    let done = std::sync::atomic::AtomicBool::new(false);
    let differences: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            // With no patience, the writer fails if a snapshot ever locks it out.
            let writer = Connection::open(sandbox.path("brain.db")).unwrap();
            writer
                .execute_batch("PRAGMA synchronous = OFF; SELECT count(*) FROM memories; PRAGMA busy_timeout = 0")
                .unwrap();
            for round in (0..).take_while(|_| !done.load(std::sync::atomic::Ordering::Relaxed)) {
                writer
                    .execute(
                        "UPDATE memories SET source = ?1 WHERE rowid IN (1, 600, 1200, 2500, 4000)",
                        [format!("round {round}")],
                    )
                    .unwrap();
                std::thread::sleep(std::time::Duration::from_millis(round % 8));
            }
        });
        let runs = (0..5).map(|_| {
            let run = sandbox.run("snapshot --db brain.db --file live.jsonl");
            let text = std::fs::read_to_string(sandbox.path("live.jsonl")).unwrap_or_default();
            let rounds =
                text.split("\"source\": \"round ").skip(1).map(|rest| rest.split('"').next().map(str::to_owned));
            (run.code, std::collections::BTreeSet::from_iter(rounds).len())
        });
        let runs = runs.collect();
        done.store(true, std::sync::atomic::Ordering::Relaxed);
        runs
    });
    assert!(differences.iter().all(|&(code, rounds)| code == Some(0) && rounds <= 1), "{differences:?}");
    assert_eq!(differences[4].1, 1);
}

#[test]
fn a_large_load_settles_a_conflict_in_a_store_with_the_index_of_hotmem_0_2_6() {
    let index = "idx_memories_content_hash_unique";
    let narrow = format!("CREATE UNIQUE INDEX {index} ON memories(content_hash) WHERE content_hash != ''");
    for (choice, texts) in [("keep", &["old"][..]), ("replace", &["new"]), ("both", &["new", "old"])] {
        let sandbox = Sandbox::new();
        sandbox.store("brain.db", &[fact("a", "note", "old")]);
        let indexes = || sandbox.column("brain.db", "SELECT name FROM sqlite_schema WHERE type = 'index' ORDER BY 1");
        let before: Vec<String> = indexes();
        sandbox.sql("brain.db", &format!("DROP INDEX {index}; {narrow}"));
        sandbox.write_lines("edit.jsonl", &[fact("a", "note", "new")]);
        sandbox.ok(&format!("hydrate --file edit.jsonl --db brain.db --on-conflict {choice}"));
        let stored: Vec<String> = sandbox.column("brain.db", "SELECT fact_text FROM memories ORDER BY 1");
        assert_eq!(stored, texts);
        assert!(before.iter().all(|name| indexes().contains(name)), "{choice}");
        sandbox.assert_sound("brain.db");
    }
}
