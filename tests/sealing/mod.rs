//! Packages as one file, signed and encrypted. Stock tar, ssh-keygen and age meet them in `tests/interop`.

mod archives;
mod cases;
mod damage;
mod encryption;
#[cfg(target_os = "linux")]
mod kills;
mod replacing;
mod salvage;
mod signing;

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;

use crate::support::{Sandbox, facts};
use age::secrecy::ExposeSecret;
use hotmem::sealing::Prompt;
use serde_json::json;
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

/// Text that every record of `brain.db` has.
const SECRET: &str = "of the brain";

/// `brain.db` with facts and a file reference, a session in `export`, the SSH keys `alice` and `eve`, the age
/// keys `bob` and `carol`, each with its `.pub`, and `signers`, which allows `alice`.
pub fn office() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", format!("notes {SECRET}"));
    let file = json!({"id": "file", "identifier": "notes", "memory_type": "file", "source_uri": "notes.txt", "byte_length": 18});
    sandbox.store("brain.db", &[facts(30), vec![file]].concat());
    sandbox.write("export/export.json", r#"{"format": "codex-export-v1", "session": {"id": "s1"}}"#);
    let turn = json!({"id": "e1", "seq": 1, "type": "turn", "role": "user", "text": format!("Draw a map {SECRET}")});
    let memory =
        json!({"id": "e2", "seq": 2, "type": "memory_item", "identifier": "map", "fact": format!("A map {SECRET}")});
    sandbox.write_lines("export/session.jsonl", &[turn, memory]);
    for (seed, name) in [(1, "alice"), (2, "eve")] {
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&[seed; 32]));
        sandbox.write(name, key.to_openssh(LineEnding::LF).unwrap());
        sandbox.write(&format!("{name}.pub"), key.public_key().to_openssh().unwrap() + "\n");
    }
    for name in ["bob", "carol"] {
        #[expect(deprecated, reason = "these are the keys that age-keygen makes")]
        let key = age::x25519::Identity::generate();
        sandbox.write(name, format!("# a comment\n{}\n", key.to_string().expose_secret()));
        sandbox.write(&format!("{name}.pub"), format!("{}\n", key.to_public()));
    }
    sandbox.write("signers", format!("alice@example.com {}", sandbox.read("alice.pub")));
    sandbox
}

const PREPARE: &str = "handoff prepare --source export --consent yes --out";

fn bytes(sandbox: &Sandbox, name: &str) -> Vec<u8> {
    fs::read(sandbox.path(name)).unwrap()
}

fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

/// Runs a command with these bytes in a pipe as its stdin.
fn pipe(sandbox: &Sandbox, arguments: &str, input: &[u8]) -> std::process::Output {
    let mut command = sandbox.command(arguments);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that refuses its input need not read all of it.
    let _ = child.stdin.take().unwrap().write_all(input);
    child.wait_with_output().unwrap()
}

fn members(archive: &[u8]) -> Vec<(String, Vec<u8>)> {
    let read = |member: std::io::Result<tar::Entry<'_, &[u8]>>| {
        let (mut member, mut content) = (member.unwrap(), Vec::new());
        member.read_to_end(&mut content).unwrap();
        (member.path().unwrap().display().to_string(), content)
    };
    tar::Archive::new(archive).entries().unwrap().map(read).collect()
}

fn pack(members: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, content.as_slice()).unwrap();
    }
    builder.into_inner().unwrap()
}

/// Gives these answers in turn, and fails the test if it is asked for more.
fn answering(answers: &'static [&'static str]) -> Option<Prompt> {
    let answers = parking_lot::Mutex::new(answers.iter());
    Some(Prompt::new(move |question| Ok((*answers.lock().next().expect(question)).to_owned())))
}
