//! `hotmem mcp` in a project.

use serde_json::json;

use super::shop::{GOAL, Shop};
use crate::handoffs::opencode::{DATABASE, Database, message, text};
use crate::support::mcp::Mcp;

#[test]
fn outside_a_project_the_server_starts_creates_nothing_and_waits_for_init() {
    let shop = Shop::without_consent();
    let (before, mut mcp) = (shop.files(), Mcp::start(shop.command("mcp")));
    mcp.refuses("add_memory", json!({"identifier": "a", "fact": "b"}), "no_project");
    assert_eq!(shop.files(), before);
    shop.ok("init --consent yes");
    mcp.ok("add_memory", json!({"identifier": "a", "fact": "b"}));
    assert_eq!(shop.ok("list")[0]["source"], "mcp");
}

#[test]
fn the_brief_and_the_history_are_those_of_the_command_line() {
    let shop = Shop::new();
    let mut mcp = Mcp::start(shop.command("mcp"));
    mcp.refuses("resume_brief", json!({}), "nothing_saved");
    shop.claude("claude-1", &shop.half_done());
    shop.ok("save");
    let brief = mcp.ok("resume_brief", json!({}));
    assert!(brief["brief"].as_str().unwrap().contains(GOAL));
    assert_eq!(brief, shop.ok("log")["current"]);
    let passages = mcp.ok("ask", json!({"question": "discount"}))["passages"].take();
    assert_eq!((passages[0]["agent"].as_str(), &passages), (Some("claude-code"), &shop.ok("ask discount")));
}

#[test]
fn a_record_file_that_appears_is_found_by_the_next_search() {
    let (shop, other) = (Shop::new(), Shop::new());
    let mut mcp = Mcp::start(shop.command("mcp"));
    assert_eq!(mcp.ok("search_memories", json!({"query": "otters"}))["count"], 0);
    other.ok("record add note --title Otters");
    std::fs::rename(other.path(".hotmem/records"), shop.path(".hotmem/records")).unwrap();
    assert_eq!(mcp.ok("search_memories", json!({"query": "otters"}))["memories"][0]["kind"], "note");
}

#[test]
fn a_transcript_is_read_only_for_this_project_and_with_recorded_consent() {
    let shop = Shop::new();
    let own = shop.claude("claude-1", &shop.half_done());
    let foreign = shop.path("../home/.claude/projects/other/claude-2.jsonl");
    shop.write(foreign.to_str().unwrap(), std::fs::read_to_string(&own).unwrap().replace(&shop.root(), "/other"));
    let prepare = |source| json!({"source": source, "output": "handoff", "consent": "The user agreed"});
    let mut mcp = Mcp::start(shop.command("mcp"));
    assert_eq!(mcp.ok("handoff_prepare", prepare(&own))["mode"], "resume");
    assert_eq!(mcp.ok("handoff_inspect", json!({"package": "handoff"}))["contract"]["goal"], GOAL);
    mcp.refuses("handoff_prepare", prepare(&foreign), "path_not_allowed");
    Mcp::start(shop.command("mcp --allow-path ../home")).refuses("handoff_prepare", prepare(&foreign), "no_consent");
    shop.ok("withdraw");
    mcp.refuses("handoff_prepare", prepare(&own), "no_consent");
}

#[test]
fn of_a_database_only_this_projects_sessions_are_read() {
    let shop = Shop::new();
    let database = Database::new(&shop);
    for (id, directory) in [("ses_own", &*shop.root()), ("ses_foreign", "/other")] {
        database.session("session", id, directory);
        database.add(id, &[message(1, "user", json!([text(GOAL)]))]);
    }
    let prepare =
        |id| json!({"source": shop.path(DATABASE).join(id), "output": "handoff", "consent": "The user agreed"});
    let mut mcp = Mcp::start(shop.command("mcp"));
    mcp.ok("handoff_prepare", prepare("ses_own"));
    assert_eq!(mcp.ok("handoff_inspect", json!({"package": "handoff"}))["contract"]["goal"], GOAL);
    mcp.refuses("handoff_prepare", prepare("ses_foreign"), "path_not_allowed");
}
