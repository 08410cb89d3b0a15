//! The command line: parses arguments, calls the library and renders its reports.

mod backup;
mod bridge;
mod conformance;
mod handoff;
mod inspect;
mod memories;
mod output;
mod progress;
mod sessions;

use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};
use hotmem::Control;

use self::output::{Failure, Output};
use self::progress::Progress;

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
    Add(memories::Add),
    List(memories::List),
    Search(memories::Search),
    Import(bridge::Import),
    Export(bridge::Export),
    #[command(subcommand)]
    Conformance(conformance::Conformance),
    #[command(subcommand)]
    Handoff(handoff::Handoff),
    Sessions(sessions::Sessions),
}

impl Command {
    fn run(self, control: &Control, output: &Output) -> Result<(), Failure> {
        match self {
            Command::Snapshot(command) => command.run(control, output),
            Command::Verify(command) => command.run(control, output),
            Command::Hydrate(command) => command.run(control, output),
            Command::Inspect(command) => command.run(control, output),
            Command::Add(command) => command.run(control, output),
            Command::List(command) => command.run(control, output),
            Command::Search(command) => command.run(control, output),
            Command::Import(command) => command.run(control, output),
            Command::Export(command) => command.run(control, output),
            Command::Conformance(command) => command.run(control, output),
            Command::Handoff(command) => command.run(control, output),
            Command::Sessions(command) => command.run(control, output),
        }
    }
}

pub(crate) fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return output::usage_error(&error, std::env::args_os().any(|argument| argument == "--json")),
    };
    let progress = Arc::new(Progress::default());
    let control = Control::observed_by(progress.clone());
    cancel_on_signals(&control);
    let output = Output::new(cli.json, progress);
    let outcome = cli.command.run(&control, &output);
    output.finish(outcome)
}

/// The first signal lets the operation clean up. A second one ends the process at once.
fn cancel_on_signals(control: &Control) {
    use signal_hook::{consts, flag};

    // Without its handler a signal is a kill, which every target survives too.
    #[cfg(unix)]
    let _ = flag::register(consts::SIGXFSZ, Arc::default());
    for signal in [consts::SIGINT, consts::SIGTERM] {
        let _ = flag::register_conditional_default(signal, control.cancel_flag());
        let _ = flag::register(signal, control.cancel_flag());
    }
}
