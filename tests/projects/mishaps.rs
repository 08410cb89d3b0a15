//! Races, kills, damage and planted links.

use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::json;

use super::shop::{GOAL, Shop, THREAD};

#[test]
fn saves_at_once_write_one_revision() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    let saves = Vec::from_iter((0..5).map(|_| shop.command("save").stdout(Stdio::null()).spawn().unwrap()));
    saves.into_iter().for_each(|mut save| assert!(save.wait().unwrap().success()));
    assert_eq!(shop.revisions(), 1);
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_kill_or_a_full_disk_at_any_step_of_a_save_loses_nothing() {
    for kind in ["kill", "full"] {
        let shop = Shop::new();
        let mut session = shop.half_done();
        shop.claude("s1", &session);
        shop.ok("save");
        for step in 0.. {
            session = session.says(&format!("We decided to use variant{step}."));
            shop.claude("s1", &session);
            let run = crate::support::Run::of(&mut crate::support::shim::faulty(shop.command("save"), kind, 3 * step));
            let log = shop.ok("log");
            assert_eq!((&log["warnings"], &log["current"]["contract"]["goal"]), (&json!([]), &json!(GOAL)), "{run:?}");
            shop.ok("save");
            let log = shop.ok("log");
            assert_eq!(log["decisions"].as_array().unwrap().len(), step + 1, "{run:?}");
            assert!(log["current"]["brief"].as_str().unwrap().contains(&format!("variant{step}.")));
            if !run.stderr.contains("fault reached") {
                assert!(step > 5);
                break;
            }
        }
        assert!(!shop.files().keys().any(|path| path.to_string_lossy().contains("hotmem-tmp")));
    }
}

#[test]
fn a_damaged_revision_is_passed_over_and_never_overwritten() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop.ok("save");
    shop.claude("s1", &shop.half_done().says("More."));
    shop.ok("save");
    shop.edit(&format!("{THREAD}/000002/resume-brief.json"), "discount", "DISCOUNT");

    let log = shop.ok("log");
    assert_eq!((&log["current"]["revision"], &log["warnings"][0]["reason"]), (&json!(1), &json!("damaged_revision")));
    assert!(shop.hook("SessionStart", "s2").unwrap().contains(GOAL));
    assert_eq!(shop.run("doctor").code, Some(1));
    assert_eq!(shop.ok("save")["revision"], 3);
    assert_eq!(shop.ok("doctor")["problems"], 0);
    assert!(shop.read(&format!("{THREAD}/000002/resume-brief.json")).contains("DISCOUNT"));
}

#[test]
fn damaged_bookkeeping_only_costs_a_full_reading() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop.ok("save");
    for (folder, count) in [("bookmarks", 2), ("sessions", 3)] {
        let file = shop.path(".hotmem/local/captured").join(folder).read_dir().unwrap().next().unwrap().unwrap();
        std::fs::write(file.path(), "{\"version\": ").unwrap();
        shop.claude("s1", &shop.half_done().says(&"more ".repeat(count)));
        let saved = shop.ok("save");
        assert_eq!((&saved["revision"], &saved["goal"]), (&json!(count), &json!(GOAL)));
    }
}

#[test]
fn a_planted_link_is_never_followed() {
    let inside = [
        "",
        "/local",
        "/local/.gitignore",
        "/local/key",
        "/local/captured",
        "/local/captured/threads/main",
        "/local/captured/history.sqlite",
        "/local/captured/sessions",
    ];
    for name in inside.map(|name| format!(".hotmem{name}")) {
        let shop = Shop::new();
        shop.claude("s1", &shop.half_done());
        shop.ok("save");
        std::fs::rename(shop.path(&name), shop.path("../tmp/outside")).unwrap();
        symlink(shop.path("../tmp/outside"), shop.path(&name)).unwrap();
        shop.claude("s1", &shop.half_done().says("More."));
        shop.refuses("save", "planted_link");
        let outside = || Vec::from_iter(shop.files().into_iter().filter(|(path, _)| path.starts_with("tmp")));
        let before = outside();
        shop.hook("Stop", "s1");
        shop.run("withdraw --delete");
        assert_eq!(outside(), before, "{name}");
    }
}

#[test]
fn transcripts_are_only_read() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    let agents = || Vec::from_iter(shop.files().into_iter().filter(|(path, _)| path.starts_with("home/.claude")));
    let before = agents();
    for command in ["save", "switch grok --no-launch", "done", "doctor", "withdraw --delete"] {
        shop.ok(command);
    }
    assert_eq!(agents(), before);
}
