//! The checks of an objective, and what they prove.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::checks::{self, Class, Recognised};
use super::contract::{CheckOutcome, Verification};
use crate::session::pattern::{head, pattern, tail, without_colour};
use crate::session::{Ending, Place};

const MOST_RUNS: usize = 200;

/// What output says of a run, weakest first. Passing tests often log errors, so a summary outweighs those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Signal {
    Nothing,
    Errors,
    Passed,
    Failed,
}

fn signal(output: &str) -> Signal {
    let joined;
    let output = match output.len() {
        ..32_000 => output,
        _ => {
            joined = [head(output, 8000), tail(output, 24_000)].join("\n");
            &joined
        }
    };
    let text = without_colour(output);
    let failed = pattern!(
        r"(?i)(?:^|[^\w.:/-])[1-9]\d* (?:(?:tests?|specs?|examples?|suites?|checks?) )?(?:failed|failing|failures?|fail)(?:[ \t]*$|[,;.|)]| in | \(| \|| \d| out of|  )",
        r"(?i)(?:found |[(,] ?|^[ \t]*|=+ |with )[1-9]\d* errors?(?:[ \t]*$|[,.)]| in | and | generated)",
        r"(?i)\b(?:failures?|failed|errors)(?:=|: +)[1-9]\d*(?:[,)]|[ \t]*$| \w+[=:])|^(?:#|ℹ) fail [1-9]",
        r"^[ \t]*(?:--- FAIL|FAIL(?:ED|URES?)?\b|not ok \d|\(fail\)|Failed!|panic: |[1-9]\d* issues?:)",
        r"\.\.\. ?(?:FAILED|Failed)$",
        r"test result: FAILED",
        r"(?:BUILD|TEST) FAIL",
        r"(?i:build failed|failed to compile|compilation failed|some tests failed)",
        r"error TS\d+|error\[E\d+\]|error [A-Z]{2,3}\d{4}|error: could not compile|:\d+(?::\d+)?: (?:fatal )?error\b",
        r"make(?:\[\d+\])?: \*\*\*",
        r"npm (?:ERR!|error)",
        r"ELIFECYCLE",
        r"ERROR task failed",
        r"error: [Rr]ecipe .* failed",
        r"[Ww]ould reformat",
        r"(?i)(?:exited|failed) with (?:exit )?(?:code|status):? [1-9]|^exit(?:[ _]?(?:code|status))?[=: ]+[1-9]\d*$",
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
        r"(?i)^exit(?:[ _]?(?:code|status))?[=: ]+0$",
    );
    let errors = pattern!(
        r"^[ \t]*(?:error|Error|ERROR|fatal|FATAL|\w+Error|\w+Exception)\b[:\[ ]|^Traceback |^E {2,}\S|^Diff in ",
        r"command not found",
        r": not found$",
        r"No such file or directory",
        r"No module named",
        r"Permission denied",
        r"is not recognized as",
        r"^\S+\.\w+:\d+:\d+: (?:[^wn]|w[^a]|n[^o])|^[ \t]*(?:✗|✘|×) ",
    );
    [(failed, Signal::Failed), (passed, Signal::Passed), (errors, Signal::Errors)]
        .into_iter()
        .find_map(|(regex, signal)| regex.is_match(&*text).then_some(signal))
        .unwrap_or(Signal::Nothing)
}

/// One run of a command line that holds checks.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Run {
    id: String,
    pub(super) command: String,
    pub(super) source: String,
    recognised: Recognised,
    ending: Option<Ending>,
    signal: Signal,
    /// How many edits came before it, and how many of those were to code.
    edits: Edits,
    turn: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Edits {
    all: u64,
    code: u64,
}

impl Run {
    fn class(&self) -> Class {
        self.recognised.checks.iter().map(|(class, _)| *class).max().unwrap_or(Class::Trial)
    }

    pub(super) fn exit_code(&self) -> Option<i64> {
        if let Some(Ending::Exit(code)) = self.ending { Some(code) } else { None }
    }

    pub(super) fn outcome(&self) -> CheckOutcome {
        let Recognised { is_masked, is_filtered, .. } = self.recognised;
        match (self.ending, self.signal) {
            (Some(Ending::Exit(0)), _) if !is_masked => CheckOutcome::Passed,
            (Some(Ending::Exit(_) | Ending::Failed), _) if !is_masked => CheckOutcome::Failed,
            (_, Signal::Failed) => CheckOutcome::Failed,
            (None | Some(Ending::Running | Ending::Cancelled), _) => CheckOutcome::Unknown,
            (_, Signal::Passed) => CheckOutcome::Passed,
            (_, Signal::Errors) => CheckOutcome::Failed,
            (Some(Ending::Exit(1..) | Ending::Failed), _) if !is_filtered => CheckOutcome::Failed,
            // Tests say that they passed. Linters and compilers say nothing.
            _ if is_filtered || self.class() == Class::Test => CheckOutcome::Unknown,
            _ => CheckOutcome::Passed,
        }
    }

