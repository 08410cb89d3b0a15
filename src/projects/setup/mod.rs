//! `setup`: our hooks and our MCP server in the settings of the agents that this user has.

mod document;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(super) mod hooks;
mod mcp;
pub(super) mod plugin;
mod settings;

use std::path::{Path, PathBuf};

use serde::Serialize;

use self::hooks::Settings;
use self::plugin::Plugin;
use self::settings::{Edit, SettingsFile};
use crate::agents::profile::{COMMON_EVENTS, HookFormat};
use crate::agents::{Agent, AgentHomes, Hooks};
use crate::{Control, Error, Findings, Reason, Result, agents};

/// What `setup` does to one agent's settings.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HookChange {
    /// The agent.
    pub agent: Agent,
    /// Its settings file.
    #[serde(serialize_with = "crate::io::files::serialize_path")]
    pub path: PathBuf,
    /// False if the file is already as it should be.
    pub changed: bool,
    /// What the user has to do in the agent.
    pub next_step: Option<&'static str>,
}

/// Changes to settings that can be shown before they are made.
#[derive(Serialize)]
pub struct SetupPlan {
    /// Whether the hooks are being removed.
    pub remove: bool,
    /// The command that each hook runs. Some agents' hooks add `--agent`.
    pub command: String,
    /// The events at which it runs, by the names that most agents have for them.
    pub events: [&'static str; 4],
    /// One for each agent whose folder exists.
    pub agents: Vec<HookChange>,
    /// One for each agent in which the MCP server is registered or removed.
    pub mcp: Vec<HookChange>,
    /// Whether [`SetupPlan::apply`] has run.
    pub applied: bool,
    #[serde(skip)]
    edits: Vec<Edit>,
}

impl SetupPlan {
    /// Plans to have the agents run `program`, which is this hotmem, or to undo that. Nothing is
    /// written. If any agent's settings do not parse, there is no plan.
    pub fn new(homes: &AgentHomes, program: &Path, remove: bool) -> Result<Self> {
        let (files, command) = (hooks::settings_files(homes), hooks::command(program, None));
        if files.is_empty() && !remove {
            let all = agents::titles(|profile| profile.hooks.is_some(), "and");
            let message = format!("none of the folders of {all} exists; start an agent once, so that it makes its own");
            return Err(crate::Finding::new(Reason::AgentMissing, message).into());
        }
        if !remove && hooks::program_of(&command).is_none() {
            return Err(Error::usage(
                "this program's file name must start with hotmem, or its hooks could not be found again",
            ));
        }
        let (events, mut faults) = (COMMON_EVENTS.map(|event| event.name), Findings::default());
        let mut plan =
            Self { remove, command, events, agents: Vec::new(), mcp: Vec::new(), applied: false, edits: Vec::new() };
        for (profile, hooks, path) in files {
            match edit_hooks(profile.agent, hooks, &path, Some(program).filter(|_| !remove)) {
                Ok(edit) => plan.add(profile.agent, hooks, path, edit),
                Err(error) => faults.append(&mut error.findings()),
            }
        }
        faults.refuse_any().map(|()| plan)
    }

    /// Also plans to register `program` as an MCP server in the agents that take one, or to undo that.
    pub fn with_mcp(mut self, homes: &AgentHomes, program: &Path) -> Result<Self> {
        let program = program.to_string_lossy();
        for (profile, _) in homes.installed() {
            let Some((server, path)) = profile.mcp.as_ref().and_then(|mcp| Some((mcp, (mcp.file)(homes)?))) else {
                continue;
            };
            let file = SettingsFile::read_after(&path, &self.edits)?;
            let edit = mcp::edit(file, server.format, Some(&*program).filter(|_| !self.remove))?;
            if edit.is_some() || !self.remove {
                self.mcp.push(HookChange { agent: profile.agent, path, changed: edit.is_some(), next_step: None });
            }
            self.edits.extend(edit);
        }
        Ok(self)
    }

    fn add(&mut self, agent: Agent, hooks: &Hooks, path: PathBuf, edit: Option<Edit>) {
        let changed = edit.is_some();
        let next_step = if self.remove { hooks.after_removal.filter(|_| changed) } else { hooks.after_install };
        self.agents.push(HookChange { agent, path, changed, next_step });
        self.edits.extend(edit);
    }

    /// Writes the files that change.
    pub fn apply(&mut self, control: &Control) -> Result<()> {
        std::mem::take(&mut self.edits).iter().try_for_each(|edit| edit.write(control))?;
        self.applied = true;
        Ok(())
    }
}

/// Makes an agent's hooks run `program`, or with `None` removes them.
fn edit_hooks(agent: Agent, hooks: &Hooks, path: &Path, program: Option<&Path>) -> Result<Option<Edit>> {
    match hooks.format {
        HookFormat::Commands { dialect, events } => {
            let mut settings = Settings::read(path, dialect, events)?;
            match program {
                Some(program) => settings.install(&hooks::command(program, Some(agent))),
                None => settings.uninstall(),
            }
            Ok(settings.into_edit())
        }
        HookFormat::Plugin(code) => Plugin::read(path, agent, code)?.edit(program),
    }
}
