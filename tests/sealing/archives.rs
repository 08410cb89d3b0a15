//! `.tar`, `.tar.gz` and pipes.

use std::fs;

use hotmem::{Control, Reason, SnapshotOptions};
use serde_json::{Value, json};

use super::{PREPARE, bytes, members, office, pack, pipe};
use crate::support::{facts, gunzip, gzip};

#[test]
fn every_format_comes_back_from_every_container() {
    let sandbox = office();
    for (number, options) in ["", "--attach", "--package", "--gz"].iter().enumerate() {
        for ending in ["tar", "tar.gz", "TGZ", "tar.age"] {
            let (file, db) = (format!("b{number}.{ending}"), format!("{number}.{ending}.db"));
            let to = if ending == "tar.age" { "--encrypt-to bob.pub" } else { "" };
            sandbox.ok(&format!("snapshot --db brain.db --file {file} --sign-key alice {options} {to}"));
            assert!(sandbox.path(&file).is_file());
            let keys = "--signers signers --identity bob";
            assert_eq!(sandbox.ok(&format!("verify {file} --strict {keys}"))["signer"], "alice@example.com");
            let restored = sandbox.ok(&format!("hydrate --file {file} --db {db} {keys}"));
            assert_eq!(restored["attachments"], u64::from(*options == "--attach"));
            assert_eq!(sandbox.rows(&db), sandbox.rows("brain.db"), "{file}");
        }
    }
}

#[test]
fn an_archive_holds_the_files_of_the_folder() {
    let sandbox = office();
    for file in ["folder", "b.tar", "b.tar.gz"] {
        sandbox.ok(&format!("snapshot --db brain.db --file {file} --attach"));
    }
    for archive in [bytes(&sandbox, "b.tar"), gunzip(&bytes(&sandbox, "b.tar.gz")).unwrap()] {
        let members = members(&archive);
        assert_eq!(members.len(), 4);
        for (name, content) in members {
            let in_folder = bytes(&sandbox, &format!("folder/{name}"));
            assert!(in_folder == content || name.ends_with(".json") && in_folder.len() == content.len(), "{name}");
        }
    }
}

#[test]
fn a_handoff_travels_as_one_file_or_through_a_pipe() {
    let sandbox = office();
    let sent = pipe(&sandbox, &format!("{PREPARE} - --sign-key alice --encrypt-to bob.pub"), b"");
    let keys = "--signers signers --identity bob";
    let shown = pipe(&sandbox, &format!("handoff inspect - --brief {keys}"), &sent.stdout);
    assert!(super::holds(&shown.stdout, "Draw a map"), "{shown:?}");
    sandbox.write("h.tar.age", sent.stdout);
    assert_eq!(sandbox.ok(&format!("handoff verify h.tar.age {keys}"))["signature"], "verified");
    assert_eq!(sandbox.ok(&format!("handoff hydrate h.tar.age --db h.db {keys}"))["loaded"], 2);

    sandbox.ok(&format!("{PREPARE} h.tar"));
    assert_eq!(sandbox.ok("handoff verify h.tar")["memories"], 1);
    sandbox.refuses("handoff hydrate h.tar --db other.db --signers signers", "missing_signature");
    sandbox.refuses("hydrate --file h.tar --db other.db", "unsupported_format");
}

#[test]
fn stdout_carries_the_package_alone_and_reports_go_to_stderr() {
    let sandbox = office();
    let before = sandbox.files();
    let sent = pipe(&sandbox, "snapshot --db brain.db --file - --gz --json", b"");
    assert_eq!(serde_json::from_slice::<Value>(&sent.stderr).unwrap()["exported"], 31);
    assert_eq!(sandbox.files(), before);
    assert!(pipe(&sandbox, "hydrate --file - --db new.db", &sent.stdout).status.success());
    assert_eq!(sandbox.rows("new.db"), sandbox.rows("brain.db"));
    assert!(pipe(&sandbox, "inspect -", &gzip(&sent.stdout)).status.success());

    let failed = pipe(&sandbox, "snapshot --db brain.db --file - --namespace none --json", b"");
    assert_eq!((failed.status.code(), failed.stdout.len()), (Some(1), 0));
}

