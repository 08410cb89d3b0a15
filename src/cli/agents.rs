//! `switch`, `setup`, `hook` and `doctor`: the commands that deal with the agents themselves.

use std::io::{IsTerminal, Read, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};
use hotmem::handoffs::{Agent, AgentHomes};
use hotmem::projects::{Health, SaveOptions, SaveReport, SetupPlan, SwitchOptions, SwitchReport, User};
use hotmem::{Control, Reason};
use serde::Serialize;

use super::embed::EMBED_HINT;
use super::log::state_lines;
use super::output::{Escaped, Failure, Output, Summary};
use super::project::{self, Picked};
use crate::platform;

commands! { Setup, Switch, Doctor, Hook }

/// An agent that can be started, by its program or by its name in reports.
#[derive(Clone, Copy)]
struct Program(Agent);

impl ValueEnum for Program {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Program>> = LazyLock::new(|| {
            Agent::ALL.iter().copied().filter(|agent| agent.program().is_some()).map(Program).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.0.program()?).alias(self.0.name()))
    }
}

/// Save the session, and go on with the task in another agent
#[derive(Args)]
#[command(after_help = "Example: hotmem switch claude -- --permission-mode acceptEdits")]
pub(super) struct Switch {
    /// The agent to start
    #[arg(ignore_case = true)]
    agent: Program,
    #[command(flatten)]
    save: SaveOptions,
    /// Print the command instead of running it
    #[arg(long)]
    no_launch: bool,
    /// More arguments for the agent
    #[arg(last = true)]
    arguments: Vec<String>,
}

/// What `switch` prints under `--json`.
#[derive(Serialize)]
struct Switched<'a> {
    #[serde(flatten)]
    report: &'a SwitchReport,
    launched: bool,
    #[serde(flatten)]
    run: Option<AgentRun<'a>>,
}

#[derive(Serialize)]
struct AgentRun<'a> {
    exit_code: Option<i32>,
    after: Option<&'a SaveReport>,
}

impl Switch {
    fn run(self, _: &Control, output: &Output) -> Result<(), Failure> {
        let Self { agent: Program(agent), save, no_launch, arguments } = self;
        let (project, control) = (project::current_project()?, Control::default());
        let prepare = |picked: Picked| {
            let options = SwitchOptions { save: picked.added_to(&save), arguments: arguments.clone(), no_launch };
            project.switch(agent, &options, &control)
        };
        let switch = project::choosing(output, prepare)?;
        let report = switch.report.clone();
        output.warn(&report.warnings);
        let state = state_lines(&report.task, &report.current.contract);
        let mut value = Switched { report: &report, launched: false, run: None };
        let mut command = match (&report.command, switch.command().filter(|_| !no_launch)) {
            (Some(_), Some(command)) => command,
            (Some(command), None) => {
                output.note(&state);
                return output.report(&value, [command]);
            }
            (None, _) => {
                let verdict = "The task is complete, so there is nothing to do and no agent was started.".to_owned();
                return output.report(&value, state.into_iter().chain([verdict]));
            }
        };
        output.note(&state);
        if output.is_json() {
            command.stdout(std::io::stderr());
        }
        platform::outlive_terminal_signals();
        let status = command.status();
        let saved = switch.finish(&control)?;
        let status = status.map_err(|error| {
            Failure::new(Reason::AgentMissing, format!("{} did not start: {error}", report.argv[0]))
        })?;
        (value.launched, value.run) = (true, Some(AgentRun { exit_code: status.code(), after: saved.as_ref() }));
        let lines = saved.as_ref().map(|saved| project::save_lines("switch", saved).to_vec());
        match (lines, status.success()) {
            (Some(lines), _) => output.report(&value, lines),
            (None, true) => {
                output.report(&value, [Summary::new("switch").with_flag("saved", false).with("session_id", "None")])
            }
            (None, false) => Err(Failure::new(
                Reason::AgentFailed,
                format!("{} ended ({status}) before it began a session", report.argv[0]),
            )),
        }
    }
}

/// Install the hooks with which agents save their sessions and get the brief
#[derive(Args)]
#[command(after_help = "Example: hotmem setup --yes")]
pub(super) struct Setup {
    /// Do it without asking
    #[arg(long, short)]
    yes: bool,
    /// Also register hotmem mcp in the agents that take an MCP server
    #[arg(long)]
    mcp: bool,
    /// Remove the hooks and the MCP server
    #[arg(long)]
    remove: bool,
}

