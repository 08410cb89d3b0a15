//! Backups with a history, in a folder. `tests/interop/test_repository.py` has those in a bucket.

mod checking;
mod creating;
mod model;
mod pruning;
mod restoring;

use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, facts, gunzip, with};

const CREATE: &str = "backup create --db brain.db --repo repo";

/// `brain.db` with facts in the namespaces `ann` and `bob`.
fn brain(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let owned = |(n, fact)| with(fact, json!({"namespace": if n % 2 == 0 { "ann" } else { "bob" }}));
    sandbox.store("brain.db", &Vec::from_iter(facts(count).into_iter().enumerate().map(owned)));
    sandbox
}

/// Adds a fact about a day of January 2027, and backs up in its night.
fn night(sandbox: &Sandbox, day: u32, flags: &str) -> Value {
    sandbox.ok(&format!("add --db brain.db --identifier day --fact news-of-day-{day}"));
    sandbox.ok(&format!("{CREATE} --time 2027-01-{day:02}T02:00Z {flags}"))
}

fn text<'a>(report: &'a Value, key: &str) -> &'a str {
    report[key].as_str().unwrap()
}

fn file_of(backup: &Value) -> String {
    format!("repo/{}", text(backup, "file"))
}

/// Those of the repository's only store.
pub fn backups(sandbox: &Sandbox, repo: &str) -> Vec<Value> {
    let mut report = sandbox.ok(&format!("backup list --repo {repo}"));
    assert_eq!(report["stores"].as_array().unwrap().len(), 1, "{report}");
    serde_json::from_value(report["stores"][0]["backups"].take()).unwrap()
}

fn lose_state(sandbox: &Sandbox) {
    fs::remove_dir_all(sandbox.path("../home/.local")).unwrap();
}

fn damage(sandbox: &Sandbox, backup: &Value) {
    let mut bytes = fs::read(sandbox.path(&file_of(backup))).unwrap();
    bytes[600] ^= 1;
    sandbox.write(&file_of(backup), bytes);
}

/// Whether any byte of an unencrypted repository has the text, packed or not.
pub fn holds(sandbox: &Sandbox, repo: &str, text: &str) -> bool {
    let has = |bytes: &[u8]| memchr::memmem::find(bytes, text.as_bytes()).is_some();
    let files = walkdir::WalkDir::new(sandbox.path(repo))
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.path().is_file());
    files.map(|entry| fs::read(entry.path()).unwrap()).any(|bytes| {
        let mut archive = tar::Archive::new(bytes.as_slice());
        let mut members = archive.entries().unwrap().map_while(Result::ok).map(|mut member| {
            let mut content = Vec::new();
            std::io::copy(&mut member, &mut content).unwrap();
            content
        });
        has(&bytes) || members.any(|content| gunzip(&content).is_ok_and(|text| has(&text)))
    })
}
