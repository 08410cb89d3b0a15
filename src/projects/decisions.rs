//! What typed records add to an answer and to a brief: what holds, and what governs the files being edited.

use std::collections::BTreeSet;

use super::ask::{self, Passage, passages, rank, subject};
use super::capture::history::DECISION;
use super::capture::reredact;
use super::capture::revision::{self, Thread};
use crate::format::record::json;
use crate::format::typed::RecordStatus;
use crate::handoffs::{Contract, TaskStatus, brief};
use crate::records::{Ruling, decision_index};
use crate::store::{Memory, Selection};
use crate::workspace::{Project, User, git};
use crate::{Control, Findings, Result, redact};

/// How many governing decisions an answer brings in, and how many decisions a brief lists.
const MOST_DECISIONS: usize = 6;
const MOST_FILES: usize = 500;

impl From<Ruling> for Passage {
    fn from(Ruling { record, text, files }: Ruling) -> Self {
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
    let rulings = records.rulings(control)?;
    let mut found = ask::best_passages(project, question, name, limit, control)?;
    for passage in &mut found {
        let Some(record) = passage.id.as_ref().and_then(|id| rulings.summary(id)) else { continue };
        (passage.status, passage.current) = (Some(record.standing.status), Some(record.standing.current));
        (passage.source, passage.agent, passage.superseded_by) =
            (record.id, record.by.to_string(), record.superseded_by);
    }
    if subject(question).is_none() {
        let latest =
            Vec::from_iter(rulings.latest(limit)?.into_iter().map(|ruling| Passage { score: 1.0, ..ruling.into() }));
        found.retain(|passage| latest.is_empty() || passage.id.is_none() && passage.kind == DECISION);
        found = latest.into_iter().chain(found).take(limit).collect();
    }
    let files = || {
        let thread = Thread::named(name).ok().flatten().unwrap_or_default();
        let head = revision::head(project, &thread, &mut Findings::default(), control).ok().flatten();
        let named = paths_in(question).map(|path| records.scope_of(path, &project.root));
        named.chain(files_being_edited(project, head.as_ref().map(|head| &head.contract), control)).collect()
    };
    for ruling in rulings.governing(files, MOST_DECISIONS)?.0 {
        match found.iter_mut().find(|passage| passage.id.as_ref() == Some(&ruling.record.id)) {
            Some(passage) => passage.governs = ruling.files,
            None => found.push(ruling.into()),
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
        let inside = walkdir::WalkDir::new(project.root.join(path))
            .into_iter()
            .flatten()
            .take(MOST_FILES.saturating_sub(files.len()));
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
        let rulings = project.records()?.rulings(control)?;
        let files = || [files_being_edited(project, None, control), contract.files_edited.clone()].concat();
        let (mut listed, omitted) = rulings.governing(files, MOST_DECISIONS)?;
        let mut others = rulings.latest(MOST_DECISIONS)?;
        others.retain(|other| listed.iter().all(|known| known.record.id != other.record.id));
        listed.extend(others.into_iter().take((MOST_DECISIONS / 2).saturating_sub(listed.len())));
        let line = |Ruling { record, text, files }: &Ruling| {
            let due = if record.revisit_due { ", revisit due" } else { "" };
            let state = if record.standing.current { "current" } else { "proposed: not decided" };
            brief::record_line(&format!("decision, {state}{due}"), &record.id, text, files)
        };
        let mut lines = Vec::from_iter(listed.iter().map(line));
        if omitted > 0 {
            lines.push(format!("and {omitted} more that govern these files: hotmem record list"));
        }
        if rulings.unreadable() > 0 {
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
