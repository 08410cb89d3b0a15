//! `doctor` on hooks that are installed, and that the agent will not run. `interop/test_doctor.py` asks the real agents.

use super::shop::Shop;
use crate::support::{BINARY, sha256};

const HOOKS: &str = "../home/.codex/hooks.json";
const CONFIG: &str = "../home/.codex/config.toml";

/// The folder that holds `home` and `work`.
fn top(shop: &Shop) -> String {
    shop.root().strip_suffix("/work").unwrap().to_owned()
}

/// The message of the agent's problem, if it has one.
fn problem(shop: &Shop, agent: &str) -> Option<String> {
    let report = shop.run("--json doctor").json();
    let check = report["checks"].as_array().unwrap().iter().find(|check| check["check"] == agent).unwrap();
    assert_ne!(check["health"], "note");
    (check["health"] == "problem").then(|| check["message"].as_str().unwrap().to_owned())
}

#[test]
fn codex_runs_only_hooks_that_are_trusted_as_they_are_and_turned_on() {
    let shop = Shop::new();
    shop.write(HOOKS, "{}");
    shop.ok("setup --yes");
    let (hooks, file) = (shop.read(HOOKS), format!("{}/home/.codex/hooks.json", top(&shop)));
    let trust = |(event, timeout)| {
        let hook =
            format!(r#"{{"async":false,"command":"{BINARY} hook || true","timeout":{timeout},"type":"command"}}"#);
        let hash = sha256(format!(r#"{{"event_name":"{event}","hooks":[{hook}]}}"#));
        format!("[hooks.state.\"{file}:{event}:0:0\"]\ntrusted_hash = \"sha256:{hash}\"\n")
    };
    let trusted = [("session_start", 10), ("stop", 30), ("pre_compact", 30), ("session_end", 3)].map(trust).concat();
    shop.write(CONFIG, &trusted);
    shop.write(".codex/config.toml", "features.hooks = false");
    assert_eq!(problem(&shop, "codex"), None);

    let project = format!("[projects.\"{}\"]\ntrust_level = \"trusted\"\n", shop.root());
    for (hooks, config, words) in [
        (hooks.replace("10}", "11}"), trusted.clone(), "SessionStart hook, which changed"),
        (hooks.clone(), trusted.replace("/home/.codex", "/old/.codex"), "until they are trusted"),
        (hooks.clone(), format!("{trusted}enabled = false"), "SessionEnd hook is turned off"),
        (hooks.clone(), format!("{trusted}[features]\nhooks = false"), "home/.codex/config.toml turns all hooks off"),
        (hooks.clone(), format!("{trusted}{project}"), "work/.codex/config.toml turns all hooks off"),
        (hooks.clone(), format!("{trusted}["), "cannot read"),
        (format!("\u{feff}{hooks}"), trusted.clone(), "byte-order mark"),
        (hooks.replacen('{', r#"{"$schema": "x","#, 1), trusted.clone(), "$schema"),
    ] {
        shop.write(HOOKS, hooks);
        shop.write(CONFIG, config);
        let found = problem(&shop, "codex");
        assert!(found.as_ref().is_some_and(|message| message.contains(words)), "{words}: {found:?}");
    }
}

#[test]
fn claude_code_is_turned_off_by_any_file_unless_a_local_one_overrides_it() {
    let files = ["home/.claude/settings.json", "work/.claude/settings.json", "work/.claude/settings.local.json"];
    for (values, culprit) in [
        ([None, None, None], None),
        ([Some(true), Some(false), None], Some(0)),
        ([Some(false), Some(true), None], Some(1)),
        ([None, Some(false), Some(true)], Some(2)),
        ([Some(true), Some(true), Some(false)], None),
    ] {
        let shop = Shop::new();
        for (file, value) in files.iter().zip(values) {
            let text = value.map_or("{}".to_owned(), |value| format!(r#"{{"disableAllHooks": {value}}}"#));
            shop.write(&format!("../{file}"), text);
        }
        shop.ok("setup --yes");
        let wanted = culprit.map(|index: usize| format!("{}/{} turns all hooks off", top(&shop), files[index]));
        assert_eq!(problem(&shop, "claude-code"), wanted);
    }
}
