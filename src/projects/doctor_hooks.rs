//! The part of `doctor` that tells whether an agent will run our hooks.

use std::path::Path;

use super::doctor::DoctorReport;
use super::setup::hooks::{self, Settings};
use super::setup::plugin::Plugin;
use super::shell;
use crate::agents::Hooks;
use crate::agents::hook_settings::Obstacle;
use crate::agents::profile::{Dialect, HookEvent, HookFormat, Profile};
use crate::workspace::{Project, User};
use crate::{Result, platform};

const SETUP: &str = "Run hotmem setup.";
const NOT_INSTALLED: &str = "its hooks are not installed, so only hotmem save and switch capture";

/// Examines the hooks in the settings file `path`, for an agent that starts in `folder` or at the top of its project.
pub(super) fn examine_hooks(
    profile: &Profile,
    hooks: &Hooks,
    path: &Path,
    folder: &Path,
    report: &mut DoctorReport,
) -> Result<()> {
    let verdict = match hooks.format {
        HookFormat::Commands { dialect, events } => examine_commands(hooks, path, dialect, events, folder),
        HookFormat::Plugin(code) => Plugin::read(path, profile.agent, code).map(|plugin| examine_plugin(&plugin)),
    };
    let name = profile.agent.name();
    match verdict {
        Ok(None) => report.note(name, NOT_INSTALLED, SETUP),
        Ok(Some(Ok(()))) => report.ok(name, format!("hooks in {}", path.display())),
        Ok(Some(Err(Obstacle { why, fix }))) => report.problem(name, why, &fix),
        Err(error) => drop(report.add_outcome(name, Err(error))?),
    }
    Ok(())
}

/// Whether the hooks will run. `None` if none is installed.
type Verdict = Option<Result<(), Obstacle>>;

fn examine_commands(
    hooks: &Hooks,
    path: &Path,
    dialect: Dialect,
    events: &'static [HookEvent],
    folder: &Path,
) -> Result<Verdict> {
    let settings = Settings::read(path, dialect, events)?;
    let installed = Vec::from_iter(events.iter().filter_map(|event| settings.installed(event.name)));
    let folder = platform::real_path(folder).unwrap_or_else(|_| folder.to_owned());
    let project = Project::around(&folder, User::default());
    let mut starts = [&*folder].into_iter().chain(project.iter().map(Project::root));
    Ok((!installed.is_empty()).then(|| {
        installed
            .iter()
            .filter_map(|hook| hooks::program_of(&hook.command))
            .try_for_each(|program| require(&program))?;
        if installed.len() < events.len() {
            return Err(Obstacle::new("some of its hooks are missing", SETUP));
        }
        starts.try_for_each(|start| (hooks.check)(path, &installed, start))
    }))
}

fn examine_plugin(plugin: &Plugin) -> Verdict {
    let program = plugin.program()?;
    let outdated = || Obstacle::new("its plugin is not the one that this hotmem writes", SETUP);
    Some(require(&program).and_then(|()| if plugin.is_current(&program) { Ok(()) } else { Err(outdated()) }))
}

fn require(program: &Path) -> Result<(), Obstacle> {
    let gone = || Obstacle::new(format!("its hooks run {}, which is gone", program.display()), SETUP);
    if exists(program) { Ok(()) } else { Err(gone()) }
}

fn exists(program: &Path) -> bool {
    if program.is_absolute() { program.is_file() } else { shell::find_program(&program.to_string_lossy()).is_some() }
}
