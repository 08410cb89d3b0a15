//! What was forgotten stays forgotten.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, fact, facts, with};

const SECRET: &str = "qzxwvk";

fn ids(sandbox: &Sandbox, db: &str) -> Vec<String> {
    sandbox.column(db, "SELECT id FROM memories ORDER BY id")
}

fn counts<const N: usize>(report: &Value, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| report[key].as_u64().unwrap_or_else(|| panic!("no {key} in {report}")))
}

/// The files in a folder, and below it, that have the secret in their bytes.
fn holders(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let holds = |bytes: Vec<u8>| memchr::memmem::find(&bytes, SECRET.as_bytes()).is_some();
    let paths = sandbox.files().into_keys().filter(|path| path.starts_with(format!("work/{folder}")));
    let paths = paths.filter(|path| fs::read(sandbox.path("..").join(path)).is_ok_and(holds));
    paths.map(|path| path.display().to_string()).collect()
}

/// `a/brain.db` has forgotten the customer `acme`, who is still in `old` and `swap.jsonl`.
fn forgetful() -> Sandbox {
    let sandbox = Sandbox::new();
    let secret = with(fact("secret", "vault", SECRET), json!({"namespace": "acme"}));
    sandbox.store("a/brain.db", &[fact("kept", "note", "Kept"), secret]);
    sandbox.ok("snapshot --db a/brain.db --file old --package");
    sandbox.ok("snapshot --db a/brain.db");
    sandbox.ok("forget --db a/brain.db --namespace acme");
    sandbox
}

#[test]
fn no_load_brings_a_forgotten_memory_back_by_its_id_or_its_identity() {
    let sandbox = forgetful();
    sandbox.ok("hydrate --file old --db other.db");
    let of_acme = |record| with(record, json!({"namespace": "acme"}));
    sandbox.write_lines("no-id.jsonl", &[of_acme(json!({"identifier": "vault", "fact_text": SECRET}))]);
    sandbox.write_lines("other-id.jsonl", &[of_acme(fact("another", "vault", SECRET))]);
    sandbox.write_lines("earlier.jsonl", &[of_acme(fact("secret", "vault", "An earlier text"))]);
    sandbox.write_lines("takes-an-id.jsonl", &[of_acme(fact("kept", "vault", SECRET))]);
    for source in
        ["old", "swap.jsonl", "other.db", "no-id.jsonl", "other-id.jsonl", "earlier.jsonl", "takes-an-id.jsonl"]
    {
        for flags in ["", "--dry-run", "--on-conflict replace", "--on-conflict both"] {
            let report = sandbox.ok(&format!("hydrate --file {source} --db a/brain.db {flags}"));
            assert_eq!(counts(&report, ["loaded", "forgotten"]), [0, 1], "{source} {flags}");
        }
    }
    assert_eq!((ids(&sandbox, "a/brain.db"), holders(&sandbox, "a")), (vec!["kept".into()], vec![]));
    assert!(sandbox.run("hydrate --db a/brain.db").stdout.contains("forgotten=1"));
    assert_eq!(sandbox.store("a/brain.db", &[fact("same-text", "vault", SECRET)])["loaded"], 1, "another namespace");
}

#[test]
fn revive_and_add_bring_it_back_for_good() {
    let add = format!("add --db a/brain.db --namespace acme --identifier vault --fact {SECRET}");
    for way_back in ["hydrate --file old --db a/brain.db --revive", &add] {
        let sandbox = forgetful();
        sandbox.ok(way_back);
        assert_eq!(sandbox.ok(&format!("search {SECRET} --db a/brain.db"))[0]["content"], SECRET);
        sandbox.ok("snapshot --db a/brain.db --file new --package");
        assert!(!sandbox.path("new/tombstones.jsonl").exists());
    }
}

