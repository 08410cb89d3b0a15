//! A zip archive in the place of a folder.

use super::mem0::{log, point, qdrant};
use super::{cell, import, refuses, texts};
use crate::support::{Sandbox, facts, sha256, zip};

#[test]
fn an_archive_of_notes_gives_the_rows_of_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("kb/team/Café.md", "---\ntype: T\n---\nOpens at nine.");
    sandbox.write("kb/logo.png", "");
    sandbox.zip("kb");
    sandbox
        .write("windows/kb.zip", zip(&[("team\\Café.md", sandbox.read("kb/team/Café.md")), ("logo.png", "".into())]));
    for system in ["markdown", "okf"] {
        let rows = ["kb", "kb.zip", "windows/kb.zip"].map(|source| {
            let db = format!("{system}-{}.db", source.len());
            sandbox.ok(&format!("import --from {system} --db {source} --target {db}"));
            sandbox
                .column(&db, "SELECT concat_ws('|', namespace, identifier, fact_text, source_checksum) FROM memories")
        });
        assert!(rows[0][0].contains("team/Café|Opens") && rows[1] == rows[0] && rows[2] == rows[0], "{rows:?}");
    }
}

#[test]
fn mem0s_databases_are_read_from_an_archive() {
    let sandbox = Sandbox::new();
    log(&sandbox, ".mem0/history.db", &[(1, "ADD", "one")]);
    qdrant(&sandbox, ".mem0/qdrant", &[point(1, "one", "ann", b"")]);
    sandbox.zip(".mem0");
    assert_eq!(import(&sandbox, "mem0 .mem0.zip"), "imported=1");
    assert_eq!(cell(&sandbox, "one", "namespace"), "ann");
    qdrant(&sandbox, ".mem0/qdrant", &[point(1, "uno", "ann", b"")]);
    sandbox.zip(".mem0");
    assert_eq!(import(&sandbox, "mem0 .mem0.zip"), "imported=1 updated=1");
    assert_eq!(sandbox.path("../tmp").read_dir().unwrap().count(), 0);
    refuses(&sandbox, "markdown .mem0.zip", "wrong_source", "--from mem0");
}

#[test]
fn a_package_and_a_bundle_are_restored_from_an_archive() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(3));
    sandbox.ok("snapshot --db brain.db --file backup --package");
    sandbox.zip("backup");
    assert_eq!(sandbox.ok("verify --strict backup.zip")["record_count"], 3);
    sandbox.ok("hydrate --file backup.zip --db new.db");
    assert_eq!(sandbox.rows("new.db"), sandbox.rows("brain.db"));

    sandbox.write("acme/memory.md", "A customer.");
    sandbox.write("acme/facts.json", r#"["Pays yearly"]"#);
    sandbox.write("acme/attachments/contract.pdf", "%PDF");
    sandbox.zip("acme");
    assert_eq!(sandbox.ok("hydrate --file acme.zip --db bundle.db")["loaded"], 3);
    assert_eq!(sandbox.read(&format!("bundle.db.attachments/{}", sha256("%PDF"))), "%PDF");
    assert_eq!(sandbox.ok("hydrate --file acme --db bundle.db")["skipped_dupes"], 3);
}

#[test]
fn a_name_that_escapes_or_repeats_is_never_followed() {
    let sandbox = Sandbox::new();
    sandbox.write("a.zip", zip(&[("../out.md", "outside"), ("/root.md", "absolute"), ("memory.md", "inside")]));
    assert_eq!(import(&sandbox, "markdown a.zip"), "imported=1 not_imported=2");
    assert_eq!(texts(&sandbox, "t.db"), ["inside"]);
    sandbox.refuses("hydrate --file a.zip --db new.db", "path_escape");
    sandbox.write("a.zip", zip(&[("memory.md", "one"), ("./memory.md", "two")]));
    sandbox.refuses("hydrate --file a.zip --db new.db", "repeated_member");
}

#[test]
fn damage_and_false_sizes_are_refused() {
    let (sandbox, whole) = (Sandbox::new(), zip(&[("memory.md", "A note that is long enough to be cut.")]));
    let listed = whole.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    let changed = |offset: usize, value: &[u8]| {
        [&whole[..listed + offset], value, &whole[listed + offset + value.len()..]].concat()
    };
    // The flags, the method, the checksum and the size, in the archive's directory.
    for (bytes, of_import, of_hydrate) in [
        (whole[..whole.len() - 30].to_vec(), "damaged_source", "corrupt_archive"),
        (changed(8, &[1]), "unsupported_format", "unsupported_format"),
        (changed(10, &[14]), "unsupported_format", "unsupported_format"),
        (changed(16, &[0; 4]), "damaged_source", "corrupt_archive"),
        (changed(24, &[5]), "damaged_source", "corrupt_archive"),
        (changed(24, &[200]), "damaged_source", "corrupt_archive"),
        (changed(24, &[0, 0, 0, 0x7f]), "limit_exceeded", "limit_exceeded"),
    ] {
        sandbox.write("a.zip", bytes);
        refuses(&sandbox, "markdown a.zip", of_import, "");
        sandbox.refuses("hydrate --file a.zip --db new.db", of_hydrate);
    }
}
