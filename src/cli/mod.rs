//! The command line: parses arguments, calls the library and renders its reports.

mod agents;
mod backup;
mod bridge;
mod conformance;
mod delta;
mod diff;
mod entities;
mod forget;
mod handoff;
mod help;
mod inspect;
mod mcp;
mod memories;
mod output;
mod progress;
mod project;
mod promotion;
mod record_flags;
mod records;
mod sealing;
mod serve;
mod service;
mod sessions;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{ArgMatches, FromArgMatches, Parser, Subcommand};
use hotmem::Control;

use self::output::{Failure, Output};
use self::progress::Progress;
use crate::platform;

/// Portable memory for AI agents: back a store up, verify the backup, and restore it.
#[derive(Parser)]
#[command(name = "hotmem", display_name = "hotmem,", version = concat!("version ", env!("CARGO_PKG_VERSION")))]
struct Cli {
    /// Print one JSON value on stdout, also on failure
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Snapshot(backup::Snapshot),
    Verify(backup::Verify),
    Hydrate(backup::Hydrate),
    Inspect(inspect::Inspect),
    Repair(inspect::Repair),
    Diff(diff::Diff),
    #[command(subcommand)]
    Delta(delta::Delta),
    Add(memories::Add),
    List(memories::List),
    Search(memories::Search),
    Forget(forget::Forget),
    Promote(promotion::Promote),
    Candidates(promotion::Candidates),
    Mcp(mcp::Mcp),
    Serve(serve::Serve),
    Status(serve::Status),
    Openapi(serve::Openapi),
    Import(bridge::Import),
    Export(bridge::Export),
    #[command(subcommand)]
    Conformance(conformance::Conformance),
    #[command(subcommand)]
    Handoff(handoff::Handoff),
    Sessions(sessions::Sessions),
    Init(project::Init),
    Setup(agents::Setup),
    Save(project::Save),
    Switch(agents::Switch),
    Ask(project::Ask),
    Done(project::Done),
    Log(project::Log),
    Record(records::Record),
    Entity(entities::Entity),
    Memory(entities::Memory),
    /// Say what keeps this project's memory from working, and how to mend it
    #[command(after_help = "Example: hotmem doctor")]
    Doctor,
    Withdraw(project::Withdraw),
    /// Take an agent's hook event on stdin (setup installs it)
    #[command(after_help = r#"Example: echo '{"hook_event_name": "SessionStart", "source": "startup"}' | hotmem hook"#)]
    Hook,
    Completions(help::Completions),
}

impl Command {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        match self {
            Command::Snapshot(command) => command.run(control, output),
            Command::Verify(command) => command.run(control, output),
            Command::Hydrate(command) => command.run(control, output),
            Command::Inspect(command) => command.run(control, output),
            Command::Repair(command) => command.run(control, output),
            Command::Diff(command) => command.run(control, output),
            Command::Delta(command) => command.run(control, output),
            Command::Add(command) => command.run(control, output),
            Command::List(command) => command.run(control, output),
            Command::Search(command) => command.run(control, output),
            Command::Promote(command) => command.run(control, output),
            Command::Candidates(command) => command.run(control, output),
            Command::Forget(command) => command.run(control, output),
            Command::Mcp(command) => command.run(control, output),
            Command::Serve(command) => command.run(control, output),
            Command::Status(command) => command.run(control, output),
            Command::Openapi(command) => command.run(output),
            Command::Import(command) => command.run(control, output),
            Command::Export(command) => command.run(control, output),
            Command::Conformance(command) => command.run(control, output),
            Command::Handoff(command) => command.run(control, output),
            Command::Sessions(command) => command.run(control, output),
            Command::Init(command) => command.run(control, output),
            Command::Setup(command) => command.run(output),
            Command::Save(command) => command.run(control, output),
            Command::Switch(command) => command.run(output),
            Command::Ask(command) => command.run(control, output),
            Command::Done(command) => command.run(control, output),
            Command::Log(command) => command.run(control, output),
            Command::Record(command) => command.run(control, output),
            Command::Entity(command) => command.run(control, output),
            Command::Memory(command) => command.run(control, output),
            Command::Doctor => agents::doctor(control, output),
            Command::Withdraw(command) => command.run(control, output),
            Command::Completions(command) => command.run(output),
            Command::Hook => {
                agents::hook();
                Ok(())
            }
        }
    }
}

/// Checks every argument that is a path, of whatever command.
fn check_paths(matches: &ArgMatches) -> hotmem::Result<()> {
    let paths = matches.ids().filter_map(|id| matches.try_get_many::<PathBuf>(id.as_str()).ok().flatten());
    paths.flatten().try_for_each(|path| hotmem::check_local_path(path))?;
    matches.subcommand().map_or(Ok(()), |(_, matches)| check_paths(matches))
}

pub(crate) fn main() -> ExitCode {
    let parse = |matches: ArgMatches| Ok((Cli::from_arg_matches(&matches)?, check_paths(&matches)));
    let (cli, checked) = match help::command().try_get_matches().and_then(parse) {
        Ok(parsed) => parsed,
        // Status 2 would block the agent that runs the hook.
        Err(error) if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|name| name == "hook") => {
            (Cli { json: false, command: Command::Hook }, Ok(()))
        }
        Err(error) => return output::usage_error(&error, std::env::args_os().any(|argument| argument == "--json")),
    };
    let progress = Arc::new(Progress::default());
    let control = Control::observed_by(progress.clone());
    // These wait for a person or an agent, and what they write survives a kill.
    if !matches!(cli.command, Command::Save(_) | Command::Switch(_) | Command::Setup(_) | Command::Hook) {
        platform::cancel_on_signals(&control);
    }
    let output = Output::new(cli.json, progress);
    let outcome = checked.map_err(Failure::from).and_then(|()| cli.command.run(&control, &output));
    output.finish(outcome)
}
