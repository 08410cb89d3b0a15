//! `ask`: short passages from a project's decisions, memories and history, and the decisions that a brief lists.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::capture::history::{self, DECISION, HistoryEntry, OBJECTIVE};
use super::capture::{Thread, reredact, revision};
use crate::format::json;
use crate::format::typed::{RecordStatus, Standing};
use crate::handoffs::{Contract, Evidence, TaskStatus, brief};
use crate::records::{DecisionSummary, decision_index};
use crate::redact::pattern::among;
use crate::redact::redact;
use crate::search::passage::best_snippet;
use crate::search::rank::passage_score;
use crate::search::{lexicon, words};
use crate::store::{Memory, Selection, Store, okf_lapse};
use crate::workspace::{Project, User, git};
use crate::{Control, Findings, Result, redact};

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
fn best_passages(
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
        let cleaner = reredact::cleaner_for_reading(project, control);
        let from_history = |mut memory: Memory, score| {
            if let Some(cleaner) = &cleaner {
                memory.fact_text = cleaner.text(&memory.fact_text);
            }
            from_history(memory, score)
        };
        let talk = Selection { namespaces: Vec::from_iter(thread.map(|name| name.to_string())), ..candidates(limit) };
        // Decisions are few, and must not be crowded out by talk.
        let decisions = Selection { identifier: Some(DECISION.into()), ..talk.clone() };
        if subject.is_none() {
            let latest = history.list(&decisions)?.into_iter().filter_map(|memory| from_history(memory, 1.0));
            found.extend(latest.take(limit));
            if !found.is_empty() {
                return Ok(found);
            }
        }
        for selection in [decisions, talk] {
            found.extend(passages(&history, query, &selection, from_history)?);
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
        passages(&store, query, &candidates(limit), |memory, score| Some(from_memory(memory, score)))
    })
}

/// The best snippet of each memory that answers `query`.
fn passages(
    store: &Store,
    query: &str,
    selection: &Selection,
    passage_of: impl Fn(Memory, f64) -> Option<Passage>,
) -> Result<Vec<Passage>> {
    let matches = store.search(query, selection)?;
    let whole = matches.memories.into_iter().filter_map(|(memory, score)| passage_of(memory, score));
    let cut = |mut passage: Passage| {
        let coverage;
        (passage.text, coverage) = best_snippet(&passage.text, &matches.matchers);
        passage.score = passage_score(passage.score, coverage, passage.prior());
        passage
    };
    Ok(whole.map(cut).collect())
}

