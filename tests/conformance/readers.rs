//! `conformance reader`, and how a suite runs a command.

use std::time::{Duration, Instant};

use hotmem::conformance::{Expect, reader_cases};
use serde_json::{Value, json};

use super::{findings, run_suite};
use crate::support::{BINARY, Run, Sandbox};

const VALID: &str = "--only interchange-v1/valid/two-records";
const INVALID: &str = "--only interchange-v1/invalid/id-missing";

fn reader(options: &str, command: &[&str]) -> Value {
    let sandbox = Sandbox::new();
    let before = sandbox.files();
    let run = run_suite(&sandbox, &format!("reader --json {options}"), command);
    assert_eq!(run.code, Some(i32::from(run.json()["failed"] != 0)), "{run:?}");
    assert_eq!(sandbox.files(), before, "scratch files were left");
    run.json()
}

/// The reasons for which a shell script fails the cases. Its `$0` is the package.
fn reasons(options: &str, script: &str) -> Vec<Value> {
    findings(&reader(options, &["sh", "-c", script])).iter().map(|finding| finding["reason"].clone()).collect()
}

fn count(expected: &[Expect]) -> usize {
    let is_default = |format: &str| ["interchange-v1", "snapshot-v2"].contains(&format);
    reader_cases().iter().filter(|case| is_default(case.format()) && expected.contains(&case.expect)).count()
}

#[test]
fn hotmem_verify_passes_and_gives_each_reason() {
    let report = reader("--reasons --jobs 2", &[BINARY, "verify", "{package}"]);
    assert_eq!(findings(&report), [] as [&Value; 0]);
    assert_eq!(report["passed"], count(&[Expect::Valid, Expect::Warning, Expect::Invalid]));
}

#[test]
fn only_a_strict_verifier_passes_the_strict_suite() {
    assert_eq!(reader("--strict --reasons --skip LIM-*", &[BINARY, "verify", "--strict"])["failed"], 0);
    assert_eq!(reader("--strict --only warning", &[BINARY, "verify"])["passed"], 0);
    assert_eq!(reader("--only warning", &[BINARY, "verify", "--strict"])["passed"], 0);
}

#[test]
fn true_and_false_fail() {
    assert_eq!(reader("", &["true"])["failed"], count(&[Expect::Invalid]));
    assert_eq!(reader("", &["false", "{package}"])["failed"], count(&[Expect::Valid, Expect::Warning]));
}

#[test]
fn only_exit_code_1_refuses() {
    assert_eq!(reasons(INVALID, "exit 1"), [] as [Value; 0]);
    for script in ["exit 2", "exit 101", "kill -9 $$", "yes"] {
        assert_eq!(reasons(INVALID, script), ["command_failed"], "{script}");
    }
}

#[test]
fn a_reason_counts_only_as_a_whole_word() {
    let options = "--reasons --only snapshot-v2/invalid/size-wrong";
    assert_eq!(reasons(options, "echo reason=mismatch, >&2; exit 1"), [] as [Value; 0]);
    assert_eq!(reasons(options, "echo size_mismatch; exit 1"), ["wrong_verdict"]);
}

#[test]
fn a_verifier_that_changes_the_package_fails() {
    for script in [
        r#"echo >>"$0/manifest.json""#,
        r#"mkdir "$0/cache""#,
        r#"rm -r "$0""#,
        r#"chmod +x "$0/manifest.json""#,
        r#"chmod +t "$0""#,
    ] {
        assert_eq!(reasons(VALID, script), ["input_changed"], "{script}");
    }
}

