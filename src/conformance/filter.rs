//! Which cases and rules a run takes.

use wildmatch::WildMatch;

use super::Case;
use crate::{Error, Result};

/// Which cases or rules count. A pattern has `*` and `?` as wildcards, and matches a rule's
/// number, a case's name, or any run of the parts of that name.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Filter {
    /// Take only the rules or cases that match one of these, such as `MAN-*` or `*gzip*`. The default is all.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATTERN"))]
    pub only: Vec<String>,
    /// Leave out the rules or cases that match one of these.
    #[cfg_attr(feature = "cli", arg(long, value_name = "PATTERN"))]
    pub skip: Vec<String>,
    /// Leave out the rules that HotMem's own contract lacks.
    #[cfg_attr(feature = "cli", arg(long))]
    pub skip_additions: bool,
}

/// What a [`Filter`] looks at: a name, the number of a rule, and whether that is an addition.
type Labels<'a> = (&'a str, &'a str, bool);

fn matches(pattern: &str, (name, rule, _): Labels<'_>) -> bool {
    let pattern = WildMatch::new(pattern.trim_end_matches('/'));
    let parts = Vec::from_iter(name.split('/'));
    let mut runs = (1..=parts.len()).flat_map(|length| parts.windows(length));
    pattern.matches(rule) || runs.any(|run| pattern.matches(&run.join("/")))
}

impl Filter {
    /// The wanted cases. It is an error if there is none, or if a pattern matches nothing.
    pub fn cases(&self, cases: Vec<Case>) -> Result<Vec<Case>> {
        self.select(cases, |case| (&case.name, &case.rule, case.addition))
    }

    pub(super) fn select<T>(&self, mut items: Vec<T>, labels: impl Fn(&T) -> Labels<'_>) -> Result<Vec<T>> {
        let is_unmatched = |pattern: &&String| !items.iter().any(|item| matches(pattern, labels(item)));
        if let Some(unmatched) = self.only.iter().chain(&self.skip).find(is_unmatched) {
            return Err(Error::usage(format!("no case or rule matches {unmatched:?}")));
        }
        items.retain(|item| {
            let (.., is_addition) = labels(item);
            let matches_any = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, labels(item)));
            let is_skipped = matches_any(&self.skip) || self.skip_additions && is_addition;
            (self.only.is_empty() || matches_any(&self.only)) && !is_skipped
        });
        if items.is_empty() { Err(Error::usage("the filters leave nothing to test")) } else { Ok(items) }
    }
}
