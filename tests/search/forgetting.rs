//! `forget`.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::found;
use crate::support::{Sandbox, fact, facts, with};

/// Their stems begin unlike any other term, so the index holds them whole.
const SECRETS: [&str; 3] = ["qzxwvk", "jjyhgd", "wvvkpm"];

/// The files that have any of the secrets in their bytes.
fn holders(sandbox: &Sandbox) -> Vec<String> {
    let holds = |bytes: Vec<u8>| SECRETS.iter().any(|secret| memchr::memmem::find(&bytes, secret.as_bytes()).is_some());
    let files = sandbox.files().into_keys().filter(|path| fs::read(sandbox.path("..").join(path)).is_ok_and(holds));
    files.map(|path| path.to_string_lossy().replace("work/", "")).collect()
}

/// The secrets are in a row, in an earlier version of it, in the log and in an open WAL.
fn store_with_secrets() -> (Sandbox, Connection) {
    let sandbox = Sandbox::new();
    let text = format!("The code was jjyhgd. {}", "It overflows its page. ".repeat(2000));
    let secret =
        with(fact("secret", "vault/code", &text), json!({"namespace": "private", "metadata": {"pin": "wvvkpm"}}));
    sandbox.store("brain.db", &[facts(300), vec![secret]].concat());
    let server = Connection::open(sandbox.path("brain.db")).unwrap();
    let log = |id| {
        format!(
            "INSERT INTO events (event_id, memory_id, namespace, event_type, occurred_at, payload_json)
             SELECT 'e-{id}', '{id}', namespace, 'memory.created', created_at,
                 json_object('fact_text', fact_text, 'content_hash', content_hash) FROM memories WHERE id = 'secret';"
        )
    };
    let edit = "UPDATE memories SET fact_text = 'The code is qzxwvk' WHERE id = 'secret';";
    server.execute_batch(&[&log("replaced"), edit, &log("secret")].map(str::to_owned).concat()).unwrap();
    assert_eq!(holders(&sandbox), ["brain.db", "brain.db-wal"]);
    (sandbox, server)
}

#[test]
fn forgotten_text_is_in_no_byte_of_the_store_its_events_its_index_or_its_wal() {
    for which in ["secret", "--id secret", "--identifier vault/code", "--namespace private"] {
        let (sandbox, _server) = store_with_secrets();
        let others = Vec::from_iter(sandbox.rows("brain.db").into_iter().take(300));
        let report = sandbox.ok(&format!("forget --db brain.db {which}"));
        assert_eq!(
            [&report["forgotten"], &report["events_erased"], &report["copies"]],
            [&json!(1), &json!(2), &json!([])]
        );
        assert_eq!(holders(&sandbox), [""; 0], "{which}");
        assert_eq!(sandbox.rows("brain.db"), others);
        sandbox.assert_sound("brain.db");
        assert_eq!(found(&sandbox, "number 17", "--top-k 1"), "id-000017");
        assert_eq!(
            sandbox.column("brain.db", "SELECT event_type FROM events ORDER BY seq DESC LIMIT 1"),
            ["memory.forgotten"]
        );
        assert!(Connection::open(sandbox.path("brain.db")).unwrap().execute("UPDATE events SET seq = 9", []).is_err());
        sandbox.refuses(&format!("forget --db brain.db {which}"), "unknown_memory");
    }
}

#[test]
fn a_dry_run_and_a_mistake_change_nothing() {
    let (sandbox, _server) = store_with_secrets();
    let before = sandbox.files();
    let trial = sandbox.ok("forget --db brain.db --identifier topic/1 --dry-run");
    assert_eq!((&trial["forgotten"], sandbox.files()), (&json!(43), before));
    for which in ["secret typo", "secret --namespace other", "--identifier vault", "--namespace %"] {
        sandbox.refuses(&format!("forget --db brain.db {which}"), "unknown_memory");
    }
    sandbox.refuses("forget --db typo.db secret", "not_found");
    assert_eq!(sandbox.run("forget --db brain.db").code, Some(2));
    assert_eq!(sandbox.ok("forget --db brain.db --identifier topic/1"), with(trial, json!({"dry_run": false})));
}

