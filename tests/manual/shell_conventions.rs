//! Completions, colour and closed pipes.

use std::io::PipeWriter;

use crate::support::{Run, Sandbox, facts};

#[test]
fn completions_know_commands_flags_and_their_values() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = sandbox.run(&format!("completions {shell}")).stdout;
        assert!(script.contains("hydrate") && script.contains("on-conflict"), "{shell}");
        assert!(script.contains("mcp-memory") || ["elvish", "powershell"].contains(&shell), "{shell}");
    }
    assert!(sandbox.run("completions bash").stdout.contains("problem options decision"));
}

#[test]
fn no_color_wins_even_where_colour_is_forced() {
    let sandbox = Sandbox::new();
    for arguments in ["--help", "snapshot --help", "snapshot --mistyped"] {
        let has_colour = |variables: &[&str]| {
            let run = Run::of(sandbox.command(arguments).envs(variables.iter().map(|name| (name, "1"))));
            (run.stdout + &run.stderr).contains('\u{1b}')
        };
        let seen = [has_colour(&[]), has_colour(&["CLICOLOR_FORCE"]), has_colour(&["CLICOLOR_FORCE", "NO_COLOR"])];
        assert_eq!(seen, [false, true, false], "{arguments}");
    }
}

fn closed_pipe() -> PipeWriter {
    std::io::pipe().unwrap().1
}

#[test]
fn a_closed_pipe_changes_no_exit_status_and_prints_nothing() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(500));
    for arguments in [
        "snapshot --db brain.db --file backup --package",
        "init --consent yes",
        "record add note Walrus",
        "entity add billing",
        "add --db other.db --identifier a --fact b",
    ] {
        sandbox.ok(arguments);
    }
    for (arguments, status) in [
        ("--help", 0),
        ("completions zsh", 0),
        ("openapi", 0),
        ("list --db brain.db --limit 500", 0),
        ("list --db brain.db --limit 500 --json", 0),
        ("search fact --db brain.db --top-k 100", 0),
        ("inspect backup", 0),
        ("diff backup other.db", 0),
        ("diff backup other.db --exit-code", 1),
        ("conformance cases", 0),
        ("conformance schema interchange-v1-manifest", 0),
        ("conformance check backup", 0),
        ("record list", 0),
        ("entity list", 0),
        ("ask walrus", 0),
    ] {
        let run = Run::of(sandbox.command(arguments).stdout(closed_pipe()));
        assert_eq!((run.code, &*run.stderr), (Some(status), ""), "{arguments}");
    }
    assert_eq!(Run::of(sandbox.command("verify nothing").stderr(closed_pipe())).code, Some(1));
}

#[test]
fn a_package_that_nobody_took_is_a_failure() {
    let sandbox = Sandbox::new();
    sandbox.store("brain.db", &facts(500));
    let run = Run::of(sandbox.command("snapshot --db brain.db --file -").stdout(closed_pipe()));
    assert!(run.code == Some(1) && run.stderr.starts_with("Error: "), "{run:?}");
}
