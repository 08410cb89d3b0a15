//! `switch`, `setup`, `hook` and `doctor`: the commands that deal with the agents themselves.

use std::io::{IsTerminal, Read, Write};
use std::path::PathBuf;
use std::sync::LazyLock;

use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};
use hotmem::handoffs::{Agent, AgentHomes};
use hotmem::projects::{Health, SetupPlan, SwitchOptions, User};
use hotmem::{Control, Reason};
use serde_json::json;

use super::output::{Failure, Inert, Output, Summary};
use super::project::{self, Save};
use crate::platform;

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
    save: Save,
    /// Print the command instead of running it
    #[arg(long)]
    no_launch: bool,
    /// More arguments for the agent
    #[arg(last = true)]
    arguments: Vec<String>,
}

impl Switch {
    pub(super) fn run(self, output: &Output) -> Result<(), Failure> {
        let Self { agent: Program(agent), save, no_launch, arguments } = self;
        let (project, control) = (project::here()?, Control::default());
        let prepare =
            |save| project.switch(agent, &SwitchOptions { save, arguments: arguments.clone(), no_launch }, &control);
        let switch = save.choosing(output, prepare)?;
        let report = switch.report.clone();
        output.warn(&report.warnings);
        let state = project::state_lines(&report.current.contract);
        let mut value = json!(report);
        value["launched"] = json!(false);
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
        (value["launched"], value["exit_code"], value["after"]) = (json!(true), json!(status.code()), json!(saved));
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
    pub(super) fn run(self, output: &Output) -> Result<(), Failure> {
        let (homes, program) = (AgentHomes::from_env(), own_path()?);
        let mut plan = SetupPlan::new(&homes, &program, self.remove)?;
        if self.mcp || self.remove {
            plan = plan.with_mcp(&homes, &program)?;
        }
        let line = |what, change: &hotmem::projects::HookChange| {
            let path = Inert(change.path.display());
            match (self.remove, change.changed) {
                (true, true) => format!("Remove {what} from {path}"),
                (true, false) => format!("No {what} in {path}"),
                (false, true) => format!("Add {what} to {path}"),
                (false, false) => format!("Keep {what} in {path}"),
            }
        };
        let mut lines = Vec::from_iter(plan.agents.iter().map(|change| line("hooks", change)));
        lines.extend(
            (!self.remove).then(|| format!("At {} they run: {}", plan.events.join(", "), Inert(&plan.command))),
        );
        lines.extend(
            (!self.remove).then(|| "They do nothing outside projects in which you ran hotmem init.".to_owned()),
        );
        lines.extend(plan.mcp.iter().map(|change| line("the MCP server", change)));

        let has_changes = plan.agents.iter().chain(&plan.mcp).any(|change| change.changed);
        let answer = (has_changes && !self.yes)
            .then(|| output.ask(&format!("{}\nGo ahead? [y/N] ", lines.join("\n"))))
            .flatten();
        if answer.is_some() {
            lines.clear();
        }
        if self.yes
            || !has_changes
            || answer.is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes"))
        {
            plan.apply(&Control::default())?;
            lines.push(if has_changes { "Done." } else { "Nothing to change." }.into());
            lines.extend(plan.agents.iter().filter_map(|change| change.next_step.map(String::from)));
        } else {
            lines.push("Nothing was changed. Pass --yes to go ahead.".into());
        }
        output.report(&plan, lines)
    }
}

/// Runs `hook`, which takes no arguments and has no way to fail: status 2 would block the agent.
pub(super) fn hook() {
    const MOST_INPUT: u64 = 64 << 20;
    let (stdin, mut input) = (std::io::stdin(), Vec::new());
    if stdin.is_terminal() {
        eprintln!("hotmem hook is for agents, which pass it JSON on stdin. hotmem setup installs it.");
    } else if stdin.take(MOST_INPUT).read_to_end(&mut input).is_ok()
        && let Ok(Some(reply)) =
            std::panic::catch_unwind(|| hotmem::projects::hook(&input, User::from_env(), &Control::default()))
    {
        // An agent that has stopped listening needs no brief.
        let _ = writeln!(std::io::stdout(), "{reply}");
    }
}

pub(super) fn doctor(control: &Control, output: &Output) -> Result<(), Failure> {
    let report = hotmem::projects::doctor(".", User::from_env(), control)?;
    let lines = report.checks.iter().map(|found| {
        let health = match found.health {
            Health::Ok => "ok",
            Health::Note => "note",
            Health::Problem => "PROBLEM",
        };
        let fix = found.fix.as_ref().map(|fix| format!("\n         Fix: {fix}")).unwrap_or_default();
        format!("{health:<9}{}: {}{fix}", Inert(&found.check), Inert(&found.message))
    });
    output.report(&report, lines)?;
    if report.problems == 0 { Ok(()) } else { Err(Failure::reported()) }
}
