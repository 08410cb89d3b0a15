//! What the output of a test, linter or compiler says of its run.

use serde::{Deserialize, Serialize};

use crate::redact;
use crate::redact::pattern::{head, pattern, tail, without_colour};

/// What output says of a run, weakest first. Passing tests often log errors, so a summary outweighs those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Signal {
    #[default]
    Nothing,
    Errors,
    Passed,
    Failed,
}

pub(super) fn signal(output: &str) -> Signal {
    let text = without_colour(output);
    let failed = pattern!(
        r"(?i)(?:^|[^\w.:/-])[1-9]\d* (?:(?:tests?|specs?|examples?|suites?|checks?) )?(?:failed|failing|failures?|fail)(?:[ \t]*$|[,;.:|)!]| in | and | [-=(|\d]| out of| (?:test|spec|check)s?\b|  )",
        r"(?i)(?:found |[(,] ?|^[ \t]*|=+ |with )[1-9]\d* errors?(?:[ \t]*$|[,.)(]| in | and | generated)",
        r"(?i)\b(?:failures?|failed|errors)(?:=|: +)[1-9]\d*(?:[,)]|[ \t]*$| \w+[=:])|^(?:#|ℹ) fail [1-9]",
        r"^[ \t]*(?:--- FAIL|FAIL(?:ED|URES?)?\b|not ok \d|\(fail\)|Failed!|panic: |[1-9]\d* issues?:)",
        r"\.\.\. ?(?:FAILED|Failed)$",
        r"test result: FAILED",
        r"(?:BUILD|TEST) FAIL",
        r"(?i:build failed|failed to compile|compilation failed|some tests failed)",
        r"error TS\d+|error\[E\d+\]|error [A-Z]{2,3}\d{4}|error: could not compile|:\d+(?::\d+)?: (?:fatal )?error\b",
        r"make(?:\[\d+\])?: (?:\*\*\*|.*Error \d+ \(ignored\))",
        r"npm (?:ERR!|error)",
        r"ELIFECYCLE",
        r"ERROR task failed",
        r"error: [Rr]ecipe .* failed",
        r"[Ww]ould reformat",
        r"(?i)(?:exited|failed) with (?:exit )?(?:code|status):? [1-9]|^exit(?:[ _]?(?:code|status))?[=: ]+[1-9]\d*$",
        r"^error: (?:\d+ targets?|(?:doc)?test|test run) failed|^ERRORS!|COMPILATION ERROR|Coverage failure|Unhandled Errors",
        r"^[ \t]*(?:\d+:\d+ +error  |Errors +[1-9]\d* error)|\(core dumped\)$|^Segmentation fault",
        r"[1-9]\d* offenses? detected|Code style issues found|no tests ran",
    );
    let passed = pattern!(
        r"(?i)\b[1-9]\d* (?:(?:tests?|specs?|examples?|checks?) )?(?:passed|passing|pass)\b",
        r"(?i)^(?:#|ℹ) (?:pass [1-9]|fail 0)",
        r"(?i)\b(?:0|no) (?:failures|failed|fail|errors|issues|offenses|problems|findings)\b",
        r"(?i)\b(?:failures|failed): +0\b",
        r"^[ \t]*(?:OK\b|ok[ \t]|PASS\b|--- PASS|Passed!|Finished |Success|✓ built)",
        r"test result: ok",
        r"(?:BUILD|TEST) SUCCE",
        r"(?i)all (?:\w+ )?(?:checks|tests) passed",
        r"(?i)build (?:succeeded|complete)",
        r"(?i)compiled successfully",
    );
    let errors = pattern!(
        r"^[ \t]*(?:error|Error|ERROR|fatal|FATAL|\w+Error|\w+Exception)\b[:\[ ]|^Traceback |^E {2,}\S|^Diff in ",
        r"command not found",
        r"^(?:Terminated|Killed)\b|^\[ERROR\]",
        r": not found$",
        r"No such file or directory",
        r"No module named",
        r"Permission denied",
        r"is not recognized as",
        r"^\S+\.\w+:\d+:\d+: (?:[^wn]|w[^a]|n[^o])|^[ \t]*(?:✗|✘|×) ",
    );
    let strongest_first = [(failed, Signal::Failed), (passed, Signal::Passed), (errors, Signal::Errors)];
    strongest_first.into_iter().find(|(regex, _)| regex.is_match(&*text)).map_or(Signal::Nothing, |(_, signal)| signal)
}