/// The best passages, each once.
fn rank(mut found: Vec<Passage>, limit: usize) -> Vec<Passage> {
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

fn from_history(memory: Memory, score: f64) -> Option<Passage> {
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

fn from_memory(memory: Memory, score: f64) -> Passage {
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
fn subject(question: &str) -> Option<String> {
    let (mut kept, mut from, mut has_subject) = (String::new(), 0, false);
    for (at, word, _) in words::runs(question) {
        let folded = words::fold(word);
        // The "use" of `use_cache` is part of a name.
        let is_alone =
            !question[..at].ends_with(['_', '-', '/']) && !question[at + word.len()..].starts_with(['_', '-', '/']);
        if is_alone && among(&folded, DECIDING) {
            kept.push_str(&question[std::mem::replace(&mut from, at + word.len())..at]);
        } else {
            has_subject |= !lexicon::is_stop_word(&folded) && !lexicon::is_framing(&folded);
        }
    }
    (has_subject || from == 0).then(|| kept + &question[from..])
}

/// How many governing decisions an answer brings in, and how many decisions a brief lists.
const MOST_DECISIONS: usize = 6;
const MOST_FILES: usize = 500;

impl From<DecisionSummary> for Passage {
    fn from(DecisionSummary { record, text, files }: DecisionSummary) -> Self {
        Self {
            kind: DECISION,
            text: redact::cut(&text, 400).into_owned(),
            agent: record.by.to_string(),
            date: record.created_at,
            source: record.id.clone(),
            id: Some(record.id),
            status: Some(record.standing.status),
            current: Some(record.standing.current),
            governs: files,
            ..Self::default()
        }
    }
}

/// The words that may be paths, without the punctuation around them or the number of a line.
fn paths_in(question: &str) -> impl Iterator<Item = &str> {
    let is_around = |c: char| "`'\"(),;:?!".contains(c);
    let words = question.split_whitespace().map(move |word| {
        let mut word = word.trim_end_matches('.').trim_matches(is_around).trim_start_matches("./");
        while let Some((path, _)) = word.rsplit_once(':').filter(|(_, line)| line.parse::<u32>().is_ok()) {
            word = path;
        }
        word.trim_end_matches('.')
    });
    words.filter(|word| word.contains(['/', '.']))
}

pub(super) fn ask_project(
    project: &Project,
    question: &str,
    name: Option<&str>,
    limit: usize,
    control: &Control,
) -> Result<Vec<Passage>> {
    reredact::try_run(project, control);
    let records = project.records()?;
    let view = records.view(control)?;
    let mut found = best_passages(project, question, name, limit, control)?;
    for passage in &mut found {
        let Some(record) = passage.id.as_ref().and_then(|id| view.summary_of(id)) else { continue };
        (passage.status, passage.current) = (Some(record.standing.status), Some(record.standing.current));
        (passage.source, passage.agent, passage.superseded_by) =
            (record.id, record.by.to_string(), record.superseded_by);
    }
    if subject(question).is_none() {
        let latest = Vec::from_iter(
            view.latest_decisions(limit)?.into_iter().map(|decision| Passage { score: 1.0, ..decision.into() }),
        );
        found.retain(|passage| latest.is_empty() || passage.id.is_none() && passage.kind == DECISION);
        found = latest.into_iter().chain(found).take(limit).collect();
    }
    let files = || {
        let thread = Thread::named(name).ok().flatten().unwrap_or_default();
        let head = revision::head(project, &thread, &mut Findings::default(), control).ok().flatten();
        let named = paths_in(question).map(|path| records.scope_of(path, &project.root));
        named.chain(files_being_edited(project, head.as_ref().map(|head| &head.contract), control)).collect()
    };
    for decision in view.governing(files, MOST_DECISIONS)?.0 {
        match found.iter_mut().find(|passage| passage.id.as_ref() == Some(&decision.record.id)) {
            Some(passage) => passage.governs = decision.files,
            None => found.push(decision.into()),
        }
    }
    Ok(found)
}

/// The files that are not committed, and those that an open task has edited.
fn files_being_edited(project: &Project, contract: Option<&Contract>, control: &Control) -> Vec<String> {
    let open = contract.filter(|contract| contract.status != TaskStatus::Completed);
    let mut files = BTreeSet::from_iter(open.into_iter().flat_map(|contract| contract.files_edited.clone()));
    for path in git::uncommitted(&project.root, control).into_iter().filter(|path| !path.starts_with(".hotmem/")) {
        if !path.ends_with('/') {
            files.insert(path);
            continue;
        }
        let entries = walkdir::WalkDir::new(project.root.join(path)).into_iter().flatten();
        let inside = entries.take(MOST_FILES.saturating_sub(files.len()));
        let name = |entry: walkdir::DirEntry| {
            Some(entry.path().strip_prefix(&project.root).ok()?.to_str()?.replace('\\', "/"))
        };
        files.extend(inside.filter(|entry| !entry.file_type().is_dir()).filter_map(name));
    }
    files.into_iter().collect()
}

/// A brief with the decisions that govern its files, and then the latest others. They are
/// looked up when it is read, since a revision never changes.
pub(super) fn with_decisions(project: &Project, contract: &Contract, text: String, control: &Control) -> String {
    let lines = || {
        let view = project.records()?.view(control)?;
        let files = || [files_being_edited(project, None, control), contract.files_edited.clone()].concat();
        let (mut listed, omitted) = view.governing(files, MOST_DECISIONS)?;
        let mut others = view.latest_decisions(MOST_DECISIONS)?;
        others.retain(|other| listed.iter().all(|known| known.record.id != other.record.id));
        listed.extend(others.into_iter().take((MOST_DECISIONS / 2).saturating_sub(listed.len())));
        let line = |DecisionSummary { record, text, files }: &DecisionSummary| {
            let due = if record.revisit_due { ", revisit due" } else { "" };
            let state = if record.standing.current { "current" } else { "proposed: not decided" };
            brief::record_line(&format!("decision, {state}{due}"), &record.id, text, files)
        };
        let mut lines = Vec::from_iter(listed.iter().map(line));
        if omitted > 0 {
            lines.push(format!("and {omitted} more that govern these files: hotmem record list"));
        }
        if !view.warnings.is_empty() {
            lines.push("Some record files cannot be read: hotmem record check".to_owned());
        }
        Ok::<_, crate::Error>(lines)
    };
    let lines = lines().unwrap_or_else(|_| vec!["The records cannot be read: hotmem record check".to_owned()]);
    brief::with_records(text, &lines)
}

/// The decisions that best answer a question, of all projects whose records this user has used.
/// Only those that hold or are proposed are indexed, each as a short summary.
pub fn ask_all_projects(question: &str, user: &User, limit: usize, control: &Control) -> Result<Vec<Passage>> {
    let Some(index) = decision_index(user, control)? else { return Ok(Vec::new()) };
    let passage = |memory: Memory, score| {
        let status = RecordStatus::named(&json::string(json::member(memory.metadata.get(), "status")?)?)?;
        Some(Passage {
            kind: DECISION,
            text: memory.fact_text,
            agent: memory.source,
            date: memory.created_at,
            source: memory.identifier.clone(),
            score,
            id: Some(memory.identifier),
            status: Some(status),
            current: Some(status.holds()),
            project: Some(memory.namespace),
            ..Passage::default()
        })
    };
    let selection = Selection { limit: Some((limit as u64).saturating_mul(4)), ..Selection::default() };
    let found = match subject(question) {
        Some(subject) => passages(&index, &subject, &selection, passage)?,
        None => index.list(&selection)?.into_iter().filter_map(|memory| passage(memory, 1.0)).collect(),
    };
    Ok(rank(found, limit))
}
