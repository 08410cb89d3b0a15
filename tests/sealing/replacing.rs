//! A snapshot keeps the signature and the encryption of the one that it replaces, and its records.

use hotmem::sealing::Seal;
use hotmem::{Control, Reason, SnapshotOptions};

use super::{answering, bytes, office};
use crate::support::facts;

#[test]
fn a_signature_is_not_dropped() {
    let sandbox = office();
    for output in ["v2", "packed --gz", "a.tar", "a.tar.gz", "a.tar.age --encrypt-to bob.pub"] {
        let snapshot = format!("snapshot --db brain.db --file {output}");
        sandbox.ok(&format!("{snapshot} --sign-key alice"));
        sandbox.ok(&format!("{snapshot} --sign-key alice"));
        sandbox.refuses(&snapshot, "worse_backup");
        sandbox.ok(&format!("{snapshot} --overwrite"));
        sandbox.ok(&snapshot);
    }
}

#[test]
fn a_backup_that_only_others_can_read_is_guarded_by_its_header() {
    let sandbox = office();
    let to_bob = |db: &str| format!("snapshot --db {db} --file a.tar.age --encrypt-to bob.pub");
    sandbox.store("small.db", &facts(15));
    sandbox.ok(&to_bob("brain.db"));
    sandbox.refuses(&to_bob("small.db"), "worse_backup");

    sandbox.ok(&(to_bob("brain.db") + " --attach"));
    sandbox.refuses(&to_bob("brain.db"), "worse_backup");

    sandbox.sql("brain.db", "UPDATE memories SET fact_text = 'rotten' WHERE id = 'id-000003'");
    sandbox.refuses(&(to_bob("brain.db") + " --attach"), "worse_backup");
    sandbox.ok(&(to_bob("brain.db") + " --overwrite"));
    sandbox.ok(&to_bob("brain.db"));
}

#[test]
fn only_what_was_forgotten_since_an_encrypted_backup_is_set_aside() {
    let sandbox = office();
    let snapshot = "snapshot --db brain.db --file a.tar.age --encrypt-to bob.pub";
    sandbox.ok(snapshot);
    (0..5).for_each(|topic| drop(sandbox.ok(&format!("forget --db brain.db --identifier topic/{topic}"))));
    assert_eq!(sandbox.ok(snapshot)["exported"], 9);
    sandbox.sql("brain.db", "DELETE FROM memories WHERE id != 'file'");
    sandbox.refuses(snapshot, "worse_backup");
}

#[test]
fn a_header_without_counts_leaves_the_size_to_go_by() {
    let sandbox = office();
    sandbox.store("small.db", &facts(3));
    sandbox.ok("snapshot --db brain.db --file a.tar.age --encrypt-to bob.pub");
    let mut old = bytes(&sandbox, "a.tar.age");
    let at = memchr::memmem::find(&old, b"hotmem-holds").unwrap();
    old[at] = b'x';
    sandbox.write("a.tar.age", old);
    sandbox.refuses("snapshot --db small.db --file a.tar.age --encrypt-to bob.pub", "worse_backup");
    sandbox.ok("snapshot --db brain.db --file a.tar.age --encrypt-to bob.pub");
}

#[test]
fn a_backup_that_the_passphrase_opens_is_compared_record_by_record() {
    let sandbox = office();
    sandbox.store("other.db", &facts(100)[40..]);
    let snapshot = |db| {
        let seal = Seal { prompt: answering(&["sesame", "sesame"]), ..Seal::default() };
        let options = SnapshotOptions { seal, ..SnapshotOptions::default() };
        hotmem::snapshot(sandbox.path(db), sandbox.path("a.tar.age"), &options, &Control::default())
    };
    snapshot("brain.db").unwrap();
    assert_eq!(snapshot("other.db").unwrap_err().reason(), Reason::WorseBackup);
}

#[test]
fn encryption_is_not_dropped() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --file a.tar.age --encrypt-to bob.pub");
    for name in ["renamed.tar", "renamed.tar.gz", "renamed.jsonl"] {
        sandbox.write(name, bytes(&sandbox, "a.tar.age"));
        sandbox.refuses(&format!("snapshot --db brain.db --file {name} --overwrite"), "output_occupied");
    }
}
