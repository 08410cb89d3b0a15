//! The reader suite: a verifier accepts or refuses each case's package.

use std::collections::BTreeSet;
use std::ffi::OsString;

use super::process::Template;
use super::suite;
use super::{Case, Expect, Problem, Report, SuiteOptions, reader_cases, spec};
use crate::{Control, Error, Finding, Reason, Result};

/// The formats that are tested unless others are named. A new format does not join them, or it
/// would fail every verifier that passes today.
pub(super) const DEFAULT_FORMATS: [&str; 2] = ["interchange-v1", "snapshot-v2"];

/// What is asked of a verifier.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct ReaderOptions {
    /// Run only the cases of these formats. The default is interchange-v1 and snapshot-v2.
    /// signed-v1 also fills in {signers}, and encrypted-v1 {identity}.
    #[cfg_attr(feature = "cli", arg(long = "format", value_name = "NAME"))]
    pub formats: Vec<String>,
    /// Expect it to refuse packages with warnings too.
    #[cfg_attr(feature = "cli", arg(long))]
    pub strict: bool,
    /// Expect it to print the reason code of each refusal.
    #[cfg_attr(feature = "cli", arg(long))]
    pub reasons: bool,
}

/// The formats whose cases come with a file of keys: its name, and the command's placeholders.
const KEYED_FORMATS: [(&str, &str, &[&str]); 2] = [
    ("signed-v1", "allowed_signers", &["{package}", "{signers}"]),
    ("encrypted-v1", "identity", &["{package}", "{identity}"]),
];

/// Runs `command` on each case's package, whose path takes the place of `{package}`. Exit code 0
/// accepts the package and 1 refuses it. Any other end is a failure. The formats `signed-v1` and
/// `encrypted-v1` each run alone, and also fill in `{signers}` or `{identity}`.
pub fn test_reader(
    command: &[OsString],
    reader: &ReaderOptions,
    options: &SuiteOptions,
    control: &Control,
) -> Result<Report> {
    let cases = cases_of(&reader.formats)?;
    let keyed = KEYED_FORMATS.iter().find(|(format, ..)| cases.iter().any(|case| case.format() == *format));
    if let Some((format, ..)) = keyed.filter(|(format, ..)| cases.iter().any(|case| case.format() != *format)) {
        return Err(Error::usage(format!("{format} needs a command of its own, so run it without other formats")));
    }
    let template = Template::new(command, keyed.map_or(&["{package}"], |(.., placeholders)| placeholders))?;
    suite::run("reader", cases, options, control, |case, folder| {
        if !case.write_to(folder)? {
            let why = "This system does not let us make a symbolic link or a named pipe.";
            return Ok(case.verdict(Vec::new(), "").skipped(why));
        }
        let package = folder.join("package");
        let before = suite::contents(&package);
        let keys = folder.join(keyed.map_or("", |(_, name, _)| name));
        let run = template.run(&[&package, &keys], options.timeout, control)?;
        let mut problems = Vec::from_iter(match run.code {
            Ok(code) => judge(case, code, &run.output, reader),
            Err(why) => Some(Problem::new(&case.rule, *why)),
        });
        if suite::contents(&package) != before {
            problems.push(Problem::new("VER-2", Finding::new(Reason::InputChanged, "the command changed the package")));
        }
        Ok(case.verdict(problems, &run.output))
    })
}

fn cases_of(formats: &[String]) -> Result<Vec<Case>> {
    let mut cases = reader_cases();
    let known = BTreeSet::from_iter(cases.iter().map(Case::format));
    let mut wanted = Vec::from_iter(formats.iter().map(|format| format.trim_start_matches("hotmem-")));
    if let Some(unknown) = wanted.iter().find(|format| !known.contains(*format)) {
        let known = Vec::from_iter(known).join(", ");
        return Err(Error::usage(format!("there are no cases of the format {unknown:?}, only of {known}")));
    }
    if wanted.is_empty() {
        wanted.extend(DEFAULT_FORMATS);
    }
    cases.retain(|case| wanted.contains(&case.format()));
    Ok(cases)
}

fn judge(case: &Case, code: i32, output: &str, reader: &ReaderOptions) -> Option<Problem> {
    let must_refuse = case.expect == Expect::Invalid || case.expect == Expect::Warning && reader.strict;
    let reason = case.reason.as_deref().unwrap_or_default();
    let names_reason = || output.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == reason);
    let wrong = |message: String| Finding::new(Reason::WrongVerdict, message);
    let finding = match (code, must_refuse) {
        (0, false) => return None,
        (1, true) if !reader.reasons || names_reason() => return None,
        (1, true) => {
            let finding = wrong(format!("it refused the package, but did not print the reason {reason}"));
            return Some(Problem { fix: "Print the reason's code.".into(), ..Problem::new("VER-4", finding) });
        }
        (0, true) => wrong(format!("it accepted a package that is to be refused as {reason}")),
        (1, false) if case.expect == Expect::Valid => wrong("it refused a valid package".into()),
        (1, false) => wrong(format!("it refused a package that deserves only the warning {reason}")),
        _ => Finding::new(Reason::CommandFailed, format!("it exited with {code}, which neither accepts nor refuses")),
    };
    let is_verdict = finding.reason == Reason::WrongVerdict;
    let mut problem = Problem::new(&case.rule, finding);
    if is_verdict && let Some(rule) = spec::rule(&case.rule) {
        problem.fix = format!("See {} in {}: {} Pass --keep DIR to get the package.", rule.id, rule.page, rule.text);
    }
    Some(problem)
}
