//! Hosts, origins, tokens, and clients that send too much or too slowly.

use std::io::Write;

use super::server::{Server, USUAL, message};
use crate::support::{Run, Sandbox};

fn status(server: &Server, headers: &str) -> u16 {
    server.send(&message("GET", "/v1/health", headers, "")).status
}

#[test]
fn foreign_hosts_and_origins_are_refused() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db --allow-host Memory.test");
    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:8", "[::1]:8", "memory.test:80"] {
        assert_eq!(status(&server, &format!("Host: {host}\r\n")), 200, "{host}");
    }
    let foreign =
        ["evil.test", "localhost.evil.test", "127.0.0.1.evil.test", "evil.test@localhost", "192.0.2.1", "0.0.0.0", ""];
    for host in foreign.into_iter().chain(["localhost\r\nHost: evil.test"]) {
        assert_eq!(status(&server, &format!("Host: {host}\r\n")), 403, "{host}");
    }
    assert_eq!(status(&server, ""), 403);
    server.get("http://evil.test/v1/health").refused(403, "foreign_host");

    let from = |origin: &str| status(&server, &format!("Host: localhost:7\r\nOrigin: {origin}\r\n"));
    assert_eq!(["http://localhost:7", "http://127.0.0.1:7"].map(from), [200; 2]);
    assert_eq!(
        ["http://evil.test:7", "null", "http://localhost:3000", "http://localhost", "file://", ""].map(from),
        [403; 6]
    );

    let fact = r#"{"identifier": "a", "fact": "b"}"#;
    server
        .send(&message("POST", "/v1/add", &format!("{USUAL}Origin: https://evil.test\r\n"), fact))
        .refused(403, "foreign_origin");
    for kind in ["text/plain", "text/plain; application/json"] {
        let form = format!("Host: localhost\r\nContent-Type: {kind}\r\n");
        server.send(&message("POST", "/v1/add", &form, fact)).refused(422, "invalid_request");
    }
    assert_eq!(server.get("/v1/health").ok()["memory_count"], 0);
}

#[test]
fn an_address_that_is_not_loopback_needs_a_token() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "\n");
    sandbox.write("token", "\u{feff}open-sesame\r\n");
    for more in ["--host 0.0.0.0", "--host ::", "--host 0.0.0.0 --token=", "--token-file empty"] {
        sandbox.refuses(&format!("serve --db brain.db --port 0 {more}"), "token_required");
    }
    let server = Server::start(&sandbox, "--db brain.db --host 0.0.0.0 --token-file token");
    let with = |authorization: &str| status(&server, &format!("Host: 192.0.2.1\r\nAuthorization: {authorization}\r\n"));
    assert_eq!(["Bearer open-sesame", "bearer open-sesame", "Basic dTpvcGVuLXNlc2FtZQ=="].map(with), [200; 3]);
    assert_eq!(
        ["Bearer open-sesam", "Bearer open-sesame2", "Bearer ", "open-sesame", "Basic dTp4"].map(with),
        [401; 5]
    );
    assert_eq!(server.get("/openapi.json").header("www-authenticate"), Some("Bearer"));
    assert_eq!(status(&server, "Host: evil.test\r\nAuthorization: Bearer open-sesame\r\n"), 403);

    let ask = format!("status --port {}", server.port);
    assert_eq!(sandbox.run(&format!("--json {ask}")).json()["error"]["reason"], "token_required");
    assert!(Run::of(sandbox.command(&ask).env("HOTMEM_TOKEN", "open-sesame")).stdout.starts_with("Status: ok\n"));
    if cfg!(unix) {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(b"open-sesame\n").unwrap();
        drop(writer);
        let run = Run::of(sandbox.command(&format!("{ask} --token-file /dev/stdin")).stdin(reader));
        assert!(run.stdout.starts_with("Status: ok\n"), "{run:?}");
    }
    assert!(!Run::of(sandbox.command("serve --help").env("HOTMEM_TOKEN", "open-sesame")).stdout.contains("sesame"));
}

#[test]
fn bodies_are_bounded() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--db brain.db");
    let head = |framing: &str| format!("POST /v1/add HTTP/1.1\r\n{USUAL}{framing}\r\n\r\n");
    server.send(&head("Content-Length: 99999999999")).refused(413, "limit_exceeded");
    server.send(&head("Content-Length: 99999999\r\nExpect: 100-continue")).refused(413, "limit_exceeded");
    let too_long = " ".repeat(2 * hotmem::limits::REQUEST_BYTES);
    server.send(&message("POST", "/v1/add", USUAL, &too_long)).refused(413, "limit_exceeded");
    let chunked = format!("{}{:x}\r\n{too_long}\r\n0\r\n\r\n", head("Transfer-Encoding: chunked"), too_long.len());
    server.send(&chunked).refused(413, "limit_exceeded");

    let fact = r#"{"identifier": "a", "fact": "b"}"#;
    let largest = fact.to_owned() + &too_long[..hotmem::limits::REQUEST_BYTES - fact.len()];
    server.send(&message("POST", "/v1/add", USUAL, &largest)).ok();
    let deep = format!(
        r#"{{"identifier": "a", "fact": "c", "metadata": {{"a": {}{}}}}}"#,
        "[".repeat(99_999),
        "]".repeat(99_999)
    );
    server.send(&message("POST", "/v1/add", USUAL, &deep)).refused(422, "invalid_request");
}

#[cfg(unix)]
#[test]
fn stalled_clients_do_not_lock_the_others_out() {
    use super::server::Reply;
    use crate::support::BINARY;

    let sandbox = Sandbox::new();
    let mut command = sandbox.program("/bin/sh");
    command.args(["-c", "ulimit -n 80 && exec \"$0\" serve --port 0 --db brain.db", BINARY]);
    let server = Server::of(command);
    let starts = ["", "GET /v1/he", "POST /v1/add HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"];
    let _stalled = Vec::from_iter(starts.iter().cycle().take(120).map(|start| server.begin(start)));
    let mut prompt = server.connect();
    prompt.set_read_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
    prompt.write_all(message("POST", "/v1/add", USUAL, r#"{"identifier": "a", "fact": "b"}"#).as_bytes()).unwrap();
    Reply::read(&prompt).unwrap().ok();
}