#[test]
fn a_restored_store_still_keeps_it_out() {
    let sandbox = forgetful();
    sandbox.ok("snapshot --db a/brain.db --file b/package --gz");
    sandbox.ok("snapshot --db a/brain.db --file b/v2");
    sandbox.ok("snapshot --db a/brain.db --file b/one.tar");
    for text in [SECRET, "acme", "vault", "secret"] {
        assert!(!sandbox.read("b/package/tombstones.jsonl").contains(text));
    }
    for (number, source) in ["b/package", "b/v2", "b/one.tar", "a/brain.db"].into_iter().enumerate() {
        sandbox.store(&format!("existing{number}.db"), &[fact("kept", "note", "Kept")]);
        for db in [format!("new{number}.db"), format!("existing{number}.db")] {
            sandbox.ok(&format!("hydrate --file {source} --db {db}"));
            assert_eq!(sandbox.ok(&format!("hydrate --file old --db {db}"))["forgotten"], 1, "{source} {db}");
            assert_eq!(ids(&sandbox, &db), ["kept"]);
        }
    }
}

#[test]
fn a_snapshot_of_one_namespace_has_no_tombstone_of_another() {
    let sandbox = forgetful();
    let of = |namespace: &str| with(fact(namespace, "note", "Here"), json!({"namespace": namespace}));
    sandbox.store("a/brain.db", &[of("acme"), of("globex")]);
    for (namespace, has_tombstones) in [("acme", true), ("globex", false)] {
        sandbox.ok(&format!("snapshot --db a/brain.db --file {namespace} --package --namespace {namespace}"));
        assert_eq!(sandbox.path(&format!("{namespace}/tombstones.jsonl")).exists(), has_tombstones);
    }
}

#[test]
fn a_packages_tombstone_deletes_nothing_and_names_the_row() {
    let sandbox = forgetful();
    sandbox.ok("snapshot --db a/brain.db --file new --package");
    sandbox.ok("hydrate --file old --db other.db");
    let warning = sandbox.ok("hydrate --file new --db other.db")["warnings"][0].take();
    assert_eq!([&warning["reason"], &warning["id"]], ["forgotten_at_source", "secret"]);
    assert_eq!(ids(&sandbox, "other.db"), ["kept", "secret"]);
}

#[test]
fn what_a_store_forgot_before_it_had_tombstones_stays_forgotten() {
    let sandbox = forgetful();
    sandbox.sql("a/brain.db", "DROP TABLE tombstones; DROP TABLE store_identity");
    sandbox.ok("snapshot --db a/brain.db --file new --package");
    sandbox.ok("hydrate --file new --db restored.db");
    for db in ["restored.db", "a/brain.db"] {
        assert_eq!(counts(&sandbox.ok(&format!("hydrate --file old --db {db}")), ["loaded", "forgotten"]), [0, 1]);
    }
}

fn notes() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in [("a", SECRET), ("b", "One"), ("c", "Two")] {
        sandbox.write(&format!("notes/{name}.md"), text);
    }
    fs::create_dir(sandbox.path("a")).unwrap();
    sandbox.ok(IMPORT);
    sandbox
}

const IMPORT: &str = "import --from markdown --db notes --target a/brain.db";

#[test]
fn an_import_leaves_a_forgotten_memory_out_even_after_an_edit() {
    let sandbox = notes();
    sandbox.ok("forget --db a/brain.db --identifier a");
    assert_eq!(counts(&sandbox.ok(IMPORT), ["imported", "forgotten"]), [0, 1]);
    sandbox.write("notes/a.md", format!("{SECRET}, edited"));
    assert_eq!(counts(&sandbox.ok(IMPORT), ["imported", "forgotten"]), [0, 1]);
    assert_eq!(holders(&sandbox, "a"), [""; 0]);
    assert_eq!(counts(&sandbox.ok(&format!("{IMPORT} --revive")), ["imported", "forgotten"]), [1, 0]);
}

