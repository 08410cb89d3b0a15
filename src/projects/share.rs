//! `sync` in a project. On request its history is shared too, and carries each task's latest revision as a row.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::capture::folder::read_json;
use super::capture::forgotten::Forgotten;
use super::capture::tasks::{Placement, Tasks};
use super::capture::{CaptureWriter, Thread, history, reredact};
use super::forget;
use crate::format::{Field, Record};
use crate::handoffs::{Cleaner, Contract};
use crate::io::Digest;
use crate::sharing::{self, Channel, Settings, SyncOptions, SyncReport};
use crate::store::{Memory, Selection, Store};
use crate::workspace::{HISTORY, Project};
use crate::{Control, Findings, Result, redact};

/// The identifiers of the rows that are no entries of the history.
const TASK: &str = "task";
const FORGOTTEN: &str = "forgotten";
/// The file that has an [`Exchange`] for each task.
const EXCHANGES: &str = "shared.json";
const ELSEWHERE: &str = "another machine";

/// What [`Project::sync`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ProjectSyncReport {
    /// That of this worktree's store, if it is shared.
    #[serde(flatten)]
    pub memories: Option<SyncReport>,
    /// That of the history, if it is shared.
    pub history: Option<SyncReport>,
    /// The ids of the tasks that have come or changed.
    pub tasks: Vec<String>,
}

/// The metadata of a task's row.
#[derive(Serialize, Deserialize)]
pub(super) struct SharedTask {
    pub(super) thread: Thread,
    pub(super) branch: Option<String>,
    /// As in the manifest of a handoff.
    pub(super) source: Value,
    pub(super) contract: Contract,
}

impl SharedTask {
    pub(super) fn of(row: &Memory) -> Option<Self> {
        serde_json::from_str(row.metadata.get()).ok().filter(|_| row.identifier == TASK)
    }

    pub(super) fn session_id(&self) -> &str {
        self.source["session_id"].as_str().unwrap_or_default()
    }
}

/// A revision and a row that are known to say the same. Whichever has changed since is the newer, whatever the clocks say.
#[derive(Serialize, Deserialize)]
struct Exchange {
    revision: (String, u64),
    row: Digest,
    /// The notes that last came from elsewhere. If a later row lacks one, it was dropped on purpose.
    notes: Vec<Digest>,
}

type Exchanges = BTreeMap<String, Exchange>;

pub(super) fn sync(
    project: &Project,
    options: &SyncOptions,
    tasks: Option<bool>,
    control: &Control,
) -> Result<ProjectSyncReport> {
    let (db, history) = (project.store()?, project.captured(HISTORY)?);
    if tasks == Some(false) {
        sharing::pause(&history, control)?;
    }
    let shares_tasks = tasks.unwrap_or(Settings::of_store(&history, control)?.is_some_and(|it| !it.is_paused));
    if shares_tasks {
        super::consent::require(project)?;
    }
    let mut report = ProjectSyncReport { memories: None, history: None, tasks: Vec::new() };
    // Each worktree has a store of its own.
    if !shares_tasks || options.repo.is_some() || Settings::of_store(&db, control)?.is_some() {
        report.memories = Some(sharing::sync(&db, options, control)?);
    }
    if !shares_tasks {
        return Ok(report);
    }
    reredact::run(project, control)?;
    let first = Settings::of_store(&db, control)?.unwrap_or_default().lend(Channel::Tasks);
    let exchange = || {
        offer(&CaptureWriter::open(project, control)?)?;
        sharing::sync_as(&history, first.clone(), options, &control.without_models())
    };
    let mut synced = exchange()?;
    let elsewhere = forgotten_anywhere(&history, control)?;
    if !Forgotten::read(project)?.includes(&elsewhere) {
        forget::forget_too(project, elsewhere, control)?;
        let again = exchange()?;
        (synced.sent, synced.bytes_sent) = (synced.sent + again.sent, synced.bytes_sent + again.bytes_sent);
    }
    report.tasks = take(&CaptureWriter::open(project, control)?)?;
    Ok(ProjectSyncReport { history: Some(synced), ..report })
}

fn rows(history: &Path, identifier: &str, control: &Control) -> Result<Vec<Memory>> {
    let selection = Selection { identifier: Some(identifier.into()), ..Selection::default() };
    Store::open_if_present(history, control)?.map_or(Ok(Vec::new()), |store| store.list(&selection))
}

/// Its text is only a key, so no question finds it.
fn row(identifier: &str, key: &str, metadata: Value) -> Record<'static> {
    let mut record = Record::default();
    record.set(Field::Id, format!("{identifier}-{key}"));
    record.set(Field::Identifier, identifier.to_owned());
    record.set(Field::FactText, key.to_owned());
    record.set(Field::Metadata, metadata.to_string());
    record.rehash();
    record
}

fn forgotten_anywhere(history: &Path, control: &Control) -> Result<Forgotten> {
    let mut all = Forgotten::default();
    for row in rows(history, FORGOTTEN, control)? {
        all.extend(serde_json::from_str(row.metadata.get()).unwrap_or_default());
    }
    Ok(all)
}