/// Waits, and fails the test if that takes very long.
fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The script starts a child that holds the runner's stdout, as descriptor 3, for ten minutes. So
/// our pipe from the runner ends only when that child is dead.
fn with_lingering_child(sandbox: &Sandbox, options: &str, then: &str) -> std::process::Child {
    let script = format!("trap '' TERM; sleep 600 & touch started; {then}");
    let mut command = sandbox.program("sh");
    command.args(["-c", r#"exec "$@" 3>&1"#, "sh", BINARY, "conformance", "reader", "--json"]);
    command.args(VALID.split(' ').chain(options.split_whitespace())).args(["--", "sh", "-c", &script]);
    command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::null()).spawn().unwrap()
}

fn report_of(runner: std::process::Child) -> Value {
    let reading = std::thread::spawn(|| runner.wait_with_output().unwrap().stdout);
    wait_until(|| reading.is_finished());
    serde_json::from_slice(&reading.join().unwrap()).unwrap()
}

#[test]
fn no_process_outlives_a_timeout_an_exit_or_an_interrupt() {
    let late = report_of(with_lingering_child(&Sandbox::new(), "--timeout 0.5", "wait"));
    assert_eq!(findings(&late)[0]["reason"], "timed_out");
    assert_eq!(report_of(with_lingering_child(&Sandbox::new(), "", "exit 0"))["passed"], 1);

    let sandbox = Sandbox::new();
    let runner = with_lingering_child(&sandbox, "--timeout 600", "wait");
    wait_until(|| sandbox.path("started").exists());
    assert_eq!(Run::of(sandbox.program("sh").args(["-c", &format!("kill -INT {}", runner.id())])).code, Some(0));
    assert_eq!(report_of(runner)["error"]["reason"], "interrupted");
    assert_eq!(sandbox.path("../tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn arguments_and_paths_reach_the_command_as_they_are() {
    let sandbox = Sandbox::new();
    let script = r#"printf '%s\n' "$@" >seen; exit 1"#;
    let mut command = sandbox.command(&format!("conformance reader {VALID} --keep"));
    command.args([
        "a b;$(touch x){package}",
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "$(touch x); *",
        "--in={package}",
        "--json",
    ]);
    assert_eq!(Run::of(&mut command).code, Some(1));
    let seen = sandbox.read("seen");
    let [text, path, flag] = seen.lines().collect::<Vec<_>>()[..] else { panic!("{seen}") };
    assert_eq!([text, flag], ["$(touch x); *", "--json"]);
    assert!(std::path::Path::new(path.strip_prefix("--in=").unwrap()).join("manifest.json").is_file());
    assert!(!sandbox.path("x").exists());
}

#[test]
fn keep_keeps_only_failing_cases() {
    let sandbox = Sandbox::new();
    let report = run_suite(&sandbox, &format!("reader --json --keep kept {VALID} {INVALID}"), &["true"]).json();
    let kept = Vec::from_iter(sandbox.path("kept").read_dir().unwrap().map(|entry| entry.unwrap().file_name()));
    assert!(kept.len() == 1 && report.to_string().contains(kept[0].to_str().unwrap()), "{report}");
}

#[test]
fn reports_are_sound_whatever_the_command_printed() {
    let sandbox = Sandbox::new();
    let script = r#"printf '\000\033[2J\377\357\277\276\355\240\200 ]]></x>&"<!--\r end'; exit 1"#;
    let run = run_suite(&sandbox, &format!("reader --junit report.xml {VALID} {INVALID}"), &["sh", "-c", script]);
    assert!(
        run.stdout.contains("FAIL  interchange-v1/valid/two-records") && !run.stdout.contains(['\0', '\x1b', '\r'])
    );
    assert!(run.stdout.ends_with("conformance-reader: passed=1, failed=1\n"), "{run:?}");

    let xml = sandbox.read("report.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let first = |tag| document.descendants().find(|node| node.has_tag_name(tag)).unwrap();
    assert_eq!(["tests", "failures"].map(|key| first("testsuite").attribute(key)), [Some("2"), Some("1")]);
    assert_eq!(first("failure").attribute("type"), Some("wrong_verdict"));
    assert!(first("system-out").text().unwrap().ends_with(" ]]></x>&\"<!--\r end"));
}

#[test]
fn filters_choose_cases_by_name_rule_and_format() {
    let names = |options: &str| {
        let report = reader(options, &["true"]);
        Value::from_iter(report["results"].as_array().unwrap().iter().map(|result| result["name"].clone()))
    };
    assert_eq!(names("--only snapshot-v2/warning"), names("--only warning --format snapshot-v2"));
    assert_eq!(names("--only SNAP-3"), json!(["snapshot-v2/invalid/id-wrong"]));
    assert_eq!(names("--only two-rec* --format hotmem-snapshot-v2"), json!(["snapshot-v2/valid/two-records"]));
    assert_eq!(names("--only two-records --skip snapshot-v2"), json!(["interchange-v1/valid/two-records"]));
    assert_eq!(
        names("--only PKG-8 --only lone-cr --only crlf --skip-additions"),
        json!(["interchange-v1/warning/crlf"])
    );
}

#[test]
fn a_suite_that_cannot_run_is_an_error_and_no_score() {
    let sandbox = Sandbox::new();
    for (options, program, code, reason) in [
        ("reader --skip nothing", "true", 2, "usage"),
        ("reader", "true {pkg}", 2, "usage"),
        ("exporter", "true --in={in} {out}", 2, "usage"),
        ("reader --only nothing", "true", 2, "usage"),
        ("reader --format nothing", "true", 2, "usage"),
        ("reader --timeout 0", "true", 2, "usage"),
        ("exporter", "true {input}", 2, "usage"),
    ] {
        let run = run_suite(&sandbox, &format!("{options} --json"), &Vec::from_iter(program.split(' ')));
        assert_eq!((run.code, &run.json()["error"]["reason"]), (Some(code), &json!(reason)), "{options}");
    }
}

#[test]
fn a_run_that_does_not_finish_leaves_a_failure_and_no_earlier_result() {
    let sandbox = Sandbox::new();
    let options = format!("reader --json --junit report.xml {VALID}");
    for (command, code) in [(&["./no-such-verifier"][..], 1), (&["true", "{pkg}"], 2)] {
        assert_eq!(run_suite(&sandbox, &options, &["true"]).code, Some(0));
        assert_eq!(run_suite(&sandbox, &options, command).code, Some(code));
        assert!(sandbox.read("report.xml").contains(r#"tests="1" failures="1""#));
    }
    let report = run_suite(&sandbox, &options, &["./no-such-verifier"]).json();
    assert_eq!(json!([report["passed"], report["failed"], findings(&report)[0]["reason"]]), json!([0, 1, "not_found"]));

    let run = run_suite(&sandbox, &format!("reader --junit report.xml/inside.xml {VALID}"), &["sh", "-c", "touch ran"]);
    assert!(run.code == Some(1) && !sandbox.path("ran").exists(), "{run:?}");
}

#[test]
fn a_wrong_verdict_quotes_its_rule() {
    let text = run_suite(&Sandbox::new(), &format!("reader {INVALID}"), &["true"]).stdout;
    assert!(text.contains("Fix: See REC-2 in spec/record.md: A record MUST have") && text.contains("--keep"), "{text}");
}
