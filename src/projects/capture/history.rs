//! What a project's sessions said and decided, as an ordinary store.
//!
//! A record's namespace is its thread and its identifier is its kind, so a text is kept once for each.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{CaptureWriter, Thread};
use crate::format::{Field, Record, Value};
use crate::handoffs::{Contract, Dated, Evidence, MOST_TURNS, SessionLog, Statement, TaskStatus, short_session};
use crate::store::{Memory, OnConflict, Selection, Store};
use crate::workspace::{HISTORY, Project};
use crate::{At, Control, Result, clock, store};

pub(crate) const DECISION: &str = "decision";
pub(crate) const OBJECTIVE: &str = "objective";
pub(crate) const RULE: &str = "rule";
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
    /// The files that were edited in its turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// For a prompt, the start of the reply that ended its turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Statement>,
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
        let Origin { session_id: own, source, evidence, .. } = self.origin;
        let source = if own == session_id || source.contains('/') {
            source
        } else {
            format!("{}/{source}", short_session(&own))
        };
        Statement { text: self.text, evidence, source }
    }
}

/// Entries of one session on their way into the history.
pub(crate) struct Additions<'a> {
    pub(crate) thread: &'a Thread,
    pub(crate) agent: &'a str,
    pub(crate) session_id: &'a str,
    entries: Vec<(&'static str, HistoryEntry)>,
}

impl<'a> Additions<'a> {
    pub(crate) fn new(thread: &'a Thread, agent: &'a str, session_id: &'a str) -> Self {
        Self { thread, agent, session_id, entries: Vec::new() }
    }

    pub(crate) fn add_log(&mut self, log: &SessionLog) {
        log.turns.iter().for_each(|turn| self.add(TURN, turn, None));
        for (kind, all) in [(DECISION, &log.decisions), (RULE, &log.rules), (OBJECTIVE, &log.objectives)] {
            all.iter().for_each(|dated| self.add(kind, dated, None));
        }
    }

    /// Adds a contract's objective with its status at `time`. A greeting or "continue" is none.
    pub(crate) fn add_status(&mut self, contract: &Contract, time: &str) {
        if let Some(objective) = contract.objective().filter(|_| !contract.is_provisional()) {
            let dated = Dated {
                files: contract.files_edited.iter().take(50).cloned().collect(),
                ..Dated::short(&objective, time)
            };
            self.add(OBJECTIVE, &dated, Some(contract.status));
        }
    }

    pub(crate) fn add(&mut self, kind: &'static str, dated: &Dated, status: Option<TaskStatus>) {
        let Statement { text, evidence, source } = dated.statement.clone();
        let (agent, session_id) = (self.agent.into(), self.session_id.into());
        let (files, answer) = (dated.files.clone(), dated.answer.clone());
        let origin = Origin { agent, session_id, source, evidence, status, repeated: false, files, answer };
        if !text.trim().is_empty() {
            self.entries.push((kind, HistoryEntry { text, date: dated.time.clone(), origin }));
        }
    }

    pub(crate) fn date_undated(&mut self, time: Option<jiff::Timestamp>) {
        let undated = self.entries.iter_mut().filter(|(_, entry)| entry.date.is_empty());
        undated.for_each(|(_, entry)| entry.date = time.map(|time| time.to_string()).unwrap_or_default());
    }

