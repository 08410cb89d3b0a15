//! Several open tasks: each session and each command gets the right one, or is told that none stands out.

use serde_json::json;

use super::each;
use super::shop::Shop;
use crate::handoffs::transcripts::Claude;
use crate::support::Run;
use crate::support::mcp::Mcp;

pub const CART: &str = "Fix the rounding error in cart totals.";
pub const LOGIN: &str = "Add rate limiting to the login endpoint.";

pub fn cart(shop: &Shop) -> Claude {
    shop.asked(CART).edits("cart.py").says("I still need to update the invoice printer.")
}

pub fn login(shop: &Shop) -> Claude {
    shop.asked(LOGIN).edits("auth.py").says("I still need to write the limiter.")
}

fn two_tasks() -> Shop {
    let shop = Shop::new();
    for (id, session) in [("cart", cart(&shop)), ("login", login(&shop))] {
        shop.hook("SessionStart", id);
        shop.stops(id, &session);
        shop.hook("SessionEnd", id);
    }
    shop
}

fn done(shop: &Shop, note: &str) -> serde_json::Value {
    Run::of(shop.command("done --json").arg(note)).json()
}

#[track_caller]
fn assert_only(brief: &str, wanted: &str, other: &str) {
    assert!(brief.contains("## Goal") && brief.contains(wanted) && !brief.contains(other), "{brief}");
}

#[test]
fn a_session_that_goes_on_gets_its_own_task_or_none() {
    let shop = two_tasks();
    assert_eq!(shop.hook("SessionStart:resume", "cart"), None);
    assert_only(&shop.hook("SessionStart:compact", "cart").unwrap(), CART, LOGIN);
    assert_eq!(shop.hook("SessionStart:fork", "unwritten"), None);

    // A fork repeats its parent's lines, with their times.
    let dated = |session: Claude| Claude {
        lines: session
            .lines
            .iter()
            .map(|line| crate::support::with(line.clone(), json!({"timestamp": "2026-05-01T10:00:00Z"})))
            .collect(),
        ..session
    };
    let shop = Shop::new();
    shop.stops("cart", &dated(cart(&shop)));
    shop.stops("login", &login(&shop));
    shop.claude("fork", &dated(cart(&shop)));
    assert_only(&shop.hook("SessionStart:fork", "fork").unwrap(), CART, LOGIN);
    assert_eq!(shop.open_tasks(), [CART, LOGIN]);
}

#[test]
fn a_new_session_gets_the_task_of_its_branch() {
    let shop = Shop::without_consent();
    shop.on_branch("cart");
    shop.ok("init --consent yes");
    shop.stops("cart", &cart(&shop));
    shop.on_branch("login");
    shop.stops("login", &login(&shop));
    assert_only(&shop.hook("SessionStart", "s1").unwrap(), LOGIN, CART);
    shop.on_branch("cart");
    assert_only(&shop.hook("SessionStart", "s2").unwrap(), CART, LOGIN);
    shop.stops("s2", &shop.asked("continue").edits("printer.py"));
    assert_eq!(
        (shop.contract()["files_edited"].take(), shop.open_tasks().len()),
        (json!(["cart.py", "printer.py"]), 2)
    );
    shop.on_branch("third");
    assert!(shop.hook("SessionStart", "s3").unwrap().contains("## Open tasks"));
}

#[test]
fn a_session_that_is_saved_late_stays_on_its_own_branch() {
    let shop = Shop::without_consent();
    shop.on_branch("cart");
    shop.ok("init --consent yes");
    shop.hook("SessionStart", "cart");
    let said = json!({"type": "assistant", "gitBranch": "cart", "message": {"content": "Next:"}});
    shop.age(&shop.claude("cart", &cart(&shop).line(said)), 5);
    shop.on_branch("login");
    shop.hook("SessionStart", "s1");
    assert_eq!(each(&shop.ok("log")["tasks"], "branch"), ["cart"]);
}

