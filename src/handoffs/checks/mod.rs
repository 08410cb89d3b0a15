//! The checks of an objective, and what they prove.

mod exit_status;
pub(super) mod recognise;
pub(super) mod rerun;
pub(super) mod shell;
mod signal;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use self::recognise::{Class, Recognised};
use self::signal::{Signal, never_started, signal, was_aborted};
pub(super) use self::signal::{failure_lines, reports_failure};
use super::task::push_bounded;
use crate::agents::{Ending, Place};
use crate::handoffs::contract::{CheckOutcome, Evidence, Statement, Verification};
use crate::redact::pattern::head;
use crate::{clock, redact};

const MOST_RUNS: usize = 200;
/// How many failed runs keep their output.
const MOST_OUTPUTS: usize = 3;
const PROSE_FILES: [&str; 8] = [".md", ".mdx", ".txt", ".rst", ".adoc", ".log", ".gitignore", "LICENSE"];

/// One run of a command line that holds checks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Run {
    id: String,
    pub(super) command: String,
    pub(super) source: String,
    time: String,
    /// What it printed, if it is one of the last that failed.
    pub(super) output: String,
    recognised: Recognised,
    ending: Option<Ending>,
    signal: Signal,
    /// Whether the command line itself printed that its checks passed.
    echoed: Option<bool>,
    /// Whether part of the output is missing, so that a pass in it proves nothing.
    is_cut: bool,
    never_started: bool,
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

    /// A statement of `what` about this command line.
    pub(super) fn statement(&self, what: &str) -> Statement {
        Statement::new(format!("{what}: {}", self.command), Evidence::Command, &self.source)
    }

    pub(super) fn exit_code(&self) -> Option<i64> {
        if let Some(Ending::Exit(code)) = self.ending { Some(code) } else { None }
    }

    pub(super) fn outcome(&self) -> CheckOutcome {
        let Recognised { is_masked, is_filtered, has_sequel, .. } = self.recognised;
        match (self.ending, self.signal) {
            // A script may only be printing what it has read.
            (Some(Ending::Exit(0)), Signal::Failed) if !is_masked && self.class() == Class::Trial => {
                CheckOutcome::Unknown
            }
            (_, Signal::Failed) => CheckOutcome::Failed,
            (Some(Ending::Exit(0)), _) if !is_masked => CheckOutcome::Passed,
            (Some(Ending::Exit(_)), Signal::Passed)
                if !is_masked && has_sequel && self.recognised.checks.len() == 1 =>
            {
                CheckOutcome::Passed
            }
            (Some(Ending::Exit(_) | Ending::Failed), _) if !is_masked => CheckOutcome::Failed,
            _ if self.echoed == Some(true) => CheckOutcome::Passed,
            _ if self.echoed == Some(false) => CheckOutcome::Failed,
            (Some(Ending::Exit(1..)), _) if !is_filtered && !has_sequel => CheckOutcome::Failed,
            (None | Some(Ending::Running | Ending::Cancelled | Ending::Unrecorded), _) => CheckOutcome::Unknown,
            (_, Signal::Passed | Signal::Nothing) if self.is_cut => CheckOutcome::Unknown,
            (_, Signal::Passed) => CheckOutcome::Passed,
            (_, Signal::Errors) => CheckOutcome::Failed,
            (Some(Ending::Exit(1..) | Ending::Failed), _) if !is_filtered => CheckOutcome::Failed,
            // Tests say that they passed. Linters and compilers say nothing.
            _ if is_filtered || self.class() == Class::Test => CheckOutcome::Unknown,
            _ => CheckOutcome::Passed,
        }
    }
}

/// Whether some of several checks did not say that it passed, though it is a test or something went wrong.
fn lacks_a_pass(checks: &[(Class, Vec<String>)], output: &str) -> bool {
    let count = |wanted| output.lines().filter(|line| signal(line) == wanted).take(checks.len()).count();
    let must_speak = |has_errors| checks.iter().filter(|(class, _)| has_errors || *class == Class::Test).count();
    checks.len() > 1 && count(Signal::Passed) < must_speak(count(Signal::Errors) > 0)
}

