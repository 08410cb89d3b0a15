//! `ask`: short passages from a project's decisions, memories and history.

use std::path::Path;

use serde::Serialize;

use super::capture::history::{self, DECISION, HistoryEntry, OBJECTIVE};
use super::capture::revision::{self, Thread};
use crate::format::typed::{RecordStatus, Standing};
use crate::handoffs::Evidence;
use crate::redact::pattern::among;
use crate::redact::redact;
use crate::search::passage::best_stretch;
use crate::search::rank::passage_score;
use crate::search::{lexicon, words};
use crate::store::query::okf_lapse;
use crate::store::{Memory, Selection, Store};
use crate::workspace::Project;
use crate::{Control, Findings, Result};

/// How many of each store's best matches are weighed against each other.
const CANDIDATES: u64 = 60;

/// Part of an answer. Its text is untrusted.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Passage {
    /// `decision`, `objective`, `prompt`, `reply`, `memory`, or the kind of a typed record.
    pub kind: &'static str,
    /// The part of the text that best fits the question.
    pub text: String,
    /// The agent in whose session it was said, or a memory's source.
    pub agent: String,
    /// When.
    pub date: String,
    /// The session and its transcript entry, or a memory's identifier.
    pub source: String,
    /// The thread of work. A memory has none.
    pub thread: Option<String>,
    /// A memory's namespace. What was said in a session has none.
    pub namespace: Option<String>,
    /// How well it fits, from 0 to 1.
    pub score: f64,
    /// A typed record's status. A decision from a session is only ever proposed.
    pub status: Option<RecordStatus>,
    /// Whether it holds now. That is not known of talk, or of a plain memory.
    pub current: Option<bool>,
    /// A typed record's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The records that have taken its place.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub superseded_by: Vec<String>,
    /// The files being edited that this decision governs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub governs: Vec<String>,
    /// The project's folder, in an answer from all projects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
}

/// The passages that best answer a question, from the thread `name` or from all.
pub(super) fn best_passages(
    project: &Project,
    question: &str,
    name: Option<&str>,
    limit: usize,
    control: &Control,
) -> Result<Vec<Passage>> {
    let (subject, thread) = (subject(question), Thread::named(name)?);
    if let Some(thread) =
        thread.as_ref().filter(|thread| revision::numbers(project, thread).is_ok_and(|kept| kept.is_empty()))
    {
        revision::require_head(project, thread, &mut Findings::default(), control)?;
    }
    let (query, mut found) = (subject.as_deref().unwrap_or(question), Vec::new());
    if let Some(history) = history::open(project, control)? {
        let talk = Selection { namespaces: Vec::from_iter(thread.map(|name| name.to_string())), ..candidates(limit) };
        // Decisions are few, and must not be crowded out by talk.
        let decisions = Selection { identifier: Some(DECISION.into()), ..talk.clone() };
        if subject.is_none() {
            let latest = history.list(&decisions)?.into_iter().filter_map(|memory| said(memory, 1.0));
            found.extend(latest.take(limit));
            if !found.is_empty() {
                return Ok(found);
            }
        }
        for selection in [decisions, talk] {
            found.extend(passages(&history, query, &selection, said)?);
        }
    }
    let search = |db: &Path| if db.exists() { from_store(db, query, limit, control) } else { Ok(Vec::new()) };
    found.extend(project.records()?.with_current_store(control, search)?);
    Ok(rank(found, limit))
}

/// The passages of the store at `db` that best answer a question. No model is called.
pub fn ask(db: impl AsRef<Path>, question: &str, limit: usize, control: &Control) -> Result<Vec<Passage>> {
    Ok(rank(from_store(db.as_ref(), subject(question).as_deref().unwrap_or(question), limit, control)?, limit))
}

fn candidates(limit: usize) -> Selection {
    Selection { limit: Some(CANDIDATES.max(limit as u64)), ..Selection::default() }
}

fn from_store(db: &Path, query: &str, limit: usize, control: &Control) -> Result<Vec<Passage>> {
    Store::reading(db, control, |store| {
        passages(&store, query, &candidates(limit), |memory, score| Some(remembered(memory, score)))
    })
}

