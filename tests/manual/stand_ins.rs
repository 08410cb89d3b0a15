//! What a reader of the manual has, and a test machine may lack: other programs, a model and an agent's session.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use super::checkout;
use crate::support::{BINARY, Sandbox};

const SCRIPTS: [(&str, &str); 6] = [
    ("cargo", ":"),
    ("claude", ":"),
    ("codex", ":"),
    // The other machine is this folder.
    ("ssh", r#"shift; exec "$@""#),
    ("aws", "exec hotmem verify - --identity bob"),
    // The exporter that the manual runs with it.
    (
        "python3",
        r#"test -f "$1" && hotmem hydrate --file "$2" --db "$3.db" && hotmem snapshot --db "$3.db" --file "$3" --package"#,
    ),
];

/// Returns the folder of the programs.
pub fn install(sandbox: &Sandbox) -> PathBuf {
    for (name, script) in SCRIPTS {
        sandbox.write(&format!("../bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(sandbox.path("../bin").join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    crate::search::models::write_bert(sandbox, "../model", 0);
    symlink(BINARY, sandbox.path("../bin/hotmem")).unwrap();
    symlink(checkout().join("examples"), sandbox.path("examples")).unwrap();

    let project = fs::canonicalize(sandbox.path("")).unwrap().display().to_string();
    let session = sandbox.read("examples/handoff/session.jsonl").replace("/srv/shop", &project);
    let folder = project.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    sandbox.write(&format!("../home/.claude/projects/{folder}/example.jsonl"), session);
    fs::create_dir(sandbox.path("../home/.codex")).unwrap();
    sandbox.path("../bin")
}

/// Does the work of a command that no script can stand in for. Returns whether it is one.
pub fn run(words: &[String], sandbox: &Sandbox) -> bool {
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", name] => make_key(sandbox, name),
        ["curl", ref options @ .., url] => request(options, url),
        // Tests of their own run the scripts, which need bash.
        [script] if Path::new(script).starts_with("examples") => assert!(sandbox.path(script).is_file(), "{script}"),
        _ => return false,
    }
    true
}

fn make_key(sandbox: &Sandbox, name: &str) {
    assert!(!sandbox.path(name).exists(), "ssh-keygen would ask before it replaces {name}");
    let seed = const_hex::decode_to_array(crate::support::sha256(name)).unwrap();
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&seed));
    sandbox.write(name, key.to_openssh(LineEnding::LF).unwrap());
    sandbox.write(&format!("{name}.pub"), key.public_key().to_openssh().unwrap() + "\n");
}

fn request(options: &[&str], url: &str) {
    let option = |name: &str| options.chunks(2).find(|pair| pair[0] == name).map(|pair| pair[1]);
    let (body, (host, path)) = (option("--json").unwrap_or_default(), url.split_once('/').unwrap());
    let method = option("-X").unwrap_or(if body.is_empty() { "GET" } else { "POST" });
    let (mut stream, mut reply) = (TcpStream::connect(host).unwrap(), String::new());
    let headers = format!("Host: {host}\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
    let last = format!("Authorization: Bearer {}\r\nConnection: close", option("--oauth2-bearer").unwrap_or_default());
    write!(stream, "{method} /{path} HTTP/1.1\r\n{headers}\r\n{last}\r\n\r\n{body}").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{url}: {reply}");
}