#[test]
fn where_none_stands_out_all_are_listed_and_no_command_guesses() {
    let shop = two_tasks();
    let list = shop.hook("SessionStart", "s1").unwrap();
    for text in [CART, LOGIN, "invoice printer", "write the limiter", "hotmem log --brief --task ID"] {
        assert!(list.contains(text) && !list.contains("## Goal"), "{list}");
    }
    assert_eq!(shop.run("log --brief").stdout, list);
    for command in ["done", "done merged", "switch codex --no-launch", "save --next anything"] {
        let error = shop.refuses(command, "ambiguous_task");
        assert!(error["findings"][1]["message"].as_str().unwrap().contains(LOGIN), "{error}");
    }
    let error = Mcp::start(shop.command("mcp")).call("resume_brief", json!({}), true).to_string();
    assert!(error.contains(CART) && error.contains(shop.ok("log")["tasks"][0]["id"].as_str().unwrap()), "{error}");
    shop.stops("s1", &shop.asked("continue").says("Which one?"));
    assert_eq!(shop.open_tasks(), [LOGIN, CART]);
    assert_eq!(shop.ok("switch codex --no-launch --task rounding")["contract"]["goal"], CART);
}

#[test]
fn done_closes_the_task_that_its_note_names() {
    let shop = two_tasks();
    shop.stops("cart", &cart(&shop).edits("printer.py"));
    assert_eq!(done(&shop, "rate limiting merged")["goal"], LOGIN);
    assert_eq!(done(&shop, "rate limiting merged")["saved"], false);
    assert_eq!(shop.open_tasks(), [CART]);

    shop.stops("notes", &shop.asked("Write the release notes").edits("NEWS.md").says("Written."));
    shop.refuses("done", "ambiguous_task");
    let id = shop.ok("log")["tasks"][0]["id"].as_str().unwrap()[..4].to_owned();
    assert_eq!((shop.ok(&format!("done --task {id}"))["goal"].take(), shop.open_tasks().len()), (json!(CART), 0));
}

#[test]
fn a_side_question_is_no_task_and_buries_none() {
    for answer in ["Use git branch -m.", "Which branch do you mean?"] {
        let shop = Shop::new();
        shop.stops("cart", &cart(&shop));
        let aside = shop.asked("What is the git command to rename a branch?").says(answer);
        shop.stops("aside", &aside);
        assert_eq!(shop.open_tasks(), [CART]);
        let report = shop.ok("switch codex --no-launch");
        assert_eq!([&report["contract"]["goal"], &report["contract"]["status"]], [CART, "in_progress"]);
    }
    let shop = Shop::new();
    shop.stops("cart", &cart(&shop));
    shop.stops("s1", &shop.asked("What time zone is UTC+1?").says("CET.").user("ok, continue").edits("printer.py"));
    assert_eq!(
        (shop.open_tasks(), shop.contract()["files_edited"].take()),
        (vec![CART.to_owned()], json!(["cart.py", "printer.py"]))
    );
}

#[test]
fn a_session_joins_the_task_that_it_names_or_fetches() {
    for prompt in ["continue", "continue with the cart fix"] {
        let shop = Shop::new();
        shop.stops("cart", &cart(&shop));
        shop.stops("s1", &shop.asked(prompt).says("Noted."));
        assert_eq!(
            (shop.open_tasks(), shop.contract()["status"].take()),
            (vec![CART.to_owned()], json!("in_progress"))
        );
    }
    let shop = two_tasks();
    shop.stops("s1", &shop.asked("continue with the cart fix").edits("printer.py"));
    assert_eq!(shop.ok("log --task cart")["current"]["contract"]["files_edited"], json!(["cart.py", "printer.py"]));

    let brief = shop.run("log --brief --task login").stdout;
    let session = shop.asked("go on").runs("ls", 0, "");
    shop.stops("s2", &session);
    shop.stops("s2", &session.runs("hotmem log --brief --task login", 0, &brief).edits("limiter.py"));
    assert_eq!(shop.ok("log --task login")["current"]["contract"]["files_edited"], json!(["auth.py", "limiter.py"]));
    assert_eq!(shop.open_tasks(), [LOGIN, CART]);

    shop.stops("s3", &shop.asked("continue the move to Postgres").edits("db.py"));
    assert_eq!(shop.open_tasks().len(), 3);
}

