//! `forget --session` and `forget --text`: erases from all that was captured, for good.
//!
//! What is to go is noted first, so that no save brings it back. A run that is killed can be repeated.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::capture::forgotten::{self, Forgotten};
use super::capture::tasks::Tasks;
use super::capture::{Revision, Thread, folder, history, rename, reredact, revision, tracked};
use super::share::SharedTask;
use super::show::session_named;
use crate::handoffs::{Claims, Cleaner, Contract, short_session};
use crate::io::{Staging, entries};
use crate::platform::Access;
use crate::redact::forgotten::{ForgottenTexts, SHORTEST_TEXT};
use crate::store::{self, Memory, Selection, Store};
use crate::workspace::{CAPTURED, HISTORY, Project, STORE};
use crate::{At, Control, Error, Result, platform, sharing};

const ERASED: &str = "[REDACTED:forgotten]";

/// What to erase from a project's captures.
#[derive(Clone, Debug, Default)]
pub struct ForgetCaptures {
    /// Whole sessions, each by its id or the start or end of it.
    pub sessions: Vec<String>,
    /// Texts, wherever they occur. Spacing and the case of ASCII letters do not count.
    pub texts: Vec<String>,
    /// Report what would go, and change nothing.
    pub dry_run: bool,
}

/// What was erased.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ForgetCapturesReport {
    /// The ids of the sessions.
    pub sessions: Vec<String>,
    /// How many entries of the history were removed or changed.
    pub entries: usize,
    /// How many revisions were.
    pub revisions: usize,
    /// The ids of the memories and records that have one of the texts too. The user put them there, and they stay.
    pub memories: Vec<String>,
    /// Whether nothing was changed.
    pub dry_run: bool,
}

pub(super) fn forget(project: &Project, options: &ForgetCaptures, control: &Control) -> Result<ForgetCapturesReport> {
    let mut texts = ForgottenTexts::default();
    if !options.texts.iter().all(|text| texts.add(text)) {
        return Err(Error::usage(format!("a text to forget needs {SHORTEST_TEXT} letters or more")));
    }
    reredact::run(project, control)?;
    let lock = folder::lock(project, control)?;
    let forgotten = Forgotten::read(project)?;
    let whole_id = |name: &String| {
        if forgotten.has_session(name) { Ok(name.clone()) } else { session_named(project, name, control) }
    };
    let sessions = options.sessions.iter().map(whole_id).collect::<Result<Vec<_>>>()?;
    let (rows, revisions) = (all_rows(&project.captured(HISTORY)?, control)?, all_revisions(project, control)?);
    let traces = Traces::of(&sessions, &revisions);

    let has_text = |text: &str| texts.mask(text) != text;
    let is_touched = |revision: &&Revision| {
        sessions.iter().any(|id| id == revision.session_id())
            || traces.remove_from(&revision.contract).is_some()
            || entries(&revision.path)
                .iter()
                .flatten()
                .any(|file| std::fs::read_to_string(file).is_ok_and(|text| has_text(&text)))
    };
    let memories = all_rows(&project.local(STORE)?, control)?.into_iter().filter(|memory| has_text(&memory.fact_text));
    let report = ForgetCapturesReport {
        entries: rows
            .iter()
            .filter(|row| traces.has_row(row) || has_text(&row.fact_text) || has_text(row.metadata.get()))
            .count(),
        revisions: revisions.iter().filter(is_touched).count(),
        memories: memories.map(|memory| memory.id).collect(),
        sessions: sessions.clone(),
        dry_run: options.dry_run,
    };
    if options.dry_run {
        return Ok(report);
    }

    let mut new = Forgotten { texts, ..Forgotten::default() };
    sessions.iter().for_each(|id| new.add_session(id));
    note(project, &new, &lock)?;
    erase(project, &traces, &new.texts, &revisions, &lock, control).map(|()| report)
}

/// Erases what was forgotten on another machine, of which only hashes are known.
pub(super) fn forget_too(project: &Project, elsewhere: Forgotten, control: &Control) -> Result<()> {
    let (lock, revisions) = (folder::lock(project, control)?, all_revisions(project, control)?);
    let history = history::open(project, control)?;
    let mut sessions = history.map_or(Ok(Vec::new()), |store| history::values_of(&store, "session_id"))?;
    sessions.extend(revisions.iter().map(|revision| revision.session_id().to_owned()));
    let sessions = Vec::from_iter(BTreeSet::from_iter(sessions).into_iter().filter(|id| elsewhere.has_session(id)));
    // The note comes last, so that the next sync repeats a run that was killed.
    erase(project, &Traces::of(&sessions, &revisions), &elsewhere.texts, &revisions, &lock, control)?;
    note(project, &elsewhere, &lock)
}

