//! `save`: a session, and what is stated of its task, become the task's next revision.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::capture::history::{Additions, TURN};
use super::capture::pick::Here;
use super::capture::tasks::{Placement, Tasks};
use super::capture::{Assignment, CaptureWriter, Moment, Revision, Thread, choose, reredact};
use crate::agents::Session;
use crate::handoffs::{Claims, Contract, Dated, Evidence, Statement, TaskStatus, show};
use crate::sealing::Trust;
use crate::workspace::{Project, git};
use crate::{Control, Error, Findings, Reason, Result, clock, redact};

/// Options of [`Project::save`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct SaveOptions {
    /// A task that the project has, by its id, its name, its branch or words of its goal.
    #[cfg_attr(feature = "cli", arg(long, value_name = "TASK", conflicts_with = "name"))]
    pub task: Option<String>,
    /// A task's name. A new one is given to the session's task.
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub name: Option<String>,
    /// The session's id, or its start.
    #[cfg_attr(feature = "cli", arg(long, value_name = "ID"))]
    pub session: Option<String>,
    /// A transcript, or a folder of them, instead of the agents' own folders.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATH"))]
    pub source: Option<PathBuf>,
    /// What to tell the next session of the task.
    #[cfg_attr(feature = "cli", command(flatten))]
    pub claims: Claims,
    /// The ids of sessions that the caller is known to run in.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub current: Vec<String>,
}

impl SaveOptions {
    /// The task that the caller has named, in either way.
    pub(super) fn named_task(&self) -> Option<&str> {
        self.task.as_deref().or(self.name.as_deref())
    }

    /// Whether the caller has named a session, or runs in this one.
    pub(super) fn means(&self, session_id: &str) -> bool {
        self.session.is_some() || self.source.is_some() || self.current.iter().any(|id| id == session_id)
    }
}

/// A task's revision after a save.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SaveReport {
    /// False if there was nothing new, and so nothing was written.
    pub saved: bool,
    /// The task's id. A session in which nothing was asked has none.
    pub task: Option<String>,
    /// The thread that holds the revision.
    pub thread: String,
    /// The number of the revision that holds the session.
    pub revision: u64,
    /// The agent whose session it is.
    pub agent: String,
    /// That session.
    pub session_id: String,
    /// Its latest objective.
    pub goal: String,
    /// Its status.
    pub status: TaskStatus,
    /// The revision, which is a handoff package.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// Damaged revisions that were met, and lines of the transcript that could not be read.
    pub warnings: Findings,
}

impl SaveReport {
    pub(super) fn new(saved: bool, revision: Revision, warnings: Findings) -> Self {
        let (task, agent, session_id) =
            (revision.task_id(), revision.agent().to_owned(), revision.session_id().to_owned());
        let Revision { thread, number, path, contract: Contract { goal, status, .. }, .. } = revision;
        Self {
            saved,
            task,
            thread: thread.to_string(),
            revision: number,
            agent,
            session_id,
            goal,
            status,
            path,
            warnings,
        }
    }
}

pub(super) fn save(project: &Project, options: &SaveOptions, control: &Control) -> Result<SaveReport> {
    let name = options.name.as_deref();
    Thread::named(name)?;
    if let Some(package) = options.source.as_ref().filter(|source| show::is_package(source)) {
        let adopted = project.adopt(package, name, &Trust::default(), control)?;
        return state(
            &CaptureWriter::open(project, control)?,
            adopted.task.clone().as_deref(),
            &options.claims,
            Some(adopted),
        );
    }
    reredact::try_run(project, control);
    let writer = CaptureWriter::open(project, control)?;
    let saved = save_session(&writer, options, !options.claims.is_empty())?;
    if !options.claims.is_empty() {
        let own = saved.as_ref().filter(|saved| options.means(&saved.session_id)).and_then(|saved| saved.task.clone());
        if options.task.is_some() {
            Tasks::read(project, control)?.named(project, options.named_task(), control)?;
        }
        return state(&writer, options.named_task().or(own.as_deref()), &options.claims, saved);
    }
    let message = "no agent has a session in this project in which something was said";
    saved.ok_or_else(|| Error::refuse(Reason::NothingSaved, &project.root, message))
}

