//! The command line: parses arguments, calls the library and renders its reports.

/// Declares the commands of one file. Each is a type with a method `run`, and is named after that type.
macro_rules! commands {
    ($($(#[$attribute:meta])* $command:ident),*) => {
        #[derive(clap::Subcommand)]
        #[allow(clippy::large_enum_variant, reason = "a run makes one")]
        pub(super) enum Commands { $($(#[$attribute])* $command($command),)* }

        impl Commands {
            pub(super) fn run(self, control: &hotmem::Control, output: &Output) -> Result<(), Failure> {
                match self { $(Self::$command(command) => command.run(control, output),)* }
            }
        }
    };
}

mod agents;
mod ask;
mod backup;
mod conformance;
mod delta;
mod diff;
mod edit;
mod embed;
mod entities;
mod forget;
mod handoff;
mod help;
mod inspect;
mod log;
mod mcp;
mod memories;
mod migration;
mod output;
mod paging;
mod progress;
mod project;
mod promotion;
mod record_flags;
mod records;
mod repository;
mod sealing;
mod serve;
mod service;
mod sessions;
mod sharing;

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

/// A heading of `--help`, and for each of its files whether that has a command of some name.
type Job = (&'static str, &'static [fn(&str) -> bool]);

/// Joins the commands of the files, each file under the job that it is for.
macro_rules! jobs {
    ($($job:literal: $($file:ident),*;)*) => {
        const JOBS: &[Job] = &[$(($job, &[$($file::Commands::has_subcommand),*]),)*];

        #[derive(Subcommand)]
        #[allow(non_camel_case_types, clippy::large_enum_variant, reason = "a run makes one, named after its file")]
        enum Command { $($(#[command(flatten)] $file($file::Commands),)*)* }

        impl Command {
            fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
                match self { $($(Self::$file(command) => command.run(control, output),)*)* }
            }
        }
    };
}

jobs! {
    "Back up and restore": repository, backup, inspect, diff, delta;
    "Use a store": memories, edit, embed, forget, promotion;
    "Share a store": sharing;
    "Serve agents and programs": mcp, serve;
    "Move in and out": migration, conformance;
    "Hand one session over": sessions, handoff;
    "Carry a project's work from agent to agent": project, log, ask, agents;
    "Keep typed records": records, entities;
    "Set up a shell": help;
}

/// The long flags of the command that is run.
fn flags(command: &clap::Command, matches: &ArgMatches) -> Vec<String> {
    let mut all = Vec::from_iter(command.get_arguments().filter_map(|argument| argument.get_long()).map(String::from));
    if let Some((name, matches)) = matches.subcommand()
        && let Some(command) = command.find_subcommand(name)
    {
        all.extend(flags(command, matches));
    }
    all
}

/// Checks every argument that is a path, of whatever command. One that may be a bucket's URL is an `OsString`.
fn check_paths(matches: &ArgMatches) -> hotmem::Result<()> {
    let paths = matches.ids().filter_map(|id| matches.try_get_many::<PathBuf>(id.as_str()).ok().flatten());
    paths.flatten().try_for_each(|path| hotmem::check_local_path(path))?;
    matches.subcommand().map_or(Ok(()), |(_, matches)| check_paths(matches))
}

pub(crate) fn main() -> ExitCode {
    let mut command = help::command();
    let parsed = command.try_get_matches_from_mut(std::env::args_os());
    let (cli, matches) = match parsed.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches))) {
        Ok(parsed) => parsed,
        // Status 2 would block the agent that runs the hook.
        Err(error) if error.use_stderr() && std::env::args_os().nth(1).is_some_and(|name| name == "hook") => {
            agents::answer_hook(None);
            return ExitCode::SUCCESS;
        }
        Err(error) => {
            return output::usage_error(
                &help::with_pointer(error),
                std::env::args_os().any(|argument| argument == "--json"),
            );
        }
    };
    let progress = Arc::new(Progress::default());
    let control = Control::observed_by(progress.clone());
    // These wait for a person or an agent, and what they write survives a kill.
    if !matches!(matches.subcommand_name(), Some("save" | "switch" | "setup" | "hook")) {
        platform::cancel_on_signals(&control);
    }
    let output = Output::new(cli.json, progress, flags(&command, &matches));
    let outcome = check_paths(&matches).map_err(Failure::from).and_then(|()| cli.command.run(&control, &output));
    output.finish(outcome)
}