/// The best stretch of each memory that answers `query`.
pub(super) fn passages(
    store: &Store,
    query: &str,
    selection: &Selection,
    passage_of: impl Fn(Memory, f64) -> Option<Passage>,
) -> Result<Vec<Passage>> {
    let matches = store.search(query, selection)?;
    let whole = matches.memories.into_iter().filter_map(|(memory, score)| passage_of(memory, score));
    let cut = |mut passage: Passage| {
        let coverage;
        (passage.text, coverage) = best_stretch(&passage.text, &matches.cues);
        passage.score = passage_score(passage.score, coverage, passage.prior());
        passage
    };
    Ok(whole.map(cut).collect())
}

/// The best passages, each once.
pub(super) fn rank(mut found: Vec<Passage>, limit: usize) -> Vec<Passage> {
    found.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| b.date.cmp(&a.date)));
    let mut best = Vec::new();
    for passage in found {
        if best.len() < limit && !best.iter().any(|better| passage.repeats(better)) {
            best.push(passage);
        }
    }
    best
}

fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

fn said(memory: Memory, score: f64) -> Option<Passage> {
    let (thread, identifier) = (Some(memory.namespace.clone()), memory.identifier.clone());
    let HistoryEntry { text, date, origin } = HistoryEntry::of(memory)?;
    let kind = match identifier.as_str() {
        DECISION => DECISION,
        OBJECTIVE => OBJECTIVE,
        _ if origin.evidence == Evidence::UserConfirmation => "prompt",
        _ => "reply",
    };
    Some(Passage {
        kind,
        // A history that could not be rewritten is as an earlier release left it.
        text: one_line(&redact(&text)),
        agent: origin.agent,
        date,
        source: format!("{}/{}", origin.session_id, origin.source),
        thread,
        score,
        status: (kind == DECISION).then_some(RecordStatus::Proposed),
        current: (kind == DECISION).then_some(false),
        ..Passage::default()
    })
}

fn remembered(memory: Memory, score: f64) -> Passage {
    let standing = Standing::of(&memory.id, memory.metadata.get());
    let (namespace, current) = (Some(memory.namespace.clone()), okf_lapse(memory.metadata.get()).map(|_| false));
    let Memory { id, fact_text, fact_summary, source: agent, created_at: date, identifier: source, .. } = memory;
    let text = if fact_text.is_empty() { fact_summary } else { fact_text };
    let passage = Passage {
        kind: "memory",
        text: one_line(&text),
        agent,
        date,
        source,
        namespace,
        current,
        score,
        ..Passage::default()
    };
    let Some(Standing { kind, status, current }) = standing else { return passage };
    Passage { kind: kind.name(), status: Some(status), current: Some(current), id: Some(id), ..passage }
}

impl Passage {
    /// How likely a passage of this kind is to be an answer, whatever the question.
    fn prior(&self) -> f64 {
        match self.kind {
            _ if self.status.is_some_and(RecordStatus::is_retired) => 0.75,
            DECISION => 1.0,
            _ if self.id.is_some() => 0.95,
            "memory" => 0.95,
            // The same question, asked before, is no answer.
            _ if self.text.ends_with(['?', '？']) => 0.55,
            OBJECTIVE => 0.86,
            _ => 0.85,
        }
    }

    /// A decision or an objective is part of the turn that it was taken from.
    fn repeats(&self, other: &Self) -> bool {
        (&self.source, &self.namespace, &self.project) == (&other.source, &other.namespace, &other.project)
            && other.text.contains(self.text.trim_matches(['.', '…']))
    }
}

/// Words that every decision has, whatever it is about.
const DECIDING: &str = "agree agreed choice choices choose chose chosen decide decided decision decisions go made make \
    opt opted pick picked settle settled use used using went";

/// The question without its words for deciding, or `None` if it only asks what was decided.
pub(crate) fn subject(question: &str) -> Option<String> {
    let (mut kept, mut from, mut has_subject) = (String::new(), 0, false);
    for (at, word, _) in words::runs(question) {
        let folded = words::fold(word);
        // The "use" of `use_cache` is part of a name.
        let is_alone =
            !question[..at].ends_with(['_', '-', '/']) && !question[at + word.len()..].starts_with(['_', '-', '/']);
        if is_alone && among(&folded, DECIDING) {
            kept.push_str(&question[std::mem::replace(&mut from, at + word.len())..at]);
        } else {
            has_subject |= !lexicon::is_grammar(&folded) && !lexicon::is_framing(&folded);
        }
    }
    (has_subject || from == 0).then(|| kept + &question[from..])
}