/// The runs of the current objective.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Runs {
    runs: VecDeque<Run>,
    /// Commands that edit files, until they end.
    editing: Vec<(String, Vec<String>)>,
    /// Whether a command of this objective has edited a file.
    pub(super) has_edited: bool,
    edits: Edits,
    turn: u64,
    /// The last turn in which the user asked for something, and did not only say to go on.
    #[serde(default)]
    request_turn: u64,
    has_earlier: bool,
    /// The command and place of a check that an earlier objective left failing.
    left_failing: Option<(String, String)>,
    /// The last runs of earlier objectives. One whose result is collected later counts again.
    earlier: Vec<Run>,
    /// How many of them belong to the objective just before.
    suspended: usize,
}

impl Runs {
    pub(super) fn start_objective(&mut self) {
        let failed = self.failures().into_iter().rfind(|run| run.class() > Class::Trial);
        self.left_failing =
            failed.map(|run| (run.command.clone(), run.source.clone())).or(self.left_failing().cloned());
        self.has_earlier |= self.runs.iter().any(|run| run.class() > Class::Trial);
        self.earlier.drain(..self.earlier.len().saturating_sub(16));
        (self.suspended, self.has_edited) = (self.runs.len(), false);
        self.earlier.extend(self.runs.drain(..));
    }

    pub(super) fn resume_objective(&mut self) {
        let resumed = self.earlier.drain(self.earlier.len().saturating_sub(self.suspended)..);
        self.runs = resumed.chain(self.runs.drain(..)).collect();
        self.runs.drain(..self.runs.len().saturating_sub(MOST_RUNS));
    }

    pub(super) fn start_turn(&mut self, has_new_request: bool) {
        self.turn += 1;
        if has_new_request {
            self.request_turn = self.turn;
        }
    }

    pub(super) fn edited(&mut self, path: &str) {
        let is_prose = PROSE_FILES.iter().any(|end| path.ends_with(end));
        self.edits.all += 1;
        self.edits.code += u64::from(!is_prose);
    }

    pub(super) fn started(&mut self, id: &str, command: &str, place: &Place) {
        self.earlier.retain(|run| run.id != id);
        let mut recognised = recognise::recognise(head(command, 64_000));
        if !recognised.edited.is_empty() {
            self.editing.insert(0, (id.to_owned(), std::mem::take(&mut recognised.edited)));
            self.editing.truncate(16);
        }
        if !recognised.checks.is_empty() {
            // Each word is stored alone, where the redactor would not recognise it, so secrets are masked now.
            let secrets =
                Vec::from_iter(redact::find(command).into_iter().filter_map(|secret| command.get(secret.range)));
            for word in recognised.checks.iter_mut().flat_map(|(_, words)| words.iter_mut().skip(1)) {
                if secrets.iter().any(|secret| secret.contains(&**word) || word.contains(secret)) {
                    *word = "[REDACTED]".into();
                }
            }
            let (id, command, source) = (id.to_owned(), command.to_owned(), place.to_string());
            let (time, edits, turn) = (place.time.clone(), self.edits, self.turn);
            let run = Run { id, command, source, time, recognised, edits, turn, ..Run::default() };
            push_bounded(&mut self.runs, run, MOST_RUNS);
        }
    }

    /// An edit that no edit tool of the session made.
    pub(super) fn edited_indirectly(&mut self, path: &str) {
        self.has_edited = true;
        self.edited(path);
    }

    pub(super) fn edit_count(&self) -> u64 {
        self.edits.all
    }

    pub(super) fn last_time(&self) -> Option<jiff::Timestamp> {
        clock::parse(&self.runs.back()?.time)
    }

    /// Returns the files that the command changed. An empty name stands for some that it does not show.
    pub(super) fn ran(&mut self, id: &str, output: &str, ending: Ending) -> Vec<String> {
        self.runs.extend(self.earlier.extract_if(.., |run| run.id == id));
        let editing = self.editing.extract_if(.., |(known, _)| known == id).last();
        // If the line also ran a check, it is likely the check that failed.
        let has_run =
            |_: &_| ending.is_success() || ending == Ending::Unrecorded || self.runs.iter().any(|run| run.id == id);
        let paths = editing.filter(has_run).map(|(_, paths)| paths).unwrap_or_default();
        paths.iter().for_each(|path| self.edited_indirectly(path));
        self.read_output(id, output, ending);
        paths
    }

