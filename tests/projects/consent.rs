//! Nothing is captured without this user's consent for this checkout.

use std::os::unix::fs::PermissionsExt;

use super::shop::{GOAL, Shop};
use crate::support::Run;

#[test]
fn without_consent_nothing_is_captured() {
    let shop = Shop::without_consent();
    shop.claude("s1", &shop.half_done());
    shop.refuses("save", "no_project");
    shop.refuses("init --consent=", "consent_required");
    shop.write(".hotmem/records/README.md", "came with the repository");
    for command in ["save", "switch codex --no-launch", "done"] {
        shop.refuses(command, "no_consent");
    }
    let before = shop.files();
    for event in ["SessionStart", "Stop", "PreCompact", "SessionEnd"] {
        assert_eq!(shop.hook(event, "s1"), None);
    }
    assert_eq!(shop.files(), before);
}

#[test]
#[ignore = "needs git"]
fn the_private_part_is_ignored_by_git_and_closed_to_others() {
    let shop = Shop::without_consent();
    shop.git("init -q");
    shop.write("src/a.txt", "");
    assert_eq!(shop.run_in("src", "init --consent yes --json").json()["project"], shop.root());
    shop.claude("s1", &shop.half_done());
    shop.ok("save");
    assert_eq!(shop.git("status --porcelain"), "?? src/\n");
    assert_eq!(shop.path(".hotmem/local").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
#[ignore = "needs git"]
fn a_clone_has_no_consent_even_if_everything_was_committed() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop.ok("save");
    for command in ["init -q", "add -f .hotmem", "commit -qm all", "clone -q . ../clone"] {
        shop.git(command);
    }
    let reason = |arguments| shop.run_in("../clone", arguments).json()["error"]["reason"].take();
    assert_eq!(reason("save --json"), "no_consent");
    assert_eq!(reason("init --consent yes --json"), "tracked_private_files");
    let start =
        serde_json::json!({"hook_event_name": "SessionStart", "session_id": "s2", "cwd": shop.path("../clone")});
    assert_eq!(shop.hook_with("hook", start.to_string().as_bytes()), "");

    // Withdrawing there leaves the original's consent alone.
    assert_eq!(shop.run_in("../clone", "withdraw --json").json()["withdrawn"], false);
    shop.ok("save");
}

#[test]
fn consent_is_one_users() {
    let shop = Shop::new();
    let run = Run::of(shop.command("save --json").env("HOME", shop.path("../tmp")));
    assert_eq!(run.json()["error"]["reason"], "no_consent");
}

#[test]
#[ignore = "needs git"]
fn a_moved_project_keeps_its_consent_and_its_memory() {
    let shop = Shop::new();
    shop.git("init -q");
    let transcript = shop.claude("s1", &shop.half_done());
    shop.run_in("", "save");
    for name in [".hotmem", ".git"] {
        std::fs::create_dir_all(shop.path("../moved")).unwrap();
        std::fs::rename(shop.path(name), shop.path("../moved").join(name)).unwrap();
    }
    let log = shop.run_in("../moved", "log --json").json();
    assert_eq!(log["current"]["contract"]["goal"], GOAL);
    assert_eq!(log["current"]["contract"]["git"]["drift"]["detected"], false);
    assert!(transcript.exists() && shop.run_in("../moved", "switch codex --no-launch").code == Some(0));
}

#[test]
fn consent_can_be_withdrawn_and_the_captures_deleted() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop.ok("add --identifier own --fact mine");
    shop.ok("switch claude --no-launch");
    assert_eq!(shop.ok("withdraw")["kept"], true);
    shop.refuses("save", "no_consent");
    assert_eq!(shop.hook("SessionStart", "s2"), None);
    assert!(shop.holds("discount"));

    assert_eq!(shop.ok("withdraw --delete")["deleted"], true);
    assert!(!shop.holds("discount"));
    assert_eq!(shop.ok("list")[0]["fact_text"], "mine");
    shop.ok("init --consent again");
    assert_eq!(shop.ok("save")["revision"], 1);
}

#[test]
fn inside_a_project_db_defaults_to_its_store() {
    let shop = Shop::without_consent();
    assert_eq!(shop.run("list").code, Some(2));
    shop.ok("init --consent yes");
    shop.write("deep/er/file", "");
    assert_eq!(shop.run_in("deep/er", "add --identifier a --fact zebra").code, Some(0));
    assert_eq!(shop.ok("search zebra")[0]["content"], "zebra");
    assert_eq!(shop.ok("snapshot --file backup --package")["exported"], 1);
    shop.ok("init --consent twice");
    assert_eq!(shop.ok("hydrate --file backup")["skipped_dupes"], 1);
}

#[test]
fn a_copy_has_no_consent_and_cannot_end_that_of_the_original() {
    let shop = Shop::new();
    let copy = |from: &str, to: &str| {
        assert_eq!(Run::of(shop.with_path(shop.program("/bin/cp")).args(["-pR", from, to])).code, Some(0));
    };
    let reason = |folder| shop.run_in(folder, "save --json").json()["error"]["reason"].take();
    copy(".", "../copy");
    assert_eq!(reason("../copy"), "no_consent");
    shop.run_in("../copy", "init --consent yes");
    assert_eq!([reason(""), reason("../copy")], ["nothing_saved"; 2]);

    std::fs::rename(shop.path("../copy"), shop.path("../moved")).unwrap();
    assert_eq!(reason("../moved"), "nothing_saved");
    copy("../moved", "../second");
    assert_eq!(reason("../second"), "no_consent");
}

#[test]
fn the_home_folder_is_no_project_even_if_it_is_a_repository() {
    let shop = Shop::without_consent();
    shop.write("../home/.git/HEAD", "");
    shop.write("../home/notes/a.txt", "");
    assert_eq!(shop.run_in("../home", "init --consent yes").code, Some(1));
    assert_eq!(shop.run_in("../home/notes", "init --consent yes").code, Some(0));
    assert!(shop.path("../home/notes/.hotmem").exists() && !shop.path("../home/.hotmem").exists());
}
