//! `--encrypt-to`, passphrases and `--identity`.

use std::fs;

use hotmem::sealing::{Seal, Trust};
use hotmem::{Control, Reason, SnapshotOptions, VerifyOptions};

use super::{PREPARE, SECRET, answering, bytes, holds, office, pipe};
use crate::support::Run;

#[test]
fn each_recipient_can_open_it_and_nobody_else() {
    let sandbox = office();
    sandbox.write("team", format!("# the team\n{}\n{}", sandbox.read("carol.pub"), sandbox.read("eve.pub")));
    let mut command = sandbox.command("snapshot --db brain.db --file b.tar.age");
    for recipient in [sandbox.read("bob.pub"), sandbox.read("alice.pub").trim().to_owned() + " alice@her laptop"] {
        command.args(["--encrypt-to", &recipient]);
    }
    assert_eq!(Run::of(&mut command).code, Some(0));
    assert!(!holds(&bytes(&sandbox, "b.tar.age"), SECRET));
    sandbox.ok("verify b.tar.age --identity alice");
    sandbox.ok("verify b.tar.age --identity carol --identity bob");
    sandbox.refuses("hydrate --file b.tar.age --db brain.db --identity carol --identity eve", "wrong_key");
    sandbox.refuses("hydrate --file b.tar.age --db new.db", "identity_required");
    sandbox.refuses("verify b.tar.age --identity bob.pub", "invalid_key");

    sandbox.ok("snapshot --db brain.db --file b.tar.age --encrypt-to team");
    for key in ["carol", "eve"] {
        sandbox.ok(&format!("verify b.tar.age --identity {key}"));
    }
}

#[test]
fn a_name_and_its_encryption_always_agree() {
    let sandbox = office();
    sandbox.write("notes/plan.md", "# The plan\n");
    let before = sandbox.files();
    for file in ["b", "b.tar", "b.tar.gz", "b.jsonl", "b.age", "b.jsonl.age", "b.tar.gz.age"] {
        for command in ["snapshot --db brain.db --file", PREPARE] {
            assert_eq!(sandbox.run(&format!("{command} {file} --encrypt-to bob.pub")).code, Some(2), "{file}");
        }
    }
    for command in [
        "snapshot --db brain.db --file b.age",
        "export --to markdown --db brain.db --out b.tar.age",
        "import --from markdown --db notes --out b.tar.age",
    ] {
        let run = sandbox.run(command);
        assert!(run.code == Some(2) && run.stderr.contains(".age"), "{run:?}");
    }
    assert_eq!(sandbox.run("snapshot --db brain.db --file b.tar.age --encrypt-to bob.pub --passphrase").code, Some(2));
    assert_eq!(sandbox.files(), before);
    #[cfg(unix)]
    std::os::unix::fs::symlink("real.tar.age", sandbox.path("link")).unwrap();
    for file in ["b.tar.age", "B.TAR.AGE", "b.tar.age/"].into_iter().chain(cfg!(unix).then_some("link")) {
        let written =
            hotmem::snapshot(sandbox.path("brain.db"), sandbox.path(file), &Default::default(), &Control::default());
        assert_eq!(written.unwrap_err().reason(), Reason::PassphraseRequired, "{file}");
    }
    let piped = pipe(&sandbox, "snapshot --db brain.db --file - --encrypt-to bob.pub", b"").stdout;
    assert!(piped.starts_with(b"age-encryption.org/v1\n") && !holds(&piped, SECRET));
}

#[test]
fn no_recipient_is_left_out_silently_and_no_secret_key_is_shown() {
    let sandbox = office();
    let (public, secret) = (sandbox.read("bob.pub"), sandbox.read("bob").lines().last().unwrap().to_owned());
    sandbox.write("typo", format!("{public}{}", public.replacen("age1", "age1q", 1)));
    sandbox.write("one-line", format!("{} {}", public.trim(), sandbox.read("carol.pub")));
    sandbox.write("two-ssh", format!("{} {}", sandbox.read("eve.pub").trim(), sandbox.read("alice.pub")));
    sandbox.write("empty", "# nobody\n");
    for recipient in ["typo", "one-line", "two-ssh", "empty", "nowhere.pub", "bob", "alice", &secret] {
        let command =
            format!("snapshot --db brain.db --file b.tar.age --encrypt-to carol.pub --encrypt-to {recipient}");
        assert!(!sandbox.refuses(&command, "invalid_key").to_string().contains(&secret));
    }
}

#[test]
fn a_file_named_as_a_key_does_not_take_its_place() {
    let sandbox = office();
    let public = sandbox.read("bob.pub");
    sandbox.write(public.trim(), sandbox.read("carol.pub"));
    sandbox.ok(&format!("snapshot --db brain.db --file b.tar.age --encrypt-to {public}"));
    sandbox.ok("verify b.tar.age --identity bob");
}

#[test]
fn an_encrypted_output_replaces_only_a_package_of_its_format() {
    let sandbox = office();
    let snapshot = "snapshot --db brain.db --file b.tar.age --encrypt-to bob.pub";
    sandbox.ok(snapshot);
    sandbox.ok(snapshot);
    sandbox.refuses(&format!("{snapshot} --package"), "output_occupied");
    sandbox.refuses(&format!("{PREPARE} b.tar.age --encrypt-to bob.pub"), "output_occupied");
    #[expect(deprecated, reason = "these are the keys that age-keygen makes")]
    let bob: age::x25519::Recipient = sandbox.read("bob.pub").trim().parse().unwrap();
    for other in [age::encrypt(&bob, b"my diary").unwrap(), bytes(&sandbox, "bob")] {
        sandbox.write("b.tar.age", other);
        sandbox.refuses(snapshot, "output_occupied");
    }
}

#[test]
fn an_encrypted_snapshot_that_may_hold_the_last_copy_of_a_file_stays() {
    let sandbox = office();
    let snapshot = |file: &str| format!("snapshot --db brain.db --file {file}.tar.age --encrypt-to bob.pub");
    sandbox.ok(&snapshot("without"));
    for _ in 0..2 {
        sandbox.ok(&(snapshot("with") + " --attach"));
    }
    fs::remove_file(sandbox.path("notes.txt")).unwrap();
    sandbox.refuses(&snapshot("with"), "output_occupied");
    sandbox.refuses(&(snapshot("with") + " --attach"), "output_occupied");
    assert_eq!(sandbox.ok(&(snapshot("without") + " --attach"))["attachments_skipped"], 1);
}

#[test]
fn a_passphrase_is_asked_for_twice_and_opens_the_file() {
    let (sandbox, control) = (office(), Control::default());
    let file = sandbox.path("b.tar.age");
    let write = |answers| {
        let options =
            SnapshotOptions { seal: Seal { prompt: answering(answers), ..Seal::default() }, ..Default::default() };
        hotmem::snapshot(sandbox.path("brain.db"), &file, &options, &control).map(drop).map_err(|error| error.reason())
    };
    assert_eq!(write(&["one", "two"]), Err(Reason::PassphraseRequired));
    assert_eq!(write(&[""]), Err(Reason::PassphraseRequired));
    assert!(!file.exists());
    assert_eq!(write(&["correct horse"; 2]), Ok(()));
    assert_eq!(write(&["another one"; 2]), Err(Reason::OutputOccupied));
    let trust = Trust { prompt: answering(&["correct horse"]), ..Trust::default() };
    assert_eq!(hotmem::verify(&file, &VerifyOptions { trust, strict: true }, &control).unwrap().record_count, 31);
}