#[test]
fn a_pruned_row_comes_back_from_its_source_but_not_from_a_swap_file_and_can_be_erased() {
    let sandbox = notes();
    sandbox.ok("snapshot --db a/brain.db");
    let prune = || {
        fs::remove_file(sandbox.path("notes/a.md")).unwrap();
        assert_eq!(sandbox.ok(&format!("{IMPORT} --prune"))["pruned"], 1);
    };
    prune();
    assert_eq!(counts(&sandbox.ok("hydrate --db a/brain.db"), ["loaded", "forgotten"]), [0, 1]);
    sandbox.write("notes/a.md", SECRET);
    assert_eq!(sandbox.ok(IMPORT)["imported"], 1);
    prune();
    assert_eq!(sandbox.ok("forget --db a/brain.db --identifier a")["forgotten"], 1);
    assert_eq!(holders(&sandbox, "a"), [""; 0]);
    sandbox.write("notes/a.md", SECRET);
    assert_eq!(counts(&sandbox.ok(IMPORT), ["imported", "forgotten"]), [0, 1]);
}

/// `source.db`, its snapshot `base`, and the replica `r/brain.db`.
fn replicated() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("file.md", SECRET);
    sandbox.store("source.db", &facts(4));
    sandbox.ok("add --db source.db --identifier file --file-uri file.md");
    sandbox.ok("snapshot --db source.db --file base --attach");
    fs::create_dir(sandbox.path("r")).unwrap();
    sandbox.ok("hydrate --file base --db r/brain.db");
    sandbox
}

fn sync(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.ok("delta produce --base base --db source.db --out delta");
    sandbox.ok(&format!("delta apply --delta delta --db r/brain.db {flags}"))
}

#[test]
fn what_the_source_forgot_stays_out_of_the_replica_until_the_source_revives_it() {
    let sandbox = replicated();
    sandbox.ok("snapshot --db r/brain.db");
    sandbox.ok("forget --db source.db id-000001");
    assert_eq!(sync(&sandbox, "")["deleted"], 1);
    for source in ["swap.jsonl", "base"] {
        let report = sandbox.ok(&format!("hydrate --file {source} --db r/brain.db"));
        assert_eq!(counts(&report, ["loaded", "forgotten"]), [0, 1]);
    }
    sandbox.ok("hydrate --file base --db source.db --revive");
    assert_eq!(sync(&sandbox, "")["undone"], 1);
    assert_eq!(sandbox.rows("r/brain.db"), sandbox.rows("source.db"));
}

#[test]
fn a_replica_erases_the_text_and_the_attachment_of_rows_that_deltas_removed() {
    let sandbox = replicated();
    sandbox.ok(&format!("add --db source.db --identifier passing --fact {SECRET}"));
    sync(&sandbox, "");
    for identifier in ["passing", "file"] {
        sandbox.ok(&format!("forget --db source.db --identifier {identifier}"));
        sync(&sandbox, "");
        assert_eq!(sandbox.ok(&format!("forget --db r/brain.db --identifier {identifier}"))["forgotten"], 1);
    }
    assert_eq!(holders(&sandbox, "r"), [""; 0]);
    assert_eq!(sandbox.ok("hydrate --file base --db r/brain.db")["forgotten"], 1);
}

#[test]
fn a_delta_brings_back_what_the_replica_forgot_only_with_revive() {
    let sandbox = replicated();
    sync(&sandbox, "");
    sandbox.ok("forget --db r/brain.db id-000001");
    sandbox.sql("source.db", "UPDATE memories SET importance = 0.9 WHERE id IN ('id-000001', 'id-000002')");
    for flags in ["", "--on-conflict replace"] {
        let report = sync(&sandbox, flags);
        assert_eq!((&report["forgotten"], &report["in_step"]), (&json!(1), &json!(false)));
    }
    assert_eq!(sandbox.column("r/brain.db", "SELECT id FROM memories WHERE importance = 0.9"), ["id-000002"]);
    assert_eq!(counts(&sync(&sandbox, "--revive"), ["applied", "forgotten"]), [1, 0]);
    assert_eq!(sandbox.rows("r/brain.db"), sandbox.rows("source.db"));
}

