//! `--sign-key` and `--signers`. The conformance cases cover the lines of `allowed_signers`.

use std::fs;

use hotmem::sealing::Seal;
use hotmem::{Control, Reason, SnapshotOptions};
use ssh_key::{LineEnding, PrivateKey};

use super::{answering, office};

#[test]
fn verify_says_who_signed_or_that_it_did_not_look() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --file b --sign-key alice");
    let fingerprint = PrivateKey::from_openssh(sandbox.read("alice")).unwrap().fingerprint(Default::default());
    let line = sandbox.run("verify b --signers signers").stdout;
    assert!(line.ends_with(&format!("signer=alice@example.com, signer_key={fingerprint}\n")), "{line}");
    assert!(sandbox.run("verify b --strict").stdout.ends_with("signer=not checked\n"));
    for command in ["verify b", "inspect b", "hydrate --file b --db new.db"] {
        let report = sandbox.ok(command);
        assert!(report["signature"] == "not_checked" && report["signer"].is_null(), "{report}");
    }
}

#[test]
fn a_missing_foreign_or_broken_signature_stops_every_reader() {
    let sandbox = office();
    for (file, key) in [("unsigned", ""), ("foreign", "--sign-key eve"), ("broken", "--sign-key alice")] {
        sandbox.ok(&format!("snapshot --db brain.db --file {file} --package {key}"));
    }
    sandbox.edit("broken/memories.jsonl", "\"importance\":0.5", "\"importance\":0.9");
    sandbox.reseal("broken");
    sandbox.ok("verify broken");
    for (file, reason) in
        [("unsigned", "missing_signature"), ("foreign", "unknown_signer"), ("broken", "bad_signature")]
    {
        for command in ["verify", "inspect", "hydrate --db new.db --file", "hydrate --db brain.db --rehash --file"] {
            sandbox.refuses(&format!("{command} {file} --signers signers"), reason);
            sandbox.refuses(&format!("{command} {file}/memories.jsonl --signers signers"), reason);
        }
    }
}

#[test]
fn with_signers_nothing_but_a_package_is_read() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --file b.jsonl");
    sandbox.write("bundle/memory.md", "# Notes\n");
    for source in ["b.jsonl", "bundle", "brain.db"] {
        sandbox.ok(&format!("inspect {source}"));
        sandbox.refuses(&format!("hydrate --file {source} --db new.db --signers signers"), "missing_signature");
    }
    assert_eq!(sandbox.run("snapshot --db brain.db --file c.jsonl --sign-key alice").code, Some(2));
}

#[test]
fn files_that_were_added_to_a_signed_folder_are_not_used() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --file b --sign-key alice");
    for name in ["metadata.json", "notes.txt", "memories.jsonl.gz", "memory.md", "attachments/planted"] {
        sandbox.write(&format!("b/{name}"), "planted by someone else");
    }
    assert_eq!(sandbox.ok("inspect b")["file_references"]["unchecked"], 1);
    assert_eq!(sandbox.ok("inspect b --signers signers")["file_references"]["not_followed"], 1);
    assert_eq!(sandbox.ok("hydrate --file b --db new.db --signers signers")["attachments"], 0);
    assert_eq!(sandbox.rows("new.db"), sandbox.rows("brain.db"));
}

#[test]
fn replacing_a_signed_folder_leaves_no_stale_signature() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --file b --sign-key eve");
    sandbox.ok("snapshot --db brain.db --file b --sign-key alice");
    sandbox.ok("verify b --signers signers");
    sandbox.ok("snapshot --db brain.db --file b --overwrite");
    assert!(!sandbox.path("b/manifest.json.sig").exists());
    assert_eq!(sandbox.ok("verify b")["signature"], "unsigned");
}

#[test]
fn an_output_never_replaces_a_key() {
    let sandbox = office();
    fs::copy(sandbox.path("alice"), sandbox.path("key.tar")).unwrap();
    sandbox.refuses("snapshot --db brain.db --file key.tar --sign-key key.tar", "output_is_input");
    sandbox.write("keys/alice", sandbox.read("alice"));
    sandbox.refuses("snapshot --db brain.db --file keys --sign-key keys/alice", "output_is_input");
    sandbox.write("to.tar.age", sandbox.read("bob.pub"));
    sandbox.refuses("snapshot --db brain.db --file to.tar.age --encrypt-to to.tar.age", "output_is_input");
}