#[test]
fn a_pipe_may_carry_jsonl_but_not_nothing_nor_a_store() {
    let sandbox = office();
    let line = format!("{}\n", facts(1)[0]);
    for input in [line.clone().into_bytes(), gzip(&line)] {
        assert!(pipe(&sandbox, "hydrate --file - --db new.db", &input).status.success());
    }
    for (input, reason) in [(vec![], "corrupt_archive"), (bytes(&sandbox, "brain.db"), "unsupported_format")] {
        let refused = pipe(&sandbox, "hydrate --file - --db other.db --json", &input);
        assert_eq!(serde_json::from_slice::<Value>(&refused.stdout).unwrap()["error"]["reason"], reason);
    }
    assert!(!sandbox.path("other.db").exists());
}

#[test]
fn jsonl_is_never_mistaken_for_an_archive() {
    let sandbox = office();
    let head = r#"{"identifier": "a", "fact_text": ""#;
    sandbox.write("m.jsonl", format!("{head}{}mustard  {}\"}}\n", "x".repeat(256 - head.len()), "y".repeat(400)));
    assert_eq!(&sandbox.read("m.jsonl")[257..262], "ustar");
    assert_eq!(sandbox.ok("verify m.jsonl")["format"], "jsonl");
}

#[test]
fn to_the_library_a_dash_is_a_name_unless_it_asks_for_a_pipe() {
    let (sandbox, control) = (office(), Control::default());
    assert_eq!(hotmem::verify("-", &Default::default(), &control).unwrap_err().reason(), Reason::NotFound);
    let options = SnapshotOptions {
        seal: hotmem::sealing::Seal { passphrase: true, ..Default::default() },
        ..Default::default()
    };
    // A pipe could be encrypted. A folder named - cannot.
    assert_eq!(
        hotmem::snapshot(sandbox.path("brain.db"), "-", &options, &control).unwrap_err().reason(),
        Reason::Usage
    );
}

#[test]
fn an_archive_replaces_only_an_archive_of_its_format_that_holds_nothing_else() {
    let sandbox = office();
    sandbox.write("b.tar", "");
    for _ in 0..2 {
        sandbox.ok("snapshot --db brain.db --file b.tar --package --sign-key alice");
    }
    sandbox.refuses("snapshot --db brain.db --file b.tar", "output_occupied");
    sandbox.refuses(&format!("{PREPARE} b.tar"), "output_occupied");

    let (whole, photo) = (bytes(&sandbox, "b.tar"), ("photo.jpg".to_owned(), b"mine".to_vec()));
    let with_more = pack(&[members(&whole), vec![photo.clone()]].concat());
    for other in [b"some text".to_vec(), pack(&[photo]), with_more, whole[..whole.len() - 512].to_vec()] {
        sandbox.write("b.tar", other);
        sandbox.refuses("snapshot --db brain.db --file b.tar --package", "output_occupied");
    }
    sandbox.write("folder.tar/mine", "");
    sandbox.refuses("snapshot --db brain.db --file folder.tar", "output_occupied");
    fs::copy(sandbox.path("brain.db"), sandbox.path("store.tar")).unwrap();
    sandbox.refuses("snapshot --db store.tar --file store.tar", "output_is_input");
}

#[test]
fn an_attachment_that_is_repeated_or_changed_leaves_no_trace_in_the_archive() {
    let sandbox = office();
    sandbox.write("big.txt", "x".repeat(9000));
    let file = |id: &str, uri: &str, length: u64, checksum: &str| json!({"id": id, "identifier": id, "memory_type": "file", "source_uri": uri, "byte_length": length, "source_checksum": checksum});
    sandbox.store("brain.db", &[file("again", "notes.txt", 18, ""), file("zz", "big.txt", 9000, &"0".repeat(64))]);
    let report = sandbox.ok("snapshot --db brain.db --file b.tar --attach");
    assert_eq!((&report["attachments"], &report["attachments_skipped"]), (&json!(2), &json!(1)));
    assert_eq!(members(&bytes(&sandbox, "b.tar")).len(), 4);
    assert!(!super::holds(&bytes(&sandbox, "b.tar"), "xxxxxxxx"));
    assert_eq!(sandbox.ok("inspect b.tar")["file_references"]["matching"], 2);
}

