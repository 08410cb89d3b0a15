//! The continuation contract: what the next agent needs to know, with its evidence.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::named::named;
use crate::workspace::git::GitState;

named! {
    /// How much of a session a package carries.
    HandoffMode {
        /// The goal and the end.
        Resume "resume",
        /// Every entry.
        Archive "archive",
    }
}

named! {
    /// An objective's status.
    TaskStatus {
        /// The agent closed its turn, and nothing contradicts that.
        Completed "completed",
        /// The agent waits for the user or for something outside.
        Blocked "blocked",
        /// Anything else.
        InProgress "in_progress",
    }
}

named! {
    /// What backs a statement.
    Evidence {
        /// Only the agent's word.
        AgentClaim "agent_claim",
        /// A command's exit status or output.
        Command "command",
        /// The repository.
        Repository "repository",
        /// A tool's result.
        Tool "tool",
        /// The user's word.
        UserConfirmation "user_confirmation",
    }
}

named! {
    /// How a check ended.
    CheckOutcome {
        /// It passed.
        Passed "passed",
        /// It failed.
        Failed "failed",
        /// The transcript does not show it.
        Unknown "unknown",
    }
}

named! {
    /// The overall result of an objective's checks.
    Verification {
        /// They passed, and nothing was edited afterwards.
        Passed "passed",
        /// One failed, and no later run made up for it.
        Failed "failed",
        /// Edits came after the last pass, a new request and its edits after the last failure, or the runs belong to an earlier objective.
        Stale "stale",
        /// The last run has no verdict.
        Unknown "unknown",
        /// None ran to its end.
        NotRun "not_run",
    }
}

named! {
    /// How far a contract can be acted on as it stands.
    ReadinessLevel {
        /// Nothing speaks against it.
        Ready "ready",
        /// Look at the reasons first.
        ReviewRecommended "review_recommended",
        /// It has no goal.
        NotReady "not_ready",
    }
}

/// The state of a session's latest objective. Every text is redacted, and untrusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Contract {
    /// The objective in the user's words, with the follow-ups that steered it.
    pub goal: String,
    /// The transcript entry that set it.
    pub goal_source: Option<String>,
    /// The id of the task, which every session that goes on with it shares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// The prompts that make up the goal, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<Statement>,
    /// The rules that the user has set for all work, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Statement>,
    /// What the agent or the user has stated of the task.
    #[serde(default, skip_serializing_if = "Claims::is_empty")]
    pub claims: Claims,
    /// Its status.
    pub status: TaskStatus,
    /// One step, or none when the work is completed.
    pub next_action: Option<String>,
    /// What was done.
    pub done: Vec<Statement>,
    /// What is left.
    pub remaining: Vec<Statement>,
    /// What was decided, in the whole session.
    pub decisions: Vec<Statement>,
    /// In a project's revision, what its thread worked on before, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_objectives: Vec<Objective>,
    /// What to be careful of.
    pub risks: Vec<Statement>,
    /// The files that tools changed for this objective, relative to the project where they lie in it.
    pub files_edited: Vec<String>,
    /// The other files that the session changed: through the shell, by subagents or for earlier objectives.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_files: Vec<String>,
    /// This objective's checks, in order.
    pub checks: Vec<Check>,
    /// Their overall result.
    pub verification: Verification,
    /// The state of the repository.
    pub git: GitState,
    /// How far all this can be relied on.
    pub readiness: Readiness,
    /// What the brief quotes of the conversation, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conversation: Vec<Statement>,
}

/// What someone has stated of a task. No evidence backs it, and it never decides what passed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Claims {
    /// What the task is to achieve.
    #[cfg_attr(feature = "cli", arg(long, value_name = "TEXT", allow_hyphen_values = true))]
    pub goal: Option<String>,
    /// The step that the next session should take first.
    #[cfg_attr(feature = "cli", arg(long, value_name = "TEXT", allow_hyphen_values = true))]
    pub next: Option<String>,
    /// A finding, a dead end, or anything else that the next session should know.
    #[cfg_attr(feature = "cli", arg(long = "note", value_name = "TEXT", allow_hyphen_values = true))]
    pub notes: Vec<String>,
}

