//! What was captured under older rules of redaction is redacted again.

use std::fs;

use serde_json::json;

use super::shop::{GOAL, Shop, THREAD};
use crate::http::server::Server;
use crate::support::mcp::Mcp;

const CAPTURED: &str = ".hotmem/local/captured";
/// The second is the first as the full-text index keeps it.
const SECRETS: [&str; 4] = ["Heron19Vale", "ron19val", "4012 8888 8888 1881", "buy Globex"];

/// A project as release 0.3.0 left it. See `captured-by-0.3.0/README.md`.
fn old_project() -> Shop {
    let shop = Shop::new();
    let archive =
        fs::File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/projects/captured-by-0.3.0/captured.tar.gz"));
    tar::Archive::new(flate2::read::GzDecoder::new(archive.unwrap())).unpack(shop.path(".hotmem/local")).unwrap();
    assert!(SECRETS.iter().all(|secret| shop.holds(secret)));
    shop
}

#[track_caller]
fn assert_clean(shop: &Shop) {
    assert_eq!(Vec::from_iter(SECRETS.into_iter().filter(|secret| shop.holds(secret))), [""; 0]);
}

#[test]
fn opening_a_project_leaves_no_byte_of_an_old_secret_and_loses_nothing_else() {
    let shop = old_project();
    let log = shop.ok("log");
    assert_clean(&shop);
    assert_eq!((log["revisions"].as_array().unwrap().len(), &log["warnings"]), (2, &json!([])));
    assert!(log["current"]["brief"].as_str().unwrap().contains(GOAL));
    assert!(log["decisions"].to_string().contains("keep the rates in a table"));
    assert!(shop.ok("ask discount").to_string().contains("[REDACTED:password]"));
    shop.ok(&format!("handoff verify {THREAD}/000001"));
}

#[test]
fn a_read_only_server_writes_nothing_and_hands_out_no_old_secret() {
    let shop = old_project();
    let (before, revision) = (shop.files(), shop.path(&format!("{THREAD}/000001")));
    let server = Server::start(&shop, "--read-only");
    server.post("/v1/handoff/verify", json!({"package": revision})).refused(403, "path_not_allowed");
    let mut mcp = Mcp::start(shop.command("mcp --read-only"));
    mcp.refuses("handoff_inspect", json!({"package": revision}), "path_not_allowed");
    let mut said = mcp.ok("resume_brief", json!({})).to_string();
    for question in ["discount", "password", "card 4012", "Globex", "what did we decide?"] {
        said += &mcp.ok("ask", json!({"question": question, "top_k": 100})).to_string();
    }
    assert!(said.contains("[REDACTED:password]") && !SECRETS.iter().any(|secret| said.contains(secret)), "{said}");
    drop((server, mcp));
    assert_eq!(shop.files(), before);
}

#[test]
fn it_is_done_once_and_also_by_a_hook() {
    let shop = old_project();
    shop.hook("Stop", "unknown");
    assert_clean(&shop);
    shop.write(&format!("{CAPTURED}/bookmarks/later.json"), "{}");
    shop.ok("log");
    assert!(shop.path(&format!("{CAPTURED}/bookmarks/later.json")).exists());
}

#[test]
fn a_swap_that_was_cut_off_is_finished() {
    for left_as in ["old", "new"] {
        let shop = old_project();
        let (revision, staging) = (shop.path(&format!("{THREAD}/000001")), format!("{THREAD}/.000001.hotmem-tmp"));
        for file in fs::read_dir(&revision).unwrap().map(Result::unwrap) {
            shop.write(&format!("{staging}/{left_as}/{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
        if left_as == "old" {
            fs::remove_dir_all(revision).unwrap();
        }
        assert_eq!(shop.revisions(), 2);
        assert_clean(&shop);
    }
}

#[test]
fn a_damaged_revision_is_cleaned_and_stays_damaged() {
    let shop = old_project();
    shop.edit(&format!("{THREAD}/000001/session.jsonl"), "discount", "discOunt");
    assert_eq!(shop.revisions(), 1);
    assert_clean(&shop);
}

#[test]
fn a_new_capture_keeps_no_secret_even_in_pieces() {
    let shop = Shop::new();
    let prompt = format!("{GOAL}. <private>It is quiet. We decided to buy Globex. Tell nobody.</private>");
    shop.claude("s1", &shop.asked(&prompt).runs("pytest --db-password Heron19Vale", 1, "1 failed").says("It fails."));
    shop.ok("save");
    assert_clean(&shop);
}

#[test]
fn doctor_names_a_record_file_that_holds_a_secret() {
    let shop = Shop::new();
    shop.ok("record add note Clean");
    shop.write(
        ".hotmem/records/old.md",
        "---\nid: old\nkind: note\ntitle: Access\n---\npw for the db is Heron19Vale\n",
    );
    let report = shop.run("doctor --json").json();
    let named = Vec::from_iter(report["checks"].as_array().unwrap().iter().filter(|check| check["check"] == "secrets"));
    assert_eq!(named.len(), 1);
    assert_eq!(named[0]["message"], ".hotmem/records/old.md, line 6, holds a secret (password)");
}

#[cfg(target_os = "linux")]
#[test]
fn a_kill_at_any_step_is_made_good_by_the_next_opening() {
    for step in (0..).step_by(7) {
        let shop = old_project();
        let run = crate::support::Run::of(&mut crate::support::shim::faulty(shop.command("log"), "kill", step));
        let log = shop.ok("log");
        assert_clean(&shop);
        assert_eq!(log["revisions"].as_array().unwrap().len(), 2, "{step}");
        assert!(log["decisions"].to_string().contains("keep the rates in a table"), "{step}");
        if !run.stderr.contains("fault reached") {
            assert!(step > 20);
            break;
        }
    }
}
