//! Set-up, hooks and `switch` for the agents whose settings and calls differ from Claude Code's.

use serde_json::{Value, json};

use super::each;
use super::shop::{GOAL, Shop};
use crate::handoffs::opencode::{Database, message, text};
use crate::support::BINARY;

const GEMINI: &str = "../home/.gemini/settings.json";
const PI: &str = "../home/.pi/agent/extensions/hotmem.js";

fn doctor_on(shop: &Shop, agent: &str) -> (String, String) {
    let report = shop.run("--json doctor").json();
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["check"] == agent).unwrap();
    (check["health"].as_str().unwrap().to_owned(), check["message"].as_str().unwrap().to_owned())
}

fn without_comments(text: &str) -> Value {
    let mut text = text.to_owned();
    json_strip_comments::strip(&mut text).unwrap();
    serde_json::from_str(&text).unwrap()
}

#[test]
fn hooks_and_the_server_go_into_one_file_and_its_comments_stay() {
    for original in [
        "{}",
        "// mine\n{\n  \"theme\": \"a // b\" // why\n}\n",
        "{\r\n  /* é */ \"theme\": \"x\",\r\n}\r\n",
        "{\n  \"hooks\": { // none yet\n  },\n  \"mcpServers\": {\n    // \"old\": {}\n  }\n}",
    ] {
        let shop = Shop::new();
        shop.write(GEMINI, original);
        shop.ok("setup --mcp --yes");
        let settings = without_comments(&shop.read(GEMINI));
        assert_eq!(settings["hooks"]["AfterAgent"][0]["hooks"][0]["timeout"], 30_000);
        assert_eq!(settings["mcpServers"]["hotmem"], json!({"command": BINARY, "args": ["mcp"]}));
        assert_eq!(doctor_on(&shop, "gemini").0, "ok");
        shop.ok("setup --remove --yes");
        assert_eq!(shop.read(GEMINI), original);
    }
}

#[test]
fn removing_the_server_keeps_the_comments_around_it() {
    let file = "../home/.config/opencode/opencode.jsonc";
    let ours = r#""hotmem": {"type": "local", "command": ["/old/hotmem", "mcp", "--read-only"]}"#;
    for servers in [
        format!("// one\n{ours}, // two\n\"a\": {{}}"),
        format!("\"a\": {{}}, // one\n{ours} // two\n"),
        format!("// one\n{ours}, // two\n"),
    ] {
        let shop = Shop::new();
        shop.write("../home/.local/share/opencode/auth.json", "{}");
        shop.write(file, format!("{{\"mcp\": {{{servers}}}}}"));
        shop.ok("setup --mcp --yes");
        assert_eq!(
            without_comments(&shop.read(file))["mcp"]["hotmem"]["command"],
            json!([BINARY, "mcp", "--read-only"])
        );
        shop.ok("setup --remove --yes");
        let left = shop.read(file);
        assert!(left.contains("// one\n") && left.contains("// two\n"), "{left}");
        assert_eq!(
            without_comments(&left)["mcp"],
            if servers.contains("\"a\"") { json!({"a": {}}) } else { json!({}) }
        );
    }
}

#[test]
fn a_plugin_is_written_mended_and_removed_only_if_it_is_ours() {
    let shop = Shop::new();
    shop.write(PI, "export default () => {}");
    shop.refuses("setup --yes", "invalid_settings");
    shop.ok("setup --remove --yes");
    std::fs::remove_file(shop.path(PI)).unwrap();

    shop.ok("setup --yes");
    assert_eq!(doctor_on(&shop, "pi").0, "ok");
    for (from, to, why) in [(BINARY, "/old/hotmem", "which is gone"), ("agent_end", "old_event", "not the one")] {
        shop.edit(PI, from, to);
        let (health, message) = doctor_on(&shop, "pi");
        assert!(health == "problem" && message.contains(why), "{message}");
        shop.ok("setup --yes");
    }
    shop.ok("setup --remove --yes");
    assert!(!shop.path(PI).exists());
}

