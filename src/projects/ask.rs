//! `ask`: short passages from a project's decisions, memories and history.

use std::ops::Range;
use std::path::Path;

use serde::Serialize;

use super::ask_filter::AskFilter;
use super::capture::history::{self, DECISION, HistoryEntry, OBJECTIVE, RULE};
use super::capture::pick::{Here, Pick};
use super::capture::tasks::Tasks;
use super::capture::{Thread, reredact, revision};
use super::decisions::{MOST_DECISIONS, files_being_edited};
use crate::format::json;
use crate::format::typed::{RecordStatus, Standing};
use crate::handoffs::Evidence;
use crate::records::{DecisionSummary, decision_index};
use crate::redact::pattern::{among, head};
use crate::redact::redact;
use crate::search::hit::Matches;
use crate::search::passage::{Sense, TermMatcher, best_snippet, excerpt};
use crate::search::rank::passage_score;
use crate::search::{lexicon, words};
use crate::store::{Memory, Selection, Store, okf_lapse};
use crate::workspace::{Project, User};
use crate::{Control, Findings, Reason, Result, clock, redact};

/// How many of each store's best matches are weighed against each other.
const CANDIDATES: u64 = 60;
const REPLY_PRIOR: f64 = 0.85;
const PASSAGE_BYTES: usize = 400;

/// Part of an answer. Its text is untrusted.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Passage {
    /// `decision`, `rule`, `objective`, `prompt`, `reply`, `memory`, or the kind of a typed record.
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
    /// For a reply that was found by what the user had said, that prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// For a prompt, the reply to it.
    #[serde(skip)]
    answer: Option<Box<Passage>>,
    /// Where a model has found the answer in `text`, until that is cut.
    #[serde(skip)]
    part: Option<Range<usize>>,
}

/// The answer to a question.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AskReport {
    /// The best first.
    pub passages: Vec<Passage>,
    /// That the model is missing, say, or that no passage clearly answers.
    pub warnings: Findings,
}

/// The searches of several stores for one question.
#[derive(Default)]
struct Searches {
    /// Each reason once.
    warnings: Findings,
    /// Whether one has found something, and has no doubt of it.
    is_answered: bool,
    by_meaning: Option<(Vec<TermMatcher>, Sense)>,
}

/// The threads and sessions in which a task was worked on, as a selection of the history.
fn of_task(project: &Project, name: Option<&str>, control: &Control) -> Result<Selection> {
    if name.is_none() {
        return Ok(Selection::default());
    }
    if let Ok(Some(thread)) = Thread::named(name)
        && (thread == Thread::default() || !revision::numbers(project, &thread)?.is_empty())
    {
        return Ok(Selection { namespaces: vec![thread.to_string()], ..Selection::default() });
    }
    let tasks = Tasks::read(project, control)?;
    let (task, mut sessions) = (tasks.named(project, name, control)?, Vec::new());
    for number in revision::numbers(project, &task.thread()?)? {
        let revision = revision::read(project, &task.thread()?, number, control)?.ok();
        sessions
            .extend(revision.filter(|it| it.task_id().as_ref() == Some(&task.id)).map(|it| it.session_id().to_owned()));
    }
    Ok(Selection { metadata: vec![("session_id".into(), sessions)], ..Selection::default() })
}

/// What sessions said that answers `query`, or their latest entries if there is none.
fn from_sessions(
    project: &Project,
    query: Option<&str>,
    filter: &AskFilter,
    limit: usize,
    searches: &mut Searches,
    control: &Control,
) -> Result<Vec<Passage>> {
    let task = of_task(project, filter.name.as_deref(), control)?;
    let Some(history) = history::open(project, control)? else { return Ok(Vec::new()) };
    let Some(mut talk) = filter.of_history(&history, filter.file.as_deref())? else { return Ok(Vec::new()) };
    (talk.namespaces, talk.limit) = (task.namespaces, candidates(limit).limit);
    talk.metadata.extend(task.metadata);
    let cleaner = reredact::cleaner_for_reading(project, control);
    let from_history = |mut memory: Memory, score| {
        if let Some(cleaner) = &cleaner {
            memory.fact_text = cleaner.text(&memory.fact_text);
        }
        from_history(memory, score)
    };
    let mut found = Vec::new();
    match query {
        None => found.extend(
            history.list(&talk)?.into_iter().filter_map(|memory| from_history(memory, 1.0)).map(Passage::shortened),
        ),
        Some(query) => {
            // Decisions are few, and must not be crowded out by talk.
            let decisions =
                talk.identifier.is_none().then(|| Selection { identifier: Some(DECISION.into()), ..talk.clone() });
            for selection in decisions.into_iter().chain([talk]) {
                found.extend(searches.passages(history.search(query, &selection)?, from_history));
            }
        }
    }
    let replies = Vec::from_iter(found.iter_mut().filter_map(Passage::take_answer));
    found.extend(replies);
    let kind = filter.kind()?;
    found.retain(|passage| kind.is_none_or(|kind| passage.kind == kind));
    Ok(found)
}

