//! Secrets and personal data: what `inspect` says of them, and `snapshot --redact`.

use serde_json::{Value, json};

use super::{holds, warnings};
use crate::support::{Sandbox, fact, with};

const PASSWORD: &str = "tr0ub4dor-3";
const CARD: &str = "4242424242424242";

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

fn planted() -> Sandbox {
    let sandbox = Sandbox::new();
    let nested = json!({"env": [{"name": "DB_PASSWORD", "value": PASSWORD}], "note": format!("first\n{}", token())});
    let records = [
        fact("clean", "refunds", "Refunds take five days."),
        fact("key", "deploy", &format!("Deploy with {}.", token())),
        fact("mail", "billing", "Invoices go to billing@example.com, or call +44 20 7946 0958."),
        with(fact("meta", "staging", "Settings"), json!({"metadata": nested, "tags": [token()]})),
        with(fact("number", "pay", "On file"), json!({"metadata": {"card": 4242424242424242_u64, "big": 1e300}})),
        fact("one", "login", &format!("password={PASSWORD}")),
        fact("two", "login", "password=c0rrect-h0rse"),
        with(fact("summary", "odd", "A note"), json!({"fact_summary": format!("Card {CARD}")})),
    ];
    sandbox.store("brain.db", &records);
    sandbox
}

#[test]
fn inspect_counts_and_lists_them_without_a_value() {
    let sandbox = planted();
    let found = sandbox.ok("inspect brain.db --list-sensitive")["sensitive"].take();
    assert_eq!([&found["secrets"], &found["personal_data"], &found["kinds"]["github_token"]], [6, 3, 2]);
    let mail = found["records"].as_array().unwrap().iter().find(|record| record["id"] == "mail").unwrap();
    assert_eq!([&mail["kinds"], &mail["fields"]], [&json!(["email", "phone"]), &json!(["fact_text"])]);
    let printed = sandbox.run("inspect brain.db --list-sensitive").stdout + &found.to_string();
    assert!(printed.contains("6 with secrets"), "{printed}");
    assert!([&token(), PASSWORD, CARD, "example.com"].iter().all(|value| !printed.contains(value)), "{printed}");
    assert_eq!(sandbox.ok("inspect brain.db")["sensitive"]["records"], Value::Null);
}

#[test]
fn a_redacted_package_is_valid_and_has_every_memory_and_no_trace_of_a_secret() {
    let sandbox = planted();
    sandbox.ok("add --db brain.db --identifier gone --fact forgotten");
    sandbox.ok("forget --db brain.db --identifier gone");
    let old = sandbox.column("brain.db", "SELECT content_hash FROM memories WHERE id IN ('key', 'one')");
    for output in ["package --package", "v2"] {
        let name = output.split(' ').next().unwrap();
        assert_eq!(sandbox.ok(&format!("snapshot --db brain.db --redact --file {output}"))["redacted"], 6);
        let payload = sandbox.read(&format!("{name}/memories.jsonl"));
        assert!([&token(), PASSWORD, CARD, &old[0], &old[1]].iter().all(|value| !holds(payload.as_bytes(), value)));
        assert!(payload.contains("billing@example.com") && !sandbox.path(&format!("{name}/tombstones.jsonl")).exists());
        sandbox.ok(&format!("verify --strict {name}"));
        let report = sandbox.ok(&format!("inspect {name}"));
        assert_eq!([&report["redacted"], &report["sensitive"]["secrets"]], [&json!(true), &json!(0)]);
        let report = sandbox.ok(&format!("hydrate --file {name} --db {name}.db"));
        assert_eq!((warnings(&report), &report["loaded"]), (vec!["redacted"], &json!(8)));
        let vectors = |db: &str| sandbox.column(db, "SELECT hex(embedding) FROM memories WHERE id IN ('clean', 'key')");
        let (before, after) = (vectors("brain.db"), vectors(&format!("{name}.db")));
        assert!(before[0] == after[0] && before[1] != after[1]);
    }
}

#[test]
fn a_redacted_snapshot_and_a_backup_never_replace_each_other() {
    let sandbox = planted();
    let key = age::pq::Identity::generate().to_public();
    for ending in [String::new(), ".tar.gz".into(), format!(".tar.age --encrypt-to {key}")] {
        let snapshot = |name: &str| format!("snapshot --db brain.db --package --overwrite --file {name}{ending}");
        sandbox.ok(&snapshot("backup"));
        (0..2).for_each(|_| drop(sandbox.ok(&(snapshot("shared") + " --redact"))));
        sandbox.refuses(&(snapshot("backup") + " --redact"), "output_occupied");
        sandbox.refuses(&snapshot("shared"), "output_occupied");
    }
    sandbox.refuses("hydrate --file shared --db brain.db --on-conflict replace", "redacted");
    sandbox.ok("hydrate --file shared --db copy.db");
    sandbox.refuses("snapshot --db copy.db --file backup --package", "worse_backup");
    for flags in ["--file swap.jsonl", "--file v2 --attach"] {
        assert_eq!(sandbox.run(&format!("snapshot --db brain.db --redact {flags}")).code, Some(2));
    }
}

#[test]
fn the_hashes_of_an_import_are_no_secrets_and_a_secret_id_is_never_printed() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/plain.md", "Refunds take five days.");
    sandbox.write("notes/login.md", format!("password={PASSWORD}"));
    sandbox.ok("import --from markdown --db notes --target brain.db");
    assert_eq!(sandbox.ok("snapshot --db brain.db --file shared --package --redact")["redacted"], 1);
    assert_eq!(sandbox.read("shared/memories.jsonl").matches(r#""import":"#).count(), 1);

    sandbox.store("odd.db", &[fact(&token(), "odd", "An id")]);
    for command in ["inspect odd.db --list-sensitive", "snapshot --db odd.db --file odd --redact"] {
        let run = sandbox.run(command);
        assert!(!format!("{run:?}").contains(&token()) && !sandbox.path("odd").exists(), "{run:?}");
    }
}

#[test]
fn an_identifier_or_an_outer_key_gives_a_secret_away() {
    let sandbox = Sandbox::new();
    let under = |id, metadata| with(fact(id, id, "Settings"), json!({"metadata": metadata}));
    let records = [
        fact("a", "wifi/password", PASSWORD),
        under("b", json!({"passwords": [PASSWORD]})),
        under("c", json!({"password": {"old": PASSWORD}})),
        fact("d", "policy/password", "It has to be changed each year."),
        under("e", json!({"keys": ["ctrl", "alt"], "sessions": [{"day": "monday"}]})),
    ];
    sandbox.store("brain.db", &records);
    assert_eq!(sandbox.ok("inspect brain.db")["sensitive"]["secrets"], 3);
    assert_eq!(sandbox.ok("snapshot --db brain.db --file shared --package --redact")["redacted"], 3);
    assert!(!sandbox.read("shared/memories.jsonl").contains(PASSWORD));
    assert_eq!(sandbox.ok("inspect shared")["sensitive"]["secrets"], 0);
}
