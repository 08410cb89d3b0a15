//! All worktrees of a repository share one consent and one history.

use serde_json::{Value, json};

use super::each;
use super::shop::Shop;
use super::tasks::{CART, LOGIN, cart};
use crate::handoffs::transcripts::Claude;
use crate::support::{Run, with};

fn repository() -> Shop {
    let shop = Shop::without_consent();
    shop.write("cart.py", "one");
    for command in ["init -q -b trunk", "add .", "commit -qm first"] {
        shop.git(command);
    }
    shop
}

fn real(shop: &Shop, folder: &str) -> String {
    shop.path(folder).canonicalize().unwrap().display().to_string()
}

/// Runs a hook that finds git, for a session that works in `folder`.
fn hook(shop: &Shop, folder: &str, event: &str, id: &str, session: Option<Claude>) -> String {
    let transcript = format!("../tmp/{id}.jsonl");
    if let Some(session) = session {
        shop.write_lines(
            &transcript,
            &Vec::from_iter(session.lines.into_iter().map(|line| with(line, json!({"sessionId": id})))),
        );
    }
    let call = json!({"hook_event_name": event, "session_id": id, "transcript_path": shop.path(&transcript), "cwd": real(shop, folder), "source": "startup"});
    shop.write("../tmp/call", call.to_string());
    Run::of(shop.with_path(shop.command("hook")).stdin(std::fs::File::open(shop.path("../tmp/call")).unwrap())).stdout
}

fn login_in(shop: &Shop, folder: &str) -> Option<Claude> {
    Some(Claude::at(&real(shop, folder)).user(LOGIN).edits("auth.py"))
}

fn log_in(shop: &Shop, folder: &str) -> Value {
    shop.run_in(folder, "log --json").json()
}

#[test]
#[ignore = "needs git"]
fn a_worktree_has_its_own_task_which_outlives_it_and_a_clean() {
    let shop = repository();
    shop.ok("init --consent yes");
    hook(&shop, "", "Stop", "cart", Some(cart(&shop)));
    shop.git("worktree add -q ../login");
    assert!(hook(&shop, "../login", "SessionStart", "login", None).contains("## Open tasks"));
    hook(&shop, "../login", "Stop", "login", login_in(&shop, "../login"));
    for (folder, own, other) in [("../login", LOGIN, CART), ("", CART, LOGIN)] {
        let brief = hook(&shop, folder, "SessionStart", own, None);
        assert!(brief.contains(own) && !brief.contains(other) && !brief.contains("## Drift"), "{brief}");
    }
    let report = shop.run_in("", "switch codex --no-launch --task login --json").json();
    assert_eq!(report["folder"], real(&shop, "../login"));

    shop.git("worktree remove --force ../login");
    shop.git("clean -xdffq");
    assert_eq!(each(&log_in(&shop, "")["tasks"], "branch"), ["trunk", "login"]);
    assert!(hook(&shop, "", "SessionStart", "s3", None).contains(CART));
}

#[test]
#[ignore = "needs git"]
fn a_folder_that_only_points_at_the_repository_is_given_nothing() {
    let shop = repository();
    shop.ok("init --consent yes");
    hook(&shop, "", "Stop", "cart", Some(cart(&shop)));
    shop.git("worktree add -q ../real");
    for target in [".git", ".git/worktrees/real"] {
        shop.write("../download/.git", format!("gitdir: {}\n", real(&shop, target)));
        assert_eq!(hook(&shop, "../download", "SessionStart", "s1", None), "");
    }
}

#[test]
#[ignore = "needs git"]
fn work_in_a_submodule_is_captured_and_its_drift_is_seen() {
    let shop = repository();
    shop.git("clone -q . ../library");
    shop.git("-c protocol.file.allow=always submodule add -q ../library vendor/library");
    shop.git("commit -qm second");
    shop.ok("init --consent yes");
    hook(&shop, "vendor/library", "Stop", "login", login_in(&shop, "vendor/library"));
    assert_eq!(each(&log_in(&shop, "")["tasks"], "goal"), [LOGIN]);
    let drifted = || log_in(&shop, "")["current"]["contract"]["git"]["drift"]["files"].take();
    assert_eq!(drifted(), json!([]));
    shop.git("-C vendor/library commit -q --allow-empty -m third");
    assert_eq!(drifted(), json!(["vendor/library/"]));
}