/// Whether output says that something went wrong, whatever the exit status was.
pub(crate) fn reports_failure(output: &str) -> bool {
    matches!(signal(tail(output, 64 << 10)), Signal::Errors | Signal::Failed)
}

/// The few lines of a failed command's output that say what went wrong, redacted.
pub(crate) fn failure_lines(output: &str) -> String {
    const BYTES: usize = 420;
    let output = redact::redact(output);
    let explains =
        pattern!(r"(?i)\b(?:expected|assert\w*|panicked|undefined|cannot|error|not used|timed out|timeout)\b");
    let all = Vec::from_iter(tail(&output, 64 << 10).lines().map(str::trim).filter(|line| !line.is_empty()));
    let is_telling = |line: &&str| matches!(signal(line), Signal::Errors | Signal::Failed) || explains.is_match(line);
    let mut lines = Vec::<&str>::new();
    for line in all.iter().copied().filter(|line| !line.starts_with("Exit code")).filter(is_telling) {
        if !lines.contains(&line) && lines.len() < 200 {
            lines.push(line);
        }
    }
    if lines.is_empty() {
        lines = all[all.len().saturating_sub(3)..].to_vec();
    }
    // A long line of a build log ends with its cause.
    let short = |line: &str| {
        if line.len() > 200 { format!("{} … {}", head(line, 80), tail(line, 110)) } else { line.to_owned() }
    };
    redact::within(&Vec::from_iter(lines.into_iter().map(short)).join("\n"), BYTES)
}

/// Whether a check did not get as far as checking anything: its program, an option or a path was wrong.
pub(super) fn never_started(output: &str) -> bool {
    let mistake = pattern!(
        r"command not found|: not found$|is not recognized as|No module named|No such file or directory|Permission denied",
        r"(?i)(?:unrecognized|unknown|unexpected|invalid) (?:argument|option|flag|command)|^usage:|error: usage:|no such command",
    );
    let found_nothing = pattern!(
        r"(?i)no tests (?:ran|found)|no test files found|missing script|no rule to make target|no test target"
    );
    found_nothing.is_match(output) || mistake.is_match(output) && signal(output) <= Signal::Errors
}

/// Whether some command did not start or did not end, so that a pass in the output may not cover everything.
pub(super) fn was_aborted(output: &str) -> bool {
    pattern!(r"command not found|: not found$|^(?:Terminated|Killed)\b|KeyboardInterrupt").is_match(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summaries_of_many_tools_are_read() {
        let failed = [
            "=== 2 failed, 9 passed in 0.3s ===",
            "Tests:       1 failed, 4 passed, 5 total",
            " Tests  \x1b[31m3 failed\x1b[0m | 8 passed (11)",
            "test result: FAILED. 3 passed; 1 failed;",
            "--- FAIL: TestTotal (0.00s)\nok  \tshop/a\t0.1s",
            "12 examples, 1 failure",
            "Tests run: 8, Failures: 0, Errors: 2, Skipped: 0",
            "✖ 3 problems (2 errors, 1 warning)",
            "  4 passing\n  1 failing",
            "# pass 3\n# fail 1",
            "test result: ok. 3 passed; 0 failed\nerror: test failed, to rerun pass `--lib`",
            "    0 Warning(s)\n    2 Error(s)",
            "Test Files  1 passed\nErrors  1 error",
        ];
        let passed = [
            "Error: connection refused (expected)\n 40 pass\n 0 fail",
            "test result: ok. 3 passed; 0 failed; 0 ignored",
            "test retries_after_3 failed logins ... ok\nRan 1 test\n\nOK",
            "Tests run: 8, Failures: 0, Errors: 0",
            "12 examples, 0 failures",
            "✖ 1 problem (0 errors, 1 warning)",
        ];
        failed.iter().for_each(|output| assert_eq!(signal(output), Signal::Failed, "{output}"));
        passed.iter().for_each(|output| assert_eq!(signal(output), Signal::Passed, "{output}"));
        assert_eq!(signal("sh: 1: jest: not found"), Signal::Errors);
        assert_eq!(signal("a.c:3:1: warning: unused"), Signal::Nothing);
    }
}
