//! What agents' hook calls do, and that they never get in the way.

use serde_json::json;

use super::shop::{GOAL, Shop};
use crate::handoffs::transcripts::{Claude, grok_update};

#[test]
fn each_checkpoint_saves_silently_and_a_start_gets_the_brief() {
    let shop = Shop::new();
    assert_eq!(shop.hook("SessionStart", "s1"), None);
    let mut session = shop.half_done();
    for (count, event) in (1..).zip(["Stop", "PreCompact", "SessionEnd"]) {
        session = session.says(event);
        shop.claude("s1", &session);
        assert_eq!((shop.hook(event, "s1"), shop.revisions()), (None, count));
    }
    let brief = shop.hook("SessionStart", "s2").unwrap();
    assert!(brief.contains(GOAL) && brief.contains("pytest"), "{brief}");
    assert_eq!(shop.hook("SessionStart:resume", "s1"), None);
}

#[test]
fn a_brief_stays_within_what_agents_deliver() {
    let shop = Shop::new();
    let mut session = Claude::at(&shop.root());
    for round in 0..40 {
        let long = format!("{round} {}", "größe ".repeat(400));
        session = session
            .user(&format!("Rework part {long}"))
            .edits(&format!("{round}.py"))
            .says(&format!("We decided to use {long}"));
    }
    shop.claude("s1", &session);
    shop.hook("Stop", "s1");
    assert!(shop.hook("SessionStart", "s2").unwrap().len() <= 8192);
}

#[test]
fn a_session_that_was_cut_off_is_saved_when_the_next_starts() {
    let shop = Shop::new();
    shop.hook("SessionStart", "s1");
    shop.claude("s1", &shop.asked(GOAL).edits("form.py"));
    assert!(shop.hook("SessionStart", "s2").unwrap().contains(GOAL));
    shop.claude("s2", &shop.asked("continue").says("Looking."));
    shop.hook("Stop", "s2");
    assert_eq!(shop.contract()["goal"], GOAL);
}

#[test]
fn after_a_compaction_a_session_gets_its_own_brief_with_its_last_result() {
    let shop = Shop::new();
    let session = shop.asked(GOAL).edits("form.py");
    shop.claude("s1", &session);
    shop.hook("PreCompact", "s1");
    shop.claude("s1", &session.runs("pytest -k late", 1, "1 failed"));
    shop.claude("s2", &shop.asked("Write the release notes for version two"));
    shop.hook("Stop", "s2");
    let brief = shop.hook("SessionStart:compact", "s1").unwrap();
    assert!(brief.split("## Next").next().unwrap().contains(GOAL) && brief.contains("pytest -k late"), "{brief}");
}

#[test]
fn a_brief_is_never_captured_as_new_work() {
    let shop = Shop::new();
    shop.claude("s0", &shop.half_done().says("We decided to keep codes in upper case."));
    shop.hook("Stop", "s0");
    for id in ["s1", "s2", "s3"] {
        let brief = shop.hook("SessionStart", id).unwrap();
        let injected =
            json!({"type": "attachment", "attachment": {"type": "hook_additional_context", "content": [brief]}});
        shop.claude(id, &Claude::at(&shop.root()).line(injected).user(&format!("{brief}\ncontinue")).says("Looking."));
        shop.hook("Stop", id);
    }
    let log = shop.ok("log");
    assert_eq!((super::each(&log["objectives"], "text"), log["decisions"].as_array().unwrap().len()), (vec![GOAL], 1));
    assert_eq!(shop.ok("ask untrusted"), json!([]));
    assert_eq!(shop.run("log --brief").stdout.matches("## Goal").count(), 1);
}