fn note(project: &Project, new: &Forgotten, lock: &Staging) -> Result<()> {
    let mut forgotten = Forgotten::read(project)?;
    forgotten.extend(new.clone());
    folder::write(project, lock, forgotten::FILE, serde_json::json!(forgotten).to_string().as_bytes(), true)?;
    platform::sync_dir(&project.in_home(CAPTURED)?).at(&project.home())
}

fn erase(
    project: &Project,
    traces: &Traces,
    texts: &ForgottenTexts,
    revisions: &[Revision],
    lock: &Staging,
    control: &Control,
) -> Result<()> {
    let (db, has_text) = (project.captured(HISTORY)?, |text: &str| texts.mask(text) != text);
    sharing::ask_for_resend(&db, control)?;
    if !traces.sessions.is_empty() {
        erase_from_notes(project, &traces.sessions, traces, lock)?;
        erase_from_revisions(revisions, &traces.sessions, traces, lock, control)?;
    }
    for thread in
        revision::threads(project)?.iter().filter(|name| **name != Thread::default() && has_text(name.as_str()))
    {
        rename::to_digest(project, thread, lock, control)?;
    }
    let (cleaner, rows) = (Cleaner::forgetting(texts), all_rows(&db, control)?);
    reredact::clean_files(project, &cleaner, lock, control)?;
    if db.exists() {
        // The next sync makes the row of a task anew.
        let is_outdated = |task: SharedTask| {
            traces.sessions.iter().any(|id| id == task.session_id())
                || traces.remove_from(&task.contract).is_some()
                || serde_json::json!(cleaner.contract(&task.contract)) != serde_json::json!(task.contract)
        };
        let goes = |row: &Memory| {
            traces.has_row(row)
                || SharedTask::of(row).is_some_and(|task| has_text(row.metadata.get()) || is_outdated(task))
        };
        let (gone, kept): (Vec<_>, Vec<_>) = rows.into_iter().partition(goes);
        let ids = serde_json::json!(Vec::from_iter(gone.iter().map(|row| &row.id))).to_string();
        store::remove(&db, "id IN (SELECT value FROM json_each(?1))", &[&ids], control)?;
        reredact::clean_history(project, if texts.is_empty() { Vec::new() } else { kept }, &cleaner, control)?;
    }
    Tasks::read(project, control)?.write(project, lock)
}

fn all_rows(db: &std::path::Path, control: &Control) -> Result<Vec<Memory>> {
    Store::open_if_present(db, control)?.map_or(Ok(Vec::new()), |store| store.list(&Selection::default()))
}

fn all_revisions(project: &Project, control: &Control) -> Result<Vec<Revision>> {
    let mut all = Vec::new();
    for thread in revision::threads(project)? {
        for number in revision::numbers(project, &thread)? {
            all.extend(revision::read(project, &thread, number, control)?.ok());
        }
    }
    Ok(all)
}

/// What some sessions may have left in the contracts of others.
struct Traces {
    sessions: Vec<String>,
    /// The names by which they are cited, in this release or an earlier one.
    citations: Vec<String>,
    /// The files that they changed, which a contract lists without a source.
    files: BTreeSet<String>,
    /// What was stated in them, which has none either.
    claims: BTreeSet<String>,
}

impl Traces {
    fn of(sessions: &[String], revisions: &[Revision]) -> Self {
        let own = revisions.iter().filter(|revision| sessions.iter().any(|id| id == revision.session_id()));
        let names = |id: &String| [short_session(id), format!(":{}", String::from_iter(id.chars().take(8)))];
        let numbers = own.clone().map(|revision| format!("r{}", revision.number));
        let stated = |Claims { goal, next, notes }| goal.into_iter().chain(next).chain(notes);
        Self {
            sessions: sessions.to_vec(),
            citations: numbers.chain(sessions.iter().flat_map(names)).collect(),
            claims: own.clone().flat_map(|revision| stated(revision.contract.claims.clone())).collect(),
            files: own.flat_map(|revision| revision.contract.changed_files()).collect(),
        }
    }

    fn has_row(&self, row: &Memory) -> bool {
        let origin = serde_json::from_str::<history::Origin>(row.metadata.get());
        origin.is_ok_and(|origin| self.sessions.contains(&origin.session_id) || self.has_source(&origin.source))
    }

    fn has_source(&self, source: &str) -> bool {
        let Some((session, _)) = source.split_once('/') else { return false };
        self.citations.iter().any(|name| name == session || name.starts_with(':') && session.ends_with(name))
    }

