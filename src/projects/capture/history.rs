//! What a project's sessions said and decided, as an ordinary store.
//!
//! A record's namespace is its thread and its identifier is its kind, so a text is kept once for each.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Thread;
use crate::format::{Field, Record, Value};
use crate::handoffs::{Dated, Evidence, MOST_TURNS, Statement, TaskStatus};
use crate::store::{Memory, Selection, Store};
use crate::workspace::{HISTORY, Project};
use crate::{Control, Result, clock, store};

pub(crate) const DECISION: &str = "decision";
pub(crate) const OBJECTIVE: &str = "objective";
pub(crate) const TURN: &str = "turn";

/// One thing that was said or decided in a session. Its text is redacted, and untrusted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HistoryEntry {
    /// What it says.
    pub text: String,
    /// When it was said.
    pub date: String,
    /// Where it comes from.
    #[serde(flatten)]
    pub origin: Origin,
}

/// Where an entry of the history comes from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The agent whose session it was.
    pub agent: String,
    /// That session.
    pub session_id: String,
    /// The transcript entry, such as `L42` for line 42.
    pub source: String,
    /// Whose word it is.
    pub evidence: Evidence,
    /// An objective's status when it was last saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<TaskStatus>,
    /// Whether another session has said the same, so that no rewind of this one takes it back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
}

impl HistoryEntry {
    pub(crate) fn of(memory: Memory) -> Option<Self> {
        Some(Self {
            origin: serde_json::from_str(memory.metadata.get()).ok()?,
            text: memory.fact_text,
            date: memory.created_at,
        })
    }

    pub(crate) fn record(self, kind: &str, thread: &str) -> Record<'static> {
        let mut record = Record::default();
        record.set(Field::Identifier, kind.to_owned());
        record.set(Field::FactText, self.text);
        record.set(Field::Namespace, thread.to_owned());
        record.set(Field::Source, format!("session:{}", self.origin.agent));
        record.set(Field::Metadata, json!(self.origin).to_string());
        record.set(Field::CreatedAt, clock::parse(&self.date).map_or(Value::Null, |time| format!("{time:.3}").into()));
        record.rehash();
        record
    }

    /// As a statement in a revision of `session_id`, which names any other session.
    pub(super) fn cited_in(self, session_id: &str) -> Statement {
        let Origin { agent, session_id: own, source, evidence, .. } = self.origin;
        let short: String = own.chars().take(8).collect();
        let source = if own == session_id { source } else { format!("{agent}:{short}/{source}") };
        Statement { text: self.text, evidence, source }
    }
}

/// Entries of one session on their way into the history.
pub(crate) struct Additions<'a> {
    pub(crate) thread: &'a Thread,
    pub(crate) agent: &'a str,
    pub(crate) session_id: &'a str,
    pub(crate) entries: Vec<(&'static str, HistoryEntry)>,
}

impl Additions<'_> {
    pub(crate) fn add(&mut self, kind: &'static str, dated: &Dated, status: Option<TaskStatus>) {
        let Statement { text, evidence, source } = dated.statement.clone();
        let (agent, session_id) = (self.agent.into(), self.session_id.into());
        let origin = Origin { agent, session_id, source, evidence, status, repeated: false };
        if !text.trim().is_empty() {
            self.entries.push((kind, HistoryEntry { text, date: dated.time.clone(), origin }));
        }
    }

    /// Takes the entries as records that can replace those of `history` without losing what it knows.
    pub(crate) fn records(&mut self, history: Option<&Store>) -> Result<Vec<Record<'static>>> {
        let mut entries = std::mem::take(&mut self.entries);
        for kind in [DECISION, OBJECTIVE] {
            let texts = Vec::from_iter(entries.iter().filter(|(its, _)| *its == kind).map(|(_, entry)| &*entry.text));
            let Some(history) = history.filter(|_| !texts.is_empty()) else { continue };
            let known = history.with_texts(&texts, &selection(self.thread, kind, None))?.into_iter();
            let known: HashMap<_, _> =
                known.filter_map(HistoryEntry::of).map(|known| (known.text, known.origin)).collect();
            for (_, HistoryEntry { text, origin, .. }) in entries.iter_mut().filter(|(its, _)| *its == kind) {
                let Some(known) = known.get(text) else { continue };
                let status = origin.status.or(known.status);
                let repeated = known.repeated || known.session_id != origin.session_id;
                // An inherited objective, whose source is a revision, stays with the session that stated it.
                let stated = if origin.source.contains('/') { known } else { &*origin };
                *origin = Origin { status, repeated, ..stated.clone() };
            }
        }
        Ok(entries.into_iter().map(|(kind, entry)| entry.record(kind, self.thread.as_str())).collect())
    }
}

/// `None` before the first save.
pub(crate) fn open(project: &Project, control: &Control) -> Result<Option<Store>> {
    Store::open_if_present(&project.captured(HISTORY)?, control)
}

fn selection(thread: &Thread, kind: &str, limit: Option<u64>) -> Selection {
    Selection { namespaces: vec![thread.to_string()], identifier: Some(kind.into()), limit, ..Selection::default() }
}

/// A thread's entries of one kind, oldest first. `limit` keeps the newest.
pub(crate) fn entries(
    history: Option<&Store>,
    thread: &Thread,
    kind: &str,
    limit: Option<u64>,
) -> Result<Vec<HistoryEntry>> {
    let memories = history.map_or(Ok(Vec::new()), |store| store.list(&selection(thread, kind, limit)))?;
    Ok(memories.into_iter().rev().filter_map(HistoryEntry::of).collect())
}

/// Removes what only this session put into a thread, before a rewound session is added anew.
pub(super) fn forget_session(project: &Project, thread: &Thread, session_id: &str, control: &Control) -> Result<()> {
    let condition = "namespace = ?1 AND metadata_json ->> 'session_id' = ?2 AND metadata_json ->> 'repeated' IS NULL";
    store::remove(&project.captured(HISTORY)?, condition, &[thread.as_str(), session_id], control)
}

/// Prunes the oldest turns, a tenth at a time. Decisions and objectives stay.
pub(crate) fn trim(project: &Project, control: &Control) -> Result<()> {
    let turn_at = "SELECT created_at FROM memories WHERE identifier = ?1 ORDER BY created_at DESC LIMIT 1 OFFSET";
    let most = MOST_TURNS + MOST_TURNS / 10;
    let condition = format!("identifier = ?1 AND EXISTS ({turn_at} {most}) AND created_at < ({turn_at} {MOST_TURNS})");
    store::remove(&project.captured(HISTORY)?, &condition, &[TURN], control)
}