/// This program, by its name on the `PATH` if it has one: that outlives an upgrade.
fn own_path() -> Result<PathBuf, Failure> {
    let own = std::env::current_exe()
        .map_err(|error| Failure::new(Reason::Io, format!("cannot find this program: {error}")))?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let name = format!("hotmem{}", std::env::consts::EXE_SUFFIX);
    let mut named = std::env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join(&name));
    Ok(named.find(|named| platform::real_path(named).is_ok_and(|real| real == own)).unwrap_or(own))
}

impl Setup {
    fn run(self, _: &Control, output: &Output) -> Result<(), Failure> {
        let (homes, program) = (AgentHomes::from_env(), own_path()?);
        let mut plan = SetupPlan::new(&homes, &program, self.remove)?;
        if self.mcp || self.remove {
            plan = plan.with_mcp(&homes, &program)?;
        }
        let line = |what, change: &hotmem::projects::HookChange| {
            let path = Escaped(change.path.display());
            match (self.remove, change.changed) {
                (true, true) => format!("Remove {what} from {path}"),
                (true, false) => format!("No {what} in {path}"),
                (false, true) => format!("Add {what} to {path}"),
                (false, false) => format!("Keep {what} in {path}"),
            }
        };
        let mut lines = Vec::from_iter(plan.agents.iter().map(|change| line("hooks", change)));
        if !self.remove {
            lines.push(format!(
                "At the start and end of a session, and after each turn, they run: {}",
                Escaped(&plan.command)
            ));
            lines.push("They read and save sessions only in projects in which you ran hotmem init.".to_owned());
        }
        lines.extend(plan.mcp.iter().map(|change| line("the MCP server", change)));

        let has_changes = plan.agents.iter().chain(&plan.mcp).any(|change| change.changed);
        let mut may_apply = self.yes || !has_changes;
        if !may_apply && let Some(answer) = output.ask(&format!("{}\nGo ahead? [y/N] ", lines.join("\n"))) {
            may_apply = matches!(answer.to_lowercase().as_str(), "y" | "yes");
            lines.clear();
        }
        if may_apply {
            plan.apply(&Control::default())?;
            lines.push(if has_changes { "Done." } else { "Nothing to change." }.into());
            lines.extend(plan.agents.iter().filter_map(|change| change.next_step.map(String::from)));
            lines.extend((!self.remove).then(|| EMBED_HINT.into()));
        } else {
            lines.push("Nothing was changed. Pass --yes to go ahead.".into());
        }
        output.report(&plan, lines)
    }
}

/// Take an agent's hook event on stdin (setup installs it)
#[derive(Args)]
#[command(after_help = r#"Example: echo '{"hook_event_name": "SessionStart", "source": "startup"}' | hotmem hook"#)]
pub(super) struct Hook {
    /// The agent that calls, where its calls differ from Claude Code's
    #[arg(long, ignore_case = true)]
    agent: Option<Program>,
}

impl Hook {
    fn run(self, _: &Control, _: &Output) -> Result<(), Failure> {
        answer_hook(self.agent.map(|Program(agent)| agent));
        Ok(())
    }
}

/// It has no way to fail, since status 2 would block the agent.
pub(super) fn answer_hook(agent: Option<Agent>) {
    const MOST_INPUT: u64 = 64 << 20;
    let (stdin, mut input) = (std::io::stdin(), Vec::new());
    let answer = |input: &[u8]| match agent {
        Some(agent) => hotmem::projects::hook_of(agent, input, User::from_env(), &Control::default()),
        None => hotmem::projects::hook(input, User::from_env(), &Control::default()),
    };
    if stdin.is_terminal() {
        eprintln!("hotmem hook is for agents, which pass it JSON on stdin. hotmem setup installs it.");
    } else if stdin.take(MOST_INPUT).read_to_end(&mut input).is_ok()
        && let Ok(Some(reply)) = std::panic::catch_unwind(|| answer(&input))
    {
        // An agent that has stopped listening needs no brief.
        let _ = writeln!(std::io::stdout(), "{reply}");
    }
}

/// Say what keeps this project's memory from working, and how to fix it
#[derive(Args)]
#[command(after_help = "Example: hotmem doctor")]
pub(super) struct Doctor {}

impl Doctor {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        let report = hotmem::projects::doctor(".", User::from_env(), control)?;
        let lines = report.checks.iter().map(|found| {
            let health = match found.health {
                Health::Ok => "ok",
                Health::Note => "note",
                Health::Problem => "PROBLEM",
            };
            let fix = found.fix.as_ref().map(|fix| format!("\n         Fix: {fix}")).unwrap_or_default();
            format!("{health:<9}{}: {}{fix}", Escaped(&found.check), Escaped(&found.message))
        });
        output.report(&report, lines)?;
        if report.problems == 0 { Ok(()) } else { Err(Failure::reported()) }
    }
}
