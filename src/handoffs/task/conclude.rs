//! Derives the contract from the state of a task.

use super::closing::{self, Closing};
use super::conversation::Kind;
use super::{Task, Turn, request, wording};
use crate::agents::{Note, Omission, Session, StepState};
use crate::handoffs::checks::failure_lines;
use crate::handoffs::checks::recognise::is_scratch;
use crate::handoffs::contract::{
    Check, CheckOutcome, Contract, Evidence, ReadinessLevel, Statement, TaskStatus, Verification,
};
use crate::redact::Redactor;
use crate::redact::pattern::tail;

pub(super) const STATEMENT_BYTES: usize = 600;
const COMMAND_BYTES: usize = 2000;
/// Why a contract whose goal is no request of the user's is not ready.
pub(super) const PROVISIONAL: &str = "the goal comes from a summary or a follow-up, not from the user's request";

/// The contract, redacted, without the state of the repository.
pub(crate) fn conclude(task: &Task, session: &Session, redactor: &mut Redactor) -> Contract {
    let first = task.request.first();
    let mut contract = Contract {
        goal: request::goal(None, &task.request.prompts),
        goal_source: first.map(|prompt| prompt.source.clone()),
        task: first.map(|_| task.request.task.clone()),
        requests: task.request.prompts.clone(),
        rules: task.rules.iter().cloned().collect(),
        decisions: task.decisions.iter().cloned().collect(),
        files_edited: project_files(task.files.keys(), session),
        other_files: project_files(&task.other_files, session),
        verification: task.runs.verification(),
        ..Contract::blank()
    };
    contract.other_files.retain(|file| !contract.files_edited.contains(file));
    contract.add_record_of_work(task);
    contract.add_status(task);
    contract.add_readiness(task, session);
    contract.redact(redactor);
    contract
}

/// What to do after a turn that was cut off.
fn resume_action(task: &Task, has_edits: bool) -> String {
    let goal = if task.request.wants_no_change() && !has_edits {
        "Go on with the explanation or report that the user asked for, and change nothing."
    } else {
        "Look at the working tree and go on with the goal."
    };
    format!("{goal} {}", last_words(task).unwrap_or_else(|| "The last turn did not end.".to_owned()))
}

/// A sentence with what the agent last said in a turn that was cut off.
fn last_words(task: &Task) -> Option<String> {
    let is_cut_off = matches!(task.last_turn(), Turn::Open);
    let reply = task.conversation.last_reply().filter(|reply| is_cut_off && reply.kind != Kind::Report)?;
    let end = tail(&reply.text, 320);
    // The last sentence alone often leans on the one before it.
    let first = closing::sentences(end).rev().take(2).last()?;
    let last = Vec::from_iter(end[end.rfind(first)?..].split_whitespace()).join(" ");
    Some(format!("The last agent was cut off after: {last}"))
}

pub(super) fn fix_action(command: &str) -> String {
    format!("Find out why this check fails, and fix it: {command}")
}

/// A path with forward slashes, and without `.` and `..` where they can be worked out.
fn normalise(path: &str) -> String {
    let is_windows = path.get(1..3) == Some(":\\") || !path.contains('/');
    let path = if is_windows { path.replace('\\', "/") } else { path.to_owned() };
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

pub(super) fn project_files<'a>(paths: impl IntoIterator<Item = &'a String>, session: &Session) -> Vec<String> {
    let folders = session.project.iter().chain(&session.former_project);
    let roots = Vec::from_iter(folders.map(|folder| normalise(folder).trim_end_matches('/').to_owned() + "/"));
    let relative =
        |path: String| match roots.iter().filter_map(|root| path.strip_prefix(root)).min_by_key(|rest| rest.len()) {
            Some(inside) => Some(inside.to_owned()),
            None => Some(path).filter(|path| roots.is_empty() || !is_scratch(path)),
        };
    let mut files = Vec::from_iter(paths.into_iter().filter_map(|path| relative(normalise(path))));
    files.sort();
    files.dedup();
    files
}

