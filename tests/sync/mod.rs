//! Deltas and `diff`.

mod bases;
mod chains;
mod conflicts;
mod containers;
mod diff;
mod properties;
mod verification;

use crate::support::{Sandbox, facts, sha256};
use serde_json::Value;

const PRODUCE: &str = "delta produce --base base --db source.db --out delta";
const APPLY: &str = "delta apply --delta delta --db replica.db";

/// `source.db` with these records, its package `base`, and `replica.db` restored from that.
fn pair_of(records: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.store("source.db", records);
    sandbox.ok("snapshot --db source.db --file base --package");
    sandbox.ok("hydrate --file base --db replica.db");
    sandbox
}

fn pair() -> Sandbox {
    pair_of(&facts(10))
}

/// The id of one of [`facts`].
fn id(number: usize) -> String {
    format!("id-{number:06}")
}

/// What the tests do to stores and deltas.
trait Syncing {
    fn set(&self, db: &str, number: usize, columns: &str);
    /// Changes the text and its hash.
    fn reword(&self, db: &str, number: usize, text: &str);
    fn delete(&self, db: &str, number: usize);
    /// Produces and applies, and returns the report of that.
    fn sync(&self) -> Value;
    fn assert_in_step(&self);
    fn operations(&self) -> Vec<Value>;
    /// Changes the operations of `delta`, as a faulty producer would.
    fn forge(&self, change: impl FnOnce(&mut Vec<Value>));
    /// Leaves in the manifest of `delta` what HotMem 0.2.6 writes.
    fn strip_additions(&self);
}

impl Syncing for Sandbox {
    fn set(&self, db: &str, number: usize, columns: &str) {
        self.sql(db, &format!("UPDATE memories SET {columns} WHERE id = '{}'", id(number)));
    }

    fn reword(&self, db: &str, number: usize, text: &str) {
        let hash = sha256(format!("topic/{}:{text}", number % 7));
        self.set(db, number, &format!("fact_text = '{text}', content_hash = '{hash}'"));
    }

    fn delete(&self, db: &str, number: usize) {
        self.sql(db, &format!("DELETE FROM memories WHERE id = '{}'", id(number)));
    }

    #[track_caller]
    fn sync(&self) -> Value {
        self.ok(PRODUCE);
        self.ok(APPLY)
    }

    #[track_caller]
    fn assert_in_step(&self) {
        assert_eq!(self.rows("replica.db"), self.rows("source.db"));
        self.assert_sound("replica.db");
    }

    fn operations(&self) -> Vec<Value> {
        self.read("delta/operations.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn forge(&self, change: impl FnOnce(&mut Vec<Value>)) {
        let mut operations = self.operations();
        change(&mut operations);
        self.write_lines("delta/operations.jsonl", &operations);
        self.reseal("delta");
    }

    fn strip_additions(&self) {
        self.edit_manifest("delta", |manifest| {
            manifest.as_object_mut().unwrap().remove("unchanged");
            manifest["base"].as_object_mut().unwrap().remove("id");
            manifest["base"]["state_fingerprint"] = Value::Null;
        });
    }
}

/// These counts of a report.
#[track_caller]
fn counts<const N: usize>(report: &Value, keys: [&str; N]) -> [u64; N] {
    keys.map(|key| report[key].as_u64().unwrap_or_else(|| panic!("no {key} in {report}")))
}
