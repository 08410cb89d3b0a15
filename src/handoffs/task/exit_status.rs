//! Whether a command line ends with the exit status of one of its commands. In doubt it does not.

use super::checks::program;
use super::shell::{Joint, Simple};
use crate::redact::pattern::among;

/// What becomes of a command's failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    /// The line fails too.
    Reported,
    /// The line may succeed all the same.
    Hidden,
    /// Neither the line's status nor its silence says anything: it is inverted, captured, or may not have run.
    Lost,
}

#[derive(Clone, Copy, Default)]
struct Options {
    errexit: bool,
    pipefail: bool,
}

impl Options {
    /// What is set inside brackets may end with them, so only switching off counts there.
    fn follow(&mut self, command: &Simple) {
        let words = &command.words[keywords(command).count()..];
        let mut is_on = false;
        for word in words.iter().skip(1).take_while(|word| program(words) == "set" && *word != "--") {
            let letters = word.strip_prefix(['-', '+']);
            is_on = if letters.is_some() { word.starts_with('-') } else { is_on };
            let option = match letters {
                Some(letters) if letters.contains('e') => &mut self.errexit,
                None if word == "errexit" => &mut self.errexit,
                None if word == "pipefail" => &mut self.pipefail,
                _ => continue,
            };
            *option = is_on && (*option || command.depth == 0 && !has_keyword(command, "then else do"));
        }
    }
}

/// The shell's own words before a command's program.
fn keywords(command: &Simple) -> impl Iterator<Item = &String> {
    let all = "! { time if elif then else while until for select case do function coproc trap";
    command.words.iter().take_while(move |word| among(word, all))
}

fn has_keyword(command: &Simple, wanted: &str) -> bool {
    keywords(command).any(|word| among(word, wanted))
}

/// Whether a command ends the line with the failure that came before it, or with one of its own.
fn passes_failure_on(command: &Simple) -> bool {
    match &command.words[..] {
        [exit] => exit == "exit",
        [exit, code] => exit == "exit" && (code == "$?" || code.parse::<u8>().is_ok_and(|code| code != 0)),
        _ => false,
    }
}

/// The fate of a failure of the command at `index`.
pub(super) fn fate(commands: &[Simple], index: usize) -> Fate {
    let (own, earlier) = (&commands[index], &commands[..index]);
    let opens = |before: &Simple| {
        let last = before.words.last().map_or("", String::as_str);
        before.depth < own.depth && (last == "!" || last.ends_with('$'))
    };
    let is_skippable = earlier.last().is_some_and(|before| before.joint == Joint::Or);
    if has_keyword(own, "!") || earlier.last().is_some_and(opens) || is_skippable {
        return Fate::Lost;
    }
    // Where such a construct ends is not followed.
    let constructs = "! if elif while until for select case function coproc trap";
    if commands[..=index].iter().any(|command| has_keyword(command, constructs)) {
        return Fate::Hidden;
    }
    let mut options = Options::default();
    earlier.iter().for_each(|command| options.follow(command));
    // `set -e` does not act inside a list with `&&` or `||`.
    let is_listed = commands[index..].iter().any(|command| matches!(command.joint, Joint::And | Joint::Or));
    for (at, command) in commands.iter().enumerate().skip(index) {
        let is_kept = match (command.joint, commands.get(at + 1)) {
            (Joint::Background, _) => false,
            (Joint::And, _) | (_, None) => true,
            (Joint::Pipe, _) => options.pipefail,
            (Joint::Or | Joint::Then, Some(next)) if passes_failure_on(next) && next.depth == 0 => {
                return if command.joint == Joint::Or
                    || next.words.last().is_some_and(|code| code.parse::<u8>().is_err())
                {
                    Fate::Reported
                } else {
                    Fate::Hidden
                };
            }
            (Joint::Or, _) => false,
            (Joint::Then, _) => options.errexit && !is_listed,
        };
        if !is_kept {
            return Fate::Hidden;
        }
    }
    Fate::Reported
}