impl Claims {
    /// Whether nothing is stated.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Contract {
    /// A contract that says nothing, and has no goal.
    pub(crate) fn blank() -> Self {
        Self {
            goal: String::new(),
            goal_source: None,
            task: None,
            requests: Vec::new(),
            rules: Vec::new(),
            claims: Claims::default(),
            status: TaskStatus::Completed,
            next_action: None,
            done: Vec::new(),
            remaining: Vec::new(),
            decisions: Vec::new(),
            earlier_objectives: Vec::new(),
            risks: Vec::new(),
            files_edited: Vec::new(),
            other_files: Vec::new(),
            checks: Vec::new(),
            verification: Verification::NotRun,
            git: GitState::default(),
            readiness: Readiness { level: ReadinessLevel::Ready, reasons: Vec::new() },
            conversation: Vec::new(),
        }
    }

    /// The files that the session changed in any way.
    pub(crate) fn changed_files(&self) -> Vec<String> {
        [&self.files_edited[..], &self.other_files].concat()
    }

    /// Everything in it that has a source, but for the checks.
    pub(crate) fn statements_mut(&mut self) -> impl Iterator<Item = &mut Statement> {
        let Self { requests, rules, done, remaining, decisions, risks, conversation, earlier_objectives, .. } = self;
        let lists = [requests, rules, done, remaining, decisions, risks, conversation];
        lists.into_iter().flatten().chain(earlier_objectives.iter_mut().map(|earlier| &mut earlier.statement))
    }

    /// A copy that has passed today's redaction. `None` if that has left no valid contract.
    pub(crate) fn redacted_again(&self) -> Option<Self> {
        let mut value = serde_json::json!(self);
        crate::redact::strings(&mut value, usize::MAX);
        Self::deserialize(value).ok()
    }
}

/// One item of a contract's lists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Statement {
    /// What it says.
    pub text: String,
    /// What backs it.
    pub evidence: Evidence,
    /// The transcript entry, such as `L42` for line 42.
    pub source: String,
}

impl Statement {
    pub(crate) fn new(text: impl Into<String>, evidence: Evidence, source: &impl fmt::Display) -> Self {
        Self { text: text.into(), evidence, source: source.to_string() }
    }

    /// Another text with the same evidence and source.
    pub(crate) fn with_text(&self, text: impl Into<String>) -> Self {
        Self::new(text, self.evidence, &self.source)
    }
}

/// An objective that a later one has followed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Objective {
    /// The user's words.
    #[serde(flatten)]
    pub statement: Statement,
    /// Its status when it was last saved, if it ever was.
    pub status: Option<TaskStatus>,
}

/// One run of a test, linter, type checker, build or script.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The whole command line.
    pub command: String,
    /// How it ended. Where a pipe hides the exit status, its output decides.
    pub outcome: CheckOutcome,
    /// The exit status that the transcript records for the command line.
    pub exit_code: Option<i64>,
    /// The lines of its output that say what went wrong, if it is one of the last that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Whether files were edited afterwards.
    pub stale: bool,
    /// Always [`Evidence::Command`].
    pub evidence: Evidence,
    /// The transcript entry.
    pub source: String,
}

/// How far a contract can be relied on, and why not further.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Readiness {
    /// The verdict.
    pub level: ReadinessLevel,
    /// What lowers it.
    pub reasons: Vec<String>,
}

impl Readiness {
    pub(crate) fn downgrade(&mut self, reason: impl Into<String>) {
        if self.level == ReadinessLevel::Ready {
            self.level = ReadinessLevel::ReviewRecommended;
        }
        self.reasons.push(reason.into());
    }
}
