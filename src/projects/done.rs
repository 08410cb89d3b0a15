//! `done`: the user's word closes a task.

use super::capture::history::{Additions, TURN};
use super::capture::pick::{self, Here};
use super::capture::tasks::{TaskSummary, Tasks};
use super::capture::{CaptureWriter, Tracked};
use super::save::{self, SaveOptions, SaveReport};
use crate::handoffs::{Dated, Evidence, Statement, current_sessions};
use crate::workspace::Project;
use crate::{Control, Findings, Reason, Result, redact};

pub(super) fn done(project: &Project, name: Option<&str>, note: Option<&str>, control: &Control) -> Result<SaveReport> {
    let (writer, mut warnings) = (CaptureWriter::open(project, control)?, Findings::default());
    writer.catch_up()?;
    // Without hooks the work that the user means has not been saved yet.
    let options = SaveOptions { current: current_sessions(), ..SaveOptions::default() };
    match save::save_session(&writer, &options, true) {
        Err(error) if error.reason() != Reason::AmbiguousSession => return Err(error),
        _ => {}
    }
    let (mut tasks, note) = (Tasks::read(project, control)?, note.map(str::trim).unwrap_or_default());
    let task = match name {
        Some(_) => tasks.named(project, name, control)?,
        None => meant(project, &tasks, note, &options.current, control)?,
    };
    let head = task.require_head(project, &mut warnings, control)?;
    if head.contract.is_confirmed() {
        return Ok(SaveReport::new(false, head, warnings));
    }
    let text = format!("The user confirmed that the task is done. {}", writer.forgotten.texts.mask(note));
    let confirmation = Statement::new(redact::within(text.trim_end(), 600), Evidence::UserConfirmation, &"hotmem/done");
    let mut contract = head.contract.clone();
    contract.confirm(&confirmation);

    let mut additions = Additions::new(&head.thread, head.agent(), head.session_id());
    additions.add(TURN, &Dated::short(&confirmation, ""), None);
    additions.add_status(&contract, "");
    writer.remember(additions, false)?;
    let revision = writer.commit_contract(contract, &head.manifest, &head.thread, head.placement(), &mut tasks)?;
    Ok(SaveReport::new(true, revision, warnings))
}

/// The task that the note describes, else the caller's own, else the one of this branch.
fn meant<'t>(
    project: &Project,
    tasks: &'t Tasks,
    note: &str,
    current: &[String],
    control: &Control,
) -> Result<&'t TaskSummary> {
    let own = current.iter().find_map(|id| tasks.get(&Tracked::read(project, id).ok()??.task?));
    let standing = own.map_or_else(|| tasks.require(project, None, control), Ok);
    let is_standing = |task: &TaskSummary| standing.as_ref().is_ok_and(|standing| standing.id == task.id);
    let is_closable = |task: &&TaskSummary| task.open || !task.files.is_empty();
    let mut rivals = match pick::described(tasks.all().filter(is_closable), note) {
        (found, true) if found.len() == 1 => return Ok(found[0]),
        (found, _) if found.iter().any(|task| is_standing(task)) && (found.len() == 1 || own.is_some()) => {
            return standing;
        }
        (found, _) => found,
    };
    rivals.retain(|task| !task.confirmed);
    // The user may as well mean the work that an agent has just finished as an older task that is still open.
    let here = Here::of(project, control);
    let latest = tasks.all().filter(is_closable).find(|task| here.has(task));
    rivals
        .extend(latest.filter(|task| own.is_none() && !task.open && !task.confirmed && tasks.open().next().is_some()));
    let standing = standing?;
    let mut candidates = vec![standing];
    for task in rivals {
        if candidates.iter().all(|known| known.id != task.id) {
            candidates.push(task);
        }
    }
    if candidates.len() == 1 { Ok(standing) } else { Err(pick::ambiguous(&candidates)) }
}
