//! Memory from the first day: `save --all`, the filters of `ask`, `show`, and a handoff from elsewhere.

use serde_json::{Value, json};

use super::each;
use super::shop::{GOAL, Shop};
use super::tasks::{CART, cart};
use crate::handoffs::transcripts::Claude;
use crate::support::mcp::Mcp;
use crate::support::{Run, with};

fn on(day: &str, session: Claude) -> Claude {
    let time = json!({"timestamp": format!("{day}T10:00:00Z")});
    Claude { lines: session.lines.iter().map(|line| with(line.clone(), time.clone())).collect(), ..session }
}

fn ask(shop: &Shop, question: &str, filters: &str) -> Value {
    Run::of(shop.command(&format!("ask --json {filters}")).args(Some(question).filter(|words| !words.is_empty())))
        .json()
}

fn with_past() -> Shop {
    let shop = Shop::without_consent();
    let queue = shop.asked("Should jobs go through Redis or a table?").says("SKIP LOCKED is enough at your volume.");
    shop.claude(
        "queue",
        &on(
            "2025-03-01",
            queue
                .user("OK let's go with Postgres, it is one thing less to run.")
                .edits("src/jobs.py")
                .says("The jobs use it."),
        ),
    );
    shop.claude("cart", &on("2025-06-01", cart(&shop)));
    shop.codex(
        "codex-1",
        &[("Rename the jobs module", "Renamed. Want me to open a pull request?"), ("ls -la", "That is a command.")],
    );
    shop.claude("other", &Claude::at("/srv/elsewhere").user("Delete the jobs of another project"));
    assert_eq!(shop.ok("init --consent yes")["past_sessions"], 3);
    assert_eq!(shop.ok("save --all")["sessions"], 3);
    shop
}

#[test]
fn past_sessions_keep_their_dates_and_reopen_nothing() {
    let shop = with_past();
    let rows = shop.rows(".hotmem/local/captured/history.sqlite").len();
    shop.ok("save --all");
    assert_eq!(shop.rows(".hotmem/local/captured/history.sqlite").len(), rows);
    assert!(ask(&shop, "rounding", "")[0]["date"].as_str().unwrap().starts_with("2025-06-01"));
    assert_eq!((shop.open_tasks().len(), shop.hook("SessionStart", "s1")), (0, None));
}

#[test]
fn bare_init_needs_a_terminal_to_ask_in() {
    let shop = Shop::without_consent();
    assert_eq!((shop.run("init").code, shop.path(".hotmem").exists()), (Some(2), false));
}

#[test]
fn what_we_decided_is_what_the_user_settled_on() {
    let found = ask(&with_past(), "What did we decide?", "");
    assert_eq!(each(&found, "text"), ["OK let's go with Postgres, it is one thing less to run."]);
}

#[test]
fn a_question_is_answered_with_its_reply() {
    let found = ask(&with_past(), "redis or a table?", "");
    assert_eq!(
        [&found[0]["kind"], &found[0]["text"], &found[0]["source"]],
        ["reply", "SKIP LOCKED is enough at your volume.", "queue/L2"]
    );
}

#[test]
fn ask_filters_by_date_agent_file_and_kind() {
    let shop = with_past();
    let sessions = |question, filters| {
        let found = ask(&shop, question, filters);
        let ids = each(&found, "source").into_iter().map(|source| source.split('/').next().unwrap().to_owned());
        Vec::from_iter(std::collections::BTreeSet::from_iter(ids))
    };
    assert_eq!(sessions("jobs", "--top-k 20"), ["codex-1", "queue"]);
    assert_eq!(sessions("jobs", "--agent codex"), ["codex-1"]);
    assert_eq!(sessions("jobs", "--until 2025-03-01"), ["queue"]);
    assert_eq!(sessions("jobs", "--since 7d"), ["codex-1"]);
    assert_eq!(sessions("", "--since 2025-03-02 --agent claude"), ["cart"]);
    for file in ["--file src", "--file src/jobs.py", "--file jobs.py"] {
        assert_eq!(sessions("", file), ["queue"], "{file}");
    }
    assert_eq!(each(&ask(&shop, "jobs", "--kind prompt"), "kind"), ["prompt"; 2]);
    let found =
        Mcp::start(shop.command("mcp")).ok("ask", json!({"question": "postgres", "kind": "decision", "file": "src"}));
    assert_eq!(each(&found["passages"], "kind"), ["decision"]);
    for filter in ["--since tuesday", "--agent nobody", "--kind thing"] {
        assert_eq!(shop.run(&format!("ask jobs {filter}")).code, Some(2), "{filter}");
    }
}

