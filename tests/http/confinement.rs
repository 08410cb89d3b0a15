//! No path in a request leads out of the allowed folders, or into the store's own files.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::server::{Server, reference, write_export};
use crate::support::{Sandbox, facts};

/// A mount with ways out of it, and the paths that take them.
fn with_ways_out() -> (Sandbox, Server, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.write_lines("mount-private/secret.jsonl", &facts(1));
    write_export(&sandbox, "mount/export");
    let server = Server::start(&sandbox, "--mount mount");
    let secret = sandbox.path("mount-private/secret.jsonl").display().to_string();
    #[cfg(unix)]
    for (target, link) in [
        (&*secret, "link.jsonl"),
        ("../mount-private", "door"),
        ("../mount-private/new.jsonl", "dangling.jsonl"),
        ("hotmem.sqlite", "alias.jsonl"),
    ] {
        symlink(target, sandbox.path("mount").join(link)).unwrap();
    }
    fs::hard_link(sandbox.path("mount/hotmem.sqlite"), sandbox.path("mount/twin.jsonl")).unwrap();
    let relative = [
        "../mount-private/secret.jsonl",
        "../mount-private/absent.jsonl",
        "export/../../mount-private/secret.jsonl",
        "twin.jsonl",
        "hotmem.sqlite",
        "hotmem.sqlite-wal",
        "hotmem.sqlite-shm",
        "hotmem.sqlite-journal",
        "HOTMEM.sqlite-Journal",
    ];
    let linked = [
        "link.jsonl",
        "door/secret.jsonl",
        "door/new/deep.jsonl",
        "door/../escaped.jsonl",
        "dangling.jsonl",
        "alias.jsonl",
    ];
    let relative = relative.into_iter().chain(linked.into_iter().filter(|_| cfg!(unix)));
    let paths = relative.map(String::from).chain([format!("file://{secret}"), secret]).collect();
    (sandbox, server, paths)
}

#[test]
fn every_path_of_every_route_is_confined() {
    let (sandbox, server, paths) = with_ways_out();
    let names = || Vec::from_iter(sandbox.files().into_keys().filter(|name| !name.ends_with("hotmem.sqlite-wal")));
    let before = (names(), sandbox.read("mount-private/secret.jsonl"));
    for path in &paths {
        for (route, request) in [
            ("add", reference(path, 1)),
            ("snapshot", json!({"path": path})),
            ("snapshot", json!({"file": path, "package": true})),
            ("hydrate", json!({"path": path})),
            ("hydrate", json!({"file": path})),
            ("verify", json!({"path": path})),
            ("handoff/prepare", json!({"source": path, "output": "out", "consent": "yes"})),
            ("handoff/prepare", json!({"source": "export", "output": path, "consent": "yes"})),
            ("handoff/verify", json!({"package": path})),
            ("handoff/hydrate", json!({"package": path})),
        ] {
            let reply = server.post(&format!("/v1/{route}"), request);
            assert_eq!(reply.status, 403, "{route} {path}: {}", reply.text());
        }
        server.get(&format!("/v1/handoff/inspect?package={path}")).refused(403, "path_not_allowed");
    }
    for output in
        [".", "absent/../../escaped.jsonl", "hotmem.sqlite.attachments/x", ".hotmem.sqlite.hotmem-tmp/x", "a\0b"]
    {
        assert!((400..500).contains(&server.post("/v1/snapshot", json!({"path": output})).status), "{output}");
    }
    assert_eq!((names(), sandbox.read("mount-private/secret.jsonl")), before);
    assert_eq!(server.get("/v1/health").ok()["memory_count"], 0);
}

#[test]
fn references_from_a_package_are_confined_too() {
    let (sandbox, server, paths) = with_ways_out();
    let record = |(id, uri)| json!({"id": format!("f{id}"), "identifier": "x", "memory_type": "file", "source_uri": uri, "byte_length": 9});
    sandbox.write_lines("mount/planted.jsonl", &Vec::from_iter(paths.iter().enumerate().map(record)));
    assert_eq!(server.post("/v1/hydrate", json!({"path": "planted.jsonl"})).ok()["loaded"], paths.len());
    for id in 0..paths.len() {
        server.bytes(&format!("f{id}")).refused(403, "path_not_allowed");
        let shown = server.post(&format!("/v1/memory/f{id}/hydrate"), json!({"profile": "full", "verify": false})).ok();
        assert_eq!((&shown["content"], &shown["exists"]), (&Value::Null, &json!(false)));
    }
    let files = server.get("/v1/files").ok();
    assert!(files["files"].as_array().unwrap().iter().all(|file| file["exists"] == false && file["size"] == 9));
    server.post("/v1/snapshot", json!({"path": "copy", "copy_attachments": true}));
    assert!(!sandbox.path("mount/copy/attachments").exists());
}

