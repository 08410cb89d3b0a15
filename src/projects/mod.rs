//! Project memory, which follows the work from one coding agent to the next.
//!
//! [`Project::init`] records the user's consent, and [`Project::find`] opens the project around a
//! folder. Its methods save sessions, answer questions and launch the next agent.
//!
//! ```no_run
//! use hotmem::projects::{Project, User};
//!
//! # fn main() -> hotmem::Result<()> {
//! let control = hotmem::Control::default();
//! let project = Project::find(".", User::from_env())?;
//! project.save(&Default::default(), &control)?;
//! println!("{}", project.brief(None, &control)?.brief);
//! # Ok(())
//! # }
//! ```

mod adopt;
pub(crate) mod ask;
mod ask_filter;
mod backfill;
mod briefing;
pub(crate) mod capture;
pub(crate) mod consent;
mod decisions;
mod doctor;
mod doctor_hooks;
mod done;
mod embed;
mod export;
mod forget;
mod home;
mod hook;
mod log;
mod save;
pub(crate) mod setup;
mod share;
mod shell;
mod show;
mod switch;

use std::path::{Path, PathBuf};

pub use self::ask::{AskReport, Passage, ask, ask_all_projects};
pub use self::ask_filter::AskFilter;
pub use self::backfill::SaveAllReport;
pub use self::briefing::Current;
pub(crate) use self::capture::history::Session;
pub use self::capture::history::{HistoryEntry, Origin};
pub use self::capture::tasks::TaskSummary;
pub use self::consent::{Consent, InitReport, WithdrawReport};
pub use self::doctor::{Diagnosis, DoctorReport, Health, doctor};
pub use self::forget::{ForgetCaptures, ForgetCapturesReport};
pub use self::hook::{hook, hook_of};
pub use self::log::{LogReport, OpenTask, RevisionSummary};
pub use self::save::{SaveOptions, SaveReport};
pub use self::setup::{HookChange, SetupPlan};
pub use self::share::ProjectSyncReport;
pub use self::switch::{Switch, SwitchOptions, SwitchReport};
use crate::agents::Agent;
use crate::handoffs::ShowReport;
use crate::memories::{EmbedOptions, EmbedReport};
use crate::sealing::{Seal, Trust};
use crate::sharing::SyncOptions;
pub use crate::workspace::{Project, User};
use crate::{At, Control, Result, platform};

impl Project {
    /// The project that `folder` lies in. All worktrees of a repository share its consent and its history.
    /// What an earlier release has captured is moved and redacted again, once.
    pub fn find(folder: impl AsRef<Path>, user: User) -> Result<Self> {
        let project = home::settled(Self::locate(folder.as_ref(), user)?, &Control::default());
        capture::reredact::try_run(&project, &Control::default());
        Ok(project)
    }

    /// Records the user's consent for the project around `folder`: its repository, else the folder
    /// itself. Running it again keeps all that was stored.
    pub fn init(folder: impl AsRef<Path>, statement: &str, user: User, control: &Control) -> Result<InitReport> {
        consent::init(Self::around(folder.as_ref(), user)?, folder.as_ref(), statement, control)
    }

    /// The same for exactly this folder, which may be one of several projects in a repository.
    pub fn init_scope(folder: impl AsRef<Path>, statement: &str, user: User, control: &Control) -> Result<InitReport> {
        let root = platform::real_path(&folder).at(folder.as_ref())?;
        std::fs::read_dir(&root).at(folder.as_ref())?;
        consent::init(Self::at(root, user), folder.as_ref(), statement, control)
    }

    /// This user's consent for this project, if there is one.
    pub fn consent(&self) -> Result<Option<Consent>> {
        consent::read(self)
    }

    /// The folders that a new project around `folder` could cover, if that is in doubt: a
    /// repository that is no project itself, and then the several that it holds.
    pub fn scopes(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        consent::scopes(folder)
    }

    /// Ends all capturing. With `delete`, also removes everything that was captured. The project's
    /// store holds only what the user put there, and stays.
    pub fn withdraw(&self, delete: bool, control: &Control) -> Result<WithdrawReport> {
        consent::withdraw(self, delete, control)
    }

    /// Saves a session, and any claims, as the next revision of its task.
    ///
    /// The session is the one that the options name, else the one that the caller runs in, else the
    /// one that `switch` started, else the project's latest. If two may be meant, the error is
    /// [`AmbiguousSession`](crate::Reason::AmbiguousSession), with a further finding for each whose `id` is the session's.
    pub fn save(&self, options: &SaveOptions, control: &Control) -> Result<SaveReport> {
        save::save(self, options, control)
    }

