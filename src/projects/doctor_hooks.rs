//! The part of `doctor` that tells whether an agent will run our hooks.

use std::path::Path;

use super::doctor::DoctorReport;
use super::setup::hooks::{self, Settings};
use super::shell;
use crate::agents::Hooks;
use crate::agents::hook_settings::Obstacle;
use crate::agents::profile::Profile;
use crate::workspace::{Project, User};
use crate::{Result, platform};

const SETUP: &str = "Run hotmem setup.";

/// Examines the hooks in the settings file `path`, for an agent that starts in `folder` or at the top of its project.
pub(super) fn examine_hooks(
    profile: &Profile,
    hooks: &Hooks,
    path: &Path,
    folder: &Path,
    report: &mut DoctorReport,
) -> Result<()> {
    let name = profile.agent.name();
    let settings = match Settings::read(path, hooks.events) {
        Ok(settings) => settings,
        Err(error) => return report.add_outcome(name, Err(error)).map(drop),
    };
    let installed = Vec::from_iter(hooks.events.iter().filter_map(|event| settings.installed(event.name)));
    let gone = installed.iter().filter_map(|hook| hooks::program_of(&hook.command)).find(|program| !exists(program));
    let folder = platform::real_path(folder).unwrap_or_else(|_| folder.to_owned());
    let project = Project::around(&folder, User::default());
    let mut starts = [&*folder].into_iter().chain(project.iter().map(Project::root));
    if installed.is_empty() {
        report.note(name, "its hooks are not installed, so only hotmem save and switch capture", SETUP);
    } else if let Some(program) = gone {
        report.problem(name, format!("its hooks run {}, which is gone", program.display()), SETUP);
    } else if installed.len() < hooks.events.len() {
        report.problem(name, "some of its hooks are missing", SETUP);
    } else if let Err(Obstacle { why, fix }) = starts.try_for_each(|start| (hooks.check)(path, &installed, start)) {
        report.problem(name, why, &fix);
    } else {
        report.ok(name, format!("hooks in {}", path.display()));
    }
    Ok(())
}

fn exists(program: &Path) -> bool {
    if program.is_absolute() { program.is_file() } else { shell::find_program(&program.to_string_lossy()).is_some() }
}