#[test]
fn the_wrong_file_for_a_key_or_for_signers_is_named_and_never_quoted() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --file b --sign-key alice");
    sandbox.write("empty", "# nobody\n");
    for (options, reason, says) in [
        ("snapshot --db brain.db --file c --sign-key alice.pub", "invalid_key", "the public key"),
        ("snapshot --db brain.db --file c --sign-key bob", "invalid_key", "age identity cannot sign"),
        ("snapshot --db brain.db --file c --sign-key nowhere", "not_found", "nowhere"),
        ("verify b --signers alice.pub", "invalid_signers", "starts with a name"),
        ("verify b --signers alice", "invalid_signers", "private key"),
        ("verify b --signers empty", "invalid_signers", "no signer"),
        ("verify b --signers nowhere", "not_found", "nowhere"),
    ] {
        let error = sandbox.refuses(options, reason).to_string();
        assert!(error.contains(says) && !error.contains("AGE-SECRET") && !error.contains("b3Blbn"), "{error}");
    }
}

#[test]
fn key_files_are_read_as_people_save_them() {
    let sandbox = office();
    let savings: [fn(&str) -> Vec<u8>; 6] = [
        |text| [b"# Jos\xe9\n", text.as_bytes()].concat(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{}", text.trim_end()).into(),
        |text| format!("\n# from the wiki\n  {}\n", text.replace('\n', " \n  ")).into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in savings {
        for name in ["alice", "alice.pub", "bob", "bob.pub", "signers"] {
            sandbox.write(&format!("saved/{name}"), save(&sandbox.read(name)));
        }
        let to = "--encrypt-to saved/bob.pub --encrypt-to saved/alice.pub";
        sandbox.ok(&format!("snapshot --db brain.db --file b.tar.age --sign-key saved/alice {to}"));
        for identity in ["alice", "bob"] {
            let report = sandbox.ok(&format!("verify b.tar.age --signers saved/signers --identity saved/{identity}"));
            assert_eq!(report["signer"], "alice@example.com");
        }
    }
}

#[test]
fn a_locked_key_is_unlocked_with_its_passphrase() {
    let sandbox = office();
    let kdf = ssh_key::Kdf::Bcrypt { salt: vec![7; 16], rounds: 1 };
    let key = PrivateKey::from_openssh(sandbox.read("alice")).unwrap();
    let locked = key.encrypt_with(ssh_key::Cipher::Aes256Ctr, kdf, 1, "open sesame").unwrap();
    sandbox.write("locked", locked.to_openssh(LineEnding::LF).unwrap());
    let sign = |prompt| {
        let seal = Seal { sign_key: Some(sandbox.path("locked")), prompt, ..Seal::default() };
        let options = SnapshotOptions { seal, ..Default::default() };
        hotmem::snapshot(sandbox.path("brain.db"), sandbox.path("b"), &options, &Control::default())
    };
    assert_eq!(sign(None).unwrap_err().reason(), Reason::PassphraseRequired);
    assert_eq!(sign(answering(&["wrong"])).unwrap_err().reason(), Reason::WrongKey);
    assert!(!sandbox.path("b").exists());
    sign(answering(&["open sesame"])).unwrap();
    sandbox.ok("verify b --signers signers");

    sandbox.ok("snapshot --db brain.db --file b.tar.age --encrypt-to alice.pub --encrypt-to bob.pub");
    let open = |keys: &[&str], prompt| {
        let trust = hotmem::sealing::Trust {
            identities: keys.iter().map(|key| sandbox.path(key)).collect(),
            prompt,
            ..Default::default()
        };
        let options = hotmem::VerifyOptions { trust, ..Default::default() };
        hotmem::verify(sandbox.path("b.tar.age"), &options, &Control::default())
            .map(drop)
            .map_err(|error| error.reason())
    };
    assert_eq!(open(&["carol", "locked"], answering(&["open sesame"])), Ok(()));
    assert_eq!(open(&["locked", "bob"], answering(&[])), Ok(()));
    assert_eq!(open(&["locked"], answering(&["wrong"])), Err(Reason::WrongKey));
    assert_eq!(open(&["locked"], None), Err(Reason::PassphraseRequired));
}

#[test]
fn a_signed_package_can_be_compared_with_a_store() {
    let sandbox = office();
    sandbox.ok("snapshot --db brain.db --file signed.tar --sign-key alice");
    sandbox.ok("snapshot --db brain.db --file bare.tar");
    sandbox.ok("snapshot --db brain.db --file bare.jsonl");
    for operands in ["signed.tar brain.db", "brain.db signed.tar"] {
        assert_eq!(sandbox.ok(&format!("diff {operands} --signers signers"))["equal"], true);
    }
    for operands in ["bare.tar brain.db", "brain.db bare.tar", "brain.db brain.db", "signed.tar bare.jsonl"] {
        sandbox.refuses(&format!("diff {operands} --signers signers"), "missing_signature");
    }
}
