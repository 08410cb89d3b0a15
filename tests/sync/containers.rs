//! Deltas and bases as archives and pipes, signed and encrypted.

use std::fs::File;

use age::secrecy::ExposeSecret;

use super::{Syncing, pair};
use crate::support::{Run, Sandbox};

fn piped(sandbox: &Sandbox, file: &str, arguments: &str) -> Run {
    let run = Run::of(sandbox.command(arguments).stdin(File::open(sandbox.path(file)).unwrap()));
    assert_eq!(run.code, Some(0), "{run:?}");
    run
}

#[test]
fn a_base_and_a_delta_travel_through_pipes() {
    let sandbox = pair();
    sandbox.ok("snapshot --db source.db --file base.tar --package --gz");
    sandbox.reword("source.db", 1, "edited");
    let run = piped(&sandbox, "base.tar", "delta produce --base - --db source.db --out -");
    assert!(run.stderr.starts_with("delta-produce: added=0, changed=1"), "{}", run.stderr);
    sandbox.write("delta.tar", run.stdout);
    piped(&sandbox, "delta.tar", "delta apply --delta - --db replica.db");
    sandbox.assert_in_step();
    assert_eq!(piped(&sandbox, "base.tar", "diff - replica.db --json").json()["counts"]["changed"], 1);
}

#[test]
fn an_encrypted_delta_needs_its_key_and_all_of_its_bytes() {
    let (sandbox, [key, other]) = (pair(), [0; 2].map(|_| age::pq::Identity::generate()));
    sandbox.write("key", key.to_string().expose_secret());
    sandbox.write("other", other.to_string().expose_secret());
    let to = format!("--encrypt-to {}", key.to_public());
    sandbox.ok(&format!("snapshot --db source.db --file base.tar.age --package {to}"));
    let apply = "delta apply --delta delta.tar.age --db replica.db --identity";
    for text in ["first", "second"] {
        sandbox.reword("source.db", 1, text);
        sandbox
            .ok(&format!("delta produce --base base.tar.age --identity key --db source.db --out delta.tar.age {to}"));
        sandbox.refuses(&format!("{apply} other"), "wrong_key");
        sandbox.ok(&format!("{apply} key"));
        sandbox.assert_in_step();
    }
    let whole = std::fs::read(sandbox.path("delta.tar.age")).unwrap();
    sandbox.write("delta.tar.age", &whole[..whole.len() - 1]);
    let before = sandbox.files();
    assert_eq!(sandbox.run(&format!("{apply} key")).code, Some(1));
    assert_eq!(sandbox.files(), before);
}

#[test]
fn with_signers_only_their_deltas_are_applied() {
    let sandbox = pair();
    let key = ssh_key::PrivateKey::from(ssh_key::private::Ed25519Keypair::from_seed(&[7; 32]));
    sandbox.write("key", key.to_openssh(ssh_key::LineEnding::LF).unwrap().as_bytes());
    sandbox.write("signers", format!("source {}\n", key.public_key().to_openssh().unwrap()));
    sandbox.reword("source.db", 1, "edited");
    let [produce, apply] =
        ["delta produce --base base --db source.db --out", "delta apply --db replica.db --signers signers --delta"];
    sandbox.ok(&format!("{produce} delta"));
    sandbox.refuses(&format!("{apply} delta"), "missing_signature");
    sandbox.ok(&format!("{produce} delta.tar --sign-key key"));
    assert_eq!(sandbox.ok(&format!("{apply} delta.tar"))["signer"], "source");
    sandbox.assert_in_step();
}