    /// Whether this later run makes up for a failed one: it ran as much, or it ran after a fix.
    fn supersedes(&self, failed: &Run) -> bool {
        let mut pairs = self
            .recognised
            .checks
            .iter()
            .flat_map(|ours| failed.recognised.checks.iter().map(move |theirs| (ours, theirs)));
        pairs.any(|((class, words), (failed_class, failed_words))| {
            let covers = words.iter().all(|word| failed_words.contains(word) || matches!(word.as_str(), "." | "./..."));
            let is_retry =
                self.edits != failed.edits || words.first() != failed_words.first() || failed.signal != Signal::Failed;
            class == failed_class && (covers || is_retry) || *failed_class == Class::Build && *class == Class::Test
        })
    }
}

/// The runs of the current objective.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Runs {
    runs: VecDeque<Run>,
    /// Commands that edit files, until they end.
    editing: Vec<String>,
    edits: Edits,
    turn: u64,
    has_earlier: bool,
    /// The last runs of earlier objectives. One whose result is collected later counts again.
    earlier: Vec<Run>,
    /// How many of them belong to the objective just before.
    suspended: usize,
}

impl Runs {
    pub(super) fn start_objective(&mut self) {
        self.has_earlier |= self.runs.iter().any(|run| run.class() > Class::Trial);
        self.earlier.drain(..self.earlier.len().saturating_sub(16));
        self.suspended = self.runs.len();
        self.earlier.extend(self.runs.drain(..));
    }

    pub(super) fn resume_objective(&mut self) {
        self.runs = self
            .earlier
            .drain(self.earlier.len().saturating_sub(self.suspended)..)
            .chain(self.runs.drain(..))
            .collect();
        self.runs.drain(..self.runs.len().saturating_sub(MOST_RUNS));
    }

    pub(super) fn start_turn(&mut self) {
        self.turn += 1;
    }

    pub(super) fn edited(&mut self, path: &str) {
        let is_prose =
            [".md", ".mdx", ".txt", ".rst", ".adoc", ".gitignore", "LICENSE"].iter().any(|end| path.ends_with(end));
        self.edits.all += 1;
        self.edits.code += u64::from(!is_prose);
    }

    pub(super) fn started(&mut self, id: &str, command: &str, place: &Place) {
        self.earlier.retain(|run| run.id != id);
        let recognised = checks::recognise(head(command, 64_000));
        if recognised.edits {
            self.editing.insert(0, id.to_owned());
            self.editing.truncate(16);
        }
        if !recognised.checks.is_empty() {
            let (id, command, source) = (id.to_owned(), command.to_owned(), place.to_string());
            let (signal, edits, turn) = (Signal::Nothing, self.edits, self.turn);
            self.runs.push_back(Run { id, command, source, recognised, ending: None, signal, edits, turn });
            if self.runs.len() > MOST_RUNS {
                self.runs.pop_front();
            }
        }
    }

    pub(super) fn ran(&mut self, id: &str, output: &str, ending: Ending) {
        self.runs.extend(self.earlier.extract_if(.., |run| run.id == id));
        let run = self.runs.iter_mut().rfind(|run| run.id == id);
        if self.editing.extract_if(.., |known| known == id).count() > 0 && (ending.is_success() || run.is_some()) {
            // Which file it was is not known, so this alone never holds back a finished task.
            self.edits.all += 1;
        }
        let Some(run) = run else { return };
        if run.ending.is_none() {
            run.edits = self.edits;
        }
        if run.exit_code().is_none() || matches!(ending, Ending::Exit(_)) {
            run.ending = Some(ending);
        }
        if run.recognised.is_masked || run.ending != Some(Ending::Exit(0)) {
            run.signal = run.signal.max(signal(output));
        }
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.runs.iter()
    }

    pub(super) fn is_stale(&self, run: &Run) -> bool {
        run.edits != self.edits
    }

    /// The failed runs that nothing has made up for. A trial counts only as the very last run.
    pub(super) fn failures(&self) -> Vec<&Run> {
        let stands = |(index, run): &(usize, &Run)| {
            let mut later = self.runs.iter().skip(index + 1);
            run.outcome() == CheckOutcome::Failed
                && !later.any(|next| {
                    let is_repeat = next.command == run.command && next.outcome() == CheckOutcome::Failed;
                    run.class() == Class::Trial
                        || is_repeat
                        || next.outcome() == CheckOutcome::Passed && next.supersedes(run)
                })
        };
        self.runs.iter().enumerate().filter(stands).map(|(_, run)| run).collect()
    }

    /// The last run of the strongest class, unless there were only trials.
    pub(super) fn deciding(&self) -> Option<&Run> {
        self.runs.iter().max_by_key(|run| run.class()).filter(|run| run.class() > Class::Trial)
    }

    /// The pass of this turn after which code was edited and nothing was run.
    pub(super) fn outdated_pass(&self) -> Option<&Run> {
        let last = self.runs.back().filter(|run| run.turn == self.turn && run.edits.code != self.edits.code);
        last.filter(|run| run.class() > Class::Trial && run.outcome() == CheckOutcome::Passed)
    }

    pub(super) fn verification(&self) -> Verification {
        match self.deciding() {
            _ if !self.failures().is_empty() => Verification::Failed,
            Some(run) if run.outcome() == CheckOutcome::Unknown => Verification::Unknown,
            Some(run) if self.is_stale(run) => Verification::Stale,
            Some(_) => Verification::Passed,
            None if self.has_earlier => Verification::Stale,
            None if self.runs.is_empty() => Verification::NotRun,
            None => Verification::Unknown,
        }
    }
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
