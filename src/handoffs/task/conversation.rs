//! What was said in a session, in bounded memory. The brief quotes from it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::handoffs::contract::{Evidence, Statement};
use crate::redact;

pub(crate) const MESSAGE_BYTES: usize = 10_000;
/// What is kept of the user's side, and of the agent's.
const LASTING_BYTES: usize = 48 << 10;
const PASSING_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Prompt,
    /// A reply that the user went on from, such as a plan that was approved.
    Proposal,
    /// A reply that ends a turn.
    Closing,
    /// A reply between two tool calls.
    Progress,
    /// A compaction summary, or what a subagent found.
    Report,
    /// One of the last tool calls, with its result.
    Step,
}

/// Its text is redacted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Message {
    pub(crate) kind: Kind,
    pub(crate) text: String,
    pub(crate) source: String,
}

impl Message {
    pub(crate) fn of(statement: &Statement) -> Self {
        let kind = match statement.evidence {
            Evidence::UserConfirmation => Kind::Prompt,
            Evidence::AgentClaim => Kind::Closing,
            _ => Kind::Step,
        };
        Self { kind, text: statement.text.clone(), source: statement.source.clone() }
    }

    /// Whether a brief's excerpt is of this message. A fork has its parent's messages under other sources.
    pub(super) fn is_source_of(&self, excerpt: &Statement) -> bool {
        self.source == excerpt.source
            || excerpt.text.split(" … ").all(|part| self.text.contains(part.trim_matches('…').trim()))
    }

    pub(crate) fn evidence(&self) -> Evidence {
        match self.kind {
            Kind::Prompt => Evidence::UserConfirmation,
            Kind::Step => Evidence::Tool,
            _ => Evidence::AgentClaim,
        }
    }

    /// What the user said or approved is not pushed out by the agent's talk.
    fn is_lasting(&self) -> bool {
        matches!(self.kind, Kind::Prompt | Kind::Proposal)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Conversation {
    pub(crate) messages: VecDeque<Message>,
    /// How much has come since old messages were last dropped.
    added_bytes: usize,
}

impl Conversation {
    pub(super) fn add(&mut self, kind: Kind, text: &str, source: &impl ToString) {
        let text = redact::cut(text.trim(), MESSAGE_BYTES).into_owned();
        self.added_bytes += text.len() + size_of::<Message>();
        self.messages.push_back(Message { kind, text, source: source.to_string() });
        if self.added_bytes > PASSING_BYTES / 2 {
            self.drop_oldest();
        }
    }

    fn drop_oldest(&mut self) {
        let (mut lasting, mut passing) = (0, 0);
        for message in std::mem::take(&mut self.messages).into_iter().rev() {
            let (used, most) =
                if message.is_lasting() { (&mut lasting, LASTING_BYTES) } else { (&mut passing, PASSING_BYTES) };
            *used += message.text.len() + size_of::<Message>();
            if *used <= most {
                self.messages.push_front(message);
            }
        }
        self.added_bytes = 0;
    }

    /// Takes out what was said in other sessions, whose sources name them.
    pub(super) fn take_handed(&mut self) -> VecDeque<Message> {
        let handed;
        (handed, self.messages) = self.messages.drain(..).partition(|message| message.source.contains('/'));
        handed
    }

    /// The agent's last message, unless the user has spoken since.
    pub(super) fn last_reply(&self) -> Option<&Message> {
        self.messages.back().filter(|last| last.kind != Kind::Prompt)
    }

    /// Notes that the user goes on from the last reply.
    pub(super) fn take_up_last_reply(&mut self) {
        if let Some(last) = self.messages.back_mut().filter(|last| last.kind == Kind::Closing) {
            last.kind = Kind::Proposal;
        }
    }
}
