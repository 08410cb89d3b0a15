//! Signatures, encryption, and members who come and go.

use std::fs;

use serde_json::Value;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use super::{files_in, settle, sync, texts};
use crate::repository::holds;
use crate::support::Sandbox;

fn name_members(sandbox: &Sandbox, names: &[&str]) {
    let line = |name: &&str| format!("{name}@example.com {}\n", sandbox.read(&format!("{name}.pub")).trim());
    sandbox.write("team", String::from_iter(names.iter().map(line)));
}

fn join(name: &str) -> String {
    format!("sync --db {name}.db --repo repo --signers team --sign-key {name}")
}

fn team() -> Sandbox {
    let sandbox = Sandbox::new();
    for (seed, name) in (1..).zip(["alice", "bob", "carol"]) {
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&[seed; 32]));
        sandbox.write(name, key.to_openssh(LineEnding::LF).unwrap());
        sandbox.write(&format!("{name}.pub"), key.public_key().to_openssh().unwrap());
    }
    name_members(&sandbox, &["alice", "bob"]);
    for name in ["alice", "bob"] {
        sandbox.ok(&format!("add --db {name}.db --identifier x --fact from-{name}"));
        sandbox.ok(&join(name));
    }
    settle(&sandbox, &["alice", "bob"]);
    sandbox
}

/// The reasons of a sync that did all else.
fn refused(sandbox: &Sandbox, command: &str) -> Vec<Value> {
    let run = sandbox.run(&format!("--json {command}"));
    assert_eq!(run.code, Some(1), "{run:?}");
    run.json()["refused"].as_array().unwrap().iter().map(|finding| finding["reason"].clone()).collect()
}

#[test]
fn changes_are_encrypted_to_the_signers_and_the_log_names_them() {
    let sandbox = team();
    assert!(files_in(&sandbox, "repo").iter().all(|name| name.ends_with(".age")) && !holds(&sandbox, "repo", "from-"));
    let log = sandbox.ok("sync log --db alice.db");
    assert_eq!([&log[0]["signer"], &log[1]["signer"]], ["bob@example.com", "alice@example.com"]);

    sandbox.ok("add --db new.db --identifier x --fact in-the-clear");
    sandbox.refuses("sync --db new.db --repo repo", "team_required");
    sandbox.refuses("sync --db new.db --repo repo --allow-unencrypted", "team_required");
    sandbox.refuses("sync --db new.db --repo repo --signers team --identity bob", "signature_required");
}

#[test]
fn a_change_from_anyone_else_is_refused_and_named() {
    let sandbox = team();
    for (name, flags) in [("carol", "--sign-key carol --name alice@example.com"), ("nobody", "")] {
        sandbox.ok(&format!("add --db {name}.db --identifier x --fact forged"));
        refused(&sandbox, &format!("sync --db {name}.db --repo repo --encrypt-to alice.pub {flags}"));
    }
    let mut reasons = refused(&sandbox, "sync --db alice.db");
    reasons.sort_by_key(Value::to_string);
    assert_eq!(reasons, ["missing_signature", "unknown_signer"]);
    assert!(sandbox.run("sync --db alice.db").stderr.contains("SHA256:"));
    assert_eq!(texts(&sandbox, "alice"), ["from-alice", "from-bob"]);
}

#[test]
fn a_new_member_gets_everything_and_a_removed_one_nothing_new() {
    let sandbox = team();
    let folder = format!("repo/{}", sync(&sandbox, "bob")["store"].as_str().unwrap());
    sandbox.write("old-team", sandbox.read("team"));
    name_members(&sandbox, &["alice", "carol"]);
    sandbox.ok("add --db alice.db --identifier x --fact since");
    sync(&sandbox, "alice");
    assert_eq!(refused(&sandbox, "sync --db bob.db --signers old-team").len(), 1);
    assert_eq!(texts(&sandbox, "bob").len(), 2);

    fs::remove_dir_all(sandbox.path(&folder)).unwrap();
    sandbox.ok(&join("carol"));
    settle(&sandbox, &["alice", "carol"]);
    assert_eq!(texts(&sandbox, "carol").len(), 3);
}

#[test]
fn an_edit_that_is_logged_under_another_member_names_its_sender() {
    let sandbox = team();
    let id = sandbox.column("bob.db", "SELECT id FROM memories WHERE fact_text = 'from-bob'").remove(0);
    sandbox.ok(&format!("edit {id} --db bob.db --fact changed"));
    sandbox.ok("sync --db bob.db --repo aside --resend");
    let theirs = "SELECT id FROM shared_changes WHERE signer = 'alice@example.com'";
    sandbox.sql("bob.db", &format!("UPDATE shared_log SET change = ({theirs}) WHERE action = 'edited'"));
    sandbox.ok("sync --db bob.db --repo repo");
    sync(&sandbox, "alice");
    let log = sandbox.ok(&format!("sync log --db alice.db --id {id}"));
    let signer_of =
        |action| log.as_array().unwrap().iter().find(|it| it["action"] == action).unwrap()["signer"].clone();
    assert_eq!([signer_of("edited"), signer_of("relayed")], [Value::Null, "bob@example.com".into()]);
}