impl Contract {
    fn add_record_of_work(&mut self, task: &Task) {
        for known in &task.plan {
            let step = Statement::new(&known.step.text, Evidence::AgentClaim, &known.source);
            match (known.is_current, known.step.state) {
                (true, Some(StepState::Done)) => self.done.push(step),
                (true, Some(StepState::Active)) => self.remaining.insert(0, step),
                (true, _) if known.is_open() => self.remaining.push(step),
                (false, _) if known.is_open() && self.risks.len() < 5 => {
                    self.risks.push(step.with_text(format!("An earlier plan left this open: {}", step.text)));
                }
                _ => {}
            }
        }
        if let Some(source) = task.files.values().next_back().filter(|_| !self.files_edited.is_empty()) {
            let text = format!("Edited {} file(s)", self.files_edited.len());
            self.done.push(Statement::new(text, Evidence::Tool, source));
        }
        self.done.extend(task.deliveries.iter().cloned());
        self.checks.extend(task.runs.iter().map(|run| Check {
            command: run.command.clone(),
            outcome: run.outcome(),
            exit_code: run.exit_code(),
            error: (!run.output.is_empty()).then(|| failure_lines(&run.output)),
            stale: task.runs.is_stale(run),
            evidence: Evidence::Command,
            source: run.source.clone(),
        }));
    }

    fn has_edits(&self, task: &Task) -> bool {
        !self.files_edited.is_empty() || task.runs.has_edited
    }

    /// The first thing that holds the work back decides the status and the next action.
    fn set_unfinished(&mut self, status: TaskStatus, next_action: String) {
        if self.status == TaskStatus::Completed {
            (self.status, self.next_action) = (status, Some(next_action));
        }
    }

    fn add_status(&mut self, task: &Task) {
        use TaskStatus::InProgress;
        let has_edits = self.has_edits(task);
        let closing = if let Turn::Closed(reply) = task.last_turn() { Some(reply) } else { None };

        let seeks_answer = task.request.seeks_answer();
        let verdict = closing.map(|reply| closing::read(&reply.text, has_edits, seeks_answer));
        let notes = |wanted| task.notes.iter().filter(move |(note, _)| *note == wanted).map(|(_, note)| note);

        if self.requests.is_empty() {
            self.set_unfinished(InProgress, "Ask the user what to do: the session states no objective.".into());
        }
        self.add_awaited(task, closing, verdict);
        if let Some(action) = notes(Note::NextAction).next_back() {
            self.set_unfinished(InProgress, action.text.clone());
        }
        self.add_failures(task, closing, seeks_answer);
        if let Some(step) = self.remaining.first() {
            let with_last_words = |words| format!("Go on with this step of the plan: {}. {words}", step.text);
            self.set_unfinished(InProgress, last_words(task).map_or_else(|| step.text.clone(), with_last_words));
        }
        if let Some(Closing::Unfinished(sentence)) = verdict {
            self.remaining.extend(closing.map(|reply| reply.with_text(sentence)));
            self.set_unfinished(InProgress, format!("Finish what the last agent left: {sentence}"));
        }
        if let Some(setback) = &task.setback {
            self.risks.push(setback.with_text(format!("The last step failed: {}", setback.text)));
            if closing.is_some() {
                self.set_unfinished(InProgress, format!("Find out why the last step failed: {}", setback.text));
            }
        }
        if let Some(run) = task.runs.outdated_pass().filter(|_| has_edits) {
            self.set_unfinished(InProgress, format!("Check the edits that came after the last pass: {}", run.command));
        }
        if let Turn::Interrupted(source) = &task.turn {
            self.risks.push(Statement::new("The last turn was interrupted.", Evidence::Tool, source));
            self.set_unfinished(InProgress, "Ask the user whether to go on: the last turn was interrupted.".into());
        }
        if closing.is_none() {
            self.set_unfinished(InProgress, resume_action(task, has_edits));
        }
        if let Some(request) = &task.abandoned {
            self.risks.push(request.with_text(format!("An earlier request was left unfinished: {}", request.text)));
        }
        self.remaining.extend(notes(Note::NextAction).chain(notes(Note::Commitment)).cloned());
        self.risks.extend(notes(Note::Question).map(|note| note.with_text(format!("Open question: {}", note.text))));
        if self.status == TaskStatus::Completed {
            self.done.splice(..0, closing.cloned());
        }
    }

    /// The work waits for an answer, a background job or something outside.
    fn add_awaited(&mut self, task: &Task, closing: Option<&Statement>, verdict: Option<Closing<'_>>) {
        use TaskStatus::{Blocked, InProgress};
        // The user stopped some work to ask, and the agent now asks whether to take it up again.
        let resumption = closing.filter(|_| task.has_cut_work_short).and_then(|reply| closing::question(&reply.text));
        match (task.last_turn(), verdict, &task.awaited, resumption) {
            (Turn::Asking(question), ..) => {
                self.set_unfinished(Blocked, format!("Get the user's answer to: {}", question.text))
            }
            (_, Some(Closing::Asking(question)), ..) | (.., Some(question)) => {
                self.set_unfinished(Blocked, format!("Get the user's answer to: {question}"));
            }
            // The agent's own jobs are part of the work, and so is waiting in the middle of a plan.
            (Turn::Closed(_), _, Some((_, job)), _) => {
                self.set_unfinished(InProgress, format!("Find out how this background job ended: {}", job.text));
            }
            (_, Some(Closing::Waiting(sentence)), ..) => {
                let status = if self.remaining.is_empty() { Blocked } else { InProgress };
                self.set_unfinished(status, format!("Settle what the last agent was waiting for: {sentence}"));
            }
            _ => {}
        }
    }

