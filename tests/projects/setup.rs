//! `setup` changes nothing in the agents' settings but its own hooks.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::shop::Shop;
use crate::support::BINARY;

const CLAUDE: &str = "../home/.claude/settings.json";
const CODEX: &str = "../home/.codex/hooks.json";

#[test]
fn setup_shows_first_and_installs_only_for_agents_that_are_there() {
    let shop = Shop::new();
    shop.refuses("setup --yes", "agent_missing");
    shop.write("../home/.codex/config.toml", "");
    shop.write("../home/.grok/config.toml", "");
    let before = shop.files();
    let shown = shop.run("setup").stdout;
    assert!(shown.contains("hooks.json") && shown.contains("--yes") && shop.files() == before, "{shown}");

    assert!(shop.run("setup --yes").stdout.contains("trust the hooks"));
    let hook = json!([{"hooks": [{"type": "command", "command": format!("{BINARY} hook || true"), "timeout": 30}]}]);
    for file in [CODEX, "../home/.grok/hooks/hotmem.json"] {
        let hooks = shop.read_json(file)["hooks"].take();
        assert_eq!((hooks.as_object().unwrap().len(), &hooks["Stop"]), (4, &hook));
    }
    assert!(!shop.path("../home/.claude").exists());
    let installed = shop.files();
    assert_eq!(super::each(&shop.ok("setup --yes")["agents"], "agent"), ["codex", "grok"]);
    assert_eq!(shop.files(), installed);
}