#[test]
#[ignore = "needs git"]
fn drift_does_not_vanish_because_a_session_began() {
    let shop = repository();
    shop.ok("init --consent yes");
    hook(&shop, "", "Stop", "cart", Some(cart(&shop)));
    shop.write("cart.py", "two");
    assert!(hook(&shop, "", "SessionStart", "s1", None).contains("## Drift"));
    hook(&shop, "", "Stop", "s1", Some(shop.asked("hi").says("Hello!")));
    assert!(hook(&shop, "", "SessionStart", "s2", None).contains("## Drift"));
    hook(&shop, "", "Stop", "s2", Some(shop.asked("continue").edits("cart.py")));
    assert!(!hook(&shop, "", "SessionStart", "s3", None).contains("## Drift"));
}

#[test]
fn a_session_that_was_relocated_belongs_where_it_is_now() {
    let shop = Shop::new();
    let relocated = |to: String| json!({"type": "relocated", "relocatedCwd": to});
    let elsewhere = real(&shop, "../tmp");
    shop.stops("left", &cart(&shop).line(relocated(elsewhere.clone())));
    assert_eq!(shop.revisions(), 0);
    let mut came = Claude::at(&elsewhere).user(LOGIN).edits("notes.py").line(relocated(shop.root()));
    came = came.says(&"More. ".repeat(20_000)).edits(&format!("{}/auth.py", shop.root()));
    shop.stops("came", &came);
    assert_eq!(shop.contract()["files_edited"], json!(["auth.py", "notes.py"]));
}

#[test]
#[ignore = "needs git"]
fn what_each_checkout_captured_on_its_own_is_gathered() {
    // Outside a repository a project keeps its captures as every checkout once did.
    let shop = Shop::new();
    shop.stops("cart", &cart(&shop));
    shop.write("../old/file", "");
    shop.run_in("../old", "init --consent yes");
    hook(&shop, "../old", "Stop", "login", login_in(&shop, "../old"));
    for command in
        ["init -q -b trunk", "commit -q --allow-empty -m first", "worktree add -q ../login", "worktree add -q ../new"]
    {
        shop.git(command);
    }
    std::fs::rename(shop.path("../old/.hotmem"), shop.path("../login/.hotmem")).unwrap();

    let mut goals = Vec::from_iter(each(&log_in(&shop, "../new")["tasks"], "goal").into_iter().map(String::from));
    goals.sort();
    assert_eq!(goals, [LOGIN, CART]);
    shop.git("worktree remove --force ../login");
    shop.git("clean -xdfq");
    assert_eq!(shop.run_in("", "ask limiting --json").json()[0]["text"], LOGIN);
    assert_eq!(shop.run_in("", "doctor --json").json()["problems"], 0);
}

#[test]
#[ignore = "needs git"]
fn a_fresh_clone_gets_its_decisions_and_nothing_is_written() {
    let shop = repository();
    shop.ok("init --consent yes");
    shop.ok("record add decision Money-is-in-cents --scope cart.py");
    for command in ["add .", "commit -qm records", "clone -q . ../clone"] {
        shop.git(command);
    }
    let before = shop.files().into_keys().filter(|path| !path.starts_with("tmp")).count();
    let is_told = || hook(&shop, "../clone", "SessionStart", "s1", None).contains("governs “cart.py”");
    assert!(is_told());
    assert_eq!(shop.files().into_keys().filter(|path| !path.starts_with("tmp")).count(), before);
    shop.run_in("../clone", "init --consent yes");
    assert!(is_told());
}

#[test]
fn doctor_says_when_git_refuses_the_repository() {
    let shop = Shop::without_consent();
    shop.on_branch("main");
    shop.ok("init --consent yes");
    shop.agent("git", "echo 'fatal: detected dubious ownership' >&2; exit 128");
    let run = shop.run_in("", "doctor");
    assert!(run.code == Some(1) && run.stdout.contains("safe.directory"), "{run:?}");
}
