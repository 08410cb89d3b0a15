//! The one model of a session, whichever agent wrote it.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::Bookmark;
use crate::redact::occurrences::Occurrences;

/// What is known of a session as a whole. Nothing in it is redacted yet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) id: String,
    pub(crate) label: Option<String>,
    /// The folder that the agent worked in, which need not exist on this machine.
    pub(crate) project: Option<String>,
    /// The folder that it started in, if it has moved since.
    pub(crate) former_project: Option<String>,
    pub(crate) client_version: Option<String>,
    pub(crate) started_at: Option<String>,
    pub(crate) ended_at: Option<String>,
    /// The commit at the start, and the last branch that the transcript names.
    pub(crate) head: Option<String>,
    pub(crate) branch: Option<String>,
    /// Whether another agent, and no person, gave the prompts.
    pub(super) is_subagent: bool,
    /// The session that started this subagent, where the transcript names it.
    pub(super) started_by: Option<String>,
    pub(crate) bytes: u64,
    pub(crate) omissions: BTreeMap<Omission, Occurrences>,
}

impl Session {
    /// One of which only the end is known.
    pub(crate) fn ended(time: Option<String>) -> Self {
        Self { ended_at: time, ..Self::default() }
    }
}

/// Receives the events of a session in order.
pub(crate) trait Listener: Send {
    fn on_event(&mut self, place: &Place, event: Event<'_>);

    /// Comes after the last line, and before the events that were held back for lines to come.
    fn pause(&mut self, _bookmark: &dyn Fn() -> Option<Bookmark>) {}
}

/// The first eight kinds become entries of a package. The rest are derived from them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event<'a> {
    /// Text that a person typed.
    Prompt {
        text: &'a str,
        mid_turn: bool,
    },
    /// `closes` is false if the transcript shows that more was to follow.
    Reply {
        text: &'a str,
        closes: bool,
    },
    /// An account of earlier work: a compaction summary, or a brief.
    Summary(&'a str),
    Call {
        tool: &'a str,
        text: &'a str,
    },
    Result {
        tool: &'a str,
        text: &'a str,
        ending: Ending,
    },
    Note(Note, &'a str),
    File {
        path: &'a str,
        note: &'a str,
    },
    Memory(&'a Memory),

    Started {
        run: &'a str,
        command: &'a str,
    },
    /// Output or the end of a command. One run can have several.
    Ran {
        run: &'a str,
        output: &'a str,
        ending: Ending,
    },
    /// A tool changed this file.
    Edited(&'a str),
    SubagentEdited(&'a str),
    /// A tool tried to, and failed or was refused.
    EditFailed(&'a str),
    Planned(&'a PlanChange),
    /// A tool put a question or a plan to the user.
    Asked(&'a str),
    /// The text of such a plan.
    Proposed(&'a str),
    /// The agent saw the brief of this task: from a hook, or because it fetched it.
    Briefed {
        task: &'a str,
        is_fetched: bool,
    },
    /// The user answered through a tool.
    Answered(&'a str),
    /// The turn was cut short, by the user or by an error.
    Interrupted,
}

impl<'a> Event<'a> {
    pub(super) fn is_entry(&self) -> bool {
        use Event::*;
        matches!(
            self,
            Prompt { .. }
                | Reply { .. }
                | Summary(_)
                | Call { .. }
                | Result { .. }
                | Note(..)
                | File { .. }
                | Memory(_)
        )
    }

    /// What it says, where that is one text.
    pub(crate) fn text_mut(&mut self) -> Option<&mut &'a str> {
        use Event::*;
        match self {
            Prompt { text, .. } | Reply { text, .. } | Call { text, .. } | Result { text, .. } => Some(text),
            Summary(text) | Note(_, text) | File { note: text, .. } => Some(text),
            Started { command: text, .. } | Ran { output: text, .. } | Edited(text) | EditFailed(text) => Some(text),
            SubagentEdited(text) | Asked(text) | Proposed(text) | Answered(text) => Some(text),
            Memory(_) | Planned(_) | Briefed { .. } | Interrupted => None,
        }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Exit(i64),
    /// It came back, and the transcript has no exit status.
    Returned,
    Failed,
    /// It was refused, blocked or killed, so there is no verdict.
    Cancelled,
    Running,
    /// The agent records no results.
    Unrecorded,
}

impl Ending {
    pub(crate) fn is_success(self) -> bool {
        matches!(self, Ending::Exit(0) | Ending::Returned)
    }
}

/// A statement that an export has classified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Note {
    Decision,
    Commitment,
    Question,
    NextAction,
}

/// A durable fact that an export carries.
#[derive(Clone, Debug)]
pub(crate) struct Memory {
    pub(crate) identifier: String,
    pub(crate) fact: String,
    pub(crate) importance: f64,
    pub(crate) tags: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PlanChange {
    /// Whether the steps are the whole plan. Otherwise they are merged by id.
    pub(crate) replaces: bool,
    pub(crate) steps: Vec<Step>,
}

/// An empty text or a missing state leaves that of a known step as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) id: String,
    pub(crate) text: String,
    pub(crate) state: Option<StepState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StepState {
    Pending,
    Active,
    Done,
    Dropped,
}

impl StepState {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "" => None,
            "completed" | "done" => Some(Self::Done),
            "in_progress" => Some(Self::Active),
            "cancelled" | "canceled" | "deleted" => Some(Self::Dropped),
            _ => Some(Self::Pending),
        }
    }
}

/// Where an event is in the transcript. It displays as `L12`, or `L12.2` for the line's second entry.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Place {
    /// How many forks back the file is.
    pub(super) ancestor: u8,
    pub(crate) line: u64,
    pub(super) index: u32,
    /// The id and the number that an export gives the line.
    pub(crate) given: Option<(String, u64)>,
    /// Empty if unknown.
    pub(crate) time: String,
}

impl Place {
    pub(super) fn move_to(&mut self, ancestor: u8, line: u64) {
        (self.ancestor, self.line, self.index, self.given) = (ancestor, line, 0, None);
        self.time.clear();
    }

    /// A number that rises from line to line, across the files of a fork.
    pub(super) fn position(&self) -> u64 {
        u64::from(u8::MAX - self.ancestor) << 48 | self.line
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((id, _)) = &self.given {
            return f.write_str(id);
        }
        if self.ancestor > 0 {
            write!(f, "P{}.", self.ancestor)?;
        }
        write!(f, "L{}", self.line)?;
        if self.index > 0 { write!(f, ".{}", self.index + 1) } else { Ok(()) }
    }
}

/// Why part of a transcript is not in a package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Omission {
    Reasoning,
    Instructions,
    Image,
    Subagent,
    Rewound,
    Bookkeeping,
    Torn,
    MissingHistory,
    Earlier,
    Cut,
}

impl Omission {
    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::Reasoning => "hidden reasoning is never captured",
            Self::Instructions => "system prompts and text that the client injected are never captured",
            Self::Image => "images and other attachments are never captured",
            Self::Subagent => "the line belongs to a subagent",
            Self::Rewound => "the user rewound the session to before this line",
            Self::Bookkeeping => "the record is bookkeeping, a repeat, or of an unknown type",
            Self::Torn => "the line is not whole JSON",
            Self::MissingHistory => "the session is a fork, and its parent's transcript was not found",
            Self::Earlier => "resume mode keeps the end of the session",
            Self::Cut => "the middle of a long text was cut",
        }
    }

    /// Whether archive mode or the transcript itself still has it for the user.
    pub(crate) fn is_recoverable(self) -> bool {
        matches!(self, Self::Subagent | Self::Rewound | Self::Earlier | Self::Cut)
    }
}