#[test]
fn a_typed_record_stays_forgotten_if_its_file_outlives_the_run_or_comes_back() {
    for is_cut_short in [true, false] {
        let sandbox = Sandbox::new();
        sandbox.ok("init --consent yes");
        let id = sandbox.ok(&format!("record add note Code --text {SECRET}"))["id"].as_str().unwrap().to_owned();
        let (file, db) = (format!(".hotmem/records/{id}-code.md"), ".hotmem/local/hotmem.sqlite");
        let text = sandbox.read(&file);
        sandbox.ok(&format!("forget {id}"));
        sandbox.write(&file, text);
        if is_cut_short {
            sandbox.sql(db, "CREATE TABLE forget_pending (attachment TEXT)");
        }
        assert_eq!([sandbox.ok("record list"), sandbox.ok(&format!("search {SECRET}"))], [json!([]), json!([])]);
        let which = if is_cut_short { format!("--identifier typed/note/{id}") } else { id };
        sandbox.ok(&format!("forget {which}"));
        assert_eq!(holders(&sandbox, ""), [""; 0]);
    }
}

#[test]
fn adding_a_known_fact_sets_its_expiry_anew_and_takes_it_out_of_the_archive() {
    let sandbox = Sandbox::new();
    let archived = with(fact("known", "note", "walrus"), json!({"promotion_state": "ARCHIVED", "ttl_seconds": 1}));
    sandbox.store("brain.db", &[archived]);
    let left = "SELECT ttl_seconds - (unixepoch(updated_at) - unixepoch(created_at)) FROM memories";
    for (flag, wanted) in [("--ttl-seconds 600", Some(600)), ("--ttl-seconds 60", Some(60)), ("", None)] {
        let report = sandbox.ok(&format!("add --db brain.db --source swap --identifier note --fact walrus {flag}"));
        assert_eq!([&report["memory_id"], &report["warnings"]], [&json!("known"), &json!([])]);
        assert_eq!(sandbox.column("brain.db", left)[0].parse().ok(), wanted);
        assert_eq!(sandbox.ok("search walrus --db brain.db")[0]["memory_id"], "known");
    }
}

#[test]
fn an_ordinary_delete_keeps_a_row_out_of_a_swap_file_only_also_after_a_restore() {
    let sandbox = replicated();
    sandbox.ok("snapshot --db r/brain.db");
    sandbox.sql("source.db", "DELETE FROM memories WHERE id = 'id-000001'");
    sync(&sandbox, "");
    sandbox.ok("snapshot --db r/brain.db --file backup --package");
    sandbox.ok("hydrate --file backup --db restored.db");
    for db in ["r/brain.db", "restored.db"] {
        assert_eq!(counts(&sandbox.ok(&format!("hydrate --db {db}")), ["loaded", "forgotten"]), [0, 1]);
        assert_eq!(counts(&sandbox.ok(&format!("hydrate --file base --db {db}")), ["loaded", "forgotten"]), [1, 0]);
    }
}

#[test]
fn forgetting_most_of_a_store_does_not_stop_its_deltas() {
    let sandbox = replicated();
    sandbox.ok("forget --db source.db id-000000 id-000001 id-000002 id-000003");
    assert_eq!(sync(&sandbox, "")["deleted"], 4);
}

#[test]
fn what_was_pruned_before_there_were_tombstones_is_erased_by_the_next_forget() {
    let sandbox = notes();
    sandbox.sql("a/brain.db", "DELETE FROM memories WHERE identifier = 'a'; DROP TABLE tombstones");
    assert_ne!(holders(&sandbox, "a"), [""; 0]);
    sandbox.ok("forget --db a/brain.db --identifier a");
    assert_eq!(holders(&sandbox, "a"), [""; 0]);
    sandbox.refuses("forget --db a/brain.db --identifier a", "unknown_memory");
}