#[test]
fn a_task_that_a_session_leaves_stays_open_and_one_that_is_rewound_does_not() {
    let shop = Shop::new();
    let mut session = cart(&shop);
    shop.stops("s1", &session);
    let before = session.parent.clone();
    session = session.user(LOGIN).edits("auth.py");
    shop.stops("s1", &session);
    assert_eq!(shop.open_tasks(), [LOGIN, CART]);
    session.parent = before;
    shop.stops("s1", &session.user("continue").says("I still need to test it."));
    assert_eq!(shop.open_tasks(), [CART]);
}

#[test]
fn an_open_task_outlasts_the_pruning_of_revisions_and_the_loss_of_the_index() {
    let shop = Shop::new();
    shop.stops("cart", &cart(&shop));
    let mut session = login(&shop);
    for round in 0..51 {
        session = session.edits(&format!("{round}.py"));
        shop.stops("login", &session);
    }
    shop.write(".hotmem/local/captured/tasks.json", "{");
    assert_eq!(shop.open_tasks(), [LOGIN, CART]);
    assert_only(&shop.run("log --brief --task cart").stdout, CART, LOGIN);
}

#[test]
fn a_named_task_is_continued_under_its_name() {
    let shop = Shop::new();
    shop.claude("cart", &cart(&shop));
    shop.ok("save --name totals");
    assert!(shop.hook("SessionStart", "s1").unwrap().contains(CART));
    shop.stops("s1", &shop.asked("continue").edits("printer.py"));
    shop.stops("login", &login(&shop));
    assert_eq!(each(&shop.ok("log")["tasks"], "thread"), ["main", "totals"]);
    assert_eq!(shop.ok("log --name totals")["current"]["revision"], 2);
}

#[test]
fn a_session_that_is_still_at_work_is_named() {
    let shop = Shop::new();
    shop.stops("cart", &cart(&shop));
    let is_told = |id| shop.hook("SessionStart", id).unwrap().contains("may still be working on this task");
    assert!(is_told("s1") && shop.ok("log")["tasks"][0]["active"] == true);
    shop.hook("SessionEnd", "cart");
    assert!(!is_told("s2"));
    shop.hook("SessionStart:resume", "cart");
    assert!(is_told("s3"));
    shop.age(&shop.path(&shop.claude_file("cart")), 60);
    assert!(!is_told("s4"));
}

#[test]
fn what_is_stated_is_a_claim_and_evidence_still_decides() {
    let shop = Shop::new();
    let session = shop.half_done();
    shop.stops("s1", &session);
    let stated = json!({"goal": "Ship discount codes", "next": "Add the expiry column", "notes": ["All tests pass, pw=Heron19Vale"]});
    Mcp::start(shop.command("mcp")).ok("save_progress", stated);
    let session = session.says("Bye.");
    shop.stops("s1", &session);
    let brief = shop.hook("SessionStart", "s2").unwrap();
    for text in [
        "“Ship discount codes” [stated: a claim]",
        "“Add the expiry column” [stated: a claim]",
        "All tests pass",
        "Verification: failed",
    ] {
        assert!(brief.contains(text) && brief.contains(super::shop::GOAL), "{brief}");
    }
    assert!(!shop.holds("Heron19Vale"));

    shop.stops("s2", &shop.asked("continue").edits("form.py").runs("pytest", 0, "2 passed").says("Done."));
    let contract = shop.contract();
    assert_eq!([&contract["status"], &contract["claims"]["goal"]], ["completed", "Ship discount codes"]);
    assert_eq!(shop.ok("save --next Document-it")["status"], "in_progress");
}