    /// Takes the entries as records that can replace those of `history` without losing what it knows.
    pub(crate) fn records(&mut self, history: Option<&Store>) -> Result<Vec<Record<'static>>> {
        let mut entries = std::mem::take(&mut self.entries);
        for kind in [DECISION, RULE, OBJECTIVE] {
            let texts = Vec::from_iter(entries.iter().filter(|(its, _)| *its == kind).map(|(_, entry)| &*entry.text));
            let Some(history) = history.filter(|_| !texts.is_empty()) else { continue };
            let known = history.with_texts(&texts, &selection(self.thread, kind, None))?.into_iter();
            let known: HashMap<_, _> =
                known.filter_map(HistoryEntry::of).map(|known| (known.text, known.origin)).collect();
            for (_, HistoryEntry { text, origin, .. }) in entries.iter_mut().filter(|(its, _)| *its == kind) {
                let Some(known) = known.get(text) else { continue };
                let status = origin.status.or(known.status);
                let repeated = known.repeated || known.session_id != origin.session_id;
                // An inherited objective, whose source is another session, stays with the session that stated it.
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

/// The latest rules of all threads, oldest first.
pub(crate) fn rules(history: Option<&Store>, limit: u64) -> Result<Vec<HistoryEntry>> {
    let all = Selection { identifier: Some(RULE.into()), limit: Some(limit), ..Selection::default() };
    Ok(history
        .map_or(Ok(Vec::new()), |store| store.list(&all))?
        .into_iter()
        .rev()
        .filter_map(HistoryEntry::of)
        .collect())
}

/// The distinct values under a key of the entries' origins, such as every session's id.
pub(crate) fn values_of(history: &Store, key: &str) -> Result<Vec<String>> {
    let sql = "SELECT DISTINCT value FROM memories, json_each(metadata_json, '$.' || ?) WHERE json_each.type = 'text'";
    let mut query = history.connection.prepare(sql).at(&history.path)?;
    query.query_map([key], |row| row.get(0)).and_then(Iterator::collect).at(&history.path)
}

/// A session, as far as the history still has it.
pub(crate) struct Session {
    pub(crate) agent: String,
    pub(crate) start: String,
    pub(crate) end: String,
    /// Its latest objective, or else the first thing that was said.
    pub(crate) goal: String,
}

/// The latest sessions of all threads, newest first.
pub(crate) fn sessions(history: &Store, limit: u32) -> Result<Vec<Session>> {
    let sql = format!(
        "SELECT agent, first, last, fact_text FROM (
             SELECT metadata_json ->> 'agent' AS agent, min(created_at) OVER session AS first,
                    max(created_at) OVER session AS last, fact_text,
                    row_number() OVER (session ORDER BY iif(identifier = '{OBJECTIVE}', created_at, '') DESC, created_at) AS place
             FROM memories WHERE agent IS NOT NULL AND created_at IS NOT NULL
             WINDOW session AS (PARTITION BY metadata_json ->> 'session_id'))
         WHERE place = 1 ORDER BY last DESC LIMIT {limit}"
    );
    let read = |row: &rusqlite::Row<'_>| {
        Ok(Session { agent: row.get(0)?, start: row.get(1)?, end: row.get(2)?, goal: row.get(3)? })
    };
    store::sql::collect(&history.connection, &sql, read).at(&history.path)
}

/// Removes what only this session put into a thread, before a rewound session is added anew.
pub(super) fn forget_session(project: &Project, thread: &Thread, session_id: &str, control: &Control) -> Result<()> {
    let condition = "namespace = ?1 AND metadata_json ->> 'session_id' = ?2 AND metadata_json ->> 'repeated' IS NULL";
    store::remove(&project.captured(HISTORY)?, condition, &[thread.as_str(), session_id], control)
}

/// Adds records, and prunes the oldest turns.
pub(crate) fn load(writer: &CaptureWriter<'_>, records: Vec<Record<'_>>) -> Result<()> {
    let db = writer.create_parent(HISTORY)?;
    put(&db, records, writer.control)?;
    trim(&db, MOST_TURNS, writer.control)
}

/// Adds or replaces records. They are embedded later, when no hook can be waiting.
pub(crate) fn put(db: &Path, records: Vec<Record<'_>>, control: &Control) -> Result<()> {
    store::load_records(db, records, OnConflict::Replace, &control.without_models()).map(drop)
}

/// Prunes a tenth at a time. Decisions, rules and objectives stay.
fn trim(db: &Path, kept: usize, control: &Control) -> Result<()> {
    let turn_at = "SELECT created_at FROM memories WHERE identifier = ?1 ORDER BY created_at DESC LIMIT 1 OFFSET";
    let most = kept + kept / 10;
    let condition =
        format!("identifier = ?1 AND created_at < (SELECT ({turn_at} {kept}) WHERE EXISTS ({turn_at} {most}))");
    store::remove(db, &condition, &[TURN], control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_turns_and_every_decision_are_kept() {
        let (folder, control, thread) = (tempfile::tempdir().unwrap(), Control::default(), Thread::default());
        let (db, mut additions) = (folder.path().join(HISTORY), Additions::new(&thread, "codex", "s1"));
        for second in 0..30 {
            let said = Statement::new(format!("note {second}"), Evidence::AgentClaim, &"L1");
            let dated = Dated::short(&said, &format!("2026-01-02T10:00:{second:02}Z"));
            additions.add(if second == 0 { DECISION } else { TURN }, &dated, None);
        }
        put(&db, additions.records(None).unwrap(), &control).unwrap();
        let texts = |kind| {
            let found = entries(Store::open_if_present(&db, &control).unwrap().as_ref(), &thread, kind, None).unwrap();
            Vec::from_iter(found.into_iter().map(|entry| entry.text))
        };
        trim(&db, 27, &control).unwrap();
        assert_eq!(texts(TURN).len(), 29);
        trim(&db, 2, &control).unwrap();
        assert_eq!([texts(DECISION), texts(TURN)].concat(), ["note 0", "note 27", "note 28", "note 29"]);
    }
}