/// The passages of the store at `db` that best answer a question.
pub fn ask(db: impl AsRef<Path>, question: &str, limit: usize, control: &Control) -> Result<Vec<Passage>> {
    Ok(ask_store(db.as_ref(), question, limit, control)?.passages)
}

pub(crate) fn ask_store(db: &Path, question: &str, limit: usize, control: &Control) -> Result<AskReport> {
    let (query, mut searches) = (subject(question).unwrap_or_else(|| question.to_owned()), Searches::default());
    let found = searches.in_store(db, Some(&query), &candidates(limit), control)?;
    Ok(searches.report(rank(found, limit)))
}

fn candidates(limit: usize) -> Selection {
    Selection { limit: Some(CANDIDATES.max(limit as u64)), ..Selection::default() }
}

impl Searches {
    fn in_store(
        &mut self,
        db: &Path,
        query: Option<&str>,
        selection: &Selection,
        control: &Control,
    ) -> Result<Vec<Passage>> {
        let Some(query) = query else {
            let latest = Store::reading(db, control, |store| store.list(selection))?;
            return Ok(latest.into_iter().map(|memory| from_memory(memory, 1.0).shortened()).collect());
        };
        let matches = Store::reading(db, control, |store| store.search(query, selection))?;
        Ok(self.passages(matches, |memory, score| Some(from_memory(memory, score))))
    }

    /// A passage of each memory that a search has found.
    fn passages(&mut self, matches: Matches, passage_of: impl Fn(Memory, f64) -> Option<Passage>) -> Vec<Passage> {
        let Matches { memories, passages: parts, matchers, sense, warnings } = matches;
        self.is_answered |= !memories.is_empty() && !warnings.named().iter().any(|warning| is_doubt(warning.reason));
        for warning in warnings.named() {
            if self.warnings.named().iter().all(|known| known.reason != warning.reason) {
                self.warnings.push(warning.clone());
            }
        }
        let passage = |((memory, score), part): ((Memory, f64), Option<Range<usize>>)| {
            let part = part.map(|part| [part.start, part.end].map(|at| one_line(&memory.text()[..at]).len()));
            let mut passage = passage_of(memory, score)?;
            // A model has judged the part itself, so it need not have the words.
            let mut coverage = score;
            match part.map(|part| part.map(|at| passage.text.floor_char_boundary(at))) {
                Some([start, end]) => passage.part = Some(start..end),
                None => (passage.text, coverage) = best_snippet(&passage.text, &matchers),
            }
            // The reply to a question answers it better than the question does.
            let prior = if passage.is_question() { REPLY_PRIOR } else { 0.9 * REPLY_PRIOR };
            passage.answer.iter_mut().for_each(|reply| reply.score = passage_score(score, coverage, prior));
            passage.score = passage_score(score, coverage, passage.prior());
            Some(passage)
        };
        let found = memories.into_iter().zip(parts).filter_map(passage).collect();
        self.by_meaning = sense.map(|sense| (matchers, sense)).or(self.by_meaning.take());
        found
    }

    /// Cuts what a model has found. That runs the model again, so it waits until the best are known.
    fn report(self, mut passages: Vec<Passage>) -> AskReport {
        for Passage { text, part, .. } in &mut passages {
            if let (Some(part), Some((matchers, sense))) = (part.take(), &self.by_meaning)
                && text.chars().count() > PASSAGE_BYTES
            {
                let shown = excerpt(text, part, PASSAGE_BYTES, matchers, Some(sense));
                *text = if text.ends_with(shown.trim_start_matches('…')) { shown } else { shown + "…" };
            }
        }
        let warnings = self.warnings.named().iter().filter(|warning| !self.is_answered || !is_doubt(warning.reason));
        AskReport { passages, warnings: warnings.cloned().collect() }
    }
}