#[test]
fn grok_is_found_by_its_session_id() {
    let shop = Shop::new();
    let folder = "../home/.grok/sessions/key/g1";
    shop.write(&format!("{folder}/summary.json"), json!({"info": {"id": "g1", "cwd": shop.root()}}).to_string());
    let prompt = grok_update("user_message_chunk", json!({"content": {"type": "text", "text": GOAL}}));
    shop.write_lines(&format!("{folder}/updates.jsonl"), &[prompt]);
    let input = json!({"hookEventName": "session_end", "sessionId": "g1", "workspaceRoot": shop.root()});
    assert_eq!(shop.hook_with("hook", input.to_string().as_bytes()), "");
    assert_eq!(shop.ok("log")["revisions"][0]["agent"], "grok");
}

#[test]
fn a_session_of_another_project_is_not_captured() {
    let shop = Shop::new();
    shop.claude("s1", &Claude::at(&shop.path("../tmp").display().to_string()).user(GOAL));
    shop.hook("Stop", "s1");
    shop.hook("SessionStart:resume", "s1");
    shop.hook("SessionStart", "s2");
    assert_eq!(shop.revisions(), 0);

    shop.claude("s2", &shop.half_done());
    shop.hook("Stop", "s2");
    assert_eq!((shop.revisions(), shop.hook("SessionStart:compact", "s1")), (1, None));
}

#[test]
fn a_hook_exits_0_whatever_it_is_given() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop.write("junk.jsonl", "not a transcript");
    let event = |path: &str| {
        json!({"hook_event_name": "Stop", "session_id": "../../x", "transcript_path": path}).to_string().into_bytes()
    };
    for input in [
        vec![],
        b"{".to_vec(),
        b"[]".to_vec(),
        vec![0xff; 9],
        br#"{"hook_event_name": 7}"#.to_vec(),
        event("junk.jsonl"),
        event("/"),
        event("/dev/zero"),
        event("gone"),
    ] {
        for arguments in ["hook", "hook --unknown flag"] {
            assert_eq!(shop.hook_with(arguments, &input), "");
        }
    }
    assert_eq!(shop.revisions(), 0);
    let torn = String::from_utf8(event(&shop.claude_file("s1")))
        .unwrap()
        .replace('}', r#", "last_assistant_message": "\ud83d"}"#);
    shop.hook_with("hook", torn.as_bytes());
    assert_eq!(shop.revisions(), 1);
}

#[test]
fn a_failing_hook_is_silent_and_doctor_tells() {
    let shop = Shop::new();
    shop.claude("s1", &shop.half_done());
    shop.write(
        ".hotmem/local/captured/history.sqlite",
        "this is not a database, and is long enough to have had a header",
    );
    assert_eq!(shop.hook("Stop", "s1"), None);
    let doctor = shop.run("doctor");
    assert!(
        doctor.code == Some(1)
            && doctor.stdout.contains("PROBLEM  hook: ")
            && doctor.stdout.contains("Move that file aside"),
        "{doctor:?}"
    );
    std::fs::remove_file(shop.path(".hotmem/local/captured/history.sqlite")).unwrap();
    shop.hook("Stop", "s1");
    assert_eq!((shop.ok("doctor")["problems"].take(), shop.revisions()), (json!(0), 1));
}

#[test]
fn a_git_that_hangs_costs_neither_the_brief_nor_the_save() {
    let shop = Shop::new();
    let transcript = shop.claude("s1", &shop.half_done());
    // It marks that it was waited for to its end.
    shop.agent("git", "sleep 100; touch \"$HOME/waited\"");
    let call = |event: &str, id: &str| {
        let input =
            json!({"hook_event_name": event, "session_id": id, "transcript_path": transcript, "source": "startup"});
        shop.write("../tmp/call", input.to_string());
        let mut hook = shop.with_path(shop.command("hook"));
        crate::support::Run::of(hook.stdin(std::fs::File::open(shop.path("../tmp/call")).unwrap())).stdout
    };
    call("Stop", "s1");
    let brief = call("SessionStart", "s2");
    assert!(brief.contains(GOAL) && brief.contains("Git did not answer in time"), "{brief}");
    assert!(!shop.path("../home/waited").exists());
}