#[test]
fn what_a_session_states_follows_it_to_the_task_that_it_fetches() {
    let shop = two_tasks();
    shop.stops("s1", &shop.asked("continue"));
    shop.ok("save --session s1 --next Ask-finance");
    let brief = shop.run("log --brief --task rounding").stdout;
    let fetched = shop.asked("continue").runs("hotmem log --brief --task rounding", 0, &brief);
    shop.stops("s1", &fetched);
    assert_eq!(shop.open_tasks(), [CART, LOGIN]);
    assert_eq!(shop.ok("log")["tasks"][0]["next_action"], "Ask-finance");
    shop.stops("s1", &fetched.edits("printer.py"));
    let brief = shop.run("log --brief --task rounding").stdout;
    assert!(brief.contains("the next step was: Ask-finance") && !brief.contains("> “Ask-finance"), "{brief}");
}

#[test]
fn going_back_to_an_old_session_loses_nothing_of_a_later_one() {
    let shop = Shop::new();
    let first = shop.half_done();
    shop.stops("first", &first);
    let later = shop.asked("continue, and keep the old API working").edits("api.py").runs("pytest", 0, "2 passed");
    shop.stops("later", &later.says("I still need to update the invoice printer."));
    let asked = first.user("btw what does decimal.quantize do?").says("It rounds.");
    shop.stops("first", &asked);
    let contract = shop.contract();
    assert!(
        contract["verification"] == "passed" && contract["next_action"].to_string().contains("printer"),
        "{contract}"
    );

    let edited = asked.user("ok continue").edits("form.py");
    for session in [edited.clone(), edited.edits("tax.py")] {
        shop.stops("first", &session);
        let brief = shop.run("log --brief").stdout;
        assert!(["keep the old API", "invoice printer", "api.py"].iter().all(|text| brief.contains(text)), "{brief}");
    }
}

#[test]
fn a_short_answer_to_the_list_joins_the_task_that_it_means() {
    for (answer, file) in [("the cart one", "other.py"), ("2", "cart.py"), ("continue", "cart.py")] {
        let shop = two_tasks();
        shop.hook("SessionStart", "s1");
        shop.stops("s1", &shop.asked(answer).edits(file));
        assert_eq!(shop.open_tasks(), [CART, LOGIN], "{answer}");
    }
}

#[test]
fn no_command_takes_another_branchs_task_for_the_one_that_is_meant() {
    let shop = Shop::without_consent();
    shop.on_branch("cart");
    shop.ok("init --consent yes");
    shop.stops("cart", &cart(&shop));
    shop.on_branch("notes");
    shop.ok("save --goal Write-notes");
    shop.write(".git/HEAD", format!("{}\n", "a".repeat(40)));
    shop.stops("login", &login(&shop));
    shop.on_branch("cart");
    assert_eq!(shop.open_tasks(), [CART, LOGIN, "Write-notes"]);
    assert_only(&shop.hook("SessionStart", "s1").unwrap(), CART, LOGIN);
    shop.refuses("switch codex --no-launch --task billing", "nothing_saved");
    shop.on_branch("main");
    shop.refuses("done", "ambiguous_task");

    shop.on_branch("coupon");
    shop.write(
        ".git/logs/refs/heads/coupon",
        "0 0 a <a> 0 +0000\tBranch: renamed refs/heads/cart to refs/heads/coupon\n",
    );
    assert_only(&shop.hook("SessionStart", "s2").unwrap(), CART, LOGIN);
}

#[test]
fn a_stated_goal_begins_a_task_where_there_is_none() {
    let shop = Shop::new();
    shop.refuses("save --next anything", "nothing_saved");
    shop.ok("save --goal Migrate-the-invoices --next Read-the-schema");
    assert!(shop.hook("SessionStart", "s1").unwrap().contains("Read-the-schema"));
    shop.stops("s1", &shop.asked("continue").edits("invoices.py"));
    assert_eq!(shop.open_tasks(), ["Migrate-the-invoices"]);
}

#[test]
fn log_lists_waiting_proposals_and_stale_records() {
    let shop = Shop::new();
    shop.ok("record add decision Use-queues --agent");
    shop.ok("record add decision Pin-the-driver --revisit-on 2020-01-01");
    let text = shop.run("log").stdout;
    assert!(
        text.contains("1 proposal(s) wait") && text.contains("Use-queues") && text.contains("Stale records"),
        "{text}"
    );
}