fn is_doubt(reason: Reason) -> bool {
    matches!(reason, Reason::NoModel | Reason::WeakMatch)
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
        RULE => RULE,
        OBJECTIVE => OBJECTIVE,
        _ if origin.evidence == Evidence::UserConfirmation => "prompt",
        _ => "reply",
    };
    let cite = |source: &str| format!("{}/{source}", origin.session_id);
    let passage = Passage {
        kind,
        // A history that could not be rewritten is as an earlier release left it.
        text: one_line(&redact(&text)),
        agent: origin.agent.clone(),
        date,
        source: cite(&origin.source),
        thread,
        score,
        status: (kind == DECISION).then_some(RecordStatus::Proposed),
        current: (kind == DECISION).then_some(false),
        ..Passage::default()
    };
    let answer = origin.answer.as_ref().map(|reply| {
        let (text, source) = (one_line(&reply.text), cite(&reply.source));
        Box::new(Passage { kind: "reply", text, source, ..passage.clone() }.shortened())
    });
    Some(Passage { answer, ..passage })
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
    fn shortened(self) -> Self {
        let start = head(&self.text, PASSAGE_BYTES);
        Self { text: format!("{start}{}", if start.len() < self.text.len() { "…" } else { "" }), ..self }
    }

    fn take_answer(&mut self) -> Option<Self> {
        self.answer.take().map(|reply| Self { prompt: Some(self.clone().shortened().text), ..*reply })
    }

    fn is_question(&self) -> bool {
        self.text.ends_with(['?', '？']) || self.kind != "reply" && crate::handoffs::seeks_answer(&self.text)
    }

    /// How likely a passage of this kind is to be an answer, whatever the question.
    fn prior(&self) -> f64 {
        match self.kind {
            _ if self.status.is_some_and(RecordStatus::is_retired) => 0.75,
            DECISION => 1.0,
            RULE => 0.95,
            _ if self.id.is_some() => 0.95,
            "memory" => 0.95,
            // The same question, asked before, is no answer.
            _ if self.is_question() => 0.55,
            OBJECTIVE => 0.86,
            _ => REPLY_PRIOR,
        }
    }

    /// A decision or an objective is part of the turn that it was taken from.
    fn repeats(&self, other: &Self) -> bool {
        (&self.source, &self.namespace, &self.project) == (&other.source, &other.namespace, &other.project)
            && (other.text.contains(self.text.trim_matches(['.', '…']))
                || self.kind == "reply" && other.kind == "reply")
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

impl From<DecisionSummary> for Passage {
    fn from(DecisionSummary { record, text, files }: DecisionSummary) -> Self {
        Self {
            kind: DECISION,
            text: redact::cut(&text, PASSAGE_BYTES).into_owned(),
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
    filter: &AskFilter,
    limit: usize,
    control: &Control,
) -> Result<AskReport> {
    reredact::try_run(project, control);
    let (records, dates, subject) = (project.records()?, filter.dates()?, subject(question));
    let file = filter.file.as_ref().map(|path| records.scope_of(path, &project.root));
    // "What did we decide?" asks for the latest decisions, and no words at all for the latest of any kind.
    let kind = filter.kind.clone().or_else(|| subject.is_none().then(|| DECISION.to_owned()));
    let (query, filter) = (
        subject.as_deref().filter(|words| !words.trim().is_empty() || !filter.narrows()),
        &AskFilter { kind, file, ..filter.clone() },
    );
    let wants_decisions = filter.kind()?.is_none_or(|kind| kind == DECISION) && filter.agent.is_none();
    let is_in_time = |passage: &Passage| {
        let time = clock::parse(&passage.date).map(|time| time.as_second());
        time >= dates.since && dates.before.is_none_or(|before| time < Some(before))
    };

    let (view, mut searches) = (records.view(control)?, Searches::default());
    super::embed::catch_up_briefly(project, control);
    let mut found = from_sessions(project, query, filter, limit, &mut searches, control)?;
    if subject.is_none() && wants_decisions && filter.file.is_none() {
        let latest = view.latest_decisions(limit.max(CANDIDATES as usize))?.into_iter();
        let latest = latest.map(|decision| Passage { score: 1.0, ..decision.into() }).filter(is_in_time);
        found = latest.chain(found).take(limit).collect();
    } else if let Some(selection) = filter.of_store()? {
        let selection = Selection { limit: candidates(limit).limit, ..selection };
        let search =
            |db: &Path| if db.exists() { searches.in_store(db, query, &selection, control) } else { Ok(Vec::new()) };
        found.extend(records.with_current_store(control, search)?);
    }
    if subject.is_some() || found.len() > limit {
        found = rank(found, limit);
    }
    for passage in &mut found {
        let Some(record) = passage.id.as_ref().and_then(|id| view.summary_of(id)) else { continue };
        (passage.status, passage.current) = (Some(record.standing.status), Some(record.standing.current));
        (passage.source, passage.agent, passage.superseded_by) =
            (record.id, record.by.to_string(), record.superseded_by);
    }
    let files = || match &filter.file {
        _ if !wants_decisions => Vec::new(),
        Some(file) => vec![file.clone()],
        None => {
            let named = paths_in(question).map(|path| records.scope_of(path, &project.root));
            named
                .chain(files_being_edited(
                    project,
                    &files_of_open_task(project, filter.name.as_deref(), control),
                    control,
                ))
                .collect()
        }
    };
    for decision in view.governing(files, MOST_DECISIONS)?.0 {
        match found.iter_mut().find(|passage| passage.id.as_ref() == Some(&decision.record.id)) {
            Some(passage) => passage.governs = decision.files,
            None => found.extend(Some(decision.into()).filter(is_in_time)),
        }
    }
    Ok(searches.report(found))
}

fn files_of_open_task(project: &Project, name: Option<&str>, control: &Control) -> Vec<String> {
    let files = || {
        let tasks = Tasks::read(project, control).ok()?;
        let task = match tasks.pick(&Here::of(project, control), None) {
            Pick::One(task) if name.is_none() => task,
            _ => tasks.named(project, Some(name?), control).ok()?,
        };
        let head = task.head(project, &mut Findings::default(), control).ok()??;
        task.open.then(|| head.contract.changed_files())
    };
    files().unwrap_or_default()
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
        Some(subject) => Searches::default().passages(index.search(&subject, &selection)?, passage),
        None => index.list(&selection)?.into_iter().filter_map(|memory| passage(memory, 1.0)).collect(),
    };
    Ok(rank(found, limit))
}