#[test]
fn a_store_that_has_not_forgotten_a_memory_does_not_replace_the_backup_of_one_that_has() {
    let sandbox = forgetful();
    sandbox.ok("hydrate --file old --db restored.db");
    for output in ["nightly", "nightly.tar.gz"] {
        sandbox.ok(&format!("snapshot --db a/brain.db --file {output}"));
        sandbox.refuses(&format!("snapshot --db restored.db --file {output}"), "worse_backup");
    }
    sandbox.ok("hydrate --file nightly --db successor.db");
    sandbox.ok("snapshot --db successor.db --file nightly.tar.gz");
    sandbox.ok("hydrate --file old --db a/brain.db --revive");
    sandbox.ok("snapshot --db a/brain.db --file nightly");
}

#[test]
fn a_salvage_that_may_have_lost_tombstones_says_so() {
    let sandbox = forgetful();
    sandbox.store("a/brain.db", &facts(50));
    sandbox.ok("snapshot --db a/brain.db --file whole.tar");
    let bytes = fs::read(sandbox.path("whole.tar")).unwrap();
    sandbox.write("cut.tar", &bytes[..bytes.len() / 2]);
    assert!(
        sandbox.ok("hydrate --file cut.tar --db rescued.db --salvage")["warnings"].to_string().contains("tombstones")
    );
}

#[test]
fn an_earlier_export_does_not_bring_a_forgotten_memory_back() {
    for system in ["mem0", "okf", "mcp-memory", "markdown"] {
        let sandbox = forgetful();
        sandbox.ok("hydrate --file old --db earlier.db");
        sandbox.ok(&format!("export --to {system} --db earlier.db --out export"));
        let report = sandbox.ok(&format!("import --from {system} --db export --target a/brain.db"));
        assert_eq!((&report["forgotten"], holders(&sandbox, "a")), (&json!(1), vec![]), "{system}");
    }
}

#[test]
fn a_memory_that_once_had_the_forgotten_text_gets_no_tombstone() {
    let sandbox = Sandbox::new();
    let add = "add --db brain.db --identifier plan --fact Basic";
    sandbox.ok(add);
    let edited = ids(&sandbox, "brain.db").remove(0);
    sandbox.write_lines("edit.jsonl", &[fact(&edited, "plan", "Gold")]);
    sandbox.ok("hydrate --file edit.jsonl --db brain.db --on-conflict replace");
    sandbox.ok(add);
    let added = ids(&sandbox, "brain.db").into_iter().find(|id| *id != edited).unwrap();
    sandbox.ok(&format!("forget --db brain.db {added}"));
    sandbox.ok("snapshot --db brain.db --file backup --package");
    sandbox.sql("brain.db", "DELETE FROM memories");
    assert_eq!(counts(&sandbox.ok("hydrate --file backup --db brain.db"), ["loaded", "forgotten"]), [1, 0]);
}

#[test]
fn reviving_an_id_leaves_what_another_namespace_forgot_under_it() {
    let sandbox = forgetful();
    sandbox.write_lines("other.jsonl", &[with(fact("secret", "note", "Other"), json!({"namespace": "globex"}))]);
    sandbox.ok("hydrate --file other.jsonl --db a/brain.db --revive");
    let report = sandbox.ok("hydrate --file old --db a/brain.db --on-conflict both");
    assert_eq!((counts(&report, ["loaded", "forgotten"]), holders(&sandbox, "a")), ([0, 1], vec![]));
}

#[test]
fn forget_fails_if_a_trigger_keeps_the_row() {
    let sandbox = forgetful();
    sandbox.sql("a/brain.db", "CREATE TRIGGER soft BEFORE DELETE ON memories BEGIN SELECT RAISE(IGNORE); END");
    let run = sandbox.run("forget --db a/brain.db kept");
    assert!(run.code != Some(0) && run.stderr.contains("a trigger keeps a row"), "{}", run.stderr);
    assert_eq!(ids(&sandbox, "a/brain.db"), ["kept"]);
}