/// Saves the session that the options mean. With `is_for_task`, the command is about the task that they name,
/// and a session that merely is the latest stays in its own.
pub(super) fn save_session(
    writer: &CaptureWriter<'_>,
    options: &SaveOptions,
    is_for_task: bool,
) -> Result<Option<SaveReport>> {
    let (tasks, name) = (Tasks::read(writer.project, writer.control)?, options.name.as_deref());
    let is_known = name.is_some()
        && tasks
            .named(writer.project, name, writer.control)
            .map_or_else(|error| error.reason() == Reason::AmbiguousTask, |_| true);
    let is_chosen = options.session.is_some() || options.source.is_some();
    let assignment = match options.task.as_deref().filter(|_| is_chosen || !is_for_task) {
        Some(task) => Some(Assignment::Task(tasks.named(writer.project, Some(task), writer.control)?.id.clone())),
        None => Assignment::named(name.filter(|_| is_chosen || !(is_for_task && is_known)), &tasks)?,
    };
    let Some(transcript) = choose::session(writer, options, assignment.as_ref().and_then(Assignment::thread))? else {
        return Ok(None);
    };
    if is_chosen && writer.forgotten.has_session(&transcript.session.id) {
        return Err(Error::refuse(
            Reason::SessionForgotten,
            &transcript.path,
            "this session was forgotten, so nothing was read",
        ));
    }
    writer.capture(&transcript, assignment.as_ref(), Moment::Later)
}

/// Adds claims to a task. A goal that fits no task begins one.
pub(super) fn state(
    writer: &CaptureWriter<'_>,
    name: Option<&str>,
    claims: &Claims,
    saved: Option<SaveReport>,
) -> Result<SaveReport> {
    let (project, control) = (writer.project, writer.control);
    let mut warnings = match saved {
        Some(saved) if claims.is_empty() => return Ok(saved),
        saved => saved.map(|saved| saved.warnings).unwrap_or_default(),
    };
    let masked = |text: &String| writer.forgotten.texts.mask(text).into_owned();
    let claims = Claims {
        goal: claims.goal.as_ref().map(masked),
        next: claims.next.as_ref().map(masked),
        notes: claims.notes.iter().map(masked).collect(),
    };
    let mut tasks = Tasks::read(project, control)?;
    let goal = claims.goal.as_deref().map(str::trim).filter(|goal| !goal.is_empty());
    // A goal must not replace that of another branch's task.
    let here = Here::of(project, control);
    let begins_task = goal.is_some() && name.is_none() && !tasks.open().any(|task| here.has(task));
    let head = match tasks.named(project, name, control) {
        _ if begins_task => None,
        Ok(task) => Some(task.require_head(project, &mut warnings, control)?),
        Err(error) if goal.is_none() || error.reason() != Reason::NothingSaved => return Err(error),
        Err(_) => None,
    };
    let (mut contract, manifest, thread, placement) = match &head {
        Some(head) => (head.contract.clone(), head.manifest.clone(), head.thread.clone(), head.placement()),
        None => {
            let goal =
                Statement::new(redact::within(goal.unwrap_or_default(), 2000), Evidence::AgentClaim, &"hotmem/save");
            let mut contract = Contract::unstarted(goal, &clock::manifest_time());
            contract.git = git::record(&Session::default(), Some(&project.root), &[], &project.local("")?, control);
            let manifest = json!({"source": {"adapter": "hotmem", "session_id": contract.task}});
            (contract, manifest, Thread::named(name)?.unwrap_or_default(), here.into())
        }
    };
    contract.state(&Claims { goal: claims.goal.clone().filter(|_| head.is_some()), ..claims.clone() });
    if let Some(head) = head.filter(|head| head.contract == contract) {
        return Ok(SaveReport::new(false, head, warnings));
    }
    let name = |key: &str| manifest["source"][key].as_str().unwrap_or_default();
    let mut additions = Additions::new(&thread, name("adapter"), name("session_id"));
    for note in &claims.notes {
        let note = Statement::new(redact::redact(note), Evidence::AgentClaim, &"hotmem/save");
        additions.add(TURN, &Dated::new(&note, "", 1000), None);
    }
    additions.add_status(&contract, "");
    writer.remember(additions, false)?;
    Ok(SaveReport::new(true, writer.commit_contract(contract, &manifest, &thread, placement, &mut tasks)?, warnings))
}

impl From<Here> for Placement {
    fn from(here: Here) -> Self {
        Self { branch: here.branch, checkout: Some(here.checkout), withdraws: Vec::new() }
    }
}
