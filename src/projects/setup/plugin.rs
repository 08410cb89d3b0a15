//! Our plugin, for an agent that has no command hooks. It makes the same calls, and the whole file is ours.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::hooks;
use super::settings::{Edit, SettingsFile};
use crate::Result;
use crate::agents::Agent;
use crate::format::json;

const FIRST_LINE: &str = "// Written by hotmem setup, which also replaces and removes this file.";
const PROGRAM: &str = "const program = ";

pub(crate) struct Plugin {
    file: SettingsFile,
    agent: Agent,
    code: &'static str,
}

impl Plugin {
    /// `code` is the part that is the agent's own.
    pub(crate) fn read(path: &Path, agent: Agent, code: &'static str) -> Result<Self> {
        Ok(Self { file: SettingsFile::read(path)?, agent, code })
    }

    /// The text of the file, if we wrote it.
    fn installed(&self) -> Option<&str> {
        self.file.text().filter(|text| text.starts_with(FIRST_LINE))
    }

    /// The program that it runs. `None` if it is not installed.
    pub(crate) fn program(&self) -> Option<PathBuf> {
        let quoted = self.installed()?.lines().find_map(|line| line.strip_prefix(PROGRAM))?;
        Some(serde_json::from_str::<String>(quoted).ok()?.into())
    }

    pub(crate) fn is_current(&self, program: &Path) -> bool {
        self.installed().is_some_and(|text| text.lines().eq(self.text(program).lines()))
    }

    fn text(&self, program: &Path) -> String {
        let (program, arguments) = (json::quote(&program.to_string_lossy()), json!(hooks::arguments(Some(self.agent))));
        format!(
            "{FIRST_LINE}\n{PROGRAM}{program}\nconst hookArguments = {arguments}\n\n{}\n{}",
            include_str!("plugin.js"),
            self.code
        )
    }

    /// Makes it run `program`, or with `None` removes it.
    pub(super) fn edit(self, program: Option<&Path>) -> Result<Option<Edit>> {
        let is_ours = self.installed().is_some();
        match program {
            Some(_) if !is_ours && self.file.text().is_some() => {
                Err(self.file.invalid("hotmem did not write this plugin; rename or remove it"))
            }
            Some(program) => {
                let text = self.text(program);
                Ok(self.file.edit(text))
            }
            None => Ok(is_ours.then(|| self.file.delete())),
        }
    }
}
