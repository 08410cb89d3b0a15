//! The `hotmem` command.

mod cli;
#[path = "platform/command.rs"]
mod platform;

fn main() -> std::process::ExitCode {
    cli::main()
}