#[test]
fn a_run_that_was_cut_short_is_finished_by_the_next() {
    let (sandbox, server) = store_with_secrets();
    server.execute_batch("BEGIN; SELECT count(*) FROM memories").unwrap();
    let mut run = sandbox.command("forget --db brain.db secret").spawn().unwrap();
    while sandbox.column("brain.db", "SELECT count(*) FROM memories") != ["300"] {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    server.execute_batch("COMMIT").unwrap();
    assert!(!holders(&sandbox).is_empty());
    sandbox.ok("forget --db brain.db secret");
    assert_eq!(holders(&sandbox), [""; 0]);
}

#[test]
fn the_report_names_the_copies_that_remain() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(3));
    sandbox.ok("snapshot --db brain.db --file earlier --package");
    sandbox.store(
        "brain.db",
        &[fact("secret", "a", "The code is qzxwvk"), fact("quote", "b", "He said: The code is qzxwvk!")],
    );
    sandbox.ok("snapshot --db brain.db --file later --gz");
    sandbox.ok("snapshot --db brain.db --file swap.jsonl");
    sandbox.write("brain.db.bak", "");
    let report = sandbox.ok("forget --db brain.db secret");
    let name = |copy: &Value| {
        format!("{} {} {}", copy["kind"], copy["path"].as_str().unwrap().rsplit('/').next().unwrap(), copy["ids"])
            .replace('"', "")
    };
    assert_eq!(
        Vec::from_iter(report["copies"].as_array().unwrap().iter().map(name)),
        [
            "other_memory brain.db [quote]",
            "unchecked brain.db.bak []",
            "backup later [quote,secret]",
            "backup swap.jsonl [quote,secret]"
        ]
    );
}

#[test]
fn a_restored_attachment_goes_with_the_last_memory_that_has_it() {
    let sandbox = Sandbox::new();
    sandbox.write("from/code.txt", "qzxwvk");
    for name in ["one", "two"] {
        sandbox.ok(&format!("add --db from/brain.db --identifier {name} --file-uri code.txt"));
    }
    sandbox.ok("snapshot --db from/brain.db --file from/backup --attach");
    sandbox.ok("hydrate --file from/backup --db brain.db");
    fs::remove_dir_all(sandbox.path("from")).unwrap();
    let report = sandbox.ok("forget --db brain.db --identifier one");
    assert_eq!((&report["copies"][0]["path"], holders(&sandbox).len()), (&json!("code.txt"), 1));
    assert_eq!(sandbox.ok("forget --db brain.db --identifier two")["attachments_deleted"], 1);
    assert_eq!(holders(&sandbox), [""; 0]);
}

#[test]
fn a_receiver_forgets_what_it_kept_of_a_row_that_a_delta_deleted() {
    let sandbox = Sandbox::new();
    sandbox.store("from/brain.db", &[facts(3), vec![fact("secret", "vault", "qzxwvk")]].concat());
    sandbox.ok("snapshot --db from/brain.db --file from/base --package");
    sandbox.ok("hydrate --file from/base --db brain.db");
    sandbox.ok("forget --db from/brain.db secret");
    sandbox.ok("delta produce --base from/base --db from/brain.db --out from/delta");
    sandbox.ok("delta apply --delta from/delta --db brain.db");
    fs::remove_dir_all(sandbox.path("from")).unwrap();
    sandbox.ok("forget --db brain.db --identifier vault");
    assert_eq!(holders(&sandbox), [""; 0]);
}

#[test]
fn a_typed_record_goes_with_its_file_and_its_summary_in_the_users_index() {
    let sandbox = Sandbox::new();
    sandbox.ok("init --consent yes");
    let [secret, kept] = ["qzxwvk", "Tabs"]
        .map(|chosen| sandbox.ok(&format!("record add decision --chosen {chosen} --rationale why"))["id"].take());
    assert_eq!(sandbox.ok("ask --all-projects qzxwvk")[0]["id"], secret);
    sandbox.ok(&format!("forget {}", secret.as_str().unwrap()));
    assert_eq!(holders(&sandbox), [""; 0]);
    assert_eq!((&sandbox.ok("record list")[0]["id"], sandbox.ok("search qzxwvk")), (&kept, json!([])));
    assert_eq!(sandbox.ok("ask --all-projects tabs")[0]["id"], kept);
}

#[test]
fn an_empty_namespace_alone_forgets_nothing() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[fact("plain", "note", "No namespace")]);
    assert_eq!(sandbox.run("forget --db brain.db --namespace=").code, Some(2));
    assert_eq!(sandbox.ok("forget --db brain.db --namespace= --identifier note")["forgotten"], 1);
}

#[test]
fn backups_one_folder_down_and_other_databases_are_named() {
    let sandbox = Sandbox::new();
    sandbox.store("mount/brain.db", &[fact("secret", "vault", "qzxwvk"), fact("kept", "note", "Kept")]);
    sandbox.ok("snapshot --db mount/brain.db --file mount/backups/monday --package");
    sandbox.ok("hydrate --file mount/backups/monday --db mount/spare.sqlite");
    let report = sandbox.ok("forget --db mount/brain.db secret");
    let kind_of = |end: &str| {
        let copies = report["copies"].as_array().unwrap();
        copies.iter().find(|copy| copy["path"].as_str().unwrap().ends_with(end)).map(|copy| copy["kind"].clone())
    };
    assert_eq!([kind_of("monday"), kind_of("spare.sqlite")], [Some(json!("backup")), Some(json!("unchecked"))]);
}
