//! A remedy names only what its reader can pass or run.

use hotmem::{Interface, Reason};
use serde_json::{Value, json};

use super::server::{Server, write_export};
use crate::support::mcp::Mcp;
use crate::support::{Sandbox, fact};

/// It has no option, and can run no command.
struct Bare;

impl Interface for Bare {
    fn option(&self, _: &str) -> Option<String> {
        None
    }

    fn command(&self, _: &str) -> Option<String> {
        None
    }
}

/// It has them all, and checks that the command line does.
struct Checking<'a> {
    sandbox: &'a Sandbox,
    helps: String,
}

impl Interface for Checking<'_> {
    fn option(&self, name: &str) -> Option<String> {
        assert!(self.helps.split_whitespace().any(|word| word == format!("--{name}")), "no command has --{name}");
        Some(format!("--{name}"))
    }

    fn command(&self, words: &str) -> Option<String> {
        let command = Vec::from_iter(words.split(' ').take_while(|word| word.starts_with(char::is_lowercase)));
        let help = self.sandbox.run(&format!("{} --help", command.join(" ")));
        assert_eq!(help.code, Some(0), "{words}");
        assert!(words.split(' ').all(|word| !word.starts_with("--") || help.stdout.contains(word)), "{words}");
        Some(format!("hotmem {words}"))
    }
}

fn names_the_command_line(text: &str) -> bool {
    // Git's own flags are for whoever has the repository.
    text.contains("hotmem ") && !text.contains(".hotmem ") || text.replace("git rm -r --cached", "").contains("--")
}

#[test]
fn every_reason_has_a_remedy_without_flags_and_one_with_real_flags() {
    let sandbox = Sandbox::new();
    let commands = "snapshot,hydrate,backup create,backup restore,delta apply,import,serve,init,switch,handoff prepare,\
        conformance reader,sync";
    let helps = commands.split(',').map(|command| sandbox.run(&format!("{command} --help")).stdout).collect();
    let checking = Checking { sandbox: &sandbox, helps };
    for &reason in Reason::ALL {
        let bare = reason.remedy_for(&Bare);
        assert!(!bare.is_empty() && !names_the_command_line(&bare), "{reason}: {bare}");
        assert_eq!(reason.remedy_for(&checking), reason.remedy());
        assert!(!reason.remedy().contains(['<', '>']), "{reason}");
    }
}

#[test]
fn a_client_is_told_a_key_or_a_tool() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &[fact("a", "drink", "tea")]);
    sandbox.write_lines("other.jsonl", &[fact("a", "drink", "coffee")]);
    sandbox.write("cut.jsonl", "{\"identifier\": \"a\", \"fact_text\": \"b\"}\n{\"identifier\":\n");
    write_export(&sandbox, "export");
    sandbox.ok("handoff prepare --source export --out handoff --consent yes");
    let (server, mut mcp) =
        (Server::start(&sandbox, "--db brain.db"), Mcp::start(sandbox.command("mcp --db brain.db")));
    let mut call = |tool: &str, arguments: Value| {
        let result = mcp.request("tools/call", json!({"name": tool, "arguments": arguments}));
        result["content"][0]["text"].as_str().unwrap().to_owned()
    };
    for (verb, path, advice) in [
        ("hydrate", "other.jsonl", r#"set \"on_conflict\" to keep"#),
        ("hydrate", "cut.jsonl", r#"pass \"skip_invalid\": true"#),
        ("verify", "cut.jsonl", r#"in UTF-8.""#),
        ("verify", "handoff", "this is a handoff package"),
        ("verify", "../outside", "one that the server allows"),
    ] {
        let request = json!({"path": path});
        for text in [server.post(&format!("/v1/{verb}"), request.clone()).text(), &call(verb, request)] {
            assert!(text.contains(advice) && !names_the_command_line(text), "{text}");
        }
    }
    assert!(call("record_show", json!({"id": "absent"})).contains("Run the tool record_list"));
    assert!(!names_the_command_line(&call("record_add", json!({"kind": "evidence", "title": "None lost"}))));
}

#[test]
fn a_command_is_told_only_its_own_flags() {
    let sandbox = Sandbox::new();
    sandbox.ok("add --db brain.db --identifier drink --fact tea --tag a");
    let again = sandbox.run("add --db brain.db --identifier drink --fact tea --tag b").stderr;
    assert!(again.contains("The stored row was kept.") && !again.contains("--on-conflict"), "{again}");

    write_export(&sandbox, "export");
    sandbox.ok("handoff prepare --source export --out first --consent yes");
    sandbox.ok("handoff hydrate first --db brain.db");
    sandbox.ok("snapshot --db brain.db --file all.jsonl");
    sandbox.ok("forget --db brain.db --identifier tax");
    sandbox.edit("export/session.jsonl", "Fix the cart", "Fix the till");
    sandbox.ok("handoff prepare --source export --out second --consent yes");
    let handoff = sandbox.run("handoff hydrate second --db brain.db").stderr;
    assert!(handoff.contains("No action is needed.") && !handoff.contains("--revive"), "{handoff}");
    assert!(sandbox.run("hydrate --file all.jsonl --db brain.db").stderr.contains("pass --revive"));
}
