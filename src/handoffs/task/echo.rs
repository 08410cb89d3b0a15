//! Reads a hidden exit status from what a command line prints about it.

use serde::{Deserialize, Serialize};

use super::checks::program;
use super::shell::{Joint, Simple};

/// A line that is printed to tell how a check ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Echo {
    /// What stands before `$?`.
    Status(String),
    IfPassed(String),
    IfFailed(String),
}

impl Echo {
    /// Whether the check passed, if the output tells.
    pub(crate) fn verdict(&self, output: &str) -> Option<bool> {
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
    let echoes = match commands[0].joint {
        Joint::Then => [status(1, "$?"), None],
        Joint::Or => [echoed(1).map(Echo::IfFailed), None],
        Joint::And => {
            let otherwise = echoed(1).and(echoed(2)).filter(|_| commands[1].joint == Joint::Or);
            [echoed(1).map(Echo::IfPassed), otherwise.map(Echo::IfFailed)]
        }
        Joint::Pipe => [status(2, "${PIPESTATUS[0]}"), None],
        Joint::Background => [None, None],
    };
    echoes.into_iter().flatten().collect()
}