#[test]
fn every_source_leads_to_its_turn_also_without_the_transcript() {
    let shop = Shop::new();
    shop.stops("first-session", &shop.half_done());
    shop.stops("s2", &shop.asked("continue").says("Looking at the form."));
    let cited = |report: Value| {
        report["entries"].as_array().unwrap().iter().find(|entry| entry["is_cited"] == true).unwrap()["text"].clone()
    };
    let source = shop.contract()["goal_source"].as_str().unwrap().to_owned();
    assert!(shop.run("log --brief").stdout.contains(&format!("[source: {source}]")));
    assert_eq!(cited(shop.ok("show L2")), "Looking at the form.");
    assert_eq!(cited(Mcp::start(shop.command("mcp")).ok("show_source", json!({"source": source}))), GOAL);
    for gone in [shop.claude_file("first-session"), super::shop::THREAD.to_owned()] {
        std::fs::rename(shop.path(&gone), shop.path(&format!("../tmp/{}", gone.len()))).unwrap();
        assert_eq!(cited(shop.ok(&format!("show {source}"))), GOAL);
    }
    shop.refuses("show s2/L77", "source_not_found");
    shop.refuses("show nobody/L1", "session_not_found");
}

#[test]
fn a_handoff_from_another_machine_becomes_the_task() {
    let (there, here) = (Shop::without_consent(), Shop::new());
    there.write_lines(
        "session",
        &Claude::asked(CART).edits("cart.py").runs("pytest", 1, "1 failed").says("Half done.").lines,
    );
    there.ok("handoff prepare --source session --out handoff.tar.gz --consent yes");
    std::fs::copy(there.path("handoff.tar.gz"), here.path("../tmp/handoff.tar.gz")).unwrap();
    assert_eq!(here.ok("handoff adopt ../tmp/handoff.tar.gz")["goal"], CART);
    let brief = here.hook("SessionStart", "next").unwrap();
    assert!(brief.contains(CART) && brief.contains("Half done.") && brief.contains("fix it: pytest"), "{brief}");

    here.stops("next", &here.asked("continue").edits("cart.py").runs("pytest", 0, "2 passed").says("Done."));
    let again = here.ok("save --source ../tmp/handoff.tar.gz");
    assert_eq!((&again["saved"], &again["status"]), (&json!(false), &json!("completed")));
}

#[test]
fn an_exported_task_has_all_its_sessions_and_a_newer_one_replaces_it() {
    let (shop, other) = (Shop::new(), Shop::new());
    shop.stops("notes", &on("2026-01-01", shop.asked("Write to Zanzibar").edits("letter.md").says("Written.")));
    shop.stops("s1", &on("2026-01-02", shop.half_done()));
    let [old, new] = ["old.tar", "new.tar"].map(|name| shop.path(name).display().to_string());
    shop.ok(&format!("handoff export --out {old}"));
    shop.stops("s2", &on("2026-01-03", shop.asked("continue").runs("sed -i s/a/b/ tax.py", 0, "").says("Looking.")));
    shop.ok("save --note Mind-the-tax");
    shop.ok(&format!("handoff export --out {new}"));
    assert!(!ask(&shop, "", "--file tax.py").as_array().unwrap().is_empty());
    assert_eq!(shop.ok("show")["session_id"], "s1");

    let saved = [&old, &new, &old, &new].map(|package| other.ok(&format!("handoff adopt {package}"))["saved"] == true);
    assert_eq!((saved, other.open_tasks()), ([true, true, false, false], vec![GOAL.to_owned()]));
    assert!(other.run("log --brief").stdout.contains("Mind-the-tax") && !other.holds("Zanzibar"));
}