/// Puts the tasks that were worked on here, and the hashes of what was forgotten here, into the history.
fn offer(writer: &CaptureWriter<'_>) -> Result<()> {
    let (project, control, history) = (writer.project, writer.control, writer.create_parent(HISTORY)?);
    let mut exchanges: Exchanges = read_json(&project.captured(EXCHANGES)?).unwrap_or_default();
    let (known, mut records, mut offered) = (rows(&history, TASK, control)?, Vec::new(), BTreeMap::new());
    for task in Tasks::read(project, control)?.all() {
        let revision = (task.thread.clone(), task.revision);
        let is_exchanged = exchanges.get(&task.id).is_some_and(|last| last.revision == revision);
        if is_exchanged && known.iter().any(|row| row.fact_text == task.id) {
            continue;
        }
        let Some(head) = task.head(project, &mut Findings::default(), control)? else { continue };
        // The history has these.
        let contract = Contract { decisions: Vec::new(), earlier_objectives: Vec::new(), ..head.contract.clone() };
        let shared = SharedTask {
            thread: task.thread()?,
            branch: task.branch.clone(),
            source: head.manifest["source"].clone(),
            contract,
        };
        let mut record = row(TASK, &task.id, json!(shared));
        record.set(Field::UpdatedAt, task.updated_at.clone());
        records.push(record);
        offered.insert(task.id.clone(), revision);
    }
    if !forgotten_anywhere(&history, control)?.includes(&writer.forgotten) {
        let hashes = json!(writer.forgotten);
        records.push(row(FORGOTTEN, &Digest::of(hashes.to_string()).short(16), hashes));
    }
    if records.is_empty() {
        return Ok(());
    }
    history::put(&history, records, control)?;
    for row in rows(&history, TASK, control)? {
        if let Some(revision) = offered.remove(&row.fact_text) {
            let notes = exchanges.remove(&row.fact_text).map(|last| last.notes).unwrap_or_default();
            exchanges.insert(row.fact_text, Exchange { revision, row: Digest::of(row.metadata.get()), notes });
        }
    }
    writer.write_json(EXCHANGES, &exchanges, true).map(drop)
}

/// Makes a revision of each task whose row another machine has changed, and returns their ids.
fn take(writer: &CaptureWriter<'_>) -> Result<Vec<String>> {
    let (project, control) = (writer.project, writer.control);
    let mut exchanges: Exchanges = read_json(&project.captured(EXCHANGES)?).unwrap_or_default();
    let (mut rows, mut tasks) = (rows(&project.captured(HISTORY)?, TASK, control)?, Tasks::read(project, control)?);
    rows.sort_by(|a, b| a.updated_at.cmp(&b.updated_at));
    let mut taken = Vec::new();
    for row in rows {
        let (id, digest) = (&row.fact_text, Digest::of(row.metadata.get()));
        let (last, own) = (exchanges.get(id), tasks.get(id));
        // A session has been saved since the task was offered, and the next sync offers it again.
        let is_newer_here =
            own.is_some_and(|own| last.is_none_or(|last| last.revision != (own.thread.clone(), own.revision)));
        let is_id = id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if last.is_some_and(|last| last.row == digest) || is_newer_here || !is_id {
            continue;
        }
        let wanted = |shared: &SharedTask| {
            (own.is_some() || shared.contract.is_open()) && !writer.forgotten.has_session(shared.session_id())
        };
        let Some(SharedTask { thread, branch, mut source, contract }) = SharedTask::of(&row).filter(wanted) else {
            continue;
        };
        redact::strings(&mut source, 200);
        let mut contract =
            Contract { task: Some(id.clone()), ..Cleaner::forgetting(&writer.forgotten.texts).contract(&contract) };
        // Both machines may have added a note.
        let head = own.map(|own| own.head(project, &mut Findings::default(), control)).transpose()?.flatten();
        let mut notes = head.map(|head| head.contract.claims.notes).unwrap_or_default();
        let seen = last.map(|last| last.notes.clone()).unwrap_or_default();
        notes.retain(|note| !contract.claims.notes.contains(note) && !seen.contains(&Digest::of(note)));
        let (has_more, seen) = (!notes.is_empty(), contract.claims.notes.iter().map(Digest::of).collect());
        contract.claims.notes.splice(..0, notes);
        let branch = branch.map(|name| redact::redact(&name).into_owned());
        let placement = Placement { branch, checkout: Some(ELSEWHERE.into()), withdraws: Vec::new() };
        let revision = writer.commit_contract(contract, &json!({"source": source}), &thread, placement, &mut tasks)?;
        // A revision that says more than its row is offered by the next sync.
        let revision = (thread.to_string(), if has_more { 0 } else { revision.number });
        exchanges.insert(id.clone(), Exchange { revision, row: digest, notes: seen });
        writer.write_json(EXCHANGES, &exchanges, true)?;
        taken.push(id.clone());
    }
    Ok(taken)
}