#[test]
fn an_allowed_folder_is_open_and_relative_paths_stay_inside() {
    let sandbox = Sandbox::new();
    sandbox.write("shared/notes.txt", "hello");
    let server = Server::start(&sandbox, "--mount mount --allow-path shared");
    let added = server.post("/v1/add", reference("../shared/notes.txt", 5)).ok();
    assert_eq!(server.bytes(added["memory_id"].as_str().unwrap()).text(), "hello");
    for (typed, lands) in
        [("shared/a.jsonl", "shared/a.jsonl"), ("mount/b.jsonl", "mount/b.jsonl"), ("c.jsonl", "mount/c.jsonl")]
    {
        let shown = server.post("/v1/snapshot", json!({"path": typed})).ok();
        assert!(sandbox.path(lands).is_file() && sandbox.path(shown["path"].as_str().unwrap()).ends_with(lands));
        assert_eq!(server.post("/v1/hydrate", json!({"path": typed})).ok()["skipped_dupes"], 1);
    }
}

#[cfg(unix)]
#[test]
fn a_named_pipe_is_not_waited_for() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--mount mount");
    assert!(sandbox.program("/usr/bin/mkfifo").arg("mount/pipe.jsonl").status().unwrap().success());
    server.post("/v1/hydrate", json!({"path": "pipe.jsonl"})).refused(400, "unsupported_format");
}

#[cfg(unix)]
#[test]
fn a_link_inside_a_session_folder_is_not_followed_out() {
    let sandbox = Sandbox::new();
    write_export(&sandbox, "mount/export");
    fs::rename(sandbox.path("mount/export/session.jsonl"), sandbox.path("private.jsonl")).unwrap();
    symlink(sandbox.path("private.jsonl"), sandbox.path("mount/export/session.jsonl")).unwrap();
    let server = Server::start(&sandbox, "--mount mount");
    for source in ["export", "export/export.json", "."] {
        let request = json!({"source": source, "output": "out", "consent": "yes"});
        server.post("/v1/handoff/prepare", request).refused(403, "path_not_allowed");
    }
}

#[test]
fn a_native_transcript_needs_the_consent_that_its_user_recorded() {
    let sandbox = Sandbox::new();
    sandbox.write("shop/readme", "");
    let prompt = json!({
        "type": "user", "uuid": "u1", "parentUuid": null, "sessionId": "s1", "cwd": sandbox.path("shop"),
        "timestamp": "2026-01-01T00:00:00Z", "message": {"role": "user", "content": "Fix the cart"},
    });
    sandbox.write_lines("s1.jsonl", &[prompt]);
    let server = Server::start(&sandbox, "--db brain.db");
    let prepare =
        || server.post("/v1/handoff/prepare", json!({"source": "s1.jsonl", "output": "out", "consent": "yes"}));
    let in_shop = |arguments| {
        assert!(sandbox.command(arguments).current_dir(sandbox.path("shop")).output().unwrap().status.success())
    };
    prepare().refused(403, "no_consent");
    assert!(!sandbox.path("out").exists());
    in_shop("init --consent yes");
    prepare().ok();
    in_shop("withdraw");
    prepare().refused(403, "no_consent");
}

#[test]
fn a_projects_key_and_captured_sessions_are_out_of_bounds_except_to_read_a_handoff() {
    let sandbox = Sandbox::new();
    sandbox.ok("init --consent yes");
    write_export(&sandbox, "export");
    let revision = ".hotmem/local/captured/threads/main/1";
    sandbox.ok(&format!("handoff prepare --source export --out {revision} --consent yes"));
    let server = Server::start(&sandbox, "");
    for uri in ["key", "captured/threads/main/1/session.jsonl"] {
        server.post("/v1/add", reference(uri, 1)).refused(403, "path_not_allowed");
    }
    server
        .post("/v1/snapshot", json!({"path": sandbox.path(revision), "package": true}))
        .refused(403, "path_not_allowed");
    server.post("/v1/handoff/verify", json!({"package": revision})).ok();
}

#[test]
fn a_read_only_server_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.refuses("serve --port 0 --read-only --mount absent", "not_found");
    sandbox.store("brain.db", &facts(2));
    let before = sandbox.files();
    let server = Server::start(&sandbox, "--db brain.db --read-only");
    for (route, request) in [
        ("add", json!({"identifier": "a", "fact": "b"})),
        ("snapshot", json!({})),
        ("hydrate", json!({})),
        ("handoff/prepare", json!({"source": "s", "output": "o", "consent": "c"})),
        ("handoff/hydrate", json!({"package": "p"})),
        ("memory/id-000000/promote", json!({"to_state": "READY"})),
        ("memory/id-000000/candidate", json!({})),
    ] {
        server.post(&format!("/v1/{route}"), request).refused(403, "read_only");
    }
    assert_eq!(server.search(json!({"query": "brain"})).len(), 2);
    assert_eq!(sandbox.files(), before);
}