    /// A contract without them, and the texts that it had from them. `None` if it has nothing from them.
    fn remove_from(&self, contract: &Contract) -> Option<(Contract, ForgottenTexts)> {
        let (mut contract, mut texts, mut has_any) = (contract.clone(), ForgottenTexts::default(), false);
        (contract.requests, contract.task) = (contract.prompts(), contract.task_id());
        for statement in contract.statements_mut().filter(|statement| self.has_source(&statement.source)) {
            statement.text.split(" … ").for_each(|part| _ = part.len() > 12 && texts.add(part));
            (statement.text, has_any) = (ERASED.to_owned(), true);
        }
        for check in contract.checks.extract_if(.., |check| self.has_source(&check.source)) {
            has_any = true;
            contract.next_action.take_if(|action| action.contains(&check.command));
        }
        let Contract { rules, done, remaining, decisions, risks, conversation, .. } = &mut contract;
        for list in [rules, done, remaining, decisions, risks, conversation] {
            list.retain(|said| said.text != ERASED);
        }
        contract.earlier_objectives.retain(|earlier| earlier.statement.text != ERASED);
        let is_theirs = |text: &String| self.claims.iter().any(|claim| text.ends_with(claim));
        let Claims { goal, next, notes } = &mut contract.claims;
        for text in notes
            .extract_if(.., |note| is_theirs(note))
            .chain(goal.take_if(|goal| is_theirs(goal)))
            .chain(next.take_if(|next| is_theirs(next)))
        {
            has_any = true;
            texts.add(&text);
        }
        if contract.requests.iter().any(|prompt| prompt.text == ERASED) {
            contract.erase_request(ERASED);
            contract.files_edited.retain(|file| !self.files.contains(file));
            contract.other_files.retain(|file| !self.files.contains(file));
            contract.git.fingerprints.retain(|file, _| !self.files.contains(file));
        }
        has_any.then(|| (Cleaner::forgetting(&texts).contract(&contract), texts))
    }
}

fn erase_from_revisions(
    revisions: &[Revision],
    sessions: &[String],
    traces: &Traces,
    lock: &Staging,
    control: &Control,
) -> Result<()> {
    // The session's own go last, since they tell how the others cite it.
    let (own, others): (Vec<_>, Vec<_>) =
        revisions.iter().partition(|it| sessions.iter().any(|id| id == it.session_id()));
    for revision in others {
        let Some((contract, texts)) = traces.remove_from(&revision.contract) else { continue };
        let staging = Staging::acquire(&revision.path, control)?;
        if Cleaner::forgetting(&texts).package(&revision.path, &staging.output(), Some(&contract))? {
            staging.replace(Access::OWNER_ONLY)?;
        }
    }
    // A damaged revision cannot be read, but its manifest may still name the session.
    let mut gone = Vec::from_iter(own.iter().map(|revision| revision.path.clone()));
    let threads = revisions.iter().filter_map(|revision| revision.path.parent()).collect::<BTreeSet<_>>();
    for path in threads.into_iter().flat_map(|thread| entries(thread).unwrap_or_default()) {
        let manifest = std::fs::read_to_string(path.join(crate::format::MANIFEST)).unwrap_or_default();
        let is_named = sessions.iter().any(|id| manifest.contains(&format!("\"session:{id}\"")));
        gone.extend((is_named && !gone.contains(&path)).then_some(path));
    }
    gone.iter().try_for_each(|path| folder::discard(lock, path))
}

/// Removes the sessions' own state, and takes their words out of what other sessions were given.
fn erase_from_notes(project: &Project, sessions: &[String], traces: &Traces, lock: &Staging) -> Result<()> {
    let own =
        sessions.iter().map(|id| project.captured(&tracked::name("sessions", id))).collect::<Result<Vec<PathBuf>>>()?;
    own.iter().filter(|path| path.exists()).try_for_each(|path| folder::discard(lock, path))?;
    for path in [entries(&project.captured("sessions")?)?, entries(&project.captured("launches")?)?].concat() {
        reredact::rewrite(&path, lock, |text| {
            // A launch's brief may quote them, and is only needed while its agent starts.
            let Ok(mut state) = serde_json::from_str::<Value>(text) else { return String::new() };
            for key in ["inherited", "overtaken"] {
                let contract = serde_json::from_value(state[key].clone()).ok();
                if let Some((contract, _)) = contract.and_then(|contract| traces.remove_from(&contract)) {
                    state[key] = serde_json::json!(contract);
                }
            }
            state.to_string()
        })?;
    }
    Ok(())
}