    fn add_failures(&mut self, task: &Task, closing: Option<&Statement>, seeks_answer: bool) {
        let has_edits = self.has_edits(task);
        let claim = closing.and_then(|reply| wording::unqualified_claim(&reply.text));
        for run in task.runs.failures().into_iter().rev().take(5) {
            self.risks.push(run.statement("This check failed"));
            // An honest report of a failure can be the whole of what was asked for.
            if task.request.wants_no_change() && !has_edits {
                let action = format!("Tell the user that this check fails, and why. Change nothing: {}", run.command);
                if claim.is_some() {
                    self.set_unfinished(TaskStatus::InProgress, action);
                }
            } else if !task.runs.is_of_this_turn(run) && task.has_new_request && last_words(task).is_some() {
                // The user has asked for something since, and the agent was at that.
                continue;
            } else if has_edits || claim.is_some() || closing.is_none() || !seeks_answer {
                self.set_unfinished(TaskStatus::InProgress, fix_action(&run.command));
            }
        }
        if let Some(claim) =
            claim.filter(|_| self.verification == Verification::NotRun || !task.runs.failures().is_empty())
        {
            self.risks.extend(closing.map(|reply| reply.with_text(format!("No run backs this claim: {claim}"))));
        }
    }

    fn add_readiness(&mut self, task: &Task, session: &Session) {
        let passed = task.runs.deciding().filter(|run| run.outcome() == CheckOutcome::Passed);
        if let Some(run) = passed.filter(|run| task.runs.is_stale(run)) {
            self.risks.push(run.statement("Files changed after this passed"));
        }
        if let Some((command, source)) = task.runs.left_failing() {
            let text = format!("An earlier objective left this check failing: {command}");
            self.risks.push(Statement::new(text, Evidence::Command, source));
        }
        if let Some(place) = session.omissions.get(&Omission::Rewound).and_then(|places| places.first.first()) {
            let text = "Turns were rewound. Their edits may still be on disk.";
            self.risks.push(Statement::new(text, Evidence::Tool, place));
        }
        let has_edits = self.has_edits(task);
        let was_cut_off = self.verification == Verification::NotRun && task.runs.iter().next().is_some();
        let reasons = [
            (self.requests.is_empty(), "the session states no objective"),
            (task.request.is_provisional, PROVISIONAL),
            (!task.runs.failures().is_empty(), "a check failed"),
            (task.runs.left_failing().is_some(), "an earlier check failed, and has not passed since"),
            (self.verification == Verification::Stale && has_edits, "no check has passed since the last edit"),
            (self.verification == Verification::Unknown || was_cut_off, "no check has a clear verdict"),
            (
                self.verification == Verification::NotRun && has_edits && !was_cut_off,
                "files were edited and no check was run",
            ),
            (self.status == TaskStatus::Blocked, "the work waits for an answer or a result"),
            (matches!(task.turn, Turn::Open | Turn::Interrupted(_)), "the last turn did not end"),
            (session.omissions.contains_key(&Omission::Torn), "part of the transcript could not be read"),
            (session.omissions.contains_key(&Omission::MissingHistory), "the history of this fork was not found"),
        ];
        reasons.into_iter().filter(|(holds, _)| *holds).for_each(|(_, reason)| self.readiness.downgrade(reason));
        if self.requests.is_empty() {
            self.readiness.level = ReadinessLevel::NotReady;
        }
    }

    fn redact(&mut self, redactor: &mut Redactor) {
        let mut clean = |text: &mut String, bytes| *text = redactor.within(text, bytes, &"contract");
        for statement in [&mut self.rules, &mut self.done, &mut self.remaining, &mut self.decisions, &mut self.risks]
            .into_iter()
            .flatten()
        {
            clean(&mut statement.text, STATEMENT_BYTES);
        }
        self.checks.iter_mut().for_each(|check| clean(&mut check.command, COMMAND_BYTES));
        let texts = self.files_edited.iter_mut().chain(&mut self.other_files).chain(&mut self.next_action);
        texts.for_each(|text| clean(text, STATEMENT_BYTES));
    }
}
