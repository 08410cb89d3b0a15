//! What a session is told: its task's brief as things are now, or the open tasks if none stands out.

use serde::Serialize;

use super::capture::tasks::{TaskSummary, Tasks};
use super::capture::{Revision, Tracked, reredact};
use super::decisions;
use crate::Control;
use crate::agents::{BRIEF_END, BRIEF_START};
use crate::handoffs::Contract;
use crate::handoffs::brief::quote::{one_line, quoted};
use crate::handoffs::brief::{BRIEF_BYTES, Context, UNTRUSTED};
use crate::workspace::{Project, git};

const MOST_LISTED: usize = 8;

/// A task's state.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Current {
    /// The revision's number.
    pub revision: u64,
    /// Its contract, with the repository's drift and the readiness that follows.
    pub contract: Contract,
    /// What the next agent is given.
    pub brief: String,
}

/// A sentence on the task's last session, if that may still be at work and is none of `own`.
pub(super) fn activity(project: &Project, task: &TaskSummary, own: &[String]) -> Option<String> {
    let session = Tracked::read(project, &task.session_id).ok()??;
    let is_at_it = task.open && !own.contains(&session.id) && session.task.as_ref() == Some(&task.id);
    let minutes = session.idle_time().filter(|_| is_at_it)?.as_secs() / 60;
    let (agent, id) = (one_line(&task.agent, 20), quoted(&task.session_id, 80));
    Some(format!(
        "Another session may still be working on this task: {agent} session {id} has not ended, and last wrote {minutes} minute(s) ago."
    ))
}

/// A revision as a session in `project` is given it. `own` are the ids of sessions that are no rivals to that one.
pub(super) fn current(
    project: &Project,
    revision: Revision,
    tasks: &Tasks,
    own: &[String],
    control: &Control,
) -> Current {
    let task = revision.task_id();
    let Revision { number, mut contract, mut brief, manifest, .. } = revision;
    if let Some(cleaner) = reredact::cleaner_for_reading(project, control) {
        (contract, brief) = (cleaner.contract(&contract), cleaner.lines(&brief));
    }
    // The project may have moved, and is still the repository that was recorded.
    contract.git.project = Some(project.root.display().to_string());
    let mut context = Context::of(&manifest).of_revision();
    if let Some(sentence) = task.as_ref().and_then(|id| activity(project, tasks.get(id)?, own)) {
        context.warnings = format!("\n## Another session\n{sentence} Ask the user before you change its files.\n");
    }
    match git::drift(&contract.git, &project.root, control) {
        Ok(drift) => context.note_drift(&mut contract, drift),
        Err(_) => context.note_unknown_drift(&mut contract),
    }
    context.appendix = decisions::section(project, Some(&contract.changed_files()), control);
    let others = tasks.open().filter(|other| Some(&other.id) != task.as_ref()).count();
    if others > 0 {
        context.appendix += &format!("\n{others} other task(s) are open. `hotmem log` lists them.\n");
    }
    Current { revision: number, brief: context.brief(&contract, brief), contract }
}

/// What a session that has no task is told: the open ones, and the recorded decisions. `None` if there is neither.
pub(super) fn overview(project: &Project, open: &[&TaskSummary], control: &Control) -> Option<String> {
    let mut tasks = String::new();
    for task in open.iter().take(MOST_LISTED) {
        let activity = activity(project, task, &[]).map(|sentence| format!(" {sentence}")).unwrap_or_default();
        tasks += &format!("- {}: {}{activity}\n", one_line(&task.id, 16), task.describe());
    }
    if open.len() > MOST_LISTED {
        tasks += &format!("- and {} more: `hotmem log`\n", open.len() - MOST_LISTED);
    }
    if !tasks.is_empty() {
        tasks = format!(
            "\n## Open tasks\nNone of these is known to be yours. If the user asks for something else, do that. If the user says to \
             go on and does not say with which, ask. Before you work on one, get its brief: run `hotmem log --brief --task ID`, \
             or call the tool resume_brief with that `task`.\n{tasks}"
        );
    }
    let name = one_line(&project.root.file_name().unwrap_or_default().to_string_lossy(), 100);
    let (start, end) = (format!("{BRIEF_START}{name}\n\n{UNTRUSTED}\n"), format!("\n{BRIEF_END}\n"));
    let body = tasks + &decisions::section(project, None, control);
    let room = body.floor_char_boundary(BRIEF_BYTES - start.len() - end.len());
    Some([&start, &body[..=body[..room].rfind('\n')?], &end].concat())
}