#[test]
fn other_settings_keep_their_bytes_and_removing_restores_the_file() {
    let own = r#"{"matcher": "x", "hooks": [{"type": "command", "command": "notify hotmem hook"}]}"#;
    for original in [
        "{}".to_owned(),
        "{\r\n\t\"z\": 1.50,\r\n\t\"é\": 123456789012345678901234567890\r\n}\r\n".to_owned(),
        format!(r#"{{"hooks":{{"Stop":[{own}],"PreToolUse":[]}},"model":"m"}}"#),
        format!("{{\n    \"hooks\": {{\n        \"SessionEnd\": [\n            {own}\n        ]\n    }}\n}}\n"),
    ] {
        let shop = Shop::new();
        shop.write(CLAUDE, &original);
        shop.ok("setup --yes");
        let stop = shop.read_json(CLAUDE)["hooks"]["Stop"].take();
        assert!(stop.as_array().unwrap().last().unwrap().to_string().contains("hook || true"));
        assert_eq!(shop.read(CLAUDE).contains('\r'), original.contains('\r'));
        shop.ok("setup --remove --yes");
        assert_eq!(shop.read(CLAUDE), original);
    }
}

#[test]
fn a_hook_of_a_moved_program_is_mended_in_its_place() {
    let shop = Shop::new();
    let ours = json!({"type": "command", "command": "'/old place/hotmem' hook"});
    let theirs = json!({"type": "command", "command": "other"});
    shop.write(CODEX, json!({"hooks": {"Stop": [{"hooks": [ours, theirs]}, {"hooks": [theirs]}]}}).to_string());
    assert!(shop.run("doctor").stdout.contains("/old place/hotmem, which is gone"));
    shop.ok("setup --yes");
    let stop = shop.read_json(CODEX)["hooks"]["Stop"].take();
    assert_eq!(
        (stop.as_array().unwrap().len(), &stop[0]["hooks"][0]["command"]),
        (2, &json!(format!("{BINARY} hook || true")))
    );

    assert!(shop.run("doctor").stdout.contains("until they are trusted"));
    shop.ok("setup --remove --yes");
    assert_eq!(shop.read_json(CODEX), json!({"hooks": {"Stop": [{"hooks": [theirs]}, {"hooks": [theirs]}]}}));
}

#[test]
fn settings_that_do_not_parse_are_left_alone() {
    let shop = Shop::new();
    shop.write(CODEX, "{}");
    for broken in ["{\"model\": ", "// comment\n{}", "[]", r#"{"hooks": []}"#, r#"{"hooks": {"Stop": {}}}"#] {
        shop.write(CLAUDE, broken);
        assert!(shop.refuses("setup --yes", "invalid_settings")["file"].as_str().unwrap().ends_with("settings.json"));
        assert_eq!(shop.run("doctor").code, Some(1));
    }
}

#[test]
fn linked_settings_stay_linked_and_keep_their_mode() {
    let shop = Shop::new();
    shop.write("../home/dotfiles/claude.json", "\u{feff}{\"model\": \"m\"}");
    std::fs::set_permissions(shop.path("../home/dotfiles/claude.json"), std::fs::Permissions::from_mode(0o600))
        .unwrap();
    std::fs::create_dir(shop.path("../home/.claude")).unwrap();
    symlink("../dotfiles/claude.json", shop.path(CLAUDE)).unwrap();
    shop.ok("setup --yes");
    assert!(shop.path(CLAUDE).is_symlink() && shop.read_json(CLAUDE)["model"] == "m");
    assert_eq!(shop.path(CLAUDE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_mcp_server_is_registered_on_request_and_removed_without_a_trace() {
    let (claude, codex) = ("../home/.claude.json", "../home/.codex/config.toml");
    for (json, toml) in [
        (
            "{\n  \"projects\": {\"/a\": 1.50}\n}",
            "# mine\nmodel = 'm'   # why\n\n[hooks.state.\"a:b\"]\ntrusted_hash = \"x\"\n",
        ),
        (r#"{"mcpServers":{"other":{"command":"x"}}}"#, "[mcp_servers.other]\r\ncommand = \"x\"\r\n"),
        ("{}", "mcp_servers = { other = { command = \"x\" } }\n"),
    ] {
        let shop = Shop::new();
        [(CLAUDE, "{}"), (claude, json), (codex, toml)].iter().for_each(|(file, text)| shop.write(file, text));
        shop.ok("setup --yes");
        assert_eq!((&*shop.read(claude), &*shop.read(codex)), (json, toml));

        shop.ok("setup --mcp --yes");
        let entry = json!({"type": "stdio", "command": BINARY, "args": ["mcp"]});
        assert_eq!(shop.read_json(claude)["mcpServers"]["hotmem"], entry);
        let config: toml_edit::DocumentMut = shop.read(codex).parse().unwrap();
        let entry = &config["mcp_servers"]["hotmem"];
        assert_eq!((entry["command"].as_str(), entry["args"][0].as_str()), (Some(BINARY), Some("mcp")));
        assert_eq!(shop.ok("setup --mcp --yes")["mcp"][1]["changed"], false);

        shop.ok("setup --remove --yes");
        let squeezed = |text: &str| text.replace(" }", "}");
        assert_eq!((&*shop.read(claude), squeezed(&shop.read(codex))), (json, squeezed(toml)));
    }
}

#[test]
fn an_mcp_entry_keeps_its_arguments_and_another_programs_entry_is_not_touched() {
    let (shop, codex) = (Shop::new(), "../home/.codex/config.toml");
    shop.write(codex, "[mcp_servers.hotmem]\ncommand = \"/old/hotmem\"\nargs = [\"mcp\", \"--read-only\"]\n");
    shop.ok("setup --mcp --yes");
    assert_eq!(
        shop.read(codex),
        format!("[mcp_servers.hotmem]\ncommand = \"{BINARY}\"\nargs = [\"mcp\", \"--read-only\"]\n")
    );
    for foreign in ["[mcp_servers.hotmem]\ncommand = \"uvx\"\n", "mcp_servers = 1", "not = toml"] {
        shop.write(codex, foreign);
        shop.refuses("setup --mcp --yes", "invalid_settings");
        shop.ok("setup --remove --yes");
        assert_eq!(shop.read(codex), foreign);
    }
}