#[test]
fn the_last_copy_of_an_attachment_is_carried_into_the_next_archive() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --file b.tar --attach");
    fs::remove_file(sandbox.path("notes.txt")).unwrap();
    assert_eq!(sandbox.ok("snapshot --db brain.db --file b.tar")["warnings"][0]["reason"], "attachment_carried_over");
    sandbox.ok("hydrate --file b.tar --db new.db");
    assert_eq!(sandbox.ok("inspect new.db")["file_references"]["matching"], 1);
}

#[test]
fn files_beside_an_archive_are_no_part_of_it() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --file b.tar");
    assert_eq!(sandbox.ok("inspect b.tar")["file_references"]["not_followed"], 1);
    assert_eq!(sandbox.ok("inspect b.tar --allow-path .")["file_references"]["unchecked"], 1);
}

#[test]
fn oversized_headers_and_gzip_bombs_are_refused() {
    let sandbox = office();
    sandbox.write("long.tar", pack(&[("a/".repeat(hotmem::limits::HEADER_BYTES as usize / 2) + "b", vec![])]));
    sandbox.refuses("verify long.tar", "corrupt_archive");
    let mut zeros = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    std::io::Write::write_all(&mut zeros, &vec![0; 1 << 20]).unwrap();
    sandbox.write("bomb.tar.gz", zeros.finish().unwrap().repeat(1000));
    sandbox.refuses("verify bomb.tar.gz", "limit_exceeded");
}

#[cfg(unix)]
#[test]
fn no_output_is_more_readable_than_its_source() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = office();
    let mode = |name: &str| fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777;
    fs::set_permissions(sandbox.path("brain.db"), fs::Permissions::from_mode(0o600)).unwrap();
    sandbox.ok("snapshot --db brain.db --file b.tar");
    sandbox.ok("snapshot --db brain.db --file b.tar.age --encrypt-to bob.pub");
    // Ciphertext that anyone may read says nothing of who may read the memories.
    fs::set_permissions(sandbox.path("b.tar.age"), fs::Permissions::from_mode(0o644)).unwrap();
    fs::set_permissions(sandbox.path(".."), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.ok("hydrate --file b.tar.age --identity bob --db new.db");
    assert_eq!([mode("b.tar"), mode("new.db")], [0o600; 2]);
}

#[test]
fn other_kinds_of_archive_are_named_and_not_mistaken_for_records_or_folders() {
    let sandbox = office();
    for (name, start, reason) in
        [("a.zip", b"PK\x03\x04", "corrupt_archive"), ("a.tar.zst", b"\x28\xb5\x2f\xfd", "unsupported_format")]
    {
        let run = sandbox.run(&format!("snapshot --db brain.db --file {name}"));
        assert!(run.code == Some(2) && !sandbox.path(name).exists(), "{run:?}");
        sandbox.write(name, [&start[..], b"\n{\"identifier\": \"a\", \"fact_text\": \"b\"}\n"].concat());
        sandbox.refuses(&format!("hydrate --file {name} --db new.db --skip-invalid"), reason);
    }
}

/// Python's `tarfile` in its stream mode reads only the first member, and no extra field.
#[test]
fn a_tar_gz_is_one_gzip_member_with_a_plain_header() {
    use std::io::Read;

    let sandbox = office();
    sandbox.store("large.db", &crate::support::facts(2000));
    sandbox.ok("snapshot --db large.db --file a.tar.gz");
    let (packed, mut archive) = (bytes(&sandbox, "a.tar.gz"), Vec::new());
    let mut decoder = flate2::bufread::GzDecoder::new(packed.as_slice());
    decoder.read_to_end(&mut archive).unwrap();
    assert_eq!((packed[3], decoder.into_inner().len()), (0, 0), "flags, and bytes after the first member");
    assert!(archive.len() > 1 << 20);
    assert_eq!(members(&archive).last().unwrap().0, "manifest.json");
    assert_eq!(sandbox.ok("verify a.tar.gz")["record_count"], 2000);
}