    /// Adds every past session of the project to its history, under its own dates. No task is opened or changed.
    pub fn save_all(&self, control: &Control) -> Result<SaveAllReport> {
        backfill::save_all(self, control)
    }

    /// Verifies a handoff, and makes it a task of this branch. `name` names the task.
    pub fn adopt(
        &self,
        package: impl AsRef<Path>,
        name: Option<&str>,
        trust: &Trust,
        control: &Control,
    ) -> Result<SaveReport> {
        adopt::adopt(self, package.as_ref(), name, trust, control)
    }

    /// Writes a task as a handoff for another project to adopt. The report's `path` is that of the handoff.
    pub fn export(
        &self,
        name: Option<&str>,
        out: impl AsRef<Path>,
        seal: &Seal,
        control: &Control,
    ) -> Result<SaveReport> {
        export::export(self, name, out.as_ref(), seal, control)
    }

    /// Closes a task on the user's word, whatever the agent's session shows.
    ///
    /// Here and below, `name` is a task's id, its name, its branch or words of its goal. Without one it is the task that
    /// the note describes, else that of this branch. If several may be meant, the error is
    /// [`AmbiguousTask`](crate::Reason::AmbiguousTask), with a further finding for each whose `id` is the task's.
    pub fn done(&self, name: Option<&str>, note: Option<&str>, control: &Control) -> Result<SaveReport> {
        done::done(self, name, note, control)
    }

    /// The open tasks, and the state of one. Nothing is captured.
    pub fn log(&self, name: Option<&str>, control: &Control) -> Result<LogReport> {
        log::log(self, name, control)
    }

    /// The latest sessions that the history has, newest first.
    pub(crate) fn saved_sessions(&self, limit: u32, control: &Control) -> Result<Vec<Session>> {
        capture::reredact::try_run(self, control);
        capture::history::open(self, control)?.map_or(Ok(Vec::new()), |store| capture::history::sessions(&store, limit))
    }

    /// A task's state. Nothing is captured.
    pub fn brief(&self, name: Option<&str>, control: &Control) -> Result<Current> {
        log::brief(self, name, control)
    }

    /// The entry that a brief or an answer cites, such as `SESSION/L42`, with up to `context` entries on each side.
    /// A bare `L42` is of the task's last session, and an empty source is the task's request.
    pub fn show(&self, source: &str, name: Option<&str>, context: usize, control: &Control) -> Result<ShowReport> {
        show::show(self, source, name, context, control)
    }

    /// Erases sessions and texts from all that was captured. No later save brings them back.
    pub fn forget(&self, options: &ForgetCaptures, control: &Control) -> Result<ForgetCapturesReport> {
        forget::forget(self, options, control)
    }

    /// [`sync`](crate::sharing::sync) for this worktree's store. `tasks` starts or stops the sharing of the project's
    /// tasks and history too, and `None` leaves that as it is.
    pub fn sync(&self, options: &SyncOptions, tasks: Option<bool>, control: &Control) -> Result<ProjectSyncReport> {
        share::sync(self, options, tasks, control)
    }

    /// Saves the current session, and prepares a new session of `agent` that goes on with it.
    pub fn switch(&self, agent: Agent, options: &SwitchOptions, control: &Control) -> Result<Switch<'_>> {
        switch::switch(self, agent, options, control)
    }

    /// The passages that best answer a question, from the task `name` or from all, and after
    /// them the decisions that govern the files being edited.
    pub fn ask(&self, question: &str, name: Option<&str>, limit: usize, control: &Control) -> Result<Vec<Passage>> {
        let filter = AskFilter { name: name.map(str::to_owned), ..AskFilter::default() };
        Ok(self.ask_with(question, &filter, limit, control)?.passages)
    }

    /// The same among the passages that a filter lets through. With an empty question, the latest of those.
    pub fn ask_with(&self, question: &str, filter: &AskFilter, limit: usize, control: &Control) -> Result<AskReport> {
        ask::ask_project(self, question, filter, limit, control)
    }

    /// [`embed`](crate::memories::embed) for the project's store and its history. [`Project::ask`] then goes by
    /// meaning too, and embeds what has been captured since.
    pub fn embed(&self, options: &EmbedOptions, control: &Control) -> Result<EmbedReport> {
        embed::embed(self, options, control)
    }
}
