//! Runs the command under test, without a shell, and leaves none of its processes behind.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::{At, Control, Error, Finding, Reason, Result, platform};

/// A command that prints more is stopped, before it fills the disk.
const MOST_OUTPUT: u64 = 16 << 20;

/// A command line with placeholders for paths.
pub(super) struct Template {
    words: Vec<OsString>,
    placeholders: &'static [&'static str],
}

/// How a command ended.
pub(super) struct Run {
    /// Its exit code, or why it has none.
    pub(super) code: Result<i32, Box<Finding>>,
    /// Its stdout and stderr.
    pub(super) output: String,
}

impl Template {
    /// A command that has none of the placeholders gets them as its last arguments.
    pub(super) fn new(command: &[OsString], placeholders: &'static [&'static str]) -> Result<Self> {
        let Some(arguments) = command.get(1..) else { return Err(Error::usage("there is no command to test")) };
        let is_used =
            |name: &&&str| arguments.iter().any(|word| word.to_str().is_some_and(|word| word.contains(**name)));
        let mut words = command.to_vec();
        let (used, unused): (Vec<&&str>, Vec<_>) = placeholders.iter().partition(is_used);
        if let (Some(used), Some(unused)) = (used.first(), unused.first()) {
            return Err(Error::usage(format!("the command has {used}, but no {unused}")));
        }
        if used.is_empty() {
            if let Some(name) = arguments.iter().find_map(|word| placeholder_in(word.to_str()?)) {
                return Err(Error::usage(format!(
                    "{{{name}}} is no placeholder; write {}",
                    placeholders.join(" and ")
                )));
            }
            words.extend(placeholders.iter().map(OsString::from));
        }
        Ok(Self { words, placeholders })
    }

    /// One pass, so that a path that holds a placeholder's name stays as it is.
    fn fill(&self, word: &OsStr, paths: &[&Path]) -> OsString {
        let Some(mut rest) = word.to_str() else { return word.to_owned() };
        let mut filled = OsString::new();
        let places = |rest: &str| {
            let found =
                self.placeholders.iter().zip(paths).filter_map(|(name, path)| Some((rest.find(name)?, name, path)));
            found.min_by_key(|(at, ..)| *at)
        };
        while let Some((at, name, path)) = places(rest) {
            filled.extend([OsStr::new(&rest[..at]), path.as_os_str()]);
            rest = &rest[at + name.len()..];
        }
        filled.push(rest);
        filled
    }

    /// `paths` are in the order of the placeholders.
    pub(super) fn run(&self, paths: &[&Path], timeout: Duration, control: &Control) -> Result<Run> {
        // With a pipe, a process that outlives the kill would block our read.
        let scratch = std::env::temp_dir();
        let mut log = tempfile::tempfile().at(&scratch)?;
        let program = Path::new(&self.words[0]);
        let mut command = Command::new(program);
        command.args(self.words[1..].iter().map(|word| self.fill(word, paths))).stdin(Stdio::null());
        command.stdout(log.try_clone().at(&scratch)?).stderr(log.try_clone().at(&scratch)?);
        let mut child = platform::spawn_group(&mut command).map_err(|error| cannot_start(program, error))?;
        let stopped = watch(&mut child, &log, timeout, control);
        platform::kill_group(&mut child);
        // The child itself may have left its group.
        let status = child.kill().and_then(|()| child.wait()).at(program)?;
        control.check()?;
        let stopped = stopped.at(program)?;
        let crashed = || Finding::new(Reason::CommandFailed, format!("the command crashed ({status})"));
        let code = stopped.map_or_else(|| status.code().ok_or_else(|| crashed().into()), |why| Err(why.into()));

        let mut output = Vec::new();
        log.rewind().and_then(|()| log.take(MOST_OUTPUT).read_to_end(&mut output)).at(&scratch)?;
        Ok(Run { code, output: String::from_utf8_lossy(&output).into_owned() })
    }
}

/// A name in braces. An argument with spaces or a `$` is a script, whose braces are its own.
fn placeholder_in(word: &str) -> Option<&str> {
    let name = word.split_once('{')?.1.split_once('}')?.0;
    let is_name = name.chars().all(|character| character.is_alphanumeric() || matches!(character, '_' | '-'));
    (is_name && !word.contains([' ', '\n', '$', '('])).then_some(name)
}

/// Waits until the child ends, the run is cancelled, or there is a reason to stop the child.
fn watch(child: &mut Child, log: &File, timeout: Duration, control: &Control) -> io::Result<Option<Finding>> {
    let start = Instant::now();
    while !platform::has_ended(child)? && control.check().is_ok() {
        if start.elapsed() >= timeout {
            return Ok(Some(Finding::new(Reason::TimedOut, format!("the command did not end within {timeout:?}"))));
        }
        if log.metadata()?.len() > MOST_OUTPUT {
            let message = format!("the command printed more than {} MiB", MOST_OUTPUT >> 20);
            return Ok(Some(Finding::new(Reason::CommandFailed, message)));
        }
        std::thread::sleep((start.elapsed() / 16).clamp(Duration::from_micros(100), Duration::from_millis(20)));
    }
    Ok(None)
}

fn cannot_start(program: &Path, error: io::Error) -> Error {
    let hint = match error.kind() {
        ErrorKind::NotFound if program.to_string_lossy().contains(' ') => "; no shell splits it, so leave it unquoted",
        _ => "",
    };
    let source = io::Error::new(error.kind(), format!("the command cannot be started: {error}{hint}"));
    Error::Io { path: program.to_owned(), source }
}
