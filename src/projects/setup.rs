//! `setup`: our hooks and our MCP server in the settings of the agents that this user has.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::hooks::{self, EVENTS, Settings};
use super::registration;
use super::settings::Edit;
use crate::agents::Agent;
use crate::agents::discovery::AgentHomes;
use crate::{Control, Error, Findings, Reason, Result};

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
    /// The command that each hook runs.
    pub command: String,
    /// The events at which it runs.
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
        let (files, command) = (hooks::settings_files(homes), hooks::command(program));
        if files.is_empty() && !remove {
            let message = "none of the folders of Claude Code, Codex and Grok exists; start an agent once, so that it makes its own";
            return Err(crate::Finding::new(Reason::AgentMissing, message).into());
        }
        if !remove && hooks::program_of(&command).is_none() {
            return Err(Error::usage(
                "this program's file name must start with hotmem, or its hooks could not be found again",
            ));
        }
        let (events, mut faults) = (EVENTS.map(|(event, _)| event), Findings::default());
        let mut plan =
            Self { remove, command, events, agents: Vec::new(), mcp: Vec::new(), applied: false, edits: Vec::new() };
        for (agent, path) in files {
            match Settings::read(&path) {
                Ok(settings) => plan.add(agent, path, settings),
                Err(error) => faults.append(&mut error.findings()),
            }
        }
        faults.refuse_any().map(|()| plan)
    }

    /// Also plans to register `program` as an MCP server in Claude Code and Codex, or to undo that.
    pub fn with_mcp(mut self, homes: &AgentHomes, program: &Path) -> Result<Self> {
        let program = program.to_string_lossy();
        for (agent, path) in registration::files(homes) {
            let edit = registration::edit(agent, &path, Some(&*program).filter(|_| !self.remove))?;
            if edit.is_some() || !self.remove {
                self.mcp.push(HookChange { agent, path, changed: edit.is_some(), next_step: None });
            }
            self.edits.extend(edit);
        }
        Ok(self)
    }

    fn add(&mut self, agent: Agent, path: PathBuf, mut settings: Settings) {
        if self.remove {
            settings.uninstall()
        } else {
            settings.install(&self.command)
        }
        let edit = settings.into_edit();
        let changed = edit.is_some();
        let next_step = match (agent, self.remove) {
            (Agent::Codex, false) => Some(
                "Start codex, and trust the hooks when it says that they need review. Until then it skips them, and codex exec does not say so.",
            ),
            (Agent::Codex, true) if changed => {
                Some("Codex may ask you to review your other hooks again, because their places have changed.")
            }
            (Agent::ClaudeCode, false) => Some("Claude Code runs hooks once you have trusted the project's folder."),
            (Agent::Grok, false) => {
                Some("Grok's hooks save, but cannot give it the brief: start it with hotmem switch grok.")
            }
            _ => None,
        };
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
