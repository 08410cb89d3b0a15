//! Whether checks that passed make up for a command line that failed.

use super::recognise::{Class, are_unrelated, recognise};
use crate::redact::pattern::among;

/// Options that leave some tests out.
const NARROWING: &str = "-k -m -t -g -p -run -skip -short --ignore --ignore-glob --deselect --exclude --skip --filter \
    --grep --lib --bin --doc --test --package --tests --testNamePattern --testPathPattern --onlyChanged --changed \
    --shard -Dtest";
/// Options whose value says how to run, and not what.
const RUN_OPTIONS: &str = "-n -j -o -W -c --tb --color --reporter --format --output-format --timeout --maxfail --jobs \
    --config --durations --cov-report --log-level --profile --test-threads";

/// Starts the selector that names the folder which the line had changed to.
pub(super) const FOLDER: &str = "--in ";

/// The arguments that say what a check looks at.
pub(super) fn selectors(arguments: &[String]) -> impl Iterator<Item = &str> {
    arguments.iter().enumerate().filter_map(|(at, word)| {
        let is_setting = at > 0 && among(&arguments[at - 1], RUN_OPTIONS);
        let option = word.split('=').next().unwrap_or(word);
        let selects = if word.starts_with('-') { among(option, NARROWING) } else { !is_setting };
        selects.then_some(word.as_str())
    })
}

/// Whether every check of a line that failed has passed since. One that `never_started` may be put
/// right by any other of its class.
pub(super) fn make_up_for(
    passed: &[&(Class, Vec<String>)],
    failed: &[(Class, Vec<String>)],
    never_started: bool,
) -> bool {
    failed.iter().filter(|(class, _)| *class > Class::Trial).all(|(failed_class, failed_words)| {
        passed.iter().any(|(class, words)| {
            if class == failed_class {
                never_started || covers(words, failed_words)
            } else {
                *failed_class == Class::Build && *class == Class::Test
            }
        })
    })
}

/// The same for commands that are known only by their text.
pub(crate) fn commands_make_up_for<'a>(passed: impl Iterator<Item = &'a str>, failed: &str) -> bool {
    let passed = Vec::from_iter(passed.flat_map(|command| recognise(command).checks));
    make_up_for(&Vec::from_iter(&passed), &recognise(failed).checks, false)
}

/// Whether a later check ran at least as much as an earlier one. Each is a program and its selectors.
fn covers(later: &[String], earlier: &[String]) -> bool {
    let (Some((program, selectors)), Some((earlier_program, earlier_selectors))) =
        (later.split_first(), earlier.split_first())
    else {
        return false;
    };
    let is_selector = |word: &&String| !word.starts_with(FOLDER);
    // A shell may stay where an earlier line left it, so only two named folders can differ.
    let folders = [selectors, earlier_selectors].map(|words| words.iter().find(|word| !is_selector(word)));
    if matches!(folders, [Some(one), Some(other)] if one != other) {
        return false;
    }
    let [selectors, earlier_selectors] =
        [selectors, earlier_selectors].map(|words| Vec::from_iter(words.iter().filter(is_selector).cloned()));
    // With another program, the name of its task selects nothing.
    let is_whole = |word: &str| {
        among(word, ". ./ ./... run discover")
            || (program != earlier_program || earlier_selectors.is_empty())
                && among(word, "test tests tests/ check lint build")
    };
    let includes = |word: &str, earlier: &str| {
        let rest = earlier.trim_start_matches("./").strip_prefix(word.trim_start_matches("./").trim_end_matches('/'));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', ':', '.']))
    };
    let is_known = |word: &String| is_whole(word) || earlier_selectors.iter().any(|earlier| includes(word, earlier));
    // More files are more tests, so long as none of the earlier ones is missing.
    let is_path = |word: &&String| word.contains(['/', '.']) && !word.starts_with('-') && !is_whole(word);
    let earlier_paths = Vec::from_iter(earlier_selectors.iter().filter(is_path));
    let has_paths = selectors.iter().any(|word| is_path(&word));
    let keeps_paths = !earlier_paths.is_empty()
        && earlier_paths.iter().all(|earlier| selectors.iter().any(|word| includes(word, earlier)));
    !are_unrelated(program, earlier_program)
        && (!has_paths || keeps_paths)
        && selectors.iter().filter(|word| !is_path(word)).all(is_known)
}