    fn read_output(&mut self, id: &str, output: &str, ending: Ending) {
        let Some(run) = self.runs.iter_mut().rfind(|run| run.id == id) else { return };
        if run.ending.is_none() {
            run.edits = self.edits;
        }
        if run.exit_code().is_none() || matches!(ending, Ending::Exit(_)) {
            run.ending = Some(ending);
        }
        run.signal = run.signal.max(signal(output));
        if run.recognised.is_masked || run.ending != Some(Ending::Exit(0)) {
            run.never_started = never_started(output);
            let Recognised { checks, echoes, most_lines, .. } = &run.recognised;
            let verdicts = Vec::from_iter(echoes.iter().filter_map(|echo| echo.verdict(output)));
            if verdicts.contains(&false) || verdicts.len() >= checks.len() {
                run.echoed = Some(!verdicts.contains(&false));
            }
            run.is_cut |= (was_aborted(output) || lacks_a_pass(checks, output)) && run.signal == Signal::Passed
                || most_lines.is_some_and(|most| output.lines().count() >= most);
        }
        if run.outcome() == CheckOutcome::Failed && !output.trim().is_empty() {
            output.clone_into(&mut run.output);
            let older = self.runs.iter_mut().rev().filter(|run| !run.output.is_empty()).skip(MOST_OUTPUTS);
            older.chain(&mut self.earlier).for_each(|run| run.output = String::new());
        }
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.runs.iter()
    }

    pub(super) fn is_of_this_turn(&self, run: &Run) -> bool {
        run.turn == self.turn
    }

    pub(super) fn is_stale(&self, run: &Run) -> bool {
        run.edits != self.edits
    }

    /// The failed runs that nothing has made up for. A trial counts only as the very last run.
    pub(super) fn failures(&self) -> Vec<&Run> {
        let is_unresolved = |(index, run): &(usize, &Run)| {
            let later = || self.runs.iter().skip(index + 1);
            if run.outcome() != CheckOutcome::Failed || run.class() == Class::Trial {
                return run.outcome() == CheckOutcome::Failed && later().next().is_none();
            }
            let passes = later().filter(|next| next.outcome() == CheckOutcome::Passed);
            let passed = Vec::from_iter(passes.flat_map(|next| &next.recognised.checks));
            let is_repeated = later().any(|next| next.command == run.command && next.outcome() == CheckOutcome::Failed);
            !is_repeated && !rerun::make_up_for(&passed, &run.recognised.checks, run.never_started)
        };
        self.runs.iter().enumerate().filter(is_unresolved).map(|(_, run)| run).collect()
    }

    /// The last run of the strongest class, unless there were only trials.
    pub(super) fn deciding(&self) -> Option<&Run> {
        self.runs.iter().max_by_key(|run| run.class()).filter(|run| run.class() > Class::Trial)
    }

    pub(super) fn left_failing(&self) -> Option<&(String, String)> {
        self.left_failing.as_ref().filter(|(command, _)| {
            let passed = self.runs.iter().filter(|run| run.outcome() == CheckOutcome::Passed);
            self.failures().iter().all(|run| run.command != *command)
                && !rerun::commands_make_up_for(passed.map(|run| &*run.command), command)
        })
    }

    /// The pass of this turn after which code was edited and nothing was run.
    pub(super) fn outdated_pass(&self) -> Option<&Run> {
        let last = self.runs.back().filter(|run| run.turn == self.turn && run.edits.code != self.edits.code);
        last.filter(|run| run.class() > Class::Trial && run.outcome() == CheckOutcome::Passed)
    }

    pub(super) fn verification(&self) -> Verification {
        let has_failures = !self.failures().is_empty();
        // As after a new objective, nothing that ran speaks for the code that was asked for since.
        let is_overtaken = |run: &Run| run.turn < self.request_turn && run.edits.code != self.edits.code;
        let was_cut_off = |run: &Run| matches!(run.ending, None | Some(Ending::Cancelled));
        match self.deciding() {
            _ if has_failures && self.runs.iter().all(is_overtaken) => Verification::Stale,
            _ if has_failures => Verification::Failed,
            _ if !self.has_earlier && self.runs.iter().all(was_cut_off) => Verification::NotRun,
            Some(run) if run.outcome() == CheckOutcome::Unknown => Verification::Unknown,
            Some(run) if self.is_stale(run) => Verification::Stale,
            Some(_) => Verification::Passed,
            None if self.has_earlier => Verification::Stale,
            None => Verification::Unknown,
        }
    }
}
