//! Our hooks in an agent's settings file.

use std::path::{Path, PathBuf};

use super::document::Document;
use super::document::Step::{self, Index, Key};
use super::settings::{Edit, SettingsFile};
use crate::Result;
use crate::agents::hook_settings::InstalledHook;
use crate::agents::profile::{Dialect, HookEvent, Profile};
use crate::agents::{Agent, AgentHomes, Hooks};
use crate::format::json;
use crate::projects::shell;

const HOOKS: Step<'_> = Key("hooks");

/// Each agent that has hooks and whose folder exists, with its settings file.
pub(crate) fn settings_files(homes: &AgentHomes) -> Vec<(&'static Profile, &'static Hooks, PathBuf)> {
    let with_hooks = homes.installed().filter_map(|(profile, _)| Some((profile, profile.hooks.as_ref()?)));
    with_hooks.filter_map(|(profile, hooks)| Some((profile, hooks, (hooks.file)(homes)?))).collect()
}

/// The arguments of the program in an agent's hooks.
pub(super) fn arguments(agent: Option<Agent>) -> Vec<&'static str> {
    match agent.filter(|agent| agent.hook_protocol().is_some()) {
        Some(agent) => vec!["hook", "--agent", agent.name()],
        None => vec!["hook"],
    }
}

/// Exit status 2 would block the agent, whichever program has come to lie at that path.
pub(crate) fn command(program: &Path, agent: Option<Agent>) -> String {
    format!("{} {} || true", shell::quote(&program.to_string_lossy()), arguments(agent).join(" "))
}

/// The program of a command that is one of our hooks, as `setup` or a person wrote it.
pub(crate) fn program_of(command: &str) -> Option<PathBuf> {
    let (program, rest) = shell::first_word(command);
    let is_hotmem = Path::new(&program).file_name()?.to_string_lossy().starts_with("hotmem");
    let words = Vec::from_iter(rest.trim().trim_end_matches("|| true").split_whitespace());
    (is_hotmem && matches!(words[..], ["hook"] | ["hook", "--agent", _])).then(|| program.into())
}

pub(crate) struct Settings {
    file: SettingsFile,
    document: Document,
    events: &'static [HookEvent],
}

impl Settings {
    pub(crate) fn read(path: &Path, dialect: Dialect, events: &'static [HookEvent]) -> Result<Self> {
        let (file, lists) =
            (SettingsFile::read(path)?, Vec::from_iter(events.iter().map(|event| [HOOKS, Key(event.name)])));
        let containers = Vec::from_iter(lists.iter().map(|path| (&path[..], '[')).chain([(&[HOOKS][..], '{')]));
        Ok(Self { document: file.json(dialect, &containers, "whose hooks has a list for each event")?, file, events })
    }

    pub(crate) fn installed(&self, event: &'static str) -> Option<InstalledHook> {
        json::items(self.document.get(&[HOOKS, Key(event)])?).enumerate().find_map(|(group, text)| {
            json::items(json::member(text, "hooks")?).enumerate().find_map(|(handler, text)| {
                let command = json::string(json::member(text, "command")?)?.into_owned();
                program_of(&command).map(|_| InstalledHook { event, group, handler, command })
            })
        })
    }

    /// Appends, and never inserts: an agent may tie its trust in a hook to its place in the list.
    pub(crate) fn install(&mut self, command: &str) {
        for &HookEvent { name: event, timeout, .. } in self.events {
            if let Some(InstalledHook { group, handler, .. }) = self.installed(event) {
                let path = [HOOKS, Key(event), Index(group), HOOKS, Index(handler), Key("command")];
                if self.document.get(&path).and_then(json::string).is_none_or(|old| old != command) {
                    self.document.replace(&path, &json::quote(command));
                }
                continue;
            }
            if self.document.get(&[HOOKS]).is_none() {
                self.document.append(&[], Some("hooks"), "{}");
            }
            if self.document.get(&[HOOKS, Key(event)]).is_none() {
                self.document.append(&[HOOKS], Some(event), "[]");
            }
            let group = format!(
                r#"{{"hooks": [{{"type": "command", "command": {}, "timeout": {timeout}}}]}}"#,
                json::quote(command)
            );
            self.document.append(&[HOOKS, Key(event)], None, &group);
        }
    }

    /// Removes our hooks, and each container that this leaves empty.
    pub(crate) fn uninstall(&mut self) {
        for &HookEvent { name: event, .. } in self.events {
            while let Some(InstalledHook { group, handler, .. }) = self.installed(event) {
                let path = [HOOKS, Key(event), Index(group), HOOKS, Index(handler)];
                let is_alone = |depth: usize| self.document.holds_only_one(&path[..depth]);
                let depth = match (is_alone(4), is_alone(2), is_alone(1)) {
                    (false, ..) => 5,
                    (true, false, _) => 3,
                    (true, true, false) => 2,
                    (true, true, true) => 1,
                };
                self.document.remove(&path[..depth]);
            }
        }
    }

    pub(super) fn into_edit(self) -> Option<Edit> {
        self.file.edit(self.document.into_text())
    }
}
