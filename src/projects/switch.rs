//! `switch`: save, check, and start another agent on the brief.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use serde::Serialize;

use super::briefing::{self, Current};
use super::capture::tasks::Tasks;
use super::capture::{CaptureWriter, Launch, Moment};
use super::save::{self, SaveOptions, SaveReport};
use super::shell;
use crate::agents::profile::Launcher;
use crate::agents::{Agent, session_variables};
use crate::handoffs::TaskStatus;
use crate::workspace::Project;
use crate::{At, Control, Error, Finding, Findings, Reason, Result};

/// Options of [`Project::switch`].
#[derive(Clone, Debug, Default)]
pub struct SwitchOptions {
    /// Which session to save first, and which task to go on with.
    pub save: SaveOptions,
    /// More arguments for the agent.
    pub arguments: Vec<String>,
    /// The user will run the command, so the agent need not be installed here.
    pub no_launch: bool,
}

/// What the next agent is given.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SwitchReport {
    /// The next agent.
    pub agent: Agent,
    /// The task's id.
    pub task: String,
    /// Its thread.
    pub thread: String,
    /// Whether the last session had something new.
    pub saved: bool,
    /// The task's state.
    #[serde(flatten)]
    pub current: Current,
    /// The id that the new session will have, unless the agent chooses its own.
    pub session_id: Option<String>,
    /// The command for a POSIX shell. `None` if the task is complete, so that nothing is to be started.
    pub command: Option<String>,
    /// The same as a program and its arguments, to run in `folder`.
    pub argv: Vec<String>,
    /// The project's folder in the task's worktree.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub folder: PathBuf,
    /// Damaged revisions that were passed over.
    pub warnings: Findings,
}

/// A switch that has been recorded. The caller runs [`Switch::command`], then [`Switch::finish`].
pub struct Switch<'a> {
    /// What was prepared.
    pub report: SwitchReport,
    project: &'a Project,
    program: Option<PathBuf>,
    /// With the lock that shows that the launch is being waited for.
    launch: Option<(Launch, File)>,
}

pub(super) fn switch<'a>(
    project: &'a Project,
    agent: Agent,
    options: &SwitchOptions,
    control: &Control,
) -> Result<Switch<'a>> {
    let launcher = agent.launcher().ok_or_else(|| Error::usage(format!("{agent} is no agent that can be started")))?;
    let name = launcher.program;
    let writer = CaptureWriter::open(project, control)?;
    writer.catch_up()?;
    let saved = save::save_session(&writer, &options.save, true)?;
    let mut tasks = Tasks::read(project, control)?;
    let is_chosen = options.save.session.is_some() || options.save.source.is_some();
    let own = saved
        .as_ref()
        .filter(|saved| options.save.means(&saved.session_id))
        .and_then(|saved| tasks.get(saved.task.as_ref()?));
    let mut task = match own.filter(|task| options.save.named_task().is_none() && (task.open || is_chosen)) {
        Some(own) => own.clone(),
        None => tasks.named(project, options.save.named_task(), control)?.clone(),
    };
    if !options.save.claims.is_empty() {
        task.revision = save::state(&writer, Some(&task.id), &options.save.claims, None)?.revision;
        tasks = Tasks::read(project, control)?;
    }

    let mut warnings = Findings::default();
    let head = task.require_head(project, &mut warnings, control)?;
    let (inherited, thread) = (head.inheritance(), head.thread.clone());
    let worktree = task.checkout.as_deref().map(Path::new).filter(|folder| folder.exists());
    let checkout = worktree.and_then(|folder| project.checkout_of(folder)).unwrap_or_else(|| project.clone());
    // The user is leaving that session.
    let left = Vec::from_iter(saved.as_ref().map(|saved| saved.session_id.clone()));
    let current = briefing::current(&checkout, head, &tasks, &left, control);
    let is_complete = current.contract.status == TaskStatus::Completed;
    let (saved, folder) = (saved.is_some_and(|saved| saved.saved), checkout.root);
    let (session_id, command, argv) = Default::default();
    let report = SwitchReport {
        agent,
        task: task.id,
        thread: thread.to_string(),
        saved,
        current,
        session_id,
        command,
        argv,
        folder,
        warnings,
    };
    let mut switch = Switch { report, project, program: shell::find_program(name), launch: None };
    if is_complete {
        return Ok(switch);
    }
    if switch.program.is_none() && !options.no_launch {
        let message = format!("{name} is not on the PATH; the session is saved");
        return Err(Finding::new(Reason::AgentMissing, message).into());
    }

    let launch = Launch { id: uuid::Uuid::new_v4().to_string(), agent, thread, at: SystemTime::now(), inherited };
    let file = launch.record(&writer, &switch.report.current.brief)?;
    let held = File::open(&file).and_then(|held| held.lock().map(|()| held)).at(&file)?;

    switch.report.set_command(launcher, &options.arguments, &launch, &file);
    switch.launch = Some((launch, held));
    Ok(switch)
}

impl SwitchReport {
    fn set_command(&mut self, launcher: &Launcher, arguments: &[String], launch: &Launch, brief: &Path) {
        self.session_id = launch.session_id_flag().map(|_| launch.id.clone());
        let binding = launch.session_id_flag().into_iter().flat_map(|flag| [flag, &launch.id]);
        let words = [launcher.program]
            .into_iter()
            .chain(arguments.iter().map(String::as_str))
            .chain(binding)
            .chain([launcher.prompt_flag]);
        self.argv = words.map(str::to_owned).collect();
        self.argv.push(launch.prompt(brief, &self.folder));
        let root = shell::quote(&self.folder.to_string_lossy());
        let quoted = Vec::from_iter(self.argv.iter().map(|word| shell::quote(word))).join(" ");
        self.command = Some(format!("cd {root} && {quoted}"));
    }
}

impl Switch<'_> {
    /// The agent's command. `None` if the task is complete, or the agent is not installed.
    pub fn command(&self) -> Option<Command> {
        let mut command = Command::new(self.program.as_ref()?);
        command.args(self.report.argv.get(1..)?).current_dir(&self.report.folder);
        // They name the session that this command runs in, which is not the new one.
        for variable in session_variables() {
            command.env_remove(variable);
        }
        Some(command)
    }

    /// Saves the session that was started, once its agent has exited. `None` if it wrote none.
    pub fn finish(self, control: &Control) -> Result<Option<SaveReport>> {
        let Some((launch, _held)) = self.launch else { return Ok(None) };
        let writer = CaptureWriter::open(self.project, control)?;
        let saved =
            launch.session(self.project)?.map(|found| writer.capture(&found, None, Moment::Live)).transpose()?;
        launch.end(&writer)?;
        Ok(saved.flatten())
    }
}
