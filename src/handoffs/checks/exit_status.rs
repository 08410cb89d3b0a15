//! Whether a command line ends with the exit status of one of its commands. In doubt it does not.
//! A status that is hidden may still be read from what the line prints about it.

use serde::{Deserialize, Serialize};

use super::recognise::program;
use super::shell::{Operator, Simple};
use crate::redact::pattern::among;

/// Whether a command's failure reaches the line's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Propagation {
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

pub(super) fn has_keyword(command: &Simple, wanted: &str) -> bool {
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

/// How a failure of the command at `index` propagates.
pub(super) fn propagation(commands: &[Simple], index: usize) -> Propagation {
    let (own, earlier) = (&commands[index], &commands[..index]);
    let opens = |before: &Simple| {
        let last = before.words.last().map_or("", String::as_str);
        before.depth < own.depth && (last == "!" || last.ends_with('$'))
    };
    let is_skippable = earlier.last().is_some_and(|before| before.operator == Operator::Or);
    if has_keyword(own, "!") || earlier.last().is_some_and(opens) || is_skippable {
        return Propagation::Lost;
    }
    // Where such a construct ends is not followed.
    let constructs = "! if elif while until for select case function coproc trap";
    if commands[..=index].iter().any(|command| has_keyword(command, constructs)) {
        return Propagation::Hidden;
    }
    let mut options = Options::default();
    earlier.iter().for_each(|command| options.follow(command));
    // `set -e` does not act inside a list with `&&` or `||`.
    let is_listed = commands[index..].iter().any(|command| matches!(command.operator, Operator::And | Operator::Or));
    for (at, command) in commands.iter().enumerate().skip(index) {
        let is_kept = match (command.operator, commands.get(at + 1)) {
            (Operator::Background, _) => false,
            (Operator::And, _) | (_, None) => true,
            (Operator::Pipe, _) => options.pipefail,
            (Operator::Or | Operator::Then, Some(next)) if passes_failure_on(next) && next.depth == 0 => {
                let keeps_status = next.words.last().is_some_and(|code| code.parse::<u8>().is_err());
                return if command.operator == Operator::Or || keeps_status {
                    Propagation::Reported
                } else {
                    Propagation::Hidden
                };
            }
            (Operator::Or, _) => false,
            (Operator::Then, _) => options.errexit && !is_listed,
        };
        if !is_kept {
            return Propagation::Hidden;
        }
    }
    Propagation::Reported
}

/// A line that is printed to tell how a check ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Echo {
    /// The text before `$?`.
    Status(String),
    IfPassed(String),
    IfFailed(String),
}

impl Echo {
    /// Whether the check passed, if the output tells.
    pub(super) fn verdict(&self, output: &str) -> Option<bool> {
        output.lines().rev().map(str::trim).find_map(|line| match self {
            Echo::Status(start) => {
                let rest = line.strip_prefix(start.trim_start())?;
                let code = if start.is_empty() { rest } else { rest.split(|c: char| !c.is_ascii_digit()).next()? };
                Some(code.parse::<u8>().ok()? == 0)
            }
            Echo::IfPassed(text) => (line == text.trim()).then_some(true),
            Echo::IfFailed(text) => (line == text.trim()).then_some(false),
        })
    }
}

/// What the commands that start with a check print about it.
pub(super) fn echoes(commands: &[Simple]) -> Vec<Echo> {
    let echoed = |at: usize| Some(commands.get(at).filter(|next| program(&next.words) == "echo")?.words[1..].join(" "));
    let status = |at, variable| Some(Echo::Status(echoed(at)?.split_once(variable)?.0.to_owned()));
    let echoes = match commands[0].operator {
        Operator::Then => [status(1, "$?"), None],
        Operator::Or => [echoed(1).map(Echo::IfFailed), None],
        Operator::And => {
            let otherwise = echoed(1).and(echoed(2)).filter(|_| commands[1].operator == Operator::Or);
            [echoed(1).map(Echo::IfPassed), otherwise.map(Echo::IfFailed)]
        }
        Operator::Pipe => [status(2, "${PIPESTATUS[0]}"), None],
        Operator::Background => [None, None],
    };
    echoes.into_iter().flatten().collect()
}
