//! The overview of `--help`, and `completions`.

use clap::builder::PossibleValuesParser;
use clap::error::ErrorKind;
use clap::{ArgAction, Args, Command, CommandFactory};
use clap_complete::Shell;
use hotmem::Control;
use hotmem::records::RecordKind;

use super::output::{Failure, Output};
use super::{Cli, JOBS};

commands! { Completions }

/// The command line, with its commands listed by job.
pub(super) fn command() -> Command {
    let command = mark_repeatable(Cli::command());
    let (header, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n".to_owned();
    for (job, files) in JOBS {
        template += &format!("\n{header}{job}:{header:#}\n");
        for each in command.get_subcommands().filter(|each| files.iter().any(|has| has(each.get_name()))) {
            let about = each.get_about().map(ToString::to_string).unwrap_or_default();
            template += &format!("  {literal}{:<12}{literal:#} {about}\n", each.get_name());
        }
    }
    template += &format!(
        "\n{header}Options:{header:#}\n{{options}}\n\nhotmem COMMAND --help has each command's options, and an example."
    );
    command.help_template(template)
}

/// What other programs call our commands.
const OTHER_NAMES: [(&[&str], &str); 4] = [
    (&["delete", "rm", "remove", "del"], "to delete memories, run 'hotmem forget ID'"),
    (
        &["restore"],
        "to restore a package, run 'hotmem hydrate --file BACKUP --db STORE'; for a repository, 'hotmem backup restore'",
    ),
    (&["update"], "to change a memory, run 'hotmem edit ID --fact TEXT'"),
    (&["ls"], "to list memories, run 'hotmem list'"),
];

/// Points from such a name to the command, in place of a guess by spelling. None is an alias: `forget` cannot be undone.
pub(super) fn with_pointer(error: clap::Error) -> clap::Error {
    let typed = std::env::args_os().skip(1).find(|argument| argument != "--json").unwrap_or_default();
    match OTHER_NAMES.iter().find(|(names, _)| names.iter().any(|name| typed == *name)) {
        Some((_, pointer)) if error.kind() == ErrorKind::InvalidSubcommand => {
            clap::Error::raw(error.kind(), format!("there is no command '{}'; {pointer}\n", typed.display()))
        }
        _ => error,
    }
}

/// Says in the help of each flag that takes a list that it can be repeated.
fn mark_repeatable(command: Command) -> Command {
    command.mut_subcommands(mark_repeatable).mut_args(|argument| match argument.get_help() {
        Some(help) if !argument.is_positional() && matches!(argument.get_action(), ArgAction::Append) => {
            let help = format!("{help} (repeatable)");
            argument.help(help)
        }
        _ => argument,
    })
}

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "Example: source <(hotmem completions bash)")]
pub(super) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    fn run(self, _: &Control, output: &Output) -> Result<(), Failure> {
        // `record add` reads its kind itself, so the parser has no list to offer.
        let kinds = PossibleValuesParser::new(RecordKind::ALL.iter().map(|kind| kind.name()));
        let add = |add: Command| {
            add.mut_args(
                |argument| if argument.get_id() == "first" { argument.value_parser(kinds.clone()) } else { argument },
            )
        };
        let mut command = Cli::command().mut_subcommand("record", |record| record.mut_subcommand("add", add));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "hotmem", &mut script);
        let script = String::from_utf8_lossy(&script);
        output.report(&serde_json::json!({"script": script}), [script.trim_end()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_listed_under_one_job() {
        let command = Cli::command();
        let mut all = Vec::from_iter(command.get_subcommands().map(Command::get_name));
        let help = super::command().render_help().to_string();
        let words = help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let mut listed = Vec::from_iter(words.filter(|word| word.starts_with(char::is_alphabetic)));
        listed.sort_unstable();
        all.sort_unstable();
        assert_eq!(listed, all);
    }

    /// The words of each example in a command's help.
    fn examples(command: &Command) -> Vec<Vec<String>> {
        let helps = [command.get_after_help(), command.get_after_long_help()].into_iter().flatten();
        let help = Vec::from_iter(helps.map(ToString::to_string)).join("\n");
        let lines = help.lines().skip_while(|line| !line.contains("Example"));
        let calls = lines.filter_map(|line| Some(line[line.find("hotmem ")?..].trim_end_matches(')')));
        calls.map(|call| shlex::split(call).unwrap()).collect()
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        let root = Cli::command();
        let mut waiting = Vec::from_iter(root.get_subcommands());
        while let Some(command) = waiting.pop() {
            waiting.extend(command.get_subcommands());
            let (name, examples) = (command.get_name(), examples(command));
            assert!(command.has_subcommands() || examples.iter().flatten().any(|word| word == name), "{name}");
            for words in examples {
                <Cli as clap::Parser>::try_parse_from(&words).unwrap_or_else(|error| panic!("{words:?}: {error}"));
            }
        }
    }
}