#[test]
fn doctor_finds_what_turns_hooks_off() {
    let shop = Shop::new();
    for agent in ["gemini", "qwen", "copilot"] {
        shop.write(&format!("../home/.{agent}/settings.json"), "{}");
    }
    shop.write("../home/.copilot/config.json", json!({"trustedFolders": [shop.root()]}).to_string());
    shop.ok("setup --yes");
    for (agent, file, settings) in [
        ("gemini", ".gemini/settings.json", json!({"hooksConfig": {"enabled": false}})),
        ("gemini", ".gemini/settings.json", json!({"hooksConfig": {"disabled": [format!("{BINARY} hook || true")]}})),
        ("gemini", "../home/.gemini/trustedFolders.json", json!({shop.root(): "DO_NOT_TRUST"})),
        ("qwen", ".qwen/settings.json", json!({"disableAllHooks": true})),
        ("copilot", ".claude/settings.json", json!({"disableAllHooks": true})),
    ] {
        assert_eq!(doctor_on(&shop, agent).0, "ok");
        shop.write(file, format!("// mine\n{settings}"));
        assert_eq!(doctor_on(&shop, agent).0, "problem", "{settings}");
        shop.write(file, "{}");
    }
}

fn call(shop: &Shop, arguments: &str, event: &str, id: &str) -> Value {
    let input = json!({"hook_event_name": event, "session_id": id, "cwd": shop.root(), "source": "new"});
    serde_json::from_str(&shop.hook_with(arguments, input.to_string().as_bytes())).unwrap_or_default()
}

#[test]
fn copilot_is_briefed_once_and_saved_as_itself_although_it_runs_claude_codes_hooks_too() {
    let shop = Shop::new();
    shop.stops("first", &shop.half_done());
    assert!(call(&shop, "hook --agent copilot", "SessionStart", "c1")["additionalContext"].to_string().contains(GOAL));
    assert_eq!(call(&shop, "hook", "SessionStart", "c1")["additionalContext"], Value::Null);
    let events = [
        json!({"type": "session.start", "data": {"sessionId": "c1", "context": {"cwd": shop.root()}}}),
        json!({"type": "user.message", "data": {"content": "continue"}}),
        json!({"type": "assistant.message", "data": {"content": "The rounding is next."}}),
    ];
    shop.write_lines("../home/.copilot/session-state/c1/events.jsonl", &events);
    for arguments in ["hook", "hook --agent copilot"] {
        call(&shop, arguments, "SessionEnd", "c1");
        assert_eq!((each(&shop.ok("log")["tasks"], "agent"), shop.revisions()), (vec!["copilot"], 2));
    }
    // It does not keep what a hook has said.
    let resumed =
        json!({"hook_event_name": "SessionStart", "session_id": "c1", "cwd": shop.root(), "source": "resume"});
    assert!(shop.hook_with("hook --agent copilot", resumed.to_string().as_bytes()).contains(GOAL));
}

#[test]
fn a_session_in_a_database_is_saved_when_its_own_rows_change_even_without_a_last_hook() {
    let shop = Shop::new();
    let database = Database::new(&shop);
    for id in ["ses_own", "ses_other"] {
        database.session("session", id, &shop.root());
    }
    call(&shop, "hook --agent opencode", "SessionStart", "ses_own");
    database.add("ses_own", &[message(1, "user", json!([text(GOAL)]))]);
    assert!(shop.hook("SessionStart", "next").unwrap().contains(GOAL));

    database.add("ses_other", &[message(2, "user", json!([text("Rename the shop")]))]);
    assert_eq!(shop.ok("save --session ses_own")["saved"], false);
    database.add("ses_own", &[message(3, "assistant", json!([text("I added the field.")]))]);
    call(&shop, "hook --agent opencode", "Stop", "ses_own");
    assert_eq!(shop.contract()["status"], "completed");
    assert!(shop.run("show ses_own/L3").stdout.contains("I added the field."));
}

#[test]
fn switch_gives_each_agent_its_prompt_in_its_own_way() {
    let shop = Shop::new();
    shop.stops("first", &shop.half_done());
    for (agent, flag) in [
        ("gemini", "--prompt-interactive"),
        ("qwen", "--prompt-interactive"),
        ("copilot", "--interactive"),
        ("pi", "--"),
        ("opencode", "--prompt"),
    ] {
        let report = shop.ok(&format!("switch {agent} --no-launch"));
        let binding = report["session_id"].as_str().map(|id| vec!["--session-id", id]);
        assert_eq!(report["command"].to_string().contains("with a shell command"), agent == "gemini");
        assert_eq!(binding.is_none(), agent == "opencode");
        let wanted = [vec![agent], binding.unwrap_or_default(), vec![flag]].concat();
        assert_eq!(report["argv"].as_array().unwrap().split_last().unwrap().1, wanted);
    }
    assert_eq!(shop.run("switch cursor").code, Some(2));
}
